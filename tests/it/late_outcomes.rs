//! Episodes that are held open for feedback.

use std::time::Duration;

use conatus::EpisodeOutcome::{Achieved, Failed};
use conatus::{AgentHandle, Disk, Error, Fault, Program, Runtime, Store, Term};
use futures_executor::block_on;
use prometheus::Registry;

use crate::storage::{agent_with, within};
use crate::support::{metric, printed};

const SHIPPING: &str = "carrier(a). carrier(b).
    @ship[learn, commit, failure_cost(10), ignore(Id)]
    +!ship(Id) : carrier(C) <- .defer_outcome(Id, 60000).
    @slow[learn] +!slow(Id) <- .defer_outcome(Id, 60000); +began(Id); .wait(go(Id)).
    @broken[learn] +!broken(Id) <- .defer_outcome(Id, 60000); .fail.
    @heavy[learn, ignore(Load)] +!heavy(Id, Load) <- .defer_outcome(Id, 60000 + Id).
    +!drop(Id) <- .drop_intention(slow(Id)).";

struct Shop {
    runtime: Runtime,
    agent: AgentHandle,
    registry: Registry,
}

impl Shop {
    fn on(disk: &Disk) -> Self {
        let (registry, store) = (Registry::new(), Store::on_disk(disk).unwrap());
        let runtime = agent_with(SHIPPING).store(store).metrics(&registry).repeatable(1);
        let runtime = runtime.start().unwrap();
        Self { agent: runtime.agent("agent").unwrap(), runtime, registry }
    }

    fn achieve(&self, goal: &str) {
        block_on(self.agent.achieve(goal)).unwrap();
    }

    /// How many episodes have been learnt as successes, and as failures.
    fn learnt(&self) -> [f64; 2] {
        (0..2).for_each(|_| drop(block_on(self.agent.plans()).unwrap()));
        ["succeeded", "failed"].map(|it| metric(&self.registry, &["episodes_total", it]))
    }

    fn refusal(&self, id: &str) -> String {
        block_on(self.agent.feedback(id, Failed, 0.0)).unwrap_err().to_string()
    }
}

#[test]
fn feedback_or_else_the_time_closes_an_episode() {
    let shop = Shop::on(&Disk::default());
    ["ship(1)", "ship(2)"].into_iter().for_each(|goal| shop.achieve(goal));
    block_on(shop.agent.achieve("broken(3)")).unwrap_err();
    assert_eq!(shop.learnt(), [0.0, 0.0]);
    assert_eq!(metric(&shop.registry, &["open_episodes"]), 3.0);
    assert!(matches!(block_on(shop.agent.feedback("1", Failed, f64::NAN)), Err(Error::Refused(_))));
    block_on(shop.agent.feedback("1", Failed, 4.0)).unwrap();
    block_on(shop.agent.feedback("3", Achieved, 0.0)).unwrap();
    assert_eq!(shop.learnt(), [1.0, 1.0]);
    assert_eq!(metric(&shop.registry, &["episodes_cost"]), 14.0);

    within(&shop.runtime, async { tokio::time::sleep(Duration::from_secs(61)).await });
    assert!(shop.refusal("1").contains("had its feedback"));
    assert!(shop.refusal("2").contains("time ran out"));
    assert!(shop.refusal("4").contains("no open episode"));
    assert_eq!(shop.learnt(), [2.0, 1.0]);
    assert_eq!(metric(&shop.registry, &["open_episodes"]), 0.0);
}

#[test]
fn an_id_that_is_used_again_closes_the_earlier_episode() {
    let shop = Shop::on(&Disk::default());
    (0..2).for_each(|_| shop.achieve("ship(1)"));
    block_on(shop.agent.feedback("1", Failed, 0.0)).unwrap();
    assert_eq!(shop.learnt(), [1.0, 1.0]);
}

#[test]
fn feedback_may_come_while_the_episode_runs() {
    let shop = Shop::on(&Disk::default());
    let ids = ["slow(1)", "slow(2)"].map(|goal| block_on(shop.agent.post(goal, None)).unwrap());
    shop.runtime.wait();
    block_on(shop.agent.feedback("1", Failed, 0.0)).unwrap();
    assert!(shop.refusal("1").contains("had its feedback"));
    assert_eq!(shop.learnt(), [0.0, 0.0]);
    block_on(shop.agent.believe("go(1)")).unwrap();
    block_on(shop.agent.outcome(&ids[0])).unwrap();
    assert_eq!(shop.learnt(), [0.0, 1.0]);
    shop.achieve("drop(2)");
    assert!(shop.refusal("2").contains("dropped"));
}

#[test]
fn plans_give_feedback_and_hear_why_it_is_refused() {
    let lines = printed(
        "!go. +!go <- !g; !tell(1, failed); !tell(1, failed); !tell(2, failed); !tell(1, bad); !two.
         @g[learn] +!g <- .defer_outcome(1, 100) |&| .wait(1).
         @two[learn] +!two <- .defer_outcome(a, 1); .defer_outcome(b, 1).
         +!tell(Id, Outcome) <- .feedback(Id, Outcome); .print(taken).
         -!_[error(E)] <- .print(E).",
    );
    assert_eq!(lines, ["taken", "episode_closed", "unknown_episode", "ia_failed", "ia_failed"]);
}

#[test]
fn open_episodes_survive_a_panic_a_reload_a_restart_and_an_export() {
    let disk = Disk::default();
    let shop = Shop::on(&disk);
    (1..=4).for_each(|id| shop.achieve(&format!("ship({id})")));
    shop.agent.inject(Fault::AgentPanic).unwrap();
    block_on(shop.agent.feedback("1", Failed, 0.0)).unwrap();
    let edited = Program::parse(&format!("{SHIPPING} +!more.")).unwrap();
    block_on(shop.runtime.reload("agent", &edited, Duration::ZERO)).unwrap();
    block_on(shop.agent.feedback("2", Failed, 0.0)).unwrap();
    assert_eq!(shop.learnt(), [0.0, 2.0]);
    block_on(shop.runtime.flush()).unwrap();
    drop(shop);

    let shop = Shop::on(&disk);
    block_on(shop.agent.feedback("3", Achieved, 0.0)).unwrap();
    assert_eq!(shop.learnt(), [1.0, 0.0], "what was learnt and stored is not learnt again");
    block_on(shop.runtime.flush()).unwrap();
    drop(shop);

    let (mut export, copy) = (Vec::new(), Disk::default());
    Store::on_disk(&disk).unwrap().export(&mut export).unwrap();
    let export = String::from_utf8(export).unwrap();
    assert_eq!(export.matches("\"id\": ").count(), 1, "{export}");
    Store::on_disk(&copy).unwrap().import(&export).unwrap();
    let shop = Shop::on(&copy);
    block_on(shop.agent.feedback("4", Failed, 0.0)).unwrap();
    assert_eq!(shop.learnt(), [0.0, 1.0]);
}

#[test]
fn feedback_that_a_stalled_learner_has_no_room_for_is_learnt_later() {
    let shop = Shop::on(&Disk::default());
    let agent = shop.agent.clone();
    within(&shop.runtime, async move {
        for id in 0..1_500 {
            agent.achieve(format!("ship({id})")).await.unwrap();
        }
        agent.inject(Fault::LearnerStall(Duration::from_secs(5))).unwrap();
        for id in 0..1_500 {
            agent.feedback(&id.to_string(), Failed, 0.0).await.unwrap();
        }
        tokio::time::sleep(Duration::from_secs(6)).await;
    });
    assert_eq!(shop.learnt(), [0.0, 1_500.0]);
}

#[test]
fn at_the_limit_the_episode_with_the_nearest_deadline_is_closed() {
    let registry = Registry::new();
    let runtime = agent_with(SHIPPING).metrics(&registry).repeatable(1).start().unwrap();
    let (agent, load) = (runtime.agent("agent").unwrap(), Term::string("x".repeat(16 << 20)));
    for id in 0..65_usize {
        block_on(agent.achieve(Term::structure("heavy", [id.into(), load.clone()]))).unwrap();
    }
    let shop = Shop { runtime, agent, registry };
    assert_eq!(shop.learnt(), [2.0, 0.0]);
    assert_eq!(metric(&shop.registry, &["deferred_episodes_total", "limit"]), 2.0);
    assert!(shop.refusal("1").contains("too many"));
    block_on(shop.agent.feedback("2", Failed, 0.0)).unwrap();
}

#[test]
fn a_late_failure_is_put_down_to_the_option_that_caused_it() {
    for plans in [
        "@g[learn, ignore(I)] +!g(I) : o(X) <- .defer_outcome(I, 9999); +took(I, X).",
        "@g[learn, ignore(I)] +!g(I) <- !h(I); .defer_outcome(I, 9999).
         @h[learn, ignore(I)] +!h(I) : o(X) <- +took(I, X).",
        "@g[learn, ignore(I)] +!g(I) : o(X) <- !h(I, X).
         @h[learn, ignore(I)] +!h(I, X) <- +took(I, X); .defer_outcome(I, 9999).",
    ] {
        let lines = printed(&format!(
            "o(a). o(b). o(c). o(d). verdict(c, achieved). verdict(X, failed) :- X \\== c. !go.
             +!go <- for (.range(I, 1, 200)) {{ !g(I);
                        if (took(I - 10, X) & verdict(X, V)) {{ .feedback(I - 10, V) }} }};
                     .print(.count(took(J, c) & J > 100)). {plans}"
        ));
        assert!(lines[0].parse::<u32>().unwrap() >= 90, "{lines:?}: {plans}");
    }
}
