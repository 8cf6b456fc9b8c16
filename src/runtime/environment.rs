//! The interface between agents and the world that they act in.

use std::pin::Pin;

use crate::agent::Outcome;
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

    /// Starts an action for an agent. It must not block: slow work belongs in the future.
    ///
    /// On success, give the action back, with any unbound argument filled in.
    fn act(&self, agent: &str, action: Term) -> ActionFuture;
}

impl<E: Environment + ?Sized> Environment for std::sync::Arc<E> {
    fn offers(&self, name: &str, arity: usize) -> bool {
        E::offers(self, name, arity)
    }

    fn act(&self, agent: &str, action: Term) -> ActionFuture {
        E::act(self, agent, action)
    }
}
