//! What is wrong with a setting.

use crate::learning::within;

/// A setting that is wrong. The deployment loader finds its line.
#[derive(Debug)]
pub struct Problem {
    /// Where it is within its section, such as `schedule.2.module`.
    pub path: String,
    /// What is wrong with it, for a person.
    pub message: String,
}

impl Problem {
    /// A problem with the setting at `path`.
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into() }
    }

    /// The problem with a value, if it is out of range.
    pub fn range<T: PartialOrd + std::fmt::Display>(
        path: &str,
        value: T,
        range: std::ops::RangeInclusive<T>,
    ) -> Option<Self> {
        within(value, range).err().map(|message| Self::new(path, message))
    }

    /// The same problem, as the section around it sees it.
    pub fn under(self, section: impl std::fmt::Display) -> Self {
        Self { path: format!("{section}.{}", self.path), ..self }
    }
}
