//! The plans met so far, and the column that each of their features goes in.
//!
//! The plans of one goal share columns: arguments by position, context variables by name. The
//! features of the episode's earlier choices have columns too.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::code::{Code, PLAN, Relation, Row, Test};
use crate::learning::features::MAX_LIST_ITEMS;
use crate::learning::{Candidate, Choice, PlanId, PlanProfile};
use crate::term::Term;

/// Further features of a goal are ignored, so that a wide term cannot make a choice slow.
const MAX_COLUMNS: usize = 128;
/// How many earlier choices lend features to a later one.
const LENDERS: usize = 3;
/// How far back lenders are sought, so that a long episode costs no more for each choice.
const REACH: usize = 16;

/// Where a feature's value comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    Plan,
    Argument(usize),
    Variable(String),
    /// The plan, or one of the variables, of an earlier choice for `goal`; `back` others lie between.
    Earlier {
        goal: usize,
        back: usize,
        variable: Option<String>,
    },
}

/// A term that gives features.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub origin: Origin,
    /// The column of the whole (for a list, its length), then those of its elements.
    pub columns: Vec<usize>,
    pub is_list: bool,
}

/// The columns of one goal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema {
    pub goal: String,
    pub sources: Vec<Source>,
    /// For each column, its source and its place there.
    pub columns: Vec<(usize, usize)>,
    /// The sources that an earlier plan lends, for each value of [`Origin::Earlier::back`].
    lent: BTreeMap<PlanId, [Option<Loan>; LENDERS]>,
}

/// The sources that an earlier choice fills.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Loan {
    plan: usize,
    /// One for each feature. An argument has none for as long as it has told nothing new.
    features: Vec<Option<usize>>,
}

/// A plan, and the sources of its features.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub profile: Arc<PlanProfile>,
    pub goal: usize,
    sources: Vec<usize>,
}

/// All plans and goals.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Catalog {
    pub plans: BTreeMap<PlanId, Entry>,
    pub schemas: Vec<Schema>,
}

/// The value of a plan in the column [`PLAN`].
pub fn plan_code(plan: PlanId) -> Code {
    Code::category((plan.0 ^ (plan.0 >> 32)) as u32)
}

/// The earlier choices that lend features to a later one, the latest first.
///
/// A recursive goal carries its state in its arguments, so its own ancestors lend nothing.
#[derive(Clone, Copy)]
pub struct Lenders<'a>([Option<(&'a Choice, usize)>; LENDERS]);

impl<'a> Lenders<'a> {
    pub fn of(plan: &PlanProfile, earlier: &'a [Choice], mut parent: Option<usize>) -> Self {
        let (mut lenders, mut count) = ([None::<(&Choice, usize)>; LENDERS], 0);
        for (index, choice) in earlier.iter().enumerate().rev().take(REACH) {
            let (taken, is_ancestor) = (choice.taken(), parent == Some(index));
            if is_ancestor {
                parent = choice.parent;
            }
            let repeats = is_ancestor && taken.plan.goal == plan.goal;
            if count < LENDERS && !repeats && (is_ancestor || choice.succeeded != Some(false)) {
                let peers = lenders.iter().flatten();
                let back =
                    peers.filter(|(peer, _)| peer.taken().plan.goal == taken.plan.goal).count();
                lenders[count] = Some((choice, back));
                count += 1;
            }
        }
        Self(lenders)
    }

    fn iter(&self) -> impl Iterator<Item = (&'a Choice, usize)> {
        self.0.into_iter().flatten()
    }
}

/// Whether an earlier choice's argument has a value that `option` was not given itself. Most are
/// only handed down, and columns for those would slow the search for causes.
fn is_news(earlier: &Choice, index: usize, option: &Candidate) -> bool {
    let (lender, argument) = (earlier.taken(), &earlier.taken().values[index]);
    // What the same goal was given before, such as a step's number, its own arguments supersede.
    let was_chosen =
        || earlier.options.iter().any(|other| other.values.get(index) != Some(argument));
    !matches!(argument, Term::Variable(_))
        && !option.values.iter().take(option.plan.arity).any(|own| own == argument)
        && (lender.plan.goal != option.plan.goal || was_chosen())
}

/// Calls `visit` on the whole of a term at place 0, and on each element at its place from 1.
#[inline]
fn parts(term: &Term, mut visit: impl FnMut(usize, Code)) {
    if term.is_list() {
        let mut length = 0;
        for item in term.items().take(MAX_LIST_ITEMS) {
            length += 1;
            visit(length, Code::of(item));
        }
        return visit(0, Code::number(length as f64));
    }
    visit(0, Code::of(term));
    for (index, argument) in term.arguments().iter().take(MAX_LIST_ITEMS).enumerate() {
        visit(index + 1, Code::of(argument));
    }
}

impl Schema {
    fn new(goal: &str) -> Self {
        let mut schema = Self {
            goal: goal.to_owned(),
            sources: Vec::new(),
            columns: Vec::new(),
            lent: BTreeMap::new(),
        };
        schema.source(Origin::Plan);
        schema
    }

    fn source(&mut self, origin: Origin) -> usize {
        self.sources.iter().position(|source| source.origin == origin).unwrap_or_else(|| {
            self.sources.push(Source { origin, columns: Vec::new(), is_list: false });
            self.widen(self.sources.len() - 1, &Term::from(0));
            self.sources.len() - 1
        })
    }

    fn widen(&mut self, index: usize, term: &Term) {
        let source = &mut self.sources[index];
        source.is_list |= term.is_list();
        parts(term, |place, _| {
            if place == source.columns.len() && self.columns.len() < MAX_COLUMNS {
                source.columns.push(self.columns.len());
                self.columns.push((index, place));
            }
        });
    }

    /// Writes a term into its columns, and says whether all its parts had one.
    #[inline]
    fn fill(&self, source: usize, term: &Term, row: &mut [Code]) -> bool {
        let (columns, mut fits) = (&self.sources[source].columns, true);
        parts(term, |place, code| match columns.get(place) {
            Some(&column) => row[column] = code,
            None => fits = false,
        });
        fits || self.columns.len() == MAX_COLUMNS
    }

    fn loan(&self, lender: &Candidate, back: usize) -> Option<&Loan> {
        self.lent.get(&lender.plan.id)?[back].as_ref()
    }

    pub fn source_of(&self, column: usize) -> &Source {
        &self.sources[self.columns[column].0]
    }

    /// The columns of the elements of the list or structure that `column` is part of.
    pub fn elements(&self, column: usize) -> &[usize] {
        &self.source_of(column).columns[1..]
    }

    #[inline]
    pub fn holds(&self, condition: &[Test], row: &[Code]) -> bool {
        // The test on the plan is the least telling, so it comes last.
        condition.iter().rev().all(|test| self.passes(test, row))
    }

    #[inline]
    pub fn passes(&self, test: &Test, row: &[Code]) -> bool {
        let accepts = |&column: &usize| row.get(column).is_some_and(|&code| test.accepts(code));
        if test.is_on_set() {
            self.elements(test.column).iter().any(accepts) == (test.relation == Relation::Holds)
        } else {
            accepts(&test.column)
        }
    }
}

impl Catalog {
    /// Writes an option's features into `row`, and says whether all of them had a column.
    pub fn flatten(&self, entry: &Entry, option: &Candidate, from: Lenders, row: &mut Row) -> bool {
        let schema = &self.schemas[entry.goal];
        row.clear();
        row.resize(schema.columns.len(), Code::MISSING);
        row[PLAN] = plan_code(option.plan.id);
        let mut fits = true;
        for (&source, term) in entry.sources.iter().zip(&option.values) {
            fits &= schema.fill(source, term, row);
        }
        for (earlier, back) in from.iter() {
            let lender = earlier.taken();
            let Some(loan) = schema.loan(lender, back) else {
                fits = false;
                continue;
            };
            if let Some(&column) = schema.sources[loan.plan].columns.first() {
                row[column] = plan_code(lender.plan.id);
            }
            for (index, (source, term)) in loan.features.iter().zip(&lender.values).enumerate() {
                fits &= match *source {
                    Some(source) => schema.fill(source, term, row),
                    None => !is_news(earlier, index, option),
                };
            }
        }
        fits
    }

    /// Makes columns for all of an option's features.
    pub fn admit(&mut self, option: &Candidate, from: Lenders) {
        let Entry { goal, sources, .. } = self.enter(&option.plan).clone();
        for (&source, term) in sources.iter().zip(&option.values) {
            self.schemas[goal].widen(source, term);
        }
        for (earlier, back) in from.iter() {
            let lender = earlier.taken();
            let (plan, theirs) = (&lender.plan, self.enter(&lender.plan).goal);
            let schema = &mut self.schemas[goal];
            let origin = |variable| Origin::Earlier { goal: theirs, back, variable };
            let mut loan = schema.loan(lender, back).cloned().unwrap_or_else(|| Loan {
                plan: schema.source(origin(None)),
                features: vec![None; plan.features.len()],
            });
            for (index, (name, term)) in plan.features.iter().zip(&lender.values).enumerate() {
                if index >= plan.arity
                    || loan.features[index].is_some()
                    || is_news(earlier, index, option)
                {
                    let source = schema.source(origin(Some(name.clone())));
                    schema.widen(source, term);
                    loan.features[index] = Some(source);
                }
            }
            schema.lent.entry(plan.id).or_default()[back] = Some(loan);
        }
    }

    /// The entry of a plan, which is made if need be.
    pub fn enter(&mut self, plan: &Arc<PlanProfile>) -> &Entry {
        self.plans.entry(plan.id).or_insert_with(|| {
            let known = self.schemas.iter().position(|schema| schema.goal == plan.goal);
            let goal = known.unwrap_or_else(|| {
                self.schemas.push(Schema::new(&plan.goal));
                self.schemas.len() - 1
            });
            let origins = plan.features.iter().enumerate().map(|(index, name)| {
                let argument = (index < plan.arity).then_some(Origin::Argument(index));
                argument.unwrap_or_else(|| Origin::Variable(name.clone()))
            });
            let sources = origins.map(|origin| self.schemas[goal].source(origin)).collect();
            Entry { profile: plan.clone(), goal, sources }
        })
    }

    pub fn remove(&mut self, plan: PlanId) {
        self.plans.remove(&plan);
        for schema in &mut self.schemas {
            schema.lent.remove(&plan);
        }
    }

    /// The plans of a goal.
    pub fn plans_of(&self, goal: usize) -> impl Iterator<Item = &PlanProfile> {
        self.plans.values().filter(move |entry| entry.goal == goal).map(|entry| &*entry.profile)
    }
}
