//! Changing a config or a mode. The empty subject stands for the whole registry.

use serde_json::json;

use super::{Decision, delete};
use crate::catalog::Catalog;
use crate::settings::{Config, Mode};
use crate::subject::Subject;
use crate::{record, refusal};

/// Fields that `update` lacks keep their values.
pub(crate) fn update_config(catalog: &Catalog, scope: &Subject, update: &Config) -> Decision<()> {
    scope.check()?;
    catalog.check_writable(scope)?;
    let mut config = catalog.configs.get(scope).cloned().unwrap_or_default();
    config.0.extend(update.0.clone());
    Ok((vec![record::config(scope, Some(&config.0))], ()))
}

pub(crate) fn delete_config(catalog: &Catalog, scope: &Subject) -> Decision<()> {
    check_set(scope, catalog.configs.contains_key(scope))?;
    catalog.check_writable(scope)?;
    Ok((Vec::from_iter(catalog.configs.get(scope).map(|_| record::config(scope, None))), ()))
}

pub(crate) fn set_mode(
    catalog: &Catalog,
    scope: &Subject,
    mode: Mode,
    force: bool,
) -> Decision<()> {
    scope.check()?;
    let mut changes = Vec::new();
    if mode.imports() && !force && !catalog.mode_for(scope).imports() {
        if catalog.subjects.iter().any(|(subject, it)| scope.covers(subject) && !it.live.is_empty())
        {
            return Err(refusal::not_permitted(
                "there are schemas already, whose ids may clash; add `force=true` to import anyway",
            ));
        }
        let deleted = catalog.deleted_under(scope);
        delete::check_unused(catalog, &deleted, true)?;
        changes = delete::tombstones(catalog, &deleted);
    }
    changes.push(record::mode(scope, json!(mode).as_str()));
    Ok((changes, ()))
}

pub(crate) fn delete_mode(catalog: &Catalog, scope: &Subject) -> Decision<Mode> {
    check_set(scope, catalog.modes.contains_key(scope))?;
    Ok((
        Vec::from_iter(catalog.modes.get(scope).map(|_| record::mode(scope, None))),
        catalog.mode_for(scope),
    ))
}

fn check_set(scope: &Subject, is_set: bool) -> Result<(), moldau_service::ApiError> {
    if is_set || *scope == Subject::default() { Ok(()) } else { Err(refusal::no_subject(scope)) }
}
