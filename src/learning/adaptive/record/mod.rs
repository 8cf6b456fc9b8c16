//! The adaptive learner as it is stored, in version 2.
//!
//! It holds experience and conclusions, in terms that do not depend on the learner's constants.
//! Regressions are trained again from the windows, and what only schedules work is left out.

mod format1;
mod imputation;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::format1::Format1Adaptive;
use super::Adaptive;
use crate::learning::history::{PlanHistory, Successors};
use crate::learning::record::ProfileRecord;
use crate::learning::{PlanId, PlanProfile};

#[derive(Serialize, Deserialize)]
pub struct AdaptiveRecord {
    episodes: u64,
    outcomes: u64,
    has_sequels: bool,
    has_later_gains: bool,
    categories: Vec<CategoryRecord>,
    /// The failure rates that each [`RateRecord`] gives weights to.
    rates: Vec<f32>,
    plans: Vec<PlanRecord>,
    goals: Vec<GoalRecord>,
    /// The failures whose cause is not settled: each one's outcome, and its chance with no cause.
    cases: Vec<(u64, f32)>,
    causes: Vec<CauseRecord>,
}

type RateRecord = Vec<f32>;

#[derive(Clone, Copy, Serialize, Deserialize)]
enum ValueRecord {
    Missing,
    /// An index into the categories.
    Category(usize),
    Whole(i32),
    Thousandths(i32),
    Number(f64),
}

#[derive(Serialize, Deserialize)]
enum CategoryRecord {
    Plan(u64),
    /// The code of a term, and its text.
    Term(u64, Option<String>),
}

#[derive(Serialize, Deserialize)]
struct PlanRecord {
    profile: ProfileRecord,
    ignored: Vec<usize>,
    standing: Option<StatsRecord>,
}

#[derive(Default, Serialize, Deserialize)]
struct StatsRecord {
    confidence: f32,
    changes: u64,
    noticed: u64,
    runs: u64,
    success: f32,
    cost: Option<f32>,
}

#[derive(Serialize, Deserialize)]
struct GoalRecord {
    name: String,
    /// The columns after the plan's, each with whether it holds lists.
    columns: Vec<(ColumnRecord, bool)>,
    /// The columns, beside the plan's, that tell options apart.
    identity: Vec<usize>,
    /// For the first effect, and for the rest of the episode.
    models: [ModelRecord; 2],
}

#[derive(Clone, Serialize, Deserialize)]
enum ColumnRecord {
    Argument(usize),
    Variable(String),
    Earlier {
        goal: usize,
        back: u8,
        variable: Option<String>,
    },
    /// The next element of this column.
    Element(usize),
    Indexed {
        list: usize,
        counter: usize,
        first: u8,
    },
}

#[derive(Default, Serialize, Deserialize)]
struct ModelRecord {
    /// The window, oldest row first; its values by column; and how many rows it has dropped.
    rows: Vec<RowRecord>,
    values: Vec<Vec<ValueRecord>>,
    dropped: u64,
    /// The onsets of changes.
    changes: Vec<u64>,
    /// Each split's column and cut, and the evidence that those columns have had.
    splits: Vec<(usize, Option<ValueRecord>)>,
    merits: Vec<(usize, f32)>,
    /// How many of the splits, at the end, are only on trial.
    splits_on_trial: usize,
    prior: RateRecord,
    leaves: Vec<LeafRecord>,
    outcomes: u64,
    /// How far the regression leads the table, and the outcomes since it last did.
    lead: f32,
    outcomes_since_lead: u64,
    root: usize,
    is_chosen: bool,
    rival_plans: Vec<ValueRecord>,
    cause_shapes: Vec<u64>,
    noise: f32,
    has_failed: bool,
    failure_cost: Option<f32>,
    spent: f32,
}

#[derive(Default, Serialize, Deserialize)]
struct RowRecord {
    /// How many episodes and outcomes it comes after the row before.
    episodes: u64,
    outcomes: u64,
    failed: bool,
    usual: f32,
    hazard: f32,
    is_probe: bool,
    is_own: bool,
    is_final: bool,
    cost: Option<f32>,
    episode_cost: Option<f32>,
}

#[derive(Default, Serialize, Deserialize)]
struct LeafRecord {
    /// The splits on its path, one bit for each.
    partition: u16,
    path: Vec<ValueRecord>,
    rate: RateRecord,
    /// In an option's root, the chance of each partition.
    weights: Vec<(u16, f32)>,
    successes: u64,
    failures: u64,
    cost: Option<f32>,
    since: u64,
    used: u64,
    last_failed: bool,
}

#[derive(Serialize, Deserialize)]
struct CauseRecord {
    goal: usize,
    is_later: bool,
    condition: Vec<(usize, RelationRecord, ValueRecord)>,
    /// Strengths, each with the odds that it is a cause of that strength.
    odds: Vec<(f32, f32)>,
    ended: f32,
    /// Indices into the cases.
    cases: Vec<usize>,
    successes: u64,
    failures: u64,
    since: u64,
    last_failure: u64,
    frequency: f32,
    belief: f32,
    strength: f32,
    plans: Vec<ValueRecord>,
    proven: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum RelationRecord {
    Is,
    IsNot,
    AtLeast,
    AtMost,
    Holds,
    Lacks,
}

impl Adaptive {
    /// The plans that it knows something of.
    pub fn profiles(&self) -> impl Iterator<Item = &Arc<PlanProfile>> {
        self.catalog.plans.values().map(|entry| &entry.profile)
    }

    /// Adopts a new history, and moves what was learnt under each id to its successor.
    pub fn reassign(&mut self, history: PlanHistory, successors: &Successors) {
        self.history = history;
        let renamed = |id: u64| successors.get(&PlanId(id)).map_or(id, |plan| plan.id.0);
        if self.catalog.plans.keys().any(|id| renamed(id.0) != id.0) {
            // A record names each plan in only two places.
            let mut record = self.record();
            record.plans.iter_mut().for_each(|plan| plan.profile.id = renamed(plan.profile.id));
            for category in &mut record.categories {
                if let CategoryRecord::Plan(id) = category {
                    *id = renamed(*id);
                }
            }
            let restored =
                record.restore(self.history.clone()).expect("it wrote the record itself");
            *self = Self { settings: self.settings, pending: self.pending.clone(), ..restored };
        }
        for plan in successors.values() {
            if let Some(entry) = Arc::make_mut(&mut self.catalog).plans.get_mut(&plan.id) {
                entry.profile = plan.clone();
            }
        }
    }
}
