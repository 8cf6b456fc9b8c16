//! Each feature at a usual size and at ten times that, through the CLI, the library and HTTP.
//!
//! `cargo bench --bench scale [-- WORD…]` runs the jobs whose name or way in has one of the words, and
//! prints a Markdown table. Inputs come from a new seed each time, unless `SEED` gives one. It needs Linux.

mod cli;
mod http;
mod library;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::process::{Child, Command};

use wait4::Wait4;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const GROWTH: u64 = 10;
/// Caches and the depth of trees make a linear job somewhat dearer at the larger size.
const TOLERATED_RATIO: f64 = 15.0;
/// The least of these counts, since whatever else the machine does can only add time.
const RUNS: usize = 3;

/// What one run is given.
pub struct Input<'a> {
    /// It is empty.
    folder: &'a Path,
    size: u64,
    seed: u64,
}

impl Input<'_> {
    /// A large prime. Its multiples, modulo the size, are all the numbers below that, out of order.
    fn stride(&self) -> u64 {
        let is_prime = |odd: &u64| (2..=odd.isqrt()).all(|factor| !odd.is_multiple_of(factor));
        (10_000_000 + self.seed % 10_000_000..).find(is_prime).expect("primes have no end")
    }

    fn scrambled(&self) -> impl Iterator<Item = u64> + use<> {
        let (size, stride) = (self.size, self.stride());
        (0..size).map(move |number| number * stride % size)
    }

    /// Fills in a template. `$N` is the size, `$EACH` loops `I` over it, and `$K` is `I` scrambled. A
    /// line with `#` is written once for each number.
    fn expand(&self, template: &str) -> String {
        let text = template.replace("$EACH", "for (.range(I, 1, $N))");
        let text = text.replace("$K", &format!("((I * {}) mod $N)", self.stride()));
        let repeat = |line: &str| match line.contains('#') {
            true => self.scrambled().map(|it| line.replace('#', &it.to_string()) + "\n").collect(),
            false => format!("{line}\n"),
        };
        text.replace("$N", &self.size.to_string()).lines().map(repeat).collect()
    }

    fn write(&self, name: &str, text: String) -> Result {
        Ok(std::fs::write(self.folder.join(name), text)?)
    }
}

/// What one process took in its whole life.
#[derive(Clone, Copy)]
pub struct Usage {
    cpu_ms: f64,
    peak_mb: f64,
}

impl Usage {
    fn of(process: Child) -> Result<Self> {
        let wait4::ResUse { status, rusage } = process.wait4()?;
        let cpu_ms = (rusage.utime + rusage.stime).as_secs_f64() * 1e3;
        let usage = Self { cpu_ms, peak_mb: rusage.maxrss as f64 / 1e6 };
        if status.success() { Ok(usage) } else { Err(format!("it ended with {status}").into()) }
    }

    fn of_command(command: &mut Command) -> Result<Self> {
        forget_own_peak()?;
        Self::of(command.spawn()?)
    }
}

/// A child's peak starts from its parent's, which making a large input would otherwise have raised.
fn forget_own_peak() -> Result {
    Ok(std::fs::write("/proc/self/clear_refs", "5")?)
}

type Run = Box<dyn Fn(&Input) -> Result<Usage>>;

/// A row of the table.
pub struct Job {
    /// What there are ten times as many of, and what is done with them.
    name: &'static str,
    size: u64,
    run: Run,
}

fn job(name: &'static str, size: u64, run: impl Fn(&Input) -> Result<Usage> + 'static) -> Job {
    Job { name, size, run: Box::new(run) }
}

impl Job {
    fn measure(&self, size: u64, seed: u64) -> Result<Usage> {
        let once = |_| (self.run)(&Input { folder: support::scratch().path(), size, seed });
        let runs = (0..RUNS).map(once).collect::<Result<Vec<_>>>();
        let runs = runs.map_err(|why| format!("{} at {size}: {why}", self.name))?;
        Ok(runs.into_iter().min_by(|a, b| a.cpu_ms.total_cmp(&b.cpu_ms)).ok_or("no runs")?)
    }
}

fn cells(small: f64, large: f64) -> String {
    let ratio = large / small;
    let mark = if ratio > TOLERATED_RATIO { "**" } else { "" };
    format!("{small:.0} | {large:.0} | {mark}{ratio:.1}{mark}")
}

fn main() -> Result {
    let words: Vec<String> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    if let [flag, name, size, seed] = &words[..]
        && flag == library::FLAG
    {
        let (size, seed) = (size.parse()?, seed.parse()?);
        return library::run(name, &Input { folder: Path::new("."), size, seed });
    }
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let seed = std::env::var("SEED").map_or(Ok(now()), |seed| seed.parse())?;
    println!("Seed {seed}. A ratio over {TOLERATED_RATIO} is bold.\n");
    println!(
        "| through | job | size | CPU ms | at {GROWTH}× | ratio | peak MB | at {GROWTH}× | ratio |"
    );
    println!("|---|---|{}", "--:|".repeat(7));
    for (way, jobs) in [("CLI", cli::jobs()), ("library", library::jobs()), ("HTTP", http::jobs())]
    {
        for job in jobs {
            let title = format!("{way} {}", job.name).to_lowercase();
            if words.is_empty() || words.iter().any(|word| title.contains(&word.to_lowercase())) {
                let (small, large) =
                    (job.measure(job.size, seed)?, job.measure(job.size * GROWTH, seed)?);
                let (time, memory) =
                    (cells(small.cpu_ms, large.cpu_ms), cells(small.peak_mb, large.peak_mb));
                println!("| {way} | {} | {} | {time} | {memory} |", job.name, job.size);
            }
        }
    }
    Ok(())
}
