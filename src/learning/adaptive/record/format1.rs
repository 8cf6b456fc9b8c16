//! The adaptive learner as format 1 stored it, and the way from there to a record of version 2.
//!
//! postcard names no fields, so the types here only have to keep their order.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::imputation::rebuild_table;
use super::read::relation;
use super::write::{Writer, rows};
use super::{
    AdaptiveRecord, CategoryRecord, CauseRecord, ColumnRecord, GoalRecord, LeafRecord, ModelRecord,
    PlanRecord, RelationRecord, StatsRecord,
};
use crate::learning::adaptive::Adaptive;
use crate::learning::adaptive::catalog::plan_code;
use crate::learning::adaptive::code::{Code, PLAN, Relation};
use crate::learning::adaptive::goal::average;
use crate::learning::adaptive::window::Record;
use crate::learning::record::{Format1History, ProfileRecord, count};
use crate::term::Term;

const RATES: [f32; 10] = [0.0002, 0.015, 0.05, 0.1, 0.17, 0.3, 0.5, 0.7, 0.88, 0.998];
const STRENGTHS: [f32; 4] = [0.999, 0.7, 0.4, 0.15];
/// A name of this length may have been cut short, and so no longer tells its value.
const MAX_NAME_CHARS: usize = 80;
/// Format 1 did not count how often a cause's condition had held, for each episode.
const ASSUMED_FREQUENCY: f32 = 0.05;
/// Outcomes are numbered from here on, which leaves numbers for the rows that stand for older ones.
const FIRST_OUTCOME: u64 = 1 << 20;

/// A code with its bits reversed. Numbers had the codes that they have now.
#[derive(Clone, Copy, Deserialize)]
struct Reversed(u64);

impl Reversed {
    fn code(self) -> Code {
        Code(self.0.reverse_bits())
    }
}

fn codes(stored: &[Reversed]) -> Vec<Code> {
    stored.iter().map(|it| it.code()).collect()
}

#[derive(Deserialize)]
pub struct Format1Adaptive {
    _settings: [u32; 3],
    /// Each plan's id, profile, goal and sources.
    plans: Vec<(u64, ProfileRecord, usize, Vec<usize>)>,
    schemas: Vec<Schema>,
    names: Vec<(Reversed, String)>,
    history: Format1History,
    /// Two for each goal.
    models: Vec<Model>,
    causes: Vec<Cause>,
    cases: Vec<Option<(u64, f32)>>,
    /// Each plan's confidence, changes, and the episode of the last one.
    plan_stats: BTreeMap<u64, (f32, u64, u64)>,
    episodes: u64,
    outcomes: u64,
    has_sequels: bool,
    _search: (f32, f32, u64, f32),
}

#[derive(Deserialize)]
enum Origin {
    Plan,
    Argument(usize),
    Variable(String),
    Earlier(usize, usize, Option<String>),
}

type Inherited = Option<(usize, Vec<Option<usize>>)>;

#[derive(Deserialize)]
struct Schema {
    goal: String,
    /// The terms that give features: each one's origin, its columns, and whether it is a list.
    sources: Vec<(Origin, Vec<usize>, bool)>,
    /// Each column's source, and its place there: 0 for the whole, and then the elements.
    columns: Vec<(usize, usize)>,
    _inherited: Vec<(u64, [Inherited; 3])>,
}

#[derive(Deserialize)]
struct Model {
    /// Each row's episode, its outcome, its chance if it failed, and whether the table counted it.
    rows: Vec<(u64, u64, Option<f32>, bool)>,
    columns: Vec<Vec<Reversed>>,
    is_truncated: bool,
    splits: Vec<(usize, Option<Reversed>)>,
    leaves: Vec<(u64, Leaf)>,
    _plans: Vec<u64>,
    prior: [f32; 10],
    root: usize,
    rival_plans: Vec<Reversed>,
    _proofs: Vec<(usize, u32)>,
    shapes: Vec<(u64, u32)>,
    _samples: (Vec<Vec<u64>>, u64),
    _habitual_failure_rate: f32,
    failure_rate: f32,
    _tally: (u32, u64, u32),
    merits: Vec<(usize, f32)>,
    _alarm: (f32, u64),
    changes: Vec<u64>,
    _schedule: (u32, u32),
}

#[derive(Deserialize)]
struct Leaf {
    path: Vec<Reversed>,
    rate: [f32; 10],
    successes: u64,
    failures: u64,
    since: u64,
    used: u64,
    _best: Option<(f32, f32)>,
    failures_in_a_row: u32,
}

#[derive(Deserialize)]
struct Cause {
    goal: usize,
    is_later: bool,
    /// Each test's column, its relation, and the start and width of the codes that pass.
    condition: Vec<(usize, RelationRecord, u64, u64)>,
    odds: [f32; 4],
    ended: f32,
    /// One bit for each case, the low half first.
    cases: [u64; 2],
    successes: u64,
    failures: u64,
    since: u64,
    last_failure: u64,
    _patience: u32,
    belief: f32,
    strength: f32,
    plans: Vec<Reversed>,
    proven: bool,
}

impl Schema {
    fn columns(&self) -> Option<Vec<(ColumnRecord, bool)>> {
        let column = |&(source, place): &(usize, usize)| {
            let (origin, columns, is_list) = self.sources.get(source)?;
            let origin = match origin {
                _ if place > 0 => ColumnRecord::Element(*columns.first()?),
                Origin::Plan => return None,
                Origin::Argument(index) => ColumnRecord::Argument(*index),
                Origin::Variable(name) => ColumnRecord::Variable(name.clone()),
                &Origin::Earlier(goal, back, ref variable) => ColumnRecord::Earlier {
                    goal,
                    back: back.try_into().ok()?,
                    variable: variable.clone(),
                },
            };
            Some((origin, *is_list && place == 0))
        };
        self.columns.iter().skip(1).map(column).collect()
    }
}

impl Model {
    fn convert(&self, writer: &mut Writer) -> Option<ModelRecord> {
        let row = |&(episode, outcome, failure, is_own): &(u64, u64, Option<f32>, bool)| {
            Some(Record {
                episode,
                outcome: FIRST_OUTCOME + count(outcome)?,
                failed: failure.is_some(),
                usual: failure.unwrap_or(self.failure_rate),
                is_own,
                ..Record::default()
            })
        };
        let records: Vec<Record> = self.rows.iter().map(row).collect::<Option<_>>()?;
        records
            .is_sorted_by(|a, b| a.episode <= b.episode && a.outcome <= b.outcome)
            .then_some(())?;
        let leaf = |(_, leaf): &(u64, Leaf)| LeafRecord {
            partition: (1_u32 << self.splits.len().min(16)).wrapping_sub(1) as u16,
            path: writer.values(&codes(&leaf.path)),
            rate: leaf.rate.to_vec(),
            successes: leaf.successes,
            failures: leaf.failures,
            since: leaf.since,
            used: leaf.used,
            last_failed: leaf.failures_in_a_row > 0,
            ..LeafRecord::default()
        };
        let leaves = self.leaves.iter().map(leaf).collect();
        let split = |&(column, cut): &(usize, Option<Reversed>)| {
            (column, cut.map(|it| writer.value(it.code())))
        };
        let outcomes = records.iter().filter(|row| row.is_own).count() as u64;
        Some(ModelRecord {
            splits: self.splits.iter().map(split).collect(),
            rows: rows(&records),
            values: self.columns.iter().map(|column| writer.values(&codes(column))).collect(),
            dropped: self.is_truncated.into(),
            changes: self.changes.clone(),
            merits: self.merits.clone(),
            prior: self.prior.to_vec(),
            leaves,
            outcomes,
            // The table leads, and the regression goes on trial at the next outcome.
            outcomes_since_lead: outcomes.min(1),
            root: self.root,
            is_chosen: !self.splits.is_empty() || !self.rival_plans.is_empty() && outcomes > 0,
            rival_plans: writer.values(&codes(&self.rival_plans)),
            cause_shapes: self.shapes.iter().map(|(shape, _)| *shape).collect(),
            noise: self.failure_rate,
            has_failed: self.leaves.iter().any(|(_, leaf)| leaf.failures > 0)
                || records.iter().any(|it| it.failed)
                || self.failure_rate > 1e-4,
            ..ModelRecord::default()
        })
    }
}

impl Cause {
    /// `slots` has the bit of each open case.
    fn convert(&self, writer: &mut Writer, slots: &[usize]) -> CauseRecord {
        let test = |&(column, stored, low, width): &(usize, RelationRecord, u64, u64)| {
            let value = match relation(stored) {
                Relation::IsNot => low.wrapping_sub(1),
                Relation::AtMost => low.wrapping_add(width),
                _ => low,
            };
            (column, stored, writer.value(Code(value)))
        };
        let has = |slot: usize| {
            self.cases.get(slot / 64).is_some_and(|bits| bits >> (slot % 64) & 1 == 1)
        };
        CauseRecord {
            goal: self.goal,
            is_later: self.is_later,
            condition: self.condition.iter().map(test).collect(),
            odds: STRENGTHS.into_iter().zip(self.odds).collect(),
            ended: self.ended,
            cases: (0..slots.len()).filter(|&case| has(slots[case])).collect(),
            successes: self.successes,
            failures: self.failures,
            since: self.since,
            last_failure: self.last_failure,
            frequency: ASSUMED_FREQUENCY,
            belief: self.belief,
            strength: self.strength,
            plans: writer.values(&codes(&self.plans)),
            proven: self.proven,
        }
    }
}

impl Format1Adaptive {
    /// A category was a 32-bit hash, so its new code is worked out from its name.
    fn categories(&self, writer: &Writer) -> Vec<CategoryRecord> {
        let old_code = |id: u64| Code((u64::from((id ^ (id >> 32)) as u32) + 1) << 19);
        let plans: BTreeMap<Code, u64> =
            self.plans.iter().map(|it| (old_code(it.0), it.0)).collect();
        let names: BTreeMap<Code, &String> =
            self.names.iter().map(|it| (it.0.code(), &it.1)).collect();
        let category = |old: &Code| {
            if let Some(&id) = plans.get(old) {
                return CategoryRecord::Plan(id);
            }
            let name = names.get(old).copied();
            let whole = name.filter(|name| name.chars().count() < MAX_NAME_CHARS);
            let code = whole.and_then(|name| name.parse::<Term>().ok()).map(|term| Code::of(&term));
            CategoryRecord::Term(
                code.filter(|code| code.is_category()).unwrap_or(*old).0,
                name.cloned(),
            )
        };
        writer.categories.iter().map(category).collect()
    }

    pub fn restore(self) -> Option<Adaptive> {
        let (mut writer, mut goals) = (Writer::default(), Vec::new());
        (self.models.len() == 2 * self.schemas.len()).then_some(())?;
        for (schema, two) in self.schemas.iter().zip(self.models.chunks(2)) {
            let models = [two[0].convert(&mut writer)?, two[1].convert(&mut writer)?];
            let (name, columns) = (schema.goal.clone(), schema.columns()?);
            goals.push(GoalRecord { name, columns, identity: Vec::new(), models });
        }
        let open = self.cases.iter().enumerate().filter_map(|(slot, case)| {
            case.map(|(outcome, chance)| (slot, (outcome.saturating_add(FIRST_OUTCOME), chance)))
        });
        let (slots, cases): (Vec<_>, _) = open.unzip();
        let causes = self.causes.iter().map(|cause| cause.convert(&mut writer, &slots)).collect();
        let standing = |&(confidence, changes, noticed): &(f32, u64, u64)| StatsRecord {
            confidence,
            changes,
            noticed,
            ..StatsRecord::default()
        };
        let plans = self.plans.iter().map(|(id, profile, ..)| PlanRecord {
            profile: profile.clone(),
            ignored: Vec::new(),
            standing: self.plan_stats.get(id).map(standing),
        });
        let record = AdaptiveRecord {
            episodes: self.episodes,
            outcomes: FIRST_OUTCOME + count(self.outcomes)?,
            has_sequels: self.has_sequels,
            has_later_gains: false,
            categories: self.categories(&writer),
            rates: RATES.to_vec(),
            plans: plans.collect(),
            goals,
            cases,
            causes,
        };
        let mut learner = record.restore(self.history.restore())?;
        learner.measure_success_rates();
        for (index, model) in learner.models.iter_mut().enumerate() {
            rebuild_table(model, &learner.catalog.schemas[index / 2], &learner.settings);
        }
        Some(learner)
    }
}

impl Adaptive {
    /// Format 1 kept no success rate for a plan, so it is taken from the windows.
    fn measure_success_rates(&mut self) {
        for (&id, standing) in &mut self.plan_stats {
            let Some(entry) = self.catalog.plans.get(&id) else { continue };
            let window = &self.models[2 * entry.goal].window;
            let own = window
                .records
                .iter()
                .zip(&window.columns[PLAN])
                .filter(|it| *it.1 == plan_code(id));
            for (row, _) in own {
                standing.runs += 1;
                standing.success = average(standing.success, f32::from(!row.failed), standing.runs);
            }
        }
    }
}
