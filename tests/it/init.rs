//! `conatus init` writes deployments that work away from the checkout.

use std::fs;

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
fn the_starter_passes_its_own_test() {
    let ended = run(conatus().args(["test", "deployments/starter.asl"]));
    assert!(ended.stdout.ends_with("1 passed, 0 failed\n"), "{}{}", ended.stdout, ended.stderr);
}
