//! Section 3.1: one plan's experiences, and the decision tree that is built from them.

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::PaperSettings;
use super::confidence::{Experience, Familiarity, Stability, confidence};
use super::selection::PlanModel;
use crate::learning::c45::{Example, Options, Table, Tree};
use crate::learning::{Candidate, PlanProfile, PlanReport, Rule};
use crate::term::{Term, Variable};

/// The classes of a plan's tree.
pub(super) const SUCCESS: u32 = 0;
const FAILURE: u32 = 1;
/// The reported confidence is a moving average over about this many runs, so that it reads well
/// when sampled.
const REPORTED_RUNS: f64 = 50.0;
/// A build that reads this many values takes tens of milliseconds. The next build waits one more
/// interval for each multiple of it, which bounds the cost per run.
const EFFORT_PER_INTERVAL: u64 = 20_000_000;

/// The values of a plan's features: w, with the goal's parameters, in the paper.
pub(super) type World = Arc<[Term]>;

/// An option's world. Unbound variables and ignored features are all alike in it.
pub(super) fn world_of(option: &Candidate) -> Cow<'_, [Term]> {
    if option.plan.ignored.is_empty() && option.values.iter().all(Term::is_ground) {
        return Cow::Borrowed(&option.values);
    }
    let missing = || Term::Variable(Variable::unnamed(0));
    let blank = |term: &Term| term.substitute(0, &mut |_| missing());
    let mut world: Vec<Term> = option.values.iter().map(blank).collect();
    option.plan.ignored.iter().for_each(|&index| world[index] = missing());
    Cow::Owned(world)
}

/// What a run changed besides the entry for its own world.
#[derive(PartialEq)]
pub(super) enum ModelChange {
    Nothing,
    NewTree,
    ForgotWorlds,
}

/// All that is known of one plan.
pub(super) struct Memory {
    pub profile: Arc<PlanProfile>,
    pub worlds: IndexMap<World, Experience, FxBuildHasher>,
    pub familiarity: Familiarity,
    pub tree: Option<Arc<Tree>>,
    /// The episode of the oldest evidence in the tree.
    pub tree_since_episode: u64,
    pub runs_since_build: u64,
    /// How many intervals the next build waits.
    pub intervals: u64,
    pub recent_confidence: f64,
    /// A prefix of `worlds`, encoded. The rest are added before each build.
    pub table: Table,
}

impl Memory {
    pub fn new(profile: Arc<PlanProfile>) -> Self {
        Self {
            profile,
            worlds: IndexMap::default(),
            familiarity: Familiarity::default(),
            tree: None,
            tree_since_episode: 0,
            runs_since_build: 0,
            intervals: 1,
            recent_confidence: 0.0,
            table: Table::default(),
        }
    }

    /// Adds a run. Gives the world and its `C_s`, if that is new or has changed.
    pub fn record(
        &mut self,
        world: &[Term],
        succeeded: bool,
        below: Stability,
        episode: u64,
        settings: &PaperSettings,
    ) -> Option<(World, f64)> {
        let known = self.worlds.get_index_of(world);
        let before = known.map(|index| self.worlds[index].stability_confidence(settings));
        let domain = self.familiarity.domain_confidence(settings.domain_window);
        let chosen_with = confidence(before, domain, settings.alpha);
        self.recent_confidence += (chosen_with - self.recent_confidence) / REPORTED_RUNS;
        self.familiarity.record(known.is_some());
        self.runs_since_build += 1;

        let index =
            known.unwrap_or_else(|| self.worlds.insert_full(world.into(), Experience::default()).0);
        let (world, experience) = self.worlds.get_index_mut(index)?;
        experience.record(succeeded, below, episode, settings);
        let after = experience.stability_confidence(settings);
        (before != Some(after)).then(|| (world.clone(), after))
    }

    /// Builds the tree if it is due, and keeps the number of worlds within its limit.
    pub fn maintain(&mut self, episode: u64, settings: &PaperSettings) -> ModelChange {
        let mut change = ModelChange::Nothing;
        if self.runs_since_build >= self.intervals.saturating_mul(settings.rebuild_every.into()) {
            self.build(episode, settings);
            change = ModelChange::NewTree;
        }
        if self.forget_old_worlds(settings) { ModelChange::ForgotWorlds } else { change }
    }

    /// Brings the worlds and the tree into line with new settings.
    pub fn set_settings(&mut self, episode: u64, settings: &PaperSettings) {
        self.table = Table::default();
        self.forget_old_worlds(settings);
        if self.tree.is_some() {
            self.build(episode, settings);
        }
    }

    /// Past the limit, drops the quarter of the worlds that were met longest ago. Dropping many at
    /// once spreads the cost of encoding the rest again.
    fn forget_old_worlds(&mut self, settings: &PaperSettings) -> bool {
        let limit = settings.max_worlds as usize;
        let full = self.worlds.len() > limit;
        if full {
            self.worlds.sort_by_key(|_, experience| experience.last_episode);
            self.worlds.drain(..self.worlds.len() - (limit - limit / 4));
            self.table = Table::default();
        }
        full
    }

    fn build(&mut self, episode: u64, settings: &PaperSettings) {
        for world in self.worlds[self.table.rows()..].keys() {
            self.table.push(world, settings.lists_as_sets);
        }
        let window = settings.training_window.map_or(u64::MAX, u64::from);
        let (mut examples, mut since) = (Vec::with_capacity(self.worlds.len()), episode);
        for (row, experience) in (0..).zip(self.worlds.values()) {
            if episode.saturating_sub(experience.last_episode) >= window {
                continue;
            }
            since = since.min(experience.since_episode);
            for (class, runs) in [(SUCCESS, experience.successes), (FAILURE, experience.failures)] {
                examples.extend((runs > 0).then_some(Example { row, class, weight: runs as f64 }));
            }
        }
        let options = Options {
            min_leaf: settings.min_leaf.into(),
            pruning: settings.pruning,
            nominal_numbers: settings.nominal_numbers,
        };
        let (tree, effort) = Tree::build::<2>(&self.table, examples, &options);
        (self.tree, self.intervals) = (Some(Arc::new(tree)), 1 + effort / EFFORT_PER_INTERVAL);
        (self.tree_since_episode, self.runs_since_build) = (since, 0);
    }

    /// Builds the plan's part of the model from scratch.
    pub fn model(&self, settings: &PaperSettings) -> PlanModel {
        let stability = self
            .worlds
            .iter()
            .map(|(world, experience)| (world.clone(), experience.stability_confidence(settings)));
        let domain = self.familiarity.domain_confidence(settings.domain_window);
        PlanModel { tree: self.tree.clone(), stability: stability.collect(), domain }
    }

    pub fn report(&self) -> PlanReport {
        PlanReport {
            success: None,
            cost: None,
            plan: self.profile.name.clone(),
            confidence: self.recent_confidence,
            tree_nodes: self.tree.as_deref().map_or(0, Tree::size),
            // This policy relearns without ever deciding that the world has changed.
            changes: 0,
        }
    }

    /// A rule for each leaf of the tree.
    pub fn rules(&self) -> impl Iterator<Item = Rule> {
        let leaves = self.tree.iter().flat_map(|tree| tree.leaves(&self.profile));
        leaves.filter_map(|(when, counts)| {
            let runs =
                |class: u32| counts.get(class as usize).map_or(0, |runs| runs.round() as u64);
            let counts = [SUCCESS, FAILURE].map(runs);
            let since = self.tree_since_episode;
            (counts != [0, 0]).then(|| Rule::new(&self.profile.name, when, counts, since))
        })
    }
}
