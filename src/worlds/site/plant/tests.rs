use super::*;
use crate::worlds::site::Device;
use crate::worlds::site::harness::{inject, plant};

fn run(plant: &mut Plant, power_w: f64, span_s: f64) -> f64 {
    for slot in 0..plant.modules().len() {
        plant.command(slot, Command::new(power_w, 1e6));
    }
    plant.advance(span_s);
    plant.battery_w().round()
}

#[test]
fn energy_does_not_depend_on_the_length_of_a_step() {
    let charge_after = |steps: u32| {
        let mut plant = plant(1, Metering::PerModule);
        plant
            .schedule(Scheduled {
                at_s: 100.0,
                for_s: Some(250.0),
                modules: vec![0],
                fault: PlantFault::Dead,
            })
            .unwrap();
        plant.command(0, Command::new(3600.0, 730.0));
        (0..steps).for_each(|_| _ = plant.advance(900.0 / f64::from(steps)));
        plant.modules()[0].charge
    };
    for steps in [1, 7, 900] {
        assert!((charge_after(steps) - (0.5 - 480.0 / 0.96 / 10_000.0)).abs() < 1e-9);
    }
}

#[test]
fn a_module_gives_nothing_below_its_minimum_or_when_empty() {
    let mut plant = plant(1, Metering::PerModule);
    assert_eq!(run(&mut plant, 150.0, 60.0), 0.0);
    assert_eq!(run(&mut plant, 9000.0, 60.0), 5000.0);
    assert_eq!((run(&mut plant, 5000.0, 7200.0), plant.modules()[0].charge), (0.0, 0.0));
}

#[test]
fn faults_cap_power_only_in_their_context() {
    let cases = [
        PlantFault::HotDerating { above_c: 26.0, fraction: 0.2 },
        PlantFault::WeakCharge { from: 0.2, to: 0.4, fraction: 0.2 },
        PlantFault::Daily { from_hour: 22.0, to_hour: 2.0, fraction: 0.2 },
    ];
    for fault in cases {
        let mut plant = plant(1, Metering::PerModule);
        inject(&mut plant, &[0], None, fault);
        plant.set_conditions(Conditions { net_load_w: None, ambient_c: 45.0, hour: 12.0 });
        assert_eq!(run(&mut plant, 3000.0, 1800.0), 3000.0);
        inject(&mut plant, &[], None, PlantFault::ClockShift { hours: 13.0 });
        assert_eq!(run(&mut plant, 3000.0, 30.0), 1000.0, "{fault:?}");
        assert_eq!(plant.deliverable_w(3000.0, ChargeWindow::default(), 60.0), 1000.0);
    }
}

#[test]
fn a_breaker_opens_on_overload_and_outlasts_a_replacement() {
    let mut plant = plant(3, Metering::PerModule);
    inject(&mut plant, &[0, 1], None, PlantFault::SharedBreaker { limit_w: 4000.0 });
    inject(&mut plant, &[0], None, PlantFault::Dead);
    inject(&mut plant, &[0], None, PlantFault::Replace);
    assert_eq!(&*plant.read(0).unwrap().serial, "M0-R1");
    assert_eq!((run(&mut plant, 2500.0, 30.0), run(&mut plant, 1900.0, 30.0)), (2500.0, 5700.0));
    assert_eq!(plant.deliverable_w(1e6, ChargeWindow::default(), 60.0), 9000.0);
}

#[test]
fn a_stored_plant_carries_on_exactly() {
    let mut plant =
        Plant::new(ModuleSpec::fleet(20, 2e5, 7).unwrap(), Metering::PerModule, 7).unwrap();
    plant
        .schedule(Scheduled { at_s: 500.0, for_s: None, modules: vec![3], fault: PlantFault::Dead })
        .unwrap();
    run(&mut plant, 900.0, 100.0);
    let mut restored: Plant = postcard::from_bytes(&postcard::to_stdvec(&plant).unwrap()).unwrap();
    assert_eq!(restored.advance(900.0), plant.advance(900.0));
    assert_eq!(restored.read(4), plant.read(4));
}

#[test]
fn a_wrong_schedule_names_the_setting() {
    let refusal = |text| {
        plant(2, Metering::PerModule)
            .schedule(serde_json::from_str(text).unwrap())
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(r#"{"modules": [2], "fault": "dead"}"#).contains("`modules`: 2 is"));
    assert!(refusal(r#"{"fault": "dead"}"#).contains("needs `modules`"));
    assert!(
        refusal(r#"{"modules": [0], "fault": {"high_minimum": {"fraction": 30}}}"#)
            .contains("`fraction`")
    );
    assert!(ModuleSpec::fleet(201, 1e5, 0).is_err());
}

#[tokio::test]
async fn a_total_meter_hides_each_modules_power() {
    let shared = SharedPlant::new(plant(2, Metering::TotalOnly));
    shared.lock().set_conditions(Conditions { net_load_w: Some(3000.0), ..Conditions::default() });
    let mut device = shared.devices().remove(1);
    device.command(Command::new(1000.0, 600.0)).await.unwrap();
    shared.lock().advance(60.0);
    assert_eq!(device.read(60.0).await.unwrap().power_w, None);
    assert_eq!(
        shared.lock().read_meter(),
        Some(MeterReading {
            at_s: 60.0,
            grid_w: 2000.0,
            battery_w: Some(1000.0),
            battery_at_s: None
        })
    );
}
