//! What is particular to `group.protocol=consumer`. More runs under both, in `consumer_groups`.

mod outages;

use moldau_client::ErrorCode;
use moldau_client::admin::Admin;
use moldau_client::consumer::Consumer;

use crate::consumer::{Topic, next_error, read, soon, start, until};
use crate::consumer_groups::{indexes, listen, settle, share_four_partitions};

const CONSUMER: (&str, &str) = ("group.protocol", "consumer");

#[tokio::test]
async fn only_what_moves_is_revoked() {
    let (share, events) = share_four_partitions(&[CONSUMER]).await;
    let moved = Vec::from_iter((0..4).filter(|index| !share.contains(index)));
    let expected = format!("assigned [0, 1, 2, 3]; revoked {moved:?}; assigned {moved:?}");
    assert_eq!(events.join("; "), expected);
}

#[tokio::test]
async fn the_broker_uses_the_assignor_that_is_asked_for() {
    let (_cluster, topic) = start(1).await;
    let mut consumer = topic.subscribed(&[CONSUMER, ("group.remote.assignor", "range")]);
    read(&mut consumer, 1).await;
    let group = Admin::new(&topic.client).describe_group(&topic.group).await.unwrap();
    assert_eq!(group.assignor, "range");

    let mut stranger = topic.subscribed(&[CONSUMER, ("group.remote.assignor", "dice")]);
    assert_eq!(next_error(&mut stranger).await.code(), Some(ErrorCode::UNSUPPORTED_ASSIGNOR));
}

#[tokio::test]
async fn a_group_is_shared_with_classic_members_whoever_came_first() {
    let classic = [("partition.assignment.strategy", "cooperative-sticky")];
    let share = async |older: &[(&str, &str)], newer: &[(&str, &str)]| {
        let (_cluster, topic) = start(2).await;
        let mut first = topic.subscribed(older);
        let events = listen(&mut first);
        topic.write(1, 0..10).await;
        read(&mut first, 20).await;
        let mut second = topic.subscribed(newer);
        settle([&mut first, &mut second], 1).await;
        let moved = indexes(&second.assignment());
        assert_eq!(events(), ["assigned [0, 1]".into(), format!("revoked {moved:?}")]);
        for partition in 0..2 {
            topic.write(partition, 10..11).await;
        }
        assert_eq!((read(&mut first, 1).await, read(&mut second, 1).await), (vec![10], vec![10]));

        // Only a commit keeps the one that stays from reading that record again.
        second.close().await.unwrap();
        settle([&mut first], 2).await;
        topic.write(moved[0], 11..12).await;
        assert_eq!(read(&mut first, 1).await, [11]);
    };
    tokio::join!(share(&classic, &[CONSUMER]), share(&[CONSUMER], &classic));
}

#[tokio::test]
async fn a_static_member_restarts_without_a_rebalance_and_its_double_is_refused() {
    let (_cluster, topic) = start(2).await;
    let member = |id, commits| {
        topic.subscribed(&[CONSUMER, ("group.instance.id", id), ("enable.auto.commit", commits)])
    };
    let mut a = member("a", "true");
    read(&mut a, 10).await;
    let mut b = member("b", "false");
    settle([&mut a, &mut b], 1).await;
    let epoch = |member: &Consumer| member.group_metadata().unwrap().generation;
    let (events, share, before) = (listen(&mut a), b.assignment(), epoch(&b));
    b.close().await.unwrap();
    let mut b = member("b", "false");
    settle([&mut a, &mut b], 1).await;
    assert_eq!((events(), b.assignment()), (vec![], share.clone()));

    let mut double = member("b", "false");
    assert_eq!(next_error(&mut double).await.code(), Some(ErrorCode::UNRELEASED_INSTANCE_ID));
    topic.write(share[0].partition, 10..11).await;
    assert_eq!((read(&mut b, 1).await, epoch(&b)), (vec![10], before));
}

#[tokio::test]
async fn a_member_that_is_thrown_out_commits_nothing_and_joins_again() {
    let (_cluster, topic) = start(1).await;
    let settings = [CONSUMER, ("group.instance.id", "a"), ("enable.auto.commit", "false")];
    let mut consumer = topic.subscribed(&settings);
    let events = listen(&mut consumer);
    assert_eq!(read(&mut consumer, 2).await, [0, 1]);
    soon(consumer.commit()).await.unwrap();
    assert_eq!(read(&mut consumer, 1).await, [2]);

    Admin::new(&topic.client).remove_static_member(&topic.group, "a").await.unwrap();
    until(async || consumer.group_metadata().unwrap().generation < 0).await;
    // The group is empty, so a broker would take this for an outsider's and accept it.
    let refusal = soon(consumer.commit()).await.unwrap_err();
    assert_eq!(refusal.code(), Some(ErrorCode::UNKNOWN_MEMBER_ID));
    assert_eq!(read(&mut consumer, 1).await, [2]);
    assert_eq!(events(), ["assigned [0]", "lost [0]", "assigned [0]"]);
}

#[tokio::test]
async fn closing_does_not_offer_a_last_commit_of_what_is_lost() {
    let (_cluster, topic) = start(1).await;
    let settings = [CONSUMER, ("group.instance.id", "a"), ("enable.auto.commit", "false")];
    let mut consumer = topic.subscribed(&settings);
    let events = listen(&mut consumer);
    read(&mut consumer, 1).await;
    Admin::new(&topic.client).remove_static_member(&topic.group, "a").await.unwrap();
    until(async || consumer.group_metadata().unwrap().generation < 0).await;
    soon(consumer.close()).await.unwrap();
    assert_eq!(events(), ["assigned [0]", "lost [0]"]);
}

#[tokio::test]
async fn settings_of_the_other_protocol_are_refused() {
    let (_cluster, topic) = start(1).await;
    let refusal = |topic: &Topic, settings| {
        Consumer::new(&topic.client, topic.config(settings)).unwrap_err().to_string()
    };
    assert!(refusal(&topic, &[("group.remote.assignor", "range")]).contains("`group.protocol`"));
    let strategy = [CONSUMER, ("partition.assignment.strategy", "roundrobin")];
    assert!(refusal(&topic, &strategy).contains("set `group.remote.assignor`"));
}
