//! An agent's end of the conversation with its learner.

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, Context};
use tokio::time::Instant;

use super::learner_actor::{Learn, LearnerActor, Visit};
use super::mailbox::Mailbox;
use super::metrics::KindMeters;
use super::system::{Kind, System};
use crate::agent::Program;
use crate::learning::{Model, Trace};

/// How many episodes an agent may have on their way to a late learner. Later ones are not learnt.
const MAX_UNANSWERED: usize = 1_024;

pub(super) struct LearnerLink {
    address: Addr<LearnerActor>,
    pub agent: Arc<Mailbox>,
    meters: Option<Arc<KindMeters>>,
    unanswered: usize,
    latest: Option<Arc<dyn Model>>,
    deadline: Option<Instant>,
    /// Once a deadline is missed, choices do not wait again until the learner has caught up.
    late: bool,
}

impl LearnerLink {
    /// Finds the agent's learner, or starts it on the current arbiter.
    pub fn connect(
        system: &Arc<System>,
        kind: &Kind,
        agent: &Arc<Mailbox>,
        meters: Option<Arc<KindMeters>>,
    ) -> Self {
        let name = kind.learner_of(&agent.name);
        let start = || LearnerActor::new(system, kind, name, meters.clone()).start();
        let address = system.learners.entry(name.clone()).or_insert_with(start).clone();
        let mut link = Self {
            address,
            agent: agent.clone(),
            meters,
            unanswered: 0,
            latest: None,
            deadline: None,
            late: false,
        };
        link.ask(&kind.program);
        link
    }

    /// Asks for the current thresholds and model.
    pub fn ask(&mut self, program: &Program) {
        self.ask_thresholds(program);
        self.unanswered += 1;
        self.address.do_send(Learn(None, self.agent.clone()));
    }

    /// Has the learner do something, after all the episodes that it has been sent.
    pub fn visit(
        &self,
        visit: impl FnOnce(&mut LearnerActor, &mut Context<LearnerActor>) + Send + 'static,
    ) {
        self.address.do_send(Visit::new(visit));
    }

    pub fn teach(&mut self, trace: Trace) {
        if self.make_room() {
            self.address.do_send(Learn(Some(trace), self.agent.clone()));
        }
    }

    /// Passes on an episode that another node has run, and counted.
    #[cfg(feature = "cli")]
    pub fn overhear(&mut self, trace: Trace) {
        if self.make_room() {
            self.visit(move |learner, context| learner.absorb(&trace, context));
            self.address.do_send(Learn(None, self.agent.clone()));
        }
    }

    fn make_room(&mut self) -> bool {
        if self.unanswered >= MAX_UNANSWERED {
            self.meters.iter().for_each(|meters| meters.traces_dropped.inc());
            return false;
        }
        self.unanswered += 1;
        true
    }

    /// Takes an answer, and gives its model if that reflects all of the agent's episodes.
    pub fn answered(&mut self, model: Arc<dyn Model>) -> Option<Arc<dyn Model>> {
        (self.unanswered, self.latest) = (self.unanswered.saturating_sub(1), Some(model));
        (self.unanswered == 0).then(|| {
            (self.deadline, self.late) = (None, false);
            self.latest()
        })?
    }

    /// The newest model that the agent has not been given yet.
    pub fn latest(&mut self) -> Option<Arc<dyn Model>> {
        self.latest.take()
    }

    pub fn deadline(&mut self, patience: Duration) -> Instant {
        *self.deadline.get_or_insert_with(|| Instant::now() + patience)
    }

    pub fn is_late(&self) -> bool {
        self.late
    }

    pub fn give_up(&mut self) {
        self.late = true;
        self.meters.iter().for_each(|meters| meters.learner_late.inc());
    }
}
