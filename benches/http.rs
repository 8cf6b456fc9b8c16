//! The service over loopback: waiting goals, durable writes, and a scrape with 100,000 agents.
//!
//! `cargo bench --bench http [-- goals|learning|writes|scrape]`. Each client has one connection, and
//! sends its next request when the last is answered. The clients share one thread.

mod support;

use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use self::support::{Service, scratch};

const WARM_UP: Duration = Duration::from_secs(1);
const MEASURED: Duration = Duration::from_secs(5);
/// Linux counts CPU time in hundredths of a second.
const TICK_MICROSECONDS: f64 = 10_000.0;

const PROGRAM: &str = "
    price(3). supplier(a). supplier(b). supplier(c).
    +!quote(Count, Total) : price(Price) <- Total = Count * Price.
    +stock(_, _).";
const LEARNING_PLAN: &str = "@order[learn] +!order(Load) : supplier(S) <- S == b.";

impl Service {
    /// User and system time, where `/proc` tells it.
    fn cpu_microseconds(&self) -> f64 {
        let ticks =
            |stat: String| stat.split(' ').skip(13).take(2).flat_map(str::parse::<f64>).sum();
        let id = self.process.as_ref().map_or(0, std::process::Child::id);
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat"));
        stat.map_or(f64::NAN, ticks) * TICK_MICROSECONDS
    }

    /// Keeps so many clients busy for a time, and gives how long each request took.
    async fn load(&self, clients: u64, time: Duration, job: &Job, first: u64) -> Vec<Duration> {
        let end = Instant::now() + time;
        let client = async |client: u64| {
            let stream = TcpStream::connect(&self.address).await.unwrap();
            stream.set_nodelay(true).unwrap();
            let (mut stream, mut times) = (tokio::io::BufReader::new(stream), Vec::new());
            while Instant::now() < end {
                let request = (job.request)(first + times.len() as u64 * clients + client);
                let start = Instant::now();
                let answer = exchange(&mut stream, &request).await;
                times.push(start.elapsed());
                assert!(answer.contains(job.expected), "{answer}");
            }
            times
        };
        let all: futures_util::stream::FuturesUnordered<_> = (0..clients).map(client).collect();
        futures_util::StreamExt::concat(all).await
    }

    async fn measure(&self, name: &str, clients: u64, job: Job) {
        self.load(clients, WARM_UP, &job, 1 << 40).await;
        let (cpu, start) = (self.cpu_microseconds(), Instant::now());
        let mut times = self.load(clients, MEASURED, &job, 0).await;
        let (cpu, count) = (self.cpu_microseconds() - cpu, times.len() as f64);
        let rate = count / start.elapsed().as_secs_f64();
        times.sort_unstable();
        let [median, p99, worst] = [0.5, 0.99, 1.0]
            .map(|share| times[((count - 1.0) * share) as usize].as_secs_f64() * 1e3);
        let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
        println!(
            "{name:<30} {clients:>3} clients {rate:>7.0}/s  p50 {median:.2} ms  p99 {p99:.2} ms  \
             max {worst:.1} ms  server CPU {:.1} µs each  load {}",
            cpu / count,
            load.split(' ').next().unwrap_or_default(),
        );
    }
}

struct Job {
    /// The request with this number.
    request: fn(u64) -> String,
    /// What each answer must hold.
    expected: &'static str,
}

fn post(path: &str, field: &str, text: String) -> String {
    let body = format!(r#"{{"{field}":"{text}"}}"#);
    format!(
        "POST /v1/agents/{path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

async fn exchange(stream: &mut tokio::io::BufReader<TcpStream>, request: &str) -> String {
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut head = String::with_capacity(256);
    while !head.ends_with("\r\n\r\n") {
        assert!(stream.read_line(&mut head).await.unwrap() > 0, "the connection was closed");
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.expect("an answer has a length")];
    stream.read_exact(&mut body).await.unwrap();
    let body = String::from_utf8(body).unwrap();
    assert!(head.starts_with("HTTP/1.1 200"), "{head}{body}");
    body
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let wanted = |name: &str| only.as_ref().is_none_or(|only| only == name);
    let folders: [_; 4] = std::array::from_fn(|_| scratch());
    let start = |index: usize, program: &str, settings| {
        Service::start(folders[index].path(), program, settings)
    };
    let goals = |request| Job { request, expected: "achieved" };
    if wanted("goals") {
        let job = goals(|number| post("shop/goals", "goal", format!("quote({number}, Total)")));
        start(0, PROGRAM, "").measure("waiting goals", 32, job).await;
    }
    if wanted("learning") {
        let job = goals(|number| post("shop/goals", "goal", format!("order({})", number % 10)));
        let service = start(1, &format!("{PROGRAM} {LEARNING_PLAN}"), "");
        service.measure("waiting goals that learn", 32, job).await;
    }
    if wanted("writes") {
        let request = |number| post("shop/beliefs", "belief", format!("stock({number}, 3)"));
        let job = Job { request, expected: "stock" };
        start(2, PROGRAM, "").measure("durable writes", 64, job).await;
    }
    if wanted("scrape") {
        let service = start(3, &format!("{PROGRAM} !quote(1, _)."), "count = 100_000");
        let job = goals(|number| {
            post(&format!("shop{}/goals", number % 100_000 + 1), "goal", "quote(2, Total)".into())
        });
        service.measure("goals over 100,000 agents", 32, job).await;
        let request = |_| "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n".into();
        let job = Job { request, expected: "conatus_goals_total" };
        service.measure("scrapes with 100,000 agents", 1, job).await;
    }
}
