//! Who is calling: `Authorization: Basic` and `Bearer`, and whatever checks them.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Extension;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{AppendHeaders, IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{ApiError, Limits};

/// Checks who a caller is. A guarded route's handler gets the result as `Extension<Person>`.
pub trait Login: Send + Sync + 'static {
    /// Whom a handler acts for, and asks for their rights.
    type Person: Clone + Send + Sync + 'static;

    /// Who everybody is if the service asks for no login, and `None` if it asks for one.
    fn anonymous(&self) -> Option<Self::Person>;

    /// `from` is the caller's address. Must not block.
    fn log_in(
        &self,
        credentials: Credentials,
        from: IpAddr,
    ) -> impl Future<Output = Result<Self::Person, LoginError>> + Send;
}

/// What a caller has shown. It has no `Debug`, so that it cannot reach a log.
#[expect(missing_docs, reason = "the names say it all")]
pub enum Credentials {
    Password { user: String, password: String },
    Token(String),
}

/// Why somebody is not logged in.
#[derive(Debug)]
#[non_exhaustive]
pub enum LoginError {
    /// Answered with 401, after a delay. The caller does not learn which part was wrong.
    Refused,
    /// Nothing can check the credentials now, for this reason. Answered with 503, as late.
    Unavailable(String),
}

pub(crate) async fn require<L: Login>(
    State(login): State<Arc<L>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Extension(limits): Extension<Limits>,
    mut request: Request,
    next: Next,
) -> Response {
    // Removed, so that no handler can quote it.
    let header = request.headers_mut().remove(AUTHORIZATION);
    let outcome = match (login.anonymous(), header.as_ref().and_then(Credentials::parse)) {
        (Some(anybody), _) => Ok(anybody),
        (None, Some(credentials)) => login.log_in(credentials, peer.ip()).await,
        (None, None) => {
            return challenge(
                "this needs a login; send `Authorization: Basic` with a user and password, as \
                 `curl -u` does, or `Authorization: Bearer` with a token",
            );
        }
    };
    match outcome {
        Ok(person) => {
            request.extensions_mut().insert(person);
            next.run(request).await
        }
        Err(LoginError::Refused) => {
            tokio::time::sleep(limits.failed_login_delay).await;
            challenge("the login has failed; check the user and password, or get a new token")
        }
        Err(LoginError::Unavailable(cause)) => {
            // Some passwords may still pass, so guessing must be no quicker now.
            tokio::time::sleep(limits.failed_login_delay).await;
            let message = format!("cannot check the login: {cause}");
            ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message).into_response()
        }
    }
}

fn challenge(message: &str) -> Response {
    let schemes = [r#"Basic realm="Moldau", charset="UTF-8""#, r#"Bearer realm="Moldau""#];
    let headers = AppendHeaders(schemes.map(|scheme| (WWW_AUTHENTICATE, scheme)));
    (headers, ApiError::new(StatusCode::UNAUTHORIZED, message)).into_response()
}

impl Credentials {
    fn parse(header: &HeaderValue) -> Option<Self> {
        let (scheme, value) = header.to_str().ok()?.split_once(' ')?;
        match scheme.to_ascii_lowercase().as_str() {
            "bearer" => Some(Self::Token(value.trim().to_owned())),
            "basic" => {
                let text = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
                let (user, password) = text.split_once(':')?;
                Some(Self::Password { user: user.to_owned(), password: password.to_owned() })
            }
            _ => None,
        }
    }
}
