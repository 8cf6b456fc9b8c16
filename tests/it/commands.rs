//! The command line as a new user meets it: what it takes, and what it says when it cannot.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::server::free_address;
use crate::support::{Ended, conatus, run};

fn inside(folder: &TempDir, arguments: &str) -> Ended {
    run(conatus().current_dir(folder).args(arguments.split(' ')))
}

/// A folder with `a.asl`, and `a.toml` that runs it with these further sections.
fn deployment(program: &str, sections: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let agents = "[[agents]]\nname = 'controller'\nprogram = 'a.asl'\n";
    fs::write(folder.path().join("a.toml"), format!("{agents}{sections}")).unwrap();
    fs::write(folder.path().join("a.asl"), program).unwrap();
    folder
}

#[test]
fn tests_have_the_world_of_a_deployment_and_miss_it_in_a_program() {
    let folder = deployment(
        "+!rest(yes) <- operate([0]). -!rest(no).
         @[test] +!rests <- !rest(Done); !assert_equals(yes, Done).",
        "[battery]\nmodules = 1\nrequests_per_second = 0",
    );
    assert!(inside(&folder, "test a.toml").stdout.ends_with("1 passed, 0 failed\n"));
    let alone = inside(&folder, "test a.asl");
    assert_eq!(alone.status, Some(1));
    assert!(alone.stdout.contains("the action operate/1 needs a world"), "{}", alone.stdout);
}

#[test]
fn tests_refuse_real_devices_and_name_a_link_that_is_down() {
    let address = free_address();
    let site = format!(
        "[site]\nmeter.address = '{address}'\nbatteries = [{{ address = '{address}', unit = 2 }}]"
    );
    let link = format!("[link]\naddress = '{address}'");
    for (world, complaint) in [(site, "real devices".into()), (link, format!("{address} is down"))]
    {
        let ended = inside(&deployment("@[test] +!t.", &world), "test a.toml --deadline 1");
        assert!(ended.status == Some(1) && ended.stdout.contains(&complaint), "{}", ended.stdout);
    }
}

#[test]
fn a_service_prints_its_rules_as_it_stops_and_its_file_finds_its_state() {
    let folder = deployment(
        "!go. +!go <- for (.range(_, 1, 20)) { !try }; +done; .stopMAS.
         @try[learn] +!try : .member(X, [1, 2]) <- X = 2.",
        "[service]\nlisten = 'localhost:0'",
    );
    let ended = inside(&folder, "run a.toml --rules");
    assert!(ended.stdout.contains("[controller] try "), "{}{}", ended.stdout, ended.stderr);
    assert!(inside(&folder, "export a.toml").stdout.contains("done"));
}

#[test]
fn what_cannot_work_is_refused_with_the_reason() {
    let folder = deployment("", &format!("[link]\naddress = '{}'", free_address()));
    for (arguments, status, reason) in [
        ("run a.asl --link 127.0.0.1:1", 1, "--link is for a deployment"),
        ("run a.asl --listen localhost:0", 1, "--listen is for a deployment"),
        ("run a.toml --listen 9470", 2, "as in 127.0.0.1:9470"),
        ("world a.toml", 1, "is another program"),
        ("run a.asl", 0, "has no initial goal"),
    ] {
        let ended = inside(&folder, arguments);
        assert_eq!(ended.status, Some(status), "{arguments}");
        assert!(ended.stderr.contains(reason), "{arguments}: {}", ended.stderr);
    }
}

#[test]
fn a_goal_with_no_plan_is_named() {
    let folder = deployment("@[test] +!t <- !pik(1).", "");
    assert!(inside(&folder, "test a.asl").stdout.contains("no plan for the goal pik/1"));
}

#[tokio::test]
async fn the_library_serves_a_deployment_with_its_own_actions_from_within_an_executor() {
    let folder =
        deployment("!go. +!go <- status(N); .stopMAS(0, N).", "[service]\nlisten = 'localhost:0'");
    let builder = conatus::Runtime::builder().action("status", || 7);
    assert_eq!(builder.serve(folder.path().join("a.toml")).unwrap(), 7);
}

#[test]
#[ignore = "needs bash"]
fn bash_completes_commands_options_and_names() {
    let script = run(conatus().args(["completions", "bash"])).stdout;
    for (words, expected) in
        [("sch", "schema"), ("run --policy pa", "paper"), ("init sta", "starter")]
    {
        let complete = format!(
            "COMP_WORDS=(conatus {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _conatus conatus ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        let ended = run(Command::new("bash").arg("-c").arg(format!("{script}\n{complete}")));
        assert_eq!(ended.stdout.trim(), expected, "{}", ended.stderr);
    }
}

#[test]
fn a_misspelt_annotation_and_a_renamed_agent_do_not_pass_unnoticed() {
    let program = "!go. +!go <- +done; .stopMAS. @[test] +!a. @[tset] +!b <- .fail.";
    let folder = deployment(program, "[service]\nlisten = 'localhost:0'");
    assert!(inside(&folder, "test a.asl").stderr.contains("tset"));
    let first = inside(&folder, "run a.toml").stderr;
    assert!(first.contains("tset") && !first.contains("this deployment lacks"), "{first}");
    assert!(!inside(&folder, "run a.toml").stderr.contains("this deployment lacks"));

    let file = folder.path().join("a.toml");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("controller", "other")).unwrap();
    let renamed = inside(&folder, "run a.toml").stderr;
    assert!(renamed.contains("\"controller\", which this deployment lacks"), "{renamed}");
}
