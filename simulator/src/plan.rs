//! The shape of a seed's cluster. It varies, so that no one setting hides a bug.

use fastrand::Rng;
use moldau_config::Settings;
use moldau_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use moldau_wire::messages::{ConfigValue, NewTopic};

/// Has room for all that a group writes at once.
pub(crate) const OFFSETS_SEGMENT_BYTES: i32 = 5000;

/// An index into [`Plan::topics`]. Each topic has one partition.
pub(crate) type TopicNo = usize;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain,
    /// Under retention and DeleteRecords.
    Trimmed,
    Compacted,
    TrimmedAndCompacted,
    Offsets,
    Transactions,
}

impl Kind {
    pub(crate) fn is_compacted(self) -> bool {
        matches!(self, Self::Compacted | Self::TrimmedAndCompacted) || self.is_internal()
    }

    pub(crate) fn is_internal(self) -> bool {
        matches!(self, Self::Offsets | Self::Transactions)
    }

    pub(crate) fn is_trimmed(self) -> bool {
        matches!(self, Self::Trimmed | Self::TrimmedAndCompacted)
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct TopicPlan {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    factor: i16,
    min_isr: u8,
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) nodes: i32,
    /// `flush.policy` is `always`, not `auto`.
    pub(crate) always_syncs: bool,
    pub(crate) session_ms: i64,
    pub(crate) max_lag_ms: i64,
    pub(crate) segment_bytes: i32,
    pub(crate) slowest_disk_ms: i64,
    pub(crate) slowest_link_ms: i64,
    pub(crate) loss_percent: u8,
    pub(crate) longest_lull_ms: i64,
    /// How many of the group's members speak the classic protocol.
    pub(crate) classic_percent: u8,
    /// Those keep their partitions while they rejoin.
    pub(crate) is_cooperative: bool,
    pub(crate) topics: Vec<TopicPlan>,
}

pub(crate) fn pick<T: Copy>(rng: &mut Rng, among: &[T]) -> T {
    among[rng.u32(..among.len() as u32) as usize]
}

impl Plan {
    pub(crate) fn new(rng: &mut Rng) -> Self {
        let cleaned = pick(
            rng,
            &[
                ("trimmed", Kind::Trimmed),
                ("compacted", Kind::Compacted),
                ("both", Kind::TrimmedAndCompacted),
            ],
        );
        let nodes = pick(rng, &[1, 3, 3, 3, 3, 4, 4, 5]);
        let topics = [
            ("plain", Kind::Plain),
            cleaned,
            (OFFSETS_TOPIC, Kind::Offsets),
            (TRANSACTIONS_TOPIC, Kind::Transactions),
        ];
        let topics = topics.map(|(name, kind)| TopicPlan {
            name,
            kind,
            factor: pick(rng, &[1, 2, 2, 3, 3, 3]).min(nodes as i16),
            min_isr: rng.u8(1..=2),
        });
        Self {
            nodes,
            always_syncs: rng.u8(..3) == 0,
            session_ms: pick(rng, &[1200, 3000]),
            max_lag_ms: pick(rng, &[600, 2000, 5000]),
            segment_bytes: pick(rng, &[500, 1500, 6000]),
            slowest_disk_ms: pick(rng, &[3, 30, 200]),
            slowest_link_ms: pick(rng, &[2, 15, 60]),
            loss_percent: pick(rng, &[0, 1, 4]),
            longest_lull_ms: pick(rng, &[700, 1500, 3000, 8000]),
            classic_percent: pick(rng, &[0, 50, 70, 70, 100]),
            is_cooperative: rng.bool(),
            topics: topics.into(),
        }
    }

    pub(crate) fn topic_of(&self, kind: Kind) -> TopicNo {
        self.topics.iter().position(|topic| topic.kind == kind).expect("every plan has one")
    }

    pub(crate) fn settings(&self) -> Settings {
        let pairs = [
            ("broker.session.timeout.ms", self.session_ms.to_string()),
            ("broker.heartbeat.interval.ms", (self.session_ms / 4).to_string()),
            ("leader.imbalance.check.interval.seconds", "7".into()),
            ("log.flush.policy", if self.always_syncs { "always" } else { "auto" }.into()),
        ];
        Settings::new(&pairs.into_iter().map(|(key, value)| (key.into(), value)).collect())
            .expect("the settings are valid")
    }
}

impl TopicPlan {
    pub(crate) fn request(&self) -> NewTopic {
        let cleaning: &[_] = match self.kind {
            Kind::Plain => &[],
            Kind::Trimmed => &[("retention.bytes", "4000")],
            Kind::TrimmedAndCompacted => {
                &[("cleanup.policy", "compact,delete"), ("min.cleanable.dirty.ratio", "0.2")]
            }
            Kind::Compacted | Kind::Offsets | Kind::Transactions => {
                &[("cleanup.policy", "compact"), ("min.cleanable.dirty.ratio", "0.2")]
            }
        };
        let min_isr = self.min_isr.to_string();
        let configs = cleaning.iter().copied().chain([("min.insync.replicas", min_isr.as_str())]);
        let configs = configs
            .map(|(name, value)| ConfigValue { name: name.into(), value: Some(value.into()) });
        NewTopic {
            name: self.name.into(),
            num_partitions: 1,
            replication_factor: self.factor,
            configs: configs.collect(),
            ..NewTopic::default()
        }
    }
}
