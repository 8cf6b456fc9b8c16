//! Reading a trace: which choices share which outcome.

use smallvec::SmallVec;

use super::MAX_PATH;
use crate::learning::Choice;

/// Some choices, by their place in the trace, and what came of them together.
pub struct Outcome {
    pub choices: SmallVec<[usize; 8]>,
    pub failed: bool,
}

/// Whether a choice was made straight after its parent's, with no effect in between.
fn continues(choices: &[Choice], index: usize) -> bool {
    index > 0
        && choices
            .get(index)
            .is_some_and(|choice| choice.foreseen && choice.parent == Some(index - 1))
}

/// Whether the choice after this one serves its plan.
fn has_child(choices: &[Choice], index: usize) -> bool {
    choices.get(index + 1).is_some_and(|next| next.parent == Some(index))
}

/// The paths of a trace: each runs from plan to subgoal as far as an effect.
pub fn paths(choices: &[Choice]) -> impl Iterator<Item = Outcome> {
    let ends = (0..choices.len()).filter(|&index| !continues(choices, index + 1));
    ends.filter_map(|end| {
        let failed = !has_child(choices, end) && !choices[end].succeeded?;
        let start = (0..=end)
            .rev()
            .take(MAX_PATH)
            .take_while(|&index| index == end || continues(choices, index + 1))
            .last()?;
        Some(Outcome { choices: (start..=end).collect(), failed })
    })
}

/// The later outcome of the choices whose own paths succeeded.
pub struct LaterOutcome {
    pub outcome: Outcome,
    /// The choice whose own path ended it in failure, if one did.
    pub culprit: Option<usize>,
}

/// The later outcomes of a trace: one for each handled failure, and one for the episode.
pub fn later_outcomes(choices: &[Choice], went_well: &[bool]) -> Vec<LaterOutcome> {
    // The outermost failed plan above each choice, or else the outermost plan.
    let mut heads: Vec<usize> = Vec::with_capacity(choices.len());
    let failed = |index: usize| choices[index].succeeded == Some(false);
    let mut later_outcomes: Vec<(usize, LaterOutcome)> = Vec::new();
    for (index, choice) in choices.iter().enumerate() {
        let above = choice.parent.and_then(|parent| heads.get(parent).copied());
        let head = above.filter(|&head| failed(head) || !failed(index)).unwrap_or(index);
        heads.push(head);
        if head == index && choice.succeeded.is_some() {
            let outcome = Outcome { choices: SmallVec::new(), failed: failed(index) };
            later_outcomes.push((head, LaterOutcome { outcome, culprit: None }));
        }
        let Ok(place) = later_outcomes.binary_search_by_key(&head, |&(head, _)| head) else {
            continue;
        };
        let later = &mut later_outcomes[place].1;
        later.culprit = (!went_well[index]).then_some(index);
        if went_well[index] {
            if later.outcome.choices.len() == MAX_PATH {
                later.outcome.choices.remove(0);
            }
            later.outcome.choices.push(index);
        }
    }
    later_outcomes.into_iter().map(|(_, later)| later).collect()
}
