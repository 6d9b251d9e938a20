//! The editor, what there is, and one query.

use maud::{Markup, html};
use moldau_expr::quote_name;
use serde_json::Value;

use crate::call::{Call, Done, Page, soon};
use crate::fields::url;
use crate::format::{items, listed, text, time};
use crate::problem::{Result, bad};
use crate::widgets::{action, card, facts, link, problem, state, table_or};

const EXAMPLE: &str = "CREATE STREAM rides (city STRING, fare INT) WITH (KAFKA_TOPIC='rides', VALUE_FORMAT='JSON', PARTITIONS=1);";
const MAX_SHOWN: usize = 200;

pub(super) fn columns(description: &Value) -> String {
    listed(
        items(&description["fields"])
            .iter()
            .map(|it| format!("{} {}", text(&it["name"]), text(&it["schema"]["type"]))),
    )
}

fn sources(entity: &Value, advice: &str) -> Markup {
    let rows = items(&entity["sourceDescriptions"]).iter().take(MAX_SHOWN).map(|it| {
        let name = text(&it["name"]);
        let select = format!("SELECT * FROM {}{} LIMIT 100;", quote_name(&name), if it["type"] == "TABLE" && items(&it["writeQueries"]).is_empty() { " EMIT CHANGES" } else { "" });
        html! { td { a href=(url("/sql", &[("text", &select)])) { (name) } } td { (link("/topic", &text(&it["topic"]))) } td { (text(&it["valueFormat"])) } td.value { code { (format!("{:.300}", columns(it))) } } }
    });
    table_or(advice, &["Name", "Topic", "Format", "Columns"], rows)
}

pub(super) async fn editor(call: &Call) -> Result<Page> {
    let all =
        soon(call.neighbours().sql("DESCRIBE STREAMS; DESCRIBE TABLES; SHOW QUERIES;")).await?;
    let queries = items(&all[2]["queries"]).iter().filter(|it| it["queryType"] == "PERSISTENT").take(MAX_SHOWN).map(|it| {
        html! { td { (link("/query", &text(&it["id"]))) } td { (state(&text(&it["state"]))) } td.value { code { (format!("{:.300}", text(&it["queryString"]))) } } }
    });
    let body = html! {
        form.card.fields method="post" action="/sql/run" data-run {
            label.wide { "Statements" textarea name="text" rows="5" placeholder=(EXAMPLE) spellcheck="false" autofocus { "\n" (call.query.get("text")) } }
            p.buttons { button.primary { "Run" } span.faint { "Ctrl+Enter" } label.check { input type="checkbox" name="from" value="earliest" checked; "From the beginning" } }
        }
        .card data-results hidden { .progress { span data-status role="status" {} button type="button" data-stop { "Stop" } } div data-output {} }
        #page data-live {
            (card("Streams", Ok(sources(&all[0], "There are none. A stream declares the columns of a topic, as the example above does."))))
            (card("Tables", Ok(sources(&all[1], "There are none. CREATE TABLE … AS SELECT … GROUP BY keeps one up to date."))))
            (card("Running queries", Ok(table_or("There are none. CREATE STREAM … AS SELECT starts one.", &["Id", "State", "Statement"], queries))))
        }
    };
    Page::new("SQL", html! {}, body)
}

pub(super) async fn query(call: &Call) -> Result<Page> {
    let id = call.query.get("name");
    let reply = soon(call.neighbours().sql(&format!("EXPLAIN {};", quote_name(id)))).await?;
    let it = &reply[0]["queryDescription"];
    let block = |key: &str| Ok(html! { pre { (text(&it[key])) } });
    let body = html! {
        #page data-live {
            (facts(&[("State", text(&it["state"]).to_lowercase()), ("Reads", text(&it["sources"])), ("Writes", text(&it["sinks"]))]))
            @for error in items(&it["queryErrors"]).iter().rev().take(3) { (problem(&bad(format!("{}: {}", time(error["timestamp"].as_i64().unwrap_or(0)), text(&error["errorMessage"]))))) }
        }
        (card("Statement", block("statementText")))
        .columns { (card("Plan", block("executionPlan"))) (card("Topology", block("topology"))) }
    };
    Page::new(
        id,
        html! { (action(call, "TERMINATE", "Terminate", &[])) @if it["state"] == "PAUSED" { (action(call, "RESUME", "Resume", &[])) } @else { (action(call, "PAUSE", "Pause", &[])) } },
        body,
    )
}

pub(super) async fn steer(call: &Call, action: &str) -> Result<Done> {
    let id = call.query.get("name");
    match action {
        "TERMINATE" => call.confirm("Terminate the query", html! { p { b { (id) } " will end, and its state will be gone. What it has written stays." } })?,
        "PAUSE" | "RESUME" => {}
        _ => return Err(bad("a query can be paused, resumed or terminated")),
    }
    // In backquotes, since a bare ALL would mean every query.
    let reply = call.neighbours().sql(&format!("{action} `{}`;", id.replace('`', "``"))).await?;
    Ok(Done(
        if action == "TERMINATE" { "/sql".into() } else { call.here() },
        text(&reply[0]["commandStatus"]["message"]),
    ))
}
