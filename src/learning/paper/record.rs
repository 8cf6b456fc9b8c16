//! The paper's learner as it is stored, in versions 1 and 2.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::confidence::{Experience, Familiarity, Run, Stability};
use super::memory::Memory;
use super::{Paper, PaperSettings};
use crate::learning::c45::TreeRecord;
use crate::learning::history::PlanHistory;
use crate::learning::record::{ProfileRecord, count};
use crate::term::Term;

macro_rules! settings_record {
    ($($field:ident: $type:ty),*) => {
        /// The settings that the trees were built under. Under others they are built again.
        #[derive(Serialize, Deserialize)]
        struct SettingsRecord {
            $($field: $type),*
        }

        impl SettingsRecord {
            fn of(settings: &PaperSettings) -> Self {
                let PaperSettings { $($field),* } = settings.clone();
                Self { $($field),* }
            }

            fn restore(self) -> Option<PaperSettings> {
                // Reading settings is what checks their ranges.
                let unchecked = PaperSettings { $($field: self.$field),* };
                postcard::from_bytes(&postcard::to_stdvec(&unchecked).ok()?).ok()
            }
        }
    };
}

settings_record! {
    stability_attempts: u32, stability_threshold: f64, stability_window: u32,
    pooled_stability: bool, domain_window: u32, alpha: f64, applicability_threshold: f64,
    drop_probability: f64, always_start: bool, outright_weight: f64, trusted_plans: Vec<String>,
    rebuild_every: u32, training_window: Option<u32>, max_worlds: u32, nominal_numbers: bool,
    lists_as_sets: bool, min_leaf: u32, pruning: Option<f64>
}

#[derive(Serialize, Deserialize)]
pub struct PaperRecord {
    settings: SettingsRecord,
    episode: u64,
    plans: Vec<(u64, MemoryRecord)>,
}

#[derive(Serialize, Deserialize)]
struct MemoryRecord {
    profile: ProfileRecord,
    worlds: Vec<(Arc<[Term]>, ExperienceRecord)>,
    familiarity: u64,
    tree: Option<TreeRecord>,
    tree_since_episode: u64,
    runs_since_build: u64,
    intervals: u64,
    recent_confidence: f64,
}

#[derive(Serialize, Deserialize)]
struct ExperienceRecord {
    successes: u64,
    failures: u64,
    since_episode: u64,
    last_episode: u64,
    rate_change: f64,
    /// The stable and the applicable options below each run, and whether it was settled.
    runs: Vec<(u32, u32, bool)>,
}

impl PaperRecord {
    pub fn of(paper: &Paper) -> Self {
        let plans = paper.plans.iter().map(|(id, plan)| (id.0, MemoryRecord::of(plan))).collect();
        Self { settings: SettingsRecord::of(&paper.settings), episode: paper.episode, plans }
    }

    pub fn restore(self, history: PlanHistory) -> Option<Paper> {
        let plans = self.plans.into_iter().map(|(id, plan)| {
            plan.restore().filter(|it| it.profile.id.0 == id).map(|it| (it.profile.id, it))
        });
        let (episode, plans) = (count(self.episode)?, plans.collect::<Option<_>>()?);
        Some(Paper { history, episode, plans, ..Paper::new(&self.settings.restore()?) })
    }
}

impl MemoryRecord {
    fn of(plan: &Memory) -> Self {
        let worlds =
            plan.worlds.iter().map(|(world, it)| (world.clone(), ExperienceRecord::of(it)));
        Self {
            profile: ProfileRecord::of(&plan.profile),
            worlds: worlds.collect(),
            familiarity: plan.familiarity.0,
            tree: plan.tree.as_deref().map(TreeRecord::of),
            tree_since_episode: plan.tree_since_episode,
            runs_since_build: plan.runs_since_build,
            intervals: plan.intervals,
            recent_confidence: plan.recent_confidence,
        }
    }

    fn restore(self) -> Option<Memory> {
        let worlds = self.worlds.into_iter().map(|(world, it)| Some((world, it.restore()?)));
        Some(Memory {
            worlds: worlds.collect::<Option<_>>()?,
            familiarity: Familiarity(self.familiarity),
            tree: match self.tree {
                Some(tree) => Some(Arc::new(tree.restore()?)),
                None => None,
            },
            tree_since_episode: self.tree_since_episode,
            runs_since_build: count(self.runs_since_build)?,
            intervals: self.intervals,
            recent_confidence: self.recent_confidence,
            ..Memory::new(self.profile.restore(Vec::new())?)
        })
    }
}

impl ExperienceRecord {
    fn of(experience: &Experience) -> Self {
        let Experience { successes, failures, since_episode, last_episode, rate_change, .. } =
            *experience;
        let run = |run: &Run| (run.below.stable, run.below.applicable, run.settled);
        let runs = experience.runs.iter().map(run).collect();
        Self { successes, failures, since_episode, last_episode, rate_change, runs }
    }

    fn restore(self) -> Option<Experience> {
        let Self { since_episode, last_episode, rate_change, .. } = self;
        let runs = self.runs.into_iter().map(|(stable, applicable, settled)| {
            (stable <= applicable)
                .then_some(Run { below: Stability { stable, applicable }, settled })
        });
        let (successes, failures) = (count(self.successes)?, count(self.failures)?);
        let runs = runs.collect::<Option<_>>()?;
        Some(Experience { successes, failures, since_episode, last_episode, rate_change, runs })
    }
}
