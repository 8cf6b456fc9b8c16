//! The jobs that are calls to the library. Each runs in a new copy of this process, to be measured alone.

use std::process::Command;

use conatus::{AgentHandle, Builder, Group, Program, Runtime, Store, Term};
use futures_executor::block_on;
use futures_util::future::try_join_all;

use crate::{Input, Job, Result, Usage, job};

/// Tells the copy to run one job.
pub const FLAG: &str = "--library-job";

/// Calls are under way this many at a time, so that waking threads is not all that is measured.
const BATCH: usize = 100;

type Work = fn(&Input) -> Result;

const JOBS: &[(&str, u64, Work)] = &[
    ("Goals with an action", 10_000, |input| {
        let builder =
            agent("+!add(X, Sum) <- plus(X, 1, Sum).")?.action("plus", |x: f64, y: f64| x + y);
        calls(input, builder, async |it, number| it.achieve(format!("add({number}, Sum)")).await)
    }),
    ("Journalled goals", 2_000, |input| {
        calls(input, agent("+!job(_).")?.store(Store::open(input.folder)?), async |it, number| {
            it.outcome(&it.post(format!("job({number})"), Some(&number.to_string())).await?).await
        })
    }),
    ("Durable beliefs", 2_000, |input| {
        let builder = agent("")?.store(Store::open(input.folder)?);
        calls(input, builder, async |it, number| it.believe(format!("stock({number}, 3)")).await)
    }),
    ("Percepts, updated one at a time", 10_000, |input| {
        calls(input, agent("+!ping.")?, async |it, number| {
            let reading = |value: i32| [Term::structure(format!("sensor{number}"), [value.into()])];
            (1..=2).try_for_each(|value| it.perceive(reading(value)))?;
            it.achieve("ping").await
        })
    }),
    ("Percepts, replaced 20 times", 1_000, |input| {
        let runtime = agent("+!ping.")?.start()?;
        let agent = runtime.agent("agent")?;
        for round in 0..20 {
            let reading = |it: u64| {
                Term::structure("reading", [it, (it + round) / 4].map(|it| (it as f64).into()))
            };
            agent.perceive_only(input.scrambled().map(reading))?;
            block_on(agent.achieve("ping"))?;
        }
        assert_eq!(block_on(agent.beliefs())?.len() as u64, input.size);
        Ok(())
    }),
    ("Agents that share a learner", 1_000, |input| {
        let program = Program::parse("@pick[learn] +!pick : .range(K, 0, 2) <- K == 1.")?;
        let group = Group::new("pupil", &program).count(input.size as usize).share_learner();
        let runtime = Runtime::builder().group(group).start()?;
        for pupils in runtime.agents().chunks(BATCH) {
            block_on(try_join_all(pupils.iter().map(|pupil| pupil.achieve("pick"))))?;
        }
        Ok(())
    }),
];

pub fn jobs() -> Vec<Job> {
    let in_a_copy = |&(name, size, _): &(&'static str, u64, Work)| {
        job(name, size, move |input| {
            let mut command = Command::new(std::env::current_exe()?);
            command.args([FLAG, name, &input.size.to_string(), &input.seed.to_string()]);
            Usage::of_command(command.current_dir(input.folder))
        })
    };
    JOBS.iter().map(in_a_copy).collect()
}

pub fn run(name: &str, input: &Input) -> Result {
    JOBS.iter().find(|job| job.0 == name).ok_or("there is no such job")?.2(input)
}

fn agent(program: &str) -> Result<Builder> {
    Ok(Runtime::builder().agent("agent", &Program::parse(program)?))
}

/// Starts the agent, and makes a call for each number.
fn calls<T>(
    input: &Input,
    builder: Builder,
    call: impl AsyncFn(&AgentHandle, u64) -> std::result::Result<T, conatus::Error>,
) -> Result {
    let runtime = builder.start()?;
    let (agent, numbers) = (runtime.agent("agent")?, input.scrambled().collect::<Vec<_>>());
    for batch in numbers.chunks(BATCH) {
        block_on(try_join_all(batch.iter().map(|&number| call(&agent, number))))?;
    }
    Ok(())
}
