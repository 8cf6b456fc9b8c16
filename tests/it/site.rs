//! The site as its users meet it: deployments, replays, the API and the experiments.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::experiments::rows;
use crate::server::{Service, eventually};
use crate::support::{conatus, project, run};

const REPLAY: &str = "experiment = { title = 'Replay', seeds = 1, variants = [{ name = 'run' }] }";

fn controller() -> String {
    fs::read_to_string(project("deployments/site.asl")).unwrap()
}

fn learner() -> String {
    fs::read_to_string(project("deployments/site-learning.asl")).unwrap()
}

/// The learning controller, less the plan that spares it from choosing on a quiet site.
fn always_choosing() -> String {
    assert!(learner().contains(": erratic(0)"));
    learner().replace(": erratic(0)", ": false")
}

/// A folder with `site.toml`, whose first line names the program, and that file.
pub fn deployment(program: &str, rest: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("site.toml");
    fs::write(folder.path().join("site.asl"), program).unwrap();
    fs::write(&file, format!("agents = [{{ name = 'controller', program = 'site.asl' }}]\n{rest}"))
        .unwrap();
    (folder, file)
}

/// What an experiment wrote.
struct Report(TempDir);

impl Report {
    fn of(file: &Path, arguments: &[&str]) -> Self {
        let out = tempfile::tempdir().unwrap();
        let ended =
            run(conatus().arg("experiment").arg(file).arg("--out").arg(out.path()).args(arguments));
        assert_eq!(ended.status, Some(0), "{}", ended.stderr);
        Self(out)
    }

    fn of_replay(program: &str, site: &str) -> Self {
        Self::of(&deployment(program, &format!("{REPLAY}\n{site}")).1, &[])
    }

    fn mean(&self, variant: &str, metric: &str) -> f64 {
        rows(&self.0.path().join("summary.csv"), &format!("{variant},{metric},"))[0][0]
    }

    /// The paragraphs of the page that start like this.
    fn paragraphs(&self, start: &str) -> Vec<String> {
        let page = fs::read_to_string(self.0.path().join("report.html")).unwrap();
        let texts = page.split("<p>").filter_map(|rest| Some(rest.split_once("</p>")?.0));
        texts.filter(|text| text.starts_with(start)).map(String::from).collect()
    }
}

#[test]
fn no_field_fault_breaks_an_invariant() {
    let shipped =
        fs::read_to_string(project("deployments/experiments/site-field-faults.toml")).unwrap();
    let design = shipped.split("[[agents]]").next().unwrap();
    let names: Vec<_> =
        design.split("name = \"").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    assert_eq!(names.len(), 13);
    let breaches = |program: &str, strategy: &str| {
        let (_folder, file) =
            deployment(program, &format!("site.strategy = '{strategy}'\n{design}"));
        let report = Report::of(&file, &["--seeds", "1"]);
        let broken = names.iter().filter(|name| report.mean(name, "violations") > 0.0);
        broken.map(|name| report.paragraphs(&format!("{name}:"))).collect::<Vec<_>>()
    };
    for (program, strategy) in [
        (controller(), "agent"),
        (learner(), "agent"),
        (always_choosing(), "agent"),
        (controller(), "baseline"),
    ] {
        assert_eq!(breaches(&program, strategy), [[""]; 0], "{strategy}");
    }
    assert_eq!(breaches("+!serve(_, _).", "agent").len(), 13, "doing nothing should not pass");
}

#[test]
fn the_learner_finds_when_modules_fail_and_beats_random_picks() {
    let site = "site.mode.target.grid_w = 14_000\n[site.simulation]\ndays = 60\nmodules = 6\n\
        faults = [{ modules = [2, 3], fault.daily = { from_hour = 17, to_hour = 22, fraction = 0 } }]";
    let [learnt, blind] = ["adaptive", "random"].map(|policy| {
        Report::of_replay(&learner(), &format!("learning.policy = '{policy}'\n{site}"))
    });
    let rules = learnt.paragraphs("module fails");
    let faulty = |rule: &String| ["-002\"", "-003\""].iter().any(|serial| rule.contains(serial));
    assert!(rules.iter().any(|rule| faulty(rule) && rule.contains("Hour")), "{rules:#?}");
    assert!(learnt.mean("run", "unserved_kwh") < 0.7 * blind.mean("run", "unserved_kwh"));
}

#[test]
fn lost_links_stale_readings_and_refusals_teach_nothing() {
    let outages: String = (1..200)
        .map(|turn| {
            let fault = ["link_down", "maintenance", "lost_commands", "meter_down"][turn % 4];
            format!(
                "{{ at_s = {}, for_s = 2000, modules = [{}], fault = '{fault}' }},\n",
                turn * 8_500,
                turn % 5
            )
        })
        .collect();
    let site = format!(
        "site.limits.import_w = 0\nsite.mode.target.grid_w = 15_000\n[site.simulation]\ndays = 20\nfaults = [{outages}]"
    );
    let report = Report::of_replay(&always_choosing(), &site);
    let rules = report.paragraphs("module ");
    let spotless = |rule: &String| {
        let counts = rule.rsplit_once('(').unwrap().1.split([' ', ',']).collect::<Vec<_>>();
        rule.starts_with("module works") && counts[0] == counts[2]
    };
    assert!(!rules.is_empty() && rules.iter().all(spotless), "{rules:#?}");
}

#[test]
fn a_greedy_program_does_not_get_past_the_guard() {
    let greedy = "+!serve(_, _) <- modules(All); for (.member(module(Serial, _, _, _, _), All)) { assign(Serial, 1e12) }.";
    let site = "site.mode.target.grid_w = 1e6\nsite.simulation.days = 1\n";
    let peak_kw = |limits| {
        Report::of_replay(greedy, &format!("{site}{limits}")).mean("run", "peak_import_kw")
    };
    assert!(peak_kw("") > 90.0);
    assert!((69.0..70.5).contains(&peak_kw("site.limits.import_w = 70_000")));
}

#[test]
fn a_dead_module_is_found_with_only_a_total_meter() {
    let site = "[site.simulation]\ndays = 20\nmodules = 5\nmetering = 'total_only'\nfaults = [{ modules = [1], fault = 'dead' }]";
    let report = Report::of_replay(&controller(), site);
    assert!(report.mean("run", "unserved_kwh") < 0.02 * report.mean("run", "delivered_kwh"));
}

#[test]
fn an_export_is_replayed_and_its_gaps_are_not_zero() {
    let site = "[site.simulation.export]\nfile = 'load.csv'\ntime = 'When'\nload = 'Use'\nunit = 'kW'\nzone = 'Europe/Zurich'";
    let (folder, file) = deployment(&controller(), &format!("{REPLAY}\n{site}"));
    let export =
        "When,Use\n01/02/2024 10:00,8\n01/02/2024 11:00,\n01/02/2024 12:00,4\n01/02/2024 13:00,2\n";
    fs::write(folder.path().join("load.csv"), export).unwrap();
    let ambiguous = run(conatus().arg("check").arg(&file));
    assert!(
        ambiguous.status == Some(1) && ambiguous.stderr.contains("day-first"),
        "{}",
        ambiguous.stderr
    );

    fs::write(&file, fs::read_to_string(&file).unwrap() + "\ndates = 'day-first'").unwrap();
    let report = Report::of(&file, &[]);
    let figures = ["requested_kwh", "hours_without_data", "peak_import_without_battery_kw"];
    assert_eq!(figures.map(|metric| report.mean("run", metric)), [14.0, 1.0, 8.0]);
    assert!((13.9..=14.0).contains(&report.mean("run", "delivered_kwh")));
    assert!(report.mean("run", "peak_import_kw") < 0.1);
}

#[test]
fn a_wrong_setting_is_reported_at_its_line() {
    for (setting, message) in [
        ("limits.revert_s = 0", "`revert_s`: 0 is out of range"),
        ("limits.charge.high = 7", "`charge.high`: 7 is out of range"),
        ("baseline.fall = 2", "`fall`: 2 is out of range"),
        ("strategy = 'baselin'", "baseline"),
        ("cycle_s = nan", "out of range"),
        (
            "mode.peak_shaving = { above_w = 1, recharge_below_w = 2 }",
            "`recharge_below_w`: 2 is out of range",
        ),
        ("simulation.modules = 201", "`modules`: 201 is out of range"),
        ("simulation.faults = [{ modules = [20], fault = 'dead' }]", "from 0 to 19"),
        ("simulation.scenario = 'flood'", "cross-charge"),
        ("batteries = [{ address = '127.0.0.1:502' }]", "[site.meter]"),
        ("meter = { address = 'nowhere' }", "host and port"),
    ] {
        let (_folder, file) =
            deployment(&controller(), &format!("[site]\ncontroller = 'controller'\n{setting}"));
        let ended = run(conatus().arg("check").arg(file));
        assert_eq!(ended.status, Some(1), "{setting}");
        assert!(
            ended.stderr.contains(message) && ended.stderr.contains("site.toml:4:"),
            "{}",
            ended.stderr
        );
    }
}

/// If this fails, a type that the site stores has changed, which needs a new format.
#[test]
fn a_site_that_was_stored_in_format_1_resumes() {
    let site = "site.simulation = { modules = 1, capacity_wh = 10000, speed = 900 }";
    let (folder, file) = deployment(&controller(), site);
    let export = fs::read_to_string(project("tests/fixtures/format-1-site.json")).unwrap();
    conatus::Store::open(folder.path().join("data")).unwrap().import(&export).unwrap();
    let service = Service::start(folder.path(), &file, &["--data", "data"]);
    assert!(service.get("/v1/world").contains("SIM-F1CE-000"));
}

#[test]
fn the_api_sets_a_target_and_injects_faults() {
    let site = "[site]\ncycle_s = 5\nsimulation = { modules = 4, capacity_wh = 1e7, speed = 500 }";
    let (folder, file) = deployment(&controller(), site);
    let service = Service::start(folder.path(), &file, &[]);
    let post = |path: &str, body: Value| {
        let request = ureq::post(format!("http://{}/v1/{path}", service.address))
            .content_type("application/json");
        request.send(body.to_string()).unwrap().into_body().read_to_string().unwrap()
    };
    let target = |watts: &str| {
        post("agents/controller/goals", json!({ "goal": format!("target({watts})") }))
    };
    let holds = |grid_w: f64| (service.metric("conatus_site_grid_watts") - grid_w).abs() < 5_000.0;
    assert!(target("high").contains("failed") && target("1e99").contains("failed"));
    assert!(target("-500000").contains("achieved"));
    eventually("the grid is at its target", || holds(-500_000.0));

    post("world/changes", json!({ "modules": [2], "fault": "dead" }));
    let distrusted = || service.metric("conatus_site_module_distrusted{module=\"2\"}") == 1.0;
    eventually("the others cover for the dead module", || distrusted() && holds(-500_000.0));
    post("world/changes", json!({ "modules": [2], "fault": "replace" }));
    eventually("its replacement starts fresh", || !distrusted());

    post("world/changes", json!({ "fault": "meter_down" }));
    eventually("the safe state", || {
        service.metric("conatus_site_meter_reading_age_seconds") > 60.0
    });
    assert_eq!(service.metric("conatus_site_safe_state"), 1.0);
    assert_eq!(service.metric("conatus_site_commanded_watts"), 0.0);
    assert!(service.metric("conatus_site_requested_watts").is_nan());
}

#[test]
#[ignore = "runs four experiments, which takes a minute"]
fn the_default_controller_leaves_the_least_unserved() {
    for name in ["site", "site-total-only", "site-healthy", "site-dead"] {
        let file = project(&format!("deployments/experiments/{name}.toml"));
        let report = Report::of(&file, &["--seeds", "3", "--only", "sharing,learning,baseline"]);
        let [sharing, learning, baseline] =
            ["sharing", "learning", "baseline"].map(|variant| report.mean(variant, "unserved_kwh"));
        assert!(sharing <= learning.min(baseline), "{name}: {sharing}, {learning}, {baseline}");
    }
}
