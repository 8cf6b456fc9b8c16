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
use crate::worlds::site::{Availability, ChargeWindow, Command, Device, DeviceError, Directions};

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
    Command::new(power_w, 60.0)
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
    for (state, is_ready) in [(4, true), (7, false)] {
        let (mut inverter, mut storage) = (vec![0; 60], vec![0; 24]);
        (inverter[20], inverter[38], inverter[46], storage[0]) = (0x447A, 0x41F0, state, 2000);
        let reading = battery(502).reading(&Registers(vec![(113, inverter), (124, storage)]), 0.0);
        assert_eq!((reading.power_w, reading.temperature_c), (Some(1000.0), Some(30.0)));
        assert_eq!(reading.availability == Availability::Ready, is_ready);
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
        assert_eq!((reading.power_w, reading.charge), (None, Some(0.61)));
        assert!(matches!(reading.availability, Availability::Unable(_)));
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
        peer.change(json!({"load_w": -2000}));
        let mut battery = battery(peer.port);
        for power_w in [1500.0, -2000.0, 0.0] {
            battery.command(hold(power_w)).await.unwrap();
            let reading = battery.read(0.0).await.unwrap();
            assert_eq!(
                (peer.truth("power_w"), reading.power_w, reading.setpoint_w),
                (power_w, Some(power_w), Some(power_w))
            );
        }
        battery.command(Command::new(900.0, 1.0)).await.unwrap();
        sleep(Duration::from_millis(1100)).await;
        assert_eq!(peer.truth("power_w"), 0.0);
    }
}

#[tokio::test]
#[ignore = "needs pymodbus and pysunspec2"]
async fn writes_are_few_and_counted_and_a_release_puts_every_point_back() {
    let owners = json!({"704.WSetEna": 1, "704.WSetPct": 100});
    for (models, changes, usual) in [
        (MODERN, json!({}), 1),
        (MODERN, owners, 1),
        (MODERN, json!({"704.WSet": null}), 1),
        (MODERN, json!({"704.WSetPct": null}), 2),
        (MODERN, json!({"longest_write": 2}), 2),
        ("1 103 124", json!({"124.InOutWRte_WinTms": 0}), 1),
        ("1 103 124", json!({"124.StorCtl_Mod": 1, "124.InWRte": 5000}), 2),
    ] {
        let mut peer = Peer::start(models);
        let before = peer.change(changes.clone())["points"].take();
        let mut battery = battery(peer.port);
        if let Err(error) = battery.command(hold(500.0)).await {
            assert!(changes.get("longest_write").is_some(), "{changes}: {error}");
        }
        let (cost, writes) = (battery.read(0.0).await.unwrap().cost, battery.writes());
        battery.command(hold(500.0)).await.unwrap();
        assert!(battery.writes() - writes <= cost.most.into());
        let writes = battery.writes();
        battery.command(hold(0.0)).await.unwrap();
        assert_eq!((cost.usual, battery.writes() - writes), (usual, usual.into()), "{changes}");
        assert!(!battery.read(0.0).await.unwrap().released);

        battery.release().await.unwrap();
        assert_eq!(battery.writes() as f64, peer.truth("writes"));
        let mut after = peer.points();
        for measured in ["701.W", "103.W"].into_iter().filter(|it| before.get(it).is_some()) {
            after[measured] = before[measured].clone();
        }
        assert_eq!(after, before);
    }
}

#[tokio::test]
#[ignore = "needs pymodbus and pysunspec2"]
async fn a_setpoint_that_a_crash_left_behind_is_not_taken_for_the_owners() {
    let mut peer = Peer::start(MODERN);
    battery(peer.port).command(hold(2000.0)).await.unwrap();
    let mut successor = battery(peer.port);
    successor.command(hold(500.0)).await.unwrap();
    successor.release().await.unwrap();
    assert_eq!(peer.truth("power_w"), 0.0);
    assert!(successor.read(0.0).await.unwrap().released);
}

#[tokio::test]
#[ignore = "needs pymodbus and pysunspec2"]
async fn the_ban_on_grid_charging_is_lifted_only_when_needed_and_allowed() {
    let from_grid = Command { from_grid: true, ..hold(-2000.0) };
    let mut peer = Peer::start("1 103 124");
    peer.change(json!({"load_w": -1000}));
    let settings = BatterySettings { allow_grid_charging: true, ..live(peer.port) };
    let (mut plain, mut allowed) = (battery(peer.port), Battery::new(settings).unwrap());
    let state = |peer: &mut Peer| (peer.points()["124.ChaGriSet"].take(), peer.truth("power_w"));

    assert!(plain.read(0.0).await.unwrap().surplus_only);
    plain.command(from_grid).await.unwrap();
    assert_eq!(state(&mut peer), (json!(0), -1000.0));
    for (command, ban) in [(hold(-1000.0), 0), (from_grid, 1), (hold(0.0), 0), (from_grid, 1)] {
        allowed.command(command).await.unwrap();
        assert_eq!(state(&mut peer), (json!(ban), command.power_w));
    }
    allowed.release().await.unwrap();
    assert_eq!(state(&mut peer), (json!(0), 0.0));

    peer.change(json!({"locks_ban": 1}));
    assert!(!allowed.read(0.0).await.unwrap().surplus_only);
    assert!(allowed.command(from_grid).await.unwrap_err().to_string().contains("ChaGriSet"));
    assert!(allowed.read(0.0).await.unwrap().surplus_only);
    allowed.command(hold(-1000.0)).await.unwrap();
    assert_eq!(state(&mut peer), (json!(0), -1000.0));
}

#[tokio::test]
#[ignore = "needs pymodbus and pysunspec2"]
async fn nothing_is_overwritten_that_could_not_be_stored() {
    let mut peer = Peer::start(MODERN);
    let full = |_| Box::pin(std::future::ready(Err("the disk is full".into()))) as _;
    let mut battery = battery(peer.port).storing(OwnerSettings::default(), full);
    assert!(matches!(battery.command(hold(500.0)).await, Err(DeviceError::Unsaved(_))));
    assert_eq!(peer.truth("writes"), 0.0);
}

#[tokio::test]
#[ignore = "needs pymodbus and pysunspec2"]
async fn declared_states_and_reserves_are_read() {
    let mut peer = Peer::start(&format!("{MODERN} 124 715"));
    let mut battery = battery(peer.port);
    let mut read_with = async |point: &str, value: u16| {
        let before = peer.points()[point].take();
        peer.change(json!({ point: value }));
        let reading = battery.read(0.0).await.unwrap();
        peer.change(json!({ point: before }));
        reading
    };
    for (point, value, takes_commands) in [
        ("701.St", 0, true),
        ("701.InvSt", 6, true),
        ("701.ConnSt", 0, true),
        ("802.State", 1, true),
        ("802.ReqInvState", 2, true),
        ("124.ChaSt", 1, true),
        ("802.ChaSt", 7, false),
        ("802.LocRemCtl", 1, false),
        ("715.LocRemCtl", 1, false),
    ] {
        let why = match (read_with(point, value).await.availability, takes_commands) {
            (Availability::Unable(why), true) | (Availability::Uncontrolled(why), false) => why,
            other => panic!("{point}: {other:?}"),
        };
        assert!(why.contains(&point.replace('.', " ")), "{point}: {why}");
    }
    for (point, value, low, high) in [
        ("701.St", 1, 0.0, 1.0),
        ("124.MinRsvPct", 250, 0.25, 1.0),
        ("802.SoCMin", 15, 0.15, 1.0),
        ("802.SoCRsvMin", 30, 0.3, 1.0),
        ("802.SoCMax", 90, 0.0, 0.9),
        ("802.SocRsvMax", 80, 0.0, 0.8),
        ("124.ChaSt", 2, 1.0, 1.0),
        ("802.ChaSt", 5, 0.0, 0.0),
    ] {
        let reading = read_with(point, value).await;
        let expected = (Availability::Ready, ChargeWindow { low, high });
        assert_eq!((reading.availability, reading.usable), expected, "{point}");
    }
    peer.change(json!({"704.WMaxLimPctEna": 1, "704.WMaxLimPct": 40, "704.WMaxLimPct_SF": 0}));
    assert_eq!(battery.read(0.0).await.unwrap().limit_w.discharge, 2000.0);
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
