//! What a server keeps of a password (RFC 5802, section 3).

use std::fmt;
use std::num::NonZeroU32;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::{digest, hmac, pbkdf2};

/// The hash of a SCRAM mechanism. `hash as i8` is its number in Kafka's requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(i8)]
pub enum ScramHash {
    Sha256 = 1,
    Sha512 = 2,
}

/// Enough to check a login, and not enough to make one.
#[derive(Clone, PartialEq, Eq)]
pub struct ScramCredential {
    pub salt: Vec<u8>,
    pub iterations: u32,
    pub stored_key: Vec<u8>,
    pub server_key: Vec<u8>,
}

impl ScramHash {
    pub const ALL: [Self; 2] = [Self::Sha256, Self::Sha512];

    pub fn from_code(code: i8) -> Option<Self> {
        Self::ALL.into_iter().find(|&hash| hash as i8 == code)
    }

    /// Slow on purpose: a few milliseconds.
    pub fn salted_password(self, password: &str, salt: &[u8], iterations: u32) -> Vec<u8> {
        let algorithm = match self {
            Self::Sha256 => pbkdf2::PBKDF2_HMAC_SHA256,
            Self::Sha512 => pbkdf2::PBKDF2_HMAC_SHA512,
        };
        let iterations = NonZeroU32::new(iterations).unwrap_or(NonZeroU32::MIN);
        let mut salted = vec![0; self.output_len()];
        pbkdf2::derive(algorithm, iterations, salt, password.as_bytes(), &mut salted);
        salted
    }

    pub fn output_len(self) -> usize {
        self.algorithm().digest_algorithm().output_len()
    }

    pub(super) fn hmac(self, key: &[u8], message: &[u8]) -> Vec<u8> {
        hmac::sign(&hmac::Key::new(self.algorithm(), key), message).as_ref().to_vec()
    }

    pub(super) fn digest(self, message: &[u8]) -> Vec<u8> {
        digest::digest(self.algorithm().digest_algorithm(), message).as_ref().to_vec()
    }

    fn algorithm(self) -> hmac::Algorithm {
        match self {
            Self::Sha256 => hmac::HMAC_SHA256,
            Self::Sha512 => hmac::HMAC_SHA512,
        }
    }
}

impl ScramCredential {
    /// The range that Kafka accepts.
    pub const MIN_ITERATIONS: u32 = 4096;
    pub const MAX_ITERATIONS: u32 = 16_384;

    pub fn random_salt() -> Vec<u8> {
        let mut salt = vec![0; 24];
        aws_lc_rs::rand::fill(&mut salt).expect("the system has a source of randomness");
        salt
    }

    pub fn from_password(hash: ScramHash, password: &str, salt: Vec<u8>, iterations: u32) -> Self {
        let salted = hash.salted_password(password, &salt, iterations);
        Self::from_salted_password(hash, &salted, salt, iterations)
    }

    pub fn from_salted_password(
        hash: ScramHash,
        salted: &[u8],
        salt: Vec<u8>,
        iterations: u32,
    ) -> Self {
        let stored_key = hash.digest(&hash.hmac(salted, b"Client Key"));
        Self { salt, iterations, stored_key, server_key: hash.hmac(salted, b"Server Key") }
    }

    pub fn matches(&self, hash: ScramHash, password: &str) -> bool {
        let offered = Self::from_password(hash, password, self.salt.clone(), self.iterations);
        verify_slices_are_equal(&offered.stored_key, &self.stored_key).is_ok()
    }
}

impl fmt::Debug for ScramCredential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("ScramCredential");
        fields.field("iterations", &self.iterations).finish_non_exhaustive()
    }
}
