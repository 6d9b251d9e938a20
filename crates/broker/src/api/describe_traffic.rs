//! DescribeTraffic.

use moldau_wire::messages::*;

use super::{Context, Handler};

impl Handler for DescribeTrafficRequest {
    async fn handle(self, _: &mut Context) -> Self::Response {
        Default::default()
    }
}
