//! The REST API. Each file serves one family of routes, through a [`Call`].

mod connectors;
mod control;
mod offsets;
mod plugins;
mod views;

use std::fmt::Display;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use moldau_client::admin::Admin;
use moldau_config::ConfigMap;
use moldau_service::{ApiError, Change, Json, Person, TableError};
use serde_json::{Value, json};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::catalog::Catalog;
use crate::rights;
use crate::site::Site;

type Routes = OpenApiRouter<Arc<Site>>;
type Outcome<T> = Result<T, ApiError>;
type Reply = Outcome<Json<Value>>;

pub(crate) fn all(site: Arc<Site>) -> OpenApiRouter {
    let families = [connectors::all(), control::all(), offsets::all(), plugins::all()];
    let own = Routes::default().routes(routes!(root)).routes(routes!(health));
    families.into_iter().fold(own, Routes::merge).with_state(site)
}

/// One request.
struct Call {
    site: Arc<Site>,
    person: Person,
}

impl FromRequestParts<Arc<Site>> for Call {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Outcome<Self> {
        let person =
            parts.extensions.get().cloned().ok_or_else(|| ApiError::coded(401, "log in first"))?;
        Ok(Self { site: Arc::clone(site), person })
    }
}

/// The reason for which a change is not made.
struct Refusal(ApiError);

impl From<TableError> for Refusal {
    fn from(error: TableError) -> Self {
        Self(unavailable(error))
    }
}

impl Call {
    async fn catalog(&self) -> Outcome<Arc<Catalog>> {
        self.site.catalog.recent().await.map_err(unavailable)
    }

    /// A connector that exists, and that the caller has the rights for.
    async fn connector(&self, name: &str) -> Outcome<(Arc<Catalog>, Arc<ConfigMap>)> {
        let catalog = self.catalog().await?;
        let config = catalog.configs.get(name).cloned().ok_or_else(|| unknown(name))?;
        rights::demand(&self.site, &self.person, &config).await?;
        Ok((catalog, config))
    }

    /// `seen` are the settings that the rights were checked for, so they must not have changed since.
    async fn change(
        &self,
        name: &str,
        seen: Option<Arc<ConfigMap>>,
        decide: impl Fn(&Catalog) -> Outcome<Vec<Change>> + Send + Sync + 'static,
    ) -> Outcome<()> {
        let name = name.to_owned();
        let written = self.site.catalog.write(move |catalog| match catalog.configs.get(&name) {
            now if now == seen.as_ref() => Ok((decide(catalog).map_err(Refusal)?, ())),
            _ => Err(Refusal(ApiError::coded(
                409,
                format!("somebody has just changed {name:?}; look again"),
            ))),
        });
        let outcome = written.await.map_err(|it| it.0);
        self.site.news.notify_one();
        outcome
    }
}

fn unknown(name: &str) -> ApiError {
    ApiError::coded(404, format!("there is no connector {name:?}; GET /connectors lists them"))
}

fn bad(problem: impl Display) -> ApiError {
    ApiError::new(StatusCode::BAD_REQUEST, problem)
}

fn unavailable(problem: impl Display) -> ApiError {
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, problem)
}

/// The worker's version, and its cluster.
#[utoipa::path(get, path = "/")]
async fn root(call: Call) -> Reply {
    let cluster = Admin::new(&call.site.client).describe_cluster().await.map_err(unavailable)?;
    Ok(Json(
        json!({"version": env!("CARGO_PKG_VERSION"), "commit": "moldau", "kafka_cluster_id": cluster.id}),
    ))
}

/// Succeeds if the worker can read its settings from the cluster.
#[utoipa::path(get, path = "/health")]
async fn health(call: Call) -> Reply {
    call.site.catalog.current().await.map_err(unavailable)?;
    Ok(Json(json!({"status": "healthy", "message": "The worker has read its settings."})))
}
