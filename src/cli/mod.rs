//! The `conatus` command. A program with worlds of its own can offer it too, with [`main_with`].

mod check;
mod cluster;
mod experiment;
mod init;
mod logging;
mod probe;
mod run;
mod soak;
mod state;
mod test;
mod world;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anstream::eprintln;
use clap::{CommandFactory, Parser, Subcommand};

use crate::{Error, WorldCatalog};

/// BDI agents that learn which of their plans work, and learn again when the world changes.
#[derive(Parser)]
#[command(name = "conatus", version, after_help = "To begin: conatus init starter DIR")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program (.asl) or a project (.mas2j), or serve a deployment (.toml)
    Run(Box<run::Options>),
    /// Report every error and likely mistake in a file, and run nothing
    Check(check::Options),
    /// Write a shipped deployment, or the experiments, into a folder, to run or to start from
    Init(init::Options),
    /// Run the `@[test]` plans of a program, a folder or a deployment
    Test(test::Options),
    /// Print the reference page of the internal actions and functions
    Actions,
    /// Compare variants of a deployment over many seeds, and write a report
    Experiment(experiment::Options),
    /// Inject faults into a deployment, and check that it stays safe and recovers
    Soak(soak::Options),
    /// Serve a deployment's world over the link, to agents in another process
    World(world::Options),
    /// Write a deployment's stored state to stdout, as JSON
    Export(state::Export),
    /// Fill a new data folder from an export
    Import(state::Import),
    /// Print the JSON Schema of deployment and experiment files, for an editor
    Schema,
    /// Print the completions for a shell
    #[command(after_help = "For bash, put this in ~/.bashrc: source <(conatus completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// List what a SunSpec battery or meter offers, and on request check that it obeys
    Probe(probe::Options),
}

/// What a command ends with: its exit status, or what to tell the user before exiting with 1.
type Exit = Result<ExitCode, Box<dyn std::error::Error>>;

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    main_with(&WorldCatalog::default())
}

/// As [`main`], for deployments that may name any world in this catalog.
pub fn main_with(catalog: &WorldCatalog) -> ExitCode {
    let Cli { command, logging } = Cli::parse();
    // A soak would bury its findings under the errors that it causes.
    logging.install(matches!(command, Command::Soak(_)));
    let exit = match command {
        Command::Run(options) => options.run(catalog),
        Command::Check(options) => options.run(catalog),
        Command::Init(options) => options.run(catalog),
        Command::Test(options) => options.run(catalog),
        Command::Actions => print(crate::reference().to_string().as_bytes()),
        Command::Experiment(options) => options.run(catalog),
        Command::Soak(options) => options.run(catalog),
        Command::World(options) => options.run(catalog),
        Command::Export(options) => options.run(catalog),
        Command::Import(options) => options.run(catalog),
        Command::Schema => print(crate::lab::schema(catalog).as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "conatus", &mut script);
            print(&script)
        }
        Command::Probe(options) => options.run(),
    };
    exit.unwrap_or_else(|error| {
        // Diagnostics say "error" themselves.
        let prefix =
            if matches!(error.downcast_ref(), Some(Error::Invalid(_))) { "" } else { "error: " };
        eprintln!("{prefix}{error}");
        ExitCode::FAILURE
    })
}

fn print(text: &[u8]) -> Exit {
    match std::io::stdout().write_all(text) {
        // A reader such as `head` has had all that it wants.
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Where a deployment keeps its state unless it is told otherwise.
fn usual_data_folder(deployment: &Path) -> PathBuf {
    Path::new("conatus-data").join(deployment.file_stem().unwrap_or_default())
}

/// What a file is, by its extension.
#[derive(Clone, Copy, PartialEq)]
enum FileKind {
    Program,
    Project,
    Deployment,
}

impl FileKind {
    fn of(path: &Path) -> Result<Self, String> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("asl") => Ok(Self::Program),
            Some("mas2j") => Ok(Self::Project),
            Some("toml") => Ok(Self::Deployment),
            _ => Err(format!("{} is not a .asl, .mas2j or .toml file", path.display())),
        }
    }
}
