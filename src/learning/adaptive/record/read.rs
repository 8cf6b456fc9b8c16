//! From a record to the learner.
//!
//! Every index and count is checked. A real number is only brought into its range, so that no
//! rounding in the learner can make it write a record that it then refuses.

use std::sync::Arc;

use super::{
    AdaptiveRecord, CategoryRecord, CauseRecord, ColumnRecord, GoalRecord, LeafRecord, ModelRecord,
    RelationRecord, RowRecord, StatsRecord, ValueRecord,
};
use crate::learning::PlanId;
use crate::learning::adaptive::catalog::{
    Catalog, Inherited, Origin, PREDECESSORS, Schema, plan_code,
};
use crate::learning::adaptive::causes::{Case, Hypothesis, MAX_CASES, STRENGTHS};
use crate::learning::adaptive::code::{Code, PLAN, Relation, Test};
use crate::learning::adaptive::goal::{GoalModel, Scope};
use crate::learning::adaptive::rate::Rate;
use crate::learning::adaptive::table::{Leaf, Partition, Split, Table, add_plan, leaf_key};
use crate::learning::adaptive::window::{Record, Window};
use crate::learning::adaptive::{Adaptive, PlanStats};
use crate::learning::history::PlanHistory;
use crate::learning::record::count;

fn within(number: f32, low: f32, high: f32) -> f32 {
    if number.is_nan() { low } else { number.clamp(low, high) }
}

fn chance(number: f32) -> f32 {
    within(number, 0.0, 1.0)
}

/// A chance that is divided by.
fn possible(number: f32) -> f32 {
    within(number, 1e-20, 1.0)
}

fn finite(number: f32) -> f32 {
    within(number, -1e30, 1e30)
}

fn below(index: usize, length: usize) -> Option<usize> {
    (index < length).then_some(index)
}

/// What the parts of one record refer to.
struct Reader {
    categories: Vec<Code>,
    rates: Vec<f32>,
    goals: usize,
    cases: usize,
    now: u64,
}

impl Reader {
    #[inline]
    fn code(&self, value: ValueRecord) -> Option<Code> {
        match value {
            ValueRecord::Missing => Some(Code::MISSING),
            ValueRecord::Category(index) => self.categories.get(index).copied(),
            ValueRecord::Whole(number) => Some(Code::number(number.into())),
            ValueRecord::Thousandths(digits) => Some(Code::number(f64::from(digits) / 1e3)),
            ValueRecord::Number(number) => number.is_finite().then(|| Code::number(number)),
        }
    }

    fn codes<Codes: FromIterator<Code>>(&self, values: &[ValueRecord]) -> Option<Codes> {
        values.iter().map(|&value| self.code(value)).collect()
    }

    fn rate(&self, weights: &[f32]) -> Option<Rate> {
        let pairs = self.rates.iter().zip(weights).map(|(&rate, &weight)| (rate, chance(weight)));
        (weights.len() == self.rates.len()).then(|| Rate::from_weights(pairs))
    }

    fn past(&self, episode: u64) -> Option<u64> {
        (episode <= self.now).then_some(episode)
    }

    fn schema(&self, record: &GoalRecord) -> Option<Schema> {
        let mut schema = Schema::new(&record.name);
        for (origin, is_list) in record.columns.iter().cloned() {
            let column = schema.add(match origin {
                ColumnRecord::Argument(index) => Origin::Argument(index),
                ColumnRecord::Variable(name) => Origin::Variable(name),
                ColumnRecord::Earlier { goal, back, variable } => {
                    Origin::Earlier { goal: below(goal, self.goals)?, back: back.into(), variable }
                }
                ColumnRecord::Indexed { list, counter, first } => {
                    let [list, counter] = [list, counter].map(|it| below(it, schema.columns.len()));
                    Origin::Indexed { list: list?, counter: counter?, first: first.into() }
                }
                ColumnRecord::Element(of) => {
                    Origin::Element { of, index: schema.columns.get(of)?.elements.len() }
                }
            })?;
            schema.columns[column].is_list = is_list;
        }
        for &column in &record.identity {
            schema.identity.push(below(column, schema.columns.len())?);
        }
        Some(schema)
    }

    fn window(&self, record: &ModelRecord, width: usize) -> Option<Window> {
        let (mut episode, mut outcome) = (0, 0);
        let row = |row: &RowRecord| {
            episode = self.past(episode + count(row.episodes)?)?;
            outcome = count(outcome + count(row.outcomes)?)?;
            Some(Record {
                episode,
                outcome,
                failed: row.failed,
                usual: possible(row.usual),
                hazard: chance(row.hazard),
                is_probe: row.is_probe,
                is_own: row.is_own,
                is_final: row.is_final,
                cost: row.cost.map(|cost| within(cost, -1e12, 1e12)),
                episode_cost: row.episode_cost.map(finite),
            })
        };
        let records: Vec<Record> = record.rows.iter().map(row).collect::<Option<_>>()?;
        let column = |it: &Vec<_>| self.codes(it).filter(|_| it.len() == records.len());
        let mut columns: Vec<Vec<Code>> =
            record.values.iter().map(column).collect::<Option<_>>()?;
        below(columns.len(), width + 1)?;
        columns.resize(width, vec![Code::MISSING; records.len()]);
        Some(Window { records, columns, dropped: count(record.dropped)? })
    }

    fn leaf(&self, record: &LeafRecord, table: &Table) -> Option<Leaf> {
        let weight = |partition: &Partition| {
            record.weights.iter().find(|it| it.0 == *partition).map(|it| possible(it.1))
        };
        let (path, rate) = (self.codes(&record.path)?, self.rate(&record.rate)?);
        Some(Leaf {
            weights: table.partitions.iter().map(weight).collect::<Option<_>>().unwrap_or_default(),
            successes: count(record.successes)?,
            failures: count(record.failures)?,
            cost: record.cost.map(finite),
            used: self.past(record.used)?,
            last_failed: record.last_failed,
            ..Leaf::new(record.partition, path, rate, self.past(record.since)?)
        })
    }

    fn table(&self, record: &ModelRecord, schema: &Schema) -> Option<Table> {
        let split = |&(column, cut): &(usize, Option<ValueRecord>)| {
            let cut = cut.map_or(Some(None), |cut| self.code(cut).map(Some))?;
            Some(Split { column: below(column, schema.columns.len())?, cut })
        };
        let splits: Vec<Split> = record.splits.iter().map(split).collect::<Option<_>>()?;
        below(splits.len(), Partition::BITS as usize)?;
        let full = (1 << splits.len().checked_sub(record.splits_on_trial)?) - 1;
        let mut table = Table::new(&splits, full, self.rate(&record.prior)?);
        for leaf in &record.leaves {
            let length = schema.identity.len() + table.splits_of(leaf.partition).count();
            let leaf = self.leaf(leaf, &table).filter(|leaf| leaf.path.len() == length)?;
            add_plan(&mut table.plans, leaf.path[PLAN]);
            let key = leaf_key(leaf.partition, leaf.path.iter().copied());
            table.leaves.insert(key, Arc::new(leaf));
        }
        Some(table)
    }

    fn model(&self, record: &ModelRecord, schema: &Schema) -> Option<GoalModel> {
        let width = schema.columns.len();
        let merit = |&(column, merit): &(usize, f32)| Some((below(column, width)?, finite(merit)));
        let mut model = GoalModel::default();
        (model.window, model.table) = (self.window(record, width)?, self.table(record, schema)?);
        model.changes = record.changes.iter().map(|&it| self.past(it)).collect::<Option<_>>()?;
        model.merits = record.merits.iter().map(merit).collect::<Option<_>>()?;
        (model.outcomes, model.lead) = (count(record.outcomes)?, finite(record.lead));
        model.led = record.outcomes.checked_sub(record.outcomes_since_lead)?;
        (model.root, model.is_chosen) = (below(record.root, self.goals)?, record.is_chosen);
        model.rival_plans = self.codes(&record.rival_plans)?;
        model.rival_plans.sort_unstable();
        model.cause_shapes.clone_from(&record.cause_shapes);
        (model.noise, model.has_failed) = (chance(record.noise), record.has_failed);
        model.spent = finite(record.spent);
        model.resample();
        model.failure_cost = record.failure_cost.map(finite);
        model.retrain(schema);
        Some(model)
    }

    fn cause(&self, record: &CauseRecord, schemas: &[Schema]) -> Option<Hypothesis> {
        let width = schemas.get(record.goal)?.columns.len();
        let test = |&(column, stored, value): &(usize, RelationRecord, ValueRecord)| {
            Some(Test::new(below(column, width)?, relation(stored), self.code(value)?))
        };
        record.condition.first().filter(|test| test.0 == PLAN)?;
        let condition = record.condition.iter().map(test).collect::<Option<_>>()?;
        let scope = Scope::of(record.goal)[usize::from(record.is_later)];
        let mut cause = Hypothesis::new(scope, condition, self.past(record.last_failure)?);
        let mut odds = STRENGTHS.map(|_| 0.0);
        for &(strength, own) in &record.odds {
            let distance = |level: &usize| (STRENGTHS[*level] - f64::from(strength)).abs();
            let nearest = (0..odds.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
            odds[nearest] += f64::from(within(own, 0.0, 1e30));
        }
        cause.set_odds(odds);
        for &case in &record.cases {
            cause.cases |= 1 << below(case, self.cases)?;
        }
        (cause.successes, cause.failures) = (count(record.successes)?, count(record.failures)?);
        (cause.since, cause.ended) = (self.past(record.since)?, within(record.ended, 0.0, 1e30));
        (cause.belief, cause.strength) = (chance(record.belief), chance(record.strength));
        (cause.frequency, cause.proven) = (chance(record.frequency), record.proven);
        cause.plans = self.codes(&record.plans)?;
        Some(cause)
    }

    fn standing(&self, record: &StatsRecord) -> Option<PlanStats> {
        Some(PlanStats {
            confidence: chance(record.confidence),
            changes: count(record.changes)?,
            noticed: self.past(record.noticed)?,
            runs: count(record.runs)?,
            success: chance(record.success),
            cost: record.cost.map(finite),
        })
    }
}

pub(super) fn relation(relation: RelationRecord) -> Relation {
    match relation {
        RelationRecord::Is => Relation::Is,
        RelationRecord::IsNot => Relation::IsNot,
        RelationRecord::AtLeast => Relation::AtLeast,
        RelationRecord::AtMost => Relation::AtMost,
        RelationRecord::Holds => Relation::Holds,
        RelationRecord::Lacks => Relation::Lacks,
    }
}

/// Works out again which columns each plan fills as an earlier choice.
fn link_earlier_choices(Catalog { plans, schemas }: &mut Catalog) {
    for schema in schemas {
        for (entry, back) in
            plans.values().flat_map(|it| (0..PREDECESSORS).map(move |back| (it, back)))
        {
            let find = |variable| {
                let origin = Origin::Earlier { goal: entry.goal, back, variable };
                schema.columns.iter().position(|column| column.origin == origin)
            };
            let plan @ Some(_) = find(None) else { continue };
            let feature = |(index, name): (usize, &String)| {
                find(Some(name.clone())).filter(|_| !entry.profile.ignored.contains(&index))
            };
            let features = entry.profile.features.iter().enumerate().map(feature).collect();
            schema.inherited.entry(entry.profile.id).or_default()[back] =
                Some(Inherited { plan, features });
        }
    }
}

impl AdaptiveRecord {
    pub fn restore(self, history: PlanHistory) -> Option<Adaptive> {
        let (episode, outcome) = (count(self.episodes)?, count(self.outcomes)?);
        let Self { has_sequels, has_later_gains, .. } = self;
        let mut learner = Adaptive {
            history,
            episode,
            outcome,
            has_sequels,
            has_later_gains,
            ..Adaptive::default()
        };
        let categories = self.categories.into_iter().map(|category| match category {
            CategoryRecord::Plan(id) => Some(plan_code(PlanId(id))),
            CategoryRecord::Term(code, name) => {
                learner.names.0.extend(name.map(|name| (Code(code), name)));
                Some(Code(code)).filter(|code| code.is_category())
            }
        });
        let reader = Reader {
            categories: categories.collect::<Option<_>>()?,
            rates: self.rates,
            goals: self.goals.len(),
            cases: below(self.cases.len(), MAX_CASES + 1)?,
            now: episode,
        };
        let schemas = self.goals.iter().map(|goal| reader.schema(goal)).collect::<Option<_>>()?;
        let mut catalog = Catalog { schemas, ..Catalog::default() };
        for plan in self.plans {
            let profile = plan.profile.restore(plan.ignored)?;
            below(catalog.enter(&profile).goal, reader.goals)?;
            if let Some(standing) = &plan.standing {
                learner.plan_stats.insert(profile.id, reader.standing(standing)?);
            }
        }
        link_earlier_choices(&mut catalog);
        for (goal, schema) in self.goals.iter().zip(&catalog.schemas) {
            for model in &goal.models {
                learner.models.push(reader.model(model, schema)?);
            }
        }
        let causes = self.causes.iter().map(|cause| reader.cause(cause, &catalog.schemas));
        learner.causes.all = causes.collect::<Option<_>>()?;
        let case = |(outcome, leak)| Some(Case { outcome, leak: possible(leak) });
        learner.causes.cases = self.cases.into_iter().map(case).collect();
        let rows = || learner.models.iter().flat_map(|model| &model.window.records);
        rows().all(|row| row.outcome <= outcome).then_some(())?;
        let successes = rows().filter(|row| !row.failed);
        learner.search.last_success = successes.map(|row| row.outcome).max().unwrap_or(0);
        learner.catalog = Arc::new(catalog);
        Some(learner)
    }
}
