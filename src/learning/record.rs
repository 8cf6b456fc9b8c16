//! What a policy has learnt, as plain data.
//!
//! The types that end in `Record`, here and beside each learner, are the stored format. The
//! learners' own types may change freely; a change to one of these needs a new version. Each
//! `restore` gives `None` for a record that no learner can have written.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::adaptive::record::{AdaptiveRecord, Format1Adaptive};
use super::baseline::Baseline;
use super::history::{PlanHistory, PlanVersion};
use super::paper::record::PaperRecord;
use super::{Knowledge, PlanId, PlanProfile};

/// A count, unless it is so great that adding to it could overflow.
pub(super) fn count(count: u64) -> Option<u64> {
    (count < 1 << 56).then_some(count)
}

/// Version 2 of a policy's record.
#[derive(Serialize, Deserialize)]
pub struct KnowledgeRecord(PolicyRecord);

#[derive(Serialize, Deserialize)]
enum PolicyRecord {
    First,
    Random,
    Paper(HistoryRecord, Box<PaperRecord>),
    Adaptive(HistoryRecord, Box<AdaptiveRecord>),
}

/// The present plans and the dormant ones: each one's id, label and hash of its text.
#[derive(Serialize, Deserialize)]
struct HistoryRecord([Vec<(u64, String, u64)>; 2]);

/// Version 1 of a policy's record.
#[derive(Deserialize)]
pub struct Format1Knowledge(Format1Policy);

#[derive(Deserialize)]
enum Format1Policy {
    Baseline { is_random: bool },
    Paper(Format1History, Box<PaperRecord>),
    Adaptive(Box<Format1Adaptive>),
}

/// Every id was the hash of a text.
#[derive(Deserialize)]
pub(super) struct Format1History([Vec<(u64, String)>; 2]);

impl Format1History {
    pub(super) fn restore(self) -> PlanHistory {
        let plans = self.0.map(|it| it.into_iter().map(|(id, label)| (id, label, id)).collect());
        HistoryRecord(plans).restore()
    }
}

impl HistoryRecord {
    fn of(history: &PlanHistory) -> Self {
        let plan = |(id, it): (&PlanId, &PlanVersion)| (id.0, it.label.clone(), it.text_id.0);
        Self([&history.present, &history.dormant].map(|plans| plans.iter().map(plan).collect()))
    }

    fn restore(self) -> PlanHistory {
        let plan = |(id, label, text)| (PlanId(id), PlanVersion { label, text_id: PlanId(text) });
        let [present, dormant] = self.0.map(|it| BTreeMap::from_iter(it.into_iter().map(plan)));
        PlanHistory { present, dormant }
    }
}

impl Knowledge {
    /// What is stored of it.
    pub fn record(&self) -> KnowledgeRecord {
        KnowledgeRecord(match self {
            Self::Baseline(Baseline::First) => PolicyRecord::First,
            Self::Baseline(Baseline::Random) => PolicyRecord::Random,
            Self::Paper(it) => {
                PolicyRecord::Paper(HistoryRecord::of(&it.history), PaperRecord::of(it).into())
            }
            Self::Adaptive(it) => {
                PolicyRecord::Adaptive(HistoryRecord::of(&it.history), it.record().into())
            }
        })
    }
}

impl KnowledgeRecord {
    /// The learner, which is to [`Knowledge::adopt`] its settings next.
    pub fn restore(self) -> Option<Knowledge> {
        Some(match self.0 {
            PolicyRecord::First => Knowledge::Baseline(Baseline::First),
            PolicyRecord::Random => Knowledge::Baseline(Baseline::Random),
            PolicyRecord::Paper(history, it) => Knowledge::Paper(it.restore(history.restore())?),
            PolicyRecord::Adaptive(history, it) => {
                Knowledge::Adaptive(it.restore(history.restore())?.into())
            }
        })
    }
}

impl Format1Knowledge {
    /// As [`KnowledgeRecord::restore`].
    pub fn restore(self) -> Option<Knowledge> {
        Some(match self.0 {
            Format1Policy::Baseline { is_random: false } => Knowledge::Baseline(Baseline::First),
            Format1Policy::Baseline { is_random: true } => Knowledge::Baseline(Baseline::Random),
            Format1Policy::Paper(history, it) => Knowledge::Paper(it.restore(history.restore())?),
            Format1Policy::Adaptive(it) => Knowledge::Adaptive(it.restore()?.into()),
        })
    }
}

/// A plan, in both versions.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ProfileRecord {
    pub id: u64,
    name: String,
    goal: String,
    features: Vec<String>,
    arity: usize,
    commit: bool,
}

impl ProfileRecord {
    pub fn of(plan: &PlanProfile) -> Self {
        let PlanProfile { id, name, goal, features, arity, commit, .. } = plan.clone();
        Self { id: id.0, name, goal, features, arity, commit }
    }

    pub fn restore(self, ignored: Vec<usize>) -> Option<Arc<PlanProfile>> {
        let Self { id, name, goal, features, arity, commit } = self;
        let plan = PlanProfile { id: PlanId(id), name, goal, features, arity, commit, ignored };
        (arity <= plan.features.len()).then(|| plan.into())
    }
}
