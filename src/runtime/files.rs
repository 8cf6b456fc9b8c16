//! Programs from disk.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Error;
use crate::agent::Program;
use crate::language::{Files, Source};

/// Room for a million beliefs.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// The files of Jason's test harness. What they define is in every program already.
const BUILT_IN: [&str; 2] = ["tester_agent.asl", "test_assert.asl"];

/// Reads a text file that a user wrote.
pub(crate) fn read_source(path: &Path) -> Result<Arc<Source>, Error> {
    let read = || {
        let text = io::read_to_string(std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1))?;
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(io::Error::other(format!(
                "it is larger than {} MiB",
                MAX_FILE_BYTES >> 20
            )));
        }
        Ok(Source::new(path.display().to_string(), &text))
    };
    read().map_err(|source| Error::Unreadable { path: path.to_owned(), source })
}

/// Finds an included file beside the one that includes it, or else in these folders.
#[derive(Debug)]
pub(super) struct Folders(pub Vec<PathBuf>);

impl Files for Folders {
    fn include(&self, path: &str, from: &Source) -> Result<Arc<Source>, String> {
        let beside = Path::new(&from.name).parent().unwrap_or(Path::new(""));
        let mut places = [beside]
            .into_iter()
            .chain(self.0.iter().map(PathBuf::as_path))
            .map(|folder| folder.join(path));
        match places.find(|place| place.exists()) {
            Some(found) => read_source(&found.components().collect::<PathBuf>())
                .map_err(|error| error.to_string()),
            None if BUILT_IN.iter().any(|name| Path::new(path).ends_with(name)) => {
                Ok(Source::new(path, ""))
            }
            None if path.starts_with('$') || path.starts_with("jar:") => {
                Err("files in Java archives are not supported; copy the plans that you need".into())
            }
            None => Err("there is no such file".into()),
        }
    }

    fn identity(&self, source: &Source) -> String {
        std::fs::canonicalize(&source.name)
            .map_or(source.name.clone(), |it| it.display().to_string())
    }
}

impl Program {
    /// Compiles the program in a file, with the files that it includes.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(path.as_ref(), Vec::new())
    }

    /// As [`Program::load`], with more folders to look for included files in.
    pub(crate) fn load_with(path: &Path, folders: Vec<PathBuf>) -> Result<Self, Error> {
        Ok(Self::compile(read_source(path)?, Arc::new(Folders(folders)))?)
    }
}
