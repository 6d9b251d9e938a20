//! TLS, logins, rights and quotas, as the client meets them. Each test has a node of its own.

mod sessions;
mod tokens;

use moldau_client::admin::{Acl, Admin, NewTopic, Operation, ResourcePattern, ResourceType};
use moldau_client::consumer::Position;
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Client, ClientConfig, Error, ErrorCode, ErrorKind, Mechanism};
use moldau_testkit::{Authority, TestNode};

use crate::consumer::{Topic, next_error, read, soon};

const PASSWORD: &str = "open, \"sesame\"";

/// The user `admin` may do everything.
fn start(protocol: &str, settings: &[(&str, &str)]) -> TestNode {
    let usual = [
        ("listeners", &*format!("{protocol}://127.0.0.1:0")),
        ("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512"),
        ("sasl.username", "admin"),
        ("sasl.password", PASSWORD),
        ("connection.failed.authentication.delay.ms", "0"),
    ];
    TestNode::start_with(&[&usual, settings].concat())
}

fn start_with_tls(protocol: &str, settings: &[(&str, &str)]) -> (TestNode, Authority) {
    let authority = Authority::new();
    let (keystore, truststore) = (authority.issue("node", &["127.0.0.1"]), authority.truststore());
    let stores = [("ssl.keystore.location", &*keystore), ("ssl.truststore.location", &truststore)];
    (start(protocol, &[&stores, settings].concat()), authority)
}

fn config(node: &TestNode, settings: &[(&str, &str)]) -> ClientConfig {
    let mut config = ClientConfig::new(node.bootstrap_servers());
    settings.iter().for_each(|(key, value)| config.set(key, value).unwrap());
    config
}

fn as_admin(node: &TestNode) -> ClientConfig {
    config(node, &[]).with_password("admin", PASSWORD)
}

async fn connect(config: ClientConfig) -> Client {
    Client::connect_with(config).await.unwrap()
}

async fn write_and_read(config: ClientConfig) {
    let topic = Topic::create(&connect(config).await, "login", 1).await;
    topic.write(0, 0..3).await;
    assert_eq!(read(&mut topic.subscribed(&[]), 3).await, [0, 1, 2]);
}

#[track_caller]
fn assert_error(error: &Error, kind: ErrorKind, words: &str) {
    let message = error.to_string();
    assert!(error.kind() == kind && message.contains(words), "{error:?}");
    assert!(!message.contains("sesame"), "{message}");
}

async fn assert_fails(config: ClientConfig, kind: ErrorKind, words: &str) {
    assert_error(&soon(Client::connect_with(config)).await.unwrap_err(), kind, words);
}

async fn assert_refused(config: ClientConfig, words: &str) {
    assert_fails(config, ErrorKind::Authentication, words).await;
}

async fn send(producer: &Producer, topic: &str) -> Result<i64, Error> {
    soon(async { Ok(producer.send(Record::to(topic).value("0")).await?.await?.offset) }).await
}

#[tokio::test]
async fn each_mechanism_takes_the_right_password_only() {
    let (encrypted, authority) = start_with_tls("SASL_SSL", &[]);
    let clear = start("SASL_PLAINTEXT", &[]);
    let over_tls = config(&encrypted, &[]).with_truststore(authority.truststore());
    for base in [over_tls, config(&clear, &[("security.protocol", "sasl_plaintext")])] {
        for mechanism in Mechanism::ALL.into_iter().filter(|it| *it != Mechanism::OAuthBearer) {
            let base = base.clone().with_mechanism(mechanism);
            write_and_read(base.clone().with_password("admin", PASSWORD)).await;
            assert_refused(base.with_password("admin", "sesame"), "name and password").await;
        }
    }
}

#[tokio::test]
async fn the_names_of_java_and_of_librdkafka_are_both_understood() {
    let (node, authority) = start_with_tls("SASL_SSL", &[("sasl.enabled.mechanisms", "PLAIN")]);
    let (file, pem) = (authority.truststore(), std::fs::read_to_string(authority.truststore()));
    let line = r#"org.apache.kafka.common.security.plain.PlainLoginModule required
                  username="admin" password="open, \"sesame\"";"#;
    let java = [
        ("security.protocol", "SASL_SSL"),
        ("sasl.jaas.config", line),
        ("ssl.truststore.type", "PEM"),
        ("ssl.truststore.location", &file),
        ("ssl.keystore.location", ""),
    ];
    let librdkafka = [
        ("sasl.mechanisms", "plain"),
        ("sasl.username", "admin"),
        ("sasl.password", PASSWORD),
        ("ssl.ca.pem", &pem.unwrap()),
    ];
    for settings in [&java[..], &librdkafka] {
        let client = connect(config(&node, settings)).await;
        assert_eq!(client.config().mechanism(), Some(Mechanism::Plain));
        assert!(!format!("{client:?}").contains("sesame"));
    }
    let stranger = [("sasl.username", "stranger")];
    assert_refused(config(&node, &[&java[..], &stranger].concat()), "stranger").await;
    connect(config(&node, &[&stranger[..], &java].concat())).await;

    let scram = as_admin(&node).with_truststore(file);
    assert!(!format!("{scram:?}").contains("sesame"));
    assert_refused(scram, "set `sasl.mechanism` to one of PLAIN").await;
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused_before_connecting() {
    for (settings, words) in [
        (&[("sasl.mechanism", "GSSAPI")][..], "Kerberos"),
        (&[("security.protocol", "TLS")], "SASL_SSL"),
        (&[("sasl.jaas.config", "ScramLoginModule required password=\"sesame")], "never closed"),
        (&[("sasl.login.callback.handler.class", "com.example.Own")], "expected Kafka's"),
        (&[("enable.ssl.certificate.verification", "false")], "`ssl.ca.location`"),
        (&[("sasl.pasword", "sesame")], "the nearest is `sasl.password`"),
        (&[("sasl.password", "sesame")], "needs a user and a password"),
        (&[("sasl.mechanism", "PLAIN")], "SASL_PLAINTEXT to accept that"),
        (&[("sasl.oauthbearer.token", "sesame")], "SASL_PLAINTEXT to accept that"),
        (&[("security.protocol", "SASL_PLAINTEXT"), ("sasl.mechanism", "OAUTHBEARER")], "set one"),
        (&[("ssl.ca.location", "missing.pem")], "(missing.pem) cannot be read"),
    ] {
        let mut config = ClientConfig::new("");
        match settings.iter().try_for_each(|(key, value)| config.set(key, value)) {
            Ok(()) => assert_fails(config, ErrorKind::Invalid, words).await,
            Err(error) => assert_error(&error, ErrorKind::Invalid, words),
        }
    }
}

#[tokio::test]
async fn each_side_checks_the_others_certificate() {
    let (node, authority) = start_with_tls("SSL", &[("ssl.client.auth", "required")]);
    let other = Authority::new();
    for version in ["TLSv1.2", "TLSv1.3"] {
        let base = config(&node, &[("ssl.enabled.protocols", version)]);
        let trusting = || base.clone().with_truststore(authority.truststore());
        let known = trusting().with_keystore(authority.issue("ann", &[]));
        write_and_read(known.clone()).await;
        assert_refused(trusting(), "set `ssl.keystore.location`").await;
        assert_refused(trusting().with_keystore(other.issue("ann", &[])), "this side's").await;
        assert_refused(known.with_truststore(other.truststore()), "is not trusted").await;
    }

    let elsewhere = authority.issue("node", &["elsewhere.invalid"]);
    let node = start(
        "SSL",
        &[
            ("ssl.keystore.location", &elsewhere),
            ("ssl.truststore.location", &authority.truststore()),
            ("ssl.endpoint.identification.algorithm", ""),
        ],
    );
    let mut config = config(&node, &[]).with_truststore(authority.truststore());
    assert_refused(config.clone(), "for another host").await;
    config.set("ssl.endpoint.identification.algorithm", "").unwrap();
    connect(config).await;
}

#[tokio::test]
async fn a_protocol_that_is_not_the_listeners_is_named_as_the_cause() {
    let protocols = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"];
    for theirs in protocols {
        let (node, authority) = start_with_tls(theirs, &[]);
        for ours in protocols.into_iter().filter(|ours| *ours != theirs) {
            let config = config(
                &node,
                &[
                    ("security.protocol", ours),
                    ("ssl.ca.location", &authority.truststore()),
                    ("sasl.username", "admin"),
                    ("sasl.password", PASSWORD),
                ],
            );
            let message = soon(Client::connect_with(config)).await.unwrap_err().to_string();
            let helps = message.contains("`security.protocol`") || message.contains("without TLS?");
            assert!(helps, "{ours} at {theirs}: {message}");
        }
    }
}

/// A user `ann`, and a topic with one record.
async fn with_ann(node: &TestNode) -> (Admin, Client, Topic) {
    let topic = Topic::create(&connect(as_admin(node)).await, "login", 1).await;
    topic.write(0, 0..1).await;
    let admin = Admin::new(&topic.client);
    admin.set_password("ann", " sesame ").await.unwrap();
    (admin, connect(config(node, &[]).with_password("ann", " sesame ")).await, topic)
}

#[tokio::test]
async fn a_password_that_no_longer_holds_fails_calls_without_a_timeout() {
    let mut node = start("SASL_PLAINTEXT", &[]);
    let (admin, ann, mut topic) = with_ann(&node).await;
    let producer = Producer::new(&ann, ProducerConfig::default()).unwrap();
    assert_eq!(send(&producer, &topic.name).await, Ok(1));
    topic.client = ann.clone();
    let mut reading = topic.assigned(Position::Earliest, &[]);
    assert_eq!(read(&mut reading, 2).await, [0, 0]);

    admin.set_password("ann", "another").await.unwrap();
    node.restart();
    for error in [
        send(&producer, &topic.name).await.unwrap_err(),
        send(&producer, "unknown").await.unwrap_err(),
        soon(Admin::new(&ann).list_topics()).await.unwrap_err(),
        next_error(&mut reading).await,
        next_error(&mut topic.subscribed(&[("group.protocol", "classic")])).await,
        next_error(&mut topic.subscribed(&[("group.protocol", "consumer")])).await,
    ] {
        assert_error(&error, ErrorKind::Authentication, "name and password");
        assert!(!error.is_retriable());
    }

    admin.set_password("ann", " sesame ").await.unwrap();
    assert_eq!(send(&producer, &topic.name).await, Ok(2));
}

#[tokio::test]
async fn a_missing_right_is_named_by_every_kind_of_client() {
    use ErrorCode as Code;
    let node = start("SASL_PLAINTEXT", &[("authorizer.class.name", "standard")]);
    let (admin, ann, mut topic) = with_ann(&node).await;
    topic.client = ann.clone();
    let denied = |error: Error, code, what: &str| {
        assert_error(&error, ErrorKind::Broker(code), &format!("no ACL on the {what} allows"));
    };
    let allow = async |operation, kind, name: &str| {
        let acl = Acl::allow("User:ann", operation, ResourcePattern::literal(kind, name));
        admin.create_acls(&[acl]).await.unwrap();
    };
    let members = || ["classic", "consumer"].map(|it| topic.subscribed(&[("group.protocol", it)]));

    let created = Admin::new(&ann).create_topic(NewTopic::new("own")).await;
    denied(created.map(drop).unwrap_err(), Code::TOPIC_AUTHORIZATION_FAILED, "topic");
    let acls = Admin::new(&ann).list_users().await;
    denied(acls.unwrap_err(), Code::CLUSTER_AUTHORIZATION_FAILED, "cluster");
    let mut transactional = ProducerConfig::default();
    transactional.set("transactional.id", "payments").unwrap();
    let begun = soon(Producer::new(&ann, transactional).unwrap().init_transactions()).await;
    denied(begun.unwrap_err(), Code::TRANSACTIONAL_ID_AUTHORIZATION_FAILED, "transactional id");
    for mut member in members() {
        denied(next_error(&mut member).await, Code::GROUP_AUTHORIZATION_FAILED, "group");
    }

    allow(Operation::Read, ResourceType::Group, &topic.group).await;
    allow(Operation::Write, ResourceType::Topic, "other").await;
    let producer = Producer::new(&ann, ProducerConfig::default()).unwrap();
    // First the topic is hidden, and then it can be seen but not used.
    for _ in 0..2 {
        let sent = send(&producer, &topic.name).await;
        denied(sent.unwrap_err(), Code::TOPIC_AUTHORIZATION_FAILED, "topic");
        for protocol in ["classic", "consumer"] {
            let settings = [("group.protocol", protocol), ("enable.auto.commit", "false")];
            let mut member = topic.subscribed(&settings);
            denied(next_error(&mut member).await, Code::TOPIC_AUTHORIZATION_FAILED, "topic");
            soon(member.close()).await.unwrap();
        }
        allow(Operation::Describe, ResourceType::Topic, &topic.name).await;
    }
    allow(Operation::Write, ResourceType::Topic, &topic.name).await;
    assert_eq!(send(&producer, &topic.name).await, Ok(1));
}
