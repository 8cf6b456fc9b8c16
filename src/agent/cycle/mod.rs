//! The reasoning cycle: an [`Agent`] takes in inputs and gives its intentions turns, a slice at a time.

#[cfg(feature = "service")]
mod inspect;
mod restart;

use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "service")]
pub use inspect::{IntentionReport, PlanOutline};

use crate::agent::beliefs::{Belief, INTENTIONS};
use crate::agent::goals::{GoalReport, GoalState};
use crate::agent::intentions::{Intention, ModelWait, Resume};
use crate::agent::interface::{Event, Host, Input, Ticket};
use crate::agent::machine::{Machine, Stop};
use crate::agent::program::Program;
use crate::agent::state::{Counts, MentalState, Verdict, dropped};
use crate::language::Library;
use crate::language::code::{PredicateId, Trigger};
use crate::learning::Model;
use crate::term::{Symbol, Term};

/// What a turn costs beside its instructions, so that a slice ends even if its turns run none.
pub const TURN_FUEL: u32 = 4;
/// A slice goes on for this long once a choice waits, since the learner may need the same thread.
const FUEL_WHILE_WAITING: u32 = 1_024;

/// Why [`Agent::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    /// The slice is used up, and there is more to do.
    Busy,
    /// It has nothing to do until an input or a model comes, or this deadline.
    Idle(Option<Duration>),
}

pub(crate) struct Agent {
    library: Arc<Library>,
    pub(super) state: MentalState,
    /// An intention that stopped in the middle of a turn. Nothing else may happen before it goes on.
    unfinished: Option<Box<Intention>>,
    started: bool,
}

impl Agent {
    pub fn new(name: Symbol, program: &Program, seed: u64) -> Self {
        let state = MentalState::new(name, program, seed);
        Self { library: program.library.clone(), state, unfinished: None, started: false }
    }

    #[inline]
    pub fn deliver(&mut self, input: Input) {
        let arrived = &mut self.state.inputs.arrived;
        if arrived.capacity() == 0 {
            arrived.reserve_exact(1);
        }
        arrived.push_back(input);
    }

    /// How many inputs it has yet to take in.
    pub fn backlog(&self) -> usize {
        self.state.inputs.len()
    }

    /// Whether its last slice ended in a step so long that even overtime left it half done. Its
    /// beliefs must not be stored until a later slice has ended the step.
    #[inline]
    pub fn is_mid_step(&self) -> bool {
        self.state.step.has_effect
    }

    pub fn belief_count(&self) -> usize {
        self.state.beliefs.fact_count()
    }

    pub fn intention_count(&self) -> usize {
        self.state.agenda.len()
    }

    /// Whether a plan or a goal still waits for an action that is in doubt, so that it is worth
    /// sending again. If none does, the doubt is final.
    pub fn awaits(&mut self, ticket: Ticket) -> bool {
        let is_awaited = self.state.waiter(ticket).is_some() || self.state.decides_restart(ticket);
        if !is_awaited {
            self.state.end_effect(ticket, true);
        }
        is_awaited
    }

    pub fn counts(&self) -> Counts {
        self.state.counts
    }

    /// What it has asserted, and how it has failed, since this was last called.
    pub fn take_verdict(&mut self) -> Verdict {
        self.state
            .extras
            .as_mut()
            .map(|extras| std::mem::take(&mut extras.verdict))
            .unwrap_or_default()
    }

    /// Takes the learner's answer with this number, and lets the choices that waited for it go on.
    pub fn learnt(&mut self, model: Arc<dyn Model>, answers: u64, caught_up: bool) {
        self.state.take_model(model, answers, caught_up);
    }

    /// Its facts, percepts included, with their annotations.
    pub fn beliefs(&self) -> impl Iterator<Item = Term> {
        let facts = self.state.beliefs.facts_after(0);
        facts.map(|(predicate, fact)| fact.literal(&self.library, predicate))
    }

    /// Its declared goals, oldest first.
    pub fn goals(&self) -> Vec<GoalReport> {
        self.state.goal_reports(&self.library)
    }

    /// The names of the goal types that its program declares.
    pub fn goal_types(&self) -> impl Iterator<Item = &Symbol> {
        let predicates = self.library.declarations.goals.keys();
        predicates.map(|&id| &self.library.predicate(PredicateId(id)).functor)
    }

    /// The state of each declared goal, with its type's place among [`Agent::goal_types`].
    pub fn goal_states(&self) -> impl Iterator<Item = (usize, GoalState)> {
        self.state.goal_states()
    }

    /// Runs for about `fuel` instructions, and leaves in it what was not used.
    pub fn run(&mut self, host: &mut dyn Host, fuel: &mut u32) -> Status {
        let mut withheld = 0;
        let status = self.take_turns(host, fuel, &mut withheld);
        *fuel += withheld;
        status
    }

    #[inline]
    fn take_turns(&mut self, host: &mut dyn Host, fuel: &mut u32, withheld: &mut u32) -> Status {
        let has_thresholds = || !self.library.declarations.thresholds.is_empty();
        if !self.started && has_thresholds() && self.state.chooser.is_none() {
            self.state.await_model(host, None);
        }
        self.state.expire_model_waits(host);
        if self.state.is_stalled() {
            return Status::Idle(self.state.model_deadline());
        }
        if !std::mem::replace(&mut self.started, true) {
            self.start(host);
        }
        // Also in the middle of a turn, since a long loop may end every slice there.
        if self.state.waiting.next_deadline().is_some() {
            self.state.expire_deadlines(host.now());
        }
        if self.library.watches_sleep && self.unfinished.is_none() && self.state.has_work() {
            self.state.set_asleep(&self.library, host, false);
        }
        while *fuel > 0 {
            *fuel = fuel.saturating_sub(TURN_FUEL);
            let Some(mut intention) = self.unfinished.take().or_else(|| self.next_turn(host))
            else {
                let model_deadline = self.state.model_deadline();
                if !(self.state.can_admit()
                    || self.library.watches_sleep
                        && model_deadline.is_none()
                        && self.state.set_asleep(&self.library, host, true))
                {
                    return Status::Idle(
                        self.state.waiting.next_deadline().into_iter().chain(model_deadline).min(),
                    );
                }
                continue;
            };
            let rechecked = if let Resume::Recheck(wait) = &intention.resume {
                Some(wait.ticket)
            } else {
                None
            };
            let stop = Machine::run(&self.library, &mut self.state, &mut intention, host, fuel);

            // A formula that is still false has changed nothing for the others.
            if self.state.waiting.interest & INTENTIONS != 0
                && stop != Stop::Dispatch
                && intention.wait.as_ref().is_none_or(|wait| Some(wait.ticket) != rechecked)
            {
                self.state.recheck_formulas(INTENTIONS, &[]);
            }
            match stop {
                Stop::Yield => {
                    if intention.model_wait == ModelWait::Waiting && *fuel > FUEL_WHILE_WAITING {
                        *withheld =
                            std::mem::replace(fuel, FUEL_WHILE_WAITING) - FUEL_WHILE_WAITING;
                    }
                    self.state.agenda.put(intention);
                }
                Stop::Achieved | Stop::Failed
                    if self.state.goal_type(&self.library, intention.id).is_some() =>
                {
                    self.state.end_attempt(&self.library, host, intention, stop)
                }
                Stop::Achieved => self.state.end_intention(host, intention, None),
                Stop::Failed => {
                    let exception = intention.exception.as_ref();
                    let failure = exception.map_or_else(dropped, |it| it.failure.clone());
                    self.state.end_intention(host, intention, Some(failure));
                }
                Stop::Edit => self.apply_edit(host, intention),
                Stop::Fork => {
                    self.state.agenda.put(intention);
                    self.unfinished = self.state.extras().next_branch.take();
                }
                Stop::Pause | Stop::Dispatch => self.unfinished = Some(intention),
                Stop::Stall => {
                    self.unfinished = Some(intention);
                    return Status::Idle(self.state.model_deadline());
                }
            }
        }
        Status::Busy
    }

    /// Posts the events of the initial beliefs, last first as Jason does, and then the initial goals.
    fn start(&mut self, host: &mut dyn Host) {
        let library = &*self.library;
        let wanted = |id| self.state.beliefs.raises_events(library, id);
        if library.predicates().any(|(id, _)| wanted(id)) {
            let facts = library.beliefs.iter().rev().filter(|belief| !belief.is_rule);
            let facts = facts.filter_map(|fact| Belief::of(library, &fact.literal));
            for (predicate, content) in facts.filter(|(id, _)| wanted(*id)).collect::<Vec<_>>() {
                self.state.post(
                    library,
                    host,
                    Event { trigger: Trigger::BeliefAdded, predicate, content },
                );
            }
        }
        self.state.beliefs.started(library);
        self.state.start_thresholds(library, host);
        for (predicate, content) in
            library.goals.iter().filter_map(|goal| Belief::of(library, goal))
        {
            self.state.post(library, host, Event { trigger: Trigger::Achieve, predicate, content });
        }
        self.state.inputs.turns_before_request = 2 * self.state.agenda.len();
    }

    #[inline]
    fn next_turn(&mut self, host: &mut dyn Host) -> Option<Box<Intention>> {
        self.state.inputs.turns_before_request =
            self.state.inputs.turns_before_request.saturating_sub(1);
        if self.state.inputs.len() > 0 {
            self.state.admit(&self.library, host);
        }
        if self.state.goals.is_some() {
            return self.state.next_deliberated(&self.library, host);
        }
        self.state.agenda.next()
    }

    /// Changes the agent's own copy of its plans. The machine cannot, while it runs their code.
    fn apply_edit(&mut self, host: &mut dyn Host, mut intention: Box<Intention>) {
        let library = Arc::make_mut(&mut self.library);
        let edited =
            self.state.edit.take().map_or(Ok(()), |edit| edit(library, &mut self.state, host));
        let outcome = edited.map(|()| Term::Nil);
        self.state.beliefs.follow(library);
        self.state.sweep(library, &intention);
        self.state.waiting.widen();
        intention.resume = Resume::Outcome(None, Box::new(outcome.into()));
        self.unfinished = Some(intention);
    }
}
