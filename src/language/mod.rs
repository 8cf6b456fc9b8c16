//! From AgentSpeak text to a checked, compiled [`Library`] of plans and rules.
//!
//! The way is lexer, parser, loader (directives and namespaces), compiler.

pub(crate) mod arithmetic;
pub(crate) mod code;
mod compile;
pub(crate) mod declarations;
mod diagnostic;
mod identity;
mod lexer;
mod library;
mod loader;
mod parser;
mod project;
mod relevant;
mod subplans;
mod syntax;
mod warnings;

#[cfg(feature = "service")]
pub use compile::parse_exact;
pub(crate) use compile::{
    Vocabulary, compile_included, compile_program, compile_quoted, parse_quoted,
};
pub use diagnostic::{Diagnostic, Diagnostics, Source};
pub(crate) use lexer::find_outside_comments;
pub(crate) use library::{InitialBelief, Library, Position, Predicate};
pub use loader::Files;
pub(crate) use loader::MAX_PROGRAM_BYTES;
pub(crate) use loader::NoFiles;
pub(crate) use project::{MAX_AGENTS, ProjectFile};
pub(crate) use relevant::Relevant;
pub(crate) use subplans::{FOR_EVENTS, SCOPE, SUBPLAN};
pub(crate) use warnings::warnings;
