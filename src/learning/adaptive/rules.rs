//! What has been learnt, as rules.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::blame::BELIEVED;
use super::catalog::plan_code;
use super::causes::{Hypothesis, NEGLIGIBLE};
use super::code::{Code, PLAN, Row};
use super::goal::Scope;
use super::rate::LEAST_RATE;
use super::table::Leaf;
use super::wording::Wording;
use super::{Adaptive, SURPRISING};
use crate::learning::{PlanProfile, Rule};

/// A leaf is a rule once it has counted this many outcomes.
const LEAST_OUTCOMES: u64 = 5;

impl Adaptive {
    /// The causes, the surest first; the suspects; and then the leaves, the most used first. A leaf
    /// that mostly fails, and yet is the best of those that differ only in the option, goes ahead.
    pub(super) fn list_rules(&self) -> Vec<Rule> {
        let (mut causes, mut leaves) = (Vec::new(), Vec::new());
        for scope in (0..self.catalog.schemas.len()).flat_map(Scope::of) {
            for plan in self.catalog.plans_of(scope.goal) {
                let proven = self.proven_causes(plan, scope).into_iter();
                causes.extend(proven.map(|(hazard, cause)| (hazard, cause, plan)));
            }
            leaves.extend(self.leaf_rules(scope));
        }
        causes.sort_by(|a, b| b.0.total_cmp(&a.0));
        leaves.sort_by_key(|rule| Reverse((rule.best, rule.successes + rule.failures)));
        let is_open = |it: &&Hypothesis| causes.iter().all(|proven| proven.1.since != it.since);
        let suspects = self.suspects().into_iter().filter(is_open).filter_map(|suspect| {
            let words =
                self.wording(self.plan_of(suspect.scope, *suspect.plans.first()?)?, suspect.scope);
            Some(Rule { suspected: true, ..words.cause(suspect) })
        });
        let proven = causes.iter().map(|&(_, it, plan)| self.wording(plan, it.scope).cause(it));
        proven.chain(suspects).chain(leaves).collect()
    }

    /// The size of a plan's tree: a branch for each test of each cause, above its table's leaves.
    pub(super) fn tree_nodes(&self, plan: &PlanProfile, goal: usize) -> usize {
        let branches = |scope| {
            let tests =
                self.proven_causes(plan, scope).into_iter().map(|(_, it)| it.condition.len() - 1);
            let leaves = self.leaves(scope).filter(|leaf| leaf.path[PLAN] == plan_code(plan.id));
            tests.sum::<usize>() + leaves.count().saturating_sub(1)
        };
        1 + 2 * Scope::of(goal).map(branches).iter().sum::<usize>()
    }

    fn wording<'a>(&'a self, plan: &'a PlanProfile, scope: Scope) -> Wording<'a> {
        let table = &self.models[scope.index()].table;
        Wording { catalog: &self.catalog, names: &self.names, plan, scope, table }
    }

    fn plan_of(&self, scope: Scope, code: Code) -> Option<&PlanProfile> {
        self.catalog.plans_of(scope.goal).find(|it| plan_code(it.id) == code)
    }

    /// Whether any of these values names a plan that the program no longer has.
    fn is_dormant(&self, mut values: impl Iterator<Item = Code>) -> bool {
        values.any(|value| self.roster.dormant().any(|plan| plan_code(plan) == value))
    }

    /// The rate of failures that come by bad luck.
    fn noise(&self, scope: Scope) -> f32 {
        self.models[scope.index()].noise.max(LEAST_RATE)
    }

    fn names_dormant(&self, cause: &Hypothesis, plan: Code) -> bool {
        self.is_dormant(cause.condition[1..].iter().map(|it| it.value()).chain([plan]))
    }

    /// The proven causes of a plan's failures, each with its chance of striking. Hypotheses that
    /// differ only in the other plans that they cover, or in their onset, are one cause.
    fn proven_causes(&self, plan: &PlanProfile, scope: Scope) -> Vec<(f32, &Hypothesis)> {
        let code = plan_code(plan.id);
        let own = self.causes.all.iter().filter(|it| it.scope == scope && it.plans.contains(&code));
        let mut own: Vec<&Hypothesis> = own.collect();
        own.sort_by(|a, b| {
            a.condition[1..].cmp(&b.condition[1..]).then(b.belief.total_cmp(&a.belief))
        });
        let alike = own.chunk_by(|a, b| a.condition[1..] == b.condition[1..]);
        let causes = alike.map(|alike| (alike.iter().map(|it| it.belief).sum::<f32>(), alike[0]));
        // Thousands of conditions are tried, so one in a thousand would still be a matter of course.
        let luck =
            |it: &Hypothesis| self.noise(scope).powf(it.failures as f32 - it.successes as f32);
        causes
            .filter(|&(belief, cause)| {
                belief >= BELIEVED / 2.0 && luck(cause) <= NEGLIGIBLE * NEGLIGIBLE
            })
            .filter(|(_, cause)| !self.names_dormant(cause, code))
            .map(|(belief, cause)| (belief * cause.strength, cause))
            .collect()
    }

    /// Where failures are rare, the likeliest cause of each run of them that is believed to have one.
    fn suspects(&self) -> Vec<&Hypothesis> {
        let mut all: Vec<&Hypothesis> = self.causes.all.iter().collect();
        all.sort_by(|a, b| a.since.cmp(&b.since).then(b.belief.total_cmp(&a.belief)));
        let rivals = all.chunk_by(|a, b| a.since == b.since);
        let believed =
            rivals.filter(|it| it.iter().map(|it| it.belief).sum::<f32>() >= BELIEVED / 2.0);
        let is_surprising = |it: &&Hypothesis| {
            self.noise(it.scope) <= SURPRISING
                && it.failures > it.successes
                && it.plans.first().is_some_and(|&plan| !self.names_dormant(it, plan))
        };
        believed.map(|rivals| rivals[0]).filter(is_surprising).collect()
    }

    /// The leaves of each option's likeliest tree.
    fn leaves(&self, scope: Scope) -> impl Iterator<Item = &Leaf> {
        let (schema, table) =
            (&self.catalog.schemas[scope.goal], &self.models[scope.index()].table);
        let is_used = move |leaf: &&Leaf| {
            let root = table.root_of(schema, leaf);
            root.is_some_and(|root| table.likeliest_partition(root) == leaf.partition)
                && !self.is_dormant(leaf.path.iter().copied())
        };
        table.leaves.values().map(|leaf| &**leaf).filter(is_used)
    }

    /// Whether causes keep the agent away from a leaf that used to work. Its counts stand still from
    /// then on, and so no longer say what is believed.
    fn is_overruled(&self, scope: Scope, leaf: &Leaf) -> bool {
        let schema = &self.catalog.schemas[scope.goal];
        let splits = self.models[scope.index()].table.splits_of(leaf.partition);
        let columns = splits.map(|split| split.cut.is_none().then_some(split.column));
        let mut row = Row::from_elem(Code::MISSING, schema.columns.len());
        for (column, &value) in
            schema.identity.iter().copied().map(Some).chain(columns).zip(&leaf.path)
        {
            column.into_iter().for_each(|column| row[column] = value);
        }
        let overrules = |it: &&Hypothesis| {
            (it.scope == scope && it.last_failure >= leaf.used)
                && (leaf.last_failed && it.since <= leaf.used || schema.holds(&it.condition, &row))
        };
        let hazard: f32 = self.causes.all.iter().filter(overrules).map(Hypothesis::hazard).sum();
        leaf.successes > leaf.failures && hazard >= BELIEVED / 2.0
    }

    fn leaf_rules(&self, scope: Scope) -> Vec<Rule> {
        let options = self.catalog.schemas[scope.goal].identity.len();
        let mut rivals: BTreeMap<_, Vec<&Leaf>> = BTreeMap::new();
        for leaf in self.leaves(scope) {
            rivals.entry((leaf.partition, &leaf.path[options..])).or_default().push(leaf);
        }
        let is_best = |leaf: &Leaf| {
            let own = (leaf.partition, &leaf.path[options..]);
            let overlapping =
                rivals.iter().filter(|(key, _)| key.0 != own.0 || **key == own).flat_map(|it| it.1);
            let mut others = overlapping.filter(|other| other.path != leaf.path).peekable();
            others.peek().is_some() && others.all(|other| other.rate.mean() > leaf.rate.mean())
        };
        let is_telling = |leaf: &&&Leaf| {
            leaf.successes + leaf.failures >= LEAST_OUTCOMES && !self.is_overruled(scope, leaf)
        };
        let rule = |leaf: &&Leaf| {
            let rule = self.wording(self.plan_of(scope, leaf.path[PLAN])?, scope).leaf(leaf);
            Some(Rule {
                best: (1..leaf.failures).contains(&leaf.successes) && is_best(leaf),
                ..rule
            })
        };
        rivals.values().flatten().filter(is_telling).filter_map(rule).collect()
    }
}
