//! What Prometheus and an orchestrator ask for: `/metrics`, `/healthz` and `/readyz`.

use actix_web::{HttpResponse, web};
use prometheus::TextEncoder;

use super::Node;

pub fn routes(routes: &mut web::ServiceConfig) {
    routes
        .route("/metrics", web::get().to(metrics))
        .route("/healthz", web::get().to(health))
        .route("/readyz", web::get().to(readiness));
}

async fn metrics(node: web::Data<Node>) -> HttpResponse {
    match TextEncoder::new().encode_to_string(&node.registry.gather()) {
        Ok(text) => HttpResponse::Ok().content_type(prometheus::TEXT_FORMAT).body(text),
        Err(error) => HttpResponse::InternalServerError().body(error.to_string()),
    }
}

async fn health() -> HttpResponse {
    HttpResponse::Ok().body("ok\n")
}

async fn readiness(node: web::Data<Node>) -> HttpResponse {
    if node.agents.is_stopped() {
        HttpResponse::ServiceUnavailable().body("stopping\n")
    } else {
        HttpResponse::Ok().body("ready\n")
    }
}
