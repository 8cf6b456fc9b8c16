//! Publishing, storing, settings and limits.

use rand::{RngExt, SeedableRng};

use super::*;
use crate::learning::paper::in_order_of_ending;
use crate::learning::{Knowledge, KnowledgeRecord, Policy, Random, Settings};
use crate::term::Variable;

fn settings(paper: PaperSettings) -> Settings {
    Settings { policy: Policy::Paper, paper, ..Settings::default() }
}

/// Episodes over worlds of every kind of term.
fn train(knowledge: &mut Knowledge, seed: u64) {
    let mut random = Random::seed_from_u64(seed);
    for _ in 0..400 {
        let number = random.random_range(0..60);
        let world = match number % 4 {
            0 => Term::Number(f64::from(number) / 7.0),
            1 => Term::list([number.into(), Term::atom("a")]),
            2 => Term::string(format!("text {number}")),
            _ => Term::Variable(Variable::unnamed(number as u32)),
        };
        let first = choice("g", "PQ", number, None, number < 30);
        let second =
            Choice { options: [option("h", 'A', world)].into(), parent: Some(0), ..first.clone() };
        knowledge.learner().learn(&Trace { choices: vec![first, second] });
    }
}

#[test]
fn stored_knowledge_goes_on_exactly_as_it_would_have() {
    let paper = PaperSettings { rebuild_every: 30, max_worlds: 40, ..PaperSettings::default() };
    let mut original = Knowledge::new(&settings(paper));
    original.learner().model();
    train(&mut original, 1);
    let bytes = postcard::to_stdvec(&original.record()).unwrap();
    let copy = postcard::from_bytes::<KnowledgeRecord>(&bytes).unwrap().restore().unwrap();
    let [original, copy] = [original, copy].map(|mut knowledge| {
        train(&mut knowledge, 2);
        let weights: Vec<f64> = (0..60).map(|w| weight(knowledge.learner(), 'P', w)).collect();
        (postcard::to_stdvec(&knowledge.record()).unwrap(), weights)
    });
    assert!(copy == original);
}

#[test]
fn a_published_model_never_changes() {
    let mut paper = Paper::new(&eager());
    run(&mut paper, "P", 0, true);
    let model = paper.model();
    run(&mut paper, "P", 0, false);
    let situation = Situation { earlier: &[], parent: None, options: &[option("g", 'P', 0)] };
    assert_near(model.estimates(&situation)[0].weight, 0.8);
    assert_near(weight(&mut paper, 'P', 0), 0.5);
}

#[test]
fn a_settled_world_needs_no_new_model() {
    let mut paper = Paper::new(&PaperSettings::default());
    paper.model();
    let changes = (0..199).filter(|_| run(&mut paper, "P", 0, true)).count();
    assert_eq!(changes, 6);
    assert!(run(&mut paper, "P", 0, true), "the first tree");
    assert!(paper.plans()[0].confidence > 0.95);
}

#[test]
fn worlds_that_never_repeat_give_way_to_those_that_do() {
    let mut paper = Paper::new(&PaperSettings { max_worlds: 100, ..PaperSettings::default() });
    paper.model();
    for world in 1..2_000 {
        run(&mut paper, "P", world, world % 3 == 0);
        run(&mut paper, "P", 0, true);
        let id = PlanId('P'.into());
        assert!(paper.plans[&id].worlds.len() <= 100);
        assert!(paper.model.as_ref().unwrap().plans[&id].stability.len() <= 100);
    }
    assert_eq!(paper.plans[0].worlds[&[Term::from(0)][..]].successes, 1_999);
}

#[test]
fn a_plan_that_was_cut_off_teaches_nothing() {
    let mut paper = Paper::new(&eager());
    let cut_off = Choice { succeeded: None, ..choice("g", "P", 0, None, false) };
    paper.learn(&Trace { choices: vec![cut_off, choice("h", "A", 0, Some(0), true)] });
    assert_eq!(Vec::from_iter(paper.plans().into_iter().map(|report| report.plan)), ["A"]);
}

#[test]
fn interleaved_and_very_deep_choices_end_from_the_leaves_up() {
    let order = |parents: &[Option<usize>]| {
        let template = choice("g", "P", 0, None, true);
        let choices = parents.iter().map(|&parent| Choice { parent, ..template.clone() });
        in_order_of_ending(&Vec::from_iter(choices))
    };
    assert_eq!(order(&[None, Some(0), Some(0), Some(1), Some(2), Some(9)]), [3, 1, 4, 2, 0, 5]);
    let chain = Vec::from_iter((0..100_000_usize).map(|index| index.checked_sub(1)));
    assert!(order(&chain).into_iter().eq((0..100_000).rev()));
}

#[test]
fn forgetting_a_plan_leaves_the_others() {
    let mut paper = Paper::new(&eager());
    paper.model();
    run(&mut paper, "P", 0, false);
    run(&mut paper, "Q", 0, false);
    paper.forget(&|plan| plan.name == "P");
    assert_eq!(weight(&mut paper, 'P', 0), 0.5);
    assert_near(weight(&mut paper, 'Q', 0), 0.2);
}

#[test]
fn new_settings_apply_to_what_was_learnt() {
    let mut knowledge = Knowledge::new(&settings(eager()));
    for episode in 0..40 {
        run(knowledge.learner(), "P", episode % 4, episode % 4 < 2);
    }
    assert_eq!(weight(knowledge.learner(), 'P', 9), 0.25);
    knowledge.set_settings(&settings(PaperSettings { nominal_numbers: true, ..eager() }));
    assert_eq!(weight(knowledge.learner(), 'P', 9), 0.5);
    assert_eq!(knowledge.learner().rules().len(), 4);
    knowledge.set_settings(&Settings { policy: Policy::First, ..Settings::default() });
    assert_eq!(knowledge.policy(), Policy::First);
}

#[test]
fn a_bad_setting_is_refused_with_its_cause() {
    for (text, cause) in [
        (r#"{"alpha": 1.5}"#, "1.5 is out of range: expected a number from 0 to 1"),
        (r#"{"stability_window": 65}"#, "from 1 to 64"),
        (r#"{"rebuild_every": 0}"#, "0 is out of range"),
        (r#"{"training_window": 0}"#, "0 is out of range"),
        (r#"{"max_worlds": 0}"#, "0 is out of range"),
        (r#"{"pruning": 0.6}"#, "to 0.5"),
        (r#"{"alfa": 0.5}"#, "unknown field `alfa`"),
    ] {
        let error = serde_json::from_str::<PaperSettings>(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
