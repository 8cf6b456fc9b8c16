use super::planner::{MdpPlanner, PomdpPlanner};
use super::settings::Food;
use super::simulation::{Simulation, Snapshot};
use super::*;
use crate::term::Term;
use crate::world::WorldSettings;

/// The paper's agent, with a health threshold of 5 and a danger threshold of 6.
fn plain(view: &View) -> Action {
    match (view.health < 5, view.food.is_empty(), view.predators.is_empty()) {
        _ if view.danger > 6 => Action::Flee,
        (true, false, _) => Action::Eat(None),
        (false, _, false) => Action::Attack(None),
        _ => Action::Explore,
    }
}

fn play(world: &mut Simulation, mut agent: impl FnMut(&View) -> Action) -> Metrics {
    loop {
        if let Some(metrics) = world.next_iteration() {
            return metrics;
        }
        world.act(agent(&world.view()));
    }
}

fn world(seed: u64) -> Simulation {
    Simulation::resume(Settings::default(), Snapshot::first(seed))
}

fn written(settings: &str) -> Simulation {
    Simulation::resume(toml::from_str(settings).unwrap(), Snapshot::first(5))
}

/// Sixty iterations, on six maps.
fn sample(mut iteration: impl FnMut(&mut Simulation) -> Metrics) -> Vec<Metrics> {
    let mut worlds: Vec<_> = (0..6).map(world).collect();
    (0..60).map(|turn| iteration(&mut worlds[turn % 6])).collect()
}

fn count(all: &[Metrics], outcome: Outcome) -> usize {
    all.iter().filter(|metrics| metrics.outcome == Some(outcome)).count()
}

#[test]
fn the_plain_agent_wins_some_iterations_and_dies_in_others() {
    let all = sample(|world| play(world, plain));
    assert!(count(&all, Outcome::Won) >= 25 && count(&all, Outcome::Died) >= 6);
    for metrics in &all {
        assert_eq!(metrics.outcome == Some(Outcome::Won), metrics.kills == 6);
        assert!(metrics.meals <= 8 && metrics.hits <= 23 && metrics.escapes <= metrics.flights);
    }
    assert_eq!((all[0].previous_ticks, all[6].previous_ticks), (None, Some(all[0].ticks)));
}

#[test]
fn a_seed_repeats_a_run_and_agents_meet_the_same_starts() {
    let (mut first, mut second) = (world(1), world(1));
    let metrics = play(&mut first, plain);
    assert_eq!(metrics, play(&mut world(1), plain));
    assert_ne!(metrics, play(&mut world(2), plain));
    play(&mut second, |_| Action::Explore);
    let [first, second] = [&mut first, &mut second].map(|world| play(world, plain));
    assert_eq!(Metrics { previous_ticks: second.previous_ticks, ..first }, second);
}

#[test]
fn a_stored_world_resumes_in_the_middle_of_an_iteration() {
    let mut original = world(3);
    play(&mut original, plain);
    assert!(!original.act(Action::Eat(Some(99))));
    (0..8).for_each(|_| assert!(original.act(plain(&original.view()))));
    let bytes = postcard::to_stdvec(original.snapshot()).unwrap();
    let mut resumed =
        Simulation::resume(Settings::default(), postcard::from_bytes(&bytes).unwrap());
    assert_eq!(resumed.view(), original.view());
    assert_eq!(play(&mut resumed, plain), play(&mut original, plain));
}

#[test]
fn hiding_is_one_flight_and_runs_out_the_time() {
    let mut world = world(4);
    while world.act(Action::Flee) {}
    let Metrics { outcome, ticks, flights, escapes, .. } = *world.metrics();
    assert_eq!((outcome, ticks, flights, escapes), (Some(Outcome::TimedOut), 900, 1, 1));
    assert!(world.view().sheltered && world.view().danger == 0);
}

#[test]
fn changes_last_until_the_schedule_repeats_or_overrides_them() {
    let mut world = written(
        "repeat_every = 4
        schedule = [{ at = 1, predators = [{ health = 1, damage = 0 }] }, { at = 2, food.sites = 0 }]",
    );
    let next = |world: &mut Simulation| (world.population().1.sites, play(world, plain).predators);
    assert_eq!(
        [(); 6].map(|()| next(&mut world)),
        [(4, 6), (4, 1), (0, 1), (0, 1), (4, 6), (4, 1)]
    );
    world.inject(toml::from_str("food.sites = 9").unwrap());
    assert_eq!([(); 3].map(|()| next(&mut world).0), [0, 9, 4]);
}

#[test]
fn a_bad_setting_is_named() {
    let paths = |text| {
        let problems = toml::from_str::<Settings>(text).unwrap().problems(&["survivor".into()]);
        problems.into_iter().map(|problem| problem.path).collect::<Vec<_>>()
    };
    assert_eq!(paths(""), [""; 0]);
    assert_eq!(paths("size = 500\nbite_chance = nan"), ["size", "bite_chance"]);
    assert_eq!(paths("agent = 'x'\nticks_per_second = 0"), ["agent", "ticks_per_second"]);
    assert_eq!(
        paths("schedule = [{ at = 4, food = {} }, { at = 4, food = {} }]"),
        ["schedule.1.at"]
    );
    assert_eq!(paths("schedule = [{ at = 4, predators = [] }]"), ["schedule.0.predators"]);
    assert_eq!(paths("repeat_every = 4\nschedule = [{ at = 4, food = {} }]"), ["schedule.0.at"]);
}

#[test]
fn extreme_settings_play_out() {
    let base = Settings { time_limit_ticks: 60, ..Settings::default() };
    let predators = vec![Predator { health: 1, damage: 30 }; 32];
    let food = Food { sites: 32, units: 1, nourishment: 30 };
    for settings in [
        Settings { size: 12, relief: 50.0, climb: 0.1, refuges: 32, ..base.clone() },
        Settings { relief: 0.0, sight: 64, health: 1, predators, food, ..base.clone() },
        Settings { health: 3, bite_chance: 0.0, food: Food { sites: 0, ..food }, ..base },
    ] {
        let mdp = MdpPlanner::solve(&settings).unwrap();
        let mut world = Simulation::resume(settings, Snapshot::first(6));
        assert!(play(&mut world, plain).ticks <= 60);
        assert!(play(&mut world, |view| mdp.choose(view)).ticks <= 60);
    }
}

#[test]
fn percepts_and_actions_are_terms() {
    let sighting = vec![Sighting { index: 2, distance: 4 }];
    let ended = Some(Outcome::TimedOut);
    let view = View { danger: 2, predators: sighting, food: vec![], ended, ..world(0).view() };
    let percepts: Vec<_> = view.percepts().collect();
    let expected = "[iteration(1),health(10),danger(2),kills(0),predator(p3,4),ended(timed_out)]";
    assert_eq!(Term::list(percepts.clone()).to_string().replace(' ', ""), expected);
    let attack = |target: Term| Action::try_from(&Term::structure("attack", [target]));
    assert_eq!(attack(percepts[4].arguments()[0].clone()), Ok(Action::Attack(Some(2))));
    assert!(attack(Term::atom("p0")).is_err() && attack(Term::atom("f1")).is_err());
    assert_eq!(Action::try_from(&Term::atom("flee")), Ok(Action::Flee));
}

#[test]
fn the_playback_has_the_latest_iterations_and_a_title_stays_text() {
    let mut world = written("playback_iterations = 2");
    assert_eq!(world.playback(""), None);
    let all: Vec<_> = (0..4).map(|_| play(&mut world, plain)).collect();
    let page = world.playback("</script><b>").unwrap();
    let data = page.split(r#"type="application/json">"#).nth(1).unwrap();
    let data: serde_json::Value = serde_json::from_str(data.split('<').next().unwrap()).unwrap();
    let played = data[1]["iterations"].as_array().unwrap();
    assert_eq!(played.len(), 2);
    for (played, real) in played.iter().zip(&all[2..]) {
        assert_eq!(played["frames"].as_array().unwrap().len(), real.ticks as usize + 1);
        assert!(played["number"] == real.iteration && played["score"] == real.score());
    }
    assert!(!page.contains("<b>") && !page.contains("http:") && !page.contains("https:"));
}

#[test]
fn the_mdp_planner_fights_when_strong_and_eats_when_weak() {
    let planner = MdpPlanner::solve(&Settings::default()).unwrap();
    let near = vec![Sighting { index: 0, distance: 2 }];
    let view =
        |health| View { health, predators: near.clone(), food: near.clone(), ..world(0).view() };
    assert_eq!(planner.choose(&view(10)), Action::Attack(None));
    assert_eq!(planner.choose(&view(2)), Action::Eat(None));
    assert!(count(&sample(|world| play(world, |view| planner.choose(view))), Outcome::Won) >= 30);
}

#[test]
#[ignore = "solving the POMDP takes ten seconds in a test build"]
fn the_pomdp_planner_judges_a_predator_by_its_bite() {
    let planner = PomdpPlanner::solve(&Settings::default()).unwrap();
    let near = vec![Sighting { index: 0, distance: 1 }];
    let view = |health| View { health, predators: near.clone(), food: vec![], ..world(0).view() };
    let bitten = |from| planner.update(&planner.start(&view(from)), Action::Attack(None), &view(2));
    let deadly = |from| planner.percepts(&bitten(from))[1].arguments()[1].as_number();
    // No predator of the model bites for 8, so that leaves the prior.
    assert_eq!([3, 5, 10].map(deadly), [Some(0.0), Some(1.0), Some(0.67)]);
    assert_eq!(planner.choose(&bitten(3)), Action::Attack(None));
    assert_ne!(planner.choose(&bitten(5)), Action::Attack(None));

    let all = sample(|world| {
        let mut belief = planner.start(&world.view());
        while world.view().ended.is_none() {
            let action = planner.choose(&belief);
            world.act(action);
            belief = planner.update(&belief, action, &world.view());
        }
        world.next_iteration().unwrap()
    });
    assert!(count(&all, Outcome::Won) >= 30);
}
