//! Steps: runs of belief tests and changes that nothing else may see half done.
//!
//! The compiler offers no turn between the statements of a step. This file keeps the step whole
//! through the plans that its changes trigger, and past the end of a slice.

use super::Machine;

use crate::language::code::Op;

/// The plans that a step triggers might never end, so others get a turn after this many statements.
const MAX_WITHHELD_TURNS: u32 = 1_000;
/// The instructions that a slice gets on top of its own, to end a step that it has half done.
const OVERTIME_FUEL: u32 = 30_000;

/// The step that the running intention is in.
#[derive(Default)]
pub struct Step {
    /// Whether it has changed anything yet.
    pub has_effect: bool,
    timing: Timing,
    triggered: Option<Triggered>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Timing {
    #[default]
    InSlice,
    Overtime,
    /// It has outlasted its slice and the overtime.
    Late,
}

/// The plans that run in the middle of a step, for one of its events.
struct Triggered {
    /// The depth of the plan that the step is in.
    depth: usize,
    turns_left: u32,
}

impl Step {
    /// Whether a plan is running in the middle of it.
    pub fn has_triggered(&self) -> bool {
        self.triggered.is_some()
    }

    /// Whether ending it would change nothing.
    #[inline]
    pub fn is_idle(&self) -> bool {
        !self.has_effect && self.timing == Timing::InSlice && self.triggered.is_none()
    }

    /// Ends it. If it has outlasted a slice, this one ends with it, so that beliefs can be stored.
    #[inline]
    pub fn end(&mut self, fuel: &mut u32) {
        if self.timing != Timing::InSlice {
            *fuel = 0;
        }
        *self = Self::default();
    }
}

impl Machine<'_> {
    /// Whether the slice is over: its fuel has run out, or its instructions have been slow ones.
    #[cold]
    pub(super) fn is_slice_over(&mut self) -> bool {
        let step = &mut self.state.step;
        if self.in_condition {
            return self.fuel == 0;
        }
        if step.timing != Timing::Overtime && self.host.is_overdue() {
            self.fuel = 0;
        }
        if self.fuel == 0 && step.has_effect {
            (step.timing, self.fuel) = match step.timing {
                Timing::InSlice => (Timing::Overtime, OVERTIME_FUEL),
                Timing::Overtime | Timing::Late => (Timing::Late, 0),
            };
        }
        self.fuel == 0
    }

    /// The running statement is about to trigger a plan. If its step goes on after it, that plan is
    /// part of the step.
    pub(super) fn extend_step(&mut self) {
        let (depth, goes_on) = (self.intention.depth(), self.is_between_statements_of_step());
        let triggered = &mut self.state.step.triggered;
        if goes_on && triggered.as_ref().is_none_or(|outer| outer.depth >= depth) {
            *triggered = Some(Triggered { depth, turns_left: MAX_WITHHELD_TURNS });
            self.alone = false;
        }
    }

    fn is_between_statements_of_step(&self) -> bool {
        matches!(self.ops[self.place.next as usize], Op::ContinueStep)
    }

    /// Where a turn could be offered: ends the step, unless this is a plan that it has triggered.
    #[inline]
    pub(super) fn end_step(&mut self) -> bool {
        let goes_on = self.state.step.triggered.is_some() && self.withhold_turn();
        if !goes_on {
            self.state.step.end(&mut self.fuel);
        }
        !goes_on
    }

    #[cold]
    fn withhold_turn(&mut self) -> bool {
        let depth = self.intention.depth();
        match &mut self.state.step.triggered {
            Some(triggered) if depth > triggered.depth => {
                triggered.turns_left -= 1;
                triggered.turns_left > 0
            }
            triggered => {
                triggered.take().is_some_and(|it| it.depth == depth)
                    && self.is_between_statements_of_step()
            }
        }
    }
}
