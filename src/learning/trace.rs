//! Options, choices and execution traces: all that a learner ever sees of an agent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Price;
use super::search::TOLERANCE;
use crate::term::Term;

/// A greater cost counts as this much, so that sums and means stay finite.
const MAX_COST: f64 = 1e30;

/// How many earlier choices give features to a later one.
pub const PREDECESSORS: usize = 3;

/// A plan's identity: the stable hash of its label, goal and features' names, or else of its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PlanId(pub u64);

/// What a learner is told about a `learn` plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanProfile {
    /// The plan's identity.
    pub id: PlanId,
    /// Its label.
    pub name: String,
    /// The goal that it is for, as `functor/arity`.
    pub goal: String,
    /// The names of the goal's arguments, then of the variables that the context binds.
    pub features: Vec<String>,
    /// How many of the features are arguments. They have the same values in all of a goal's options.
    pub arity: usize,
    /// Whether it is a `commit` plan.
    pub commit: bool,
    /// The indices of the features that `ignore` keeps from the learner.
    #[serde(skip)]
    pub ignored: Vec<usize>,
}

/// The values of a plan's features. An unbound variable is a missing value.
pub type Values = SmallVec<[Term; 6]>;

/// An option: a plan with one binding of its context.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// The plan.
    pub plan: Arc<PlanProfile>,
    /// The world, as the plan sees it: one value for each of [`PlanProfile::features`].
    pub values: Values,
    /// What its plan's `failure_cost` comes to, if it has one.
    pub failure_cost: Option<f64>,
}

impl Candidate {
    /// An option with no failure cost.
    pub fn new(plan: Arc<PlanProfile>, values: Values) -> Self {
        Self { plan, values, failure_cost: None }
    }
}

/// One resolved goal: G\[P : w\] in the paper.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The applicable options that had not been tried for this goal, in source order.
    pub options: Arc<[Candidate]>,
    /// The index of the option taken.
    pub chosen: usize,
    /// The earlier choice in the trace whose plan this goal serves; the first choice has none.
    pub parent: Option<usize>,
    /// Whether look-ahead came to it from the choice before, with no effect in between.
    pub foreseen: bool,
    /// The plan's own outcome; `None` while it runs, and for good if it was cut off.
    pub succeeded: Option<bool>,
    /// Whether it failed because an action was unavailable or in doubt.
    pub unanswered: bool,
    /// Whether it failed in a way that could lead to another option, for its goal or one above. A
    /// time-out never counts as such, since the wait is a harm even where it costs nothing.
    pub retriable: bool,
    /// The costs that are put down to it: see [`charge`].
    pub cost: f64,
    /// What the model made of each option, if it looked ahead.
    pub prices: Option<Arc<[Price]>>,
}

/// Why an option was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// There was no other.
    Only,
    /// The most was expected of it.
    Best,
    /// More was expected of this other option.
    Exploring(usize),
    /// Others were ranked the same.
    Tie,
    /// Another was ranked higher, but the path below that one was worse or a dead end.
    LookAhead,
}

impl Choice {
    /// A first choice that has yet to end.
    pub fn new(options: Arc<[Candidate]>, chosen: usize) -> Self {
        Self {
            options,
            chosen,
            parent: None,
            foreseen: false,
            succeeded: None,
            unanswered: false,
            retriable: false,
            cost: 0.0,
            prices: None,
        }
    }

    /// The option taken.
    pub fn taken(&self) -> &Candidate {
        &self.options[self.chosen]
    }

    /// Why it was taken, if its options were priced.
    pub fn basis(&self) -> Option<Basis> {
        let prices = self.prices.as_deref()?;
        let (own, margin) =
            (&prices[self.chosen], TOLERANCE * prices[self.chosen].objective.unit());
        let others = || prices.iter().enumerate().filter(|&(index, _)| index != self.chosen);
        let expected = |price: &Price| price.objective.loss(price.expected);
        let Some((best, rival)) = others().min_by(|a, b| expected(a.1).total_cmp(&expected(b.1)))
        else {
            return Some(Basis::Only);
        };
        Some(if others().any(|(_, other)| other.rank() < own.rank()) {
            Basis::LookAhead
        } else if expected(rival) < expected(own) - margin {
            Basis::Exploring(best)
        } else if expected(rival) <= expected(own) + margin {
            Basis::Tie
        } else {
            Basis::Best
        })
    }
}

/// Adds a cost that the plan of the choice at `payer` has paid.
///
/// Any earlier choice may have caused it, so it goes to the latest, whose features include those of
/// the few before. If the payer's path is longer than that or recursive, the payer keeps the cost.
/// A payer with other options always keeps a small share, so that it explores them.
pub fn charge(choices: &mut [Choice], payer: usize, amount: f64) {
    let recurs = |choice: &Choice| choice.taken().plan.goal == choices[payer].taken().plan.goal;
    let mut path = choices[payer + 1..].iter().take_while(|it| it.foreseen).enumerate();
    let kept = if path.any(|(below, it)| below == PREDECESSORS || recurs(it)) {
        amount
    } else if choices[payer].options.len() > 1 {
        amount / 8.0
    } else {
        0.0
    };
    for (index, amount) in [(payer, kept), (choices.len() - 1, amount - kept)] {
        choices[index].cost = (choices[index].cost + amount).clamp(-MAX_COST, MAX_COST);
    }
}

/// One episode: the run of an outermost learning plan.
#[derive(Clone, Debug)]
pub struct Trace {
    /// The choices in the order in which they were made. The first is the outermost plan's.
    pub choices: Vec<Choice>,
}

impl Trace {
    /// The episode's outcome.
    pub fn succeeded(&self) -> bool {
        self.choices.first().is_some_and(|choice| choice.succeeded == Some(true))
    }

    /// Whether every action in it was answered.
    pub fn is_answered(&self) -> bool {
        !self.choices.iter().any(|choice| choice.unanswered)
    }

    /// What the episode costs if it fails: the failure cost of its first option that has one.
    pub fn failure_cost(&self) -> Option<f64> {
        self.choices.iter().find_map(|choice| Some(choice.taken().failure_cost?.min(MAX_COST)))
    }

    /// All that `.cost` added.
    pub fn spent(&self) -> f64 {
        self.choices.iter().map(|choice| choice.cost).sum()
    }

    /// All that it cost, with its failure cost if it failed. `None` if it has no failure cost.
    pub fn cost(&self) -> Option<f64> {
        Some(self.spent() + self.failure_cost()? * f64::from(!self.succeeded()))
    }
}

/// A choice about to be made.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    /// The episode's choices so far.
    pub earlier: &'a [Choice],
    /// Which of them this goal serves.
    pub parent: Option<usize>,
    /// The options; never empty.
    pub options: &'a [Candidate],
}
