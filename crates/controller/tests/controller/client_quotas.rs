//! Setting and finding quotas.

use moldau_controller::{self as controller, MAX_CHANGES_PER_REQUEST};
use moldau_controller::{MAX_NAME_BYTES, MAX_QUOTA_ENTITIES};
use moldau_wire::messages::*;
use moldau_wire::{ErrorCode, Float};

use crate::cluster::Cluster;

const NONE: ErrorCode = ErrorCode::NONE;
const INVALID: ErrorCode = ErrorCode::INVALID_REQUEST;
const PRODUCE: &str = "producer_byte_rate";
const REQUEST: &str = "request_percentage";

/// As in `user=a client-id`, where a type alone means the default.
fn entity(text: &str) -> Vec<QuotaEntityPart> {
    let parts = text.split_whitespace().map(|part| {
        let (kind, name) = part.split_once('=').map_or((part, None), |(a, b)| (a, Some(b)));
        QuotaEntityPart { entity_type: kind.into(), name: name.map(Into::into) }
    });
    parts.collect()
}

fn entry(whom: &str, changes: &[(&str, Option<f64>)]) -> QuotaAlteration {
    let operations = changes.iter().map(|&(key, value)| QuotaOperation {
        key: key.into(),
        value: Float(value.unwrap_or_default()),
        remove: value.is_none(),
    });
    QuotaAlteration { entity: entity(whom), operations: operations.collect() }
}

fn limit(whom: &str) -> QuotaAlteration {
    entry(whom, &[(PRODUCE, Some(1.0))])
}

fn alter(cluster: &mut Cluster, entries: &[QuotaAlteration]) -> Vec<ErrorCode> {
    let request = AlterClientQuotasRequest { entries: entries.to_vec(), validate_only: false };
    let reply = cluster.commit(controller::alter_client_quotas(&cluster.image, &request));
    reply.entries.iter().map(|it| it.error_code).collect()
}

/// Filters are written as entities are, and the name `*` means any.
fn describe(
    cluster: &Cluster,
    filters: &str,
    strict: bool,
) -> Result<Vec<DescribedQuota>, ErrorCode> {
    let components = entity(filters).into_iter().map(|QuotaEntityPart { entity_type, name }| {
        let (match_type, name) = match name.as_deref() {
            None => (QuotaFilter::DEFAULT, None),
            Some("*") => (QuotaFilter::ANY, None),
            Some(_) => (QuotaFilter::EXACT, name),
        };
        QuotaFilter { entity_type, match_type, name }
    });
    let request = DescribeClientQuotasRequest { components: components.collect(), strict };
    let reply = controller::describe_client_quotas(&cluster.image, &request);
    reply.entries.ok_or(reply.error_code)
}

#[test]
fn keys_change_one_by_one_and_the_entity_goes_with_the_last() {
    let mut cluster = Cluster::of(1);
    alter(&mut cluster, &[limit("user=a")]);
    alter(&mut cluster, &[entry("user=a", &[(REQUEST, Some(2.5))])]);
    let values = [(PRODUCE, 1.0), (REQUEST, 2.5)];
    let values = values.map(|(key, value)| QuotaValue { key: key.into(), value: Float(value) });
    assert_eq!(describe(&cluster, "", false).unwrap()[0].values, values);

    let removal = entry("user=a", &[(PRODUCE, None), (REQUEST, None), ("unknown", None)]);
    let request = AlterClientQuotasRequest { entries: vec![removal.clone()], validate_only: true };
    assert_eq!(controller::alter_client_quotas(&cluster.image, &request).records, []);
    assert_eq!(alter(&mut cluster, &[removal]), [NONE]);
    assert!(cluster.image.quotas().is_empty());
}

#[test]
fn a_bad_entry_changes_nothing_and_fails_alone() {
    let entities =
        ["", "ip=10.0.0.1", "topic=t", "user=", "client-id=", "user=a user=b"].map(limit);
    let changes = [
        ("controller_mutation_rate", 1.0),
        (REQUEST, 2.0),
        (PRODUCE, 0.0),
        (PRODUCE, -1.0),
        (PRODUCE, 1.5),
        (PRODUCE, 1e19),
        (PRODUCE, f64::NAN),
    ];
    let changes =
        changes.map(|(key, it)| entry("user=a", &[(REQUEST, Some(1.0)), (key, Some(it))]));
    let endless = entry("user=a", &[(REQUEST, Some(f64::INFINITY))]);
    for bad in entities.into_iter().chain(changes).chain([endless]) {
        let mut cluster = Cluster::of(1);
        assert_eq!(
            alter(&mut cluster, &[bad.clone(), limit("user=z")]),
            [INVALID, NONE],
            "{bad:?}"
        );
        assert_eq!(cluster.image.quotas().iter().len(), 1);
    }

    let mut cluster = Cluster::of(1);
    let twice = ["user=a client-id=c", "client-id=c user=a"].map(limit);
    assert_eq!(alter(&mut cluster, &twice), [INVALID]);
    assert!(cluster.image.quotas().is_empty());
}

#[test]
fn filters_find_what_kafkas_do() {
    let all =
        ["client-id", "client-id=c", "user", "user client-id=c", "user=a", "user=a client-id=c"];
    let mut cluster = Cluster::of(1);
    alter(&mut cluster, &all.map(limit));
    for (filters, strict, expected) in [
        ("", false, &[0, 1, 2, 3, 4, 5][..]),
        ("", true, &[]),
        ("user=a", false, &[4, 5]),
        ("user=a", true, &[4]),
        ("user", false, &[2, 3]),
        ("user=*", true, &[2, 4]),
        ("client-id=c", false, &[1, 3, 5]),
        ("client-id=* user=*", true, &[3, 5]),
        ("ip=*", false, &[]),
    ] {
        let found = describe(&cluster, filters, strict).unwrap().into_iter().map(|it| it.entity);
        let expected = expected.iter().map(|&at| entity(all[at]));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{filters} {strict}");
    }
    for filters in ["user=a user", "user ip", "=a"] {
        assert_eq!(describe(&cluster, filters, false), Err(INVALID), "{filters}");
    }
    assert_eq!(describe(&cluster, "topic=t", false), Err(ErrorCode::UNSUPPORTED_VERSION));

    let nameless =
        QuotaFilter { entity_type: "user".into(), match_type: QuotaFilter::EXACT, name: None };
    let request = DescribeClientQuotasRequest { components: vec![nameless], strict: false };
    assert_eq!(controller::describe_client_quotas(&cluster.image, &request).error_code, INVALID);
}

#[test]
fn names_requests_and_the_cluster_have_limits() {
    let (mut cluster, violation) = (Cluster::of(1), ErrorCode::POLICY_VIOLATION);
    let long = format!("client-id={}", "x".repeat(MAX_NAME_BYTES + 1));
    assert_eq!(alter(&mut cluster, &[limit(&long)]), [violation]);

    let entries = Vec::from_iter((1..MAX_QUOTA_ENTITIES).map(|n| limit(&format!("user={n}"))));
    assert_eq!(alter(&mut cluster, &entries[..=MAX_CHANGES_PER_REQUEST])[0], violation);
    for part in entries.chunks(MAX_CHANGES_PER_REQUEST) {
        alter(&mut cluster, part);
    }
    let last = [limit("user=fits"), limit("user=more"), entry("user=1", &[(REQUEST, Some(1.0))])];
    assert_eq!(alter(&mut cluster, &last), [NONE, violation, NONE]);
}
