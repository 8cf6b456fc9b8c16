//! Taking in inputs, in order and no faster than the agent can deal with them.

mod mail;
mod percepts;
mod thresholds;

use std::collections::VecDeque;

pub use self::mail::with_sender;
pub use self::percepts::{PerceptTables, as_percept};

use crate::agent::beliefs::Belief;
use crate::agent::interface::{Failure, GoalEvent, Host, Input, ReplyTo};
use crate::agent::state::MentalState;
use crate::language::Library;

use crate::term::{Term, symbol};

/// With more intentions than this ready to run, each has a turn before the next request is taken.
const BUSY_INTENTIONS: usize = 64;

#[derive(Debug, Default)]
pub struct Inputs {
    pub arrived: VecDeque<Input>,
    /// Requests that were passed over, so that outcomes behind them could be taken.
    held: VecDeque<Input>,
    /// How many turns must pass before the next request is taken.
    pub turns_before_request: usize,
}

impl Inputs {
    #[inline]
    pub fn len(&self) -> usize {
        self.arrived.len() + self.held.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Input> {
        self.held.iter().chain(&self.arrived)
    }
}

impl MentalState {
    fn is_blocked(&self) -> bool {
        self.agenda.is_locked() || self.agenda.is_full()
    }

    /// Whether there is an input that [`MentalState::admit`] would come to without anything else happening.
    pub fn can_admit(&self) -> bool {
        !self.inputs.arrived.is_empty() || !(self.inputs.held.is_empty() || self.is_blocked())
    }

    /// Takes inputs in order, up to and including one request. That waits until the events before it
    /// have plans, so a busy agent leaves mail in its inbox, which slows its senders down.
    pub fn admit(&mut self, library: &Library, host: &mut dyn Host) {
        // The usual case: one input for an idle agent.
        if self.inputs.held.is_empty()
            && self.agenda.is_quiet()
            && !self.agenda.is_full()
            && self.inputs.arrived.len() == 1
            && let Some(input) = self.inputs.arrived.pop_front()
        {
            return self.take_in(library, host, input);
        }
        let blocked = self.is_blocked();
        let mut due =
            !blocked && (self.inputs.turns_before_request == 0 || self.agenda.queued() == (0, 0));
        loop {
            let held = if blocked { None } else { self.inputs.held.front() };
            let is_request = held.or(self.inputs.arrived.front()).is_some_and(Input::is_request);
            let queue =
                if held.is_some() { &mut self.inputs.held } else { &mut self.inputs.arrived };
            let Some(input) = queue.pop_front_if(|_| !is_request || due || blocked) else { return };
            if is_request && blocked {
                self.inputs.held.push_back(input);
                continue;
            }
            self.take_in(library, host, input);
            due &= !is_request;
        }
    }

    #[inline]
    fn take_in(&mut self, library: &Library, host: &mut dyn Host, input: Input) {
        let is_request = input.is_request();
        match input {
            Input::Message(message) => self.receive(library, host, message),
            _ => self.carry_out(library, host, input),
        }
        if is_request {
            let (events, ready) = self.agenda.queued();
            self.inputs.turns_before_request =
                2 * (events + if ready > BUSY_INTENTIONS { ready } else { 0 });
        }
    }

    #[inline(never)]
    fn carry_out(&mut self, library: &Library, host: &mut dyn Host, input: Input) {
        let not_a_literal = |term: &Term| {
            Failure::named(symbol!("wrong_arguments"), format!("`{term}` is not a literal"))
        };
        match input {
            Input::Message(message) => self.receive(library, host, message),
            Input::Percepts(percepts) => self.perceive(library, host, percepts),
            Input::Thresholds(values) => self.set_thresholds(library, host, values),
            Input::Outcome(ticket, event) => self.wake(ticket, event),
            Input::Goal(goal, token) => match Belief::of(library, &goal) {
                Some((predicate, Belief { arguments, annotations, .. })) => {
                    let goal =
                        GoalEvent::new(predicate, &arguments, annotations, ReplyTo::Host(token));
                    self.post_goal(library, host, goal);
                }
                None => host.answer(token, Err(not_a_literal(&goal))),
            },
            Input::Believe(literal, token) => {
                let (earlier, _) = self.agenda.queued();
                let added = Belief::of(library, &literal)
                    .map(|(predicate, fact)| self.believe(library, host, predicate, fact));
                self.agenda.mark_reactions(earlier);
                host.answer(
                    token,
                    added.map(|()| literal.clone()).ok_or_else(|| not_a_literal(&literal)),
                );
            }
            Input::Forget(pattern, token) => {
                let (earlier, _) = self.agenda.queued();
                let count = self.abolish(library, host, &pattern, None);
                self.agenda.mark_reactions(earlier);
                host.answer(token, Ok(count.into()));
            }
        }
    }
}
