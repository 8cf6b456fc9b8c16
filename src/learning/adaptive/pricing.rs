//! What a snapshot expects of an option, and what it ranks the option by.

use std::sync::Arc;

use rand::RngExt;

use super::catalog::{Predecessors, Schema};
use super::causes::Hypothesis;
use super::code::{Code, PLAN, Row, scramble};
use super::goal::{Scope, bounded};
use super::rate::MIN_RATE;
use super::regression::{Neighbourhood, Prediction};
use super::snapshot::{Snapshot, View};
use crate::learning::search::TOLERANCE;
use crate::learning::{
    Bounds, Candidate, Estimate, Guide, Model, Objective, Outlook, PendingTries, Price, Random,
    Situation,
};

/// Where the failure cost is below its mean, the horizon grows by up to this factor.
const MAX_HORIZON_FACTOR: f64 = 16.0;
/// The largest random increase of a hazard, as a share of it. It applies to options that are sure
/// to fail.
const DITHER: f64 = 0.5;
/// The number of further failures that halves the discount on a new cause.
const NOVELTY_HALF_LIFE: f32 = 8.0;
/// A failure that is retried counts as this share of what episodes usually spend.
const RETRY_PRICE: f64 = 0.1;

/// The negative logarithm of the chance of success.
fn exact_hazard(failure: f32) -> f64 {
    if failure == 0.0 { 0.0 } else { -f64::from((-failure.min(1.0 - MIN_RATE)).ln_1p()) }
}

/// The hazard for ranking. It is linear above 0.9, because a regression may predict more than 1.
fn hazard(failure: f32) -> f64 {
    let knee = 0.9;
    exact_hazard(failure.min(knee)) + f64::from((failure - knee).max(0.0) / (1.0 - knee))
}

/// What costs are measured in: the episode's failure cost, unless that is next to nothing.
pub fn cost_unit(failure_cost: f64, usual: Option<f32>) -> f64 {
    let least = usual.map_or(0.0, f64::from) / MAX_HORIZON_FACTOR;
    Objective::Cost { failure: failure_cost.max(least), retry: 0.0 }.unit()
}

/// What a failure would mean for one option.
#[derive(Clone, Copy)]
struct Stakes {
    failure_cost: Option<f64>,
    commits: bool,
}

/// Buffers that the options of one choice share.
#[derive(Default)]
pub struct Scratch {
    row: Row,
    near: Neighbourhoods,
}

#[derive(Default)]
struct Neighbourhoods {
    /// By stage.
    failure: [Option<Arc<Neighbourhood>>; 2],
    costs: [Option<Arc<Neighbourhood>>; 3],
}

impl Snapshot {
    /// A hazard that no path of a goal's episodes can avoid. Without it the search could prune nothing.
    fn floor(&self, root: usize) -> f64 {
        *self.floors[root].get_or_init(|| {
            let own = self
                .views
                .iter()
                .flatten()
                .filter(|it| it.root == root && !it.table.leaves.is_empty());
            let least = own.map(|view| &**view).map(|View { table, regression, .. }| {
                match table.leaves.get_min() {
                    Some((_, leaf)) if table.leaves.len() == 1 && regression.is_none() => hazard(
                        leaf.decayed(&table.prior, self.now, &self.settings)
                            .index(self.settings.horizon as f32),
                    ),
                    _ => 0.0,
                }
            });
            least.reduce(f64::min).unwrap_or(0.0)
        })
    }

    /// The chance that a cause makes a row fail, and its index: that chance, discounted by the
    /// value of exploring.
    fn cause_risk(
        &self,
        schema: &Schema,
        view: &View,
        row: &[Code],
        horizon: f32,
        share: f32,
    ) -> (f32, f32) {
        // A step that only leads to other choices has no known rate to probe a cause against.
        let may_probe = view.table.plans.contains(&row[PLAN]);
        // Where most leaves fail, their causes are too many to list, so a new one counts for less.
        let discount = |cause: &Hypothesis| {
            let novelty = NOVELTY_HALF_LIFE / (NOVELTY_HALF_LIFE + cause.failures as f32 - 1.0);
            if view.table.full == 0 {
                1.0
            } else {
                (1.0 - view.table.prior.mean()).powf(2.0 * novelty)
            }
        };
        let (mut belief, mut hazard, mut gain, mut discounted) = (0.0, 0.0_f32, 0.0, 0.0);
        for cause in view.holding(schema, row) {
            let own = if may_probe { Hypothesis::missed_uses } else { Hypothesis::odds_of_end };
            (belief, hazard) = (belief + cause.belief, hazard + cause.hazard());
            discounted += cause.hazard() * discount(cause);
            gain += cause.belief * own(cause, self.now, &self.settings);
        }
        if hazard <= 0.0 {
            return (0.0, 0.0);
        }
        let uncertainty = if may_probe { horizon * (1.0_f32 - belief).max(0.0) } else { 0.0 };
        let (hazard, discounted) = (hazard.min(1.0), discounted / hazard.max(1.0));
        (hazard, discounted / (1.0 + share * (uncertainty + gain / belief).min(horizon)))
    }

    /// What one scope expects of a row, and what it ranks the row by. `share` discounts exploration
    /// for the similar tries that are already pending.
    fn outlooks(
        &self,
        scope: Scope,
        view: &View,
        row: &[Code],
        Stakes { failure_cost, commits }: Stakes,
        share: f32,
        near: &mut Neighbourhoods,
    ) -> [Outlook; 2] {
        let schema = &self.catalog.schemas[scope.goal];
        let unit = failure_cost.map(|it| cost_unit(it, view.failure_cost));
        // Exploring is cheaper in an episode with a low failure cost, and pays off in the usual
        // ones.
        let usual_stake = view.failure_cost.map(f64::from).filter(|&it| it > 0.0);
        let stretch = unit.zip(usual_stake).map_or(1.0, |(unit, usual)| usual / unit);
        let horizon = self.settings.horizon as f32 * stretch as f32;
        let optimistic = |it: &Prediction| it.mean - it.bonus * (horizon * share.sqrt()).sqrt();
        let (usual, index) = match &view.regression {
            Some(regression) => {
                let it = regression.predict(row, &mut near.failure[scope.stage as usize]);
                (bounded(it.mean), optimistic(&it).max(-1.0))
            }
            None => {
                let rate = view.table.rate(schema, row, self.now, &self.settings);
                rate.map_or((0.0, 0.0), |rate| (rate.mean(), rate.index(horizon * share)))
            }
        };
        // Until something fails, only costs tell options apart.
        let index = if view.has_failed { index } else { 0.0 };
        let floor =
            if unit.is_some() { 0.0 } else { self.floor(view.root).min(hazard(index).max(0.0)) };
        let (cause_risk, discounted) = self.cause_risk(schema, view, row, horizon, share);
        let ranked = hazard(index + discounted * (1.0 - index).max(0.0)) - floor;
        let mut hazards = [exact_hazard(usual) + exact_hazard(cause_risk), ranked];
        // Until some option gets an answer they take turns, the longest unused first.
        let unanswered = view.unanswered_since(schema, row);
        if let Some(episode) = unanswered {
            hazards[1] = exact_hazard(1.0) * (1.0 + ((1 + self.now - episode) as f64).recip());
        }
        let mut outlooks =
            hazards.map(|hazard| Outlook { hazard, final_hazard: hazard, cost: 0.0 });
        let Some(unit) = unit else { return outlooks };
        let mut predictions = view
            .costs
            .iter()
            .zip(&mut near.costs)
            .map(|(predictor, near)| Some(predictor.as_ref()?.predict(row, near)));
        for (failed, it) in [false, true].into_iter().zip(&mut predictions) {
            let Some(it) = it else { continue };
            // A cost that has not been observed for long may have fallen.
            let cut = self.settings.drift(it.idle as u64) * horizon.sqrt() * it.mean.abs();
            for (outlook, cost) in outlooks.iter_mut().zip([it.mean, optimistic(&it) - cut * share])
            {
                let success = outlook.success().min(1.0);
                outlook.cost +=
                    unit * f64::from(cost) * if failed { 1.0 - success } else { success };
            }
        }
        if !commits && unanswered.is_none() {
            let finality =
                predictions.next().flatten().map_or(0.0, |it| f64::from(it.mean.clamp(0.0, 1.0)));
            for outlook in &mut outlooks {
                outlook.final_hazard = -(-finality * (1.0 - outlook.success())).ln_1p();
            }
        }
        outlooks
    }

    /// `failure_cost` is the episode's, if a choice before this one has settled it.
    pub fn price(
        &self,
        option: &Candidate,
        earlier: Predecessors,
        failure_cost: Option<f64>,
        Scratch { row, near }: &mut Scratch,
    ) -> Price {
        let mut failure_cost = failure_cost.or(option.failure_cost);
        let (mut outlooks, mut key, mut spent) = ([Outlook::default(); 2], None, 0.0_f32);
        self.for_each_view(option, earlier, row, |scope, view, row| {
            failure_cost = failure_cost.or(view.failure_cost.map(f64::from));
            spent = spent.max(view.spent);
            let key = *key.get_or_insert_with(|| match &view.regression {
                Some(regression) => regression.key(row),
                None => view.table.key(&self.catalog.schemas[scope.goal], row),
            });
            let share = (1.0 + self.pending.count(key) as f32).recip();
            let stakes = Stakes { failure_cost, commits: option.plan.commit };
            let own = self.outlooks(scope, view, row, stakes, share, near);
            outlooks = [outlooks[0] + own[0], outlooks[1] + own[1]];
        });
        let [expected, ranked] = outlooks;
        let chosen = option.values.iter().skip(option.plan.arity);
        let key =
            key.unwrap_or_else(|| chosen.fold(option.plan.id.0, |hash, it| Code::of(it).mix(hash)));
        let objective = failure_cost.map_or(Objective::Failure, |failure| {
            let scale = if spent > 0.0 { f64::from(spent) } else { cost_unit(failure, None) };
            Objective::Cost { failure, retry: RETRY_PRICE * scale }
        });
        Price { expected, ranked, objective, key }
    }
}

impl Guide for Snapshot {
    fn prices(&self, situation: &Situation<'_>, draw: u64, prices: &mut Vec<Price>) {
        let Situation { earlier, parent, options } = *situation;
        let Some(first) = options.first() else { return };
        let (predecessors, mut scratch) =
            (Predecessors::of(&first.plan, earlier, parent), Scratch::default());
        let failure_cost =
            earlier.iter().take(super::MAX_PATH).find_map(|it| it.taken().failure_cost);
        for (index, option) in options.iter().enumerate() {
            let mut price = self.price(option, predecessors, failure_cost, &mut scratch);
            if options.len() > 1 {
                // Among equals, the one with the fewest tries under way goes first, and else any.
                let random = scramble(draw ^ ((earlier.len() as u64) << 32 | index as u64)) as u32;
                let place = f64::from(self.pending.count(price.key))
                    + f64::from(random) / f64::from(u32::MAX);
                // When everything fails, noise keeps successive choices from cycling through their
                // options in lockstep.
                let risk = 1.0 - price.ranked.success().min(1.0);
                let dither = DITHER * risk * risk * f64::from(random) / f64::from(u32::MAX);
                let order = TOLERANCE / super::MAX_PATH as f64 * place / (1.0 + place);
                let Outlook { hazard, final_hazard, .. } = &mut price.ranked;
                for hazard in [hazard, final_hazard] {
                    *hazard = *hazard * (1.0 + dither) + order;
                }
            }
            prices.push(price);
        }
    }

    fn bounds(&self, first: &[Price]) -> Bounds {
        // Nothing bounds a gain further down, so the search then weighs all that its budget allows.
        let unit = first
            .first()
            .and_then(|price| price.objective.failure_cost().map(|_| price.objective.unit()));
        let later_gain = unit.filter(|_| self.has_later_gains).map_or(0.0, |unit| unit / TOLERANCE);
        Bounds { budget: self.settings.budget as usize, later_gain }
    }

    fn pending(&self) -> &PendingTries {
        &self.pending
    }
}

impl Model for Snapshot {
    fn choose(&self, situation: &Situation<'_>, random: &mut Random) -> Option<usize> {
        let mut prices = Vec::with_capacity(situation.options.len());
        self.prices(situation, random.random(), &mut prices);
        (0..prices.len()).min_by(|&a, &b| prices[a].rank().total_cmp(&prices[b].rank()))
    }

    fn estimates(&self, situation: &Situation<'_>) -> Vec<Estimate> {
        situation.options.iter().map(|option| self.estimate(situation, option)).collect()
    }

    fn guide(&self) -> Option<&dyn Guide> {
        Some(self)
    }
}
