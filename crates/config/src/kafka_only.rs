//! Kafka's broker keys that Moldau does not have, so that they can be told from misspelt ones.

/// Whether Kafka or one of its distributions has this key.
pub(crate) fn contains(name: &str) -> bool {
    let is_in_family = FAMILIES.iter().any(|family| name.starts_with(family));
    NAMES.contains(&name) || is_in_family && name != crate::services::CONFLUENT_URL
}

/// Whether this is one of the keys that a group has only in Kafka.
pub(crate) fn is_group_key(name: &str) -> bool {
    let families = ["consumer.assignor.offload.", "errors.deadletterqueue.", "share.", "streams."];
    families.iter().any(|family| name.starts_with(family))
}

/// Whether ignoring this key could leave a node more open than its operator believes.
pub(crate) fn is_security(name: &str) -> bool {
    // Each of these may also follow `listener.name.NAME.`.
    let mut parts = name.split('.');
    let in_family = parts.any(|part| ["ssl", "sasl", "authorizer"].contains(&part));
    let is_of_access = crate::access::KEYS.iter().any(|key| name == key.name);
    in_family || is_of_access || SECURITY.iter().any(|key| name.ends_with(key))
}

/// Whether a security key with this value asks for no protection after all.
pub(crate) fn asks_for_nothing(name: &str, value: &str) -> bool {
    value.is_empty() || (name.starts_with("security.") && value.eq_ignore_ascii_case("PLAINTEXT"))
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    NAMES.iter().chain(SECURITY).copied()
}

const SECURITY: &[&str] = &[
    "alter.config.policy.class.name",
    "create.topic.policy.class.name",
    "delegation.token.secret.key",
    "principal.builder.class",
    "rest.extension.classes",
    "security.protocol",
    "security.providers",
];

const FAMILIES: &[&str] = &[
    "config.providers",
    "confluent.",
    "delegation.token.",
    "errors.deadletterqueue.",
    "group.coordinator.",
    "group.share.",
    "group.streams.",
    "internal.",
    "kafka.metrics.",
    "listener.name.",
    "metadata.",
    "remote.",
    "rlmm.config.",
    "rsm.config.",
    "share.",
    "unstable.",
    "zookeeper.",
];

const NAMES: &[&str] = &[
    "add.partitions.to.txn.retry.backoff.max.ms",
    "add.partitions.to.txn.retry.backoff.ms",
    "alter.log.dirs.replication.quota.window.num",
    "alter.log.dirs.replication.quota.window.size.seconds",
    "auto.include.jmx.reporter",
    "background.threads",
    "broker.id.generation.enable",
    "client.quota.callback.class",
    "control.plane.listener.name",
    "controlled.shutdown.max.retries",
    "controlled.shutdown.retry.backoff.ms",
    "controller.performance.always.log.threshold.ms",
    "controller.performance.sample.period.ms",
    "controller.quorum.append.linger.ms",
    "controller.quorum.auto.join.enable",
    "controller.quorum.election.backoff.max.ms",
    "controller.quorum.election.timeout.ms",
    "controller.quorum.fetch.max.bytes",
    "controller.quorum.fetch.snapshot.max.bytes",
    "controller.quorum.fetch.timeout.ms",
    "controller.quorum.request.timeout.ms",
    "controller.quorum.retry.backoff.ms",
    "controller.quota.window.num",
    "controller.quota.window.size.seconds",
    "controller.socket.timeout.ms",
    "cordoned.log.dirs",
    "delete.records.purgatory.purge.interval.requests",
    "early.start.listeners",
    "fetch.purgatory.purge.interval.requests",
    "follower.fetch.last.tiered.offset.enable",
    "group.consumer.assignor.offload.enable",
    "group.consumer.migration.policy",
    "group.consumer.regex.refresh.interval.ms",
    "initial.broker.registration.timeout.ms",
    "inter.broker.protocol.version",
    "leader.imbalance.per.broker.percentage",
    "log.cleaner.enable",
    "log.cleaner.io.buffer.load.factor",
    "log.cleaner.io.buffer.size",
    "log.cleaner.io.max.bytes.per.second",
    "log.cleaner.threads",
    "log.dir.failure.timeout.ms",
    "log.flush.start.offset.checkpoint.interval.ms",
    "log.initial.task.delay.ms",
    "log.message.downconversion.enable",
    "log.message.format.version",
    "log.message.timestamp.difference.max.ms",
    "max.connection.creation.rate",
    "metric.reporters",
    "metrics.num.samples",
    "metrics.recording.level",
    "metrics.sample.window.ms",
    "num.io.threads",
    "num.recovery.threads.per.data.dir",
    "num.replica.alter.log.dirs.threads",
    "num.replica.fetchers",
    "offsets.commit.required.acks",
    "offsets.load.buffer.size",
    "offsets.topic.compression.codec",
    "producer.id.expiration.check.interval.ms",
    "producer.purgatory.purge.interval.requests",
    "queued.max.requests",
    "replica.alter.log.dirs.io.max.bytes.per.second",
    "replica.fetch.backoff.ms",
    "replica.fetch.min.bytes",
    "replica.fetch.wait.max.ms",
    "replica.high.watermark.checkpoint.interval.ms",
    "replica.socket.receive.buffer.bytes",
    "replica.socket.timeout.ms",
    "replication.quota.window.num",
    "replication.quota.window.size.seconds",
    "request.timeout.ms",
    "reserved.broker.max.id",
    "server.max.startup.time.ms",
    "socket.connection.setup.timeout.max.ms",
    "socket.connection.setup.timeout.ms",
    "socket.listen.backlog.size",
    "socket.receive.buffer.bytes",
    "socket.send.buffer.bytes",
    "telemetry.max.bytes",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms",
    "transaction.partition.verification.enable",
    "transaction.remove.expired.transaction.cleanup.interval.ms",
    "transaction.state.log.load.buffer.size",
    "transaction.two.phase.commit.enable",
    "unclean.leader.election.interval.ms",
];
