//! Filling in `${env:..}` and `${file:..}`, and keeping secrets out of replies.

use std::sync::LazyLock;

use moldau_config::{ConfigMap, properties};
use regex_lite::Regex;

use crate::setting::Kind;
use crate::{Error, Result, Roots, Setting};

const MASK: &str = "********";
/// Parts of the keys that are secret, whether or not they are declared.
const SECRET_WORDS: [&str; 7] =
    ["password", "secret", "jaas.config", "user.info", "token", "keystore.key", "key.pem"];
/// Parts of the keys that say where secrets are sent.
const ADDRESS_WORDS: [&str; 4] = ["url", "servers", "broker.list", "class"];

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([A-Za-z]+):([^}]*)\}").expect("a valid pattern"));
static PASSWORD_IN_URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)://[^/:]*:([^/]+)@|[?&]\w*password=([^&]+)|;\w*password=([^;]+)")
        .expect("a valid pattern")
});

/// Where secrets may come from.
pub(crate) struct Vault {
    pub(crate) roots: Roots,
    pub(crate) variables: Regex,
}

/// The texts that a message must not show.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Vault {
    /// A value that cannot be filled in stays as it is, and gives an error.
    pub(crate) fn fill(
        &self,
        stored: &ConfigMap,
        settings: &[Setting],
    ) -> (ConfigMap, Secrets, Vec<Error>) {
        let (mut filled, mut secrets, mut errors) = (stored.clone(), Vec::new(), Vec::new());
        for (key, value) in &mut filled {
            let replace =
                |found: &regex_lite::Captures<'_>| match self.look_up(&found[1], &found[2]) {
                    Ok(secret) => secrets.push_mut(secret).clone(),
                    Err(error) => {
                        errors.push(Error::setting(key, error));
                        found[0].to_owned()
                    }
                };
            *value = PLACEHOLDER.replace_all(value, replace).into_owned();
            secrets.extend(is_secret(key, settings).then(|| value.trim().to_owned()));
            secrets.extend(passwords_in(value).map(|it| value[it].to_owned()));
        }
        // A message may quote one.
        let quoted = Vec::from_iter(secrets.iter().map(|it| format!("{it:?}")));
        secrets.extend(quoted.iter().map(|it| it[1..it.len() - 1].to_owned()));
        secrets.retain(|it| !it.is_empty());
        secrets.sort_by_key(|it| std::cmp::Reverse(it.len()));
        (filled, Secrets(secrets), errors)
    }

    fn look_up(&self, provider: &str, place: &str) -> Result<String> {
        match (provider, place.rsplit_once(':')) {
            ("env", _) if !self.variables.is_match(place) => Err(Error::new(format!(
                "connectors may not read the variable {place}; rename it, or start the node with --set connect.env.pattern={place}"
            ))),
            ("env", _) => std::env::var(place).map_err(|_| {
                Error::new(format!("this worker has no environment variable {place}"))
            }),
            ("file", Some((path, key))) => {
                let real = self.roots.resolve(path)?;
                if !real.is_file() {
                    return Err(Error::new(format!("this worker has no file {path}")));
                }
                let all = properties::read(&real)
                    .map_err(|it| Error::new(format!("cannot read {path}: {it}")))?;
                let found = all.into_iter().rfind(|it| it.key == key);
                found
                    .map(|it| it.value)
                    .ok_or_else(|| Error::new(format!("{path} has no key {key:?}")))
            }
            _ => Err(Error::new(
                "a secret comes from ${env:NAME} or ${file:PATH:KEY}, and from nowhere else",
            )),
        }
    }
}

impl Secrets {
    pub(crate) fn scrub(&self, error: Error) -> Error {
        error.map_message(|text| {
            self.0.iter().fold(text.to_owned(), |text, it| text.replace(it, MASK))
        })
    }
}

pub(crate) fn has_placeholder(value: &str) -> bool {
    PLACEHOLDER.is_match(value)
}

fn is_secret(key: &str, settings: &[Setting]) -> bool {
    let lower = key.to_lowercase();
    SECRET_WORDS.iter().any(|it| lower.contains(it)) && !lower.ends_with(".url")
        || settings.iter().any(|it| it.name == key && it.kind == Kind::Secret)
}

fn passwords_in(value: &str) -> impl Iterator<Item = std::ops::Range<usize>> {
    PASSWORD_IN_URL
        .captures_iter(value)
        .filter_map(|it| Some(it.iter().skip(1).flatten().next()?.range()))
}

/// A placeholder is no secret, and is shown.
pub(crate) fn masked(stored: &ConfigMap, settings: &[Setting]) -> ConfigMap {
    let is_shown = |text: &str| PLACEHOLDER.replace_all(text, "").trim().is_empty();
    let mut shown = stored.clone();
    for (key, value) in &mut shown {
        let secrets = match is_secret(key, settings) {
            true => Vec::from_iter(std::iter::once(0..value.len())),
            false => passwords_in(value).collect(),
        };
        for range in secrets.into_iter().rev() {
            if !is_shown(&value[range.clone()]) {
                value.replace_range(range, MASK);
            }
        }
    }
    shown
}

/// Lets people send back the settings that they were shown. They cannot send a secret elsewhere that way.
pub(crate) fn unmasked(
    mut given: ConfigMap,
    stored: Option<&ConfigMap>,
    settings: &[Setting],
) -> Result<ConfigMap> {
    let (none, addresses) = (ConfigMap::new(), |all: &ConfigMap| {
        let is_address = |key: &str| ADDRESS_WORDS.iter().any(|it| key.contains(it));
        ConfigMap::from_iter(masked(all, settings).into_iter().filter(|it| is_address(&it.0)))
    });
    let stored = stored.unwrap_or(&none);
    let (shown, has_moved) = (masked(stored, settings), addresses(&given) != addresses(stored));
    for (key, value) in &mut given {
        let is_mask = is_secret(key, settings) && value == MASK
            || passwords_in(value).any(|it| value[it] == *MASK);
        if is_mask && (has_moved || shown.get(key) != Some(value)) {
            return Err(Error::setting(
                key,
                "this is only the mask of a secret; give the secret again",
            ));
        } else if is_mask {
            value.clone_from(&stored[key]);
        }
    }
    Ok(given)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map(pairs: &[(&str, &str)]) -> ConfigMap {
        pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
    }

    #[test]
    fn what_is_shown_can_be_sent_back_but_not_elsewhere() {
        let stored = map(&[
            ("connection.url", "jdbc:mysql://ann:p@ss@db/shop?password=two&ssl=1"),
            ("connection.password", "three"),
            ("aws.secret.access.key", "${env:CONNECTOR_KEY}"),
        ]);
        let mut shown = masked(&stored, &[]);
        assert_eq!(
            shown["connection.url"],
            "jdbc:mysql://ann:********@db/shop?password=********&ssl=1"
        );
        assert_eq!(shown["connection.password"], MASK);
        assert_eq!(shown["aws.secret.access.key"], "${env:CONNECTOR_KEY}");
        assert_eq!(unmasked(shown.clone(), Some(&stored), &[]).unwrap(), stored);

        shown.insert("connection.url".into(), "jdbc:mysql://other/shop".into());
        assert_eq!(
            unmasked(shown, Some(&stored), &[]).unwrap_err().key(),
            Some("connection.password")
        );
    }

    #[test]
    fn a_password_in_a_url_is_masked_whatever_it_holds() {
        for (url, shown) in [
            ("jdbc:x://ann:a,b@c@h:1/d", "jdbc:x://ann:********@h:1/d"),
            ("jdbc:x://ann@srv:pw@h/d", "jdbc:x://ann@srv:********@h/d"),
            ("http://h:1,http://u:pw@g", "http://h:1,http://u:********@g"),
            ("jdbc:x://h/d?password=a;b&x=1", "jdbc:x://h/d?password=********&x=1"),
            ("jdbc:x://h;password=a&b;x=1", "jdbc:x://h;password=********;x=1"),
        ] {
            assert_eq!(masked(&[("url".into(), url.into())].into(), &[])["url"], shown);
        }
    }
}
