//! The interface between agents and the world that they act in.

use std::pin::Pin;

use crate::agent::{ActionKind, Outcome};
use crate::term::Term;

/// An action under way.
pub type ActionFuture = Pin<Box<dyn Future<Output = Outcome> + Send>>;

/// A world that agents act in.
///
/// It is made by the function given to [`Builder::environment`](super::Builder::environment), which
/// receives a [`World`](super::World) through which to send percepts and goals. Percepts sent
/// during an action reach the agent before the action's outcome does.
pub trait Environment: Send + Sync + 'static {
    /// Whether it has an action of this name, with so many arguments.
    fn offers(&self, name: &str, arity: usize) -> bool;

    /// Whether one of its actions is idempotent or read-only. By default, none is.
    fn kind(&self, _name: &str, _arity: usize) -> ActionKind {
        ActionKind::Ordinary
    }

    /// Starts an action for an agent. It must not block: slow work belongs in the future.
    ///
    /// On success, give the action back, with any unbound argument filled in. If it may have been
    /// done but you cannot tell, fail with [`Failure::in_doubt`](crate::Failure::in_doubt).
    fn act(&self, agent: &str, action: Term) -> ActionFuture;
}

impl<E: Environment + ?Sized> Environment for std::sync::Arc<E> {
    fn offers(&self, name: &str, arity: usize) -> bool {
        E::offers(self, name, arity)
    }

    fn kind(&self, name: &str, arity: usize) -> ActionKind {
        E::kind(self, name, arity)
    }

    fn act(&self, agent: &str, action: Term) -> ActionFuture {
        E::act(self, agent, action)
    }
}
