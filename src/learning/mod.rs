//! Learning which plans work.
//!
//! An agent chooses among [`Candidate`]s with a [`Model`], and records what came of it in a
//! [`Trace`]. A [`Learner`] takes traces in and publishes the next model. Nothing here knows a
//! domain, a clock or an actor.

mod adaptive;
mod baseline;
mod c45;
mod dead_ends;
mod history;
mod late;
mod paper;
mod pending;
mod policy;
mod price;
mod range;
mod record;
mod report;
mod search;
pub mod threshold;
mod trace;

use std::sync::Arc;

pub use adaptive::AdaptiveSettings;
pub use dead_ends::DeadEnds;
pub use history::ProgramPlan;
pub use late::{EpisodeOutcome, LateOutcome};
pub use paper::PaperSettings;
pub use pending::{PendingTries, PendingTry};
pub use policy::{Knowledge, Policy, Settings};
pub use price::{Objective, Outlook, Price};
#[cfg(feature = "service")]
pub use range::within;
pub use record::{Format1Knowledge, KnowledgeRecord};
pub use report::{Estimate, PlanReport, Rule, rounded};
pub use search::{Bounds, Next, Search};
pub use trace::{Basis, Candidate, Choice, PlanId, PlanProfile, Situation, Trace, Values, charge};

/// The random stream of a policy or a world; the same on every platform and in every release.
pub type Random = rand::rngs::ChaCha8Rng;

/// A hash (FNV-1a) for what is stored or shared: plan identities, seeds and shards. It must not change.
pub fn stable_hash(text: &str) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    text.bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

/// What an agent needs in order to choose: an immutable view of what has been learnt.
pub trait Model: Send + Sync {
    /// The option to take, or `None` if none is worth trying.
    fn choose(&self, situation: &Situation<'_>, random: &mut Random) -> Option<usize>;

    /// What the model makes of each option, for a person to read.
    fn estimates(&self, situation: &Situation<'_>) -> Vec<Estimate>;

    /// The guide for look-ahead, if this policy looks ahead.
    fn guide(&self) -> Option<&dyn Guide> {
        None
    }
}

/// Prices the choices along a path, so that a [`Search`] can find the most promising one.
pub trait Guide {
    /// Appends a price for each option.
    ///
    /// `draw` is a random number that stays the same throughout one search.
    fn prices(&self, situation: &Situation<'_>, draw: u64, prices: &mut Vec<Price>);

    /// How to run a search that begins with these prices.
    fn bounds(&self, first: &[Price]) -> Bounds;

    /// Where the tries that are under way are counted.
    fn pending(&self) -> &PendingTries;
}

/// The owner of the decision trees and the confidence of one agent, or of a group.
pub trait Learner: Send {
    /// Learns from one episode, and says whether [`Learner::model`] now differs from the last one.
    fn learn(&mut self, trace: &Trace) -> bool;

    /// The model to choose with. It shares with earlier models what did not change.
    fn model(&mut self) -> Arc<dyn Model>;

    /// The state of each plan that has been tried, in a stable order.
    fn plans(&self) -> Vec<PlanReport>;

    /// What has been learnt, most important first.
    fn rules(&self) -> Vec<Rule>;

    /// What it has had to leave out since this was last called, for the log.
    fn take_warnings(&mut self) -> Vec<String> {
        Vec::new()
    }

    /// Forgets all about the plans for which `forget` holds.
    fn forget(&mut self, forget: &dyn Fn(&PlanProfile) -> bool);
}

#[cfg(test)]
#[test]
fn the_stable_hash_has_the_published_values_of_fnv_1a() {
    assert_eq!(["a", "foobar"].map(stable_hash), [0xaf63_dc4c_8601_ec8c, 0x8594_4171_f739_67e8]);
}
