use super::*;

const ZURICH: &str = "zone = 'Europe/Zurich'";

/// Rows of 1 kWh, 2 kWh, 1 kWh and so on, at these times.
fn at(header: &str, times: &[&str]) -> String {
    let row = |(index, time)| format!("{time},{}\n", index % 2 + 1);
    format!("{header},load\n{}", times.iter().enumerate().map(row).collect::<String>())
}

#[test]
fn a_range_is_read_at_its_start() {
    let forms = [
        "2025-05-20 A:00 to 2025-05-20 B:00",
        "20.05.2025 A:00 - 20.05.2025 B:00",
        "20/05/2025 A:00:00 (CEST) - 20/05/2025 B:00:00 (CEST)",
        "2025-05-20TA:00+02:00/2025-05-20TB:00+02:00",
        "2025-05-20 A:00-B:00",
        "2025-05-20 A:00–A:59",
        "5/20/2025 A:00 AM - B:00 AM",
        "5/20/2025 A:00 AM UTC+2",
        "20250520A",
        "20250520A00",
        "20250520 A:00",
        "45797 A:00",
    ];
    let expected = profile(&rows("load", 60, "1 2 1"), "");
    for form in forms {
        let time = |hour| {
            let start = form.replace("AM", "am").replace('A', &format!("{hour:02}"));
            start.replace('B', &format!("{:02}", hour + 1))
        };
        let read = profile(&at("time", &[&time(2), &time(3), &time(4)]), ZURICH);
        assert_eq!((read.start, &read.samples), (expected.start, &expected.samples), "{form}");
    }
}

#[test]
fn an_offset_after_a_hyphen_is_no_range() {
    let text = at("time", &["2025-05-20 03:00-04:00", "2025-05-20 04:00-04:00"]);
    assert_eq!(profile(&text, "").start.to_string(), "2025-05-20T07:00:00Z");
}

#[test]
fn a_header_that_says_utc_overrules_the_zone() {
    let text = at("Time (UTC)", &["2025-03-30 01:00", "2025-03-30 02:00", "2025-03-30 03:00"]);
    let read = profile(&text, &format!("{ZURICH}; time = 'Time (UTC)'"));
    assert_eq!((read.start.to_string(), read.samples.len()), ("2025-03-30T01:00:00Z".into(), 3));
}

#[test]
fn the_skipped_hour_may_be_listed_if_it_is_empty() {
    let text = "time,load\n2025-03-30 01:00,1\n2025-03-30 02:00,\n2025-03-30 03:00,2\n";
    assert_eq!(watts(text, ZURICH), "1000 2000");
}

#[test]
fn joined_downloads_count_each_time_once() {
    let (early, late) = (rows("load", 60, "1 2 "), rows("load", 60, " 2 3 4"));
    assert_eq!(watts(&(late + &early), ""), "1000 2000 3000 4000");
    let autumn = ["01:00", "02:00", "02:00", "03:00"].map(|time| format!("2025-10-26 {time}"));
    let autumn = at("time", &autumn.each_ref().map(String::as_str));
    assert_eq!(watts(&autumn.repeat(2), ZURICH), "1000 2000 1000 2000");
    let changed = rows("load", 60, "1 2") + &rows("load", 60, "1 5");
    assert_refused(
        &changed,
        "",
        "line 6: 2025-05-20T01:00:00 appears twice, with 5 here and 2 on line 3",
    );
}

#[test]
fn equal_values_do_not_hide_that_stamps_mark_the_end() {
    let times = ["02:00", "02:30", "03:00", "02:30", "03:00", "03:30"];
    let read = read(&times.map(|time| format!("2023-10-29 {time};7\n")).concat()).unwrap();
    assert_eq!(read.start.to_string(), "2023-10-28T23:30:00Z");
    assert_eq!(net_loads(&read), [Some(7.0); 6]);
}

#[test]
fn a_step_that_changes_keeps_each_rows_energy() {
    let hours = rows("load", 60, &["1"; 8].join(" "));
    let quarters = rows("load", 15, &["0.25"; 12].join(" ")).replace(" 00:", " 08:");
    let quarters = quarters.replace(" 01:", " 09:").replace(" 02:", " 10:");
    assert_eq!(watts(&(hours + &quarters), ""), ["1000"; 44].join(" "));
    let each_fourth = rows("load", 15, &["1 - - -"; 8].join(" "));
    assert_eq!(watts(&each_fourth, ""), ["1000"; 32].join(" "));
}

#[test]
fn step_s_averages_the_rows() {
    assert_eq!(watts(&rows("load", 30, "1 2 4 1"), "step_s = 3600"), "3000 5000");
}

#[test]
fn energy_off_the_steps_is_refused() {
    let text = rows("load", 60, "1 2 1 2 1 2").replace("05:00", "05:20");
    assert_refused(&text, "", "line 7: 2025-05-20T05:20:00Z is off the file's steps of 3600 s");
}

#[test]
fn rows_without_dates_follow_from_a_start() {
    let start = "start = '2025-03-30 01:00'; step_s = 3600; zone = 'Europe/Zurich'";
    let read = |text: &str| {
        let columns = Columns { time: None, ..settings(start) };
        Profile::from_csv(text.as_bytes(), &columns)
            .map(|it| (it.start.to_string(), net_loads(&it)))
    };
    let expected = Ok(("2025-03-30T00:00:00Z".into(), vec![Some(1000.0), None, Some(2000.0)]));
    assert_eq!(read("load\nkWh\n1\nNaN\n2\n\n"), expected);
    assert_eq!(read("hour,load\n-,-\n1,1\n2,\n,\n  \n3,2\nSum,3\n"), expected);
    assert!(read("load\n1\n\n2\n").unwrap_err().0.starts_with("line 3: this could be a missing"));
    assert_refused(&rows("load", 60, "1 2"), start, "is a date, so remove `start`");
}

#[test]
fn a_value_covers_its_range_and_no_more() {
    for form in ["H:00 - H:15", "H:00-H:14", "H:00 to 2025-05-20 H:14:59"] {
        let times =
            ["10", "11", "12"].map(|hour| format!("2025-05-20 {}", form.replace('H', hour)));
        let text = at("time", &times.each_ref().map(String::as_str));
        assert_eq!(watts(&text, ""), "4000 _ _ _ 8000 _ _ _ 4000", "{form}");
        assert_eq!(watts(&text, "unit = 'kW'"), "1000 _ _ _ 2000 _ _ _ 1000", "{form}");
    }
}

#[test]
fn a_range_across_a_clock_change_keeps_its_real_length() {
    for (day, ends) in [
        ("2025-03-30", ["00:00", "01:00", "03:00", "04:00", "05:00"]),
        ("2025-10-26", ["01:00", "02:00", "02:00", "03:00", "04:00"]),
    ] {
        let times = [0, 1, 2, 3].map(|row| format!("{day} {} - {}", ends[row], ends[row + 1]));
        let text = at("time", &times.each_ref().map(String::as_str));
        assert_eq!(watts(&text, ZURICH), "1000 2000 1000 2000", "{day}");
    }
}
