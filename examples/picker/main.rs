//! The tutorial's picker, with its arm as a Rust action.
//!
//! In this folder: `cargo run --example picker`, with `-- --stainless` for the changed world.

use conatus::{Builder, Error, Runtime, Store};

fn arm(stainless: bool) -> Builder {
    Runtime::builder().action("grip", move |tool: String, material: String, grams: f64| {
        match (tool.as_str(), material.as_str()) {
            ("magnet", "steel") => !stainless,
            ("suction", "steel") => stainless && grams < 300.0,
            ("suction", "glass") => grams < 300.0,
            ("fingers", _) => material == "cloth" || grams >= 300.0,
            _ => false,
        }
    })
}

fn main() -> Result<(), Error> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let stainless = std::env::args().any(|argument| argument == "--stainless");
    let store = Store::open("conatus-data/embedded")?;
    arm(stainless).seed(1).store(store).serve("embedded.toml")?;
    Ok(())
}

#[test]
fn the_programs_own_tests_pass() -> Result<(), Error> {
    let program = conatus::Program::parse(include_str!("picker.asl"))?;
    let reports = arm(false).test("picker", &program, std::time::Duration::from_secs(30))?;
    assert_eq!(reports.iter().map(|report| &report.failure).collect::<Vec<_>>(), [&None]);
    Ok(())
}
