//! Programs and other text from disk.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::agent::Program;
use crate::language::{Files, MAX_PROGRAM_BYTES, Source, find_outside_comments};
use crate::runtime::Error;

/// The files of Jason's test harness. What they define is in every program already.
const BUILT_IN: [&str; 2] = ["tester_agent.asl", "test_assert.asl"];

/// Reads a text file that a user wrote: UTF-8, or UTF-16 with a byte-order mark. A file in another
/// encoding, or of more than `max_bytes`, gets an error that says so.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String, Error> {
    read_checked(path, max_bytes, |text, strays| text.find(strays))
}

/// `find` gives the place of the first undecodable character that matters.
fn read_checked(
    path: &Path,
    max_bytes: u64,
    find: fn(&str, &[char]) -> Option<usize>,
) -> Result<String, Error> {
    let read = || {
        let file = File::open(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::new(error.kind(), why_missing(path)),
            _ => error,
        })?;
        let mut bytes = Vec::new();
        if file.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes)? as u64 > max_bytes {
            return Err(io::Error::other(format!("it is larger than {} MiB", max_bytes >> 20)));
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        // Zeros are what UTF-16 looks like without its mark.
        let strays: &[char] =
            if is_malformed { &['\0', char::REPLACEMENT_CHARACTER] } else { &['\0'] };
        if text.contains(strays)
            && let Some(at) = find(&text, strays)
        {
            let line = text[..at].matches('\n').count() + 1;
            return Err(io::Error::other(format!("line {line} is not UTF-8; save it as UTF-8")));
        }
        Ok(text.into_owned())
    };
    read().map_err(|source| Error::Unreadable { path: path.to_owned(), source })
}

/// Reads a program or a project. Its comments may hold bytes that are not UTF-8.
pub fn read_code(path: &Path) -> Result<Arc<Source>, Error> {
    let text = read_checked(path, MAX_PROGRAM_BYTES as u64, find_outside_comments)?;
    Ok(Source::new(path.display().to_string(), &text))
}

/// Reads a deployment or an experiment.
pub fn read_source(path: &Path) -> Result<Arc<Source>, Error> {
    Ok(Source::new(path.display().to_string(), &read_text(path, MAX_PROGRAM_BYTES as u64)?))
}

/// Names what would have let a path work on Windows or macOS, if anything.
fn why_missing(path: &Path) -> String {
    let in_other_case = |part: &Path| {
        let (name, folder) = (part.file_name()?, Path::new(".").join(part.parent()?));
        let mut names = folder.read_dir().ok()?.flatten().map(|entry| entry.file_name());
        names.find(|other| other.eq_ignore_ascii_case(name))
    };
    let mut missing = path.ancestors().take_while(|part| !part.exists());
    let hint = match missing.find_map(in_other_case).filter(|_| !path.is_symlink()) {
        Some(other) => format!("; letter case counts, and there is `{}`", other.display()),
        None if cfg!(unix) && path.to_string_lossy().contains(['\\', '\t', '\n', '\r']) => {
            "; write `/` between folders".into()
        }
        None => String::new(),
    };
    format!("there is no such file{hint}")
}

/// Finds an included file beside the one that includes it, or else in these folders.
#[derive(Debug)]
pub struct Folders(pub Vec<PathBuf>);

impl Files for Folders {
    fn include(&self, path: &str, from: &Source) -> Result<Arc<Source>, String> {
        let beside = Path::new(&from.name).parent().unwrap_or(Path::new(""));
        let mut places = [beside]
            .into_iter()
            .chain(self.0.iter().map(PathBuf::as_path))
            .map(|folder| folder.join(path));
        match places.find(|place| place.exists()) {
            Some(found) => read_code(&found.components().collect::<PathBuf>())
                .map_err(|error| error.to_string()),
            None if BUILT_IN.iter().any(|name| Path::new(path).ends_with(name)) => {
                Ok(Source::new(path, ""))
            }
            None if path.starts_with('$') || path.starts_with("jar:") => {
                Err("files in Java archives are not supported; copy the plans that you need".into())
            }
            None => Err(why_missing(&beside.join(path))),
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
        Ok(Self::compile(read_code(path)?, Arc::new(Folders(folders)))?)
    }
}
