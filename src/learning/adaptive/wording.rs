//! Conditions and leaves in the program's own names, with no more tests than are needed.

use super::catalog::{Catalog, Origin, plan_code};
use super::causes::Hypothesis;
use super::code::{Code, Relation, Test};
use super::goal::{Scope, Stage};
use super::table::{Leaf, Split, Table};
use crate::learning::{PlanProfile, Rule};
use crate::term::Term;

/// Longer values are cut short in a rule.
const MAX_NAME_CHARS: usize = 80;

/// The text of the categories in use.
#[derive(Clone, Debug, Default)]
pub struct Names(pub imbl::OrdMap<Code, String>);

impl Names {
    /// Notes the text of a value, and of the parts of it that may be features.
    pub fn note(&mut self, term: &Term) {
        if let Term::Number(_) = term {
            return;
        }
        let parts = term.parts().filter(|&(_, depth)| depth <= super::catalog::MAX_NESTING);
        for (part, _) in parts.take(super::catalog::MAX_COLUMNS) {
            let code = Code::of(part);
            if code.is_category() && !self.0.contains_key(&code) {
                self.0.insert(code, format!("{:.MAX_NAME_CHARS$}", part.to_string()));
            }
        }
    }
}

/// Puts what is known of one plan into words.
pub struct RuleWriter<'a> {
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

impl RuleWriter<'_> {
    /// Whether a column can only name the one plan of an earlier goal.
    fn says_nothing(&self, column: usize) -> bool {
        let origin = &self.catalog.schemas[self.scope.goal].columns[column].origin;
        let Origin::Earlier { goal, variable: None, .. } = origin else { return false };
        let mut plans = self.catalog.plans_of(*goal).map(|plan| &plan.name);
        let first = plans.next();
        let is_split_on = self.table.splits.iter().any(|split| split.column == column);
        plans.all(|name| Some(name) == first) && !is_split_on
    }

    /// Whether a column is one of this plan's own features, and not only of the goal's other plans.
    fn is_own(&self, column: usize) -> bool {
        let schema = &self.catalog.schemas[self.scope.goal];
        match &schema.columns[schema.whole(column)].origin {
            Origin::Variable(name) => self.plan.features.contains(name),
            origin => matches!(origin, Origin::Argument(_)),
        }
    }

    fn value(&self, code: Code) -> String {
        let plan = || self.catalog.plans.values().find(|entry| plan_code(entry.profile.id) == code);
        let number = code.as_number().map(|number| Term::Number(number).to_string());
        let category = || self.names.0.get(&code).filter(|_| code != Code::MISSING).cloned();
        let text = number.or_else(category).or_else(|| Some(plan()?.profile.name.clone()));
        text.unwrap_or_else(|| "_".to_owned())
    }

    fn variable(&self, column: usize) -> String {
        match &self.catalog.schemas[self.scope.goal].columns[column].origin {
            Origin::Element { of, index } => format!("{}[{}]", self.variable(*of), index + 1),
            Origin::Indexed { list, counter, first } => {
                let offset = if *first == 0 { " + 1" } else { "" };
                format!("{}[{}{offset}]", self.variable(*list), self.variable(*counter))
            }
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
        let is_length = schema.columns[column].is_list && !schema.identity.contains(&column);
        if is_length { format!("length({name})") } else { name }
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
        let later = self.scope.stage == Stage::Later;
        Rule { later, ..Rule::new(&self.plan.name, when, [successes, failures], since_episode) }
    }

    pub fn cause(&self, cause: &Hypothesis) -> Rule {
        let when = self.informative(&cause.condition[1..]).map(|test| self.test(test)).collect();
        self.rule(when, cause.successes, cause.failures, cause.since)
    }

    pub fn leaf(&self, leaf: &Leaf) -> Rule {
        // The side of a cut is written as a bound at the cut; below it, the bound is strict.
        let branch = |(split, &code): (Split, &Code)| {
            let side = if code == Code::number(0.0) { Relation::AtMost } else { Relation::AtLeast };
            let (relation, value) = split.cut.map_or((Relation::Is, code), |cut| (side, cut));
            match code {
                Code::MISSING if !self.is_own(split.column) => None,
                Code::MISSING if split.cut.is_some() => {
                    Some(Test::new(split.column, Relation::IsNot, code))
                }
                _ => Some(Test::new(split.column, relation, value)),
            }
        };
        let identity = self.catalog.schemas[self.scope.goal].identity.iter();
        let identity = identity.map(|&column| Split { column, cut: None });
        let splits = identity.chain(self.table.splits_of(leaf.partition).copied());
        let tests: Vec<Test> = splits.zip(&leaf.path).skip(1).filter_map(branch).collect();
        let words = |test: &Test| match test.relation {
            Relation::AtMost => {
                format!("{} < {}", self.feature(test.column), self.value(test.value()))
            }
            Relation::IsNot => format!("{} is not a number", self.variable(test.column)),
            _ if test.value() == Code::MISSING => {
                format!("{} is missing", self.variable(test.column))
            }
            _ => self.test(test),
        };
        let when = self.informative(&tests).map(words).collect();
        Rule {
            cost: leaf.cost.map(f64::from),
            ..self.rule(when, leaf.successes, leaf.failures, leaf.since)
        }
    }

    /// The tests that add something: on what the goal was given first, and then on what was chosen.
    fn informative<'t>(&'t self, tests: &'t [Test]) -> impl Iterator<Item = &'t Test> {
        let adds = |test: &&Test| {
            !self.says_nothing(test.column) && !tests.iter().any(|other| is_implied(test, other))
        };
        let schema = &self.catalog.schemas[self.scope.goal];
        let is_given = |test: &Test| {
            matches!(schema.columns[schema.whole(test.column)].origin, Origin::Argument(_))
        };
        let mut informative: Vec<_> = tests.iter().filter(adds).collect();
        informative.sort_by_key(|test| (!is_given(test), test.column));
        informative.into_iter()
    }
}
