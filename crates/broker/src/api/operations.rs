//! The operations that a client may perform on a resource. Without ACLs, all that apply to it.

use moldau_wire::messages::OPERATIONS_NOT_REQUESTED;

const READ: i32 = 1 << 3;
const WRITE: i32 = 1 << 4;
const CREATE: i32 = 1 << 5;
const DELETE: i32 = 1 << 6;
const ALTER: i32 = 1 << 7;
const DESCRIBE: i32 = 1 << 8;
const CLUSTER_ACTION: i32 = 1 << 9;
const CONFIGS: i32 = 1 << 10 | 1 << 11;
const IDEMPOTENT_WRITE: i32 = 1 << 12;

pub(super) const ON_TOPIC: i32 = READ | WRITE | CREATE | DELETE | ALTER | DESCRIBE | CONFIGS;
pub(super) const ON_GROUP: i32 = READ | DELETE | DESCRIBE | CONFIGS;
pub(super) const ON_CLUSTER: i32 =
    CREATE | ALTER | DESCRIBE | CLUSTER_ACTION | CONFIGS | IDEMPOTENT_WRITE;

pub(super) fn if_asked(asked: bool, operations: i32) -> i32 {
    if asked { operations } else { OPERATIONS_NOT_REQUESTED }
}
