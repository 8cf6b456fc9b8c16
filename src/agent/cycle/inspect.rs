//! Reports on an agent's beliefs, intentions and plans, for the API.

use serde::Serialize;
use utoipa::ToSchema;

use super::Agent;
use crate::agent::intentions::{Awaited, Frame, Intention, ModelWait, Stage};
use crate::language::Library;
use crate::language::code::{Clause, Op, PredicateId, Subject, Trigger};
use crate::term::Term;

/// A recursion can be millions of goals deep, so only this many of the innermost are shown.
const SHOWN_GOALS: usize = 32;

/// One intention.
#[derive(Serialize, ToSchema)]
pub struct IntentionReport {
    /// It stays the same for as long as the intention lives.
    id: u32,
    /// `ready`, `suspended`, or what it is waiting for.
    state: &'static str,
    /// How many goals it has.
    depth: usize,
    /// Its innermost goals, innermost first.
    stack: Vec<FrameReport>,
}

/// One goal of an intention.
#[derive(Serialize, ToSchema)]
struct FrameReport {
    /// Such as `+!respond(2)`, as far as it is bound.
    event: String,
    /// The label of the plan that is running for it.
    plan: Option<String>,
    /// `file:line` of the statement that the plan has reached.
    place: Option<String>,
}

/// One plan, as a node of the goal-plan tree.
#[derive(Serialize, ToSchema)]
pub struct PlanOutline {
    /// Its label.
    pub plan: Option<String>,
    /// The event that it is for, such as `+!set/4`.
    event: String,
    /// The events that its body posts.
    subgoals: Vec<String>,
    /// `file:line`
    place: String,
    learn: bool,
    commit: bool,
}

impl Agent {
    /// Some of its facts, and how many it has in all.
    pub fn some_beliefs(&self, offset: usize, limit: usize) -> (Vec<Term>, usize) {
        let page = self.state.beliefs.facts_after(offset).take(limit);
        let page = page.map(|(predicate, fact)| fact.literal(&self.library, predicate));
        (page.collect(), self.state.beliefs.fact_count())
    }

    pub fn some_intentions(&self, offset: usize, limit: usize) -> Vec<IntentionReport> {
        let all = self.unfinished.as_deref().into_iter().chain(self.state.agenda.iter());
        all.skip(offset).take(limit).map(|intention| intention.report(&self.library)).collect()
    }

    /// The plans that its program has now, in order.
    pub fn outline(&self) -> Vec<PlanOutline> {
        let own = self.library.plans().filter(|(_, clause)| !clause.hidden);
        own.filter_map(|(_, clause)| outline(&self.library, clause)).collect()
    }
}

impl Intention {
    fn report(&self, library: &Library) -> IntentionReport {
        let state = match self.wait.as_ref().map(|wait| &wait.awaited) {
            _ if self.suspended => "suspended",
            None if self.model_wait == ModelWait::Waiting => "waiting for the learner",
            None => "ready",
            Some(Awaited::Time) => "waiting",
            Some(Awaited::Event(..)) => "waiting for an event",
            Some(Awaited::Formula(_)) => "waiting for a condition",
            Some(Awaited::Deliberation) => "not worked on",
            Some(Awaited::Action(_)) => "waiting for an action",
            Some(Awaited::Answer) => "waiting for an answer",
            Some(Awaited::Delegation) => "waiting for a delegated goal",
            Some(Awaited::Branches { .. }) => "waiting for its branches",
        };
        let goal = |frame: &Frame| {
            let literal = frame.literal(library, &self.bindings).with_annotations(Term::Nil);
            let plan =
                (frame.stage != Stage::Selecting).then(|| library.clause(frame.place.clause));
            FrameReport {
                event: format!("{}{}", frame.trigger.sign(), literal.brief()),
                plan: plan.and_then(label),
                place: plan.map(|plan| plan.place(frame.place.next.saturating_sub(1))),
            }
        };
        let stack = self.frames.iter().rev().take(SHOWN_GOALS).map(goal).collect();
        IntentionReport { id: self.id.serial, state, depth: self.frames.len(), stack }
    }
}

fn label(clause: &Clause) -> Option<String> {
    match &clause.plan.profile {
        Some(profile) => Some(profile.name.clone()),
        None => {
            let name = clause.term.arguments().first()?.functor()?;
            // That is the parser's name for a label that has only annotations.
            (name.as_str() != "undefined").then(|| name.to_string())
        }
    }
}

fn outline(library: &Library, clause: &Clause) -> Option<PlanOutline> {
    let event = |trigger: Trigger, predicate: Option<PredicateId>| {
        let name = predicate.map_or("_".into(), |id| library.predicate(id).to_string());
        format!("{}{name}", trigger.sign())
    };
    let subgoals = clause.ops.iter().filter_map(|op| match op {
        Op::Post(Trigger::Achieve, Subject::Known { predicate, .. }, _) => {
            Some(event(Trigger::Achieve, Some(*predicate)))
        }
        Op::TailCall(..) => Some(event(Trigger::Achieve, clause.predicate)),
        _ => None,
    });
    Some(PlanOutline {
        plan: label(clause),
        event: event(clause.plan.trigger?, clause.predicate),
        subgoals: subgoals.collect::<indexmap::IndexSet<_>>().into_iter().collect(),
        place: format!("{}:{}", clause.source.name, clause.source.line(clause.span.start)),
        learn: clause.plan.profile.is_some(),
        commit: clause.plan.commit,
    })
}
