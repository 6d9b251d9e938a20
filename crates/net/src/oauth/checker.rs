use std::io;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use moldau_auth::jwt::{Expected, Keys, Token, TokenError};
use moldau_config::SecurityConfig;
use tokio::sync::Mutex;

use super::place::{self, Place};
use crate::SetupError;

const KEY: &str = "sasl.oauthbearer.jwks.endpoint.url";
/// Anybody can send a token with an unknown key, and must not be able to flood its issuer.
const MIN_PAUSE: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_secs(30);

/// Checks tokens against a JWKS, which it reads again when it is old or lacks a key.
pub struct TokenChecker {
    place: Place,
    expected: Expected,
    max_age: Duration,
    keys: ArcSwap<Keys>,
    /// Locked while the keys are read.
    last_read: Mutex<Option<Reading>>,
}

struct Reading {
    ended_at: Instant,
    has_failed: bool,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    #[error(transparent)]
    Refused(#[from] TokenError),
    #[error("the keys at `{KEY}` cannot be read")]
    NoKeys,
}

impl TokenChecker {
    /// A file is read at once, and a web address at the first token.
    pub fn new(config: &SecurityConfig) -> Result<Self, SetupError> {
        let url = config.sasl_oauthbearer_jwks_endpoint_url.as_ref().ok_or_else(|| {
            SetupError::Other(format!(
                "OAUTHBEARER accepts only signed tokens; name their issuer's keys in `{KEY}`"
            ))
        })?;
        let place = Place::new(KEY, url, config)?;
        let keys = match &place {
            Place::File(path) => parse(place::read(path))
                .map_err(|error| SetupError::Other(format!("cannot use `{KEY}`: {error}")))?,
            Place::Web(..) => Keys::default(),
        };
        Ok(Self {
            place,
            expected: Expected {
                issuer: config.sasl_oauthbearer_expected_issuer.clone(),
                audiences: config.sasl_oauthbearer_expected_audience.clone(),
                subject_claim: config.sasl_oauthbearer_sub_claim_name.clone(),
                clock_skew_ms: i64::from(config.sasl_oauthbearer_clock_skew_seconds) * 1000,
            },
            max_age: Duration::from_millis(config.sasl_oauthbearer_jwks_endpoint_refresh_ms as u64),
            keys: ArcSwap::from_pointee(keys),
            last_read: Mutex::default(),
        })
    }

    pub async fn check(&self, token: &str, now_ms: i64) -> Result<Token, CheckError> {
        let check = || self.keys.load().check(token, &self.expected, now_ms);
        // While one login waits for new keys, the others go on with the old.
        if let Ok(mut last_read) = self.last_read.try_lock() {
            self.read_if_older(self.max_age, &mut last_read).await;
        }
        let outcome = check();
        // A token need not name its key.
        if !matches!(outcome, Err(TokenError::UnknownKey | TokenError::Forged)) {
            return Ok(outcome?);
        }
        let mut last_read = self.last_read.lock().await;
        self.read_if_older(MIN_PAUSE, &mut last_read).await;
        match check() {
            Err(TokenError::UnknownKey) if last_read.as_ref().is_some_and(|it| it.has_failed) => {
                Err(CheckError::NoKeys)
            }
            outcome => Ok(outcome?),
        }
    }

    async fn read_if_older(&self, age: Duration, last_read: &mut Option<Reading>) {
        let is_recent = |last: &Reading| {
            last.ended_at.elapsed() < if last.has_failed { age.min(RETRY_PAUSE) } else { age }
        };
        if last_read.as_ref().is_some_and(is_recent) {
            return;
        }
        let read = parse(match &self.place {
            Place::File(path) => place::read(path),
            Place::Web(client, url) => place::download(client.get(url.clone())).await,
        });
        *last_read = Some(Reading { ended_at: Instant::now(), has_failed: read.is_err() });
        match read {
            Ok(keys) => self.keys.store(keys.into()),
            Err(error) => tracing::warn!("cannot read `{KEY}`, so its old keys stay: {error}"),
        }
    }
}

fn parse(read: io::Result<Vec<u8>>) -> io::Result<Keys> {
    Keys::parse(&read?).map_err(io::Error::other)
}
