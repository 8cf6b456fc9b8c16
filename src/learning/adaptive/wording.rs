//! Conditions and leaves in the program's own names, with no more tests than are needed.

use serde::{Deserialize, Serialize};

use super::catalog::{Catalog, Origin, plan_code};
use super::code::{Code, Relation, Test};
use super::ledger::{Scope, Span};
use super::suspect::Suspect;
use super::table::{Leaf, Split, Table};
use crate::learning::features::MAX_LIST_ITEMS;
use crate::learning::{PlanProfile, Rule};
use crate::term::Term;

/// Longer values are cut short in a rule.
const MAX_NAME_CHARS: usize = 80;

/// The text of the categories in use.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Names(pub imbl::OrdMap<Code, String>);

impl Names {
    /// Notes the text of a term and of its elements.
    pub fn note(&mut self, term: &Term) {
        let whole = (!term.is_list()).then_some(term);
        let elements = term.items().chain(term.arguments()).take(MAX_LIST_ITEMS);
        for part in whole.into_iter().chain(elements).filter(|part| part.as_number().is_none()) {
            if !self.0.contains_key(&Code::of(part)) {
                self.0.insert(
                    Code::of(part),
                    part.to_string().chars().take(MAX_NAME_CHARS).collect(),
                );
            }
        }
    }
}

/// Puts what is known of one plan into words.
pub struct Wording<'a> {
    pub catalog: &'a Catalog,
    pub names: &'a Names,
    pub plan: &'a PlanProfile,
    pub scope: Scope,
    pub table: &'a Table,
}

/// Whether a test adds nothing to another one.
fn is_implied(test: &Test, by: &Test) -> bool {
    let narrower = by.relation == Relation::Is || by.relation == test.relation;
    let is_bound = matches!(test.relation, Relation::AtLeast | Relation::AtMost);
    test != by && test.column == by.column && is_bound && narrower && test.accepts(by.value())
}

impl Wording<'_> {
    /// Whether a column can only name the one plan of an earlier goal.
    fn says_nothing(&self, column: usize) -> bool {
        let origin = &self.catalog.schemas[self.scope.goal].source_of(column).origin;
        let Origin::Earlier { goal, variable: None, .. } = origin else { return false };
        let mut plans = self.catalog.plans_of(*goal).map(|plan| &plan.name);
        let first = plans.next();
        let place = self.table.splits.iter().position(|split| split.column == column);
        let always_there = |place: usize| {
            self.table.leaves.values().all(|leaf| leaf.path[place + 1] != Code::MISSING)
        };
        plans.all(|name| Some(name) == first) && place.is_none_or(always_there)
    }

    fn value(&self, code: Code) -> String {
        let plan = || self.catalog.plans.values().find(|entry| plan_code(entry.profile.id) == code);
        let number = code.as_number().map(|number| Term::Number(number).to_string());
        let category = || self.names.0.get(&code).filter(|_| code != Code::MISSING).cloned();
        let text = number.or_else(category).or_else(|| Some(plan()?.profile.name.clone()));
        text.unwrap_or_else(|| "_".to_owned())
    }

    fn variable(&self, column: usize) -> String {
        match &self.catalog.schemas[self.scope.goal].source_of(column).origin {
            Origin::Plan => "plan".to_owned(),
            Origin::Argument(index) => self.plan.features.get(*index).cloned().unwrap_or_default(),
            Origin::Variable(name) => name.clone(),
            Origin::Earlier { goal, back, variable } => {
                let goal = &self.catalog.schemas[*goal].goal;
                let functor = goal.rsplit_once('/').map_or(&**goal, |(functor, _)| functor);
                let distance = if *back == 0 { String::new() } else { format!("[-{}]", back + 1) };
                format!("{functor}{distance}.{}", variable.as_deref().unwrap_or("plan"))
            }
        }
    }

    fn feature(&self, column: usize) -> String {
        let (schema, name) = (&self.catalog.schemas[self.scope.goal], self.variable(column));
        match schema.columns[column].1 {
            0 if schema.source_of(column).is_list => format!("length({name})"),
            0 => name,
            place => format!("{name}[{place}]"),
        }
    }

    fn test(&self, test: &Test) -> String {
        let (feature, value) = (self.feature(test.column), self.value(test.value()));
        match test.relation {
            Relation::Is => format!("{feature} = {value}"),
            Relation::IsNot => format!("{feature} \\== {value}"),
            Relation::AtLeast => format!("{feature} >= {value}"),
            Relation::AtMost => format!("{feature} <= {value}"),
            Relation::Holds => format!("{value} in {}", self.variable(test.column)),
            Relation::Lacks => format!("{value} not in {}", self.variable(test.column)),
        }
    }

    fn rule(&self, when: Vec<String>, successes: u64, failures: u64, since_episode: u64) -> Rule {
        let later = self.scope.span == Span::Later;
        let plan = self.plan.name.clone();
        Rule { plan, when, later, best: false, successes, failures, since_episode }
    }

    pub fn suspect(&self, suspect: &Suspect) -> Rule {
        let when = self.telling(&suspect.condition[1..]).map(|test| self.test(test)).collect();
        self.rule(when, suspect.successes, suspect.failures, suspect.since)
    }

    pub fn leaf(&self, leaf: &Leaf) -> Rule {
        // The side of a cut is written as a bound at the cut; below it, the bound is strict.
        let branch = |(split, &code): (&Split, &Code)| {
            let side = if code == Code::number(0.0) { Relation::AtMost } else { Relation::AtLeast };
            let (relation, value) = split.cut.map_or((Relation::Is, code), |cut| (side, cut));
            (code != Code::MISSING).then(|| Test::new(split.column, relation, value))
        };
        let tests: Vec<Test> =
            self.table.splits.iter().zip(&leaf.path[1..]).filter_map(branch).collect();
        let words = |test: &Test| match test.relation {
            Relation::AtMost => {
                format!("{} < {}", self.feature(test.column), self.value(test.value()))
            }
            _ => self.test(test),
        };
        let when = self.telling(&tests).map(words).collect();
        self.rule(when, leaf.successes, leaf.failures, leaf.since)
    }

    fn telling<'t>(&'t self, tests: &'t [Test]) -> impl Iterator<Item = &'t Test> {
        tests.iter().filter(move |test| {
            !self.says_nothing(test.column) && !tests.iter().any(|other| is_implied(test, other))
        })
    }
}
