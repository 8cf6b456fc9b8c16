//! What has been learnt, as rules and as the evidence for an option.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Adaptive;
use super::blame::BELIEVED;
use super::catalog::{Predecessors, plan_code};
use super::causes::{Hypothesis, NEGLIGIBLE};
use super::code::{Code, PLAN, Row};
use super::goal::{GoalModel, Scope};
use super::model::{Scratch, Snapshot};
use super::rate::LEAST_RATE;
use super::regression::Neighbourhood;
use super::table::{Leaf, leaf_key};
use super::wording::Wording;
use crate::learning::{Candidate, Estimate, PlanProfile, Rule, Situation};

/// A leaf is a rule once it has counted this many outcomes.
const LEAST_OUTCOMES: u64 = 5;

impl Adaptive {
    /// The believed causes of a plan's failures, each with its chance of striking. Hypotheses that
    /// differ only in the other plans that they cover, or in their onset, are one cause.
    fn believed_causes(&self, plan: &PlanProfile, scope: Scope) -> Vec<(f32, &Hypothesis)> {
        let code = plan_code(plan.id);
        let own = self.causes.all.iter().filter(|it| it.scope == scope && it.plans.contains(&code));
        let mut own: Vec<&Hypothesis> = own.collect();
        own.sort_by(|a, b| {
            a.condition[1..].cmp(&b.condition[1..]).then(b.belief.total_cmp(&a.belief))
        });
        let alike = own.chunk_by(|a, b| a.condition[1..] == b.condition[1..]);
        let causes = alike.map(|alike| (alike.iter().map(|it| it.belief).sum::<f32>(), alike[0]));
        // Thousands of conditions are tried, so one in a thousand would still be a matter of course.
        let noise = self.models[scope.index()].noise.max(LEAST_RATE);
        let could_be_chance = |cause: &Hypothesis| {
            noise.powf(cause.failures as f32 - cause.successes as f32) > NEGLIGIBLE * NEGLIGIBLE
        };
        let names_dormant = |cause: &Hypothesis| {
            cause.condition[1..].iter().any(|it| self.is_dormant(&[it.value()]))
        };
        causes
            .filter(|&(belief, cause)| {
                belief >= BELIEVED / 2.0 && !could_be_chance(cause) && !names_dormant(cause)
            })
            .map(|(belief, cause)| (belief * cause.strength, cause))
            .collect()
    }

    /// The leaves of each option's likeliest tree.
    fn leaves(&self, scope: Scope) -> impl Iterator<Item = &Leaf> {
        let (schema, table) =
            (&self.catalog.schemas[scope.goal], &self.models[scope.index()].table);
        let is_used = move |leaf: &&Leaf| {
            table
                .root_of(schema, leaf)
                .is_some_and(|root| table.likeliest_partition(root) == leaf.partition)
        };
        table
            .leaves
            .values()
            .map(|leaf| &**leaf)
            .filter(is_used)
            .filter(|leaf| !self.is_dormant(&leaf.path))
    }

    /// The size of a plan's tree: a branch for each test of each cause, above its table's leaves.
    pub(super) fn tree_nodes(&self, plan: &PlanProfile, goal: usize) -> usize {
        let branches = |scope| {
            let tests =
                self.believed_causes(plan, scope).into_iter().map(|(_, it)| it.condition.len() - 1);
            let leaves = self.leaves(scope).filter(|leaf| leaf.path[PLAN] == plan_code(plan.id));
            tests.sum::<usize>() + leaves.count().saturating_sub(1)
        };
        1 + 2 * Scope::of(goal).map(branches).iter().sum::<usize>()
    }

    /// The likeliest cause for whose sake the agent has left a leaf that used to work. The leaf's
    /// counts stand still from then on, and so no longer say what is believed.
    fn overruling(&self, scope: Scope, leaf: &Leaf) -> Option<&Hypothesis> {
        let blamed = || {
            self.causes
                .all
                .iter()
                .filter(|it| it.scope == scope && (it.since..=it.last_failure).contains(&leaf.used))
        };
        let is_overruled = leaf.last_failed
            && leaf.successes > leaf.failures
            && blamed().map(Hypothesis::hazard).sum::<f32>() >= BELIEVED / 2.0;
        is_overruled.then(|| blamed().max_by(|a, b| a.hazard().total_cmp(&b.hazard())))?
    }

    /// Whether a cause that arose after a leaf was last used would have struck that use.
    fn is_outdated(&self, scope: Scope, leaf: &Leaf) -> bool {
        let (schema, model) = (&self.catalog.schemas[scope.goal], &self.models[scope.index()]);
        let GoalModel { window, table, .. } = model;
        let first = window.records.partition_point(|it| it.episode < leaf.used);
        let uses = (first..window.records.len())
            .take_while(|&row| window.records[row].episode == leaf.used);
        let own = leaf_key(leaf.partition, leaf.path.iter().copied());
        uses.filter(|&row| table.key_in(schema, leaf.partition, &|it| window.value(row, it)) == own)
            .any(|row| {
                let row: Row = (0..schema.columns.len()).map(|it| window.value(row, it)).collect();
                let newer = self
                    .causes
                    .all
                    .iter()
                    .filter(|it| it.scope == scope && it.last_failure > leaf.used);
                let striking = newer.filter(|it| schema.holds(&it.condition, &row));
                striking.map(Hypothesis::hazard).sum::<f32>() >= BELIEVED / 2.0
            })
    }

    /// Whether any of these values names a plan that the program no longer has.
    fn is_dormant(&self, values: &[Code]) -> bool {
        self.roster.dormant().any(|plan| values.contains(&plan_code(plan)))
    }

    /// The causes, the surest first; then the leaves, the most used first. A leaf that mostly fails,
    /// and yet is the best of those that differ only in the option, goes ahead.
    pub(super) fn explain(&self) -> Vec<Rule> {
        let (mut causes, mut rules) = (Vec::new(), Vec::new());
        for scope in (0..self.catalog.schemas.len()).flat_map(Scope::of) {
            let (table, schema) =
                (&self.models[scope.index()].table, &self.catalog.schemas[scope.goal]);
            let mut rivals: BTreeMap<_, Vec<&Leaf>> = BTreeMap::new();
            for leaf in self.leaves(scope) {
                rivals
                    .entry((leaf.partition, &leaf.path[schema.identity.len()..]))
                    .or_default()
                    .push(leaf);
            }
            let is_best = |leaf: &Leaf| {
                let (own, others) =
                    ((leaf.partition, &leaf.path[schema.identity.len()..]), rivals.iter());
                let overlapping =
                    others.filter(|(key, _)| key.0 != own.0 || **key == own).flat_map(|it| it.1);
                let mut others = overlapping.filter(|other| other.path != leaf.path).peekable();
                others.peek().is_some() && others.all(|other| other.rate.mean() > leaf.rate.mean())
            };
            for plan in
                self.catalog.plans_of(scope.goal).filter(|it| !self.roster.is_dormant(it.id))
            {
                let words =
                    Wording { catalog: &self.catalog, names: &self.names, plan, scope, table };
                let believed = self.believed_causes(plan, scope).into_iter();
                causes.extend(believed.map(|(hazard, cause)| (hazard, words.cause(cause))));
                for leaf in
                    rivals.values().flatten().filter(|leaf| leaf.path[PLAN] == plan_code(plan.id))
                {
                    if leaf.successes + leaf.failures < LEAST_OUTCOMES
                        || !leaf.last_failed && self.is_outdated(scope, leaf)
                    {
                        continue;
                    }
                    let rule = words.leaf(leaf);
                    let Some(cause) = self.overruling(scope, leaf) else {
                        let best = (1..leaf.failures).contains(&leaf.successes) && is_best(leaf);
                        rules.push(Rule { best, ..rule });
                        continue;
                    };
                    // The cause may be in doubt, but that this leaf has stopped working is not.
                    if !self.believed_causes(plan, scope).iter().any(|it| it.1.since == cause.since)
                    {
                        causes
                            .push((cause.hazard(), Rule { when: rule.when, ..words.cause(cause) }));
                    }
                }
            }
        }
        causes.sort_by(|a, b| b.0.total_cmp(&a.0));
        rules.sort_by_key(|rule| Reverse((rule.best, rule.successes + rule.failures)));
        causes.into_iter().map(|(_, rule)| rule).chain(rules).collect()
    }
}

impl Snapshot {
    /// An option's chance of success, with the evidence for it.
    pub(super) fn estimate(&self, situation: &Situation<'_>, option: &Candidate) -> Estimate {
        let earlier = Predecessors::of(&option.plan, situation.earlier, situation.parent);
        let mut reasons = Vec::new();
        self.consult(option, earlier, &mut Row::new(), |scope, view, row| {
            let (plan, table, schema) =
                (&*option.plan, &view.table, &self.catalog.schemas[scope.goal]);
            let words = Wording { catalog: &self.catalog, names: &self.names, plan, scope, table };
            if view.unanswered_since(schema, row).is_some() {
                reasons.push("its last try got no answer, so the others go first".to_owned());
            }
            if let Some(worst) = view
                .holding(schema, row)
                .filter(|it| it.hazard() >= super::SURPRISING)
                .max_by(|a, b| a.hazard().total_cmp(&b.hazard()))
            {
                reasons.push(format!(
                    "there is a {:.1}% chance that {}",
                    100.0 * worst.belief,
                    words.cause(worst)
                ));
            }
            if let Some(regression) = &view.regression {
                let share =
                    100.0 * regression.predict(row, &mut Neighbourhood::default()).familiarity;
                reasons.push(format!(
                    "estimated from like episodes, {share:.0}% of which took this option"
                ));
            } else if table.plans.contains(&row[PLAN]) {
                reasons.push(match table.leaf(schema, row) {
                    None => "untried here".to_owned(),
                    Some(leaf) if leaf.successes + leaf.failures == 0 => {
                        format!("untried here since the change at episode {}", leaf.since)
                    }
                    Some(leaf) => words.leaf(leaf).to_string(),
                });
            }
        });
        let reason = if reasons.is_empty() {
            "nothing speaks against it".to_owned()
        } else {
            reasons.join("; ")
        };
        let price = self.price(option, earlier, None, &mut Scratch::default());
        Estimate { weight: price.expected.success(), reason }
    }
}
