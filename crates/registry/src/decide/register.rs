//! Registering a schema, and finding one that is registered.

use std::sync::Arc;

use moldau_formats::limits::SCHEMA_BYTES;
use moldau_formats::registry::{Definition, Reference};
use moldau_formats::{Schema, SchemaType};
use moldau_service::ApiError;
use serde::Deserialize;
use serde_json::Value;

use super::{Decision, Version, compatibility};
use crate::catalog::{Catalog, Entry, History};
use crate::content::Content;
use crate::record::{self, StoredSchema};
use crate::refusal::{self, invalid_schema, not_permitted};
use crate::settings::Config;
use crate::subject::Subject;

/// A schema, as it is posted.
#[derive(Debug, Clone, Default, Deserialize, utoipa::ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SchemaRequest {
    /// The schema's text, as a string.
    #[schema(value_type = String)]
    schema: Value,
    /// AVRO, which is the default, JSON or PROTOBUF.
    schema_type: Option<String>,
    /// Each has a `name`, a `subject` and a `version`.
    #[schema(value_type = Option<Vec<Object>>)]
    pub(crate) references: Option<Vec<Reference>>,
    /// Stored and returned. Left out, it is that of the latest version.
    metadata: Option<Value>,
    /// Likewise. Clients run the rules.
    rule_set: Option<Value>,
    /// Only in IMPORT mode.
    id: Option<i32>,
    /// Any in IMPORT mode, and otherwise only the next.
    version: Option<i32>,
}

/// A request that has compiled, in the spelling in which it would be stored.
pub(crate) struct Candidate {
    pub(crate) content: Content,
    pub(crate) schema: Schema,
    is_normal: bool,
}

impl SchemaRequest {
    pub(crate) fn compile(
        &self,
        catalog: &Catalog,
        subject: &Subject,
        is_normal: bool,
    ) -> Result<Candidate, ApiError> {
        let text = match &self.schema {
            Value::String(text) if text.len() > SCHEMA_BYTES => {
                return Err(refusal::too_large(format!(
                    "it has more than {SCHEMA_BYTES} bytes; split it"
                )));
            }
            Value::String(text) if !text.trim().is_empty() => text,
            Value::Object(_) | Value::Array(_) => {
                return Err(invalid_schema(
                    "`schema` must be a string; quote it, as `jq -Rs '{schema: .}'` does",
                ));
            }
            _ => return Err(invalid_schema("`schema` is missing or empty")),
        };
        let kind = self.schema_type.as_deref().filter(|it| !it.is_empty());
        let mut definition = Definition::new(
            kind.map_or(Ok(SchemaType::Avro), str::parse).map_err(invalid_schema)?,
            text,
        );
        definition.references = self.references.clone().unwrap_or_default();
        for reference in definition.references.iter_mut().filter(|it| it.version == -1) {
            let target = Subject::within(subject.context(), &reference.subject);
            reference.version = catalog
                .version(&target, Version::Latest, false)
                .map_err(invalid_schema)?
                .stored
                .version;
        }
        let none = Config::default();
        let (metadata, rule_set) =
            (none.layered("", self.metadata.as_ref()), none.layered("", self.rule_set.as_ref()));
        let content = Content { definition, metadata, rule_set };
        let schema = catalog.compile(subject.context(), &content).map_err(invalid_schema)?;
        Ok(Candidate { content: content.printed(&schema, is_normal), schema, is_normal })
    }

    /// Adds the metadata and the rules that the subject gives its next version.
    pub(crate) fn complete(
        &self,
        catalog: &Catalog,
        subject: &Subject,
        config: &Config,
        candidate: &mut Candidate,
    ) {
        let latest =
            catalog.subjects.get(subject).and_then(History::latest).map(|it| &it.stored.content);
        let metadata = self.metadata.as_ref().or(latest.and_then(|it| it.metadata.as_ref()));
        let rule_set = self.rule_set.as_ref().or(latest.and_then(|it| it.rule_set.as_ref()));
        candidate.content.metadata = config.layered("Metadata", metadata);
        candidate.content.rule_set = config.layered("RuleSet", rule_set);
    }

    /// As it was posted, or else as it would be completed, which `candidate` then is.
    fn find(
        &self,
        catalog: &Catalog,
        subject: &Subject,
        config: &Config,
        candidate: &mut Candidate,
        deleted: bool,
    ) -> Option<Arc<Entry>> {
        let find = |it: &Candidate| catalog.find(subject, &it.content, it.is_normal, deleted);
        find(candidate).or_else(|| {
            self.complete(catalog, subject, config, candidate);
            find(candidate)
        })
    }
}

pub(crate) fn look_up(
    catalog: &Catalog,
    subject: &Subject,
    config: &Config,
    request: &SchemaRequest,
    deleted: bool,
) -> Result<Arc<Entry>, ApiError> {
    catalog
        .subjects
        .get(subject)
        .filter(|it| deleted || !it.live.is_empty())
        .ok_or_else(|| refusal::no_subject(subject))?;
    let mut candidate = request.compile(catalog, subject, config.normalizes())?;
    let found = request.find(catalog, subject, config, &mut candidate, deleted);
    found.ok_or_else(|| refusal::no_schema(format!("under subject {subject}")))
}

pub(crate) fn register(
    catalog: &Catalog,
    subject: &Subject,
    config: &Config,
    request: &SchemaRequest,
) -> Decision<StoredSchema> {
    subject.check()?;
    if subject.name().is_empty() {
        return Err(refusal::invalid_subject(
            "a context holds no schemas itself; name a subject in it",
        ));
    }
    let mode = catalog.mode_for(subject);
    let (id, version) = (
        request.id.filter(|&id| id > 0 || id == 0 && mode.imports()),
        request.version.filter(|&it| it > 0),
    );
    let mut candidate = request.compile(catalog, subject, config.normalizes())?;
    let known = match mode.imports() {
        true => catalog.find(subject, &candidate.content, candidate.is_normal, false),
        false => request.find(catalog, subject, config, &mut candidate, false),
    };
    if let Some(Entry { stored, .. }) = known.as_deref()
        && id.is_none_or(|id| id == stored.id)
        && version.is_none_or(|version| version == stored.version)
    {
        return Ok((Vec::new(), stored.clone()));
    }
    catalog.check_writable(subject)?;
    check_references(catalog, subject, &candidate.content, mode.imports())?;
    let unfit =
        |error| invalid_schema(format!("in the spelling in which it would be stored, {error}"));
    catalog.compile(subject.context(), &candidate.content).map_err(unfit)?;
    let history = catalog.subjects.get(subject);
    let last = history.and_then(|it| it.versions.get_max()).map_or(0, |it| it.0);
    let next = last
        .checked_add(1)
        .ok_or_else(|| not_permitted("the subject has run out of version numbers"));
    let (id, version) = match (mode.imports(), id) {
        (true, Some(id)) => {
            check_import(catalog, subject, &candidate, id, version.map_or(next, Ok)?)?
        }
        (true, None) => {
            return Err(not_permitted(format!(
                "subject {subject} is in import mode, so a schema needs an `id`"
            )));
        }
        (false, Some(_)) => {
            return Err(not_permitted(format!(
                "subject {subject} is not in import mode; leave `id` out"
            )));
        }
        (false, None) => {
            let next = next?;
            if version.is_some_and(|it| it != next) {
                return Err(invalid_schema(format!(
                    "the next `version` of subject {subject} is {next}"
                )));
            }
            check_compatibility(catalog, subject, config, &candidate)?;
            (id_for(catalog, subject.context(), &candidate.content)?, next)
        }
    };
    let content = candidate.content;
    let is_superseded = |old: &&Arc<Entry>| {
        old.stored.deleted
            && old.stored.id == id
            && old.stored.version < version
            && catalog.referrers(old).is_empty()
    };
    let superseded = history.into_iter().flat_map(|it| it.holding(&content)).filter(is_superseded);
    let tombstones = Vec::from_iter(superseded.map(|it| record::tombstone(&it.stored)));
    let stored = StoredSchema {
        subject: subject.as_str().into(),
        version,
        id,
        guid: None,
        content,
        deleted: false,
    };
    Ok(([vec![record::schema(&stored)], tombstones].concat(), stored))
}

fn check_references(
    catalog: &Catalog,
    subject: &Subject,
    content: &Content,
    takes_deleted: bool,
) -> Result<(), ApiError> {
    content.definition.references.iter().try_for_each(|reference| {
        let target = Subject::within(subject.context(), &reference.subject);
        catalog
            .version(&target, Version::Number(reference.version), takes_deleted)
            .map(drop)
            .map_err(invalid_schema)
    })
}

fn check_compatibility(
    catalog: &Catalog,
    subject: &Subject,
    config: &Config,
    new: &Candidate,
) -> Result<(), ApiError> {
    let objections = compatibility::with_subject(catalog, subject, config, new);
    let level = config.text(crate::settings::LEVEL).unwrap_or_default();
    objections.is_empty().then_some(()).ok_or_else(|| {
        let objections = objections.join("; ");
        ApiError::coded(409, format!("the schema is incompatible with an earlier one of subject {subject}, whose level is {level}: {objections}"))
    })
}

fn check_import(
    catalog: &Catalog,
    subject: &Subject,
    new: &Candidate,
    id: i32,
    version: i32,
) -> Result<(i32, i32), ApiError> {
    let is_same = |old: &Entry| {
        let content = &old.stored.content;
        let respelt = || {
            catalog
                .compile(subject.context(), content)
                .map(|it| content.printed(&it, new.is_normal))
        };
        *content == new.content || respelt().is_ok_and(|it| it == new.content)
    };
    if catalog.with_id(subject.context(), id).is_some_and(|holders| !is_same(&holders[0])) {
        return Err(not_permitted(format!("the id {id} belongs to another schema")));
    }
    if catalog.entry(subject, version).is_some_and(|old| old.stored.id != id) {
        return Err(not_permitted(format!(
            "version {version} of subject {subject} is another schema; delete it for good first"
        )));
    }
    Ok((id, version))
}

fn id_for(catalog: &Catalog, context: &str, content: &Content) -> Result<i32, ApiError> {
    let fresh = || catalog.contexts.get(context).map_or(0, |it| it.highest_id).checked_add(1);
    catalog
        .id_of(context, content)
        .or_else(fresh)
        .ok_or_else(|| not_permitted("the ids are used up; use another context"))
}
