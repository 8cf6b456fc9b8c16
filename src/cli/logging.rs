//! Logs, on stderr, as text or JSON.

use std::io::IsTerminal;

use clap::{Args, ValueEnum};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Args)]
#[command(next_help_heading = "Logging")]
pub struct Options {
    /// What to log: a level such as `debug`, or levels for targets such as `warn,conatus=debug`
    /// [default: warn,conatus=info; for a soak, off]
    #[arg(long, global = true, env = "CONATUS_LOG", value_name = "FILTER")]
    log: Option<Targets>,
    /// How to write logs
    #[arg(long, global = true, env = "CONATUS_LOG_FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Options {
    pub fn install(self, quiet: bool) {
        let usual = Targets::new().with_default(Level::WARN).with_target("conatus", Level::INFO);
        let filter = self.log.unwrap_or(if quiet { Targets::new() } else { usual });
        let lines =
            tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(filter).with(lines).init();
    }
}
