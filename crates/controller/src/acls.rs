//! CreateAcls, DeleteAcls and DescribeAcls. Each ACL and each filter fails independently.

use std::collections::BTreeSet;
use std::net::IpAddr;

use moldau_auth::acl::{Acl, CLUSTER, Operation, PatternType, Permission, ResourceType, WILDCARD};
use moldau_metadata::{Image, MetadataRecord};
use moldau_wire::messages::*;

use crate::acl_filter::AclFilter;
use crate::limits::{MAX_ACL_FILTERS, MAX_ACLS, MAX_CHANGES_PER_REQUEST};
use crate::limits::{check_change_count, check_name_size, check_room};
use crate::refusal::{error_fields, refuse};
use crate::{Proposal, Refusable, Refusal};

/// Creating an ACL that exists succeeds.
pub fn create_acls(image: &Image, request: &CreateAclsRequest) -> Proposal<CreateAclsResponse> {
    if let Err(refusal) = check_change_count(request.creations.len(), "ACLs") {
        return Proposal::unchanged(request.refuse(&refusal));
    }
    let mut added = BTreeSet::new();
    let mut add = |creation| {
        let acl = parse(creation)?;
        if !image.acls().contains(&acl) && !added.contains(&acl) {
            check_room(image.acls().len() + added.len(), MAX_ACLS, "ACLs")?;
            added.insert(acl);
        }
        Ok(())
    };
    let results = request.creations.iter().map(|creation| {
        let (error_code, error_message) = error_fields(add(creation));
        CreatedAcl { error_code, error_message }
    });
    let reply = CreateAclsResponse { results: results.collect(), ..Default::default() };
    Proposal { records: added.into_iter().map(MetadataRecord::AddAcl).collect(), reply }
}

/// An ACL is reported under each filter that matches it.
pub fn delete_acls(image: &Image, request: &DeleteAclsRequest) -> Proposal<DeleteAclsResponse> {
    if let Err(refusal) = check_filter_count(request.filters.len()) {
        return Proposal::unchanged(request.refuse(&refusal));
    }
    let (mut removed, mut reported) = (BTreeSet::new(), 0);
    let mut remove = |filter| {
        let matches = AclFilter::parse(filter)?.select(image.acls());
        if reported + matches.len() > MAX_CHANGES_PER_REQUEST {
            refuse!(
                INVALID_REQUEST,
                "one request may delete {MAX_CHANGES_PER_REQUEST} ACLs, and this filter makes it \
                 {}; delete them in parts, with narrower filters",
                reported + matches.len()
            );
        }
        reported += matches.len();
        removed.extend(matches.iter().copied());
        Ok(matches)
    };
    let results = request.filters.iter().map(|filter| {
        let outcome = remove(filter);
        let acls = outcome.iter().flatten().copied().map(deleted).collect();
        let (error_code, error_message) = error_fields(outcome.map(drop));
        DeletedAcls { error_code, error_message, acls }
    });
    let reply = DeleteAclsResponse { results: results.collect(), ..Default::default() };
    let records = removed.into_iter().cloned().map(MetadataRecord::RemoveAcl).collect();
    Proposal { records, reply }
}

/// A filter with a word that we do not know matches nothing, as in Kafka.
pub fn describe_acls(image: &Image, request: &DescribeAclsRequest) -> DescribeAclsResponse {
    let matches = AclFilter::parse(request).map(|filter| filter.select(image.acls()));
    let matches = matches.unwrap_or_default();
    let by_resource = matches.chunk_by(|a, b| {
        (a.resource_type, a.pattern_type, &a.name) == (b.resource_type, b.pattern_type, &b.name)
    });
    let entry = |acl: &&Acl| AclEntry {
        principal: acl.principal.clone(),
        host: acl.host.clone(),
        operation: acl.operation as i8,
        permission: acl.permission as i8,
    };
    let resources = by_resource.map(|acls| ResourceAcls {
        resource_type: acls[0].resource_type as i8,
        resource_name: acls[0].name.clone(),
        pattern_type: acls[0].pattern_type as i8,
        acls: acls.iter().map(entry).collect(),
    });
    DescribeAclsResponse { resources: resources.collect(), ..Default::default() }
}

fn check_filter_count(count: usize) -> Result<(), Refusal> {
    if count > MAX_ACL_FILTERS {
        refuse!(
            POLICY_VIOLATION,
            "one request may have {MAX_ACL_FILTERS} filters, and this one has {count}; send several"
        );
    }
    Ok(())
}

fn parse(creation: &AclCreation) -> Result<Acl, Refusal> {
    let acl = Acl {
        resource_type: word("resource type", creation.resource_type, ResourceType::from_code)?,
        pattern_type: word("pattern type", creation.pattern_type, PatternType::from_code)?,
        name: creation.resource_name.clone(),
        principal: creation.principal.clone(),
        host: creation.host.clone(),
        operation: word("operation", creation.operation, Operation::from_code)?,
        permission: word("permission", creation.permission, Permission::from_code)?,
    };
    let Acl { name, principal, host, .. } = &acl;
    check_name_size("a resource's name", name)?;
    check_name_size("a principal", principal)?;
    if name.is_empty() {
        refuse!(INVALID_REQUEST, "the resource's name is empty; write `{WILDCARD}` for all");
    }
    if acl.resource_type == ResourceType::Cluster && name != CLUSTER {
        refuse!(INVALID_REQUEST, "the cluster's name in an ACL is `{CLUSTER}`, not `{name}`");
    }
    if !principal.contains(':') {
        refuse!(INVALID_REQUEST, "the principal `{principal}` has no type; write `User:NAME`");
    }
    // Kafka stores a host name too, and then never matches it: a denial that does nothing.
    if host != WILDCARD && host.parse::<IpAddr>().is_err() {
        refuse!(
            INVALID_REQUEST,
            "the host `{host:.64}` would match no client; give one IP address, or `{WILDCARD}` for \
             all, since names and address ranges are not supported"
        );
    }
    Ok(acl)
}

pub(crate) fn word<T>(what: &str, code: i8, parse: fn(i8) -> Option<T>) -> Result<T, Refusal> {
    match parse(code) {
        Some(word) => Ok(word),
        None => {
            refuse!(INVALID_REQUEST, "no ACL has the {what} with the code {code}; name another")
        }
    }
}

fn deleted(acl: &Acl) -> DeletedAcl {
    DeletedAcl {
        resource_type: acl.resource_type as i8,
        resource_name: acl.name.clone(),
        pattern_type: acl.pattern_type as i8,
        principal: acl.principal.clone(),
        host: acl.host.clone(),
        operation: acl.operation as i8,
        permission: acl.permission as i8,
        ..Default::default()
    }
}
