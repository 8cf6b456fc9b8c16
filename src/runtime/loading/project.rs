//! Projects from disk.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::Group;
use super::files::{Folders, read_code};
use crate::agent::Program;
use crate::language::{Diagnostic, Diagnostics, Files, ProjectFile};
use crate::runtime::Error;

/// Where Jason's project templates put programs.
const USUAL_FOLDERS: [&str; 3] = ["", "src/agt", "src/asl"];

/// The agents of a Jason project, with their programs compiled.
#[derive(Clone, Debug)]
pub struct Project {
    pub(crate) groups: Vec<Group>,
    /// One for each file.
    programs: Vec<Program>,
    warnings: Vec<Diagnostic>,
}

impl Project {
    /// Reads a `.mas2j` file, and compiles the programs that it names.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let source = read_code(path.as_ref())?;
        let ProjectFile { agents, source_paths, warnings } = ProjectFile::parse(&source)?;
        let home = path.as_ref().parent().unwrap_or(Path::new(""));
        let folders = source_paths.iter().map(String::as_str).chain(USUAL_FOLDERS);
        let files = Arc::new(Folders(folders.map(|folder| home.join(folder)).collect()));

        let mut project = Self { groups: Vec::new(), programs: Vec::new(), warnings };
        let (mut compiled, mut errors) = (HashMap::new(), Vec::new());
        for agent in &agents {
            let program = compiled.entry(&agent.file).or_insert_with(|| {
                let unreadable = |why| {
                    let message = format!("cannot read `{}`: {why}", agent.file);
                    source.error(agent.span.clone(), message).into()
                };
                let text = files.include(&agent.file, &source).map_err(unreadable);
                let program = text.and_then(|text| Program::compile(text, files.clone()));
                project.programs.extend(program.as_ref().ok().cloned());
                program.map_err(|Diagnostics(more)| errors.extend(more)).ok()
            });
            let Some(program) = program else { continue };
            let group =
                Group::new(&agent.name, &program.starting_with(&agent.beliefs, &agent.goals));
            project.groups.push(if agent.count == 1 { group } else { group.count(agent.count) });
        }
        if errors.is_empty() { Ok(project) } else { Err(Diagnostics(errors).into()) }
    }

    /// The likely mistakes in the project file and in its programs.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let in_programs = self.programs.iter().flat_map(Program::warnings);
        self.warnings.iter().cloned().chain(in_programs).collect()
    }
}
