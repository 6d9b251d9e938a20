//! Finding, creating and deleting ACLs.

use std::fmt::Display;

use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::IntoResponse;
use moldau_client::admin::{
    Acl, AclFilter, Operation, PatternType, Permission, ResourcePattern, ResourceType,
};
use moldau_service::Json;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::Reply;
use super::resource::{Cluster, constant};
use crate::Routes;
use crate::call::segment;
use crate::refusal::{Result, refuse};

const FIELDS: [&str; 7] = [
    "resource_type",
    "resource_name",
    "pattern_type",
    "principal",
    "host",
    "operation",
    "permission",
];
/// A deletion must name these, if only as ANY, so that a slip does not delete all.
const NEEDED_TO_DELETE: [&str; 4] = ["resource_type", "pattern_type", "operation", "permission"];

pub(super) fn all() -> Routes {
    Routes::default().routes(routes!(list, create, delete)).routes(routes!(create_all))
}

/// In the order of [`FIELDS`].
fn values(acl: &Acl) -> [String; 7] {
    let Acl { resource, principal, host, operation, permission, .. } = acl;
    let (kind, pattern) = (constant(resource.kind), constant(resource.pattern_type));
    [
        kind,
        resource.name.clone(),
        pattern,
        principal.clone(),
        host.clone(),
        constant(operation),
        constant(permission),
    ]
}

fn url(call: &Cluster, acl: &Acl) -> String {
    let query = Vec::from_iter(
        FIELDS.iter().zip(values(acl)).map(|(name, value)| format!("{name}={}", segment(&value))),
    );
    format!("{}/acls?{}", call.place().url, query.join("&"))
}

fn describe(call: &Cluster, acl: &Acl) -> Value {
    let mut described =
        call.place().resource("KafkaAcl", FIELDS.into_iter().zip(values(acl)).collect());
    described["metadata"] = json!({"self": url(call, acl)});
    described
}

fn word<T: Copy + Display>(field: &str, text: &str, words: &[T]) -> Result<T> {
    words.iter().copied().find(|it| constant(it).eq_ignore_ascii_case(text)).ok_or_else(|| {
        refuse(
            400,
            format!(
                "`{field}` must be one of {}",
                Vec::from_iter(words.iter().map(constant)).join(", ")
            ),
        )
    })
}

async fn chosen(call: &Cluster) -> Result<Vec<Acl>> {
    fn narrowed<T: Copy + Display>(call: &Cluster, field: &str, words: &[T]) -> Result<Option<T>> {
        let text = call.in_query(field).filter(|it| !it.eq_ignore_ascii_case("ANY"));
        text.map(|text| word(field, text, words)).transpose()
    }
    let is_match = call.in_query("pattern_type").is_some_and(|it| it.eq_ignore_ascii_case("MATCH"));
    let pattern =
        if is_match { None } else { narrowed(call, "pattern_type", PatternType::VALUES)? };
    let kind = narrowed(call, "resource_type", ResourceType::VALUES)?;
    let operation = narrowed(call, "operation", Operation::VALUES)?;
    let permission = narrowed(call, "permission", Permission::VALUES)?;
    let bears_on = |resource: &ResourcePattern, name: &str| match resource.pattern_type {
        PatternType::Prefixed if is_match => name.starts_with(&resource.name),
        _ => resource.name == name || is_match && resource.name == "*",
    };
    let mut acls = call.admin().list_acls(&AclFilter::all()).await?;
    acls.retain(|acl| {
        kind.is_none_or(|it| it == acl.resource.kind)
            && pattern.is_none_or(|it| it == acl.resource.pattern_type)
            && operation.is_none_or(|it| it == acl.operation)
            && permission.is_none_or(|it| it == acl.permission)
            && call.in_query("resource_name").is_none_or(|it| bears_on(&acl.resource, it))
            && call.in_query("principal").is_none_or(|it| it == acl.principal)
            && call.in_query("host").is_none_or(|it| it == acl.host)
    });
    Ok(acls)
}

/// The ACLs. Each of their fields can be a parameter that narrows the list.
#[utoipa::path(get, path = "/acls")]
async fn list(call: Cluster) -> Reply {
    let acls = chosen(&call).await?;
    Ok(call.place().list("acls", "KafkaAcl", acls.iter().map(|it| describe(&call, it))))
}

#[derive(Deserialize, utoipa::ToSchema)]
struct NewAcl {
    resource_type: String,
    resource_name: String,
    pattern_type: String,
    principal: String,
    host: String,
    operation: String,
    permission: String,
}

impl NewAcl {
    fn parse(&self) -> Result<Acl> {
        let kind = word("resource_type", &self.resource_type, ResourceType::VALUES)?;
        let mut resource = ResourcePattern::literal(kind, &self.resource_name);
        resource.pattern_type = word("pattern_type", &self.pattern_type, PatternType::VALUES)?;
        let operation = word("operation", &self.operation, Operation::VALUES)?;
        let mut acl = Acl::allow(&self.principal, operation, resource).host(&self.host);
        acl.permission = word("permission", &self.permission, Permission::VALUES)?;
        Ok(acl)
    }
}

/// Creates an ACL.
#[utoipa::path(post, path = "/acls", request_body = NewAcl)]
async fn create(call: Cluster, Json(new): Json<NewAcl>) -> Result<impl IntoResponse> {
    let acls = [new.parse()?];
    call.admin().create_acls(&acls).await?;
    Ok((StatusCode::CREATED, [(LOCATION, url(&call, &acls[0]))]))
}

#[derive(Deserialize, utoipa::ToSchema)]
struct NewAcls {
    data: Vec<NewAcl>,
}

/// Creates several.
#[utoipa::path(post, path = "/acls:batch", request_body = NewAcls)]
async fn create_all(call: Cluster, Json(new): Json<NewAcls>) -> Result<StatusCode> {
    call.admin()
        .create_acls(&new.data.iter().map(NewAcl::parse).collect::<Result<Vec<_>>>()?)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Deletes and returns those that the parameters choose. `resource_type`, `pattern_type`, `operation`
/// and `permission` must be given, and may be ANY.
#[utoipa::path(delete, path = "/acls")]
async fn delete(call: Cluster) -> Reply {
    if let Some(missing) = NEEDED_TO_DELETE.iter().find(|it| call.in_query(it).is_none()) {
        return Err(refuse(
            400,
            format!("deleting needs the parameter `{missing}`, which may be ANY"),
        ));
    }
    let filters = Vec::from_iter(chosen(&call).await?.into_iter().map(AclFilter::from));
    let deleted = call.admin().delete_acls(&filters).await?;
    Ok(Json(json!({"data": Value::from_iter(deleted.iter().map(|it| describe(&call, it)))})))
}
