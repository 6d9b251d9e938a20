use moldau_testkit::{Authority, TestCluster};
use moldau_wire::ErrorCode;
use moldau_wire::messages::*;

use crate::client::Client;
use crate::cluster::probe::until_eq;
use crate::requests::{TOPIC, batch};

type Settings = Vec<(&'static str, String)>;

fn borrowed(settings: &Settings) -> Vec<(&str, &str)> {
    settings.iter().map(|(key, value)| (*key, value.as_str())).collect()
}

fn tls(authority: &Authority, protocol: &str, name: &str) -> Settings {
    vec![
        ("security.protocol", protocol.into()),
        ("ssl.keystore.location", authority.issue(name, &["127.0.0.1"])),
        ("ssl.truststore.location", authority.truststore()),
        // A test cluster draws its nodes' addresses at random.
        ("ssl.endpoint.identification.algorithm", String::new()),
    ]
}

fn with_login(mut settings: Settings, user: &str, password: &str) -> Settings {
    settings.extend([("sasl.username", user.into()), ("sasl.password", password.into())]);
    settings
}

/// Every listener of its nodes has the protocol and the credentials of this client.
fn cluster_like(client: &Settings, nodes: usize, more: &[(&str, &str)]) -> TestCluster {
    let map = format!("PLAINTEXT:{0},CONTROLLER:{0}", client[0].1);
    let map = [("listener.security.protocol.map", &*map)];
    TestCluster::stopped(nodes, &[&borrowed(client)[1..], &map, more].concat())
}

fn connect(cluster: &TestCluster, id: i32, client: &Settings) -> Client {
    Client::secured(cluster.address(id), &borrowed(client)).unwrap()
}

/// Writes to three replicas, and reads from another after the leader's death.
fn replicates(mut cluster: TestCluster, client: &Settings, [first, second, third]: [i32; 3]) {
    let assignments =
        vec![ReplicaAssignment { broker_ids: vec![first, second, third], ..Default::default() }];
    let topic = NewTopic {
        name: TOPIC.into(),
        num_partitions: -1,
        replication_factor: -1,
        assignments,
        configs: vec![],
    };
    let request =
        CreateTopicsRequest { topics: vec![topic], timeout_ms: 60_000, validate_only: false };
    let mut leader = connect(&cluster, first, client);
    assert_eq!(leader.call(&request).topics[0].error_code, ErrorCode::NONE);
    assert_eq!(leader.produce(&batch("kept")), Ok(0));
    cluster.kill(first);
    let mut heir = connect(&cluster, second, client);
    until_eq(|| heir.metadata(TOPIC).partitions.first().map(|it| it.leader_id), Some(second));
    until_eq(|| heir.fetch(0).high_watermark, 1);
    assert_eq!(heir.values(), ["kept"]);
}

#[test]
fn a_cluster_forms_and_replicates_with_tls_scram_and_acls() {
    let authority = Authority::new();
    let node = with_login(tls(&authority, "SASL_SSL", "node"), "node", "shared");
    let more = [("authorizer.class.name", "standard"), ("connections.max.reauth.ms", "60000")];
    let mut cluster = cluster_like(&node, 3, &more);
    cluster.configure(3, &[("process.roles", "controller")]);
    cluster.restart_all(&cluster.ids());
    let broker = cluster.add_node(&[("process.roles", "broker")]);
    replicates(cluster, &node, [broker, 1, 2]);
}

#[test]
fn nodes_with_certificates_of_their_own_are_known_as_super_users() {
    let authority = Authority::new();
    let client = tls(&authority, "SSL", "client");
    let more =
        [("ssl.client.auth", "required"), ("super.users", "User:CN=n1;User:CN=n2;User:CN=n3")];
    let mut cluster = cluster_like(&client, 3, &more);
    for id in cluster.ids() {
        cluster.configure(id, &borrowed(&tls(&authority, "SSL", &format!("n{id}")))[1..]);
    }
    cluster.restart_all(&cluster.ids());
    assert!(!connect(&cluster, 1, &client).is_answered(&FindQuorumRequest {}));
    replicates(cluster, &client, [1, 2, 3]);
}

#[test]
fn no_client_can_pose_as_a_node() {
    let authority = Authority::new();
    let login = |user, password| with_login(tls(&authority, "SASL_SSL", "x"), user, password);
    let (node, user) = (login("node", "shared"), login("ann", "sesame"));
    let first_user = [("initial.user", "ann"), ("initial.password", "sesame")];
    let open = [("authorizer.class.name", "standard"), ("allow.everyone.if.no.acl.found", "true")];
    for more in [&[][..], &open] {
        let mut cluster = cluster_like(&node, 1, &[&first_user, more].concat());
        cluster.restart(1);
        let client = || connect(&cluster, 1, &user);
        assert!(client().is_answered(&MetadataRequest::default()));
        assert!(!client().is_answered(&FindQuorumRequest {}));
        assert!(!client().is_answered(&RaftRequest::default()));
        assert!(!client().is_answered(&AskControllerRequest::default()));
        assert!(!client().is_answered(&FetchReplicasRequest::default()));
        assert!(connect(&cluster, 1, &node).is_answered(&FindQuorumRequest {}));
    }
}

#[test]
fn a_stored_user_cannot_take_the_name_of_the_nodes_login() {
    let authority = Authority::new();
    let login = |password| with_login(tls(&authority, "SASL_SSL", "x"), "node", password);
    let stored = [("initial.user", "node"), ("initial.password", "guessed")];
    let mut cluster = cluster_like(&login("shared"), 1, &stored);
    cluster.restart(1);
    super::refusal(Client::secured(cluster.address(1), &borrowed(&login("guessed"))));
}
