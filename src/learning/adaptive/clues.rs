//! The tests that held for an option, each with its prior odds of being part of a cause.

use super::catalog::{Origin, Schema};
use super::code::{Code, PLAN, Relation, Test, scramble};
use super::ledger::{Ledger, Scope};

/// The weight of a variable that the context binds, which is what a choice is about.
const VARIABLE_WEIGHT: f64 = 1.2;
const ARGUMENT_WEIGHT: f64 = 0.8;
const EARLIER_WEIGHT: f64 = 0.1;
/// What all the elements of a list or structure weigh together, against a plain value.
const ELEMENTS_WEIGHT: f64 = 0.3;
const MEMBER_WEIGHT: f64 = 0.02;
/// What a foregone last step is given was settled by the choices above it, so they come first.
const FOREGONE_WEIGHT: f64 = 0.05;
/// A cause may be common to all plans but one, such as all that use a broken part.
const ALL_BUT_ONE_WEIGHT: f64 = 1.5;
/// Among more plans than this, "all but one" says nothing.
const MAX_PLANS_BUT_ONE: usize = 4;
/// A bound on a column with few values, against equality.
const BOUND_WEIGHT: f64 = 0.1;
/// The share of a continuous column's weight that each of its bounds has.
const CONTINUOUS_BOUND_WEIGHT: f64 = 0.05;
/// How many times likelier a column, or a set of columns, becomes for having been in past causes.
const COLUMN_FAVOUR: f64 = 2.0;
const SHAPE_FAVOUR: f64 = 10.0;
/// A glance leaves out columns that weigh less than this.
const GLANCE_WEIGHT: f64 = 0.2;

/// A test, and the factor by which it changes the prior odds of a condition.
pub type Clue = (Test, f64);

/// An option on a failed path.
pub struct Step<'a> {
    pub scope: Scope,
    pub schema: &'a Schema,
    pub ledger: &'a Ledger,
    pub row: &'a [Code],
    /// Whether it was the only option, and the last of several steps.
    pub foregone: bool,
}

/// A hash of the columns that a condition tests, in any order.
pub fn shape(condition: &[Test]) -> u64 {
    condition.iter().map(|test| scramble(test.column as u64 + 1)).fold(0, u64::wrapping_add)
}

impl Step<'_> {
    /// The tests on the plan, one of which opens every condition.
    pub fn plan_clues(&self) -> Vec<Clue> {
        let (plan, contested) = (self.row[PLAN], &self.ledger.contested);
        let others = || contested.iter().filter(|&&other| other != plan);
        let share = 1.0 / (1 + others().count()) as f64;
        let mut clues = vec![(Test::new(PLAN, Relation::Is, plan), share)];
        if contested.contains(&plan) && (2..=MAX_PLANS_BUT_ONE).contains(&others().count()) {
            let tests = others().map(|&other| Test::new(PLAN, Relation::IsNot, other));
            clues.extend(tests.map(|test| (test, ALL_BUT_ONE_WEIGHT * share)));
        }
        clues
    }

    /// The tests on features, the likeliest first. Unless `thorough`, only the plain likely ones.
    pub fn clues(&self, thorough: bool) -> Vec<Clue> {
        let mut clues = Vec::new();
        let standing = if self.foregone { FOREGONE_WEIGHT } else { 1.0 };
        for (column, &value) in self.row.iter().enumerate().skip(PLAN + 1) {
            let (weight, source) = (standing * self.weight(column), self.schema.source_of(column));
            if value == Code::MISSING || (!thorough && weight < GLANCE_WEIGHT) {
                continue;
            }
            // A column's weight is shared among its values.
            let values = self.ledger.values(column);
            let each = weight / values.len().max(2) as f64;
            clues.push((Test::new(column, Relation::Is, value), each));
            if thorough {
                let continuous = values.len() > super::FEW_VALUES;
                let prior =
                    if continuous { CONTINUOUS_BOUND_WEIGHT * weight } else { BOUND_WEIGHT * each };
                clues.extend(bounds(column, value, values).map(|test| (test, prior)));
                if source.is_list && column != source.columns[0] {
                    clues.push((
                        Test::new(source.columns[0], Relation::Holds, value),
                        standing * MEMBER_WEIGHT,
                    ));
                }
            }
        }
        if thorough {
            clues.extend(self.absences().map(|test| (test, standing * MEMBER_WEIGHT)));
        }
        clues.sort_by(|a, b| b.1.total_cmp(&a.1));
        clues
    }

    /// How much likelier a condition is for having the shape of past causes.
    pub fn favour(&self, condition: &[Test]) -> f64 {
        let proofs = f64::from(self.ledger.shapes.get(&shape(condition)).copied().unwrap_or(0));
        1.0 + SHAPE_FAVOUR * proofs / (proofs + 1.0)
    }

    fn weight(&self, column: usize) -> f64 {
        let source = self.schema.source_of(column);
        let mut weight = match source.origin {
            Origin::Variable(_) => VARIABLE_WEIGHT,
            Origin::Earlier { .. } => EARLIER_WEIGHT,
            Origin::Argument(_) | Origin::Plan => ARGUMENT_WEIGHT,
        };
        if source.is_list || column != source.columns[0] {
            weight *= ELEMENTS_WEIGHT / source.columns.len() as f64;
        }
        let proofs = f64::from(self.ledger.proofs.get(&column).copied().unwrap_or(0));
        weight * (1.0 + COLUMN_FAVOUR * proofs / (proofs + 2.0))
    }

    /// Tests for the usual elements that this option's lists lack.
    fn absences(&self) -> impl Iterator<Item = Test> {
        let lists =
            self.schema.sources.iter().filter(|source| source.is_list && source.columns.len() > 1);
        lists.flat_map(|list| {
            let mut usual: Vec<Code> = list.columns[1..]
                .iter()
                .flat_map(|&column| self.ledger.values(column))
                .copied()
                .collect();
            usual.sort_unstable();
            usual.dedup();
            let tests = usual
                .into_iter()
                .take(2 * super::FEW_VALUES)
                .map(|value| Test::new(list.columns[0], Relation::Lacks, value));
            tests.filter(|test| self.schema.passes(test, self.row))
        })
    }
}

/// Bounds that a number lies within, from tight to loose, given the values that its column takes.
fn bounds(column: usize, value: Code, values: &[Code]) -> impl Iterator<Item = Test> {
    let numbers = &values[values.partition_point(|code| !code.is_number())..];
    let numbers = if value.is_number() && numbers.len() > 2 { numbers } else { &[] };
    let (below, above) = (
        numbers.partition_point(|&other| other < value),
        numbers.partition_point(|&other| other <= value),
    );
    let distances = [0, 1, 3, 7, 15]
        .into_iter()
        .filter(|distance| !numbers.is_empty() && distance * 4 <= numbers.len());
    distances.flat_map(move |distance| {
        let lower = if distance == 0 {
            Some(&value)
        } else {
            below.checked_sub(distance).and_then(|at| numbers.get(at))
        };
        let upper = if distance == 0 { Some(&value) } else { numbers.get(above + distance - 1) };
        let lower = lower.map(|&bound| Test::new(column, Relation::AtLeast, bound));
        [lower, upper.map(|&bound| Test::new(column, Relation::AtMost, bound))]
            .into_iter()
            .flatten()
    })
}
