//! Who has sent and fetched how much.

use crate::{ErrorCode, wire_structs};

wire_structs! {
    pub struct DescribeTrafficRequest {}
    pub struct DescribeTrafficResponse {
        error_code: ErrorCode,
    }
}
