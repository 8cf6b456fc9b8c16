//! From stamps by the local clock to real time, with each time once.

use std::collections::BTreeMap;

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::series::{Reading, Series};
use super::sources::Source;
use super::timeline::{HOUR_MS, MAX_STEP_MS};

#[derive(Clone, Copy)]
pub(super) struct Point {
    pub line: u64,
    /// Since 1970.
    pub time_ms: i64,
    /// How long the value holds, if the file says.
    pub range_ms: Option<i64>,
    pub value: Option<f64>,
}

pub(super) struct Placed {
    /// Each source's points, in the order of time.
    pub series: Vec<(Source, Vec<Point>)>,
    /// Whether a stamp marks the end of its interval.
    pub marks_end: bool,
    /// The lines of each reading that was repeated, and of its repeat.
    pub repeats: Vec<[u64; 2]>,
}

impl Placed {
    /// Whether so much was repeated that the file may hold two series with the same values.
    pub fn is_mostly_repeated(&self) -> bool {
        2 * self.repeats.len() > self.series.iter().map(|(_, points)| points.len()).sum::<usize>()
    }
}

pub(super) enum Conflict {
    /// The clocks never showed this time.
    Skipped { line: u64, clock: DateTime },
    /// Two lines give different values for one time.
    Twice { lines: [u64; 2], values: [f64; 2], clock: DateTime },
}

/// Only a clock change shows which end of its interval a stamp marks: taken for the wrong one,
/// some stamps are skipped or repeated.
pub(super) fn place(series: &[Series], zone: &TimeZone) -> Result<Placed, Conflict> {
    let attempt = |marks_end| {
        let mut placed = Placed { series: Vec::new(), marks_end, repeats: Vec::new() };
        for Series { source, readings } in series {
            let points = points(readings, zone, marks_end, &mut placed.repeats)?;
            placed.series.push((source.clone(), points));
        }
        Ok(placed)
    };
    match attempt(false) {
        Ok(starts) if starts.repeats.is_empty() => Ok(starts),
        Ok(starts) => Ok(attempt(true)
            .ok()
            .filter(|ends| ends.repeats.len() < starts.repeats.len())
            .unwrap_or(starts)),
        Err(conflict) => attempt(true).map_err(|_| conflict),
    }
}

/// In the hour that the clocks repeat, a stamp's first use is the earlier one.
fn points(
    readings: &[Reading],
    zone: &TimeZone,
    marks_end: bool,
    repeats: &mut Vec<[u64; 2]>,
) -> Result<Vec<Point>, Conflict> {
    let turns = readings.windows(2).map(|pair| pair[1].stamp.clock.cmp(&pair[0].stamp.clock));
    let is_newest_first = turns.map(|turn| turn as i64).sum::<i64>() < 0;
    let mut points = BTreeMap::<i64, Point>::new();
    let mut range_ms = None;
    for index in 0..readings.len() {
        let index = if is_newest_first { readings.len() - 1 - index } else { index };
        let Reading { line, stamp, range_ms: written_ms, value } = readings[index];
        let clock = stamp.clock;
        // An interval's end is written by the clock that was in force just before it.
        let inside = clock.saturating_sub(SignedDuration::from_secs(marks_end.into()));
        let offsets = match (stamp.offset, zone.to_ambiguous_timestamp(inside).offset()) {
            (Some(offset), _) | (None, AmbiguousOffset::Unambiguous { offset }) => [offset, offset],
            (None, AmbiguousOffset::Fold { before, after }) => [before, after],
            // Some exports list the skipped hour, and leave it empty.
            (None, AmbiguousOffset::Gap { .. }) if value.is_none() && !marks_end => continue,
            (None, AmbiguousOffset::Gap { .. }) => return Err(Conflict::Skipped { line, clock }),
        };
        let [Ok(earlier), Ok(later)] = offsets.map(|offset| offset.to_timestamp(clock)) else {
            return Err(Conflict::Skipped { line, clock });
        };
        // Near a clock change a range's ends may be by different clocks, so the last length stays.
        if written_ms.or(range_ms).is_some() && !is_near_change(zone, earlier) {
            range_ms = written_ms;
        }
        let point = |time_ms| Point { line, time_ms, range_ms, value };
        let times_ms = [earlier.as_millisecond(), later.as_millisecond()];
        if let Some(free_ms) = times_ms.into_iter().find(|time_ms| !points.contains_key(time_ms)) {
            points.insert(free_ms, point(free_ms));
            continue;
        }
        let held = times_ms.map(|time_ms| (points[&time_ms].line, points[&time_ms].value));
        repeats.push([held[0].0, line]);
        let Some(value) = value.filter(|&value| held.iter().all(|held| held.1 != Some(value)))
        else {
            continue;
        };
        match held {
            [(other_line, Some(other)), (_, Some(_))] => {
                let (lines, values) = ([other_line, line], [other, value]);
                return Err(Conflict::Twice { lines, values, clock });
            }
            // A later download may fill what an earlier one left empty.
            [(_, first), _] => {
                let time_ms = times_ms[usize::from(first.is_some())];
                points.insert(time_ms, point(time_ms));
            }
        }
    }
    Ok(points.into_values().collect())
}

fn is_near_change(zone: &TimeZone, time: Timestamp) -> bool {
    let offset = |shift_ms| {
        time.checked_add(SignedDuration::from_millis(shift_ms)).map(|it| zone.to_offset(it)).ok()
    };
    offset(-HOUR_MS) != offset(MAX_STEP_MS)
}
