//! The actions that a world declares.

use std::fmt;
use std::time::Duration;

use crate::ActionKind;

/// An action that a world takes. Two worlds may not claim the same one for the same agent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Action {
    pub(crate) name: Option<String>,
    arity: Option<usize>,
    pub(crate) kind: ActionKind,
    pub(crate) deadline: Option<Duration>,
}

impl Action {
    /// The action with this name and so many arguments.
    pub fn new(name: &str, arity: usize) -> Self {
        Self { arity: Some(arity), ..Self::named(name) }
    }

    /// The actions with this name, whatever their arguments.
    pub fn named(name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::others() }
    }

    /// All the actions that no world claims by name. List it after the world's named ones.
    pub fn others() -> Self {
        Self { name: None, arity: None, kind: ActionKind::Ordinary, deadline: None }
    }

    /// Declares it idempotent or read-only.
    pub fn kind(self, kind: ActionKind) -> Self {
        Self { kind, ..self }
    }

    /// Sets how long it may take before it is in doubt, in place of the runtime's usual time.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    pub(crate) fn matches(&self, name: &str, arity: usize) -> bool {
        self.arity.is_none_or(|it| it == arity) && self.name.as_ref().is_none_or(|it| it == name)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.name == other.name
            && self.arity.zip(other.arity).is_none_or(|(own, other)| own == other)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, self.arity) {
            (Some(name), Some(arity)) => write!(f, "the action {name}/{arity}"),
            (Some(name), None) => write!(f, "the action {name}"),
            (None, _) => f.write_str("all the actions that no world lists"),
        }
    }
}
