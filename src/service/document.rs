//! A TOML file whose mistakes, of syntax or of meaning, are reported with their line.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::language::{Diagnostic, Source};
use crate::worlds::Problem;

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

    /// This document with the table at `path` in `other` laid over it, less the keys in `except`.
    pub fn overlaid(&self, other: &Self, path: &str, except: &[&str]) -> Self {
        let mut overlaid = self.clone();
        if let Some(mut overrides) =
            other.along(path).last().and_then(|value| value.get_ref().as_table().cloned())
        {
            except.iter().for_each(|key| drop(overrides.remove(*key)));
            overlay(overlaid.root.get_mut(), overrides);
        }
        overlaid
    }

    /// For each list in the table at `path`, however deep: its key, and for each of its items the
    /// item's text and a document that sets nothing but that key to it.
    pub fn alternatives(&self, path: &str) -> Vec<(String, Vec<(&'a str, Self)>)> {
        let found = self.along(path).nth(path.split('.').count() - 1);
        let table = found.and_then(|value| value.get_ref().as_table());
        let source: &'a Source = self.source;
        let document = |(span, table): Alternative<'a>| {
            (
                &source.text[span.clone()],
                Self { source: self.source, root: Spanned::new(span, table) },
            )
        };
        let axes = table.map(alternatives).unwrap_or_default().into_iter();
        axes.map(|(key, all)| (key, all.into_iter().map(document).collect())).collect()
    }

    /// This document with all of another laid over it.
    pub fn with(mut self, other: &Self) -> Self {
        overlay(self.root.get_mut(), other.root.get_ref().clone());
        self
    }
}

type Alternative<'a> = (Range<usize>, DeTable<'a>);

fn alternatives<'a>(table: &DeTable<'a>) -> Vec<(String, Vec<Alternative<'a>>)> {
    let mut axes = Vec::new();
    for (key, value) in table {
        let setting =
            |item: Spanned<DeValue<'a>>| (item.span(), [(key.clone(), item)].into_iter().collect());
        let nested = |(span, inner)| setting(Spanned::new(span, DeValue::Table(inner)));
        match value.get_ref() {
            DeValue::Table(inner) => axes.extend(
                alternatives(inner)
                    .into_iter()
                    .map(|(key, all)| (key, all.into_iter().map(nested).collect())),
            ),
            DeValue::Array(items) => {
                axes.push((key.to_string(), items.iter().cloned().map(setting).collect()));
            }
            _ => axes.push((key.to_string(), vec![setting(value.clone())])),
        }
    }
    axes
}

fn overlay<'a>(base: &mut DeTable<'a>, overrides: DeTable<'a>) {
    for (key, value) in overrides {
        match base.get_mut(key.get_ref().as_ref()) {
            Some(old) => overlay_value(old, value),
            None => drop(base.insert(key, value)),
        }
    }
}

/// Tables merge. Keys that are positions in a list, as in `agents.0.program`, reach into it.
fn overlay_value<'a>(base: &mut Spanned<DeValue<'a>>, value: Spanned<DeValue<'a>>) {
    match (base.get_mut(), value.get_ref()) {
        (DeValue::Table(base), DeValue::Table(overrides)) => overlay(base, overrides.clone()),
        (DeValue::Array(items), DeValue::Table(overrides))
            if let Some(positions) = overrides
                .keys()
                .map(|key| key.get_ref().parse().ok().filter(|&at: &usize| at < items.len()))
                .collect::<Option<Vec<_>>>() =>
        {
            for (position, value) in positions.into_iter().zip(overrides.values()) {
                overlay_value(&mut items.as_mut()[position], value.clone());
            }
        }
        _ => *base = value,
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
        None => diagnostic.minding_typography(),
    }
}

/// Whether a text ends within what TOML takes for an escape, as it does the `\U` of `C:\Users`.
fn in_escape(text: &str) -> bool {
    text.trim_end_matches(|it: char| it.is_ascii_alphanumeric()).ends_with('\\')
}
