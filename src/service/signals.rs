//! What signals do: SIGHUP reloads the programs, and SIGTERM or Ctrl-C drains.

use std::time::Duration;

use futures_util::stream::{self, LocalBoxStream, StreamExt};

use super::reload::{GOAL_DEADLINE, Reloader};
use crate::{Error, World};

/// How long a drain may take in all. Kubernetes kills a process after 30 seconds.
const DRAIN_DEADLINE: Duration = Duration::from_secs(20);

type Signal = LocalBoxStream<'static, ()>;

pub struct Signals {
    stops: Signal,
    hangups: Signal,
}

#[cfg(unix)]
pub(super) fn listen() -> std::io::Result<(Signal, Signal)> {
    use tokio::signal::unix::{SignalKind, signal};
    let each = |kind| signal(kind).map(|mut it| stream::poll_fn(move |task| it.poll_recv(task)));
    let stops = stream::select(each(SignalKind::interrupt())?, each(SignalKind::terminate())?);
    Ok((stops.boxed_local(), each(SignalKind::hangup())?.boxed_local()))
}

#[cfg(not(unix))]
pub(super) fn listen() -> std::io::Result<(Signal, Signal)> {
    let stops = stream::repeat(()).then(|()| async { drop(tokio::signal::ctrl_c().await) });
    Ok((stops.boxed_local(), stream::pending().boxed_local()))
}

/// From now on SIGTERM, SIGHUP and Ctrl-C no longer end the process. The function tells of them.
#[cfg(feature = "cli")]
pub fn watch_for_stop() -> std::io::Result<impl FnMut() -> bool> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (stops, hangups) = runtime.block_on(async { listen() })?;
    let mut signals = stream::select(stops, hangups);
    // A signal is taken in only while the runtime waits.
    let poll_time = Duration::from_millis(1);
    Ok(move || {
        runtime.block_on(async { tokio::time::timeout(poll_time, signals.next()).await.is_ok() })
    })
}

impl Signals {
    pub fn listen() -> Result<Self, Error> {
        let (stops, hangups) = listen().map_err(|error| Error::Start(error.to_string()))?;
        Ok(Self { stops, hangups })
    }

    /// Handles signals until the agents have stopped and are saved.
    pub async fn handle(mut self, agents: &World, reloader: &Reloader) -> Result<(), Error> {
        let reloading = async {
            while self.hangups.next().await.is_some() {
                // It has been logged, and nobody else waits for the result.
                let _ = reloader.reload(agents).await;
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
