//! Which plans the program has, and which it had before its last edit.
//!
//! What a plan has learnt lies dormant through one edit, so that a bad one can be rolled back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::PlanId;

/// The labels of some plans.
pub type Labels = BTreeMap<PlanId, String>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Roster {
    present: Labels,
    dormant: Labels,
}

/// What an edit did to the learning of plans that are gone, by label.
#[derive(Debug, Default)]
pub struct Absences {
    pub dormant: Vec<String>,
    pub dropped: Vec<String>,
}

impl Roster {
    /// Takes in the plans of a program. If they are the same as before, nothing changes.
    pub fn follow(&mut self, plans: Labels, has_learnt: impl Fn(&str) -> bool) -> Absences {
        if plans == self.present {
            return Absences::default();
        }
        let mut dormant = std::mem::replace(&mut self.present, plans);
        dormant.retain(|plan, label| !self.present.contains_key(plan) && has_learnt(label));
        let mut dropped = std::mem::replace(&mut self.dormant, dormant);
        dropped.retain(|plan, _| !self.present.contains_key(plan));
        Absences {
            dormant: self.dormant.values().cloned().collect(),
            dropped: dropped.into_values().collect(),
        }
    }

    pub fn dormant(&self) -> impl Iterator<Item = PlanId> {
        self.dormant.keys().copied()
    }

    pub fn is_dormant(&self, plan: PlanId) -> bool {
        self.dormant.contains_key(&plan)
    }

    /// Whether a plan's learning is to be kept.
    pub fn keeps(&self, plan: PlanId) -> bool {
        self.present.contains_key(&plan) || self.is_dormant(plan)
    }
}
