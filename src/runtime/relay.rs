//! For a world whose agents live in another process: what it tells them is passed on.

use tokio::sync::{mpsc, oneshot};

use super::host::Caller;
use super::mailbox::Letter;
use super::{Error, World};
use crate::agent::{Input, Percepts};
use crate::term::{Symbol, Term};

/// Something for the agent of this name.
pub(crate) enum Relayed {
    /// With `true`, these are all that it perceives.
    Percepts(Symbol, Vec<Term>, bool),
    Goal(Symbol, Term, oneshot::Sender<Result<Term, Error>>),
}

impl World {
    /// From now on, all that is sent through an agent's handle comes out here, in order.
    pub(crate) fn relay(&self) -> mpsc::UnboundedReceiver<Relayed> {
        let (relay, relayed) = mpsc::unbounded_channel();
        self.system.relay.get_or_init(|| relay);
        relayed
    }
}

pub(super) fn pass_on(
    relay: &mpsc::UnboundedSender<Relayed>,
    agent: Symbol,
    letter: Letter,
) -> Result<(), Error> {
    let relayed = match letter {
        Letter::Input(Input::Percepts(Percepts { current, replace_all, .. })) => {
            Relayed::Percepts(agent, current, replace_all)
        }
        Letter::Request(_, goal, Caller::Goal(reply)) => Relayed::Goal(agent, goal, reply),
        // The link carries nothing else, so there the agent is out of reach.
        _ => return Err(Error::NoSuchAgent(agent.to_string())),
    };
    relay.send(relayed).map_err(|_| Error::Stopped)
}
