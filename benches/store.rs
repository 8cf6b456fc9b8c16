//! The store on a real disk: durable writes, a large agent, and many agents.
//!
//! `cargo bench --bench store`. It works in the build folder, which is less often in memory than
//! the system's temporary one.

use std::path::Path;
use std::time::{Duration, Instant};

use conatus::{Builder, Group, Program, Runtime, Store};
use futures_executor::block_on;
use futures_util::future::try_join_all;
use prometheus::Registry;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T = String> = std::result::Result<T, Box<dyn std::error::Error>>;
type Measure = fn(&Path) -> Result;

const CLIENTS: usize = 64;
const WRITES_EACH: usize = 300;

fn main() -> Result<()> {
    let all: [(&str, Measure); _] =
        [("writes", writes), ("goals", goals), ("large", large), ("many", many)];
    for (name, measure) in all {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        println!("{name:8} {}", measure(folder.path())?);
    }
    Ok(())
}

fn stored(folder: &Path, program: &str) -> Result<Builder> {
    Ok(Runtime::builder().agent("agent", &Program::parse(program)?).store(Store::open(folder)?))
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed()))
}

/// Has each client make its calls one after another.
fn concurrently<T>(call: impl AsyncFn(usize) -> std::result::Result<T, conatus::Error>) -> Result {
    let client = async |client: usize| {
        for number in 0..WRITES_EACH {
            call(client * WRITES_EACH + number).await?;
        }
        Ok::<_, conatus::Error>(())
    };
    let (_, time) = timed(|| Ok(block_on(try_join_all((0..CLIENTS).map(client)))?))?;
    let rate = (CLIENTS * WRITES_EACH) as f64 / time.as_secs_f64();
    Ok(format!("{rate:.0} a second from {CLIENTS} clients"))
}

fn writes(folder: &Path) -> Result {
    let runtime = stored(folder, "")?.start()?;
    let agent = runtime.agent("agent")?;
    concurrently(async |number| agent.believe(format!("stock(item{number}, 3)")).await)
}

fn goals(folder: &Path) -> Result {
    let runtime = stored(folder, "+!job(_).")?.start()?;
    let agent = runtime.agent("agent")?;
    concurrently(async |number| {
        agent.outcome(&agent.post("job(1)", Some(&number.to_string())).await?).await
    })
}

fn large(folder: &Path) -> Result {
    const PROGRAM: &str = "+!fill <- for (.range(N, 1, 1000000)) { +fact(N) }.";
    let runtime = stored(folder, PROGRAM)?.start()?;
    let ((), filling) = timed(|| {
        block_on(runtime.agent("agent")?.achieve("fill"))?;
        Ok(block_on(runtime.flush())?)
    })?;
    drop(runtime);
    let (runtime, restart) = timed(|| Ok(stored(folder, PROGRAM)?.start()?))?;
    let ((), one) = timed(|| Ok(block_on(runtime.agent("agent")?.believe("fact(0)"))?))?;
    let ((), next) = timed(|| Ok(block_on(runtime.agent("agent")?.believe("fact(-1)"))?))?;
    Ok(format!(
        "a million beliefs: {filling:.1?} to add and save, {restart:.1?} to restart, \
         then {one:.1?} for one more and {next:.1?} for the next"
    ))
}

fn many(folder: &Path) -> Result {
    const AGENTS: usize = 100_000;
    let group = Group::new("idle", &Program::load("benches/agentspeak/idle.asl")?).count(AGENTS);
    let registry = Registry::new();
    let builder = Runtime::builder().group(group).metrics(&registry).store(Store::open(folder)?);
    let (runtime, start) = timed(|| Ok(builder.start().inspect(|runtime| _ = runtime.wait())?))?;
    let commits = || {
        let family = registry.gather().into_iter().find(|it| it.name().contains("store_commit"));
        family.map_or(0, |family| family.get_metric()[0].get_histogram().get_sample_count())
    };
    block_on(runtime.flush())?;
    let before = commits();
    std::thread::sleep(Duration::from_secs(2));
    Ok(format!("{AGENTS} agents: {start:.1?} to start, then {} commits in 2 s", commits() - before))
}
