use moldau_config::{CleanupPolicy, Entry, FlushPolicy, Kind, Settings, TopicConfig};

use crate::map;

fn settings(at_start: &str) -> Settings {
    Settings::new(&map(at_start)).unwrap()
}

/// `value@source [synonym=value@source ...]`, with Kafka's source numbers.
fn show(entries: &[Entry], name: &str) -> String {
    let entry = entries.iter().find(|entry| entry.name == name).unwrap();
    let synonyms: Vec<_> = entry
        .synonyms
        .iter()
        .map(|s| format!("{}={}@{}", s.name, s.value, s.source as i8))
        .collect();
    let value = entry.value.as_deref().unwrap_or("null");
    format!("{value}@{} [{}]", entry.source as i8, synonyms.join(" "))
}

#[test]
fn each_layer_overrides_the_next() {
    let limit = |settings: &Settings, topic| settings.topic(&map(topic)).max_message_bytes;
    let at_start = settings("message.max.bytes=4");
    let (cluster, broker) = (map("message.max.bytes=3"), map("message.max.bytes=2"));
    let all = at_start.with_dynamic(&cluster, &broker);
    assert_eq!(limit(&Settings::default(), ""), 1_048_588);
    assert_eq!(limit(&at_start, ""), 4);
    assert_eq!(limit(&at_start.with_dynamic(&cluster, &map("")), ""), 3);
    assert_eq!(limit(&all, "retention.ms=1"), 2);
    assert_eq!(limit(&all, "max.message.bytes=1"), 1);
    assert_eq!(limit(&all.with_dynamic(&map(""), &map("")), ""), 4);
    assert_eq!(
        show(&all.describe_topic(&map("max.message.bytes=1")), "max.message.bytes"),
        "1@1 [max.message.bytes=1@1 message.max.bytes=2@2 message.max.bytes=3@3 \
         message.max.bytes=4@4 message.max.bytes=1048588@5]"
    );
    let cluster = all.describe_cluster();
    assert_eq!(cluster.len(), 1);
    assert!(show(&cluster, "message.max.bytes").starts_with("3@3"));
}

#[test]
fn coarser_units_stand_in_for_finer_ones() {
    let retention = |at_start| settings(at_start).topic(&map("")).retention_ms;
    assert_eq!(retention("log.retention.hours=2"), 7_200_000);
    assert_eq!(retention("log.retention.hours=2 log.retention.minutes=1"), 60_000);
    assert_eq!(retention("log.retention.minutes=1 log.retention.ms=7"), 7);
    assert_eq!(retention("log.retention.hours=-1"), -1);
    assert_eq!(settings("broker.id=7").broker().node_id, 7);
    assert_eq!(
        show(&settings("log.roll.hours=1").describe_topic(&map("")), "segment.ms"),
        "3600000@4 [log.roll.hours=1@4 log.roll.hours=168@5]"
    );
}

#[test]
fn defaults_are_described_as_kafka_does() {
    let topic = Settings::default().describe_topic(&map(""));
    assert_eq!(show(&topic, "cleanup.policy"), "delete@5 [log.cleanup.policy=delete@5]");
    assert_eq!(show(&topic, "retention.ms"), "604800000@5 []");
    assert!(topic.iter().all(|entry| !entry.read_only && entry.value.is_some()));
    let preallocate = topic.iter().find(|entry| entry.name == "preallocate").unwrap();
    assert!(preallocate.help.starts_with("Has no effect."));

    let broker = Settings::default().describe_broker();
    assert_eq!(show(&broker, "log.retention.ms"), "null@5 []");
    let hours = broker.iter().find(|entry| entry.name == "log.retention.hours").unwrap();
    assert_eq!(
        (hours.value.as_deref(), hours.kind, hours.read_only),
        (Some("168"), Kind::Int, true)
    );
}

#[test]
fn stored_values_that_are_not_valid_are_passed_over() {
    let dynamic = map("log.segment.bytes=1 num.partitions=9 later.key=1 log.cleaner.backoff.ms=5");
    let settings = Settings::default().with_dynamic(&dynamic, &map(""));
    assert_eq!(settings.topic(&map("retention.ms=soon later.key=1")), TopicConfig::default());
    assert_eq!(
        (settings.broker().num_partitions, settings.broker().log_cleaner_backoff_ms),
        (1, 5)
    );
}

#[test]
fn lists_are_sets() {
    let overrides = map("cleanup.policy=compact,delete,compact");
    let policy = |overrides| Settings::default().topic(overrides).cleanup_policy;
    assert_eq!(policy(&overrides), CleanupPolicy { compact: true, delete: true });
    assert_eq!(policy(&map("cleanup.policy=")), CleanupPolicy { compact: false, delete: false });
    let described = Settings::default().describe_topic(&overrides);
    assert!(show(&described, "cleanup.policy").starts_with("compact,delete@1"));
}

#[test]
fn durability_follows_from_several_keys() {
    let topic = |overrides| Settings::default().topic(&map(overrides));
    let needed = |overrides| [1, 2, 3].map(|n| topic(overrides).effective_min_insync_replicas(n));
    assert_eq!(needed(""), [1, 1, 2]);
    assert_eq!(needed("min.insync.replicas=1"), [1, 1, 1]);
    assert_eq!(needed("min.insync.replicas=3"), [1, 2, 3]);
    let policy = |overrides| topic(overrides).effective_flush_policy();
    assert_eq!(policy("flush.messages=2"), FlushPolicy::Auto);
    assert_eq!(policy("flush.messages=1 flush.policy=background"), FlushPolicy::Always);
}

#[test]
fn a_group_falls_back_on_the_broker_and_stays_within_its_bounds() {
    let settings = settings("group.consumer.session.timeout.ms=50000")
        .with_dynamic(&map("group.consumer.assignment.interval.ms=7"), &map(""));
    let values = |overrides| {
        let group = settings.group(&map(overrides));
        let (session, heartbeat) =
            (group.consumer_session_timeout_ms, group.consumer_heartbeat_interval_ms);
        (session, heartbeat, group.consumer_assignment_interval_ms)
    };
    assert_eq!(values(""), (50_000, 5000, 7));
    let own = "consumer.heartbeat.interval.ms=6000 consumer.assignment.interval.ms=0";
    assert_eq!(values(own), (50_000, 6000, 0));
    let outside = "consumer.session.timeout.ms=1 consumer.heartbeat.interval.ms=99999";
    assert_eq!(values(outside), (45_000, 15_000, 7));

    let entries = settings.describe_group(&map("consumer.heartbeat.interval.ms=6000"));
    assert_eq!(
        show(&entries, "consumer.heartbeat.interval.ms"),
        "6000@8 [consumer.heartbeat.interval.ms=6000@8 group.consumer.heartbeat.interval.ms=5000@5]"
    );
    assert!(show(&entries, "consumer.session.timeout.ms").starts_with("50000@4 "));
}

#[test]
fn group_settings_that_contradict_each_other_stop_the_start() {
    for (at_start, expected) in [
        ("group.consumer.session.timeout.ms=6000", "less than `group.consumer.min.session."),
        ("group.consumer.max.assignment.interval.ms=5", "more than `group.consumer.max.assign"),
        (
            "group.consumer.session.timeout.ms=5000 group.consumer.min.session.timeout.ms=1",
            "not less than `group.consumer.session.timeout.ms`",
        ),
        ("group.consumer.assignors=uniform,sticky", "uniform, range or both"),
        ("group.consumer.assignors=", "uniform, range or both"),
    ] {
        let error = Settings::new(&map(at_start)).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
