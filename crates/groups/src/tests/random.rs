//! Clients that do anything at any time, against a coordinator that keeps failing over.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::world::World;
use crate::Record;

const SEEDS: u64 = 100;
const STEPS: usize = 300;
const LONG_AFTER_A_WALK: i64 = 1 << 40;

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// Mostly for the groups that the classic clients are in, so that those keep converting.
fn consumer_command(rng: &mut Rng) -> String {
    let client = pick(rng, &["p", "q", "r instance=i", "s instance=i", "v group=h", "w group=k"]);
    let news = [
        "",
        "",
        "",
        "",
        "",
        "owns=?",
        "owns=t-0,u-1",
        "epoch=0",
        "epoch=0",
        "epoch=-1",
        "epoch=-2",
        "topics=u",
        "pattern=.",
        "assignor=range",
        "rebalance=1s",
        "epoch=0 id=p",
    ];
    format!("beat {client} {}", pick(rng, &news))
}

fn random_command(rng: &mut Rng) -> String {
    // Two clients share an instance id, and so keep fencing each other.
    let (client, identity) = [
        ("a", "group=g"),
        ("b", "group=g"),
        ("c", "group=g instance=i"),
        ("d", "group=g instance=i"),
        ("e", "group=h instance=j"),
        ("f", "group=h"),
    ][rng.usize(..6)];
    let topic = pick(rng, &["t", "u"]);
    let group = pick(rng, &["g", "h", "k"]);
    match rng.u8(..100) {
        0..28 => {
            let version = pick(rng, &["0", "5", "9"]);
            let protocols = pick(rng, &["x,y", "x,y", "x,y", "y,x", "x", "y,y"]);
            let rebalance = pick(rng, &["-1", "0", "5s", "20s", "20s"]);
            format!(
                "join {client} {identity} v={version} protocols={protocols} topics={topic} rebalance={rebalance}"
            )
        }
        28..52 => {
            format!(
                "sync {client} {identity} a:{} c:t-1 e:{}",
                pick(rng, &["1", "t-0"]),
                pick(rng, &["3", "u-0", "u-1", "x*2000"])
            )
        }
        52..58 => format!("heartbeat {client} {identity}"),
        58..60 => format!("leave {client} {identity}"),
        60..61 => format!("leave admin group={group} @i @j a"),
        61..68 => format!("forget {client}"),
        68..75 => format!("commit {client} {identity} {topic}-0:{} epoch=3", rng.u8(..)),
        75..78 => {
            format!("commit tool group={group} {topic}-1:7 retention={}", pick(rng, &["-1", "1m"]))
        }
        78..80 => format!("delete-offsets group={group} {topic}-0 {topic}-1"),
        80..82 => format!("delete group={group}"),
        82..83 => format!("create-topic {topic}"),
        83..85 => "topics-deleted".to_owned(),
        85..87 => format!(
            "failover delay={} max-size={}",
            pick(rng, &["0", "3s"]),
            pick(rng, &["1", "2", "9", "9"])
        ),
        _ => format!("wait {}", pick(rng, &["1s", "1s", "1s", "3s", "3s", "8s", "11m"])),
    }
}

/// The newest record of each key in log order, without tombstones.
pub(super) fn compacted(log: &[Record]) -> Vec<Record> {
    let newest: BTreeMap<_, _> =
        log.iter().enumerate().map(|(at, record)| (&record.key, at)).collect();
    let kept = log
        .iter()
        .enumerate()
        .filter(|(at, record)| newest[&record.key] == *at && record.value.is_some());
    kept.map(|(_, record)| record.clone()).collect()
}

fn assert_log_reproduces_state(world: &mut World, seed: u64) {
    let log = world.log.clone();
    let (replayed, after_compaction) = (world.load(&log), world.load(&compacted(&log)));
    let live = world.shard.cx.store();
    assert_eq!(replayed.cx.store(), live, "seed {seed}");
    // A group with neither members nor offsets may have no record left.
    let with_records = live.groups().filter(|(_, group)| **group != Default::default());
    assert!(with_records.eq(after_compaction.cx.store().groups()), "seed {seed}, compacted");
}

/// Returns the transcript and the log.
fn walk(seed: u64) -> (Vec<String>, Vec<Record>) {
    let mut rng = Rng::with_seed(seed);
    let mut world = World::new();
    let mut transcript = world.run("failover retention=15m max-batch=1500");
    for step in 1..=STEPS {
        let is_consumer = seed % 2 == 1 && rng.u8(..3) == 0;
        let command =
            if is_consumer { consumer_command(&mut rng) } else { random_command(&mut rng) };
        transcript.extend(world.run(&command));
        if step % 25 == 0 {
            assert_log_reproduces_state(&mut world, seed);
        }
    }
    // `World` has refused any second reply. Left alone, every request must get its first, and
    // every group must be forgotten.
    transcript.extend(world.run("wait 60m"));
    assert_eq!(world.waiting, BTreeMap::new(), "seed {seed}: never answered");
    assert_eq!(world.run("list"), ["admin: []"], "seed {seed}");
    assert_eq!(compacted(&world.log), [], "seed {seed}");
    (transcript, world.log)
}

#[test]
fn the_log_reproduces_the_state_and_each_waiter_is_answered_once() {
    let mut unseen = BTreeSet::from([
        "assigned '1'",
        "skip assignment",
        "dropped",
        "under consumer/x",
        "FENCED_MEMBER_EPOCH",
        "UNRELEASED_INSTANCE_ID",
        "epoch -2",
        "t-0 deleted",
        "'g' deleted",
        "join FENCED_INSTANCE_ID",
        "join GROUP_MAX_SIZE_REACHED",
        "join REBALANCE_IN_PROGRESS",
        "sync REBALANCE_IN_PROGRESS",
        "sync UNKNOWN_SERVER_ERROR",
    ]);
    for line in (0..SEEDS).flat_map(|seed| walk(seed).0) {
        unseen.retain(|event| !line.contains(event));
    }
    assert!(unseen.is_empty(), "the walks never reached {unseen:?}");
}

#[test]
fn the_log_may_end_after_any_record() {
    for seed in [1, 3, 5] {
        let (_, log) = walk(seed);
        for end in 0..log.len() {
            let mut world = World::new();
            (world.log, world.now) = (log[..end].to_vec(), LONG_AFTER_A_WALK);
            world.shard = world.load([]);
            world.run("failover retention=15m");
            let (classic, consumers) = (&world.shard.classic, &world.shard.consumers);
            assert!(classic.get("g").is_none() || consumers.get("g").is_none(), "of both kinds");
            for command in ["beat p", "join a", "wait 60m"] {
                world.run(command);
            }
            assert_eq!(compacted(&world.log), [], "seed {seed}, {end} records");
        }
    }
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(walk(7), walk(7));
}
