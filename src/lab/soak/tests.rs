//! A soak passes a sound deployment, repeats from its seed, and catches each planted bug.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::FaultKind::{Change, Crash, DiskError, Flood, LostReply, Panic, SlowReply};
use super::*;
use crate::learning::Random;
use crate::runtime::planted::Bug;
use crate::worlds::{Problem, Record, RunningWorld, Trouble, TroubleKind, WorldSettings};
use crate::{ActionFuture, AgentHandle, Environment, Fault, Group, Program, World};

/// What is wrong with a [`Lamp`], or with the runtime under it.
#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    Runtime(Bug),
    Panics,
    /// Its agent is not told of a repair.
    StaysBroken,
    BreaksItsRule,
}

/// A world that keeps asking for light, which its agent can give unless it is broken.
struct Lamp {
    flaw: Flaw,
    agent: AgentHandle,
}

impl WorldSettings for Flaw {
    fn problems(&self, _: &[String]) -> Vec<Problem> {
        Vec::new()
    }

    /// Success is not checked in a world that ends, which leaves a bug to its own invariant.
    fn ends(&self) -> bool {
        matches!(self, Self::Runtime(_))
    }

    fn is_simulated(&self) -> bool {
        true
    }

    fn scenario(&self, _: &str) -> Result<Arc<dyn WorldSettings>, String> {
        Ok(Arc::new(*self))
    }

    fn start(&self, world: World, staged: bool) -> Result<Arc<dyn RunningWorld>, Error> {
        if let Self::Runtime(bug) = self {
            bug.plant();
        }
        let (agent, asked) = (world.agent("keeper")?, world.agent("keeper")?);
        world.spawn(async move {
            while !staged && !matches!(asked.achieve("light").await, Err(Error::Stopped)) {
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            }
        });
        Ok(Arc::new(Lamp { flaw: *self, agent }))
    }
}

impl Environment for Lamp {
    fn offers(&self, name: &str, _: usize) -> bool {
        name == "switch"
    }

    fn act(&self, _: &str, action: Term) -> ActionFuture {
        if self.flaw == Flaw::Panics {
            Fault::panic();
        }
        Box::pin(std::future::ready(Ok(action)))
    }
}

impl RunningWorld for Lamp {
    fn state(&self) -> Value {
        Value::Null
    }

    fn inject(&self, broken: Value) -> BoxFuture<'static, Result<(), String>> {
        let percept =
            (broken == true || self.flaw == Flaw::StaysBroken).then(|| Term::atom("broken"));
        Box::pin(std::future::ready(self.agent.perceive_only(percept).map_err(|it| it.to_string())))
    }

    fn trouble(&self, _: TroubleKind, _: &mut Random) -> Option<Trouble> {
        Some(Trouble { change: true.into(), mend: Some(false.into()) })
    }

    fn violations(&self) -> Vec<String> {
        (self.flaw == Flaw::BreaksItsRule).then(|| "it is too hot".into()).into_iter().collect()
    }

    fn record(&self) -> Record {
        Record::default()
    }
}

fn soak(flaw: Flaw, kinds: &[FaultKind], faults: u64) -> Soak {
    let program = Program::parse("@light[learn] +!light : not broken <- switch.").unwrap();
    let deployment = Deployment {
        service: Default::default(),
        learning: Default::default(),
        groups: vec![Group::new("keeper", &program)],
        world: Some(Arc::new(flaw)),
    };
    Soak {
        deployment,
        seed: 1,
        limits: Limits { faults: Some(faults), ..Limits::default() },
        kinds: kinds.into(),
        goals: Vec::new(),
        max_growth_bytes: u64::MAX,
        progress: Arc::new(|_| {}),
    }
}

/// Memory is the whole test process's, and so is all that does not repeat.
fn run(soak: &Soak) -> Report {
    let mut report = soak.simulate().unwrap();
    report.memory = None;
    report
}

/// The flaw must break this invariant, do so again on a replay, and be all that breaks it.
fn assert_caught(flaw: Flaw, kinds: &[FaultKind], invariant: Invariant) {
    let report = run(&soak(flaw, kinds, 600));
    assert!(report.violations.iter().any(|(broken, _)| *broken == invariant), "{report}");
    assert_eq!(run(&soak(flaw, kinds, report.fault_count())), report);
    assert_eq!(run(&soak(Flaw::None, kinds, report.fault_count())).violations, []);
}

#[test]
fn a_sound_deployment_survives_every_kind_of_fault_in_the_same_way_twice() {
    let soak = soak(Flaw::None, &FaultKind::ALL, 150);
    let report = run(&soak);
    assert_eq!(report.violations, []);
    assert!(FaultKind::ALL.iter().all(|&kind| report.count(kind) > 0), "{report}");
    assert!(report.episodes > 100 && report.acknowledged > 100, "{report}");
    assert_eq!(run(&soak), report);
}

#[test]
fn a_goal_with_no_outcome_is_caught() {
    assert_caught(Flaw::Runtime(Bug::ForgetsCallers), &[Panic, SlowReply], Invariant::OneOutcome);
}

#[test]
fn a_goal_with_two_outcomes_is_caught() {
    assert_caught(Flaw::Runtime(Bug::TellsEarly), &[DiskError, Crash], Invariant::OneOutcome);
}

#[test]
fn a_repeated_action_is_caught() {
    assert_caught(Flaw::Runtime(Bug::IgnoresKeys), &[SlowReply], Invariant::NoRepeat);
}

#[test]
fn a_retry_after_an_action_in_doubt_is_caught_in_the_deployments_own_program() {
    let flaw = Flaw::Runtime(Bug::ForgetsDoubt);
    assert_caught(flaw, &[LostReply], Invariant::NoRetryInDoubt);
    let names_keeper = |seed| {
        let report = run(&Soak { seed, ..soak(flaw, &[LostReply], 600) });
        report.violations.iter().any(|(_, how)| how.starts_with("keeper tried another option"))
    };
    assert!((1..10).any(names_keeper));
}

#[test]
fn a_lost_write_is_caught() {
    assert_caught(
        Flaw::Runtime(Bug::AcknowledgesEarly),
        &[DiskError, Crash],
        Invariant::NothingLost,
    );
}

#[test]
fn an_unbounded_inbox_is_caught() {
    assert_caught(Flaw::Runtime(Bug::BottomlessInbox), &[Flood], Invariant::BoundedQueues);
}

#[test]
fn an_agent_that_stays_down_is_caught() {
    assert_caught(Flaw::Runtime(Bug::NeverRestarts), &[Panic], Invariant::Recovery);
}

#[test]
fn success_that_does_not_come_back_is_caught() {
    assert_caught(Flaw::StaysBroken, &[Change], Invariant::Recovery);
}

#[test]
fn a_panic_that_was_not_injected_is_caught() {
    assert_caught(Flaw::Panics, &[SlowReply], Invariant::NoPanic);
}

#[test]
fn a_world_judges_its_own_scenario_and_its_soak() {
    let staged = |flaw| soak(flaw, &[], 0).stage("any").unwrap().violations;
    assert_eq!(staged(Flaw::None), []);
    assert_eq!(staged(Flaw::BreaksItsRule), [(Invariant::World, "it is too hot".into())]);
    assert_caught(Flaw::BreaksItsRule, &[Change], Invariant::World);
}

#[test]
fn invented_goals_are_the_entry_points_with_arguments_from_the_program() {
    let text = "item(tea). !watch. +!watch. +!sell(Item) <- !wrap(Item). +!wrap(_).";
    let groups = [Group::new("shop", &Program::parse(text).unwrap())];
    let goals = Goals::choose(&groups, &[], true).unwrap();
    let mut random = <Random as rand::SeedableRng>::seed_from_u64(1);
    let drawn: Vec<_> =
        (0..50).map(|_| goals.target(&mut random).goal(&mut random).to_string()).collect();
    assert!(drawn.iter().all(|goal| goal.starts_with("sell(")), "{drawn:?}");
    assert!(drawn.iter().any(|goal| goal == "sell(tea)"), "{drawn:?}");
}
