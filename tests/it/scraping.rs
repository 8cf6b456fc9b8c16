//! The shipped battery as a service, and a real Prometheus watching it.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::server::{Process, Service, eventually, free_address};
use crate::support::{conatus, project, run};

const MET: &str = r#"conatus_goals_total{agent="controller",goal="respond",outcome="achieved"}"#;

#[test]
fn the_battery_serves_until_it_is_signalled() {
    let folder = tempfile::tempdir().unwrap();
    let mut service = Service::start(
        folder.path(),
        &project("deployments/battery.toml"),
        &["--log-format", "json"],
    );
    eventually("requests are met", || {
        service.metric(MET) > 20.0 && service.metric("conatus_tree_nodes") > 0.0
    });
    assert_eq!((service.get("/healthz").trim(), service.get("/readyz").trim()), ("ok", "ready"));
    assert!(service.metric("conatus_battery_module_operations_total") > 0.0);

    let other = tempfile::tempdir().unwrap();
    let second = run(conatus()
        .current_dir(&other)
        .arg("run")
        .arg(project("deployments/battery.toml"))
        .args(["--listen", &service.address]));
    assert!(
        second.status == Some(1) && second.stderr.contains("cannot listen on"),
        "{}",
        second.stderr
    );

    service.process.signal("-TERM");
    assert_eq!(service.process.0.wait().unwrap().code(), Some(0));
}

/// A Prometheus that scrapes one service twice a second.
struct Prometheus {
    _process: Process,
    address: String,
}

impl Prometheus {
    fn watching(service: &Service, folder: &Path) -> Self {
        let (address, target) = (free_address(), &service.address);
        let job = format!(
            "{{ job_name: conatus, scrape_interval: 500ms, static_configs: [{{ targets: ['{target}'] }}] }}"
        );
        fs::write(folder.join("prometheus.yml"), format!("scrape_configs: [{job}]")).unwrap();
        let mut command = Command::new("prometheus");
        command.current_dir(folder).args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=series",
            "--web.listen-address",
            &address,
        ]);
        Self { _process: Process(command.stderr(Stdio::null()).spawn().unwrap()), address }
    }

    /// Waits until a query has a result.
    fn finds(&self, query: &str) {
        eventually(query, || {
            let answer = ureq::get(format!("http://{}/api/v1/query", self.address))
                .query("query", query)
                .call();
            answer.is_ok_and(|answer| {
                answer.into_body().read_to_string().unwrap().contains("\"value\"")
            })
        });
    }
}

#[test]
#[ignore = "needs prometheus and promtool"]
fn prometheus_sees_the_dip_and_the_recovery_and_answers_the_dashboard() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(folder.path(), &project("deployments/battery.toml"), &[]);
    let prometheus = Prometheus::watching(&service, folder.path());

    let success = format!("sum(rate({MET}[2s])) / sum(rate(conatus_goals_total[2s]))");
    prometheus.finds(&format!("{success} > 0.95"));
    prometheus.finds(&format!("{success} < 0.2"));
    prometheus.finds("min(min_over_time(conatus_confidence[10s])) < 0.9");
    prometheus.finds(&format!("{success} > 0.95"));
    prometheus.finds("min(conatus_confidence) > 0.95");

    let dashboard: serde_json::Value = serde_json::from_str(
        &fs::read_to_string(project("deployments/grafana/conatus.json")).unwrap(),
    )
    .unwrap();
    let targets = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries: Vec<_> = targets
        .map(|target| {
            target["expr"]
                .as_str()
                .unwrap()
                .replace("$agent", ".*")
                .replace("$__rate_interval", "1m")
        })
        .collect();
    assert!(queries.len() > 10);
    queries.iter().for_each(|query| prometheus.finds(query));

    let mut promtool =
        Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    promtool.stdin.take().unwrap().write_all(service.get("/metrics").as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success());
}
