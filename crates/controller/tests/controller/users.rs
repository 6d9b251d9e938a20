//! Users' credentials, and the first user.

use moldau_auth::sasl::ScramHash::{self, Sha256, Sha512};
use moldau_controller::{self as controller, MAX_CHANGES_PER_REQUEST, MAX_NAME_BYTES};
use moldau_controller::{MAX_SALT_BYTES, MAX_USERS, Proposal};
use moldau_wire::ErrorCode;
use moldau_wire::messages::*;

use crate::cluster::Cluster;

const NONE: ErrorCode = ErrorCode::NONE;

fn set(name: &str, hash: ScramHash) -> CredentialUpsertion {
    CredentialUpsertion {
        name: name.into(),
        mechanism: hash as i8,
        iterations: 4096,
        salt: b"salt"[..].into(),
        salted_password: vec![7; hash.output_len()].into(),
    }
}

fn alter(
    cluster: &mut Cluster,
    deletions: &[(&str, ScramHash)],
    upsertions: &[CredentialUpsertion],
) -> Vec<ErrorCode> {
    let deletion = |&(name, hash): &(&str, ScramHash)| CredentialDeletion {
        name: name.into(),
        mechanism: hash as i8,
    };
    let (deletions, upsertions) = (deletions.iter().map(deletion).collect(), upsertions.to_vec());
    let request = AlterUserScramCredentialsRequest { deletions, upsertions };
    let reply = cluster.commit(controller::alter_users(&cluster.image, &request));
    reply.results.iter().map(|it| it.error_code).collect()
}

/// Each user's code, and the numbers of its mechanisms.
fn describe(cluster: &Cluster, names: &[&str]) -> Vec<(ErrorCode, Vec<i8>)> {
    let users = Some(names.iter().map(|&name| UserName { name: name.into() }).collect());
    let reply =
        controller::describe_users(&cluster.image, &DescribeUserScramCredentialsRequest { users });
    let mechanisms =
        |user: &DescribedUser| user.credentials.iter().map(|it| it.mechanism).collect();
    reply.results.iter().map(|user| (user.error_code, mechanisms(user))).collect()
}

#[test]
fn the_log_holds_enough_to_check_a_password_and_not_to_log_in() {
    let mut cluster = Cluster::of(1);
    let salted = Sha512.salted_password("secret", b"salt", 5000);
    let new = CredentialUpsertion {
        iterations: 5000,
        salted_password: salted.clone().into(),
        ..set("a", Sha512)
    };
    assert_eq!(alter(&mut cluster, &[], &[new]), [NONE]);
    let credential = cluster.image.credential("a", Sha512).unwrap();
    assert!(credential.matches(Sha512, "secret") && !credential.matches(Sha512, "Secret"));
    assert!(!cluster.log.concat().windows(salted.len()).any(|bytes| bytes == salted));
}

#[test]
fn a_user_lasts_as_long_as_any_of_its_credentials() {
    let (missing, twice) = (ErrorCode::RESOURCE_NOT_FOUND, ErrorCode::DUPLICATE_RESOURCE);
    let mut cluster = Cluster::of(1);
    alter(&mut cluster, &[], &[set("a", Sha256), set("b", Sha512)]);
    alter(&mut cluster, &[], &[set("a", Sha512)]);
    assert_eq!(describe(&cluster, &[]), [(NONE, vec![1, 2]), (NONE, vec![2])]);
    let named = describe(&cluster, &["a", "z", "b", "a"]);
    assert_eq!(named, [(twice, vec![]), (missing, vec![]), (NONE, vec![2])]);

    assert_eq!(alter(&mut cluster, &[("a", Sha256)], &[set("a", Sha512)]), [twice]);
    assert_eq!(alter(&mut cluster, &[("a", Sha256), ("b", Sha256)], &[]), [NONE, missing]);
    assert_eq!(alter(&mut cluster, &[("b", Sha512)], &[]), [NONE]);
    assert_eq!(describe(&cluster, &[]), [(NONE, vec![2])]);
}

#[test]
fn a_bad_credential_fails_alone() {
    let good = || set("a", Sha256);
    let unacceptable = ErrorCode::UNACCEPTABLE_CREDENTIAL;
    for (bad, code) in [
        (set("", Sha256), unacceptable),
        (set(&"x".repeat(MAX_NAME_BYTES + 1), Sha256), ErrorCode::POLICY_VIOLATION),
        (CredentialUpsertion { mechanism: 0, ..good() }, ErrorCode::UNSUPPORTED_SASL_MECHANISM),
        (CredentialUpsertion { mechanism: Sha512 as i8, ..good() }, unacceptable),
        (CredentialUpsertion { iterations: -1, ..good() }, unacceptable),
        (CredentialUpsertion { iterations: 4095, ..good() }, unacceptable),
        (CredentialUpsertion { iterations: 16_385, ..good() }, unacceptable),
        (CredentialUpsertion { salt: Vec::new().into(), ..good() }, unacceptable),
        (CredentialUpsertion { salt: vec![0; MAX_SALT_BYTES + 1].into(), ..good() }, unacceptable),
    ] {
        let mut cluster = Cluster::of(1);
        let other = CredentialUpsertion { iterations: 16_384, ..set("b", Sha256) };
        assert_eq!(alter(&mut cluster, &[], &[bad, other]), [code, NONE]);
        assert_eq!(cluster.image.credentials().len(), 1);
    }
}

#[test]
fn a_full_cluster_takes_no_new_user_and_still_changes_passwords() {
    let mut cluster = Cluster::of(1);
    let users = Vec::from_iter((1..MAX_USERS).map(|n| set(&n.to_string(), Sha256)));
    let violation = ErrorCode::POLICY_VIOLATION;
    assert_eq!(alter(&mut cluster, &[], &users[..=MAX_CHANGES_PER_REQUEST])[0], violation);
    for part in users.chunks(MAX_CHANGES_PER_REQUEST) {
        alter(&mut cluster, &[], part);
    }
    let last = [set("fits", Sha256), set("does not", Sha256), set("1", Sha512)];
    assert_eq!(alter(&mut cluster, &[], &last), [NONE, violation, NONE]);
}

#[test]
fn the_initial_user_is_added_only_to_a_cluster_without_users() {
    let decide = |cluster: &Cluster| {
        let offer = controller::offer_initial_user(&cluster.settings, || b"salt".to_vec());
        controller::initial_user(&cluster.image, &offer).unwrap()
    };
    assert_eq!(decide(&Cluster::of(1)), []);

    let settings = [("initial.user", "root"), ("initial.password", "secret")];
    let mut cluster = Cluster::of(1).with(&settings);
    cluster.commit(Proposal { records: decide(&cluster), reply: () });
    for hash in ScramHash::ALL {
        assert!(cluster.image.credential("root", hash).unwrap().matches(hash, "secret"));
    }

    let mut cluster = Cluster::of(1).with(&settings);
    alter(&mut cluster, &[], &[set("other", Sha256)]);
    assert_eq!(decide(&cluster), []);
}
