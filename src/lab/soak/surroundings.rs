//! What agents act in during a soak: their world, with mishaps on the way back from it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::time::sleep;

use crate::worlds::RunningWorld;
use crate::{ActionFuture, Environment, Failure, Fault, Term};

/// Shorter than a service's, so that less of a soak goes on waiting for lost replies.
pub const ACTION_DEADLINE: Duration = Duration::from_secs(3);
/// The committed action of `witness.asl`.
const EFFECT: &str = "soak_effect";
/// How long an action that the soak performs takes, so that faults can strike in the middle.
const ACTION_TIME: Duration = Duration::from_millis(20);
/// Mishaps wait for an action to strike, but an idle world does not pile them up.
const MAX_ARMED: usize = 4;

/// What befalls an action once it has been done.
#[derive(Clone, Copy)]
pub enum Mishap {
    Slow(Duration),
    Lost,
    Panic,
}

#[derive(Default)]
pub struct Notes {
    /// The mishaps in store for the world's actions, and for the witnesses'.
    armed: [VecDeque<Mishap>; 2],
    /// The orders whose committed action has been started.
    pub effects: Vec<u64>,
    pub panics: u64,
}

pub struct Surroundings {
    pub world: Option<Arc<dyn RunningWorld>>,
    /// Whether every action succeeds, in place of a real world's.
    stands_in: bool,
    notes: Mutex<Notes>,
}

impl Surroundings {
    pub fn new(world: Option<Arc<dyn RunningWorld>>, stands_in: bool) -> Self {
        Self { world, stands_in, notes: Mutex::default() }
    }

    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock()
    }

    /// Has a mishap befall the world's next action, and the witnesses' too.
    pub fn arm(&self, mishap: Mishap) {
        for armed in &mut self.notes().armed {
            armed.truncate(MAX_ARMED - 1);
            armed.push_front(mishap);
        }
    }

    pub fn disarm(&self) {
        self.notes().armed = Default::default();
    }
}

impl Environment for Surroundings {
    fn offers(&self, name: &str, arity: usize) -> bool {
        self.world.as_ref().is_some_and(|world| world.offers(name, arity))
            || (name, arity) == (EFFECT, 2)
            || self.stands_in
    }

    fn act(&self, agent: &str, action: Term) -> ActionFuture {
        let is_effect = action.functor().is_some_and(|name| name.as_str() == EFFECT);
        let mut notes = self.notes();
        let mishap = notes.armed[usize::from(is_effect)].pop_front();
        notes.panics += u64::from(matches!(mishap, Some(Mishap::Panic)));
        let mut is_blocked = false;
        if let (true, [number, way]) = (is_effect, action.arguments()) {
            notes.effects.extend(number.as_number().map(|number| number as u64));
            is_blocked = way.as_atom() == Some("blocked");
        }
        drop(notes);
        let acting = match self.world.as_ref().filter(|_| !is_effect) {
            Some(world) => world.act(agent, action),
            None => Box::pin(async move {
                sleep(ACTION_TIME).await;
                if is_blocked { Err(Failure::new("the way is blocked")) } else { Ok(action) }
            }),
        };
        let Some(mishap) = mishap else { return acting };
        Box::pin(async move {
            let outcome = acting.await;
            match mishap {
                Mishap::Slow(delay) => sleep(delay).await,
                Mishap::Lost => {
                    // Only a world that gives its actions longer than the soak does gets past this.
                    sleep(2 * ACTION_DEADLINE).await;
                    return Err(Failure::unavailable("the reply was lost"));
                }
                Mishap::Panic => Fault::panic(),
            }
            outcome
        })
    }
}
