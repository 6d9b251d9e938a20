use moldau_controller::{MAX_CONFIGURED_GROUP_ID_BYTES, MAX_CONFIGURED_GROUPS, alter_configs};
use moldau_wire::ErrorCode as E;
use moldau_wire::messages::resource_type::{BROKER, GROUP, TOPIC};
use moldau_wire::messages::{AlterConfigsRequest, ConfigChange, ConfigValue, ResourceToReplace};

use crate::cluster::{Change, Cluster, map, resource, topic};

fn cluster() -> Cluster {
    let mut cluster = Cluster::of(1);
    cluster.create(&[topic("t", 1, 1)]);
    cluster
}

fn set<'a>(key: &'a str, value: &'a str) -> Change<'a> {
    (key, ConfigChange::SET, Some(value))
}

fn append<'a>(key: &'a str, value: &'a str) -> Change<'a> {
    (key, ConfigChange::APPEND, Some(value))
}

#[test]
fn incremental_changes_build_on_what_is_set_or_on_the_default() {
    let mut cluster = cluster();
    let (policy, retention) = ("cleanup.policy", ("retention.ms", "5"));
    for (change, expected) in [
        (set("retention.ms", "5"), map(&[retention])),
        (append(policy, "compact"), map(&[retention, (policy, "delete,compact")])),
        (append(policy, "compact, delete"), map(&[retention, (policy, "delete,compact")])),
        ((policy, ConfigChange::SUBTRACT, Some("delete")), map(&[retention, (policy, "compact")])),
        ((policy, ConfigChange::DELETE, None), map(&[retention])),
        (("nope", ConfigChange::DELETE, None), map(&[retention])),
    ] {
        assert_eq!(cluster.alter(&[resource(TOPIC, "t", &[change])]), [E::NONE]);
        assert_eq!(cluster.image.topic("t").unwrap().configs, expected);
    }
}

#[test]
fn replacing_resets_the_keys_left_out_unless_it_only_validates() {
    let mut cluster = cluster();
    cluster.alter(&[resource(TOPIC, "t", &[set("retention.ms", "5")])]);
    let resources = vec![ResourceToReplace {
        resource_type: TOPIC,
        resource_name: "t".into(),
        configs: vec![ConfigValue { name: "retention.bytes".into(), value: Some("9".into()) }],
    }];
    for (validate_only, only) in [(true, ("retention.ms", "5")), (false, ("retention.bytes", "9"))]
    {
        let request = AlterConfigsRequest { resources: resources.clone(), validate_only };
        let reply = cluster.commit(alter_configs(&cluster.image, &cluster.settings, &request));
        assert_eq!(reply.results[0].error_code, E::NONE);
        assert_eq!(cluster.image.topic("t").unwrap().configs, map(&[only]));
    }
}

#[test]
fn a_broker_and_the_cluster_have_separate_settings_and_a_repeat_writes_nothing() {
    let mut cluster = cluster();
    let key = "log.retention.ms";
    let changes = [resource(BROKER, "", &[set(key, "1")]), resource(BROKER, "1", &[set(key, "2")])];
    assert_eq!(cluster.alter(&changes), [E::NONE; 2]);
    assert_eq!(*cluster.image.cluster_configs(), map(&[(key, "1")]));
    assert_eq!(*cluster.image.broker_configs(1), map(&[(key, "2")]));

    let batches = cluster.log.len();
    assert_eq!(cluster.alter(&changes), [E::NONE; 2]);
    assert_eq!(cluster.log.len(), batches);
}

#[test]
fn faults_get_kafkas_codes_in_kafkas_order() {
    let mut cluster = cluster();
    let before = cluster.image.clone();
    let good = set("retention.ms", "1");
    for (wanted, code) in [
        (resource(TOPIC, "t", &[good, set("nope", "1")]), E::INVALID_CONFIG),
        (resource(TOPIC, "t", &[append("retention.ms", "1")]), E::INVALID_CONFIG),
        (resource(TOPIC, "t", &[append("cleanup.policy", "bad")]), E::INVALID_CONFIG),
        (resource(TOPIC, "t", &[good, good]), E::INVALID_REQUEST),
        (resource(TOPIC, "t", &[("retention.ms", ConfigChange::SET, None)]), E::INVALID_REQUEST),
        (resource(TOPIC, "t", &[("retention.ms", 9, Some("1"))]), E::INVALID_REQUEST),
        (resource(TOPIC, "none", &[good]), E::UNKNOWN_TOPIC_OR_PARTITION),
        (resource(TOPIC, "none", &[set("nope", "1")]), E::INVALID_CONFIG),
        (resource(TOPIC, "", &[]), E::INVALID_REQUEST),
        (resource(TOPIC, "a b", &[]), E::INVALID_TOPIC_EXCEPTION),
        (resource(BROKER, "7", &[]), E::INVALID_REQUEST),
        (resource(BROKER, "abc", &[]), E::INVALID_REQUEST),
        (resource(BROKER, "1", &[set("node.id", "1")]), E::INVALID_REQUEST),
        (resource(BROKER, "", &[set("log.retention.ms", "x")]), E::INVALID_REQUEST),
        (resource(BROKER, "", &[append("log.retention.ms", "1")]), E::INVALID_CONFIG),
        (resource(0, "t", &[]), E::INVALID_REQUEST),
    ] {
        assert_eq!(cluster.alter(std::slice::from_ref(&wanted)), [code], "{wanted:?}");
    }
    let twice = [resource(TOPIC, "t", &[good]), resource(TOPIC, "t", &[])];
    assert_eq!(cluster.alter(&twice), [E::INVALID_REQUEST; 2]);
    assert_eq!(cluster.image, before);
}

#[test]
fn a_list_cannot_grow_beyond_what_can_be_stored() {
    let mut cluster = cluster();
    let mut add = |broker: i32| {
        let items: Vec<_> = (0..3000).map(|partition| format!("{partition}:{broker}")).collect();
        let key = "leader.replication.throttled.replicas";
        cluster.alter(&[resource(TOPIC, "t", &[append(key, &items.join(","))])])[0]
    };
    assert_eq!([add(1), add(2)], [E::NONE, E::INVALID_CONFIG]);
}

#[test]
fn a_groups_settings_are_held_to_the_brokers_bounds() {
    let mut cluster = cluster().with(&[("group.consumer.min.session.timeout.ms", "100")]);
    let (session, heartbeat) = ("consumer.session.timeout.ms", "consumer.heartbeat.interval.ms");
    let long_id = "g".repeat(MAX_CONFIGURED_GROUP_ID_BYTES + 1);
    for (group, change, code) in [
        ("g", set(session, " 06000"), E::NONE),
        ("g", set(session, "60001"), E::INVALID_CONFIG),
        ("g", set(heartbeat, "4999"), E::INVALID_CONFIG),
        ("g", set(heartbeat, "6000"), E::INVALID_CONFIG),
        ("g", set(session, "soon"), E::INVALID_CONFIG),
        ("g", append(session, "1"), E::INVALID_CONFIG),
        ("g", set("share.auto.offset.reset", "earliest"), E::INVALID_CONFIG),
        ("", set(session, "6000"), E::INVALID_REQUEST),
        (&long_id, set(session, "6000"), E::INVALID_REQUEST),
    ] {
        assert_eq!(cluster.alter(&[resource(GROUP, group, &[change])]), [code], "{change:?}");
        assert_eq!(
            Vec::from_iter(cluster.image.group_configs()),
            [("g", &map(&[(session, "6000")]))]
        );
    }
    let default = set("group.consumer.assignment.interval.ms", "15001");
    assert_eq!(cluster.alter(&[resource(BROKER, "", &[default])]), [E::INVALID_REQUEST]);
}

#[test]
fn only_so_many_groups_have_settings() {
    let mut cluster = cluster();
    let key = "consumer.assignment.interval.ms";
    let give = |group: &str, value| resource(GROUP, group, &[set(key, value)]);
    let all: Vec<_> = (0..=MAX_CONFIGURED_GROUPS).map(|n| give(&n.to_string(), "0")).collect();
    assert_eq!(cluster.alter(&all)[MAX_CONFIGURED_GROUPS - 1..], [E::NONE, E::POLICY_VIOLATION]);
    let free = resource(GROUP, "1", &[(key, ConfigChange::DELETE, None)]);
    assert_eq!(cluster.alter(&[give("0", "1"), free, give("new", "0")]), [E::NONE; 3]);
}
