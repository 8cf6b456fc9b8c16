//! One agent: its beliefs, goals and intentions, and the machine that runs its plans.
//!
//! The caller hands it [`Input`]s and calls [`Agent::run`] for a slice of work. All that it does to
//! the world goes through the [`Host`].

mod actions;
mod agenda;
mod beliefs;
mod bindings;
mod census;
mod extras;
mod goals;
mod host;
mod inputs;
#[cfg(feature = "service")]
mod inspect;
mod intention;
mod lifecycle;
mod machine;
mod mail;
mod model_wait;
mod outcome;
mod percepts;
mod program;
mod revision;
mod succession;
mod sweep;
mod thresholds;
mod topics;
mod waiting;
mod watching;

use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;

#[cfg(feature = "service")]
pub(crate) use actions::episode_id;
pub use actions::reference;
pub(crate) use beliefs::{BeliefChange, Rank, Shelf, is_percept};
pub(crate) use extras::Verdict;
pub use goals::{GoalReport, GoalState};
pub(crate) use host::{
    Congestion, Deferral, FeedbackRefusal, Host, Input, Level, Listing, Message, Percepts, Request,
    Ticket, Token, Tries, Undelivered,
};
#[cfg(feature = "service")]
pub(crate) use inspect::{IntentionReport, PlanOutline};
pub use outcome::{ActionKind, Failure, Outcome};
pub use program::Program;
pub(crate) use program::TestPlan;

use self::agenda::Agenda;
use self::beliefs::{Belief, Beliefs};
use self::extras::Extras;
use self::goals::Goals;
use self::inputs::Inputs;
use self::intention::{Event, Intention, Origin, Resume};
use self::machine::{Chooser, Edit, Machine, Solver, Step, Stop};
use self::model_wait::ModelWait;
use self::percepts::Perceived;
use self::waiting::{Awaited, INTENTIONS, Wait, Waiting};
use crate::language::Library;
use crate::language::code::Trigger;
use crate::learning::{Model, Random};
use crate::term::{Symbol, Term};

/// What a turn costs beside its instructions, so that a slice of mere turns ends too.
const TURN_FUEL: u32 = 4;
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

/// Running totals, for metrics.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    /// Goals that went on to another option after a failure.
    pub retries: u64,
    /// Failures that a `-!g` plan took up.
    pub handlers: u64,
    /// Events dropped because the agent had too many intentions.
    pub events_lost: u64,
}

/// All of an agent but its plans.
struct Mind {
    name: Symbol,
    beliefs: Beliefs,
    percepts: Perceived,
    agenda: Agenda,
    waiting: Waiting,
    inputs: Inputs,
    solver: Solver,
    step: Step,
    seed: u64,
    /// These two are large, and most agents never need them.
    random: Option<Box<Random>>,
    chooser: Option<Box<Chooser>>,
    /// Only if its program declares any.
    goals: Option<Box<Goals>>,
    edit: Option<Edit>,
    extras: Option<Box<Extras>>,
    counts: Counts,
}

impl Mind {
    /// The stream that `.random` draws from. The policy has its own.
    fn random(&mut self) -> &mut Random {
        self.random.get_or_insert_with(|| Box::new(Random::seed_from_u64(self.seed)))
    }
}

pub(crate) struct Agent {
    library: Arc<Library>,
    mind: Mind,
    /// An intention that stopped in the middle of a turn. Nothing else may happen before it goes on.
    unfinished: Option<Box<Intention>>,
    started: bool,
}

impl Agent {
    pub fn new(name: Symbol, program: &Program, seed: u64) -> Self {
        let mind = Mind {
            name,
            beliefs: program.beliefs.clone(),
            percepts: Perceived::default(),
            agenda: Agenda::default(),
            waiting: Waiting::new((seed >> 33) as u32),
            inputs: Inputs::default(),
            solver: Solver::default(),
            step: Step::default(),
            seed,
            random: None,
            chooser: None,
            goals: Goals::of(&program.library),
            edit: None,
            extras: None,
            counts: Counts::default(),
        };
        Self { library: program.library.clone(), mind, unfinished: None, started: false }
    }

    #[inline]
    pub fn deliver(&mut self, input: Input) {
        let arrived = &mut self.mind.inputs.arrived;
        if arrived.capacity() == 0 {
            arrived.reserve_exact(1);
        }
        arrived.push_back(input);
    }

    /// How many inputs it has yet to take in.
    pub fn backlog(&self) -> usize {
        self.mind.inputs.len()
    }

    /// Whether its last slice ended in a step so long that even overtime left it half done. Its
    /// beliefs must not be stored until a later slice has ended the step.
    #[inline]
    pub fn is_mid_step(&self) -> bool {
        self.mind.step.has_effect
    }

    pub fn belief_count(&self) -> usize {
        self.mind.beliefs.fact_count()
    }

    pub fn intention_count(&self) -> usize {
        self.mind.agenda.len()
    }

    /// Whether a plan or a goal still waits for an action that is in doubt, so that it is worth
    /// sending again. If none does, the doubt is final.
    pub fn awaits(&mut self, ticket: Ticket) -> bool {
        let is_awaited = self.mind.waiter(ticket).is_some() || self.mind.decides_restart(ticket);
        if !is_awaited {
            self.mind.end_effect(ticket, true);
        }
        is_awaited
    }

    pub fn counts(&self) -> Counts {
        self.mind.counts
    }

    /// What it has asserted, and how it has failed, since this was last called.
    pub fn take_verdict(&mut self) -> Verdict {
        self.mind
            .extras
            .as_mut()
            .map(|extras| std::mem::take(&mut extras.verdict))
            .unwrap_or_default()
    }

    /// Takes the learner's answer with this number, and lets the choices that waited for it go on.
    pub fn learnt(&mut self, model: Arc<dyn Model>, answers: u64, caught_up: bool) {
        self.mind.take_model(model, answers, caught_up);
    }

    /// Its facts, percepts included, with their annotations.
    pub fn beliefs(&self) -> impl Iterator<Item = Term> {
        let facts = self.mind.beliefs.facts_after(0);
        facts.map(|(predicate, fact)| fact.literal(&self.library, predicate))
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
        if !self.started && has_thresholds() && self.mind.chooser.is_none() {
            self.mind.await_model(host, None);
        }
        self.mind.expire_model_waits(host);
        if self.mind.is_stalled() {
            return Status::Idle(self.mind.model_deadline());
        }
        if !std::mem::replace(&mut self.started, true) {
            self.start(host);
        }
        // Even in the middle of a turn, for a steady loop can end every slice there.
        if self.mind.waiting.next_deadline().is_some() {
            self.mind.expire_deadlines(host.now());
        }
        if self.library.watches_sleep && self.unfinished.is_none() && self.mind.is_roused() {
            self.mind.set_asleep(&self.library, host, false);
        }
        while *fuel > 0 {
            *fuel = fuel.saturating_sub(TURN_FUEL);
            let Some(mut intention) = self.unfinished.take().or_else(|| self.next_turn(host))
            else {
                let model_deadline = self.mind.model_deadline();
                if !(self.mind.can_admit()
                    || self.library.watches_sleep
                        && model_deadline.is_none()
                        && self.mind.set_asleep(&self.library, host, true))
                {
                    return Status::Idle(
                        self.mind.waiting.next_deadline().into_iter().chain(model_deadline).min(),
                    );
                }
                continue;
            };
            let rechecked = if let Resume::Recheck(wait) = &intention.resume {
                Some(wait.ticket)
            } else {
                None
            };
            let stop = Machine::run(&self.library, &mut self.mind, &mut intention, host, fuel);
            // A formula that is still false has changed nothing for the others.
            if self.mind.waiting.interest & INTENTIONS != 0
                && intention.wait.as_ref().is_none_or(|wait| Some(wait.ticket) != rechecked)
            {
                self.mind.recheck_formulas(INTENTIONS, &[]);
            }
            match stop {
                Stop::Yield => {
                    if intention.model_wait == ModelWait::Waiting && *fuel > FUEL_WHILE_WAITING {
                        *withheld =
                            std::mem::replace(fuel, FUEL_WHILE_WAITING) - FUEL_WHILE_WAITING;
                    }
                    self.mind.agenda.put(intention);
                }
                Stop::Achieved | Stop::Failed
                    if self.mind.goal_type(&self.library, intention.id).is_some() =>
                {
                    self.mind.end_attempt(&self.library, host, intention, stop)
                }
                Stop::Achieved => self.mind.conclude(host, intention, None),
                Stop::Failed => {
                    let fault = intention.fault.as_ref();
                    let failure = fault.map_or_else(lifecycle::dropped, |it| it.failure.clone());
                    self.mind.conclude(host, intention, Some(failure));
                }
                Stop::Edit => self.apply_edit(host, intention),
                Stop::Fork => {
                    self.mind.agenda.put(intention);
                    self.unfinished = self.mind.extras().next_branch.take();
                }
                Stop::Pause => self.unfinished = Some(intention),
                Stop::Stall => {
                    self.unfinished = Some(intention);
                    return Status::Idle(self.mind.model_deadline());
                }
            }
        }
        Status::Busy
    }

    /// Posts the events of the initial beliefs, last first as Jason does, and then the initial goals.
    fn start(&mut self, host: &mut dyn Host) {
        let library = &*self.library;
        let wanted = |id| self.mind.beliefs.raises_events(library, id);
        if library.predicates().any(|(id, _)| wanted(id)) {
            let facts = library.beliefs.iter().rev().filter(|belief| !belief.is_rule);
            let facts = facts.filter_map(|fact| Belief::of(library, &fact.literal));
            for (predicate, content) in facts.filter(|(id, _)| wanted(*id)).collect::<Vec<_>>() {
                self.mind.post(
                    library,
                    host,
                    Event { trigger: Trigger::BeliefAdded, predicate, content },
                    Origin::Own,
                );
            }
        }
        self.mind.beliefs.started(library);
        self.mind.start_thresholds(library, host);
        for (predicate, content) in
            library.goals.iter().filter_map(|goal| Belief::of(library, goal))
        {
            self.mind.post(
                library,
                host,
                Event { trigger: Trigger::Achieve, predicate, content },
                Origin::Own,
            );
        }
        self.mind.inputs.patience = 2 * self.mind.agenda.len();
    }

    #[inline]
    fn next_turn(&mut self, host: &mut dyn Host) -> Option<Box<Intention>> {
        self.mind.inputs.patience = self.mind.inputs.patience.saturating_sub(1);
        if self.mind.inputs.len() > 0 {
            self.mind.admit(&self.library, host);
        }
        if self.mind.goals.is_some() {
            return self.mind.next_deliberated(&self.library, host);
        }
        self.mind.agenda.next()
    }

    /// Changes the agent's own copy of its plans. The machine cannot, while it runs their code.
    fn apply_edit(&mut self, host: &mut dyn Host, mut intention: Box<Intention>) {
        let library = Arc::make_mut(&mut self.library);
        let edited =
            self.mind.edit.take().map_or(Ok(()), |edit| edit(library, &mut self.mind, host));
        let outcome = edited.map(|()| Term::Nil);
        self.mind.beliefs.follow(library);
        self.mind.sweep(library, &intention);
        self.mind.waiting.widen();
        let wait = Wait::new(self.mind.waiting.ticket(intention.id), Awaited::Time);
        intention.resume = Resume::Wake(Box::new(wait), Box::new(outcome));
        self.unfinished = Some(intention);
    }
}
