//! How the cluster is.

use std::time::Duration;

use maud::{Markup, html};
use moldau_client::admin::{Counts, Traffic};

use crate::call::{Call, Page, soon};
use crate::chart::lines;
use crate::fields::url;
use crate::format::{NONE, bytes, count, counted, listed, rate, span};
use crate::problem::Result;
use crate::watch::INTERVAL;
use crate::watch::alerts::{Checkup, percent_used};
use crate::widgets::{card, empty, facts, state, table};

/// In minutes.
const SPANS: [(u64, &str); 3] = [(15, "15 minutes"), (60, "1 hour"), (360, "6 hours")];
const ALERTS_SHOWN: usize = 12;

pub(super) async fn show(call: &Call) -> Result<Page> {
    let (admin, snapshot) = (call.admin(), call.snapshot().await);
    let minutes = SPANS
        .iter()
        .map(|it| it.0)
        .find(|it| it.to_string() == call.query.get("minutes"))
        .unwrap_or(15);
    let (checkup, traffic) = tokio::join!(
        Checkup::take(&admin, call.neighbours(), &snapshot),
        soon(admin.traffic(Duration::from_secs(60 * minutes), Some(Duration::from_secs(1))))
    );
    let (snapshot, alerts) = (snapshot.unwrap_or_default(), &checkup.alerts);
    let topics =
        Vec::from_iter(snapshot.topics.iter().filter(|it| !it.0.starts_with('_')).map(|it| it.1));
    let stored =
        checkup.disks.values().flatten().flat_map(|it| it.partitions.values()).sum::<u64>();
    let body = html! {
        #page data-live {
            section.verdict.good[alerts.is_empty()].bad[!alerts.is_empty()] {
                h2 { @match alerts.len() { 0 => "All is well", 1 => "One thing needs a look", many => { (many) " things need a look" } } }
                @if alerts.is_empty() { p { "Every partition has a leader and all its replicas, and nothing has failed." } }
                ul { @for it in alerts.iter().take(ALERTS_SHOWN) { li { a href=(it.url) { (it.message) } } } }
                @if alerts.len() > ALERTS_SHOWN { p { "And " (alerts.len() - ALERTS_SHOWN) " more." } }
            }
            (facts(&[
                ("Topics", count(topics.len())),
                ("Partitions", count(topics.iter().map(|it| it.partitions).sum::<usize>())),
                ("Groups", count(snapshot.groups.len())),
                ("Records written", rate(topics.iter().map(|it| it.written.rate()).sum())),
                ("Stored", if checkup.disks.is_empty() { NONE.into() } else { bytes(stored as f64) }),
            ]))
            @if topics.is_empty() { .card { (empty(html! { "There are no topics yet. " a href="/topics/new" { "Create one" } ", or start a node with data in it: " code { "moldau demo" } })) } }
            .columns { @match traffic {
                Ok(Some(traffic)) => (charts(&traffic)),
                // Kafka keeps no history, so this is what the console has seen.
                Ok(None) => (lines("Records", &[("written", snapshot.trend.clone())], INTERVAL.as_millis() as f64, rate)),
                Err(problem) => (card("Throughput", Err(problem))),
            } }
            (card("Brokers", brokers(call, &checkup).await))
        }
    };
    let tools = html! { nav.tabs aria-label="Span" { @for (own, words) in SPANS { a href=(url("/", &[("minutes", &own.to_string())])) aria-current=[(own == minutes).then_some("true")] { (words) } } } };
    Page::new("Overview", tools, body)
}

fn charts(traffic: &Traffic) -> Markup {
    let step = traffic.step.map_or(1, |it| it.as_millis().max(1) as i64);
    let (last, steps) =
        (traffic.ended_at / step, (traffic.span.as_millis() as i64 / step).min(500));
    // The last step has only begun, so it is taken together with the one before.
    let sum = |of: fn(&Counts) -> u64, index: i64| {
        traffic
            .brokers
            .values()
            .flat_map(|it| {
                it.history.range(index * step..(index + 1 + i64::from(index + 1 == last)) * step)
            })
            .map(|it| of(it.1) as f64)
            .sum::<f64>()
    };
    let seconds = |index: i64| {
        (step + if index + 1 == last { traffic.ended_at % step } else { 0 }) as f64 / 1e3
    };
    let series = |of: &dyn Fn(i64) -> f64| Vec::from_iter((last - steps..last).map(of));
    let (written, read) = (
        series(&|at| sum(|it| it.produced_bytes, at) / seconds(at)),
        series(&|at| sum(|it| it.fetched_bytes, at) / seconds(at)),
    );
    let latency = series(&|at| {
        sum(|it| it.produce_micros, at) / sum(|it| it.produce_requests, at).max(1.0) / 1e3
    });
    html! {
        (lines("Throughput", &[("written", written), ("read", read)], step as f64, |it| bytes(it) + "/s"))
        (lines("Latency of a write", &[("mean", latency)], step as f64, span))
    }
}

async fn brokers(call: &Call, checkup: &Checkup) -> Result<Markup> {
    let admin = call.admin();
    let (cluster, quorum) =
        tokio::join!(soon(admin.describe_cluster()), soon(admin.describe_quorum()));
    let (cluster, nodes) = (cluster?, checkup.health.as_ref().map_or(&[][..], |it| &it.nodes));
    let ids = std::collections::BTreeSet::from_iter(
        cluster.brokers.iter().map(|it| it.id).chain(nodes.iter().map(|it| it.id)),
    );
    let rows = ids.iter().map(|id| {
        let (broker, node, disk) = (cluster.brokers.iter().find(|it| it.id == *id), nodes.iter().find(|it| it.id == *id), checkup.disks.get(id).and_then(|it| it.first()));
        let role = quorum.as_ref().map_or(NONE, |it| if it.leader == *id { "leader" } else if it.voters.iter().any(|it| it.id == *id) { "voter" } else { "observer" });
        html! {
            td.number { (id) }
            td { (state(&node.map_or("active".into(), |it| it.status.to_string()))) }
            td { @if let Some(it) = broker { code { (it.host) ":" (it.port) } } }
            td { (node.and_then(|it| it.rack.as_deref()).or(broker.and_then(|it| it.rack.as_deref())).unwrap_or(NONE)) }
            td { (role) }
            td.number { (node.map_or(NONE.into(), |it| count(it.leaders))) }
            td.number { (node.map(|it| count(it.replicas)).or(disk.map(|it| count(it.partitions.len()))).unwrap_or(NONE.into())) }
            td.whole { @if let Some((used, free)) = disk.and_then(|it| percent_used(it).zip(it.usable_bytes)) { progress max="100" value=(used) {} " " (used) "%, " (bytes(free as f64)) " free" } }
        }
    });
    Ok(html! {
        (table(&["#Node", "State", "Address", "Rack", "Quorum", "#Leads", "#Replicas", "Disk"], rows))
        @if let Ok(it) = &quorum { p.faint { "The quorum has " (counted(it.voters.len(), "voter")) " (" (listed(it.voters.iter().map(|it| it.id))) "), and is in epoch " (it.epoch) "." } }
    })
}
