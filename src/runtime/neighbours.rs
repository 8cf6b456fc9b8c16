//! Messages between agents on one thread.
//!
//! The inbox's lock and the actor's wake-up cost more than most messages take to handle. So a sender
//! hands its message to a neighbour directly, and one task makes the round of all who were handed any.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Waker};

use rustc_hash::FxHashMap;

use super::agent_actor::{Resident, SLICE_FUEL};
use super::mailbox::Activity;
use crate::agent::Input;
use crate::term::Symbol;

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
        });
        HERE.with_borrow_mut(|here| here.by_name.insert(name.clone(), neighbour.clone()));
        Self(name, neighbour)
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
    let mut spent = 0;
    while let Some(neighbour) = HERE.with_borrow_mut(next) {
        spent += neighbour.visit();
        drop(neighbour);
        if spent >= SLICE_FUEL {
            spent = 0;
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

    /// Runs one slice, and gives the fuel that it took. What is left falls to the agent's own actor.
    fn visit(&self) -> u32 {
        self.is_on_the_round.set(false);
        let mut seat = self.resident.borrow_mut();
        let Some(resident) = seat.as_mut() else { return 0 };
        let left = resident.run(&mut Context::from_waker(&self.waker));
        if left == 0 || resident.killed {
            resident.host.mailbox.wake();
        }
        SLICE_FUEL - left
    }
}
