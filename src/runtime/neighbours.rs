//! Messages between agents on one thread.
//!
//! The inbox's lock and the actor's wake-up cost more than most messages take to handle. So a sender
//! hands its message to a neighbour directly, and one task makes the round of all who were handed any.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::agent_actor::{Resident, SLICE_FUEL};
use super::mailbox::Activity;
use crate::agent::{Host, Input};
use crate::term::Symbol;

/// A visit of a few instructions never reads the clock, so the round does after so many.
const UNTIMED_VISITS: u32 = 16;

thread_local! {
    /// A thread serves only one runtime, so names are unique on it.
    static HERE: RefCell<Neighbours> = RefCell::default();
}

#[derive(Default)]
struct Neighbours {
    by_name: FxHashMap<Symbol, Rc<Neighbour>>,
    round: VecDeque<Rc<Neighbour>>,
    round_is_under_way: bool,
}

pub(super) struct Neighbour {
    /// It is borrowed while the agent runs, and empty once the agent has left.
    resident: RefCell<Option<Box<Resident>>>,
    /// That of its own actor, which its timers and actions must wake.
    waker: Waker,
    is_on_the_round: Cell<bool>,
    is_pausing: Cell<bool>,
}

/// What the round has used since it last let other tasks run. All its visits count as one slice.
#[derive(Default)]
struct Stint {
    fuel: u32,
    visits: u32,
    stopwatch: Option<Instant>,
}

/// An agent's place on its thread, for as long as its actor lives.
pub(super) struct Seat(Symbol, Rc<Neighbour>);

impl Seat {
    pub fn take(resident: Box<Resident>, waker: &Waker) -> Self {
        let name = resident.host.mailbox.name.clone();
        let neighbour = Rc::new(Neighbour {
            resident: Some(resident).into(),
            waker: waker.clone(),
            is_on_the_round: false.into(),
            is_pausing: false.into(),
        });
        HERE.with_borrow_mut(|here| here.by_name.insert(name.clone(), neighbour.clone()));
        Self(name, neighbour)
    }

    /// Keeps its actor from running it until timers and sockets have had a turn. Otherwise each new
    /// letter would wake it ahead of them.
    pub fn pause_for_breath(&self) {
        let neighbour = self.1.clone();
        neighbour.is_pausing.set(true);
        actix::spawn(async move {
            tokio::task::yield_now().await;
            neighbour.is_pausing.set(false);
            neighbour.waker.wake_by_ref();
        });
    }

    pub fn is_pausing(&self) -> bool {
        self.1.is_pausing.get()
    }

    pub fn occupant(&self) -> RefMut<'_, Option<Box<Resident>>> {
        self.1.resident.borrow_mut()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        // The thread may be ending, and the name may have passed to another agent.
        let _ = HERE.try_with(|here| {
            let seats = &mut here.borrow_mut().by_name;
            if seats.get(&self.0).is_some_and(|it| Rc::ptr_eq(it, &self.1)) {
                seats.remove(&self.0);
            }
        });
        drop(self.1.resident.take());
    }
}

/// The agent of this name on this thread, if it can be handed an input now.
#[inline]
pub(super) fn find(name: &Symbol) -> Option<Rc<Neighbour>> {
    let neighbour = HERE.with_borrow(|here| here.by_name.get(name).cloned())?;
    let is_receptive = neighbour.resident.try_borrow().ok()?.as_ref()?.is_receptive();
    is_receptive.then_some(neighbour)
}

/// The round counts as activity, since the agents on it may be counted as resting.
async fn make_the_round(activity: Arc<Activity>) {
    let next = |here: &mut Neighbours| {
        here.round_is_under_way = !here.round.is_empty();
        here.round.pop_front()
    };
    let mut stint = Stint::default();
    while let Some(neighbour) = HERE.with_borrow_mut(next) {
        neighbour.visit(&mut stint);
        drop(neighbour);
        if stint.fuel >= SLICE_FUEL {
            stint = Stint::default();
            tokio::task::yield_now().await;
        }
    }
    activity.end();
}

impl Neighbour {
    #[inline]
    pub fn hand(self: Rc<Self>, input: Input) {
        let mut seat = self.resident.borrow_mut();
        let Some(resident) = seat.as_mut() else { return };
        resident.agent.deliver(input);
        if self.is_on_the_round.replace(true) {
            return;
        }
        HERE.with_borrow_mut(|here| {
            here.round.push_back(self.clone());
            if !std::mem::replace(&mut here.round_is_under_way, true) {
                let activity = resident.host.system.activity.clone();
                activity.begin();
                actix::spawn(make_the_round(activity));
            }
        });
    }

    /// Runs one slice. What is left falls to the agent's own actor.
    fn visit(&self, stint: &mut Stint) {
        self.is_on_the_round.set(false);
        let mut seat = self.resident.borrow_mut();
        let Some(resident) = seat.as_mut() else { return };
        resident.host.stopwatch = stint.stopwatch;
        let left = resident.run(&mut Context::from_waker(&self.waker));
        if left == 0 || resident.killed {
            resident.host.mailbox.wake();
        }
        stint.visits += 1;
        let is_overdue = stint.visits.is_multiple_of(UNTIMED_VISITS) && resident.host.is_overdue();
        stint.fuel += if is_overdue { SLICE_FUEL } else { SLICE_FUEL - left };
        stint.stopwatch = resident.host.stopwatch;
    }
}
