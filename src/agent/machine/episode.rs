//! What a plan adds to the episode that it runs in: costs, and an outcome that comes later.
//!
//! A branch or a declared subgoal is an intention of its own, but is part of the episode of the
//! intention that waits for it.

use std::time::Duration;

use super::choice::MAX_CHOICES;
use super::{Flow, Machine};
use crate::agent::intentions::{Episode, Intention};
use crate::agent::interface::{Deferral, ReplyTo, Ticket};
use crate::learning::charge;

impl Episode {
    fn charge(&mut self, amount: f64) {
        if let Some(open) = self.open {
            charge(&mut self.choices, open, amount);
        }
    }
}

/// The ticket under which another intention waits for this one.
fn enclosing(intention: &Intention) -> Option<Ticket> {
    if let ReplyTo::Intention(ticket) = intention.reply_to { Some(ticket) } else { None }
}

impl Machine<'_> {
    /// Adds a cost to the episode. Look-ahead undoes it by discarding the choice that holds it, so it
    /// counts as an effect only when the episode is too long to record more choices.
    pub fn add_cost(&mut self, amount: f64) -> Flow {
        let add = |machine: &mut Self| {
            machine.intention.episode.charge(amount);
            if !machine.in_lookahead {
                machine.charge_enclosing(amount);
            }
            Flow::Next
        };
        let is_full = self.intention.episode.choices.len() >= MAX_CHOICES;
        if is_full { self.effect(add) } else { add(self) }
    }

    /// Adds to the episodes of the intentions that wait for this one.
    pub(super) fn charge_enclosing(&mut self, amount: f64) {
        let mut ticket = enclosing(self.intention).filter(|_| amount != 0.0);
        while let Some(waiter) = ticket.and_then(|ticket| self.state.waiter(ticket)) {
            waiter.episode.charge(amount);
            ticket = enclosing(waiter);
        }
    }

    /// Has the innermost episode stay open for feedback. Outside any, it does nothing.
    pub fn defer_outcome(&mut self, id: &str, deadline: Duration) -> Result<(), String> {
        let mut intention = &mut *self.intention;
        let choice = loop {
            if let Some(open) = intention.episode.open {
                break open;
            }
            let waiter = enclosing(intention).and_then(|ticket| self.state.waiter(ticket));
            let Some(waiter) = waiter else { return Ok(()) };
            intention = waiter;
        };
        let Episode { choices, deferral, .. } = &mut intention.episode;
        if let Some(earlier) = deferral
            && *earlier.id != *id
            && choices[earlier.choice].succeeded != Some(false)
        {
            return Err(format!("the episode's outcome is already deferred, as `{}`", earlier.id));
        }
        *deferral = None;
        *deferral = Some(Box::new(Deferral { id: self.host.defer(id, deadline), choice }));
        Ok(())
    }
}
