//! What signals do: SIGHUP reloads the programs, and SIGTERM or Ctrl-C drains.

use std::path::Path;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::stream::{self, LocalBoxStream, StreamExt};
use prometheus::{IntCounterVec, Opts, Registry};

use super::Deployment;
use crate::runtime::register;
use crate::{Error, Group, World};

/// How long posted goals have to end, before a reload or an exit.
const GOAL_DEADLINE: Duration = Duration::from_secs(10);
/// How long a drain may take in all. Kubernetes kills a process after 30 seconds.
const DRAIN_DEADLINE: Duration = Duration::from_secs(20);

type Signal = LocalBoxStream<'static, ()>;

pub struct Signals {
    stops: Signal,
    hangups: Signal,
    reloads: IntCounterVec,
}

#[cfg(unix)]
fn listen() -> std::io::Result<(Signal, Signal)> {
    use tokio::signal::unix::{SignalKind, signal};
    let each = |kind| signal(kind).map(|mut it| stream::poll_fn(move |task| it.poll_recv(task)));
    let stops = stream::select(each(SignalKind::interrupt())?, each(SignalKind::terminate())?);
    Ok((stops.boxed_local(), each(SignalKind::hangup())?.boxed_local()))
}

#[cfg(not(unix))]
fn listen() -> std::io::Result<(Signal, Signal)> {
    let stops = stream::repeat(()).then(|()| async { drop(tokio::signal::ctrl_c().await) });
    Ok((stops.boxed_local(), stream::pending().boxed_local()))
}

impl Signals {
    pub fn listen(registry: &Registry) -> Result<Self, Error> {
        let (stops, hangups) = listen().map_err(|error| Error::Start(error.to_string()))?;
        let options =
            Opts::new("conatus_reloads_total", "Times that the programs were read again.");
        let reloads = register(registry, IntCounterVec::new(options, &["outcome"]))?;
        for outcome in ["applied", "refused"] {
            reloads.with_label_values(&[outcome]);
        }
        Ok(Self { stops, hangups, reloads })
    }

    /// Obeys signals until the agents have stopped and are saved.
    pub async fn obey(
        mut self,
        agents: &World,
        file: &Path,
        groups: &[Group],
    ) -> Result<(), Error> {
        let reloading = async {
            while self.hangups.next().await.is_some() {
                let reloaded = reload(agents, file, groups).await;
                match &reloaded {
                    Ok(()) => tracing::info!("reloaded the programs; settings need a restart"),
                    Err(error) => tracing::error!("not reloaded; the old programs go on:\n{error}"),
                }
                let outcome = if reloaded.is_ok() { "applied" } else { "refused" };
                self.reloads.with_label_values(&[outcome]).inc();
            }
        };
        tokio::select! {
            _ = self.stops.next() => tracing::info!("draining; signal again not to wait for goals"),
            _ = agents.stopped() => {}
            () = reloading => {}
        }
        let drain = async {
            tokio::select! {
                drained = agents.drain(GOAL_DEADLINE) => drained,
                _ = self.stops.next() => agents.drain(Duration::ZERO).await,
            }
        };
        let stuck = |_| Error::Refused("the agents did not stop in time to be saved".into());
        tokio::time::timeout(DRAIN_DEADLINE, drain).await.map_err(stuck)?
    }
}

/// Changes all the programs, or if any has a mistake, none.
async fn reload(agents: &World, file: &Path, running: &[Group]) -> Result<(), Error> {
    let file = file.to_owned();
    let compiled = tokio::task::spawn_blocking(move || Deployment::load(&file)).await;
    let groups = compiled.map_err(|error| Error::Refused(error.to_string()))??.groups;
    if !groups.iter().map(Group::membership).eq(running.iter().map(Group::membership)) {
        return Err(Error::Refused("the list of agents has changed, which needs a restart".into()));
    }
    let reloads = groups.iter().map(|it| agents.reload(&it.name, &it.program, GOAL_DEADLINE));
    join_all(reloads).await.into_iter().collect()
}
