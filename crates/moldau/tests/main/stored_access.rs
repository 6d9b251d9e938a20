//! Users, ACLs and quotas in a cluster's metadata: the first user, and what every node keeps.

use std::thread::sleep;
use std::time::{Duration, Instant};

use moldau_client::admin::{
    Acl, AclFilter, Admin, Operation, QuotaEntity, QuotaKind, ResourcePattern, ResourceType,
};
use moldau_testkit::TestCluster;
use moldau_wire::messages::{
    DescribeAclsRequest, DescribeClientQuotasRequest, DescribeUserScramCredentialsRequest,
};

use crate::client::Client;
use crate::node::PATIENCE;

const FIRST_USER: [(&str, &str); 2] = [("initial.user", "root"), ("initial.password", "secret")];
const ACLS_ON: [(&str, &str); 2] =
    [("authorizer.class.name", "standard"), ("super.users", "User:ANONYMOUS")];

/// As this one node knows them.
fn users(cluster: &TestCluster, id: i32) -> Vec<String> {
    let all = DescribeUserScramCredentialsRequest { users: None };
    let found = Client::connect_to(cluster.address(id)).call(&all).results;
    found.into_iter().map(|it| it.user).collect()
}

/// The node's users, then the resources of its ACLs, then the entities of its quotas.
fn names(cluster: &TestCluster, id: i32) -> Vec<String> {
    const ANY: i8 = 1;
    let mut client = Client::connect_to(cluster.address(id));
    let acls = client.call(&DescribeAclsRequest {
        resource_type: ANY,
        resource_name: None,
        pattern_type: ANY,
        principal: None,
        host: None,
        operation: ANY,
        permission: ANY,
    });
    let quotas = client.call(&DescribeClientQuotasRequest::default()).entries.unwrap();
    let entities = quotas.into_iter().flat_map(|it| it.entity).filter_map(|it| it.name);
    let resources = acls.resources.into_iter().map(|it| it.resource_name);
    users(cluster, id).into_iter().chain(resources).chain(entities).collect()
}

fn may_read(topic: &str) -> Acl {
    Acl::allow("User:alice", Operation::Read, ResourcePattern::literal(ResourceType::Topic, topic))
}

#[test]
fn founders_create_the_first_user_before_any_of_them_serves() {
    let cluster = TestCluster::start_with(3, &FIRST_USER);
    for id in cluster.ids() {
        assert_eq!(users(&cluster, id), ["root"]);
    }
}

#[test]
fn a_node_that_is_no_controller_brings_the_first_user_but_not_a_second() {
    let mut cluster = TestCluster::start(1);
    assert!(users(&cluster, 1).is_empty());
    let broker = cluster.add_node(&[FIRST_USER[0], FIRST_USER[1], ("process.roles", "broker")]);
    assert_eq!(users(&cluster, broker), ["root"]);

    cluster.configure(broker, &[("initial.user", "other")]);
    cluster.restart(broker);
    assert_eq!(users(&cluster, broker), ["root"]);
}

#[tokio::test]
async fn a_snapshot_brings_them_to_a_new_node_and_through_a_crash_of_all() {
    let mut cluster = TestCluster::start_with(3, &ACLS_ON);
    let client = moldau_client::Client::connect(&cluster.bootstrap_servers()).await.unwrap();
    let admin = Admin::new(&client);
    admin.set_password("alice", "secret").await.unwrap();
    admin.create_acls(&[may_read("orders")]).await.unwrap();
    let limit = [(QuotaKind::Fetch, 1e6)];
    admin.set_quotas(&QuotaEntity::client_id("reports"), &limit).await.unwrap();

    // Enough bytes for a snapshot, in enough entries that the log then drops those above.
    let has_snapshot = |id| cluster.data_dir(id).join("metadata/snapshot").exists();
    assert!(!has_snapshot(1));
    let ballast = Vec::from_iter((0..100).map(|n| may_read(&format!("{n:01000}"))));
    let each = Vec::from_iter(ballast.iter().cloned().map(AclFilter::from));
    for _ in 0..25 {
        admin.create_acls(&ballast).await.unwrap();
        admin.delete_acls(&each).await.unwrap();
    }
    let deadline = Instant::now() + PATIENCE;
    while !cluster.ids().into_iter().all(has_snapshot) {
        assert!(Instant::now() < deadline, "some node takes no snapshot");
        sleep(Duration::from_millis(20));
    }
    admin.set_password("bob", "secret").await.unwrap();

    let expected = ["alice", "bob", "orders", "reports"];
    let newcomer = cluster.add_node(&[("process.roles", "broker")]);
    assert_eq!(names(&cluster, newcomer), expected);
    cluster.ids().into_iter().for_each(|id| cluster.kill(id));
    cluster.restart_all(&cluster.ids());
    for id in cluster.ids() {
        assert_eq!(names(&cluster, id), expected);
    }
}
