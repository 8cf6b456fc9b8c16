//! From the learner to its record.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{
    AdaptiveRecord, CategoryRecord, CauseRecord, ColumnRecord, GoalRecord, LeafRecord, ModelRecord,
    PlanRecord, RelationRecord, RowRecord, StatsRecord, ValueRecord,
};
use crate::learning::adaptive::catalog::{Column, Entry, Origin, plan_code};
use crate::learning::adaptive::causes::{Hypothesis, STRENGTHS};
use crate::learning::adaptive::code::{Code, Relation, Test};
use crate::learning::adaptive::goal::{GoalModel, Scope, Stage};
use crate::learning::adaptive::rate::Rate;
use crate::learning::adaptive::table::Leaf;
use crate::learning::adaptive::window::Record;
use crate::learning::adaptive::{Adaptive, PlanStats};
use crate::learning::record::ProfileRecord;

/// Numbers the categories as it meets them.
#[derive(Default)]
pub(super) struct Writer {
    pub categories: IndexSet<Code, FxBuildHasher>,
}

impl Writer {
    #[inline]
    pub fn value(&mut self, code: Code) -> ValueRecord {
        match code.as_number() {
            None if code == Code::MISSING => ValueRecord::Missing,
            None => ValueRecord::Category(self.categories.insert_full(code).0),
            Some(number) if f64::from(number as i32) == number => ValueRecord::Whole(number as i32),
            Some(number) => match (number * 1e3 + 0.5_f64.copysign(number)) as i32 {
                digits if f64::from(digits) / 1e3 == number => ValueRecord::Thousandths(digits),
                _ => ValueRecord::Number(number),
            },
        }
    }

    pub fn values(&mut self, codes: &[Code]) -> Vec<ValueRecord> {
        codes.iter().map(|&code| self.value(code)).collect()
    }

    fn model(&mut self, model: &GoalModel) -> ModelRecord {
        let GoalModel { window, table, .. } = model;
        let weights = |rate: &Rate| rate.weights().map(|(_, weight)| weight).collect();
        let leaf = |leaf: &Leaf| LeafRecord {
            partition: leaf.partition,
            path: self.values(&leaf.path),
            rate: weights(&leaf.rate),
            weights: table.partitions.iter().copied().zip(leaf.weights.iter().copied()).collect(),
            successes: leaf.successes,
            failures: leaf.failures,
            cost: leaf.cost,
            since: leaf.since,
            used: leaf.used,
            last_failed: leaf.last_failed,
        };
        let leaves = table.leaves.values().map(|it| &**it).map(leaf).collect();
        let splits = table.splits.iter().map(|it| (it.column, it.cut.map(|cut| self.value(cut))));
        ModelRecord {
            splits: splits.collect(),
            rows: rows(&window.records),
            values: window.columns.iter().map(|codes| self.values(codes)).collect(),
            dropped: window.dropped,
            changes: model.changes.clone(),
            merits: model.merits.clone(),
            splits_on_trial: table.splits.len() - table.full.count_ones() as usize,
            prior: weights(&table.prior),
            leaves,
            outcomes: model.outcomes,
            lead: model.lead,
            outcomes_since_lead: if model.is_regression_close() {
                0
            } else {
                model.outcomes - model.led
            },
            root: model.root,
            is_chosen: model.is_chosen,
            rival_plans: self.values(&model.rival_plans),
            cause_shapes: model.cause_shapes.clone(),
            noise: model.noise,
            has_failed: model.has_failed,
            failure_cost: model.failure_cost,
            spent: model.spent,
        }
    }

    /// `slots` has the bit of each open case.
    fn cause(&mut self, cause: &Hypothesis, slots: &[usize]) -> CauseRecord {
        let test = |test: &Test| (test.column, relation(test.relation), self.value(test.value()));
        let odds = STRENGTHS.iter().zip(cause.odds());
        CauseRecord {
            goal: cause.scope.goal,
            is_later: cause.scope.stage == Stage::Later,
            condition: cause.condition.iter().map(test).collect(),
            odds: odds.map(|(&strength, odds)| (strength as f32, odds as f32)).collect(),
            ended: cause.ended,
            cases: (0..slots.len()).filter(|&case| cause.cases >> slots[case] & 1 == 1).collect(),
            successes: cause.successes,
            failures: cause.failures,
            since: cause.since,
            last_failure: cause.last_failure,
            frequency: cause.frequency,
            belief: cause.belief,
            strength: cause.strength,
            plans: self.values(&cause.plans),
            proven: cause.proven,
        }
    }
}

pub(super) fn rows(records: &[Record]) -> Vec<RowRecord> {
    let (mut episode, mut outcome) = (0, 0);
    let row = |record: &Record| {
        let Record {
            failed, usual, hazard, is_probe, is_own, is_final, cost, episode_cost, ..
        } = *record;
        let episodes = record.episode - std::mem::replace(&mut episode, record.episode);
        let outcomes = record.outcome - std::mem::replace(&mut outcome, record.outcome);
        RowRecord {
            episodes,
            outcomes,
            failed,
            usual,
            hazard,
            is_probe,
            is_own,
            is_final,
            cost,
            episode_cost,
        }
    };
    records.iter().map(row).collect()
}

fn relation(relation: Relation) -> RelationRecord {
    match relation {
        Relation::Is => RelationRecord::Is,
        Relation::IsNot => RelationRecord::IsNot,
        Relation::AtLeast => RelationRecord::AtLeast,
        Relation::AtMost => RelationRecord::AtMost,
        Relation::Holds => RelationRecord::Holds,
        Relation::Lacks => RelationRecord::Lacks,
    }
}

fn column(column: &Column) -> Option<(ColumnRecord, bool)> {
    let origin = match column.origin.clone() {
        Origin::Plan => return None,
        Origin::Argument(index) => ColumnRecord::Argument(index),
        Origin::Variable(name) => ColumnRecord::Variable(name),
        Origin::Earlier { goal, back, variable } => {
            ColumnRecord::Earlier { goal, back: back as u8, variable }
        }
        Origin::Indexed { list, counter, first } => {
            ColumnRecord::Indexed { list, counter, first: first as u8 }
        }
        Origin::Element { of, .. } => ColumnRecord::Element(of),
    };
    Some((origin, column.is_list))
}

impl Adaptive {
    pub fn record(&self) -> AdaptiveRecord {
        let mut writer = Writer::default();
        let goals = self.catalog.schemas.iter().enumerate().map(|(goal, schema)| GoalRecord {
            name: schema.goal.clone(),
            columns: schema.columns.iter().filter_map(column).collect(),
            identity: schema.identity[1..].to_vec(),
            models: Scope::of(goal).map(|scope| writer.model(&self.models[scope.index()])),
        });
        let goals = goals.collect();
        let open = self.causes.open_cases().map(|(slot, it)| (slot, (it.outcome, it.leak)));
        let (slots, cases): (Vec<_>, _) = open.unzip();
        let causes = self.causes.all.iter().map(|cause| writer.cause(cause, &slots)).collect();
        let plans = self.catalog.plans.keys().chain(self.history.present.keys());
        let plans: FxHashMap<Code, u64> = plans.map(|&id| (plan_code(id), id.0)).collect();
        let category = |code: &Code| match plans.get(code) {
            Some(&id) => CategoryRecord::Plan(id),
            None => CategoryRecord::Term(code.0, self.names.0.get(code).cloned()),
        };
        let standing =
            |&PlanStats { confidence, changes, noticed, runs, success, cost, .. }: &PlanStats| {
                StatsRecord { confidence, changes, noticed, runs, success, cost }
            };
        let plan = |Entry { profile, .. }: &Entry| PlanRecord {
            profile: ProfileRecord::of(profile),
            ignored: profile.ignored.clone(),
            standing: self.plan_stats.get(&profile.id).map(standing),
        };
        AdaptiveRecord {
            episodes: self.episode,
            outcomes: self.outcome,
            has_sequels: self.has_sequels,
            has_later_gains: self.has_later_gains,
            categories: writer.categories.iter().map(category).collect(),
            rates: Rate::default().weights().map(|(rate, _)| rate).collect(),
            plans: self.catalog.plans.values().map(plan).collect(),
            goals,
            cases,
            causes,
        }
    }
}
