//! Running the `@[test]` plans of a program.

use std::sync::mpsc;
use std::time::Duration;

use tokio::time::timeout;

use super::{AgentHandle, Builder, Error, World};
use crate::agent::{Program, TestPlan};

/// How long the goals that a test has started may go on after it, with their assertions counted.
const SETTLING: Duration = Duration::from_secs(2);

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
        let (tests, (sender, reports)) = (program.tests(), mpsc::channel());
        let (count, agent) = (tests.len(), name.to_owned());
        let mut builder = self.agent(name, program).repeatable(0);
        builder.tasks.push(Box::new(move |world| {
            let world = world.clone();
            actix::spawn(async move {
                let Ok(agent) = world.agent(&agent) else { return };
                for test in tests {
                    let _ = sender.send(run(&world, &agent, test, deadline).await);
                }
            });
        }));
        let _running = builder.start()?;
        (0..count).map(|_| reports.recv().map_err(|_| Error::Stopped)).collect()
    }
}

async fn run(world: &World, agent: &AgentHandle, test: TestPlan, deadline: Duration) -> TestReport {
    let intentions = || agent.visit(|resident| resident.agent.intention_count());
    let name = test.goal.to_string();
    let attempt = async {
        agent.achieve(test.preparation).await?;
        let before = intentions().await?;
        agent.achieve(test.goal).await.map(|_| before)
    };
    let outcome = timeout(deadline, attempt).await;
    let _ = timeout(SETTLING, world.idle()).await;

    let mut report = TestReport { name, assertions: 0, failure: None };
    for anyone in world.agents() {
        let verdict =
            anyone.visit(|resident| resident.agent.take_verdict()).await.unwrap_or_default();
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
