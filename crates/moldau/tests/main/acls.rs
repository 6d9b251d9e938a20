//! ACLs on every request. The admin logs in and is a super user; the user is anonymous.

mod rules;

use std::collections::BTreeSet;
use std::fmt::Debug;

use moldau_auth::acl::Operation::{self, *};
use moldau_auth::acl::ResourceType::{self, *};
use moldau_auth::acl::{CLUSTER, PatternType, Permission};
use moldau_wire::messages::*;
use moldau_wire::{ErrorCode, Request, Uuid};

use self::rules::{GROUP, Rule, TRANSACTION};
use crate::client::Client;
use crate::node::{Node, assert_contains};
use crate::requests::{TOPIC, batch};

type Right = (Operation, ResourceType);

struct Scene {
    node: Node,
    admin: Client,
    user: Client,
}

impl Scene {
    fn new() -> Self {
        let settings = [
            "listeners=PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0",
            "sasl.enabled.mechanisms=PLAIN",
            "authorizer.class.name=standard",
            "initial.user=admin",
            "initial.password=admin-secret",
            "super.users=User:admin",
            "offsets.topic.num.partitions=1",
            "transaction.state.log.num.partitions=1",
        ];
        let mut args = vec!["--ephemeral"];
        args.extend(settings.iter().flat_map(|each| ["--set", each]));
        let node = Node::start(&args);
        let output = node.output();
        let second = output.split("listening on ").nth(2).unwrap();
        let mut admin = Client::connect_to(second.split_whitespace().next().unwrap());
        admin.call(&SaslHandshakeRequest { mechanism: "PLAIN".into() });
        let login = SaslAuthenticateRequest { auth_bytes: "\0admin\0admin-secret".into() };
        assert_eq!(admin.call(&login).error_code, ErrorCode::NONE);
        Self { user: Client::connect(&node), admin, node }
    }

    /// Makes sure that the topic, the group and the transactional id exist.
    fn furnish(&mut self) -> Uuid {
        let Self { node, admin, .. } = self;
        _ = admin.try_create(TOPIC, &[]);
        admin.produce(&batch("a")).unwrap();
        let id = admin.metadata(TOPIC).topic_id;
        node.wait_for("the coordinators", |_| {
            for key_type in [0, 1] {
                let keys = vec![GROUP.into()];
                admin.call(&FindCoordinatorRequest { key_type, keys, ..Default::default() });
            }
            let committed = admin.call(&rules::commit(id)).topics[0].partitions[0].error_code;
            let started = admin.call(&rules::init(Some(TRANSACTION))).error_code;
            // A group with members takes no commit from outside.
            let has_group = [ErrorCode::NONE, ErrorCode::UNKNOWN_MEMBER_ID].contains(&committed);
            (has_group && !started.is_error()).then_some(())
        });
        id
    }

    /// Replaces all ACLs.
    fn set_acls(&mut self, acls: impl IntoIterator<Item = (Permission, Right)>) {
        self.admin.call(&DeleteAclsRequest { filters: vec![rules::any_acl(None)] });
        let creations =
            acls.into_iter().map(|(permission, right)| acl(permission, right)).collect();
        let created = self.admin.call(&CreateAclsRequest { creations }).results;
        assert!(created.iter().all(|it| !it.error_code.is_error()), "{created:?}");
    }

    fn grant(&mut self, rights: &[Right]) {
        self.set_acls(rights.iter().map(|&right| (Permission::Allow, right)));
    }

    /// The audit log's lines about the user's changes.
    fn changes(&self) -> Vec<String> {
        let is_change = |line: &&str| line.contains("changed principal=User:ANONYMOUS");
        self.node.log().lines().filter(is_change).map(str::to_owned).collect()
    }
}

fn name_of(kind: ResourceType) -> &'static str {
    match kind {
        Topic => TOPIC,
        Group => GROUP,
        TransactionalId => TRANSACTION,
        _ => CLUSTER,
    }
}

fn acl(permission: Permission, (operation, kind): Right) -> AclCreation {
    AclCreation {
        resource_type: kind as i8,
        resource_name: name_of(kind).into(),
        pattern_type: PatternType::Literal as i8,
        principal: "User:ANONYMOUS".into(),
        host: "*".into(),
        operation: operation as i8,
        permission: permission as i8,
    }
}

fn denial_of(kind: ResourceType) -> ErrorCode {
    match kind {
        Topic => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
        Group => ErrorCode::GROUP_AUTHORIZATION_FAILED,
        TransactionalId => ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
        _ => ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
    }
}

fn check(rule: &Rule, scene: &mut Scene, all: &[Rule]) {
    let Rule { api, needs, .. } = rule;
    let topic_id = scene.furnish();
    let earlier_changes = scene.changes().len();
    for &(operation, kind) in *needs {
        // All else is allowed on this resource, but for what another rule would accept in its place.
        let rivals = all.iter().filter(|it| it.api.key == api.key).flat_map(|it| it.needs);
        let denied = rivals.filter(|it| it.1 == kind).map(|&right| (Permission::Deny, right));
        let allowed = needs
            .iter()
            .chain([&(All, kind)])
            .map(|&it| (Permission::Allow, it))
            .collect::<Vec<_>>();
        scene.set_acls(denied.chain(allowed));
        for version in rule.versions.clone() {
            let reply = (rule.call)(&mut scene.user, version, topic_id);
            let is_denied = match rule.lists {
                Some(name) => !reply.contains(name) && !reply.contains("AUTHORIZATION"),
                None => reply.contains(&denial_of(rule.denied_as.unwrap_or(kind)).to_string()),
            };
            assert!(is_denied, "{} v{version} without {operation} on {kind}: {reply}", api.name);
        }
    }
    assert_eq!(scene.changes()[earlier_changes..], [""; 0], "{}", api.name);

    scene.grant(needs);
    for version in rule.versions.clone() {
        let reply = (rule.call)(&mut scene.user, version, topic_id);
        // That a new topic's settings are hidden is no refusal.
        let is_allowed =
            !reply.replace("config_error_code: TOPIC_AUTHORIZATION", "").contains("AUTHORIZATION")
                && rule.lists.is_none_or(|name| reply.contains(name));
        assert!(is_allowed, "{} v{version} with {needs:?}: {reply}", api.name);
    }
    let changes = scene.changes()[earlier_changes..].join("\n");
    match rule.audited {
        Some(change) => assert_contains(&changes, change),
        None => assert_eq!(changes, "", "{}", api.name),
    }
}

/// Sends an empty request of each advertised API that is for nodes alone.
struct AsNode<'a>(&'a Node, &'a BTreeSet<(i16, i16)>);

impl ApiVisitor for AsNode<'_> {
    fn visit<R: Request + PartialEq + Debug + Default>(&mut self) {
        if R::API.key >= FIRST_NODE_KEY && self.1.contains(&(R::API.key, 0)) {
            let mut client = Client::connect(self.0);
            client.send(&R::default());
            client.assert_closed();
        }
    }
}

#[test]
fn every_request_is_denied_without_its_rights_and_allowed_with_them() {
    let (mut scene, rules) = (Scene::new(), rules::all());
    let mut unruled = BTreeSet::new();
    for api in scene.user.call_at(0, &ApiVersionsRequest::default()).api_keys {
        let declared = APIS.iter().find(|it| it.key == api.api_key).unwrap();
        unruled.extend(declared.versions.clone().map(|version| (api.api_key, version)));
    }

    scene.set_acls([
        (Permission::Allow, (All, Cluster)),
        (Permission::Deny, (ClusterAction, Cluster)),
    ]);
    visit_apis(&mut AsNode(&scene.node, &unruled));
    scene.grant(&[(ClusterAction, Cluster)]);
    assert_eq!(scene.user.call(&FindQuorumRequest {}).node_id, 1);
    assert!(unruled.contains(&(FindQuorumRequest::API.key, 0)));

    unruled.retain(|&(key, version)| {
        key < FIRST_NODE_KEY
            && !rules.iter().any(|it| it.api.key == key && it.versions.contains(&version))
    });
    assert!(unruled.is_empty(), "add rules for these keys and versions: {unruled:?}");
    for rule in &rules {
        check(rule, &mut scene, &rules);
    }
    assert!(!scene.node.log().contains("admin-secret"));
}

#[test]
fn a_request_for_the_controller_is_carried_out_as_far_as_it_is_allowed() {
    let mut scene = Scene::new();
    scene.grant(&[(Create, Topic)]);
    let created = scene.user.call(&rules::create(&["other", TOPIC])).topics;
    let outcome = |it: &CreatedTopic| (it.name.clone(), it.error_code, it.topic_config_error_code);
    let (none, denied) = (ErrorCode::NONE, denial_of(Topic));
    assert_eq!(
        Vec::from_iter(created.iter().map(outcome)),
        [(TOPIC.into(), none, denied), ("other".into(), denied, none)]
    );
    assert_eq!(created[0].configs, Some(Vec::new()));
    let all = scene.admin.call(&MetadataRequest { topics: None, ..Default::default() }).topics;
    assert_eq!(Vec::from_iter(all.iter().map(|it| it.name.as_deref())), [Some(TOPIC)]);
    assert_contains(&scene.node.log(), "operation=Create resource_type=Topic resource=other");
}

#[test]
fn a_topics_id_does_not_reveal_its_name() {
    let mut scene = Scene::new();
    let topic_id = scene.furnish();
    let topics = Some(vec![MetadataRequestTopic { topic_id, name: None }]);
    let found = scene.user.call(&MetadataRequest { topics, ..Default::default() });
    let topics = vec![TopicToDelete { name: None, topic_id }];
    let deletion = DeleteTopicsRequest { topics, timeout_ms: 60_000, ..Default::default() };
    for reply in [format!("{found:?}"), format!("{:?}", scene.user.call(&deletion))] {
        assert!(reply.contains("TOPIC_AUTHORIZATION_FAILED") && !reply.contains(TOPIC), "{reply}");
    }
    scene.grant(&[(Describe, Topic)]);
    let refused = scene.user.call(&deletion).topics.remove(0);
    assert_eq!((refused.name.as_deref(), refused.error_code), (Some(TOPIC), denial_of(Topic)));
}

#[test]
fn asking_for_a_topic_creates_it_only_with_the_right_to() {
    let mut scene = Scene::new();
    scene.grant(&[(Write, Topic)]);
    assert_eq!(scene.user.metadata(TOPIC).error_code, denial_of(Topic));
    assert_eq!(scene.user.metadata(TOPIC).error_code, denial_of(Topic));
    scene.grant(&[(Write, Topic), (Create, Topic)]);
    assert_eq!(scene.user.metadata(TOPIC).error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    scene.node.wait_for("the topic", |_| scene.user.metadata(TOPIC).partitions.pop());
    assert_contains(&scene.changes().concat(), "created topic orders on demand");
}

#[test]
fn a_pattern_hands_out_only_topics_that_the_member_may_describe() {
    let mut scene = Scene::new();
    let topic_id = scene.furnish();
    scene.admin.create("other", &[]);
    scene.grant(&[(Read, Group), (Describe, Topic)]);
    let join =
        ConsumerGroupHeartbeatRequest { subscribed_regex: Some(".*".into()), ..rules::join(&[]) };
    let assigned = scene.user.call(&join).assignment.unwrap().topics;
    assert_eq!(assigned, [TopicIdIndexes { topic_id, partitions: vec![0] }]);

    let join = ConsumerGroupHeartbeatRequest { group_id: "admins".into(), ..join };
    assert_eq!(scene.admin.call(&join).assignment.unwrap().topics.len(), 4);
}
