use rand::{RngExt, SeedableRng};

use super::*;
use crate::learning::Random;

const SETTLING: Declaration =
    Declaration { low: 0.0, high: 10.0, initial: 5.0, rule: Reinforcement::Settling };

/// The values of trials whose reward peaks at `best`, with noise, times `scale`.
fn run(threshold: &mut Threshold, best: f64, scale: f64, trials: usize, seed: u64) -> Vec<f64> {
    let mut random = Random::seed_from_u64(seed);
    let trial = |_| {
        let value = threshold.value;
        let noise = random.random_range(-0.5..0.5);
        threshold.reward(scale * (noise - (value - best).abs() / 2.0)).unwrap();
        threshold.end_trial();
        value
    };
    (0..trials).map(trial).collect()
}

fn error(values: &[f64], best: f64) -> f64 {
    values.iter().map(|value| (value - best).abs()).sum::<f64>() / values.len() as f64
}

#[test]
fn the_papers_rule_takes_fixed_steps_within_the_bounds() {
    let rule = Reinforcement::Paper { step: -2.0 };
    let mut threshold = Threshold::new(Declaration { rule, ..SETTLING }, 0).unwrap();
    let values = [1.0, 1.0, 1.0, -1.0, -9.0].map(|reward| {
        threshold.reward(reward).unwrap();
        threshold.end_trial();
        threshold.value
    });
    assert_eq!(values, [3.0, 1.0, 0.0, 2.0, 10.0]);
}

#[test]
fn the_default_settles_and_opens_up_again_at_any_scale_of_reward() {
    let (mut settled, mut resettled, mut false_alarms) = (Vec::new(), Vec::new(), 0);
    for (seed, scale) in (0..30).zip([1e-6, 1.0, 1e6].into_iter().cycle()) {
        let mut threshold = Threshold::new(SETTLING, seed).unwrap();
        run(&mut threshold, 8.0, scale, 40, seed);
        let at_first = threshold.search.reopenings;
        settled.extend(run(&mut threshold, 8.0, scale, 60, seed + 100));
        false_alarms += threshold.search.reopenings - at_first;
        resettled.extend(&run(&mut threshold, 2.0, scale, 60, seed + 200)[30..]);
    }
    // One step of the grid is 0.5, and staying at the initial value would miss by 3.
    let errors = (error(&settled, 8.0), error(&resettled, 2.0));
    assert!(errors.0 < 0.5 && errors.1 < 0.5 && false_alarms <= 10, "{errors:?}, {false_alarms}");
}

#[test]
fn an_occasional_bad_trial_is_not_taken_for_a_change() {
    let (mut threshold, mut random) =
        (Threshold::new(SETTLING, 0).unwrap(), Random::seed_from_u64(0));
    for _ in 0..3_000 {
        let loss = if random.random_bool(0.1) { 5.0 } else { 0.0 };
        threshold.reward(random.random_range(0.0..1.0) - loss).unwrap();
        threshold.end_trial();
    }
    assert!(threshold.search.reopenings <= 3, "{}", threshold.search.reopenings);
}

#[test]
fn two_thresholds_learn_from_one_reward() {
    let errors = (0..30).map(|seed| {
        let mut pair = [seed, seed + 100].map(|seed| Threshold::new(SETTLING, seed).unwrap());
        let miss =
            |pair: &[Threshold; 2]| (pair[0].value - 2.0).abs() + (pair[1].value - 8.0).abs();
        for _ in 0..150 {
            let reward = -miss(&pair);
            for threshold in &mut pair {
                threshold.reward(reward).unwrap();
                threshold.end_trial();
            }
        }
        miss(&pair)
    });
    let errors: Vec<f64> = errors.collect();
    // They start 6 from the best, and the mean of so few runs varies by about 0.3.
    assert!(error(&errors, 0.0) < 2.0, "{errors:?}");
}

#[test]
fn a_reward_beyond_a_plateau_is_found_and_kept() {
    let mut threshold = Threshold::new(SETTLING, 0).unwrap();
    let rewarded = [(); 60].map(|()| {
        let rewarded = threshold.value >= 8.0;
        threshold.reward(rewarded.into()).unwrap();
        threshold.end_trial();
        rewarded
    });
    assert_eq!(rewarded[30..], [true; 30]);
}

#[test]
fn a_stored_threshold_carries_on_alike_and_stays_small() {
    let mut original = Threshold::new(SETTLING, 1).unwrap();
    run(&mut original, 3.0, 1.0, 1000, 1);
    let bytes = postcard::to_stdvec(&record::ThresholdRecord::of(&original)).unwrap();
    assert!(bytes.len() < 3000);
    let stored: record::ThresholdRecord = postcard::from_bytes(&bytes).unwrap();
    let mut restored = stored.restore().unwrap();
    assert_eq!(run(&mut restored, 7.0, 1.0, 30, 2), run(&mut original, 7.0, 1.0, 30, 2));
}

#[test]
fn nonsense_is_refused() {
    assert!(Threshold::new(Declaration { high: 0.0, ..SETTLING }, 0).is_err());
    assert!(Threshold::new(Declaration { initial: f64::NAN, ..SETTLING }, 0).is_err());
    assert!(Threshold::new(Declaration { low: f64::NEG_INFINITY, ..SETTLING }, 0).is_err());
    assert!(Threshold::new(SETTLING, 0).unwrap().reward(f64::NAN).is_err());
}
