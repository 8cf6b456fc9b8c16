//! Selecting a plan for the top frame's event, and finishing it.

use super::{Flow, MAX_SLOTS, Machine, Stop};
use crate::agent::beliefs::{Annotations, Belief};
use crate::agent::bindings::{Bindings, Mark, Renaming};
use crate::agent::intentions::{Frame, Intention, Stage};
use crate::agent::interface::Place;
use crate::agent::state::Progress;
use crate::language::Relevant;
use crate::language::code::{
    Address, Clause, ClauseId, Pattern, Plan, PredicateId, Subject, shape,
};
use crate::term::{Term, collect_arguments};

impl Frame {
    /// Makes room for a plan's variables, and gives the slot from which they count.
    #[inline(always)]
    fn open(&mut self, clause: &Clause) -> u32 {
        let base = if clause.predicate.is_some() { self.arguments } else { self.start.slots };
        self.top = base + clause.slots;
        base
    }
}

/// Makes the comparisons of numbers that a context begins with, which takes less than entering
/// the plan and backing out. Gives the instruction after them, unless one is false.
#[inline(always)]
fn precheck_comparisons(clause: &Clause, bindings: &Bindings, arguments: u32) -> Option<Address> {
    let mut next = 0;
    for comparison in &clause.comparisons {
        let Some(holds) = bindings.compare_arguments(arguments, comparison) else { break };
        next = holds.then_some(next + 1)?;
    }
    Some(next)
}

impl Machine<'_> {
    /// Puts a literal's arguments in new slots. `None` if it is not a literal, or is too large.
    #[inline(always)]
    pub(super) fn push_subject(&mut self, subject: &Subject) -> Option<(PredicateId, Annotations)> {
        let pushed = match subject {
            Subject::Known { predicate, arguments, annotations } => {
                self.push(arguments);
                (*predicate, self.annotations(annotations.as_ref()))
            }
            Subject::Computed(pattern) => self.push_computed(pattern)?,
        };
        self.note_size(&pushed.1);
        (!self.has_oversized_term()).then_some(pushed)
    }

    /// Annotations can grow without end as arguments can, and have the same limit.
    #[inline(always)]
    fn note_size(&mut self, annotations: &Annotations) {
        if let Annotations::List(list) = annotations {
            self.bindings().largest = self.bindings().largest.max(list.size());
            self.check_clock_if_large(list);
        }
    }

    #[inline(always)]
    fn annotations(&self, list: Option<&Pattern>) -> Annotations {
        list.map_or_else(Annotations::own, |list| Annotations::sourced(&self.evaluate(list)))
    }

    #[inline(never)]
    fn push_computed(&mut self, pattern: &Pattern) -> Option<(PredicateId, Annotations)> {
        let literal = self.evaluate(pattern);
        let Some((predicate, content)) = Belief::of(self.library, &literal) else {
            self.state.solver.error_message =
                Some(format!("`{}` is not a literal", literal.brief()));
            return None;
        };
        self.bindings().push_all(&content.arguments);
        Some((predicate, content.annotations))
    }

    /// The slots from `floor` up, with these annotations, as content that stands alone.
    pub(super) fn detach(&self, floor: u32, annotations: &Annotations) -> Belief {
        let (bindings, mut renaming) = (&self.intention.bindings, Renaming::new(0, 0));
        let slots = floor..bindings.len();
        let arguments =
            collect_arguments(slots.map(|it| bindings.copy(bindings.slot(it), &mut renaming)));
        Belief::fact(arguments, annotations.map(|list| bindings.copy(list, &mut renaming)))
    }

    /// Reuses the frame, so that a plan can loop for ever by posting its own goal.
    #[inline(never)]
    pub(super) fn tail_call(&mut self, arguments: &[Pattern], list: Option<&Pattern>) -> Flow {
        if self.library.watches_goals
            && let Some(elsewhere) = self.observe(Progress::Repeated)
        {
            return elsewhere;
        }
        self.end_query();
        let floor = self.intention.top().floor;
        if list.is_none()
            && floor.slots == self.place.base
            && self.bindings().update_arguments(floor, arguments)
        {
            self.intention.top_mut().annotations.make_own();
        } else if let Some(failed) = self.replace_arguments(floor, arguments, list) {
            return failed;
        }
        self.intention.reuse_top();
        let (start, frame) = (self.bindings().mark(), self.intention.top_mut());
        (frame.stage, frame.considered) = (Stage::Selecting, 0);
        (frame.start, frame.top) = (start, start.slots);
        frame.arguments = start.slots - arguments.len() as u32;
        let predicate = frame.predicate;
        self.posted(predicate)
    }

    /// Builds a tail call's arguments, and moves them down over the old ones.
    #[inline(never)]
    fn replace_arguments(
        &mut self,
        floor: Mark,
        arguments: &[Pattern],
        list: Option<&Pattern>,
    ) -> Option<Flow> {
        let first = self.bindings().len();
        self.push(arguments);
        if self.has_oversized_term() {
            return Some(self.refuse_oversized_term());
        }
        if list.is_some() || !self.bindings().move_arguments_down(floor, first) {
            return self.keep_open_arguments(first, list);
        }
        self.intention.top_mut().annotations.make_own();
        None
    }

    /// Clears the frame for a tail call that passes on annotations or unbound variables.
    #[inline(never)]
    fn keep_open_arguments(&mut self, first: u32, list: Option<&Pattern>) -> Option<Flow> {
        let mut annotations = self.annotations(list);
        self.note_size(&annotations);
        let Intention { frames, bindings, .. } = &mut *self.intention;
        let frame = frames.last_mut()?;
        // A term that is still being built keeps its variables in place, or each call would copy it.
        let mark = if bindings.refers_past(frame.floor) || bindings.has_large_open_argument(first) {
            Mark { slots: frame.arguments, ..frame.start }
        } else {
            frame.floor
        };
        match &mut annotations {
            Annotations::List(list) => bindings.free_locals_under(mark, first, list),
            _ => bindings.free_locals_under(mark, first, &mut Term::Nil),
        }
        frame.annotations = annotations;
        (bindings.len() >= MAX_SLOTS).then(|| {
            self.fail_on_limit(format!("the goal's result has more than {MAX_SLOTS} variables"))
        })
    }

    /// Starts on the relevant plans of the top frame's event, from the first.
    #[inline(always)]
    pub(super) fn select(&mut self) -> Flow {
        let frame = self.intention.top_mut();
        (frame.stage, frame.considered) = (Stage::Selecting, 0);
        self.next_plan()
    }

    /// Goes into the head and context of the next plan that may fit. If they fail, it is called again.
    #[inline(never)]
    pub(super) fn next_plan(&mut self) -> Flow {
        let start = self.intention.top().start;
        self.bindings().rewind(start);
        self.open_next_plan()
    }

    /// As [`Machine::next_plan`], when the frame has nothing but its arguments.
    #[inline(always)]
    pub(super) fn open_next_plan(&mut self) -> Flow {
        let frame = self.intention.top();
        let plans = self.library.relevant(frame.trigger, frame.predicate);
        if plans.learned > 0 || plans.is_indexed() {
            return self.open_among_many(plans);
        }
        if self.open_first_fit(plans, plans.len(), false) { Flow::Next } else { self.no_plan() }
    }

    #[inline(never)]
    fn open_among_many(&mut self, plans: &Relevant) -> Flow {
        if plans.learned > 0
            && let Some(flow) = self.next_learned_plan(plans)
        {
            return flow;
        }
        if self.open_first_fit(plans, plans.len(), true) { Flow::Next } else { self.no_plan() }
    }

    /// The `learn` plans come first, and each offers its options before one is chosen.
    #[inline(always)]
    fn next_learned_plan(&mut self, plans: &Relevant) -> Option<Flow> {
        if self.intention.top().considered == 0
            && let Some(flow) = self.before_learned_choice()
        {
            return Some(flow);
        }
        if self.open_first_fit(plans, plans.learned, true) {
            return Some(Flow::Next);
        }
        self.state.chooser.as_ref().is_some_and(|it| it.has_offers()).then(|| self.choose())?
    }

    /// Looks on among the plans before `end`, and opens the first that the arguments may fit.
    #[inline(always)]
    fn open_first_fit(&mut self, plans: &Relevant, end: usize, may_use_index: bool) -> bool {
        let (library, may_go_on) = (self.library, self.may_go_on());
        let Intention { frames, bindings, .. } = &mut *self.intention;
        let Some(frame) = frames.last_mut() else { return false };
        let (arguments, mut position) = (frame.arguments, frame.considered as usize);
        let shape_at = |offset| shape(bindings.argument(arguments + offset));
        let (id, clause, mut next) = loop {
            if may_use_index {
                position = plans.skip_mismatches(library, position, shape_at);
            }
            let Some(&id) = plans[..end].get(position) else {
                frame.considered = frame.considered.max(end as u32);
                return false;
            };
            let clause = library.clause(id);
            position += 1;
            if clause.may_fit(shape_at)
                && let Some(next) = precheck_comparisons(clause, bindings, arguments)
            {
                break (id, clause, next);
            }
        };
        let base = frame.open(clause);
        frame.considered = position as u32;
        bindings.reserve(frame.top);
        // If that was all of the context, `Op::Applicable` would only do this.
        if next + 1 == clause.plan.body
            && clause.plan.is_plain
            && may_go_on
            && !library.watches_goals
        {
            (frame.stage, next) = (Stage::Running, clause.plan.body);
        }
        (self.place, self.clause, self.ops) =
            (Place { clause: id, next, base }, clause, &clause.ops);
        true
    }

    /// Gives a plan its slots in the top frame, which holds only its arguments.
    #[inline(always)]
    pub(super) fn open(&mut self, id: ClauseId, clause: &Clause) {
        let base = self.intention.top_mut().open(clause);
        self.enter(id, base);
    }

    #[inline(never)]
    pub(super) fn match_event(&mut self, pattern: &Pattern) -> Flow {
        let frame = self.intention.top();
        if self.library.is_hidden_goal(frame.predicate) {
            return Flow::Fail;
        }
        let event = frame.literal(self.library, &self.intention.bindings);
        self.check_clock_if_large(&event);
        self.unify(&self.build(pattern), &event)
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
                machine.enter_body(plan)
            });
        }
        self.enter_body(plan)
    }

    #[inline(always)]
    fn enter_body(&mut self, plan: &Plan) -> Flow {
        if self.may_go_on() || plan.opens_with_step { Flow::Next } else { self.offer_turn() }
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

        self.state.solver.clear();
        let floor = self.intention.pop();
        self.bindings().free_locals(floor);
        let top = self.bindings().len();
        let Some(caller) = self.intention.frames.last_mut() else {
            return Flow::Stop(Stop::Achieved);
        };
        caller.top = top;
        let place = caller.place;
        self.go_to(place);
        if self.takes_short_cut() { self.end_turn() } else { self.post_success() }
    }
}
