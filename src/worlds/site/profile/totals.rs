//! Running totals: telling a meter's readings from energy per step, and taking their differences.

use super::columns::Totals;
use super::instants::Point;
use super::resets::Resets;
use super::sources::{Role, Source};
use super::table::is_same_name;
use super::timeline::{DEFAULT_STEP_MS, HOUR_MS, MAX_STEP_MS, Span};
use super::{ProfileError, Unit};

/// A load falls about as often as it rises. One that rises this many times as often may be a total.
const SUSPECT_RISES_PER_FALL: usize = 3;
/// A total that starts again each day rises at least this many times in between.
const SURE_RISES_PER_FALL: usize = 5;
/// A load may rise fewer times than this in a row by chance.
const MIN_RISES: usize = 5;
/// No load rises this often, for a whole day, without falling.
const MIN_RISES_IN_A_DAY: usize = 12;
/// A meter that has run for some weeks moves by less than this share of its reading.
const SMALL_MOVE: f64 = 0.001;
/// A fall to less than this share of the reading looks like a reset, and not like a lighter load.
const RESET_SHARE: f64 = 0.25;
/// A total may be corrected downwards once in this many rises.
const RISES_PER_CORRECTION: usize = 20;

/// A total that keeps this share of its reading was corrected or ran backwards, and was not reset.
const CORRECTION_SHARE: f64 = 0.9;
/// A jump of this many times the largest ordinary rise is not energy that was used.
const MAX_JUMP: f64 = 4.0;
/// A register that wraps holds at least this many of its largest rises, and a day's total fewer.
const MIN_RISES_TO_WRAP: f64 = 300.0;
/// A change this many times the size of the others is a wrong reading or another meter.
const OUTLIER_RATIO: f64 = 20.0;
/// Fewer changes than this do not show what is ordinary.
const MIN_CHANGES: usize = 20;
/// Up to this power, an outlier may be one appliance in a building that is otherwise idle.
const MAX_APPLIANCE_W: f64 = 25_000.0;

#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub time_ms: i64,
    pub value: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Total,
    /// It could be a total or not.
    Doubtful,
    /// It rises too seldom to tell.
    NeverFalls,
    /// As a tariff's register is while the other tariff runs.
    Constant,
    PerStep,
}

fn readings(points: &[Point]) -> Vec<Reading> {
    let reading = |point: &Point| Some(Reading { time_ms: point.time_ms, value: point.value? });
    points.iter().filter_map(reading).collect()
}

fn shape(readings: &[Reading]) -> Shape {
    let count = |test: fn(f64, f64) -> bool| {
        readings.windows(2).filter(|pair| test(pair[0].value, pair[1].value)).count()
    };
    let (rises, falls) = (count(|from, to| to > from), count(|from, to| to < from));
    let corrections = count(|from, to| to < from && to >= from * RESET_SHARE);
    let eases = count(|from, to| (from * RESET_SHARE..from * CORRECTION_SHARE).contains(&to));
    let small_moves = count(|from, to| to != from && (to - from).abs() < from.abs() * SMALL_MOVE);
    let moves_little = small_moves >= 2 && 2 * small_moves > rises + falls;
    let length_ms = readings.last().map_or(0, |last| last.time_ms - readings[0].time_ms);
    let rises_for_days =
        length_ms >= 24 * HOUR_MS && rises >= MIN_RISES_IN_A_DAY.max(SURE_RISES_PER_FALL * falls);
    let mostly_rises = rises >= MIN_RISES.max(SUSPECT_RISES_PER_FALL * falls);
    let is_seldom_corrected = corrections * RISES_PER_CORRECTION <= rises;
    // However short the file, a total never falls, and it may stand far above all that it gains.
    let only_rises = falls == 0 && rises > 0 && {
        let (first, last) = (readings[0].value, readings[readings.len() - 1].value);
        first >= last * CORRECTION_SHARE
            || rises >= 2 && (readings.len() >= MIN_RISES || 2.0 * first > last)
    };
    if is_seldom_corrected && (rises_for_days || mostly_rises && moves_little) {
        Shape::Total
    } else if moves_little
        || only_rises
        || mostly_rises && eases * RISES_PER_CORRECTION <= rises
        || Resets::of(readings).is_some()
    {
        Shape::Doubtful
    } else if rises + falls == 0 {
        Shape::Constant
    } else if falls == 0 {
        Shape::NeverFalls
    } else {
        Shape::PerStep
    }
}

/// Which series are running totals, by what the user stated or else by their shapes.
pub(super) fn recognise(
    series: &[(Source, Vec<Point>)],
    stated: Option<&Totals>,
) -> Result<Vec<bool>, ProfileError> {
    if let Some(stated) = stated {
        return as_stated(series, stated);
    }
    let shapes: Vec<_> = series.iter().map(|(_, points)| shape(&readings(points))).collect();
    let totals = series.iter().zip(&shapes).filter(|(_, shape)| **shape == Shape::Total);
    let roles: Vec<Role> = totals.map(|((source, _), _)| source.role).collect();
    let decide = |((source, points), &shape): (&(Source, Vec<Point>), &Shape)| {
        let beside_total = !roles.is_empty();
        // A column beside a running total of the same role is one too, and so is constant solar
        // energy.
        let is_register = roles.contains(&source.role)
            || beside_total && shape == Shape::Constant && source.role != Role::Load;
        let fix = match (shape, source.unit.is_energy()) {
            (Shape::Total, false) => {
                "give its `unit` of energy, or add `running_total = false` if it is a power"
            }
            (Shape::PerStep, _) | (_, false) => return Ok(false),
            (Shape::Total, true) => return Ok(true),
            _ if is_register => return Ok(true),
            (Shape::Constant | Shape::NeverFalls, true) if !beside_total => return Ok(false),
            _ => "add `running_total = true`, or `false`, or a list of the names that are totals",
        };
        let known = points.iter().filter_map(|point| Some((point.line, point.value?)));
        let (lines, values): (Vec<_>, Vec<_>) = known.take(4).unzip();
        let why = format!("{:?} starts {values:?}, and looks like a running total", source.name);
        lines
            .first()
            .map_or(Ok(false), |&line| Err(ProfileError::at(line, format!("{why}; {fix}"))))
    };
    series.iter().zip(&shapes).map(decide).collect()
}

fn as_stated(series: &[(Source, Vec<Point>)], stated: &Totals) -> Result<Vec<bool>, ProfileError> {
    let energies = || series.iter().map(|(it, _)| it.unit.is_energy().then_some(&it.name));
    let is = |own: Option<&String>, name: &str| own.is_some_and(|own| is_same_name(own, name));
    let refusal = |what: &str| {
        let need = "a name from `load` or `solar`, with a `unit` of energy such as kWh";
        Err(ProfileError(format!("`running_total` is {what}, but needs {need}")))
    };
    match stated {
        Totals::All(true) if energies().all(|name| name.is_none()) => refusal("true"),
        Totals::All(all) => Ok(energies().map(|name| *all && name.is_some()).collect()),
        Totals::Named(names) => {
            let names = || names.all().iter();
            match names().find(|name| !energies().any(|own| is(own, name))) {
                Some(name) => refusal(&format!("{name:?}")),
                None => Ok(energies().map(|own| names().any(|name| is(own, name))).collect()),
            }
        }
    }
}

/// The mean power from each reading to the next.
pub(super) fn spans(points: &[Point], unit: Unit) -> Vec<Span> {
    let readings = readings(points);
    if let Some(resets) = Resets::of(&readings) {
        return resets.spans(&readings, unit);
    }
    let readings = without_spikes(&readings);
    let meter = Meter::of(&readings);
    let mut spans: Vec<Span> = Vec::new();
    let Some((&(mut last), mut rest)) = readings.split_first() else { return spans };
    while let Some(&next) = rest.first() {
        let dropout = meter.dropout(last, rest);
        rest = &rest[dropout.max(1)..];
        if dropout > 0 {
            continue;
        }
        let was_moving = spans.last().is_some_and(|span| span.power_w != Some(0.0));
        let length_ms = next.time_ms - last.time_ms;
        // After a long silence the energy is known, but not when it was used.
        let energy = (meter.energy(last.value, next.value, was_moving))
            .filter(|energy| length_ms <= MAX_STEP_MS || energy.abs() <= meter.largest_rise);
        let power_w = energy.map(|energy| energy * unit.watts(length_ms));
        spans.push(Span { from_ms: last.time_ms, to_ms: next.time_ms, power_w });
        last = next;
    }
    forget_change_of_meter(&mut spans);
    spans
}

/// Leaves out each single reading that lies far from both of its neighbours, where those agree.
fn without_spikes(readings: &[Reading]) -> Vec<Reading> {
    let changes = readings.windows(2).map(|pair| (pair[1].value - pair[0].value).abs());
    let mut changes: Vec<f64> = changes.filter(|&change| change > 0.0).collect();
    changes.sort_by(f64::total_cmp);
    let is_spike = |index: usize| {
        let Some([before, reading, after]) = readings.get(index.max(1) - 1..index + 2) else {
            return false;
        };
        let rise = after.value - before.value;
        changes.len() >= MIN_CHANGES
            && before.value != 0.0
            && rise >= 0.0
            && (reading.value - before.value).abs()
                > OUTLIER_RATIO * rise.max(changes[changes.len() / 2])
    };
    (0..readings.len()).filter(|&index| !is_spike(index)).map(|index| readings[index]).collect()
}

/// Treats one huge step of the total as a change of meter, and makes it a gap. If the reading stood
/// still before it, the energy is spread over that time instead.
fn forget_change_of_meter(spans: &mut [Span]) {
    // Readings that come moments apart say little about the power.
    let size_w = |span: &Span| {
        let share = (span.to_ms - span.from_ms) as f64 / DEFAULT_STEP_MS as f64;
        span.power_w.map_or(0.0, f64::abs) * share.min(1.0)
    };
    let mut moving: Vec<usize> = (0..spans.len()).filter(|&it| size_w(&spans[it]) > 0.0).collect();
    moving.sort_by(|&one, &other| size_w(&spans[one]).total_cmp(&size_w(&spans[other])));
    let [.., second, first] = moving[..] else { return };
    let limit_w = MAX_APPLIANCE_W.max(OUTLIER_RATIO * size_w(&spans[second]));
    if moving.len() < MIN_CHANGES || size_w(&spans[first]) <= limit_w {
        return;
    }
    let still = spans[..first].iter().rev().take_while(|span| span.power_w == Some(0.0)).count();
    let Span { from_ms, to_ms, power_w } = spans[first];
    let length_ms = to_ms - spans[first - still].from_ms;
    let mean_w = power_w.map(|power_w| power_w * (to_ms - from_ms) as f64 / length_ms as f64);
    match mean_w.filter(|mean_w| (0.0..=limit_w).contains(mean_w)) {
        Some(_) => spans[first - still..=first].iter_mut().for_each(|span| span.power_w = mean_w),
        None => spans[first].power_w = None,
    }
}

/// What is ordinary for one series of readings.
struct Meter {
    largest_rise: f64,
    /// It counts import less export, so a fall is never a reset.
    is_net: bool,
}

impl Meter {
    fn of(readings: &[Reading]) -> Self {
        let (mut largest_rise, mut follows_fall) = (0.0_f64, false);
        for pair in readings.windows(2).filter(|pair| pair[0].value != pair[1].value) {
            let (from, to) = (pair[0], pair[1]);
            if !follows_fall && from.value != 0.0 && to.time_ms - from.time_ms <= MAX_STEP_MS {
                largest_rise = largest_rise.max(to.value - from.value);
            }
            follows_fall = to.value < from.value;
        }
        Self {
            largest_rise: if largest_rise > 0.0 { largest_rise } else { f64::INFINITY },
            is_net: readings.iter().any(|reading| reading.value < 0.0),
        }
    }

    fn is_jump(&self, energy: f64) -> bool {
        energy > MAX_JUMP * self.largest_rise
    }

    fn is_reset(&self, from: f64, to: f64) -> bool {
        !self.is_net && to < from * CORRECTION_SHARE
    }

    /// How many of the next readings are a logger's placeholder, after which the total goes on.
    fn dropout(&self, last: Reading, next: &[Reading]) -> usize {
        let low = next[0].value;
        if !self.is_reset(last.value, low) {
            return 0;
        }
        let count = next.iter().take_while(|reading| reading.value == low).count();
        let goes_on =
            |after: &Reading| after.value >= last.value && self.is_jump(after.value - low);
        if next.get(count).is_some_and(goes_on) { count } else { 0 }
    }

    /// The energy between two readings, if they show it.
    fn energy(&self, from: f64, to: f64, was_moving: bool) -> Option<f64> {
        if !self.is_reset(from, to) {
            // A logger may write zero until it first hears from the meter.
            return Some(to - from).filter(|&energy| from != 0.0 || !self.is_jump(energy));
        }
        // Registers hold so many decimal digits, or so many bits of Wh or of kWh.
        let sizes = [10_f64.powf(from.log10().ceil()), 65_536.0, 4_294_967.296, 4_294_967_296.0];
        let wrapped = (sizes.into_iter())
            .filter(|&size| size >= from && size >= MIN_RISES_TO_WRAP * self.largest_rise)
            .map(|size| size - from + to)
            .find(|&energy| !self.is_jump(energy));
        // What was used just before a reset is lost, and a new meter may start anywhere.
        wrapped.or((!self.is_jump(to) && (to > 0.0 || !was_moving)).then_some(to))
    }
}
