//! A deployment as a long-running service, with its HTTP interface.

mod api;
mod catalog;
#[cfg(feature = "cli")]
mod clustered;
mod deployment;
mod document;
#[cfg(feature = "cli")]
mod link_server;
mod page;
mod probes;
mod reload;
#[cfg(feature = "cli")]
mod served_world;
mod signals;
mod worlds;

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;

use actix_web::body::BoxBody;
use actix_web::dev::{Server, ServiceFactory, ServiceRequest, ServiceResponse};
use actix_web::guard::{Any, Get, Head};
use actix_web::middleware::from_fn;
use actix_web::{App, HttpServer, web};
use prometheus::Registry;

pub use catalog::WorldCatalog;
pub use deployment::Deployment;
#[cfg(feature = "cli")]
pub use {
    clustered::serve_in_cluster,
    deployment::{File as DeploymentFile, listen_address, name_problem},
    document::Document,
    link_server::Server as LinkServer,
    served_world::ServedWorld,
    signals::watch_for_stop,
    worlds::{DeployedWorld, StartedWorld},
};

use crate::{Builder, Error, World};

/// Connections are answered quickly or not at all, so they get this long to finish at the end.
const SHUTDOWN_SECONDS: u64 = 2;
/// Connections that may wait to be accepted, as when actix binds a port itself. With the standard
/// library's 128, the rest of a burst would wait a second to try again.
const BACKLOG: i32 = 1_024;

/// What the probes share.
struct ProbeState {
    agents: World,
    registry: Registry,
}

/// A deployment's port, open before its agents start so that a mistake there costs nothing.
struct Listener {
    guard: api::Guard,
    socket: TcpListener,
    address: SocketAddr,
    registry: Registry,
}

impl Listener {
    fn open(deployment: &Deployment) -> Result<Self, Error> {
        deployment.log_warnings();
        let listen = deployment.service.listen;
        let cannot_listen = |error| {
            Error::Start(format!(
                "cannot listen on {listen}: {error}; choose another with --listen, or as `listen` under [service]"
            ))
        };
        let guard = api::Guard::new(listen, deployment.service.token_file.as_deref())?;
        let socket = TcpListener::bind(listen).map_err(cannot_listen)?;
        socket2::SockRef::from(&socket).listen(BACKLOG).map_err(cannot_listen)?;
        let (address, registry) = (socket.local_addr().map_err(cannot_listen)?, Registry::new());
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        Ok(Self { guard, socket, address, registry })
    }

    /// Answers requests with the routes that every service has, added to those of `app`.
    fn serve<T>(
        self,
        deployment: &Deployment,
        agents: &World,
        api: web::Data<api::Api>,
        app: impl Fn() -> App<T> + Clone + Send + 'static,
    ) -> Result<Server, Error>
    where
        T: ServiceFactory<
                ServiceRequest,
                Config = (),
                Response = ServiceResponse<BoxBody>,
                Error = actix_web::Error,
                InitError = (),
            > + 'static,
    {
        let Self { socket, address, registry, .. } = self;
        let probe_state = web::Data::new(ProbeState { agents: agents.clone(), registry });
        let page = web::Data::new(page::Page::new(&deployment.catalog));
        let app = move || {
            app()
                .app_data(page.clone())
                .app_data(probe_state.clone())
                .wrap(from_fn(api::protect))
                .configure(probes::routes)
                .configure(|routes| api::routes(&api, routes))
                .route("/", get_or_head().to(page::show))
        };
        let server = HttpServer::new(app)
            .disable_signals()
            .tcp_nodelay(true)
            .shutdown_timeout(SHUTDOWN_SECONDS)
            .listen(socket)
            .map_err(|error| Error::Start(format!("cannot listen on {address}: {error}")))?;
        tracing::info!(policy = %deployment.learning.policy, "listening on http://{address}");
        tracing::info!("point Prometheus at http://{address}/metrics; Ctrl-C stops");
        Ok(server.run())
    }
}

impl Builder {
    /// Serves a deployment file as `conatus run` does, with this builder's actions, sensors and store.
    ///
    /// The file names the agents and the policy. This blocks until SIGTERM, Ctrl-C or `.stopMAS`, and
    /// gives the exit status. The metrics go to `/metrics`, and [`World::registry`] takes more.
    pub fn serve(self, file: impl AsRef<Path>) -> Result<i32, Error> {
        self.serve_with(&WorldCatalog::default(), file)
    }

    /// As [`Builder::serve`], for a file that may name any world in this catalog.
    pub fn serve_with(self, catalog: &WorldCatalog, file: impl AsRef<Path>) -> Result<i32, Error> {
        let (file, deployment) = (file.as_ref(), Deployment::load(file.as_ref(), catalog)?);
        // The caller's thread may have an executor, and the server's cannot start inside another.
        let served = std::thread::scope(|scope| {
            scope.spawn(|| serve(file, &deployment, self, |_| Ok(()))).join()
        });
        served.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// Runs the deployment from `file` until it is signalled, or stops itself, and gives its exit status.
/// `at_end` gets a last look at the agents once they are saved.
pub fn serve(
    file: &Path,
    deployment: &Deployment,
    builder: Builder,
    at_end: impl FnOnce(&World) -> Result<(), Error>,
) -> Result<i32, Error> {
    let listener = Listener::open(deployment)?;
    let running = deployment.start(builder.metrics(&listener.registry), false)?;
    let reloader = Arc::new(reload::Reloader::new(Some(file), deployment, &listener.registry)?);
    let api = api::Api::new(listener.guard.clone(), deployment, &running, reloader.clone());
    let status = actix::System::new().block_on(async {
        let signals = signals::Signals::listen()?;
        actix::spawn(api::keep_history(api.clone()));
        let server = listener.serve(deployment, &running.runtime, api, App::new)?;
        let control = server.handle();
        actix::spawn(server);
        let saved = signals.handle(&running.runtime, &reloader).await;
        control.stop(true).await;
        saved?;
        for world in &running.worlds {
            world.running.finished().await;
        }
        tracing::info!("stopped");
        Ok(running.runtime.stopped().await)
    });
    if running.runtime.health().blocked_for.is_some() {
        // Dropping it would wait for the blocked thread.
        std::mem::forget(running);
    } else if status.is_ok() {
        at_end(&running.runtime)?;
    }
    status
}

/// Uptime checkers and `curl -I` ask with HEAD.
fn get_or_head() -> actix_web::Route {
    web::route().guard(Any(Get()).or(Head()))
}
