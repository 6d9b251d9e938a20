use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::SystemTime;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

/// A certificate authority for tests of TLS. Its PEM files go when it is dropped.
///
/// ```
/// use moldau_testkit::{Authority, TestNode};
///
/// let authority = Authority::new();
/// let keystore = authority.issue("node", &["127.0.0.1"]);
/// let node = TestNode::start_with(&[
///     ("listeners", "SSL://127.0.0.1:0"),
///     ("ssl.keystore.location", &keystore),
///     ("ssl.truststore.location", &authority.truststore()),
/// ]);
/// ```
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    directory: TempDir,
    issued: AtomicU32,
}

impl Authority {
    /// Makes a new key, so nothing that another authority has issued is trusted.
    #[expect(clippy::new_without_default, reason = "it creates files")]
    pub fn new() -> Self {
        let mut params = params(&format!("Test CA {:08x}", fastrand::u32(..)), &[]);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = Self {
            issuer: CertifiedIssuer::self_signed(params, new_key()).expect("a valid certificate"),
            directory: TempDir::with_prefix("moldau-test-ca-").expect("a temporary directory"),
            issued: AtomicU32::new(0),
        };
        write(authority.truststore().into(), &authority.issuer.pem());
        authority
    }

    /// The path of the authority's own certificate, for `ssl.truststore.location`.
    pub fn truststore(&self) -> String {
        self.directory.path().join("ca.pem").display().to_string()
    }

    /// The path of a new key and certificate, for `ssl.keystore.location`. The subject is
    /// `CN=<name>`. A server's must list the `hosts` by which it is reached.
    pub fn issue(&self, name: &str, hosts: &[&str]) -> String {
        self.sign(&params(name, hosts))
    }

    /// Like [`issue`](Self::issue), for a certificate that expires at `end`.
    pub fn issue_until(&self, name: &str, hosts: &[&str], end: SystemTime) -> String {
        let mut params = params(name, hosts);
        params.not_after = end.into();
        self.sign(&params)
    }

    fn sign(&self, params: &CertificateParams) -> String {
        let key = new_key();
        let certificate = params.signed_by(&key, &self.issuer);
        let text = key.serialize_pem() + &certificate.expect("a valid certificate").pem();
        let number = self.issued.fetch_add(1, Ordering::Relaxed);
        write(self.directory.path().join(format!("{number}.pem")), &text)
    }
}

fn params(name: &str, hosts: &[&str]) -> CertificateParams {
    let hosts: Vec<_> = hosts.iter().map(|&host| host.to_owned()).collect();
    let mut params = CertificateParams::new(hosts).expect("host names or addresses");
    params.distinguished_name.push(DnType::CommonName, name);
    params.use_authority_key_identifier_extension = true;
    params
}

fn new_key() -> KeyPair {
    KeyPair::generate().expect("a source of randomness")
}

fn write(path: PathBuf, text: &str) -> String {
    std::fs::write(&path, text).expect("a writable temporary directory");
    path.display().to_string()
}
