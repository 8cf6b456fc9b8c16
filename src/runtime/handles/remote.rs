//! For a runtime whose agents have counterparts in other processes.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use super::World;
use crate::agent::{Congestion, Failure, Input, Undelivered};
use crate::learning::Trace;
use crate::runtime::environments::Call;
use crate::runtime::messages::{AfterDrain, Command, Message, Names};
use crate::term::{Symbol, Term};

impl World {
    /// Whether no other node of a cluster can have taken these agents over. Check it before an
    /// effect that no action asked for. On a lone node it is always true.
    pub fn may_act(&self) -> bool {
        self.system.directory.may_act()
    }

    /// A number that is higher than that of any node that ran these agents before, by which a device
    /// can refuse the earlier one. On a lone node it is 0.
    pub fn fence(&self) -> u64 {
        self.system.directory.remote.as_ref().map_or(0, |remote| remote.fence())
    }

    pub(crate) fn everyone(&self) -> Arc<Names> {
        self.system.directory.everyone()
    }

    /// Puts an input from another node in an inbox.
    pub(crate) fn deliver(&self, to: &Symbol, input: Input) -> Result<Congestion, Undelivered> {
        self.system.directory.get(to).ok_or(Undelivered::NoSuchAgent)?.send(Message::Input(input))
    }

    /// Has an agent's learner learn from an episode that ran on another node, unless it is far behind.
    pub(crate) fn teach(&self, agent: &Symbol, trace: Trace) {
        if let Some(inbox) = self.system.directory.get(agent) {
            let _ = inbox.send(Message::Command(Command::Learn(Box::new(trace)), None));
        }
    }

    /// Waits until no posted goal is running, or until the deadline.
    pub(crate) async fn finish_goals(&self, deadline: Duration) {
        self.command_all(Command::Drain(deadline, AfterDrain::Resume)).await;
    }

    /// Finds the environment for an action of an agent in another process.
    pub(crate) fn call(&self, agent: &str, action: Term) -> Result<Call, Failure> {
        self.system.environments.call(&Symbol::new(agent), action, Default::default())
    }

    /// From now on, all that is sent through an agent's handle comes out here, in order.
    pub(crate) fn relay(&self) -> mpsc::UnboundedReceiver<(Symbol, Message)> {
        let (relay, relayed) = mpsc::unbounded_channel();
        self.system.directory.relay.get_or_init(|| relay);
        relayed
    }
}
