//! From each source's powers to the load and the solar power, and what an empty value means.

use super::columns::EmptySolar;
use super::sources::Role;
use super::timeline::Powers;
use super::{Columns, Profile, ProfileError, Sample};

const DAY_S: usize = 86_400;
/// The local hours outside which an inverter may be taken to be asleep.
const DAYTIME_HOURS: std::ops::Range<i8> = 5..21;
/// Up to this share of their peak, panels are in twilight.
const TWILIGHT_SHARE: f64 = 0.1;
/// More than an inverter draws on standby.
const STANDBY_W: f64 = 100.0;

/// The samples for a profile whose other fields are set.
pub(super) fn samples(
    powers: &[Powers],
    profile: &Profile,
    columns: &Columns,
) -> Result<Vec<Option<Sample>>, ProfileError> {
    let of = |role| sum(&Vec::from_iter(powers.iter().filter(|(source, _)| source.role == role)));
    let load = of(Role::Load).unwrap_or_default();
    let sample = |load_w, solar_w| Sample { load_w, solar_w };
    let samples: Vec<_> = match (of(Role::Solar), of(Role::FeedIn)) {
        (Some(mut solar), _) => {
            check_sign("load", &load)?;
            check_sign("solar", &solar)?;
            match columns.empty_solar {
                Some(EmptySolar::Zero) => solar.iter_mut().for_each(|it| *it = it.or(Some(0.0))),
                Some(EmptySolar::Gap) => {}
                None => fill_nights(&mut solar, profile),
            }
            load.into_iter().zip(solar).map(|(load, solar)| Some(sample(load?, solar?))).collect()
        }
        (None, Some(fed_in)) => {
            let either = |(load, fed_in): (Option<f64>, Option<f64>)| {
                load.or(fed_in).map(|_| sample(load.unwrap_or(0.0), fed_in.unwrap_or(0.0).abs()))
            };
            load.into_iter().zip(fed_in).map(either).collect()
        }
        (None, None) => {
            // A grid meter may feed in for hours, but not all through a night.
            let known = load.iter().flatten();
            if known.clone().count() * profile.step_s as usize >= DAY_S
                && known.clone().all(|&it| it < 0.0)
            {
                check_sign("load", &load)?;
            }
            load.into_iter().map(|load| Some(sample(load?, 0.0))).collect()
        }
    };
    if samples.iter().all(Option::is_none) {
        return Err(ProfileError("no step has a value in each of the named columns".into()));
    }
    Ok(samples)
}

/// Adds columns. Tariff columns alternate, so an empty one counts as zero. Phase columns run
/// together, so an empty one makes the sum unknown.
fn sum(parts: &[&Powers]) -> Option<Vec<Option<f64>>> {
    let steps = 0..parts.first()?.1.len();
    let at = |step: usize| {
        parts.iter().filter_map(move |(source, powers)| Some(source.sign * powers[step]?))
    };
    let steps_using = |least: usize| {
        steps.clone().filter(|&step| at(step).filter(|&it| it != 0.0).count() >= least).count()
    };
    let needed = if 2 * steps_using(2) <= steps_using(1) { 1 } else { parts.len() };
    Some(steps.map(|step| (at(step).count() >= needed).then(|| at(step).sum())).collect())
}

fn check_sign(setting: &str, powers: &[Option<f64>]) -> Result<(), ProfileError> {
    let peak = |sign: f64| powers.iter().flatten().fold(0.0, |peak: f64, it| peak.max(sign * it));
    if peak(-1.0) > STANDBY_W && peak(1.0) < TWILIGHT_SHARE * peak(-1.0) {
        return Err(ProfileError(format!(
            "`{setting}` is negative, down to -{:.0} W, and hardly ever positive; \
             if the file counts it that way, put a `-` before its name",
            peak(-1.0)
        )));
    }
    Ok(())
}

/// Sets solar gaps to zero where the inverter was asleep: the gap is under a day long, reaches into
/// the night, and the same time had no sun on the days before and after.
fn fill_nights(solar: &mut [Option<f64>], profile: &Profile) {
    let day = DAY_S / profile.step_s as usize;
    let twilight_w = TWILIGHT_SHARE * solar.iter().flatten().fold(0.0, |peak, it| it.max(peak));
    let is_night =
        |step| !DAYTIME_HOURS.contains(&profile.zone.to_datetime(profile.time(step)).hour());
    let is_sunny = |step: usize| solar.get(step).copied().flatten() > Some(twilight_w);
    let (mut dark, mut end) = (Vec::new(), 0);
    for run in solar.chunk_by(|one, other| one.is_some() == other.is_some()) {
        let steps = end..end + run.len();
        end = steps.end;
        if run[0].is_none() && run.len() < day && steps.clone().any(is_night) {
            let had_sun = |step: usize| is_sunny(step + day) || step >= day && is_sunny(step - day);
            dark.extend(steps.filter(|&step| !had_sun(step)));
        }
    }
    dark.into_iter().for_each(|step| solar[step] = Some(0.0));
}
