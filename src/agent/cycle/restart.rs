//! Carrying an agent's beliefs over: to a store, from one, or to the agent that takes its place.

use super::Agent;
use crate::agent::beliefs::{BeliefChange, StoredPredicate};
use crate::agent::inputs::as_percept;
use crate::agent::intentions::Waiting;
use crate::agent::interface::{Host, Input, ReplyTo, Token};
use crate::agent::program::Program;

impl Agent {
    /// Gives a new agent its stored beliefs, and has it note its changes from now on.
    pub fn restore(&mut self, stored_predicates: Vec<StoredPredicate>) {
        self.state.beliefs.restore(&self.library, stored_predicates, true);
    }

    /// Has a new agent number its waits from here, so that answers from before a restart wake nothing.
    pub fn number_waits_from(&mut self, serial: u32) {
        self.state.waiting = Waiting::new(serial);
    }

    /// Whether its beliefs differ from those that were last taken for the store.
    #[inline]
    pub fn has_unsaved(&self) -> bool {
        self.state.beliefs.has_unsaved()
    }

    pub fn take_unsaved(&mut self, take: impl FnMut(&str, BeliefChange)) {
        self.state.beliefs.take_unsaved(&self.library, take);
    }

    /// The host's requests that it has not begun on.
    pub fn unstarted(&self) -> impl Iterator<Item = Token> {
        self.state.inputs.iter().filter_map(|input| match input {
            Input::Goal(_, token) | Input::Believe(_, token) | Input::Forget(_, token) => {
                Some(*token)
            }
            _ => None,
        })
    }

    /// Whether a plan is still running for a belief that the host added or removed.
    pub fn is_reacting(&self) -> bool {
        let mut intentions = self.unfinished.as_deref().into_iter().chain(self.state.agenda.iter());
        intentions.any(|intention| matches!(intention.reply_to, ReplyTo::Reaction))
    }

    /// Drops all intentions, and tells whoever waits for them.
    pub fn abandon(&mut self, host: &mut dyn Host) {
        self.unfinished.take().into_iter().for_each(|intention| self.state.agenda.put(intention));
        let intentions: Vec<_> = self.state.agenda.iter().map(|intention| intention.id).collect();
        intentions.into_iter().for_each(|id| self.state.drop_intention(host, id));
    }

    /// A new agent that runs `program`, with the beliefs, percepts and unread inputs of this one,
    /// which ran `previous`. Only terms are carried over, since a panic cannot corrupt them.
    pub fn successor(&mut self, previous: &Program, program: &Program, stored: bool) -> Self {
        let (old, library) = (&mut self.state, &*program.library);
        let mut agent = Self::new(old.name.clone(), program, old.seed);
        let new = &mut agent.state;
        new.beliefs.restore(
            library,
            old.beliefs.stored_predicates(&self.library, &previous.beliefs),
            stored,
        );
        new.percepts = std::mem::take(&mut old.percepts);
        for (predicate, fact) in new.percepts.iter().filter_map(|it| as_percept(library, &it)) {
            new.beliefs.add(predicate, fact, true);
        }
        (new.waiting, new.counts, new.random) =
            (old.waiting.successor(), old.counts, old.random.take());
        new.inputs = std::mem::take(&mut old.inputs);
        agent
    }
}
