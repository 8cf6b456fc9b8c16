//! The closer look at an agent that the service takes.

use serde::Serialize;
use utoipa::ToSchema;

use super::{AgentHandle, Error};
use crate::agent::Agent;

/// An agent at a glance.
#[derive(Serialize, ToSchema)]
pub struct Summary {
    name: String,
    /// The name of its group.
    kind: String,
    /// The `agent` label of its metrics: its own name, or that of a large group.
    pub label: String,
    /// Whether its program has `learn` plans or thresholds.
    learns: bool,
    /// How many beliefs it has, percepts included.
    beliefs: usize,
    intentions: usize,
    /// Messages and requests that it has yet to take in.
    waiting: usize,
}

impl AgentHandle {
    pub(crate) async fn summary(&self) -> Result<Summary, Error> {
        self.visit(|resident| {
            let (agent, host) = (&resident.agent, &resident.host);
            Summary {
                name: host.mailbox.name.to_string(),
                kind: host.kind.name.to_string(),
                label: host.meters.kind().map(|meters| meters.label.clone()).unwrap_or_default(),
                learns: host.kind.learns,
                beliefs: agent.some_beliefs(0, 0).1,
                intentions: agent.intention_count(),
                waiting: agent.backlog(),
            }
        })
        .await
    }

    /// Runs `look` on the agent's thread, between two of its slices.
    pub(crate) async fn inspect<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Agent) -> T + Send + 'static,
    ) -> Result<T, Error> {
        self.visit(|resident| look(&resident.agent)).await
    }
}
