//! Records of version 2. Those of format 1 are tested in `tests/it/stored_learning.rs`.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};

use super::ValueRecord;
use super::write::Writer;
use crate::learning::adaptive::catalog::plan_code;
use crate::learning::adaptive::code::Code;
use crate::learning::{
    Candidate, Choice, Knowledge, KnowledgeRecord, PaperSettings, PlanId, PlanProfile, Policy,
    Random, Settings, Situation, Trace,
};
use crate::term::Term;

/// Plays episodes of one choice among three ways, and counts the failures.
fn play(knowledge: &mut Knowledge, episodes: usize, failure_cost: Option<f64>) -> usize {
    let (name, goal, features) = ("go".into(), "go/1".into(), vec!["World".into(), "Way".into()]);
    let ignored = Vec::new();
    let plan = Arc::new(PlanProfile {
        id: PlanId(1),
        name,
        goal,
        features,
        arity: 1,
        commit: true,
        ignored,
    });
    let (mut random, learner) = (Random::seed_from_u64(1), knowledge.learner());
    let fails = |episode: &usize| {
        let world = Term::list([Term::from(episode % 2), Term::Number(random.random())]);
        let option = |way| Candidate {
            failure_cost,
            ..Candidate::new(plan.clone(), [world.clone(), way].into_iter().collect())
        };
        let options = [Term::atom("north"), Term::string("east"), Term::from(3)].map(option);
        let (situation, model) =
            (Situation { earlier: &[], parent: None, options: &options }, learner.model());
        model.estimates(&situation);
        let chosen = model.choose(&situation, &mut random).unwrap_or(0);
        let succeeded = Some(random.random_bool([0.95, 0.5, 0.0][(episode % 2 + chosen) % 3]));
        let cost = failure_cost.map_or(0.0, |_| chosen as f64);
        learner.learn(&Trace {
            choices: vec![Choice { succeeded, cost, ..Choice::new(options.into(), chosen) }],
        });
        succeeded == Some(false)
    };
    (0..episodes).filter(fails).count()
}

fn stored(knowledge: &Knowledge) -> Vec<u8> {
    postcard::to_stdvec(&knowledge.record()).unwrap()
}

fn restored(bytes: &[u8]) -> Option<Knowledge> {
    postcard::from_bytes::<KnowledgeRecord>(bytes).ok()?.restore()
}

#[test]
fn a_stored_learner_has_the_same_rules_and_chooses_as_well() {
    for failure_cost in [None, Some(20.0)] {
        let mut original = Knowledge::new(&Settings::default());
        play(&mut original, 600, failure_cost);
        let mut copy = restored(&stored(&original)).unwrap();
        assert_ne!(copy.learner().rules(), []);
        assert_eq!(copy.learner().rules(), original.learner().rules());
        assert_eq!(copy.learner().plans(), original.learner().plans());
        let [original, copy] = [original, copy].map(|mut it| play(&mut it, 100, failure_cost));
        assert!(copy <= original + 3, "{copy} failures against {original}");
    }
}

#[test]
fn a_damaged_record_is_refused_or_harmless() {
    let mut random = Random::seed_from_u64(1);
    for policy in [Policy::Adaptive, Policy::Paper] {
        let paper = PaperSettings { rebuild_every: 5, ..PaperSettings::default() };
        let mut knowledge = Knowledge::new(&Settings { policy, paper, ..Settings::default() });
        play(&mut knowledge, 24, Some(20.0));
        let (sound, mut refused) = (stored(&knowledge), 0);
        for _ in 0..300 {
            let mut bytes = sound.clone();
            for _ in 0..random.random_range(1..3) {
                let byte = [0, 1, 2, 9, 0x7f, 0xff, random.random()][random.random_range(0..7)];
                bytes[random.random_range(0..sound.len())] = byte;
            }
            let Some(mut damaged) = restored(&bytes) else {
                refused += 1;
                continue;
            };
            play(&mut damaged, 5, Some(20.0));
            damaged.learner().rules();
            assert!(restored(&stored(&damaged)).is_some());
        }
        assert!((15..285).contains(&refused), "{refused}");
        assert!((0..sound.len()).all(|length| restored(&sound[..length]).is_none()));
    }
}

#[test]
fn round_numbers_take_few_bytes() {
    let size = |number| {
        let value: ValueRecord = Writer::default().value(Code::number(number));
        postcard::to_stdvec(&value).unwrap().len()
    };
    assert_eq!([0.0, -3.0, 1500.0, 0.25, -19.99, 1e300].map(size), [2, 2, 3, 3, 4, 9]);
}

/// Records hold these codes, so a change to how they are made is a change of format.
#[test]
fn the_codes_of_categories_stay_as_they_are_stored() {
    let codes = ["north", "\"east\"", "a::at(1, [b])"].map(|it| Code::of(&it.parse().unwrap()).0);
    assert_eq!(
        (codes, plan_code(PlanId(1)).0),
        (
            [2_821_406_725_605_621, 556_019_929_149_571, 2_821_682_164_814_688],
            1_151_854_496_844_814
        )
    );
}
