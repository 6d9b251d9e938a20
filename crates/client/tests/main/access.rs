//! Users, ACLs and quotas. The shared broker has no authorizer, so tests of ACLs start their own.

use std::collections::BTreeMap;

use moldau_client::admin::Operation::{Alter, Delete, Describe, Read, Write};
use moldau_client::admin::ResourceType::{self, Group, Topic};
use moldau_client::admin::{
    Acl, AclFilter, Admin, Permission, QuotaEntity, QuotaKind, QuotaName, ResourcePattern,
};
use moldau_client::{Client, ErrorCode, ErrorKind, Result};
use moldau_testkit::{TestCluster, TestNode};

use crate::cluster::{Cluster, unique};
use crate::consumer::until;

const AUTHORIZER: (&str, &str) = ("authorizer.class.name", "standard");
const AS_SUPER_USER: [(&str, &str); 2] = [AUTHORIZER, ("super.users", "User:ANONYMOUS")];
const OURSELVES: &str = "User:ANONYMOUS";

async fn admin_at(address: &str) -> Admin {
    Admin::new(&Client::connect(address).await.unwrap())
}

fn code<T>(outcome: Result<T>) -> Option<ErrorCode> {
    outcome.err().and_then(|error| error.code())
}

fn topic(name: &str) -> ResourcePattern {
    ResourcePattern::literal(Topic, name)
}

#[tokio::test]
async fn a_user_is_created_for_both_mechanisms_and_deleted() {
    let cluster = Cluster::start().await;
    let (admin, name) = (Admin::new(&cluster.client), unique("zoë, b=c"));
    let mechanisms = async || {
        let credentials = admin.find_user(&name).await.unwrap().into_iter();
        Vec::from_iter(credentials.flat_map(|user| user.credentials).map(|it| it.mechanism))
    };
    assert_eq!(admin.find_user(&name).await, Ok(None));
    assert_eq!(admin.set_password(&name, "").await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(code(admin.set_password("", "x").await), Some(ErrorCode::UNACCEPTABLE_CREDENTIAL));

    admin.set_password(&name, "secret").await.unwrap();
    until(async || mechanisms().await == ["SCRAM-SHA-256", "SCRAM-SHA-512"]).await;
    assert!(admin.list_users().await.unwrap().iter().any(|user| user.name == name));

    admin.delete_user(&name).await.unwrap();
    until(async || mechanisms().await.is_empty()).await;
    assert_eq!(code(admin.delete_user(&name).await), Some(ErrorCode::RESOURCE_NOT_FOUND));
}

#[tokio::test]
async fn quotas_are_set_and_deleted_kind_by_kind() {
    use QuotaKind::{Fetch, Produce, Request};
    let cluster = Cluster::start().await;
    let (admin, name) = (Admin::new(&cluster.client), unique("quota"));
    for entity in [
        QuotaEntity::user(&*name),
        QuotaEntity::client_id(&*name),
        QuotaEntity::user_and_client_id(&*name, QuotaName::Default),
        QuotaEntity::user_and_client_id(QuotaName::Default, &*name),
    ] {
        let limits = async || {
            let mut all = admin.list_quotas().await.unwrap().into_iter();
            all.find(|it| it.entity == entity).map(|it| it.limits)
        };
        admin.set_quotas(&entity, &[(Produce, 1e6), (Request, 12.5)]).await.unwrap();
        let refused = admin.set_quotas(&entity, &[(Request, 1.0), (Fetch, 0.5)]).await;
        assert_eq!(code(refused), Some(ErrorCode::INVALID_REQUEST));
        admin.set_quotas(&entity, &[(Fetch, 2e6)]).await.unwrap();
        admin.delete_quotas(&entity, &[Produce]).await.unwrap();
        let expected = Some(BTreeMap::from([(Fetch, 2e6), (Request, 12.5)]));
        until(async || limits().await == expected).await;

        admin.delete_quotas(&entity, QuotaKind::VALUES).await.unwrap();
        until(async || limits().await.is_none()).await;
    }
}

#[tokio::test]
async fn without_an_authorizer_there_are_no_acls_and_all_is_allowed() {
    let cluster = Cluster::start().await;
    let (admin, name) = (Admin::new(&cluster.client), unique("open"));
    let disabled = Some(ErrorCode::SECURITY_DISABLED);
    assert_eq!(code(admin.list_acls(&AclFilter::all()).await), disabled);
    assert_eq!(code(admin.create_acls(&[Acl::allow("User:a", Read, topic("t"))]).await), disabled);
    assert_eq!(code(admin.delete_acls(&[AclFilter::all()]).await), disabled);

    for (kind, operation) in [(Topic, Write), (Group, Read), (ResourceType::Cluster, Alter)] {
        assert!(admin.authorized_operations(kind, &name).await.unwrap().contains(&operation));
    }
    assert!(admin.describe_topic(&name).await.is_err());
    let untold = admin.authorized_operations(ResourceType::TransactionalId, &name).await;
    assert_eq!(untold.unwrap_err().kind(), ErrorKind::Invalid);
}

#[tokio::test]
async fn filters_choose_the_acls_to_list_and_to_delete() {
    let node = TestNode::start_with(&AS_SUPER_USER);
    let admin = admin_at(node.bootstrap_servers()).await;
    let acls = [
        Acl::allow("User:*", Describe, topic("*")),
        Acl::allow("User:a", Read, ResourcePattern::prefixed(Topic, "ord")),
        Acl::deny("User:b", Write, topic("orders")).host("10.0.0.1"),
        Acl::allow("User:a", Read, ResourcePattern::literal(Group, "orders")),
        Acl::allow("User:b", Alter, ResourcePattern::cluster()),
    ];
    let these = |indexes: &[usize]| Vec::from_iter(indexes.iter().map(|&at| acls[at].clone()));
    admin.create_acls(&acls).await.unwrap();
    let all = AclFilter::all;
    for (filter, expected) in [
        (all(), &[0, 1, 2, 3, 4][..]),
        (all().applying_to(Topic, "orders"), &[0, 1, 2]),
        (all().resource(topic("orders")), &[2]),
        (all().resource(topic("ord")), &[]),
        (all().kind(Group), &[3]),
        (all().principal("User:a"), &[1, 3]),
        (all().host("10.0.0.1"), &[2]),
        (all().operation(Alter), &[4]),
        (all().permission(Permission::Deny), &[2]),
    ] {
        assert_eq!(admin.list_acls(&filter).await.unwrap(), these(expected), "{filter:?}");
    }

    let overlapping = [all().principal("User:a"), acls[3].clone().into(), acls[2].clone().into()];
    assert_eq!(admin.delete_acls(&overlapping).await.unwrap(), these(&[1, 2, 3]));
    assert_eq!(admin.list_acls(&all()).await.unwrap(), these(&[0, 4]));
    let by_name = admin.create_acls(&[acls[0].clone(), acls[2].clone().host("a.example")]).await;
    assert!(by_name.unwrap_err().to_string().contains("Deny Write to User:b from a.example"));
}

#[tokio::test]
async fn more_acls_than_fit_a_request_are_created_and_deleted() {
    let node = TestNode::start_with(&AS_SUPER_USER);
    let admin = admin_at(node.bootstrap_servers()).await;
    let acl = |n| Acl::allow("User:a", Read, topic(&format!("{n:04}")));
    let acls = Vec::from_iter((0..1001).map(acl));
    admin.create_acls(&acls).await.unwrap();
    let each = Vec::from_iter(acls.iter().cloned().map(AclFilter::from));
    assert!(admin.delete_acls(&each).await.unwrap() == acls);
}

#[tokio::test]
async fn a_client_learns_its_own_rights() {
    let node = TestNode::start_with(&[AUTHORIZER, ("allow.everyone.if.no.acl.found", "true")]);
    let admin = admin_at(node.bootstrap_servers()).await;
    let acls = [
        Acl::allow(OURSELVES, Write, topic("ours")),
        Acl::allow(OURSELVES, Delete, ResourcePattern::literal(Group, "ours")),
        Acl::allow("User:other", Read, topic("theirs")),
        Acl::allow("User:other", Read, ResourcePattern::literal(Group, "theirs")),
        Acl::allow(OURSELVES, Describe, ResourcePattern::cluster()),
    ];
    admin.create_acls(&acls).await.unwrap();
    for (kind, name, expected) in [
        (Topic, "ours", &[Write, Describe][..]),
        (Group, "ours", &[Delete, Describe]),
        (Topic, "theirs", &[]),
        (Group, "theirs", &[]),
        (ResourceType::Cluster, "", &[Describe]),
    ] {
        assert_eq!(admin.authorized_operations(kind, name).await.unwrap(), expected, "{kind}");
    }

    let denied = Some(ErrorCode::CLUSTER_AUTHORIZATION_FAILED);
    assert_eq!(admin.list_acls(&AclFilter::all()).await.unwrap().len(), acls.len());
    assert_eq!(admin.list_users().await, Ok(Vec::new()));
    assert_eq!(code(admin.list_quotas().await), denied);
    assert_eq!(code(admin.create_acls(&acls).await), denied);
    assert_eq!(code(admin.delete_acls(&[AclFilter::all()]).await), denied);
    assert_eq!(code(admin.set_password("a", "b").await), denied);
    assert_eq!(code(admin.delete_quotas(&QuotaEntity::user("a"), QuotaKind::VALUES).await), denied);
}

#[tokio::test]
async fn the_initial_user_returns_only_at_a_start_with_no_user() {
    let mut node = TestNode::start_with(&[("initial.user", "root"), ("initial.password", "pw")]);
    let admin = admin_at(node.bootstrap_servers()).await;
    let names =
        async || Vec::from_iter(admin.list_users().await.unwrap().into_iter().map(|it| it.name));
    assert_eq!(names().await, ["root"]);

    admin.set_password("alice", "secret").await.unwrap();
    admin.delete_user("root").await.unwrap();
    node.restart();
    assert_eq!(names().await, ["alice"]);

    admin.delete_user("alice").await.unwrap();
    assert!(names().await.is_empty());
    node.restart();
    assert_eq!(names().await, ["root"]);
}

#[tokio::test]
async fn users_acls_and_quotas_outlive_each_node() {
    let mut nodes = TestCluster::start_with(3, &AS_SUPER_USER);
    let admin = admin_at(&nodes.bootstrap_servers()).await;
    for (round, id) in (1..).zip(nodes.ids()) {
        let name = format!("user-{id}");
        admin.set_password(&name, "secret").await.unwrap();
        admin.create_acls(&[Acl::allow("User:a", Read, topic(&name))]).await.unwrap();
        admin.set_quotas(&QuotaEntity::user(&*name), &[(QuotaKind::Fetch, 1.0)]).await.unwrap();
        nodes.stop(id);
        until(async || {
            admin.list_users().await.unwrap().len() == round
                && admin.list_acls(&AclFilter::all()).await.unwrap().len() == round
                && admin.list_quotas().await.unwrap().len() == round
        })
        .await;
        nodes.restart(id);
    }
}
