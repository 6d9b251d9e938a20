//! Keys and certificates in the forms in which people have them.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use moldau_config::SecurityConfig;
use moldau_net::{TlsClient, TlsServer, certificates};
use p12_keystore::{Certificate, KeyStore, KeyStoreEntry, PrivateKey, PrivateKeyChain};
use pkcs8::pkcs5::pbes2::Parameters;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};

struct Identity {
    key: KeyPair,
    certificate: rcgen::Certificate,
    directory: TempDir,
}

impl Identity {
    fn new(subject: &[(DnType, &str)]) -> Self {
        let mut params = CertificateParams::new(["localhost".to_owned()]).unwrap();
        params.distinguished_name = DistinguishedName::new();
        subject
            .iter()
            .for_each(|(kind, value)| params.distinguished_name.push(kind.clone(), *value));
        let key = KeyPair::generate().unwrap();
        Self {
            certificate: params.self_signed(&key).unwrap(),
            key,
            directory: TempDir::new().unwrap(),
        }
    }

    fn node() -> Self {
        Self::new(&[(DnType::CommonName, "node")])
    }

    fn pem(&self) -> String {
        self.key.serialize_pem() + &self.certificate.pem()
    }

    fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.directory.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path.display().to_string()
    }

    fn store(&self, password: &str) -> String {
        let key = PrivateKey::from_der(&self.key.serialize_der()).unwrap();
        let chain = [Certificate::from_der(self.certificate.der()).unwrap()];
        let mut store = KeyStore::new();
        store.add_entry(
            "own",
            KeyStoreEntry::PrivateKeyChain(PrivateKeyChain::new("1", key, chain)),
        );
        self.file("store.p12", store.writer(password).write().unwrap())
    }

    fn encrypted(&self, password: &str) -> String {
        let der = self.key.serialize_der();
        let key = pkcs8::PrivateKeyInfoRef::try_from(&der[..]).unwrap();
        let cipher = Parameters::generate_pbkdf2_sha256_aes256cbc(2048, &[7; 16], [9; 16]).unwrap();
        let body =
            BASE64_STANDARD.encode(key.encrypt_with_params(cipher, password).unwrap().as_bytes());
        let label = "ENCRYPTED PRIVATE KEY";
        let key = format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
        self.file("encrypted.pem", key + &self.certificate.pem())
    }
}

fn config(settings: &[(&str, &str)]) -> SecurityConfig {
    let values = settings.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    SecurityConfig::from_values(&values).unwrap()
}

async fn shake_hands(server: &[(&str, &str)], client: &[(&str, &str)]) -> std::io::Result<()> {
    let (server, client) = (TlsServer::new(&config(server)), TlsClient::new(&config(client)));
    let (server, client) = (server.unwrap(), client.unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let near = TcpStream::connect(listener.local_addr()?).await?;
    let far = listener.accept().await?.0;
    tokio::try_join!(client.connect(near, "localhost"), server.accept(far)).map(drop)
}

#[tokio::test]
async fn every_form_of_a_key_serves() {
    const KEYSTORE: &str = "ssl.keystore.location";
    let own = Identity::node();
    let (pem, certificate) = (own.pem(), own.certificate.pem());
    let utf16 = Vec::from_iter(format!("\u{feff}{pem}").encode_utf16().flat_map(u16::to_le_bytes));
    let one_line = |text: &str| text.replace('\n', " ");
    let forms: [&[(&str, &str)]; 7] = [
        &[(KEYSTORE, &own.file("plain.pem", &pem))],
        &[(KEYSTORE, &own.file("windows.pem", format!("\u{feff}{pem}").replace('\n', "\r\n")))],
        &[(KEYSTORE, &own.file("utf16.pem", utf16))],
        &[(KEYSTORE, &own.store("sesame")), ("ssl.keystore.password", "sesame")],
        &[(KEYSTORE, &own.encrypted("sesame")), ("ssl.key.password", "sesame")],
        &[
            ("ssl.key.location", &own.file("key.pem", own.key.serialize_pem())),
            ("ssl.certificate.location", &own.file("chain.pem", &certificate)),
        ],
        &[
            ("ssl.keystore.key", &one_line(&own.key.serialize_pem())),
            ("ssl.keystore.certificate.chain", &one_line(&certificate)),
        ],
    ];
    for form in forms {
        shake_hands(form, &[("ssl.truststore.certificates", &certificate)]).await.unwrap();
    }
    let stranger = Identity::node().certificate.pem();
    assert!(shake_hands(forms[0], &[("ssl.truststore.certificates", &stranger)]).await.is_err());
}

#[tokio::test]
async fn versions_and_suites_can_be_narrowed() {
    let own = Identity::node();
    let keystore = ("ssl.keystore.location", &*own.file("own.pem", own.pem()));
    let truststore = ("ssl.truststore.location", keystore.1);
    for (key, one, other) in [
        ("ssl.enabled.protocols", "TLSv1.2", "TLSv1.3"),
        ("ssl.cipher.suites", "TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384"),
    ] {
        shake_hands(&[keystore, (key, one)], &[truststore, (key, one)]).await.unwrap();
        assert!(shake_hands(&[keystore, (key, one)], &[truststore, (key, other)]).await.is_err());
    }
}

#[test]
fn a_file_of_no_use_is_refused_with_the_cure() {
    let (own, other) = (Identity::node(), Identity::node());
    for (path, cure) in [
        (
            own.file("it's.jks", [0xfe, 0xed, 0xfe, 0xed, 0]),
            "keytool -importkeystore -srckeystore '",
        ),
        (own.store("other"), "check `ssl.keystore.password`"),
        (own.encrypted("other"), "`ssl.key.password` does not open"),
        (own.file("bare.pem", own.certificate.pem()), "holds no private key"),
        (own.file("cut.pem", &own.pem()[..100]), "cut short"),
        (own.file("mixed.pem", other.key.serialize_pem() + &own.certificate.pem()), "key"),
        (own.file("empty", ""), "neither PEM nor"),
        (
            Path::new(&own.file("x", "")).with_file_name("none").display().to_string(),
            "cannot be read",
        ),
    ] {
        let settings = [("ssl.keystore.location", &*path), ("ssl.keystore.password", "sesame")];
        let message = TlsServer::new(&config(&settings)).err().expect(&path).to_string();
        assert!(message.contains(cure) && !message.contains("sesame"), "{message}");
    }
}

#[test]
fn a_subject_is_spelt_as_rfc_2253_has_it() {
    let own = Identity::new(&[
        (DnType::CountryName, "CZ"),
        (DnType::OrganizationName, "Shop, Inc."),
        (DnType::CustomDnType(vec![2, 5, 4, 5]), "7"),
        (DnType::CommonName, " Žofie"),
    ]);
    let found =
        certificates(&config(&[("ssl.keystore.location", &own.file("own.pem", own.pem()))]));
    assert_eq!(found.unwrap()[0].subject, r"CN=\ Žofie,2.5.4.5=#0c0137,O=Shop\, Inc.,C=CZ");
}
