use moldau_config::{ConfigError, ConfigMap, Settings, validate_broker, validate_topic};

use crate::map;

/// Each case is some settings, and a part of the error, or nothing if they are valid.
fn check(validate: impl Fn(&ConfigMap) -> Result<(), ConfigError>, cases: &[(&str, &str)]) {
    for (settings, expected) in cases {
        let error = validate(&map(settings)).err().map(|e| e.to_string()).unwrap_or_default();
        let matches = error.contains(expected) && error.is_empty() == expected.is_empty();
        assert!(matches, "{settings}: expected {expected:?}, got {error:?}");
    }
}

#[test]
fn topic_overrides() {
    check(
        validate_topic,
        &[
            ("cleanup.policy= preallocate=TRUE retention.bytes=-5 retention.ms=-1", ""),
            ("leader.replication.throttled.replicas=0:1,1:2 compression.gzip.level=-1", ""),
            ("retention.ms=-2", "`-2` for `retention.ms`: expected a 64-bit integer, at least -1"),
            ("segment.bytes=2147483648", "32-bit"),
            ("cleanup.policy=delete,", "list out of compact, delete"),
            ("compression.type=GZIP", "one of producer, uncompressed, gzip"),
            ("compression.gzip.level=0", "from 1 to 9, or -1"),
            ("min.cleanable.dirty.ratio=NaN", "from 0 to 1"),
            ("leader.replication.throttled.replicas=x", "PARTITION:BROKER"),
            ("remote.storage.enable=true", "no tiered storage"),
            (
                "min.compaction.lag.ms=2 max.compaction.lag.ms=1",
                "more than `max.compaction.lag.ms`",
            ),
            ("retension.ms=1", "did you mean `retention.ms`?"),
            ("message.max.bytes=1", "did you mean `max.message.bytes`?"),
            ("colour=red", "lists them all"),
        ],
    );
}

#[test]
fn dynamic_broker_settings() {
    check(
        validate_broker,
        &[
            ("log.retention.ms=5 log.flush.policy=always producer.id.expiration.ms=1", ""),
            ("log.retention.ms=x", "64-bit"),
            ("log.retention.hours=1", "cannot change"),
            ("num.partitions=3", "cannot change"),
            ("num.io.threads=3", "no effect"),
            ("ssl.key.password=x", "cannot change while the node runs"),
            ("retention.ms=1", "did you mean `log.retention.ms`?"),
        ],
    );
}

#[test]
fn static_settings_together() {
    check(
        |settings| Settings::new(settings).map(drop),
        &[
            (
                "listeners=in://[::1]:1,CONTROLLER://:2 listener.security.protocol.map=In:plaintext",
                "",
            ),
            ("listener.security.protocol.map=SSL:SSL node.id=2 broker.id=2", ""),
            ("node.id=1 broker.id=2", "keep one"),
            ("listeners=localhost:9092", "NAME://HOST:PORT"),
            ("listeners=PLAINTEXT://:65536", "NAME://HOST:PORT"),
            ("listeners=PLAINTEXT://:1,plaintext://:2", "twice"),
            ("listeners=IN://:1", "add IN:PLAINTEXT"),
            ("listeners=SSL://:1", ""),
            ("listeners=SSL://:1,CONTROLLER://:2", "or CONTROLLER:PLAINTEXT to leave it open"),
            ("listener.name.typo.ssl.client.auth=required", "which is no listener"),
            ("initial.user=root", "needs `initial.password`"),
            ("security.inter.broker.protocol=SSL", "there is no listener SSL"),
            ("listeners=PLAINTEXT://:1 advertised.listeners=OUT://a:1", "not in `listeners`"),
            ("inter.broker.listener.name=IN", "not in `listeners`"),
            ("controller.quorum.voters=localhost:9093", "ID@HOST:PORT"),
            ("group.max.session.timeout.ms=1", "more than `group.max.session.timeout.ms`"),
        ],
    );
}

#[test]
fn a_huge_value_makes_a_short_error() {
    let overrides = ConfigMap::from([("cleanup.policy".into(), "delete,\n".repeat(10_000))]);
    let error = validate_topic(&overrides).unwrap_err().to_string();
    assert!(error.contains("at most 32767 bytes") && error.len() < 300 && !error.contains('\n'));
}
