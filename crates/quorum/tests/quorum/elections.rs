//! Founding, replication, and the loss of a leader or a majority.

use moldau_quorum::{ProposeError, Quorum};
use tokio::time::Instant;

use crate::harness::{Cluster, settle, until};

#[tokio::test(start_paused = true)]
async fn three_founders_apply_each_record_before_the_next_heartbeat() {
    let cluster = Cluster::found(3).await;
    let start = Instant::now();
    for written in 1..=5 {
        cluster.write("a").await;
        cluster.all_hold(&"a".repeat(written)).await;
    }
    assert!(start.elapsed().as_millis() < 150, "{:?}", start.elapsed());
    assert!(!cluster[3].quorum.is_blank());
    assert_eq!(cluster[3].voters(), [1, 2, 3]);
    assert_eq!(cluster[3].quorum.leadership(), cluster[1].quorum.leadership());
    assert_eq!(cluster[3].write("b").await, Err(ProposeError::NotLeader));
    assert_eq!(cluster[3].quorum.steer(&[]).await, Err(ProposeError::NotLeader));
    assert!(cluster[3].quorum.found(vec![cluster[3].member()]).await.is_err());
    let status = cluster[1].quorum.status();
    assert!(status.members.iter().all(|state| state.matched == Some(status.committed)));
}

#[tokio::test(start_paused = true)]
async fn a_dead_leader_is_replaced_within_two_seconds_and_catches_up_later() {
    let mut cluster = Cluster::found(3).await;
    for round in 1..=10 {
        let (old, start) = (cluster.leader().await, Instant::now());
        cluster.stop(old).await;
        cluster.write("a").await;
        assert!(start.elapsed().as_millis() < 2000, "{:?}", start.elapsed());
        cluster.start(old).await;
        cluster.all_hold(&"a".repeat(round)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn survivors_that_saw_the_leader_die_elect_at_once_even_if_the_first_is_behind() {
    for first_is_behind in [false, true] {
        let mut cluster = Cluster::found(3).await;
        settle().await;
        if first_is_behind {
            cluster.net.wires().cut.insert((1, 2));
        }
        cluster.write("a").await;
        cluster.stop(1).await;
        let start = Instant::now();
        tokio::join!(cluster[2].quorum.leader_is_gone(1), cluster[3].quorum.leader_is_gone(1));
        cluster.write("b").await;
        assert!(start.elapsed().as_millis() < 200, "{:?}", start.elapsed());
        cluster.all_hold("ab").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_false_alarm_and_a_node_cut_off_from_the_leader_unseat_nobody() {
    let cluster = Cluster::found(3).await;
    settle().await;
    let before = cluster[1].quorum.leadership();
    cluster[2].quorum.leader_is_gone(1).await;
    cluster.net.wires().cut.extend([(1, 3), (3, 1)]);
    settle().await;
    cluster.net.wires().cut.clear();
    settle().await;
    assert_eq!(cluster[1].quorum.leadership(), before);
    assert_eq!(cluster[3].quorum.leadership(), before);
}

#[tokio::test(start_paused = true)]
async fn a_leader_hands_over_to_the_voter_that_is_up() {
    let mut cluster = Cluster::found(3).await;
    cluster.stop(2).await;
    cluster.write("a").await;
    let start = Instant::now();
    cluster[1].quorum.hand_over().await;
    assert_eq!(cluster.leader().await, 3);
    assert!(start.elapsed().as_millis() < 200, "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_minority_commits_nothing_and_its_leader_gives_up() {
    let cluster = Cluster::found(3).await;
    cluster.write("a").await;
    cluster.net.wires().cut.extend([(1, 2), (2, 1), (1, 3), (3, 1)]);
    assert_eq!(cluster[1].write("lost").await, Err(ProposeError::NotLeader));
    assert_eq!(cluster[1].quorum.leadership().leader, None);
    cluster.write("b").await;
    cluster.net.wires().cut.clear();
    cluster.all_hold("ab").await;
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_heard_but_hears_nothing_is_replaced() {
    let cluster = Cluster::found(3).await;
    cluster.write("a").await;
    cluster.net.wires().cut.extend([(2, 1), (3, 1)]);
    until("another leader", || cluster[2].leads() || cluster[3].leads()).await;
}

#[tokio::test(start_paused = true)]
async fn a_lapsed_leader_returns_only_with_its_abandoned_proposal_applied() {
    let mut cluster = Cluster::found(2).await;
    cluster.stop(2).await;
    assert_eq!(cluster[1].write("a").await, Err(ProposeError::NotLeader));
    let lapsed = cluster[1].quorum.leadership();
    cluster.start(2).await;
    let mut seen = lapsed;
    while seen.leader != Some(1) {
        seen = cluster[1].quorum.leader_change(seen).await;
    }
    assert_eq!(cluster[1].text(), "a");
}

#[tokio::test(start_paused = true)]
async fn a_proposal_outlasts_a_majority_that_is_briefly_away() {
    let mut cluster = Cluster::found(2).await;
    cluster.write("a").await;
    cluster.stop(2).await;
    let silence = || cluster[1].quorum.status().members[1].silent_for.unwrap();
    until("a second of silence", || silence().as_secs() >= 1).await;
    let (leader, epoch) = (cluster[1].quorum.clone(), cluster[1].quorum.leadership().epoch);
    let (written, ()) = tokio::join!(leader.propose(epoch, "b".into()), cluster.start(2));
    written.unwrap();
    cluster.all_hold("ab").await;
}
