//! What agents act in during a soak: their world, with mishaps on the way back from it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::time::sleep;

use crate::agent::Ticket;
use crate::term::Symbol;
use crate::worlds::{RunningWorld, WorldSettings};
use crate::{ActionFuture, ActionId, ActionKind, Environment, Failure, Fault, Term};

/// Shorter than a service's, so that less of a soak goes on waiting for lost replies.
pub const ACTION_DEADLINE: Duration = Duration::from_secs(3);
/// The action of `witness.asl`.
const EFFECT: &str = "soak_effect";
/// How long an action that the soak performs takes, so that faults can strike in the middle.
const ACTION_TIME: Duration = Duration::from_millis(20);
/// Mishaps wait for an action to strike, but an idle world does not pile them up.
const MAX_ARMED: usize = 4;
/// Past this many unanswered actions the oldest is forgotten, so the soak itself grows nothing.
const MAX_UNANSWERED: usize = 1_024;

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
    /// The orders whose action has been done.
    pub effects: Vec<u64>,
    pub panics: u64,
    /// The actions that may have changed something and have had no answer, with their agents.
    unanswered: BTreeMap<ActionId, (String, Term)>,
    /// Each time that an option was tried after one with such an action.
    pub retries_in_doubt: Vec<String>,
}

impl Notes {
    /// An agent goes on to another option. The last one's actions have tickets that follow `since`.
    pub fn retrying(&mut self, agent: &str, since: Ticket) {
        let mut unanswered = self.unanswered.iter();
        if let Some((_, (_, action))) =
            unanswered.find(|(id, (actor, _))| id.ticket.follows(since) && actor == agent)
        {
            let action = action.brief();
            let how =
                format!("{agent} tried another option, although `{action}` may have been done");
            self.retries_in_doubt.push(how);
        }
    }
}

pub struct Surroundings {
    pub world: Option<Arc<dyn RunningWorld>>,
    /// The real world, if there is one. In its place every action succeeds.
    stands_in_for: Option<Arc<dyn WorldSettings>>,
    notes: Arc<Mutex<Notes>>,
}

impl Surroundings {
    pub fn new(
        world: Option<Arc<dyn RunningWorld>>,
        stands_in_for: Option<Arc<dyn WorldSettings>>,
        notes: Arc<Mutex<Notes>>,
    ) -> Self {
        Self { world, stands_in_for, notes }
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
            || self.stands_in_for.is_some()
    }

    fn kind(&self, name: &str, arity: usize) -> ActionKind {
        match (&self.world, &self.stands_in_for) {
            (Some(world), _) => world.kind(name, arity),
            (_, Some(real)) => real.action_kind(name),
            _ => ActionKind::Ordinary,
        }
    }

    fn act(&self, agent: &str, action: Term) -> ActionFuture {
        let (name, arity) = (action.functor().map_or("", Symbol::as_str), action.arguments().len());
        let is_effect = name == EFFECT;
        let mut notes = self.notes();
        let mishap = notes.armed[usize::from(is_effect)].pop_front();
        notes.panics += u64::from(matches!(mishap, Some(Mishap::Panic)));
        let mut is_blocked = false;
        if let (true, [number, way]) = (is_effect, action.arguments()) {
            is_blocked = way.as_atom() == Some("blocked");
            notes.effects.extend(number.as_number().filter(|_| !is_blocked).map(|it| it as u64));
        }
        let id = ActionId::current().filter(|_| self.kind(name, arity) != ActionKind::ReadOnly);
        notes.unanswered.extend(id.map(|id| (id, (agent.to_owned(), action.clone()))));
        if notes.unanswered.len() > MAX_UNANSWERED {
            notes.unanswered.pop_first();
        }
        drop(notes);
        let acting = match self.world.as_ref().filter(|_| !is_effect) {
            Some(world) => world.act(agent, action),
            None => Box::pin(async move {
                sleep(ACTION_TIME).await;
                if is_blocked { Err(Failure::new("the way is blocked")) } else { Ok(action) }
            }),
        };
        let notes = self.notes.clone();
        Box::pin(async move {
            let outcome = acting.await;
            match mishap {
                None => {}
                Some(Mishap::Slow(delay)) => sleep(delay).await,
                Some(Mishap::Lost) => {
                    // Only a world that gives its actions longer than the soak does gets past this.
                    sleep(2 * ACTION_DEADLINE).await;
                    return Err(Failure::in_doubt("the reply was lost"));
                }
                Some(Mishap::Panic) => Fault::panic(),
            }
            if let Some(id) = id.filter(|_| !outcome.as_ref().is_err_and(|it| it.in_doubt)) {
                notes.lock().unanswered.remove(&id);
            }
            outcome
        })
    }
}
