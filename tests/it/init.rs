//! `conatus init` writes deployments that work away from the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::server::Service;
use crate::support::{conatus, project, run};

#[test]
fn every_shipped_deployment_is_written_whole_and_serves() {
    let files = fs::read_dir(project("deployments"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<String> =
        files.filter_map(|file| file.strip_suffix(".toml").map(String::from)).collect();
    assert!(names.len() >= 2);
    for name in names {
        let folder = tempfile::tempdir().unwrap();
        let inside = |arguments: &[&str]| run(conatus().current_dir(&folder).args(arguments));
        let file = format!("new/{name}.toml");
        assert_eq!(inside(&["init", &name, "new"]).status, Some(0));
        assert_eq!(inside(&["check", &file]).stderr, "");
        let read = |path: &str| fs::read_to_string(folder.path().join(path)).unwrap();
        let programs = fs::read_dir(project("deployments").join(&name)).into_iter().flatten();
        for program in programs.map(|entry| entry.unwrap().file_name()) {
            let written = folder.path().join("new").join(&name).join(program);
            assert!(written.exists(), "{written:?} is missing");
        }
        let text = read(&file);
        let schema = text.lines().next().unwrap().strip_prefix("#:schema ").unwrap();
        assert_eq!(read(&format!("new/{schema}")), inside(&["schema"]).stdout);
        assert_eq!(
            Service::start(folder.path(), file.as_ref(), &[]).get("/readyz").trim(),
            "ready"
        );

        fs::write(folder.path().join(&file), "edited").unwrap();
        assert_eq!(inside(&["init", &name, "new"]).status, Some(1));
        assert_eq!(fs::read_to_string(folder.path().join(&file)).unwrap(), "edited");
    }
}

#[test]
fn every_shipped_experiment_is_written_with_its_programs() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(run(conatus().args(["init", "experiments"]).arg(folder.path())).status, Some(0));
    let mut shipped = files_under(project("deployments/experiments"));
    shipped.retain(|file| file.extension().is_some_and(|it| it == "toml"));
    assert!(shipped.len() >= 6);
    for file in shipped {
        let file = folder.path().join("experiments").join(file.file_name().unwrap());
        let ended = run(conatus().arg("check").arg(&file));
        assert_eq!(ended.status, Some(0), "{}", ended.stderr);
        let text = fs::read_to_string(&file).unwrap();
        let schema = text.lines().next().unwrap().strip_prefix("#:schema ").unwrap();
        assert!(file.with_file_name(schema).exists());
    }
}

#[test]
fn the_starter_passes_its_own_test() {
    let ended = run(conatus().args(["test", "deployments/starter.asl"]));
    assert!(ended.stdout.ends_with("1 passed, 0 failed\n"), "{}{}", ended.stdout, ended.stderr);
}

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_under(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

#[test]
#[ignore = "needs cargo"]
fn the_crate_holds_all_that_the_build_reads_and_no_tests() {
    let mut cargo = Command::new(env!("CARGO"));
    let ended = run(cargo.args(["package", "--list", "--allow-dirty"]).current_dir(project("")));
    let packed: Vec<_> = ended.stdout.lines().map(|it| project(it).canonicalize().ok()).collect();
    let include = regex_lite::Regex::new(r#"include_(?:str|bytes)!\(\s*"([^"]+)""#).unwrap();
    let embedded_by = |source: &Path| -> Vec<PathBuf> {
        let text = fs::read_to_string(source).unwrap_or_default();
        include.captures_iter(&text).map(|it| source.with_file_name(&it[1])).collect()
    };
    let shipped = |file: &PathBuf| file.extension().is_some_and(|it| it == "asl" || it == "toml");
    let deployments = files_under(project("deployments")).into_iter().filter(shipped);
    for file in files_under(project("src")).into_iter().chain(deployments) {
        for needed in embedded_by(&file).into_iter().chain([file]) {
            let needed = Some(needed.canonicalize().unwrap());
            assert!(packed.contains(&needed), "{needed:?} is not packed\n{}", ended.stderr);
        }
    }
    let unwanted =
        |line: &&str| ["tests/", "benches/", ".ci/"].iter().any(|it| line.starts_with(it));
    assert_eq!(ended.stdout.lines().find(unwanted), None);
}
