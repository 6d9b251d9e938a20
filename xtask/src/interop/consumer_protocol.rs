//! Real clients with `group.protocol=consumer`, alone and beside classic members.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::check::{eventually, same};
use super::client::{Client, Content, Protocol, Record, same_per_key};
use super::cluster::{TOPIC, crash};
use super::live::Live;
use super::target::Target;
use super::tools;
use crate::cluster::Cluster;
use crate::kafka;

const PARTITIONS: usize = 6;

/// Only the partitions that move are revoked, and a crash of every node moves none.
pub(super) fn members_come_and_go(cluster: &mut Cluster, client: Client) -> Result<()> {
    let mut group = Group::create(cluster)?;
    group.join(cluster, client, Protocol::Consumer, None)?;
    group.join(cluster, client, Protocol::Consumer, None)?;
    same(tools::group_type(cluster)?, ["Consumer"])?;
    let moved = group.members[1].seen().owned.clone();

    cluster.ids().try_for_each(|id| crash(cluster, id))?;
    group.settle_and_read(cluster)?;
    same(group.members[1].seen().taken_away.len(), 0)?;

    group.leave(cluster, 1)?;
    let mut taken_away = group.members[0].seen().taken_away.clone();
    taken_away.sort_unstable();
    same(taken_away, Vec::from_iter(moved))
}

/// A static member restarts and gets its partitions back. The other member notices nothing.
pub(super) fn static_member(cluster: &mut Cluster, client: Client) -> Result<()> {
    let mut group = Group::create(cluster)?;
    group.join(cluster, client, Protocol::Consumer, Some("a"))?;
    group.join(cluster, client, Protocol::Consumer, Some("b"))?;
    let before = group.shares();
    let taken_away = group.members[0].seen().taken_away.len();

    group.close(1)?;
    group.join(cluster, client, Protocol::Consumer, Some("b"))?;
    same(group.shares(), before)?;
    same(group.members[0].seen().taken_away.len(), taken_away)
}

/// The broker matches the pattern, also against a topic that is created later.
pub(super) fn pattern(cluster: &mut Cluster) -> Result<()> {
    const CLIENT: Client = Client::ConfluentKafka;
    let fill = |cluster: &mut Cluster, topic| {
        cluster.create_topic(topic, 1, &[])?;
        CLIENT.produce(&cluster.aim_at(topic), "none", &[Content::new("from", topic)])
    };
    fill(cluster, "river-1")?;
    fill(cluster, "river-bed")?;
    let mut driver = CLIENT.driver("member", &cluster.aim_at("^river-[0-9]+"))?;
    let mut member = Live::start(driver.args([TOPIC, Protocol::Consumer.name()]))?;
    member.wait_for("the first topic", |seen| !seen.records.is_empty())?;
    fill(cluster, "river-2")?;
    member.wait_for("the new topic", |seen| seen.records.len() > 1)?;
    let topics = member.close()?.records.into_iter().map(|record| record.content.value);
    same(Vec::from_iter(topics), ["river-1", "river-2"])
}

/// A classic Java group is rolled to the consumer protocol and back, member by member.
pub(super) fn converts_and_back(cluster: &mut Cluster) -> Result<()> {
    const CLIENT: Client = Client::Java(kafka::VERSION);
    let mut group = Group::create(cluster)?;
    group.join(cluster, CLIENT, Protocol::Classic, None)?;
    group.join(cluster, CLIENT, Protocol::Classic, None)?;
    same(tools::group_type(cluster)?, ["Classic"])?;

    for (protocol, then) in [
        (Protocol::Consumer, "Consumer"),
        (Protocol::Consumer, "Consumer"),
        (Protocol::Classic, "Consumer"),
        (Protocol::Classic, "Classic"),
    ] {
        group.join(cluster, CLIENT, protocol, None)?;
        group.leave(cluster, 0)?;
        same(tools::group_type(cluster)?, [then])?;
    }
    // The restored classic group still rebalances.
    group.leave(cluster, 0)
}

/// The members of the test's group. After each change they must share the partitions evenly, and
/// have read every record once between them.
struct Group {
    members: Vec<Live>,
    sent: Vec<Content>,
    read_by_leavers: Vec<Record>,
}

impl Group {
    fn create(cluster: &mut Cluster) -> Result<Self> {
        cluster.create_topic(TOPIC, PARTITIONS as i32, &[])?;
        Ok(Self { members: Vec::new(), sent: Vec::new(), read_by_leavers: Vec::new() })
    }

    fn join(
        &mut self,
        cluster: &Cluster,
        client: Client,
        protocol: Protocol,
        instance: Option<&str>,
    ) -> Result<()> {
        self.members.push(client.start_member_of(protocol, cluster, instance)?);
        let (count, name) = (self.members.len(), protocol.name());
        self.settle_and_read(cluster).with_context(|| format!("member {count} joined as {name}"))
    }

    fn leave(&mut self, cluster: &Cluster, place: usize) -> Result<()> {
        self.close(place)?;
        self.settle_and_read(cluster).context("a member left")
    }

    fn close(&mut self, place: usize) -> Result<()> {
        let seen = self.members.remove(place).close()?;
        ensure!(!seen.fenced, "a member lost its partitions without handing them over");
        self.read_by_leavers.extend(seen.records);
        Ok(())
    }

    fn shares(&self) -> Vec<BTreeSet<u32>> {
        self.members.iter().map(|member| member.seen().owned.clone()).collect()
    }

    fn settle_and_read(&mut self, cluster: &Cluster) -> Result<()> {
        // Records with keys of their own, since several members' reports have no common order.
        let first = self.sent.len();
        self.sent.extend((first..first + 60).map(|n| Content::new(n, n)));
        self.await_state(|group| {
            let shares = group.shares();
            let even = shares.iter().all(|share| share.len() == PARTITIONS / shares.len());
            let all = BTreeSet::from_iter(shares.iter().flatten()).len() == PARTITIONS;
            ensure!(even && all, "the members own {shares:?}");
            Ok(())
        })?;
        Client::ConfluentKafka.produce(cluster, "none", &self.sent[first..])?;
        self.await_state(|group| {
            let read = group.members.iter().flat_map(|member| &member.seen().records);
            same_per_key(&Vec::from_iter(read.chain(&group.read_by_leavers).cloned()), &group.sent)
        })
    }

    fn await_state(&mut self, check: impl Fn(&Self) -> Result<()>) -> Result<()> {
        // A member that has ended is not waited for.
        eventually(|| match self.members.iter_mut().try_for_each(Live::catch_up) {
            Ok(()) => check(self).map(Ok),
            ended => Ok(ended),
        })
        .with_context(|| {
            String::from_iter(self.members.iter().map(|member| member.end_of_stderr() + "\n"))
        })?
    }
}
