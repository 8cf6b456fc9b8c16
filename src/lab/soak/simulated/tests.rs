//! A soak passes a sound deployment, repeats from its seed, and catches each planted bug.

use futures_util::FutureExt;
use serde_json::Value;

use super::client::Answer;
use super::*;
use crate::lab::Limits;
use crate::lab::soak::FaultKind::{Change, Crash, DiskError, Flood, LostReply, Panic, SlowReply};
use crate::service::{DeployedWorld, Deployment};
use crate::world::{Action, BoxFuture, RunningWorld, WorldFault, WorldSettings};
use crate::{ActionFuture, AgentHandle, Builder, Fault, Term};

/// What a runtime with a bug would seem to do, as its clients see it.
#[derive(Clone, Copy, PartialEq)]
enum Bug {
    /// A panic leaves those who posted goals waiting for ever.
    ForgetsCallers,
    /// An outcome is told before it is stored.
    TellsEarly,
    /// A posted goal starts, whether or not its key has been seen.
    IgnoresKeys,
    /// A write is acknowledged before it is stored.
    AcknowledgesEarly,
    /// An inbox takes any number of requests.
    UnboundedInbox,
    /// An agent never comes out of its pause after a panic.
    NeverRestarts,
    /// An action that got no answer is taken for one that changed nothing.
    ForgetsDoubt,
}

impl Client for Flaw {
    fn configure(&self, builder: Builder) -> Builder {
        match self {
            Self::Runtime(Bug::ForgetsDoubt) => {
                builder.read_only("switch").read_only(worlds::EFFECT)
            }
            _ => builder,
        }
    }

    fn achieve(&self, agent: AgentHandle, goal: Term) -> Answer<Term> {
        let is_unbounded = *self == Self::Runtime(Bug::UnboundedInbox);
        Box::pin(async move {
            loop {
                match agent.achieve(goal.clone()).await {
                    Err(Error::Overloaded(_)) if is_unbounded => {
                        tokio::time::sleep(DRAIN_DEADLINE).await;
                    }
                    outcome => return outcome,
                }
            }
        })
    }

    fn post(&self, agent: AgentHandle, goal: Term, key: String) -> Answer<String> {
        if *self == Self::Runtime(Bug::IgnoresKeys) {
            agent.achieve(goal.clone()).now_or_never();
        }
        Direct.post(agent, goal, key)
    }

    fn outcome(&self, agent: AgentHandle, key: String) -> Answer<Term> {
        let (flaw, outcome) = (*self, Direct.outcome(agent, key));
        Box::pin(async move {
            if flaw == Self::Runtime(Bug::TellsEarly) {
                return Ok(Term::Nil);
            }
            match outcome.await {
                Err(Error::Interrupted) if flaw == Self::Runtime(Bug::ForgetsCallers) => {
                    std::future::pending().await
                }
                outcome => outcome,
            }
        })
    }

    fn believe(&self, agent: AgentHandle, belief: Term) -> Answer<()> {
        if *self == Self::Runtime(Bug::AcknowledgesEarly) {
            return std::future::ready(agent.believe(belief).now_or_never().unwrap_or(Ok(())))
                .boxed();
        }
        Direct.believe(agent, belief)
    }

    fn inject(&self, agent: &AgentHandle, fault: Fault) {
        Direct.inject(agent, fault);
        if *self == Self::Runtime(Bug::NeverRestarts) && fault == Fault::AgentPanic {
            Direct.inject(agent, Fault::AgentStall(OUTAGE));
        }
    }
}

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
    fn actions(&self) -> Vec<Action> {
        vec![Action::new("switch", 0)]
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
        let (agent, asked) = (world.agent("keeper")?, world.agent("keeper")?);
        world.spawn(async move {
            while !staged && !matches!(asked.achieve("light").await, Err(Error::Stopped)) {
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            }
        });
        Ok(Arc::new(Lamp { flaw: *self, agent }))
    }
}

impl RunningWorld for Lamp {
    fn act(&self, _: &str, action: Term) -> ActionFuture {
        if self.flaw == Flaw::Panics {
            Fault::panic();
        }
        Box::pin(std::future::ready(Ok(action)))
    }

    fn inject(&self, broken: Value) -> BoxFuture<'static, Result<(), String>> {
        let percept =
            (broken == true || self.flaw == Flaw::StaysBroken).then(|| Term::atom("broken"));
        Box::pin(std::future::ready(self.agent.perceive_only(percept).map_err(|it| it.to_string())))
    }

    fn fault(&self, _: WorldFaultKind, _: &mut Random) -> Option<WorldFault> {
        Some(WorldFault { change: true.into(), repair: Some(false.into()) })
    }

    fn violations(&self) -> Vec<String> {
        (self.flaw == Flaw::BreaksItsRule).then(|| "it is too hot".into()).into_iter().collect()
    }
}

fn soak(flaw: Flaw, kinds: &[FaultKind], faults: u64) -> Soak {
    let program = Program::parse("@light[learn] +!light : not broken <- switch.").unwrap();
    let deployment = Deployment {
        service: Default::default(),
        learning: Default::default(),
        groups: vec![Group::new("keeper", &program)],
        worlds: vec![DeployedWorld::new("lamp", Arc::new(flaw))],
        catalog: Default::default(),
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
fn run(soak: &Soak, flaw: Flaw) -> Report {
    let mut report = SoakState::new(soak, Arc::new(flaw)).unwrap().run().unwrap();
    report.memory = None;
    report
}

/// The flaw must break this invariant, do so again on a replay, and be all that breaks it.
fn assert_caught(flaw: Flaw, kinds: &[FaultKind], invariant: Invariant) {
    let report = run(&soak(flaw, kinds, 600), flaw);
    assert!(report.violations.iter().any(|(broken, _)| *broken == invariant), "{report}");
    assert_eq!(run(&soak(flaw, kinds, report.fault_count()), flaw), report);
    assert_eq!(run(&soak(Flaw::None, kinds, report.fault_count()), Flaw::None).violations, []);
}

#[test]
fn a_sound_deployment_survives_every_kind_of_fault_in_the_same_way_twice() {
    let soak = soak(Flaw::None, &FaultKind::ALL, 150);
    let report = run(&soak, Flaw::None);
    assert_eq!(report.violations, []);
    assert!(FaultKind::ALL.iter().all(|&kind| report.count(kind) > 0), "{report}");
    assert!(report.episodes > 100 && report.acknowledged > 100, "{report}");
    assert_eq!(run(&soak, Flaw::None), report);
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
        let report = run(&Soak { seed, ..soak(flaw, &[LostReply], 600) }, flaw);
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
    assert_caught(Flaw::Runtime(Bug::UnboundedInbox), &[Flood], Invariant::BoundedQueues);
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
    let staged = |flaw| soak(flaw, &[], 0).play_scenario("any").unwrap().violations;
    assert_eq!(staged(Flaw::None), []);
    assert_eq!(staged(Flaw::BreaksItsRule), [(Invariant::World, "it is too hot".into())]);
    assert_caught(Flaw::BreaksItsRule, &[Change], Invariant::World);
}

#[test]
fn invented_goals_are_the_entry_points_with_arguments_from_the_program() {
    let text = "item(tea). !watch. +!watch. +!sell(Item) <- !wrap(Item). +!wrap(_).";
    let groups = [Group::new("shop", &Program::parse(text).unwrap())];
    let goals = Goals::choose(&groups, &[], |_| true).unwrap();
    let mut random = <Random as rand::SeedableRng>::seed_from_u64(1);
    let drawn: Vec<_> =
        (0..50).map(|_| goals.target(&mut random).goal(&mut random).to_string()).collect();
    assert!(drawn.iter().all(|goal| goal.starts_with("sell(")), "{drawn:?}");
    assert!(drawn.iter().any(|goal| goal == "sell(tea)"), "{drawn:?}");
}
