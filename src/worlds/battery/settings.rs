//! The `[battery]` section of a deployment, and the changes that its schedule can make.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Battery;
use crate::world::{Action, Panel, Problem, RunningWorld, WorldSettings};
use crate::{Error, World};

/// The controller searches 3ⁿ configurations. Larger banks belong to the site world.
const MAX_MODULES: usize = 16;
const MAX_CAPACITY: u32 = 1_000;

/// A world: a simulated battery whose modules break.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BatterySettings {
    /// The agent that is sent the requests.
    pub controller: String,
    /// How many modules it has.
    pub modules: usize,
    /// The charge of a full, healthy module. Each period moves a charge by one.
    pub capacity: u32,
    /// With `inf` requests come as fast as they are answered, and with 0 only through the API.
    pub requests_per_second: f64,
    /// How many requests to make, if not for ever.
    pub requests: Option<u64>,
    /// What happens to it, and when.
    pub schedule: Vec<Change>,
    /// The schedule starts again after this many requests.
    pub repeat_every: Option<u64>,
}

impl Default for BatterySettings {
    fn default() -> Self {
        Self {
            controller: "controller".into(),
            modules: 5,
            capacity: 3,
            requests_per_second: 200.0,
            requests: None,
            schedule: Vec::new(),
            repeat_every: None,
        }
    }
}

/// Something that happens to the battery.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    /// The number of requests made before it.
    #[serde(default)]
    pub at: u64,
    /// What happens.
    pub change: Kind,
    /// From 1; all of them if absent.
    pub module: Option<usize>,
    /// For `fade`, the new capacity.
    pub capacity: Option<u32>,
    /// A fade sets in only when the module has discharged this many times in its life.
    pub after_discharges: Option<u64>,
    /// For `noise`, the share of readings that are off by one.
    pub share: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A module stops charging at a lower `capacity`.
    Fade,
    /// A module does nothing, and reads as empty.
    Dead,
    /// Every operation fails.
    TotalFailure,
    /// A dead module works again. With no `module`, all do, and a total failure ends.
    Repair,
    /// A module is swapped for a new, empty one.
    Replace,
    /// This `share` of the meter's readings are wrong.
    Noise,
    /// A module's actor panics, and restarts as it was.
    Panic,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Change {
    pub(super) fn problems(&self, battery: &BatterySettings) -> Vec<Problem> {
        let (needs, allows): (_, &[&str]) = match self.change {
            Kind::Fade => (Some("capacity"), &["module", "after_discharges"]),
            Kind::Dead | Kind::Panic => (Some("module"), &[]),
            Kind::TotalFailure => (None, &[]),
            Kind::Repair | Kind::Replace => (None, &["module"]),
            Kind::Noise => (Some("share"), &[]),
        };
        let keys = [
            (
                "module",
                self.module.map(|module| Problem::range("module", module, 1..=battery.modules)),
            ),
            (
                "capacity",
                self.capacity
                    .map(|capacity| Problem::range("capacity", capacity, 0..=battery.capacity)),
            ),
            ("after_discharges", self.after_discharges.map(|_| None)),
            ("share", self.share.map(|share| Problem::range("share", share, 0.0..=1.0))),
        ];
        let problem = |(key, given): (&str, Option<Option<Problem>>)| match given {
            None => (needs == Some(key))
                .then(|| Problem::new("change", format!("`{}` needs a `{key}`", self.change))),
            Some(range) if needs == Some(key) || allows.contains(&key) => range,
            Some(_) => Some(Problem::new(key, format!("`{}` takes no `{key}`", self.change))),
        };
        keys.into_iter().filter_map(problem).collect()
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let module = self.module.map_or("every module".into(), |module| format!("module {module}"));
        match (self.change, self.share.unwrap_or_default()) {
            (Kind::Fade, _) => {
                write!(f, "{module} fades to capacity {}", self.capacity.unwrap_or_default())
            }
            (Kind::Dead, _) => write!(f, "{module} dies"),
            (Kind::Panic, _) => write!(f, "{module} panics"),
            (Kind::TotalFailure, _) => write!(f, "the whole battery fails"),
            (Kind::Repair, _) if self.module.is_none() => write!(f, "the battery is repaired"),
            (Kind::Repair, _) => write!(f, "{module} is repaired"),
            (Kind::Replace, _) => write!(f, "{module} is replaced"),
            (Kind::Noise, 0.0) => write!(f, "the meter reads true again"),
            (Kind::Noise, share) => {
                write!(f, "the meter misreads {:.1}% of the time", 100.0 * share)
            }
        }
    }
}

impl BatterySettings {
    /// The changes to make when so many requests have been made.
    pub(super) fn due(&self, requests: u64) -> impl Iterator<Item = &Change> {
        let now = self.repeat_every.map_or(requests, |cycle| requests % cycle);
        self.schedule.iter().filter(move |change| change.at == now)
    }
}

impl WorldSettings for BatterySettings {
    fn problems(&self, agents: &[String]) -> Vec<Problem> {
        let pace = self.requests_per_second;
        let mut problems: Vec<Problem> = [
            Problem::range("modules", self.modules, 1..=MAX_MODULES),
            Problem::range("capacity", self.capacity, 1..=MAX_CAPACITY),
            Problem::range("requests_per_second", pace, 1e-6..=f64::INFINITY)
                .filter(|_| pace != 0.0),
            self.requests
                .and_then(|requests| Problem::range("requests", requests, 1..=u64::MAX >> 1)),
            self.repeat_every
                .and_then(|cycle| Problem::range("repeat_every", cycle, 1..=u64::MAX >> 1)),
            (!agents.contains(&self.controller)).then(|| {
                Problem::new(
                    "controller",
                    format!(
                        "the battery needs an agent called `{}`, or another as its `controller`",
                        self.controller
                    ),
                )
            }),
        ]
        .into_iter()
        .flatten()
        .collect();
        for (index, change) in self.schedule.iter().enumerate() {
            let mut ends =
                [("repeat_every", self.repeat_every), ("requests", self.requests)].into_iter();
            let late = ends.find_map(|(key, end)| {
                let end = end.filter(|&end| change.at >= end)?;
                let message = format!("this never happens: `at` must be below `{key}`, {end}");
                Some(Problem::new("at", message))
            });
            problems.extend(
                change
                    .problems(self)
                    .into_iter()
                    .chain(late)
                    .map(|it| it.under(format!("schedule.{index}"))),
            );
        }
        problems
    }

    fn actions(&self) -> Vec<Action> {
        vec![Action::new("operate", 1)]
    }

    fn ends(&self) -> bool {
        self.requests.is_some() && self.requests_per_second > 0.0
    }

    fn is_simulated(&self) -> bool {
        true
    }

    fn panel() -> Option<Panel> {
        Some(Panel {
            title: "Battery",
            script: include_str!("panel.js"),
            style: include_str!("panel.css"),
        })
    }

    fn start(&self, world: World, recording: bool) -> Result<Arc<dyn RunningWorld>, Error> {
        Ok(Arc::new(Battery::start(self.clone(), world, recording)?))
    }
}
