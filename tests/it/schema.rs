//! The JSON Schema of deployment files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{Ended, conatus, project, run};

/// The keys under `path` that an editor would have nothing to say about.
fn undescribed(schema: &Value, path: &str) -> Vec<String> {
    let described =
        |it: &Value| it["description"].is_string() || it["anyOf"][0]["description"].is_string();
    let mut found = Vec::new();
    for (key, value) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{key}");
        // The one key of an enum's variant is described by the variant.
        let is_variant =
            value["type"] == "object" && schema["properties"].as_object().unwrap().len() == 1;
        found.extend((!described(value) && !is_variant).then(|| path.clone()));
        found.extend(undescribed(value, &path));
    }
    let choices = ["oneOf", "anyOf"].into_iter().filter_map(|it| schema[it].as_array()).flatten();
    found.extend(choices.chain(schema.get("items")).flat_map(|it| undescribed(it, path)));
    found
}

#[test]
fn every_key_is_described() {
    let schema: Value = serde_json::from_str(&run(conatus().arg("schema")).stdout).unwrap();
    assert_eq!(schema["properties"]["battery"]["properties"]["modules"]["default"], 5);
    assert_eq!(undescribed(&schema, ""), [""; 0]);
}

fn validate(folder: &Path, files: &[PathBuf]) -> Ended {
    let schema = folder.join("schema.json");
    fs::write(&schema, run(conatus().arg("schema")).stdout).unwrap();
    run(Command::new("check-jsonschema").arg("--schemafile").arg(schema).args(files))
}

#[test]
#[ignore = "needs check-jsonschema"]
fn every_shipped_file_is_valid() {
    let folders =
        ["deployments", "deployments/experiments", "examples/gymnasium", "examples/picker"];
    let paths = folders.iter().flat_map(|it| fs::read_dir(project(it)).unwrap());
    let paths = paths.map(|entry| entry.unwrap().path());
    let files: Vec<_> = paths.filter(|it| it.extension().is_some_and(|it| it == "toml")).collect();
    assert!(files.len() >= 15);
    let ended = validate(tempfile::tempdir().unwrap().path(), &files);
    assert_eq!(ended.status, Some(0), "{}{}", ended.stdout, ended.stderr);
}

#[test]
#[ignore = "needs check-jsonschema"]
fn a_misspelt_key_or_value_is_not() {
    let mistakes = [
        ("battery", "[battery]", "[batery]"),
        ("battery", "program =", "programme ="),
        ("battery", "\"dead\"", "\"daed\""),
        ("battery", "modules = 5", "modules = \"5\""),
        ("site", "above_c", "above"),
        ("experiments/deterioration", "seeds =", "seed ="),
        ("experiments/deterioration", "learning.policy", "learning.polcy"),
        ("experiments/survival", "agents.0.program", "agents.0.programme"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let write = |(index, (name, right, wrong)): (usize, &(&str, &str, &str))| {
        let text = fs::read_to_string(project(&format!("deployments/{name}.toml"))).unwrap();
        let file = folder.path().join(format!("{index}.toml"));
        fs::write(&file, text.replace(right, wrong)).unwrap();
        file
    };
    let files: Vec<_> = mistakes.iter().enumerate().map(write).collect();
    let report = validate(folder.path(), &files).stdout;
    for (file, mistake) in files.iter().zip(mistakes) {
        assert!(report.contains(&format!("{}::$", file.display())), "{mistake:?}: {report}");
    }
}
