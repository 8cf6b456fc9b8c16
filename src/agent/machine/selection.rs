//! The life of a goal: it is posted, a plan is selected, and the plan finishes.

use super::{Flow, MAX_DEPTH, MAX_SLOTS, Machine, Stop};
use crate::agent::beliefs::{Annotations, Belief};
use crate::agent::bindings::{Mark, Renaming};
use crate::agent::intention::{Event, Frame, Origin, Resume, Stage};
use crate::agent::lifecycle::too_many_intentions;
use crate::agent::watching::Progress;
use crate::language::code::{
    Clause, ClauseId, Focus, Pattern, PredicateId, Subject, Trigger, shape,
};
use crate::term::Term;

impl Machine<'_> {
    /// Puts a literal's arguments in new slots. `None` if it is not a literal, or is too large.
    #[inline(always)]
    pub(super) fn push_subject(&mut self, subject: &Subject) -> Option<(PredicateId, Annotations)> {
        let pushed = match subject {
            Subject::Known { predicate, arguments, annotations } => {
                for argument in arguments {
                    self.push(argument);
                }
                let sourced = |list| Annotations::sourced(&self.evaluate(list));
                (*predicate, annotations.as_ref().map_or_else(Annotations::own, sourced))
            }
            Subject::Computed(pattern) => {
                let literal = self.evaluate(pattern);
                let Some((predicate, content)) = Belief::of(self.library, &literal) else {
                    self.mind.solver.complaint =
                        Some(format!("`{}` is not a literal", literal.brief()));
                    return None;
                };
                content.arguments.into_iter().for_each(|argument| self.bindings().push(argument));
                (predicate, content.annotations)
            }
        };
        (!self.is_overgrown()).then_some(pushed)
    }

    /// The slots from `floor` up, with these annotations, as content that stands alone.
    pub(super) fn detach(&self, floor: u32, annotations: &Annotations) -> Belief {
        let (bindings, mut renaming) = (&self.intention.bindings, Renaming::new(0, 0));
        let arguments = (floor..bindings.len())
            .map(|slot| bindings.copy(bindings.slot(slot), &mut renaming))
            .collect();
        Belief::fact(arguments, annotations.map(|list| bindings.copy(list, &mut renaming)))
    }

    #[inline(never)]
    pub(super) fn post(&mut self, trigger: Trigger, goal: &Subject, focus: Focus) -> Flow {
        if focus == Focus::New {
            return self.effect(|machine| machine.spawn(trigger, goal));
        }
        self.end_query();
        let floor = self.bindings().mark();
        let Some((predicate, annotations)) = self.push_subject(goal) else { return Flow::Fail };
        if self.mind.goals.is_some()
            && trigger == Trigger::Achieve
            && let Some(flow) = self.adopt_subgoal(predicate, &annotations, floor)
        {
            return flow;
        }
        self.push_frame(Frame::new(
            trigger,
            predicate,
            annotations,
            floor,
            &self.intention.bindings,
        ))
    }

    fn spawn(&mut self, trigger: Trigger, goal: &Subject) -> Flow {
        if self.mind.agenda.is_full() {
            return self.fail_statement(Some(too_many_intentions()));
        }
        let floor = self.bindings().len();
        let Some((predicate, annotations)) = self.push_subject(goal) else { return Flow::Fail };
        let content = self.detach(floor, &annotations);
        self.mind.post(self.library, self.host, Event { trigger, predicate, content }, Origin::Own);
        Flow::Next
    }

    #[inline(always)]
    pub(super) fn push_frame(&mut self, frame: Frame) -> Flow {
        if self.intention.frames.len() >= MAX_DEPTH || frame.top >= MAX_SLOTS {
            return self.exceed(format!(
                "goals nest more than {MAX_DEPTH} plans, or {MAX_SLOTS} variables, deep"
            ));
        }
        self.intention.top_mut().place = self.place;
        self.intention.frames.push(frame);
        self.posted()
    }

    /// Reuses the frame, so that a plan can loop for ever by posting its own goal.
    #[inline(never)]
    pub(super) fn tail_call(&mut self, goal: &Subject) -> Flow {
        self.end_query();
        let (depth, first) = (self.intention.depth(), self.bindings().len());
        let Some((_, mut annotations)) = self.push_subject(goal) else { return Flow::Fail };
        // An atomic plan stays atomic through its last subgoal.
        let atomic_depth = self.intention.atomic_depth;
        self.intention.forget_goals(depth);
        self.intention.atomic_depth = atomic_depth;

        let (frame, bindings) = (&mut self.intention.frames[depth], &mut self.intention.bindings);
        let arity = bindings.len() - first;
        // A term that is still being built keeps its variables in place, or each call would copy it.
        let mark = if bindings.reaches_past(frame.floor) || bindings.has_large_open_argument(first)
        {
            Mark { slots: frame.arguments, ..frame.start }
        } else {
            frame.floor
        };
        let mut none = Term::Nil;
        bindings.settle_under(
            mark,
            first,
            if let Annotations::List(list) = &mut annotations { list } else { &mut none },
        );
        (frame.stage, frame.annotations, frame.start) =
            (Stage::Selecting, annotations, bindings.mark());
        (frame.arguments, frame.top) = (bindings.len() - arity, bindings.len());
        if frame.top >= MAX_SLOTS {
            return self.exceed(format!("the goal's result has more than {MAX_SLOTS} variables"));
        }
        self.posted()
    }

    /// The top frame is a new event. It joins the agent's queue, unless nothing else is going on.
    #[inline(always)]
    fn posted(&mut self) -> Flow {
        if self.library.watches_goals
            && let Some(elsewhere) = self.observe(Progress::Pending)
        {
            return elsewhere;
        }

        if self.mind.is_watched(self.intention.top().predicate) {
            return self.effect(Self::announce);
        }
        self.await_selection()
    }

    pub(super) fn announce(&mut self) -> Flow {
        let frame = self.intention.top();
        let content = self.detach(frame.arguments, &frame.annotations);
        self.mind.notify(
            self.library,
            &Event { trigger: frame.trigger, predicate: frame.predicate, content },
        );
        self.await_selection()
    }

    #[inline(always)]
    fn await_selection(&mut self) -> Flow {
        if self.should_yield() {
            self.intention.resume = Resume::Select;
            return Flow::Stop(Stop::Yield);
        }
        self.select()
    }

    /// Starts on the relevant plans of the top frame's event, from the first.
    #[inline(always)]
    pub(super) fn select(&mut self) -> Flow {
        let frame = self.intention.top_mut();
        (frame.stage, frame.considered) = (Stage::Selecting, 0);
        self.next_plan()
    }

    /// Goes into the head and context of the next plan that may fit. If they fail, it is called again.
    #[inline]
    pub(super) fn next_plan(&mut self) -> Flow {
        let frame = self.intention.top();
        let (plans, start) = (self.library.relevant(frame.trigger, frame.predicate), frame.start);
        let (arguments, mut considered) = (frame.arguments, frame.considered as usize);
        self.bindings().rewind(start);
        if considered == 0
            && plans.first().is_some_and(|&id| self.library.clause(id).plan.profile.is_some())
            && let Some(flow) = self.before_learned_choice()
        {
            return flow;
        }
        loop {
            let plan = plans.get(considered).map(|&id| (id, self.library.clause(id)));
            if self.mind.chooser.as_ref().is_some_and(|chooser| chooser.has_offers())
                && plan.is_none_or(|(_, clause)| clause.plan.profile.is_none())
                && let Some(flow) = self.choose()
            {
                return flow;
            }
            let Some((id, clause)) = plan else { return self.no_plan() };
            considered += 1;
            let bindings = &self.intention.bindings;
            let fits = |&(offset, wanted): &(u32, u32)| {
                shape(bindings.argument(arguments + offset)).is_none_or(|it| it == wanted)
            };
            if clause.shapes.iter().all(fits) {
                self.intention.top_mut().considered = considered as u32;
                self.open(id, clause);
                return Flow::Next;
            }
        }
    }

    /// Gives a plan its slots in the top frame, which holds only its arguments.
    #[inline(always)]
    pub(super) fn open(&mut self, id: ClauseId, clause: &Clause) {
        let frame = self.intention.top_mut();
        let base = if clause.predicate.is_some() { frame.arguments } else { frame.start.slots };
        frame.top = base + clause.slots;
        self.enter(id, base);
    }

    pub(super) fn match_annotations(&mut self, pattern: &Pattern) -> Flow {
        let (wanted, present) = (self.build(pattern), &self.intention.top().annotations);
        if let Some((source, name)) = present.only_source(&wanted) {
            return self.unify(source, &name);
        }
        let present = present.list();
        self.bindings().unify_annotations(&wanted, &present).into()
    }

    pub(super) fn match_event(&mut self, pattern: &Pattern) -> Flow {
        let frame = self.intention.top();
        if self.library.is_hidden_goal(frame.predicate) {
            return Flow::Fail;
        }
        self.unify(&self.build(pattern), &frame.literal(self.library, &self.intention.bindings))
    }

    /// The context holds.
    #[inline]
    pub(super) fn applicable(&mut self) -> Flow {
        if self.clause().plan.retry { self.offer() } else { self.start_plan() }
    }

    #[inline(always)]
    pub(super) fn start_plan(&mut self) -> Flow {
        let plan = &self.clause().plan;
        self.end_query();
        self.intention.top_mut().stage = Stage::Running;
        if self.library.watches_goals
            && let Some(elsewhere) = self.observe(Progress::Executing)
        {
            return elsewhere;
        }

        if plan.atomic {
            let depth = self.intention.depth();
            self.intention.atomic_depth.get_or_insert(depth);
        }
        if plan.commit {
            return self.effect(|machine| {
                machine.intention.commit();
                machine.end_turn()
            });
        }
        self.end_turn()
    }

    /// The plan has run to its end, so its goal is achieved.
    #[inline]
    pub(super) fn finish(&mut self) -> Flow {
        if self.intention.top_attempts().is_none() {
            return self.pop_frame();
        }
        self.finish_attempt()
    }

    /// Returns to the frame below, with what the goal bound.
    #[inline]
    pub(super) fn pop_frame(&mut self) -> Flow {
        if self.library.watches_goals
            && let Some(elsewhere) = self.observe(Progress::Achieved)
        {
            return elsewhere;
        }

        self.mind.solver.clear();
        let (depth, floor) = (self.intention.depth(), self.intention.top().floor);
        self.intention.truncate(depth);
        self.bindings().settle(floor);
        let top = self.bindings().len();
        let Some(caller) = self.intention.frames.last_mut() else {
            return Flow::Stop(Stop::Achieved);
        };
        caller.top = top;
        let place = caller.place;
        self.go_to(place);
        self.end_turn()
    }
}
