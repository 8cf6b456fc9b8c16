//! A TOML file whose mistakes, of syntax or of meaning, are reported with their line.

#[cfg(feature = "cli")]
mod variants;

use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::language::{Diagnostic, Source};
use crate::world::Problem;

/// Far more than any deployment needs.
const MAX_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct Document<'a> {
    source: &'a Arc<Source>,
    root: Spanned<DeTable<'a>>,
}

impl<'a> Document<'a> {
    pub fn parse(source: &'a Arc<Source>) -> Result<Self, Diagnostic> {
        if source.text.len() > MAX_BYTES {
            return Err(
                source.error(0..0, format!("the file is larger than {} MiB", MAX_BYTES >> 20))
            );
        }
        Ok(Self {
            source,
            root: DeTable::parse(&source.text).map_err(|error| describe(source, &error))?,
        })
    }

    /// The folder that paths in the file start from.
    pub fn folder(&self) -> &Path {
        Path::new(&self.source.name).parent().unwrap_or(Path::new(""))
    }

    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        T::deserialize(toml::de::Deserializer::from(self.root.clone()))
            .map_err(|error| describe(self.source, &error))
    }

    /// Reads the value that these keys lead to.
    pub fn deserialize_at<T: DeserializeOwned>(&self, keys: &[&str]) -> Result<T, Diagnostic> {
        let value = self.at(keys).ok_or_else(|| self.source.error(0..0, "a section is missing"))?;
        T::deserialize(toml::de::ValueDeserializer::from(value.clone()))
            .map_err(|error| describe(self.source, &error))
    }

    pub fn at(&self, keys: &[&str]) -> Option<&Spanned<DeValue<'a>>> {
        let (first, rest) = keys.split_first()?;
        rest.iter()
            .try_fold(self.root.get_ref().get(*first)?, |value, key| value.get_ref().get(*key))
    }

    /// Refuses any other key in the table that `keys` lead to, as serde would.
    pub fn allow_only(&self, keys: &[&str], known: &[&str]) -> Result<(), Diagnostic> {
        let table = self.at(keys).and_then(|it| it.get_ref().as_table());
        let mut written = table.unwrap_or(self.root.get_ref()).keys();
        let Some(key) = written.find(|key| !known.contains(&key.get_ref().as_ref())) else {
            return Ok(());
        };
        let message = format!("unknown field `{key}`, expected one of `{}`", known.join("`, `"));
        Err(self.source.error(key.span(), message).suggesting(key.get_ref(), known.iter().copied()))
    }

    /// Points at the setting that a problem names, or at the nearest thing around it that is written.
    pub fn locate(&self, problem: Problem) -> Diagnostic {
        let span = self.along(&problem.path).last().map_or(0..0, Spanned::span);
        self.source.error(span, problem.message)
    }

    /// The values on the way down a dotted path, as far as it exists.
    fn along(&self, path: &str) -> impl Iterator<Item = &Spanned<DeValue<'a>>> {
        let mut keys = path.split('.');
        let first = keys.next().and_then(|key| self.root.get_ref().get(key));
        std::iter::successors(first, move |value| {
            let (value, key) = (value.get_ref(), keys.next()?);
            key.parse::<usize>().map_or_else(|_| value.get(key), |index| value.get(index))
        })
    }

    /// Takes a top-level section out, as a document of its own.
    pub fn split_off(&mut self, section: &str) -> Option<Self> {
        let entry = self.root.get_mut().remove_entry(section)?;
        Some(Self {
            source: self.source,
            root: Spanned::new(entry.1.span(), [entry].into_iter().collect()),
        })
    }
}

fn describe(source: &Arc<Source>, error: &toml::de::Error) -> Diagnostic {
    let diagnostic = source.error(error.span().unwrap_or(0..0), error.message().trim());
    // serde words it "unknown field `x`, expected one of `a`, `b`".
    let mut quoted = error.message().split('`').skip(1).step_by(2);
    match quoted.next().filter(|_| error.message().starts_with("unknown")) {
        Some(written) => diagnostic.suggesting(written, quoted),
        None if source.text.get(..error.span().map_or(0, |it| it.start)).is_some_and(in_escape) => {
            diagnostic.with_help("write `/` between the folders of a path")
        }
        None => diagnostic.with_typography_help(),
    }
}

/// Whether a text ends within what TOML takes for an escape, as it does the `\U` of `C:\Users`.
fn in_escape(text: &str) -> bool {
    text.trim_end_matches(|it: char| it.is_ascii_alphanumeric()).ends_with('\\')
}
