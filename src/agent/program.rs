//! A compiled program, ready to start any number of agents from.

use std::sync::Arc;

use super::actions::Actions;
use super::beliefs::Beliefs;
use crate::language::{Diagnostics, Files, Library, NoFiles, Source, compile_program};
use crate::learning::PlanProfile;

/// A checked and compiled AgentSpeak program. Clones are cheap, and all agents of a kind share one.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) library: Arc<Library>,
    pub(super) beliefs: Beliefs,
}

impl Program {
    /// Compiles a program from its text.
    pub fn parse(text: &str) -> Result<Self, Diagnostics> {
        Self::compile(Source::new("program", text), &NoFiles)
    }

    /// Compiles a program whose includes come from `files`.
    pub(crate) fn compile(source: Arc<Source>, files: &dyn Files) -> Result<Self, Diagnostics> {
        let prelude = Source::new("prelude", include_str!("prelude.asl"));
        let library = compile_program(source, files, prelude, &Actions)?;
        Ok(Self { beliefs: Beliefs::initial(&library), library: Arc::new(library) })
    }

    /// Whether any of its plans is marked `learn`, or it declares a threshold.
    pub fn learns(&self) -> bool {
        self.profiles().next().is_some() || !self.library.declarations.thresholds.is_empty()
    }

    /// Its `learn` plans.
    pub(crate) fn profiles(&self) -> impl Iterator<Item = &PlanProfile> {
        self.library.plans().filter_map(|(_, clause)| clause.plan.profile.as_deref())
    }
}
