//! Reading a running deployment's programs again, for SIGHUP and for the API.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::join_all;
use prometheus::{IntCounterVec, Opts, Registry};
use tokio::sync::Mutex;

use super::{Deployment, WorldCatalog};
use crate::runtime::register;
use crate::{Error, Group, World};

/// How long posted goals have to end, before a reload or an exit.
pub const GOAL_DEADLINE: Duration = Duration::from_secs(10);

pub struct Reloader {
    /// `None` in a cluster, whose nodes must all run the same programs.
    file: Option<PathBuf>,
    /// The groups that are running. A reload holds the lock, so that two cannot mix their programs.
    groups: Mutex<Vec<Group>>,
    catalog: WorldCatalog,
    reloads: IntCounterVec,
}

impl Reloader {
    pub fn new(
        file: Option<&Path>,
        deployment: &Deployment,
        registry: &Registry,
    ) -> Result<Self, Error> {
        let options =
            Opts::new("conatus_reloads_total", "Times that the programs were read again.");
        let reloads = register(registry, IntCounterVec::new(options, &["outcome"]))?;
        for outcome in ["applied", "refused"] {
            reloads.with_label_values(&[outcome]);
        }
        let (groups, catalog) = (deployment.groups.clone().into(), deployment.catalog.clone());
        Ok(Self { file: file.map(Into::into), groups, catalog, reloads })
    }

    /// Changes all the programs, or if any has a mistake, none. It logs and counts which.
    pub async fn reload(&self, agents: &World) -> Result<(), Error> {
        let reloaded = self.apply(agents).await;
        match &reloaded {
            Ok(()) => tracing::info!("reloaded the programs; settings need a restart"),
            Err(error) => tracing::error!("not reloaded; the old programs go on:\n{error}"),
        }
        let outcome = if reloaded.is_ok() { "applied" } else { "refused" };
        self.reloads.with_label_values(&[outcome]).inc();
        reloaded
    }

    async fn apply(&self, agents: &World) -> Result<(), Error> {
        let refusal =
            || Error::Refused("a cluster takes new programs by restarting its nodes".into());
        let (running, file) = (self.groups.lock().await, self.file.clone().ok_or_else(refusal)?);
        let catalog = self.catalog.clone();
        let load = move || Deployment::load(&file, &catalog).inspect(Deployment::log_warnings);
        let compiled = tokio::task::spawn_blocking(load).await;
        let groups = compiled.map_err(|error| Error::Refused(error.to_string()))??.groups;
        if !groups.iter().map(Group::membership).eq(running.iter().map(Group::membership)) {
            return Err(Error::Refused(
                "the list of agents has changed, which needs a restart".into(),
            ));
        }
        let reloads = groups.iter().map(|it| agents.reload(&it.name, &it.program, GOAL_DEADLINE));
        join_all(reloads).await.into_iter().collect()
    }
}
