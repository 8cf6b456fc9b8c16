//! What has been learnt, in the program's own names.

use serde::{Deserialize, Serialize};

use super::Adaptive;
use super::catalog::{Catalog, Lenders, Origin, plan_code};
use super::code::{Code, Relation, Row, Test};
use super::ledger::{Scope, Span};
use super::model::Snapshot;
use super::suspect::Suspect;
use super::table::{Leaf, Split};
use crate::learning::features::MAX_LIST_ITEMS;
use crate::learning::{Candidate, Estimate, PlanProfile, Rule, Situation};
use crate::term::Term;

/// A suspect is reported as a rule from this belief up.
const REPORTED: f32 = 0.3;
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
struct Wording<'a> {
    catalog: &'a Catalog,
    names: &'a Names,
    plan: &'a PlanProfile,
    scope: Scope,
}

impl Wording<'_> {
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
        Rule { plan: self.plan.name.clone(), when, later, successes, failures, since_episode }
    }

    fn suspect(&self, suspect: &Suspect) -> Rule {
        let when = suspect.condition.iter().skip(1).map(|test| self.test(test)).collect();
        self.rule(when, suspect.successes, suspect.failures, suspect.since)
    }

    fn leaf(&self, splits: &[Split], leaf: &Leaf) -> Rule {
        let branch = |(split, &code): (&Split, &Code)| {
            let side = if code == Code::number(0.0) { "<" } else { ">=" };
            let (relation, value) = split.cut.map_or(("=", code), |cut| (side, cut));
            format!("{} {relation} {}", self.feature(split.column), self.value(value))
        };
        let branches =
            splits.iter().zip(&leaf.path[1..]).filter(|(_, code)| **code != Code::MISSING);
        self.rule(branches.map(branch).collect(), leaf.successes, leaf.failures, leaf.since)
    }
}

impl Adaptive {
    /// The believed causes of a plan's failures, each with its chance of striking. Suspects that
    /// differ only in the other plans that they cover, or in their onset, are one cause.
    fn causes(&self, plan: &PlanProfile, scope: Scope) -> Vec<(f32, &Suspect)> {
        let (code, ledger) = (plan_code(plan.id), &self.ledgers[scope.index()]);
        let mut suspects: Vec<&Suspect> = self
            .suspects
            .all
            .iter()
            .filter(|suspect| {
                suspect.scope == scope
                    && suspect.plans.contains(&code)
                    && suspect.belief > REPORTED / 30.0
                    && ledger.vouches_for(suspect.struck)
            })
            .collect();
        suspects.sort_by(|a, b| {
            a.condition[1..].cmp(&b.condition[1..]).then(b.belief.total_cmp(&a.belief))
        });
        let causes = suspects.chunk_by(|a, b| a.condition[1..] == b.condition[1..]);
        let causes =
            causes.map(|alike| (alike.iter().map(|suspect| suspect.belief).sum::<f32>(), alike[0]));
        causes
            .filter(|&(belief, _)| belief >= REPORTED)
            .map(|(belief, first)| (belief * first.strength, first))
            .collect()
    }

    fn leaves(&self, plan: &PlanProfile, scope: Scope) -> impl Iterator<Item = &Leaf> {
        let (code, table) = (plan_code(plan.id), &self.ledgers[scope.index()].table);
        let leaves = table.plans.contains(&code).then(|| table.leaves.values());
        leaves.into_iter().flatten().map(|leaf| &**leaf).filter(move |leaf| leaf.path[0] == code)
    }

    /// The size of a plan's tree: a branch for each test of each cause, above its table's leaves.
    pub(super) fn tree_nodes(&self, plan: &PlanProfile, goal: usize) -> usize {
        let nodes = |scope| {
            let tests = self
                .causes(plan, scope)
                .into_iter()
                .map(|(_, suspect)| suspect.condition.len() - 1);
            2 * tests.sum::<usize>() + 2 * self.leaves(plan, scope).count().saturating_sub(1)
        };
        1 + Scope::of(goal).map(nodes).iter().sum::<usize>()
    }

    /// The causes, the surest first; then the leaves, the most used first.
    pub(super) fn explain(&self) -> Vec<Rule> {
        let (mut causes, mut leaves) = (Vec::new(), Vec::new());
        for entry in self.catalog.plans.values() {
            for scope in Scope::of(entry.goal) {
                let (plan, splits) = (&*entry.profile, &self.ledgers[scope.index()].table.splits);
                let words = Wording { catalog: &self.catalog, names: &self.names, plan, scope };
                causes.extend(
                    self.causes(plan, scope)
                        .into_iter()
                        .map(|(hazard, cause)| (hazard, words.suspect(cause))),
                );
                leaves.extend(self.leaves(plan, scope).map(|leaf| words.leaf(splits, leaf)));
            }
        }
        causes.sort_by(|a, b| b.0.total_cmp(&a.0));
        leaves.retain(|rule| rule.successes + rule.failures > 0);
        leaves.sort_by_key(|rule| std::cmp::Reverse(rule.successes + rule.failures));
        causes.into_iter().map(|(_, rule)| rule).chain(leaves).collect()
    }
}

impl Snapshot {
    /// An option's chance of success, with the evidence for it.
    pub(super) fn estimate(&self, situation: &Situation<'_>, option: &Candidate) -> Estimate {
        let lenders = Lenders::of(&option.plan, situation.earlier, situation.parent);
        let (mut weight, mut reasons) = (1.0, Vec::new());
        self.consult(option, lenders, &mut Row::new(), |scope, sheet, row| {
            let words =
                Wording { catalog: &self.catalog, names: &self.names, plan: &option.plan, scope };
            let suspects = || self.holding(scope, sheet, row);
            weight *= 1.0 - f64::from(suspects().map(Suspect::hazard).sum::<f32>().min(1.0));
            if let Some(worst) = suspects().max_by(|a, b| a.hazard().total_cmp(&b.hazard())) {
                let (belief, heed) = (100.0 * worst.belief, 100.0 * worst.heed(self.now));
                let rule = words.suspect(worst);
                reasons.push(format!("{rule}: {belief:.1}% sure, {heed:.0}% heeded at its age"));
            }
            if let Some(rate) = sheet.table.rate(row, self.now, &self.settings) {
                weight *= 1.0 - f64::from(rate.mean());
                let leaf = sheet.table.leaf(row).map(|leaf| words.leaf(&sheet.table.splits, leaf));
                let evidence = leaf.map_or("untried here".to_owned(), |rule| rule.to_string());
                let hope = 1.0 - rate.index(&self.settings);
                reasons.push(format!("{evidence}: ranked as {hope:.3} for what a try may teach"));
            }
        });
        let reason = if reasons.is_empty() {
            "nothing speaks against it".to_owned()
        } else {
            reasons.join("; ")
        };
        Estimate { weight, reason }
    }
}
