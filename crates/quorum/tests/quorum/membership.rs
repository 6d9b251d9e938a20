//! Steering the membership.

use std::sync::Arc;

use moldau_quorum::Quorum;

use crate::harness::{Cluster, settle, until};

#[tokio::test(start_paused = true)]
async fn one_node_grows_to_three_and_shrinks_to_another() {
    let mut cluster = Cluster::found(1).await;
    cluster.write("a").await;
    settle().await;
    cluster.start(2).await;
    cluster.start(3).await;
    assert!(cluster[2].quorum.is_blank());
    assert!(cluster.steer(&cluster.wish(&[1, 2, 3], &[])).await);
    cluster.stop(1).await;
    cluster.write("b").await;
    cluster.all_hold("ab").await;

    assert!(cluster.steer(&cluster.wish(&[2], &[])).await);
    cluster.stop(3).await;
    settle().await;
    let wakeups = || tokio::runtime::Handle::current().metrics().worker_park_count(0);
    let before = wakeups();
    settle().await;
    assert!(wakeups() - before < 10, "a sole member woke {} times", wakeups() - before);
    cluster.write("c").await;
    cluster.all_hold("abc").await;
}

#[tokio::test(start_paused = true)]
async fn a_learner_catches_up_by_a_snapshot_in_chunks_and_never_leads() {
    let mut cluster = Cluster::found(1).await;
    let record = "x".repeat(100_000);
    for _ in 0..130 {
        cluster.write(&record).await;
    }
    cluster.start(2).await;
    assert!(cluster.steer(&cluster.wish(&[1], &[2])).await);
    cluster.all_hold(&record.repeat(130)).await;
    assert!(cluster[2].state.restored_at.lock().is_some_and(|index| index > 80));
    let largest = cluster.net.wires().sent.iter().map(|(_, message)| message.len()).max();
    assert!(largest < Some(5 << 20), "{largest:?}");

    cluster.stop(1).await;
    cluster[2].quorum.leader_is_gone(1).await;
    settle().await;
    assert!(!cluster[2].leads());
    assert_eq!(cluster[2].voters(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_wiped_voter_counts_for_nothing_until_it_is_swapped_in() {
    let mut cluster = Cluster::found(3).await;
    cluster.write("a").await;
    let old = cluster[3].member();
    cluster.wipe(3).await;
    assert_ne!(cluster[3].member(), old);
    cluster.stop(2).await;
    assert!(cluster[1].write("").await.is_err());
    settle().await;
    assert!(cluster[3].quorum.is_blank());

    cluster.start(2).await;
    let wanted = cluster.wish(&[1, 2, 3], &[]);
    for step in 0.. {
        assert!(step < 10, "the swap does not end");
        let leader = &cluster[cluster.leader().await];
        let arrived = leader.quorum.steer(&wanted).await == Ok(true);
        assert_eq!(leader.voters(), [1, 2, 3]);
        if arrived {
            assert!(leader.quorum.status().members.iter().all(|state| state.member != old));
            break;
        }
        settle().await;
    }
    cluster.stop(1).await;
    cluster.write("b").await;
    cluster.all_hold("ab").await;
}

#[tokio::test(start_paused = true)]
async fn a_removed_leader_hands_over_and_then_hears_no_more() {
    let mut cluster = Cluster::found(3).await;
    cluster.start(4).await;
    assert!(cluster.steer(&cluster.wish(&[2, 3, 4], &[])).await);
    settle().await;
    let before = cluster[2].quorum.leadership();
    assert_eq!(cluster[1].voters(), [2, 3, 4]);
    cluster.net.wires().sent.clear();
    cluster.write("a").await;
    settle().await;
    assert!(cluster.net.wires().sent.iter().all(|(to, _)| *to != 1));
    assert_eq!((cluster[1].text().as_str(), cluster[4].text().as_str()), ("", "a"));
    assert_eq!(cluster[2].quorum.leadership(), before);
}

#[tokio::test(start_paused = true)]
async fn no_step_costs_the_majority() {
    let mut cluster = Cluster::found(3).await;
    cluster.start(4).await;
    let wishes = [cluster.wish(&[1, 2, 3, 4], &[]), cluster.wish(&[1, 3], &[]), Vec::new()];
    cluster.stop(3).await;
    cluster.stop(4).await;
    settle().await;
    for wanted in wishes {
        assert!(!cluster.steer(&wanted).await);
        assert_eq!(cluster[1].voters(), [1, 2, 3]);
    }
    cluster.write("a").await;
}

#[tokio::test(start_paused = true)]
async fn a_member_is_called_at_its_new_address() {
    let cluster = Cluster::found(3).await;
    let mut wanted = cluster.wish(&[1, 2, 3], &[]);
    let old = std::mem::replace(&mut wanted[2].0.address, "moved:1".to_owned());
    cluster.net.wires().listeners.remove(&old);
    cluster.net.wires().listeners.insert("moved:1".to_owned(), Arc::downgrade(&cluster[3].quorum));
    assert!(cluster.steer(&wanted).await);
    cluster.write("a").await;
    cluster.all_hold("a").await;
    until("the new address", || cluster[3].quorum.status().members[2].member == wanted[2].0).await;
    assert_eq!(cluster.leader().await, 1);
}
