//! Finding the column that tells apart several series which were read as one.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::DateTime;

use super::instants::Conflict;
use super::series::Series;
use super::table::{Table, is_same_name, listed};
use super::{Columns, ProfileError};

/// A column with more values than this holds measurements or notes.
const MAX_LABELS: usize = 200;
/// A whole number of this many digits may be a meter's serial number.
const MIN_SERIAL_DIGITS: usize = 6;
/// A label on fewer than one row in this many is a remark, and not a series among the others.
const RARE_PARTS: usize = 50;

/// So many repeated rows show whether a column tells them apart.
const SAMPLED_REPEATS: usize = 1000;

/// How the chosen rows spell their labels: the column, the label and its first line.
#[derive(Default)]
pub(super) struct Spellings(Vec<(usize, String, u64)>);

impl Spellings {
    /// Refuses a second spelling of a label, which may be another series, unless both are `listed`.
    pub fn check(
        &mut self,
        line: u64,
        column: usize,
        label: &str,
        listed: &[String],
    ) -> Result<(), ProfileError> {
        let known = || self.0.iter().filter(|it| it.0 == column);
        if known().any(|it| it.1 == label) {
            return Ok(());
        }
        let is_listed = |label: &str| listed.iter().any(|it| it == label);
        let mut alike = known().filter(|it| is_same_name(&it.1, label));
        if let Some((_, other, other_line)) =
            alike.find(|it| !is_listed(&it.1) || !is_listed(label))
        {
            let if_one =
                if listed.is_empty() { "spell them alike" } else { "list both in `where`" };
            let why = format!(
                "{label:?} differs from {other:?} on line {other_line} only in letter case or spacing; \
                 if they are one series, {if_one}, and if not, rename one in the file"
            );
            return Err(ProfileError::at(line, why));
        }
        self.0.push((column, label.into(), line));
        Ok(())
    }
}

/// The values of one column, over the rows that were read.
#[derive(Default)]
struct Labels {
    /// How many rows have each, and their first and last time.
    extents: BTreeMap<String, (usize, DateTime, DateTime)>,
    previous: String,
    changes: usize,
}

impl Labels {
    /// Gives nothing once the column turns out not to hold labels.
    fn with(mut self, cell: &str, clock: DateTime) -> Option<Self> {
        if cell != self.previous {
            self.changes += usize::from(!self.extents.is_empty());
            cell.clone_into(&mut self.previous);
        }
        let (rows, first, last) = self.extents.entry(cell.into()).or_insert((0, clock, clock));
        (*rows, *first, *last) = (*rows + 1, clock.min(*first), clock.max(*last));
        (is_label(cell) && self.extents.len() <= MAX_LABELS).then_some(self)
    }

    /// Series follow each other over the same period, or alternate. Tariffs and states do neither.
    fn are_series(&self) -> bool {
        let mut extents: Vec<_> = self.extents.values().collect();
        extents.sort_by_key(|(_, first, _)| first);
        let overlap = extents.windows(2).any(|pair| pair[1].1 < pair[0].2);
        let rows: usize = extents.iter().map(|extent| extent.0).sum();
        let others = rows - extents.iter().map(|extent| extent.0).max().unwrap_or(0);
        let alternate = self.changes >= others && others > 1 && others * RARE_PARTS >= rows;
        overlap && 2 * extents.len() <= rows && (self.changes + 1 == extents.len() || alternate)
    }
}

fn is_label(cell: &str) -> bool {
    let is_serial = cell.len() >= MIN_SERIAL_DIGITS && cell.bytes().all(|it| it.is_ascii_digit());
    is_serial || cell.contains(char::is_alphabetic)
}

/// Whether a setting has already said what to do with this column.
fn is_named(column: usize, table: &Table, columns: &Columns) -> bool {
    let single = [&columns.time, &columns.date, &columns.value].into_iter().flatten();
    let mut names = single.chain(columns.load.all()).chain(columns.filter.keys());
    names.any(|name| is_same_name(name, &table.header[column]))
}

fn how_to_choose(name: &str, labels: &[&str]) -> String {
    format!(
        "the column {name:?} tells them apart, with {}; choose one with \
         `where = {{ {name:?} = {:?} }}`, or name the column as `series`",
        listed(labels.iter().copied()),
        labels[0]
    )
}

/// Refuses a series whose rows are labelled as several, though their times never conflict.
pub(super) fn refuse_mixed(
    series: &Series,
    table: &Table,
    columns: &Columns,
) -> Result<(), ProfileError> {
    let open = |column| (!is_named(column, table, columns)).then(Labels::default);
    let mut all: Vec<_> = (0..table.header.len()).map(open).collect();
    let mut readings = series.readings.iter().peekable();
    for (line, record) in table.rows() {
        let Some(reading) = readings.next_if(|reading| reading.line == line) else { continue };
        for (labels, cell) in all.iter_mut().zip(&record) {
            *labels = labels.take().and_then(|labels| labels.with(cell, reading.stamp.clock));
        }
    }
    let mixed = table.header.iter().zip(all).find_map(|(name, labels)| {
        let labels = labels.filter(Labels::are_series)?;
        Some(how_to_choose(name, &Vec::from_iter(labels.extents.keys().map(String::as_str))))
    });
    mixed.map_or(Ok(()), |fix| Err(ProfileError(format!("the rows are of several series; {fix}"))))
}

/// Refuses pairs of lines with one time and value, if a column numbers them as different meters.
pub(super) fn refuse_numbered(
    repeats: &[[u64; 2]],
    table: &Table,
    columns: &Columns,
) -> Result<(), ProfileError> {
    let repeats = &repeats[..repeats.len().min(SAMPLED_REPEATS)];
    let lines: BTreeSet<u64> = repeats.iter().flatten().copied().collect();
    let rows = table.rows().filter(|(line, _)| lines.contains(line)).take(lines.len());
    let rows: BTreeMap<_, _> = rows.collect();
    for column in (0..table.header.len()).filter(|&column| !is_named(column, table, columns)) {
        let cell = |line: &u64| rows.get(line).and_then(|row| row.get(column)).unwrap_or("");
        let numbers: BTreeSet<&str> = lines.iter().map(cell).collect();
        // A column that counts the rows has a new number in each.
        if 2 * numbers.len() <= lines.len()
            && numbers.iter().all(|number| number.parse::<u64>().is_ok())
            && let Some([first, second]) =
                repeats.iter().find(|[one, other]| cell(one) != cell(other))
        {
            let fix = how_to_choose(&table.header[column], &Vec::from_iter(numbers));
            let why =
                format!("the time and the value are those of line {first}, but the series is not");
            return Err(ProfileError::at(*second, format!("{why}; {fix}")));
        }
    }
    Ok(())
}

/// The error for a conflict. It names the column in which the two rows differ, if there is one.
pub(super) fn explain(conflict: Conflict, table: &Table, columns: &Columns) -> ProfileError {
    let (lines, [one, other], clock) = match conflict {
        Conflict::Twice { lines, values, clock } => (lines, values, clock),
        Conflict::Skipped { line, clock } => {
            let fix =
                "check `zone`; a logger that ignores summer time needs one such as \"Etc/GMT-1\"";
            return ProfileError::at(line, format!("the clocks skipped {clock}; {fix}"));
        }
    };
    let rows: Vec<_> = table.rows().filter(|(line, _)| lines.contains(line)).take(2).collect();
    let cells = |column| Vec::from_iter(rows.iter().filter_map(|(_, row)| row.get(column)));
    let differing = (0..table.header.len())
        .filter(|&column| !is_named(column, table, columns))
        .map(|column| (&table.header[column], cells(column)))
        .filter(|(_, cells)| matches!(cells[..], [a, b] if a != b && is_label(a) && is_label(b)));
    // A label in words makes a clearer hint than a serial number.
    let best = differing.min_by_key(|(_, cells)| !cells[0].starts_with(char::is_alphabetic));
    let fix = best.map_or_else(
        || {
            "remove one, choose rows with `where`, or check `zone` if the clocks changed then"
                .into()
        },
        |(name, cells)| how_to_choose(name, &cells),
    );
    let why = format!("{clock} appears twice, with {other} here and {one} on line {}", lines[0]);
    ProfileError::at(lines[1], format!("{why}; {fix}"))
}
