//! What agents act in during a soak: their worlds, with faults in the replies to actions.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::sleep;

use crate::agent::Ticket;
use crate::service::DeployedWorld;
use crate::term::Symbol;
use crate::world::{
    Action, BoxFuture, Random, RunningWorld, WorldFault, WorldFaultKind, WorldSettings,
};
use crate::{ActionFuture, ActionId, ActionKind, Error, Failure, Fault, Term, World};

/// Shorter than a service's, so that less of a soak goes on waiting for lost replies.
pub const ACTION_DEADLINE: Duration = Duration::from_secs(3);
/// The action of `witness.asl`.
pub const EFFECT: &str = "soak_effect";
/// How long an action that the soak performs takes, so that faults can strike in the middle.
const ACTION_TIME: Duration = Duration::from_millis(20);
/// Faults wait for the next actions. With no actions, no more than so many wait.
const MAX_ARMED: usize = 4;
/// Past this many unanswered actions the oldest is forgotten, so the soak itself grows nothing.
const MAX_UNANSWERED: usize = 1_024;

/// What happens to the reply to an action that has been done.
#[derive(Clone, Copy)]
pub enum ActionFault {
    Slow(Duration),
    Lost,
    Panic,
}

/// What the soak has seen of actions, and has in store for them.
#[derive(Default)]
pub struct ActionLog {
    /// The faults that wait for the worlds' actions, and for the witnesses'.
    armed: [VecDeque<ActionFault>; 2],
    /// The orders whose action has been done.
    pub effects: Vec<u64>,
    pub panics: u64,
    /// The actions that may have changed something and have had no answer, with their agents.
    unanswered: BTreeMap<ActionId, (String, Term)>,
    /// Each time that an option was tried after one with such an action.
    pub retries_in_doubt: Vec<String>,
}

impl ActionLog {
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

    /// Has a fault happen to the worlds' next action, and to the witnesses' too.
    pub fn arm(&mut self, fault: ActionFault) {
        for armed in &mut self.armed {
            armed.truncate(MAX_ARMED - 1);
            armed.push_front(fault);
        }
    }

    pub fn disarm(&mut self) {
        self.armed = Default::default();
    }
}

/// The worlds as a soak runs them, with a stand-in for each real one, and one for the witnesses.
pub fn with_faults(worlds: &[DeployedWorld], log: &Arc<Mutex<ActionLog>>) -> Vec<DeployedWorld> {
    let faulty = |actions, simulated| Arc::new(Settings { actions, simulated, log: log.clone() });
    let own = worlds.iter().map(|world| {
        let simulated = Some(world.settings.clone()).filter(|it| it.is_simulated());
        DeployedWorld { settings: faulty(world.settings.actions(), simulated), ..world.clone() }
    });
    own.chain([DeployedWorld::new(EFFECT, faulty(vec![Action::new(EFFECT, 2)], None))]).collect()
}

#[derive(Clone)]
struct Settings {
    actions: Vec<Action>,
    simulated: Option<Arc<dyn WorldSettings>>,
    log: Arc<Mutex<ActionLog>>,
}

impl WorldSettings for Settings {
    fn actions(&self) -> Vec<Action> {
        self.actions.clone()
    }

    fn start(&self, world: World, recording: bool) -> Result<Arc<dyn RunningWorld>, Error> {
        let inner = match &self.simulated {
            Some(settings) => settings.start(world, recording)?,
            None => Arc::new(StandIn(self.log.clone())),
        };
        Ok(Arc::new(FaultyWorld { settings: self.clone(), inner }))
    }
}

/// Every action succeeds, but for a witness's that asks to fail.
struct StandIn(Arc<Mutex<ActionLog>>);

impl RunningWorld for StandIn {
    fn act(&self, _: &str, action: Term) -> ActionFuture {
        let mut is_blocked = false;
        if let (EFFECT, [number, way]) = (name(&action), action.arguments()) {
            is_blocked = way.as_atom() == Some("blocked");
            let done = number.as_number().filter(|_| !is_blocked);
            self.0.lock().effects.extend(done.map(|number| number as u64));
        }
        Box::pin(async move {
            sleep(ACTION_TIME).await;
            if is_blocked { Err(Failure::new("the way is blocked")) } else { Ok(action) }
        })
    }
}

fn name(action: &Term) -> &str {
    action.functor().map_or("", Symbol::as_str)
}

struct FaultyWorld {
    settings: Settings,
    inner: Arc<dyn RunningWorld>,
}

impl RunningWorld for FaultyWorld {
    fn act(&self, agent: &str, action: Term) -> ActionFuture {
        let (name, arity) = (name(&action), action.arguments().len());
        let declared = self.settings.actions.iter().find(|it| it.matches(name, arity));
        let id = ActionId::current()
            .filter(|_| declared.is_some_and(|it| it.kind != ActionKind::ReadOnly));
        let mut log = self.settings.log.lock();
        let fault = log.armed[usize::from(name == EFFECT)].pop_front();
        log.panics += u64::from(matches!(fault, Some(ActionFault::Panic)));
        log.unanswered.extend(id.map(|id| (id, (agent.to_owned(), action.clone()))));
        if log.unanswered.len() > MAX_UNANSWERED {
            log.unanswered.pop_first();
        }
        drop(log);
        let (acting, log) = (self.inner.act(agent, action), self.settings.log.clone());
        Box::pin(async move {
            let outcome = acting.await;
            match fault {
                None => {}
                Some(ActionFault::Slow(delay)) => sleep(delay).await,
                Some(ActionFault::Lost) => {
                    // Only a world that gives its actions longer than the soak does gets past this.
                    sleep(2 * ACTION_DEADLINE).await;
                    return Err(Failure::in_doubt("the reply was lost"));
                }
                Some(ActionFault::Panic) => Fault::panic(),
            }
            if let Some(id) = id.filter(|_| !outcome.as_ref().is_err_and(|it| it.in_doubt)) {
                log.lock().unanswered.remove(&id);
            }
            outcome
        })
    }

    fn cancel(&self, id: ActionId) {
        self.inner.cancel(id);
    }

    fn inject(&self, change: Value) -> BoxFuture<'static, Result<(), String>> {
        self.inner.inject(change)
    }

    fn fault(&self, kind: WorldFaultKind, random: &mut Random) -> Option<WorldFault> {
        self.inner.fault(kind, random)
    }

    fn violations(&self) -> Vec<String> {
        self.inner.violations()
    }
}
