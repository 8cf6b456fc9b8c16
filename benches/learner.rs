//! What policy `paper` costs: a choice, an episode with its new model, and a tree.

use std::hint::black_box;
use std::sync::Arc;

use conatus::internals::{
    Candidate, Choice, Knowledge, PlanId, PlanProfile, Random, Situation, Trace,
};
use conatus::{LearningSettings, PaperSettings, Policy, Term};
use criterion::{Criterion, criterion_group, criterion_main};
use rand::{RngExt, SeedableRng};

const WORLDS: usize = 10_000;

/// Episodes of one plan in worlds shaped like the battery's. It fails if it charges a module that
/// has faded.
fn episodes(seed: u64, count: usize) -> Vec<Trace> {
    let features = ["Request", "K", "Charges", "Settings"].map(String::from).to_vec();
    let (name, goal) = ("execute".into(), "set/4".into());
    let plan = Arc::new(PlanProfile {
        id: PlanId(0),
        name,
        goal,
        features,
        arity: 4,
        commit: true,
        ignored: Vec::new(),
    });
    let mut random = Random::seed_from_u64(seed);
    let episode = |_| {
        let charges: [i32; 5] = std::array::from_fn(|_| random.random_range(0..=3));
        let settings: [i32; 5] = std::array::from_fn(|_| random.random_range(-1..=1));
        let faded = charges.into_iter().zip(settings).any(|module| module == (2, 1));
        let list = |numbers: [i32; 5]| Term::list(numbers.map(Term::from));
        let values = [settings.iter().sum::<i32>().into(), 0.into(), list(charges), list(settings)];
        let options = [Candidate::new(plan.clone(), values.into_iter().collect())].into();
        Trace { choices: vec![Choice { succeeded: Some(!faded), ..Choice::new(options, 0) }] }
    };
    (0..count).map(episode).collect()
}

/// A learner with a tree of `traces`, which goes on to build one every so many runs.
fn trained(traces: &[Trace], rebuild_every: u32, nominal_numbers: bool) -> Knowledge {
    let settings = |rebuild_every| {
        let paper = PaperSettings {
            rebuild_every,
            nominal_numbers,
            lists_as_sets: false,
            ..PaperSettings::default()
        };
        LearningSettings { policy: Policy::Paper, paper, ..LearningSettings::default() }
    };
    let mut knowledge = Knowledge::new(&settings(traces.len() as u32));
    for trace in traces {
        knowledge.learner().learn(trace);
    }
    knowledge.set_settings(&settings(rebuild_every));
    knowledge
}

fn learner(criterion: &mut Criterion) {
    let traces = episodes(1, WORLDS);
    let mut known = traces.iter().cycle();
    let mut next = || known.next().expect("a cycle has no end");

    let mut knowledge = trained(&traces, u32::MAX, false);
    let mut model = knowledge.learner().model();
    let mut random = Random::seed_from_u64(2);
    criterion.bench_function("paper/choose", |bencher| {
        bencher.iter(|| {
            let options = &next().choices[0].options;
            model.choose(&Situation { earlier: &[], parent: None, options }, &mut random)
        });
    });

    // More worlds than a plan remembers, so that each episode changes the model.
    let stream = episodes(3, 20 * WORLDS);
    let mut stream = stream.iter().cycle();
    criterion.bench_function("paper/learn_and_publish", |bencher| {
        bencher.iter(|| {
            knowledge.learner().learn(stream.next().expect("a cycle has no end"));
            model = black_box(knowledge.learner().model());
        });
    });

    for (name, nominal_numbers) in [("paper/build_numeric", false), ("paper/build_nominal", true)] {
        let mut knowledge = trained(&traces, 1, nominal_numbers);
        criterion
            .bench_function(name, |bencher| bencher.iter(|| knowledge.learner().learn(next())));
    }
}

criterion_group!(benches, learner);
criterion_main!(benches);
