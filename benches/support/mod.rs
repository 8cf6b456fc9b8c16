//! The real binary as a service on loopback, for the benchmarks that send it requests.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// Under `target`, because the system's temporary folder may be in memory.
pub fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// The binary, to be started in a folder.
pub fn conatus(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_conatus"));
    command.current_dir(folder);
    command
}

/// It is killed when dropped, unless its process has been taken.
pub struct Service {
    pub process: Option<Child>,
    pub address: String,
}

impl Service {
    /// Serves the agent `shop`, with more `settings` for it and its state in `folder/data`.
    pub fn start(folder: &Path, program: &str, settings: &str) -> Self {
        let deployment = format!("[[agents]]\nname = 'shop'\nprogram = 'shop.asl'\n{settings}");
        std::fs::write(folder.join("shop.toml"), deployment).unwrap();
        std::fs::write(folder.join("shop.asl"), program).unwrap();
        let mut command = conatus(folder);
        command.args(["run", "shop.toml", "--listen", "127.0.0.1:0", "--data", "data"]);
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let address = log.find_map(|line| {
            Some(line.split_once("listening on http://")?.1.split([' ', '"']).next()?.to_owned())
        });
        std::thread::spawn(move || log.count());
        Self { process: Some(process), address: address.expect("the service did not start") }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
