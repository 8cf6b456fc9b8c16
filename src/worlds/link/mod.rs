//! A world in another process, reached over TCP. This is the agents' side of the link.

mod connection;
pub mod protocol;
pub mod token;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};
use prometheus::{IntCounter, IntGauge};
use serde::Deserialize;
use tokio::sync::{Notify, mpsc, oneshot};

use self::protocol::{MAX_OPEN_REQUESTS, Message};
use super::is_host_and_port;
use crate::world::Token;
use crate::world::register;
use crate::world::{Action, Problem, RunningWorld, WorldSettings};
use crate::{
    ActionFuture, ActionId, ActionKind, AgentHandle, Error, Failure, Outcome, Term, World,
};

const DEFAULT_DEADLINE_SECONDS: f64 = 10.0;
/// The runtime's own deadline for an action.
const MAX_DEADLINE_SECONDS: f64 = 30.0;
/// While the link is down an action takes this long to fail, so that a plan that loops cannot spin.
const DOWN_PAUSE: Duration = Duration::from_secs(1);

/// A world in another process.
#[derive(Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LinkSettings {
    /// Where the world listens, as `host:port`.
    address: String,
    /// The time for connecting, for the greeting, and for each action.
    #[serde(default = "default_deadline")]
    deadline_seconds: f64,
    /// Holds the token. Under `[link]`, one in the environment goes first.
    token_file: Option<PathBuf>,
    /// The names of the actions that the world takes, if not all that no other world does.
    actions: Option<Vec<String>>,
    /// The names of the actions that the world does at most once for each `key`.
    #[serde(default)]
    idempotent: Vec<String>,
    /// The names of the actions that change nothing.
    #[serde(default)]
    read_only: Vec<String>,
}

fn default_deadline() -> f64 {
    DEFAULT_DEADLINE_SECONDS
}

impl LinkSettings {
    /// The default settings for this address, or what is wrong with it.
    #[cfg(feature = "cli")]
    pub fn to(address: &str) -> Result<Self, String> {
        let link = Self {
            address: address.into(),
            deadline_seconds: default_deadline(),
            token_file: None,
            actions: None,
            idempotent: Vec::new(),
            read_only: Vec::new(),
        };
        link.problems(&[]).pop().map_or(Ok(link), |problem| Err(problem.message))
    }

    fn declaration_problems(&self) -> Vec<Problem> {
        let problem = |list: &str, index: usize, name: &String| {
            let message = if !name.parse::<Term>().is_ok_and(|it| it.as_atom() == Some(name)) {
                "expected the name of an action and no more, as in `transfer`"
            } else if list == "read_only" && self.idempotent.contains(name) {
                "this action is also listed as idempotent"
            } else {
                return None;
            };
            Some(Problem::new(format!("{list}.{index}"), message))
        };
        let lists = self.lists().map(|(list, names, _)| (list, names)).into_iter();
        let names =
            lists.flat_map(|(list, names)| names.iter().enumerate().map(move |it| (list, it)));
        names.filter_map(|(list, (index, name))| problem(list, index, name)).collect()
    }

    /// The key of each list of actions, the list, and the kind that it declares.
    fn lists(&self) -> [(&str, &[String], ActionKind); 3] {
        [
            ("idempotent", &self.idempotent, ActionKind::Idempotent),
            ("read_only", &self.read_only, ActionKind::ReadOnly),
            ("actions", self.actions.as_deref().unwrap_or_default(), ActionKind::Ordinary),
        ]
    }
}

impl WorldSettings for LinkSettings {
    fn prepare(&mut self, folder: &std::path::Path) {
        self.token_file = self.token_file.take().map(|path| folder.join(path));
    }

    fn problems(&self, _: &[String]) -> Vec<Problem> {
        let address =
            || Problem::new("address", "expected a host and a port, as in 127.0.0.1:9471");
        Problem::range("deadline_seconds", self.deadline_seconds, 0.01..=MAX_DEADLINE_SECONDS)
            .into_iter()
            .chain((!is_host_and_port(&self.address)).then(address))
            .chain(self.declaration_problems())
            .collect()
    }

    fn actions(&self) -> Vec<Action> {
        let named = self.lists().into_iter().flat_map(|(_, names, kind)| {
            names.iter().map(move |name| Action::named(name).kind(kind))
        });
        named.chain(self.actions.is_none().then(Action::others)).collect()
    }

    fn start(&self, world: World, _: bool) -> Result<Arc<dyn RunningWorld>, Error> {
        let up = IntGauge::new("conatus_link_up", "Whether the link to the world is up.")?;
        let losses = IntCounter::new("conatus_link_losses_total", "Times that it has gone down.")?;
        if let Some(registry) = world.registry() {
            register(registry, Ok(up.clone()))?;
            register(registry, Ok(losses.clone()))?;
        }
        let link = Link(Arc::new(Shared {
            token: match &self.token_file {
                // Each of several worlds must get only its own secret.
                Some(file) if world.name().is_some() => Some(Token::read(file)?),
                file => token::token_for(&self.address, file.as_deref())?,
            },
            settings: self.clone(),
            deadline: Duration::from_secs_f64(self.deadline_seconds),
            world: world.clone(),
            state: Mutex::default(),
            came_up: Notify::new(),
            up,
            losses,
        }));
        link.start()?;
        // The world may speak at any time, so the runtime is never idle.
        world.clone().spawn(async move { _ = world.stopped().await });
        Ok(Arc::new(link))
    }
}

#[derive(Clone)]
struct Link(Arc<Shared>);

struct Shared {
    settings: LinkSettings,
    token: Option<Token>,
    deadline: Duration,
    world: World,
    state: Mutex<State>,
    came_up: Notify,
    up: IntGauge,
    losses: IntCounter,
}

#[derive(Default)]
struct State {
    /// Takes lines to send, while the link is up. What is in it is lost with its connection.
    outbox: Option<mpsc::Sender<Vec<u8>>>,
    takes_cancel: bool,
    actions_sent: u64,
    /// The actions that wait for their results.
    open: BTreeMap<u64, (Term, oneshot::Sender<Outcome>)>,
    /// Percepts that wait for the result that they belong with.
    held: Vec<Batch>,
    /// Why the link is down.
    trouble: Option<String>,
}

struct Batch {
    agents: Vec<AgentHandle>,
    percepts: Vec<Term>,
    replace: bool,
}

impl State {
    fn deliver_percepts(&mut self) {
        for Batch { agents, percepts, replace } in self.held.drain(..) {
            for agent in agents {
                let percepts = percepts.iter().cloned();
                // An agent that is gone or swamped misses them, as it would in process.
                let _ =
                    if replace { agent.perceive_only(percepts) } else { agent.perceive(percepts) };
            }
        }
    }
}

/// Closes an action however it ends, even if its agent is killed.
struct OpenAction<'a>(&'a Link, u64);

impl Drop for OpenAction<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.open.remove(&self.1);
        // This runs in the agent's own turn, so it cannot see them without the outcome.
        state.deliver_percepts();
    }
}

impl Link {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    async fn perform(self, agent: String, action: Term) -> Outcome {
        let id = ActionId::current().expect("only the runtime starts an action");
        let came_up = self.0.came_up.notified();
        let Some(result) = self.send(id, &agent, action)? else {
            // It is not sent when the link is back, for it was chosen on percepts that may be stale.
            let _ = tokio::time::timeout(DOWN_PAUSE.min(self.0.deadline), came_up).await;
            return Err(Failure::unavailable("the link to the world is down"));
        };
        let _open = OpenAction(&self, id.number());
        match tokio::time::timeout(self.0.deadline, result).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) => Err(Failure::in_doubt("the link was lost during the action")),
            Err(_) => Err(Failure::in_doubt(format!("no result within {:?}", self.0.deadline))),
        }
    }

    /// `None` if the link is down.
    fn send(
        &self,
        id: ActionId,
        agent: &str,
        action: Term,
    ) -> Result<Option<oneshot::Receiver<Outcome>>, Failure> {
        let mut state = self.state();
        let Some(outbox) = &state.outbox else { return Ok(None) };
        let line = Message::action(id, agent, &action).line().map_err(Failure::unavailable)?;
        if state.open.len() >= MAX_OPEN_REQUESTS || outbox.try_send(line).is_err() {
            return Err(Failure::unavailable(format!("{MAX_OPEN_REQUESTS} actions are under way")));
        }
        let (caller, result) = oneshot::channel();
        state.actions_sent += 1;
        state.open.insert(id.number(), (action, caller));
        Ok(Some(result))
    }
}

impl RunningWorld for Link {
    fn act(&self, agent: &str, action: Term) -> ActionFuture {
        Box::pin(self.clone().perform(agent.into(), action))
    }

    fn cancel(&self, id: ActionId) {
        if let State { outbox: Some(outbox), takes_cancel: true, .. } = &*Link::state(self) {
            // The action is in doubt whether or not this gets through.
            let _ = Message::Cancel { id: id.number() }.line().map(|line| outbox.try_send(line));
        }
    }

    fn absence(&self) -> Option<String> {
        let state = Link::state(self);
        let why = state.trouble.as_deref().unwrap_or("it has not answered");
        state
            .outbox
            .is_none()
            .then(|| format!("the link to {} is down: {why}", self.0.settings.address))
    }

    fn state(&self) -> serde_json::Value {
        let state = Link::state(self);
        serde_json::json!({
            "address": self.0.settings.address,
            "up": state.outbox.is_some(),
            "trouble": state.trouble,
            "actions": state.actions_sent,
            "losses": self.0.losses.get(),
        })
    }

    fn inject(&self, _: serde_json::Value) -> BoxFuture<'static, Result<(), String>> {
        Box::pin(async { Err("the world is in another process; change it there".into()) })
    }
}
