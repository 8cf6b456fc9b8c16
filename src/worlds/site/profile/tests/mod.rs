mod refusals;
mod series;
mod times;
mod totals;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Settings for the columns `time` and `load`, in kWh and UTC, but for those given.
fn settings(changes: &str) -> Columns {
    let usual = "file = 'export.csv'\ntime = 'time'\nload = 'load'\nunit = 'kWh'\nzone = 'UTC'";
    let mut table: toml::Table = toml::from_str(usual).unwrap();
    table.extend(toml::from_str::<toml::Table>(&changes.replace("; ", "\n")).unwrap());
    table.try_into().unwrap()
}

fn columns(unit: Unit) -> Columns {
    Columns { unit, ..settings("zone = 'Europe/Zurich'") }
}

/// A file with a row for each of the cells, which spaces separate, this far apart from midnight.
fn rows(header: &str, minutes: i64, cells: &str) -> String {
    let row = |(step, cells)| {
        let time = Timestamp::constant(1_747_699_200 + 60 * minutes * step, 0);
        format!("{},{cells}\n", time.strftime("%F %R"))
    };
    format!("time,{header}\n{}", (0..).zip(cells.split(' ')).map(row).collect::<String>())
}

fn profile(text: &str, changes: &str) -> Profile {
    Profile::from_csv(text.as_bytes(), &settings(changes)).unwrap()
}

/// The net load of each step in whole watts, with `_` for a gap.
fn watts(text: &str, changes: &str) -> String {
    let word = |load: Option<f64>| load.map_or("_".into(), |it| (it.round() as i64).to_string());
    net_loads(&profile(text, changes)).into_iter().map(word).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_refused(text: &str, changes: &str, cause: &str) {
    let read = Profile::from_csv(text.as_bytes(), &settings(changes));
    let message = read.and_then(|it| it.suited_to(10_000.0)).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

fn read(rows: &str) -> Result<Profile, ProfileError> {
    Profile::from_csv(format!("time;load\n{rows}").as_bytes(), &columns(Unit::Watts))
}

/// Rows for one day, with loads of 0, 1, 2 and so on.
fn day(date: &str, times: &str) -> Profile {
    read(
        &times
            .split(' ')
            .enumerate()
            .map(|(load, time)| format!("{date} {time};{load}\n"))
            .collect::<String>(),
    )
    .unwrap()
}

fn net_loads(profile: &Profile) -> Vec<Option<f64>> {
    (0..profile.samples.len()).map(|step| profile.conditions(step).net_load_w).collect()
}

#[test]
fn clock_changes_leave_even_steps_whichever_end_is_stamped() {
    let cases = [
        ("2023-03-26", "01:00 01:30 03:00 03:30", "2023-03-26T00:00:00Z"),
        ("2023-03-26", "01:30 02:00 03:30 04:00", "2023-03-26T00:00:00Z"),
        ("2023-10-29", "01:30 02:00 02:30 02:00 02:30 03:00", "2023-10-28T23:30:00Z"),
        ("2023-10-29", "02:00 02:30 03:00 02:30 03:00 03:30", "2023-10-28T23:30:00Z"),
        ("2023-10-29", "02:00+02:00 02:30+02:00 02:00+01:00 01:30Z", "2023-10-29T00:00:00Z"),
    ];
    for (date, times, start) in cases {
        let profile = day(date, times);
        let expected: Vec<_> =
            (0..times.split(' ').count()).map(|load| Some(load as f64)).collect();
        assert_eq!(
            (profile.start.to_string(), profile.step_s, net_loads(&profile)),
            (start.into(), 1800, expected),
            "{times}"
        );
    }
}

#[test]
fn a_gap_is_unknown_and_not_zero() {
    let profile =
        read("2024-01-01 00:00;1\n2024-01-01 01:00;\n2024-01-01 02:00;3\n2024-01-01 04:00;5\n")
            .unwrap();
    assert_eq!(net_loads(&profile), [Some(1.0), None, Some(3.0), None, Some(5.0)]);
}

#[test]
fn a_grid_operators_export_needs_only_its_columns() {
    let text = "\u{feff}Usage report\r\n\r\nDay;TIME;Register;Load\r\n\
        13-10-2021;00:00:00;Afname Nacht;0,250\r\n13-10-2021;00:00:00;Injectie Nacht;\r\n\
        13-10-2021;00:15:00;Afname Dag;0,125\r\n13-10-2021;00:15:00;Injectie Dag;0,500\r\nTotal;;;0,875\r\n";
    let columns = Columns { date: Some("day".into()), ..columns(Unit::KilowattHours) };
    assert_eq!(
        net_loads(&Profile::from_csv(text.as_bytes(), &columns).unwrap()),
        [Some(1000.0), Some(-1500.0)]
    );
}

#[test]
fn dates_read_alike_however_they_are_spelt() {
    let expected = day("2024-01-13", "12:00 13:00");
    for date in ["13.01.2024", "1/13/24", "13-Jan-2024", "January 13, 2024", "2024/1/13"] {
        assert_eq!(day(date, "12:00PM 1:00:00pm"), expected, "{date}");
    }
    assert_eq!(read("2024-01-13T13:00:00.000;1\n2024-01-13T12:00;0").unwrap(), expected);
}

#[test]
fn what_cannot_be_read_names_its_cause() {
    let cases = [
        ("01/02/2024 00:00;1\n01/02/2024 01:00;1", "add `dates = \"day-first\"`"),
        ("2024-01-01 00:00;1,234\n2024-01-01 01:00;2", "add `decimal = "),
        ("2024-01-01 00:00;1.5\n2024-01-01 01:00;2,5", "line 3: \"2,5\" is not a number"),
        ("2024-01-01 00:00;1\n2024-01-01 00:00;2", "line 3: 2024-01-01T00:00:00 appears twice"),
        ("2023-03-26 02:15;1\n2023-03-26 02:30;2", "check `zone`"),
        ("2024-01-01 00:00;1\n2024-01-01 00:01;1\n9024-01-01 00:02;1", "is a year mistyped"),
        ("2024-01-01 00:00;1\r\n\r\n2024-01-01 01:00;x\r\n", "line 4: \"x\""),
        ("", "at least two times"),
    ];
    for (rows, expected) in cases {
        let message = read(rows).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let message = Profile::from_csv(b"time,use\n", &columns(Unit::Watts)).unwrap_err().to_string();
    assert!(
        message.contains(r#"`load` is "load", but the file's columns are ["time", "use"]"#),
        "{message}"
    );
}

#[test]
fn the_generated_year_repeats_and_has_both_surplus_and_need() {
    let profile = Profile::generated(365, 1);
    assert_eq!(profile, Profile::generated(365, 1));
    let surplus = net_loads(&profile).iter().filter(|load_w| load_w.unwrap() < 0.0).count();
    assert!((3000..15_000).contains(&surplus), "{surplus}");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_total_keeps_its_energy_whenever_it_is_read(moves in prop::collection::vec((1..4000_i64, 0..500_u32), 2..40)) {
        let (mut time_s, mut total, mut text) = (1_747_699_200, 7_000_000, String::from("time,load\n1747699200,7000000\n"));
        for (wait_s, energy) in moves {
            (time_s, total) = (time_s + wait_s, total + energy);
            text += &format!("{time_s},{total}\n");
        }
        let profile = profile(&text, "unit = 'Wh'; running_total = true");
        let power_w: f64 = net_loads(&profile).into_iter().map(Option::unwrap).sum();
        let energy_wh = power_w * f64::from(profile.step_s) / 3600.0;
        prop_assert!((energy_wh - f64::from(total - 7_000_000)).abs() < 1e-6);
    }

    #[test]
    fn a_damaged_row_gives_finite_loads_or_an_error(damage in "[-0-9:.,/ +TZé;\"]{0,4}", at in 0..28_usize) {
        let mut row = String::from("2024-01-13 02:00:00+01:00;3.5");
        row.replace_range(at..at + 1, &damage);
        if let Ok(profile) = read(&format!("2024-01-13 00:00;1\n2024-01-13 01:00;2\n{row}")) {
            prop_assert!(profile.samples.iter().flatten().all(|sample| sample.load_w.is_finite()));
        }
    }
}

#[test]
fn a_time_may_be_a_spreadsheets_number_or_a_count_since_1970() {
    let expected = read("2024-01-01 00:00;1\n2024-01-01 00:15;2\n").unwrap();
    for [first, second] in [
        ["45292", "45292.0104166667"],
        ["45292,0", "45292,0104166667"],
        ["1704063600", "1704064500.0"],
        ["1704063600000", "1704064500000"],
    ] {
        assert_eq!(read(&format!("{first};1\n{second};2\n")).unwrap(), expected, "{first}");
    }
}

#[test]
fn a_note_beside_the_values_neither_swallows_rows_nor_turns_them_round() {
    let with_note = |note: &str| {
        let rows = (0..24).map(|hour| {
            format!("2024-01-01 {hour}:00;5;CSV export;{}\n", if hour == 3 { note } else { "" })
        });
        let text = format!("time;load;source;note\n{}", rows.collect::<String>());
        Profile::from_csv(text.as_bytes(), &columns(Unit::Watts))
    };
    assert_eq!(net_loads(&with_note("\"two\nlines\"").unwrap()), [Some(5.0); 24]);
    assert_eq!(with_note("\"open").unwrap_err().to_string(), "line 5: a quote is never closed");
}

#[test]
fn a_line_without_end_is_refused() {
    let error = read(&";".repeat(2 << 20)).unwrap_err();
    assert_eq!(error.to_string(), "a line is longer than 1 MiB");
}
