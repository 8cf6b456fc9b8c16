//! `conatus init`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anstream::println;
use clap::builder::PossibleValuesParser;
use include_dir::{Dir, include_dir};

use super::Exit;

macro_rules! embedded {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../../deployments/", $path)))),*] };
}

/// Each file's path and text. They are named one by one, so that what a user has put beside them,
/// such as the token for Compose, stays out of the binary.
const SHIPPED: &[(&str, &str)] = embedded![
    "battery.asl",
    "battery.toml",
    "site-learning.asl",
    "site.asl",
    "site.toml",
    "starter.asl",
    "starter.toml",
    "survival.toml",
];
static SURVIVAL_AGENTS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/deployments/survival");
static EXPERIMENTS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/deployments/experiments");

#[derive(clap::Args)]
pub struct Options {
    /// The deployment. `starter` is one small agent with a test, to make your own from.
    /// `experiments` is all the shipped experiments
    #[arg(value_parser = PossibleValuesParser::new(names()))]
    name: String,
    /// The folder, which is made if it is not there. No file in it is overwritten
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

fn names() -> impl Iterator<Item = &'static str> {
    SHIPPED.iter().filter_map(|(path, _)| path.strip_suffix(".toml")).chain(["experiments"])
}

/// A deployment's files are those with its name, and those in the folder of its name. The
/// experiments also need the programs that they compare.
fn files(name: &str) -> impl Iterator<Item = (PathBuf, &'static str)> {
    let folders = [("survival", &SURVIVAL_AGENTS), ("experiments", &EXPERIMENTS)];
    let in_folders = folders.into_iter().flat_map(|(name, folder)| {
        folder
            .files()
            .filter_map(move |it| Some((Path::new(name).join(it.path()), it.contents_utf8()?)))
    });
    let all = SHIPPED.iter().map(|&(path, text)| (PathBuf::from(path), text)).chain(in_folders);
    all.filter(move |(path, _)| {
        let is_compared = path.extension() == Some("asl".as_ref()) && path != "starter.asl";
        path.with_extension("").starts_with(name) || name == "experiments" && is_compared
    })
}

impl Options {
    pub fn run(self, catalog: &crate::WorldCatalog) -> Exit {
        let is_experiments = self.name == "experiments";
        let schema = format!("{}.schema.json", self.name);
        // Editors with TOML support take the schema from this comment.
        let directive =
            format!("#:schema {}/{schema}\n\n", if is_experiments { ".." } else { "." });
        let written = |(path, text): (PathBuf, &str)| {
            let head = if path.extension() == Some("toml".as_ref()) { &directive } else { "" };
            (self.folder.join(path), format!("{head}{text}"))
        };
        let mut files: Vec<_> = files(&self.name).map(written).collect();
        files.push((self.folder.join(schema), crate::lab::schema(catalog)));
        if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
            return Err(
                format!("{} is there already, so nothing was written", path.display()).into()
            );
        }
        for (path, contents) in files {
            let written = path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&path, contents));
            written.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
            println!("wrote {}", path.display());
        }
        let path = self.folder.join(&self.name);
        if is_experiments {
            let first = path.join("deterioration.toml");
            println!("run one with: conatus experiment {} --out report", quoted(&first));
        } else {
            println!("start it with: conatus run {}", quoted(&path.with_extension("toml")));
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// A path as it would be typed.
fn quoted(path: &std::path::Path) -> String {
    let path = path.display().to_string();
    if path.contains(' ') { format!("\"{path}\"") } else { path }
}
