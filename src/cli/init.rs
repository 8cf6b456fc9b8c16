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
    "site.asl",
    "site.toml",
    "starter.asl",
    "starter.toml",
    "survival.toml",
];
static SURVIVAL_AGENTS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/deployments/survival");

#[derive(clap::Args)]
pub struct Options {
    /// The deployment. `starter` is one small agent with a test, to make your own from
    #[arg(value_parser = PossibleValuesParser::new(names()))]
    name: String,
    /// The folder, which is made if it is not there. No file in it is overwritten
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

fn names() -> impl Iterator<Item = &'static str> {
    SHIPPED.iter().filter_map(|(path, _)| path.strip_suffix(".toml"))
}

/// A deployment's files are those with its name, and those in the folder of its name.
fn files(name: &str) -> impl Iterator<Item = (PathBuf, &'static str)> {
    let agents = SURVIVAL_AGENTS
        .files()
        .filter_map(|file| Some((Path::new("survival").join(file.path()), file.contents_utf8()?)));
    let all = SHIPPED.iter().map(|&(path, text)| (PathBuf::from(path), text)).chain(agents);
    all.filter(move |(path, _)| path.with_extension("").starts_with(name))
}

impl Options {
    pub fn run(self) -> Exit {
        let schema = format!("{}.schema.json", self.name);
        // Editors with TOML support take the schema from this comment.
        let directive = format!("#:schema ./{schema}\n\n");
        let written = |(path, text): (PathBuf, &str)| {
            let head = if path.extension() == Some("toml".as_ref()) { &directive } else { "" };
            (self.folder.join(path), format!("{head}{text}"))
        };
        let mut files: Vec<_> = files(&self.name).map(written).collect();
        files.push((self.folder.join(schema), crate::lab::schema()));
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
        println!("start it with: conatus run {}.toml", self.folder.join(&self.name).display());
        Ok(ExitCode::SUCCESS)
    }
}
