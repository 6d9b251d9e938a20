//! The keys of a topic, and the broker keys that supply their defaults.

use std::collections::BTreeSet;

use crate::key::{Fallback, declare_keys, key};
use crate::value::{Kind, Value, choice, list_items};

const NEVER: &str = "9223372036854775807";
const BY_TOPIC: &str = "io.confluent.kafka.serializers.subject.TopicNameStrategy";
const MINUTE_MS: i64 = 60_000;
const HOUR_MS: i64 = 60 * MINUTE_MS;

const RETENTION_FALLBACKS: &[Fallback] = &[
    key("log.retention.minutes")
        .at_least(-1)
        .of::<i32>("Stands in for `log.retention.ms`, in minutes.")
        .times(MINUTE_MS),
    key("log.retention.hours")
        .default("168")
        .at_least(-1)
        .of::<i32>("Stands in for `log.retention.minutes`, in hours.")
        .times(HOUR_MS),
];
const ROLL_FALLBACKS: &[Fallback] = &[key("log.roll.hours")
    .default("168")
    .at_least(1)
    .of::<i32>("Stands in for `log.roll.ms`, in hours.")
    .times(HOUR_MS)];
const JITTER_FALLBACKS: &[Fallback] = &[key("log.roll.jitter.hours")
    .default("0")
    .at_least(0)
    .of::<i32>("Stands in for `log.roll.jitter.ms`, in hours.")
    .times(HOUR_MS)];
const FLUSH_FALLBACKS: &[Fallback] = &[key("log.flush.scheduler.interval.ms")
    .default(NEVER)
    .at_least(0)
    .of::<i64>("Stands in for `log.flush.interval.ms`.")
    .times(1)];

declare_keys! {
    /// The settings in force for one topic.
    #[derive(Debug, Clone, PartialEq)]
    pub struct TopicConfig {
        /// What removes old records: `delete` drops segments past retention, `compact` keeps the
        /// latest record of each key, and an empty list keeps everything.
        cleanup_policy: CleanupPolicy =
            key("cleanup.policy").default("delete").broker("log.cleanup.policy");
        /// The codec that batches are stored in; `producer` stores them as they arrive.
        compression_type: CompressionType =
            key("compression.type").default("producer").broker("compression.type");
        /// The level at which the broker writes gzip; -1 leaves it to the codec.
        compression_gzip_level: i32 = key("compression.gzip.level")
            .default("-1")
            .only("an integer from 1 to 9, or -1", |text| matches!(text.parse(), Ok(-1 | 1..=9)))
            .broker("compression.gzip.level");
        /// The level at which the broker writes zstd.
        compression_zstd_level: i32 = key("compression.zstd.level")
            .default("3").between(-131_072, 22).broker("compression.zstd.level");
        /// A segment is deleted once its newest record is this old; -1 sets no limit.
        retention_ms: i64 = key("retention.ms")
            .default("604800000").at_least(-1).broker("log.retention.ms").or(RETENTION_FALLBACKS);
        /// A partition's oldest segment is deleted while the others hold this many bytes; a negative
        /// number sets no limit.
        retention_bytes: i64 = key("retention.bytes").default("-1").broker("log.retention.bytes");
        /// The size at which a partition starts a new segment file.
        segment_bytes: i32 = key("segment.bytes")
            .default("1073741824").at_least(1_048_576).broker("log.segment.bytes");
        /// The age at which a segment that is not full gives way to a new one.
        segment_ms: i64 = key("segment.ms")
            .default("604800000").at_least(1).broker("log.roll.ms").or(ROLL_FALLBACKS);
        /// Each segment takes up to this much off `segment.ms`, so that partitions roll at different
        /// times.
        segment_jitter_ms: i64 = key("segment.jitter.ms")
            .default("0").at_least(0).broker("log.roll.jitter.ms").or(JITTER_FALLBACKS);
        /// The bytes of log between two index entries: fewer make look-ups shorter and indexes larger.
        index_interval_bytes: i32 = key("index.interval.bytes")
            .default("4096").at_least(0).broker("log.index.interval.bytes");
        /// The largest batch that is accepted, measured compressed.
        max_message_bytes: i32 =
            key("max.message.bytes").default("1048588").at_least(0).broker("message.max.bytes");
        /// Whose clock stamps a record: the producer's (`CreateTime`) or the broker's
        /// (`LogAppendTime`).
        message_timestamp_type: TimestampType = key("message.timestamp.type")
            .default("CreateTime").broker("log.message.timestamp.type");
        /// How far a producer's timestamp may lie behind the broker's clock.
        message_timestamp_before_max_ms: i64 = key("message.timestamp.before.max.ms")
            .default(NEVER).at_least(0).broker("log.message.timestamp.before.max.ms");
        /// How far a producer's timestamp may lie ahead of the broker's clock.
        message_timestamp_after_max_ms: i64 = key("message.timestamp.after.max.ms")
            .default("3600000").at_least(0).broker("log.message.timestamp.after.max.ms");
        /// How long a tombstone stays readable after compaction first passes it.
        delete_retention_ms: i64 = key("delete.retention.ms")
            .default("86400000").at_least(0).broker("log.cleaner.delete.retention.ms");
        /// Compaction leaves alone the records that are younger than this.
        min_compaction_lag_ms: i64 = key("min.compaction.lag.ms")
            .default("0").at_least(0).broker("log.cleaner.min.compaction.lag.ms");
        /// A record that has waited this long makes its partition due for compaction, however little
        /// else is new.
        max_compaction_lag_ms: i64 = key("max.compaction.lag.ms")
            .default(NEVER).at_least(1).broker("log.cleaner.max.compaction.lag.ms");
        /// A partition is due for compaction when this share of its bytes has never been compacted.
        min_cleanable_dirty_ratio: f64 = key("min.cleanable.dirty.ratio")
            .default("0.5").between(0, 1).broker("log.cleaner.min.cleanable.ratio");
        /// The in-sync replicas that an `acks=all` write needs. When not set it is 1, or 2 from three
        /// replicas on.
        min_insync_replicas: Option<i32> =
            key("min.insync.replicas").default("1").at_least(1).broker("min.insync.replicas");
        /// What an `acks=all` reply waits for: a second machine or a sync (`auto`), a sync on every
        /// in-sync replica (`always`), or no sync (`background`).
        flush_policy: FlushPolicy = key("flush.policy").default("auto").broker("log.flush.policy");
        /// A partition is synced whenever this many records are unsynced; 1 means
        /// `flush.policy=always`.
        flush_messages: i64 =
            key("flush.messages").default(NEVER).at_least(1).broker("log.flush.interval.messages");
        /// A partition is synced when a record has been unsynced for this long.
        flush_ms: i64 = key("flush.ms")
            .default(NEVER).at_least(0).broker("log.flush.interval.ms").or(FLUSH_FALLBACKS);
        /// Whether a replica that is out of sync may lead when no other can, which loses records.
        unclean_leader_election_enable: bool = key("unclean.leader.election.enable")
            .default("false").broker("unclean.leader.election.enable");
        /// The leaders that `leader.replication.throttled.rate` applies to.
        leader_throttled_replicas: ThrottledReplicas = key("leader.replication.throttled.replicas")
            .default("").only(THROTTLED_REPLICAS, is_throttled_replicas);
        /// The followers that `follower.replication.throttled.rate` applies to.
        follower_throttled_replicas: ThrottledReplicas =
            key("follower.replication.throttled.replicas")
                .default("").only(THROTTLED_REPLICAS, is_throttled_replicas);
        /// Whether a key must name a schema that is registered under the topic's subject.
        key_schema_validation: bool = key("confluent.key.schema.validation").default("false");
        /// The same for a value.
        value_schema_validation: bool = key("confluent.value.schema.validation").default("false");
        /// How the subject for keys is named.
        key_subject_name_strategy: NameStrategy =
            key("confluent.key.subject.name.strategy").default(BY_TOPIC);
        /// How the subject for values is named.
        value_subject_name_strategy: NameStrategy =
            key("confluent.value.subject.name.strategy").default(BY_TOPIC);
        /// Whether validation looks only at the schema's `id`, or holds the whole `payload` against it.
        schema_validation_depth: ValidationDepth = key("schema.validation.depth").default("id");
        /// What `moldau migrate` is filling the topic from. While it is set, producers are refused.
        migration_source: String = key("migration.source").default("");
    }

    without_effect {
        /// The broker writes lz4 at one level only.
        i32 = key("compression.lz4.level").default("9").between(1, 17).broker("compression.lz4.level");
        /// There are no share groups, and so no dead-letter queues.
        bool = key("errors.deadletterqueue.group.enable").default("false");
        /// A file that is being read stays open, so its deletion need not wait.
        i64 = key("file.delete.delay.ms")
            .default("60000").at_least(0).broker("log.segment.delete.delay.ms");
        /// There is no tiered storage: use `retention.bytes`.
        i64 = key("local.retention.bytes")
            .default("-2").at_least(-2).broker("log.local.retention.bytes");
        /// There is no tiered storage: use `retention.ms`.
        i64 = key("local.retention.ms").default("-2").at_least(-2).broker("log.local.retention.ms");
        /// The broker has its own limit on what it decompresses.
        i32 = key("max.decompressed.message.bytes")
            .default("2147483639").between(1, 2_147_483_639).broker("max.decompressed.message.bytes");
        /// Segment files grow as they are written.
        bool = key("preallocate").default("false").broker("log.preallocate");
        /// There is no tiered storage.
        i64 = key("remote.copy.lag.bytes")
            .default("-1").at_least(-1).broker("log.remote.copy.lag.bytes");
        /// There is no tiered storage.
        i64 = key("remote.copy.lag.ms").default("0").at_least(-1).broker("log.remote.copy.lag.ms");
        /// There is no tiered storage.
        bool = key("remote.log.copy.disable").default("false");
        /// There is no tiered storage.
        bool = key("remote.log.delete.on.disable").default("false");
        /// There is no tiered storage, so `true` is refused.
        bool = key("remote.storage.enable")
            .default("false").only("false, as there is no tiered storage", |text| text == "false");
        /// An index grows with its segment.
        i32 = key("segment.index.bytes")
            .default("10485760").at_least(4).broker("log.index.size.max.bytes");
    }
}

impl TopicConfig {
    /// `flush.policy`, unless `flush.messages=1` asks for more.
    pub fn effective_flush_policy(&self) -> FlushPolicy {
        if self.flush_messages == 1 { FlushPolicy::Always } else { self.flush_policy }
    }

    /// The in-sync replicas that `acks=all` needs on a partition with this many replicas.
    pub fn effective_min_insync_replicas(&self, replicas: usize) -> usize {
        match self.min_insync_replicas {
            Some(wanted) => usize::try_from(wanted).unwrap_or(1).min(replicas),
            None if replicas >= 3 => 2,
            None => 1,
        }
    }
}

/// What removes old records. With neither, they stay for ever.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CleanupPolicy {
    pub compact: bool,
    pub delete: bool,
}

impl Value for CleanupPolicy {
    const KIND: Kind = Kind::List;
    const CHOICES: &'static [&'static str] = &["compact", "delete"];

    fn parse(text: &str) -> Option<Self> {
        let has = |word| list_items(text).any(|item| item == word);
        list_items(text)
            .all(|item| Self::CHOICES.contains(&item))
            .then(|| Self { compact: has("compact"), delete: has("delete") })
    }
}

choice! {
    /// How a schema's subject follows from its topic and its record's name.
    pub enum NameStrategy {
        Topic = "io.confluent.kafka.serializers.subject.TopicNameStrategy",
        Record = "io.confluent.kafka.serializers.subject.RecordNameStrategy",
        TopicRecord = "io.confluent.kafka.serializers.subject.TopicRecordNameStrategy",
    }
}

impl TopicConfig {
    /// Whether it takes records only with the offsets that they have in another cluster.
    pub fn is_migrating(&self) -> bool {
        !self.migration_source.is_empty()
    }
}

choice! {
    /// How much of a record is held against its schema.
    pub enum ValidationDepth {
        Id = "id",
        Payload = "payload",
    }
}

choice! {
    /// The codec that a topic stores its batches in.
    pub enum CompressionType {
        /// Whichever the producer chose.
        Producer = "producer",
        Uncompressed = "uncompressed",
        Gzip = "gzip",
        Snappy = "snappy",
        Lz4 = "lz4",
        Zstd = "zstd",
    }
}

choice! {
    /// Whose clock stamps a record.
    pub enum TimestampType {
        CreateTime = "CreateTime",
        LogAppendTime = "LogAppendTime",
    }
}

choice! {
    /// What the high watermark waits for, once every in-sync replica has a record.
    pub enum FlushPolicy {
        /// Two machines hold it, or one has synced it.
        Auto = "auto",
        /// Every in-sync replica has synced it.
        Always = "always",
        /// Nothing more.
        Background = "background",
    }
}

const THROTTLED_REPLICAS: &str = "* or a comma-separated list of PARTITION:BROKER";

fn is_throttled_replicas(text: &str) -> bool {
    ThrottledReplicas::parse(text).is_some()
}

/// Replicas of one topic, each as its partition and its broker.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ThrottledReplicas {
    All,
    Listed(BTreeSet<(u32, u32)>),
}

impl ThrottledReplicas {
    pub fn contains(&self, partition: i32, broker: i32) -> bool {
        match self {
            Self::All => true,
            Self::Listed(listed) => listed.contains(&(partition as u32, broker as u32)),
        }
    }
}

impl Value for ThrottledReplicas {
    const KIND: Kind = Kind::List;

    fn parse(text: &str) -> Option<Self> {
        let pair = |item: &str| {
            let (partition, broker) = item.split_once(':')?;
            partition.parse().ok().zip(broker.parse().ok())
        };
        match text {
            "*" => Some(Self::All),
            _ => list_items(text).map(pair).collect::<Option<_>>().map(Self::Listed),
        }
    }
}
