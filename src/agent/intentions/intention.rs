//! An intention: a stack of goals, each with the plan that is being run for it.

use std::mem::take;

use rustc_hash::FxHashSet;

use super::Wait;
use crate::agent::beliefs::Annotations;
use crate::agent::bindings::{Bindings, Mark};
use crate::agent::interface::{
    Deferral, Exception, Failure, GoalEvent, OutcomeEvent, Place, ReplyTo, Ticket, Tries,
};
use crate::language::Library;
use crate::language::code::{ClauseId, PredicateId, Trigger};
use crate::learning::{Choice, Values};
use crate::term::{Symbol, Term};

/// Names one intention for as long as it lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct IntentionId {
    pub index: u32,
    pub serial: u32,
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
    /// A ticket older than those of all the current option's waits.
    pub since: Ticket,
    /// The current option's place in the episode, if it was a learned choice.
    pub choice: Option<usize>,
    /// Why the last option failed. It goes up if no other is left.
    pub exception: Option<Box<Exception>>,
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
    pub is_excused: bool,
    pub pending: Tries,
    pub deferral: Option<Box<Deferral>>,
}

/// Whether an intention's next learned choice is waiting for the learner's model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ModelWait {
    #[default]
    None,
    Waiting,
    /// It has waited, and is made with the model that there is.
    Over,
}

/// What an intention does at the start of its next turn.
#[derive(Debug, Default)]
pub enum Resume {
    /// Select a plan for the top frame.
    #[default]
    Select,
    Continue,
    /// Take the outcome of this wait, or else of the subgoal or edit that it has just made.
    Outcome(Option<Box<Wait>>, Box<OutcomeEvent>),
    /// See whether the formula that it waits for holds now.
    Recheck(Box<Wait>),
    /// Treat the goal at this depth as achieved, or as failed.
    EndGoal(usize, Option<Box<Exception>>),
}

impl Resume {
    /// Whether the top plan only has to go on to its next statement.
    pub fn is_next_statement(&self) -> bool {
        matches!(self, Self::Continue | Self::Outcome(None, _))
    }

    /// Whether it is to go on with a failure that is in doubt.
    pub fn is_in_doubt(&self) -> bool {
        match self {
            Self::Outcome(_, event) => matches!(event.outcome, Err(Failure { in_doubt: true, .. })),
            Self::EndGoal(_, Some(exception)) => exception.failure.in_doubt,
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
    pub reply_to: ReplyTo,
    /// The term to send back in its outcome, once its variables are bound.
    pub result: Term,
    /// Whether it is for a top-level goal.
    pub is_goal: bool,
    pub resume: Resume,
    pub wait: Option<Box<Wait>>,
    /// The failure that a handler was last selected for, or that ended the intention.
    pub exception: Option<Box<Exception>>,
    /// The frames below this depth may try no other option.
    pub committed_depth: usize,
    pub ever_committed: bool,
    /// The depth of the lowest `atomic` plan.
    pub atomic_depth: Option<usize>,
    /// The depth of a goal for which look-ahead found no path, and so is not tried again.
    pub no_lookahead_depth: Option<usize>,
    /// Whether the agenda counts it as atomic.
    pub holds_lock: bool,
    pub queued: bool,
    pub model_wait: ModelWait,
    pub suspended: bool,
    /// While it is suspended: whether by its own `.suspend`, which puts it in line to be resumed.
    pub suspended_itself: bool,
}

impl Intention {
    /// Puts a goal on top of the stack, where it waits for a plan.
    #[inline]
    pub fn adopt(&mut self, goal: GoalEvent<'_>) {
        if !matches!(goal.reply_to, ReplyTo::Plan) {
            self.reply_to = goal.reply_to;
        }
        self.begin(goal.trigger, goal.predicate, goal.arguments, goal.annotations);
    }

    /// Adds a frame for an event.
    #[inline(always)]
    pub fn begin(
        &mut self,
        trigger: Trigger,
        predicate: PredicateId,
        arguments: &[Term],
        annotations: Annotations,
    ) {
        let bindings = &mut self.bindings;
        bindings.reserve(
            arguments.iter().map(Term::slot_limit).fold(annotations.slot_limit(), u32::max),
        );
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

    /// Resets it for reuse, and keeps its buffers. Most intentions leave the other fields untouched.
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
            episode: Episode { choices, open: None, is_excused: false, pending: _, deferral: None },
            reply_to: ReplyTo::Nobody,
            result: Term::Nil,
            is_goal,
            resume: resume @ Resume::Continue,
            wait: None,
            exception: None,
            committed_depth: 0,
            ever_committed: false,
            atomic_depth: None,
            no_lookahead_depth: None,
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

    /// Ends the atomicity that a plan at `depth` or above began.
    #[inline]
    pub fn release(&mut self, depth: usize) {
        self.atomic_depth.take_if(|atomic| *atomic >= depth);
    }

    /// Forgets the goals from `depth` up. A choice still open among them was cut off.
    #[inline(always)]
    pub fn forget_goals(&mut self, depth: usize) {
        self.release(depth);
        self.committed_depth = self.committed_depth.min(depth);
        self.no_lookahead_depth.take_if(|unguided| *unguided >= depth);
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

    /// Leaves a learned choice with no outcome. If it is the first, the episode is discarded.
    pub fn cut_off(&mut self, choice: usize) {
        self.episode.open = self.episode.choices[choice].parent;
        if choice == 0 {
            self.episode = Episode::default();
        }
    }

    /// Drops the top frame, and gives the mark above which the caller has to free its bindings.
    #[inline(always)]
    pub fn pop(&mut self) -> Mark {
        let Some(Frame { floor, annotations, .. }) = self.frames.pop() else {
            return Mark::default();
        };
        annotations.discard();
        self.forget_goals(self.frames.len());
        floor
    }

    /// Drops the frames from `depth` up, and leaves their bindings to the caller.
    #[inline(always)]
    pub fn truncate(&mut self, depth: usize) {
        self.forget_goals(depth);
        self.frames.truncate(depth);
    }

    /// Whether it is only an event so far: a desire, but not yet intended.
    pub fn is_event(&self) -> bool {
        self.frames.len() == 1 && self.top().stage == Stage::Selecting && self.attempts.is_empty()
    }

    /// The frames that a program can see, with their depths: not the engine's own, nor those that
    /// end at the next turn.
    pub fn visible<'a>(
        &'a self,
        library: &'a Library,
    ) -> impl DoubleEndedIterator<Item = (usize, &'a Frame)> {
        let end = if let Resume::EndGoal(depth, _) = self.resume { depth } else { usize::MAX };
        let frames = self.frames.iter().enumerate().take(end);
        frames.filter(|(_, frame)| !library.is_hidden_goal(frame.predicate))
    }

    /// Names the frame at `depth` in a term, for the engine's own plans to hold on to.
    pub fn handle(&self, depth: usize) -> Term {
        Term::list([self.id.index as usize, self.id.serial as usize, depth].map(Term::from))
    }
}
