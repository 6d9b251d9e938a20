//! One group, and moving its offsets.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use moldau_client::TopicPartition;
use moldau_client::admin::OffsetAt;

use super::groups::delay;
use crate::call::{Call, Done, Page, soon};
use crate::chart::lines;
use crate::format::{NONE, count, counted, listed, now, span, time};
use crate::problem::{Result, bad};
use crate::watch::INTERVAL;
use crate::widgets::{action, card, choice, facts, input, link, paged, table, table_or};

/// Of the backlog, at each renewal of the page.
const SAMPLE_BYTES: usize = 1 << 20;
const TARGETS: [(&str, &str); 5] = [
    ("oldest", "The oldest"),
    ("end", "The end"),
    ("time", "A time"),
    ("offset", "An offset"),
    ("shift", "So many further"),
];

pub(super) async fn show(call: &Call) -> Result<Page> {
    let (admin, name) = (call.admin(), call.query.get("name"));
    let (group, mut committed) =
        tokio::try_join!(admin.describe_group(name), admin.committed_offsets(name))?;
    let snapshot = call.snapshot().await.unwrap_or_default();
    let (seen, assigned) = (
        snapshot.groups.get(name).cloned().unwrap_or_default(),
        group.members.iter().flat_map(|it| &it.partitions),
    );
    let partitions = Vec::from_iter(BTreeSet::from_iter(committed.keys().chain(assigned).cloned()));
    let (shown, pages) = paged(call, &partitions);
    committed.retain(|at, _| shown.contains(at));
    let backlogs =
        soon(admin.backlogs_from_sample(&committed, SAMPLE_BYTES)).await.unwrap_or_default();
    // The watch's figures are seconds old, and would not add up with the table's.
    let (lag, longest) = if !backlogs.is_empty() && shown.len() == partitions.len() {
        let oldest = backlogs.values().filter_map(|it| it.oldest_timestamp).min();
        (backlogs.values().map(|it| it.records).sum(), Some(oldest.map_or(0, |it| now() - it)))
    } else {
        (seen.lag(), seen.delay())
    };
    let rows = shown.iter().map(|at| {
        let (backlog, owner) =
            (backlogs.get(at), group.members.iter().find(|it| it.partitions.contains(at)));
        html! {
            td { (link("/topic", &at.topic)) } td.number { (at.partition) }
            td.number { (committed.get(at).map_or(NONE.into(), count)) }
            td.number { (backlog.map_or(NONE.into(), |it| count(it.end))) }
            td.number { (backlog.map_or(NONE.into(), |it| count(it.records))) }
            td.number { (delay(backlog.map(|it| it.oldest_timestamp.map_or(0, |it| now() - it)))) }
            td { (owner.map_or(NONE, |it| &it.client_id)) }
        }
    });
    let members = group.members.iter().take(200).map(|it| {
        html! { td { (it.client_id) } td { code { (it.instance_id.as_ref().unwrap_or(&it.id)) } } td { (it.host) } td { (listed(it.partitions.iter().take(20))) @if it.partitions.len() > 20 { ", …" } } }
    });
    let topics = BTreeSet::from_iter(partitions.iter().map(|it| &*it.topic));
    let body = html! {
        #page data-live {
            (facts(&[("State", group.state.clone()), ("Members", count(group.members.len())), ("Lag", count(lag)), ("Delay", delay(longest)), ("Protocol", group.protocol.clone())]))
            (lines("Lag", &[("records", seen.trend.clone())], INTERVAL.as_millis() as f64, |it| count(it.round())))
            (card("Offsets", Ok(html! { (table_or("It has committed nothing yet.", &["Topic", "#Partition", "#Committed", "#End", "#Lag", "#Delay", "Read by"], rows)) (pages) })))
            (card("Members", Ok(table_or("Nobody is in it now.", &["Client", "Member", "Host", "Partitions"], members))))
            (card("Rebalances", rebalances(call).await))
        }
        (card("Reset offsets", Ok(html! {
            form.row method="post" {
                (choice("Topic", "topic", call.form.get("topic"), [("", "All")].into_iter().chain(topics.iter().map(|it| (*it, *it)))))
                (choice("To", "to", call.form.get("to"), TARGETS)) (input(call, "Time or number", "at", "2026-03-01 14:30"))
                button name="do" value="reset" { "Preview" }
            }
        })))
    };
    Page::new(name, action(call, "delete", "Delete", &[]), body)
}

async fn rebalances(call: &Call) -> Result<Markup> {
    let all = soon(call.admin().rebalances(call.query.get("name"))).await?;
    let rows = all.iter().rev().take(20).map(|it| {
        html! { td.whole { (time(it.started_at)) } td { (it.detail) } td.number { (it.duration.map_or("under way".into(), |it| span(it.as_millis() as f64))) } td.number { (it.members.map_or(NONE.into(), count)) } }
    });
    Ok(table_or(
        "Its coordinator remembers none.",
        &["Began, UTC", "Cause", "#Took", "#Members"],
        rows,
    ))
}

async fn targets(
    call: &Call,
    committed: &BTreeMap<TopicPartition, i64>,
) -> Result<BTreeMap<TopicPartition, i64>> {
    let (admin, form, partitions) =
        (call.admin(), &call.form, Vec::from_iter(committed.keys().cloned()));
    let (firsts, ends) = tokio::try_join!(
        admin.list_offsets(&partitions, OffsetAt::Earliest),
        admin.list_offsets(&partitions, OffsetAt::Latest)
    )?;
    let number =
        || form.number::<i64>("at").ok().flatten().ok_or_else(|| bad("fill in the number"));
    let wanted: BTreeMap<_, _> = match form.get("to") {
        "oldest" => firsts.clone(),
        "time" => admin.list_offsets(&partitions, OffsetAt::Time(form.time("at")?)).await?,
        "offset" => {
            number().map(|offset| partitions.into_iter().map(|it| (it, offset)).collect())?
        }
        "shift" => number().map(|by| {
            committed.iter().map(|(at, offset)| (at.clone(), offset.saturating_add(by))).collect()
        })?,
        _ => ends.clone(),
    };
    Ok(ends
        .iter()
        .map(|(at, end)| {
            (at.clone(), *wanted.get(at).unwrap_or(end).min(end).max(firsts.get(at).unwrap_or(&0)))
        })
        .collect())
}

pub(super) async fn reset(call: &Call) -> Result<Done> {
    let (admin, name, topic) = (call.admin(), call.query.get("name"), call.form.get("topic"));
    let (group, mut committed) =
        tokio::try_join!(admin.describe_group(name), admin.committed_offsets(name))?;
    committed.retain(|at, _| topic.is_empty() || *at.topic == *topic);
    if !group.members.is_empty() {
        return Err(bad(format!(
            "it has {}, which would overwrite the offsets; stop them first",
            counted(group.members.len(), "member")
        )));
    }
    let mut targets = targets(call, &committed).await?;
    // What was previewed is what is done, though the topic has grown since.
    for (at, offset) in &mut targets {
        *offset = call.form.number(&format!("to:{at}"))?.unwrap_or(*offset);
    }
    let rows = targets.iter().map(|(at, offset)| {
        let by = offset.saturating_sub(committed[at]);
        html! {
            td { (at.topic) input type="hidden" name={ "to:" (at) } value=(offset); } td.number { (at.partition) } td.number { (count(committed[at])) } td.number { (count(offset)) }
            td { @match by { 0 => "No change", 1.. => { "Skips " (count(by)) }, _ => { "Reads " (count(by.unsigned_abs())) " again" } } }
        }
    });
    call.confirm("Reset the offsets", html! { p { "The group " b { (name) } " will go on from here:" } (table(&["Topic", "#Partition", "#Now", "#Then", "Effect"], rows)) })?;
    admin.set_offsets(name, &targets).await?;
    call.done("The offsets have been reset.")
}

pub(super) async fn delete(call: &Call) -> Result<Done> {
    let name = call.query.get("name");
    call.confirm(
        "Delete the group",
        html! { p { b { (name) } " will forget how far it has read." } },
    )?;
    call.admin().delete_group(name).await?;
    Ok(Done("/groups".into(), "The group has been deleted.".into()))
}
