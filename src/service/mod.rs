//! A deployment as a long-running service, with its HTTP interface.

mod api;
mod deployment;
mod document;
mod page;
mod probes;
mod served_world;

use std::net::TcpListener;
use std::sync::Arc;

use actix_web::{App, HttpServer, web};
use prometheus::Registry;

pub use deployment::{Deployment, name_problem};
pub use document::Document;
pub use served_world::ServedWorld;

use crate::worlds::RunningWorld;
use crate::{Builder, Error, World};

/// Connections are answered quickly or not at all, so they get this long to finish at the end.
const SHUTDOWN_SECONDS: u64 = 2;

/// What the HTTP handlers share.
struct Node {
    agents: World,
    world: Option<Arc<dyn RunningWorld>>,
    registry: Registry,
}

/// Runs a deployment until it is signalled, or stops itself, and gives its exit status.
pub fn serve(deployment: &Deployment, builder: Builder) -> Result<i32, Error> {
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
    let node = web::Data::new(Node {
        agents: World::clone(&running.runtime),
        world: running.world.clone(),
        registry,
    });

    let api = api::Api::new(guard, deployment, &running);
    let history = api::keep_history(api.clone());
    let app = move || {
        App::new()
            .app_data(node.clone())
            .wrap(actix_web::middleware::from_fn(api::protect))
            .configure(probes::routes)
            .configure(|routes| api::routes(&api, routes))
            .route("/", web::get().to(page::show))
    };
    let server = HttpServer::new(app)
        .disable_signals()
        .tcp_nodelay(true)
        .shutdown_timeout(SHUTDOWN_SECONDS)
        .listen(listener)
        .map_err(cannot_listen)?;
    actix::System::new().block_on(async {
        let server = server.run();
        let (control, signalled) =
            (server.handle(), signalled().map_err(|error| Error::Start(error.to_string()))?);
        actix::spawn(server);
        actix::spawn(history);
        tracing::info!(policy = %deployment.learning.policy, "listening on http://{address}");
        tracing::info!("point Prometheus at http://{address}/metrics; Ctrl-C stops");
        tokio::select! {
            () = signalled => running.runtime.stop(),
            _ = running.runtime.stopped() => {}
        }
        control.stop(true).await;
        tracing::info!("stopped");
        Ok(running.runtime.stopped().await)
    })
}

/// Waits for Ctrl-C or SIGTERM.
#[cfg(unix)]
fn signalled() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn signalled() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
