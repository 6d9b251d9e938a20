//! Nodes on small file systems that fill up: nothing acknowledged is lost, everything but producing
//! goes on, and producing resumes by itself.

mod ledger;
mod volume;

use anyhow::{Result, bail, ensure};
use moldau_wire::ErrorCode;

use self::ledger::{Ledger, connect};
use self::volume::{Kind, Volume};
use super::broker::Broker;
use super::check::{eventually, same};
use super::client::{Client, Content, same_per_key};
use super::{Suite, cluster};
use crate::cluster::Cluster;
use crate::server::{Program, Server};

const SETTINGS: &[(&str, &str)] =
    &[("offsets.topic.num.partitions", "3"), ("group.initial.rebalance.delay.ms", "0")];

type Test = fn(&mut Broker, &Volume) -> Result<()>;

pub(super) fn add(suite: &mut Suite, program: &Program) {
    if *program == Program::Kafka {
        return;
    }
    let tests: [(_, Test); 3] = [
        ("by_producers", filled_by_producers),
        ("by_others", filled_by_others),
        ("without_reserve", without_reserve),
    ];
    for (place, kind) in [("tmpfs", Kind::Tmpfs), ("ext4", Kind::Ext4)] {
        for (name, test) in tests {
            let program = program.clone();
            let run = move || on_volume(&program, kind, test);
            suite.add_standalone(&format!("full_disk::{place}::{name}"), run);
        }
    }
    for client in Client::WITH_MEMBER {
        let (program, test) = (program.clone(), move |b: &mut _, v: &_| ride_through(b, v, client));
        let run = move || on_volume(&program, Kind::Tmpfs, test);
        suite.add_standalone(&format!("full_disk::ride_through::{client}"), run);
    }
    let in_cluster: [(_, fn(&mut Cluster) -> _); 2] = [("one", one_of_three), ("all", all_three)];
    for (name, test) in in_cluster {
        let program = program.clone();
        let run = move || cluster::run(&program, 3, SETTINGS, test);
        suite.add_standalone(&format!("full_disk::cluster::{name}"), run);
    }
}

fn on_volume(
    program: &Program,
    kind: Kind,
    test: impl FnOnce(&mut Broker, &Volume) -> Result<()>,
) -> Result<()> {
    let mut broker = Broker { server: Server::start(program, SETTINGS)?, topic: "orders".into() };
    let volume = Volume::under(&mut broker.server, kind)?;
    let outcome = test(&mut broker, &volume).and_then(|()| never_offline(&broker.server));
    outcome.map_err(|error| broker.server.add_log_to(error))
}

fn never_offline(server: &Server) -> Result<()> {
    ensure!(!server.log().contains("is offline"), "a partition went offline");
    Ok(())
}

/// Each way to make room works, and is all that it takes.
fn filled_by_producers(Broker { server, .. }: &mut Broker, _: &Volume) -> Result<()> {
    let mut kept = Ledger::create(server, "kept")?;
    for (round, name) in (1..).zip(["deleted", "expired", "trimmed"]) {
        kept.expect_writing(server)?;
        let mut bulk = Ledger::create(server, name)?;
        bulk.expect_full_disk(server)?;
        kept.expect_full_disk(server)?;
        kept.commit(server, round)?;
        server.kill()?;
        server.restart()?;
        bulk.audit(server)?;
        same(kept.committed(server)?, round)?;
        // A start asks for less room than it takes to end a full disk.
        bulk.expect_full_disk(server)?;
        match name {
            "deleted" => bulk.topic.delete(&mut connect(server)?)?,
            "expired" => bulk.configure(server, "retention.ms", "1")?,
            _ => bulk.delete_records(server)?,
        }
    }
    kept.expect_writing(server)?;
    server.restart()?;
    kept.audit(server)
}

/// Another program takes all that is free before every step.
fn filled_by_others(Broker { server, .. }: &mut Broker, volume: &Volume) -> Result<()> {
    let (mut kept, mut other) = (Ledger::create(server, "kept")?, Ledger::create(server, "other")?);
    kept.expect_writing(server)?;
    other.expect_writing(server)?;
    let whole_reserve = volume.reserved_bytes()?;
    volume.fill()?;
    kept.expect_full_disk(server)?;
    for (offset, is_clean) in [(1, false), (2, true)] {
        volume.fill()?;
        kept.commit(server, offset)?;
        volume.fill()?;
        if is_clean { server.stop() } else { server.kill() }?;
        volume.fill()?;
        server.restart()?;
        kept.audit(server)?;
        same(kept.committed(server)?, offset)?;
        kept.expect_full_disk(server)?;
    }
    // Each adds to the metadata log, so that it needs more blocks.
    for number in 0..100 {
        volume.fill()?;
        kept.configure(server, "retention.ms", &(1_000_000_000 + number).to_string())?;
    }
    volume.fill()?;
    other.topic.delete(&mut connect(server)?)?;
    eventually(|| same(server.segments("other")?.len(), 0))?;
    ensure!(volume.reserved_bytes()? < whole_reserve, "the reserve was never needed");

    volume.free()?;
    kept.expect_writing(server)?;
    same(volume.reserved_bytes()?, whole_reserve)?;
    server.restart()?;
    kept.audit(server)
}

/// With no room at all, the metadata log waits, and the node goes on when there is some.
fn without_reserve(Broker { server, .. }: &mut Broker, volume: &Volume) -> Result<()> {
    let mut kept = Ledger::create(server, "kept")?;
    kept.expect_writing(server)?;
    server.kill()?;
    volume.take_reserve()?;
    server.restart()?;
    kept.expect_full_disk(server)?;
    std::thread::scope(|scope| {
        let is_waiting = || server.log().contains("the metadata cannot change");
        let (server, kept) = (&*server, &kept);
        let changes = scope.spawn(move || {
            let change = |n: i32| kept.configure(server, "retention.ms", &format!("100000000{n}"));
            (0..200).try_for_each(change)
        });
        eventually(|| same(is_waiting(), true))?;
        kept.audit(server)?;
        volume.free()?;
        changes.join().expect("it does not panic")
    })?;
    kept.expect_writing(server)?;
    server.restart()?;
    kept.audit(server)
}

/// A real producer takes the error for a retriable one.
fn ride_through(broker: &mut Broker, volume: &Volume, client: Client) -> Result<()> {
    broker.create_topic(1, &[])?;
    let sent = Vec::from_iter((0..200).map(|n| Content::new(n % 10, n)));
    let mut producer = client.start_producer(broker)?;
    let mut member = client.start_member(broker, None)?;
    producer.send(&sent[..100])?;
    member.wait_for("the first records", |seen| seen.records.len() >= 100)?;

    let mut probe = Ledger::create(&broker.server, "probe")?;
    volume.fill()?;
    probe.expect_full_disk(&broker.server)?;
    producer.send(&sent[100..])?;
    // Long enough for the producer to be refused several times.
    std::thread::sleep(std::time::Duration::from_secs(2));
    volume.free()?;
    producer.close()?;
    member.wait_for("the later records", |seen| seen.records.len() >= sent.len())?;
    same_per_key(&member.close()?.records, &sent)
}

/// The leader of `orders`, and how many are in sync.
fn lead_of(cluster: &Cluster) -> Result<(i32, usize)> {
    let partition = cluster.partitions("orders")?.remove(0);
    Ok((partition.leader_id, partition.isr.len()))
}

fn on_volumes(cluster: &mut Cluster) -> Result<(Vec<Volume>, Ledger)> {
    let mut volumes = Vec::new();
    for id in cluster.ids() {
        volumes.push(Volume::under(cluster.node_mut(id), Kind::Tmpfs)?);
        cluster.wait_until_in_sync()?;
    }
    let topic = cluster.create_topic("orders", 1, &[("segment.bytes", "1048576")])?;
    Ok((volumes, Ledger::new(topic)))
}

/// A full leader hands over, and is in sync again once it has room.
fn one_of_three(cluster: &mut Cluster) -> Result<()> {
    let (volumes, mut ledger) = on_volumes(cluster)?;
    let (full, _) = lead_of(cluster)?;
    ledger.expect_writing(cluster.node(full))?;
    volumes[full as usize - 1].fill()?;
    let leader = eventually(|| match lead_of(cluster)? {
        (leader, 2) if leader != full => Ok(leader),
        other => bail!("the leader and the number in sync are {other:?}"),
    })?;
    // More than the full node's reserve.
    (0..100).try_for_each(|_| ledger.expect_writing(cluster.node(leader)))?;
    same(lead_of(cluster)?, (leader, 2))?;

    volumes[full as usize - 1].free()?;
    cluster.wait_until_in_sync()?;
    ledger.audit(cluster.node(leader))?;
    let size = |id| -> Result<u64> {
        let segments = cluster.node(id).segments("orders")?;
        segments.iter().map(|path| Ok(path.metadata()?.len())).sum()
    };
    same(size(full)?, size(leader)?)?;
    cluster.ids().try_for_each(|id| never_offline(cluster.node(id)))
}

/// Replicas hold the same records, so their disks tend to fill together.
fn all_three(cluster: &mut Cluster) -> Result<()> {
    let (_volumes, mut ledger) = on_volumes(cluster)?;
    let final_codes = [ErrorCode::KAFKA_STORAGE_ERROR, ErrorCode::NOT_ENOUGH_REPLICAS];
    eventually(|| {
        let code = ledger.produce_until_refused(cluster.node(lead_of(cluster)?.0))?.error_code;
        ensure!(final_codes.contains(&code), "the leader answers {code}");
        Ok(())
    })?;
    eventually(|| ledger.audit(cluster.node(lead_of(cluster)?.0)))?;
    ledger.commit(cluster.node(1), 1)?;
    eventually(|| ledger.delete_records(cluster.node(lead_of(cluster)?.0)))?;
    cluster.wait_until_in_sync()?;
    ledger.expect_writing(cluster.node(lead_of(cluster)?.0))?;
    cluster.ids().try_for_each(|id| never_offline(cluster.node(id)))
}
