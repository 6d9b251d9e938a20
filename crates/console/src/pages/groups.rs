//! The list of groups.

use maud::html;

use crate::call::{Call, Page};
use crate::chart::spark;
use crate::format::{NONE, count, listed, span};
use crate::problem::Result;
use crate::watch::GroupFacts;
use crate::widgets::{is_found, link, paged, search, state, table_or};

pub(super) fn delay(millis: Option<i64>) -> String {
    millis.map_or(NONE.into(), |it| span(it as f64))
}

fn topics(group: &GroupFacts) -> String {
    let names = Vec::from_iter(group.readings.keys().filter(|it| !it.starts_with('_')));
    listed(names.iter().take(3)) + if names.len() > 3 { ", …" } else { "" }
}

pub(super) async fn list(call: &Call) -> Result<Page> {
    let (snapshot, is_by_lag) = (call.snapshot().await?, call.query.get("order") == "lag");
    let mut groups = Vec::from_iter(snapshot.groups.iter().filter(|it| is_found(call, it.0)));
    groups.sort_by_key(|it| (if is_by_lag { -it.1.lag() } else { 0 }, it.0.starts_with('_')));
    let (shown, pages) = paged(call, &groups);
    let rows = shown.iter().map(|(name, it)| {
        html! { td { (link("/group", name)) } td { (state(&it.state)) } td { (topics(it)) } td.number { (count(it.lag())) } td.number { (delay(it.delay())) } td { (spark(&it.trend)) } }
    });
    let advice = html! { "No group is found. One appears when a consumer joins it, as with " code { "moldau consume TOPIC --group NAME" } "." };
    let tools = html! { (search(call, "groups")) a.button href=(call.query.url_with("/groups", &[("order", if is_by_lag { "" } else { "lag" })])) { "Sort by " @if is_by_lag { "name" } @else { "lag" } } };
    Page::new(
        "Groups",
        tools,
        html! { #page.card data-live { (table_or(advice, &["Name", "State", "Topics", "#Lag", "#Delay", "Trend"], rows)) (pages) } },
    )
}
