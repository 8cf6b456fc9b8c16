//! One document laid over another, as an experiment's variants and grids are.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Document;
use crate::language::Source;

impl<'a> Document<'a> {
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

    /// For each list in the table at `path`, however deep: its path, and for each of its items the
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
            DeValue::Table(inner) => {
                axes.extend(alternatives(inner).into_iter().map(|(path, all)| {
                    (format!("{key}.{path}"), all.into_iter().map(nested).collect())
                }))
            }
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
