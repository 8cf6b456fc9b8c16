//! The real binary as a service, and other servers beside it, on loopback.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::conatus;

/// A process that is killed when the test is done with it.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Process {
    pub fn signal(&self, signal: &str) {
        assert!(
            Command::new("kill")
                .args([signal, &self.0.id().to_string()])
                .status()
                .unwrap()
                .success()
        );
    }
}

pub struct Service {
    pub process: Process,
    pub address: String,
}

impl Service {
    /// Serves a deployment on a free port, with `folder` as its working directory.
    pub fn start(folder: &Path, deployment: &Path, arguments: &[&str]) -> Self {
        Self::start_with(conatus(), folder, deployment, arguments)
    }

    pub fn start_with(
        mut command: Command,
        folder: &Path,
        deployment: &Path,
        arguments: &[&str],
    ) -> Self {
        command
            .current_dir(folder)
            .arg("run")
            .arg(deployment)
            .args(["--listen", "127.0.0.1:0"])
            .args(arguments);
        let mut process =
            Process(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
        let mut log = BufReader::new(process.0.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok)
            .inspect(|line| eprintln!("{line}"));
        let address = log.find_map(|line| {
            Some(line.split_once("listening on http://")?.1.split([' ', '"']).next()?.to_owned())
        });
        std::thread::spawn(move || log.count());
        Self { process, address: address.expect("the service did not start") }
    }

    pub fn get(&self, path: &str) -> String {
        ureq::get(format!("http://{}{path}", self.address))
            .call()
            .unwrap()
            .into_body()
            .read_to_string()
            .unwrap()
    }

    /// The sum of the series whose line in `/metrics` starts like this.
    pub fn metric(&self, start: &str) -> f64 {
        let metrics = self.get("/metrics");
        metrics
            .lines()
            .filter(|line| line.starts_with(start))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }
}

pub fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

/// Waits for something to come true. The limit only keeps a broken test from hanging.
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let begun = Instant::now();
    while !holds() {
        assert!(begun.elapsed() < Duration::from_secs(120), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
