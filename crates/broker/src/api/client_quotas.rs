//! DescribeClientQuotas and AlterClientQuotas.

use moldau_wire::messages::*;

use super::{Context, Handler};

impl Handler for DescribeClientQuotasRequest {
    async fn handle(self, _: &mut Context) -> Self::Response {
        Default::default()
    }
}

impl Handler for AlterClientQuotasRequest {
    async fn handle(self, _: &mut Context) -> Self::Response {
        Default::default()
    }
}
