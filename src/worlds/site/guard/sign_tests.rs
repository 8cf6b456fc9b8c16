//! Wrong signs are found within a few cycles, and healthy sites are not stopped for them.

use std::f64::consts::TAU;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::worlds::site::Mode;
use crate::worlds::site::baseline::{Baseline, Tuning};
use crate::worlds::site::harness::{inject, plant};
use crate::worlds::site::plant::{Conditions, Metering, Plant, PlantFault};

const CYCLE_S: f64 = 2.0;

/// The periods and delays of the meters that are tried, and the lags of the modules.
const METERS_S: [(f64, f64); 5] = [(0.0, 0.0), (0.0, 4.0), (0.0, 12.0), (5.0, 8.0), (60.0, 0.0)];
const LAGS_S: [f64; 3] = [1.0, 5.0, 20.0];

#[derive(Clone, Copy, Debug)]
enum Load {
    Steady,
    Noise,
    RandomWalk,
    Appliances,
    Clouds,
    Waves,
    Pulses,
}

impl Load {
    const ALL: [Self; 7] = [
        Self::Steady,
        Self::Noise,
        Self::RandomWalk,
        Self::Appliances,
        Self::Clouds,
        Self::Waves,
        Self::Pulses,
    ];

    /// The net load in each cycle, for a battery of 10 kW.
    fn series(self, seed: u64) -> impl Iterator<Item = f64> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let sign = if random.random_bool(0.5) { 1.0 } else { -1.0 };
        let base_w: f64 = sign * random.random_range(500.0..3000.0);
        let (swing_w, period): (f64, f64) =
            (random.random_range(300.0..3000.0), random.random_range(2.0..60.0));
        let (mut level_w, mut slope_w) = (0.0_f64, 0.0);
        (0..).map(move |cycle: u32| {
            let (draw, wave) = (random.random_range(-1.0..1.0), TAU * f64::from(cycle) / period);
            if random.random_bool(0.1) {
                slope_w = random.random_range(-0.2..0.2) * swing_w;
            }
            level_w = match self {
                Self::Steady => 0.0,
                Self::Noise => draw * swing_w / 2.0,
                Self::RandomWalk => 0.98 * level_w + draw * swing_w / 4.0,
                Self::Appliances if random.random_bool(0.1) => 2.0 * draw * swing_w,
                Self::Appliances => level_w,
                Self::Clouds => (level_w + slope_w).clamp(-8000.0, 8000.0),
                Self::Waves => swing_w * wave.sin(),
                Self::Pulses => swing_w * f64::from(wave.sin() > 0.0),
            };
            base_w + level_w + random.random_range(-20.0..20.0)
        })
    }
}

/// Modules under the baseline, whose readings may have the wrong sign.
struct Site {
    plant: Plant,
    guard: Guard,
    baseline: Baseline,
    mode: Mode,
    cycle_s: f64,
    meter_sign: f64,
    reading_signs: Vec<f64>,
}

impl Site {
    fn new(metering: Metering, meter_s: (f64, f64), lag_s: f64) -> Self {
        Self::of(plant(2, metering), meter_s, lag_s)
    }

    fn of(mut plant: Plant, (period_s, delay_s): (f64, f64), lag_s: f64) -> Self {
        let all: Vec<_> = (0..plant.modules().len()).collect();
        inject(&mut plant, &[], None, PlantFault::SlowMeter { period_s, delay_s });
        inject(&mut plant, &all, None, PlantFault::SlowRamp { lag_s });
        let guard = Guard::new(Limits::default(), all.len()).unwrap();
        let baseline = Baseline::new(Tuning::default()).unwrap();
        Self {
            plant,
            guard,
            baseline,
            mode: Mode::SelfConsumption,
            cycle_s: CYCLE_S,
            meter_sign: 1.0,
            reading_signs: vec![1.0; all.len()],
        }
    }

    fn prompt(metering: Metering) -> Self {
        Self::new(metering, METERS_S[0], LAGS_S[0])
    }

    fn read(&self) -> (Option<MeterReading>, Vec<Option<Reading>>) {
        let meter = self.plant.read_meter();
        let reading = |slot: usize| {
            let reading = self.plant.read(slot)?;
            let power_w = reading.power_w.map(|power_w| power_w * self.reading_signs[slot]);
            Some(Reading { power_w, ..reading })
        };
        let signed = |it: MeterReading| MeterReading { grid_w: it.grid_w * self.meter_sign, ..it };
        (meter.map(signed), (0..self.reading_signs.len()).map(reading).collect())
    }

    fn cycle(&mut self, net_load_w: f64) -> Option<Halt> {
        let conditions = Conditions { net_load_w: Some(net_load_w), ambient_c: 20.0, hour: 12.0 };
        self.plant.set_conditions(conditions);
        let (meter, readings) = self.read();
        let survey = self.guard.survey(self.plant.now_s(), self.cycle_s, meter, &readings);
        let wishes_w = self
            .baseline
            .decide(survey.net_load_w.map_or(0.0, |it| self.mode.request_w(it)), survey);
        for (slot, verdict) in self.guard.admit(&wishes_w).into_iter().enumerate() {
            verdict.command.map(|command| self.plant.command(slot, command));
        }
        let mut rest_s = self.cycle_s;
        if self.guard.needs_follow_up() {
            rest_s -= self.plant.advance(Limits::default().response_s() + 0.1).span_s;
            let (meter, readings) = self.read();
            if self.guard.follow_up(self.plant.now_s(), meter, &readings) {
                rest_s = 0.1;
            }
        }
        self.plant.advance(rest_s);
        self.guard.last_survey().halt
    }

    /// The cycles until the first pause and until the site is stopped, and the cause of that.
    fn run_to_stop(&mut self, loads_w: impl Iterator<Item = f64>) -> Option<(usize, usize, Halt)> {
        let mut paused = None;
        loads_w.enumerate().find_map(|(cycle, load_w)| {
            let halt = self.cycle(load_w)?;
            let paused = *paused.get_or_insert(cycle);
            (halt != Halt::Testing).then_some((paused, cycle, halt))
        })
    }
}

fn steady(load_w: f64, cycles: usize) -> impl Iterator<Item = f64> {
    std::iter::repeat_n(load_w, cycles)
}

/// The median, and the value that nine in ten are within.
fn percentiles(mut values: Vec<usize>) -> [usize; 2] {
    values.sort_unstable();
    [50, 90].map(|percent| values[(values.len() - 1) * percent / 100])
}

/// Runs each kind of load behind each meter on each kind of module, and gives the share of cycles paused.
fn paused_share_of_healthy_sites(seeds: std::ops::Range<u64>, cycles: usize) -> f64 {
    let (mut alarms, mut all_paused, mut all) = (Vec::new(), 0, 0);
    for (load, meter_s) in Load::ALL.into_iter().flat_map(|load| METERS_S.map(|it| (load, it))) {
        let (mut paused, before) = (0, all);
        for (lag_s, seed) in seeds.clone().flat_map(|seed| LAGS_S.map(|lag_s| (lag_s, seed))) {
            let mut site = Site::new(Metering::PerModule, meter_s, lag_s);
            if seed % 2 == 1 {
                site.mode = Mode::PeakShaving { above_w: 2000.0, recharge_below_w: 0.0 };
            }
            for (cycle, load_w) in load.series(seed).take(cycles).enumerate() {
                // A full or empty battery would rest, and raise no alarm whatever the check did.
                if !(0.15..0.9).contains(&site.plant.modules()[0].charge) {
                    inject(&mut site.plant, &[0, 1], None, PlantFault::SetCharge { charge: 0.5 });
                }
                let halt = site.cycle(load_w);
                let exclusion = site.guard.exclusion(0).or(site.guard.exclusion(1));
                (paused, all) = (paused + usize::from(halt.is_some()), all + 1);
                if halt.is_some_and(|halt| halt != Halt::Testing) || exclusion.is_some() {
                    alarms.push(format!(
                        "{load:?} {meter_s:?} {lag_s} {seed} {cycle}: {halt:?} {exclusion:?}"
                    ));
                    break;
                }
            }
        }
        println!(
            "{load:?}, meter {meter_s:?}: {:.3}% paused",
            100.0 * paused as f64 / (all - before) as f64
        );
        all_paused += paused;
    }
    println!("{all_paused} of {all} cycles paused");
    assert!(alarms.is_empty(), "{alarms:#?}");
    all_paused as f64 / all as f64
}

#[test]
fn healthy_sites_are_never_stopped_and_seldom_paused() {
    assert!(paused_share_of_healthy_sites(0..2, 900) < 0.01);
}

#[test]
#[ignore = "simulates 21,000 hours, for the figures in docs/site.md"]
fn healthy_sites_are_never_stopped_in_a_long_run() {
    assert!(paused_share_of_healthy_sites(1000..1100, 3600) < 0.005);
}

#[test]
fn a_reversed_meter_is_found_under_restless_loads() {
    for (from, meter_s) in [0, 150].into_iter().flat_map(|from| METERS_S.map(|it| (from, it))) {
        let run = |(load, seed): (Load, u64)| {
            let mut site = Site::new(Metering::PerModule, meter_s, LAGS_S[0]);
            let mut loads_w = load.series(seed);
            loads_w.by_ref().take(from).for_each(|load_w| _ = site.cycle(load_w));
            site.meter_sign = -1.0;
            site.run_to_stop(loads_w.take(1800)).map(|(paused, stopped, _)| (paused, stopped))
        };
        let runs = (200..210).flat_map(|seed| Load::ALL.map(|load| (load, seed)));
        let (paused, stopped): (Vec<_>, Vec<_>) = runs.filter_map(run).unzip();
        let (found, paused, stopped) = (paused.len(), percentiles(paused), percentiles(stopped));
        println!(
            "from cycle {from}, meter {meter_s:?}: {found} of 70, paused {paused:?}, stopped {stopped:?}"
        );
        assert!(found >= if meter_s.0 < 60.0 { 63 } else { 50 });
        assert!(meter_s != METERS_S[0] || paused[0] <= if from == 0 { 3 } else { 30 });
    }
}

#[test]
fn a_reversed_meter_moves_no_more_than_the_load_and_the_site_resumes_once_it_is_mended() {
    for (cycle_s, load_w) in [(2.0, 600.0), (2.0, -3000.0), (2.0, 15_000.0), (120.0, 1000.0)] {
        let mut site = Site { meter_sign: -1.0, cycle_s, ..Site::prompt(Metering::PerModule) };
        let stopped_by = if cycle_s > CYCLE_S { 25 } else { 10 };
        for cycle in 0..30 {
            let halt = site.cycle(load_w);
            assert!(site.plant.battery_w().abs() < 1.2 * load_w.abs(), "{load_w} {cycle}");
            assert!(
                cycle < stopped_by || halt == Some(Halt::MeterSign),
                "{load_w} {cycle} {halt:?}"
            );
        }
        assert!(site.plant.battery_w().abs() < 1.0);
        site.meter_sign = 1.0;
        steady(500.0, (3700.0 / cycle_s) as usize).for_each(|load_w| _ = site.cycle(load_w));
        assert!((site.plant.battery_w() - 500.0).abs() < 25.0);
    }
}

#[test]
fn a_meter_that_reads_several_times_too_much_stops_the_swinging_site() {
    for (meter_sign, load_w) in [(2.5, 1500.0), (3.0, -600.0), (10.0, 3000.0)] {
        let mut site = Site { meter_sign, ..Site::prompt(Metering::PerModule) };
        let cause = site.run_to_stop(steady(load_w, 30)).map(|it| it.2);
        assert_eq!(cause, Some(Halt::MeterScale), "{meter_sign}");
    }
}

#[test]
fn a_load_that_pulses_in_step_with_the_cycle_is_no_wrong_scale() {
    let mut site = Site::prompt(Metering::PerModule);
    let pulses_w = [25_000.0, -25_000.0].into_iter().cycle().take(600);
    assert_ne!(site.run_to_stop(pulses_w).map(|it| it.2), Some(Halt::MeterScale));
}

#[test]
fn each_wrong_sign_of_the_battery_stops_the_site_with_its_cause() {
    let flip = PlantFault::Firmware { gain: -1.0 };
    let cases: [(_, &[usize], _, _, _); 4] = [
        (Metering::PerModule, &[], [-1.0, -1.0], Halt::BatterySign, 12),
        (Metering::PerModule, &[0, 1], [-1.0, -1.0], Halt::MeterSign, 12),
        (Metering::PerModule, &[0], [-1.0, 1.0], Halt::NoResponse, 180),
        (Metering::TotalOnly, &[0, 1], [1.0, 1.0], Halt::TotalSign, 12),
    ];
    for (metering, flipped, reading_signs, cause, cycles) in cases {
        let mut site = Site { reading_signs: reading_signs.into(), ..Site::prompt(metering) };
        flipped.iter().for_each(|&slot| inject(&mut site.plant, &[slot], None, flip));
        assert_eq!(site.run_to_stop(steady(1500.0, cycles)).map(|it| it.2), Some(cause));
    }
}

#[test]
fn a_reversed_module_is_locked_out_under_restless_loads() {
    let mut cycles = Vec::new();
    for (load, seed) in (200..210).flat_map(|seed| Load::ALL.map(|load| (load, seed))) {
        for (gain, reading_sign) in [(-1.0, 1.0), (1.0, -1.0)] {
            let mut site = Site::prompt(Metering::PerModule);
            inject(&mut site.plant, &[0], None, PlantFault::Firmware { gain });
            site.reading_signs[0] = reading_sign;
            cycles.extend(load.series(seed).take(1800).position(|load_w| {
                site.cycle(load_w);
                matches!(site.guard.exclusion(0), Some(Exclusion::Against { .. }))
            }));
            assert_eq!(site.guard.exclusion(1), None);
        }
    }
    let (found, [median, most]) = (cycles.len(), percentiles(cycles));
    println!("{found} of 140 locked out, half by cycle {median} and nine in ten by {most}");
    assert!(found >= 133 && median <= 5 && most <= 30);
}

#[test]
fn one_module_of_many_that_reads_as_obeying_is_found_out_by_its_charge() {
    let mut site = Site::of(plant(8, Metering::PerModule), METERS_S[0], LAGS_S[0]);
    inject(&mut site.plant, &[0], None, PlantFault::Firmware { gain: -1.0 });
    site.reading_signs[0] = -1.0;
    steady(16_000.0, 400).for_each(|load_w| _ = site.cycle(load_w));
    assert_eq!([0, 1].map(|it| site.guard.exclusion(it)), [Some(Exclusion::ChargeAgainst), None]);
    assert!((site.plant.battery_w() - 16_000.0).abs() < 500.0);
}

#[test]
fn one_bad_reading_stops_nothing() {
    let mut site = Site::prompt(Metering::PerModule);
    for cycle in 0..100 {
        site.reading_signs[0] = if cycle == 30 { -9.0 } else { 1.0 };
        assert_eq!((site.cycle(2000.0), site.guard.exclusion(0)), (None, None));
        assert!(cycle < 5 || (site.plant.battery_w() - 2000.0).abs() < 100.0);
    }
}
