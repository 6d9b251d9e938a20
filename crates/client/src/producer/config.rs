//! The producer's settings.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::{Codec, Compression, Interceptor, Partitioning};
use crate::config::{parse, parse_millis, unknown_key};
use crate::{Error, ErrorKind, Result};

/// How many batches a broker remembers of each producer and partition, to spot repeats.
const REMEMBERED_BATCHES: usize = 5;
/// What brokers take in one request unless told otherwise.
const LARGEST_REQUEST: usize = 100 << 20;
const ID_BYTES: RangeInclusive<usize> = 1..=i16::MAX as usize;

/// Who must have a record before it counts as delivered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Acks {
    /// The socket. Losses go unnoticed, and offsets are unknown.
    None = 0,
    /// The partition's leader.
    Leader = 1,
    /// Every replica that is in sync.
    All = -1,
}

/// How a [`Producer`](super::Producer) batches and delivers. The defaults lose, repeat and reorder
/// nothing.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProducerConfig {
    /// `acks`: 0, 1 or, by default, all.
    pub acks: Acks,
    /// `enable.idempotence`: whether brokers drop the repeats that retries cause. If `None`, it is on
    /// when `acks` is all.
    pub idempotence: Option<bool>,
    /// `linger.ms`: how long a batch waits for more records. 5 ms by default.
    pub linger: Duration,
    /// `batch.size`: the bytes, before compression, at which a batch is full. 256 KiB by default.
    pub batch_size: usize,
    /// `compression.type`: none, gzip, snappy, lz4 or zstd.
    pub compression: Compression,
    /// `max.in.flight.requests.per.connection`: 5 by default. Without idempotence each partition has
    /// only one batch in flight, so that retries keep their order.
    pub max_in_flight: usize,
    /// `max.request.size`: caps a record, a batch and the batches of one request. 1 MiB by default.
    pub max_request_size: usize,
    /// `buffer.memory`: the bytes of undelivered records at which `send` waits. 32 MiB by default.
    pub buffer_memory: usize,
    /// `max.block.ms`: how long `send` waits for a topic or for room. A minute by default.
    pub max_block: Duration,
    /// `delivery.timeout.ms`: how long a batch is retried, from its first record. Two minutes by
    /// default.
    pub delivery_timeout: Duration,
    /// `allow.auto.create.topics`: whether to ask for a missing topic to be made. On by default.
    pub auto_create_topics: bool,
    /// `partitioner`: sticky or round-robin, for records without a key.
    pub partitioning: Partitioning,
    /// `transactional.id`: makes the producer write in transactions only, and fences every earlier
    /// producer with this id.
    pub transactional_id: Option<String>,
    /// `transaction.timeout.ms`: how long after its first write the broker aborts a transaction. A
    /// minute by default.
    pub transaction_timeout: Duration,
    /// `max.transaction.version`: 2 by default. 1 keeps to the older protocol on any broker.
    pub max_transaction_version: u8,
    /// They see each record, and each acknowledgement, in this order.
    pub interceptors: Vec<Arc<dyn Interceptor>>,
}

impl Default for ProducerConfig {
    fn default() -> Self {
        Self {
            acks: Acks::All,
            idempotence: None,
            linger: Duration::from_millis(5),
            batch_size: 256 << 10,
            compression: Compression::default(),
            max_in_flight: REMEMBERED_BATCHES,
            max_request_size: 1 << 20,
            buffer_memory: 32 << 20,
            max_block: Duration::from_secs(60),
            delivery_timeout: Duration::from_secs(120),
            auto_create_topics: true,
            partitioning: Partitioning::Sticky,
            transactional_id: None,
            transaction_timeout: Duration::from_secs(60),
            max_transaction_version: 2,
            interceptors: Vec::new(),
        }
    }
}

impl ProducerConfig {
    /// The keys that [`set`](Self::set) takes.
    pub const KEYS: &[&str] = &[
        "acks",
        "enable.idempotence",
        "linger.ms",
        "batch.size",
        "compression.type",
        "max.in.flight.requests.per.connection",
        "max.request.size",
        "buffer.memory",
        "max.block.ms",
        "delivery.timeout.ms",
        "allow.auto.create.topics",
        "partitioner",
        "transactional.id",
        "transaction.timeout.ms",
        "max.transaction.version",
    ];

    /// Sets one of [`KEYS`](Self::KEYS), by Kafka's name for it.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let bytes = || parse(key, value, "a number of bytes");
        let flag = || parse(key, value, "true or false");
        match key {
            "acks" => {
                let choices =
                    [("0", Acks::None), ("1", Acks::Leader), ("all", Acks::All), ("-1", Acks::All)];
                self.acks = choose(key, value, &choices)?;
            }
            "enable.idempotence" => self.idempotence = Some(flag()?),
            "linger.ms" => self.linger = parse_millis(key, value)?,
            "batch.size" => self.batch_size = bytes()?,
            "compression.type" => {
                let choices = [
                    ("none", Codec::None),
                    ("gzip", Codec::Gzip),
                    ("snappy", Codec::Snappy),
                    ("lz4", Codec::Lz4),
                    ("zstd", Codec::Zstd),
                ];
                self.compression.codec = choose(key, value, &choices)?;
            }
            "max.in.flight.requests.per.connection" => {
                self.max_in_flight = parse(key, value, "a number of requests")?;
            }
            "max.request.size" => self.max_request_size = bytes()?,
            "buffer.memory" => self.buffer_memory = bytes()?,
            "max.block.ms" => self.max_block = parse_millis(key, value)?,
            "delivery.timeout.ms" => self.delivery_timeout = parse_millis(key, value)?,
            "allow.auto.create.topics" => self.auto_create_topics = flag()?,
            "partitioner" => {
                let choices =
                    [("sticky", Partitioning::Sticky), ("round-robin", Partitioning::RoundRobin)];
                self.partitioning = choose(key, value, &choices)?;
            }
            "transactional.id" => self.transactional_id = Some(value.into()),
            "transaction.timeout.ms" => self.transaction_timeout = parse_millis(key, value)?,
            "max.transaction.version" => {
                self.max_transaction_version = parse(key, value, "1 or 2")?;
            }
            _ => return Err(unknown_key(key, Self::KEYS)),
        }
        Ok(())
    }

    pub(super) fn is_idempotent(&self) -> bool {
        self.idempotence.unwrap_or(self.acks == Acks::All)
    }

    pub(super) fn is_transactional(&self) -> bool {
        self.transactional_id.is_some()
    }

    pub(super) fn validate(&self) -> Result<()> {
        let longest = Duration::from_millis(u32::MAX.into());
        let problem = if self.is_idempotent() && self.acks != Acks::All {
            "`enable.idempotence` needs `acks` to be all; change one of them"
        } else if self.is_transactional() && !self.is_idempotent() {
            "`transactional.id` needs `enable.idempotence`, and `acks` to be all"
        } else if self.transactional_id.as_ref().is_some_and(|id| !ID_BYTES.contains(&id.len())) {
            "`transactional.id` must have 1 to 32767 bytes"
        } else if self.transaction_timeout.as_millis() == 0 {
            "`transaction.timeout.ms` must be at least 1"
        } else if !(1..=2).contains(&self.max_transaction_version) {
            "`max.transaction.version` must be 1 or 2"
        } else if self.max_in_flight == 0 {
            "`max.in.flight.requests.per.connection` must be at least 1"
        } else if self.is_idempotent() && self.max_in_flight > REMEMBERED_BATCHES {
            "`max.in.flight.requests.per.connection` can be 5 at most with `enable.idempotence`"
        } else if self.max_request_size > LARGEST_REQUEST {
            "`max.request.size` can be 100 MiB at most"
        } else if self.delivery_timeout <= self.linger {
            "`delivery.timeout.ms` must be more than `linger.ms`"
        } else if self.delivery_timeout.max(self.max_block) > longest {
            "`delivery.timeout.ms` and `max.block.ms` can be 49 days at most"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Invalid, problem))
    }
}

fn choose<T: Clone>(key: &str, value: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value.trim()));
    chosen.map(|(_, choice)| choice.clone()).ok_or_else(|| {
        let names = choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        Error::new(ErrorKind::Invalid, format!("`{key}` is {value:?}; expected one of {names}"))
    })
}
