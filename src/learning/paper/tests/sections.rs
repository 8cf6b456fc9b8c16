//! Sections 3.1 to 4.1, with the paper's worked values.

use rand::SeedableRng;

use super::*;
use crate::learning::Random;
use crate::learning::paper::confidence::{Familiarity, confidence};
use crate::learning::paper::selection::{select, selection_weight};

/// With n = 1, `C_s` is the degree of stability that was last recorded.
fn last_degree_only() -> Paper {
    Paper::new(&PaperSettings { stability_window: 1, ..eager() })
}

fn is_stable(paper: &Paper, plan: char) -> bool {
    paper.stability(&option("g", plan, 0)).stable == 1
}

#[test]
fn section_3_1_a_tree_is_built_every_200_runs_and_generalises() {
    let mut paper = Paper::new(&PaperSettings::default());
    for episode in 0..200 {
        assert_eq!(weight(&mut paper, 'P', 99), 0.5);
        run(&mut paper, "P", episode % 10, episode % 10 < 7);
    }
    assert_eq!((weight(&mut paper, 'P', -5), weight(&mut paper, 'P', 99)), (0.75, 0.25));
    let rules: Vec<String> = paper.rules().iter().map(ToString::to_string).collect();
    assert_eq!(rules[0], "P fails when W > 6 (60 of 60, since episode 1)");
    assert_eq!(rules[1], "P works when W <= 6 (140 of 140, since episode 1)");
    assert_eq!(paper.plans()[0].tree_nodes, 3);
}

#[test]
fn section_3_1_the_first_success_in_a_world_resets_its_counts() {
    let mut paper = Paper::new(&eager());
    for succeeded in [false, false, false, true, false, true] {
        run(&mut paper, "P", 0, succeeded);
    }
    assert_eq!(paper.rules()[0].to_string(), "P works (2 of 3, since episode 4)");
}

#[test]
fn section_3_2_a_plan_is_stable_once_its_success_rate_settles() {
    let settings = PaperSettings { stability_attempts: 2, stability_threshold: 0.3, ..eager() };
    let mut paper = Paper::new(&settings);
    // The rates are 0, 0, 1, 1/2 and 2/3.
    let stable = [false, false, true, false, true].map(|succeeded| {
        run(&mut paper, "P", 0, succeeded);
        is_stable(&paper, 'P')
    });
    assert_eq!(stable, [false, true, false, false, true]);
}

#[test]
fn section_3_2_algorithm_1_records_the_worked_values() {
    let mut paper = last_degree_only();
    run(&mut paper, "D", 1, false);
    // Figure 1: λ₁, λ₂ and the failed λ₃′, below a plan T that records ζ of the whole trace.
    let choices = vec![
        choice("top", "T", 0, None, false),
        choice("g", "P", 0, Some(0), false),
        choice("g1", "ABC", 0, Some(1), true),
        choice("g3", "IHJ", 0, Some(2), true),
        choice("g2", "FD", 1, Some(1), false),
        choice("g4", "KL", 1, Some(4), true),
        choice("g5", "NMO", 2, Some(4), false),
    ];
    paper.learn(&Trace { choices });
    assert_near(stability_confidence(&paper, 'T', 0), 2.0 / 6.0);
    assert_near(stability_confidence(&paper, 'P', 0), 2.0 / 5.0);
    assert_near(stability_confidence(&paper, 'F', 1), 1.0 / 3.0);
    for (leaf_or_success, world) in [('N', 2), ('A', 0), ('I', 0), ('K', 1)] {
        assert_eq!(stability_confidence(&paper, leaf_or_success, world), 1.0);
    }
}

#[test]
fn section_3_2_zeta_converges_to_one_as_the_options_are_explored() {
    let mut paper = last_degree_only();
    for (plans, degree) in [("ABC", 1.0 / 3.0), ("BAC", 2.0 / 3.0), ("CAB", 1.0)] {
        let choices = vec![choice("g", "P", 0, None, false), choice("h", plans, 0, Some(0), false)];
        paper.learn(&Trace { choices });
        assert_near(stability_confidence(&paper, 'P', 0), degree);
        assert_eq!(is_stable(&paper, 'P'), degree == 1.0);
    }
}

#[test]
fn section_3_2_a_retried_goal_counts_each_of_its_options_once() {
    for (second_goal, degree) in [("h", 2.0 / 3.0), ("another", 1.0 / 2.0)] {
        let mut paper = last_degree_only();
        let choices = vec![
            choice("g", "P", 0, None, false),
            choice("h", "ABC", 0, Some(0), false),
            choice(second_goal, "BC", 0, Some(0), false),
        ];
        paper.learn(&Trace { choices });
        assert_near(stability_confidence(&paper, 'P', 0), degree);
    }
}

#[test]
fn section_3_2_a_recursive_plan_counts_once_in_each_world() {
    let mut paper = last_degree_only();
    let level = |depth: usize| choice("g", "PQ", depth as i32, depth.checked_sub(1), false);
    paper.learn(&Trace { choices: (0..3).map(level).collect() });
    assert_near(stability_confidence(&paper, 'P', 1), 1.0 / 2.0);
    assert_near(stability_confidence(&paper, 'P', 0), 1.0 / 4.0);
}

#[test]
fn section_3_2_stability_confidence_rises_and_falls_when_the_world_changes() {
    for (pooled_stability, first, fallen) in [(false, 0.2, 0.9), (true, 3.0 / 7.0, 13.0 / 15.0)] {
        let mut paper = Paper::new(&PaperSettings { pooled_stability, ..eager() });
        let history = [true, true, true, true, true, false].map(|works| {
            let choices =
                vec![choice("g", "P", 0, None, works), choice("h", "AB", 0, Some(0), works)];
            paper.learn(&Trace { choices });
            stability_confidence(&paper, 'P', 0)
        });
        assert_near(history[0], first);
        assert_near(history[4], 1.0);
        assert_near(history[5], fallen);
    }
}

#[test]
fn section_3_2_domain_confidence_is_the_share_of_known_worlds() {
    let mut familiarity = Familiarity::default();
    [true, false, true, true, false, true].into_iter().for_each(|known| familiarity.record(known));
    assert_near(familiarity.domain_confidence(5), 3.0 / 5.0);
    assert_near(familiarity.domain_confidence(64), 4.0 / 64.0);
}

#[test]
fn section_3_2_alpha_weighs_the_two_confidences() {
    assert_near(confidence(None, 0.6, 0.25), 0.45);
    assert_near(confidence(Some(0.4), 0.6, 0.25), 0.85);
}

#[test]
fn section_3_3_the_weight_runs_from_a_half_to_the_prediction() {
    assert_eq!(
        [0.0, 0.5, 1.0].map(|confidence| selection_weight(confidence, 0.0)),
        [0.5, 0.25, 0.0]
    );
    let mut paper = Paper::new(&eager());
    for expected in [0.8, 0.85, 0.9, 0.95, 1.0] {
        run(&mut paper, "P", 0, true);
        assert_near(weight(&mut paper, 'P', 0), expected);
    }
}

#[track_caller]
fn assert_chosen(weights: &[f64], expected: &[f64]) {
    let (mut random, settings) = (Random::seed_from_u64(1), PaperSettings::default());
    let draws: Vec<_> = (0..20_000).map(|_| select(weights, &settings, &mut random)).collect();
    for (option, expected) in expected.iter().enumerate() {
        let share = draws.iter().filter(|&&drawn| drawn == Some(option)).count() as f64 / 20_000.0;
        assert!((share - expected).abs() < 0.012, "option {option} had {share}");
    }
}

#[test]
fn section_3_3_choice_is_proportional_unless_an_option_wins_outright() {
    assert_chosen(&[0.8, 0.4], &[2.0 / 3.0, 1.0 / 3.0]);
    assert_chosen(&[0.9, 0.89, 1.0], &[0.5, 0.0, 0.5]);
}

#[test]
fn section_4_1_the_threshold_drops_each_poor_option_nine_times_in_ten() {
    assert_chosen(&[0.39], &[0.1]);
    assert_chosen(&[0.2, 0.2], &[0.095, 0.095]);
    assert_chosen(&[0.2, 0.6], &[0.025, 0.975]);
}

#[test]
fn section_4_1_trust_and_always_starting_get_past_the_threshold() {
    let chosen = |settings: PaperSettings, parent| {
        let mut paper = Paper::new(&PaperSettings { drop_probability: 1.0, ..settings });
        run(&mut paper, "P", 0, false);
        let situation = Situation { earlier: &[], parent, options: &[option("g", 'P', 0)] };
        paper.model().choose(&situation, &mut Random::seed_from_u64(1))
    };
    assert_eq!(chosen(eager(), None), None);
    assert_eq!(chosen(PaperSettings { always_start: true, ..eager() }, None), Some(0));
    assert_eq!(chosen(PaperSettings { always_start: true, ..eager() }, Some(0)), None);
    assert_eq!(
        chosen(PaperSettings { trusted_plans: vec!["P".into()], ..eager() }, Some(0)),
        Some(0)
    );
}

#[test]
fn section_4_1_the_training_window_leaves_out_worlds_not_met_lately() {
    let mut paper = Paper::new(&PaperSettings { training_window: Some(3), ..eager() });
    run(&mut paper, "P", 0, false);
    let failures = [1, 1, 1].map(|world| {
        run(&mut paper, "P", world, true);
        paper.rules().iter().map(|rule| rule.failures).sum::<u64>()
    });
    assert_eq!(failures, [1, 1, 0]);
}

#[test]
fn section_4_1_the_learner_relearns_without_being_told() {
    let mut paper = Paper::new(&PaperSettings { rebuild_every: 20, ..PaperSettings::default() });
    let mut random = Random::seed_from_u64(1);
    for (works, episodes) in [("A", 200), ("B", 2_000)] {
        let mut succeeded = |_: &i32| {
            let options = [option("g", 'A', 0), option("g", 'B', 0)];
            let situation = Situation { earlier: &[], parent: None, options: &options };
            let Some(chosen) = paper.model().choose(&situation, &mut random) else { return false };
            let plan = &options[chosen].plan.name;
            run(&mut paper, plan, 0, plan == works);
            plan == works
        };
        let late_successes =
            (0..episodes).filter(|at| succeeded(at) && *at >= episodes - 100).count();
        assert!(late_successes >= 90, "{works}: {late_successes}");
    }
}
