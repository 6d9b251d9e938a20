//! A person's login to a service is a SASL login to the broker.

use std::any::Any;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use moldau_client::admin::{Admin, Operation, ResourceType};
use moldau_client::{Client, ClientConfig, ErrorKind};
use tracing::debug;

use crate::recent::Recent;
use crate::{ApiError, Credentials, Login, LoginError};

/// Each keeps a client, with its connections.
const MAX_REMEMBERED: usize = 256;
/// For so long, a changed password or an expired token may still pass.
const REMEMBERED_FOR: Duration = Duration::from_secs(60);

/// Takes a password by the listener's mechanism (PLAIN or SCRAM, else SCRAM-SHA-512), and a token
/// by OAUTHBEARER. It remembers 256 logins, for a minute each.
///
/// The broker sees the service's address, so an ACL that names the person's host does not apply.
#[derive(Clone)]
pub struct BrokerLogin(Way);

#[derive(Clone)]
enum Way {
    AllAsOne(Person),
    EachAlone(ClientConfig, Arc<Recent<Person>>),
}

/// Somebody whom the broker has accepted. Cheap to clone.
#[derive(Clone)]
pub struct Person(Arc<Session>);

struct Session {
    client: Client,
    /// The name, and the header that proved it. `None` where nobody logs in.
    login: Option<(String, String)>,
    kept: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl BrokerLogin {
    /// People reach the brokers as the `service` does, with their own credentials. If it needs no
    /// SASL login, nor do they, and all act as the service.
    pub fn new(service: Client) -> Self {
        match service.config().mechanism() {
            Some(_) => Self::at(service.config().clone()),
            None => Self(Way::AllAsOne(Person::new(service, None))),
        }
    }

    /// People log in at a listener with SASL, whichever the service itself uses.
    pub fn at(listener: ClientConfig) -> Self {
        Self(Way::EachAlone(listener, Recent::new(MAX_REMEMBERED, REMEMBERED_FOR).into()))
    }
}

impl Login for BrokerLogin {
    type Person = Person;

    fn anonymous(&self) -> Option<Person> {
        if let Way::AllAsOne(person) = &self.0 { Some(person.clone()) } else { None }
    }

    async fn log_in(&self, credentials: Credentials, from: IpAddr) -> Result<Person, LoginError> {
        let Way::EachAlone(config, recent) = &self.0 else { return Err(LoginError::Refused) };
        let (fingerprint, now) = (recent.fingerprint(&credentials), Instant::now());
        if let Some(person) = recent.get(&fingerprint, now) {
            return Ok(person);
        }
        let (login, config) = match credentials {
            Credentials::Password { user, password } if user.is_empty() || password.is_empty() => {
                return Err(LoginError::Refused);
            }
            Credentials::Password { user, password } => {
                let header =
                    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
                ((user.clone(), header), config.clone().with_password(user, password))
            }
            Credentials::Token(token) => {
                let name =
                    subject_of(&token).unwrap_or_else(|| BASE64_STANDARD.encode(&fingerprint));
                ((name, format!("Bearer {token}")), config.clone().with_token(token))
            }
        };
        let client = Client::connect_with(config).await.map_err(|error| {
            debug!(%from, "a login has failed: {error}");
            match error.kind() {
                ErrorKind::Authentication => LoginError::Refused,
                _ => LoginError::Unavailable("the brokers do not answer; try again".into()),
            }
        })?;
        let person = Person::new(client, Some(login));
        recent.insert(fingerprint, person.clone(), now);
        Ok(person)
    }
}

/// Believed only once the broker has accepted the token.
fn subject_of(token: &str) -> Option<String> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    serde_json::from_slice::<serde_json::Value>(&claims).ok()?["sub"].as_str().map(Into::into)
}

impl Person {
    fn new(client: Client, login: Option<(String, String)>) -> Self {
        Self(Arc::new(Session { client, login, kept: OnceLock::new() }))
    }

    /// Whatever is done through it is done with this person's rights and quotas.
    pub fn client(&self) -> &Client {
        &self.0.client
    }

    /// The user, or a token's `sub`. `None` in a service without a login.
    pub fn name(&self) -> Option<&str> {
        self.0.login.as_ref().map(|(name, _)| name.as_str())
    }

    /// The `Authorization` header with which to call another service for this person. A secret.
    pub fn authorization(&self) -> Option<&str> {
        self.0.login.as_ref().map(|(_, header)| header.as_str())
    }

    /// What a service keeps for as long as the login is remembered, such as a producer.
    ///
    /// # Panics
    /// If the service has kept another type before.
    pub fn keep<T: Send + Sync + 'static>(&self, make: impl FnOnce() -> T) -> &T {
        self.0.kept.get_or_init(|| Box::new(make())).downcast_ref().expect("one type for a service")
    }

    /// For work that the service will do in its own name. It asks the broker each time, which tells
    /// the rights on a topic, a group or the cluster.
    pub async fn may(
        &self,
        operation: Operation,
        kind: ResourceType,
        name: &str,
    ) -> Result<bool, ApiError> {
        let allowed = Admin::new(self.client()).authorized_operations(kind, name).await;
        allowed.map(|it| it.contains(&operation)).map_err(|error| {
            let status = match error.kind() {
                ErrorKind::Authentication => StatusCode::UNAUTHORIZED,
                _ if error.is_retriable() => StatusCode::SERVICE_UNAVAILABLE,
                _ => StatusCode::BAD_REQUEST,
            };
            ApiError::new(status, error)
        })
    }

    /// Like [`may`](Self::may), but a denial is an error.
    pub async fn demand(
        &self,
        operation: Operation,
        kind: ResourceType,
        name: &str,
    ) -> Result<(), ApiError> {
        self.may(operation, kind, name).await?.then_some(()).ok_or_else(|| {
            // These two do not imply it, and the broker tells nothing to one who lacks it.
            let is_alone =
                [Operation::AlterConfigs, Operation::DescribeConfigs].contains(&operation);
            let also = if is_alone { " and Describe" } else { "" };
            let message = format!(
                "this needs {operation}{also} on {kind} {name:?}; `moldau acl` can allow it"
            );
            ApiError::coded(40301, message)
        })
    }
}

impl std::fmt::Debug for Person {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Person").field(&self.name()).finish()
    }
}
