//! Dates and times as exports spell them. One order of day and month holds for the whole file.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};

use super::{DateOrder, ProfileError};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

const DAY_S: f64 = 86_400.0;
/// The number that spreadsheets give to 1 January 1970.
const SPREADSHEET_UNIX_DAY: f64 = 25_569.0;

/// A time as written: by the local clock, unless it has an offset.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stamp {
    pub clock: DateTime,
    pub offset: Option<Offset>,
}

/// Finds the order from the first date that can be read only one way.
pub(super) fn date_order<'a>(
    cells: impl Iterator<Item = (u64, &'a str)>,
) -> Result<DateOrder, ProfileError> {
    let mut doubtful = None;
    for (line, cell) in cells {
        match (parse(cell, DateOrder::DayFirst), parse(cell, DateOrder::MonthFirst)) {
            (Some(_), None) => return Ok(DateOrder::DayFirst),
            (None, Some(_)) => return Ok(DateOrder::MonthFirst),
            (Some(one), Some(other)) if one.clock != other.clock => {
                _ = doubtful.get_or_insert((line, cell))
            }
            _ => {}
        }
    }
    doubtful.map_or(Ok(DateOrder::DayFirst), |(line, cell)| {
        let fix = "add `dates = \"day-first\"` or `dates = \"month-first\"`";
        Err(ProfileError::at(
            line,
            format!("{cell:?} could start with the day or the month; {fix}"),
        ))
    })
}

/// Reads a time that is one number, told by its digits: a spreadsheet's days, by the local clock,
/// or Unix seconds or milliseconds.
fn counted(cell: &str) -> Option<Stamp> {
    let digits = cell.bytes().take_while(u8::is_ascii_digit).count();
    let (seconds_each, offset) = match digits {
        5 => (DAY_S, None),
        10 => (1.0, Some(Offset::UTC)),
        13 => (0.001, Some(Offset::UTC)),
        _ => return None,
    };
    let epoch = if offset.is_some() { 0.0 } else { SPREADSHEET_UNIX_DAY };
    let count: f64 = cell.replace(',', ".").parse().ok()?;
    let time = Timestamp::from_second(((count - epoch) * seconds_each).round() as i64).ok()?;
    Some(Stamp { clock: Offset::UTC.to_datetime(time), offset })
}

/// Reads a date and a time of day.
pub(super) fn parse(cell: &str, order: DateOrder) -> Option<Stamp> {
    if let Some(stamp) = counted(cell) {
        return Some(stamp);
    }
    let cell = cell.to_ascii_lowercase();
    // A spreadsheet drops the time from midnight.
    let Some(colon) = cell.find(':') else {
        return Some(Stamp { clock: date(&cell, order)?.into(), offset: None });
    };
    let (day, rest) =
        cell.split_at(cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let day = date(day.strip_suffix('t').unwrap_or(day), order)?;
    let (time, suffix) = rest.split_at(
        rest.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.').unwrap_or(rest.len()),
    );
    let mut parts = time.split('.').next()?.split(':').map(|part| part.parse::<i8>().ok());
    let (hour, minute, second) = (parts.next()??, parts.next()??, parts.next().unwrap_or(Some(0))?);
    let (hour, offset) = match suffix.trim() {
        "" => (hour, None),
        "am" if hour <= 12 => (hour % 12, None),
        "pm" if hour <= 12 => (hour % 12 + 12, None),
        "z" | "utc" => (hour, Some(Offset::UTC)),
        other => (hour, Some(offset(other)?)),
    };
    let clock = match (hour, minute, second) {
        (24, 0, 0) => day.checked_add(1.day()).ok()?.into(),
        _ => day.to_datetime(Time::new(hour, minute, second, 0).ok()?),
    };
    Some(Stamp { clock, offset })
}

fn date(text: &str, order: DateOrder) -> Option<Date> {
    let mut parts =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
    let (first, second, third, None) = (parts.next()?, parts.next()?, parts.next()?, parts.next())
    else {
        return None;
    };
    let named = |part: &str| {
        MONTHS.iter().position(|month| part.starts_with(month)).map(|index| index as i8 + 1)
    };
    let (year, month, day) = if first.len() == 4 && named(first).is_none() {
        (first, second, third)
    } else if named(first).is_some() || (named(second).is_none() && order == DateOrder::MonthFirst)
    {
        (third, first, second)
    } else {
        (third, second, first)
    };
    let year = year.parse::<i16>().ok()? + if year.len() == 2 { 2000 } else { 0 };
    Date::new(year, named(month).or_else(|| month.parse().ok())?, day.parse().ok()?).ok()
}

fn offset(text: &str) -> Option<Offset> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let digits = text.strip_prefix(['+', '-'])?.replace(':', "");
    let (hours, minutes) = digits.split_at_checked(2)?;
    let minutes: u8 = if minutes.is_empty() { 0 } else { minutes.parse().ok()? };
    Offset::from_seconds(
        sign * (i32::from(hours.parse::<u8>().ok()?) * 3600 + i32::from(minutes) * 60),
    )
    .ok()
}
