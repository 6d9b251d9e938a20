//! Deleting versions: softly, so that their ids still resolve, and after that for good.

use std::collections::BTreeSet;
use std::sync::Arc;

use moldau_service::{ApiError, Change};

use super::{Decision, Version};
use crate::catalog::{Catalog, Entry};
use crate::record::{self, StoredSchema};
use crate::refusal;
use crate::subject::Subject;

pub(crate) fn subject(catalog: &Catalog, subject: &Subject, permanent: bool) -> Decision<Vec<i32>> {
    let history = catalog.subjects.get(subject).ok_or_else(|| refusal::no_subject(subject))?;
    catalog.check_writable(subject)?;
    match (permanent, history.live.is_empty()) {
        (true, false) => return Err(soft_first(40405, format!("subject {subject}"))),
        (false, true) => return Err(again(40404, format!("subject {subject}"))),
        _ => {}
    }
    let going = Vec::from_iter(
        history.versions.values().filter(|it| permanent || !it.stored.deleted).cloned(),
    );
    check_unused(catalog, &going, permanent)?;
    let last = history.versions.get_max().map_or(0, |it| it.0);
    let changes = if permanent {
        purge(catalog, &going)
    } else {
        vec![record::delete_subject(subject, last)]
    };
    Ok((changes, going.iter().map(|it| it.stored.version).collect()))
}

pub(crate) fn version(
    catalog: &Catalog,
    subject: &Subject,
    version: Version,
    permanent: bool,
) -> Decision<i32> {
    let entry = catalog.version(subject, version, matches!(version, Version::Number(_)))?;
    catalog.check_writable(subject)?;
    let (going, name) = (
        std::slice::from_ref(entry),
        format!("version {} of subject {subject}", entry.stored.version),
    );
    let changes = match (permanent, entry.stored.deleted) {
        (true, false) => return Err(soft_first(40407, name)),
        (false, true) => return Err(again(40406, name)),
        (true, true) => purge(catalog, going),
        (false, false) => {
            vec![record::schema(&StoredSchema { deleted: true, ..entry.stored.clone() })]
        }
    };
    check_unused(catalog, going, permanent).map(|()| (changes, entry.stored.version))
}

fn soft_first(code: u32, name: String) -> ApiError {
    ApiError::coded(
        code,
        format!("{name} is not soft-deleted; delete it without `permanent` first"),
    )
}

fn again(code: u32, name: String) -> ApiError {
    ApiError::coded(
        code,
        format!("{name} is soft-deleted already; add `permanent=true` to delete it for good"),
    )
}

/// Versions that go together may refer to each other.
pub(super) fn check_unused(
    catalog: &Catalog,
    going: &[Arc<Entry>],
    permanent: bool,
) -> Result<(), ApiError> {
    let together = BTreeSet::from_iter(going.iter().map(Arc::as_ptr));
    let holds = |it: &&Arc<Entry>| {
        (permanent || !it.stored.deleted) && !together.contains(&Arc::as_ptr(it))
    };
    going.iter().try_for_each(|entry| {
        catalog.referrers(entry).iter().find(holds).map_or(Ok(()), |referrer| {
            let (version, subject, id) = (entry.stored.version, &entry.subject, referrer.stored.id);
            let cause = format!(
                "the schema with the id {id} refers to version {version} of subject {subject}"
            );
            Err(ApiError::coded(42206, format!("{cause}; delete that first")))
        })
    })
}

/// A subject's settings go with its last version.
fn purge(catalog: &Catalog, going: &[Arc<Entry>]) -> Vec<Change> {
    let mut changes = tombstones(catalog, going);
    let subject = &going[0].subject;
    if catalog.subjects.get(subject).is_some_and(|it| it.versions.len() == going.len()) {
        changes.extend(catalog.configs.get(subject).map(|_| record::config(subject, None)));
        changes.extend(catalog.modes.get(subject).map(|_| record::mode(subject, None)));
    }
    changes
}

/// Compaction will drop these records, and their ids must not be given again after that.
pub(super) fn tombstones(catalog: &Catalog, going: &[Arc<Entry>]) -> Vec<Change> {
    let contexts = BTreeSet::from_iter(going.iter().map(|it| it.subject.context()));
    let highest = contexts
        .into_iter()
        .filter_map(|it| Some(record::highest_id(it, catalog.contexts.get(it)?.highest_id)));
    highest.chain(going.iter().map(|it| record::tombstone(&it.stored))).collect()
}
