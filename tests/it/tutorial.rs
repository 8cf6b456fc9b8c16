//! `docs/tutorial.md` is true: its listings are the example's files, and its commands print what it shows.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use regex_lite::Regex;

use crate::server::free_address;
use crate::support::project;

const EXAMPLE: &str = "examples/picker";
/// Printed before each command, to tell their outputs apart.
const SEPARATOR: &str = "<next command>";

/// The text of the page's fenced blocks: either the `console` ones, or all the others.
fn blocks(console: bool) -> Vec<String> {
    let page = fs::read_to_string(project("docs/tutorial.md")).unwrap();
    let blocks = page.split("```").skip(1).step_by(2).map(|it| it.split_once('\n').unwrap());
    let chosen = blocks.filter(|(language, _)| (*language == "console") == console);
    chosen.map(|(_, text)| text.to_owned()).collect()
}

fn files() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = fs::read_dir(project(EXAMPLE)).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| path.is_file());
    files.map(|path| (path.file_name().unwrap().into(), fs::read_to_string(&path).unwrap()))
}

/// `…` stands for any text. Slips depend on the learner's luck, so up to twice as many, and four, will do.
fn fits(shown: &str, printed: &str) -> bool {
    let slips = Regex::new(r"(\d+) slips").unwrap();
    let count = |text: &str| slips.captures(text).map_or(0, |it| it[1].parse::<u32>().unwrap());
    let pattern = regex_lite::escape(&slips.replace(shown.trim(), "… slips")).replace('…', ".*");
    Regex::new(&format!("^{pattern}$")).unwrap().is_match(printed.trim())
        && count(printed) <= 2 * count(shown) + 4
}

/// Runs a script in one shell, which stops at the first failure and then ends its jobs.
fn shell(folder: &Path, script: &str) -> String {
    let binaries = Path::new(env!("CARGO_BIN_EXE_conatus")).parent().unwrap();
    let script = format!("set -eo pipefail; trap 'kill $(jobs -p) 2>&- || :' EXIT\n{script}");
    let (mut command, output) = (Command::new("timeout"), folder.join("output"));
    command.args(["600", "bash", "-c", &script]).current_dir(folder);
    command.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
    // Some build scripts would run again if they saw what Cargo has told this test.
    for (name, _) in std::env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    let status = command.stdout(File::create(&output).unwrap()).status().unwrap();
    let printed = fs::read_to_string(output).unwrap();
    assert!(status.success(), "{status}, after:\n{printed}");
    printed
}

#[test]
fn its_listings_are_in_the_examples_files() {
    let listings = blocks(false);
    assert!(listings.len() >= 4);
    for listing in listings {
        assert!(files().any(|(_, text)| text.contains(&listing)), "in no file:\n{listing}");
    }
}

#[test]
#[ignore = "needs python3, curl, jq and cargo"]
fn its_commands_print_what_it_shows() {
    let ports = [(); 2].map(|()| free_address().rsplit(':').next().unwrap().to_owned());
    let usual_ports = Regex::new("947([01])").unwrap();
    let on_free_ports = |text: &str| {
        let free = |found: &regex_lite::Captures| ports[usize::from(&found[1] == "1")].clone();
        usual_ports.replace_all(text, free).into_owned()
    };
    // Within the checkout, so that Cargo finds the project.
    fs::create_dir_all(project("target")).unwrap();
    let folder = tempfile::tempdir_in(project("target")).unwrap();
    fs::create_dir_all(folder.path().join(EXAMPLE)).unwrap();
    for (name, text) in files() {
        fs::write(folder.path().join(EXAMPLE).join(name), on_free_ports(&text)).unwrap();
    }

    let session = format!("\n{}", on_free_ports(&blocks(true).concat()));
    let steps = session.split("\n$ ").skip(1).map(|it| it.split_once('\n').unwrap_or((it, "")));
    let steps: Vec<(&str, &str)> = steps.collect();
    let script = steps.iter().map(|(command, _)| format!("echo '{SEPARATOR}'\n{command}\n"));
    let printed = shell(folder.path(), &script.collect::<String>());
    let outputs: Vec<&str> = printed.split(SEPARATOR).skip(1).collect();
    assert!(steps.len() > 20 && outputs.len() == steps.len());
    for ((command, shown), printed) in steps.into_iter().zip(outputs) {
        println!("$ {command}{printed}");
        assert!(fits(shown, printed), "the page shows:\n{shown}");
    }
}
