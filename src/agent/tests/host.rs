//! A [`Host`] that records what an agent does, with a clock that only the test moves.

use std::sync::Arc;
use std::time::Duration;

use crate::agent::*;
use crate::learning::{Knowledge, LateOutcome, Settings, Trace};
use crate::term::{Symbol, Term};

/// More than any of these tests uses, so that no slice ends for lack of it.
const AMPLE_FUEL: u32 = 50_000_000;

pub fn term(text: &str) -> Term {
    text.parse().unwrap()
}

pub struct FakeHost {
    program: Program,
    pub now: Duration,
    pub is_overdue: bool,
    /// A line for each call that the agent made.
    pub trace: Vec<String>,
    pub printed: Vec<String>,
    pub sent: Vec<(Symbol, Input)>,
    pub actions: Vec<(Term, Ticket)>,
    pub cancelled: Vec<Ticket>,
    pub answers: Vec<(Token, Outcome)>,
    pub episodes: Vec<Trace>,
}

impl Host for FakeHost {
    fn now(&self) -> Duration {
        self.now
    }

    fn is_overdue(&mut self) -> bool {
        self.is_overdue
    }

    fn program(&self) -> &Program {
        &self.program
    }

    fn print(&mut self, text: &str) {
        self.trace.push(format!("at {:?} print {text}", self.now));
        self.printed.push(text.into());
    }

    fn log(&mut self, level: Level, text: &str) {
        self.trace.push(format!("{level:?} {text}"));
    }

    fn send(&mut self, to: &Symbol, input: Input) -> Result<Congestion, Undelivered> {
        self.trace.push(format!("send {to} {input:?}"));
        self.sent.push((to.clone(), input));
        Ok(Congestion::Clear)
    }

    /// The action `look` is read-only.
    fn act(&mut self, action: Term, ticket: Ticket) -> Result<ActionKind, Failure> {
        self.trace.push(format!("act {action} {ticket:?}"));
        let only_reads = action.functor().is_some_and(|name| name.as_str() == "look");
        self.actions.push((action, ticket));
        Ok(if only_reads { ActionKind::ReadOnly } else { ActionKind::Ordinary })
    }

    fn cancel(&mut self, ticket: Ticket) {
        self.trace.push(format!("cancel {ticket:?}"));
        self.cancelled.push(ticket);
    }

    fn retrying(&mut self, since: Ticket) {
        self.trace.push(format!("retry {since:?}"));
    }

    fn request(&mut self, request: Request) -> Result<Term, String> {
        self.trace.push(format!("request {request:?}"));
        Ok(Term::Nil)
    }

    fn learn(&mut self, trace: Trace, _: Tries, _: Option<Deferral>) {
        let choices = trace.choices.iter().map(|it| (it.chosen, it.parent, it.succeeded));
        self.trace.push(format!("learn {:?}", Vec::from_iter(choices)));
        self.episodes.push(trace);
    }

    fn answers_due(&mut self) -> u64 {
        0
    }

    fn learner_is_late(&mut self) {
        self.trace.push("the learner is late".into());
    }

    fn defer(&mut self, id: &str, _: Duration) -> Arc<str> {
        id.into()
    }

    fn feedback(&mut self, _: &str, _: LateOutcome) -> Result<(), FeedbackRefusal> {
        Err(FeedbackRefusal::Unknown)
    }

    fn answer(&mut self, token: Token, outcome: Outcome) {
        self.trace.push(format!("answer {token} {outcome:?}"));
        self.answers.push((token, outcome));
    }

    fn goal_began(&mut self, index: u32, goal: &Symbol) {
        self.trace.push(format!("began {index} {goal}"));
    }

    fn goal_ended(&mut self, index: u32, achieved: bool) {
        self.trace.push(format!("ended {index} {achieved}"));
    }
}

/// An agent and its host.
pub struct Fixture {
    pub agent: Agent,
    pub host: FakeHost,
}

impl Fixture {
    pub fn new(name: &str, text: &str) -> Self {
        Self::of(name, Program::parse(text).unwrap())
    }

    pub fn of(name: &str, program: Program) -> Self {
        let mut agent = Agent::new(name.into(), &program, 1);
        if program.learns() {
            agent.learnt(Knowledge::new(&Settings::default()).learner().model(), 0, true);
        }
        let host = FakeHost {
            program,
            now: Duration::ZERO,
            is_overdue: false,
            trace: Vec::new(),
            printed: Vec::new(),
            sent: Vec::new(),
            actions: Vec::new(),
            cancelled: Vec::new(),
            answers: Vec::new(),
            episodes: Vec::new(),
        };
        Self { agent, host }
    }

    /// Runs until the agent is idle, and gives its next deadline.
    pub fn run(&mut self) -> Option<Duration> {
        match self.agent.run(&mut self.host, &mut { AMPLE_FUEL }) {
            Status::Idle(deadline) => deadline,
            Status::Busy => panic!("the program does not come to rest"),
        }
    }

    pub fn give(&mut self, input: Input) {
        self.agent.deliver(input);
        self.run();
    }

    pub fn achieve(&mut self, goal: &str) {
        self.give(Input::Goal(term(goal), 0));
    }

    /// Ends the action that was started last.
    pub fn end_action(&mut self, outcome: Outcome) {
        let (_, ticket) = *self.host.actions.last().unwrap();
        self.give(Input::outcome(ticket, outcome));
    }

    /// The one answer that the host has had since this was last called.
    pub fn answer(&mut self) -> Outcome {
        assert_eq!(self.host.answers.len(), 1, "{:#?}", self.host.trace);
        self.host.answers.remove(0).1
    }

    pub fn actions(&self) -> Vec<String> {
        self.host.actions.iter().map(|(action, _)| action.to_string()).collect()
    }

    /// Passes on the one input that it has sent, after a round trip through its stored form.
    pub fn pass_to(&mut self, other: &mut Self) {
        let [(to, input)] = &std::mem::take(&mut self.host.sent)[..] else {
            panic!("not one input")
        };
        assert_eq!(*to, other.agent.state.name);
        other.give(postcard::from_bytes(&postcard::to_stdvec(input).unwrap()).unwrap());
    }
}
