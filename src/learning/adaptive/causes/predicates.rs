//! The tests that held for an option, each with its prior odds of being part of a cause.

use crate::learning::adaptive::FEW_VALUES;
use crate::learning::adaptive::catalog::{Origin, Schema};
use crate::learning::adaptive::code::{Code, PLAN, Relation, Test, scramble};
use crate::learning::adaptive::goal::{GoalModel, Scope};
use crate::learning::adaptive::window::SAMPLE_SIZE;

/// The weight of a test that is less direct than "this variable has this value": one on an element,
/// on an earlier choice or on a bound. It applies once for each of these.
const INDIRECT: f64 = 0.07;

/// A test, and the factor by which it changes the prior odds of a condition.
pub type Predicate = (Test, f64);

/// An option on a failed path.
pub struct Step<'a> {
    pub scope: Scope,
    pub schema: &'a Schema,
    pub model: &'a GoalModel,
    pub row: &'a [Code],
    /// Whether it was the only option, and the last of several steps. The choices above it then
    /// settled all that it was given, and so are likelier to be at fault.
    pub is_forced: bool,
}

/// A hash of the columns that a condition tests, in any order.
pub fn shape(condition: &[Test]) -> u64 {
    condition.iter().map(|test| scramble(test.column as u64 + 1)).fold(0, u64::wrapping_add)
}

impl Step<'_> {
    /// The tests on the plan, one of which opens every condition. Among a few plans, a cause may be
    /// common to all but one, such as all that use a broken part.
    pub fn plan_predicates(&self) -> Vec<Predicate> {
        let (plan, rivals) = (self.row[PLAN], &self.model.rival_plans);
        let others = || rivals.iter().filter(|&&other| other != plan);
        let share = 1.0 / (1 + others().count()) as f64;
        let mut predicates = vec![(Test::new(PLAN, Relation::Is, plan), share)];
        if rivals.contains(&plan) && (2..=FEW_VALUES.isqrt()).contains(&others().count()) {
            predicates.extend(
                others().map(|&other| (Test::new(PLAN, Relation::IsNot, other), 1.5 * share)),
            );
        }
        predicates
    }

    /// The likeliest tests on features, likeliest first. Unless `thorough`, only the direct ones.
    pub fn predicates(&self, thorough: bool) -> Vec<Predicate> {
        let mut predicates = Vec::new();
        let last_failure = self.model.window.records.iter().rev().skip(1).position(|it| it.failed);
        let last_failure = last_failure.map(|age| self.model.window.records.len() - 2 - age);
        for (column, &value) in self.row.iter().enumerate().skip(PLAN + 1) {
            let (weight, values) = (self.weight(column), self.model.values(column));
            if value == Code::MISSING || (!thorough && weight <= INDIRECT) {
                continue;
            }
            let mut add = |test, prior| predicates.push((test, prior));
            // A cause is likelier to concern one option than one value of any other feature.
            let (is_option, count) =
                (self.schema.identity.contains(&column), values.len().max(2) as f64);
            let each = weight / if is_option { count.sqrt() } else { count };
            // A value that never recurs is an identifier or a measurement, and cannot be a cause.
            if values.len() <= FEW_VALUES || is_option || self.model.recurs(column, value) {
                add(Test::new(column, Relation::Is, value), each);
            }
            if !thorough {
                continue;
            }
            let prior = INDIRECT * if values.len() > FEW_VALUES { weight / 2.0 } else { each };
            bounds(column, value, values).for_each(|test| add(test, prior));
            if let Origin::Element { of, .. } = self.schema.columns[column].origin
                && self.schema.columns[of].is_list
            {
                add(Test::new(of, Relation::Holds, value), self.member_weight(of));
            }
        }
        if thorough {
            predicates.extend(self.removed().map(|test| (test, self.member_weight(test.column))));
        }
        // Only the first few are kept, so those that also held in the previous failure rank higher.
        let held_before = |test: &Test| {
            last_failure.is_some_and(|row| test.accepts(self.model.window.value(row, test.column)))
        };
        let rank = |(test, prior): &Predicate| if held_before(test) { 2.0 * prior } else { *prior };
        predicates.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        predicates.truncate(if thorough { 2 * SAMPLE_SIZE } else { FEW_VALUES });
        predicates
    }

    /// How much likelier a condition is for having the shape of a past cause.
    pub fn shape_bonus(&self, condition: &[Test]) -> f64 {
        if self.model.cause_shapes.contains(&shape(condition)) { INDIRECT.recip() } else { 1.0 }
    }

    fn weight(&self, column: usize) -> f64 {
        let whole = self.schema.whole(column);
        let own = &self.schema.columns[whole];
        let is_derived = matches!(own.origin, Origin::Earlier { .. } | Origin::Indexed { .. });
        let is_part = (own.is_list || column != whole) && !self.schema.identity.contains(&column);
        let weight = INDIRECT.powi(i32::from(is_derived) + i32::from(self.is_forced));
        let weight = if is_part {
            weight * INDIRECT.sqrt() / (1 + own.elements.len()) as f64
        } else {
            weight
        };
        // Scaled so that a goal with many features has no more prior mass in total.
        weight * (2.0 * FEW_VALUES as f64 / self.row.len() as f64).min(1.0)
    }

    fn member_weight(&self, list: usize) -> f64 {
        self.weight(list) * (1 + self.schema.columns[list].elements.len()) as f64 * INDIRECT
    }

    /// Tests for the usual elements that this option's lists lack.
    fn removed(&self) -> impl Iterator<Item = Test> {
        let lists = self.schema.columns.iter().enumerate().filter(|(_, column)| column.is_list);
        lists.flat_map(|(list, column)| {
            let mut usual: Vec<Code> =
                column.elements.iter().flat_map(|&it| self.model.values(it)).copied().collect();
            usual.sort_unstable();
            usual.dedup();
            let tests = usual
                .into_iter()
                .take(2 * FEW_VALUES)
                .map(move |it| Test::new(list, Relation::Lacks, it));
            tests.filter(|test| self.schema.passes(test, self.row))
        })
    }
}

/// Bounds that a number lies within, from tight to loose, given the values that its column takes.
fn bounds(column: usize, value: Code, values: &[Code]) -> impl Iterator<Item = Test> {
    let numbers = &values[values.partition_point(|code| !code.is_number())..];
    let numbers = if value.is_number() && numbers.len() > 2 { numbers } else { &[] };
    let below = numbers.partition_point(|&other| other < value);
    let above = numbers.partition_point(|&other| other <= value);
    let distances = std::iter::successors(Some(0), |distance| Some(2 * distance + 1));
    let distances =
        distances.take_while(|distance| !numbers.is_empty() && distance * 4 <= numbers.len());
    distances.flat_map(move |distance| {
        let (lower, upper) = match distance {
            0 => (Some(&value), Some(&value)),
            _ => (
                below.checked_sub(distance).map(|at| &numbers[at]),
                numbers.get(above + distance - 1),
            ),
        };
        let lower = lower.map(|&bound| Test::new(column, Relation::AtLeast, bound));
        lower.into_iter().chain(upper.map(|&bound| Test::new(column, Relation::AtMost, bound)))
    })
}
