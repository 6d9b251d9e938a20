//! The bytes of records, spelt out from Kafka's layouts.

use super::world::World;
use crate::{Config, Record, ReplayError, Shard};

fn record(key: &[&[u8]], value: &[&[u8]]) -> Record {
    Record { key: key.concat(), value: Some(value.concat()) }
}

/// With the last record that is of one of Kafka's types.
fn log_after(commands: &[&str]) -> (World, Record) {
    let mut world = World::new();
    for command in commands {
        world.run(command);
    }
    let last = world.log.iter().rfind(|record| record.key[0] == 0).unwrap().clone();
    (world, last)
}

const OFFSET_KEY: &[&[u8]] = &[b"\0\x01", b"\0\x01g", b"\0\x01t", b"\0\0\0\x01"];

#[test]
fn an_offset_is_version_4_with_its_topic_id_as_a_tag() {
    let (_, written) = log_after(&["wait 5ms", "commit a t-1:9 epoch=3 metadata=hi"]);
    let value: &[&[u8]] = &[
        b"\0\x04",
        &9i64.to_be_bytes(),
        &3i32.to_be_bytes(),
        b"\x03hi",
        &5i64.to_be_bytes(),
        b"\x01\0\x10",
        &1u128.to_be_bytes(),
    ];
    assert_eq!(written, record(OFFSET_KEY, value));
}

#[test]
fn an_offset_with_its_own_retention_is_version_1() {
    let (_, written) = log_after(&["wait 5ms", "commit a t-1:9 v=2 retention=100"]);
    let value: &[&[u8]] =
        &[b"\0\x01", &9i64.to_be_bytes(), b"\0\0", &5i64.to_be_bytes(), &105i64.to_be_bytes()];
    assert_eq!(written, record(OFFSET_KEY, value));
}

#[test]
fn a_generation_is_version_3() {
    let (world, written) = log_after(&["join a instance=i", "wait 5ms", "sync a a:mine"]);
    let member_id = [b"\0\x26", world.sessions["a"].member_id.as_bytes()].concat();
    let value: &[&[u8]] = &[
        b"\0\x03",
        b"\0\x08consumer",
        &1i32.to_be_bytes(),
        b"\0\x05range",
        &member_id,
        &5i64.to_be_bytes(),
        &1i32.to_be_bytes(),
        &member_id,
        b"\0\x01i",
        b"\0\x01a",
        b"\0\x0a/127.0.0.1",
        &60_000i32.to_be_bytes(),
        &10_000i32.to_be_bytes(),
        b"\0\0\0\x0d\0\0\0\0\0\x01\0\x01t\xff\xff\xff\xff",
        b"\0\0\0\x04mine",
    ];
    assert_eq!(written, record(&[b"\0\x02", b"\0\x01g"], value));
}

#[test]
fn unreadable_records_are_errors_and_change_nothing() {
    let (_, Record { key, value }) = log_after(&["join a", "sync a a:mine"]);
    let value = value.unwrap();
    let mut shard = Shard::<()>::new(Config::default(), 0);
    assert_eq!(shard.replay(b"\0\x63", None), Err(ReplayError::UnknownType(99)));
    assert_eq!(shard.replay(&key, Some(b"\0\x05")), Err(ReplayError::UnknownVersion(5)));
    for cut in 0..key.len() {
        assert!(matches!(shard.replay(&key[..cut], Some(&value)), Err(ReplayError::Damaged(_))));
    }
    for cut in 0..value.len() {
        assert!(matches!(shard.replay(&key, Some(&value[..cut])), Err(ReplayError::Damaged(_))));
    }
    assert_eq!(shard.cx.store().groups().count(), 0);
}
