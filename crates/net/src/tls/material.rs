//! Keys and certificates, from PEM text or PKCS#12 stores. The format is told from the content.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use moldau_config::{Password, SecurityConfig};
use p12_keystore::{KeyStore, KeyStoreEntry, Pkcs12ImportPolicy};
use pkcs8::EncryptedPrivateKeyInfoRef;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};

use super::TlsError;

const MAX_FILE_BYTES: u64 = 4 << 20;
const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const JCEKS_MAGIC: [u8; 4] = [0xce, 0xce, 0xce, 0xce];
const PEM_BEGIN: &str = "-----BEGIN ";

pub(crate) type Chain = Vec<CertificateDer<'static>>;

/// What the settings name, read but not yet understood. Two are equal while no file has changed.
#[derive(PartialEq, Eq)]
pub(super) struct Material {
    key: Option<Source>,
    /// Where it is apart from the key.
    chain: Option<Source>,
    trusted: Option<Source>,
}

#[derive(PartialEq, Eq)]
struct Source {
    setting: &'static str,
    path: Option<PathBuf>,
    bytes: Vec<u8>,
}

#[derive(Default)]
struct Contents {
    key: Option<PrivateKeyDer<'static>>,
    certificates: Chain,
}

impl Material {
    pub(super) fn read(config: &SecurityConfig) -> Result<Self, TlsError> {
        let file = |setting, path: &Option<PathBuf>| {
            path.as_deref().map(|path| Source::file(setting, path)).transpose()
        };
        let text = |setting, text: &Option<Password>| {
            text.as_ref().map(|text| Source { setting, path: None, bytes: text.expose().into() })
        };
        Ok(Self {
            key: only_one([
                file("ssl.keystore.location", &config.ssl_keystore_location)?,
                file("ssl.key.location", &config.ssl_key_location)?,
                text("ssl.keystore.key", &config.ssl_keystore_key),
            ])?,
            chain: only_one([
                file("ssl.certificate.location", &config.ssl_certificate_location)?,
                text("ssl.keystore.certificate.chain", &config.ssl_keystore_certificate_chain),
            ])?,
            trusted: only_one([
                file("ssl.truststore.location", &config.ssl_truststore_location)?,
                text("ssl.truststore.certificates", &config.ssl_truststore_certificates),
            ])?,
        })
    }

    /// This side's own key and chain, if it has any.
    pub(super) fn identity(
        &self,
        config: &SecurityConfig,
    ) -> Result<Option<(PrivateKeyDer<'static>, Chain)>, TlsError> {
        let Some(source) = self.key.as_ref().or(self.chain.as_ref()) else { return Ok(None) };
        let password = config.ssl_key_password.as_ref().or(config.ssl_keystore_password.as_ref());
        let store_password = config.ssl_keystore_password.as_ref().or(password);
        let Contents { key, mut certificates } = match source.pem() {
            Some(text) => source.read_pem(&text, password, true)?,
            None => source.read_identity_store(store_password)?,
        };
        if let Some(chain) = &self.chain {
            let text = chain.pem().ok_or_else(|| chain.error("is not PEM; name a PEM file"))?;
            certificates = chain.read_pem(&text, None, false)?.certificates;
        }
        match key {
            None => Err(source.error("holds no private key; name its file in `ssl.key.location`")),
            Some(_) if certificates.is_empty() => Err(source.error(
                "comes with no certificate; add it there, or name it in `ssl.certificate.location`",
            )),
            Some(key) => Ok(Some((key, certificates))),
        }
    }

    /// `None` if the settings name none.
    pub(super) fn trusted(&self, config: &SecurityConfig) -> Result<Option<Chain>, TlsError> {
        let Some(source) = &self.trusted else { return Ok(None) };
        let certificates = match source.pem() {
            Some(text) => source.read_pem(&text, None, false)?.certificates,
            None => {
                let password = config.ssl_truststore_password.as_ref();
                let store = source.open_store(password, Pkcs12ImportPolicy::Raw)?;
                let certificate = |(_, entry): (_, &KeyStoreEntry)| match entry {
                    KeyStoreEntry::Certificate(it) => Some(it.as_der().to_vec().into()),
                    _ => None,
                };
                store.entries().filter_map(certificate).collect()
            }
        };
        match certificates.is_empty() {
            true => Err(source.error("holds no certificate; give it the CA's")),
            false => Ok(Some(certificates)),
        }
    }
}

fn only_one<const N: usize>(sources: [Option<Source>; N]) -> Result<Option<Source>, TlsError> {
    let mut set = sources.into_iter().flatten();
    match (set.next(), set.next()) {
        (Some(one), Some(other)) => {
            Err(one.error(format_args!("is set along with `{}`; keep one", other.setting)))
        }
        (one, _) => Ok(one),
    }
}

impl Source {
    fn file(setting: &'static str, path: &Path) -> Result<Self, TlsError> {
        let mut source = Self { setting, path: Some(path.to_owned()), bytes: Vec::new() };
        let read = File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut source.bytes));
        match read {
            Err(error) => Err(source.error(format_args!("cannot be read: {error}"))),
            Ok(len) if len as u64 > MAX_FILE_BYTES => {
                Err(source.error("is over 4 MiB; name a file of keys or certificates"))
            }
            Ok(_) => Ok(source),
        }
    }

    fn error(&self, problem: impl Display) -> TlsError {
        let file = self.path.as_ref().map(|path| format!(" ({})", path.display()));
        TlsError(format!("`{}`{} {problem}", self.setting, file.unwrap_or_default()))
    }

    /// Without its NULs, ASCII that was saved as UTF-16 is ASCII again.
    fn pem(&self) -> Option<String> {
        let text = String::from_utf8_lossy(&self.bytes).replace('\0', "");
        text.contains(PEM_BEGIN).then_some(text)
    }

    /// Ours, because PEM in a properties file or a variable has lost its line breaks.
    fn read_pem(
        &self,
        text: &str,
        password: Option<&Password>,
        wants_key: bool,
    ) -> Result<Contents, TlsError> {
        let mut contents = Contents::default();
        for section in text.split(PEM_BEGIN).skip(1) {
            let cut_short = || self.error("has a PEM section that is cut short; copy it again");
            let (label, rest) = section.split_once("-----").ok_or_else(cut_short)?;
            let (body, _) = rest.split_once("-----END ").ok_or_else(cut_short)?;
            let der = || {
                let body = body.replace("\\n", "").split_whitespace().collect::<String>();
                BASE64_STANDARD
                    .decode(body)
                    .map_err(|_| self.error("has a PEM section that is not Base64; copy it again"))
            };
            match label {
                "CERTIFICATE" => contents.certificates.push(der()?.into()),
                _ if !wants_key || !label.ends_with("PRIVATE KEY") => {}
                _ if body.contains("ENCRYPTED") && body.contains("DEK-Info:") => {
                    return Err(self.error(
                        "is encrypted in OpenSSL's old way; convert it with `openssl pkcs8 -topk8`",
                    ));
                }
                "ENCRYPTED PRIVATE KEY" => contents.key = Some(self.decrypt(&der()?, password)?),
                _ => {
                    let key = PrivateKeyDer::try_from(der()?);
                    let unknown = |_| self.error("has a key that is not PKCS#8, PKCS#1 or SEC1");
                    contents.key = Some(key.map_err(unknown)?);
                }
            }
        }
        Ok(contents)
    }

    fn decrypt(
        &self,
        der: &[u8],
        password: Option<&Password>,
    ) -> Result<PrivateKeyDer<'static>, TlsError> {
        let password =
            password.ok_or_else(|| self.error("has an encrypted key; set `ssl.key.password`"))?;
        let key = EncryptedPrivateKeyInfoRef::try_from(der).map_err(|_| {
            self.error("has a key under an old cipher; convert it with `openssl pkcs8 -topk8`")
        })?;
        let key = (key.decrypt(password.expose()))
            .map_err(|_| self.error("has a key that `ssl.key.password` does not open"))?;
        Ok(PrivatePkcs8KeyDer::from(key.as_bytes().to_vec()).into())
    }

    fn read_identity_store(&self, password: Option<&Password>) -> Result<Contents, TlsError> {
        let store = self.open_store(password, Pkcs12ImportPolicy::Relaxed)?;
        Ok(store.private_key_chain().map_or_else(Contents::default, |(_, entry)| Contents {
            key: Some(PrivatePkcs8KeyDer::from(entry.key().as_der().to_vec()).into()),
            certificates: entry.certs().iter().map(|it| it.as_der().to_vec().into()).collect(),
        }))
    }

    fn open_store(
        &self,
        password: Option<&Password>,
        policy: Pkcs12ImportPolicy,
    ) -> Result<KeyStore, TlsError> {
        let Some(path) = &self.path else {
            return Err(self.error("is not PEM; it should have a line with -----BEGIN"));
        };
        if self.bytes.starts_with(&JKS_MAGIC) || self.bytes.starts_with(&JCEKS_MAGIC) {
            let (from, to) = (for_shell(path), for_shell(&path.with_extension("converted.p12")));
            return Err(self.error(format_args!(
                "is a JKS store, which only Java reads; convert it, and name the new file: \
                 keytool -importkeystore -srckeystore {from} -destkeystore {to} -deststoretype pkcs12"
            )));
        }
        let opened =
            KeyStore::from_pkcs12(&self.bytes, password.map_or("", Password::expose), policy);
        opened.map_err(|error| match error {
            p12_keystore::error::Error::DerError(_) => {
                self.error("is neither PEM nor a PKCS#12 store in DER; name one that is")
            }
            error => {
                let store = if self.setting.contains("truststore") { "trust" } else { "key" };
                self.error(format_args!(
                    "does not open ({error}); check `ssl.{store}store.password`"
                ))
            }
        })
    }
}

fn for_shell(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}
