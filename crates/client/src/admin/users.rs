//! The users that log in with a password.

use moldau_auth::sasl::{ScramCredential, ScramHash};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    AlterUserScramCredentialsRequest, CredentialDeletion, CredentialUpsertion,
    DescribeUserScramCredentialsRequest, DescribedCredential, DescribedUser, UserName,
};

use super::{Admin, check, only};
use crate::{Error, ErrorKind, Result};

/// Somebody who has a password.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct User {
    /// Without `User:`.
    pub name: String,
    /// One for each mechanism that the user can log in with.
    pub credentials: Vec<Credential>,
}

/// What brokers tell of a stored password.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Credential {
    /// `SCRAM-SHA-256` or `SCRAM-SHA-512`.
    pub mechanism: String,
    /// How many times it was hashed.
    pub iterations: i32,
}

impl Admin {
    /// Those in the cluster's metadata, in order of name. Users in a JAAS line are not among them.
    pub async fn list_users(&self) -> Result<Vec<User>> {
        let found = self.describe_users(None, "list users").await?;
        // Kafka lists the names first, so one may be gone by the time that it is described.
        let mut users = Vec::from_iter(found.into_iter().filter_map(user));
        users.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(users)
    }

    /// `None` if there is no such user.
    pub async fn find_user(&self, name: &str) -> Result<Option<User>> {
        let users = Some(vec![UserName { name: name.into() }]);
        Ok(user(only(self.describe_users(users, &format!("look up user {name:?}")).await?)?))
    }

    /// Creates the user or changes its password, for SCRAM-SHA-256 and SCRAM-SHA-512. Connections
    /// that have logged in stay open.
    ///
    /// The password is salted and hashed here, and never sent. What is sent is enough to log in to
    /// this cluster, so use TLS. The protocol changes one mechanism at a time: after an error, the
    /// old password may still hold for one of them.
    pub async fn set_password(&self, user: &str, password: &str) -> Result<()> {
        if password.is_empty() {
            let message = format!("the password for user {user:?} is empty; give one");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let requests = ScramHash::ALL.map(|hash| {
            let (salt, iterations) =
                (ScramCredential::random_salt(), ScramCredential::MIN_ITERATIONS);
            let upsertion = CredentialUpsertion {
                name: user.into(),
                mechanism: hash as i8,
                iterations: iterations as i32,
                salted_password: hash.salted_password(password, &salt, iterations).into(),
                salt: salt.into(),
            };
            AlterUserScramCredentialsRequest { upsertions: vec![upsertion], deletions: Vec::new() }
        });
        self.alter_user(&requests, &format!("set the password of user {user:?}")).await
    }

    /// Fails with [`ErrorCode::RESOURCE_NOT_FOUND`] if there is no such user. Its ACLs and quotas
    /// stay, and so do connections that have logged in.
    pub async fn delete_user(&self, user: &str) -> Result<()> {
        let requests = ScramHash::ALL.map(|hash| {
            let deletion = CredentialDeletion { name: user.into(), mechanism: hash as i8 };
            AlterUserScramCredentialsRequest { deletions: vec![deletion], upsertions: Vec::new() }
        });
        self.alter_user(&requests, &format!("delete user {user:?}")).await
    }

    async fn describe_users(
        &self,
        users: Option<Vec<UserName>>,
        doing: &str,
    ) -> Result<Vec<DescribedUser>> {
        let request = DescribeUserScramCredentialsRequest { users };
        self.retrying(|| async {
            let response = self.controller().await?.call(&request).await?;
            check(response.error_code, doing, response.error_message.as_deref())?;
            let is_known = |it: &&DescribedUser| it.error_code != ErrorCode::RESOURCE_NOT_FOUND;
            for found in response.results.iter().filter(is_known) {
                check(found.error_code, doing, found.error_message.as_deref())?;
            }
            Ok(response.results)
        })
        .await
    }

    /// Over one connection, since a caller who changes its own password may not get another.
    async fn alter_user(
        &self,
        requests: &[AlterUserScramCredentialsRequest],
        doing: &str,
    ) -> Result<()> {
        self.retrying(|| async {
            let connection = self.controller().await?;
            let mut outcome =
                check(ErrorCode::RESOURCE_NOT_FOUND, doing, Some("it does not exist"));
            for request in requests {
                let result = only(connection.call(request).await?.results)?;
                if result.error_code != ErrorCode::RESOURCE_NOT_FOUND {
                    check(result.error_code, doing, result.error_message.as_deref())?;
                    outcome = Ok(());
                }
            }
            outcome
        })
        .await
    }
}

fn user(found: DescribedUser) -> Option<User> {
    let credential = |DescribedCredential { mechanism, iterations }| {
        let mechanism = match ScramHash::from_code(mechanism) {
            Some(ScramHash::Sha256) => "SCRAM-SHA-256".into(),
            Some(ScramHash::Sha512) => "SCRAM-SHA-512".into(),
            None => format!("mechanism {mechanism}"),
        };
        Credential { mechanism, iterations }
    };
    let mut credentials = Vec::from_iter(found.credentials.into_iter().map(credential));
    credentials.sort_by(|a, b| a.mechanism.cmp(&b.mechanism));
    (!found.error_code.is_error()).then_some(User { name: found.user, credentials })
}
