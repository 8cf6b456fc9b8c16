//! Which plans are known to the learner by their label, so that their learning outlives an edit.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Library;
use super::code::Clause;
use crate::learning::{PlanId, PlanProfile, stable_hash};
use crate::term::Term;

/// The id of a labelled `learn` plan. It is stored, so what goes into it must not change.
fn label_id(clause: &Clause) -> Option<PlanId> {
    let PlanProfile { goal, features, ignored, .. } = clause.plan.profile.as_deref()?;
    let [label, trigger, ..] = clause.term.arguments() else { return None };
    label.functor().filter(|name| name.as_str() != "undefined")?;
    let sign = trigger.functor()?.as_str();
    let mut text = format!("@{} {sign} {goal}", label.with_annotations(Term::Nil));
    for (index, name) in features.iter().enumerate() {
        text.extend([if ignored.contains(&index) { " -" } else { " " }, name]);
    }
    Some(PlanId(stable_hash(&text)))
}

impl Library {
    /// Gives each labelled plan of a newly compiled program the id of its label. Plans that would
    /// share one keep the ids of their texts, as do all that an agent adds later.
    pub(super) fn identify_by_label(&mut self) {
        let mut claims: BTreeMap<PlanId, Vec<usize>> = BTreeMap::new();
        for (place, clause) in self.plans() {
            if let Some(id) = label_id(clause) {
                claims.entry(id).or_default().push(place.0 as usize);
            }
        }
        for (id, places) in claims {
            let [place] = places[..] else { continue };
            let clause = Arc::get_mut(&mut self.clauses[place]).expect("nothing shares it yet");
            let profile = clause.plan.profile.as_mut().map(Arc::make_mut);
            clause.plan.text_id = profile.map(|profile| std::mem::replace(&mut profile.id, id));
        }
    }
}
