//! SCRAM (RFC 5802): each side proves that it knows the password, which never travels.

use std::sync::LazyLock;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};

use super::{
    SaslError, ScramCredential, ScramHash, check_acts_for_self, check_user, split_header, text,
    unescape_name,
};

const HEADER: &str = "n,,";
/// A server chooses the client's work, and must not choose minutes of it.
const MAX_ITERATIONS: u32 = 1 << 18;

/// A login that has had its challenge.
pub struct ScramServer {
    hash: ScramHash,
    user: String,
    credential: ScramCredential,
    header: String,
    client_nonce: String,
    nonce: String,
    transcript: String,
}

impl ScramServer {
    /// Answers the client's first message. An unknown user gets a challenge like any other.
    pub fn start(
        hash: ScramHash,
        first: &[u8],
        credential_of: impl FnOnce(&str) -> Option<ScramCredential>,
    ) -> Result<(Self, Vec<u8>), SaslError> {
        Self::start_with_nonce(hash, first, credential_of, &random_nonce())
    }

    fn start_with_nonce(
        hash: ScramHash,
        first: &[u8],
        credential_of: impl FnOnce(&str) -> Option<ScramCredential>,
        own_nonce: &str,
    ) -> Result<(Self, Vec<u8>), SaslError> {
        let first = text(first)?;
        let (acts_for, bare) = split_header(first)?;
        let [user, client_nonce] = leading(bare, ["n=", "r="])?;
        let user = unescape_name(user)?;
        check_user(&user)?;
        check_acts_for_self(&acts_for, &user)?;
        if bare.split(',').any(|extension| extension == "tokenauth=true") {
            return Err(SaslError::Unsupported("a delegation token"));
        }
        let credential =
            credential_of(&user).unwrap_or_else(|| ScramCredential::decoy(hash, &user));
        let (nonce, salt) = (format!("{client_nonce}{own_nonce}"), encode(&credential.salt));
        let challenge = format!("r={nonce},s={salt},i={}", credential.iterations);
        let server = Self {
            hash,
            user,
            credential,
            header: first[..first.len() - bare.len()].to_owned(),
            client_nonce: client_nonce.to_owned(),
            nonce,
            transcript: format!("{bare},{challenge}"),
        };
        Ok((server, challenge.into()))
    }

    /// Whom the client claims to be.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// Checks the client's proof, and returns the server's.
    pub fn finish(&self, last: &[u8]) -> Result<Vec<u8>, SaslError> {
        let Self { hash, credential, .. } = self;
        let (unproven, proof) =
            text(last)?.rsplit_once(",p=").ok_or(SaslError::Malformed("it has no proof"))?;
        let [header, nonce] = leading(unproven, ["c=", "r="])?;
        // librdkafka before 2.6.1 sends its own nonce twice.
        let is_fresh =
            nonce == self.nonce || nonce.strip_prefix(&self.client_nonce) == Some(&self.nonce);
        if !is_fresh || decode(header)? != self.header.as_bytes() {
            return Err(SaslError::Malformed("it does not continue this exchange"));
        }
        let (transcript, proof) = (format!("{},{unproven}", self.transcript), decode(proof)?);
        let client_key = xor(&proof, &hash.hmac(&credential.stored_key, transcript.as_bytes()));
        let is_proven = proof.len() == hash.output_len()
            && verify_slices_are_equal(&hash.digest(&client_key), &credential.stored_key).is_ok();
        if !is_proven {
            return Err(SaslError::WrongCredentials);
        }
        let signature = hash.hmac(&credential.server_key, transcript.as_bytes());
        Ok(format!("v={}", encode(&signature)).into())
    }
}

/// A login that waits for its challenge.
pub struct ScramClient {
    hash: ScramHash,
    nonce: String,
    bare: String,
}

/// What the server's last message must be.
pub struct ServerProof(Vec<u8>);

impl ScramClient {
    /// With the first message.
    pub fn start(hash: ScramHash, user: &str) -> (Self, Vec<u8>) {
        Self::start_with_nonce(hash, user, random_nonce())
    }

    fn start_with_nonce(hash: ScramHash, user: &str, nonce: String) -> (Self, Vec<u8>) {
        let bare = format!("n={},r={nonce}", user.replace('=', "=3D").replace(',', "=2C"));
        let first = format!("{HEADER}{bare}").into();
        (Self { hash, nonce, bare }, first)
    }

    /// `salted_password` gets the salt and the iterations, and may remember its slow result.
    pub fn answer(
        self,
        challenge: &[u8],
        salted_password: impl FnOnce(&[u8], u32) -> Vec<u8>,
    ) -> Result<(ServerProof, Vec<u8>), SaslError> {
        let (hash, challenge) = (self.hash, text(challenge)?);
        let [nonce, salt, iterations] = leading(challenge, ["r=", "s=", "i="])?;
        if nonce.strip_prefix(&self.nonce).is_none_or(str::is_empty) {
            return Err(SaslError::Malformed("it does not continue this exchange"));
        }
        let iterations = (iterations.parse().ok())
            .filter(|count| (ScramCredential::MIN_ITERATIONS..=MAX_ITERATIONS).contains(count))
            .ok_or(SaslError::Unsupported("a count of iterations outside 4,096 to 262,144"))?;
        let salted = salted_password(&decode(salt)?, iterations);
        let keys = ScramCredential::from_salted_password(hash, &salted, Vec::new(), iterations);
        let unproven = format!("c={},r={nonce}", encode(HEADER.as_bytes()));
        let transcript = format!("{},{challenge},{unproven}", self.bare);
        let signature = hash.hmac(&keys.stored_key, transcript.as_bytes());
        let proof = xor(&hash.hmac(&salted, b"Client Key"), &signature);
        let expected = ServerProof(hash.hmac(&keys.server_key, transcript.as_bytes()));
        Ok((expected, format!("{unproven},p={}", encode(&proof)).into()))
    }
}

impl ServerProof {
    pub fn check(&self, last: &[u8]) -> Result<(), SaslError> {
        let shown = text(last).and_then(|last| leading(last, ["v="])).and_then(|[it]| decode(it));
        match shown.is_ok_and(|shown| verify_slices_are_equal(&shown, &self.0).is_ok()) {
            true => Ok(()),
            false => Err(SaslError::UnprovenServer),
        }
    }
}

impl ScramCredential {
    /// Stands in for an unknown user. Its salt is the same each time, and no password matches it.
    pub fn decoy(hash: ScramHash, user: &str) -> Self {
        static SECRET: LazyLock<Vec<u8>> = LazyLock::new(ScramCredential::random_salt);
        let mut salt = hash.hmac(&SECRET, user.as_bytes());
        salt.truncate(SECRET.len());
        Self::from_salted_password(hash, &Self::random_salt(), salt, Self::MIN_ITERATIONS)
    }
}

/// The values of a message's first attributes, which have a fixed order.
fn leading<'a, const N: usize>(
    message: &'a str,
    prefixes: [&str; N],
) -> Result<[&'a str; N], SaslError> {
    let mut attributes = message.split(',');
    let values = prefixes.map(|prefix| attributes.next()?.strip_prefix(prefix));
    match values.iter().all(|value| value.is_some_and(|value| !value.is_empty())) {
        true => Ok(values.map(Option::unwrap_or_default)),
        false => Err(SaslError::Malformed("it lacks one of SCRAM's attributes")),
    }
}

fn random_nonce() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(ScramCredential::random_salt())
}

fn xor(one: &[u8], other: &[u8]) -> Vec<u8> {
    one.iter().zip(other).map(|(one, other)| one ^ other).collect()
}

fn encode(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn decode(text: &str) -> Result<Vec<u8>, SaslError> {
    BASE64_STANDARD.decode(text).map_err(|_| SaslError::Malformed("it has bad Base64"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HASH: ScramHash = ScramHash::Sha256;

    fn stored(password: &str) -> Option<ScramCredential> {
        let salt = decode("W22ZaJ0SNY7soEsUEjb6gQ==").unwrap();
        Some(ScramCredential::from_password(HASH, password, salt, 4096))
    }

    fn pencil(salt: &[u8], iterations: u32) -> Vec<u8> {
        HASH.salted_password("pencil", salt, iterations)
    }

    #[test]
    fn both_sides_speak_the_example_of_rfc_7677() {
        let (client, first) =
            ScramClient::start_with_nonce(HASH, "user", "rOprNGfwEbeRWgbNEkqO".into());
        assert_eq!(first, b"n,,n=user,r=rOprNGfwEbeRWgbNEkqO");
        let nonce = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
        let (server, challenge) =
            ScramServer::start_with_nonce(HASH, &first, |_| stored("pencil"), nonce).unwrap();
        let (expected, last) = client.answer(&challenge, pencil).unwrap();
        assert!(last.ends_with(b",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        let proof = server.finish(&last).unwrap();
        assert_eq!(proof, b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
        assert_eq!(expected.check(&proof), Ok(()));
        assert_eq!(expected.check(b"v=AAAA"), Err(SaslError::UnprovenServer));
    }

    #[test]
    fn a_wrong_password_and_an_unknown_user_fail_alike() {
        for credential in [stored("pen"), None] {
            let (client, first) = ScramClient::start(HASH, "a=b,c");
            let (server, challenge) = ScramServer::start(HASH, &first, |_| credential).unwrap();
            assert_eq!(server.user(), "a=b,c");
            let (_, last) = client.answer(&challenge, pencil).unwrap();
            assert_eq!(server.finish(&last), Err(SaslError::WrongCredentials));
        }
        assert_eq!(ScramCredential::decoy(HASH, "x").salt, ScramCredential::decoy(HASH, "x").salt);
    }

    #[test]
    fn a_recorded_login_cannot_be_played_again() {
        let (client, first) = ScramClient::start(HASH, "user");
        let start = || ScramServer::start(HASH, &first, |_| stored("pencil")).unwrap();
        let (server, challenge) = start();
        let (_, last) = client.answer(&challenge, pencil).unwrap();
        assert!(server.finish(&last).is_ok());
        assert!(start().0.finish(&last).is_err());
    }

    #[test]
    fn what_is_not_supported_is_named() {
        for (first, what) in [
            ("p=tls-unique,,n=u,r=1", "channel binding"),
            ("n,a=root,n=u,r=1", "acting for another user"),
            ("n,,n=u,r=1,tokenauth=true", "a delegation token"),
        ] {
            let refusal = ScramServer::start(HASH, first.as_bytes(), |_| None).err();
            assert_eq!(refusal, Some(SaslError::Unsupported(what)));
        }
    }
}
