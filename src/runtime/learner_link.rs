//! An agent's end of the conversation with its learner.

use std::collections::VecDeque;
use std::sync::Arc;

use actix::{Actor, Addr, Context};

use super::learner_actor::{Learn, LearnerActor, Visit};
use super::mailbox::Mailbox;
use super::metrics::KindMeters;
use super::system::{Kind, System};
use crate::agent::{Program, Tries};
use crate::learning::Trace;

/// How many episodes an agent may have on their way to a late learner. Later ones are not learnt.
const MAX_UNANSWERED: usize = 1_024;

pub(super) struct LearnerLink {
    address: Addr<LearnerActor>,
    pub agent: Arc<Mailbox>,
    meters: Option<Arc<KindMeters>>,
    /// For each request that has yet to be answered, the tries whose results its answer will show.
    unanswered: VecDeque<Tries>,
    answers: u64,
    /// The number of the answer to the agent's own last request.
    pub answers_due: u64,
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
            unanswered: VecDeque::new(),
            answers: 0,
            answers_due: 0,
        };
        link.ask(&kind.program);
        link
    }

    /// Asks for the current thresholds and model.
    pub fn ask(&mut self, program: &Program) {
        self.ask_thresholds(program);
        self.answers_due = self.request(None, Tries::new());
    }

    /// Has the learner do something, after all the episodes that it has been sent.
    pub fn visit(
        &self,
        visit: impl FnOnce(&mut LearnerActor, &mut Context<LearnerActor>) + Send + 'static,
    ) {
        self.address.do_send(Visit::new(visit));
    }

    /// Sends an episode. If it has a record in the store, that goes when the learner is next saved.
    pub fn teach(&mut self, trace: Trace, tries: Tries, record: Option<u64>) {
        if !self.make_room() {
            return;
        }
        let Some(number) = record else {
            self.answers_due = self.request(Some(trace), tries);
            return;
        };
        let agent = self.agent.name.clone();
        self.visit(move |learner, context| {
            learner.with_next_save.episode(agent.as_str(), number, None);
            learner.learn(trace, context);
        });
        self.answers_due = self.request(None, tries);
    }

    /// Passes on an episode that another node has run, and counted.
    #[cfg(feature = "cli")]
    pub fn overhear(&mut self, trace: Trace) {
        if self.make_room() {
            self.visit(move |learner, context| learner.absorb(&trace, context));
            self.request(None, Tries::new());
        }
    }

    /// Asks for a model, and gives the number that the answer will have.
    fn request(&mut self, trace: Option<Trace>, tries: Tries) -> u64 {
        self.unanswered.push_back(tries);
        self.address.do_send(Learn(trace, self.agent.clone()));
        self.answers + self.unanswered.len() as u64
    }

    fn make_room(&mut self) -> bool {
        let has_room = self.unanswered.len() < MAX_UNANSWERED;
        self.meters.iter().filter(|_| !has_room).for_each(|meters| meters.traces_dropped.inc());
        has_room
    }

    /// Whether episodes that can wait may be sent, and still leave room for those that cannot.
    pub fn has_spare_room(&self) -> bool {
        self.unanswered.len() < MAX_UNANSWERED / 4
    }

    /// Notes an answer. Gives its number, and whether the learner has now caught up.
    pub fn answered(&mut self) -> (u64, bool) {
        self.answers += u64::from(self.unanswered.pop_front().is_some());
        (self.answers, self.unanswered.is_empty())
    }
}
