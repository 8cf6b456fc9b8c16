//! The machine that runs one intention for one turn: the instruction loop.
//!
//! Each instruction is a small function with a name, in the file for its subject. Plans and rules run on
//! stacks of their own, so no program can overflow the native one, and any can be paused anywhere.

mod choice;
mod declared;
mod effects;
mod episode;
mod lookahead;
mod progress;
mod query;
mod recovery;
mod selection;
mod steps;
mod subgoals;
mod updates;

pub use choice::Chooser;
pub use declared::target_missed;
pub use query::Solver;
pub use steps::Step;

use crate::agent::actions::contents;
use crate::agent::bindings::{Bindings, Mark};
use crate::agent::intentions::{Intention, Resume};
use crate::agent::interface::{Failure, Host, Place};
use crate::agent::state::MentalState;
use crate::language::Library;
use crate::language::arithmetic::{Relation, find_expression, is_expression};
use crate::language::code::{Address, Clause, ClauseId, Op, Pattern};
use crate::term::Term;

/// How deep goals may nest, and rule calls. Recursion over a list of a million fits.
pub const MAX_DEPTH: usize = 2_000_000;
/// How many variables one intention may have alive, at 16 bytes each.
pub const MAX_SLOTS: u32 = 1 << 25;
/// How large an argument may be. Recursion that doubles a term would use up memory within 40 steps.
const MAX_TERM_SIZE: u32 = 10_000_000;

/// With less fuel than this a turn ends between statements, where timers and mail can be handled.
const LOW_FUEL: u32 = 256;
/// The clock is read once in so many instructions, which costs about a hundredth of their time.
const CHECKPOINT: u32 = 256;
/// Walking a term of this size takes about as long as the instructions between two checkpoints.
const LARGE_TERM: usize = 128;
/// How many comparisons of arithmetic with no value are all logged.
const LOGGED_COMPARISONS: u64 = 16;

/// What an instruction leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// Go back to the latest alternative.
    Fail,
    Stop(Stop),
}

/// Why a turn ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It is another's turn, or this intention waits.
    Yield,
    Achieved,
    /// With the intention's `exception`; with none, it was dropped.
    Failed,
    /// The fuel ran out in the middle of a statement.
    Pause,
    /// It has an event for itself, and keeps the turn to take that up.
    Dispatch,
    /// The whole agent has to wait for the learner.
    Stall,
    /// The state's `edit` is to be applied.
    Edit,
    /// It has forked, and the state's `next_branch` goes on with its step.
    Fork,
}

impl From<bool> for Flow {
    #[inline]
    fn from(holds: bool) -> Self {
        if holds { Flow::Next } else { Flow::Fail }
    }
}

/// A change to an agent's plans and rules.
pub type Edit =
    Box<dyn FnOnce(&mut Library, &mut MentalState, &mut dyn Host) -> Result<(), Failure> + Send>;

pub struct Machine<'a> {
    pub library: &'a Library,
    pub state: &'a mut MentalState,
    pub intention: &'a mut Intention,
    pub host: &'a mut dyn Host,
    pub fuel: u32,
    place: Place,
    clause: &'a Clause,
    ops: &'a [Op],
    /// Whether nothing else is known to want a turn. Only an effect can change that.
    alone: bool,
    /// Whether this is look-ahead, which must stop short of any effect.
    in_lookahead: bool,
    /// Whether it is testing a formula for the engine, in the middle of a statement.
    in_condition: bool,
}

impl<'a> Machine<'a> {
    /// A machine at the place where the intention's top plan goes on.
    #[inline]
    pub fn new(
        library: &'a Library,
        state: &'a mut MentalState,
        intention: &'a mut Intention,
        host: &'a mut dyn Host,
        fuel: u32,
    ) -> Self {
        let place = state.solver.paused.map_or(intention.top().place, |(place, _)| place);
        let in_lookahead = state.chooser.as_ref().is_some_and(|chooser| chooser.in_lookahead());
        let clause = library.clause(place.clause);
        let (ops, alone, in_condition) = (&clause.ops, false, false);
        Self {
            library,
            state,
            intention,
            host,
            fuel,
            place,
            clause,
            ops,
            alone,
            in_lookahead,
            in_condition,
        }
    }

    pub fn run(
        library: &'a Library,
        state: &'a mut MentalState,
        intention: &'a mut Intention,
        host: &'a mut dyn Host,
        fuel: &mut u32,
    ) -> Stop {
        let mut machine = Self::new(library, state, intention, host, *fuel);
        let paused = machine.state.solver.paused.take();
        let flow = paused.map_or_else(|| machine.resume(), |(_, flow)| flow);
        let stop = machine.proceed(flow);
        if !matches!(stop, Stop::Pause | Stop::Dispatch | Stop::Stall | Stop::Edit) {
            machine.state.step.end(&mut machine.fuel);
        }
        // What is left of a step's overtime is not the slice's to use.
        *fuel = machine.fuel.min(*fuel);
        if let Some(frame) = machine.intention.frames.last_mut() {
            frame.place = machine.place;
        }
        stop
    }

    fn resume(&mut self) -> Flow {
        match std::mem::replace(&mut self.intention.resume, Resume::Continue) {
            Resume::Continue => Flow::Next,
            Resume::Select => {
                // Knowing now that it is alone lets the plan start without offering a turn.
                if self.state.step.is_idle() && !self.in_lookahead {
                    self.has_rival();
                }
                self.select()
            }
            Resume::Outcome(wait, event) => self.take_outcome(wait.as_deref(), *event),
            Resume::Recheck(wait) => self.recheck(*wait),
            Resume::EndGoal(depth, exception) => self.end_goal(depth, exception),
        }
    }

    fn proceed(&mut self, mut flow: Flow) -> Stop {
        loop {
            if flow != Flow::Next || self.fuel.is_multiple_of(CHECKPOINT) {
                if let Flow::Stop(stop) = flow {
                    return stop;
                }
                if self.fuel.is_multiple_of(CHECKPOINT) && self.is_slice_over() {
                    self.state.solver.paused = Some((self.place, flow));
                    return Stop::Pause;
                }
                if flow == Flow::Fail {
                    self.fuel -= 1;
                    flow = self.backtrack();
                    continue;
                }
            }
            let op = &self.ops[self.place.next as usize];
            self.place.next += 1;
            self.fuel -= 1;
            flow = self.execute(op);
        }
    }

    /// An instruction on a large term may be slow, so the clock is read before and after it.
    #[inline(always)]
    fn check_clock_if_large(&mut self, term: &Term) {
        let size = match term {
            Term::String(text) => text.as_str().len() / 8,
            Term::Structure(_) | Term::Cons(_) => term.size() as usize,
            _ => return,
        };
        if size > LARGE_TERM && !self.in_condition {
            self.is_slice_over();
            self.fuel -= self.fuel % CHECKPOINT;
        }
    }

    #[inline(always)]
    fn execute(&mut self, op: &'a Op) -> Flow {
        let base = self.place.base;
        match op {
            Op::MatchArgument(slot, pattern, side) => {
                self.bindings().matches_slot(base, pattern, *side, base + slot).into()
            }
            Op::Unpack(slot, first, pattern, side) => {
                let (bindings, slot) = (self.bindings(), base + slot);
                (bindings.unpack(slot, base + first, pattern)
                    || bindings.matches_slot(base, pattern, *side, slot))
                .into()
            }
            Op::MatchAnnotations(pattern) => self.match_annotations(pattern),
            Op::MatchEvent(pattern) => self.match_event(pattern),
            Op::Unify(pattern, value, side) => {
                self.bindings().matches_pattern(base, pattern, *side, value).into()
            }
            Op::Compare(relation, left, right) => self.compare(*relation, left, right).into(),
            Op::CompareOrJump(relation, left, right, _) if self.compare(*relation, left, right) => {
                Flow::Next
            }
            Op::CompareOrJump(.., target) | Op::Jump(target) => self.jump(*target),
            Op::Query(subject) => self.query(subject),
            Op::Internal(action, arguments) => self.internal(*action, arguments),
            Op::Nth(action, arguments) => self.nth(*action, arguments),
            Op::Send(action, arguments) => self.send(*action, arguments),
            Op::Fail => Flow::Fail,
            Op::Either(target) => self.either(*target),
            Op::Guard(target) => self.guard(*target),
            Op::Cut => self.cut(),
            Op::BeginGather(target) => self.begin_gather(*target),
            Op::Keep(template) => self.keep(template.as_ref()),
            Op::EndGather(gather, result) => self.end_gather(*gather, result),
            Op::Return(annotations) => self.return_from_rule(annotations.as_ref()),
            Op::Answer(true) => Flow::Stop(Stop::Achieved),
            Op::Answer(false) => Flow::Stop(Stop::Failed),
            Op::Applicable => self.applicable(),
            Op::EndStatement => self.end_statement(),
            Op::ContinueStep => {
                self.end_query();
                Flow::Next
            }
            Op::Post(trigger, goal, focus) => self.post(*trigger, goal, *focus),
            Op::TailCall(arguments, annotations) => self.tail_call(arguments, annotations.as_ref()),
            Op::Add { belief, front, focus } => {
                self.effect(|machine| machine.add(belief, *front, *focus))
            }
            Op::Remove(belief, focus) => self.effect(|machine| machine.remove(belief, *focus)),
            Op::Replace(belief) => self.effect(|machine| machine.replace(belief)),
            Op::Act(action) => self.effect(|machine| machine.act(action)),
            Op::BeginLoop(marks) => self.begin_loop(base + marks),
            Op::Repeat(marks, target) => self.repeat(base + marks, *target),
            Op::NextSolution(list, pattern, done) => {
                self.next_solution(base + list, pattern, *done)
            }
            Op::Fork { branches, kind, join } => {
                self.effect(|machine| machine.fork(branches, *kind, *join))
            }
            Op::Finish => self.finish(),
        }
    }

    #[inline]
    pub fn bindings(&mut self) -> &mut Bindings {
        &mut self.intention.bindings
    }

    #[inline]
    pub fn unify(&mut self, left: &Term, right: &Term) -> Flow {
        self.bindings().unify(left, right).into()
    }

    #[inline(always)]
    fn build(&self, pattern: &Pattern) -> Term {
        self.intention.bindings.build(self.place.base, pattern)
    }

    #[inline]
    fn evaluate(&self, pattern: &Pattern) -> Term {
        self.intention.bindings.evaluate(self.place.base, pattern)
    }

    #[inline]
    fn clause(&self) -> &'a Clause {
        self.clause
    }

    #[inline(always)]
    fn go_to(&mut self, place: Place) {
        let clause = self.library.clause(place.clause);
        (self.place, self.clause, self.ops) = (place, clause, &clause.ops);
    }

    /// Starts a clause whose variables count from `base`.
    #[inline(always)]
    fn enter(&mut self, id: ClauseId, base: u32) {
        self.go_to(Place { clause: id, next: 0, base });
        self.intention.bindings.reserve(base + self.clause.slots);
    }

    #[inline]
    fn jump(&mut self, target: Address) -> Flow {
        self.place.next = target;
        Flow::Next
    }

    #[inline(always)]
    fn compare(&mut self, relation: Relation, left: &Pattern, right: &Pattern) -> bool {
        match self.intention.bindings.compare(self.place.base, relation, left, right) {
            Some(holds) => holds,
            None => self.compare_terms(relation, left, right),
        }
    }

    #[inline(never)]
    fn compare_terms(&mut self, relation: Relation, left: &Pattern, right: &Pattern) -> bool {
        self.relates(relation, &self.evaluate(left), &self.evaluate(right))
    }

    /// Whether a relation holds. It never does if a side is arithmetic that has no value.
    fn relates(&mut self, relation: Relation, left: &Term, right: &Term) -> bool {
        let collections = self
            .library
            .has_collections
            .then(|| contents(self, left).zip(contents(self, right)))
            .flatten();
        let (left, right) =
            collections.as_ref().map_or((left, right), |(left, right)| (left, right));
        let holds = relation.holds(left, right);
        // A test for the empty list is not about the items, and a loop over them must stay linear.
        let expression = if holds && !left.is_nil() && !right.is_nil() {
            find_expression(left).or_else(|| find_expression(right))
        } else {
            [left, right].into_iter().find(|it| is_expression(it))
        };
        if let Some(expression) = expression {
            self.warn_of_arithmetic(expression);
        }
        holds && expression.is_none()
    }

    /// A loop may make the same mistake for ever, so the log gets ever fewer of them.
    #[cold]
    fn warn_of_arithmetic(&mut self, expression: &Term) {
        let count = &mut self.state.extras().bad_comparisons;
        *count += u64::from(!self.in_lookahead);
        if *count <= LOGGED_COMPARISONS || count.is_power_of_two() {
            self.warn(&format!(
                "`{}` is not a number, so the comparison is false",
                expression.brief()
            ));
        }
    }

    /// Whether an argument that has been pushed is past the limit.
    #[inline(always)]
    fn has_oversized_term(&self) -> bool {
        self.intention.bindings.largest > MAX_TERM_SIZE
    }

    #[cold]
    fn refuse_oversized_term(&mut self) -> Flow {
        self.bindings().largest = 0;
        self.fail_on_limit(format!("a term has more than {MAX_TERM_SIZE} parts"))
    }

    /// Drops what a query left behind, and keeps what it bound.
    #[inline(always)]
    fn end_query(&mut self) {
        self.state.solver.clear();
        if self.intention.bindings.len() != self.intention.top().top {
            self.free_query_locals();
        }
    }

    fn free_query_locals(&mut self) {
        let frame = self.intention.top();
        let mark = Mark { slots: frame.top, trail: frame.start.trail };
        self.bindings().free_locals(mark);
        self.intention.top_mut().top = self.intention.bindings.len();
    }

    #[inline(always)]
    fn end_statement(&mut self) -> Flow {
        self.end_query();
        self.end_turn()
    }

    /// Whether to let something else run. With nothing else to do, a turn never ends.
    #[inline(always)]
    fn should_yield(&mut self) -> bool {
        !self.may_go_on()
            && !self.in_lookahead
            && self.end_step()
            && (self.has_rival() || self.fuel < LOW_FUEL)
    }

    #[inline(always)]
    fn may_go_on(&self) -> bool {
        self.alone && self.fuel >= LOW_FUEL
    }

    #[inline]
    fn has_rival(&mut self) -> bool {
        let MentalState { agenda, inputs, goals, allows_short_cut, .. } = &*self.state;
        self.alone = agenda.is_quiet() && inputs.len() == 0 && goals.is_none() && *allows_short_cut;
        !self.alone && self.has_other_work()
    }

    /// Whether another intention, an input or a deliberation is waiting for this turn to end.
    #[inline]
    fn has_other_work(&self) -> bool {
        let state = &*self.state;
        state.agenda.has_rival(self.intention) || state.can_admit() || state.beliefs.has_changes()
    }

    #[inline(always)]
    fn end_turn(&mut self) -> Flow {
        if self.may_go_on() { Flow::Next } else { self.offer_turn() }
    }

    fn offer_turn(&mut self) -> Flow {
        if self.in_lookahead {
            return self.count_lookahead_statement();
        }
        if self.should_yield() && !self.is_at_end_of_plan() {
            Flow::Stop(Stop::Yield)
        } else {
            Flow::Next
        }
    }

    /// Ending a plan takes no turn of its own, as in Jason. If it did, events would get plans faster
    /// than plans could run, and each context would be stale by the time that its body began.
    fn is_at_end_of_plan(&self) -> bool {
        let mut next = &self.ops[self.place.next as usize];
        while let Op::Jump(target) = next {
            next = &self.ops[*target as usize];
        }
        // A declared goal's conditions have to see a change before its plan ends.
        matches!(next, Op::Finish | Op::EndStatement) && !self.state.beliefs.has_changes()
    }

    #[inline(never)]
    fn begin_loop(&mut self, marks: u32) -> Flow {
        let Mark { slots, trail } = self.bindings().mark();
        self.bindings().overwrite(marks, Term::Number(slots.into()));
        self.bindings().overwrite(marks + 1, Term::Number(trail.into()));
        Flow::Next
    }

    #[inline(never)]
    fn repeat(&mut self, marks: u32, target: Address) -> Flow {
        let [slots, trail] = [marks, marks + 1]
            .map(|slot| self.bindings().slot(slot).as_number().unwrap_or_default() as u32);
        self.bindings().rewind(Mark { slots, trail });
        self.intention.top_mut().top = slots;
        self.jump(target)
    }

    #[inline(never)]
    fn next_solution(&mut self, list: u32, pattern: &Pattern, done: Address) -> Flow {
        let Term::Cons(cell) = self.bindings().slot(list).clone() else { return self.jump(done) };
        self.bindings().overwrite(list, cell.tail.clone());
        let template = self.build(pattern);
        self.unify(&template, &cell.head)
    }
}
