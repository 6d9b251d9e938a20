//! `/schemas` and `/contexts`

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::response::Response;
use moldau_formats::SchemaType;
use moldau_service::{ApiError, Json};
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::views::SchemaView;
use super::{Call, Reply, Routes};
use crate::catalog::{Catalog, Entry};
use crate::subject::{DEFAULT_CONTEXT, Subject};
use crate::{refusal, rights};

const MAX_LISTED: usize = 1000;

pub(super) fn all() -> Routes {
    Routes::default()
        .routes(routes!(list))
        .routes(routes!(by_id))
        .routes(routes!(text))
        .routes(routes!(subjects))
        .routes(routes!(versions))
        .routes(routes!(by_guid))
        .routes(routes!(types))
        .routes(routes!(contexts))
}

impl Call {
    /// The versions that `find` finds and the person may see. There is at least one.
    async fn holders(
        &self,
        name: &str,
        find: impl Fn(&Catalog) -> Option<&[Arc<Entry>]>,
    ) -> Result<(Arc<Catalog>, Vec<Arc<Entry>>), ApiError> {
        // What an id stands for never changes, so only a miss has to be sure that it is current.
        let mut catalog = self.registry.table.known();
        if find(&catalog).is_none() {
            catalog = self.registry.table.current().await.map_err(refusal::of_store)?;
        }
        let all = find(&catalog).ok_or_else(|| refusal::no_schema(name))?.to_vec();
        match rights::visible(&self.person, all, |it| &it.subject).await? {
            none if none.is_empty() => Err(ApiError::coded(
                40301,
                format!(
                    "schema {name} needs Describe on the topic of one of its subjects; `moldau acl` can allow it"
                ),
            )),
            visible => Ok((catalog, visible)),
        }
    }

    async fn holders_of_id(&self) -> Result<(Arc<Catalog>, Vec<Arc<Entry>>), ApiError> {
        let name = self.in_path("id");
        let id = name.parse().map_err(|_| refusal::no_schema(format!("{name:?}")))?;
        let subject =
            Subject::within(self.context(), self.options.subject.as_deref().unwrap_or_default());
        self.holders(name, |catalog| catalog.with_id(subject.context(), id)).await
    }

    /// Unlike a schema, its uses change.
    async fn uses(&self) -> Result<BTreeSet<(Subject, i32)>, ApiError> {
        self.catalog().await?;
        let shown =
            self.holders_of_id().await?.1.into_iter().filter(|it| self.shows(it.stored.deleted));
        Ok(shown.map(|it| (it.subject.clone(), it.stored.version)).collect())
    }

    async fn show_alone(
        &self,
        (catalog, holders): (Arc<Catalog>, Vec<Arc<Entry>>),
    ) -> Reply<SchemaView> {
        let entry = holders.iter().find(|it| !it.stored.deleted).unwrap_or(&holders[0]);
        let context =
            catalog.contexts.get(entry.subject.context()).filter(|_| self.options.fetch_max_id.0);
        let mut view = self.show(&catalog, entry).await?;
        (view.subject, view.version, view.id, view.max_id) =
            (None, None, None, context.map(|it| it.highest_id));
        Ok(Json(view))
    }
}

/// Up to 1,000 versions. Takes `subjectPrefix`, `deleted`, `latestOnly`, `offset` and `limit`.
#[utoipa::path(get, path = "/schemas", responses((status = 200, body = Vec<SchemaView>)))]
async fn list(call: Call) -> Reply<Vec<SchemaView>> {
    let catalog = call.catalog().await?;
    let entries = call.listed(&catalog).await?.into_iter().flat_map(|(_, history)| {
        let shown =
            Vec::from_iter(history.versions.values().filter(|it| call.shows(it.stored.deleted)));
        let skipped = if call.options.latest_only.0 { shown.len().saturating_sub(1) } else { 0 };
        shown.into_iter().skip(skipped)
    });
    Ok(Json(call.page(entries, MAX_LISTED).into_iter().map(|it| SchemaView::of(it)).collect()))
}

/// The schema with an id, even if it is soft-deleted. Takes `subject` for its context, `format` and `fetchMaxId`.
#[utoipa::path(get, path = "/schemas/ids/{id}", responses((status = 200, body = SchemaView)))]
async fn by_id(call: Call) -> Reply<SchemaView> {
    call.show_alone(call.holders_of_id().await?).await
}

/// Only the text of the schema with an id.
#[utoipa::path(get, path = "/schemas/ids/{id}/schema")]
async fn text(call: Call) -> Result<Response, ApiError> {
    by_id(call).await.map(|Json(view)| view.bare())
}

/// The subjects that have a schema. Takes `deleted`.
#[utoipa::path(get, path = "/schemas/ids/{id}/subjects", responses((status = 200, body = Vec<String>)))]
async fn subjects(call: Call) -> Reply<Vec<Subject>> {
    let subjects = BTreeSet::from_iter(call.uses().await?.into_iter().map(|it| it.0));
    Ok(Json(call.page(subjects, usize::MAX)))
}

/// Each `subject` and `version` that is a schema. Takes `deleted`.
#[utoipa::path(get, path = "/schemas/ids/{id}/versions")]
async fn versions(call: Call) -> Reply<Vec<Value>> {
    let uses = call
        .uses()
        .await?
        .into_iter()
        .map(|(subject, version)| json!({"subject": subject, "version": version}));
    Ok(Json(call.page(uses, usize::MAX)))
}

/// The schema with a guid. Takes `format`.
#[utoipa::path(get, path = "/schemas/guids/{guid}", responses((status = 200, body = SchemaView)))]
async fn by_guid(call: Call) -> Reply<SchemaView> {
    let guid = call.in_path("guid");
    call.show_alone(call.holders(&format!("{guid:?}"), |catalog| catalog.with_guid(guid)).await?)
        .await
}

/// The languages of schemas.
#[utoipa::path(get, path = "/schemas/types", responses((status = 200, body = Vec<String>)))]
async fn types() -> Json<[SchemaType; 3]> {
    Json(SchemaType::ALL)
}

/// The contexts' names. The default is `.`.
#[utoipa::path(get, path = "/contexts", responses((status = 200, body = Vec<String>)))]
async fn contexts(call: Call) -> Reply<Vec<String>> {
    let catalog = call.catalog().await?;
    let names = catalog.subjects.keys().map(Subject::context).chain([DEFAULT_CONTEXT]);
    Ok(Json(call.page(BTreeSet::from_iter(names).into_iter().map(String::from), usize::MAX)))
}
