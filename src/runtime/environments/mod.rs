//! The interface between agents and the world that they act in.

mod calls;
mod functions;

use std::pin::Pin;
use std::time::Duration;

pub use self::calls::{ActionId, Call, Calls, Canceller, Environments};
pub use self::functions::{ActionResult, FromTerm, Handler, OneAction};
use crate::agent::{ActionKind, Outcome};
use crate::term::Term;

/// An action under way.
pub type ActionFuture = Pin<Box<dyn Future<Output = Outcome> + Send>>;

/// A world that agents act in.
///
/// It is made by the function given to [`Builder::environment`](crate::Builder::environment), which
/// receives a [`World`](crate::World) through which to send percepts and goals. Percepts sent
/// during an action reach the agent before the action's outcome does.
pub trait Environment: Send + Sync + 'static {
    /// Whether it has an action of this name, with so many arguments.
    fn offers(&self, name: &str, arity: usize) -> bool;

    /// Whether it takes this agent's actions. By default it takes those of all agents.
    fn serves(&self, _agent: &str) -> bool {
        true
    }

    /// How long one of its actions may take, if not the runtime's usual time.
    fn deadline(&self, _name: &str, _arity: usize) -> Option<Duration> {
        None
    }

    /// Whether one of its actions is idempotent or read-only. By default, none is.
    fn kind(&self, _name: &str, _arity: usize) -> ActionKind {
        ActionKind::Ordinary
    }

    /// Starts an action for an agent. It must not block: slow work belongs in the future.
    ///
    /// On success, give the action back, with any unbound argument filled in. If it may have been
    /// done but you cannot tell, fail with [`Failure::in_doubt`](crate::Failure::in_doubt).
    /// [`ActionId::current`] gives its id.
    fn act(&self, agent: &str, action: Term) -> ActionFuture;

    /// The agent has given up on an action that may still be under way, so stop it if you can.
    ///
    /// This is called at most once for an action: when its goal is dropped or interrupted, or when it
    /// ends in doubt, as at its deadline. Before the deadline, its future is still run to its end.
    fn cancel(&self, _id: ActionId) {}
}

impl<E: Environment + ?Sized> Environment for std::sync::Arc<E> {
    fn offers(&self, name: &str, arity: usize) -> bool {
        E::offers(self, name, arity)
    }

    fn serves(&self, agent: &str) -> bool {
        E::serves(self, agent)
    }

    fn deadline(&self, name: &str, arity: usize) -> Option<Duration> {
        E::deadline(self, name, arity)
    }

    fn cancel(&self, id: ActionId) {
        E::cancel(self, id);
    }

    fn kind(&self, name: &str, arity: usize) -> ActionKind {
        E::kind(self, name, arity)
    }

    fn act(&self, agent: &str, action: Term) -> ActionFuture {
        E::act(self, agent, action)
    }
}
