//! The statements that change beliefs.

use super::{Flow, Machine};
use crate::agent::beliefs::{Annotations, Belief, Rank};
use crate::agent::bindings::{Bindings, Mark, shift};
use crate::agent::interface::Event;
use crate::language::code::{Focus, PredicateId, Subject, Trigger};
use crate::term::{Term, Variable, collect_arguments};

impl Machine<'_> {
    /// `+b`
    #[inline(never)]
    pub(super) fn add(&mut self, belief: &Subject, front: bool, focus: Focus) -> Flow {
        if let Subject::Computed(pattern) = belief
            && let code = self.evaluate(pattern)
            && code.is_code()
        {
            return self.internal_by_name(if front { ".asserta" } else { ".assertz" }, &[code]);
        }
        let Some((floor, predicate, annotations)) = self.push_belief(belief) else {
            return Flow::Fail;
        };
        match self.add_slots(floor, predicate, &annotations, front) {
            Some(event) => self.raise(event, focus),
            None => Flow::Next,
        }
    }

    /// `-b`. It binds the variables of `b`, and succeeds even if there is no such belief.
    #[inline(never)]
    pub(super) fn remove(&mut self, belief: &Subject, focus: Focus) -> Flow {
        let Some((floor, predicate, annotations)) = self.push_belief(belief) else {
            return Flow::Fail;
        };
        match self.remove_first(floor.slots, predicate, &annotations) {
            Some(content) => {
                self.bindings().free_locals(floor);
                self.raise(Event { trigger: Trigger::BeliefRemoved, predicate, content }, focus)
            }
            None => Flow::Next,
        }
    }

    /// `-+b`
    #[inline(never)]
    pub(super) fn replace(&mut self, belief: &Subject) -> Flow {
        let Some((floor, predicate, annotations)) = self.push_belief(belief) else {
            return Flow::Fail;
        };
        let anything = self.bindings().mark();
        if self.can_overwrite(floor.slots, predicate, &annotations) {
            let bindings = &mut self.intention.bindings;
            let values = (floor.slots..anything.slots).map(|slot| bindings.slot(slot).clone());
            self.state.beliefs.overwrite(predicate, collect_arguments(values));
            bindings.rewind(floor);
            return Flow::Next;
        }
        if predicate == PredicateId::UNKNOWN {
            let Some(mut pattern) = self.bindings().slot(floor.slots).to_literal() else {
                return Flow::Fail;
            };
            (anything.slots + 1..)
                .zip(&mut pattern.arguments)
                .for_each(|(slot, it)| *it = Term::Variable(Variable::unnamed(slot)));
            let pattern = Term::from(pattern);
            self.bindings().push(pattern.clone());
            self.bindings().reserve(pattern.slot_limit());
        } else {
            self.bindings().reserve(2 * anything.slots - floor.slots);
        }
        let removed = self.remove_first(anything.slots, predicate, &annotations);
        self.bindings().rewind(anything);
        // As in Jason, the plan for `-b` gets its turn before that for `+b`, and so that ends the step.
        let has_rival = removed.is_some()
            && !self.library.relevant(Trigger::BeliefRemoved, predicate).is_empty();
        if let Some(content) = removed {
            self.raise(Event { trigger: Trigger::BeliefRemoved, predicate, content }, Focus::New);
        }
        match self.add_slots(floor, predicate, &annotations, true) {
            Some(event) if has_rival && self.has_plans(&event) => self.push_event(event),
            Some(event) => self.raise(event, Focus::Same),
            None => Flow::Next,
        }
    }

    /// Whether `-+b` only gives new values to the one belief of its kind, and nothing listens for that.
    #[inline]
    fn can_overwrite(&self, floor: u32, predicate: PredicateId, annotations: &Annotations) -> bool {
        let bindings = &self.intention.bindings;
        self.state.beliefs.sole_fact(predicate).is_some_and(|it| it.annotations == *annotations)
            && (floor..bindings.len()).all(|slot| bindings.slot(slot).is_ground())
            && annotations.slot_limit() == 0
            && predicate != PredicateId::UNKNOWN
            && !self.has_listener(Trigger::BeliefRemoved, predicate)
            && !self.has_listener(Trigger::BeliefAdded, predicate)
    }

    #[inline(always)]
    fn push_belief(&mut self, belief: &Subject) -> Option<(Mark, PredicateId, Annotations)> {
        self.end_query();
        let floor = self.bindings().mark();
        self.push_subject(belief).map(|(predicate, annotations)| (floor, predicate, annotations))
    }

    /// Adds the belief in the slots from `floor` up, and gives its event if anything listens for it.
    #[inline(always)]
    fn add_slots(
        &mut self,
        floor: Mark,
        predicate: PredicateId,
        annotations: &Annotations,
        front: bool,
    ) -> Option<Event> {
        let fact = self.detach(floor.slots, annotations);
        self.bindings().rewind(floor);
        let arguments =
            self.has_listener(Trigger::BeliefAdded, predicate).then(|| fact.arguments.clone());
        let (arguments, added) = arguments.zip(self.state.beliefs.add(predicate, fact, front))?;
        Some(Event {
            trigger: Trigger::BeliefAdded,
            predicate,
            content: Belief::fact(arguments, added),
        })
    }

    /// Removes the first fact that unifies with the slots from `arguments` up, and has the annotations.
    fn remove_first(
        &mut self,
        arguments: u32,
        predicate: PredicateId,
        annotations: &Annotations,
    ) -> Option<Belief> {
        let (table, bindings) =
            (self.state.beliefs.table(predicate)?, &mut self.intention.bindings);
        let (mark, arity) = (bindings.mark(), self.library.predicate(predicate).arity as u32);
        let key = table.key((arguments..arguments + arity).map(|slot| bindings.argument(slot)));
        let rank = table.find(key, Rank::MIN, |fact| {
            let annotated = |bindings: &mut Bindings, base| {
                *annotations == fact.annotations
                    || bindings.unify_annotations(
                        &annotations.list(),
                        &shift(&fact.annotations.list(), base),
                    )
            };
            let found = !fact.is_rule
                && fact.unify(bindings, arguments).is_some_and(|base| annotated(bindings, base));
            if !found {
                bindings.rewind(mark);
            }
            found
        })?;
        let removed = annotations.map(|list| bindings.detach(list));
        Some(Belief::fact(self.state.beliefs.remove(predicate, rank, &removed)?, removed))
    }

    #[inline]
    fn has_listener(&self, trigger: Trigger, predicate: PredicateId) -> bool {
        !self.library.relevant(trigger, predicate).is_empty() || self.state.is_watched(predicate)
    }

    #[inline]
    fn has_plans(&self, event: &Event) -> bool {
        !self.library.relevant(event.trigger, event.predicate).is_empty()
    }

    fn raise(&mut self, event: Event, focus: Focus) -> Flow {
        if focus == Focus::New || !self.has_plans(&event) {
            if self.has_listener(event.trigger, event.predicate) {
                self.state.post(self.library, self.host, event);
            }
            return Flow::Next;
        }
        self.extend_step();
        self.push_event(event)
    }

    /// Has the event's plan run on top of this one.
    #[inline(always)]
    fn push_event(&mut self, Event { trigger, predicate, content }: Event) -> Flow {
        let bindings = &mut self.intention.bindings;
        let base = bindings.len();
        bindings.reserve(base + content.slot_limit());
        let floor = bindings.mark();
        content.arguments.iter().for_each(|argument| bindings.push(shift(argument, base)));
        let annotations = content.annotations.map(|list: &Term| shift(list, base));
        self.push_frame(trigger, predicate, floor, || annotations)
    }
}
