//! Browsing, searching, tailing and downloading a topic.

use std::time::{Duration, Instant};

use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

use crate::call::{Call, Page};
use crate::events::{self, Sender};
use crate::fields::url;
use crate::format::counted;
use crate::problem::{Result, bad};
use crate::records::{HEADINGS, Scan, Shown, Start};
use crate::widgets::{choice, is_found, link, paged, search as search_box, table, table_or};

const A_PAGE: usize = 50;
/// Of each partition, where the newest that pass a filter are wanted.
const SEARCHED_FROM_THE_END: i64 = 100_000;
const BETWEEN_REPORTS: Duration = Duration::from_millis(250);
/// So that a forgotten tab gives its place back.
const LONGEST_TAIL: Duration = Duration::from_secs(3600);
const STARTS: [(&str, &str); 5] = [
    ("", "The newest"),
    ("oldest", "The oldest"),
    ("offset", "An offset"),
    ("time", "A time"),
    ("live", "Now on, live"),
];

pub(super) async fn show(call: &Call) -> Result<Page> {
    let (query, name) = (&call.query, call.query.get("name"));
    if name.is_empty() {
        let topics = Vec::from_iter(
            call.admin()
                .list_topics()
                .await?
                .into_iter()
                .filter(|it| !it.name.starts_with('_') && is_found(call, &it.name)),
        );
        let ((shown, pages), advice) = (
            paged(call, &topics),
            html! { "No topic is found. " a href="/topics/new" { "Create one" } "." },
        );
        let rows = shown.iter().map(|it| html! { td { (link("/messages", &it.name)) } });
        return Page::new(
            "Messages",
            search_box(call, "topics"),
            html! { #page.card data-live { (table_or(advice, &["Choose a topic"], rows)) (pages) } },
        );
    }
    let partitions = call
        .admin()
        .describe_topic(name)
        .await?
        .partitions
        .into_iter()
        .map(|it| (it.index.to_string(), it.index.to_string()));
    let body = html! {
        form.card.row {
            input type="hidden" name="name" value=(name);
            (choice("From", "from", query.get("from"), STARTS))
            label { "Offset or time" input name="at" value=(query.get("at")) placeholder="2026-03-01 14:30"; }
            (choice("Partition", "partition", query.get("partition"), [(String::new(), "All".into())].into_iter().chain(partitions)))
            label.grows { "Filter, in SQL" input.code name="filter" value=(query.get("filter")) placeholder="fare > 10 AND key LIKE 'a%'" spellcheck="false" autocomplete="off"; }
            button.primary { "Show" }
        }
        .card data-results=(query.url_with("/messages/search", &[])) {
            .progress { span data-status role="status" { "Reading…" } button type="button" data-stop { "Stop" } }
            (table(&HEADINGS, []))
        }
    };
    let tools = html! {
        a.button href=(url("/topic", &[("name", name)])) { "Topic" }
        a.button href=(query.url_with("/messages/download", &[])) download { "Download" }
        a.button.primary href=(url("/messages/new", &[("name", name)])) { "Produce" }
    };
    Page::new(name, tools, body)
}

fn start_of(call: &Call) -> Result<Start> {
    let query = &call.query;
    Ok(match query.get("from") {
        _ if !query.get("cursor").is_empty() => Start::Cursor(query.get("cursor").into()),
        "oldest" => Start::Offset(0),
        "offset" => Start::Offset(
            query
                .number("at")
                .ok()
                .flatten()
                .ok_or_else(|| bad("fill in the offset, as a number"))?,
        ),
        "time" => Start::Time(query.time("at")?),
        "live" => Start::Live,
        // Markers take offsets too.
        _ => Start::Last(if query.get("filter").trim().is_empty() {
            2 * A_PAGE as i64
        } else {
            SEARCHED_FROM_THE_END
        }),
    })
}

async fn open(call: &Call, start: &Start) -> Result<Scan> {
    Scan::open(
        call,
        call.query.get("name"),
        call.query.number("partition")?,
        start,
        call.query.get("filter"),
    )
    .await
}

fn rows<'a>(all: impl IntoIterator<Item = &'a Shown>) -> Markup {
    html! { @for it in all { tr { (it.cells()) } } }
}

pub(super) fn search(call: Call) -> Response {
    events::reply(|sender| async move {
        let start = start_of(&call)?;
        let mut scan = open(&call, &start).await?;
        if matches!(start, Start::Live) {
            return tail(scan, &sender).await;
        }
        let (mut latest, mut found, mut reported_at) = (Vec::new(), 0, Instant::now());
        while !scan.is_over() && found < A_PAGE {
            if matches!(start, Start::Last(_)) {
                scan.keep_latest(&mut latest, A_PAGE).await?;
            } else if let Some(next) =
                Some(scan.next(A_PAGE - found).await?).filter(|it| !it.is_empty())
            {
                sender.send("append", &rows(&next)).await;
                found += next.len();
            }
            if reported_at.elapsed() > BETWEEN_REPORTS {
                sender.send("status", &html! { progress value=(scan.progress()) {} " " (counted(scan.read, "record")) " read" }).await;
                reported_at = Instant::now();
            }
        }
        sender.send("append", &rows(&latest)).await;
        sender.send("status", &summary(&call, &scan, &start, found + latest.len())).await;
        Ok(())
    })
}

fn summary(call: &Call, scan: &Scan, start: &Start, found: usize) -> Markup {
    let (query, has_filter) = (&call.query, !call.query.get("filter").trim().is_empty());
    html! {
        @if found == 0 && !has_filter { "There are no records here. " a href=(url("/messages/new", &[("name", query.get("name"))])) { "Produce one" } "." }
        @else if has_filter { (counted(found, "record")) " shown, of " (counted(scan.read, "record")) " read. " }
        @else { (counted(found, "record")) " shown. " }
        @if let Some(why) = scan.misfit() { "The filter does not fit some: " (why) ". " }
        @if !scan.is_over() { a href=(query.url_with("/messages", &[("cursor", &scan.cursor())])) { "Go on" } }
        @else if has_filter && matches!(start, Start::Last(_)) { a href=(query.url_with("/messages", &[("from", "oldest")])) { "Search from the oldest" } }
    }
}

/// Of a quick topic it shows a sample, and keeps up.
async fn tail(mut scan: Scan, sender: &Sender) -> Result<()> {
    let (began, mut latest, mut shown) = (Instant::now(), Vec::new(), 0);
    sender.send("status", &html! { "Live. New records appear here." }).await;
    while began.elapsed() < LONGEST_TAIL {
        let round = Instant::now();
        while round.elapsed() < BETWEEN_REPORTS {
            latest.extend(scan.next(A_PAGE).await?);
            latest.drain(..latest.len().saturating_sub(A_PAGE));
        }
        if !latest.is_empty() {
            shown += latest.len();
            sender.send("prepend", &rows(latest.iter().rev())).await;
            sender.send("status", &html! { "Live. " (counted(shown, "record")) " so far, and at most 200 a second." }).await;
            latest.clear();
        }
    }
    Err(bad("an hour has passed; press Show to go on"))
}

/// All that the filter passes, from where the page starts, or else from the oldest. A failure is its last line.
pub(super) fn download(call: Call) -> Response {
    let name = call
        .query
        .get("name")
        .replace(|it: char| !it.is_ascii_alphanumeric() && !".-".contains(it), "_");
    let body = events::body("", |sender| async move {
        let copy = async {
            let start = start_of(&call)?;
            let mut scan = open(
                &call,
                if matches!(start, Start::Last(_) | Start::Live) {
                    &Start::Offset(0)
                } else {
                    &start
                },
            )
            .await?;
            while !scan.is_over() {
                sender
                    .send_bytes(
                        String::from_iter(scan.next(usize::MAX).await?.iter().map(Shown::to_line))
                            .into_bytes(),
                    )
                    .await;
            }
            Result::<()>::Ok(())
        };
        if let Err(problem) = copy.await {
            sender
                .send_bytes(
                    format!("{}\n", serde_json::json!({"error": problem.to_string()})).into_bytes(),
                )
                .await;
        }
    });
    (
        [
            (CONTENT_TYPE, "application/x-ndjson".into()),
            (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.jsonl\"")),
        ],
        body,
    )
        .into_response()
}
