//! An agent's end of the conversation with its learner.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Address;
use super::actor::{LearnerMessage, Origin};
use crate::agent::{Program, Ticket, Tries};
use crate::learning::Trace;
use crate::learning::threshold::Feedback;
use crate::runtime::Error;
use crate::runtime::messages::{Fault, Inbox, LearnerQuery};
use crate::runtime::telemetry::GroupMeters;
use crate::term::Symbol;

/// How many episodes an agent may have on their way to a late learner. Later ones are not learnt.
const MAX_UNANSWERED: usize = 1_024;

pub struct LearnerLink {
    address: Address,
    agent: Arc<Inbox>,
    meters: Option<Arc<GroupMeters>>,
    /// For each request that has yet to be answered, the tries whose results its answer will show.
    unanswered: VecDeque<Tries>,
    answers: u64,
    /// The number of the answer to the agent's own last request.
    pub answers_due: u64,
}

impl LearnerLink {
    /// It asks at once for the thresholds and the model.
    pub fn new(
        address: Address,
        program: &Program,
        agent: Arc<Inbox>,
        meters: Option<Arc<GroupMeters>>,
    ) -> Self {
        let unanswered = VecDeque::new();
        let mut link = Self { address, agent, meters, unanswered, answers: 0, answers_due: 0 };
        link.refresh(program);
        link
    }

    fn send(&self, message: LearnerMessage) {
        self.address.actor.do_send(message);
    }

    /// Asks for the current thresholds and model.
    pub fn refresh(&mut self, program: &Program) {
        if !program.library.declarations.thresholds.is_empty() {
            self.send(LearnerMessage::SendThresholds(self.agent.clone()));
        }
        self.answers_due = self.request(None, Tries::new());
    }

    /// Has the learner go on with another program.
    pub fn reload(&mut self, program: &Program) {
        self.send(LearnerMessage::Reload(program.clone()));
        self.refresh(program);
    }

    /// Sends an episode, unless too many are on their way already.
    pub fn teach(&mut self, trace: Trace, tries: Tries, origin: Origin) {
        if self.unanswered.len() >= MAX_UNANSWERED {
            return self.meters.iter().for_each(|meters| meters.traces_dropped.inc());
        }
        let is_own = !matches!(origin, Origin::Remote);
        let answer = self.request(Some((trace, origin)), tries);
        if is_own {
            self.answers_due = answer;
        }
    }

    /// Asks for a model, and gives the number that the answer will have.
    fn request(&mut self, episode: Option<(Trace, Origin)>, tries: Tries) -> u64 {
        self.unanswered.push_back(tries);
        self.send(LearnerMessage::Learn(episode, self.agent.clone()));
        self.answers + self.unanswered.len() as u64
    }

    /// An intention waits for each of these, which bounds their number.
    pub fn reinforce(&self, threshold: Option<Symbol>, feedback: Feedback, ticket: Ticket) {
        let agent = self.agent.clone();
        self.send(LearnerMessage::Reinforce { threshold, feedback, ticket, agent });
    }

    pub fn query(&self, query: LearnerQuery) {
        match self.address.queries.clone().try_acquire_owned() {
            Ok(permit) => self.send(LearnerMessage::Query(query, permit)),
            Err(_) => {
                query.answer_without_learner(Err(Error::Overloaded(self.agent.name.to_string())))
            }
        }
    }

    pub fn inject(&self, fault: Fault) {
        self.send(LearnerMessage::Inject(fault));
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
