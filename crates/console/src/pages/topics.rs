//! The list of topics, and a new one.

use std::collections::BTreeMap;

use maud::html;
use moldau_client::TopicPartition;
use moldau_client::admin::{Admin, NewTopic};

use crate::call::{Call, Done, Page};
use crate::fields::url;
use crate::format::{NONE, bytes, count, rate};
use crate::problem::Result;
use crate::watch::alerts::disks;
use crate::widgets::{input, is_found, link, paged, search, state, table_or, text_area};

/// That of each partition's largest replica. Empty for one who may not see the disks.
pub(super) async fn sizes(admin: &Admin) -> BTreeMap<TopicPartition, u64> {
    let mut all = BTreeMap::new();
    for (at, size) in disks(admin).await.into_values().flatten().flat_map(|it| it.partitions) {
        all.entry(at).and_modify(|it: &mut u64| *it = size.max(*it)).or_insert(size);
    }
    all
}

pub(super) async fn list(call: &Call) -> Result<Page> {
    let (admin, has_hidden) = (call.admin(), call.query.get("hidden") == "yes");
    let (topics, sizes, snapshot) =
        tokio::join!(admin.list_topics(), sizes(&admin), call.snapshot());
    let (mut topics, snapshot) = (topics?, snapshot.unwrap_or_default());
    topics.retain(|it| is_found(call, &it.name) && (has_hidden || !it.name.starts_with('_')));
    let (shown, pages) = paged(call, &topics);
    let rows = shown.iter().map(|topic| {
        let (facts, size) = (snapshot.topics.get(&topic.name), topic.topic_partitions().iter().filter_map(|it| sizes.get(it).copied()).reduce(|all, it| all + it));
        html! {
            td { (link("/topic", &topic.name)) " " @if facts.is_some_and(|it| it.offline > 0) { (state("offline")) } @else if facts.is_some_and(|it| it.under_replicated > 0) { (state("under-replicated")) } }
            td.number { (count(topic.partitions.len())) } td.number { (topic.replication_factor()) }
            td.number { (size.map_or(NONE.into(), |it| bytes(it as f64))) }
            td.number { (facts.map_or(NONE.into(), |it| rate(it.written.rate()))) }
            td.number { a href=(url("/messages", &[("name", &topic.name)])) { "Messages" } }
        }
    });
    let advice = html! { "No topic is found. " a href="/topics/new" { "Create one" } ", or let a producer write to a new name." };
    let tools = html! {
        (search(call, "topics"))
        a.button href=(call.query.url_with("/topics", &[("hidden", if has_hidden { "" } else { "yes" })])) { @if has_hidden { "Hide" } @else { "Show" } " internal" }
        a.button.primary href="/topics/new" { "New topic" }
    };
    Page::new(
        "Topics",
        tools,
        html! { #page.card data-live { (table_or(advice, &["Name", "#Partitions", "#Replicas", "#Size", "#Written", ""], rows)) (pages) } },
    )
}

pub(super) fn form(call: &Call) -> Result<Page> {
    let form = html! {
        form.card.fields method="post" {
            (input(call, "Name", "name", "")) (input(call, "Partitions", "partitions", "the brokers' default")) (input(call, "Replicas", "replicas", "the brokers' default"))
            (text_area(call, "Settings", "settings", 3, "retention.ms=86400000\ncleanup.policy=compact"))
            p.buttons { button.primary { "Create topic" } }
        }
    };
    Page::new("New topic", html! {}, form)
}

pub(super) async fn create(call: &Call) -> Result<Done> {
    let (form, name) = (&call.form, call.form.required("name")?);
    let topic =
        form.number("partitions")?.into_iter().fold(NewTopic::new(name), NewTopic::partitions);
    let topic = form.number("replicas")?.into_iter().fold(topic, NewTopic::replication_factor);
    call.admin()
        .create_topic(
            form.pairs("settings")?.into_iter().fold(topic, |topic, it| topic.config(it.0, it.1)),
        )
        .await?;
    Ok(Done(url("/topic", &[("name", name)]), "The topic has been created.".into()))
}
