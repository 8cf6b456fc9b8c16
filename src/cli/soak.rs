//! `conatus soak`

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anstream::{eprintln, print, println};
use parking_lot::Mutex;

use super::Exit;
use crate::Term;
use crate::WorldCatalog;
use crate::lab::{FaultKind, Limits, Report, Soak};
use crate::service::Deployment;

/// How long faults go on if nothing else says.
const USUAL_DURATION: Duration = Duration::from_secs(20);
const PROGRESS_PERIOD: Duration = Duration::from_secs(10);
/// Room for full journals and a full cache, which a long soak comes to have.
const MAX_GROWTH_MB: u32 = 256;

#[derive(clap::Args)]
pub struct Options {
    /// The deployment. Its data folder, and any real device or link, are left alone
    file: PathBuf,
    /// Picks the faults. In simulated time, a seed repeats a soak exactly
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Inject faults for this much wall time, such as 90s or 2h [default: 20s, with no other limit]
    #[arg(long, value_parser = duration)]
    duration: Option<Duration>,
    /// Stop after this many faults
    #[arg(long, value_name = "N")]
    faults: Option<u64>,
    /// Stop after this many episodes
    #[arg(long, value_name = "N", conflicts_with = "process")]
    episodes: Option<u64>,
    /// Post this goal, in place of those that the programs have plans for. May be repeated
    #[arg(long = "goal", value_name = "GOAL", value_parser = goal)]
    goals: Vec<Term>,
    /// Inject only these: change, false-reading, slow-reply, lost-reply, panic, stall, flood,
    /// disk-error, restart, crash
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    only: Vec<FaultKind>,
    /// How far resident memory may rise after the first round
    #[arg(long, value_name = "MB", default_value_t = MAX_GROWTH_MB)]
    max_growth_mb: u32,
    /// Play one of the world's named scenarios, with no other fault
    #[arg(long, value_name = "NAME", conflicts_with_all = ["process", "faults", "episodes", "goals", "only"])]
    scenario: Option<String>,
    /// Soak the real process: kill -9 and SIGSTOP under HTTP load, while Prometheus scrapes
    #[arg(long)]
    process: bool,
    /// With --process, stop after this many kills
    #[arg(long, value_name = "N", requires = "process")]
    kills: Option<u64>,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|it| it.try_into().ok());
    parsed.ok_or("expected a time with its unit, such as 20s, 5m or 2h")
}

fn goal(text: &str) -> Result<Term, String> {
    text.parse().map_err(|mistake| format!("{mistake}"))
}

/// A word as a shell must be given it.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|it| it.is_ascii_alphanumeric() || "_-./".contains(it));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

impl Options {
    pub fn run(self, catalog: &WorldCatalog) -> Exit {
        let soak = self.soak(catalog)?;
        let report = match &self.scenario {
            Some(scenario) => soak.play_scenario(scenario)?,
            None if self.process => {
                let report = soak.soak_process(&std::env::current_exe()?, &self.file)?;
                if report.scrapes.is_none() && report.violations.is_empty() {
                    println!("nothing scraped it: `prometheus` is not on PATH");
                }
                report
            }
            None => {
                if soak.has_real_world() {
                    println!(
                        "its world is real, so a stand-in takes every action and reports nothing"
                    );
                }
                soak.simulate()?
            }
        };
        print!("{report}");
        if !report.violations.is_empty() {
            let verb = if self.process { "try the same faults again" } else { "replay it" };
            println!("to {verb}: {}", self.replay(&report));
        }
        println!(
            "{} faults injected, {} violations",
            report.fault_count(),
            report.violations.len()
        );
        Ok(if report.violations.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn soak(&self, catalog: &WorldCatalog) -> Result<Soak, crate::Error> {
        let &Self { seed, faults, episodes, kills, .. } = self;
        let duration =
            self.duration.or(faults.or(episodes).or(kills).is_none().then_some(USUAL_DURATION));
        let deadline = duration.and_then(|duration| Instant::now().checked_add(duration));
        let shown = Mutex::new(Instant::now());
        let progress = move |report: &Report| {
            let mut shown = shown.lock();
            if shown.elapsed() >= PROGRESS_PERIOD {
                *shown = Instant::now();
                eprintln!("{}", report.progress());
            }
        };
        Ok(Soak {
            deployment: Deployment::load(&self.file, catalog)?,
            seed,
            limits: Limits { deadline, faults, episodes, kills },
            kinds: if self.only.is_empty() { FaultKind::ALL.into() } else { self.only.clone() },
            goals: self.goals.clone(),
            max_growth_bytes: u64::from(self.max_growth_mb) * 1_000_000,
            progress: Arc::new(progress),
        })
    }

    /// The command that injects the same faults, however fast the machine.
    fn replay(&self, report: &Report) -> String {
        let file = quoted(&self.file.to_string_lossy());
        let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
        let program = quoted(&program.file_stem().unwrap_or_default().to_string_lossy());
        let mut words = vec![format!("{program} soak {file} --seed {}", self.seed)];
        words.push(match &self.scenario {
            Some(scenario) => format!("--scenario {}", quoted(scenario)),
            None => format!("--faults {}", report.fault_count()),
        });
        words.extend(self.process.then(|| "--process".into()));
        words.extend(self.goals.iter().map(|goal| format!("--goal {}", quoted(&goal.to_string()))));
        words.extend(self.only.iter().map(|kind| format!("--only {kind}")));
        let growth = self.max_growth_mb;
        words.extend((growth != MAX_GROWTH_MB).then(|| format!("--max-growth-mb {growth}")));
        words.join(" ")
    }
}
