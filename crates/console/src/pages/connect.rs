//! The list of connectors.

use maud::html;

use crate::call::{Call, Page, soon};
use crate::format::{items, text};
use crate::neighbours::state_of_connector;
use crate::problem::Result;
use crate::widgets::{is_found, link, paged, search, state, table_or};

/// Without its package, and without the word that they all end in.
pub(super) fn short(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class).trim_end_matches("Connector")
}

pub(super) async fn list(call: &Call) -> Result<Page> {
    let all = Vec::from_iter(
        soon(call.neighbours().connectors()).await?.into_iter().filter(|it| is_found(call, &it.0)),
    );
    let (shown, pages) = paged(call, &all);
    let rows = shown.iter().map(|(name, it)| {
        let (status, tasks) = (&it["status"], items(&it["status"]["tasks"]));
        html! {
            td { (link("/connector", name)) } td { (state(state_of_connector(status))) } td { (text(&status["type"])) } td { (short(&text(&it["info"]["config"]["connector.class"]))) }
            td.number { (tasks.iter().filter(|it| it["state"] == "RUNNING").count()) " of " (tasks.len()) }
        }
    });
    let advice = html! { "No connector is found. " a href="/connect/new" { "Create one" } ", to move data in from a file or a database, or out to a store." };
    let tools = html! { (search(call, "connectors")) a.button.primary href="/connect/new" { "New connector" } };
    Page::new(
        "Connect",
        tools,
        html! { #page.card data-live { (table_or(advice, &["Name", "State", "Direction", "Kind", "#Tasks running"], rows)) (pages) } },
    )
}
