//! What every handler starts from: who calls, about what, with which parameters.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use moldau_client::admin::Operation;
use moldau_service::{ApiError, Flag, Person, TableError};
use serde::Deserialize;

use super::Registry;
use crate::catalog::Catalog;
use crate::decide::register::SchemaRequest;
use crate::decide::{Decision, Version};
use crate::settings::Config;
use crate::subject::{DEFAULT_CONTEXT, Subject};
use crate::{refusal, rights};

#[derive(Clone)]
pub(super) struct Context(pub(super) String);

/// The parameters of all routes. Each route's description names those that it heeds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Options {
    pub(super) deleted: Flag,
    pub(super) deleted_only: Flag,
    pub(super) latest_only: Flag,
    pub(super) permanent: Flag,
    pub(super) normalize: Flag,
    pub(super) verbose: Flag,
    pub(super) force: Flag,
    pub(super) default_to_global: Flag,
    pub(super) fetch_max_id: Flag,
    pub(super) subject: Option<String>,
    pub(super) subject_prefix: Option<String>,
    pub(super) format: Option<String>,
    offset: usize,
    limit: Option<i64>,
}

pub(super) struct Call {
    pub(super) registry: Registry,
    pub(super) person: Person,
    pub(super) options: Options,
    /// From the start of the path.
    pub(super) context: Option<String>,
    path: HashMap<String, String>,
}

impl FromRequestParts<Registry> for Call {
    type Rejection = ApiError;

    async fn from_request_parts(
        request: &mut Parts,
        registry: &Registry,
    ) -> Result<Self, ApiError> {
        let bad = |cause: String| ApiError::new(StatusCode::BAD_REQUEST, cause);
        let Query(options) = Query::try_from_uri(&request.uri).map_err(|it| bad(it.body_text()))?;
        let Path(path) =
            Path::from_request_parts(request, registry).await.map_err(|it| bad(it.body_text()))?;
        let person = request.extensions.remove().expect("every route is guarded");
        let context = request.extensions.remove().map(|Context(name)| name);
        Ok(Self { registry: registry.clone(), person, options, context, path })
    }
}

impl Call {
    pub(super) fn context(&self) -> &str {
        self.context.as_deref().unwrap_or(DEFAULT_CONTEXT)
    }

    pub(super) fn in_path(&self, name: &str) -> &str {
        self.path.get(name).map_or("", String::as_str)
    }

    pub(super) fn version(&self) -> Result<Version, ApiError> {
        Version::parse(self.in_path("version"))
    }

    /// The path's subject as it stands, or without one the registry.
    pub(super) async fn scope(&self, operation: Operation) -> Result<Subject, ApiError> {
        let scope = Subject::within(self.context(), self.in_path("subject"));
        rights::demand(&self.person, operation, &scope).await.map(|()| scope)
    }

    pub(super) async fn demand_of_the_registry(
        &self,
        operation: Operation,
    ) -> Result<(), ApiError> {
        rights::demand(&self.person, operation, &Subject::default()).await
    }

    /// The catalog, and the subject that the path's stands for.
    pub(super) async fn subject(
        &self,
        operation: Operation,
    ) -> Result<(Arc<Catalog>, Subject), ApiError> {
        let catalog = self.catalog().await?;
        let subject = catalog.resolve(&Subject::within(self.context(), self.in_path("subject")));
        rights::demand(&self.person, operation, &subject).await.map(|()| (catalog, subject))
    }

    /// Errors and comparisons tell of what a schema refers to.
    pub(super) async fn check_references(
        &self,
        subject: &Subject,
        request: &SchemaRequest,
    ) -> Result<(), ApiError> {
        let references = request.references.as_deref().unwrap_or_default();
        if references.len() > moldau_formats::limits::IMPORTS {
            return Err(refusal::invalid_schema("it has too many references"));
        }
        for reference in references {
            let target = Subject::within(subject.context(), &reference.subject);
            rights::demand(&self.person, Operation::Describe, &target).await?;
        }
        Ok(())
    }

    pub(super) async fn catalog(&self) -> Result<Arc<Catalog>, ApiError> {
        self.registry.table.recent().await.map_err(refusal::of_store)
    }

    /// Returns how to find the config that holds for this call, in whichever catalog is decided on.
    pub(super) fn config(&self) -> impl Fn(&Catalog, &Subject) -> Config + Clone + use<> {
        let (level, normalizes) = (self.registry.default_level, self.options.normalize.0);
        move |catalog, subject| {
            let mut config = catalog.config_for(subject, level);
            config.0.extend(normalizes.then(|| ("normalize".into(), true.into())));
            config
        }
    }

    pub(super) async fn write<T: Send + 'static>(
        &self,
        decide: impl Fn(&Catalog) -> Decision<T> + Send + Sync + 'static,
    ) -> Result<T, ApiError> {
        let decide = move |catalog: &Catalog| decide(catalog).map_err(Failure);
        self.registry.table.write(decide).await.map_err(|Failure(error)| error)
    }

    pub(super) fn page<T>(&self, items: impl IntoIterator<Item = T>, most: usize) -> Vec<T> {
        let limit = self.options.limit.and_then(|it| usize::try_from(it).ok()).filter(|&it| it > 0);
        items.into_iter().skip(self.options.offset).take(limit.unwrap_or(most).min(most)).collect()
    }

    /// Whether the parameters ask for what is deleted, or is not.
    pub(super) fn shows(&self, is_deleted: bool) -> bool {
        let Options { deleted: Flag(deleted), deleted_only: Flag(only), .. } = self.options;
        if is_deleted { deleted || only } else { !only }
    }
}

struct Failure(ApiError);

impl From<TableError> for Failure {
    fn from(error: TableError) -> Self {
        Self(refusal::of_store(error))
    }
}

/// For work that compiles schemas, which would hold up the other requests.
pub(super) async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    let bug =
        |_| Err(ApiError::coded(500, "this schema has met a bug; please report it, with the log"));
    tokio::task::spawn_blocking(work).await.unwrap_or_else(bug)
}
