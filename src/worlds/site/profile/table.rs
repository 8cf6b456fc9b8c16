//! From the bytes of an export to rows of times and values.

use csv::{ReaderBuilder, StringRecord, Trim};

use super::stamps::{self, Stamp};
use super::timeline::MAX_STEPS;
use super::{Columns, ProfileError, numbers};

/// Ten years of minutes fit; a larger file is a mistake that would fill the memory.
pub const MAX_BYTES: usize = 256 << 20;

/// A row for each step and direction.
const MAX_ROWS: usize = 2 * MAX_STEPS as usize;
/// Each cell of a row takes memory, even an empty one.
const MAX_LINE_BYTES: usize = 1 << 20;

/// How far down a title or a preamble may push the header.
const MAX_PREAMBLE_ROWS: usize = 50;

/// A note in a cell may have a few lines.
const MAX_CELL_LINES: usize = 10;

/// Grid operators list each interval twice, and label the row of energy fed in with one of these.
const FEED_IN_LABELS: [&str; 6] =
    ["injectie", "injection", "teruglevering", "einspeisung", "feed-in", "export"];

pub(super) struct Row {
    pub line: u64,
    pub stamp: Stamp,
    /// Whether `load` is energy fed into the grid.
    pub feed_in: bool,
    pub load: Option<f64>,
    pub solar: Option<f64>,
}

struct Cells {
    line: u64,
    time: String,
    feed_in: bool,
    load: String,
    solar: Option<String>,
}

pub(super) fn read(bytes: &[u8], columns: &Columns) -> Result<Vec<Row>, ProfileError> {
    if bytes.len() > MAX_BYTES {
        return Err(ProfileError(format!("the file is larger than {} MiB", MAX_BYTES >> 20)));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.split(['\n', '\r']).any(|line| line.len() > MAX_LINE_BYTES) {
        return Err(ProfileError(format!("a line is longer than {} MiB", MAX_LINE_BYTES >> 20)));
    }
    let (delimiter, header_row, header) = find_header(&text, columns)?;
    let cells = select(&text, records(&text, delimiter).skip(header_row + 1), &header, columns)?;
    let order = columns
        .dates
        .map_or_else(|| stamps::date_order(cells.iter().map(|row| (row.line, &*row.time))), Ok)?;
    let values = cells.iter().flat_map(|row| {
        [Some(&row.load), row.solar.as_ref()].into_iter().flatten().map(|cell| (row.line, &**cell))
    });
    let decimal = columns.decimal.map_or_else(|| numbers::decimal_mark(values, delimiter), Ok)?;
    let parse = |row: &Cells| {
        let number = |cell: &str| {
            numbers::parse(cell, decimal).map_err(|error| ProfileError::at(row.line, error))
        };
        let stamp = stamps::parse(&row.time, order).ok_or_else(|| {
            let hint = "if the date has a column of its own, name it with `date`";
            ProfileError::at(
                row.line,
                format!("{:?} is not a date and time such as 2024-01-31 13:45; {hint}", row.time),
            )
        })?;
        let solar = row.solar.as_deref().map_or(Ok(Some(0.0)), number)?;
        Ok(Row { line: row.line, stamp, feed_in: row.feed_in, load: number(&row.load)?, solar })
    };
    cells.iter().map(parse).collect()
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    // Text in memory, with rows of any length, has no way to fail.
    builder.from_reader(text.as_bytes()).into_records().map_while(Result::ok)
}

fn position(header: &StringRecord, name: &str) -> Option<usize> {
    let plain = |name: &str| {
        name.to_lowercase().split(|c: char| c.is_whitespace() || c == '_').collect::<String>()
    };
    header
        .iter()
        .position(|cell| cell == name)
        .or_else(|| header.iter().position(|cell| plain(cell) == plain(name)))
}

/// The delimiter and the row under which most of the named columns appear.
fn find_header(text: &str, columns: &Columns) -> Result<(u8, usize, StringRecord), ProfileError> {
    let names =
        [Some(&columns.time), columns.date.as_ref(), Some(&columns.load), columns.solar.as_ref()];
    let candidates = b",;\t|".iter().flat_map(|&delimiter| {
        records(text, delimiter)
            .take(MAX_PREAMBLE_ROWS)
            .enumerate()
            .map(move |(row, record)| (delimiter, row, record))
    });
    let best = candidates.min_by_key(|(_, row, record)| {
        let missing =
            names.iter().flatten().filter(|name| position(record, name).is_none()).count();
        (missing, record.len() < 2, *row)
    });
    best.ok_or_else(|| ProfileError("the file is empty".into()))
}

/// A record's position is where the last one ended, before any blank lines or the rest of a CRLF.
fn line_of(record: &StringRecord, text: &str) -> u64 {
    let Some(position) = record.position() else { return 0 };
    let breaks = text
        .as_bytes()
        .iter()
        .skip(position.byte() as usize)
        .take_while(|byte| b"\r\n".contains(byte));
    position.line() + breaks.filter(|&&byte| byte == b'\n').count() as u64
}

fn select(
    text: &str,
    records: impl Iterator<Item = StringRecord>,
    header: &StringRecord,
    columns: &Columns,
) -> Result<Vec<Cells>, ProfileError> {
    let find = |setting: &str, name: &str| {
        position(header, name).ok_or_else(|| {
            let found: Vec<String> =
                header.iter().take(30).map(|cell| cell.chars().take(40).collect()).collect();
            ProfileError(format!(
                "`{setting}` is {name:?}, but the file's columns are {found:?} (read as UTF-8)"
            ))
        })
    };
    let (time, load) = (find("time", &columns.time)?, find("load", &columns.load)?);
    let date = columns.date.as_ref().map(|name| find("date", name)).transpose()?;
    let solar = columns.solar.as_ref().map(|name| find("solar", name)).transpose()?;
    let mut rows = Vec::new();
    for record in records {
        let line = line_of(&record, text);
        let cell = |index| record.get(index).unwrap_or("");
        let time = date
            .map_or_else(|| cell(time).to_owned(), |date| format!("{} {}", cell(date), cell(time)));
        // Without this, the rows that it swallows would silently be missing.
        if record.iter().any(|cell| cell.matches('\n').nth(MAX_CELL_LINES - 1).is_some()) {
            return Err(ProfileError::at(line, "a quote is never closed"));
        }
        // Empty rows, totals, notes and repeated headers have no time, and leave a gap at worst.
        if !time.contains(|c: char| c.is_ascii_digit())
            || record.iter().eq(header)
            || cell(0).starts_with('#')
        {
            continue;
        }
        if record.iter().skip(header.len()).any(|extra| !extra.is_empty()) {
            return Err(ProfileError::at(
                line,
                "more cells than the header has; is a decimal comma unquoted?",
            ));
        }
        if rows.len() == MAX_ROWS {
            return Err(ProfileError::at(line, format!("a file may have {MAX_ROWS} rows")));
        }
        let feed_in = solar.is_none() && record.iter().any(is_feed_in_label);
        rows.push(Cells {
            line,
            time,
            feed_in,
            load: cell(load).into(),
            solar: solar.map(|solar| cell(solar).into()),
        });
    }
    // A label on every row is about something else, such as the file being an export.
    if rows.iter().all(|row| row.feed_in) {
        rows.iter_mut().for_each(|row| row.feed_in = false);
    }
    Ok(rows)
}

fn is_feed_in_label(cell: &str) -> bool {
    cell.split_whitespace()
        .any(|word| FEED_IN_LABELS.iter().any(|label| word.eq_ignore_ascii_case(label)))
}
