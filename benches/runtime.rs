//! The runtime as a whole: start-up, idle agents, two cores, fairness, floods and library calls.
//!
//! `cargo bench --bench runtime [NAME…]`. It reads `/proc`, so it needs Linux.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use conatus::{Group, Program, Runtime};
use futures_executor::block_on;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T = String> = std::result::Result<T, Box<dyn std::error::Error>>;
type Measure = fn() -> Result;

const SPIN: &str = "+!spin(N) : N > 0 <- !spin(N - 1).  +!spin(_).  +!ping.";

fn main() -> Result<()> {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    // `idle` is first because it measures the growth of this process.
    let all: [(&str, Measure); _] = [
        ("idle", idle),
        ("start", start),
        ("cores", cores),
        ("neighbour", neighbour),
        ("flood", flood),
        ("call", call),
    ];
    for (name, measure) in all {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            println!("{name:10} {}", measure()?);
        }
    }
    Ok(())
}

fn resident_bytes() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).ok_or("no VmRSS")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
}

fn cpu_seconds() -> Result<f64> {
    let mut total = 0.0;
    for thread in std::fs::read_dir("/proc/self/task")? {
        let statistics = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        total += statistics.split(' ').next().unwrap_or("0").parse::<f64>()? / 1e9;
    }
    Ok(total)
}

fn idle() -> Result {
    const AGENTS: usize = 100_000;
    let program = Program::load("benches/agentspeak/idle.asl")?;
    let (memory, cpu) = (resident_bytes()?, cpu_seconds()?);
    let runtime = Runtime::builder().group(Group::new("idle", &program).count(AGENTS)).start()?;
    runtime.wait();
    let (each, started) = ((resident_bytes()? - memory) / AGENTS as f64, cpu_seconds()?);
    std::thread::sleep(Duration::from_secs(2));
    let resting = cpu_seconds()? - started;
    Ok(format!(
        "{AGENTS} agents: {each:.0} bytes each, {:.2} CPU s to start, then {resting:.4} CPU s in 2 s",
        started - cpu
    ))
}

fn start() -> Result {
    let mut times = Vec::new();
    for _ in 0..50 {
        let begun = Instant::now();
        let mut command = Command::new(env!("CARGO_BIN_EXE_conatus"));
        assert!(
            command
                .args(["run", "benches/agentspeak/idle.asl"])
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status()?
                .success()
        );
        times.push(begun.elapsed());
    }
    times.sort();
    Ok(format!("{:.1?} from exec to exit (median)", times[times.len() / 2]))
}

fn cores() -> Result {
    let program = Program::parse(&format!("!spin(20000000). {SPIN}"))?;
    let time = |threads| -> Result<f64> {
        let begun = Instant::now();
        Runtime::builder()
            .threads(threads)
            .group(Group::new("busy", &program).count(4))
            .start()?
            .wait();
        Ok(begun.elapsed().as_secs_f64())
    };
    Ok(format!(
        "four busy agents run {:.2} times as fast on two threads as on one",
        time(1)? / time(2)?
    ))
}

fn neighbour() -> Result {
    let sorting =
        "!m. +!m <- .findall(X mod 97, .range(X, 1, 2000), L); while (true) { .sort(L, _) }.";
    let query = "!search. +!search : .range(X, 1, 1e15) & X < 0.";
    let player = "!m. +!m <- .send([left, right], achieve, ball).
                  +!ball[source(From)] <- .send(From, achieve, ball).";
    let sorter = "!m. +!m <- .findall(X mod 97, .range(X, 1, 2000), L); .send([left, right], achieve, sort(L)).
                  +!sort(L)[source(From)] <- .sort(L, _); .send(From, achieve, sort(L)).";
    let beside = |(name, program): (&str, &str)| -> Result {
        let busy = Program::parse(program)?;
        let builder = Runtime::builder().threads(1).agent("left", &busy).agent("right", &busy);
        let runtime = builder.agent("quiet", &Program::parse(SPIN)?).start()?;
        let (quiet, mut delays) = (runtime.agent("quiet")?, Vec::new());
        for _ in 0..2_000 {
            let begun = Instant::now();
            block_on(quiet.achieve("ping"))?;
            delays.push(begun.elapsed());
        }
        delays.sort();
        Ok(format!("{name}: median {:.1?}, worst {:.1?}", delays[1_000], delays[1_999]))
    };
    let busy = [("queries", query), ("sorts", sorting), ("messages", player), ("both", sorter)];
    let figures: std::result::Result<Vec<_>, _> = busy.into_iter().map(beside).collect();
    Ok(format!("2,000 goals beside two agents' endless {}", figures?.join("; ")))
}

fn flood() -> Result {
    const MESSAGES: usize = 2_000_000;
    let sender = Program::parse(&format!(
        "!go({MESSAGES}). +!go(0). +!go(N) <- .send(slow, achieve, spin(20)); !go(N - 1)."
    ))?;
    let (memory, begun) = (resident_bytes()?, Instant::now());
    let runtime =
        Runtime::builder().agent("fast", &sender).agent("slow", &Program::parse(SPIN)?).start()?;
    runtime.wait();
    let (rate, grown) =
        (MESSAGES as f64 / begun.elapsed().as_secs_f64(), (resident_bytes()? - memory) / 1e6);
    Ok(format!(
        "{rate:.0} messages a second to a slower agent; memory grew by {:.0} MB",
        grown.max(0.0)
    ))
}

fn call() -> Result {
    const CALLS: u32 = 200_000;
    let builder =
        Runtime::builder().agent("adder", &Program::parse("+!add(X, Y, Sum) <- plus(X, Y, Sum).")?);
    let runtime = builder.action("plus", |x: f64, y: f64| x + y).start()?;
    let (adder, begun) = (runtime.agent("adder")?, Instant::now());
    for _ in 0..CALLS / 100 {
        block_on(futures_util::future::try_join_all(
            (0..100).map(|_| adder.achieve("add(1, 2, Sum)")),
        ))?;
    }
    Ok(format!(
        "{:.1?} for a goal given as text, with one action, 100 at a time",
        begun.elapsed() / CALLS
    ))
}
