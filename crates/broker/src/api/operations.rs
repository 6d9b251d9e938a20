//! The operations that a caller may perform on a resource, as the bits that replies carry.

use moldau_auth::acl::Operation::{self, *};
use moldau_auth::acl::{CLUSTER, ResourceType};
use moldau_wire::messages::OPERATIONS_NOT_REQUESTED;

use super::Context;

pub(super) fn on_topic(cx: &Context, name: &str) -> i32 {
    let all = [Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs];
    allowed(cx, &all, ResourceType::Topic, name)
}

pub(super) fn on_group(cx: &Context, id: &str) -> i32 {
    allowed(cx, &[Read, Delete, Describe, DescribeConfigs, AlterConfigs], ResourceType::Group, id)
}

/// A caller that may not describe the cluster is told of none.
pub(super) fn on_cluster(cx: &Context, is_asked: bool) -> i32 {
    let all =
        [Create, Alter, Describe, ClusterAction, DescribeConfigs, AlterConfigs, IdempotentWrite];
    match is_asked {
        true if cx.may_on_cluster(Describe) => allowed(cx, &all, ResourceType::Cluster, CLUSTER),
        true => 0,
        false => OPERATIONS_NOT_REQUESTED,
    }
}

fn allowed(cx: &Context, among: &[Operation], kind: ResourceType, name: &str) -> i32 {
    let allowed = among.iter().filter(|&&operation| cx.may(operation, kind, name));
    allowed.fold(0, |bits, &operation| bits | 1 << operation as i8)
}
