//! The learner's side of thresholds: feedback in, values out.

use std::sync::Arc;

use actix::Addr;

use super::{LearnerActor, LearnerLink, Visit};
use crate::agent::{Failure, Input, Program, Ticket};
use crate::learning::threshold::{Feedback, ThresholdReport};
use crate::runtime::mailbox::{Letter, Mailbox};
use crate::term::{Symbol, Term, symbol};

/// Has the learner hold a program's thresholds, and tell the agent their values.
pub(super) fn declare(
    learner: &Addr<LearnerActor>,
    program: &Program,
    seed: u64,
    agent: &Arc<Mailbox>,
) {
    let (declarations, agent) = (program.library.declarations.clone(), agent.clone());
    if declarations.thresholds.is_empty() {
        return;
    }
    learner.do_send(Visit(Box::new(move |learner| {
        let declared = declarations.thresholds.iter().map(|(name, it)| (name.as_str(), *it));
        learner.thresholds.declare(declared, seed);
        learner.publish_thresholds(&learner.thresholds.reports(), &agent);
    })));
}

impl LearnerLink {
    /// The agent gets the values that result, and then an outcome under `ticket`.
    pub fn reinforce(&mut self, threshold: Option<Symbol>, feedback: Feedback, ticket: Ticket) {
        let agent = self.agent.clone();
        self.address.do_send(Visit(Box::new(move |learner| {
            let (name, before) =
                (threshold.as_ref().map(Symbol::as_str), learner.thresholds.reports());
            let outcome = learner.thresholds.reinforce(name, feedback).map(|()| Term::Nil);
            let outcome =
                outcome.map_err(|why| Failure::named(symbol!("ia_failed"), why.to_string()));
            learner.publish_thresholds(&before, &agent);
            let outcome = Input::Outcome { ticket, outcome: Box::new(outcome), committed: false };
            // The agent may have been killed meanwhile.
            let _ = agent.send(Letter::Input(outcome));
        })));
    }
}

impl LearnerActor {
    fn publish_thresholds(&self, before: &[ThresholdReport], agent: &Mailbox) {
        let now = self.thresholds.reports();
        self.meters.iter().for_each(|meters| meters.set_thresholds(before, &now));
        let values = now.iter().map(|it| (Symbol::intern(&it.name), it.value)).collect();
        let _ = agent.send(Letter::Input(Input::Thresholds(values)));
    }
}
