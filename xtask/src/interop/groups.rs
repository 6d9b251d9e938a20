//! Members that come and go in one consumer group.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::broker::Broker;
use super::check::same;
use super::client::{Client, Content, same_per_key};
use super::kcat;
use super::live::Live;

/// A newcomer takes half of the partitions, and the other half never stop.
pub(super) fn cooperative(broker: &mut Broker, client: Client) -> Result<()> {
    let [mut first, mut second] = two_members(broker, client, 4, [None, None])?;
    let moved = owned(&mut second)?;
    let seen = first.wait_for("its half", |seen| seen.owned.len() == 2)?;
    same(BTreeSet::from_iter(seen.taken_away.iter().copied()), moved)?;

    second.close()?;
    let seen = first.wait_for("the leaver's partitions", |seen| seen.owned.len() == 4)?;
    same(seen.taken_away.len(), 2)?;
    first.close().map(drop)
}

/// Each of two static members restarts and gets its partitions back, without a rebalance.
pub(super) fn static_member(broker: &mut Broker, client: Client) -> Result<()> {
    let [mut leader, follower] = two_members(broker, client, 4, [Some("a"), Some("b")])?;
    // The leader has yet to report the rebalance in which it gave partitions up, and the next.
    let settled = leader.seen().rebalances + 2;
    leader.wait_for("the end of the hand-over", |seen| seen.rebalances == settled)?;

    let restart = |member: Live, instance| -> Result<Live> {
        let (partitions, rebalances) = (member.seen().owned.clone(), member.seen().rebalances);
        same(member.close()?.rebalances, rebalances)?;
        let mut restarted = client.start_member(broker, Some(instance))?;
        same(owned(&mut restarted)?, partitions)?;
        Ok(restarted)
    };
    let follower = restart(follower, "b")?;
    let leader = restart(leader, "a")?;

    client.produce(broker, "none", &Vec::from_iter((0..40).map(|n| Content::new(n, n))))?;
    for mut member in [leader, follower] {
        member.wait_for("records", |seen| !seen.records.is_empty())?;
        same(member.close()?.rebalances, 1)?;
    }
    Ok(())
}

/// Two consumers of one group share the ten keyed messages: each key goes to one of them.
pub(super) fn two_consumers(broker: &mut Broker) -> Result<()> {
    let mut members = two_members(broker, Client::ConfluentKafka, 3, [None, None])?;
    let sent = kcat::ten_keyed_messages();
    Client::Kcat.produce(broker, "none", &sent)?;
    let stored = kcat::read_all(broker)?;

    let mut received = Vec::new();
    for member in &mut members {
        let partitions = owned(member)?;
        let share = stored.iter().filter(|record| partitions.contains(&record.partition)).count();
        ensure!(share > 0, "the keys miss partitions {partitions:?}");
        let seen = member.wait_for("its share", |seen| seen.records.len() == share)?;
        received.extend_from_slice(&seen.records);
    }
    same_per_key(&received, &sent)?;
    members.into_iter().try_for_each(|member| member.close().map(drop))
}

/// Creates the topic, and starts one member and then another, which together own every partition.
fn two_members(
    broker: &Broker,
    client: Client,
    partitions: u32,
    instances: [Option<&str>; 2],
) -> Result<[Live; 2]> {
    broker.create_topic(partitions, &[])?;
    let all = BTreeSet::from_iter(0..partitions);
    let mut first = client.start_member(broker, instances[0])?;
    first.wait_for("every partition", |seen| seen.owned == all)?;
    let mut second = client.start_member(broker, instances[1])?;
    let rest = &all - &owned(&mut second)?;
    first.wait_for("the hand-over", |seen| seen.owned == rest)?;
    Ok([first, second])
}

fn owned(member: &mut Live) -> Result<BTreeSet<u32>> {
    Ok(member.wait_for("some partitions", |seen| !seen.owned.is_empty())?.owned.clone())
}
