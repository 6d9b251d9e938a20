//! A person's login to a service is a SASL login to the broker.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use moldau_client::admin::{Admin, Operation, ResourceType};
use moldau_client::{Client, ErrorKind};
use tracing::debug;

use crate::recent::Recent;
use crate::{ApiError, Credentials, Login, LoginError};

/// Each keeps a client, with its connections.
const MAX_REMEMBERED: usize = 256;
/// For so long, a changed password or an expired token may still pass.
const REMEMBERED_FOR: Duration = Duration::from_secs(60);

/// Takes a password by the service's own mechanism (PLAIN or SCRAM, else SCRAM-SHA-512), and a token
/// by OAUTHBEARER. It remembers 256 logins, for a minute each.
///
/// The broker sees the service's address, so an ACL that names the person's host does not apply.
pub struct BrokerLogin {
    service: Client,
    recent: Recent<Person>,
}

/// Somebody whom the broker has accepted.
#[derive(Debug, Clone)]
pub struct Person(Client);

impl BrokerLogin {
    /// People reach the brokers as the `service` does, with their own credentials. If it needs no
    /// SASL login, nor do they, and all act as the service.
    pub fn new(service: Client) -> Self {
        Self { service, recent: Recent::new(MAX_REMEMBERED, REMEMBERED_FOR) }
    }
}

impl Login for BrokerLogin {
    type Person = Person;

    fn anonymous(&self) -> Option<Person> {
        self.service.config().mechanism().is_none().then(|| Person(self.service.clone()))
    }

    async fn log_in(&self, credentials: Credentials, from: IpAddr) -> Result<Person, LoginError> {
        let (fingerprint, now) = (self.recent.fingerprint(&credentials), Instant::now());
        if let Some(person) = self.recent.get(&fingerprint, now) {
            return Ok(person);
        }
        let config = self.service.config().clone();
        let config = match credentials {
            Credentials::Password { user, password } if user.is_empty() || password.is_empty() => {
                return Err(LoginError::Refused);
            }
            Credentials::Password { user, password } => config.with_password(user, password),
            Credentials::Token(token) => config.with_token(token),
        };
        let person = Client::connect_with(config).await.map(Person).map_err(|error| {
            debug!(%from, "a login has failed: {error}");
            match error.kind() {
                ErrorKind::Authentication => LoginError::Refused,
                _ => LoginError::Unavailable("the brokers do not answer; try again".into()),
            }
        })?;
        self.recent.insert(fingerprint, person.clone(), now);
        Ok(person)
    }
}

impl Person {
    /// Whatever is done through it is done with this person's rights and quotas.
    pub fn client(&self) -> &Client {
        &self.0
    }

    /// For work that the service will do in its own name. It asks the broker each time, which tells
    /// the rights on a topic, a group or the cluster.
    pub async fn demand(
        &self,
        operation: Operation,
        kind: ResourceType,
        name: &str,
    ) -> Result<(), ApiError> {
        match Admin::new(&self.0).authorized_operations(kind, name).await {
            Ok(allowed) if allowed.contains(&operation) => Ok(()),
            Ok(_) => Err(ApiError::new(
                StatusCode::FORBIDDEN,
                format!("this needs {operation} on {kind} {name:?}; `moldau acl` can allow it"),
            )),
            Err(error) => {
                let status = match error.kind() {
                    ErrorKind::Authentication => StatusCode::UNAUTHORIZED,
                    _ if error.is_retriable() => StatusCode::SERVICE_UNAVAILABLE,
                    _ => StatusCode::BAD_REQUEST,
                };
                Err(ApiError::new(status, error))
            }
        }
    }
}
