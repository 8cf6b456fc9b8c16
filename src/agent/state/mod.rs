//! An agent's mental state, and the changes to it that several parts of the engine make.

mod extras;
mod goal_states;
mod lifecycle;
mod model_wait;
mod revision;
mod sweep;
mod waking;

use rand::SeedableRng;

pub use self::extras::Verdict;
pub use self::goal_states::Progress;
pub use self::lifecycle::{dropped, too_many_intentions};
pub use self::model_wait::ModelQueue;

use self::extras::Extras;
use crate::agent::beliefs::Beliefs;
use crate::agent::goals::Goals;
use crate::agent::inputs::{Inputs, PerceptTables};
use crate::agent::intentions::{Agenda, Waiting};
use crate::agent::machine::{Chooser, Edit, Solver, Step};
use crate::agent::program::Program;
use crate::learning::Random;
use crate::term::Symbol;

/// Running totals, for metrics.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// Goals that went on to another option after a failure.
    pub retries: u64,
    /// Failures that a `-!g` plan took up.
    pub handlers: u64,
    /// Events dropped because the agent had too many intentions.
    pub events_lost: u64,
}

/// All of an agent but its plans.
pub struct MentalState {
    pub name: Symbol,
    pub beliefs: Beliefs,
    pub percepts: PerceptTables,
    pub agenda: Agenda,
    pub waiting: Waiting,
    pub inputs: Inputs,
    pub solver: Solver,
    pub step: Step,
    pub seed: u64,
    /// These two are large, and most agents never need them.
    pub random: Option<Box<Random>>,
    pub chooser: Option<Box<Chooser>>,
    /// Only if its program declares any.
    pub goals: Option<Box<Goals>>,
    pub edit: Option<Edit>,
    pub extras: Option<Box<Extras>>,
    pub counts: Counts,
    /// Whether a subgoal may skip the queue when that is empty; see `machine::subgoals`.
    pub allows_short_cut: bool,
}

impl MentalState {
    pub fn new(name: Symbol, program: &Program, seed: u64) -> Self {
        Self {
            name,
            beliefs: program.beliefs.clone(),
            percepts: PerceptTables::default(),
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
            allows_short_cut: true,
        }
    }

    /// The stream that `.random` draws from. The policy has its own.
    pub fn random(&mut self) -> &mut Random {
        self.random.get_or_insert_with(|| Box::new(Random::seed_from_u64(self.seed)))
    }
}
