//! Holding a new schema against a subject's earlier ones.

use std::sync::Arc;

use moldau_config::CompatibilityLevel as Level;

use super::register::Candidate;
use crate::catalog::{Catalog, Entry, History};
use crate::settings::Config;
use crate::subject::Subject;

/// Against the versions that the level names, within the candidate's compatibility group.
pub(crate) fn with_subject(
    catalog: &Catalog,
    subject: &Subject,
    config: &Config,
    new: &Candidate,
) -> Vec<String> {
    let is_transitive = matches!(
        config.level(),
        Some(Level::BackwardTransitive | Level::ForwardTransitive | Level::FullTransitive)
    );
    let group = config.text("compatibilityGroup");
    let is_peer = |entry: &&Arc<Entry>| {
        group.is_none_or(|it| entry.stored.content.property(it) == new.content.property(it))
    };
    let earlier =
        catalog.subjects.get(subject).into_iter().flat_map(History::live_entries).filter(is_peer);
    let mut each = earlier
        .take(if is_transitive { usize::MAX } else { 1 })
        .map(|it| with_version(catalog, it, config, new));
    each.find(|objections| !objections.is_empty()).unwrap_or_default()
}

pub(crate) fn with_version(
    catalog: &Catalog,
    old: &Entry,
    config: &Config,
    new: &Candidate,
) -> Vec<String> {
    let (new_reads, old_reads) = match config.level() {
        Some(Level::None) => return Vec::new(),
        Some(Level::Forward | Level::ForwardTransitive) => (false, true),
        Some(Level::Full | Level::FullTransitive) => (true, true),
        _ => (true, false),
    };
    let name = format!("version {}", old.stored.version);
    let old = match catalog.compile(old.subject.context(), &old.stored.content) {
        Ok(old) => old,
        Err(error) => {
            return vec![format!(
                "{name} cannot be compared, because it does not compile: {error}"
            )];
        }
    };
    let directions = [
        new_reads
            .then(|| (&new.schema, &old, format!("the new schema cannot read what {name} writes"))),
        old_reads
            .then(|| (&old, &new.schema, format!("{name} cannot read what the new schema writes"))),
    ];
    let objections = directions.into_iter().flatten().flat_map(|(reader, writer, direction)| {
        reader
            .incompatibilities(writer, config.policy())
            .into_iter()
            .map(move |it| format!("{direction}, {it}"))
    });
    objections.collect()
}
