//! The learner's side of thresholds: feedback in, values out.

use super::LearnerActor;
use crate::agent::{Failure, Input, Program, Ticket};
use crate::learning::threshold::{Feedback, ThresholdReport};
use crate::runtime::learner_link::LearnerLink;
use crate::runtime::mailbox::{Letter, Mailbox};
use crate::term::{Symbol, Term, symbol};

impl LearnerLink {
    /// Has the learner tell the agent the values of its program's thresholds.
    pub fn ask_thresholds(&self, program: &Program) {
        if !program.library.declarations.thresholds.is_empty() {
            let agent = self.agent.clone();
            self.visit(move |learner, _| {
                learner.publish_thresholds(&learner.thresholds.reports(), &agent);
            });
        }
    }

    /// The agent gets the values that result, and then an outcome under `ticket`.
    pub fn reinforce(&mut self, threshold: Option<Symbol>, feedback: Feedback, ticket: Ticket) {
        let agent = self.agent.clone();
        self.visit(move |learner, context| {
            let (name, before) =
                (threshold.as_ref().map(Symbol::as_str), learner.thresholds.reports());
            let outcome = learner.thresholds.reinforce(name, feedback).map(|()| Term::Nil);
            let outcome =
                outcome.map_err(|why| Failure::named(symbol!("ia_failed"), why.to_string()));
            learner.save_soon(context);
            learner.publish_thresholds(&before, &agent);
            let outcome = Input::outcome(ticket, outcome);
            // The agent may have been killed meanwhile.
            let _ = agent.send(Letter::Input(outcome));
        });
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
