//! `/subjects`

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::Query;
use axum::response::Response;
use moldau_client::admin::Operation::{Delete, Describe, Write};
use moldau_service::{ApiError, Json};
use utoipa_axum::routes;

use super::call::aside;
use super::views::SchemaView;
use super::{Call, Reply, Routes};
use crate::catalog::{Catalog, Entry, History};
use crate::decide::delete;
use crate::decide::register::{self, SchemaRequest};
use crate::subject::Subject;
use crate::{refusal, rights};

pub(super) fn all() -> Routes {
    Routes::default()
        .routes(routes!(list))
        .routes(routes!(look_up, delete_subject))
        .routes(routes!(versions, add_version))
        .routes(routes!(version, delete_version))
        .routes(routes!(text))
        .routes(routes!(referenced_by))
        .routes(routes!(latest_with_metadata))
}

impl Call {
    /// Those that `subjectPrefix` chooses and the person may see.
    pub(super) async fn listed<'a>(
        &self,
        catalog: &'a Catalog,
    ) -> Result<Vec<(&'a Subject, &'a History)>, ApiError> {
        let everything = if self.context.is_some() { "" } else { ":*:" };
        let prefix = self.options.subject_prefix.as_deref().unwrap_or(everything);
        let chosen = catalog
            .subjects
            .iter()
            .filter(|(subject, _)| subject.starts_with(self.context(), prefix));
        rights::visible(&self.person, chosen.collect(), |it| it.0).await
    }

    async fn entry(&self, deleted: bool) -> Result<(Arc<Catalog>, Arc<Entry>), ApiError> {
        let (version, (catalog, subject)) = (self.version()?, self.subject(Describe).await?);
        let entry = Arc::clone(catalog.version(&subject, version, deleted)?);
        Ok((catalog, entry))
    }
}

/// The subjects' names. Takes `subjectPrefix`, `deleted`, `deletedOnly`, `offset` and `limit`.
#[utoipa::path(get, path = "/subjects", responses((status = 200, body = Vec<String>)))]
async fn list(call: Call) -> Reply<Vec<Subject>> {
    let catalog = call.catalog().await?;
    let shown =
        call.listed(&catalog).await?.into_iter().filter(|(_, it)| call.shows(it.live.is_empty()));
    Ok(Json(call.page(shown.map(|it| it.0.clone()), usize::MAX)))
}

/// Finds the version that is this schema. Takes `normalize`, `deleted` and `format`.
#[utoipa::path(post, path = "/subjects/{subject}", request_body = SchemaRequest, responses((status = 200, body = SchemaView)))]
async fn look_up(call: Call, Json(request): Json<SchemaRequest>) -> Reply<SchemaView> {
    let (catalog, subject) = call.subject(Describe).await?;
    call.check_references(&subject, &request).await?;
    let (own, config, deleted) =
        (Arc::clone(&catalog), call.config()(&catalog, &subject), call.options.deleted.0);
    let entry =
        aside(move || register::look_up(&own, &subject, &config, &request, deleted)).await?;
    call.show(&catalog, &entry).await.map(Json)
}

/// Soft-deletes all versions, or with `permanent` deletes them for good. Returns their numbers.
#[utoipa::path(delete, path = "/subjects/{subject}", responses((status = 200, body = Vec<i32>)))]
async fn delete_subject(call: Call) -> Reply<Vec<i32>> {
    let ((_, subject), permanent) = (call.subject(Delete).await?, call.options.permanent.0);
    call.write(move |catalog| delete::subject(catalog, &subject, permanent)).await.map(Json)
}

/// The versions' numbers. Takes `deleted`, `deletedOnly`, `offset` and `limit`.
#[utoipa::path(get, path = "/subjects/{subject}/versions", responses((status = 200, body = Vec<i32>)))]
async fn versions(call: Call) -> Reply<Vec<i32>> {
    let (catalog, subject) = call.subject(Describe).await?;
    let history =
        catalog.subjects.get(&subject).filter(|it| call.shows(true) || !it.live.is_empty());
    let entries = history.ok_or_else(|| refusal::no_subject(&subject))?.versions.values();
    Ok(Json(call.page(
        entries.filter(|it| call.shows(it.stored.deleted)).map(|it| it.stored.version),
        usize::MAX,
    )))
}

/// Registers a schema, unless the subject has it already, and returns its id. Takes `normalize`.
#[utoipa::path(post, path = "/subjects/{subject}/versions", request_body = SchemaRequest, responses((status = 200, body = SchemaView)))]
async fn add_version(call: Call, Json(request): Json<SchemaRequest>) -> Reply<SchemaView> {
    let ((known, subject), config) = (call.subject(Write).await?, call.config());
    call.check_references(&subject, &request).await?;
    let register = move |catalog: &Catalog| {
        register::register(catalog, &subject, &config(catalog, &subject), &request)
    };
    // Producers register what is there already, and can do so while the topic is unavailable.
    let first_try = register.clone();
    let stored = match aside(move || first_try(&known)).await {
        Ok((changes, stored)) if changes.is_empty() => stored,
        _ => call.write(register).await?,
    };
    Ok(Json(SchemaView::registered(stored)))
}

/// One version: a number, or `latest`. Takes `deleted` and `format`.
#[utoipa::path(get, path = "/subjects/{subject}/versions/{version}", responses((status = 200, body = SchemaView)))]
async fn version(call: Call) -> Reply<SchemaView> {
    let (catalog, entry) = call.entry(call.options.deleted.0).await?;
    call.show(&catalog, &entry).await.map(Json)
}

/// Soft-deletes a version, or with `permanent` deletes it for good. Returns its number.
#[utoipa::path(delete, path = "/subjects/{subject}/versions/{version}", responses((status = 200, body = i32)))]
async fn delete_version(call: Call) -> Reply<i32> {
    let (version, (_, subject), permanent) =
        (call.version()?, call.subject(Delete).await?, call.options.permanent.0);
    call.write(move |catalog| delete::version(catalog, &subject, version, permanent))
        .await
        .map(Json)
}

/// Only the text of a version. Takes `deleted` and `format`.
#[utoipa::path(get, path = "/subjects/{subject}/versions/{version}/schema")]
async fn text(call: Call) -> Result<Response, ApiError> {
    version(call).await.map(|Json(view)| view.bare())
}

/// The ids of the schemas that refer to a version.
#[utoipa::path(get, path = "/subjects/{subject}/versions/{version}/referencedby", responses((status = 200, body = Vec<i32>)))]
async fn referenced_by(call: Call) -> Reply<Vec<i32>> {
    let (catalog, entry) = call.entry(true).await?;
    let live = catalog.referrers(&entry).iter().filter(|it| !it.stored.deleted);
    Ok(Json(call.page(BTreeSet::from_iter(live.map(|it| it.stored.id)), usize::MAX)))
}

/// The latest version whose metadata has each `key` with its `value`. Takes `deleted` and `format`.
#[utoipa::path(get, path = "/subjects/{subject}/metadata", responses((status = 200, body = SchemaView)))]
async fn latest_with_metadata(
    call: Call,
    Query(query): Query<Vec<(String, String)>>,
) -> Reply<SchemaView> {
    let (catalog, subject) = call.subject(Describe).await?;
    let all =
        |name: &'static str| query.iter().filter(move |it| it.0 == name).map(|it| it.1.as_str());
    let matches = |entry: &&Arc<Entry>| {
        call.shows(entry.stored.deleted)
            && all("key")
                .zip(all("value"))
                .all(|(key, value)| entry.stored.content.property(key) == Some(value))
    };
    let history = catalog.subjects.get(&subject).ok_or_else(|| refusal::no_subject(&subject))?;
    let found = history
        .versions
        .values()
        .rev()
        .find(matches)
        .ok_or_else(|| refusal::no_schema("with that metadata"))?;
    call.show(&catalog, found).await.map(Json)
}
