//! `conatus test`

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anstream::{eprintln, println};

use super::{Exit, FileKind};
use crate::runtime::read_source;
use crate::{Error, Program, Runtime};

#[derive(clap::Args)]
pub struct Options {
    /// A program, or a folder to search for programs
    path: PathBuf,
    /// Another folder to look for included files in
    #[arg(long, value_name = "DIR")]
    source_path: Vec<PathBuf>,
    /// How many seconds of virtual time one test may take
    #[arg(long, default_value_t = 30, value_name = "SECONDS")]
    deadline: u32,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

impl Options {
    pub fn run(self) -> Exit {
        let mut files = Vec::new();
        find_programs(&self.path, &mut files)?;
        let mut tally = Tally::default();
        for file in files {
            if let Err(error) = self.run_file(&file, &mut tally) {
                // A folder may hold files that are not tests, and that make sense only when included.
                let tests = count_tests(&file).max(usize::from(file == self.path));
                if tests > 0 {
                    println!("FAILED {}\n{error}", file.display());
                    tally.failed += tests;
                }
            }
        }
        let Tally { passed, failed } = tally;
        if passed + failed == 0 {
            eprintln!("error: {} has no `@[test]` plans", self.path.display());
        }
        println!("{passed} passed, {failed} failed");
        Ok(if failed == 0 && passed > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn run_file(&self, file: &Path, tally: &mut Tally) -> Result<(), Error> {
        let program = Program::load_with(file, self.source_path.clone())?;
        if program.tests().is_empty() {
            return Ok(());
        }
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        for report in
            Runtime::builder().test(&name, &program, Duration::from_secs(self.deadline.into()))?
        {
            let test = format!("{} {}", file.display(), report.name);
            match &report.failure {
                None => println!("ok     {test} (assertions: {})", report.assertions),
                Some(why) => println!("FAILED {test}\n       {why}"),
            }
            *if report.failure.is_none() { &mut tally.passed } else { &mut tally.failed } += 1;
        }
        Ok(())
    }
}

/// Links to folders are not followed, as they may form a cycle.
fn find_programs(path: &Path, found: &mut Vec<PathBuf>) -> Result<(), Error> {
    if !path.is_dir() {
        found.push(path.to_owned());
        return Ok(());
    }
    let entries =
        std::fs::read_dir(path).and_then(|entries| entries.map(|it| Ok(it?.path())).collect());
    let mut entries: Vec<PathBuf> =
        entries.map_err(|source| Error::Unreadable { path: path.to_owned(), source })?;
    entries.sort();
    for entry in entries {
        if (entry.is_dir() && !entry.is_symlink()) || FileKind::of(&entry) == Ok(FileKind::Program)
        {
            find_programs(&entry, found)?;
        }
    }
    Ok(())
}

/// How many tests a file that does not compile seems to have. One that cannot be read may have one.
fn count_tests(file: &Path) -> usize {
    let is_test = |label: &&str| {
        let marks = label.split_once('[').and_then(|(_, rest)| rest.split_once(']'));
        marks.is_some_and(|(marks, _)| marks.split(',').any(|mark| mark.trim() == "test"))
    };
    let labels = |text: &str| {
        text.split('@').skip(1).filter_map(|it| it.split('+').next()).filter(is_test).count()
    };
    read_source(file).map_or(1, |source| labels(&source.text))
}
