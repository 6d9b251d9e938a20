//! Consumers in groups.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::FutureExt;
use moldau_client::admin::Admin;
use moldau_client::consumer::assignor::{Assignment, Assignor, Member, Subscription};
use moldau_client::consumer::{Consumer, Position, Rebalance};
use moldau_client::{Client, ClientConfig, ErrorCode, TopicPartition};

use crate::cluster::unique;
use crate::consumer::{Topic, next_error, read, start, until};

const STRATEGY: &str = "partition.assignment.strategy";

/// Makes a test for each group protocol, which is given as a setting.
macro_rules! under_both_protocols {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn classic() {
                super::$test(("group.protocol", "classic")).await;
            }

            #[tokio::test]
            async fn consumer() {
                super::$test(("group.protocol", "consumer")).await;
            }
        }
    )*};
}
pub(crate) use under_both_protocols;

under_both_protocols!(
    a_callback_can_seek_and_commit,
    a_pattern_takes_in_new_topics_and_a_new_subscription_replaces_it,
    a_deleted_topic_does_not_hold_up_the_others,
    a_member_that_stops_polling_loses_its_partitions_and_comes_back,
);

/// Notes each callback, as in "assigned [0, 1]".
pub(crate) fn listen(consumer: &mut Consumer) -> impl Fn() -> Vec<String> + use<> {
    let events = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&events);
    consumer.on_rebalance(move |event, _| {
        let (what, partitions) = match event {
            Rebalance::Assigned(partitions) => ("assigned", partitions),
            Rebalance::Revoked(partitions) => ("revoked", partitions),
            Rebalance::Lost(partitions) => ("lost", partitions),
            _ => unreachable!(),
        };
        if !partitions.is_empty() {
            events.lock().unwrap().push(format!("{what} {:?}", indexes(&partitions)));
        }
        async {}
    });
    move || heard.lock().unwrap().clone()
}

pub(crate) fn indexes(partitions: &[TopicPartition]) -> Vec<i32> {
    partitions.iter().map(|id| id.partition).collect()
}

/// Polls until each member has `share` partitions. No record may come, and none have two owners.
pub(crate) async fn settle<const N: usize>(mut members: [&mut Consumer; N], share: usize) {
    until(async || {
        for member in &mut members {
            if let Some(records) = member.poll(1).now_or_never() {
                assert!(records.as_ref().unwrap().is_empty(), "{records:?} came twice");
            }
        }
        let mut owned: Vec<_> = members.iter().flat_map(|member| member.assignment()).collect();
        owned.sort();
        assert!(owned.is_sorted_by(|a, b| a < b), "{owned:?}");
        members.iter().all(|member| member.assignment().len() == share)
    })
    .await;
}

/// A second member joins and leaves. Returns the first one's share, and its callbacks.
pub(crate) async fn share_four_partitions(settings: &[(&str, &str)]) -> (Vec<i32>, Vec<String>) {
    let (_cluster, topic) = start(4).await;
    let mut first = topic.subscribed(settings);
    let events = listen(&mut first);
    for partition in 1..4 {
        topic.write(partition, 0..10).await;
    }
    read(&mut first, 40).await;

    let mut second = topic.subscribed(settings);
    settle([&mut first, &mut second], 2).await;
    let share = indexes(&first.assignment());
    for partition in 0..4 {
        topic.write(partition, 10..11).await;
    }
    assert_eq!((read(&mut first, 2).await, read(&mut second, 2).await), (vec![10; 2], vec![10; 2]));

    second.close().await.unwrap();
    settle([&mut first], 4).await;
    topic.write(3, 11..12).await;
    assert_eq!(read(&mut first, 1).await, [11]);
    (share, events())
}

#[tokio::test]
async fn eager_assignors_revoke_everything_and_deal_anew() {
    let all = "[0, 1, 2, 3]";
    for (assignor, shares) in [("range", [[0, 1], [2, 3]]), ("roundrobin", [[0, 2], [1, 3]])] {
        let (share, events) = share_four_partitions(&[(STRATEGY, assignor)]).await;
        assert!(shares.iter().any(|expected| *expected == *share), "{assignor}: {share:?}");
        let expected = format!(
            "assigned {all}; revoked {all}; assigned {share:?}; revoked {share:?}; assigned {all}"
        );
        assert_eq!(events.join("; "), expected);
    }
}

#[tokio::test]
async fn the_cooperative_assignor_revokes_only_what_moves() {
    let (share, events) = share_four_partitions(&[(STRATEGY, "cooperative-sticky")]).await;
    assert_eq!(share, [0, 1]);
    assert_eq!(events, ["assigned [0, 1, 2, 3]", "revoked [2, 3]", "assigned [2, 3]"]);
}

/// Gives out only partition 0, and sends each member's data back to it.
#[derive(Debug)]
struct Echo;

impl Assignor for Echo {
    fn name(&self) -> &str {
        "echo"
    }

    fn user_data(&self, _: &Subscription) -> Option<Bytes> {
        Some("hello".into())
    }

    fn assign(
        &self,
        members: &[Member],
        _: &BTreeMap<String, i32>,
    ) -> BTreeMap<String, Assignment> {
        let Member { id, subscription, .. } = &members[0];
        let partitions = vec![TopicPartition::new(&*subscription.topics[0], 0)];
        [(id.clone(), Assignment { partitions, user_data: subscription.user_data.clone() })].into()
    }
}

#[tokio::test]
async fn an_assignor_can_be_plugged_in_with_data_of_its_own() {
    let (_cluster, topic) = start(2).await;
    let mut config = topic.config(&[]);
    config.assignors = vec![Arc::new(Echo)];
    let mut consumer = Consumer::new(&topic.client, config).unwrap();
    consumer.subscribe(&[&topic.name]).unwrap();
    assert_eq!(read(&mut consumer, 1).await, [0]);
    assert_eq!(consumer.assignment(), [topic.partition(0)]);
    assert_eq!(consumer.assignment_data(), Some("hello".into()));

    let stranger = next_error(&mut topic.subscribed(&[])).await;
    assert!(stranger.to_string().contains("partition.assignment.strategy"), "{stranger}");
}

async fn a_callback_can_seek_and_commit(protocol: (&str, &str)) {
    let (_cluster, topic) = start(1).await;
    let mut consumer = topic.subscribed(&[protocol, ("enable.auto.commit", "false")]);
    consumer.on_rebalance(async |event, control| match event {
        Rebalance::Assigned(new) => {
            new.iter().for_each(|id| control.seek(id, Position::Offset(6)).unwrap());
        }
        _ => control.commit().await.unwrap(),
    });
    assert_eq!(read(&mut consumer, 1).await, [6]);
    consumer.close().await.unwrap();
    assert_eq!(read(&mut topic.subscribed(&[protocol]), 1).await, [7]);
}

async fn a_pattern_takes_in_new_topics_and_a_new_subscription_replaces_it(protocol: (&str, &str)) {
    let (cluster, other) = start(1).await;
    let mut config = ClientConfig::new(&cluster.client.config().bootstrap_servers);
    config.set("metadata.max.age.ms", "100").unwrap();
    let (client, prefix) = (Client::connect_with(config).await.unwrap(), unique("match"));
    let mut consumer = Consumer::new(&client, other.config(&[protocol])).unwrap();
    consumer.subscribe_pattern(&format!("{prefix}-.*")).unwrap();
    for value in [20, 21] {
        Topic::create(&client, &prefix, 2).await.write(1, value..value + 1).await;
        assert_eq!(read(&mut consumer, 1).await, [value]);
    }
    assert_eq!(consumer.assignment().len(), 4);
    consumer.subscribe(&[&other.name]).unwrap();
    assert_eq!(read(&mut consumer, 1).await, [0]);
    assert_eq!(consumer.assignment(), [other.partition(0)]);
}

async fn a_deleted_topic_does_not_hold_up_the_others(protocol: (&str, &str)) {
    let (_cluster, topic) = start(1).await;
    let doomed = Topic::create(&topic.client, "doomed", 1).await;
    doomed.write(0, 20..21).await;
    let mut consumer = Consumer::new(&topic.client, topic.config(&[protocol])).unwrap();
    consumer.subscribe(&[&doomed.name]).unwrap();
    assert_eq!(read(&mut consumer, 1).await, [20]);
    Admin::new(&topic.client).delete_topic(&doomed.name).await.unwrap();
    // The automatic commit cannot succeed now, and retrying it would outlast this test's patience.
    consumer.subscribe(&[&topic.name]).unwrap();
    assert_eq!(read(&mut consumer, 1).await, [0]);
}

#[tokio::test]
async fn a_static_member_restarts_without_a_rebalance_and_fences_its_double() {
    let (_cluster, topic) = start(2).await;
    let member = |id| topic.subscribed(&[("group.instance.id", id)]);
    let (mut a, mut b) = (member("a"), member("b"));
    read(&mut a, 10).await;
    settle([&mut a, &mut b], 1).await;
    let events = listen(&mut a);
    b.close().await.unwrap();
    let mut b = member("b");
    settle([&mut a, &mut b], 1).await;
    assert_eq!((events(), b.assignment()), (vec![], vec![topic.partition(1)]));

    let mut double = member("b");
    settle([&mut double], 1).await;
    assert_eq!(next_error(&mut b).await.code(), Some(ErrorCode::FENCED_INSTANCE_ID));
    assert_eq!(b.assignment(), []);
}

async fn a_member_that_stops_polling_loses_its_partitions_and_comes_back(protocol: (&str, &str)) {
    let (_cluster, topic) = start(1).await;
    let settings = [protocol, ("max.poll.interval.ms", "1000"), ("enable.auto.commit", "false")];
    let mut consumer = topic.subscribed(&settings);
    let (events, admin) = (listen(&mut consumer), Admin::new(&topic.client));
    assert_eq!(read(&mut consumer, 2).await, [0, 1]);
    until(async || match admin.describe_group(&topic.group).await {
        Ok(group) => group.members.is_empty(),
        Err(error) => error.code() == Some(ErrorCode::GROUP_ID_NOT_FOUND),
    })
    .await;
    assert!(consumer.commit().await.is_err());
    assert_eq!(read(&mut consumer, 1).await, [0]);
    assert_eq!(events(), ["assigned [0]", "lost [0]", "assigned [0]"]);
}
