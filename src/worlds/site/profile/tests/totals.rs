use super::*;

fn hourly(readings: &str, changes: &str) -> String {
    watts(&rows("load", 60, readings), changes)
}

#[test]
fn a_total_gives_its_differences_across_resets_wraps_and_dropouts() {
    let cases = [
        ("7006 7008", "1000 2000"),
        ("0.5 1.5", "500 1000"),
        ("0 1", "_ 1000"),
        ("3000 3001", "_ 1000"),
        ("0 0 7008", "1000 1000 1000"),
        ("unavailable 7009", "2000 2000"),
        ("7004.9 7006", "-100 1100"),
    ];
    for (readings, expected) in cases {
        let readings = format!("7000 7001 7002 7003 7004 7005 {readings}");
        let expected = format!("{}{expected}", "1000 ".repeat(5));
        assert_eq!(hourly(&readings, "running_total = true"), expected, "{readings}");
    }
    assert_eq!(
        hourly("9997.5 9998.5 9999.5 0.5 1.5", "running_total = true"),
        ["1000"; 4].join(" ")
    );
    let binary = "65000 65200 65400 64 264";
    assert_eq!(hourly(binary, "running_total = true; unit = 'Wh'"), ["200"; 4].join(" "));
    assert_eq!(hourly("0 0 7000 7001 7002", "running_total = true"), "0 _ 1000 1000");
    assert_eq!(hourly("1 0.2 -0.5 0.5", "running_total = true"), "-800 -700 1000");
}

#[test]
fn a_total_is_recognised_by_its_level_or_by_rising_all_day() {
    assert_eq!(hourly("7000 7001 7002 7003 7004 7005 1 2", ""), ["1000"; 7].join(" "));
    let daily: Vec<_> = (0..72).map(|hour| (hour % 24 + 1).to_string()).collect();
    assert_eq!(hourly(&daily.join(" "), ""), ["1000"; 71].join(" "));
}

#[test]
fn what_may_be_a_total_is_not_guessed() {
    let ramp = rows("load", 60, "0 1 2 3 4 5");
    assert_refused(
        &ramp,
        "",
        r#"line 2: "load" starts [0.0, 1.0, 2.0, 3.0], and looks like a run"#,
    );
    assert_eq!(watts(&ramp, "running_total = true"), ["1000"; 5].join(" "));
    assert_eq!(watts(&ramp, "running_total = false"), "0 1000 2000 3000 4000 5000");
    let net = rows("load", 60, "7000 7001 6999 7000 6998");
    assert_refused(&net, "", "add `running_total = true`");
    assert_eq!(watts(&net, "running_total = true"), "1000 -2000 1000 -2000");
    let meter = rows("load", 60, "7000 7001 7002 7003 7004 7005");
    assert_refused(&meter, "unit = 'W'", "give its `unit` of energy");
}

#[test]
fn a_load_that_swings_through_each_day_is_no_total() {
    let load = |hour: i32| (12 - (hour % 24 - 12).abs() + 1).to_string();
    let days: Vec<_> = (0..72).map(load).collect();
    assert_eq!(hourly(&days.join(" "), "unit = 'Wh'"), days.join(" "));
    assert_eq!(hourly("1 2 3 4 5 6 4", "unit = 'Wh'"), "1 2 3 4 5 6 4");
}

#[test]
fn registers_at_rest_are_totals_like_those_beside_them() {
    let readings: Vec<_> = (0..6).map(|n| format!("{},4650,0.015", 8350 + n)).collect();
    let text = rows("T1,T2,out", 60, &readings.join(" "));
    assert_eq!(watts(&text, "load = ['T1', 'T2']; solar = 'out'"), ["1000"; 5].join(" "));
    let text = rows("load,pv", 60, &Vec::from_iter((0..6).map(|n| format!("3,800{n}"))).join(" "));
    assert_refused(&text, "solar = 'pv'", "or a list of the names that are totals");
    assert_eq!(watts(&text, "solar = 'pv'; running_total = 'pv'"), "2000 2000 2000 2000 2000 _");
}

#[test]
fn a_long_silence_is_a_gap_unless_the_total_hardly_moved() {
    let silence = |after| hourly(&format!("5 6 7{}{after}", " ".repeat(8)), "running_total = true");
    assert_eq!(silence("7"), format!("1000 1000{}", " 0".repeat(8)));
    assert_eq!(silence("15"), format!("1000 1000{}", " _".repeat(8)));
}

#[test]
fn readings_at_uneven_times_keep_their_energy() {
    let text = "time,load\n2025-05-20T00:05:00Z,10\n2025-05-20T00:12:00.5Z,10.1\n\
        2025-05-20T00:20:00Z,10.5\n2025-05-20T00:40:00Z,11.5\n";
    let profile = profile(text, "running_total = true");
    assert_eq!((profile.start.to_string(), profile.step_s), ("2025-05-20T00:00:00Z".into(), 900));
    assert_eq!(watts(text, "running_total = true"), "999 3001 2000");
}

/// Forty hours at 1 kW, from a meter that is wrong as `fault` says of each hour and reading.
fn with_fault(fault: fn(i32, i32) -> i32) -> String {
    let readings = (0..=40).map(|hour| fault(hour, 5000 + hour).to_string());
    hourly(&Vec::from_iter(readings).join(" "), "")
}

#[test]
fn one_wrong_reading_of_a_total_is_left_out() {
    let even = ["1000"; 40].join(" ");
    assert_eq!(with_fault(|hour, it| if hour == 20 { it + 100 } else { it }), even);
    assert_eq!(with_fault(|hour, it| if hour == 20 { it - 100 } else { it }), even);
    assert_eq!(with_fault(|hour, it| if hour == 20 { 999_999 } else { it }), even);
    assert_eq!(with_fault(|hour, it| if hour == 20 { -1 } else { it }), even);
    assert_eq!(with_fault(|hour, it| if hour == 1 { it + 100 } else { it }), even);
}

#[test]
fn a_change_of_meter_is_a_gap_and_a_heavy_load_is_not() {
    let with = |middle: &str| format!("{0} {middle} {0} 1000", ["1000"; 19].join(" "));
    assert_eq!(with_fault(|hour, it| if hour >= 20 { it + 100 } else { it }), with("_"));
    assert_eq!(with_fault(|hour, it| if hour >= 20 { it - 100 } else { it }), with("_"));
    assert_eq!(with_fault(|hour, it| if hour >= 20 { it + 21 } else { it }), with("22000"));
}

#[test]
fn a_total_that_sticks_and_catches_up_is_spread_over_that_time() {
    let readings = (0..=100).map(|hour| if (31..60).contains(&hour) { 5030 } else { 5000 + hour });
    let readings = Vec::from_iter(readings.map(|reading| reading.to_string())).join(" ");
    assert_eq!(hourly(&readings, ""), ["1000"; 100].join(" "));
}

#[test]
fn a_total_that_starts_again_each_hour_is_not_read_as_energy_per_step() {
    let text = rows("load", 15, "4 1 2 3 4 1 2 3 4 5 6 7 8 1 2 3 4");
    assert_refused(
        &text,
        "unit = 'Wh'",
        r#"line 2: "load" starts [4.0, 1.0, 2.0, 3.0], and looks"#,
    );
    let powers = watts(&text, "unit = 'Wh'; running_total = true");
    assert_eq!(powers, "4 4 4 4 4 4 4 4 20 4 4 4 4 4 4 4");
    for (minutes, period) in [(15, "1 2 3 4"), (30, "1 2"), (10, "2 3 4")] {
        assert_refused(&rows("load", minutes, &[period; 48].join(" ")), "", "add `running_total");
    }
    let from_zero = rows("load", 15, &["0 1 2 3"; 3].join(" "));
    assert_eq!(watts(&from_zero, "unit = 'Wh'; running_total = true"), "4 4 4 _ 4 4 4 _ 4 4 4");
}

#[test]
fn a_short_total_is_not_read_as_energy_per_step() {
    for readings in ["0 1 2 3 4", "0 1 1 2 3", "10 11 12", "100 101"] {
        assert_refused(&rows("load", 60, readings), "", "add `running_total = true`");
    }
}
