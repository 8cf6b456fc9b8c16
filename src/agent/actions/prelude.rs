//! Compiling a program against the internal actions, with the hidden plans that every program has.

use std::sync::Arc;

use super::Actions;
use crate::agent::beliefs::Beliefs;
use crate::agent::program::Program;
use crate::language::{Diagnostics, Files, NoFiles, Source, compile_program};

const PRELUDE: &str = concat!(include_str!("prelude.asl"), include_str!("assertions.asl"));

impl Program {
    /// Compiles a program from its text.
    pub fn parse(text: &str) -> Result<Self, Diagnostics> {
        Self::compile(Source::new("program", text), Arc::new(NoFiles))
    }

    /// Compiles a program whose includes come from `files`.
    pub(crate) fn compile(source: Arc<Source>, files: Arc<dyn Files>) -> Result<Self, Diagnostics> {
        let prelude = Source::new("prelude", PRELUDE);
        let library = compile_program(source.clone(), &*files, prelude, &Actions)?;
        Ok(Self { beliefs: Beliefs::initial(&library), library: Arc::new(library), source, files })
    }
}
