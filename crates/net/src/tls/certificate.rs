//! What a certificate says.

use std::fmt::Write;

use moldau_config::SecurityConfig;
use x509_parser::asn1_rs::ToDer;
use x509_parser::certificate::X509Certificate;
use x509_parser::x509::{AttributeTypeAndValue, X509Name};

use super::TlsError;
use super::material::Material;

/// RFC 2253 has names for these, and numbers for all others.
const KEYWORDS: [(&str, &str); 9] = [
    ("2.5.4.3", "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
];

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Certificate {
    pub role: CertificateRole,
    /// As RFC 2253 spells it.
    pub subject: String,
    /// In seconds since the Unix epoch.
    pub not_before: i64,
    pub not_after: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum CertificateRole {
    /// The one that goes with the private key.
    Own,
    /// Sent along with it.
    Issuer,
    Trusted,
}

/// The certificates that the settings name, as their files are now. The own one comes first.
pub fn certificates(config: &SecurityConfig) -> Result<Vec<Certificate>, TlsError> {
    describe_all(config, &Material::read(config)?)
}

pub(super) fn describe_all(
    config: &SecurityConfig,
    material: &Material,
) -> Result<Vec<Certificate>, TlsError> {
    let chain = material.identity(config)?.map(|(_, chain)| chain).unwrap_or_default();
    let roles =
        [CertificateRole::Own].into_iter().chain(std::iter::repeat(CertificateRole::Issuer));
    let own: Option<Vec<_>> =
        chain.iter().zip(roles).map(|(der, role)| describe(der, role)).collect();
    let mut all = own.ok_or_else(|| {
        TlsError("a certificate that goes with the key is damaged; copy it again".into())
    })?;
    let trusted = material.trusted(config)?.unwrap_or_default();
    all.extend(trusted.iter().filter_map(|der| describe(der, CertificateRole::Trusted)));
    Ok(all)
}

pub(crate) fn subject_of(der: &[u8]) -> Option<String> {
    Some(spell(parse(der)?.subject()))
}

pub(super) fn is_valid_at(der: &[u8], seconds: i64) -> bool {
    describe(der, CertificateRole::Own)
        .is_some_and(|it| (it.not_before..=it.not_after).contains(&seconds))
}

fn parse(der: &[u8]) -> Option<X509Certificate<'_>> {
    x509_parser::parse_x509_certificate(der).ok().map(|(_, certificate)| certificate)
}

fn describe(der: &[u8], role: CertificateRole) -> Option<Certificate> {
    let parsed = parse(der)?;
    Some(Certificate {
        role,
        subject: spell(parsed.subject()),
        not_before: parsed.validity().not_before.timestamp(),
        not_after: parsed.validity().not_after.timestamp(),
    })
}

/// Exactly as Java does, so that ACLs and mapping rules carry over from Kafka.
fn spell(name: &X509Name<'_>) -> String {
    let mut parts: Vec<_> = (name.iter())
        .map(|part| part.iter().map(spell_attribute).collect::<Vec<_>>().join("+"))
        .collect();
    parts.reverse();
    parts.join(",")
}

fn spell_attribute(attribute: &AttributeTypeAndValue<'_>) -> String {
    let number = attribute.attr_type().to_id_string();
    let keyword = KEYWORDS.iter().find(|(known, _)| *known == number).map(|(_, keyword)| *keyword);
    let mut spelt = format!("{}=", keyword.unwrap_or(&number));
    match attribute.as_str().ok().filter(|_| keyword.is_some()) {
        Some(text) => {
            let inner =
                text.len() - text.trim_start_matches(' ').len()..text.trim_end_matches(' ').len();
            for (at, char) in text.char_indices() {
                if r#",=+<>#;"\"#.contains(char) || !inner.contains(&at) {
                    spelt.push('\\');
                }
                spelt.push(char);
            }
        }
        None => {
            spelt.push('#');
            for byte in attribute.attr_value().to_der_vec().unwrap_or_default() {
                _ = write!(spelt, "{byte:02x}");
            }
        }
    }
    spelt
}
