//! Renewing a login, and pausing for a quota, on a connection that stays open.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use moldau_client::ErrorKind;
use moldau_client::admin::{Admin, QuotaEntity, QuotaKind};
use moldau_client::consumer::Position;
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_testkit::TestNode;

use super::tokens::start_with_issuer;
use super::{assert_error, config, connect, send};
use crate::consumer::{Topic, read, soon};
use crate::relay::Relay;

#[tokio::test]
async fn sessions_are_renewed_under_load_and_after_a_rest() {
    let lifetime = Duration::from_millis(1000);
    let (node, issuer, mut config) = start_with_issuer(&[("connections.max.reauth.ms", "1000")]);
    let relay = Relay::start(&node).await;
    config.bootstrap_servers.clone_from(&relay.address);
    let (token, logins) = (issuer.token("ann"), Arc::new(AtomicUsize::new(0)));
    let counter = Arc::clone(&logins);
    let config = config.with_tokens(move || {
        counter.fetch_add(1, Relaxed);
        std::future::ready(Ok(token.clone()))
    });
    let topic = Topic::create(&connect(config).await, "renewed", 1).await;
    let mut settings = ProducerConfig::default();
    settings.set("batch.size", "100").unwrap();
    let producer = Producer::new(&topic.client, settings).unwrap();
    let mut consumer = topic.assigned(Position::Earliest, &[]);
    let mut written = 0;
    let mut round = async || {
        for value in written..written + 100 {
            producer.send(Record::to(&topic.name).value(&value.to_string())).await.unwrap();
        }
        assert_eq!(read(&mut consumer, 100).await, Vec::from_iter(written..written + 100));
        written += 100;
    };
    round().await;
    let (connections, first_logins) = (relay.connections.load(Relaxed), logins.load(Relaxed));
    let renewing = async {
        while logins.load(Relaxed) < first_logins + 6 {
            round().await;
        }
    };
    soon(renewing).await;
    tokio::time::sleep(lifetime).await;
    round().await;
    Admin::new(&topic.client).list_topics().await.unwrap();
    producer.flush().await.unwrap();
    assert_eq!(relay.connections.load(Relaxed), connections);
}

#[tokio::test]
async fn a_token_that_expires_ends_its_session() {
    let (_node, issuer, config) = start_with_issuer(&[]);
    let end = SystemTime::now() + Duration::from_secs(4);
    let client = connect(config.with_token(issuer.token_until("ann", end))).await;
    let producer = Producer::new(&client, ProducerConfig::default()).unwrap();
    send(&producer, "expiring").await.unwrap();
    tokio::time::sleep(end.duration_since(SystemTime::now()).unwrap_or_default()).await;
    let error = send(&producer, "expiring").await.unwrap_err();
    assert_error(&error, ErrorKind::Authentication, "has expired");
}

#[tokio::test]
async fn a_pause_for_a_quota_is_no_timeout() {
    let node = TestNode::start_with(&[("quota.window.num", "2")]);
    let relay = Relay::start(&node).await;
    let settings = [("bootstrap.servers", &*relay.address), ("request.timeout.ms", "1500")];
    let topic = Topic::create(&connect(config(&node, &settings)).await, "throttled", 1).await;
    let quota = [(QuotaKind::Produce, 1000.0)];
    Admin::new(&topic.client).set_quotas(&QuotaEntity::client_id("moldau"), &quota).await.unwrap();
    let mut settings = ProducerConfig::default();
    settings.set("batch.size", "100").unwrap();
    let producer = Producer::new(&topic.client, settings).unwrap();
    send(&producer, &topic.name).await.unwrap();
    let connections = relay.connections.load(Relaxed);

    // The second leaves before the first is answered, and the third waits for its turn.
    let began = std::time::Instant::now();
    for size in [4000, 100] {
        producer.send(Record::to(&topic.name).value(&vec![0; size])).await.unwrap();
    }
    assert_eq!(send(&producer, &topic.name).await, Ok(3));
    assert_eq!(send(&producer, &topic.name).await, Ok(4));
    assert!(began.elapsed() > Duration::from_secs(2), "the quota has caused no pause");
    assert_eq!(relay.connections.load(Relaxed), connections);
}
