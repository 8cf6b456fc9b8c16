//! Running programs and the binary.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use conatus::{Builder, Program, Runtime};

/// A path within the project.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Runs agents to their end in virtual time, and gives the lines that they printed.
pub fn printed_by(agents: Builder) -> Vec<String> {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let sink = lines.clone();
    let agents = agents.on_print(move |_, text| sink.lock().unwrap().push(text.to_owned()));
    agents.repeatable(1).start().unwrap().wait();
    lines.lock().unwrap().clone()
}

/// The lines that one agent with this program prints.
pub fn printed(program: &str) -> Vec<String> {
    printed_by(Runtime::builder().agent("agent", &Program::parse(program).unwrap()))
}

/// The `conatus` binary, started in the project's folder.
pub fn conatus() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_conatus"));
    command.current_dir(project(""));
    command
}

/// How a command ended.
pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Ended {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ended { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// The sum of the series whose names, after `conatus_`, and labels contain all of these parts.
pub fn metric(registry: &prometheus::Registry, parts: &[&str]) -> f64 {
    let text = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
    let name = format!("conatus_{}{{", parts[0]);
    let lines = text.lines().filter(|line| line.starts_with(&name));
    let lines = lines.filter(|line| parts.iter().all(|part| line.contains(part)));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

/// The example with a world of its own, started in its folder. `cargo test` builds it.
pub fn kiln() -> Command {
    let binaries = Path::new(env!("CARGO_BIN_EXE_conatus")).parent().unwrap();
    let mut command = Command::new(binaries.join("examples/kiln"));
    command.current_dir(project("examples/kiln"));
    command
}
