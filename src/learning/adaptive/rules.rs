//! What has been learnt, as rules.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::blame::MIN_BELIEF;
use super::catalog::plan_code;
use super::causes::{Hypothesis, NEGLIGIBLE};
use super::code::{Code, PLAN, Row, Test};
use super::goal::Scope;
use super::rate::MIN_RATE;
use super::table::Leaf;
use super::wording::RuleWriter;
use super::{Adaptive, RARE_CHANCE};
use crate::learning::{PlanProfile, Rule};

/// A leaf is a rule once it has counted this many outcomes.
const MIN_OUTCOMES: u64 = 5;

impl Adaptive {
    /// Proven causes, surest first; suspected ones; then leaves, most used first. A leaf that
    /// mostly fails but is still the best option in its situation leads the leaves.
    pub(super) fn list_rules(&self) -> Vec<Rule> {
        let (mut causes, mut leaves) = (Vec::new(), Vec::new());
        for scope in (0..self.catalog.schemas.len()).flat_map(Scope::of) {
            for plan in self.catalog.plans_of(scope.goal) {
                for (hazard, cause) in self.believed_causes(plan, scope) {
                    let suspected = !self.is_proven(cause);
                    // A condition that has held only once picks out a row, and explains nothing.
                    let recurs = cause.frequency > 0.0 || cause.failures > 1;
                    if !suspected || recurs && self.causes.chance_of_noise(cause) <= RARE_CHANCE {
                        let rule = Rule { suspected, ..self.wording(plan, scope).cause(cause) };
                        causes.push((hazard, rule));
                    }
                }
            }
            leaves.extend(self.leaf_rules(scope));
        }
        causes.sort_by(|a, b| a.1.suspected.cmp(&b.1.suspected).then(b.0.total_cmp(&a.0)));
        leaves.sort_by_key(|rule| Reverse((rule.best, rule.successes + rule.failures)));
        // Of the rivals for one run of failures, only the likeliest is named.
        let mut onsets = BTreeSet::new();
        causes.retain(|(_, rule)| onsets.insert(rule.since_episode) || !rule.suspected);
        causes.into_iter().map(|(_, rule)| rule).chain(leaves).collect()
    }

    /// The size of a plan's tree: a branch for each test of each cause, above its table's leaves.
    pub(super) fn tree_nodes(&self, plan: &PlanProfile, goal: usize) -> usize {
        let branches = |scope| {
            let causes = self.believed_causes(plan, scope).into_iter();
            let tests =
                causes.filter(|it| self.is_proven(it.1)).map(|(_, it)| it.condition.len() - 1);
            let leaves = self.leaves(scope).filter(|leaf| leaf.path[PLAN] == plan_code(plan.id));
            tests.sum::<usize>() + leaves.count().saturating_sub(1)
        };
        1 + 2 * Scope::of(goal).map(branches).iter().sum::<usize>()
    }

    fn wording<'a>(&'a self, plan: &'a PlanProfile, scope: Scope) -> RuleWriter<'a> {
        let table = &self.models[scope.index()].table;
        RuleWriter { catalog: &self.catalog, names: &self.names, plan, scope, table }
    }

    fn plan_of(&self, scope: Scope, code: Code) -> Option<&PlanProfile> {
        self.catalog.plans_of(scope.goal).find(|it| plan_code(it.id) == code)
    }

    /// Whether any of these values names a plan that the program no longer has.
    fn is_dormant(&self, values: &[Code]) -> bool {
        self.history.dormant().any(|plan| values.contains(&plan_code(plan)))
    }

    /// The believed causes of a plan's failures, each with its hazard. Hypotheses that differ only
    /// in their onset, or in the other plans that they cover, count as one.
    fn believed_causes(&self, plan: &PlanProfile, scope: Scope) -> Vec<(f32, &Hypothesis)> {
        let code = plan_code(plan.id);
        let own = self.causes.all.iter().filter(|it| it.scope == scope && it.plans.contains(&code));
        let mut own: Vec<&Hypothesis> = own.collect();
        own.sort_by(|a, b| {
            a.condition[1..].cmp(&b.condition[1..]).then(b.belief.total_cmp(&a.belief))
        });
        let alike = own.chunk_by(|a, b| a.condition[1..] == b.condition[1..]);
        let values =
            |it: &Hypothesis| it.condition[1..].iter().map(Test::value).collect::<Vec<_>>();
        alike
            .map(|alike| (alike.iter().map(|it| it.hazard()).sum::<f32>(), alike[0]))
            .filter(|&(hazard, cause)| {
                hazard >= MIN_BELIEF / 2.0 && cause.failures > cause.successes
            })
            .filter(|(_, cause)| !self.is_dormant(&values(cause)) && !self.is_dormant(&[code]))
            .collect()
    }

    /// Whether a cause has too many failures to be chance. The bar is one in a million, because
    /// thousands of conditions are tried.
    fn is_proven(&self, cause: &Hypothesis) -> bool {
        let noise = self.models[cause.scope.index()].noise.max(MIN_RATE);
        let chance_of_noise = noise.powf(cause.failures as f32 - cause.successes as f32);
        chance_of_noise <= NEGLIGIBLE * NEGLIGIBLE
    }

    /// The leaves of each option's likeliest tree.
    fn leaves(&self, scope: Scope) -> impl Iterator<Item = &Leaf> {
        let (schema, table) =
            (&self.catalog.schemas[scope.goal], &self.models[scope.index()].table);
        let is_used = move |leaf: &&Leaf| {
            let root = table.root_of(schema, leaf);
            root.is_some_and(|root| table.likeliest_partition(root) == leaf.partition)
                && !self.is_dormant(&leaf.path)
        };
        table.leaves.values().map(|leaf| &**leaf).filter(is_used)
    }

    /// Whether causes keep the agent away from a leaf that used to work, which makes its counts
    /// stale.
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
        leaf.successes > leaf.failures && hazard >= MIN_BELIEF / 2.0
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
        let is_informative = |leaf: &&&Leaf| {
            leaf.successes + leaf.failures >= MIN_OUTCOMES && !self.is_overruled(scope, leaf)
        };
        let rule = |leaf: &&Leaf| {
            let rule = self.wording(self.plan_of(scope, leaf.path[PLAN])?, scope).leaf(leaf);
            Some(Rule {
                best: (1..leaf.failures).contains(&leaf.successes) && is_best(leaf),
                ..rule
            })
        };
        rivals.values().flatten().filter(is_informative).filter_map(rule).collect()
    }
}
