//! The learner alone, in worlds of one choice. Whole programs are run in `tests/it/adaptive.rs`.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};

use super::{Adaptive, AdaptiveSettings};
use crate::learning::{
    Candidate, Choice, Learner, Model, PlanId, PlanProfile, Random, Situation, Trace,
};
use crate::term::Term;

/// An agent with one plan, `+!go(World) : way(Way)`, and three ways.
struct Player {
    learner: Adaptive,
    model: Arc<dyn Model>,
    random: Random,
}

fn options(plan: u64, world: &Term) -> Arc<[Candidate]> {
    let (name, goal, features) =
        (format!("plan{plan}"), "go/1".into(), vec!["World".into(), "Way".into()]);
    let plan = Arc::new(PlanProfile {
        id: PlanId(plan),
        name,
        goal,
        features,
        arity: 1,
        commit: true,
        ignored: Vec::new(),
    });
    let option =
        |way| Candidate::new(plan.clone(), [world.clone(), Term::atom(way)].into_iter().collect());
    ["north", "east", "west"].map(option).into()
}

fn first_choice(options: &[Candidate]) -> Situation<'_> {
    Situation { earlier: &[], parent: None, options }
}

impl Player {
    fn with(mut learner: Adaptive) -> Self {
        Self { model: learner.model(), learner, random: Random::seed_from_u64(1) }
    }

    fn new() -> Self {
        Self::with(Adaptive::new(&AdaptiveSettings::default()))
    }

    /// Plays episodes in worlds that take turns, and gives the ways taken.
    fn play(&mut self, episodes: usize, chance: impl Fn(usize, usize) -> f64) -> Vec<usize> {
        let episode =
            |number| self.episode(1, Term::from(number % 2), |way| chance(number % 2, way));
        (0..episodes).map(episode).collect()
    }

    fn episode(&mut self, plan: u64, world: Term, chance: impl Fn(usize) -> f64) -> usize {
        let options = options(plan, &world);
        let (mut prices, draw) = (Vec::new(), self.random.random());
        self.model.guide().unwrap().prices(&first_choice(&options), draw, &mut prices);
        let chosen = (0..3).min_by(|&a, &b| prices[a].rank().total_cmp(&prices[b].rank())).unwrap();
        let succeeded = Some(self.random.random_bool(chance(chosen)));
        let choices =
            vec![Choice { succeeded, prices: Some(prices.into()), ..Choice::new(options, chosen) }];
        if self.learner.learn(&Trace { choices }) {
            self.model = self.learner.model();
        }
        chosen
    }

    fn stored(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.learner.record()).unwrap()
    }
}

fn count(ways: &[usize], way: usize) -> usize {
    ways.iter().filter(|&&taken| taken == way).count()
}

fn north_is_shut(_: usize, way: usize) -> f64 {
    if way == 0 { 0.0 } else { 1.0 }
}

#[test]
fn an_avoided_option_is_not_probed_while_another_is_perfect() {
    let mut player = Player::new();
    player.play(200, north_is_shut);
    assert_eq!(count(&player.play(20_000, north_is_shut), 0), 0);
}

#[test]
fn an_avoided_option_is_found_to_work_again_while_the_others_are_imperfect() {
    let mut player = Player::new();
    let north = |chance: f64| move |_, way| if way == 0 { chance } else { 0.6 };
    player.play(500, north(1.0));
    let wasted = count(&player.play(2000, north(0.0)), 0);
    let missed = 1500 - count(&player.play(1500, north(1.0)), 0);
    assert!(wasted < 45 && missed < 150, "{wasted} wasted, {missed} missed");
    assert!(count(&player.play(500, north(1.0)), 0) > 490);
}

#[test]
fn the_best_option_is_soon_found_again_beside_one_that_is_nearly_as_good() {
    let mut player = Player::new();
    let north = |chance: f64| move |_, way: usize| [chance, 0.9, 0.6][way];
    player.play(1000, north(0.99));
    let (mut wasted, mut used) = (0, 0);
    for _ in 0..6 {
        wasted += count(&player.play(500, north(0.0)), 0);
        used += count(&player.play(500, north(0.99)), 0);
    }
    assert!(wasted < 80 && used > 1800, "{wasted} wasted, {used} used");
}

#[test]
fn the_best_of_a_bad_lot_does_not_read_as_a_failure() {
    let mut player = Player::new();
    player.play(3000, |_, way| [0.05, 0.35, 0.05][way]);
    let rules = player.learner.rules();
    assert!(rules[0].to_string().starts_with("plan1 works best when Way = east ("), "{rules:?}");
}

#[test]
fn confidence_falls_at_a_change_and_rises_again() {
    let mut player = Player::new();
    let only = |open: usize| move |_, way| f64::from(way == open);
    player.play(1000, only(0));
    let before = player.learner.plans().remove(0);
    let mut lowest = 1.0_f64;
    for _ in 0..500 {
        player.play(2, only(2));
        lowest = lowest.min(player.learner.plans()[0].confidence);
    }
    let after = player.learner.plans().remove(0);
    assert!(before.confidence > 0.95 && lowest < 0.5 && after.confidence > 0.95, "{lowest}");
    assert!(after.changes > before.changes && after.tree_nodes > 1, "{after:?}");
}

#[test]
fn estimates_give_the_evidence_in_the_programs_names() {
    let mut player = Player::new();
    player.play(500, |_, _| 1.0);
    player.play(500, north_is_shut);
    let estimates = player.model.estimates(&first_choice(&options(1, &Term::from(0))));
    assert!(
        estimates[0].weight < 0.8 && estimates[1].weight.max(estimates[2].weight) > 0.95,
        "{estimates:?}"
    );
    assert!(estimates[0].reason.contains("plan1 fails when Way = north"), "{estimates:?}");
}

#[test]
fn the_state_stays_bounded_when_a_feature_never_repeats() {
    let mut player = Player::new();
    let mut greatest = [0; 2];
    for episode in 0..24_000 {
        let world = Term::list([Term::from(episode), Term::string(format!("order {episode:05}"))]);
        player.episode(1, world, |way| [0.95, 0.8, 0.5][way]);
        if episode % 250 == 0 {
            greatest[episode / 12_000] = player.stored().len().max(greatest[episode / 12_000]);
        }
    }
    assert!(greatest[1] < greatest[0] * 5 / 4 && greatest[1] < 400_000, "{greatest:?}");
}

#[test]
fn forgetting_one_plan_keeps_the_others() {
    let mut player = Player::new();
    for episode in 0..200 {
        player.episode(1 + episode % 2, Term::Nil, |way| north_is_shut(0, way));
    }
    player.learner.forget(&|plan| plan.id == PlanId(1));
    let rules = player.learner.rules();
    assert!(!rules.is_empty() && rules.iter().all(|rule| rule.plan == "plan2"), "{rules:?}");
    assert_eq!(player.learner.plans().len(), 1);
    assert!(count(&player.play(200, north_is_shut), 0) < 5);
}

#[test]
fn odd_values_and_odd_traces_are_taken_in_stride() {
    let mut player = Player::new();
    let wide = |length: i32| Term::list((0..length).map(Term::from));
    let odd =
        [f64::NAN, f64::INFINITY, -0.0, f64::MAX, f64::MIN, f64::MIN_POSITIVE].map(Term::from);
    let terms: Vec<Term> =
        odd.into_iter().chain([wide(0), wide(500), Term::structure("f", [wide(3)])]).collect();
    for _ in 0..300 {
        let random = &mut player.random;
        let choice = |index: usize| {
            let options =
                options(random.random_range(1..4), &terms[random.random_range(0..terms.len())]);
            Choice {
                parent: (index > 0).then(|| random.random_range(0..index)),
                foreseen: random.random(),
                succeeded: [None, Some(true), Some(true), Some(false)][random.random_range(0..4)],
                unanswered: random.random_ratio(1, 10),
                ..Choice::new(options, random.random_range(0..3))
            }
        };
        let choices = (0..player.learner.episode as usize % 5).map(choice).collect();
        player.learner.learn(&Trace { choices });
    }
    let model = player.learner.model();
    for world in &terms {
        let estimates = model.estimates(&first_choice(&options(1, world)));
        assert!(estimates.iter().all(|estimate| (0.0..=1.0).contains(&estimate.weight)));
    }
    assert!(!player.learner.rules().is_empty());
}

#[test]
fn settings_out_of_range_are_refused() {
    let read = serde_json::from_str::<AdaptiveSettings>;
    assert_eq!(read(r#"{"budget": 9}"#).unwrap().budget, 9);
    assert!(read(r#"{"budget": 0}"#).unwrap_err().to_string().contains("from 1 to 10000"));
}
