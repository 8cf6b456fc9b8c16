//! From points in real time to mean powers over even steps.

use jiff::Timestamp;

use super::instants::{Placed, Point};
use super::sources::{Role, Source};
use super::{Columns, ProfileError, totals};

/// Ten years of minutes. A mistyped year would otherwise fill the memory with gaps.
pub(super) const MAX_STEPS: i64 = 5_300_000;

const MINUTE_MS: i64 = 60_000;
pub(super) const HOUR_MS: i64 = 60 * MINUTE_MS;

/// Coarser data says nothing about a battery's day.
pub(super) const MAX_STEP_MS: i64 = 6 * HOUR_MS;
/// Readings at uneven times are averaged over this, which is how long meters average.
pub(super) const DEFAULT_STEP_MS: i64 = 15 * MINUTE_MS;
const USUAL_STEPS_MINUTES: [i64; 7] = [1, 2, 5, 10, 15, 30, 60];

/// A logger's stamps may stray from the even steps by one part in this many of a step.
const JITTER_PARTS: i64 = 10;
/// This many equal intervals in a row are a change of the step, and not missing rows.
const MIN_RUN: usize = 6;

/// A time over which the power is taken to be constant.
pub(super) struct Span {
    pub from_ms: i64,
    pub to_ms: i64,
    pub power_w: Option<f64>,
}

/// The steps of the profile.
pub(super) struct Grid {
    pub start_ms: i64,
    pub step_ms: i64,
    steps: usize,
}

/// One source's mean power in each step.
pub(super) type Powers = (Source, Vec<Option<f64>>);

/// How far apart a file's rows are.
pub(super) struct Spacing {
    first_ms: i64,
    last_ms: i64,
    commonest_ms: i64,
    /// The shortest step that the file keeps to for a while.
    step_ms: i64,
    /// A point that is off those steps, if there is one.
    off_step: Option<Point>,
    /// Whether most intervals are longer than the step, as when only changes are logged.
    is_sparse: bool,
}

impl Spacing {
    pub fn of(series: &[(Source, Vec<Point>)]) -> Result<Self, ProfileError> {
        let each = || series.iter().map(|(_, points)| points);
        let mut times_ms: Vec<i64> = each().flatten().map(|point| point.time_ms).collect();
        times_ms.sort_unstable();
        times_ms.dedup();
        // Series that are logged moments apart share their steps.
        let own_ms = each().flat_map(|points| intervals(points.iter().map(|it| it.time_ms)));
        let moment_ms = own_ms.min().unwrap_or(0) / JITTER_PARTS;
        let mut intervals_ms = intervals(times_ms.iter().copied());
        intervals_ms.retain(|&interval_ms| interval_ms > moment_ms);
        let runs = || intervals_ms.chunk_by(PartialEq::eq).filter(|run| run.len() >= MIN_RUN);
        let (shortest_run_ms, in_runs) =
            (runs().map(|run| run[0]).min(), runs().map(<[i64]>::len).sum::<usize>());
        intervals_ms.sort_unstable();
        let commonest = intervals_ms.chunk_by(PartialEq::eq).rev().max_by_key(|run| run.len());
        let Some(commonest) = commonest else {
            return Err(ProfileError("the file needs rows for at least two times".into()));
        };
        let median_ms = intervals_ms[(intervals_ms.len() - 1) / 2];
        let (first_ms, commonest_ms) = (times_ms[0], commonest[0]);
        let is_sparse = 2 * commonest.len().max(in_runs) < intervals_ms.len();
        let usual_ms = if is_sparse { median_ms } else { commonest_ms };
        if usual_ms > MAX_STEP_MS {
            return Err(ProfileError(format!(
                "rows are {} s apart, and the most is {} s; does `time` name the column with the time of day?",
                usual_ms / 1000,
                MAX_STEP_MS / 1000
            )));
        }
        let step_ms = commonest_ms.min(shortest_run_ms.unwrap_or(i64::MAX));
        // Ranges that are shorter than the time between the rows leave gaps.
        let mut ranges_ms: Vec<_> = each().flatten().filter_map(|point| point.range_ms).collect();
        ranges_ms.sort_unstable();
        let range_ms = ranges_ms.get(ranges_ms.len() / 2).copied();
        let step_ms = range_ms.filter(|range_ms| step_ms % range_ms == 0).unwrap_or(step_ms);
        let last_ms = times_ms[times_ms.len() - 1];
        let mut spacing =
            Self { first_ms, last_ms, commonest_ms, step_ms, off_step: None, is_sparse };
        spacing.off_step = each().find_map(|points| spacing.first_off_step(points));
        Ok(spacing)
    }

    pub fn is_even(&self) -> bool {
        self.off_step.is_none() && !self.is_sparse
    }

    fn snapped(&self, time_ms: i64) -> i64 {
        self.first_ms + (time_ms - self.first_ms + self.step_ms / 2) / self.step_ms * self.step_ms
    }

    fn first_off_step(&self, points: &[Point]) -> Option<Point> {
        let mut previous_ms = None;
        points.iter().copied().find(|point| {
            let snapped_ms = self.snapped(point.time_ms);
            previous_ms.replace(snapped_ms) == Some(snapped_ms)
                || (point.time_ms - snapped_ms).abs() * JITTER_PARTS > self.step_ms
        })
    }

    /// Gives each value on the even steps its interval, which is longer where the file's step is.
    fn even_spans(&self, source: &Source, points: &[Point], keeps_empty: bool) -> Vec<Span> {
        let points: Vec<_> = points.iter().filter(|it| keeps_empty || it.value.is_some()).collect();
        let intervals_ms = intervals(points.iter().map(|point| point.time_ms));
        let (mut lengths_ms, mut length_ms) = (Vec::new(), self.commonest_ms);
        for run in intervals_ms.chunk_by(PartialEq::eq) {
            if run.len() >= MIN_RUN && run[0] <= HOUR_MS.max(self.commonest_ms) {
                length_ms = run[0];
            } else if run[0] < length_ms {
                length_ms = self.step_ms;
            }
            lengths_ms.extend(run.iter().map(|_| length_ms));
        }
        lengths_ms.push(length_ms);
        let span = |(point, length_ms): (&Point, i64)| {
            let length_ms = point.range_ms.unwrap_or(length_ms);
            Span {
                from_ms: point.time_ms,
                to_ms: point.time_ms + length_ms,
                power_w: point.value.map(|value| value * source.unit.watts(length_ms)),
            }
        };
        points.into_iter().zip(lengths_ms).map(span).collect()
    }

    /// A power logged at uneven times holds until the next. A logger that writes only changes may be
    /// silent all night at zero, but any other value is stale after an hour.
    fn held_spans(&self, source: &Source, points: &[Point]) -> Vec<Span> {
        let ends_ms = points.iter().skip(1).map(|point| point.time_ms).chain([self.last_ms + 1]);
        let stale_ms = HOUR_MS.max(self.commonest_ms);
        let span = |(point, next_ms): (&Point, i64)| Span {
            from_ms: point.time_ms,
            to_ms: match (point.range_ms, point.value) {
                (Some(range_ms), _) => point.time_ms + range_ms,
                (None, Some(0.0)) => next_ms,
                _ => next_ms.min(point.time_ms + stale_ms),
            },
            power_w: point.value.map(|value| value * source.unit.watts(HOUR_MS)),
        };
        points.iter().zip(ends_ms).map(span).collect()
    }
}

/// The time from each to the next, in whole seconds, or as the usual step that it nearly is.
fn intervals(times_ms: impl Iterator<Item = i64> + Clone) -> Vec<i64> {
    let rounded = |(from_ms, to_ms): (i64, i64)| {
        let interval_ms = to_ms - from_ms;
        let mut usual_ms = USUAL_STEPS_MINUTES.into_iter().map(|minutes| minutes * MINUTE_MS);
        usual_ms
            .find(|usual_ms| (interval_ms - usual_ms).abs() * 2 * JITTER_PARTS <= *usual_ms)
            .unwrap_or(((interval_ms + 500) / 1000).max(1) * 1000)
    };
    times_ms.clone().zip(times_ms.skip(1)).map(rounded).collect()
}

pub(super) fn arrange(
    Placed { mut series, marks_end, .. }: Placed,
    spacing: &Spacing,
    columns: &Columns,
) -> Result<(Grid, Vec<Powers>), ProfileError> {
    let of_load = series.iter().filter(|(source, _)| source.role != Role::Solar);
    if of_load.flat_map(|(_, points)| points).all(|point| point.value.is_none()) {
        return Err(ProfileError(format!("`load` is {:?}, which holds no values", columns.load)));
    }
    let are_totals = totals::recognise(&series, columns.running_total.as_ref())?;
    let mut kinds = series.iter().zip(&are_totals);
    let needs_steps = kinds.any(|((source, _), is_total)| source.unit.is_energy() && !is_total);
    if let Some(off_step) = spacing.off_step.filter(|_| needs_steps) {
        let time = Timestamp::from_millisecond(off_step.time_ms).unwrap_or_default();
        let step_s = spacing.step_ms / 1000;
        let fix = "correct the time, or check that `unit` is one of energy";
        let why = format!("{time} is off the file's steps of {step_s} s; {fix}");
        return Err(ProfileError::at(off_step.line, why));
    }
    let is_even = needs_steps || spacing.is_even();
    // Grid operators leave a direction empty while the other is in use.
    let keeps_empty = series.iter().any(|(source, _)| source.role == Role::FeedIn);
    let (mut from_ms, mut to_ms, mut all) = (i64::MAX, i64::MIN, Vec::new());
    for ((source, points), &is_total) in series.iter_mut().zip(&are_totals) {
        let shift_ms = if marks_end && !is_total { spacing.step_ms } else { 0 };
        for point in points.iter_mut().filter(|_| is_even) {
            point.time_ms = spacing.snapped(point.time_ms) - shift_ms;
        }
        let (spans, after_ms) = match (is_total, is_even) {
            (true, _) => (totals::spans(points, source.unit), 0),
            (false, true) => (spacing.even_spans(source, points, keeps_empty), spacing.step_ms),
            (false, false) => (spacing.held_spans(source, points), 0),
        };
        from_ms = points.first().map_or(from_ms, |first| from_ms.min(first.time_ms));
        to_ms = points.last().map_or(to_ms, |last| to_ms.max(last.time_ms + after_ms));
        to_ms = spans.last().filter(|_| is_even).map_or(to_ms, |last| to_ms.max(last.to_ms));
        *points = Vec::new();
        all.push(spans);
    }
    let grid = Grid::over(from_ms, to_ms, is_even.then_some(spacing.step_ms), columns.step_s)?;
    let powers = series.into_iter().zip(all).zip(are_totals);
    let powers =
        powers.map(|(((source, _), spans), is_total)| (source, grid.means(&spans, is_total)));
    let powers = powers.collect();
    Ok((grid, powers))
}

impl Grid {
    fn over(
        from_ms: i64,
        to_ms: i64,
        own_step_ms: Option<i64>,
        step_s: Option<u32>,
    ) -> Result<Self, ProfileError> {
        let step_ms = step_s.map(|step_s| i64::from(step_s) * 1000).or(own_step_ms);
        let step_ms = step_ms.unwrap_or(DEFAULT_STEP_MS);
        let start_ms = from_ms - own_step_ms.map_or(from_ms.rem_euclid(step_ms), |_| 0);
        let steps = (to_ms - start_ms + step_ms - 1) / step_ms;
        if steps > MAX_STEPS {
            return Err(ProfileError(format!(
                "the dates span more than {MAX_STEPS} steps of {} s; is a year mistyped?",
                step_ms / 1000
            )));
        }
        Ok(Self { start_ms, step_ms, steps: steps as usize })
    }

    /// A step that is partly known has the mean of that part. A running total's has just the energy
    /// that was counted, so that the steps add up to the meter's own figure.
    fn means(&self, spans: &[Span], is_total: bool) -> Vec<Option<f64>> {
        let mut sums = vec![(0.0, 0.0); self.steps];
        for span in spans {
            let Some(power_w) = span.power_w else { continue };
            let (from_ms, to_ms) = (span.from_ms - self.start_ms, span.to_ms - self.start_ms);
            let steps = (from_ms / self.step_ms..).take_while(|step| step * self.step_ms < to_ms);
            for step in steps {
                let Some((sum_w, known)) = sums.get_mut(step as usize) else { break };
                let begin_ms = step * self.step_ms;
                let overlap_ms = to_ms.min(begin_ms + self.step_ms) - from_ms.max(begin_ms);
                let share = overlap_ms as f64 / self.step_ms as f64;
                (*sum_w, *known) = (*sum_w + power_w * share, *known + share);
            }
        }
        let mean = |(sum_w, known): (f64, f64)| {
            (known > 0.0).then(|| if is_total { sum_w } else { sum_w / known })
        };
        sums.into_iter().map(mean).collect()
    }
}
