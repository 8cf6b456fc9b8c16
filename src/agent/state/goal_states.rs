//! Events about the agent itself: the states of its goals, their deadlines, and its sleep.
//!
//! None of this runs unless the program mentions these events.

use super::MentalState;
use crate::agent::beliefs::{Annotations, Belief};
use crate::agent::intentions::{Frame, Intention, Stage};
use crate::agent::interface::{Event, GoalEvent, Host, ReplyTo};
use crate::language::Library;
use crate::language::code::Trigger;
use crate::term::{Symbol, Term, symbol};

/// What a `^!goal[state(S)]` event reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Pending,
    Executing,
    Waiting,
    Suspended,
    Resumed,
    Achieved,
    /// Achieved by posting itself again. Its deadline passes to the new goal.
    Repeated,
    Failed,
    /// Failed, but a `-!g` plan takes it up.
    Recovering,
    Dropped,
}

impl Progress {
    fn name(self) -> Symbol {
        match self {
            Self::Pending => symbol!("pending"),
            Self::Executing => symbol!("executing"),
            Self::Waiting => symbol!("waiting"),
            Self::Suspended => symbol!("suspended"),
            Self::Resumed => symbol!("resumed"),
            Self::Achieved | Self::Repeated => symbol!("achieved"),
            Self::Failed | Self::Recovering => symbol!("failed"),
            Self::Dropped => symbol!("dropped"),
        }
    }

    fn is_final(self) -> bool {
        matches!(self, Self::Achieved | Self::Repeated | Self::Failed | Self::Dropped)
    }

    fn ends_deadline(self) -> bool {
        matches!(self, Self::Achieved | Self::Failed | Self::Recovering | Self::Dropped)
    }
}

impl Frame {
    fn deadline_ms(&self) -> Option<&Term> {
        let Annotations::List(list) = &self.annotations else { return None };
        let mut deadlines =
            list.items().filter(|it| it.functor() == Some(&symbol!("hard_deadline")));
        deadlines.next()?.arguments().first()
    }

    fn is_own_goal(&self, library: &Library) -> bool {
        matches!(self.trigger, Trigger::Achieve | Trigger::AchieveFailed)
            && self.stage != Stage::Branch
            && !library.is_hidden_goal(self.predicate)
    }
}

impl MentalState {
    /// Whether a change in the state of this frame's goal could have any effect.
    pub fn observes(&self, library: &Library, frame: &Frame) -> bool {
        frame.is_own_goal(library)
            && (self.listens_to_states(library, frame)
                || frame.deadline_ms().is_some()
                || self.extras.as_ref().is_some_and(|extras| !extras.deadlines.is_empty()))
    }

    fn listens_to_states(&self, library: &Library, frame: &Frame) -> bool {
        !library.relevant(Trigger::GoalState, frame.predicate).is_empty()
            || self.is_watched(frame.predicate)
    }

    /// Reports a new state for the goals from depth `from` up, of an intention taken from the agenda.
    pub fn report_goal_states(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        intention: &Intention,
        from: usize,
        state: Progress,
        reason: Option<&Term>,
    ) {
        for (depth, frame) in intention.frames.iter().enumerate().skip(from).rev() {
            if !self.observes(library, frame) {
                continue;
            }
            let deadline = frame.deadline_ms().filter(|_| state == Progress::Pending);
            if state.ends_deadline() || deadline.is_some() {
                let deadline = deadline.map(|term| intention.bindings.detach(term));
                self.set_deadline(library, host, intention, depth, deadline);
            }
            let goal = intention.bindings.detach(&frame.literal(library, &intention.bindings));
            self.post_state(library, host, &goal, state, reason);
        }
    }

    /// Posts `^!goal[state(State)[reason(Reason)]]`, and then that it has finished, if it has.
    pub fn post_state(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        goal: &Term,
        state: Progress,
        reason: Option<&Term>,
    ) {
        let finished = state.is_final().then_some((symbol!("finished"), None));
        for (name, reason) in [(state.name(), reason)].into_iter().chain(finished) {
            let reason = reason.map_or(Term::string(""), Term::grounded);
            let state = Term::structure(symbol!("state"), [Term::Atom(name)])
                .with_annotations(Term::list([Term::structure(symbol!("reason"), [reason])]));
            let event = goal.with_annotations(goal.annotations().union(&Term::list([state])));
            self.post_literal(library, host, Trigger::GoalState, &event);
        }
    }

    /// Ends the wait for a goal's deadline, and starts another if it has a new one.
    fn set_deadline(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        intention: &Intention,
        depth: usize,
        milliseconds: Option<Term>,
    ) {
        let key = (intention.id, depth);
        if let Some(timer) = self.extras.as_mut().and_then(|extras| extras.deadlines.remove(&key)) {
            self.drop_intention(host, timer);
        }
        let Some(milliseconds) = milliseconds else { return };
        let timer = Term::structure(symbol!("{deadline}"), [milliseconds, intention.handle(depth)]);
        if let Some((predicate, arguments)) = library.split(&timer) {
            let timer = GoalEvent::new(predicate, &arguments, Annotations::own(), ReplyTo::Nobody);
            let timer = self.post_goal(library, host, timer);
            self.extras().deadlines.insert(key, timer);
        }
    }

    /// Whether it has been given something to do since it was last idle.
    pub fn has_work(&self) -> bool {
        self.inputs.len() > 0 || self.agenda.queued() != (0, 0)
    }

    /// Posts `+jag_sleeping` or `+jag_awaking`, unless it was the last one posted. Says whether it did.
    pub fn set_asleep(&mut self, library: &Library, host: &mut dyn Host, asleep: bool) -> bool {
        let changes = std::mem::replace(&mut self.extras().asleep, asleep) != asleep;
        if changes {
            let name = if asleep { symbol!("jag_sleeping") } else { symbol!("jag_awaking") };
            self.post_literal(library, host, Trigger::BeliefAdded, &Term::Atom(name));
        }
        changes
    }

    /// Posts an event for a literal that stands alone.
    pub fn post_literal(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        trigger: Trigger,
        literal: &Term,
    ) {
        if let Some((predicate, content)) = Belief::of(library, literal) {
            self.post(library, host, Event { trigger, predicate, content });
        }
    }
}
