//! `moldau cluster top`: who has been busiest, across all brokers.

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::Context;
use indicatif::DecimalBytes;
use jiff::SignedDuration;
use moldau_client::admin::{Counts, Traffic};
use serde_json::{Value, json};

use super::Look;
use crate::output::table;

const LONGEST_SPAN: Duration = Duration::from_secs(6 * 3600);
const OTHERS: &str = "(other)";

#[derive(clap::Args)]
pub(super) struct Args {
    /// How far to look back, such as 30s, 15m or 6h
    #[arg(long, value_name = "SPAN", default_value = "1m", value_parser = parse_span)]
    last: Duration,
    /// What to rank by
    #[arg(long, value_enum, ignore_case = true, default_value = "bytes")]
    by: Measure,
    /// How many clients and topics to name; the rest are summed up
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
    limit: usize,
    #[command(flatten)]
    look: Look,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Measure {
    /// Bytes produced and fetched together
    Bytes,
    /// Bytes produced
    Produced,
    /// Bytes fetched
    Fetched,
    /// Records produced
    Records,
    /// Requests of any kind
    Requests,
    /// Partitions that failed in a produce or a fetch
    Errors,
}

impl Measure {
    fn of(self, counts: &Counts) -> u64 {
        match self {
            Self::Bytes => counts.produced_bytes.saturating_add(counts.fetched_bytes),
            Self::Produced => counts.produced_bytes,
            Self::Fetched => counts.fetched_bytes,
            Self::Records => counts.produced_records,
            Self::Requests => counts.requests,
            Self::Errors => counts.errors,
        }
    }
}

fn parse_span(text: &str) -> Result<Duration, String> {
    let span = text.trim().to_lowercase().parse::<SignedDuration>().ok();
    span.and_then(|span| Duration::try_from(span).ok())
        .filter(|span| !span.is_zero() && *span <= LONGEST_SPAN)
        .ok_or("expected a time such as 30s, 15m or 2h, and brokers remember at most 6h".into())
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let traffic = args.look.admin().await?.traffic(args.last, None).await?.context(
        "these brokers keep no record of their clients' traffic; only Moldau does, so on Apache \
         Kafka use its JMX metrics",
    )?;
    if !traffic.silent_brokers.is_empty() {
        let silent = &traffic.silent_brokers;
        tracing::warn!("brokers {silent:?} did not answer, so their traffic is left out");
    }
    args.look.output.print(&args.report(&traffic), for_people)
}

impl Args {
    fn report(&self, traffic: &Traffic) -> Value {
        let clients = traffic.clients.iter().map(|(name, usage)| {
            (json!({ "user": name.user, "client_id": name.client_id }), &usage.total)
        });
        let topics = traffic.topics.iter().map(|(name, it)| (json!({ "topic": name }), &it.total));
        let brokers = traffic.brokers.iter().map(|(id, it)| (json!({ "broker": id }), &it.total));
        let (clients, other_clients) = self.split(clients, &traffic.other_clients.total);
        let (topics, other_topics) = self.split(topics, &traffic.other_topics.total);
        json!({
            "ended_at_ms": traffic.ended_at,
            "span_ms": traffic.span.as_millis() as u64,
            "clients": clients,
            "other_clients": other_clients,
            "topics": topics,
            "other_topics": other_topics,
            "brokers": Vec::from_iter(self.ranked(brokers).map(|(name, it)| row(name, &[it]))),
            "silent_brokers": traffic.silent_brokers,
        })
    }

    fn ranked<'a>(
        &self,
        all: impl Iterator<Item = (Value, &'a Counts)>,
    ) -> impl Iterator<Item = (Value, &'a Counts)> {
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|(_, counts)| Reverse((self.by.of(counts), counts.requests)));
        all.into_iter()
    }

    /// The rows of the busiest, and one for the rest together with `unnamed`.
    fn split<'a>(
        &self,
        all: impl Iterator<Item = (Value, &'a Counts)>,
        unnamed: &'a Counts,
    ) -> (Value, Value) {
        let mut ranked = self.ranked(all);
        let busiest = ranked.by_ref().take(self.limit).map(|(name, it)| row(name, &[it])).collect();
        let rest = Vec::from_iter(ranked.map(|(_, counts)| counts).chain([unnamed]));
        (busiest, row(json!({}), &rest))
    }
}

fn row(mut name: Value, parts: &[&Counts]) -> Value {
    for (key, measure) in [
        ("produced_bytes", Measure::Produced),
        ("fetched_bytes", Measure::Fetched),
        ("produced_records", Measure::Records),
        ("requests", Measure::Requests),
        ("errors", Measure::Errors),
    ] {
        name[key] = parts.iter().map(|it| measure.of(it)).fold(0, u64::saturating_add).into();
    }
    name
}

/// Rates, where the report has totals.
fn for_people(report: &Value) -> String {
    let span_ms = report["span_ms"].as_i64().unwrap_or(0);
    let with_rates = |row: &Value| {
        let rate = |key: &str| row[key].as_f64().unwrap_or(0.0) * 1000.0 / span_ms.max(1) as f64;
        let bytes = |key| DecimalBytes(rate(key).ceil() as u64).to_string().replace(' ', "");
        let mut row = row.clone();
        row["produced/s"] = bytes("produced_bytes").into();
        row["fetched/s"] = bytes("fetched_bytes").into();
        row["records/s"] = format!("{:.1}", rate("produced_records")).into();
        row["requests/s"] = format!("{:.1}", rate("requests")).into();
        row
    };
    let section = |key: &str, names: &[&str], last: &[&str]| {
        let mut rows = Vec::from_iter(report[key].as_array().into_iter().flatten().map(with_rates));
        let others = &report[format!("other_{key}")];
        if others.as_object().is_some_and(|counts| counts.values().any(|count| count != 0)) {
            rows.push_mut(with_rates(others))[names[0]] = OTHERS.into();
        }
        let rates = ["produced/s", "fetched/s", "records/s", "requests/s"];
        table(&rows.into(), &[names, &rates, last].concat())
    };
    let span = SignedDuration::from_secs((span_ms / 1000).max(1));
    [
        format!("Averages over the last {span:#}. Errors are totals."),
        section("clients", &["user", "client_id"], &["errors"]),
        section("topics", &["topic"], &[]),
        section("brokers", &["broker"], &["errors"]),
    ]
    .join("\n\n")
}
