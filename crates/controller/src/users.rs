//! AlterUserScramCredentials, DescribeUserScramCredentials, and the first user. A user exists for
//! as long as it has a credential. Users fail independently.

use std::collections::BTreeSet;

use moldau_auth::sasl::{ScramCredential, ScramHash};
use moldau_config::Settings;
use moldau_metadata::{Image, MetadataRecord};
use moldau_wire::messages::*;

use crate::duplicates::distinct;
use crate::limits::{MAX_SALT_BYTES, MAX_USERS, check_change_count, check_name_size, check_room};
use crate::refusal::{error_fields, refuse};
use crate::{Proposal, Refusable, Refusal};

pub(crate) struct Change<'a> {
    pub(crate) user: &'a str,
    mechanism: i8,
    /// `None` deletes.
    new: Option<&'a CredentialUpsertion>,
}

pub(crate) fn changes(request: &AlterUserScramCredentialsRequest) -> Vec<Change<'_>> {
    let deletions = request.deletions.iter().map(|it| (&it.name, it.mechanism, None));
    let upsertions = request.upsertions.iter().map(|it| (&it.name, it.mechanism, Some(it)));
    let both = deletions.chain(upsertions);
    both.map(|(user, mechanism, new)| Change { user, mechanism, new }).collect()
}

pub fn alter_users(
    image: &Image,
    request: &AlterUserScramCredentialsRequest,
) -> Proposal<AlterUserScramCredentialsResponse> {
    let changes = changes(request);
    if let Err(refusal) = check_change_count(changes.len(), "credentials") {
        return Proposal::unchanged(request.refuse(&refusal));
    }
    let mut user_count = user_names(image).len();
    let mut records = Vec::new();
    let mut apply = |change: &Change<'_>, is_repeated| {
        if is_repeated {
            refuse!(
                DUPLICATE_RESOURCE,
                "the request changes this user twice; send one request for each mechanism"
            );
        }
        let record = decide(image, change)?;
        if credentials_of(image, change.user).is_empty() {
            check_room(user_count, MAX_USERS, "users")?;
            user_count += 1;
        }
        records.push(record);
        Ok(())
    };
    let results = distinct(&changes, |it| it.user).into_iter().map(|(change, is_repeated)| {
        let (error_code, error_message) = error_fields(apply(change, is_repeated));
        AlteredUser { user: change.user.into(), error_code, error_message }
    });
    let reply =
        AlterUserScramCredentialsResponse { throttle_time_ms: 0, results: results.collect() };
    Proposal { records, reply }
}

pub fn describe_users(
    image: &Image,
    request: &DescribeUserScramCredentialsRequest,
) -> DescribeUserScramCredentialsResponse {
    let wanted: Vec<_> = match request.users.as_deref().unwrap_or_default() {
        [] => user_names(image).into_iter().map(|name| (name, false)).collect(),
        named => {
            let firsts = distinct(named, |user| user.name.as_str()).into_iter();
            firsts.map(|(user, is_repeated)| (user.name.as_str(), is_repeated)).collect()
        }
    };
    let find = |user, is_repeated| match credentials_of(image, user) {
        _ if is_repeated => {
            refuse!(DUPLICATE_RESOURCE, "the request names this user twice; name it once")
        }
        none if none.is_empty() => {
            refuse!(RESOURCE_NOT_FOUND, "there is no such user; check the name")
        }
        credentials => Ok(credentials),
    };
    let results = wanted.into_iter().map(|(user, is_repeated)| {
        let found = find(user, is_repeated);
        let credentials = found.clone().unwrap_or_default();
        let (error_code, error_message) = error_fields(found.map(drop));
        DescribedUser { user: user.into(), error_code, error_message, credentials }
    });
    DescribeUserScramCredentialsResponse { results: results.collect(), ..Default::default() }
}

/// What a node with these settings offers when it registers: `initial.user`, for every hash.
pub fn offer_initial_user(
    settings: &Settings,
    mut new_salt: impl FnMut() -> Vec<u8>,
) -> Vec<InitialCredential> {
    let access = settings.access();
    let Some((user, password)) = access.initial_user.as_ref().zip(access.initial_password.as_ref())
    else {
        return Vec::new();
    };
    let offer = ScramHash::ALL.map(|hash| {
        let (password, iterations) = (password.expose(), ScramCredential::MIN_ITERATIONS);
        let stored = ScramCredential::from_password(hash, password, new_salt(), iterations);
        InitialCredential {
            user: user.clone(),
            mechanism: hash as i8,
            iterations: iterations as i32,
            salt: stored.salt.into(),
            stored_key: stored.stored_key.into(),
            server_key: stored.server_key.into(),
        }
    });
    offer.into()
}

/// The records that add the user whom a registering node offers, unless the cluster has any user.
pub fn initial_user(
    image: &Image,
    offer: &[InitialCredential],
) -> Result<Vec<MetadataRecord>, Refusal> {
    if image.credentials().len() > 0 {
        return Ok(Vec::new());
    }
    let record = |it: &InitialCredential| {
        check_user_name(&it.user)?;
        let credential = ScramCredential {
            iterations: check_hashing(it.iterations, &it.salt)?,
            salt: it.salt.to_vec(),
            stored_key: it.stored_key.to_vec(),
            server_key: it.server_key.to_vec(),
        };
        let (user, hash) = (it.user.clone(), parse_hash(it.mechanism)?);
        Ok(MetadataRecord::Credential { user, hash, credential: Some(credential) })
    };
    offer.iter().take(ScramHash::ALL.len()).map(record).collect()
}

fn decide(image: &Image, change: &Change<'_>) -> Result<MetadataRecord, Refusal> {
    let &Change { user, mechanism, new } = change;
    check_user_name(user)?;
    let hash = parse_hash(mechanism)?;
    if new.is_none() && image.credential(user, hash).is_none() {
        refuse!(RESOURCE_NOT_FOUND, "the user has no password for this mechanism; check both");
    }
    let credential = new.map(|new| credential(hash, new)).transpose()?;
    Ok(MetadataRecord::Credential { user: user.into(), hash, credential })
}

fn parse_hash(mechanism: i8) -> Result<ScramHash, Refusal> {
    let Some(hash) = ScramHash::from_code(mechanism) else {
        refuse!(
            UNSUPPORTED_SASL_MECHANISM,
            "no mechanism has the code {mechanism}; use SCRAM-SHA-256 or SCRAM-SHA-512"
        );
    };
    Ok(hash)
}

fn check_user_name(user: &str) -> Result<(), Refusal> {
    if user.is_empty() {
        refuse!(UNACCEPTABLE_CREDENTIAL, "the user's name is empty; give one");
    }
    check_name_size("a user's name", user)
}

/// Returns the iterations.
fn check_hashing(iterations: i32, salt: &[u8]) -> Result<u32, Refusal> {
    let (min, max) = (ScramCredential::MIN_ITERATIONS, ScramCredential::MAX_ITERATIONS);
    let Some(iterations) = u32::try_from(iterations).ok().filter(|it| (min..=max).contains(it))
    else {
        refuse!(UNACCEPTABLE_CREDENTIAL, "hash with {min} to {max} iterations, not {iterations}");
    };
    if !(1..=MAX_SALT_BYTES).contains(&salt.len()) {
        refuse!(
            UNACCEPTABLE_CREDENTIAL,
            "use a salt of 1 to {MAX_SALT_BYTES} bytes, not {}",
            salt.len()
        );
    }
    Ok(iterations)
}

fn credential(hash: ScramHash, new: &CredentialUpsertion) -> Result<ScramCredential, Refusal> {
    let CredentialUpsertion { iterations, salt, salted_password, .. } = new;
    let iterations = check_hashing(*iterations, salt)?;
    if salted_password.len() != hash.output_len() {
        refuse!(
            UNACCEPTABLE_CREDENTIAL,
            "no password would match; send the {} bytes that PBKDF2 makes with this mechanism's hash",
            hash.output_len()
        );
    }
    Ok(ScramCredential::from_salted_password(hash, salted_password, salt.to_vec(), iterations))
}

fn user_names(image: &Image) -> BTreeSet<&str> {
    image.credentials().map(|(user, ..)| user).collect()
}

fn credentials_of(image: &Image, user: &str) -> Vec<DescribedCredential> {
    let described = ScramHash::ALL.into_iter().filter_map(|hash| {
        let iterations = image.credential(user, hash)?.iterations as i32;
        Some(DescribedCredential { mechanism: hash as i8, iterations })
    });
    described.collect()
}
