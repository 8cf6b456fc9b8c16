//! A deployment as one node of a cluster.

use std::sync::Arc;

use actix_web::middleware::from_fn;
use actix_web::{App, web};
use futures_util::FutureExt;

use super::api::{self, Api};
use super::reload::Reloader;
use super::signals::Signals;
use super::{Deployment, Listener, name_problem};
use crate::cluster::{Layout, Membership, Settings};
use crate::{Builder, Error, Runtime};

impl Deployment {
    /// How its agents are divided in a cluster. With a world they are not: they stay beside it.
    pub fn layout(&self, settings: &Settings) -> Layout {
        Layout::new(
            &self.groups,
            self.learning.policy,
            settings.together || !self.worlds.is_empty(),
        )
    }
}

/// Runs a node until it is signalled, or its agents stop it, and gives its exit status.
pub fn serve_in_cluster(
    deployment: &Deployment,
    settings: &Settings,
    name: &str,
    seed: Option<u64>,
) -> Result<i32, Error> {
    if let Some(problem) = name_problem(name) {
        return Err(Error::Start(format!("{name:?} cannot name a node: {}", problem.message)));
    }
    let (listener, layout) = (Listener::open(deployment)?, Arc::new(deployment.layout(settings)));
    let reloader = Arc::new(Reloader::new(None, deployment, &listener.registry)?);
    // A runtime with no agents stands behind the routes that are about none.
    let vacant = Deployment { worlds: Vec::new(), ..deployment.clone() };
    let front = vacant.start(Runtime::builder().remote(layout.clone()), false)?;
    let api = Api::new(listener.guard.clone(), deployment, &front, reloader.clone());

    let (own, guard, refuser) = (deployment.clone(), listener.guard.clone(), reloader.clone());
    let launch = Box::new(move |builder| {
        let running = own.start(seed.into_iter().fold(builder, Builder::seed), false)?;
        let api = Api::new(guard.clone(), &own, &running, refuser.clone());
        let (history, world) = (api::keep_history(api.clone()), running.runtime.clone());
        // Not as a task of the world's, which would keep it from ever being idle.
        let stopped = async move { world.stopped().await };
        tokio::spawn(futures_util::future::select(history.boxed(), stopped.boxed()).map(drop));
        Ok((running.runtime, api))
    });
    let mut member = Membership::join(settings, name, layout, &listener.registry, launch)?;
    let node = member.node.clone();
    let status = actix::System::new().block_on(async {
        let (signals, shared) = (Signals::listen()?, web::Data::from(node.clone()));
        let app =
            move || App::new().app_data(shared.clone()).wrap(from_fn(api::routing::check_node));
        let server = listener.serve(deployment, &front.runtime, api, app)?;
        let control = server.handle();
        actix::spawn(server);
        let status = tokio::select! {
            signalled = signals.handle(&front.runtime, &reloader) => signalled.map(|()| 0),
            status = node.ended() => status,
        };
        let left = member.leave().await;
        control.stop(true).await;
        tracing::info!("stopped");
        left.and(status)
    });
    member.close();
    status
}
