//! The trees against Weka's J48, leaf by leaf, on the samples that Debian's `weka` installs.

use std::collections::BTreeMap;
use std::process::Command;

use super::tests::{MISSING, Row, UNPRUNED, fit, profile};
use super::{Options, errors, total};
use crate::term::Term;

const JAR: &str = "/usr/share/java/weka.jar";
const SAMPLES: &str = "/usr/share/doc/weka/examples";
/// Weka prints weights to two places.
const PRINTED_PRECISION: f64 = 0.0051;

/// The weight and the errors of each leaf, by its tests.
type Leaves = BTreeMap<Vec<String>, (f64, f64)>;

/// The attributes' names, and the rows. The last attribute is the class.
fn read_arff(path: &str) -> (Vec<String>, Vec<Row>) {
    let text = std::fs::read_to_string(path).expect("Weka's samples are installed");
    let bare = |word: &str| word.trim().trim_matches('\'').to_owned();
    let (mut names, mut classes, mut rows) = (Vec::new(), indexmap::IndexSet::new(), Vec::new());
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        if line.to_lowercase().starts_with("@attribute") {
            names.extend(line.split_whitespace().nth(1).map(bare));
        } else if !line.starts_with(['%', '@']) {
            let mut fields: Vec<String> = line.split(',').map(bare).collect();
            let class = classes.insert_full(fields.pop()).0 as u32;
            let term = |field: String| match field.parse() {
                Ok(number) => Term::Number(number),
                _ if field == "?" => MISSING,
                _ => Term::atom(field),
            };
            rows.push((fields.into_iter().map(term).collect(), class, 1.0));
        }
    }
    (names, rows)
}

/// Adds a test to a path, as [`super::Tree::leaves`] words it: only the tightest bound stays.
fn extend(mut path: Vec<String>, test: &str) -> Vec<String> {
    let subject = |test: &str| test.rsplit_once(' ').map(|(subject, _)| subject.to_owned());
    path.retain(|earlier| subject(earlier) != subject(test));
    path.push(test.to_owned());
    path
}

fn j48(path: &str, flags: &str) -> Leaves {
    let mut java = Command::new("java");
    java.args(["-cp", JAR, "weka.classifiers.trees.J48", "-no-cv", "-t", path]);
    let output = java.args(flags.split(' ')).output().expect("java is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8_lossy(&output.stdout);
    let lines = text.lines().skip_while(|line| !line.starts_with("---")).skip(2);
    let (mut tests, mut leaves) = (Vec::new(), Leaves::new());
    for line in lines.take_while(|line| !line.is_empty()) {
        tests.truncate(line.matches('|').count());
        let line = line.trim_start_matches(['|', ' ']);
        let (test, leaf) = line.split_once(": ").unwrap_or((line, ""));
        tests.push(test.to_owned());
        let Some((_, weights)) = leaf.trim_end_matches(')').rsplit_once('(') else { continue };
        let (weight, wrong) = weights.split_once('/').unwrap_or((weights, "0"));
        let weights = (weight.parse().unwrap(), wrong.parse().unwrap());
        leaves.insert(tests.iter().map(String::as_str).fold(Vec::new(), extend), weights);
    }
    leaves
}

fn compare<const CLASSES: usize>(sample: &str) {
    let path = format!("{SAMPLES}/{sample}.arff");
    let (names, rows) = read_arff(&path);
    let plan = profile(names);
    let pruned = Options { min_leaf: 2.0, pruning: Some(0.25), ..UNPRUNED };
    for (flags, options) in [("-U -M 1", UNPRUNED), ("-C 0.25 -M 2", pruned)] {
        let (tree, mut theirs) = (fit::<CLASSES>(&rows, options), j48(&path, flags));
        for (tests, counts) in tree.leaves(&plan) {
            let tests: Vec<String> = tests.iter().map(|test| test.replace('\'', "")).collect();
            let leaf = theirs.remove(&tests);
            let (weight, wrong) = leaf.unwrap_or_else(|| panic!("{sample} {flags}: {tests:?}"));
            let gap = (weight - total(counts)).abs().max((wrong - errors(counts)).abs());
            assert!(gap < PRINTED_PRECISION, "{sample} {flags}: {tests:?} has {counts:?}");
        }
        // J48 also lists the branches that no example takes.
        theirs.retain(|_, (weight, _)| *weight > 0.0);
        assert!(theirs.is_empty(), "{sample} {flags}: only J48 has {theirs:?}");
    }
}

#[test]
#[ignore = "needs weka"]
fn trees_agree_with_j48() {
    for sample in ["weather.nominal", "weather.numeric", "vote", "diabetes", "labor"] {
        compare::<2>(sample);
    }
    compare::<3>("contact-lenses");
    compare::<3>("iris");
    compare::<19>("soybean");
}
