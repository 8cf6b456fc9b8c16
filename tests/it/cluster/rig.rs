//! NATS servers and nodes, as real processes on loopback.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::{Process, Service, eventually, free_address};

pub struct Rig {
    pub folder: TempDir,
    pub servers: Vec<Process>,
    pub addresses: Vec<String>,
}

impl Rig {
    /// Starts so many servers, each with `settings` added to its configuration.
    pub fn start(servers: usize, settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let addresses: Vec<_> = (0..servers).map(|_| free_address()).collect();
        let peers: Vec<_> = (0..servers).map(|_| free_address()).collect();
        let routes: Vec<_> = peers.iter().map(|peer| format!("nats://{peer}")).collect();
        let start = |(index, (address, peer))| {
            let mut text = format!(
                "server_name: s{index}\nlisten: \"{address}\"\njetstream {{ store_dir: s{index} }}\n{settings}\n"
            );
            if servers > 1 {
                text += &format!(
                    "cluster {{ name: rig, listen: \"{peer}\", no_advertise: true, routes: {routes:?} }}"
                );
            }
            let file = folder.path().join(format!("s{index}.conf"));
            fs::write(&file, text).unwrap();
            let mut command = Command::new("nats-server");
            command.current_dir(&folder).arg("-c").arg(file).stderr(Stdio::null());
            Process(command.spawn().expect("nats-server is not installed"))
        };
        let servers = addresses.iter().zip(&peers).enumerate().map(start).collect();
        eventually("NATS listens", || addresses.iter().all(|it| TcpStream::connect(it).is_ok()));
        Self { folder, servers, addresses }
    }

    /// Writes a deployment of one group called `name`, with `more` after its name and program.
    pub fn deployment(&self, name: &str, program: &str, more: &str) -> PathBuf {
        let file = self.folder.path().join(format!("{name}.toml"));
        fs::write(file.with_extension("asl"), program).unwrap();
        let text = format!("[[agents]]\nname = '{name}'\nprogram = '{name}.asl'\n{more}");
        fs::write(&file, text).unwrap();
        file
    }

    pub fn node(&self, deployment: &str, name: &str) -> Service {
        self.node_with(deployment, name, &["--nats", &self.addresses.join(",")])
    }

    pub fn node_with(&self, deployment: &str, name: &str, arguments: &[&str]) -> Service {
        let file = self.folder.path().join(format!("{deployment}.toml"));
        Service::start(self.folder.path(), &file, &[&["--node", name], arguments].concat())
    }
}

pub fn held(node: &Service) -> usize {
    node.metric("conatus_cluster_agents ") as usize
}

/// Waits until the nodes run all the agents, about as many each.
pub fn await_balance(nodes: &[Service], agents: usize) {
    eventually("the agents are spread", || {
        let loads: Vec<_> = nodes.iter().map(held).collect();
        let gap = loads.iter().max().unwrap() - loads.iter().min().unwrap();
        loads.iter().sum::<usize>() == agents && gap <= agents.div_ceil(32)
    });
}

/// A goal's answer, if one with the status 200 comes within the time.
pub fn post_within(
    time: Duration,
    node: &str,
    agent: &str,
    goal: &str,
    key: Option<&str>,
) -> Option<Value> {
    let request = ureq::post(format!("http://{node}/v1/agents/{agent}/goals"));
    let request = key.into_iter().fold(request, |it, key| it.header("idempotency-key", key));
    let request = request.config().timeout_global(Some(time)).build();
    let response = request.send(json!({ "goal": goal }).to_string()).ok()?;
    serde_json::from_str(&response.into_body().read_to_string().ok()?).ok()
}

/// A goal with its variables bound. It must be achieved.
pub fn achieve(node: &Service, agent: &str, goal: &str) -> String {
    let answer = post_within(Duration::from_secs(90), &node.address, agent, goal, None);
    let answer = answer.unwrap_or_else(|| panic!("{agent} did not answer {goal}"));
    answer["goal"].as_str().unwrap_or_else(|| panic!("{agent}, {goal}: {answer}")).to_owned()
}

/// The numbers in a term's text.
pub fn numbers(text: &str) -> Vec<usize> {
    text.split(|it: char| !it.is_ascii_digit()).flat_map(str::parse).collect()
}
