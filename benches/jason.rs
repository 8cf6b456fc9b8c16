//! Runs each project in `benches/agentspeak` on Conatus and on Jason, and prints the ratios.
//!
//! `JASON="command" cargo bench --bench jason [NAME…]`, where the command runs the `.mas2j` file that
//! follows it. Each project runs at its own size and at twice that. The difference in CPU time leaves
//! out start-up and the JVM's warm-up, which would flatter Conatus.

use std::path::Path;
use std::process::Command;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// CPU seconds used by all the children that have ended.
fn children_seconds() -> Result<f64> {
    let statistics = std::fs::read_to_string("/proc/self/stat")?;
    let fields = statistics.rsplit(") ").next().unwrap_or_default().split(' ');
    Ok(fields.skip(13).take(2).map(str::parse::<f64>).sum::<std::result::Result<f64, _>>()? / 100.0)
}

/// The CPU seconds of one run, and its result line.
fn run(command: &str, project: &Path) -> Result<(f64, String)> {
    let before = children_seconds()?;
    let output = Command::new("sh")
        .arg("-c")
        .arg(format!("timeout 600 {command} \"$0\" 2>&1"))
        .arg(project)
        .output()?;
    let text = String::from_utf8(output.stdout)?;
    let result = text.lines().find_map(|line| Some(line.split_once("RESULT")?.1.to_owned()));
    Ok((
        children_seconds()? - before,
        result.ok_or(format!("{command} printed no result:\n{text}"))?,
    ))
}

/// Copies the programs, each with `size(N)` changed to do `times` the work.
fn copy_scaled(to: &Path, times: f64) -> Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in std::fs::read_dir("benches/agentspeak")? {
        let (path, mut scaled) = (entry?.path(), String::new());
        for line in std::fs::read_to_string(&path)?.lines() {
            let size = line
                .strip_prefix("size(")
                .and_then(|rest| rest.strip_suffix(").")?.parse::<f64>().ok());
            // The work of `fib` grows by the golden ratio with each step.
            let grow = |size: f64| {
                if path.ends_with("fib.asl") {
                    size + times.log(1.618).round()
                } else {
                    size * times
                }
            };
            scaled += &size.map_or(format!("{line}\n"), |size| format!("size({}).\n", grow(size)));
        }
        std::fs::write(to.join(path.file_name().unwrap_or_default()), scaled)?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let jason =
        std::env::var("JASON").map_err(|_| "set JASON to the command that runs a .mas2j file")?;
    let conatus = format!("'{}' run", env!("CARGO_BIN_EXE_conatus"));
    let mut names: Vec<String> =
        std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    if names.is_empty() {
        names =
            ["count", "fib", "queens", "ring", "failure", "churn", "lists", "blocks", "auction"]
                .map(String::from)
                .into();
    }
    let folder = tempfile::tempdir()?;
    let sizes = [folder.path().join("single"), folder.path().join("double")];
    copy_scaled(&sizes[0], 1.0)?;
    copy_scaled(&sizes[1], 2.0)?;

    println!(
        "{:8} {:>12} {:>12} {:>8} {:>12}",
        "program", "Jason s", "Conatus s", "ratio", "whole run"
    );
    let mut ratios = Vec::new();
    for name in names {
        let [small, large] = sizes.each_ref().map(|size| size.join(format!("{name}.mas2j")));
        let (theirs, theirs_large) = (run(&jason, &small)?, run(&jason, &large)?);
        // The clock ticks every 10 ms, so the quick side is averaged over several runs.
        let mean =
            |project| (0..10).map(|_| Ok(run(&conatus, project)?.0 / 10.0)).sum::<Result<f64>>();
        let (ours, ours_large) = (mean(&small)?, mean(&large)?);
        // Bids depend on the order in which messages arrive.
        assert!(
            name == "auction" || run(&conatus, &small)?.1 == theirs.1,
            "{name} gives another result on Jason"
        );
        let (steady_theirs, steady_ours) =
            (theirs_large.0 - theirs.0, (ours_large - ours).max(0.001));
        let ratio = steady_theirs / steady_ours;
        println!(
            "{name:8} {steady_theirs:12.2} {steady_ours:12.3} {ratio:8.1} {:12.1}",
            theirs.0 / ours
        );
        ratios.extend((name != "churn").then_some(ratio.ln()));
    }
    println!(
        "geometric mean without churn: {:.1}",
        (ratios.iter().sum::<f64>() / ratios.len() as f64).exp()
    );
    Ok(())
}
