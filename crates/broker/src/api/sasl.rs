//! SaslHandshake and SaslAuthenticate: the envelopes of a login.

use moldau_wire::messages::{
    SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest, SaslHandshakeResponse,
};

use super::{Context, Handler};
use crate::login;

impl Handler for SaslHandshakeRequest {
    async fn handle(self, cx: &mut Context) -> SaslHandshakeResponse {
        let (error_code, mechanisms) = login::choose(cx, &self.mechanism).await;
        SaslHandshakeResponse { error_code, mechanisms }
    }
}

impl Handler for SaslAuthenticateRequest {
    async fn handle(self, cx: &mut Context) -> SaslAuthenticateResponse {
        match login::answer(cx, &self.auth_bytes).await {
            Ok((message, lifetime_ms)) => SaslAuthenticateResponse {
                auth_bytes: message.into(),
                session_lifetime_ms: lifetime_ms.unwrap_or(0),
                ..Default::default()
            },
            Err((error_code, cause)) => SaslAuthenticateResponse {
                error_code,
                error_message: Some(cause),
                ..Default::default()
            },
        }
    }
}
