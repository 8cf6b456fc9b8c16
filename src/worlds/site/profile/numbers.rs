//! Numbers as exports spell them. One decimal mark holds for the whole file.

use super::{Decimal, ProfileError};

/// What exports write in place of a value that they do not have.
const MISSING: [&str; 12] =
    ["", "-", "--", "na", "n/a", "#n/a", "n/e", "nan", "null", "none", "unavailable", "unknown"];

/// A terawatt is no building's load, and refusing it keeps every later sum finite.
const MAX_VALUE: f64 = 1e12;

/// Finds the decimal mark from the first number that can be read only one way.
pub(super) fn decimal_mark<'a>(
    cells: impl Iterator<Item = (u64, &'a str)>,
    delimiter: u8,
) -> Result<Decimal, ProfileError> {
    let mut doubtful = None;
    for (line, cell) in cells {
        let Some((whole, fraction)) = cell.rsplit_once(['.', ',']) else { continue };
        let mark = cell.as_bytes()[whole.len()];
        let (this, other) = if mark == b'.' {
            (Decimal::Point, Decimal::Comma)
        } else {
            (Decimal::Comma, Decimal::Point)
        };
        let whole = whole.trim_start_matches(['-', '+', '−']);
        if whole.contains(char::from(mark)) {
            return Ok(other);
        }
        let could_group =
            fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        // Where points mark thousands, commas mark fractions and so do not separate cells.
        if !could_group || (mark, delimiter) == (b'.', b',') {
            return Ok(this);
        }
        doubtful.get_or_insert((line, cell));
    }
    doubtful.map_or(Ok(Decimal::Point), |(line, cell)| {
        let fix = "add `decimal = \"point\"` or `decimal = \"comma\"`";
        Err(ProfileError::at(
            line,
            format!("the mark in {cell:?} could be for a fraction or for thousands; {fix}"),
        ))
    })
}

pub(super) fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

pub(super) fn has_digit(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit())
}

/// Reads a cell; `None` if it says that the value is missing.
pub(super) fn parse(cell: &str, decimal: Decimal) -> Result<Option<f64>, String> {
    if is_missing(cell) {
        return Ok(None);
    }
    let (mark, grouping) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = cell.split_once(mark).unwrap_or((cell, ""));
    let groups: Vec<&str> = whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let grouped = groups[1..].iter().all(|group| group.len() == 3)
        && (groups.len() == 1 || !whole.starts_with('0'));
    let point = if fraction.is_empty() { "" } else { "." };
    match format!("{}{point}{fraction}", groups.concat().replace('−', "-")).parse::<f64>() {
        Ok(value) if grouped && value.abs() <= MAX_VALUE => Ok(Some(value)),
        _ => Err(format!("{cell:?} is not a number such as 1234{mark}5")),
    }
}
