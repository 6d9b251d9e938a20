//! Who is behind a cookie. A session only keeps the credentials: the brokers check them anew each minute.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use axum::http::header::COOKIE;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use moldau_service::Credentials;
use parking_lot::Mutex;

const LIFE: Duration = Duration::from_secs(12 * 3600);
/// Past so many, the oldest of the user who has most is ended.
const MAX_SESSIONS: usize = 1000;

#[derive(Default)]
pub(crate) struct Sessions(Mutex<HashMap<String, Session>>);

struct Session {
    /// Empty if the secret is a token.
    user: String,
    secret: String,
    began: Instant,
}

pub(crate) fn credentials(user: &str, secret: &str) -> Credentials {
    if user.is_empty() {
        Credentials::Token(secret.trim().into())
    } else {
        Credentials::Password { user: user.into(), password: secret.into() }
    }
}

pub(crate) fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let all = headers
        .get_all(COOKIE)
        .iter()
        .filter_map(|it| it.to_str().ok())
        .flat_map(|it| it.split(';'));
    all.filter_map(|it| it.trim().split_once('=')).find(|it| it.0 == name).map(|it| it.1)
}

impl Sessions {
    /// Returns its key.
    pub(crate) fn begin(&self, user: &str, secret: &str) -> String {
        let (mut random, mut all) = ([0; 32], self.0.lock());
        getrandom::fill(&mut random).expect("a source of randomness");
        all.retain(|_, it| it.began.elapsed() < LIFE);
        if all.len() >= MAX_SESSIONS {
            let share = |user: &str| all.values().filter(|it| it.user == user).count();
            let doomed = all
                .iter()
                .max_by_key(|it| (share(&it.1.user), it.1.began.elapsed()))
                .map(|it| it.0.clone());
            all.remove(&doomed.unwrap_or_default());
        }
        let key = BASE64_URL_SAFE_NO_PAD.encode(random);
        all.insert(
            key.clone(),
            Session { user: user.into(), secret: secret.into(), began: Instant::now() },
        );
        key
    }

    pub(crate) fn find(&self, key: &str) -> Option<Credentials> {
        self.0
            .lock()
            .get(key)
            .filter(|it| it.began.elapsed() < LIFE)
            .map(|it| credentials(&it.user, &it.secret))
    }

    pub(crate) fn end(&self, key: &str) {
        self.0.lock().remove(key);
    }
}
