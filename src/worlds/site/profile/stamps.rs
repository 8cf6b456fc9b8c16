//! Dates and times as exports spell them. One order of day and month holds for the whole file.

use std::collections::BTreeSet;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ToSpan};

use super::timeline::MAX_STEP_MS;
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

/// What stands between the start of a range and its end.
const RANGE_MARKS: [&str; 8] = [" to ", " - ", "–", "—", "/", "~", " bis ", " tot "];

/// How one file writes its times.
#[derive(Clone, Copy)]
pub(super) struct Format<'a> {
    order: DateOrder,
    /// Whether `10:00-11:00` is a range, and not a time with an offset.
    hyphen_is_range: bool,
    /// Gives abbreviations such as CEST their offsets.
    zone: &'a TimeZone,
}

impl<'a> Format<'a> {
    /// Takes the order of day and month, unless it is given, from the first date that shows it.
    pub fn of<'c>(
        cells: impl Iterator<Item = (u64, &'c str)> + Clone,
        order: Option<DateOrder>,
        zone: &'a TimeZone,
    ) -> Result<Self, ProfileError> {
        // After a hyphen, more than two distinct values must be ends of ranges: a zone has only two
        // offsets.
        let mut ends = BTreeSet::new();
        let hyphen_is_range = (cells.clone())
            .filter_map(|(_, cell)| cell.split_once(':')?.1.split_once('-'))
            .any(|(_, end)| end.len() <= "00:00:00".len() && ends.insert(end) && ends.len() > 2);
        let with = |order| Self { order, hyphen_is_range, zone };
        if let Some(order) = order {
            return Ok(with(order));
        }
        let (day_first, month_first) = (with(DateOrder::DayFirst), with(DateOrder::MonthFirst));
        let mut doubtful = None;
        let starts_with_year =
            |cell: &str| cell.bytes().take_while(u8::is_ascii_digit).count() >= 4;
        for (line, cell) in cells.filter(|(_, cell)| !starts_with_year(cell)) {
            match (day_first.parse(cell), month_first.parse(cell)) {
                (Some(_), None) => return Ok(day_first),
                (None, Some(_)) => return Ok(month_first),
                (Some(one), Some(other)) if one.clock != other.clock => {
                    _ = doubtful.get_or_insert((line, cell))
                }
                _ => {}
            }
        }
        doubtful.map_or(Ok(day_first), |(line, cell)| {
            let fix = "add `dates = \"day-first\"` or `dates = \"month-first\"`";
            Err(ProfileError::at(
                line,
                format!("{cell:?} could start with the day or the month; {fix}"),
            ))
        })
    }

    /// Reads a date and a time of day, or the start of a range of them.
    pub fn parse(self, cell: &str) -> Option<Stamp> {
        if let Some(stamp) = compact(cell).or_else(|| counted(cell)) {
            return Some(stamp);
        }
        let cell = cell.to_ascii_lowercase();
        // A spreadsheet drops the time from midnight.
        let Some(position) = time_position(&cell) else {
            return Some(Stamp { clock: date(&cell, self.order)?.into(), offset: None });
        };
        let (day, rest) = cell.split_at(position);
        let day = date(day.strip_suffix('t').unwrap_or(day), self.order)?;
        self.on_day(day, self.split_range(rest).0)
    }

    /// The length of a range by the clock, if the cell holds one.
    pub fn range_ms(self, cell: &str) -> Option<i64> {
        let cell = cell.to_ascii_lowercase();
        let (start, end) = self.split_range(&cell[time_position(&cell)?..]);
        let end = &end[time_position(end)?..];
        let day = self.parse(&cell)?.clock.date();
        let length = self.on_day(day, end)?.clock.duration_since(self.on_day(day, start)?.clock);
        let length_s = length.as_secs().rem_euclid(DAY_S as i64);
        // A range may end with its last second or minute, as 10:00 to 10:14 does.
        let whole_s = [length_s + 1, length_s + 60].into_iter().find(|it| it % 300 == 0);
        Some(1000 * whole_s.unwrap_or(length_s)).filter(|it| (1..=MAX_STEP_MS).contains(it))
    }

    /// Splits text that starts with a time of day where the end of its range begins.
    fn split_range(self, text: &str) -> (&str, &str) {
        let marks = RANGE_MARKS.into_iter().chain(self.hyphen_is_range.then_some("-"));
        text.split_at(marks.filter_map(|mark| text.find(mark)).min().unwrap_or(text.len()))
    }

    /// Reads a time of day, with its offset if it has one.
    fn on_day(self, day: Date, rest: &str) -> Option<Stamp> {
        let (time, suffix) = rest.split_at(
            rest.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.').unwrap_or(rest.len()),
        );
        let (time, fraction) = time.split_once('.').unwrap_or((time, ""));
        let nanosecond = match fraction {
            "" => 0,
            digits => format!("{digits:0<9.9}").parse().ok()?,
        };
        let mut parts = time.split(':').map(|part| part.parse::<i8>().ok());
        let (hour, minute, second) =
            (parts.next()??, parts.next()??, parts.next().unwrap_or(Some(0))?);
        let (hour, suffix) = match suffix.trim().split_at_checked(2) {
            Some(("am", suffix)) if hour <= 12 => (hour % 12, suffix),
            Some(("pm", suffix)) if hour <= 12 => (hour % 12 + 12, suffix),
            _ => (hour, suffix),
        };
        let clock = match (hour, minute, second) {
            (24, 0, 0) => day.checked_add(1.day()).ok()?.into(),
            _ => day.to_datetime(Time::new(hour, minute, second, nanosecond).ok()?),
        };
        let offset = match suffix.trim().trim_matches(['(', ')']) {
            "" => None,
            "z" | "utc" | "gmt" => Some(Offset::UTC),
            other => Some(offset(other).or_else(|| self.abbreviated(other, clock))?),
        };
        Some(Stamp { clock, offset })
    }

    /// The offset that the zone calls by this name, on either side of a clock change.
    fn abbreviated(self, name: &str, clock: DateTime) -> Option<Offset> {
        let time = self.zone.to_ambiguous_timestamp(clock);
        [time.earlier().ok()?, time.later().ok()?]
            .map(|time| self.zone.to_offset_info(time))
            .into_iter()
            .find(|info| info.abbreviation().eq_ignore_ascii_case(name))
            .map(|info| info.offset())
    }
}

/// Where the first time of day starts.
fn time_position(text: &str) -> Option<usize> {
    Some(text[..text.find(':')?].trim_end_matches(|c: char| c.is_ascii_digit()).len())
}

/// Reads digits such as 202401311345, down to the hour, minute or second.
fn compact(cell: &str) -> Option<Stamp> {
    let fits = matches!(cell.len(), 10 | 12 | 14) && cell.starts_with("20");
    let digits = fits.then(|| format!("{cell:0<14}"))?;
    Some(Stamp { clock: DateTime::strptime("%Y%m%d%H%M%S", digits).ok()?, offset: None })
}

/// Reads a time that is one number, told by its digits: a spreadsheet's days, by the local clock,
/// or Unix seconds or milliseconds.
fn counted(cell: &str) -> Option<Stamp> {
    let digits = cell.bytes().take_while(u8::is_ascii_digit).count();
    let count = || cell.replace(',', ".").parse::<f64>().ok();
    let (time_ms, offset) = match digits {
        5 => (((count()? - SPREADSHEET_UNIX_DAY) * DAY_S).round() * 1000.0, None),
        10 => (count()? * 1000.0, Some(Offset::UTC)),
        13 => (count()?, Some(Offset::UTC)),
        _ => return None,
    };
    let time = Timestamp::from_millisecond(time_ms.round() as i64).ok()?;
    Some(Stamp { clock: Offset::UTC.to_datetime(time), offset })
}

fn date(text: &str, order: DateOrder) -> Option<Date> {
    let text = text.trim();
    match text.len() {
        _ if !text.bytes().all(|byte| byte.is_ascii_digit()) => {}
        5 => return Some(counted(text)?.clock.date()),
        _ => return Date::strptime("%Y%m%d", text).ok().filter(|_| text.len() == 8),
    }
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
    let text = text.trim_start_matches("utc").trim_start_matches("gmt");
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let digits = text.strip_prefix(['+', '-'])?.replace(':', "");
    let (hours, minutes) = digits.split_at_checked(digits.len().min(2))?;
    let minutes: u8 = if minutes.is_empty() { 0 } else { minutes.parse().ok()? };
    Offset::from_seconds(
        sign * (i32::from(hours.parse::<u8>().ok()?) * 3600 + i32::from(minutes) * 60),
    )
    .ok()
}
