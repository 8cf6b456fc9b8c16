//! A deployment as a long-running service, with its HTTP interface.

mod api;
mod deployment;
mod document;
mod page;
mod probes;
mod reload;
mod served_world;
mod signals;

use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;

use actix_web::guard::{Any, Get, Head};
use actix_web::{App, HttpServer, web};
use prometheus::Registry;

pub use deployment::{Deployment, name_problem};
pub use document::Document;
pub use served_world::ServedWorld;
#[cfg(feature = "lab")]
pub use signals::watch_for_stop;

use crate::{Builder, Error, World};

/// Connections are answered quickly or not at all, so they get this long to finish at the end.
const SHUTDOWN_SECONDS: u64 = 2;

/// What the probes share.
struct Node {
    agents: World,
    registry: Registry,
}

/// Runs the deployment from `file` until it is signalled, or stops itself, and gives its exit status.
pub fn serve(file: &Path, deployment: &Deployment, builder: Builder) -> Result<i32, Error> {
    let listen = deployment.service.listen;
    let cannot_listen = |error| {
        Error::Start(format!(
            "cannot listen on {listen}: {error}; choose another address with --listen"
        ))
    };
    let guard = api::Guard::new(listen, deployment.service.token_file.as_deref())?;
    let listener = TcpListener::bind(listen).map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;

    let registry = Registry::new();
    #[cfg(target_os = "linux")]
    registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
    let running = deployment.start(builder.metrics(&registry), false)?;
    let node =
        web::Data::new(Node { agents: World::clone(&running.runtime), registry: registry.clone() });

    let reloader = Arc::new(reload::Reloader::new(file, &deployment.groups, &registry)?);
    let api = api::Api::new(guard, deployment, &running, reloader.clone());
    let history = api::keep_history(api.clone());
    let app = move || {
        App::new()
            .app_data(node.clone())
            .wrap(actix_web::middleware::from_fn(api::protect))
            .configure(probes::routes)
            .configure(|routes| api::routes(&api, routes))
            .route("/", get_or_head().to(page::show))
    };
    let server = HttpServer::new(app)
        .disable_signals()
        .tcp_nodelay(true)
        .shutdown_timeout(SHUTDOWN_SECONDS)
        .listen(listener)
        .map_err(cannot_listen)?;
    let status = actix::System::new().block_on(async {
        let server = server.run();
        let (control, signals) = (server.handle(), signals::Signals::listen()?);
        actix::spawn(server);
        actix::spawn(history);
        tracing::info!(policy = %deployment.learning.policy, "listening on http://{address}");
        tracing::info!("point Prometheus at http://{address}/metrics; Ctrl-C stops");
        let saved = signals.obey(&running.runtime, &reloader).await;
        control.stop(true).await;
        saved?;
        tracing::info!("stopped");
        Ok(running.runtime.stopped().await)
    });
    if running.runtime.health().blocked_for.is_some() {
        // Dropping it would wait for the blocked thread.
        std::mem::forget(running);
    }
    status
}

/// Uptime checkers and `curl -I` ask with HEAD.
fn get_or_head() -> actix_web::Route {
    web::route().guard(Any(Get()).or(Head()))
}
