//! One connection's SASL login, message by message.

use moldau_auth::Principal;
use moldau_auth::sasl::{Mechanism, SaslError, ScramServer, bearer, check_acts_for_self, plain};
use moldau_net::oauth::CheckError;
use moldau_wire::ErrorCode;

use super::RESERVED;
use super::gate::{Gate, Offer};
use crate::api::Context;
use crate::clock::{millis, now_ms, uptime_ms};
use crate::metrics::Incident;

pub(crate) struct Login {
    stage: Stage,
    /// Of the last login that succeeded.
    mechanism: Option<Mechanism>,
    /// In uptime.
    ends_at_ms: Option<i64>,
    /// After SaslHandshake v0, the messages come as frames of their own.
    is_bare: bool,
}

enum Stage {
    Awaited,
    Chosen(Offer),
    Challenged(Offer, Box<ScramServer>),
    /// The client has been told that its token is bad, and has yet to acknowledge that.
    Refusing(String),
    Done,
    Failed,
    /// Clients take a refusal as final, so where a later try may succeed they get no answer.
    Undecided,
}

enum Progress {
    Continue(Stage, Vec<u8>),
    Proven { offer: Offer, user: String, reply: Vec<u8>, valid_for_ms: Option<i64> },
    Failed(String),
    Undecided,
}

/// The server's next message, and how long the session lasts if that completes the login.
type Answer = (Vec<u8>, Option<i64>);

impl Login {
    pub(crate) fn at(gate: &Gate) -> Self {
        let stage = if gate.has_sasl() { Stage::Awaited } else { Stage::Done };
        Self { stage, mechanism: None, ends_at_ms: None, is_bare: false }
    }

    pub(crate) fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Done)
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.stage, Stage::Failed)
    }

    pub(crate) fn is_undecided(&self) -> bool {
        matches!(self.stage, Stage::Undecided)
    }

    pub(crate) fn has_expired(&self) -> bool {
        self.ends_at_ms.is_some_and(|end| uptime_ms() > end)
    }

    pub(crate) fn expects_bare_message(&self) -> bool {
        self.is_bare && !self.is_done()
    }
}

/// Starts a login, or a repeated one. Returns the mechanisms that the listener offers.
pub(crate) async fn choose(cx: &mut Context, name: &str) -> (ErrorCode, Vec<String>) {
    if !cx.gate.has_sasl() {
        return (ErrorCode::ILLEGAL_SASL_STATE, Vec::new());
    }
    let offered = Vec::from_iter(cx.gate.offers.iter().map(|it| it.mechanism.to_string()));
    let (code, cause) = match cx.gate.offers.iter().find(|it| it.mechanism.name() == name) {
        _ if !matches!(cx.login.stage, Stage::Awaited | Stage::Done) => {
            (ErrorCode::ILLEGAL_SASL_STATE, "it has started a login inside another".to_owned())
        }
        None => (
            ErrorCode::UNSUPPORTED_SASL_MECHANISM,
            format!("the mechanism {name:?} is not offered"),
        ),
        Some(&offer) => {
            (cx.login.stage, cx.login.is_bare) = (Stage::Chosen(offer), cx.version == 0);
            return (ErrorCode::NONE, offered);
        }
    };
    fail(cx, &cause).await;
    (code, offered)
}

/// An error comes with words for the client.
pub(crate) async fn answer(
    cx: &mut Context,
    message: &[u8],
) -> Result<Answer, (ErrorCode, String)> {
    let progress = match std::mem::replace(&mut cx.login.stage, Stage::Failed) {
        Stage::Chosen(offer) => open(cx, offer, message).await.unwrap_or_else(Progress::from),
        Stage::Challenged(offer, server) => match server.finish(message) {
            Ok(reply) => {
                Progress::Proven { offer, user: server.user().into(), reply, valid_for_ms: None }
            }
            Err(error) => Progress::refused(server.user(), &error),
        },
        Stage::Refusing(cause) => Progress::Failed(cause),
        stage => {
            cx.login.stage = if matches!(stage, Stage::Done) { stage } else { Stage::Failed };
            let cause = "no login is under way; one starts with SaslHandshake, on a SASL listener";
            return Err((ErrorCode::ILLEGAL_SASL_STATE, cause.into()));
        }
    };
    let cause = match progress {
        Progress::Continue(stage, reply) => {
            cx.login.stage = stage;
            return Ok((reply, None));
        }
        Progress::Proven { offer, user, reply, valid_for_ms } => {
            match accept(cx, offer, &user, valid_for_ms) {
                Ok(lifetime_ms) => return Ok((reply, lifetime_ms)),
                Err(cause) => cause.to_owned(),
            }
        }
        // A node that is starting does not know its users yet.
        Progress::Failed(cause) if *cx.node.is_serving.borrow() => cause,
        Progress::Failed(cause) => {
            fail(cx, &format!("{cause}, or the node has not read its users yet")).await;
            cx.login.stage = Stage::Undecided;
            return Ok(Answer::default());
        }
        Progress::Undecided => {
            cx.login.stage = Stage::Undecided;
            return Ok(Answer::default());
        }
    };
    fail(cx, &cause).await;
    Err((ErrorCode::SASL_AUTHENTICATION_FAILED, format!("Authentication failed: {cause}")))
}

async fn open(cx: &Context, offer: Offer, message: &[u8]) -> Result<Progress, SaslError> {
    let Context { node, gate, .. } = cx;
    let proven = |user, valid_for_ms| Progress::Proven { offer, user, reply: vec![], valid_for_ms };
    Ok(match (offer.mechanism, &gate.tokens) {
        (Mechanism::Scram(hash), _) => {
            let credential_of = |user: &str| gate.users.credential(node, user, hash);
            let (server, challenge) = ScramServer::start(hash, message, credential_of)?;
            Progress::Continue(Stage::Challenged(offer, server.into()), challenge)
        }
        (Mechanism::OAuthBearer, Some(tokens)) => {
            let (acts_for, token) = bearer::parse(message)?;
            match tokens.check(token, now_ms()).await {
                Ok(token) => {
                    check_acts_for_self(&acts_for, &token.subject)?;
                    proven(token.subject, Some(token.expires_at_ms - now_ms()))
                }
                Err(CheckError::Refused(cause)) => {
                    Progress::Continue(Stage::Refusing(cause.to_string()), bearer::REFUSAL.into())
                }
                Err(_) => Progress::Undecided,
            }
        }
        _ => {
            let (user, password) = plain::parse(message)?;
            let is_right = match gate.users.has_configured(user, password) {
                Some(is_right) => is_right,
                None => node.has_stored_password(user, password).await,
            };
            match is_right {
                true => proven(user.to_owned(), None),
                false => Progress::refused(user, &SaslError::WrongCredentials),
            }
        }
    })
}

fn accept(
    cx: &mut Context,
    Offer { mechanism, max_lifetime_ms }: Offer,
    user: &str,
    valid_for_ms: Option<i64>,
) -> Result<Option<i64>, &'static str> {
    let is_own = mechanism != Mechanism::OAuthBearer && cx.gate.is_own(&Principal::user(user));
    if !is_own && cx.node.is_reserved(user) {
        return Err(RESERVED);
    }
    match cx.login.mechanism.replace(mechanism) {
        None => cx.log_in_as(Principal::user(user), mechanism.name()),
        Some(earlier) if earlier == mechanism && cx.caller.principal.name() == user => {}
        Some(_) => return Err("a repeated login must keep its user and its mechanism"),
    }
    // Java's client counts it in nanoseconds, which must not overflow.
    let lifetime_ms = max_lifetime_ms.into_iter().chain(valid_for_ms).min();
    let lifetime_ms = lifetime_ms.map(|ms| ms.clamp(1, i32::MAX.into()));
    (cx.login.stage, cx.login.ends_at_ms) = (Stage::Done, lifetime_ms.map(|ms| uptime_ms() + ms));
    Ok(lifetime_ms)
}

async fn fail(cx: &mut Context, cause: &str) {
    cx.login.stage = Stage::Failed;
    cx.node.audit.failed_login(cx.caller.host, &cx.listener, cause);
    cx.node.metrics.count(Incident::FailedLogin);
    let delay_ms = cx.node.view.load().settings.access().connection_failed_authentication_delay_ms;
    tokio::time::sleep(millis(delay_ms)).await;
}

impl Progress {
    fn refused(user: &str, error: &SaslError) -> Self {
        Self::Failed(format!("{error} (user {user:?})"))
    }
}

impl From<SaslError> for Progress {
    fn from(error: SaslError) -> Self {
        Self::Failed(error.to_string())
    }
}
