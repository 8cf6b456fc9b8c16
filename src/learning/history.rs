//! Which plans the program has, and which it had before its last edit.
//!
//! The learning of a removed plan is kept dormant through one edit, so that a bad edit can be
//! rolled back.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{PlanId, PlanProfile};

/// A `learn` plan of the program.
pub struct ProgramPlan {
    /// What the learner is told about it.
    pub profile: Arc<PlanProfile>,
    /// The hash of its text. Unless its label gives it an id, this is its id.
    pub text_id: PlanId,
}

/// Maps the id under which something was learnt to the current plan that inherits it.
pub type Successors = BTreeMap<PlanId, Arc<PlanProfile>>;

#[derive(Clone, Debug)]
pub struct PlanVersion {
    pub label: String,
    pub text_id: PlanId,
}

#[derive(Clone, Debug, Default)]
pub struct PlanHistory {
    pub present: BTreeMap<PlanId, PlanVersion>,
    pub dormant: BTreeMap<PlanId, PlanVersion>,
}

/// What an edit did to the learning of plans that are gone, by label.
#[derive(Debug, Default)]
pub struct RemovedPlans {
    pub dormant: Vec<String>,
    pub dropped: Vec<String>,
}

/// Whether a plan that was known by its text is an earlier version of one known by its label.
fn is_earlier_version(old: &PlanProfile, plan: &ProgramPlan) -> bool {
    let new = &*plan.profile;
    new.id != plan.text_id
        && (&old.name, &old.goal, &old.features) == (&new.name, &new.goal, &new.features)
        && old.ignored == new.ignored
}

impl PlanHistory {
    /// Takes in the plans of a program. `known` are the plans that have learnt something.
    ///
    /// A plan's id changes, though the plan is the same, when it was stored in format 1 and when
    /// another plan takes up or gives up its label. So its text is looked for first.
    pub fn update(
        &mut self,
        plans: &[ProgramPlan],
        known: &[Arc<PlanProfile>],
    ) -> (Successors, RemovedPlans) {
        let profile = |id: PlanId| known.iter().find(|plan| plan.id == id);
        type Match<'a> = &'a dyn Fn(PlanId, PlanId, &ProgramPlan) -> bool;
        let tests: [Match; 3] = [
            &|_, text_id, plan| text_id == plan.text_id,
            &|id, _, plan| id == plan.profile.id,
            &|id, text_id, plan| {
                id == text_id && profile(id).is_some_and(|old| is_earlier_version(old, plan))
            },
        ];
        let version = |plan: &ProgramPlan| PlanVersion {
            label: plan.profile.name.clone(),
            text_id: plan.text_id,
        };
        let listed = plans.iter().map(|plan| (plan.profile.id, version(plan))).collect();
        let mut gone = std::mem::replace(&mut self.present, listed);
        let mut new: BTreeMap<_, _> = plans.iter().map(|plan| (plan.profile.id, plan)).collect();
        let mut successors = Successors::new();
        // Moves the plans that the program has from `old` to `successors`, and says if all were
        // found.
        let mut find_in = |old: &mut BTreeMap<PlanId, PlanVersion>| {
            for test in tests {
                new.retain(|_, plan| {
                    let mut alike = old.iter().filter(|(id, it)| test(**id, it.text_id, plan));
                    let (Some((&id, _)), None) = (alike.next(), alike.next()) else { return true };
                    old.remove(&id);
                    successors.insert(id, plan.profile.clone());
                    false
                });
            }
            new.is_empty()
        };
        let is_same = find_in(&mut gone) && gone.is_empty();
        find_in(&mut self.dormant);
        let mut removed = RemovedPlans::default();
        if !is_same {
            gone.retain(|id, _| profile(*id).is_some());
            let dropped = std::mem::replace(&mut self.dormant, gone);
            removed.dropped = dropped.into_values().map(|it| it.label).collect();
            removed.dormant = self.dormant.values().map(|it| it.label.clone()).collect();
        }
        self.dormant.retain(|id, _| !self.present.contains_key(id));
        (successors, removed)
    }

    pub fn dormant(&self) -> impl Iterator<Item = PlanId> {
        self.dormant.keys().copied()
    }

    pub fn is_dormant(&self, plan: PlanId) -> bool {
        self.dormant.contains_key(&plan)
    }
}
