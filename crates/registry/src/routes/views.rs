//! How a schema is shown.

use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use moldau_formats::SchemaType;
use moldau_service::ApiError;
use serde::Serialize;

use super::call::{Call, aside};
use crate::catalog::{Catalog, Entry};
use crate::content::Content;
use crate::record::StoredSchema;
use crate::refusal;

/// A schema. Fields that do not apply are left out.
#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct SchemaView {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) version: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) id: Option<i32>,
    guid: String,
    /// `schemaType`, `schema`, `references`, `metadata` and `ruleSet`.
    #[serde(flatten)]
    #[schema(value_type = Object)]
    pub(super) content: Content,
    #[serde(skip_serializing_if = "Option::is_none")]
    ts: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deleted: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_id: Option<i32>,
}

impl SchemaView {
    pub(super) fn registered(stored: StoredSchema) -> Self {
        let StoredSchema { version, id, guid, content, .. } = stored;
        let guid = guid.unwrap_or_else(|| content.digest().to_string());
        let (version, id) = (Some(version), Some(id));
        Self { subject: None, version, id, guid, content, ts: None, deleted: None, max_id: None }
    }

    pub(super) fn of(entry: &Entry) -> Self {
        let StoredSchema { version, id, ref content, deleted, .. } = entry.stored;
        Self {
            subject: Some(entry.subject.as_str().into()),
            version: Some(version),
            id: Some(id),
            guid: entry.guid().to_string(),
            content: content.clone(),
            ts: Some(entry.timestamp),
            deleted: Some(deleted),
            max_id: None,
        }
    }

    /// Only its text.
    pub(super) fn bare(self) -> Response {
        let is_json = self.content.definition.kind != SchemaType::Protobuf;
        let media_type = if is_json { "application/json" } else { "text/plain; charset=utf-8" };
        ([(CONTENT_TYPE, media_type)], self.content.definition.text).into_response()
    }
}

impl Call {
    /// In the `format` that is asked for.
    pub(super) async fn show(
        &self,
        catalog: &Arc<Catalog>,
        entry: &Arc<Entry>,
    ) -> Result<SchemaView, ApiError> {
        let mut view = SchemaView::of(entry);
        match (view.content.definition.kind, self.options.format.as_deref().unwrap_or_default()) {
            (SchemaType::Protobuf, "serialized") => {
                let (catalog, entry) = (Arc::clone(catalog), Arc::clone(entry));
                let compile = move || {
                    catalog
                        .compile(entry.subject.context(), &entry.stored.content)
                        .map_err(refusal::invalid_schema)
                };
                view.content.definition.text =
                    aside(compile).await?.serialized().unwrap_or_default();
            }
            (SchemaType::Avro, format @ "resolved")
            | (SchemaType::Protobuf, format @ "ignore_extensions") => {
                return Err(ApiError::coded(
                    422,
                    format!("format={format} is not supported; leave it out"),
                ));
            }
            _ => {}
        }
        Ok(view)
    }
}
