//! Deployment files: the agents, their worlds and their policy, checked and compiled.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use indexmap::IndexSet;
use serde::{Deserialize, Deserializer};

use super::WorldCatalog;
use super::document::Document;
use super::worlds::{DeployedWorld, StartedWorld};
use crate::language::MAX_AGENTS;
use crate::learning;
use crate::runtime::read_source;
use crate::world::Problem;
use crate::{Builder, Diagnostic, Diagnostics, Error, Group, Program, Runtime};

const MAX_NAME_BYTES: usize = 64;
/// With these defaults, what requests leave behind takes at most about a gigabyte.
const MAX_BELIEFS: usize = 1_000_000;
const MAX_GOALS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();

/// A deployment as it is written, but for its worlds' settings.
#[derive(Deserialize, schemars::JsonSchema)]
pub struct File {
    /// The HTTP API, the page and the metrics.
    #[serde(default)]
    service: ServiceSettings,
    #[serde(default)]
    learning: learning::Settings,
    /// One agent, or one group of agents, each.
    agents: Vec<Agents>,
    /// Worlds by name, each with the section of one kind of world.
    #[serde(default)]
    worlds: BTreeMap<String, NamedWorld>,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct NamedWorld {
    /// The agents or groups that it serves, if not all.
    agents: Option<Vec<String>>,
}

#[derive(Clone, Deserialize, schemars::JsonSchema)]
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

#[derive(Deserialize, schemars::JsonSchema)]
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
    pub worlds: Vec<DeployedWorld>,
    pub catalog: WorldCatalog,
}

/// A deployment's agents and worlds, running.
pub struct Running {
    pub runtime: Runtime,
    pub worlds: Vec<Arc<StartedWorld>>,
}

impl Deployment {
    pub fn load(path: &Path, catalog: &WorldCatalog) -> Result<Self, Error> {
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
        Self::read(&document, catalog)
    }

    pub fn read(document: &Document<'_>, catalog: &WorldCatalog) -> Result<Self, Error> {
        let kinds = catalog.kinds.iter().map(|kind| kind.name);
        let sections = ["service", "learning", "agents", "worlds"].into_iter().chain(kinds);
        document.allow_only(&[], &Vec::from_iter(sections))?;
        let File { mut service, learning, agents, worlds } = document.deserialize()?;
        let worlds = read_worlds(document, catalog, &worlds, &agents)?;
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

        if problems.is_empty() {
            problems = world_problems(&worlds, &groups, &names);
        }
        mistakes.splice(..0, problems.into_iter().map(|problem| document.locate(problem)));
        if !mistakes.is_empty() {
            return Err(Diagnostics(mistakes).into());
        }
        Ok(Self { service, learning, groups, worlds, catalog: catalog.clone() })
    }

    /// The likely mistakes in its programs. Groups may share one.
    pub fn warnings(&self) -> Vec<Diagnostic> {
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
        let (builder, started) = self.add_to(builder, recording);
        Ok(Running { runtime: builder.start()?, worlds: started.try_iter().collect() })
    }

    /// Adds its agents and worlds to a builder. The worlds come out as they start.
    pub fn add_to(
        &self,
        builder: Builder,
        recording: bool,
    ) -> (Builder, mpsc::Receiver<Arc<StartedWorld>>) {
        let builder = builder.learning(self.learning.clone());
        let mut builder = self.groups.iter().cloned().fold(builder, Builder::group);
        let (mut worlds, (sender, started)) = (self.worlds.clone(), mpsc::channel());
        // An action goes to the first world that takes it, so one that takes any comes last.
        worlds.sort_by_key(|it| it.settings.actions().iter().any(|action| action.name.is_none()));
        for world in worlds {
            let sender = sender.clone();
            builder = builder.environment(move |agents| {
                world.start(agents, recording).inspect(|it| drop(sender.send(it.clone())))
            });
        }
        (builder, started)
    }
}

/// The worlds that have a section of their own, and then those under `[worlds]`.
fn read_worlds(
    document: &Document<'_>,
    catalog: &WorldCatalog,
    named: &BTreeMap<String, NamedWorld>,
    groups: &[Agents],
) -> Result<Vec<DeployedWorld>, Diagnostic> {
    let sections_in = |table: &[&str]| {
        let kinds = catalog.kinds.iter().map(|kind| (kind, [table, &[kind.name]].concat()));
        let written = kinds.filter(|(_, keys)| document.at(keys).is_some());
        written
            .map(|(kind, keys)| Ok(DeployedWorld::new(kind.name, (kind.read)(document, &keys)?)))
            .collect::<Result<Vec<_>, Diagnostic>>()
    };
    let members = |name: &String| match groups.iter().find(|group| group.name == *name) {
        Some(group) => Group::names_for(name, group.count.map(|count| count.min(MAX_AGENTS))),
        None => vec![name.clone()],
    };
    let keys = Vec::from_iter(catalog.kinds.iter().map(|kind| kind.name).chain(["agents"]));
    let mut worlds = sections_in(&[])?;
    for (name, NamedWorld { agents }) in named {
        let refuse = |message| document.locate(Problem::new(format!("worlds.{name}"), message));
        document.allow_only(&["worlds", name], &keys)?;
        if let Some(problem) = name_problem(name) {
            return Err(refuse(problem.message));
        } else if worlds.iter().any(|world| world.name() == name) {
            return Err(refuse(format!("the section [{name}] is a world of this name already")));
        } else if agents.as_ref().is_some_and(Vec::is_empty) {
            return Err(refuse("`agents` is empty; to serve all agents, leave it out".into()));
        }
        let Ok([world]) = <[_; 1]>::try_from(sections_in(&["worlds", name])?) else {
            return Err(refuse(format!("a world has one section, as in [worlds.{name}.link]")));
        };
        let agents = agents.as_ref().map(|it| Arc::new(it.iter().flat_map(members).collect()));
        worlds.push(DeployedWorld { own_name: Some(name.clone()), agents, ..world });
    }
    Ok(worlds)
}

fn world_problems(
    worlds: &[DeployedWorld],
    groups: &[Group],
    names: &IndexSet<String>,
) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, world) in worlds.iter().enumerate() {
        let named = world.agents.as_deref().into_iter().flat_map(HashSet::iter);
        if let Some(unknown) = named.filter(|name| !names.contains(*name)).min() {
            let message = Error::NoSuchAgent(unknown.clone()).to_string();
            problems.push(Problem::new(format!("worlds.{}.agents", world.name()), message));
        }
        let served = Vec::from_iter(names.iter().filter(|name| world.serves(name)).cloned());
        let own = world.settings.problems(&served).into_iter();
        problems.extend(own.map(|problem| problem.under(world.path())));
        problems.extend(groups.iter().enumerate().filter_map(|(index, group)| {
            let lack = world.settings.lacks(&group.program)?;
            let is_served = group.names().iter().any(|name| world.serves(name.as_str()));
            is_served.then(|| Problem::new(format!("agents.{index}.program"), lack))
        }));
        problems.extend(worlds[..index].iter().find_map(|other| {
            let (action, name, other) = (world.conflict(other)?, world.name(), other.name());
            let message = format!(
                "the worlds `{other}` and `{name}` both claim {action}; give them different \
                 actions or different `agents`"
            );
            Some(Problem::new(world.path(), message))
        }));
    }
    problems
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
