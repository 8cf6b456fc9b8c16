//! What Prometheus and an orchestrator ask for: `/metrics`, `/healthz` and `/readyz`.

use actix_web::{HttpResponse, web};
use prometheus::TextEncoder;

use super::{ProbeState, get_or_head};
use crate::{Health, StoreError};

pub fn routes(routes: &mut web::ServiceConfig) {
    routes
        .route("/metrics", get_or_head().to(metrics))
        .route("/healthz", get_or_head().to(health))
        .route("/readyz", get_or_head().to(readiness));
}

async fn metrics(probe_state: web::Data<ProbeState>) -> HttpResponse {
    match TextEncoder::new().encode_to_string(&probe_state.registry.gather()) {
        Ok(text) => HttpResponse::Ok().content_type(prometheus::TEXT_FORMAT).body(text),
        Err(error) => HttpResponse::InternalServerError().body(error.to_string()),
    }
}

/// Fails only for what a restart would cure, which a full disk is not.
async fn health(probe_state: web::Data<ProbeState>) -> HttpResponse {
    verdict(why_unhealthy(&probe_state.agents.health()), "ok")
}

async fn readiness(probe_state: web::Data<ProbeState>) -> HttpResponse {
    let health = probe_state.agents.health();
    verdict(health.stopping.then(|| "stopping".into()).or_else(|| why_not_ready(&health)), "ready")
}

/// Anyone may ask, so this leaves out where the store is and what its error says. The log has both.
pub(super) fn why_not_ready(health: &Health) -> Option<String> {
    let fault = health.store_fault.as_ref().map(|fault| match fault {
        StoreError::Full(_) => "the store's disk is full",
        StoreError::Behind => "the store is behind with its writes",
        _ => "the store cannot be written",
    });
    why_unhealthy(health).or(fault.map(Into::into))
}

pub(super) fn why_unhealthy(health: &Health) -> Option<String> {
    health.blocked_for.map(|time| format!("a thread has been blocked for {time:.0?}"))
}

pub(super) fn verdict(trouble: Option<String>, otherwise: &str) -> HttpResponse {
    let mut response =
        if trouble.is_some() { HttpResponse::ServiceUnavailable() } else { HttpResponse::Ok() };
    let text = trouble.as_deref().unwrap_or(otherwise);
    response.content_type("text/plain; charset=utf-8").body(format!("{text}\n"))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use actix_web::http::StatusCode;
    use futures_executor::block_on;

    use super::*;
    use crate::{Disk, DiskFault, Fault, Program, Runtime, Store, World};

    #[test]
    fn a_full_disk_fails_readiness_and_a_blocked_thread_fails_health_too() {
        let (disk, program) = (Disk::default(), Program::parse("").unwrap());
        let builder = Runtime::builder().agent("agent", &program);
        let runtime = builder.store(Store::on_disk(&disk).unwrap()).start().unwrap();
        let (agents, agent) = (World::clone(&runtime), runtime.agent("agent").unwrap());
        let probe_state = web::Data::new(ProbeState { agents, registry: Default::default() });
        let await_probes = |expected: [bool; 2]| {
            let mut looks = (0..1_000).inspect(|_| std::thread::sleep(Duration::from_millis(10)));
            let answers = || {
                [block_on(health(probe_state.clone())), block_on(readiness(probe_state.clone()))]
            };
            assert!(looks.any(|_| answers().map(|it| it.status() == StatusCode::OK) == expected));
        };
        await_probes([true, true]);
        disk.set_fault(Some(DiskFault::Full));
        block_on(agent.believe("lost")).unwrap_err();
        await_probes([true, false]);
        let body = actix_web::body::to_bytes(block_on(readiness(probe_state.clone())).into_body());
        assert_eq!(block_on(body).unwrap(), "the store's disk is full\n");
        disk.set_fault(None);
        await_probes([true, true]);
        agent.inject(Fault::Block(Duration::from_secs(3))).unwrap();
        await_probes([false, false]);
        await_probes([true, true]);
    }
}
