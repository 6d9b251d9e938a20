//! Records that leave a running broker: by retention, by compaction, and with their topic.

use std::fs;

use moldau_wire::ErrorCode;
use moldau_wire::messages::*;

use crate::client::Client;
use crate::node::Node;
use crate::requests::*;

const EAGER: &[&str] = &["log.retention.check.interval.ms=10", "log.cleaner.backoff.ms=10"];
const EARLIEST: i64 = ListOffsetsPartition::EARLIEST;

fn wait_until(node: &mut Node, what: &str, holds: impl Fn(&Node, &mut Client) -> bool) {
    let mut client = Client::connect(node);
    node.wait_for(what, |node| holds(node, &mut client).then_some(()));
}

#[test]
fn shortening_retention_removes_old_segments() {
    let (mut node, mut client) = start(EAGER, &[("segment.ms", "1000")]);
    let hours_ago = |hours: i64| now_ms() - hours * 3_600_000;
    for (hours, value) in [(5, "oldest"), (4, "old"), (0, "new")] {
        client.produce(&batch_at(hours_ago(hours), None, Some(value))).unwrap();
    }
    assert_eq!((segments(&node).len(), client.offset_at(EARLIEST)), (3, 0));

    client.configure("retention.ms", "3600000");
    wait_until(&mut node, "two files to go", |node, _| segments(node).len() == 1);
    assert_eq!(client.values(), ["new"]);
    assert_eq!(client.fetch(1).error_code, ErrorCode::OFFSET_OUT_OF_RANGE);

    // Even a log with nothing left remembers where it ended.
    client.configure("retention.ms", "1");
    wait_until(&mut node, "the last file to go", |node, _| segments(node).is_empty());
    assert_eq!(restart(&mut node).produce(&batch("next")), Ok(3));
}

#[test]
fn retention_by_size_keeps_at_least_that_size() {
    let size = (2 * batch("0").len()).to_string();
    let (mut node, mut client) = start(EAGER, &[("segment.ms", "1"), ("retention.bytes", &size)]);
    let first = now_ms() - 1000;
    for index in 0..5 {
        client.produce(&batch_at(first + 10 * index, None, Some(&index.to_string()))).unwrap();
    }
    wait_until(&mut node, "three segments to go", |_, client| client.offset_at(EARLIEST) >= 3);
    assert_eq!(client.values(), ["3", "4"]);
}

#[test]
fn compaction_keeps_each_keys_last_value_and_then_drops_tombstones() {
    let configs = [
        ("cleanup.policy", "compact"),
        ("segment.ms", "60000"),
        ("min.cleanable.dirty.ratio", "0"),
    ];
    let (mut node, mut client) = start(EAGER, &configs);
    assert_eq!(client.produce(&batch("keyless")), Err(ErrorCode::INVALID_RECORD));
    let changes = [("a", Some("a1")), ("b", Some("b1")), ("a", Some("a2")), ("b", None)];
    for (key, value) in changes {
        client.produce(&batch_at(now_ms() - 600_000, Some(key), value)).unwrap();
    }
    client.produce(&batch_at(now_ms(), Some("c"), Some("c1"))).unwrap();
    wait_until(&mut node, "compaction", |_, client| client.values() == ["a2", "~", "c1"]);
    let compacted = [(2, "a2".into()), (3, "~".into()), (4, "c1".into())];
    assert_eq!(restart(&mut node).consume(0), compacted);

    let mut client = Client::connect(&node);
    client.configure("delete.retention.ms", "0");
    client.produce(&batch_at(now_ms(), Some("c"), None)).unwrap();
    client.produce(&batch_at(now_ms() + 600_000, Some("d"), Some("d1"))).unwrap();
    // The first tombstone was promised its day when it was first compacted.
    wait_until(&mut node, "a tombstone to go", |_, client| client.values() == ["a2", "~", "d1"]);
}

#[test]
fn a_deleted_topic_leaves_nothing_to_its_successor() {
    let (mut node, mut client) = start(&[], &[("max.message.bytes", "100")]);
    let old_id = client.metadata(TOPIC).topic_id;
    client.produce(&batch("old")).unwrap();
    let mut consumer = Client::connect(&node);
    let parked = consumer.send(&long_poll(1, 1));

    client.delete();
    assert!(fetched(consumer.receive(parked)).error_code.is_error());
    assert_eq!(client.produce(&batch("late")), Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
    wait_until(&mut node, "the files to go", |node, _| {
        let is_empty =
            |name| fs::read_dir(node.data_dir().join(name)).into_iter().flatten().count() == 0;
        is_empty("orders-0") && is_empty("trash")
    });

    let (new_id, value) = (client.create(TOPIC, &[]), "new".repeat(100));
    assert_eq!(client.produce(&batch(&value)), Ok(0));
    let by_id = |client: &mut Client, topic_id| {
        let mut request = fetch_request("", 0);
        request.topics[0].topic_id = topic_id;
        fetched(client.call_at(13, &request))
    };
    assert_eq!(by_id(&mut client, old_id).error_code, ErrorCode::UNKNOWN_TOPIC_ID);
    assert_eq!(records(&by_id(&mut restart(&mut node), new_id)), [(0, value)]);
}
