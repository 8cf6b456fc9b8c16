use std::process::{Command, Stdio};

use rand::{RngExt, SeedableRng};

use super::*;
use crate::learning::Random;

/// The figures of `reference.py`, in its order.
fn figures(first: &[f64], second: &[f64]) -> [f64; 13] {
    let normality = shapiro_wilk(first).unwrap();
    let (welch, ranks) = (welch(first, second).unwrap(), rank_sum(first, second).unwrap());
    let (mean, gap) = (mean(first).unwrap().interval.unwrap(), welch.difference.interval.unwrap());
    [
        normality.w,
        normality.p_value,
        mean.low,
        mean.high,
        welch.t,
        welch.freedom,
        welch.p_value,
        gap.low,
        gap.high,
        welch.hedges_g,
        ranks.w,
        ranks.p_value,
        ranks.shift.value,
    ]
}

#[track_caller]
fn assert_agrees(first: &[f64], second: &[f64], expected: &[f64; 13]) {
    for (index, (ours, theirs)) in figures(first, second).iter().zip(expected).enumerate() {
        // Rounding leaves a trace of what should be zero; a tiny p-value must still have its digits.
        let slack = if *ours == 0.0 || *theirs == 0.0 { 1e-12 } else { 1e-6 * theirs.abs() };
        let sizes = (first.len(), second.len());
        assert!(
            (ours - theirs).abs() <= slack,
            "figure {index} at {sizes:?}: {ours}, not {theirs}"
        );
    }
}

const TIMES: [f64; 10] = [289.0, 253.0, 41.0, 369.0, 210.0, 335.0, 498.0, 171.0, 262.0, 250.0];
const OTHER_TIMES: [f64; 10] = [288.0, 367.0, 32.0, 300.0, 150.0, 362.0, 464.0, 404.0, 220.0, 23.0];
const KILLS: [f64; 12] = [6.0, 6.0, 2.0, 6.0, 6.0, 6.0, 6.0, 6.0, 6.0, 1.0, 3.0, 6.0];
const OTHER_KILLS: [f64; 9] = [1.0, 6.0, 2.0, 2.0, 0.0, 3.0, 6.0, 4.0, 2.0];

#[test]
fn figures_match_those_recorded_from_scipy() {
    assert_agrees(
        &TIMES,
        &OTHER_TIMES,
        &[
            0.9710734, 0.9006149, 180.8654, 354.7346, 0.1104156, 17.16019, 0.9133609, -123.0417,
            136.6417, 0.04728797, 49.0, 0.9705125, -10.5,
        ],
    );
    assert_agrees(
        &KILLS,
        &OTHER_KILLS,
        &[
            0.5990393,
            0.0001053041,
            3.819076,
            6.180924,
            2.402021,
            16.1767,
            0.02865576,
            0.2496013,
            3.972621,
            1.034637,
            82.5,
            0.03083887,
            3.0,
        ],
    );
    assert_agrees(
        &KILLS[..5],
        &OTHER_KILLS[..6],
        &[
            0.5521817,
            0.0001309782,
            2.978844,
            7.421156,
            2.466219,
            8.968944,
            0.03587795,
            0.2358076,
            5.497526,
            1.345228,
            25.0,
            0.09090909,
            4.0,
        ],
    );
}

#[test]
#[ignore = "needs python3 with scipy"]
fn figures_match_scipy_on_random_samples() {
    let mut random = Random::seed_from_u64(1);
    let mut pairs = Vec::new();
    for size in [3, 4, 5, 6, 7, 11, 12, 20, 49, 50, 60, 300, 2000] {
        for (shape, shift) in (0..4).flat_map(|shape| [0.0, 1.0, 3.0].map(|shift| (shape, shift))) {
            let mut draw = |shift: f64| {
                let normal = normal_quantile(random.random());
                shift + [normal, normal.exp(), (normal * 2.0).round(), 1e6 + normal][shape]
            };
            let first: Vec<f64> = (0..size).map(|_| draw(shift)).collect();
            let second: Vec<f64> = (0..size - size / 4).map(|_| draw(0.0)).collect();
            if shapiro_wilk(&first).is_ok() {
                pairs.push((first, second));
            }
        }
    }
    let mut python = Command::new("python3")
        .args(["-c", include_str!("reference.py")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("python3 is needed");
    serde_json::to_writer(python.stdin.take().unwrap(), &pairs).unwrap();
    let output = python.wait_with_output().unwrap();
    assert!(output.status.success(), "scipy is needed");
    let expected: Vec<[f64; 13]> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(expected.len(), pairs.len());
    for ((first, second), expected) in pairs.iter().zip(&expected) {
        assert_agrees(first, second, expected);
    }
}

#[test]
fn the_test_is_chosen_by_normality() {
    assert!(matches!(compare(&TIMES, &OTHER_TIMES), Ok(Comparison::Welch(_))));
    assert!(matches!(compare(&TIMES, &KILLS), Ok(Comparison::RankSum(_))));
    assert_eq!(compare(&KILLS, &TIMES).unwrap().to_string(), "W = 0");
}

#[test]
fn constant_samples_get_clear_answers() {
    assert_eq!(shapiro_wilk(&[0.1; 7]), Err(Undefined::Constant));
    assert_eq!(welch(&[0.1; 7], &[0.3; 7]), Err(Undefined::Constant));
    assert_eq!(compare(&[6.0; 20], &[6.0; 20]).unwrap().p_value(), 1.0);
    assert_eq!(compare(&[6.0; 3], &[5.0; 3]).unwrap().p_value(), 0.1);
    assert!(compare(&[6.0; 20], &[5.0; 20]).unwrap().p_value() < 1e-6);
    assert_eq!(mean(&[0.1; 7]).unwrap().interval, Some(Interval { low: 0.1, high: 0.1 }));
}

#[test]
fn tiny_and_faulty_samples_get_clear_answers() {
    assert_eq!(mean(&[2.0]), Ok(Estimate { value: 2.0, interval: None }));
    assert_eq!(shapiro_wilk(&[1.0, 2.0]), Err(Undefined::TooFew { found: 2, needed: 3 }));
    assert_eq!(compare(&[], &[1.0]), Err(Undefined::TooFew { found: 0, needed: 1 }));
    assert_eq!(compare(&[f64::NAN], &[1.0]), Err(Undefined::OutOfRange));
    let single = rank_sum(&[2.0], &[1.0]).unwrap();
    assert_eq!((single.p_value, single.rank_biserial, single.shift.interval), (1.0, 1.0, None));
}

#[test]
fn the_shifts_interval_leaves_out_the_extreme_differences() {
    let mut all: Vec<f64> = TIMES.iter().flat_map(|a| OTHER_TIMES.map(|b| a - b)).collect();
    all.sort_by(f64::total_cmp);
    // The tabulated critical value of U for ten against ten is 23.
    let expected = Interval { low: all[23], high: all[99 - 23] };
    assert_eq!(rank_sum(&TIMES, &OTHER_TIMES).unwrap().shift.interval, Some(expected));
}

#[test]
fn holm_keeps_the_order_and_never_falls() {
    assert_eq!(holm(&[0.125, 0.5, 0.0625, 0.15625]), [0.375, 0.5, 0.25, 0.375]);
    assert_eq!(holm(&[f64::NAN, 0.75]), [1.0, 1.0]);
    assert!(holm(&[]).is_empty());
}
