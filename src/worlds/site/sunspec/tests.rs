//! The client against an independent peer on loopback, and against replies that break the protocol.

#[path = "../../../../tests/it/sunspec_peer.rs"]
mod peer;

use std::io::{Read, Write};
use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use self::peer::{MODERN, Peer};
use super::points::{Registers, SET_WATTS, STORAGE_OUT};
use super::*;
use crate::worlds::site::{Command, Device, DeviceError, Directions, Meter};

fn live(port: u16) -> BatterySettings {
    BatterySettings { live: true, ..BatterySettings::new(format!("127.0.0.1:{port}")) }
}

fn battery(port: u16) -> Battery {
    Battery::new(live(port)).unwrap()
}

fn meter(port: u16) -> GridMeter {
    GridMeter::new(&serde_json::from_value(json!({"address": live(port).address})).unwrap())
        .unwrap()
}

fn hold(power_w: f64) -> Command {
    Command { power_w, revert_s: 60.0 }
}

#[test]
fn a_value_that_does_not_fit_its_register_is_refused() {
    let registers = Registers(vec![(124, vec![0; 24]), (704, vec![0; 57])]);
    assert_eq!(registers.encode(SET_WATTS, -2.9), Ok(vec![0xFFFF, 0xFFFE]));
    for value in [40_000.0, -32_768.0, f64::NAN] {
        assert!(registers.encode(STORAGE_OUT, value).is_err());
    }
    assert_eq!(Registers(vec![(704, vec![0; 23])]).get(SET_WATTS), None);
}

#[test]
fn a_storage_rate_counts_only_while_its_own_bit_is_set() {
    let setpoints_w = [0, 1, 2, 3].map(|mode| {
        let mut words = vec![0; 24];
        (words[0], words[3], words[10], words[11]) = (2000, mode, 50, (-50_i16).cast_unsigned());
        battery(502).reading(&Registers(vec![(124, words)]), 0.0).setpoint_w.unwrap()
    });
    assert_eq!(setpoints_w, [0.0, 1000.0, 0.0, 1000.0]);
}

#[test]
fn an_inverter_with_floating_point_registers_is_read_and_its_fault_is_seen() {
    for (state, limit_w) in [(4, 2000.0), (7, 0.0)] {
        let (mut inverter, mut storage) = (vec![0; 60], vec![0; 24]);
        (inverter[20], inverter[38], inverter[46], storage[0]) = (0x447A, 0x41F0, state, 2000);
        let reading = battery(502).reading(&Registers(vec![(113, inverter), (124, storage)]), 0.0);
        assert_eq!((reading.power_w, reading.temperature_c), (Some(1000.0), Some(30.0)));
        assert_eq!(reading.limit_w.charge, limit_w);
    }
}

#[test]
fn a_meter_value_keeps_its_time_until_a_register_changes() {
    let mut meter = meter(502);
    let reads = [(1.0, 230), (2.0, 230), (3.0, 231), (4.0, 231)];
    let times_s = reads.map(|(now_s, volts)| {
        let mut words = vec![0; 105];
        (words[5], words[16]) = (volts, 500);
        meter.reading(Registers(vec![(203, words)]), now_s).unwrap().at_s
    });
    assert_eq!(times_s, [1.0, 1.0, 3.0, 3.0]);
}

#[tokio::test]
async fn a_short_or_empty_reply_is_a_broken_link() {
    for reply in [&[0, 0, 0, 0, 0, 5, 1, 3, 2, 0x53, 0x75][..], &[0, 0, 0, 0, 0, 1, 1], &[]] {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mut battery = battery(listener.local_addr().unwrap().port());
        let server = std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            stream.read_exact(&mut [0; 12]).unwrap();
            stream.write_all(reply).unwrap();
        });
        assert!(matches!(battery.read(0.0).await, Err(DeviceError::Link(_))));
        server.join().unwrap();
    }
}

#[tokio::test]
#[ignore = "needs pymodbus and pysunspec2"]
async fn maps_are_found_at_each_base_and_read_to_scale() {
    for layout in ["--base 40000", "--base 0 --no-end", "--base 50000"] {
        let mut peer = Peer::start(&format!("{MODERN} {layout}"));
        let mut battery = battery(peer.port);
        let reading = battery.read(0.0).await.unwrap();
        assert_eq!(
            (&*reading.serial, reading.charge, reading.temperature_c),
            ("PEER-0001", Some(0.6), Some(28.5))
        );
        assert_eq!(
            (reading.capacity_wh, reading.limit_w),
            (Some(9000.0), Directions { charge: 3000.0, discharge: 5000.0 })
        );
        assert_eq!(meter(peer.port).read(0.0).await.unwrap().grid_w, -1230.0);

        peer.change(json!({"701.W_SF": null, "713.SoC": null, "802.State": 99}));
        let reading = battery.read(0.0).await.unwrap();
        assert_eq!(
            (reading.power_w, reading.charge, reading.limit_w.discharge),
            (None, Some(0.61), 0.0)
        );
    }
    let peer = Peer::start("1 213");
    assert_eq!(meter(peer.port).read(0.0).await.unwrap().grid_w, 456.5);
}

#[tokio::test]
#[ignore = "needs pymodbus and pysunspec2"]
async fn each_way_of_commanding_moves_the_power_and_reverts() {
    for (models, changes) in
        [(MODERN, json!({})), (MODERN, json!({"704.WSet": null})), ("1 103 124", json!({}))]
    {
        let mut peer = Peer::start(models);
        peer.change(changes);
        let mut battery = battery(peer.port);
        for power_w in [1500.0, -2000.0, 0.0] {
            battery.command(hold(power_w)).await.unwrap();
            let reading = battery.read(0.0).await.unwrap();
            assert_eq!(
                (peer.truth("power_w"), reading.power_w, reading.setpoint_w),
                (power_w, Some(power_w), Some(power_w))
            );
        }
        battery.command(Command { power_w: 900.0, revert_s: 1.0 }).await.unwrap();
        sleep(Duration::from_millis(1100)).await;
        assert_eq!(peer.truth("power_w"), 0.0);
    }
}

#[tokio::test]
#[ignore = "needs pymodbus and pysunspec2"]
async fn a_changed_scale_factor_is_followed() {
    let mut peer = Peer::start(MODERN);
    let mut battery = battery(peer.port);
    battery.command(hold(100.0)).await.unwrap();
    peer.change(json!({"704.WSet_SF": 1, "701.W_SF": -1}));
    battery.command(hold(1239.0)).await.unwrap();
    assert_eq!(
        (peer.truth("power_w"), battery.read(0.0).await.unwrap().power_w),
        (1230.0, Some(1230.0))
    );
}

#[tokio::test]
#[ignore = "needs pymodbus and pysunspec2"]
async fn nothing_is_written_in_shadow_mode_or_without_a_timer() {
    let mut peer = Peer::start(MODERN);
    let mut shadow = Battery::new(BatterySettings::new(live(peer.port).address)).unwrap();
    assert!(probe::list(&mut shadow).await.unwrap().to_string().contains("model 704, in watts"));
    assert_eq!(shadow.command(hold(500.0)).await, Err(DeviceError::Shadow));
    assert_eq!(
        probe::exercise(&mut shadow, Duration::ZERO).await.unwrap_err(),
        DeviceError::Shadow
    );
    let stale = battery(peer.port).only_while(|| false).command(hold(500.0)).await;
    assert!(stale.unwrap_err().to_string().contains("lease"));
    peer.change(json!({"704.WSetRvrtTms": null}));
    assert!(
        battery(peer.port)
            .command(hold(500.0))
            .await
            .unwrap_err()
            .to_string()
            .contains("allow_no_reversion")
    );
    assert_eq!(peer.truth("writes"), 0.0);
}

#[tokio::test]
#[ignore = "needs pymodbus and pysunspec2"]
async fn the_link_recovers_from_a_late_reply_and_from_a_replaced_device() {
    let mut peer = Peer::start(MODERN);
    let port = peer.port;
    let mut battery = Battery::new(BatterySettings { deadline_s: 0.5, ..live(port) }).unwrap();
    battery.read(0.0).await.unwrap();
    peer.change(json!({"delay_s": 0.7}));
    assert!(battery.read(0.0).await.unwrap_err().to_string().contains("deadline"));
    peer.change(json!({"delay_s": 0}));
    assert_eq!(battery.read(0.0).await.unwrap().charge, Some(0.6));

    drop(peer);
    let _peer = Peer::start(&format!("1 103 124 --base 0 --port {port}"));
    assert!(battery.read(0.0).await.is_err());
    assert_eq!(battery.read(0.0).await.unwrap().charge, Some(0.55));
}

#[tokio::test]
#[ignore = "needs pymodbus and pysunspec2"]
async fn the_probe_finds_a_wrong_sign_scale_or_timer_and_leaves_the_device_stopped() {
    let cases = [
        (json!({}), None),
        (json!({"gain": -1}), Some("sign")),
        (json!({"gain": 10}), Some("scale")),
        (json!({"reverts": 0}), Some("reversion")),
    ];
    for (quirk, expected) in cases {
        let mut peer = Peer::start(MODERN);
        peer.change(quirk);
        let problems = probe::exercise(&mut battery(peer.port), Duration::from_millis(100))
            .await
            .unwrap()
            .problems();
        let kinds: Vec<_> =
            problems.iter().filter_map(|problem| problem.split(':').next()).collect();
        assert_eq!((kinds, peer.truth("power_w")), (Vec::from_iter(expected), 0.0));
    }
}
