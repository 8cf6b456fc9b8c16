//! `conatus run`

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::println;
use futures_executor::block_on;
use rustc_hash::FxHashSet;

use super::{Exit, FileKind, usual_data_folder};
use crate::service::{DeployedWorld, Deployment, listen_address, serve, serve_in_cluster};
use crate::term::Symbol;
use crate::worlds::link::LinkSettings;
use crate::{
    Builder, Decision, Error, Group, Policy, Program, Project, Runtime, Store, World, WorldCatalog,
};

#[derive(clap::Args)]
pub struct Options {
    /// The program, project or deployment
    file: PathBuf,
    /// Seed all randomness. A program then repeats exactly, on one thread and in virtual time
    #[arg(long)]
    seed: Option<u64>,
    /// How to choose among the options of `learn` plans
    #[arg(long)]
    policy: Option<Policy>,
    /// At the end, print what each agent has learnt
    #[arg(long)]
    rules: bool,
    /// At the end, print each agent's last episode: every option, its estimate, and the one taken
    #[arg(long)]
    explain: bool,
    /// The address that a deployment listens on, in place of the file's
    #[arg(long, value_name = "ADDR", value_parser = listen_address)]
    listen: Option<SocketAddr>,
    /// Reach the deployment's world over the link at this address, in place of the file's world
    #[arg(long, value_name = "HOST:PORT", value_parser = LinkSettings::to)]
    link: Option<LinkSettings>,
    /// Where a deployment keeps its state [default: conatus-data/NAME, for NAME.toml]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Have a deployment start afresh, and keep nothing
    #[arg(long, conflicts_with = "data")]
    no_data: bool,
    /// This node's name in the cluster
    #[arg(long, value_name = "NAME", requires = "nats", help_heading = "Cluster")]
    #[arg(conflicts_with_all = ["data", "no_data", "rules", "explain"])]
    node: Option<String>,
    #[command(flatten)]
    cluster: super::cluster::Options,
}

impl Options {
    pub fn run(self, catalog: &WorldCatalog) -> Exit {
        let builder = match FileKind::of(&self.file)? {
            FileKind::Deployment => return self.serve(catalog),
            FileKind::Project => Runtime::builder().project(&Project::load(&self.file)?),
            FileKind::Program => {
                let name = self.file.file_stem().unwrap_or_default().to_string_lossy();
                let program = Program::load(&self.file)?;
                if program.library.goals.is_empty() {
                    tracing::info!("{name} has no initial goal, which is written as `!start.`");
                }
                Runtime::builder().agent(name, &program)
            }
        };
        self.run_to_end(builder)
    }

    fn serve(&self, catalog: &WorldCatalog) -> Exit {
        let mut deployment = Deployment::load(&self.file, catalog)?;
        deployment.service.listen = self.listen.unwrap_or(deployment.service.listen);
        if let Some(link) = self.link.clone() {
            deployment.worlds = vec![DeployedWorld::new("link", std::sync::Arc::new(link))];
        }
        deployment.learning.policy = self.policy.unwrap_or(deployment.learning.policy);
        if let Some(settings) = self.cluster.settings(&self.file)? {
            let node = self.node.as_deref().ok_or("--nats needs --node NAME")?;
            let status = serve_in_cluster(&deployment, &settings, node, self.seed)?;
            return Ok(ExitCode::from(status as u8));
        }
        let mut builder = self.seed.into_iter().fold(Runtime::builder(), Builder::seed);
        if !self.no_data {
            let usual = usual_data_folder(&self.file);
            let folder = self.data.as_ref().unwrap_or(&usual);
            let verb = if Store::exists(folder) { "resuming from" } else { "keeping state in" };
            let store = Store::open(folder)?;
            tracing::info!("{verb} {}", folder.display());
            warn_of_unknown_agents(&store, &deployment)?;
            builder = builder.store(store);
        }
        let status = serve(&self.file, &deployment, builder, |world| self.report(world))?;
        Ok(ExitCode::from(status as u8))
    }

    fn run_to_end(&self, mut builder: Builder) -> Exit {
        if self.data.is_some() {
            return Err("--data is for a deployment (.toml): a program stores nothing".into());
        }
        let given = [
            ("--listen", self.listen.is_some()),
            ("--link", self.link.is_some()),
            ("--nats", self.cluster.is_given()),
        ];
        if let Some((option, _)) = given.into_iter().find(|(_, is_given)| *is_given) {
            let help = "`conatus init starter DIR` writes one";
            return Err(format!("{option} is for a deployment (.toml); {help}").into());
        }
        if let Some(seed) = self.seed {
            builder = builder.repeatable(seed);
        }
        let runtime =
            builder.policy(self.policy.unwrap_or_default()).on_print(print_or_exit).start()?;
        let status = runtime.wait();
        self.report(&runtime)?;
        // Taking 100,000 agents apart one by one would only delay the exit.
        std::mem::forget(runtime);
        Ok(ExitCode::from(status as u8))
    }

    /// Prints what `--rules` and `--explain` ask for.
    fn report(&self, world: &World) -> Result<(), Error> {
        for agent in if self.rules || self.explain { world.agents() } else { Vec::new() } {
            if self.rules {
                block_on(agent.rules())?
                    .iter()
                    .for_each(|rule| println!("[{}] {rule}", agent.name()));
                for threshold in block_on(agent.thresholds())? {
                    println!("[{}] {threshold}", agent.name());
                }
            }
            if self.explain {
                explain(agent.name(), &block_on(agent.decisions())?);
            }
        }
        Ok(())
    }
}

/// An agent that has been renamed starts afresh, which its operator may not expect.
fn warn_of_unknown_agents(store: &Store, deployment: &Deployment) -> Result<(), Error> {
    let names = |group: &Group| group.names().into_iter().chain([group.name.as_str().into()]);
    let known: FxHashSet<Symbol> = deployment.groups.iter().flat_map(names).collect();
    if let [first, others @ ..] = &store.agents_except(|name| known.contains(&name.into()))?[..] {
        let more =
            if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        tracing::warn!(
            "the store has the state of {first:?}{more}, which this deployment lacks; it is kept, and not used"
        );
    }
    Ok(())
}

/// A program whose reader has gone, as after `| head`, has no reason to go on.
fn print_or_exit(agent: &str, text: &str) {
    if writeln!(std::io::stdout(), "[{agent}] {text}").is_err() {
        std::process::exit(1);
    }
}

fn explain(agent: &str, decisions: &[Decision]) {
    let last = decisions.last().map(|decision| decision.episode);
    for decision in decisions.iter().filter(|decision| Some(decision.episode) == last) {
        let outcome = decision
            .succeeded
            .map_or("was cut off", |succeeded| if succeeded { "succeeded" } else { "failed" });
        println!(
            "[{agent}] episode {}, goal {}: the option marked * {outcome}",
            decision.episode, decision.goal
        );
        for (index, option) in decision.options.iter().enumerate() {
            let features: Vec<String> =
                option.features.iter().map(|(name, value)| format!("{name} = {value}")).collect();
            let mark = if index == decision.chosen { '*' } else { ' ' };
            let cost =
                option.cost.map(|cost| format!(", costing {}", crate::learning::rounded(cost)));
            println!(
                "[{agent}]   {mark} {:.3} {} ({}){}: {}",
                option.weight,
                option.plan,
                features.join(", "),
                cost.unwrap_or_default(),
                option.reason
            );
        }
        println!("[{agent}]   {}", decision.reason);
    }
}
