//! The shipped battery as a service, and a real Prometheus watching it.

use std::fs;
use std::io::Write;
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

#[test]
#[ignore = "needs prometheus and promtool"]
fn prometheus_sees_the_dip_and_the_recovery() {
    let (folder, address) = (tempfile::tempdir().unwrap(), free_address());
    let service = Service::start(folder.path(), &project("deployments/battery.toml"), &[]);
    let job = format!(
        "{{ job_name: conatus, scrape_interval: 500ms, static_configs: [{{ targets: ['{}'] }}] }}",
        service.address
    );
    fs::write(folder.path().join("prometheus.yml"), format!("scrape_configs: [{job}]")).unwrap();
    let mut prometheus = Command::new("prometheus");
    prometheus.current_dir(&folder).args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=series",
        "--web.listen-address",
        &address,
    ]);
    let _prometheus = Process(prometheus.stderr(Stdio::null()).spawn().unwrap());

    let holds = |query: &str| {
        let answer =
            ureq::get(format!("http://{address}/api/v1/query")).query("query", query).call();
        answer
            .is_ok_and(|answer| answer.into_body().read_to_string().unwrap().contains("\"value\""))
    };
    let success = format!("sum(rate({MET}[2s])) / sum(rate(conatus_goals_total[2s]))");
    eventually("it works", || holds(&format!("{success} > 0.95")));
    eventually("success dips", || holds(&format!("{success} < 0.2")));
    eventually("confidence falls", || holds("min(min_over_time(conatus_confidence[10s])) < 0.5"));
    eventually("success recovers", || holds(&format!("{success} > 0.95")));
    eventually("confidence rises", || holds("avg(conatus_confidence) > 0.7"));

    let mut promtool =
        Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    promtool.stdin.take().unwrap().write_all(service.get("/metrics").as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success());
}
