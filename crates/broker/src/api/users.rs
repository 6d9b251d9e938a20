//! DescribeUserScramCredentials and AlterUserScramCredentials.

use moldau_wire::messages::*;

use super::{Context, Handler};

impl Handler for DescribeUserScramCredentialsRequest {
    async fn handle(self, _: &mut Context) -> Self::Response {
        Default::default()
    }
}

impl Handler for AlterUserScramCredentialsRequest {
    async fn handle(self, _: &mut Context) -> Self::Response {
        Default::default()
    }
}
