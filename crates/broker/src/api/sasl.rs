//! SaslHandshake and SaslAuthenticate.

use moldau_wire::messages::*;

use super::{Context, Handler};

impl Handler for SaslHandshakeRequest {
    async fn handle(self, _: &mut Context) -> Self::Response {
        Default::default()
    }
}

impl Handler for SaslAuthenticateRequest {
    async fn handle(self, _: &mut Context) -> Self::Response {
        Default::default()
    }
}
