//! An intention: a stack of goals, each with the plan that is being run for it.

use std::mem::take;

use rustc_hash::FxHashSet;

use super::beliefs::{Annotations, Belief};
use super::bindings::{Bindings, Mark};
use super::host::{Deferral, Failure, Outcome, Ticket, Token, Tries};
use super::model_wait::ModelWait;
use super::waiting::Wait;
use crate::language::Library;
use crate::language::code::{Address, ClauseId, PredicateId, Trigger};
use crate::learning::{Choice, Values};
use crate::term::{Symbol, Term};

/// Names one intention for as long as it lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct IntentionId {
    pub index: u32,
    pub serial: u32,
}

/// Something that plans may respond to. Its terms stand alone.
pub struct Event {
    pub trigger: Trigger,
    pub predicate: PredicateId,
    pub content: Belief,
}

/// A point in running code.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub clause: ClauseId,
    pub next: Address,
    /// The slot from which the clause's variables count.
    pub base: u32,
}

/// How far a frame has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// No plan has been chosen yet.
    Selecting,
    Running,
    /// A copy of the frame that forked, running one branch.
    Branch,
}

/// One goal or event, and its plan.
#[derive(Debug)]
pub struct Frame {
    pub trigger: Trigger,
    pub stage: Stage,
    /// Whether its plan is a `-!g` plan for a failure that is in doubt.
    pub handles_doubt: bool,
    pub predicate: PredicateId,
    pub annotations: Annotations,
    /// Where the frame began. Its arguments are there too, unless a tail call has moved them up.
    pub floor: Mark,
    /// The first argument's slot.
    pub arguments: u32,
    /// The state just after the arguments, from which each plan starts.
    pub start: Mark,
    /// The end of the plan's own slots.
    pub top: u32,
    /// How many of the relevant plans have been looked at.
    pub considered: u32,
    /// Where the plan goes on, while it is not running.
    pub place: Place,
}

impl Frame {
    /// A frame for the event whose arguments are the slots above `floor`.
    #[inline]
    pub fn new(
        trigger: Trigger,
        predicate: PredicateId,
        annotations: Annotations,
        floor: Mark,
        bindings: &Bindings,
    ) -> Self {
        let (start, place) = (bindings.mark(), Place::default());
        let (stage, arguments) = (Stage::Selecting, floor.slots);
        Self {
            trigger,
            stage,
            handles_doubt: false,
            predicate,
            annotations,
            floor,
            arguments,
            start,
            top: start.slots,
            considered: 0,
            place,
        }
    }

    /// The event's literal, as far as it is bound now.
    pub fn literal(&self, library: &Library, bindings: &Bindings) -> Term {
        let arguments =
            (self.arguments..self.start.slots).map(|slot| bindings.resolve(bindings.slot(slot)));
        library.join(
            self.predicate,
            arguments.collect(),
            bindings.resolve(&self.annotations.list()),
        )
    }
}

/// What a goal with `retry` or `learn` plans has tried.
#[derive(Debug)]
pub struct Attempts {
    /// The index of the goal's frame.
    pub depth: usize,
    pub failed: FxHashSet<(ClauseId, Values)>,
    pub current: Option<(ClauseId, Values)>,
    /// Comes before the tickets of all that the current option has waited for.
    pub since: Ticket,
    /// The current option's place in the episode, if it was a learned choice.
    pub choice: Option<usize>,
    /// Why the last option failed. It goes up if no other is left.
    pub fault: Option<Box<Fault>>,
}

impl Attempts {
    /// Whether an option is being run, and its plan lets this error lead to another.
    pub fn retries_on(&self, library: &Library, error: &Symbol) -> bool {
        self.current.as_ref().is_some_and(|(clause, _)| {
            library.clause(*clause).plan.retry_on.as_ref().is_none_or(|only| only.contains(error))
        })
    }

    /// Whether the option being run belongs to a `learn` plan.
    pub fn is_learned(&self, library: &Library) -> bool {
        self.current
            .as_ref()
            .is_some_and(|(clause, _)| library.clause(*clause).plan.profile.is_some())
    }
}

/// The learned choices of the outermost learning plan that is running.
#[derive(Debug, Default)]
pub struct Episode {
    pub choices: Vec<Choice>,
    /// The innermost choice whose plan is still running.
    pub open: Option<usize>,
    /// Whether it met an excused failure, which says nothing about the plans.
    pub spoilt: bool,
    pub pending: Tries,
    pub deferral: Option<Box<Deferral>>,
}

/// Who is told when an intention ends.
#[derive(Debug, Default)]
pub enum Origin {
    #[default]
    Own,
    /// No one, but it answers a change that the host made to the beliefs, so a drain waits for it.
    Reaction,
    Host(Token),
    Delegator(Symbol, Ticket),
    Fork(Ticket),
}

/// A failure on its way up the stack.
#[derive(Clone, Debug)]
pub struct Fault {
    pub failure: Failure,
    pub code: Term,
    /// The statement that failed, if one did.
    pub place: Option<Place>,
    /// The goal stack for the log, taken as soon as it is clear that nothing will handle it.
    pub stack: String,
    pub extras: Option<Box<FaultExtras>>,
}

/// What few faults have.
#[derive(Clone, Debug, Default)]
pub struct FaultExtras {
    /// The annotations that the program gave it, as a ground list.
    pub details: Term,
    /// For the depth of each `-!g` plan, the plans that failed there, as `.intention` gives them.
    pub failed_plans: Vec<(usize, Term)>,
}

impl Fault {
    /// One that comes from no statement.
    #[inline]
    pub fn new(failure: Failure) -> Box<Self> {
        Self::at(failure, Term::Nil, None)
    }

    #[inline]
    pub fn at(failure: Failure, code: Term, place: Option<Place>) -> Box<Self> {
        Box::new(Self { failure, code, place, stack: String::new(), extras: None })
    }

    pub fn failed_plans(&self) -> impl Iterator<Item = &(usize, Term)> {
        self.extras.iter().flat_map(|extras| &extras.failed_plans)
    }
}

/// What an intention does at the start of its next turn.
#[derive(Debug, Default)]
pub enum Resume {
    /// Select a plan for the top frame.
    #[default]
    Select,
    Continue,
    /// Finish a wait, which ended like this.
    Wake(Box<Wait>, Box<Outcome>),
    /// See whether the formula that it waits for holds now.
    Recheck(Box<Wait>),
    /// Treat the goal at this depth as achieved, or as failed.
    EndGoal(usize, Option<Box<Fault>>),
}

impl Resume {
    /// Whether it is to go on with a failure that is in doubt.
    pub fn is_in_doubt(&self) -> bool {
        match self {
            Self::Wake(_, outcome) => matches!(**outcome, Err(Failure { in_doubt: true, .. })),
            Self::EndGoal(_, Some(fault)) => fault.failure.in_doubt,
            _ => false,
        }
    }
}

#[derive(Debug, Default)]
pub struct Intention {
    pub id: IntentionId,
    pub frames: Vec<Frame>,
    pub bindings: Bindings,
    pub attempts: Vec<Attempts>,
    pub episode: Episode,
    pub origin: Origin,
    /// What its origin wants back, once its variables are bound.
    pub result: Term,
    /// Whether it is for a top-level goal.
    pub is_goal: bool,
    pub resume: Resume,
    pub wait: Option<Box<Wait>>,
    /// The failure that a handler was last selected for, or that ended the intention.
    pub fault: Option<Box<Fault>>,
    /// The frames below this depth may try no other option.
    pub committed_depth: usize,
    pub ever_committed: bool,
    /// The depth of the lowest `atomic` plan.
    pub atomic_depth: Option<usize>,
    /// The depth of a goal for which look-ahead found no path, and so is not tried again.
    pub blind_depth: Option<usize>,
    /// Whether the agenda counts it as atomic.
    pub holds_lock: bool,
    pub queued: bool,
    pub model_wait: ModelWait,
    pub suspended: bool,
    /// While it is suspended: whether by its own `.suspend`, which puts it in line to be resumed.
    pub suspended_itself: bool,
}

impl Intention {
    /// Gives an empty intention its event.
    #[inline]
    pub fn begin(
        &mut self,
        trigger: Trigger,
        predicate: PredicateId,
        arguments: &[Term],
        annotations: Annotations,
    ) {
        let bindings = &mut self.bindings;
        bindings.reserve(arguments.iter().map(Term::ceiling).fold(annotations.ceiling(), u32::max));
        let floor = bindings.mark();
        bindings.push_all(arguments);
        self.push_frame(trigger, predicate, floor, || annotations);
    }

    /// Adds a frame for the event whose arguments are the slots above `floor`.
    #[inline(always)]
    pub fn push_frame(
        &mut self,
        trigger: Trigger,
        predicate: PredicateId,
        floor: Mark,
        annotations: impl FnOnce() -> Annotations,
    ) {
        // Unlike `push`, this builds the frame in its place.
        let frame = || Frame::new(trigger, predicate, annotations(), floor, &self.bindings);
        self.frames.extend(std::iter::once_with(frame));
    }

    /// Makes it as new, but for the room in its buffers. Most have used little else.
    #[inline]
    pub fn clear(&mut self) {
        self.frames.clear();
        self.bindings.rewind(Mark::default());
        self.bindings.largest = 0;
        if let Self {
            id: _,
            frames: _,
            bindings: _,
            attempts,
            episode: Episode { choices, open: None, spoilt: false, pending: _, deferral: None },
            origin: Origin::Own,
            result: Term::Nil,
            is_goal,
            resume: resume @ Resume::Continue,
            wait: None,
            fault: None,
            committed_depth: 0,
            ever_committed: false,
            atomic_depth: None,
            blind_depth: None,
            holds_lock: false,
            queued: false,
            model_wait: ModelWait::None,
            suspended: false,
            suspended_itself: false,
        } = self
            && attempts.capacity() + choices.capacity() == 0
        {
            (*is_goal, *resume) = (false, Resume::Select);
        } else {
            let (frames, bindings) = (take(&mut self.frames), take(&mut self.bindings));
            *self = Self { frames, bindings, ..Self::default() };
        }
    }

    #[inline]
    pub fn top(&self) -> &Frame {
        &self.frames[self.depth()]
    }

    #[inline]
    pub fn top_mut(&mut self) -> &mut Frame {
        let depth = self.depth();
        &mut self.frames[depth]
    }

    /// The index of the top frame. An intention that has not ended has one.
    #[inline]
    pub fn depth(&self) -> usize {
        self.frames.len() - 1
    }

    /// The attempts of the top frame's goal, if it has made any.
    #[inline]
    pub fn top_attempts(&mut self) -> Option<&mut Attempts> {
        let depth = self.depth();
        self.attempts.last_mut().filter(|attempts| attempts.depth == depth)
    }

    pub fn commit(&mut self) {
        self.committed_depth = self.frames.len();
        self.ever_committed = true;
    }

    /// Gives up what the plans from `depth` up had claimed.
    #[inline]
    pub fn release(&mut self, depth: usize) {
        self.atomic_depth.take_if(|atomic| *atomic >= depth);
    }

    /// Forgets the goals from `depth` up. A choice still open among them was cut off.
    #[inline(always)]
    pub fn forget_goals(&mut self, depth: usize) {
        self.release(depth);
        self.committed_depth = self.committed_depth.min(depth);
        self.blind_depth.take_if(|blind| *blind >= depth);
        if !self.attempts.is_empty() {
            self.forget_attempts(depth);
        }
    }

    fn forget_attempts(&mut self, depth: usize) {
        while let Some(attempts) = self.attempts.pop_if(|attempts| attempts.depth >= depth) {
            attempts.choice.into_iter().for_each(|choice| self.cut_off(choice));
        }
    }

    /// Forgets what the top goal has tried. An atomic plan stays atomic through what follows it.
    #[inline(always)]
    pub fn reuse_top(&mut self) {
        let atomic_depth = self.atomic_depth;
        self.forget_goals(self.depth());
        self.atomic_depth = atomic_depth;
    }

    pub fn cut_off(&mut self, choice: usize) {
        self.episode.open = self.episode.choices[choice].parent;
        if choice == 0 {
            self.episode = Episode::default();
        }
    }

    /// Drops the frames from `depth` up, and leaves their bindings to the caller.
    #[inline(always)]
    pub fn truncate(&mut self, depth: usize) {
        self.forget_goals(depth);
        self.frames.truncate(depth);
    }
}
