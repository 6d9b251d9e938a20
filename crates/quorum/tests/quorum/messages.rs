//! Messages that must not be acted on, and how many are sent.

use bytes::Bytes;
use moldau_quorum::Quorum;

use crate::harness::{Cluster, settle};

fn says(reply: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(reply).contains(text)
}

#[tokio::test(start_paused = true)]
async fn a_message_for_another_identity_is_refused() {
    let mut cluster = Cluster::found(2).await;
    cluster.write("a").await;
    cluster.stop(1).await;
    cluster.wipe(2).await;
    let sent = cluster.net.wires().sent.clone();
    assert!(sent.iter().any(|(to, _)| *to == 2));
    for (_, message) in sent {
        assert!(says(&cluster[2].quorum.handle(message).await, "but this is node 2"));
    }
    assert!(cluster[2].quorum.is_blank());
    assert_eq!(cluster[2].quorum.leadership().epoch, 0);
}

#[tokio::test(start_paused = true)]
async fn a_cut_or_corrupted_message_is_refused() {
    let cluster = Cluster::found(2).await;
    cluster.write("a").await;
    let sent = cluster.net.wires().sent.clone();
    for (to, message) in sent {
        for at in 0..message.len() {
            let mut flipped = message.to_vec();
            flipped[at] ^= 0x41;
            for bad in [message.slice(..at), Bytes::from(flipped)] {
                let reply = cluster[to].quorum.handle(bad).await;
                assert!(says(&reply, "is malformed") || says(&reply, "has version"), "{reply:?}");
            }
        }
    }
    cluster.write("b").await;
    cluster.all_hold("ab").await;
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_is_down_is_called_a_few_times_a_second() {
    let mut cluster = Cluster::found(3).await;
    cluster.stop(3).await;
    cluster.write("a").await;
    cluster.net.wires().sent.clear();
    settle().await;
    let calls = cluster.net.wires().sent.iter().filter(|(to, _)| *to == 3).count();
    assert!((20..100).contains(&calls), "{calls} calls in five seconds");
}
