//! The processes that a soak starts. Each listens on loopback, and is ended when it is dropped.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rand::TryRng;
use serde_json::{Value, json};
use tempfile::TempDir;
use ureq::http::Request;

use super::scrape::Scrape;
use crate::Error;

/// How long a start or an answer may take, on however busy a machine.
const DEADLINE: Duration = Duration::from_secs(60);
const POLL_PERIOD: Duration = Duration::from_millis(20);
const SCRAPE_INTERVAL: &str = "250ms";

fn cannot(what: &str) -> impl Fn(io::Error) -> Error {
    move |error| Error::Start(format!("{what}: {error}"))
}

fn free_address() -> Result<SocketAddr, Error> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    listener.and_then(|it| it.local_addr()).map_err(cannot("no port is free"))
}

fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + DEADLINE;
    while Instant::now() < deadline {
        if let Some(found) = look() {
            return Some(found);
        }
        std::thread::sleep(POLL_PERIOD);
    }
    None
}

/// A child, with the file that it logs to.
pub struct Service {
    child: Child,
    log: PathBuf,
}

impl Service {
    fn spawn(command: &mut Command, log: PathBuf) -> io::Result<Self> {
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
        // Ctrl-C is for the soak, which still has checks to make.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        Ok(Self { child: command.spawn()?, log })
    }

    /// Waits until its log shows that the port is its own, so that no request goes to a stranger.
    fn wait_for_log(mut self, words: &str) -> Result<Self, Error> {
        let started = eventually(|| match self.child.try_wait() {
            _ if fs::read_to_string(&self.log).is_ok_and(|log| log.contains(words)) => Some(true),
            Ok(None) => None,
            _ => Some(false),
        });
        if started == Some(true) { Ok(self) } else { Err(Error::Start(self.log_tail())) }
    }

    pub fn log_tail(&self) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let error = log.lines().rfind(|line| line.to_ascii_lowercase().contains("error"));
        error.or(log.lines().last()).unwrap_or("it logged nothing").to_owned()
    }

    pub fn kill(&mut self) -> Result<(), Error> {
        self.child.kill().and_then(|()| self.child.wait()).map(drop).map_err(cannot("kill -9"))
    }

    pub fn freeze(&mut self, time: Duration) -> Result<(), Error> {
        self.signal("-STOP")?;
        std::thread::sleep(time);
        self.signal("-CONT")
    }

    /// Its id cannot pass to another process until it has been waited for.
    fn signal(&self, signal: &str) -> Result<(), Error> {
        let status = Command::new("kill").arg(signal).arg(self.child.id().to_string()).status();
        let worked = status.map_err(cannot("the `kill` command"))?.success();
        worked.then_some(()).ok_or_else(|| Error::Start(format!("`kill {signal}` failed")))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        drop(self.kill());
    }
}

/// All that stays the same from one run of the service to the next.
pub struct Harness {
    program: PathBuf,
    file: PathBuf,
    folder: TempDir,
    address: SocketAddr,
    /// It takes the place of any token that the deployment has.
    token: String,
    http: ureq::Agent,
}

impl Harness {
    pub fn new(program: &Path, file: &Path) -> Result<Self, Error> {
        let folder = TempDir::with_prefix("conatus-soak-").map_err(cannot("a temporary folder"))?;
        let secret =
            || rand::rngs::SysRng.try_next_u64().map_err(|it| Error::Start(it.to_string()));
        let http = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(DEADLINE));
        Ok(Self {
            program: program.into(),
            file: file.into(),
            folder,
            address: free_address()?,
            token: format!("{:016x}{:016x}", secret()?, secret()?),
            http: http.build().into(),
        })
    }

    pub fn serve(&self, seed: u64) -> Result<Service, Error> {
        let mut command = Command::new(&self.program);
        command.env_clear().env("CONATUS_TOKEN", &self.token).arg("run").arg(&self.file);
        command.arg("--data").arg(self.folder.path().join("data"));
        command.args(["--listen", &self.address.to_string(), "--seed", &seed.to_string()]);
        let service = Service::spawn(&mut command, self.folder.path().join("service.log"));
        service.map_err(cannot("the service"))?.wait_for_log("listening on")
    }

    /// Starts Prometheus, if it is installed, and waits for its first scrape.
    pub fn watch(&self) -> Result<Option<Prometheus>, Error> {
        let (folder, address) = (self.folder.path(), free_address()?);
        let job = json!({
            "job_name": "conatus",
            "scrape_interval": SCRAPE_INTERVAL,
            "authorization": { "credentials": self.token },
            "static_configs": [{ "targets": [self.address] }],
        });
        fs::write(folder.join("prometheus.yml"), json!({ "scrape_configs": [job] }).to_string())
            .map_err(cannot("Prometheus's settings"))?;
        let mut command = Command::new("prometheus");
        command
            .current_dir(folder)
            .args(["--config.file=prometheus.yml", "--storage.tsdb.path=series"]);
        command.arg(format!("--web.listen-address={address}"));
        let service = match Service::spawn(&mut command, folder.join("prometheus.log")) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            spawned => spawned.map_err(cannot("Prometheus"))?.wait_for_log("Server is ready")?,
        };
        let prometheus = Prometheus { _service: service, address, http: self.http.clone() };
        prometheus.await_scrape().ok_or(Error::Start("Prometheus cannot scrape it".into()))?;
        Ok(Some(prometheus))
    }

    /// The status and the body of the answer, if there is one.
    pub fn call(
        &self,
        method: &str,
        path: &str,
        key: Option<&str>,
        body: &str,
    ) -> Option<(u16, String)> {
        let request = Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.address))
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", "application/json");
        let request = key.into_iter().fold(request, |it, key| it.header("idempotency-key", key));
        let mut answer = self.http.run(request.body(body).ok()?).ok()?;
        Some((answer.status().as_u16(), answer.body_mut().with_config().read_to_string().ok()?))
    }

    /// Tries until there is an answer that is not a passing refusal.
    pub fn get(&self, path: &str) -> Option<(u16, String)> {
        eventually(|| self.call("GET", path, None, "").filter(|(status, _)| *status < 429))
    }

    pub fn scrape(&self) -> Scrape {
        Scrape(self.call("GET", "/metrics", None, "").unwrap_or_default().1)
    }

    pub fn becomes_healthy(&self) -> bool {
        ["/healthz", "/readyz"].iter().all(|path| matches!(self.get(path), Some((200, _))))
    }
}

pub struct Prometheus {
    _service: Service,
    address: SocketAddr,
    http: ureq::Agent,
}

impl Prometheus {
    /// Waits for one more scrape to succeed, and gives how many have.
    pub fn await_scrape(&self) -> Option<u64> {
        let before = self.scrapes();
        eventually(|| self.scrapes().filter(|&now| now > before.unwrap_or_default()))
    }

    fn scrapes(&self) -> Option<u64> {
        let request = self.http.get(format!("http://{}/api/v1/query", self.address));
        let answer = request.query("query", "sum_over_time(up[1y])").call().ok()?;
        let answer: Value = serde_json::from_reader(answer.into_body().into_reader()).ok()?;
        answer["data"]["result"][0]["value"][1].as_str()?.parse().ok()
    }
}
