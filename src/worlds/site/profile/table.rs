//! From the bytes of an export to a header and rows of cells.

use std::borrow::Cow;

use csv::{ReaderBuilder, StringRecord, Trim};

use super::{Columns, Decimal, ProfileError, numbers};

/// Ten years of minutes fit; a larger file is a mistake that would fill the memory.
pub const MAX_BYTES: usize = 256 << 20;

/// Each cell of a row takes memory, even an empty one.
const MAX_LINE_BYTES: usize = 1 << 20;

/// How far down a title or a preamble may push the header.
const MAX_PREAMBLE_ROWS: usize = 50;

pub(super) struct Table<'a> {
    text: Cow<'a, str>,
    pub delimiter: u8,
    /// Empty names, if the file has none.
    pub header: StringRecord,
    pub header_line: u64,
    /// How many records come before the rows.
    skipped: usize,
}

impl<'a> Table<'a> {
    /// Takes the delimiter and the header under which most of the named columns appear.
    pub fn open(bytes: &'a [u8], columns: &Columns) -> Result<Self, ProfileError> {
        if bytes.len() > MAX_BYTES {
            return Err(ProfileError(format!("the file is larger than {} MiB", MAX_BYTES >> 20)));
        }
        let (mut text, ..) = encoding_rs::UTF_8.decode(bytes);
        // The CSV reader counts only line feeds as lines.
        if !text.contains('\n') {
            text = text.replace('\r', "\n").into();
        }
        if text.split(['\n', '\r']).any(|line| line.len() > MAX_LINE_BYTES) {
            let long =
                || ProfileError(format!("a line is longer than {} MiB", MAX_LINE_BYTES >> 20));
            return Err(binary(&text).unwrap_or_else(long));
        }
        let names = column_names(columns);
        let candidates = b",;\t|".iter().flat_map(|&delimiter| {
            let first = records(&text, delimiter).take(MAX_PREAMBLE_ROWS).enumerate();
            first.map(move |(row, record)| (delimiter, row, record))
        });
        let best = candidates.min_by_key(|(_, row, record)| {
            let lacks = |name: &str| positions(record, signed(record, name).1).is_empty();
            let missing = names.iter().filter(|name| lacks(name)).count();
            (missing, record.len() < 2, *row)
        });
        let (delimiter, row, mut header) =
            best.ok_or_else(|| ProfileError("the file is empty".into()))?;
        let header_line = line_of(&header, &text);
        let is_number = |cell: &str| {
            let parsed = [Decimal::Point, Decimal::Comma].map(|mark| numbers::parse(cell, mark));
            parsed.iter().any(|number| matches!(number, Ok(Some(_))))
        };
        let is_data = names.iter().all(|name| name.trim_start_matches('-').starts_with('#'))
            && header.iter().any(is_number);
        if is_data {
            header = header.iter().map(|_| "").collect();
        }
        Ok(Self { text, delimiter, header, header_line, skipped: row + usize::from(!is_data) })
    }

    /// The records below the header, each with its line.
    pub fn rows(&self) -> impl Iterator<Item = (u64, StringRecord)> {
        let rows = records(&self.text, self.delimiter).skip(self.skipped);
        rows.map(|record| (line_of(&record, &self.text), record))
    }

    /// The one column that a setting names.
    pub fn column(&self, setting: &str, name: &str) -> Result<usize, ProfileError> {
        match positions(&self.header, name)[..] {
            [column] => Ok(column),
            [] => Err(binary(&self.text).unwrap_or_else(|| {
                ProfileError(format!(
                    "`{setting}` is {name:?}, but the file's columns are {} (read as UTF-8)",
                    listed(&self.header)
                ))
            })),
            [first, second, ..] => Err(ProfileError::at(
                self.header_line,
                format!(
                    "two columns are called {name:?}; in `{setting}`, name one by its place, \
                     as \"#{}\" or \"#{}\"",
                    first + 1,
                    second + 1
                ),
            )),
        }
    }
}

/// Whether two names differ only in letter case, spaces and underscores.
pub(super) fn is_same_name(one: &str, other: &str) -> bool {
    fn plain(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|&c| !c.is_whitespace() && c != '_').flat_map(char::to_lowercase)
    }
    plain(one).eq(plain(other))
}

/// Splits off the `-` that subtracts a column, unless it is part of the column's name.
pub(super) fn signed<'a>(header: &StringRecord, name: &'a str) -> (f64, &'a str) {
    match name.strip_prefix('-') {
        Some(rest) if positions(header, name).is_empty() => (-1.0, rest),
        _ => (1.0, name),
    }
}

/// The first few names, cut short for a message.
pub(super) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let cut = |name: &str| name.chars().take(80).collect::<String>();
    format!("{:?}", names.into_iter().take(30).map(cut).collect::<Vec<_>>())
}

fn binary(text: &str) -> Option<ProfileError> {
    text.contains(|c: char| c.is_ascii_control() && !c.is_whitespace()).then(|| {
        let fix = "unpack it if it is an archive, and save a spreadsheet such as .xlsx as CSV";
        ProfileError(format!("this is not a CSV file in UTF-8, but a binary file; {fix}"))
    })
}

fn column_names(columns: &Columns) -> Vec<&String> {
    let single = [&columns.time, &columns.date, &columns.series, &columns.value];
    let mut names: Vec<_> = single.into_iter().flatten().chain(columns.filter.keys()).collect();
    if columns.series.is_none() {
        names.extend(columns.solar.iter().chain([&columns.load]).flat_map(|names| names.all()));
    }
    names
}

/// The columns with exactly this name, or else with a like one, or else at the place that it gives.
fn positions(header: &StringRecord, name: &str) -> Vec<usize> {
    let place = name.strip_prefix('#').and_then(|number| number.parse::<usize>().ok());
    let tests: [&dyn Fn(usize) -> bool; 3] = [
        &|column| &header[column] == name,
        &|column| is_same_name(&header[column], name),
        &|column| place == Some(column + 1),
    ];
    let matching = tests.iter().map(|test| (0..header.len()).filter(|&column| test(column)));
    matching.map(Vec::from_iter).find(|found| !found.is_empty()).unwrap_or_default()
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    // Text in memory, with rows of any length, has no way to fail.
    builder.from_reader(text.as_bytes()).into_records().map_while(Result::ok)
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
