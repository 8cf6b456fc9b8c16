//! For a runtime that holds only some of a cluster's agents: its ties to the rest.

use crate::agent::{Congestion, Input, Undelivered};
use crate::learning::Trace;
use crate::term::Symbol;

/// The rest of the cluster, as one runtime sees it.
pub trait Remote: Send + Sync {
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
