//! What an agent's actor does with each of its messages.

use tokio::time::sleep;

use super::AgentState;
use super::host::Caller;
use crate::agent::{FeedbackRefusal, Input, Token};
use crate::learning::LateOutcome;
use crate::runtime::Error;
use crate::runtime::learner::Origin;
use crate::runtime::messages::{
    Command, Done, Fault, LearnerQuery, Message, Query, Reply, Request, Summary, answer, refuse,
};
use crate::term::Term;

impl AgentState {
    pub(super) fn receive(&mut self, message: Message) {
        if let Some(drain) = &mut self.drain
            && matches!(message, Message::Request(Request::Achieve(..) | Request::Post(..)))
        {
            return drain.held.push(message);
        }
        self.counted_inputs += usize::from(message.is_input());
        match message {
            Message::Input(input) => self.agent.deliver(input),
            Message::Request(request) => self.request(request),
            Message::Query(query) => self.query(query),
            Message::Command(command, done) => self.command(command, done),
            Message::Model(model) => {
                self.host.count_restored_tries(&*model);
                let (answers, caught_up) = self.host.learner().answered();
                self.agent.learnt(model, answers, caught_up);
            }
            Message::Stored(stored) => self.stored(*stored),
        }
    }

    fn request(&mut self, request: Request) {
        let mut token = |caller| self.host.callers.insert(caller) as Token;
        self.agent.deliver(match request {
            Request::Achieve(goal, reply) => Input::Goal(goal, token(Caller::Goal(reply))),
            Request::Believe(belief, reply) => Input::Believe(belief, token(Caller::Change(reply))),
            Request::Forget(pattern, reply) => Input::Forget(pattern, token(Caller::Change(reply))),
            Request::Post(goal, key, reply) => return self.host.post(goal, key, reply),
        });
    }

    fn query(&mut self, query: Query) {
        let Self { agent, host, .. } = self;
        match query {
            Query::Summary(reply) => answer(reply, self.summary()),
            Query::IntentionCount(reply) => answer(reply, agent.intention_count()),
            Query::Beliefs(reply) => answer(reply, agent.beliefs().collect()),
            Query::Goals(reply) => answer(reply, agent.goals()),
            #[cfg(feature = "service")]
            Query::SomeBeliefs(offset, limit, reply) => {
                answer(reply, agent.some_beliefs(offset, limit));
            }
            #[cfg(feature = "service")]
            Query::SomeIntentions(offset, limit, reply) => {
                answer(reply, (agent.some_intentions(offset, limit), agent.intention_count()));
            }
            #[cfg(feature = "service")]
            Query::Outline(reply) => answer(reply, agent.outline()),
            Query::Status { id, wait, reply } => {
                host.persistence().journal.look_up(&id, wait, reply);
            }
            Query::Feedback(id, late, reply) => self.feedback(id, late, reply),
            Query::Verdict(reply) => answer(reply, agent.take_verdict()),
            Query::Learner(LearnerQuery::Reset(label, reply)) => {
                let kind = host.kind.clone();
                if kind.program.profiles().all(|plan| plan.name != label) {
                    return refuse(reply, Error::NoSuchPlan(label));
                }
                host.learner().query(LearnerQuery::Reset(label, reply));
                host.learner().refresh(&kind.program);
            }
            Query::Learner(query) => match &host.learner {
                Some(learner) => learner.query(query),
                None => query.answer_without_learner(Ok(())),
            },
        }
    }

    fn summary(&self) -> Summary {
        let Self { agent, host, .. } = self;
        Summary {
            name: host.inbox.name.to_string(),
            kind: host.kind.name.to_string(),
            label: host.meters.kind().map(|meters| meters.label.clone()).unwrap_or_default(),
            learns: host.kind.learns,
            beliefs: agent.belief_count(),
            intentions: agent.intention_count(),
            waiting: agent.backlog(),
        }
    }

    fn feedback(&mut self, id: String, late: LateOutcome, reply: Reply<Term>) {
        match self.host.take_feedback(&id, late) {
            Ok(()) => self.host.answer_when_durable(reply, Term::Nil),
            Err(FeedbackRefusal::Unknown) => refuse(reply, Error::NoSuchEpisode(id)),
            Err(FeedbackRefusal::Closed(why)) => refuse(reply, Error::EpisodeClosed { id, why }),
        }
    }

    fn command(&mut self, command: Command, done: Done) {
        match command {
            Command::Save => {
                if self.has_ended() {
                    self.host.dismiss_callers();
                }
                self.save();
            }
            Command::Drain(deadline, then) => self.begin_drain(deadline, then, done),
            Command::Interrupt => self.interrupt(),
            Command::Kill => {
                self.interrupt();
                self.killed = true;
            }
            Command::ForgetGoal(sequence) => self.host.forget_goal(sequence),
            Command::Learn(trace) => {
                self.host.learner().teach(*trace, Default::default(), Origin::Remote);
            }
            Command::Inject(Fault::AgentPanic) => Fault::panic(),
            Command::Inject(Fault::AgentStall(time)) => self.pause_until(sleep(time).deadline()),
            Command::Inject(Fault::Block(time)) => std::thread::sleep(time),
            Command::Inject(fault @ (Fault::LearnerPanic | Fault::LearnerStall(_))) => {
                self.host.learner.iter().for_each(|learner| learner.inject(fault));
            }
        }
    }
}
