//! The published view of what has been learnt, which prices options.

use std::sync::{Arc, OnceLock};

use rand::RngExt;
use smallvec::SmallVec;

use super::Adaptive;
use super::catalog::{Catalog, Predecessors, Schema, plan_code};
use super::causes::{Hypothesis, NEGLIGIBLE};
use super::code::{Code, PLAN, Row, scramble};
use super::goal::{GoalModel, Scope, bounded};
use super::rate::LEAST_RATE;
use super::regression::{Neighbourhood, Prediction, Predictor};
use super::settings::AdaptiveSettings;
use super::table::Table;
use super::wording::Names;
use crate::learning::search::TOLERANCE;
use crate::learning::{
    Bounds, Candidate, Estimate, Guide, Model, Objective, Outlook, PendingTries, Price, Random,
    Situation,
};

/// The horizon is stretched where the failure cost is below its mean, by this factor at most.
const MAX_STRETCH: f64 = 16.0;
/// The most that chance adds to the hazard of an option that is sure to fail, as a share of it.
const DITHER: f64 = 0.5;

/// What is known of one scope.
pub struct View {
    pub table: Table,
    /// Only while it predicts better than the table.
    pub regression: Option<Predictor>,
    costs: [Option<Predictor>; 2],
    causes: Arc<[Hypothesis]>,
    /// The options that have got no answer since any last did, each with the episode.
    unanswered: Vec<(u64, u64)>,
    root: usize,
    failure_cost: Option<f32>,
    is_retried: bool,
    has_failed: bool,
}

pub struct Snapshot {
    pub settings: AdaptiveSettings,
    pub catalog: Arc<Catalog>,
    pub names: Names,
    pub now: u64,
    views: Views,
    pending: PendingTries,
    has_later_gains: bool,
    /// For each outermost goal, worked out when it is first needed.
    floors: Box<[OnceLock<f64>]>,
}

/// By [`Scope::index`]; none where nothing is known. Models share those that did not change.
type Views = imbl::Vector<Option<Arc<View>>>;

/// What the last model held, and where the next will differ.
#[derive(Default)]
pub struct Published {
    views: Views,
    /// The scopes whose views have causes.
    with_causes: Vec<usize>,
    stale: SmallVec<[usize; 8]>,
    pub causes_changed: bool,
}

impl Published {
    pub fn is_outdated(&self) -> bool {
        self.causes_changed || !self.stale.is_empty()
    }

    /// Notes that a scope's model has changed.
    pub fn outdate(&mut self, scope: Scope) {
        if !self.stale.contains(&scope.index()) {
            self.stale.push(scope.index());
        }
    }
}

impl View {
    fn new(model: &GoalModel, causes: Arc<[Hypothesis]>) -> Option<Arc<Self>> {
        let unanswered =
            model.unanswered.iter().filter(|(_, (answers, _))| *answers == model.answers);
        let view = Self {
            table: model.table.clone(),
            regression: model.leading_regression().cloned(),
            costs: model.costs.each_ref().map(|it| it.as_ref().map(|it| it.predictor.clone())),
            causes,
            unanswered: unanswered.map(|(&arm, &(_, episode))| (arm, episode)).collect(),
            root: model.root,
            has_failed: model.has_failed,
            failure_cost: model.failure_cost,
            is_retried: model.retriable > 0.5,
        };
        let has_costs = view.failure_cost.is_some();
        let is_blank =
            view.table.plans.is_empty() && view.causes.is_empty() && view.unanswered.is_empty();
        (has_costs || !is_blank).then(|| Arc::new(view))
    }

    /// The hypotheses that hold in a row.
    pub fn holding(&self, schema: &Schema, row: &[Code]) -> impl Iterator<Item = &Hypothesis> {
        self.causes.iter().filter(|cause| schema.holds(&cause.condition, row))
    }

    /// The episode in which an option got no answer, if no other has had one since.
    pub fn unanswered_since(&self, schema: &Schema, row: &[Code]) -> Option<u64> {
        let own = self.unanswered.iter().find(|it| it.0 == schema.arm(|column| row[column]));
        own.map(|&(_, episode)| episode)
    }

    /// Whether it may have anything to say of a plan.
    fn concerns(&self, plan: Code) -> bool {
        self.table.plans.binary_search(&plan).is_ok()
            || self.failure_cost.is_some()
            || !self.unanswered.is_empty()
            || self.causes.iter().any(|cause| cause.condition[0].accepts(plan))
    }
}

/// The negative logarithm of the chance of success.
fn exact_hazard(failure: f32) -> f64 {
    -f64::from((1.0 - failure).max(LEAST_RATE).ln())
}

/// The same for ranking. It goes on in a straight line near certainty, which a regression may pass.
fn hazard(failure: f32) -> f64 {
    let (failure, knee) = (f64::from(failure), 0.9);
    -(1.0 - failure.min(knee)).ln() + (failure - knee).max(0.0) / (1.0 - knee)
}

/// What costs are measured in: the episode's failure cost, unless that is next to nothing.
pub fn cost_unit(failure_cost: f64, usual: Option<f32>) -> f64 {
    let least = usual.map_or(0.0, f64::from) / MAX_STRETCH;
    Objective::Cost(failure_cost.max(least)).unit()
}

impl Adaptive {
    pub(super) fn snapshot(&mut self) -> Snapshot {
        let Published { views, with_causes, stale, causes_changed } = &mut self.published;
        let reviewed = std::mem::take(causes_changed) || views.len() != self.models.len();
        let heeded = || self.causes.all.iter().filter(|cause| cause.hazard() > NEGLIGIBLE);
        if reviewed {
            stale.extend(with_causes.drain(..).chain(views.len()..self.models.len()));
            views.extend((views.len()..self.models.len()).map(|_| None));
            with_causes.extend(heeded().map(|cause| cause.scope.index()));
            with_causes.sort_unstable();
            with_causes.dedup();
            stale.extend_from_slice(with_causes);
            stale.sort_unstable();
            stale.dedup();
        }
        for index in stale.drain(..) {
            let causes = if reviewed {
                heeded().filter(|cause| cause.scope.index() == index).cloned().collect()
            } else {
                views[index].as_ref().map(|view| view.causes.clone()).unwrap_or_default()
            };
            views[index] = View::new(&self.models[index], causes);
        }
        Snapshot {
            settings: self.settings,
            catalog: self.catalog.clone(),
            names: self.names.clone(),
            now: self.episode,
            views: views.clone(),
            pending: self.pending.clone(),
            has_later_gains: self.has_later_gains,
            floors: self.catalog.schemas.iter().map(|_| OnceLock::new()).collect(),
        }
    }
}

/// Room to work in, which the options of one choice share.
#[derive(Default)]
pub struct Scratch {
    row: Row,
    near: Neighbourhoods,
}

/// For the failure regressions of the two stages, and then for the two of cost.
type Neighbourhoods = Option<Box<[Neighbourhood; 4]>>;

impl Snapshot {
    /// Calls `visit` with each scope that knows something of an option, and the option's row.
    pub fn consult(
        &self,
        option: &Candidate,
        earlier: Predecessors,
        row: &mut Row,
        mut visit: impl FnMut(Scope, &View, &[Code]),
    ) {
        let Some(entry) = self.catalog.plans.get(&option.plan.id) else { return };
        row.clear();
        for scope in Scope::of(entry.goal) {
            let view = self.views.get(scope.index()).and_then(Option::as_ref);
            if let Some(view) = view.filter(|view| view.concerns(plan_code(option.plan.id))) {
                if row.is_empty() {
                    self.catalog.flatten(entry, option, earlier, row);
                }
                visit(scope, view, row);
            }
        }
    }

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
                        leaf.aged(&table.prior, self.now, &self.settings)
                            .index(self.settings.horizon as f32),
                    ),
                    _ => 0.0,
                }
            });
            least.reduce(f64::min).unwrap_or(0.0)
        })
    }

    /// The chance that a cause strikes in a row, and its index: that chance, less what a try may teach.
    fn suspicion(
        &self,
        schema: &Schema,
        view: &View,
        row: &[Code],
        horizon: f32,
        share: f32,
    ) -> (f32, f32) {
        // A step that only leads to other choices has no known rate to probe a cause against.
        let may_probe = view.table.plans.contains(&row[PLAN]);
        let (mut belief, mut hazard, mut gain) = (0.0, 0.0_f32, 0.0);
        for cause in view.holding(schema, row) {
            let own = if may_probe { Hypothesis::missed_uses } else { Hypothesis::odds_of_end };
            (belief, hazard) = (belief + cause.belief, hazard + cause.hazard());
            gain += cause.belief * own(cause, self.now, &self.settings);
        }
        if hazard <= 0.0 {
            return (0.0, 0.0);
        }
        let doubt = if may_probe { horizon * (1.0_f32 - belief).max(0.0) } else { 0.0 };
        let hazard = hazard.min(1.0);
        (hazard, hazard / (1.0 + share * (doubt + gain / belief).min(horizon)))
    }

    /// What one scope expects of a row, and what it ranks the row by. `share` is what is left of a
    /// try's lesson, given the like ones under way.
    fn outlooks(
        &self,
        scope: Scope,
        view: &View,
        row: &[Code],
        failure_cost: Option<f64>,
        share: f32,
        near: &mut Neighbourhoods,
    ) -> [Outlook; 2] {
        let schema = &self.catalog.schemas[scope.goal];
        let unit = failure_cost.map(|it| cost_unit(it, view.failure_cost));
        // A try is cheaper where less is at stake, and what it teaches is used at the usual stakes.
        let usual_stake = view.failure_cost.map(f64::from).filter(|&it| it > 0.0);
        let stretch = unit.zip(usual_stake).map_or(1.0, |(unit, usual)| usual / unit);
        let horizon = self.settings.horizon as f32 * stretch as f32;
        let hoped = |it: &Prediction| it.mean - it.bonus * (horizon * share.sqrt()).sqrt();
        let (usual, index) = match &view.regression {
            Some(regression) => {
                let it = regression
                    .predict(row, &mut near.get_or_insert_default()[scope.stage as usize]);
                (bounded(it.mean), hoped(&it).max(-1.0))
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
        let (suspicion, heeded) = self.suspicion(schema, view, row, horizon, share);
        // Where most leaves fail, their causes are too many to list, so the listed ones count less.
        let listed = if view.table.full == 0 { 1.0 } else { 1.0 - view.table.prior.mean() };
        let heeded = heeded * listed.powi(2);
        let ranked = hazard(index + heeded * (1.0 - index).max(0.0)) - floor;
        let mut outlooks = [exact_hazard(usual) + exact_hazard(suspicion), ranked]
            .map(|hazard| Outlook { hazard, cost: 0.0 });
        for (failed, predictor) in view.costs.iter().enumerate() {
            let Some((predictor, unit)) = predictor.as_ref().zip(unit) else { continue };
            let it = predictor.predict(row, &mut near.get_or_insert_default()[2 + failed]);
            for (outlook, cost) in outlooks.iter_mut().zip([it.mean, hoped(&it)]) {
                let success = outlook.success().min(1.0);
                outlook.cost += unit * f64::from(cost) * [success, 1.0 - success][failed];
            }
        }
        // Until some option gets an answer they take turns, the longest unused first.
        if let Some(episode) = view.unanswered_since(schema, row) {
            outlooks[1].hazard =
                exact_hazard(1.0) * (1.0 + ((1 + self.now - episode) as f64).recip());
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
        let (mut outlooks, mut key, mut is_retried) =
            (None::<[Outlook; 2]>, None, !option.plan.commit);
        self.consult(option, earlier, row, |scope, view, row| {
            failure_cost = failure_cost.or(view.failure_cost.map(f64::from));
            is_retried &= view.is_retried;
            let key = *key.get_or_insert_with(|| match &view.regression {
                Some(regression) => regression.key(|column| row[column]),
                None => view.table.key(&self.catalog.schemas[scope.goal], row),
            });
            let share = (1.0 + self.pending.count(key) as f32).recip();
            let own = self.outlooks(scope, view, row, failure_cost, share, near);
            outlooks = Some(outlooks.map_or(own, |sum| [sum[0] + own[0], sum[1] + own[1]]));
        });
        let [expected, ranked] = outlooks.unwrap_or_default();
        let chosen = option.values.iter().skip(option.plan.arity);
        let key =
            key.unwrap_or_else(|| chosen.fold(option.plan.id.0, |hash, it| Code::of(it).mix(hash)));
        let objective = match failure_cost {
            None => Objective::Failure,
            Some(cost) if is_retried => Objective::CostPerSuccess(cost),
            Some(cost) => Objective::Cost(cost),
        };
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
            earlier.iter().take(super::MAX_CHOICES).find_map(|it| it.taken().failure_cost);
        for (index, option) in options.iter().enumerate() {
            let mut price = self.price(option, predecessors, failure_cost, &mut scratch);
            if options.len() > 1 {
                // Among equals, the one with the fewest tries under way goes first, and else any.
                let random = scramble(draw ^ ((earlier.len() as u64) << 32 | index as u64)) as u32;
                let place = f64::from(self.pending.count(price.key))
                    + f64::from(random) / f64::from(u32::MAX);
                // Where nothing works, options must not take turns in step with those of other choices.
                let risk = 1.0 - price.ranked.success().min(1.0);
                price.ranked.hazard *=
                    1.0 + DITHER * risk * risk * f64::from(random) / f64::from(u32::MAX);
                price.ranked.hazard +=
                    TOLERANCE / super::MAX_CHOICES as f64 * place / (1.0 + place);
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
