//! The independent SunSpec device in `tests/peers`, on loopback. The client's unit tests use it too.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

/// The models of a battery of today, with a meter.
pub const MODERN: &str = "1 701 702 704 713 802 203";

/// A child process that ends with the test.
struct Owned(Child);

impl Drop for Owned {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Peer {
    process: Owned,
    output: BufReader<ChildStdout>,
    pub port: u16,
}

impl Peer {
    pub fn start(arguments: &str) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers/sunspec_device.py");
        let mut python = Command::new("python3");
        python.arg(script).args(arguments.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = Owned(python.spawn().expect("python3 should be installed"));
        let mut output = BufReader::new(process.0.stdout.take().unwrap());
        let port =
            (&mut output).lines().next().expect("pymodbus and pysunspec2 should be installed");
        Self { process, output, port: port.unwrap().parse().unwrap() }
    }

    pub fn change(&mut self, changes: Value) -> Value {
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{changes}").unwrap();
        serde_json::from_str(&(&mut self.output).lines().next().unwrap().unwrap()).unwrap()
    }

    /// The raw values of its points, by names such as `124.ChaGriSet`.
    pub fn points(&mut self) -> Value {
        self.change(json!({}))["points"].take()
    }

    pub fn truth(&mut self, name: &str) -> f64 {
        self.change(json!({}))[name].as_f64().unwrap().round()
    }
}
