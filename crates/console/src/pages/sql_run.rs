//! Runs what is in the editor, and streams the answers.

use std::time::{Duration, Instant};

use axum::response::Response;
use maud::{Markup, html};
use moldau_expr::{Lexeme, Token, tokenize};
use moldau_formats::json;
use serde_json::{Value, json};

use super::sql::columns;
use crate::call::Call;
use crate::events::{self, Sender};
use crate::format::{counted, items, text};
use crate::neighbours::json_of;
use crate::problem::{Result, bad, down};
use crate::widgets::{news, table, table_or};

/// Of a query that ends by itself. A live one shows its latest.
const MAX_ROWS: usize = 1000;
const ROWS_A_ROUND: usize = 100;
const A_ROUND: Duration = Duration::from_millis(200);
const CELL_CHARS: usize = 1000;

fn has_word(lexeme: &Lexeme, words: &[&str]) -> bool {
    matches!(&lexeme.token, Token::Word(word) if words.iter().any(|it| word.eq_ignore_ascii_case(it)))
}

/// `script` with blanks in place of the statements that are not `kept`, so that an error's position holds.
fn only(script: &str, statements: &[&[Lexeme]], is_kept: impl Fn(usize) -> bool) -> String {
    let spans = Vec::from_iter(
        statements
            .iter()
            .enumerate()
            .filter(|it| is_kept(it.0))
            .map(|(_, it)| it[0].bytes.start..it[it.len() - 1].bytes.end),
    );
    let is_within = |at: usize| {
        spans.get(spans.partition_point(|it| it.end <= at)).is_some_and(|it| it.contains(&at))
    };
    script
        .char_indices()
        .map(|(at, letter)| if letter == '\n' || is_within(at) { letter } else { ' ' })
        .collect()
}

pub(super) fn run(call: Call) -> Response {
    events::reply(|sender| async move {
        let script = call.form.get("text");
        let lexemes = tokenize(script).map_err(bad)?;
        let statements =
            Vec::from_iter(lexemes.split_inclusive(|it| it.token == Token::Symbol(";")));
        let last = statements.len().checked_sub(1).ok_or_else(|| bad("write a statement first"))?;
        let begins_with = |index: usize, words: &[&str]| has_word(&statements[index][0], words);
        if (0..=last).any(|it| begins_with(it, &["DROP", "TERMINATE"]))
            && call.form.get("confirmed") != "yes"
        {
            sender
                .send("ask", &html! { "This drops or terminates something for good. Run it?" })
                .await;
            return Ok(());
        }
        let properties = json!({"auto.offset.reset": call.form.find("from").unwrap_or("latest")});
        let query = begins_with(last, &["SELECT", "PRINT"]).then_some(last);
        let commands = json!({"ksql": only(script, &statements, |it| Some(it) != query), "streamsProperties": properties});
        if last > 0 || query.is_none() {
            let entities = json_of(call.neighbours().post_sql("ksql", &commands).await?).await?;
            sender.send("output", &html! { @for it in items(&entities) { (entity(it)) } }).await;
        }
        if query.is_none() {
            sender.send("status", &html! { "Done." }).await;
            return Ok(());
        }
        let sql = only(script, &statements, |it| {
            it == last || begins_with(it, &["SET", "UNSET", "DEFINE", "UNDEFINE"])
        });
        let is_live = begins_with(last, &["PRINT"])
            || statements[last].iter().any(|it| has_word(it, &["EMIT"]));
        show_rows(
            call.neighbours()
                .post_sql("query-stream", &json!({"sql": sql, "properties": properties}))
                .await?,
            is_live,
            &sender,
        )
        .await
    })
}

fn entity(it: &Value) -> Markup {
    let list = it
        .as_object()
        .into_iter()
        .flatten()
        .find(|it| it.0 != "warnings" && it.1.is_array())
        .map(|it| items(it.1));
    let keys = Vec::from_iter(
        list.and_then(|it| it.first()?.as_object())
            .into_iter()
            .flatten()
            .filter(|it| !it.1.is_object() && !it.1[0].is_object())
            .map(|it| &**it.0),
    );
    html! {
        @if let Some(message) = it["commandStatus"]["message"].as_str().or(it["message"].as_str()) { (news(message)) }
        @else if it["sourceDescription"].is_object() { pre { (columns(&it["sourceDescription"]).replace(", ", "\n")) } }
        @else if it["queryDescription"].is_object() { pre { (text(&it["queryDescription"]["executionPlan"])) } }
        @else if let Some(list) = list { (table_or("There are none.", &keys, list.iter().take(MAX_ROWS).map(|row| html! { @for key in &keys { td { (text(&row[key])) } } }))) }
        @else { pre { (format!("{it:#}")) } }
        @for warning in items(&it["warnings"]) { p.notice { (text(&warning["message"])) } }
    }
}

async fn show_rows(mut response: reqwest::Response, is_live: bool, sender: &Sender) -> Result<()> {
    let (mut rest, mut waiting, mut count, mut sent_at, mut is_over) =
        (Vec::new(), Vec::new(), 0, Instant::now(), false);
    while !is_over {
        if let Ok(chunk) = tokio::time::timeout(A_ROUND, response.chunk()).await {
            let chunk = chunk.map_err(|it| down(moldau_net::web_failure(it)))?;
            is_over = chunk.map(|it| rest.extend(it)).is_none();
        }
        let lines = Vec::from_iter(
            rest.drain(..rest.iter().rposition(|it| *it == b'\n').map_or(0, |it| it + 1)),
        );
        for line in lines.split(|it| *it == b'\n').filter(|it| !it.is_empty()) {
            if line.starts_with(b"[") {
                (count, _) = (count + 1, waiting.push(line.to_vec()));
                continue;
            }
            let object: Value = serde_json::from_slice(line).unwrap_or_default();
            object["message"].as_str().map_or(Ok(()), |it| Err(bad(it)))?;
            sender
                .send(
                    "output",
                    &table(
                        &Vec::from_iter(
                            items(&object["columnNames"]).iter().filter_map(Value::as_str),
                        ),
                        [],
                    ),
                )
                .await;
        }
        if is_live {
            waiting.drain(..waiting.len().saturating_sub(ROWS_A_ROUND));
        } else if count > MAX_ROWS {
            (is_over, _) = (true, waiting.truncate(waiting.len() - (count - MAX_ROWS)));
        }
        if is_over || sent_at.elapsed() >= A_ROUND {
            is_live.then(|| waiting.reverse());
            sender
                .send(
                    if is_live { "prepend" } else { "append" },
                    &html! { @for line in waiting.drain(..) { tr { (cells(&line)) } } },
                )
                .await;
            let status = if is_live || count <= MAX_ROWS {
                counted(count, "row")
            } else {
                format!("The first {}", counted(MAX_ROWS, "row"))
            };
            sender.send("status", &html! { @if !is_over { "Live. " } (status) "." }).await;
            sent_at = Instant::now();
        }
    }
    Ok(())
}

/// With their numbers exact.
fn cells(line: &[u8]) -> Markup {
    let values = if let Ok((moldau_formats::Value::Array(values), _)) = json::parse_exact(line) {
        values
    } else {
        Vec::new()
    };
    html! { @for it in values { td { code.faint[it.is_null()] { (format!("{:.CELL_CHARS$}", it.to_text())) } } } }
}
