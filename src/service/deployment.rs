//! Deployment files: the agents, their world and their policy, checked and compiled.

use std::collections::{BTreeMap, HashMap};
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use serde::{Deserialize, Deserializer};

use super::document::Document;
use crate::language::MAX_AGENTS;
use crate::learning;
use crate::runtime::read_source;
use crate::worlds::battery::BatterySettings;
use crate::worlds::link::LinkSettings;
use crate::worlds::site::SiteSettings;
use crate::worlds::survival::SurvivalSettings;
use crate::worlds::{Problem, RunningWorld, WorldSettings};
use crate::{Builder, Diagnostics, Error, Group, Program, Runtime};

const MAX_NAME_BYTES: usize = 64;
/// With these defaults, what requests leave behind takes at most about a gigabyte.
const MAX_BELIEFS: usize = 1_000_000;
const MAX_GOALS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();

/// A deployment as it is written.
#[derive(Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct File {
    /// The HTTP API, the page and the metrics.
    #[serde(default)]
    service: ServiceSettings,
    #[serde(default)]
    learning: learning::Settings,
    /// One agent, or one group of agents, each.
    agents: Vec<Agents>,
    /// As the world, a simulated battery whose modules break.
    battery: Option<BatterySettings>,
    /// As the world, a simulated terrain with predators and food.
    survival: Option<SurvivalSettings>,
    /// As the world, another process.
    link: Option<LinkSettings>,
    /// As the world, a site with batteries, simulated or real.
    site: Option<SiteSettings>,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ServiceSettings {
    /// The address to listen on. Beyond loopback it needs a token.
    #[serde(deserialize_with = "address")]
    pub listen: SocketAddr,
    /// Holds the token that callers must send, unless the environment has one.
    pub token_file: Option<PathBuf>,
    /// The most beliefs that the agents to which requests add any may hold between them.
    pub max_beliefs: usize,
    /// The most posted goals that may be under way.
    pub max_goals: NonZeroU32,
}

impl Default for ServiceSettings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 9470).into(),
            token_file: None,
            max_beliefs: MAX_BELIEFS,
            max_goals: MAX_GOALS,
        }
    }
}

/// An address to listen on. No name but `localhost` is taken, as another may have several addresses.
pub fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:");
    let address = port.map_or_else(|| text.parse(), |port| format!("127.0.0.1:{port}").parse());
    address.map_err(|_| "expected an IP address and a port, as in 127.0.0.1:9470")
}

fn address<'de, D: Deserializer<'de>>(input: D) -> Result<SocketAddr, D::Error> {
    listen_address(&String::deserialize(input)?).map_err(serde::de::Error::custom)
}

#[derive(Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Agents {
    /// A letter, then letters, digits, `_` or `-`.
    name: String,
    /// An `.asl` file, from the folder of this one.
    program: PathBuf,
    /// Makes a group of so many, with the numbers from 1 after the name.
    count: Option<usize>,
    /// Whether the group teaches one learner, and all choose by it.
    #[serde(default)]
    share_learner: bool,
    /// Thresholds of the program to hold at these values, whatever their rewards.
    #[serde(default)]
    thresholds: BTreeMap<String, f64>,
}

/// A deployment that is ready to start, any number of times.
#[derive(Clone)]
pub struct Deployment {
    pub service: ServiceSettings,
    pub learning: learning::Settings,
    pub groups: Vec<Group>,
    pub world: Option<Arc<dyn WorldSettings>>,
}

/// A deployment's agents and world, running.
pub struct Running {
    pub runtime: Runtime,
    pub world: Option<Arc<dyn RunningWorld>>,
}

impl Deployment {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let source = read_source(path)?;
        let mut document = Document::parse(&source)?;
        if let Some(experiment) = document.split_off("experiment") {
            let problem =
                Problem::new("experiment", "this file is an experiment, not a deployment");
            return Err(experiment
                .locate(problem)
                .with_help("run it with `conatus experiment`")
                .into());
        }
        Self::read(&document)
    }

    pub fn read(document: &Document<'_>) -> Result<Self, Error> {
        let File { mut service, learning, agents, battery, survival, link, site } =
            document.deserialize()?;
        service.token_file = service.token_file.map(|path| document.folder().join(path));
        let (mut groups, mut problems, mut mistakes) = (Vec::new(), Vec::new(), Vec::new());
        let (mut names, mut programs) = (IndexSet::new(), HashMap::new());
        if agents.is_empty() {
            problems.push(Problem::new("agents", "a deployment needs at least one agent"));
        }
        for (index, agents) in agents.iter().enumerate() {
            let mut own: Vec<Problem> = agents.problems().collect();
            let load = || Program::load(document.folder().join(&agents.program));
            match programs.entry(&agents.program).or_insert_with(load) {
                Ok(program) => {
                    let mut program = program.clone();
                    own.extend(agents.thresholds.iter().filter_map(|(name, &value)| {
                        let refusal = program.hold_threshold(name, value).err()?;
                        Some(Problem::new(format!("thresholds.{name}"), refusal))
                    }));
                    groups.push(agents.group(&program));
                }
                Err(Error::Invalid(Diagnostics(errors))) => mistakes.append(errors),
                Err(error) => own.push(Problem::new("program", error.to_string())),
            }
            if own.is_empty() {
                own.extend(agents.claim_names(&mut names));
            }
            problems
                .extend(own.into_iter().map(|problem| problem.under(format!("agents.{index}"))));
        }

        let worlds: [(&str, Option<Arc<dyn WorldSettings>>); _] = [
            ("battery", battery.map(|it| Arc::new(it) as _)),
            ("survival", survival.map(|it| Arc::new(it) as _)),
            ("link", link.map(|it| Arc::new(it.within(document.folder())) as _)),
            ("site", site.map(|it| Arc::new(it.prepared(document.folder())) as _)),
        ];
        let mut worlds = worlds.into_iter().filter_map(|(section, world)| Some((section, world?)));
        let world = worlds.next();
        problems.extend(
            worlds.map(|(section, _)| Problem::new(section, "a deployment has only one world")),
        );
        if let Some((section, world)) = world.as_ref().filter(|_| problems.is_empty()) {
            let names = Vec::from_iter(names);
            problems
                .extend(world.problems(&names).into_iter().map(|problem| problem.under(section)));
            problems.extend(groups.iter().enumerate().filter_map(|(index, group)| {
                Some(Problem::new(format!("agents.{index}.program"), world.lacks(&group.program)?))
            }));
        }

        mistakes.splice(..0, problems.into_iter().map(|problem| document.locate(problem)));
        if !mistakes.is_empty() {
            return Err(Diagnostics(mistakes).into());
        }
        Ok(Self { service, learning, groups, world: world.map(|(_, world)| world) })
    }

    /// The likely mistakes in its programs. Groups may share one.
    pub fn warnings(&self) -> Vec<crate::Diagnostic> {
        let mut seen = IndexSet::new();
        let programs =
            self.groups.iter().filter(|it| seen.insert(Arc::as_ptr(&it.program.library)));
        programs.flat_map(Group::warnings).collect()
    }

    /// For a service, whose operator may never run `conatus check`.
    pub fn log_warnings(&self) {
        self.warnings().iter().for_each(|warning| tracing::warn!("a likely mistake:\n{warning}"));
    }

    /// Starts it on a builder that says the rest: seed, time and metrics.
    pub fn start(&self, builder: Builder, recording: bool) -> Result<Running, Error> {
        let mut builder = self
            .groups
            .iter()
            .cloned()
            .fold(builder.learning(self.learning.clone()), Builder::group);
        let started = Arc::new(OnceLock::new());
        if let Some(settings) = self.world.clone() {
            let started = started.clone();
            builder =
                settings.action_deadline().into_iter().fold(builder, Builder::action_deadline);
            builder = builder.environment(move |world| {
                let running = settings.start(world, recording)?;
                Ok(started.get_or_init(|| running).clone())
            });
        }
        Ok(Running { runtime: builder.start()?, world: started.get().cloned() })
    }
}

/// The problem with a name that will appear in URLs, metric labels and spreadsheets, if it has one.
pub fn name_problem(name: &str) -> Option<Problem> {
    let plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.len() <= MAX_NAME_BYTES
        && name
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "_-".contains(character));
    let rule = format!(
        "a name is a letter and then letters, digits, `_` or `-`, up to {MAX_NAME_BYTES} in all"
    );
    (!plain).then(|| Problem::new("name", rule))
}

impl Agents {
    fn problems(&self) -> impl Iterator<Item = Problem> {
        name_problem(&self.name)
            .into_iter()
            .chain(self.count.and_then(|count| Problem::range("count", count, 1..=MAX_AGENTS)))
    }

    /// Adds these agents' names to those taken, and objects if one was taken before.
    fn claim_names(&self, taken: &mut IndexSet<String>) -> Option<Problem> {
        if taken.len() + self.count.unwrap_or(1) > MAX_AGENTS {
            return Some(Problem::new(
                "count",
                format!("a deployment may have {MAX_AGENTS} agents"),
            ));
        }
        let mut own = Group::names_for(&self.name, self.count).into_iter();
        let clash = own.find_map(|name| taken.replace(name))?;
        Some(Problem::new("name", Error::DuplicateAgent(clash).to_string()))
    }

    fn group(&self, program: &Program) -> Group {
        let group = self.count.into_iter().fold(Group::new(&self.name, program), Group::count);
        if self.share_learner { group.share_learner() } else { group }
    }
}
