use super::*;

const HISTORY: &str = "entity_id,state,time\n\
    sensor.house,400,2025-05-20T10:00:00.120Z\nsensor.house,1000,2025-05-20T10:05:00.120Z\n\
    sensor.house,unavailable,2025-05-20T10:15:00.000Z\nsensor.house,600,2025-05-20T10:31:07.000Z\n\
    sensor.house,600,2025-05-20T10:44:00.000Z\n\
    sensor.roof,0.1,2025-05-20T10:00:03.000Z\nsensor.roof,0.1,2025-05-20T10:21:40.000Z\n";

#[test]
fn columns_are_added_or_subtracted() {
    let text = rows("night,day,out", 60, "1,,0 ,2,0 ,,0 0,0,3");
    assert_eq!(watts(&text, "load = ['night', 'day']"), "1000 2000 _ 0");
    assert_eq!(watts(&text, "load = ['night', 'day', '-out']"), "1000 2000 0 -3000");
    let phases = rows("L1,L2", 60, "1,2 1, 2,2");
    assert_eq!(watts(&phases, "load = ['L1', 'L2']"), "3000 _ 4000");
}

#[test]
fn a_long_file_gives_the_series_that_are_named() {
    let named = "series = 'entity_id'; value = 'state'; unit = 'W'; load = 'sensor.house'";
    assert_eq!(watts(HISTORY, named), "800 _ 600");
    assert_eq!(
        watts(HISTORY, &format!("{named}; solar = 'sensor.roof'; solar_unit = 'kW'")),
        "700 _ 500"
    );
    let holds = r#"the column "entity_id" holds ["sensor.house", "sensor.roof"]"#;
    assert_refused(HISTORY, &format!("{named}; solar = 'sensor.pv'"), holds);
}

#[test]
fn series_are_never_read_as_one() {
    let fix = r#"`where = { "entity_id" = "sensor.house" }`"#;
    assert_refused(HISTORY, "load = 'state'; unit = 'W'", fix);
    let chosen = "load = 'state'; unit = 'W'; where.entity_id = 'sensor.house'";
    assert_eq!(watts(HISTORY, chosen), "800 _ 600");
    let meter = |cells| rows("load,meter", 60, cells);
    let alike = meter("1,100001 2,100001") + &meter("1,100002 2,100002");
    assert_refused(&alike, "", r#"the column "meter" tells them apart"#);
    assert_eq!(watts(&alike, "where.meter = '100002'"), "1000 2000");
}

#[test]
fn a_column_may_be_named_by_its_place() {
    let text = rows("use,use", 60, "1,3 2,4");
    assert_eq!(watts(&text, "load = '#3'"), "3000 4000");
    assert_eq!(watts("1747699200,1\n1747702800,2\n", "time = '#1'; load = '#2'"), "1000 2000");
}

#[test]
fn an_inverter_sleeps_at_night_and_is_missed_by_day() {
    // Steps of three hours: a dark first night, a hole at noon, and a silence from 15:00 to dawn.
    let solar =
        ["", "", "1", "5", "", "5", "1", "", "", "", "1", "5", "6", "", "", "", "", "", "1"];
    let text = rows("load,solar", 180, &solar.map(|solar| format!("9,{solar}")).join(" "));
    let read = |more| watts(&text, &format!("solar = 'solar'; unit = 'W'; {more}"));
    assert_eq!(read(""), "9 9 8 4 _ 4 8 9 9 9 8 4 3 _ _ 9 9 9 8");
    assert_eq!(read("empty_solar = 'zero'"), "9 9 8 4 9 4 8 9 9 9 8 4 3 9 9 9 9 9 8");
    assert_eq!(read("empty_solar = 'gap'"), "_ _ 8 4 _ 4 8 _ _ _ 8 4 3 _ _ _ _ _ 8");
    let outage = rows("load,solar", 360, "9,0 9, 9, 9, 9, 9,1");
    assert_eq!(watts(&outage, "solar = 'solar'; unit = 'W'"), "9 _ _ _ _ 8");
}

#[test]
fn one_name_is_written_as_saved_simulations_have_it() {
    assert_eq!(format!("{:?}", settings("load = 'Use (kWh)'").load), r#""Use (kWh)""#);
}

#[test]
fn a_placeholder_is_a_gap() {
    let read = |cells: &str| watts(&rows("load", 60, cells), "unit = 'W'");
    for placeholder in ["-9999", "65535", "-999", "9999", "6553.5", "-999.9", "4294967295"] {
        assert_eq!(read(&format!("500 {placeholder} {placeholder} 400")), "500 _ _ 400");
    }
    assert_eq!(read("70000 65535 -20000 -9999 100"), "70000 _ -20000 _ 100");
    assert_eq!(read("9000 9999 -700 -999 30000"), "9000 9999 -700 -999 30000");
    let total = rows("load", 60, "7000 7001 -9999 -9999 7004 7005 7006 7007");
    assert_eq!(watts(&total, ""), ["1000"; 7].join(" "));
}

#[test]
fn equal_rows_of_numbered_meters_are_no_repeats() {
    let meter = |cells| rows("load,meter", 60, cells);
    let both = meter("1,1 2,1 1,1 2,1 1,1") + &meter("1,2 2,2");
    assert_refused(&both, "", "line 8: the time and the value are those of line 2");
    assert_refused(&both, "", r#"with ["1", "2"]; choose one with `where = { "meter" = "1" }`"#);
    assert_eq!(watts(&both, "where.meter = '2'"), "1000 2000");
    assert_eq!(watts(&meter("1,1 2,1").repeat(2), ""), "1000 2000");
    assert_eq!(watts(&(meter("1,1 2,2") + &meter("1,3 2,4")), ""), "1000 2000");
}

#[test]
fn labels_that_are_nearly_alike_are_not_taken_for_one() {
    let text = rows("load,kind", 60, "1,Main 2,main 1,Main").replace("main", "ma in");
    assert_refused(
        &text,
        "where.kind = 'Main'",
        r#"line 3: "ma in" differs from "Main" on line 2"#,
    );
    assert_eq!(watts(&text, "where.kind = ['Main', 'ma in']"), "1000 2000 1000");
    assert_refused(&text, "series = 'kind'; value = 'load'; load = 'Main'", "spell them alike");
    assert_eq!(watts(&rows("load,kind", 60, "1,Main 2,Main"), "where.kind = 'main'"), "1000 2000");
}
