//! The default policy: it knows no domain, reacts to the first failure and forgets only what changed.
//!
//! A table for each goal holds what usually comes of its options. Failures that the tables did not
//! expect are put down to suspects: conditions on the features of any choice along the path.
//! `docs/adaptive.md` gives the method in full.

mod blame;
mod catalog;
mod clues;
mod code;
mod diagnosis;
mod explain;
mod history;
mod inquiry;
mod learn;
mod ledger;
mod model;
mod outcomes;
mod rate;
mod regroup;
mod settings;
mod suspect;
mod suspects;
mod table;
#[cfg(test)]
mod tests;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::blame::Vigilance;
use self::catalog::{Catalog, plan_code};
use self::code::{Code, PLAN, Relation, Test};
use self::ledger::Ledger;
use self::model::Published;
pub use self::settings::AdaptiveSettings;
use self::suspects::Suspects;
use self::wording::Names;
use super::roster::Roster;
use super::{Learner, Model, PlanId, PlanProfile, PlanReport, Rule, Trace};

/// A column with more values than this is taken to be continuous, or a name.
const FEW_VALUES: usize = 12;
/// A model is published at least this often, so that its beliefs age.
const REFRESH_EPISODES: u64 = 32;
/// How often the names that nothing refers to any more are dropped.
const SWEEP_EPISODES: u64 = 1024;
/// An outcome less likely than this is a change in itself. One failure can be enough to steer round
/// a fault, and then no cause is ever proven.
const UNHEARD_OF: f32 = 0.005;
/// Notices this close together count as one change.
const ONE_CHANGE_EPISODES: u64 = 64;

/// How far the learner trusts what it knows of a plan.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Standing {
    confidence: f32,
    changes: u64,
    /// The episode of the last change noticed.
    noticed: u64,
}

impl Standing {
    /// Takes in an outcome that had been given this chance.
    fn observe(&mut self, chance: f32, now: u64) {
        self.confidence += (chance - self.confidence) / 64.0;
        if chance < UNHEARD_OF {
            self.notice(now);
        }
    }

    fn notice(&mut self, now: u64) {
        self.confidence /= 4.0;
        self.changes += u64::from(now > self.noticed + ONE_CHANGE_EPISODES);
        self.noticed = now;
    }
}

/// The learner of the adaptive policy.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Adaptive {
    settings: AdaptiveSettings,
    catalog: Arc<Catalog>,
    names: Names,
    pub(super) roster: Roster,
    /// By [`ledger::Scope::index`].
    ledgers: Vec<Ledger>,
    suspects: Suspects,
    standings: BTreeMap<PlanId, Standing>,
    /// How many episodes and outcomes it has seen.
    episode: u64,
    outcome: u64,
    /// Whether a plan has ever failed after all its subgoals succeeded.
    has_sequels: bool,
    vigilance: Vigilance,
    /// Whether the tables, or the suspects, differ from those of the last model.
    #[serde(skip)]
    changed: bool,
    #[serde(skip)]
    suspects_changed: bool,
    #[serde(skip)]
    published: Published,
}

impl Adaptive {
    pub(super) fn new(settings: &AdaptiveSettings) -> Self {
        Self { settings: *settings, ..Self::default() }
    }

    pub(super) fn adopt(&mut self, settings: &AdaptiveSettings) {
        self.settings = *settings;
    }

    fn sweep_names(&mut self) {
        if self.names.0.len() as u64 <= SWEEP_EPISODES / 4 {
            return;
        }
        let mut used: BTreeSet<Code> = BTreeSet::new();
        for Ledger { history, table, .. } in &self.ledgers {
            let paths = table.leaves.values().flat_map(|leaf| &leaf.path);
            used.extend(
                history.columns.iter().flatten().chain(paths).filter(|code| !code.is_number()),
            );
        }
        used.extend(self.suspects.all.iter().flat_map(|s| &s.condition).map(Test::value));
        self.names.0 =
            self.names.0.clone().into_iter().filter(|(code, _)| used.contains(code)).collect();
    }
}

impl Learner for Adaptive {
    fn learn(&mut self, trace: &Trace) -> bool {
        self.episode += 1;
        self.digest(&trace.choices);
        if self.episode.is_multiple_of(SWEEP_EPISODES) {
            self.sweep_names();
        }
        self.changed || self.suspects_changed || self.episode.is_multiple_of(REFRESH_EPISODES)
    }

    fn model(&mut self) -> Arc<dyn Model> {
        Arc::new(self.snapshot())
    }

    fn plans(&self) -> Vec<PlanReport> {
        let report = |(id, standing): (&PlanId, &Standing)| {
            let entry = self.catalog.plans.get(id).filter(|_| !self.roster.is_dormant(*id))?;
            Some(PlanReport {
                plan: entry.profile.name.clone(),
                confidence: f64::from(standing.confidence),
                tree_nodes: self.tree_nodes(&entry.profile, entry.goal),
                changes: standing.changes,
            })
        };
        self.standings.iter().filter_map(report).collect()
    }

    fn rules(&self) -> Vec<Rule> {
        self.explain()
    }

    fn forget(&mut self, forget: &dyn Fn(&PlanProfile) -> bool) {
        let plans = self.catalog.plans.values().map(|entry| &entry.profile);
        let doomed: Vec<PlanId> = plans.filter(|plan| forget(plan)).map(|plan| plan.id).collect();
        for plan in doomed {
            let code = plan_code(plan);
            Arc::make_mut(&mut self.catalog).remove(plan);
            self.standings.remove(&plan);
            self.ledgers.iter_mut().for_each(|ledger| ledger.remove(code));
            self.suspects
                .all
                .retain(|suspect| suspect.condition[0] != Test::new(PLAN, Relation::Is, code));
            (self.suspects_changed, self.published) = (true, Published::default());
        }
    }
}
