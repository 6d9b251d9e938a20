//! Who is busiest. Only Moldau keeps this.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use moldau_wire::messages::{
    DescribeTrafficRequest, DescribeTrafficResponse, TrafficCounts, TrafficRow,
};

use super::{Admin, check};
use crate::Result;

/// What the clients of a cluster have done lately, summed over its live brokers.
///
/// Each broker remembers six hours, or as much as it has run, and only the busiest names. So the
/// figures for a quiet client among hundreds may be too low, with the rest under `other_clients`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// When the counts end, in milliseconds since 1970.
    pub ended_at: i64,
    /// The time that they cover: rounded up from what was asked, or else all that is remembered.
    pub span: Duration,
    /// The length of each step of a history, if one was asked for.
    pub step: Option<Duration>,
    /// Names over 200 bytes are shortened.
    pub clients: BTreeMap<ClientName, Usage>,
    /// The clients that were not busy enough to be named.
    pub other_clients: Usage,
    /// By name.
    pub topics: BTreeMap<String, Usage>,
    /// The topics that were not busy enough to be named.
    pub other_topics: Usage,
    /// What the busiest clients have produced, by client and topic.
    pub writes: BTreeMap<(ClientName, String), Counts>,
    /// All clients together, by the id of the broker that served them.
    pub brokers: BTreeMap<i32, Usage>,
    /// The brokers that are listed as live, did not answer, and so are in none of the figures.
    pub silent_brokers: Vec<i32>,
}

/// All connections with one user and one client id.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct ClientName {
    /// Without `User:`; `ANONYMOUS` where there is no login.
    pub user: String,
    /// Its `client.id`.
    pub client_id: String,
}

/// The traffic of one client, topic or broker.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Over the whole span.
    pub total: Counts,
    /// By each step's start, in milliseconds since 1970. Steps without traffic are left out.
    pub history: BTreeMap<i64, Counts>,
}

/// Bytes are those of record batches, compressed as they are stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// For a topic: each batch appended, and each read of a partition that found records.
    pub requests: u64,
    /// Appended by producers.
    pub produced_bytes: u64,
    /// Appended by producers.
    pub produced_records: u64,
    /// Sent to consumers.
    pub fetched_bytes: u64,
    /// Partitions that failed in a Produce or a Fetch. Always 0 for a topic.
    pub errors: u64,
    /// How many of the requests were Produce. Always 0 for a topic.
    pub produce_requests: u64,
    /// The time that brokers took to answer those.
    pub produce_micros: u64,
}

impl Admin {
    /// The traffic of the last `span`, with a history if there is a `step`. Brokers round both up:
    /// to 10 seconds for spans up to 15 minutes, and to 5 minutes for longer ones.
    ///
    /// `None` on Apache Kafka, which keeps no such record. Needs Describe on the cluster.
    pub async fn traffic(&self, span: Duration, step: Option<Duration>) -> Result<Option<Traffic>> {
        let ms = |time: Duration| time.as_millis().clamp(1, i64::MAX as u128) as i64;
        let request = DescribeTrafficRequest { span_ms: ms(span), step_ms: step.map_or(0, ms) };
        self.retrying(|| self.gather_traffic(&request)).await
    }

    async fn gather_traffic(&self, request: &DescribeTrafficRequest) -> Result<Option<Traffic>> {
        let brokers = self.client.fetch_metadata(Some(&[]), false).await?.brokers;
        let asked = brokers.iter().map(|broker| self.traffic_of(broker.node_id, request));
        let (mut traffic, mut outage) = (Traffic::default(), None);
        for (broker, answer) in brokers.iter().zip(join_all(asked).await) {
            match answer {
                Ok(Some(answer)) => traffic.add(broker.node_id, answer),
                Ok(None) => return Ok(None),
                // Whoever asks may be in the middle of an outage, and is better off with a part.
                Err(error) if error.is_retriable() => {
                    traffic.silent_brokers.push(broker.node_id);
                    outage = Some(error);
                }
                Err(error) => return Err(error),
            }
        }
        traffic.silent_brokers.sort_unstable();
        outage.filter(|_| traffic.brokers.is_empty()).map_or(Ok(Some(traffic)), Err)
    }

    async fn traffic_of(
        &self,
        broker: i32,
        request: &DescribeTrafficRequest,
    ) -> Result<Option<DescribeTrafficResponse>> {
        let connection = self.client.broker(broker).await?;
        if connection.version::<DescribeTrafficRequest>().is_err() {
            return Ok(None);
        }
        let answer = connection.call(request).await?;
        let doing = format!("describe the traffic of broker {broker}");
        check(answer.error_code, &doing, answer.error_message.as_deref())?;
        Ok(Some(answer))
    }
}

impl Traffic {
    fn add(&mut self, broker: i32, answer: DescribeTrafficResponse) {
        let time = |ms: i64| Duration::from_millis(ms.try_into().unwrap_or(0));
        self.ended_at = self.ended_at.max(answer.end_ms);
        // Not from the earliest start to the latest end, since the brokers' clocks may differ.
        self.span = self.span.max(time(answer.end_ms.saturating_sub(answer.start_ms)));
        self.step = (answer.step_ms > 0).then(|| time(answer.step_ms));

        let own = self.brokers.entry(broker).or_default();
        for row in &answer.clients {
            own.add(row);
            let name = |client_id| ClientName { user: row.user.clone(), client_id };
            let named = row.name.clone().map(|id| self.clients.entry(name(id)).or_default());
            named.unwrap_or(&mut self.other_clients).add(row);
        }
        for TrafficRow { name, user, topic, total, .. } in answer.writes {
            if let Some(client_id) = name {
                self.writes.entry((ClientName { user, client_id }, topic)).or_default().add(total);
            }
        }
        for row in &answer.topics {
            let named = row.name.clone().map(|name| self.topics.entry(name).or_default());
            named.unwrap_or(&mut self.other_topics).add(row);
        }
    }
}

impl Usage {
    fn add(&mut self, row: &TrafficRow) {
        self.total.add(row.total);
        for step in &row.history {
            self.history.entry(step.start_ms).or_default().add(step.counts);
        }
    }
}

impl Counts {
    fn add(&mut self, more: TrafficCounts) {
        for (count, more) in [
            (&mut self.requests, more.requests),
            (&mut self.produced_bytes, more.produced_bytes),
            (&mut self.produced_records, more.produced_records),
            (&mut self.fetched_bytes, more.fetched_bytes),
            (&mut self.errors, more.errors),
            (&mut self.produce_requests, more.produce_requests),
            (&mut self.produce_micros, more.produce_micros),
        ] {
            *count = count.saturating_add(more.try_into().unwrap_or(0));
        }
    }
}
