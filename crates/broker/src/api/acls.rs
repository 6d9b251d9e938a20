//! DescribeAcls, CreateAcls and DeleteAcls.

use moldau_wire::messages::*;

use super::{Context, Handler};

impl Handler for DescribeAclsRequest {
    async fn handle(self, _: &mut Context) -> Self::Response {
        Default::default()
    }
}

impl Handler for CreateAclsRequest {
    async fn handle(self, _: &mut Context) -> Self::Response {
        Default::default()
    }
}

impl Handler for DeleteAclsRequest {
    async fn handle(self, _: &mut Context) -> Self::Response {
        Default::default()
    }
}
