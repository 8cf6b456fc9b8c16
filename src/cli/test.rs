//! `conatus test`

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anstream::{eprintln, println};

use super::check::warn;
use super::{Exit, FileKind};
use crate::runtime::read_code;
use crate::service::Deployment;
use crate::{
    ActionFuture, Environment, Error, Failure, Group, Program, Runtime, Term, TestReport,
    WorldCatalog,
};

/// A linked world that was started just before the tests has this long to come up.
const WORLD_DEADLINE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// A program; a folder to search for programs; or a deployment, to test its agents in their world
    path: PathBuf,
    /// Another folder to look for included files in
    #[arg(long, value_name = "DIR")]
    source_path: Vec<PathBuf>,
    /// How many seconds one test may take. They are virtual, except in a deployment
    #[arg(long, default_value_t = 30, value_name = "SECONDS")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    deadline: u32,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

impl Options {
    pub fn run(self, catalog: &WorldCatalog) -> Exit {
        let mut files = Vec::new();
        find_programs(&self.path, &mut files)?;
        let mut tally = Tally::default();
        for file in files {
            if let Err(error) = self.run_file(&file, catalog, &mut tally) {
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

    fn run_file(
        &self,
        file: &Path,
        catalog: &WorldCatalog,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        match FileKind::of(file) {
            Ok(FileKind::Deployment) => return self.run_deployment(file, catalog, tally),
            Ok(FileKind::Project) => {
                let help = "test a program, a folder of programs, or a deployment";
                return Err(Error::Refused(format!("a project has no tests of its own: {help}")));
            }
            Ok(FileKind::Program) | Err(_) => {}
        }
        let program = Program::load_with(file, self.source_path.clone())?;
        if file == self.path || !program.tests().is_empty() {
            warn(program.warnings());
        }
        if program.tests().is_empty() {
            return Ok(());
        }
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        let no_world = Arc::new(NoWorld::default());
        let (world, failed_before) = (no_world.clone(), tally.failed);
        let builder = Runtime::builder().environment(|_| Ok(world));
        for report in builder.test(&name, &program, self.deadline())? {
            tally.count(file, &report);
        }
        if let Some(action) = no_world.missed.get().filter(|_| tally.failed > failed_before) {
            println!(
                "note:  the action {action} needs a world: test a deployment (.toml) that has one"
            );
        }
        Ok(())
    }

    /// The first agent of each group runs its program's tests, beside all the others and the world.
    fn run_deployment(
        &self,
        file: &Path,
        catalog: &WorldCatalog,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        let deployment = Deployment::load(file, catalog)?;
        if deployment.worlds.iter().any(|it| !it.settings.is_simulated() && it.kind != "link") {
            return Err(Error::Refused("tests do not run on real devices".into()));
        }
        warn(deployment.warnings());
        let running = deployment.start(Runtime::builder().seed(0), false)?;
        let begun = Instant::now();
        while let Some(why) = running.worlds.iter().find_map(|world| world.running.absence()) {
            if begun.elapsed() > WORLD_DEADLINE.min(self.deadline()) {
                return Err(Error::Start(why));
            }
            std::thread::sleep(WORLD_DEADLINE / 200);
        }
        let first =
            |group: &Group| Some((group.names().first()?.to_string(), group.program.clone()));
        let agents = deployment.groups.iter().filter_map(first).collect();
        for report in running.runtime.test(agents, self.deadline()) {
            tally.count(file, &report?);
        }
        Ok(())
    }

    fn deadline(&self) -> Duration {
        Duration::from_secs(self.deadline.into())
    }
}

impl Tally {
    fn count(&mut self, file: &Path, report: &TestReport) {
        let test = format!("{} {}", file.display(), report.name);
        match &report.failure {
            None => println!("ok     {test} (assertions: {})", report.assertions),
            Some(why) => println!("FAILED {test}\n       {why}"),
        }
        *if report.failure.is_none() { &mut self.passed } else { &mut self.failed } += 1;
    }
}

/// Has no actions, and remembers the first that was wanted: a `-!g` plan may hide that failure.
#[derive(Default)]
struct NoWorld {
    missed: OnceLock<String>,
}

impl Environment for NoWorld {
    fn offers(&self, name: &str, arity: usize) -> bool {
        self.missed.get_or_init(|| format!("{name}/{arity}"));
        false
    }

    fn act(&self, _: &str, _: Term) -> ActionFuture {
        Box::pin(async { Err(Failure::new("there is no world")) })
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
    // Editors and macOS leave such files as `.#a.asl` and `._a.asl` beside programs.
    entries.retain(|entry| entry.file_name().is_none_or(|it| it.as_encoded_bytes()[0] != b'.'));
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
    read_code(file).map_or(1, |source| labels(&source.text))
}
