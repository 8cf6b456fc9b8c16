//! Policy `paper`: the learner of "Integrating Learning into a BDI Agent for Environments with
//! Changing Dynamics" (Singh, Sardina, Padgham and James, IJCAI 2011).
//!
//! Each plan has a decision tree that predicts its success, and a confidence that says how far to
//! believe the tree. This module holds Algorithm 1, which turns a trace into both.

mod confidence;
mod memory;
pub(super) mod record;
mod selection;
mod settings;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use self::confidence::Stability;
use self::memory::{Memory, ModelChange, world_of};
use self::selection::PaperModel;
pub use self::settings::PaperSettings;
use super::history::{PlanHistory, Successors};
use super::{Candidate, Choice, Learner, Model, PlanId, PlanProfile, PlanReport, Rule, Trace};

/// The paper's learner.
#[derive(Default)]
pub struct Paper {
    pub(super) history: PlanHistory,
    settings: Arc<PaperSettings>,
    episode: u64,
    plans: IndexMap<PlanId, Memory, FxBuildHasher>,
    /// Kept up to date run by run, once it has been asked for.
    model: Option<PaperModel>,
}

/// The subgoal that a plan resolved last, through which its active trace runs.
#[derive(Clone, Copy)]
struct Subgoal<'a> {
    /// The option that it tried last, if that failed.
    failed: Option<&'a Candidate>,
    /// The options that it tried, which a retry no longer lists.
    tried: Stability,
    /// All options on the active trace from this goal down: ζ(λ′) in Algorithm 1.
    trace: Stability,
}

impl Paper {
    /// The memories of the plans that are not dormant.
    fn active_plans(&self) -> impl Iterator<Item = &Memory> {
        self.plans.values().filter(|plan| !self.history.is_dormant(plan.profile.id))
    }

    /// A learner that has seen nothing.
    pub fn new(settings: &PaperSettings) -> Self {
        Self { settings: Arc::new(settings.clone()), ..Self::default() }
    }

    /// Keeps what has been learnt, and goes on under other settings.
    pub fn set_settings(&mut self, settings: &PaperSettings) {
        if *self.settings != *settings {
            (self.settings, self.model) = (Arc::new(settings.clone()), None);
            self.plans.values_mut().for_each(|plan| plan.set_settings(self.episode, settings));
        }
    }

    /// The plans that it knows something of.
    pub(super) fn profiles(&self) -> impl Iterator<Item = &Arc<PlanProfile>> {
        self.plans.values().map(|plan| &plan.profile)
    }

    /// Adopts a new history, and moves what was learnt under each id to its successor.
    pub(super) fn reassign(&mut self, history: PlanHistory, successors: &Successors) {
        let reassigned = std::mem::take(&mut self.plans).into_iter().map(|(id, mut plan)| {
            plan.profile = successors.get(&id).cloned().unwrap_or(plan.profile);
            (plan.profile.id, plan)
        });
        (self.history, self.plans, self.model) = (history, reassigned.collect(), None);
    }

    /// stable(P, w), as a count of one option.
    fn stability(&self, option: &Candidate) -> Stability {
        let plan = self.plans.get(&option.plan.id);
        let experience = plan.and_then(|plan| plan.worlds.get(&*world_of(option)));
        Stability::of(experience.is_some_and(|experience| experience.is_stable(&self.settings)))
    }

    /// Algorithm 1, for each active trace of an episode. It works from the leaves up, so that a
    /// plan's degree of stability reflects the runs that have just ended below it.
    fn record_degree_of_stability_in_trace(&mut self, choices: &[Choice]) -> bool {
        let mut last_subgoal: Vec<Option<Subgoal<'_>>> = vec![None; choices.len()];
        let mut changed = false;
        for index in in_order_of_ending(choices) {
            let choice = &choices[index];
            let Some((taken, succeeded)) = choice.options.get(choice.chosen).zip(choice.succeeded)
            else {
                continue;
            };
            let below = last_subgoal[index].map(|goal| goal.trace).unwrap_or_default();
            let below = if succeeded { below.all_stable() } else { below };
            changed |= self.record(taken, succeeded, below);
            if let Some(goal) = choice.parent.and_then(|parent| last_subgoal.get_mut(parent)) {
                *goal = Some(self.subgoal(choice, below, *goal));
            }
        }
        changed
    }

    /// Extends the trace `below` a choice up to its goal, of which `previous` may be an attempt.
    fn subgoal<'a>(
        &self,
        choice: &'a Choice,
        below: Stability,
        previous: Option<Subgoal<'_>>,
    ) -> Subgoal<'a> {
        if choice.succeeded == Some(true) {
            let options = Stability { stable: 0, applicable: choice.options.len() as u32 };
            let trace = below + options.all_stable();
            return Subgoal { failed: None, tried: Stability::default(), trace };
        }
        let retried =
            previous.filter(|goal| goal.failed.is_some_and(|failed| is_retry(failed, choice)));
        let earlier = retried.map(|goal| goal.tried).unwrap_or_default();
        let options = choice.options.iter().map(|option| self.stability(option));
        let trace = options.fold(below + earlier, |sum, option| sum + option);
        let taken = choice.taken();
        Subgoal { failed: Some(taken), tried: earlier + self.stability(taken), trace }
    }

    /// Records one run of a plan, and says whether the model changed.
    fn record(&mut self, option: &Candidate, succeeded: bool, below: Stability) -> bool {
        let (id, settings) = (option.plan.id, &*self.settings);
        let plan = self.plans.entry(id).or_insert_with(|| Memory::new(option.plan.clone()));
        let stability = plan.record(&world_of(option), succeeded, below, self.episode, settings);
        let change = plan.maintain(self.episode, settings);
        let Some(model) = &mut self.model else { return true };
        let domain = plan.familiarity.domain_confidence(settings.domain_window);
        let same_domain = model.plans.get(&id).is_some_and(|published| published.domain == domain);
        if same_domain && stability.is_none() && change == ModelChange::Nothing {
            return false;
        }
        let published = Arc::make_mut(model.plans.entry(id).or_default());
        if change == ModelChange::ForgotWorlds {
            *published = plan.model(settings);
        } else {
            published.stability.extend(stability);
            (published.tree, published.domain) = (plan.tree.clone(), domain);
        }
        true
    }
}

/// Whether `choice` is another attempt at the goal for which `failed` was tried.
fn is_retry(failed: &Candidate, choice: &Choice) -> bool {
    let (next, arity) = (choice.taken(), failed.plan.arity);
    let same =
        |option: &Candidate| option.plan.id == failed.plan.id && option.values == failed.values;
    next.plan.goal == failed.plan.goal
        && next.values.get(..arity) == failed.values.get(..arity)
        && !choice.options.iter().any(same)
}

/// The indices of the choices, each after those that serve it and after its elder siblings.
fn in_order_of_ending(choices: &[Choice]) -> Vec<usize> {
    let parent = |index: usize| choices[index].parent.filter(|&parent| parent < index);
    let mut sizes = vec![1; choices.len()];
    for index in (0..choices.len()).rev() {
        if let Some(parent) = parent(index) {
            sizes[parent] += sizes[index];
        }
    }
    // Each choice gets the next free range within its parent's, and takes the last place in it.
    let (mut order, mut next_free, mut next_root) = (sizes.clone(), sizes.clone(), 0);
    for (index, size) in sizes.into_iter().enumerate() {
        let free = parent(index).map_or(&mut next_root, |parent| &mut next_free[parent]);
        let start = std::mem::replace(free, *free + size);
        (next_free[index], order[start + size - 1]) = (start, index);
    }
    order
}

impl Learner for Paper {
    fn learn(&mut self, trace: &Trace) -> bool {
        if !trace.is_answered() {
            return false;
        }
        self.episode += 1;
        self.record_degree_of_stability_in_trace(&trace.choices)
    }

    fn model(&mut self) -> Arc<dyn Model> {
        let model = self.model.get_or_insert_with(|| {
            let plans = self.plans.iter().map(|(id, plan)| (*id, plan.model(&self.settings)));
            PaperModel { settings: self.settings.clone(), plans: plans.collect() }
        });
        Arc::new(model.clone())
    }

    fn plans(&self) -> Vec<PlanReport> {
        self.active_plans().map(Memory::report).collect()
    }

    fn rules(&self) -> Vec<Rule> {
        let mut rules: Vec<Rule> = self.active_plans().flat_map(Memory::rules).collect();
        // Failures come first, since they are what the plan's context does not already say.
        rules.sort_by_key(|rule| {
            Reverse((rule.failures > rule.successes, rule.failures.abs_diff(rule.successes)))
        });
        rules
    }

    fn forget(&mut self, forget: &dyn Fn(&PlanProfile) -> bool) {
        self.plans.retain(|_, plan| !forget(&plan.profile));
        self.model = None;
    }
}
