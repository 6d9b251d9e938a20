//! One listener's rules for who may connect.

use std::io;
use std::sync::Arc;

use moldau_auth::sasl::Mechanism;
use moldau_auth::{Principal, PrincipalMapping};
use moldau_config::{ClientAuth, SecurityConfig, SecurityProtocol, Settings};
use moldau_net::oauth::TokenChecker;
use moldau_net::{Certificate, CertificateRole, SetupError, Stream, TlsServer};
use tokio::net::TcpStream;

use super::protocol_of;
use super::users::Users;
use crate::network::Audience;

pub(crate) struct Gate {
    pub(crate) name: Arc<str>,
    pub(crate) audience: Audience,
    tls: Option<TlsServer>,
    /// Only where a certificate is the login.
    mapping: Option<PrincipalMapping>,
    /// Whether nobody gets in as `User:ANONYMOUS`.
    pub(crate) needs_login: bool,
    /// Empty without SASL.
    pub(super) offers: Vec<Offer>,
    pub(crate) max_login_bytes: usize,
    pub(crate) users: Users,
    pub(crate) tokens: Option<TokenChecker>,
}

#[derive(Clone, Copy)]
pub(super) struct Offer {
    pub(super) mechanism: Mechanism,
    pub(super) max_lifetime_ms: Option<i64>,
}

impl Gate {
    pub(super) fn new(
        settings: &Settings,
        name: &str,
        audience: Audience,
    ) -> Result<Self, SetupError> {
        let protocol = protocol_of(settings, name).unwrap_or(SecurityProtocol::Plaintext);
        let config = settings.security(name, None);
        let (mut offers, mut users, mut tokens) = (Vec::new(), Users::default(), None);
        for mechanism in if protocol.has_sasl() { mechanisms(&config)? } else { Vec::new() } {
            let config = settings.security(name, Some(mechanism.name()));
            match mechanism {
                Mechanism::OAuthBearer => tokens = Some(TokenChecker::new(&config)?),
                _ => users.add(mechanism, &config)?,
            }
            let max_lifetime_ms = Some(config.connections_max_reauth_ms).filter(|&ms| ms > 0);
            offers.push(Offer { mechanism, max_lifetime_ms });
        }
        let mapping = PrincipalMapping::parse(&config.ssl_principal_mapping_rules)?;
        let certificate_is_login =
            protocol == SecurityProtocol::Ssl && config.ssl_client_auth != ClientAuth::None;
        Ok(Self {
            name: name.into(),
            audience,
            tls: protocol.has_tls().then(|| TlsServer::new(&config)).transpose()?,
            mapping: certificate_is_login.then_some(mapping),
            needs_login: protocol.has_sasl()
                || certificate_is_login && config.ssl_client_auth == ClientAuth::Required,
            offers,
            max_login_bytes: config.sasl_server_max_receive_size as usize,
            users,
            tokens,
        })
    }

    pub(crate) fn has_sasl(&self) -> bool {
        !self.offers.is_empty()
    }

    pub(crate) fn tells_callers_apart(&self) -> bool {
        self.has_sasl() || self.mapping.is_some()
    }

    /// With the principal of the peer's certificate, where that counts. The error's kind is
    /// `InvalidData` if the peer was refused.
    pub(crate) async fn accept(&self, tcp: TcpStream) -> io::Result<(Stream, Option<Principal>)> {
        let Some(tls) = &self.tls else { return Ok((tcp.into(), None)) };
        let stream = tls.accept(tcp).await?;
        let (Some(mapping), Some(subject)) = (&self.mapping, stream.peer_subject()) else {
            return Ok((stream, None));
        };
        let user = mapping.apply(&subject).filter(|user| !user.is_empty()).ok_or_else(|| {
            let cause = format!("no rule of `ssl.principal.mapping.rules` names {subject:?}");
            io::Error::new(io::ErrorKind::InvalidData, cause)
        })?;
        Ok((stream, Some(Principal::user(&user))))
    }

    pub(super) fn certificates(&self) -> Vec<Certificate> {
        self.tls.as_ref().map_or_else(Vec::new, TlsServer::certificates)
    }

    /// Whether this node would have that principal itself, were it to connect here.
    pub(crate) fn is_own(&self, principal: &Principal) -> bool {
        let own = self.certificates().into_iter().find(|it| it.role == CertificateRole::Own);
        let certified = own.and_then(|own| self.mapping.as_ref()?.apply(&own.subject));
        self.users.own_names().chain(certified.as_deref()).any(|name| name == principal.name())
    }
}

/// At least one.
pub(super) fn mechanisms(config: &SecurityConfig) -> Result<Vec<Mechanism>, SetupError> {
    if config.sasl_enabled_mechanisms.is_empty() {
        let cause = "`sasl.enabled.mechanisms` is empty; name one such as SCRAM-SHA-512";
        return Err(SetupError::Other(cause.into()));
    }
    config.sasl_enabled_mechanisms.iter().map(|name| Ok(name.parse()?)).collect()
}
