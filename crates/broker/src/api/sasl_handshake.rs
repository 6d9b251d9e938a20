//! SaslHandshake: tells a client that is set up for SASL that this listener has none.

use moldau_wire::ErrorCode;
use moldau_wire::messages::{SaslHandshakeRequest, SaslHandshakeResponse};

use super::{Context, Handler};

impl Handler for SaslHandshakeRequest {
    async fn handle(self, _: &mut Context) -> SaslHandshakeResponse {
        SaslHandshakeResponse { error_code: ErrorCode::ILLEGAL_SASL_STATE, mechanisms: Vec::new() }
    }
}
