//! A kiln that fires one pot after another. A pot cracks on a shelf whose element has failed.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use conatus::world::{
    Action, BoxFuture, Panel, Problem, Random, Record, RunningWorld, WorldFault, WorldFaultKind,
    WorldSettings,
};
use conatus::{ActionFuture, ActionId, Error, Failure, FromTerm, Term, World};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const FIRING_TIME: Duration = Duration::from_millis(50);

/// A kiln with several shelves.
#[derive(Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KilnSettings {
    /// The agent that is given the pots.
    potter: String,
    shelves: usize,
    /// The shelves, counted from 1, whose elements have failed at the start.
    #[serde(default)]
    broken: BTreeSet<usize>,
    /// The kiln stops after so many pots. Without this it goes on for ever.
    pots: Option<u64>,
}

impl WorldSettings for KilnSettings {
    fn problems(&self, agents: &[String]) -> Vec<Problem> {
        let absent = Problem::new("potter", format!("there is no agent called `{}`", self.potter));
        let absent = (!agents.contains(&self.potter)).then_some(absent);
        absent.into_iter().chain(Problem::range("shelves", self.shelves, 2..=20)).collect()
    }

    fn actions(&self) -> Vec<Action> {
        vec![Action::new("fire", 1).deadline(20 * FIRING_TIME)]
    }

    fn ends(&self) -> bool {
        self.pots.is_some()
    }

    fn is_simulated(&self) -> bool {
        true
    }

    fn panel() -> Option<Panel> {
        Some(Panel { title: "Kiln", script: include_str!("panel.js"), style: "" })
    }

    fn start(&self, world: World, _recording: bool) -> Result<Arc<dyn RunningWorld>, Error> {
        let potter = world.agent(&self.potter)?;
        potter
            .perceive((1..=self.shelves).map(|shelf| Term::structure("shelf", [shelf.into()])))?;
        let state =
            State { shelves: self.shelves, broken: self.broken.clone(), ..State::default() };
        let pots = self.pots.unwrap_or(u64::MAX);
        world.clone().spawn(async move {
            for _ in (0..pots).take_while(|_| !world.is_stopped()) {
                // The kiln counts what cracks, so it has no use for the goal's outcome.
                let _ = potter.achieve(Term::atom("finish_pot")).await;
                tokio::time::sleep(FIRING_TIME).await;
            }
            world.stop();
        });
        Ok(Arc::new(Kiln(Arc::new(Mutex::new(state)))))
    }
}

#[derive(Clone)]
struct Kiln(Arc<Mutex<State>>);

#[derive(Default, Serialize)]
struct State {
    shelves: usize,
    broken: BTreeSet<usize>,
    fired: u64,
    cracked: u64,
    #[serde(skip)]
    under_way: BTreeSet<ActionId>,
}

/// What the API, the page and a soak can do to it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Change {
    shelf: usize,
    broken: bool,
}

impl Kiln {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("nothing panics under the lock")
    }

    async fn fire(self, id: ActionId, action: Term) -> Result<Term, Failure> {
        let shelf = usize::from_term(&action.arguments()[0]);
        let shelf = shelf.ok_or_else(|| Failure::new("`fire` takes the number of a shelf"))?;
        self.lock().under_way.insert(id);
        tokio::time::sleep(FIRING_TIME).await;
        let mut state = self.lock();
        if !state.under_way.remove(&id) {
            return Err(Failure::unavailable("the firing was cancelled"));
        }
        let cracks = state.broken.contains(&shelf);
        state.fired += 1;
        state.cracked += u64::from(cracks);
        if cracks { Err(Failure::new("the pot cracked")) } else { Ok(action) }
    }

    fn change(&self, change: Value) -> Result<(), String> {
        let Change { shelf, broken } =
            serde_json::from_value(change).map_err(|it| it.to_string())?;
        let mut state = self.lock();
        if !(1..=state.shelves).contains(&shelf) {
            return Err(format!("there is no shelf {shelf}"));
        }
        _ = if broken { state.broken.insert(shelf) } else { state.broken.remove(&shelf) };
        Ok(())
    }
}

impl RunningWorld for Kiln {
    fn act(&self, _agent: &str, action: Term) -> ActionFuture {
        let id = ActionId::current().expect("the runtime gives each action an id");
        Box::pin(self.clone().fire(id, action))
    }

    fn cancel(&self, id: ActionId) {
        self.lock().under_way.remove(&id);
    }

    fn state(&self) -> Value {
        json!(*self.lock())
    }

    fn inject(&self, change: Value) -> BoxFuture<'static, Result<(), String>> {
        Box::pin(std::future::ready(self.change(change)))
    }

    fn fault(&self, kind: WorldFaultKind, random: &mut Random) -> Option<WorldFault> {
        let shelf = random.random_range(1..=self.lock().shelves);
        let set = |broken| json!({ "shelf": shelf, "broken": broken });
        (kind == WorldFaultKind::Change)
            .then(|| WorldFault { change: set(true), repair: Some(set(false)) })
    }

    fn record(&self) -> Record {
        let state = self.lock();
        Record::of([("cracked", state.cracked as f64), ("fired", state.fired as f64)])
    }
}
