//! Completes an OpenAPI description with what all routes have in common.

use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, Required, Response, ResponseBuilder};
use utoipa::{PartialSchema, ToSchema};

use crate::ApiError;

fn operations(description: &mut OpenApi) -> impl Iterator<Item = (&str, &mut Operation)> {
    description.paths.paths.iter_mut().flat_map(|(path, item)| {
        let methods =
            [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete];
        methods.into_iter().flatten().map(|operation| (path.as_str(), operation))
    })
}

pub(crate) fn add_login(description: &mut OpenApi) {
    let schemes = [("basic", HttpAuthScheme::Basic), ("bearer", HttpAuthScheme::Bearer)];
    let either = schemes.each_ref().map(|(name, _)| SecurityRequirement::new(*name, [""; 0]));
    operations(description).for_each(|(_, operation)| operation.security = Some(either.to_vec()));
    let schemes = schemes.map(|(name, scheme)| (name, SecurityScheme::Http(Http::new(scheme))));
    description.components.get_or_insert_default().add_security_schemes_from_iter(schemes);
}

/// The parameters that a path names, and the shape of a refusal.
pub(crate) fn add_the_obvious(description: &mut OpenApi) {
    let error = Content::new(Some(Ref::from_schema_name(ApiError::name())));
    let refusal =
        ResponseBuilder::new().description("A refusal").content("application/json", error).build();
    for (path, operation) in operations(description) {
        let named =
            path.split('/').filter_map(|it| it.strip_prefix('{')?.strip_suffix('}')).map(|name| {
                let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Path);
                parameter.required(Required::True).schema(Some(String::schema())).build().into()
            });
        operation.parameters.get_or_insert_default().splice(..0, named);
        // Handlers in different modules share names.
        operation.operation_id = None;
        let responses = &mut operation.responses.responses;
        if responses.is_empty() {
            responses.insert("2XX".into(), Response::new("Success").into());
        }
        responses.insert("default".into(), refusal.clone().into());
    }
    description
        .components
        .get_or_insert_default()
        .schemas
        .insert(ApiError::name().into(), ApiError::schema());
}
