//! From rows by the local clock to even steps of real time.

use std::collections::BTreeSet;

use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::table::Row;
use super::{Profile, ProfileError, Sample, Unit};

/// Ten years of minutes. A mistyped year would otherwise fill the memory with gaps.
pub(super) const MAX_STEPS: i64 = 5_300_000;

/// Coarser data says nothing about a battery's day.
const MAX_STEP_S: i64 = 6 * 3600;

/// A logger's stamps may stray from the even steps by one part in this many of a step.
const JITTER_PARTS: i64 = 10;

pub(super) fn arrange(
    mut rows: Vec<Row>,
    unit: Unit,
    zone: TimeZone,
) -> Result<Profile, ProfileError> {
    if rows
        .first()
        .zip(rows.last())
        .is_some_and(|(first, last)| first.stamp.clock > last.stamp.clock)
    {
        rows.reverse();
    }
    // Only a clock change shows whether stamps mark the start or the end of their interval.
    let (times_s, marks_end) = match resolve(&rows, &zone, false) {
        Ok(times_s) => (times_s, false),
        Err(error) => (resolve(&rows, &zone, true).map_err(|_| error)?, true),
    };
    let (first_s, last_s, step_s) = spacing(&times_s)?;
    let step_of = |time_s: i64| (time_s - first_s + step_s / 2) / step_s;
    if step_of(last_s) >= MAX_STEPS {
        return Err(ProfileError(format!(
            "the dates span more than {MAX_STEPS} steps of {step_s} s; is a year mistyped?"
        )));
    }
    let watts = unit.watts(step_s as u32);
    let mut samples = vec![None; step_of(last_s) as usize + 1];
    let mut filled = vec![[false; 2]; samples.len()];
    for (row, time_s) in rows.iter().zip(times_s) {
        let step = step_of(time_s);
        let taken = std::mem::replace(&mut filled[step as usize][usize::from(row.feed_in)], true);
        if taken || (time_s - first_s - step * step_s).abs() * JITTER_PARTS > step_s {
            return Err(ProfileError::at(
                row.line,
                format!("{} is off the file's steps of {step_s} s", row.stamp.clock),
            ));
        }
        let (Some(load), Some(solar)) = (row.load, row.solar) else { continue };
        let sample = samples[step as usize].get_or_insert(Sample { load_w: 0.0, solar_w: 0.0 });
        if row.feed_in {
            sample.solar_w += load.abs() * watts;
        } else {
            sample.load_w += load * watts;
            sample.solar_w += solar * watts;
        }
    }
    if samples.iter().all(Option::is_none) {
        return Err(ProfileError("the named columns hold no values".into()));
    }
    let start = Timestamp::from_second(first_s - if marks_end { step_s } else { 0 });
    Ok(Profile {
        start: start.map_err(|error| ProfileError(error.to_string()))?,
        step_s: step_s as u32,
        zone,
        samples,
    })
}

/// Each row's Unix time. In the hour that the clocks repeat, a stamp's first use is the earlier one.
fn resolve(rows: &[Row], zone: &TimeZone, marks_end: bool) -> Result<Vec<i64>, ProfileError> {
    let mut seen = BTreeSet::new();
    let resolve_row = |row: &Row| {
        let clock = row.stamp.clock;
        // An interval's end is written by the clock that was in force just before it.
        let inside = clock.saturating_sub(SignedDuration::from_secs(marks_end.into()));
        let offsets = match (row.stamp.offset, zone.to_ambiguous_timestamp(inside).offset()) {
            (Some(offset), _) | (None, AmbiguousOffset::Unambiguous { offset }) => [offset, offset],
            (None, AmbiguousOffset::Fold { before, after }) => [before, after],
            (None, AmbiguousOffset::Gap { .. }) => {
                let fix = "check `zone`; a logger that ignores summer time needs one such as \"Etc/GMT-1\"";
                return Err(ProfileError::at(
                    row.line,
                    format!("the clocks skipped {clock}; {fix}"),
                ));
            }
        };
        let mut times_s = offsets
            .into_iter()
            .filter_map(|offset| offset.to_timestamp(clock).ok())
            .map(Timestamp::as_second);
        times_s.find(|&time_s| seen.insert((time_s, row.feed_in))).ok_or_else(|| {
            ProfileError::at(
                row.line,
                format!(
                    "{clock} appears twice; remove one, or check `zone` if the clocks changed then"
                ),
            )
        })
    };
    rows.iter().map(resolve_row).collect()
}

/// The first time, the last, and the commonest interval.
fn spacing(times_s: &[i64]) -> Result<(i64, i64, i64), ProfileError> {
    let mut sorted = times_s.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    let mut intervals_s: Vec<i64> = sorted.windows(2).map(|pair| pair[1] - pair[0]).collect();
    intervals_s.sort_unstable();
    let commonest = intervals_s.chunk_by(PartialEq::eq).rev().max_by_key(|run| run.len());
    match commonest.map(|run| run[0]) {
        None => Err(ProfileError("the file needs rows for at least two times".into())),
        Some(step_s) if step_s > MAX_STEP_S => Err(ProfileError(format!(
            "rows are {step_s} s apart, and the most is {MAX_STEP_S} s; does `time` name the column with the time of day?"
        ))),
        Some(step_s) => Ok((sorted[0], sorted[sorted.len() - 1], step_s)),
    }
}
