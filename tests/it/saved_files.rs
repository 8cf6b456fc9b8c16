//! Files as editors and shells save them read like clean ones, or get their fault named.

use std::fs;
use std::path::Path;

use crate::experiments::rows;
use crate::server::Service;
use crate::support::{Ended, conatus, project, run};

const PROGRAM: &str = "// Café\n!go.\n+!go <-\u{3000}\u{200b}.print(\"né\").\n";
const DEPLOYMENT: &str =
    "[service]\ntoken_file = 'token'\n[[agents]]\nname = 'a'\nprogram = 'a.asl'\n";
const TOKEN: &str = "0123456789abcdef";

/// As Notepad and PowerShell write it: with CRLF and a byte-order mark, in UTF-8 or either UTF-16.
fn from_windows(text: &str) -> [Vec<u8>; 3] {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    [wide(u16::to_le_bytes), wide(u16::to_be_bytes), text.clone().into_bytes()]
}

fn command(folder: &Path, line: &str) -> Ended {
    run(conatus().current_dir(folder).args(line.split(' ')))
}

#[test]
fn every_kind_of_file_may_come_from_windows() {
    let export = r#"{"format": 1, "agents": {"a": {"beliefs": {"b/1": ["b(\"né\")"]}}}}"#;
    let files = [
        ("a.asl", PROGRAM),
        ("a.mas2j", "MAS m {\nagents: bob a;\n}\n"),
        ("a.toml", DEPLOYMENT),
        ("a.json", export),
        ("token", &format!("{TOKEN}\n")),
    ];
    for encoding in 0..3 {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        for (name, text) in files {
            fs::write(folder.join(name), &from_windows(text)[encoding]).unwrap();
        }
        assert_eq!(command(folder, "run a.mas2j").stdout, "[bob] né\n");
        assert_eq!(command(folder, "import a.json data").status, Some(0));
        let service = Service::start(folder, Path::new("a.toml"), &["--data", "data"]);
        let request = ureq::get(format!("http://{}/v1/agents/a/beliefs", service.address));
        let answer = request.header("authorization", format!("Bearer {TOKEN}")).call().unwrap();
        assert!(answer.into_body().read_to_string().unwrap().contains("né"));
    }
}

#[test]
fn what_would_be_misread_is_refused_with_its_cause() {
    let twice = br#"{"format": 1, "agents": {"a": {"beliefs": {"b/0": ["b"], "b/0": []}}}}"#;
    let serve = "run a.toml --no-data --listen 127.0.0.1:0";
    let cases: [(&str, &[u8], &str, &str); _] = [
        ("b.asl", b"a.\nb(\"n\xe9\").", "run b.asl", "line 2 is not UTF-8"),
        ("b.asl", b"// \xe9\na.\nb(\"// \xe9\").", "run b.asl", "line 3 is not UTF-8"),
        ("b.asl", b"/* \xe9 */ a. b\xe9.", "run b.asl", "line 1 is not UTF-8"),
        (
            "b.mas2j",
            b"MAS m { agents:\na [beliefs=\"b('\xe9')\"]; }",
            "run b.mas2j",
            "line 2 is not UTF-8",
        ),
        ("b.asl", b"a\0.\0", "run b.asl", "line 1 is not UTF-8"),
        ("token", b"\"0123456789abcdef\"", serve, "no quotes"),
        ("token", b"CONATUS_TOKEN=0123456789abcdef", serve, "must stand alone"),
        ("a.json", twice, "import a.json data", "`b/0` is listed twice"),
    ];
    for (name, bytes, line, cause) in cases {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.asl"), "!stop. +!stop <- .stopMAS.").unwrap();
        fs::write(folder.path().join("a.toml"), DEPLOYMENT).unwrap();
        fs::write(folder.path().join(name), bytes).unwrap();
        let ended = command(folder.path(), line);
        assert!(ended.status == Some(1) && ended.stderr.contains(cause), "{}", ended.stderr);
    }
}

#[test]
fn a_comment_may_be_in_any_encoding() {
    let files: [(&str, &[u8]); _] = [
        ("a.mas2j", b"// caf\xe9\nMAS m { agents: a; /* \x82\xa0\xe9*/ }"),
        ("a.asl", b"{ include(\"b.asl\") } // \xe9\n!go."),
        ("b.asl", b"/*\xff\xe9*/ +!go <- .print(\"n\xc3\xa9\"). // \xe9"),
    ];
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    assert_eq!(command(folder.path(), "run a.mas2j").stdout, "[a] né\n");
}

#[test]
fn the_hidden_files_in_a_folder_are_not_tests() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.asl"), "@t[test] +!t <- !assert_true(true).").unwrap();
    fs::write(folder.path().join("._a.asl"), b"\0\x05\x16\x07").unwrap();
    assert!(command(folder.path(), "test .").stdout.ends_with("1 passed, 0 failed\n"));
}

/// Replays a fixture with more settings. Gives its kWh, peak kW and hours of gaps, or the refusal.
fn replay(name: &str, settings: &str) -> Result<[f64; 3], String> {
    let (fixtures, folder) = (project("tests/fixtures/exports"), tempfile::tempdir().unwrap());
    let folder = folder.path();
    for file in [&format!("{name}.csv"), "share-only.asl"] {
        fs::copy(fixtures.join(file), folder.join(file)).unwrap();
    }
    let mut deployment = fs::read_to_string(fixtures.join(format!("{name}.toml"))).unwrap();
    for setting in settings.lines() {
        let key = setting.split_inclusive('=').next().unwrap();
        deployment = deployment.replace(&format!("\n{key}"), "\n#") + setting + "\n";
    }
    fs::write(folder.join("a.toml"), deployment).unwrap();
    let ended = command(folder, "experiment a.toml --out out");
    if ended.status != Some(0) {
        return Err(ended.stderr);
    }
    let figure =
        |metric| rows(&folder.join("out/summary.csv"), &format!("baseline,{metric},"))[0][0];
    let figures = ["requested_kwh", "peak_import_without_battery_kw", "hours_without_data"];
    Ok(figures.map(|metric| (figure(metric) * 1000.0).round() / 1000.0))
}

#[test]
fn an_export_gives_its_true_energy() {
    for name in ["counter", "overlap", "time-range", "two-tariffs"] {
        assert_eq!(replay(name, ""), Ok([2.0, 1.0, 0.0]), "{name}");
    }
    assert_eq!(replay("dark-inverter", ""), Ok([1.6, 1.0, 0.0]));
}

#[test]
fn an_export_that_is_refused_reads_right_with_the_fix_that_is_named() {
    let cases = [
        ("gas-rows", r#"where = { "kind" = "power" }"#, "where.kind = 'power'", 2.0),
        ("same-name-twice", r#"two columns are called "use""#, "load = '#4'", 2.0),
        ("unit-in-header", "says Wh, but `unit` says kWh", "unit = 'Wh'", 2.0),
        ("no-timestamps", "`step_s = 3600`", "start = '2025-05-01 00:00'\nstep_s = 3600", 8.0),
    ];
    for (name, cause, fix, kwh) in cases {
        let refusal = replay(name, "").unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
        assert_eq!(replay(name, fix), Ok([kwh, 1.0, 0.0]), "{name}");
    }
}

#[test]
fn an_export_must_suit_the_battery() {
    let refusal = replay("counter", "running_total = false").unwrap_err();
    assert!(
        refusal.contains("28008 kW, too much for a site with a battery of 10 kWh"),
        "{refusal}"
    );
}
