//! Programs and projects from disk, and the groups of agents that run them.

mod files;
mod group;
mod project;

pub use files::{read_code, read_source, read_text};
pub use group::{AgentKind, Group};
pub use project::Project;
