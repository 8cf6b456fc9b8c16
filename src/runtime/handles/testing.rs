//! Running the `@[test]` plans of a program.

use std::sync::mpsc;
use std::time::Duration;

use tokio::time::timeout;

use super::{AgentHandle, Builder, World};
use crate::agent::{Program, TestPlan};
use crate::runtime::Error;
use crate::runtime::messages::Query;

/// How long the goals that a test has started may go on after it, with their assertions counted.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// How one `@[test]` plan went.
#[derive(Clone, Debug)]
pub struct TestReport {
    /// Its goal.
    pub name: String,
    /// How many assertions were made, by it and by the goals that it started.
    pub assertions: usize,
    /// Why it did not pass.
    pub failure: Option<String>,
}

impl Builder {
    /// Adds one agent, and has it run its program's `@[test]` plans in order, in virtual time.
    ///
    /// A test fails if its goal does, or takes longer than `deadline`; or if meanwhile, in any agent,
    /// an assertion does not hold or a failure goes unhandled.
    pub fn test(
        self,
        name: &str,
        program: &Program,
        deadline: Duration,
    ) -> Result<Vec<TestReport>, Error> {
        let (begin, reports) = prepare(vec![(name.to_owned(), program.clone())], deadline);
        let _running = self.agent(name, program).repeatable(0).on_start(begin).start()?;
        reports.collect()
    }
}

impl World {
    /// Has each of these running agents run its program's tests. The reports come as they end.
    pub(crate) fn test(&self, agents: Vec<(String, Program)>, deadline: Duration) -> Reports {
        let (world, (begin, reports)) = (self.clone(), prepare(agents, deadline));
        self.spawn(async move { begin(&world) });
        reports
    }
}

/// The reports of tests that are under way.
type Reports = Box<dyn Iterator<Item = Result<TestReport, Error>>>;

/// What begins the tests, to be called on the runtime's thread, and their reports.
fn prepare(
    agents: Vec<(String, Program)>,
    deadline: Duration,
) -> (impl FnOnce(&World) + Send, Reports) {
    let tests_of = |(name, program): (String, Program)| {
        program.tests().into_iter().map(move |test| (name.clone(), test))
    };
    let tests: Vec<_> = agents.into_iter().flat_map(tests_of).collect();
    let (count, (sender, reports)) = (tests.len(), mpsc::channel());
    let begin = move |world: &World| {
        let world = world.clone();
        let agents: Vec<_> = tests.iter().map(|(name, _)| world.agent(name)).collect();
        actix::spawn(async move {
            for (agent, (_, test)) in agents.into_iter().zip(tests) {
                let Ok(agent) = agent else { return };
                let _ = sender.send(run(&world, &agent, test, deadline).await);
            }
        });
    };
    (begin, Box::new((0..count).map(move |_| reports.recv().map_err(|_| Error::Stopped))))
}

async fn run(world: &World, agent: &AgentHandle, test: TestPlan, deadline: Duration) -> TestReport {
    let intentions = || agent.query(Query::IntentionCount);
    let name = test.goal.to_string();
    let attempt = async {
        if let Some(preparation) = test.preparation {
            agent.achieve(preparation).await?;
        }
        let before = intentions().await?;
        agent.achieve(test.goal).await.map(|_| before)
    };
    let outcome = timeout(deadline, attempt).await;
    let _ = timeout(GRACE_PERIOD, world.idle()).await;

    let mut report = TestReport { name, assertions: 0, failure: None };
    for anyone in world.agents() {
        let verdict = anyone.query(Query::Verdict).await.unwrap_or_default();
        report.assertions += verdict.assertions;
        report.failure = report.failure.or(verdict.failure);
    }
    report.failure = report.failure.or(match outcome {
        Err(_) => Some(format!("it did not end within {deadline:?}")),
        Ok(Err(error)) => Some(error.to_string()),
        Ok(Ok(before))
            if report.assertions == 0 && intentions().await.is_ok_and(|now| now > before) =>
        {
            Some("it asserted nothing, and a goal that it started has not ended".into())
        }
        Ok(Ok(_)) => None,
    });
    report
}
