//! What has been learnt, as rules and as the evidence for an option.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::catalog::{Lenders, Origin, plan_code};
use super::code::{Code, PLAN, Row, Test};
use super::ledger::Scope;
use super::model::Snapshot;
use super::suspect::Suspect;
use super::table::{Leaf, Path};
use super::wording::Wording;
use super::{Adaptive, UNHEARD_OF};
use crate::learning::{Candidate, Estimate, PlanProfile, Rule, Situation};

/// A suspect is reported as a rule from this belief up.
const REPORTED: f32 = 0.3;

/// Whether an option with these counts mostly works, and could still have had all of a cause's failures.
fn could_be_bad_luck(cause: &Suspect, successes: u64, failures: u64) -> bool {
    let rate = failures as f32 / (successes + failures) as f32;
    successes > failures && rate.powf(cause.failures as f32) > UNHEARD_OF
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

    /// Whether the table has it that the plan mostly works where a cause holds, and fails often
    /// enough there for the cause's failures to be bad luck.
    fn is_contradicted(&self, plan: &PlanProfile, cause: &Suspect) -> bool {
        let splits = &self.ledgers[cause.scope.index()].table.splits;
        let passes = |leaf: &Leaf, test: &Test| {
            let place = splits.iter().position(|it| it.column == test.column && it.cut.is_none());
            test.is_on_set() || place.is_none_or(|place| test.accepts(leaf.path[place + 1]))
        };
        let (successes, failures) = self
            .leaves(plan, cause.scope)
            .filter(|leaf| cause.condition[PLAN + 1..].iter().all(|test| passes(leaf, test)))
            .fold((0, 0), |sum, leaf| (sum.0 + leaf.successes, sum.1 + leaf.failures));
        could_be_bad_luck(cause, successes, failures)
    }

    /// Whether a test holds in the whole of a leaf, as far as the values seen in its column tell.
    fn holds_throughout(&self, scope: Scope, leaf: &Leaf, test: &Test) -> bool {
        let ledger = &self.ledgers[scope.index()];
        let branches = || {
            let all = ledger.table.splits.iter().zip(&leaf.path[1..]);
            all.filter(|(split, _)| split.column == test.column)
        };
        let edges = branches().map(|(split, &branch)| split.cut.unwrap_or(branch));
        let mut values = (ledger.values(test.column).iter().copied().chain(edges))
            .filter(|&value| branches().all(|(split, &branch)| split.branch(value) == branch))
            .peekable();
        !test.is_on_set() && values.peek().is_some() && values.all(|value| test.accepts(value))
    }

    /// The suspect for whose sake the agent has left a leaf that used to work. The leaf's counts
    /// stand still from then on, and so no longer say what is believed.
    fn overruling(&self, scope: Scope, leaf: &Leaf) -> Option<&Suspect> {
        let is_bad_luck = |suspect: &Suspect| {
            let before = leaf.failures.saturating_sub(suspect.failures);
            could_be_bad_luck(suspect, leaf.successes, before)
        };
        let overrules = |suspect: &&Suspect| {
            suspect.scope == scope
                && suspect.struck >= leaf.used
                && suspect.failures > suspect.successes
                && !is_bad_luck(suspect)
                && suspect.condition[PLAN].accepts(leaf.path[PLAN])
                && suspect.condition[1..].iter().all(|it| self.holds_throughout(scope, leaf, it))
        };
        let suspects = || self.suspects.all.iter().filter(overrules);
        let is_overruled = leaf.successes > leaf.failures
            && suspects().map(Suspect::hazard).sum::<f32>() >= REPORTED;
        is_overruled.then(|| suspects().max_by(|a, b| a.hazard().total_cmp(&b.hazard())))?
    }

    /// Of each set of leaves that differ only in what the agent chooses, the one believed best.
    fn favourites(&self, scope: Scope) -> Vec<&Path> {
        let (table, schema) =
            (&self.ledgers[scope.index()].table, &self.catalog.schemas[scope.goal]);
        let is_given = |column| !matches!(schema.source_of(column).origin, Origin::Variable(_));
        let mut rivals: BTreeMap<Path, Vec<&Leaf>> = BTreeMap::new();
        for leaf in table.leaves.values().filter(|leaf| !self.is_dormant(&leaf.path)) {
            let branches = table.splits.iter().zip(&leaf.path[1..]);
            let given = branches.filter(|(split, _)| is_given(split.column)).map(|(_, code)| *code);
            rivals.entry(given.collect()).or_default().push(leaf);
        }
        let best = rivals.into_values().filter(|leaves| leaves.len() > 1).filter_map(|leaves| {
            leaves.into_iter().min_by(|a, b| a.rate.mean().total_cmp(&b.rate.mean()))
        });
        best.filter(|leaf| (1..leaf.failures).contains(&leaf.successes))
            .map(|leaf| &leaf.path)
            .collect()
    }

    /// Whether any of these values names a plan that the program no longer has.
    fn is_dormant(&self, values: &[Code]) -> bool {
        self.roster.dormant().any(|plan| values.contains(&plan_code(plan)))
    }

    /// The causes, the surest first; then the leaves, the most used first, save that the best of a
    /// bad lot go ahead; then the causes that the leaves contradict. A leaf that a cause has
    /// overruled is left out.
    pub(super) fn explain(&self) -> Vec<Rule> {
        let (mut causes, mut leaves) = (Vec::new(), Vec::new());
        for scope in (0..self.catalog.schemas.len()).flat_map(Scope::of) {
            let (table, favourites) = (&self.ledgers[scope.index()].table, self.favourites(scope));
            let plans = self.catalog.plans_of(scope.goal);
            for plan in plans.filter(|plan| !self.roster.is_dormant(plan.id)) {
                let words =
                    Wording { catalog: &self.catalog, names: &self.names, plan, scope, table };
                let (mut believed, mut overruling) = (self.causes(plan, scope), Vec::new());
                for leaf in self.leaves(plan, scope).filter(|leaf| !self.is_dormant(&leaf.path)) {
                    let Some(cause) = self.overruling(scope, leaf) else {
                        let best = favourites.contains(&&leaf.path);
                        leaves.push(Rule { best, ..words.leaf(leaf) });
                        continue;
                    };
                    overruling.push(&cause.condition[1..]);
                    if believed.iter().all(|(_, it)| it.condition[1..] != cause.condition[1..]) {
                        believed.push((cause.hazard(), cause));
                    }
                }
                for (hazard, cause) in believed {
                    let tests = &cause.condition[1..];
                    if !tests.iter().any(|test| self.is_dormant(&[test.value()])) {
                        let doubtful =
                            !overruling.contains(&tests) && self.is_contradicted(plan, cause);
                        causes.push((hazard, doubtful, words.suspect(cause)));
                    }
                }
            }
        }
        causes.sort_by(|a, b| b.0.total_cmp(&a.0));
        leaves.retain(|rule| rule.successes + rule.failures > 0);
        leaves.sort_by_key(|rule| Reverse((rule.best, rule.successes + rule.failures)));
        let (doubtful, sound): (Vec<_>, Vec<_>) = causes.into_iter().partition(|cause| cause.1);
        let rules = |causes: Vec<(f32, bool, Rule)>| causes.into_iter().map(|(_, _, rule)| rule);
        rules(sound).chain(leaves).chain(rules(doubtful)).collect()
    }
}

impl Snapshot {
    /// An option's chance of success, with the evidence for it.
    pub(super) fn estimate(&self, situation: &Situation<'_>, option: &Candidate) -> Estimate {
        let lenders = Lenders::of(&option.plan, situation.earlier, situation.parent);
        let (mut weight, mut reasons) = (1.0, Vec::new());
        self.consult(option, lenders, &mut Row::new(), |scope, sheet, row| {
            let (plan, table) = (&*option.plan, &sheet.table);
            let words = Wording { catalog: &self.catalog, names: &self.names, plan, scope, table };
            let suspects = || self.holding(scope, sheet, row);
            weight *= 1.0 - f64::from(suspects().map(Suspect::hazard).sum::<f32>().min(1.0));
            if let Some(worst) = suspects().max_by(|a, b| a.hazard().total_cmp(&b.hazard())) {
                let (belief, heed) = (100.0 * worst.belief, 100.0 * worst.heed(self.now));
                let rule = words.suspect(worst);
                reasons.push(format!("{rule}: {belief:.1}% sure, {heed:.0}% heeded at its age"));
            }
            if let Some(rate) = sheet.table.rate(row, self.now, &self.settings) {
                weight *= 1.0 - f64::from(rate.mean());
                let leaf = table.leaf(row);
                let evidence = match leaf {
                    None => "untried here".to_owned(),
                    Some(leaf) if leaf.successes + leaf.failures == 0 => {
                        format!("untried here since the change at episode {}", leaf.since)
                    }
                    Some(leaf) => words.leaf(leaf).to_string(),
                };
                let hope = 1.0 - rate.index(&self.settings);
                reasons.push(format!("{evidence}: ranked as {hope:.3} for what a try may teach"));
                let comeback = leaf.and_then(|leaf| leaf.comeback(self.now, &self.settings));
                if let Some(revived) = comeback.map(|index| 1.0 - index).filter(|&it| it > hope) {
                    reasons.push(format!("it used to work, so a probe ranks as {revived:.3}"));
                }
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
