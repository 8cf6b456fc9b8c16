//! For a runtime that holds only some of a cluster's agents: its ties to the rest.

use super::system::System;
use crate::agent::{Congestion, Input, Request, Undelivered};
use crate::learning::Trace;
use crate::term::Symbol;

/// The rest of the cluster, as one runtime sees it.
pub(crate) trait Remote: Send + Sync {
    /// How many runtimes the cluster's agents are divided among.
    fn shards(&self) -> usize;

    /// Whether this agent is one of the runtime's own.
    fn is_here(&self, agent: &Symbol) -> bool;

    /// The names of all agents, unless they are all here.
    fn everyone(&self) -> Option<&[Symbol]>;

    /// Higher than that of any runtime that held these agents before.
    fn fence(&self) -> u64;

    /// Whether the lease on these agents still runs.
    fn may_act(&self) -> bool;

    fn send(&self, to: &Symbol, input: Input) -> Result<Congestion, Undelivered>;

    /// Tells the other copies of a group's learner of an episode.
    fn teach(&self, group: &Symbol, trace: &Trace);
}

impl System {
    /// Always, on a lone node.
    pub fn may_act(&self) -> bool {
        self.options.remote.as_ref().is_none_or(|remote| remote.may_act())
    }

    /// Refuses what would silently reach only this part of a cluster.
    pub fn permit(&self, request: &Request) -> Result<(), String> {
        use Request::{Clone, Create, Directory, Kill, Stop};
        let is_local = matches!(
            request,
            Create { .. } | Clone(..) | Kill { .. } | Directory(..) | Stop { .. }
        );
        if is_local && self.options.remote.as_ref().is_some_and(|it| it.everyone().is_some()) {
            return Err("in a cluster this needs --together".into());
        }
        Ok(())
    }
}

#[cfg(feature = "service")]
impl super::World {
    pub(crate) fn roll_call(&self) -> std::sync::Arc<super::population::RollCall> {
        self.system.roll_call()
    }

    /// Whether no other node can have taken these agents over.
    pub(crate) fn may_act(&self) -> bool {
        self.system.may_act()
    }

    /// What a world outside can tell these agents from their earlier owners by; 0 on a lone node.
    pub(crate) fn fence(&self) -> u64 {
        self.system.options.remote.as_ref().map_or(0, |remote| remote.fence())
    }
}

#[cfg(feature = "cli")]
impl super::Builder {
    pub(crate) fn remote(mut self, remote: std::sync::Arc<dyn Remote>) -> Self {
        self.options.remote = Some(remote);
        self
    }
}

#[cfg(feature = "cli")]
impl super::World {
    /// Puts an input from another node in an inbox.
    pub(crate) fn deliver(&self, to: &Symbol, input: Input) -> Result<Congestion, Undelivered> {
        let mailbox = self.system.directory.get(to).ok_or(Undelivered::NoSuchAgent)?;
        mailbox.send(super::mailbox::Letter::Input(input))
    }

    /// Has an agent's learner learn from an episode that ran on another node.
    pub(crate) fn overhear(&self, agent: &Symbol, trace: Trace) {
        if let Some(mailbox) = self.system.directory.get(agent) {
            mailbox.visit(|resident| resident.host.learner().overhear(trace));
        }
    }

    /// Waits until no posted goal is running, or until the deadline.
    pub(crate) async fn settle(&self, deadline: std::time::Duration) {
        self.system.at_each(&self.system.names(), Some(deadline), |_| {}).await;
    }
}
