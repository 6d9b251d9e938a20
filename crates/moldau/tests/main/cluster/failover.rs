//! Nodes that crash and restart under an application, which must notice nothing.

use moldau_testkit::TestCluster;

use super::load::Load;
use super::probe::*;

const ALL: &[i32] = &[1, 2, 3];

fn loaded_cluster(settings: &[(&str, &str)]) -> (TestCluster, Load) {
    let cluster = TestCluster::start_with(3, &[settings, &[FEW_OFFSET_PARTITIONS]].concat());
    until_eq(|| broker(&cluster, 1).broker_ids(), ALL);
    let load = Load::start(&cluster);
    (cluster, load)
}

/// In turn that takes down every leader, the coordinator and the controller.
#[test]
fn each_node_crashes_in_turn() {
    let (mut cluster, load) = loaded_cluster(&[]);
    for &id in ALL {
        cluster.kill(id);
        load.advance();
        cluster.restart(id);
        broker(&cluster, id).until_replicated(ALL, 3);
    }
    load.finish().assert_kept_by(&cluster);
}

#[test]
fn each_node_restarts_in_turn() {
    let (mut cluster, load) = loaded_cluster(&[]);
    for &id in ALL {
        cluster.stop(id);
        load.advance();
        cluster.restart(id);
        broker(&cluster, id).until_replicated(ALL, 3);
    }
    load.finish().assert_kept_by(&cluster);
}

#[test]
fn all_nodes_crash_at_once() {
    let (mut cluster, load) = loaded_cluster(&[]);
    ALL.iter().for_each(|&id| cluster.kill(id));
    cluster.restart_all(ALL);
    load.finish().assert_kept_by(&cluster);
    broker(&cluster, 1).until_replicated(ALL, 3);
}

#[test]
fn the_first_founder_is_wiped_and_rejoins_instead_of_founding_anew() {
    // It is back before its death is noticed, and so has to wait for its old session to end.
    let short_sessions =
        [("broker.session.timeout.ms", "3000"), ("broker.heartbeat.interval.ms", "200")];
    let (mut cluster, load) = loaded_cluster(&short_sessions);
    let cluster_id = broker(&cluster, 1).health().cluster_id;
    cluster.wipe(1);
    cluster.restart(1);
    let mut client = broker(&cluster, 1);
    assert_eq!(client.health().cluster_id, cluster_id);
    client.until_replicated(ALL, 3);
    load.finish().assert_kept_by(&cluster);
}

#[test]
fn separate_controllers_and_brokers_each_lose_a_node() {
    let mut cluster = TestCluster::stopped(6, &[FEW_OFFSET_PARTITIONS]);
    for id in cluster.ids() {
        cluster.configure(id, &[("process.roles", if id <= 3 { "controller" } else { "broker" })]);
    }
    cluster.restart_all(&cluster.ids());
    let mut client = broker(&cluster, 6);
    until_eq(|| client.broker_ids(), [4, 5, 6]);
    assert_eq!(client.voters(), ALL);
    let load = Load::start(&cluster);

    cluster.kill(client.controller());
    cluster.kill(4);
    until_eq(|| client.broker_ids(), [5, 6]);
    load.finish().assert_kept_by(&cluster);
}
