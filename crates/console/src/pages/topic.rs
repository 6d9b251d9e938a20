//! One topic.

use maud::{Markup, html};
use moldau_client::TopicPartition;
use moldau_client::admin::{ConfigChange, ConfigSource, OffsetAt, Resource};

use super::topics::sizes;
use crate::call::{Call, Done, Page, soon};
use crate::fields::url;
use crate::format::{NONE, bytes, count, counted, listed, rate};
use crate::problem::{Result, bad};
use crate::widgets::{action, card, facts, input, link, paged, state, table};

/// A change of these can make records go at once.
const DELETING: [&str; 4] =
    ["retention.ms", "retention.bytes", "cleanup.policy", "delete.retention.ms"];

pub(super) async fn show(call: &Call) -> Result<Page> {
    let (admin, name) = (call.admin(), call.query.get("name"));
    let topic = admin.describe_topic(name).await?;
    let led = Vec::from_iter(
        topic
            .partitions
            .iter()
            .filter(|it| it.leader.is_some())
            .map(|it| TopicPartition::new(name, it.index)),
    );
    let offsets = async |at| soon(admin.list_offsets(&led, at)).await.unwrap_or_default();
    let (firsts, ends, mut sizes, snapshot, settings) = tokio::join!(
        offsets(OffsetAt::Earliest),
        offsets(OffsetAt::Latest),
        sizes(&admin),
        call.snapshot(),
        settings(call)
    );
    sizes.retain(|at, _| *at.topic == *name);
    let (snapshot, (shown, pages)) = (snapshot.unwrap_or_default(), paged(call, &topic.partitions));
    let rows = shown.iter().map(|it| {
        let at = TopicPartition::new(name, it.index);
        html! {
            td.number { (it.index) }
            td { @match it.leader { Some(id) => (id), None => (state("offline")) } }
            td { (listed(&it.replicas)) }
            td { (listed(&it.in_sync_replicas)) " " @if it.in_sync_replicas.len() < it.replicas.len() { (state("behind")) } }
            @for offsets in [&firsts, &ends] { td.number { (offsets.get(&at).map_or(NONE.into(), count)) } }
            td.number { (sizes.get(&at).map_or(NONE.into(), |it| bytes(*it as f64))) }
        }
    });
    let readers = Vec::from_iter(
        snapshot.groups.iter().filter_map(|(group, it)| Some((group, it.readings.get(name)?))),
    );
    let body = html! {
        #page data-live {
            (facts(&[
                ("Partitions", count(topic.partitions.len())),
                ("Replicas", count(topic.replication_factor())),
                ("Offsets kept", count(ends.iter().map(|(at, end)| i128::from(end - firsts.get(at).unwrap_or(end))).sum::<i128>())),
                ("Written", rate(snapshot.topics.get(name).map_or(0.0, |it| it.written.rate()))),
                ("Size", if sizes.is_empty() { NONE.into() } else { bytes(sizes.values().sum::<u64>() as f64) }),
            ]))
            (card("Partitions", Ok(html! { (table(&["#Partition", "Leader", "Replicas", "In sync", "#First offset", "#End", "#Size"], rows)) (pages) })))
            @if !readers.is_empty() {
                (card("Read by", Ok(table(&["Group", "#Lag"], readers.iter().take(50).map(|(group, it)| html! { td { (link("/group", group)) } td.number { (count(it.lag)) } })))))
            }
        }
        .columns {
            (card("Settings", settings))
            (card("More partitions", Ok(html! { form.row method="post" { (input(call, "Partitions in all", "partitions", "")) button name="do" value="grow" { "Grow" } } })))
        }
    };
    let to = |path| url(path, &[("name", name)]);
    Page::new(
        name,
        html! { (action(call, "delete", "Delete", &[])) a.button href=(to("/messages/new")) { "Produce" } a.button.primary href=(to("/messages")) { "Browse messages" } },
        body,
    )
}

async fn settings(call: &Call) -> Result<Markup> {
    let all = soon(call.admin().describe_configs(Resource::Topic(call.query.get("name")))).await?;
    let rows = |is_own| {
        table(&["Key", "Value"], all.iter().filter(|it| (it.source == ConfigSource::Topic) == is_own).map(|it| html! { td { code { (it.key) } } td { code { (it.value.as_deref().unwrap_or(NONE)) } } }))
    };
    Ok(html! {
        @if all.iter().any(|it| it.source == ConfigSource::Topic) { (rows(true)) }
        form.row method="post" {
            label { "Key" input name="key" list="keys" value=(call.form.get("key")) autocomplete="off"; }
            datalist #keys { @for it in &all { option value=(it.key) {} } }
            (input(call, "Value", "value", "empty for the default")) button name="do" value="configure" { "Set" }
        }
        details { summary { "Inherited settings" } (rows(false)) }
    })
}

pub(super) async fn configure(call: &Call) -> Result<Done> {
    let (name, key, value) =
        (call.query.get("name"), call.form.required("key")?, call.form.get("value").trim());
    if DELETING.contains(&key) {
        call.confirm("Change the setting", html! { p { "With " code { (key) "=" (value) } ", older records of " b { (name) } " may be deleted at once, and for good." } })?;
    }
    call.admin()
        .alter_configs(
            Resource::Topic(name),
            &[if value.is_empty() {
                ConfigChange::delete(key)
            } else {
                ConfigChange::set(key, value)
            }],
        )
        .await?;
    call.done("The setting has been changed.")
}

pub(super) async fn grow(call: &Call) -> Result<Done> {
    let (name, total) = (
        call.query.get("name"),
        call.form
            .number::<u16>("partitions")?
            .ok_or_else(|| bad("say how many partitions it is to have"))?,
    );
    call.confirm("Add partitions", html! { p { b { (name) } " will have " (counted(total.into(), "partition")) ". That cannot be undone, and from then on a key may go to another partition than before." } })?;
    call.admin().grow_topic(name, total.into()).await?;
    call.done("The partitions have been added.")
}

pub(super) async fn delete(call: &Call) -> Result<Done> {
    let name = call.query.get("name");
    call.confirm(
        "Delete the topic",
        html! { p { b { (name) } " and all its records will be gone for good." } },
    )?;
    call.admin().delete_topic(name).await?;
    Ok(Done("/topics".into(), "The topic has been deleted.".into()))
}
