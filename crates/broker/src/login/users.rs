//! The users that a listener knows: those in its settings, and then those in the metadata.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use moldau_auth::sasl::{Mechanism, ScramCredential, ScramHash, plain};
use moldau_config::SecurityConfig;
use moldau_net::SetupError;

use crate::node::Node;

#[derive(Default)]
pub(crate) struct Users {
    /// The node's own logins. Its peers share them, so a cluster forms before it has metadata. No
    /// credential in the metadata can take such a name over.
    own: BTreeMap<String, OwnLogin>,
    /// From a JAAS line, for PLAIN.
    passwords: BTreeMap<String, String>,
}

struct OwnLogin {
    password: String,
    sha256: OnceLock<ScramCredential>,
    sha512: OnceLock<ScramCredential>,
}

impl Users {
    pub(super) fn add(
        &mut self,
        mechanism: Mechanism,
        config: &SecurityConfig,
    ) -> Result<(), SetupError> {
        if let Some((user, password)) = moldau_net::own_login(config)? {
            let login = OwnLogin { password, sha256: OnceLock::new(), sha512: OnceLock::new() };
            self.own.entry(user).or_insert(login);
        }
        if mechanism == Mechanism::Plain {
            let jaas = moldau_net::jaas(config)?;
            self.passwords = jaas.users().map(|(user, it)| (user.into(), it.into())).collect();
        }
        Ok(())
    }

    pub(super) fn own_names(&self) -> impl Iterator<Item = &str> {
        self.own.keys().map(String::as_str)
    }

    pub(super) fn credential(
        &self,
        node: &Node,
        user: &str,
        hash: ScramHash,
    ) -> Option<ScramCredential> {
        let Some(own) = self.own.get(user) else {
            return node.view.load().image.credential(user, hash).cloned();
        };
        let slot = if hash == ScramHash::Sha256 { &own.sha256 } else { &own.sha512 };
        let derive = || {
            let (salt, iterations) =
                (ScramCredential::random_salt(), ScramCredential::MIN_ITERATIONS);
            ScramCredential::from_password(hash, &own.password, salt, iterations)
        };
        Some(slot.get_or_init(derive).clone())
    }

    /// Whether the settings give the user this password. `None` if they do not have the user.
    pub(crate) fn has_configured(&self, user: &str, password: &str) -> Option<bool> {
        let known = self.own.get(user).map(|own| &own.password).into_iter();
        let matches = known.chain(self.passwords.get(user));
        matches.map(|it| plain::is_same_password(it, password)).reduce(|one, other| one || other)
    }
}

impl Node {
    /// Checks against the user's SCRAM credentials, and takes as long for a user that has none.
    pub(crate) async fn has_stored_password(&self, user: &str, password: &str) -> bool {
        let stored = |hash| Some((hash, self.view.load().image.credential(user, hash)?.clone()));
        let mut credentials = Vec::from_iter(ScramHash::ALL.into_iter().filter_map(stored));
        if credentials.is_empty() {
            credentials
                .extend(ScramHash::ALL.map(|hash| (hash, ScramCredential::decoy(hash, user))));
        }
        let password = password.to_owned();
        let check = move || credentials.iter().any(|(hash, it)| it.matches(*hash, &password));
        self.pools.codecs.run(check).await
    }
}
