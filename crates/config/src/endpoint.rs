//! Network addresses as settings spell them.

use std::fmt;

use crate::value::{Kind, Value, choice, list_items};

/// The longest name that DNS allows.
const MAX_HOST_BYTES: usize = 253;

/// `HOST:PORT`. An IPv6 host is written in brackets and held without them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// Empty in a listener that binds every interface.
    pub host: String,
    pub port: u16,
}

/// `NAME://HOST:PORT`: a listener, or the address that it advertises.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    /// In upper case, since listener names ignore case.
    pub name: String,
    pub address: Address,
}

/// `ID@HOST:PORT`: a member of the controller quorum.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Voter {
    pub id: i32,
    pub address: Address,
}

choice! {
    /// How a listener authenticates and encrypts.
    pub enum SecurityProtocol {
        Plaintext = "PLAINTEXT",
        Ssl = "SSL",
        SaslPlaintext = "SASL_PLAINTEXT",
        SaslSsl = "SASL_SSL",
    }
}

impl SecurityProtocol {
    pub fn has_tls(self) -> bool {
        matches!(self, Self::Ssl | Self::SaslSsl)
    }

    pub fn has_sasl(self) -> bool {
        matches!(self, Self::SaslPlaintext | Self::SaslSsl)
    }
}

impl std::str::FromStr for SecurityProtocol {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(&text.to_ascii_uppercase()).ok_or("PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
    }
}

/// `NAME:PROTOCOL,...`: the security protocol of each listener.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProtocolMap(Vec<(String, SecurityProtocol)>);

impl ProtocolMap {
    /// The protocol that the listener is mapped to, or else the one that it is named after.
    pub fn protocol_of(&self, listener: &str) -> Option<SecurityProtocol> {
        let mapped = self.0.iter().find(|(name, _)| name == listener);
        mapped.map(|&(_, protocol)| protocol).or_else(|| SecurityProtocol::parse(listener))
    }

    /// Every name that has a protocol.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let mapped = self.0.iter().map(|(name, _)| name.as_str());
        mapped.chain(SecurityProtocol::CHOICES.iter().map(|name| &**name))
    }
}

impl Value for Address {
    const KIND: Kind = Kind::String;
    const FORM: &'static str = "HOST:PORT";

    fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        let host = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
        let valid = host.len() <= MAX_HOST_BYTES && is_made_of(host, b".-_:%");
        valid.then_some(Self { host: host.to_owned(), port: port.parse().ok()? })
    }
}

impl Value for Endpoint {
    const KIND: Kind = Kind::String;
    const FORM: &'static str = "NAME://HOST:PORT";

    fn parse(text: &str) -> Option<Self> {
        let (name, address) = text.split_once("://")?;
        Some(Self { name: listener_name(name)?, address: Address::parse(address)? })
    }
}

impl Value for Voter {
    const KIND: Kind = Kind::String;
    const FORM: &'static str = "ID@HOST:PORT";

    fn parse(text: &str) -> Option<Self> {
        let (id, address) = text.split_once('@')?;
        Some(Self { id: id.parse().ok().filter(|&id| id >= 0)?, address: Address::parse(address)? })
    }
}

impl Value for ProtocolMap {
    const KIND: Kind = Kind::String;
    const FORM: &'static str = "a comma-separated list of NAME:PROTOCOL, with each name once";

    fn parse(text: &str) -> Option<Self> {
        let mut map = Vec::new();
        for item in list_items(text) {
            let (name, protocol) = item.split_once(':')?;
            let name = listener_name(name.trim())?;
            if map.iter().any(|(other, _)| *other == name) {
                return None;
            }
            map.push((name, SecurityProtocol::parse(&protocol.trim().to_ascii_uppercase())?));
        }
        Some(Self(map))
    }
}

fn listener_name(text: &str) -> Option<String> {
    (!text.is_empty() && is_made_of(text, b".-_")).then(|| text.to_ascii_uppercase())
}

fn is_made_of(text: &str, punctuation: &[u8]) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
}

impl std::str::FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or("an address is HOST:PORT")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.name, self.address)
    }
}
