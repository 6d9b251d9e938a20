//! Making a connection that is encrypted and logged in.

use std::collections::HashMap;
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use moldau_auth::sasl::{Mechanism, SaslError, ScramClient, ScramHash, bearer, plain};
use moldau_config::{SecurityConfig, SecurityProtocol};
use moldau_wire::messages::{
    SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest,
};
use moldau_wire::{ErrorCode, Request, decode_response, encode_request};
use parking_lot::Mutex;
use tokio::net::TcpStream;

use crate::oauth::{TokenSource, TokenSupplier};
use crate::{Inbox, Part, SetupError, Stream, TlsClient, own_login, send};

/// Of both requests. Kafka has had it since 2.2.
const VERSION: i16 = 1;
const CLIENT_ID: &str = "moldau-login";
const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_REMEMBERED_SALTS: usize = 256;

/// How one client secures its connections. The default leaves them as they are.
#[derive(Default)]
pub struct Dialer {
    tls: Option<TlsClient>,
    login: Option<Login>,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Session {
    pub stream: Stream,
    /// After this, the server closes the connection at a request other than a new login.
    pub lifetime: Option<Duration>,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DialError {
    /// Another try may succeed.
    #[error(transparent)]
    Lost(io::Error),
    /// One side does not accept the other, and will not until somebody changes something.
    #[error("{0}")]
    Refused(String),
}

enum Login {
    Plain { user: String, password: String },
    Scram(ScramLogin),
    Bearer(TokenSource),
}

struct ScramLogin {
    hash: ScramHash,
    user: String,
    password: String,
    /// Kept, since salting takes milliseconds.
    salted: Mutex<HashMap<SaltAndIterations, Vec<u8>>>,
}

type SaltAndIterations = (Vec<u8>, u32);

impl Dialer {
    /// `mechanism` counts only if the protocol has SASL.
    pub fn new(
        protocol: SecurityProtocol,
        mechanism: Mechanism,
        config: &SecurityConfig,
    ) -> Result<Self, SetupError> {
        let login = protocol.has_sasl().then(|| Login::new(mechanism, config)).transpose()?;
        Ok(Self { tls: protocol.has_tls().then(|| TlsClient::new(config)).transpose()?, login })
    }

    /// Logs in as this user: by SCRAM with a `hash`, and by PLAIN without.
    pub fn with_password(self, hash: Option<ScramHash>, user: String, password: String) -> Self {
        Self { login: Some(Login::password(hash, user, password)), ..self }
    }

    /// Logs in by OAUTHBEARER.
    pub fn with_tokens(self, supplier: TokenSupplier) -> Self {
        Self { login: Some(Login::Bearer(TokenSource::Supplied(supplier))), ..self }
    }

    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    pub fn has_login(&self) -> bool {
        self.login.is_some()
    }

    /// `host` is the name that was dialled. Has no time limit.
    pub async fn secure(&self, tcp: TcpStream, host: &str) -> Result<Session, DialError> {
        let mut stream = match &self.tls {
            Some(tls) => tls.connect(tcp, host).await?,
            None => tcp.into(),
        };
        let lifetime = self.log_in(&mut stream).await?;
        Ok(Session { stream, lifetime })
    }

    /// Logs in, or in again, on a connection with no request under way. Returns the new lifetime.
    pub async fn log_in(&self, stream: &mut Stream) -> Result<Option<Duration>, DialError> {
        let Some(login) = &self.login else { return Ok(None) };
        let exchange =
            &mut Exchange { stream, inbox: Inbox::new(MAX_REPLY_BYTES), cure: login.cure() };
        let last = Box::pin(login.perform(exchange)).await?;
        let lifetime_ms = u64::try_from(last.session_lifetime_ms).ok().filter(|&ms| ms > 0);
        Ok(lifetime_ms.map(Duration::from_millis))
    }
}

impl fmt::Debug for Dialer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Dialer").field("has_tls", &self.has_tls()))
            .field("has_login", &self.has_login())
            .finish()
    }
}

impl Login {
    fn new(mechanism: Mechanism, config: &SecurityConfig) -> Result<Self, SetupError> {
        if mechanism == Mechanism::OAuthBearer {
            return TokenSource::new(config).map(Self::Bearer);
        }
        let (user, password) = own_login(config)?.ok_or_else(|| {
            SetupError::Other(format!(
                "{mechanism} needs a user to log in as; set `sasl.username` and `sasl.password`, \
                 or `sasl.jaas.config`"
            ))
        })?;
        let hash = if let Mechanism::Scram(hash) = mechanism { Some(hash) } else { None };
        Ok(Self::password(hash, user, password))
    }

    fn password(hash: Option<ScramHash>, user: String, password: String) -> Self {
        match hash {
            Some(hash) => {
                Self::Scram(ScramLogin { hash, user, password, salted: Mutex::default() })
            }
            None => Self::Plain { user, password },
        }
    }

    fn cure(&self) -> &'static str {
        match self {
            Self::Bearer(_) => "get a fresh token from the issuer that the cluster trusts",
            _ => "check the user's name and password",
        }
    }

    async fn perform(
        &self,
        exchange: &mut Exchange<'_>,
    ) -> Result<SaslAuthenticateResponse, DialError> {
        match self {
            Self::Plain { user, password } => {
                exchange.agree_on(Mechanism::Plain).await?;
                exchange.say(plain::message(user, password)).await
            }
            Self::Scram(login) => {
                exchange.agree_on(Mechanism::Scram(login.hash)).await?;
                let (client, first) = ScramClient::start(login.hash, &login.user);
                let challenge = exchange.say(first).await?.auth_bytes;
                let (expected, last) =
                    client.answer(&challenge, |salt, iterations| login.salted(salt, iterations))?;
                let reply = exchange.say(last).await?;
                expected.check(&reply.auth_bytes)?;
                Ok(reply)
            }
            Self::Bearer(source) => {
                let token = source.token().await?;
                exchange.agree_on(Mechanism::OAuthBearer).await?;
                let reply = exchange.say(bearer::message(&token)).await?;
                if reply.auth_bytes.is_empty() {
                    return Ok(reply);
                }
                source.forget().await;
                exchange.say(bearer::ACKNOWLEDGEMENT).await?;
                Err(DialError::Refused("the broker has refused the token".into()))
            }
        }
    }
}

impl ScramLogin {
    fn salted(&self, salt: &[u8], iterations: u32) -> Vec<u8> {
        let mut known = self.salted.lock();
        if known.len() >= MAX_REMEMBERED_SALTS {
            known.clear();
        }
        let derive = || self.hash.salted_password(&self.password, salt, iterations);
        known.entry((salt.to_vec(), iterations)).or_insert_with(derive).clone()
    }
}

struct Exchange<'a> {
    stream: &'a mut Stream,
    inbox: Inbox,
    /// For a login that is refused.
    cure: &'static str,
}

impl Exchange<'_> {
    async fn agree_on(&mut self, mechanism: Mechanism) -> Result<(), DialError> {
        let reply = self.call(&SaslHandshakeRequest { mechanism: mechanism.name().into() }).await?;
        Err(DialError::Refused(match reply.error_code {
            ErrorCode::NONE => return Ok(()),
            ErrorCode::UNSUPPORTED_SASL_MECHANISM => format!(
                "the listener does not offer {mechanism}; set `sasl.mechanism` to one of {}",
                reply.mechanisms.join(", ")
            ),
            code => format!(
                "the listener takes no login ({code}); make `security.protocol` agree with it"
            ),
        }))
    }

    async fn say(
        &mut self,
        message: impl Into<Bytes>,
    ) -> Result<SaslAuthenticateResponse, DialError> {
        let reply = self.call(&SaslAuthenticateRequest { auth_bytes: message.into() }).await?;
        match reply.error_code {
            ErrorCode::NONE => Ok(reply),
            code => {
                let cause = reply.error_message.unwrap_or(code.to_string());
                Err(DialError::Refused(format!("{}; {}", cause.trim_end_matches('.'), self.cure)))
            }
        }
    }

    async fn call<R: Request>(&mut self, request: &R) -> Result<R::Response, DialError> {
        let frame = encode_request(request, VERSION, 0, CLIENT_ID);
        // Reading finds the connection broken too, and first the TLS alert that says why.
        _ = send(self.stream, &[Part::Memory(&frame)], |_| {}).await;
        loop {
            let frame = self.inbox.next_frame().map_err(|_| {
                let cause = "the answer is not in Kafka's protocol; if the listener has TLS, set \
                             `security.protocol` to SASL_SSL";
                DialError::Refused(cause.into())
            })?;
            if let Some(frame) = frame {
                return Ok(decode_response::<R>(&frame, VERSION).map_err(io::Error::other)?.1);
            }
            if !self.inbox.fill(self.stream).await? {
                let cause = "the broker closed the connection during the login; it may be starting";
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, cause).into());
            }
        }
    }
}

impl From<io::Error> for DialError {
    /// TLS reports its refusals as invalid data.
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::InvalidData => Self::Refused(crate::tls::explain(error).to_string()),
            _ => Self::Lost(error),
        }
    }
}

impl From<SaslError> for DialError {
    fn from(error: SaslError) -> Self {
        Self::Refused(error.to_string())
    }
}
