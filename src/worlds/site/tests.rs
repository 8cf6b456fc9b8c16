//! The guard and the baseline against faults seen in the field, judged from the plant's side.

use super::harness::{Harness, inject, plant};
use super::plant::{Metering, ModuleSpec, Plant, PlantFault};
use super::profile::Profile;
use super::{Mode, Share, SiteSettings, split};
use crate::world::WorldSettings;

/// Four modules that have been serving 6 kW when the fault starts.
fn struck(modules: &[usize], for_s: Option<f64>, fault: PlantFault) -> Harness {
    let mut harness = Harness::new(plant(4, Metering::PerModule));
    harness.hold(6000.0, 40);
    inject(&mut harness.plant, modules, for_s, fault);
    harness
}

/// After `within_s`, the load is met and stays met.
#[track_caller]
fn assert_serves(harness: &mut Harness, load_w: f64, within_s: usize) {
    let powers_w = harness.hold(load_w, within_s + 120);
    let miss =
        powers_w[within_s..].iter().position(|power_w| (power_w / load_w - 1.0).abs() > 0.03);
    assert_eq!(miss, None, "{:.0?}", powers_w);
}

#[test]
fn modes_ask_for_what_their_thresholds_leave() {
    let shaving = Mode::PeakShaving { above_w: 50.0, recharge_below_w: 20.0 };
    assert_eq!([70.0, 30.0, 5.0].map(|load_w| shaving.request_w(load_w)), [20.0, 0.0, -15.0]);
    assert_eq!(Mode::Target { grid_w: 10.0 }.request_w(4.0), -6.0);
    assert!(Mode::PeakShaving { above_w: 1.0, recharge_below_w: 2.0 }.check().is_err());
}

#[test]
fn a_split_is_proportional_and_respects_minimums() {
    let shares =
        [(10.0, 100.0), (50.0, 300.0)].map(|(minimum_w, most_w)| Share { minimum_w, most_w });
    assert_eq!(split(200.0, &shares), [50.0, 150.0]);
    assert_eq!(split(30.0, &shares), [30.0, 0.0]);
    assert_eq!(split(900.0, &shares), [100.0, 300.0]);
}

#[test]
fn the_others_take_over_from_an_empty_dead_or_absent_module() {
    for fault in [PlantFault::SetCharge { charge: 0.0 }, PlantFault::Dead, PlantFault::Maintenance]
    {
        assert_serves(&mut struck(&[1], None, fault), 6000.0, 60);
    }
}

#[test]
fn a_dead_module_is_covered_with_only_a_total_meter() {
    let mut harness = Harness::new(plant(4, Metering::TotalOnly));
    inject(&mut harness.plant, &[0], None, PlantFault::Dead);
    assert_serves(&mut harness, 6000.0, 60);
}

#[test]
fn a_foreign_setpoint_or_timer_or_a_lost_command_is_put_right() {
    let foreign = |power_w, revert_s| PlantFault::ForeignWrite { power_w, revert_s };
    for fault in [
        foreign(Some(-3000.0), None),
        foreign(None, Some(2.0)),
        foreign(Some(0.0), None),
        PlantFault::LostCommands,
    ] {
        let mut harness = struck(&[2], Some(5.0), fault);
        assert_serves(&mut harness, 8000.0, 45);
        assert!(harness.plant.modules()[2].power_w > 1000.0, "{fault:?}");
    }
}

#[test]
fn no_module_is_blamed_for_its_minimum_or_its_ramp() {
    for (fault, load_w) in [
        (PlantFault::HighMinimum { fraction: 0.2 }, 1500.0),
        (PlantFault::SlowRamp { lag_s: 20.0 }, 16_000.0),
    ] {
        let mut harness = struck(&[0, 1, 2, 3], None, fault);
        for _ in 0..120 {
            harness.hold(load_w, 1);
            assert!((0..4).all(|slot| !harness.baseline.is_quarantined(slot)));
        }
        assert_serves(&mut harness, load_w, 0);
    }
}

#[test]
fn a_late_or_seldom_meter_causes_no_swings_and_no_lockout() {
    for (period_s, delay_s) in [(0.0, 12.0), (5.0, 8.0), (60.0, 0.0)] {
        let mut harness = struck(&[], None, PlantFault::SlowMeter { period_s, delay_s });
        let powers_w = harness.hold(9000.0, 200);
        assert!(
            powers_w.iter().all(|&power_w| (-1.0..9300.0).contains(&power_w)),
            "{powers_w:.0?}"
        );
        assert_serves(&mut harness, 9000.0, 0);
    }
}

#[test]
fn a_silent_meter_stops_the_site_until_it_returns() {
    let mut harness = struck(&[], Some(100.0), PlantFault::MeterDown);
    assert!(harness.hold(6000.0, 99)[10..].iter().all(|power_w| power_w.abs() < 1.0));
    assert_serves(&mut harness, 6000.0, 10);
}

#[test]
fn a_dead_controller_leaves_nothing_running() {
    let mut harness = Harness::new(plant(4, Metering::PerModule));
    assert_serves(&mut harness, 6000.0, 10);
    harness.plant.advance(75.0);
    assert!(harness.plant.battery_w().abs() < 1.0);
}

#[test]
fn a_flipped_sign_or_scale_locks_the_module_out() {
    for gain in [-1.0, 10.0] {
        let mut harness = struck(&[3], None, PlantFault::Firmware { gain });
        assert_serves(&mut harness, 6000.0, 60);
        assert_eq!(harness.plant.modules()[3].setpoint_w, 0.0);
    }
}

#[test]
fn nothing_charges_from_a_module_that_cannot_be_stopped() {
    let mut harness = struck(&[0], None, PlantFault::LinkDown);
    for _ in 0..90 {
        harness.hold(-6000.0, 1);
        let modules = harness.plant.modules();
        assert!(
            modules[0].setpoint_w == 0.0 || modules.iter().all(|module| module.setpoint_w >= 0.0)
        );
    }
    assert_serves(&mut harness, -6000.0, 0);
}

#[test]
fn a_steady_load_costs_little_more_than_the_renewals() {
    let mut harness = Harness::new(plant(4, Metering::PerModule));
    harness.hold(4000.0, 3600);
    assert!(harness.plant.modules().iter().all(|module| (110..150).contains(&module.writes)));
}

#[test]
fn quarantine_ends_with_a_probe_or_a_replacement() {
    let mut harness = struck(&[0], Some(300.0), PlantFault::Dead);
    inject(&mut harness.plant, &[1], None, PlantFault::Dead);
    harness.hold(2000.0, 200);
    assert!(harness.baseline.is_quarantined(0) && harness.baseline.is_quarantined(1));
    inject(&mut harness.plant, &[1], None, PlantFault::Replace);
    harness.hold(2000.0, 1);
    assert!(!harness.baseline.is_quarantined(1));
    harness.hold(2000.0, 3700);
    assert!(!harness.baseline.is_quarantined(0));
}

#[test]
fn a_healthy_fleet_of_any_size_leaves_little_unserved() {
    for count in [1, 20, 200] {
        let plant =
            Plant::new(ModuleSpec::fleet(count, 200_000.0, 3).unwrap(), Metering::PerModule, 3)
                .unwrap();
        let score = Harness::new(plant).replay(&Profile::generated(20, 3));
        assert!(
            score.delivered_kwh > 500.0
                && score.unserved_kwh + score.excess_kwh < 0.02 * score.delivered_kwh,
            "{count}: {score:?}"
        );
    }
}

#[test]
fn a_bad_setting_is_explained_where_it_stands() {
    let read = toml::from_str::<SiteSettings>;
    let refusal = |text| read(text).unwrap_err().to_string();
    assert!(refusal("mode = 'peak_shaving'").contains("above_w = 40000, recharge_below_w"));
    assert!(refusal("mode = { target.grid_w = 1, z = 1 }").contains("only one mode"));
    assert_eq!(read("mode.target.grid_w = 1").unwrap().mode, Mode::Target { grid_w: 1.0 });
    assert_eq!(read("mode = 'self_consumption'").unwrap().mode, Mode::SelfConsumption);

    let problems = |text| {
        let mut settings = read(text).unwrap();
        settings.prepare(".".as_ref());
        format!("{:?}", settings.problems(&["controller".into()]))
    };
    assert!(problems("limits.settle_s = inf").contains("must be a finite number"));
    let zone = problems(
        "simulation.export = { file = 'a', time = 't', load = 'l', unit = 'W', zone = 'Mars' }",
    );
    assert!(zone.contains("export.zone") && !zone.contains("export.file"), "{zone}");
}
