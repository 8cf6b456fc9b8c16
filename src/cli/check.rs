//! `conatus check`

use std::path::PathBuf;
use std::process::ExitCode;

use anstream::{eprintln, println};

use super::{Exit, FileKind};
use crate::lab::Experiment;
use crate::service::Deployment;
use crate::{Diagnostic, Program, Project, WorldCatalog};

#[derive(clap::Args)]
pub struct Options {
    /// The program, project, deployment or experiment
    file: PathBuf,
}

impl Options {
    pub fn run(self, catalog: &WorldCatalog) -> Exit {
        match FileKind::of(&self.file)? {
            FileKind::Deployment if Experiment::load(&self.file, catalog, None)?.is_some() => {}
            FileKind::Deployment => warn(Deployment::load(&self.file, catalog)?.warnings()),
            FileKind::Program => warn(Program::load(&self.file)?.warnings()),
            FileKind::Project => warn(Project::load(&self.file)?.warnings()),
        }
        println!("{}: no errors", self.file.display());
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn warn(warnings: Vec<Diagnostic>) {
    warnings.iter().for_each(|warning| eprintln!("{warning}\n"));
}
