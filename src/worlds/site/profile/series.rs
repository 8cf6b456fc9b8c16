//! From the rows of a table to a series of readings for each named source.

use std::collections::BTreeSet;

use csv::StringRecord;
use jiff::SignedDuration;
use jiff::tz::{Offset, TimeZone};

use super::labels::Spellings;
use super::numbers::{self, has_digit};
use super::sources::{Layout, Role, Source};
use super::stamps::{Format, Stamp};
use super::table::{Table, is_same_name, listed};
use super::timeline::MAX_STEPS;
use super::{Columns, ProfileError, placeholders, units};

/// A load and a solar value for each step.
const MAX_VALUES: usize = 2 * MAX_STEPS as usize;

/// A note in a cell may have a few lines.
const MAX_CELL_LINES: usize = 10;

/// Grid operators list each interval twice, and label the row of energy fed in with one of these.
const FEED_IN_LABELS: [&str; 6] =
    ["injectie", "injection", "teruglevering", "einspeisung", "feed-in", "export"];

pub(super) struct Series {
    pub source: Source,
    /// In the order of the file.
    pub readings: Vec<Reading>,
}

pub(super) struct Reading {
    pub line: u64,
    pub stamp: Stamp,
    /// The length of its range, if the time is one.
    pub range_ms: Option<i64>,
    pub value: Option<f64>,
}

/// A reading as written.
struct Cell {
    line: u64,
    source: usize,
    is_feed_in: bool,
    time: Box<str>,
    value: Box<str>,
}

pub(super) fn read(
    table: &Table,
    columns: &Columns,
    zone: &TimeZone,
) -> Result<Vec<Series>, ProfileError> {
    let layout = Layout::of(table, columns)?;
    let cells = select(table, &layout, columns)?;
    let format =
        Format::of(cells.iter().map(|cell| (cell.line, &*cell.time)), columns.dates, zone)?;
    let values = cells.iter().map(|cell| (cell.line, &*cell.value));
    let decimal =
        columns.decimal.map_or_else(|| numbers::decimal_mark(values, table.delimiter), Ok)?;
    let is_utc = layout.time.is_some_and(|column| says_utc(&table.header[column]));
    let start = columns.start.as_ref().map(|text| start(text, columns, zone)).transpose()?;
    // A label on every row is about something else, such as the file being an export.
    let has_feed_in = !cells.iter().all(|cell| cell.is_feed_in);
    let feed_in = Source { role: Role::FeedIn, ..layout.sources[0].clone() };
    let sources = layout.sources.into_iter().chain([feed_in]);
    let mut all: Vec<_> = sources.map(|source| Series { source, readings: Vec::new() }).collect();
    for Cell { line, source, is_feed_in, time, value } in cells {
        let source = if is_feed_in && has_feed_in { all.len() - 1 } else { source };
        let readings = &mut all[source].readings;
        let stamp = match (format.parse(&time), start) {
            (Some(stamp), None) => {
                Stamp { offset: stamp.offset.or(is_utc.then_some(Offset::UTC)), ..stamp }
            }
            (None, Some(start)) => {
                let elapsed_s = readings.len() as i64 * i64::from(columns.step_s.unwrap_or(0));
                let clock = start.clock.saturating_add(SignedDuration::from_secs(elapsed_s));
                Stamp { clock, ..start }
            }
            (Some(_), Some(_)) => {
                let why = format!("{time:?} is a date, so remove `start`, or else `time`");
                return Err(ProfileError::at(line, why));
            }
            // A note between the rows may mention a date.
            (None, None) if value.is_empty() && time.starts_with(char::is_alphabetic) => continue,
            (None, None) => return Err(not_a_time(line, &time)),
        };
        let value = numbers::parse(&value, decimal).map_err(|why| ProfileError::at(line, why))?;
        readings.push(Reading { line, stamp, range_ms: format.range_ms(&time), value });
    }
    all.iter_mut().for_each(|series| placeholders::remove(&mut series.readings));
    all.retain(|series| series.source.role != Role::FeedIn || !series.readings.is_empty());
    Ok(all)
}

fn not_a_time(line: u64, cell: &str) -> ProfileError {
    let fix = "if the date has a column of its own, name it with `date`; if the file has no dates, \
        give the first row's time and the step, as `start = \"2024-01-31 00:00\"` and `step_s = 3600`";
    ProfileError::at(
        line,
        format!("{cell:?} is not a date and time such as 2024-01-31 13:45; {fix}"),
    )
}

/// Whether a header such as "Time (UTC)" overrules the site's zone. "UTC+1" is not UTC.
fn says_utc(header: &str) -> bool {
    let mut words = header.split(|c: char| !c.is_alphanumeric() && c != '+' && c != '-');
    words.any(|word| word.eq_ignore_ascii_case("utc")) && !has_digit(header)
}

/// The first row's time, with its offset fixed so that the rows follow in real time.
fn start(text: &str, columns: &Columns, zone: &TimeZone) -> Result<Stamp, ProfileError> {
    let format = Format::of([(0, text)].into_iter(), columns.dates, zone).ok();
    let stamp = format.and_then(|format| format.parse(text)).and_then(|Stamp { clock, offset }| {
        let offset = offset.or_else(|| Some(zone.to_offset(zone.to_timestamp(clock).ok()?)));
        offset.map(|_| Stamp { clock, offset })
    });
    stamp.ok_or_else(|| {
        ProfileError(format!(
            "`start` is {text:?}, but must be a time such as \"2024-01-31 00:00\""
        ))
    })
}

fn select(table: &Table, layout: &Layout, columns: &Columns) -> Result<Vec<Cell>, ProfileError> {
    let may_feed_in = layout.sources.len() == 1 && layout.series.is_none();
    let mut cells: Vec<Cell> = Vec::new();
    let mut first_row: Option<StringRecord> = None;
    let mut spellings = Spellings::default();
    for (line, record) in table.rows() {
        let cell = |column| record.get(column).unwrap_or("");
        // Without this, the rows that it swallows would silently be missing.
        if record.iter().any(|cell| cell.matches('\n').nth(MAX_CELL_LINES - 1).is_some()) {
            return Err(ProfileError::at(line, "a quote is never closed"));
        }
        if record.iter().eq(&table.header) || cell(0).starts_with('#') && cell(0) != "#N/A" {
            continue;
        }
        let time = [layout.date, layout.time].into_iter().flatten().map(cell);
        let time = time.collect::<Vec<_>>().join(" ");
        // Empty rows, totals and notes have no time, and leave a gap at worst.
        let is_data = match layout.time {
            Some(_) => has_digit(&time),
            None => is_unstamped_data(&record, first_row.as_ref(), table.header.len()),
        };
        if !is_data {
            // Units may have a row of their own under the header.
            let mut sources = layout.sources.iter().filter(|_| first_row.is_none());
            sources.try_for_each(|source| source.check_unit(line, cell(source.column)))?;
            continue;
        }
        if record.iter().skip(table.header.len()).any(|extra| !extra.is_empty()) {
            let why = "more cells than the header has; is a decimal comma unquoted?";
            return Err(ProfileError::at(line, why));
        }
        if table.header.len() == 1 && cells.last().is_some_and(|last| last.line + 1 < line) {
            let why =
                "this could be a missing value or no row; write NaN there, or remove the line";
            return Err(ProfileError::at(line - 1, why));
        }
        first_row.get_or_insert_with(|| record.clone());
        let is_chosen = layout.filter.iter().all(|&(column, values)| {
            values.all().iter().any(|value| is_same_name(value, cell(column)))
        });
        for (index, source) in layout.sources.iter().enumerate().filter(|_| is_chosen) {
            if layout.series.is_some_and(|column| !is_same_name(cell(column), &source.name)) {
                continue;
            }
            for &(column, values) in &layout.filter {
                spellings.check(line, column, cell(column), values.all())?;
            }
            if let Some(column) = layout.series {
                spellings.check(line, column, cell(column), &[])?;
            }
            if cells.len() == MAX_VALUES {
                return Err(ProfileError::at(line, format!("a file may have {MAX_VALUES} values")));
            }
            let (value, unit) = units::split(cell(source.column));
            for unit in [unit, source.unit_column.map_or("", cell)] {
                if !unit.is_empty() && has_digit(value) {
                    source.check_unit(line, unit)?;
                }
            }
            let is_feed_in = may_feed_in && record.iter().any(is_feed_in_label);
            let (time, value) = (time.as_str().into(), value.into());
            cells.push(Cell { line, source: index, is_feed_in, time, value });
        }
    }
    let lacks_rows = |index: &usize| cells.iter().all(|cell| cell.source != *index);
    match (0..layout.sources.len()).find(lacks_rows) {
        Some(index) if layout.series.is_some() || !columns.filter.is_empty() => {
            Err(no_rows(&layout.sources[index], table, layout))
        }
        _ => Ok(cells),
    }
}

/// In a file without times, a total or a note shows by a word where the first row has a number.
fn is_unstamped_data(
    record: &StringRecord,
    first_row: Option<&StringRecord>,
    width: usize,
) -> bool {
    let is_word = |cell: &str| !has_digit(cell) && !numbers::is_missing(cell);
    let is_blank = width > 1 && record.iter().all(str::is_empty);
    let is_note = match first_row {
        Some(first) => is_word(&record[0]) && !is_word(&first[0]),
        None => !record.iter().any(has_digit) && (width > 1 || is_word(&record[0])),
    };
    !is_blank && !is_note && !record[0].to_lowercase().starts_with("total")
}

fn no_rows(source: &Source, table: &Table, layout: &Layout) -> ProfileError {
    let holds = |column: usize| {
        let cells = table.rows().filter_map(|(_, row)| row.get(column).map(String::from));
        let values: BTreeSet<String> = cells.collect();
        format!("{:?} holds {}", &table.header[column], listed(values.iter().map(String::as_str)))
    };
    let choosing = layout.series.into_iter().chain(layout.filter.iter().map(|&(column, _)| column));
    let found = choosing.map(holds).collect::<Vec<_>>().join(", and ");
    ProfileError(format!("no row is chosen for {:?}; the column {found}", source.name))
}

fn is_feed_in_label(cell: &str) -> bool {
    cell.split_whitespace()
        .any(|word| FEED_IN_LABELS.iter().any(|label| word.eq_ignore_ascii_case(label)))
}
