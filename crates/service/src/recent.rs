//! Remembers who has just logged in, so that not every request costs a login.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use aws_lc_rs::hmac::{self, HMAC_SHA256};
use aws_lc_rs::rand::SystemRandom;
use parking_lot::Mutex;

use crate::Credentials;

/// Stands for credentials. It is keyed, so the time of a lookup says nothing about a password.
pub(crate) type Fingerprint = Vec<u8>;

pub(crate) struct Recent<T> {
    key: hmac::Key,
    capacity: usize,
    lifetime: Duration,
    /// With the time of the login, which use does not renew.
    entries: Mutex<HashMap<Fingerprint, (Instant, T)>>,
}

impl<T: Clone> Recent<T> {
    pub(crate) fn new(capacity: usize, lifetime: Duration) -> Self {
        let key = hmac::Key::generate(HMAC_SHA256, &SystemRandom::new());
        let key = key.expect("a source of randomness");
        Self { key, capacity, lifetime, entries: Mutex::default() }
    }

    pub(crate) fn fingerprint(&self, credentials: &Credentials) -> Fingerprint {
        let text = match credentials {
            Credentials::Password { user, password } => format!("{} {user}{password}", user.len()),
            Credentials::Token(token) => format!("token {token}"),
        };
        hmac::sign(&self.key, text.as_bytes()).as_ref().to_vec()
    }

    pub(crate) fn get(&self, fingerprint: &Fingerprint, now: Instant) -> Option<T> {
        let mut entries = self.entries.lock();
        entries.retain(|_, (since, _)| now.duration_since(*since) < self.lifetime);
        entries.get(fingerprint).map(|(_, value)| value.clone())
    }

    /// When there are too many, the oldest goes.
    pub(crate) fn insert(&self, fingerprint: Fingerprint, value: T, now: Instant) {
        let mut entries = self.entries.lock();
        entries.insert(fingerprint, (now, value));
        if entries.len() > self.capacity
            && let Some((oldest, _)) = entries.iter().min_by_key(|(_, (since, _))| since)
        {
            let oldest = oldest.clone();
            entries.remove(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_goes_when_it_is_old_or_the_oldest_of_too_many() {
        let (recent, start) = (Recent::new(2, Duration::from_secs(60)), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        (0..3).for_each(|number| recent.insert(vec![number], number, at(number.into())));
        let known = |seconds| [0, 1, 2].map(|number| recent.get(&vec![number], at(seconds)));
        assert_eq!(known(3), [None, Some(1), Some(2)]);
        assert_eq!(known(60), [None, Some(1), Some(2)]);
        assert_eq!(known(61), [None, None, Some(2)]);
    }

    #[test]
    fn moving_the_line_between_user_and_password_makes_other_credentials() {
        let recent = Recent::<()>::new(1, Duration::ZERO);
        let of = |user: &str, password: &str| {
            recent.fingerprint(&Credentials::Password {
                user: user.into(),
                password: password.into(),
            })
        };
        assert_eq!(of("ab", "c"), of("ab", "c"));
        assert_ne!(of("ab", "c"), of("a", "bc"));
    }
}
