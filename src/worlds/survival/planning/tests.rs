use super::*;

fn to(next: usize, probability: f64, reward: f64) -> Transition {
    Transition { next, probability, reward }
}

/// Russell and Norvig's 4×3 world. Cells count from the bottom left, and state 12 is the end.
fn grid() -> Mdp {
    const MOVES: [(i32, i32); 4] = [(0, 1), (1, 0), (0, -1), (-1, 0)];
    let transitions = |state: usize, action: usize| {
        let step = |turn: usize, probability| {
            let (across, up) = MOVES[(action + turn) % 4];
            let (x, y) = (state as i32 % 4 + across, state as i32 / 4 + up);
            let open = (0..4).contains(&x) && (0..3).contains(&y) && (x, y) != (1, 1);
            to(if open { (y * 4 + x) as usize } else { state }, probability, -0.04)
        };
        match state {
            11 => vec![to(12, 1.0, 1.0)],
            7 => vec![to(12, 1.0, -1.0)],
            5 | 12 => vec![to(12, 1.0, 0.0)],
            _ => vec![step(0, 0.8), step(1, 0.1), step(3, 0.1)],
        }
    };
    Mdp::new(13, 4, 1.0, transitions).unwrap()
}

#[test]
fn the_grid_has_its_textbook_utilities_and_policy() {
    let solution = grid().solve(1e-10).unwrap();
    let utilities = [0.705, 0.655, 0.611, 0.388, 0.762, 0.0, 0.660, -1.0, 0.812, 0.868, 0.918, 1.0];
    for (value, expected) in solution.values.iter().zip(utilities) {
        assert!((value - expected).abs() < 5e-4, "{value} is not {expected}");
    }
    let arrows = [0, 1, 2, 3, 4, 6, 8, 9, 10].map(|state| b"^>v<"[solution.actions[state]]);
    assert_eq!(&arrows, b"^<<<^^>>>");
}

const LISTEN: usize = 2;

/// The tiger is behind door 0 or 1, and the actions are to open either or to listen.
fn tiger(discount: f64) -> Result<Pomdp, PlanningError> {
    let mdp = Mdp::new(2, 3, discount, |state, action| {
        let reward = if action == state { -100.0 } else { 10.0 };
        match action {
            LISTEN => vec![to(state, 1.0, -1.0)],
            _ => vec![to(0, 0.5, reward), to(1, 0.5, reward)],
        }
    })?;
    Pomdp::new(mdp, 2, |state, action| {
        let accuracy = if action == LISTEN { 0.85 } else { 0.5 };
        vec![(state, accuracy), (1 - state, 1.0 - accuracy)]
    })
}

fn even() -> Belief {
    Belief::new([(0, 1.0), (1, 1.0)]).unwrap()
}

#[test]
fn tiger_has_its_known_values() {
    for (discount, expected) in [(0.95, 19.3714), (0.75, 1.9334)] {
        let policy = tiger(discount).unwrap().solve(&[even()], 50, 1e-9).unwrap();
        let (_, value) = policy.choose(&even());
        assert!((value - expected).abs() < 1e-4, "{value} is not {expected}");
    }
}

#[test]
fn a_door_is_opened_after_hearing_the_tiger_twice() {
    let tiger = tiger(0.95).unwrap();
    let policy = tiger.solve(&[even()], 50, 1e-6).unwrap();
    let once = tiger.update(&even(), LISTEN, 0).unwrap();
    let twice = tiger.update(&once, LISTEN, 0).unwrap();
    assert!((twice.probabilities()[0].1 - 0.7225 / 0.745).abs() < 1e-12);
    assert_eq!([even(), once, twice].map(|belief| policy.choose(&belief).0), [LISTEN, LISTEN, 1]);
}

#[test]
fn a_pomdp_that_shows_its_state_has_the_values_of_its_mdp() {
    let mut mdp = grid();
    mdp.discount = 0.9;
    let exact = mdp.solve(1e-10).unwrap();
    let pomdp = Pomdp::new(mdp, 13, |state, _| vec![(state, 1.0)]).unwrap();
    let start = [Belief::new([(0, 1.0)]).unwrap()];
    let policy = pomdp.solve(&start, 50, 1e-10).unwrap();
    assert!((policy.choose(&start[0]).1 - exact.values[0]).abs() < 1e-7);
    assert_eq!(pomdp.update(&start[0], 0, 11), None);
    assert_eq!(pomdp.update(&start[0], 9, 0), None);
}

#[test]
fn faulty_models_are_refused() {
    let single = |discount, only| Mdp::new(1, 1, discount, |_, _| vec![only]);
    for faulty in [to(0, 0.9, 0.0), to(1, 1.0, 0.0), to(0, f64::NAN, 0.0)] {
        assert!(matches!(single(0.9, faulty), Err(PlanningError::Distribution(_))));
    }
    assert!(matches!(single(0.9, to(0, 1.0, f64::NAN)), Err(PlanningError::Reward { .. })));
    assert_eq!(single(1.0, to(0, 1.0, 1.0)).unwrap().solve(1e-6), Err(PlanningError::Unsettled));
    assert!(matches!(tiger(1.0), Err(PlanningError::Discount(_))));
    assert!(matches!(tiger(0.9).unwrap().solve(&[], 9, 1e-3), Err(PlanningError::Empty)));
    assert_eq!(Belief::new([(0, 0.0)]), None);
}
