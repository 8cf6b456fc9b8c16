//! A deployment's world without its agents, served over the link.

use std::sync::{Arc, mpsc};

use futures_util::StreamExt;
use tokio::sync::oneshot;

use super::link_server::Server;
use super::{Deployment, signals};
use crate::world::{Record, RunningWorld};
use crate::{Builder, Error, Program, Runtime};

pub struct ServedWorld {
    runtime: Runtime,
    world: Arc<dyn RunningWorld>,
    /// Closes when the agents have been told that the world has stopped.
    ended: oneshot::Receiver<()>,
}

impl ServedWorld {
    pub fn start(deployment: &Deployment, server: Server, builder: Builder) -> Result<Self, Error> {
        let [deployed] = <[_; 1]>::try_from(deployment.worlds.clone()).map_err(|worlds| {
            Error::Start(format!(
                "a link serves one world, and the deployment has {}",
                worlds.len()
            ))
        })?;
        let (empty, (send, started)) = (Program::parse("")?, mpsc::channel());
        let stand_ins = deployment.groups.iter().map(|group| group.running(&empty));
        let builder = stand_ins.fold(builder, Builder::group).environment(move |world| {
            let ended = server.serve(&world)?;
            let world = deployed.start(world, deployed.settings.ends())?;
            let _ = send.send((world.running.clone(), ended));
            Ok(world)
        });
        let runtime = builder.start()?;
        let (world, ended) = started.recv().map_err(|_| Error::Stopped)?;
        Ok(Self { runtime, world, ended })
    }

    /// Serves until the process is signalled or the world stops, and gives what has happened.
    pub fn wait(self) -> std::io::Result<Record> {
        let Self { runtime, world, ended } = self;
        actix::System::new().block_on(async {
            let (mut stops, mut hangups) = signals::listen()?;
            tokio::select! {
                _ = stops.next() => {}
                _ = hangups.next() => {}
                _ = ended => {}
            }
            Ok::<_, std::io::Error>(())
        })?;
        // Its agents are not told to stop: they wait for it to come back.
        let record = world.record();
        std::mem::forget(runtime);
        Ok(record)
    }
}

#[cfg(test)]
mod tests;
