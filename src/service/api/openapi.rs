//! The OpenAPI document, made from the handlers and their types.

use actix_web::web::Json;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};
use utoipa::{Modify, OpenApi};

use super::refusal::Refusal;
use super::{agents, beliefs, events, feedback, goals, history, learning, world};

#[derive(OpenApi)]
#[openapi(
    info(title = "Conatus"),
    paths(
        goals::post, goals::status, feedback::post, learning::reset, agents::reload,
        beliefs::list, beliefs::add, beliefs::remove, agents::about, agents::list,
        agents::summary, agents::intentions, agents::declared_goals, learning::rules, learning::plans, learning::decisions,
        history::show, events::stream, world::state, world::change, document,
    ),
    components(schemas(Refusal)),
    security((), ("token" = [])),
    modifiers(&Common),
)]
struct Document;

/// What all routes have in common: the token, and the form of a refusal.
struct Common;

impl Modify for Common {
    fn modify(&self, document: &mut openapi::OpenApi) {
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        document.components.get_or_insert_default().add_security_scheme("token", bearer);
        let refusal = ResponseBuilder::new()
            .description("The request was refused")
            .content("application/json", Content::new(Some(Ref::from_schema_name("Refusal"))))
            .build();
        let items = document.paths.paths.values_mut();
        for operation in items.flat_map(|it| [&mut it.get, &mut it.post, &mut it.delete]).flatten()
        {
            operation.responses.responses.insert("default".into(), refusal.clone().into());
        }
    }
}

/// This document.
#[utoipa::path(get, path = "/v1/openapi.json", tag = "openapi",
    responses((status = OK, description = "OpenAPI 3.1", body = Object)))]
pub async fn document() -> Json<openapi::OpenApi> {
    Json(Document::openapi())
}

#[cfg(test)]
#[test]
fn the_document_has_every_route_and_no_other() {
    use std::collections::BTreeSet;
    let mut served = BTreeSet::new();
    for (path, methods) in super::routes::table() {
        served
            .extend(methods.iter().map(|(it, _)| format!("{} {path}", it.as_str().to_lowercase())));
    }
    let mut described = BTreeSet::new();
    let paths = serde_json::to_value(Document::openapi().paths).unwrap();
    for (path, item) in paths.as_object().unwrap() {
        described.extend(item.as_object().unwrap().keys().map(|method| format!("{method} {path}")));
    }
    assert_eq!(served, described);
}
