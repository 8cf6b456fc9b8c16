//! No sequence of wishes gets past the guard. Every limit is checked on the plant itself.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::worlds::site::harness::{inject, plant, survey};
use crate::worlds::site::plant::{Conditions, Metering, ModuleSpec, Plant, PlantFault};
use crate::worlds::site::{Availability, ChargeWindow, Command, CommandCost, Direction};

const MODULES: usize = 4;
const SLACK: f64 = 1e-6;

#[derive(Clone, Debug)]
struct Cycle {
    span_s: f64,
    net_load_w: Option<f64>,
    outage: Option<(usize, f64, PlantFault)>,
    /// A controller may call the guard any number of times in a cycle, even none.
    calls: Vec<Vec<f64>>,
}

/// Why the guard cannot control a module that it can see.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Rogue {
    Shadow,
    SetpointMismatch,
    LockedOut,
    Local,
}

fn cycles() -> impl Strategy<Value = Vec<Cycle>> {
    use proptest::option::weighted;
    use proptest::sample::select;
    let wish = prop_oneof![12 => -3000.0..9000.0, 2 => 0.0..200.0, 1 => select(vec![0.0, f64::NAN, f64::INFINITY, f64::MAX])];
    let call = (vec(wish, 0..MODULES + 2), select(vec![1.0, 1.0, -1.0]));
    let call =
        call.prop_map(|(wishes_w, sign)| wishes_w.iter().map(|wish_w| wish_w * sign).collect());
    let outage = (
        0..MODULES,
        1.0..200.0,
        select(vec![
            PlantFault::LinkDown,
            PlantFault::Maintenance,
            PlantFault::Dead,
            PlantFault::MeterDown,
        ]),
    );
    let span = select(vec![0.1, 1.0, 1.0, 10.0, 45.0, 900.0]);
    let cycle = (span, weighted(0.95, -9000.0..9000.0), weighted(0.1, outage), vec(call, 0..3));
    vec(
        cycle.prop_map(|(span_s, net_load_w, outage, calls)| Cycle {
            span_s,
            net_load_w,
            outage,
            calls,
        }),
        1..80,
    )
}

/// A module's reserves, whether it bans grid charging, and the writes that a command takes it.
fn declarations() -> impl Strategy<Value = Vec<(ChargeWindow, bool, CommandCost)>> {
    let usable = (0.4..0.55, 0.45..0.6).prop_map(|(low, high)| ChargeWindow { low, high });
    let cost =
        (1..3_u32, 0..3_u32).prop_map(|(usual, more)| CommandCost { usual, most: usual + more });
    vec((usable, any::<bool>(), cost), MODULES)
}

fn states() -> impl Strategy<Value = Vec<Availability>> {
    let rare = vec![Availability::Unable("off"), Availability::Uncontrolled("local")];
    vec(prop_oneof![9 => Just(Availability::Ready), 1 => proptest::sample::select(rare)], MODULES)
}

/// The sum of the setpoints that are in force in one direction, on modules that can be reached.
fn reachable_w(plant: &Plant, sign: f64) -> f64 {
    (0..MODULES)
        .filter_map(|slot| plant.read(slot)?.setpoint_w)
        .map(|power_w| (power_w * sign).max(0.0))
        .sum()
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_wishes_get_past_the_guard(cycles in cycles(), seed in 0..1000_u64, ramp in 50.0..5000.0, burst in 3.0..12.0) {
        let window = ChargeWindow { low: 0.42, high: 0.58 };
        let limits = Limits {
            charge: window, module_w: Some(4000.0), import_w: Some(6000.0), export_w: Some(1000.0),
            ramp_w_per_s: Some(ramp), write_burst: burst, ..Limits::default()
        };
        let specs = ModuleSpec::fleet(MODULES, 30_000.0, seed).unwrap();
        // With a meter for the total, the guard's net load is exact and can be checked exactly.
        let mut plant = Plant::new(specs, Metering::TotalOnly, seed).unwrap();
        let mut guard = Guard::new(limits.clone(), MODULES).unwrap();
        let mut write_times_s = vec![Vec::new(); MODULES];
        let mut last_call_s = None;
        for cycle in cycles {
            if let Some((slot, for_s, fault)) = cycle.outage {
                inject(&mut plant, &[slot], Some(for_s), fault);
            }
            plant.set_conditions(Conditions { net_load_w: cycle.net_load_w, ..Conditions::default() });
            let now_s = plant.now_s();
            survey(&mut guard, &plant, cycle.span_s);
            for wishes_w in cycle.calls {
                let before_w = [1.0, -1.0].map(|sign| reachable_w(&plant, sign));
                for (slot, verdict) in guard.admit(&wishes_w).into_iter().enumerate() {
                    let Some(command) = verdict.command else { continue };
                    prop_assert!(command.revert_s <= cycle.span_s + limits.revert_s);
                    plant.command(slot, command);
                    write_times_s[slot].push(now_s);
                    for (count, since_s) in write_times_s[slot].iter().rev().enumerate() {
                        prop_assert!((count + 1) as f64 <= burst + (now_s - since_s) * limits.writes_per_hour / 3600.0 + SLACK, "writes");
                    }
                }
                let setpoints_w = || plant.modules().iter().map(|module| module.setpoint_w);
                prop_assert!(setpoints_w().all(|w| w >= 0.0) || setpoints_w().all(|w| w <= 0.0), "cross charge");
                for module in plant.modules() {
                    let most_w = module.spec.rating_w[Direction::of(module.setpoint_w)].min(4000.0);
                    prop_assert!(module.setpoint_w == 0.0 || (module.spec.minimum_w..=most_w).contains(&module.setpoint_w.abs()), "power");
                }
                let after_w = [1.0, -1.0].map(|sign| reachable_w(&plant, sign));
                let elapsed_s = last_call_s.replace(now_s).map_or(cycle.span_s, |last_s| now_s - last_s);
                prop_assert!((0..2).all(|way| after_w[way] <= before_w[way] + ramp * elapsed_s + SLACK), "ramp");
                let most_w = match plant.read_meter() {
                    Some(meter) => [1000.0 + meter.grid_w + plant.battery_w(), 6000.0 - meter.grid_w - plant.battery_w()],
                    None => [0.0; 2],
                };
                let all_w = [1.0, -1.0].map(|sign| setpoints_w().map(|w| (w * sign).max(0.0)).sum::<f64>());
                prop_assert!((0..2).all(|way| after_w[way] == 0.0 || all_w[way] <= most_w[way] + SLACK), "grid");
            }
            plant.advance(cycle.span_s);
            // A module runs on for its lag after its setpoint ends.
            prop_assert!(plant.modules().iter().all(|module| (window.low - 1e-3..window.high + 1e-3).contains(&module.charge)), "charge");
        }
    }

    #[test]
    fn every_module_is_held_within_what_it_declares_and_its_budget(
        declarations in declarations(),
        cycles in vec((
            proptest::sample::select(vec![1.0, 2.0, 2.0, 20.0, 900.0]),
            -9000.0..9000.0,
            vec(prop_oneof![Just(0.0), 0.0..6000.0], MODULES),
            any::<bool>(),
            states(),
        ), 1..60),
    ) {
        let limits = Limits { write_burst: 12.0, ..Limits::default() };
        let (mut plant, mut guard) = (plant(MODULES, Metering::PerModule), Guard::new(limits.clone(), MODULES).unwrap());
        let (mut write_times_s, mut held_until_s) = (vec![Vec::new(); MODULES], [0.0; MODULES]);
        for (span_s, net_load_w, wishes_w, charges, states) in cycles {
            plant.set_conditions(Conditions { net_load_w: Some(net_load_w), ..Conditions::default() });
            let read = |slot: usize| {
                let (usable, surplus_only, cost) = declarations[slot];
                Some(Reading { usable, surplus_only, cost, availability: states[slot], ..plant.read(slot)? })
            };
            let (now_s, readings) = (plant.now_s(), (0..MODULES).map(read).collect::<Vec<_>>());
            let surplus_w = guard.survey(now_s, span_s, plant.read_meter(), &readings).surplus_w();
            let wishes_w: Vec<f64> = wishes_w.iter().map(|&w: &f64| if charges { -w } else { w }).collect();
            let mut banned_w = 0.0;
            for (slot, verdict) in guard.admit(&wishes_w).into_iter().enumerate() {
                let ((_, is_banned, cost), times_s) = (declarations[slot], &mut write_times_s[slot]);
                prop_assert!(states[slot] == Availability::Ready || guard.exclusion(slot).is_some(), "no cause");
                if let Availability::Uncontrolled(_) = states[slot] {
                    prop_assert_eq!(verdict.command, None, "local control");
                    // Whoever has taken it over has stopped it.
                    inject(&mut plant, &[slot], None, PlantFault::ForeignWrite { power_w: Some(0.0), revert_s: None });
                    held_until_s[slot] = 0.0;
                    continue;
                }
                if let Some(command) = verdict.command {
                    plant.command(slot, command);
                    let writes = if held_until_s[slot] > now_s { cost.usual } else { cost.most };
                    times_s.extend((0..writes).map(|_| now_s));
                    guard.count_writes(slot, times_s.len() as u64);
                    held_until_s[slot] = now_s + command.revert_s;
                }
                let overdraft = |(count, since_s): (usize, &f64)| (count + 1) as f64 - (now_s - since_s) * limits.writes_per_hour / 3600.0;
                let spent = times_s.iter().rev().enumerate().map(overdraft).fold(0.0, f64::max);
                prop_assert!(spent <= limits.write_burst + SLACK, "writes");
                let is_spent = spent > limits.write_burst - f64::from(cost.most) - SLACK;
                prop_assert!(held_until_s[slot] > now_s + span_s || is_spent, "left to its own control");
                let setpoint_w = plant.modules()[slot].setpoint_w;
                prop_assert!(states[slot] == Availability::Ready || setpoint_w == 0.0, "state");
                if is_banned && verdict.command.is_some() {
                    banned_w -= setpoint_w;
                }
            }
            prop_assert!(banned_w <= 1.03 * surplus_w + SLACK, "grid charging");
            plant.advance(span_s);
            for (module, (usable, ..)) in plant.modules().iter().zip(&declarations) {
                prop_assert!((usable.low.min(0.5) - 1e-3..usable.high.max(0.5) + 1e-3).contains(&module.charge), "reserve");
            }
        }
    }

    #[test]
    fn the_others_make_way_for_a_module_that_the_guard_cannot_stop(
        rogue in proptest::sample::select(vec![Rogue::Shadow, Rogue::SetpointMismatch, Rogue::LockedOut, Rogue::Local]),
        rogue_w in prop_oneof![500.0..4000.0, -4000.0..-500.0_f64],
        cycles in vec((-9000.0..9000.0, vec(-4000.0..4000.0, MODULES)), 1..10),
    ) {
        let limits = Limits { import_w: Some(6000.0), export_w: Some(1000.0), ..Limits::default() };
        let (mut plant, mut guard) = (plant(MODULES, Metering::PerModule), Guard::new(limits, MODULES).unwrap());
        if rogue == Rogue::Shadow {
            guard.shadow(0);
        }
        // Two cycles at rest, in which the guard tells the faulty module to stop, and it does not.
        let rest = std::iter::repeat_n((0.0, Vec::new()), 2);
        for (net_load_w, wishes_w) in rest.chain(cycles) {
            let mut readings: Vec<_> = (0..MODULES).map(|slot| plant.read(slot)).collect();
            let reading = readings[0].as_mut().unwrap();
            reading.power_w = Some(rogue_w);
            reading.released = false;
            if rogue == Rogue::Local {
                reading.availability = Availability::Uncontrolled("local");
            }
            // No wish is as large as 4,500 W, so that echo never matches a command.
            reading.setpoint_w = Some(if rogue == Rogue::SetpointMismatch { 4500.0 } else { 0.0 });
            let (at_s, battery_w) = (plant.now_s(), plant.battery_w() + rogue_w);
            let meter = MeterReading { at_s, grid_w: net_load_w - battery_w, battery_w: Some(battery_w), battery_at_s: None };
            guard.survey(at_s, 20.0, Some(meter), &readings);
            for (slot, verdict) in guard.admit(&wishes_w).into_iter().enumerate().skip(1) {
                verdict.command.map(|command| plant.command(slot, command));
            }
            prop_assert!(at_s < 60.0 || rogue == Rogue::Shadow || guard.exclusion(0).is_some(), "no cause");
            let sign = rogue_w.signum();
            let most_w = if sign > 0.0 { 1000.0 + net_load_w } else { 6000.0 - net_load_w };
            prop_assert_eq!(reachable_w(&plant, -sign), 0.0, "cross charge");
            prop_assert!(reachable_w(&plant, sign) <= (most_w - rogue_w.abs()).max(0.0) + SLACK, "grid");
            plant.advance(20.0);
        }
    }
}

#[test]
fn a_sound_wish_passes_and_each_cut_has_its_reason() {
    let mut plant = plant(6, Metering::PerModule);
    plant.set_conditions(Conditions { net_load_w: Some(0.0), ..Conditions::default() });
    inject(&mut plant, &[4], None, PlantFault::SetCharge { charge: 0.1 });
    inject(&mut plant, &[5], None, PlantFault::LinkDown);
    let mut guard = Guard::new(Limits::default(), 6).unwrap();
    survey(&mut guard, &plant, 1.0);
    let verdicts = guard.admit(&[1000.0, 9000.0, -500.0, 50.0, 1000.0, 1000.0]);
    assert_eq!(verdicts[0].command, Some(Command::new(1000.0, 61.0)));
    let refusals: Vec<_> = verdicts.iter().filter_map(|verdict| verdict.refusal).collect();
    assert_eq!(
        refusals,
        [
            Refusal::Power,
            Refusal::CrossCharge,
            Refusal::Minimum,
            Refusal::Charge,
            Refusal::UnknownReading
        ]
    );
}

#[test]
fn a_stale_or_senseless_reading_is_unknown() {
    let good = plant(1, Metering::PerModule).read(0).unwrap();
    let sees = |now_s, reading| {
        Guard::new(Limits::default(), 1).unwrap().survey(now_s, 1.0, None, &[Some(reading)]).modules
            [0]
        .is_some()
    };
    assert!(sees(30.0, good.clone()));
    assert!(!sees(31.0, good.clone()));
    assert!(!sees(0.0, Reading { charge: None, ..good.clone() }));
    assert!(!sees(0.0, Reading { charge: Some(655.0), ..good.clone() }));
    assert!(!sees(0.0, Reading { power_w: Some(f64::NAN), ..good }));
}

#[test]
fn a_budget_too_small_for_the_renewals_is_refused() {
    let error = Guard::new(Limits { writes_per_hour: 10.0, ..Limits::default() }, 1).unwrap_err();
    assert_eq!(error.to_string(), "`writes_per_hour` is 10, but must be at least 120");
}

#[test]
fn zero_is_held_without_a_gap_for_as_little_as_any_other_setpoint() {
    let (mut plant, mut guard) =
        (plant(1, Metering::PerModule), Guard::new(Limits::default(), 1).unwrap());
    for second in 0..3600 {
        // The meter is silent in the second half.
        let net_load_w = (second < 1800).then_some(4000.0);
        plant.set_conditions(Conditions { net_load_w, ..Conditions::default() });
        survey(&mut guard, &plant, 1.0);
        guard.admit(&[])[0].command.map(|command| plant.command(0, command));
        plant.advance(1.0);
        assert!(!plant.read(0).unwrap().released, "at {second} s");
    }
    assert!(plant.modules()[0].writes <= 120);
}

#[test]
fn a_device_whose_renewals_do_not_fit_the_budget_is_refused_with_the_reason() {
    let mut plant = plant(1, Metering::PerModule);
    plant.set_conditions(Conditions { net_load_w: Some(1000.0), ..Conditions::default() });
    let mut guard = Guard::new(Limits { writes_per_hour: 200.0, ..Limits::default() }, 1).unwrap();
    let reading = Reading { cost: CommandCost { usual: 2, most: 3 }, ..plant.read(0).unwrap() };
    guard.survey(0.0, 1.0, plant.read_meter(), &[Some(reading)]);
    assert_eq!(guard.admit(&[1000.0])[0].command, None);
    let cause = guard.exclusion(0).unwrap().to_string();
    assert!(cause.ends_with("`writes_per_hour` must be at least 240"), "{cause}");
}

#[test]
fn a_module_in_shadow_is_decided_for_but_never_judged() {
    let mut plant = plant(1, Metering::PerModule);
    plant.set_conditions(Conditions { net_load_w: Some(1000.0), ..Conditions::default() });
    inject(
        &mut plant,
        &[0],
        None,
        PlantFault::ForeignWrite { power_w: Some(-2000.0), revert_s: None },
    );
    let mut guard = Guard::new(Limits::default(), 1).unwrap();
    guard.shadow(0);
    for _ in 0..200 {
        assert_eq!(survey(&mut guard, &plant, 1.0).modules[0].as_ref().unwrap().delivery, None);
        let verdict = guard.admit(&[1000.0])[0];
        assert_eq!((verdict.setpoint_w, verdict.refusal), (1000.0, None));
        plant.advance(1.0);
    }
}

/// The battery's power in each second of self-consumption, behind a meter polled each second that
/// takes a new value every `period_s`.
fn behind_polled_meter(metering: Metering, period_s: usize, load_w: fn(usize) -> f64) -> Vec<f64> {
    let (mut plant, mut guard) = (plant(1, metering), Guard::new(Limits::default(), 1).unwrap());
    guard.poll_meter();
    let mut meter =
        MeterReading { at_s: 0.0, grid_w: load_w(0), battery_w: None, battery_at_s: None };
    let cycle = |second| {
        let grid_w = (load_w(second) - plant.battery_w()).round();
        if second % period_s == 0 && grid_w != meter.grid_w {
            (meter.at_s, meter.grid_w) = (plant.now_s(), grid_w);
        }
        meter.battery_w = (metering == Metering::TotalOnly).then(|| plant.battery_w());
        let survey = guard.survey(plant.now_s(), 1.0, Some(meter), &[plant.read(0)]);
        let wish_w = survey.net_load_w.unwrap_or(0.0);
        guard.admit(&[wish_w])[0].command.map(|command| plant.command(0, command));
        plant.advance(1.0);
        plant.battery_w()
    };
    (0..900).map(cycle).collect()
}

#[test]
fn a_polled_meter_may_be_steady_or_slow_but_not_frozen() {
    let within = |powers_w: &[f64], low_w, high_w| {
        assert!(powers_w.iter().all(|w| (low_w..high_w).contains(w)), "{powers_w:.0?}");
    };
    for metering in [Metering::PerModule, Metering::TotalOnly] {
        within(&behind_polled_meter(metering, 1, |_| 500.0)[20..], 480.0, 520.0);

        let slow = behind_polled_meter(metering, 60, |second| 500.0 + second as f64 / 60.0);
        within(&slow, 0.0, 535.0);
        within(&slow[200..], 480.0, 535.0);

        let frozen = behind_polled_meter(metering, usize::MAX, |_| 500.0);
        within(&frozen, 0.0, 520.0);
        within(&frozen[60..], 0.0, 1.0);
    }
}

/// The battery's power in each second. The load doubles at 200 s, and the battery's own meter shows
/// no new value while it is `frozen`.
fn behind_battery_meter(metering: Metering, frozen: std::ops::Range<usize>) -> Vec<f64> {
    let (mut plant, mut guard) = (plant(1, metering), Guard::new(Limits::default(), 1).unwrap());
    guard.poll_meter();
    let (mut battery_w, mut battery_at_s) = (None, None);
    let cycle = |second| {
        let (at_s, true_w) = (plant.now_s(), plant.battery_w().round());
        if !frozen.contains(&second) && battery_w.replace(true_w) != Some(true_w) {
            battery_at_s = Some(at_s);
        }
        let grid_w = if second < 200 { 500.0 } else { 1000.0 } - true_w;
        let meter = MeterReading { at_s, grid_w, battery_w, battery_at_s };
        let wish_w = guard.survey(at_s, 1.0, Some(meter), &[plant.read(0)]).net_load_w;
        guard.admit(&[wish_w.unwrap_or(0.0)])[0].command.map(|command| plant.command(0, command));
        plant.advance(1.0);
        plant.battery_w()
    };
    (0..600).map(cycle).collect()
}

#[test]
fn a_frozen_battery_meter_is_left_out_until_it_moves_again() {
    let near = |powers_w: &[f64], expected_w: f64| {
        assert!(powers_w.iter().all(|w| (w - expected_w).abs() < 40.0), "{powers_w:.0?}");
    };
    for (metering, meanwhile_w) in [(Metering::PerModule, 1000.0), (Metering::TotalOnly, 0.0)] {
        near(&behind_battery_meter(metering, 0..0)[240..], 1000.0);
        let powers_w = behind_battery_meter(metering, 100..400);
        near(&powers_w[40..200], 500.0);
        near(&powers_w[280..400], meanwhile_w);
        near(&powers_w[480..], 1000.0);
    }
}
