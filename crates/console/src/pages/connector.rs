//! One connector: its tasks, its settings and its dead letters.

use maud::{Markup, html};
use reqwest::Method;
use serde_json::Value;

use super::connect::short;
use super::message::{OF_DEAD_LETTERS, send_back_button};
use crate::call::{Call, Done, Page, soon};
use crate::fields::url;
use crate::format::{items, text, time};
use crate::neighbours::state_of_connector;
use crate::problem::{Result, bad};
use crate::records::{Scan, preview};
use crate::widgets::{action, card, empty, facts, link, state, table, table_or};

const LETTERS_SHOWN: usize = 20;

pub(super) async fn show(call: &Call) -> Result<Page> {
    let (neighbours, name) = (call.neighbours(), call.query.get("name"));
    let ask = async |part| soon(neighbours.ask_connect(&["connectors", name, part])).await;
    let (config, status, used) = tokio::try_join!(ask("config"), ask("status"), ask("topics"))?;
    let tasks = items(&status["tasks"]).iter().map(|it| html! { td.number { (it["id"]) } td { (state(&text(&it["state"]))) } td { code { (text(&it["worker_id"])) } } td.value { code { (text(&it["trace"])) } } });
    let (topics, letters) =
        (items(&used[name]["topics"]), text(&config["errors.deadletterqueue.topic.name"]));
    let body = html! {
        #page data-live {
            (facts(&[("State", state_of_connector(&status).to_lowercase()), ("Direction", text(&status["type"])), ("Kind", short(&text(&config["connector.class"])).into())]))
            (card("Tasks", Ok(html! {
                (table_or("It has none while it is stopped.", &["#Task", "State", "Worker", "Error"], tasks))
                @if !topics.is_empty() { p { "It has used" @for it in topics.iter().take(50) { " " (link("/topic", &text(it))) } } }
            })))
            @if status["type"] == "sink" { (card("Dead letters", soon(dead_letters(call, &letters)).await)) }
        }
        (card("Settings", Ok(table(&["Key", "Value"], config.as_object().into_iter().flatten().map(|(key, value)| html! { td { code { (key) } } td.value { code { (text(value)) } } })))))
    };
    let tools = html! {
        (action(call, "delete", "Delete", &[])) (action(call, "restart", "Restart", &[]))
        @if status["connector"]["state"] == "RUNNING" { (action(call, "pause", "Pause", &[])) } @else { (action(call, "resume", "Resume", &[])) }
        a.button.primary href=(url("/connect/new", &[("name", name)])) { "Edit" }
    };
    Page::new(name, tools, body)
}

async fn dead_letters(call: &Call, topic: &str) -> Result<Markup> {
    if topic.is_empty() {
        return Ok(empty(
            "To keep the records that it cannot handle, set errors.tolerance=all, errors.deadletterqueue.topic.name and errors.deadletterqueue.context.headers.enable=true.",
        ));
    }
    let letters = match Scan::latest(call, topic, LETTERS_SHOWN).await {
        Err(problem) if problem.status() == axum::http::StatusCode::NOT_FOUND => Vec::new(),
        letters => letters?,
    };
    let rows = letters.iter().map(|it| {
        let cause = it.header(&format!("{OF_DEAD_LETTERS}exception.message")).unwrap_or_default();
        html! { td.whole { a href=(it.url()) { (time(it.raw.timestamp)) } } td.value { (preview(&it.value)) } td { (format!("{cause:.300}")) } td.number { (send_back_button(call, it)) } }
    });
    Ok(
        html! { (table_or("There are none.", &["Time, UTC", "Value", "Cause", ""], rows)) @if !letters.is_empty() { p { "All are in " (link("/messages", topic)) "." } } },
    )
}

pub(super) async fn steer(call: &Call, action: &str) -> Result<Done> {
    let (neighbours, name) = (call.neighbours(), call.query.get("name"));
    let (method, query, news) = match action {
        "pause" => (Method::PUT, "", "It is pausing."),
        "resume" => (Method::PUT, "", "It is resuming."),
        "restart" => (Method::POST, "includeTasks=true", "It is restarting."),
        "delete" => {
            call.confirm("Delete the connector", html! { p { b { (name) } " will stop, and its settings will be gone. Its topics and its offsets stay." } })?;
            neighbours.connect(Method::DELETE, &["connectors", name], "", &Value::Null).await?;
            return Ok(Done("/connect".into(), "The connector has been deleted.".into()));
        }
        _ => return Err(bad("a connector can be paused, resumed, restarted or deleted")),
    };
    neighbours.connect(method, &["connectors", name, action], query, &Value::Null).await?;
    call.done(news)
}
