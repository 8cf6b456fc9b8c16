use super::*;

#[test]
fn a_file_that_names_another_unit_is_refused() {
    let headers = ["load (Wh)", "load_kW", "P [W]", "load W", "Use in watt-hours", "gas (m3)"];
    for header in headers.into_iter().chain([
        "energyWh",
        "PowerKW",
        "gridW",
        "Import kVAh",
        "load_kVA",
        "importkVAh",
        "load (A)",
        "L1 [V]",
        "S (VA)",
    ]) {
        let text = rows(header, 60, "1 2");
        assert_refused(&text, &format!("load = '{header}'"), &format!("line 1: {header:?} says"));
    }
    let says = "says Wh, but `unit` says kWh; set `unit = \"Wh\"`";
    assert_refused(&rows("load\n,[Wh]", 60, "1 2"), "", says);
    assert_refused(&rows("load,Unit", 60, "1,kWh 2,Wh"), "", says);
    assert_refused(&rows("load,Unit", 60, "1,A 2,A"), "", "line 2: \"A\" says A");
    assert_refused(&rows("load", 60, "1Wh 2Wh"), "", says);
    assert_refused(&rows("load,pv W", 60, "1,1 2,2"), "solar = 'pv W'", "set `solar_unit = \"W\"`");
}

#[test]
fn a_file_that_names_the_same_unit_or_none_is_read() {
    for header in [
        "load (kWh)",
        "Load (K Wh)",
        "KWH",
        "energyKwh",
        "importkWh",
        "W wing",
        "A",
        "Building A (average)",
        "Phase (A) kWh",
        "M3 load",
        "kilowatt-hours",
        "kWh of 10 kW roof",
    ] {
        let text = rows(header, 60, "1kWh 2");
        assert_eq!(watts(&text, &format!("load = '{header}'")), "1000 2000", "{header}");
    }
    assert_eq!(watts(&rows("load,gas,unit", 60, "1,5,m3 2,5,m3"), ""), "1000 2000");
}

#[test]
fn a_name_used_twice_is_refused() {
    assert_refused(&rows("Load,LOAD", 60, "1,3 2,4"), "", r##"as "#2" or "#3""##);
    let text = rows("load", 60, "1 2");
    assert_refused(&text, "load = ['load', '#2']", "is named twice");
    assert_refused(&text, "solar = 'load'", "is named twice");
}

#[test]
fn a_load_that_no_such_site_has_is_refused() {
    assert_refused(
        &rows("load", 15, "250 250"),
        "",
        "is 1000 kW, too much for a site with a battery of 10 kWh",
    );
    assert_refused(&rows("load", 15, "1 65000 1"), "", "at 2025-05-20T00:15:00");
    assert_refused(&rows("load", 15, "0.25 1"), "unit = 'Wh'", "is 4.00 W, too little");
    assert!(profile(&rows("load", 15, "250 250"), "").suited_to(1e6).is_ok());
}

#[test]
fn generation_counted_as_negative_is_refused_until_it_is_turned() {
    let text = rows("load,pv", 60, "1,0 1,-3");
    assert_refused(&text, "solar = 'pv'", "put a `-` before its name");
    assert_eq!(watts(&text, "solar = '-pv'"), "1000 -2000");
}

#[test]
fn a_load_that_is_negative_day_and_night_is_refused_until_it_is_turned() {
    let day = rows("load", 60, &["-1"; 24].join(" "));
    assert_refused(&day, "", "put a `-` before its name");
    assert_eq!(watts(&day, "load = '-load'"), ["1000"; 24].join(" "));
    let sunny = rows("load", 60, &["0.1 0.1 -9 -9 -9"; 5].join(" "));
    assert!(watts(&sunny, "").starts_with("100 100 -9000"));
}

#[test]
fn a_column_without_values_is_named() {
    assert_refused(&rows("load", 60, "- -"), "", r#"`load` is "load", which holds no values"#);
}

#[test]
fn a_binary_file_is_named_and_not_shown() {
    let long = [&b"\x1f\x8b\x08\0"[..], &[b'x'; 2 << 20]].concat();
    for bytes in
        [&b"PK\x03\x04\x14\0\x06\0\xff\xfe,a\n"[..], b"%PDF-1.7\n\x01\x9c", b"t\0i\0m\0e\0", &long]
    {
        let message = Profile::from_csv(bytes, &settings("")).unwrap_err().to_string();
        assert!(message.contains("save a spreadsheet such as .xlsx as CSV") && message.is_ascii());
    }
}

#[test]
fn settings_that_do_not_fit_together_are_refused() {
    let cases = [
        ("start = '2025-01-01'", "needs `step_s`"),
        ("start = 'soon'; step_s = 60", "`start` is \"soon\""),
        ("step_s = 0", "`step_s` must be"),
        ("series = 'load'", "go together"),
        ("load = []", "is empty"),
        ("running_total = true; unit = 'W'", "with a `unit` of energy"),
        ("running_total = ['lode']", "`running_total` is \"lode\""),
    ];
    for (changes, cause) in cases {
        assert_refused(&rows("load", 60, "1 2"), changes, cause);
    }
}
