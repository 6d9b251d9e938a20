//! What the accepting and the dialling side both read from their settings.

use moldau_auth::MappingError;
use moldau_auth::jaas::{Jaas, JaasError};
use moldau_auth::sasl::UnknownMechanism;
use moldau_config::SecurityConfig;

use crate::TlsError;

/// Settings with which TLS or SASL cannot be set up.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error(transparent)]
    Jaas(#[from] JaasError),
    #[error(transparent)]
    Mapping(#[from] MappingError),
    #[error(transparent)]
    Mechanism(#[from] UnknownMechanism),
    #[error("{0}")]
    Other(String),
}

/// Empty where there is no line.
pub fn jaas(config: &SecurityConfig) -> Result<Jaas, JaasError> {
    let line = config.sasl_jaas_config.as_ref();
    line.map_or_else(|| Ok(Jaas::default()), |line| Jaas::parse(line.expose()))
}

/// The user and the password to log in with.
pub fn own_login(config: &SecurityConfig) -> Result<Option<(String, String)>, SetupError> {
    let jaas = jaas(config)?;
    let password = config.sasl_password.as_ref().map(|it| it.expose());
    let user = jaas.option("username").or(config.sasl_username.as_deref());
    match (user, jaas.option("password").or(password)) {
        (None, None) => Ok(None),
        (Some(user), Some(password)) if !user.is_empty() && !password.is_empty() => {
            Ok(Some((user.to_owned(), password.to_owned())))
        }
        _ => Err(SetupError::Other(
            "a login needs a user and a password; set both `sasl.username` and `sasl.password`, \
             or both in `sasl.jaas.config`"
                .into(),
        )),
    }
}
