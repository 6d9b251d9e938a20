//! A cluster that grows and shrinks while it is in use.

use std::collections::BTreeSet;

use moldau_testkit::TestCluster;
use moldau_wire::messages::*;
use moldau_wire::{ErrorCode, Uuid};

use super::load::Load;
use super::probe::*;
use crate::client::Client;
use crate::node::assert_contains;

/// Plans the moves that empty a broker, or with -1 those that balance, and carries them out.
fn move_replicas(client: &mut Client, emptied_broker_id: i32) {
    let plan = client.call(&PlanMovesRequest { emptied_broker_id });
    assert!(!plan.moves.is_empty(), "{plan:?}");
    for PlannedMove { topic, index, to, .. } in plan.moves {
        client.reassign(&topic, index, &to);
    }
    client.until_moves_end();
}

/// No partition has two replicas in one rack while another rack has none.
#[track_caller]
fn assert_spread_over_racks(client: &mut Client) {
    let metadata = client.call(&MetadataRequest { topics: None, ..Default::default() });
    let racks_of = |has: &dyn Fn(i32) -> bool| {
        let brokers = metadata.brokers.iter().filter(|it| has(it.node_id));
        brokers.map(|it| it.rack.as_ref().unwrap()).collect::<BTreeSet<_>>().len()
    };
    assert!(!metadata.topics.is_empty());
    for partition in metadata.topics.iter().flat_map(|topic| &topic.partitions) {
        let most = racks_of(&|_| true).min(partition.replicas.len());
        assert_eq!(racks_of(&|id| partition.replicas.contains(&id)), most, "{partition:?}");
    }
}

fn voter_directory(client: &mut Client, id: i32) -> Option<Uuid> {
    client.quorum().voters.iter().find(|it| it.replica_id == id).map(|it| it.directory_id)
}

#[test]
fn one_node_grows_to_three_replaces_a_voter_adds_a_fourth_and_sheds_the_first() {
    let mut cluster = TestCluster::start_with(1, &[FEW_OFFSET_PARTITIONS, ("broker.rack", "a")]);
    let load = Load::start(&cluster);

    cluster.add_node(&[("broker.rack", "b")]);
    cluster.add_node(&[("broker.rack", "c")]);
    let mut client = broker(&cluster, 3);
    client.until_replicated(&[1, 2, 3], 3);
    until_eq(|| client.voters(), [1, 2, 3]);
    load.advance();

    let lost = voter_directory(&mut client, 2).unwrap();
    cluster.wipe(2);
    load.advance();
    cluster.restart(2);
    until(|| voter_directory(&mut client, 2), |now| now.is_some_and(|now| now != lost));
    until_eq(|| client.voters(), [1, 2, 3]);
    client.until_replicated(&[1, 2, 3], 3);
    load.advance();

    cluster.add_node(&[("broker.rack", "a")]);
    until_eq(|| client.voters(), [1, 2, 3, 4]);
    move_replicas(&mut client, -1);
    assert_spread_over_racks(&mut client);
    load.advance();

    let unregister = UnregisterBrokerRequest { broker_id: 1 };
    assert_contains(&client.call(&unregister).error_message.unwrap(), "still has");
    assert_eq!(client.alter_node(1, AlterNodeRequest::CORDON), ErrorCode::NONE);
    move_replicas(&mut client, 1);
    assert_eq!(client.call(&unregister).error_code, ErrorCode::NONE);
    assert_contains(&cluster.wait_for_end(1), "decommissioned");
    until_eq(|| client.voters(), [2, 3, 4]);
    client.until_replicated(&[2, 3, 4], 3);
    assert_spread_over_racks(&mut client);
    let acknowledged = load.finish();
    acknowledged.assert_kept_by(&cluster);

    // The node that was wiped and the newest one are now enough.
    cluster.kill(3);
    acknowledged.assert_kept_by(&cluster);
    assert_contains(&cluster.try_restart(1).unwrap_err(), "decommissioned");
}

#[test]
fn new_partitions_are_spread_over_racks_of_unequal_size() {
    let mut cluster = TestCluster::stopped(4, &[("broker.rack", "large")]);
    cluster.configure(2, &[("broker.rack", "small")]);
    cluster.restart_all(&cluster.ids());
    let mut client = broker(&cluster, 1);
    for replication_factor in [2, 3] {
        let name = format!("times-{replication_factor}");
        let topic = NewTopic { name, num_partitions: 8, replication_factor, ..Default::default() };
        assert_eq!(client.try_create_topic(topic, 60_000), ErrorCode::NONE);
    }
    assert_spread_over_racks(&mut client);
}
