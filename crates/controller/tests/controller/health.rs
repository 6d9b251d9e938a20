//! What an operator is told, of a running cluster and before a recovery.

use moldau_controller::{Controller, describe_health, recover};
use moldau_wire::ErrorCode as E;
use moldau_wire::messages::{Finding, RegisterNodeRequest};

use crate::cluster::{Cluster, topic};

/// A fault ends in `!`.
fn kinds(findings: &[Finding]) -> String {
    let kind = |it: &Finding| format!("{}{}", it.kind, if it.is_fault { "!" } else { "" });
    findings.iter().map(kind).collect::<Vec<_>>().join(" ")
}

fn findings(cluster: &Cluster) -> Vec<Finding> {
    describe_health(&cluster.image, &cluster.settings, Some(1), &[1, 2, 3]).findings
}

#[test]
fn faults_worsen_as_brokers_go() {
    let mut cluster = Cluster::of(3).with_topic_on(&[1, 2, 3]);
    assert_eq!(findings(&cluster), []);
    for (id, expected) in [
        (1, "fenced! under-replicated!"),
        (2, "below-min-isr! fenced! fenced!"),
        (3, "fenced! fenced! fenced! offline!"),
    ] {
        cluster.fence(id);
        assert_eq!(kinds(&findings(&cluster)), expected);
    }
    assert!(findings(&cluster)[3].message.contains("brokers {2, 3}"));
}

#[test]
fn weaknesses_are_named_in_bounded_numbers() {
    let racks = [Some("a"), Some("a"), Some("b"), Some("c")];
    let weak = Cluster::in_racks(&racks).with_topic_on(&[1, 2, 3]).with(&[
        ("min.insync.replicas", "1"),
        ("log.flush.policy", "background"),
        ("unclean.leader.election.enable", "true"),
    ]);
    assert_eq!(
        kinds(&describe_health(&weak.image, &weak.settings, None, &[1, 2]).findings),
        "no-controller! not-voting! not-voting! background-flush low-min-isr rack two-voters unclean-election"
    );

    let mut cluster = Cluster::of(3);
    cluster.create(&Vec::from_iter((0..150).map(|n| topic(&format!("t{n}"), 20, 1))));
    let found = findings(&cluster);
    assert_eq!((found.len(), found[0].kind.as_str()), (101, "few-replicas"));
    assert!(
        found[0].message.contains("7 and 12 more") && found[100].message.starts_with("50 more")
    );
}

#[test]
fn a_recovery_trusts_the_survivor_only_where_it_was_in_sync() {
    let mut cluster = Cluster::of(4).with_topic_on(&[1, 2, 3]);
    cluster.change_isr(&[1, 2], |_| {});
    let before = cluster.image.clone();
    for (survivor, faults, then) in [
        (2, "", "2 leads [2]"),
        (3, "out-of-sync!", "nobody leads [] suspect [1, 2]"),
        (4, "no-replica!", "nobody leads [] suspect [1, 2]"),
    ] {
        let (image, mut found) = recover(&before, survivor);
        found.retain(|finding| finding.is_fault);
        assert_eq!(kinds(&found), faults);
        (cluster.image, cluster.controller) = (image, Controller::new(0, 2));
        cluster.founder = Some(survivor);
        let with_metadata = |id| RegisterNodeRequest { has_metadata: true, ..cluster.run_of(id) };
        let (outdated, own) = (with_metadata(1), with_metadata(survivor));
        assert_eq!(cluster.register(&outdated), E::INVALID_REGISTRATION);
        cluster.join(own);
        cluster.expect(then);
        assert!(cluster.state().leader_epoch >= 1000 && cluster.node(1).epoch > 1000);
        assert_eq!(cluster.image.next_producer_id(), 1_000_000_000);
    }
}
