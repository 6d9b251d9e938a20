//! Creating, finding and deleting ACLs.

use moldau_auth::acl::{Operation, PatternType, Permission, ResourceType};
use moldau_controller::{self as controller, MAX_ACL_FILTERS, MAX_ACLS};
use moldau_controller::{MAX_CHANGES_PER_REQUEST, MAX_NAME_BYTES};
use moldau_wire::ErrorCode;
use moldau_wire::messages::*;

use crate::cluster::Cluster;

const ANY: i8 = 1;
const MATCH: i8 = 2;
const LITERAL: i8 = PatternType::Literal as i8;
const PREFIXED: i8 = PatternType::Prefixed as i8;

fn acl(pattern_type: i8, name: &str) -> AclCreation {
    AclCreation {
        resource_type: ResourceType::Topic as i8,
        resource_name: name.into(),
        pattern_type,
        principal: "User:a".into(),
        host: "*".into(),
        operation: Operation::Read as i8,
        permission: Permission::Allow as i8,
    }
}

fn filter(pattern_type: i8, name: Option<&str>) -> DescribeAclsRequest {
    DescribeAclsRequest {
        resource_type: ANY,
        resource_name: name.map(Into::into),
        pattern_type,
        principal: None,
        host: None,
        operation: ANY,
        permission: ANY,
    }
}

fn create(cluster: &mut Cluster, creations: &[AclCreation]) -> Vec<ErrorCode> {
    let request = CreateAclsRequest { creations: creations.to_vec() };
    let reply = cluster.commit(controller::create_acls(&cluster.image, &request));
    reply.results.iter().map(|it| it.error_code).collect()
}

/// Each filter's code, and how many ACLs it matched.
fn delete(cluster: &mut Cluster, filters: &[DescribeAclsRequest]) -> Vec<(ErrorCode, usize)> {
    let request = DeleteAclsRequest { filters: filters.to_vec() };
    let reply = cluster.commit(controller::delete_acls(&cluster.image, &request));
    reply.results.iter().map(|it| (it.error_code, it.acls.len())).collect()
}

/// The name in each ACL that is found. A prefix ends in `…`.
fn found(cluster: &Cluster, filter: &DescribeAclsRequest) -> String {
    let resources = controller::describe_acls(&cluster.image, filter).resources;
    let names = resources.iter().flat_map(|it| {
        let mark = if it.pattern_type == PREFIXED { "…" } else { "" };
        it.acls.iter().map(move |_| format!("{}{mark}", it.resource_name))
    });
    Vec::from_iter(names).join(" ")
}

#[test]
fn an_acl_is_recorded_once() {
    let mut cluster = Cluster::of(1);
    assert_eq!(create(&mut cluster, &[acl(LITERAL, "t"), acl(LITERAL, "t")]), [ErrorCode::NONE; 2]);
    let batches = cluster.log.len();
    assert_eq!(create(&mut cluster, &[acl(LITERAL, "t")]), [ErrorCode::NONE]);
    assert_eq!((cluster.image.acls().len(), cluster.log.len()), (1, batches));
}

#[test]
fn a_bad_acl_fails_alone() {
    let good = || acl(LITERAL, "t");
    let long = "x:".repeat(MAX_NAME_BYTES / 2) + "x";
    let invalid = [
        AclCreation { resource_type: ANY, ..good() },
        AclCreation { resource_type: ResourceType::Cluster as i8, ..good() },
        AclCreation { operation: ANY, ..good() },
        AclCreation { permission: 99, ..good() },
        AclCreation { principal: "a".into(), ..good() },
        AclCreation { host: String::new(), ..good() },
        AclCreation { host: "a.example".into(), ..good() },
        AclCreation { host: "10.0.0.0/8".into(), ..good() },
        acl(MATCH, "t"),
        acl(LITERAL, ""),
    ];
    let too_long = [acl(LITERAL, &long), AclCreation { principal: long, ..good() }];
    let invalid = invalid.map(|it| (it, ErrorCode::INVALID_REQUEST)).into_iter();
    for (bad, code) in invalid.chain(too_long.map(|it| (it, ErrorCode::POLICY_VIOLATION))) {
        let mut cluster = Cluster::of(1);
        let from_ipv6 = AclCreation { host: "0:0:0:0:0:0:0:1".into(), ..good() };
        let codes = create(&mut cluster, &[bad.clone(), from_ipv6]);
        assert_eq!(
            (codes, cluster.image.acls().len()),
            (vec![code, ErrorCode::NONE], 1),
            "{bad:?}"
        );
    }
}

#[test]
fn a_name_is_compared_or_matched_as_the_pattern_type_says() {
    let mut cluster = Cluster::of(1);
    create(&mut cluster, &["*", "a", "ab", "abc"].map(|name| acl(LITERAL, name)));
    create(&mut cluster, &["*", "a", "ab", "abc"].map(|name| acl(PREFIXED, name)));
    for (pattern_type, name, expected) in [
        (LITERAL, Some("ab"), "ab"),
        (PREFIXED, Some("ab"), "ab…"),
        (ANY, Some("ab"), "ab ab…"),
        (MATCH, Some("ab"), "* ab a… ab…"),
        (MATCH, Some("z"), "*"),
        (MATCH, Some("*"), "* *…"),
        (LITERAL, Some("*"), "*"),
        (ANY, Some(""), ""),
        (PREFIXED, None, "*… a… ab… abc…"),
        (MATCH, None, "* a ab abc *… a… ab… abc…"),
        (99, None, ""),
    ] {
        assert_eq!(found(&cluster, &filter(pattern_type, name)), expected, "{pattern_type}");
    }
}

#[test]
fn the_other_fields_of_a_filter_are_compared_as_they_stand() {
    let mut cluster = Cluster::of(1);
    let (group, all, deny) =
        (ResourceType::Group as i8, Operation::All as i8, Permission::Deny as i8);
    let acls = [
        AclCreation { resource_type: group, ..acl(LITERAL, "group") },
        AclCreation { principal: "User:*".into(), ..acl(LITERAL, "everybody") },
        AclCreation { host: "10.0.0.1".into(), ..acl(LITERAL, "host") },
        AclCreation { operation: all, ..acl(LITERAL, "all") },
        AclCreation { permission: deny, ..acl(LITERAL, "deny") },
    ];
    create(&mut cluster, &acls);
    let any = || filter(ANY, None);
    for (filter, expected) in [
        (DescribeAclsRequest { resource_type: group, ..any() }, "group"),
        (DescribeAclsRequest { principal: Some("User:*".into()), ..any() }, "everybody"),
        (DescribeAclsRequest { host: Some("10.0.0.1".into()), ..any() }, "host"),
        (DescribeAclsRequest { operation: all, ..any() }, "all"),
        (DescribeAclsRequest { permission: deny, ..any() }, "deny"),
    ] {
        assert_eq!(found(&cluster, &filter), expected);
    }
}

#[test]
fn each_filter_reports_what_it_deletes() {
    let mut cluster = Cluster::of(1);
    create(&mut cluster, &[acl(LITERAL, "a"), acl(PREFIXED, "a"), acl(LITERAL, "b")]);
    let unknown = DescribeAclsRequest { operation: 99, ..filter(ANY, None) };
    let filters = [filter(ANY, Some("a")), unknown, filter(PREFIXED, None), filter(ANY, Some("z"))];
    let (none, invalid) = (ErrorCode::NONE, ErrorCode::INVALID_REQUEST);
    assert_eq!(delete(&mut cluster, &filters), [(none, 2), (invalid, 0), (none, 1), (none, 0)]);
    assert_eq!(found(&cluster, &filter(ANY, None)), "b");
}

#[test]
fn requests_and_the_cluster_have_limits() {
    let mut cluster = Cluster::of(1);
    let acls = Vec::from_iter((0..=MAX_ACLS).map(|n| acl(LITERAL, &n.to_string())));
    let (none, violation) = (ErrorCode::NONE, ErrorCode::POLICY_VIOLATION);
    assert!(
        create(&mut cluster, &acls[..=MAX_CHANGES_PER_REQUEST]).iter().all(|&it| it == violation)
    );
    for part in acls[2..].chunks(MAX_CHANGES_PER_REQUEST) {
        assert!(create(&mut cluster, part).iter().all(|&code| code == none));
    }
    assert_eq!(create(&mut cluster, &acls[..3]), [none, violation, none]);

    assert_eq!(delete(&mut cluster, &[filter(ANY, None)]), [(ErrorCode::INVALID_REQUEST, 0)]);
    let too_many = vec![filter(ANY, Some("7")); MAX_ACL_FILTERS + 1];
    assert_eq!(delete(&mut cluster, &too_many)[0], (violation, 0));
    assert_eq!(cluster.image.acls().len(), MAX_ACLS);
}
