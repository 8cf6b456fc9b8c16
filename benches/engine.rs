//! The engine's common steps, through the library: `cargo bench --bench engine`.

use conatus::{Program, Runtime};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use futures_executor::block_on;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: u64 = 10_000;

/// Each is the body of a loop, with the plans and beliefs that it needs.
const STEPS: [(&str, &str, &str); 9] = [
    ("tail call", "true", ""),
    ("subgoal with a result", "!double(N, _)", "+!double(X, Y) <- Y = 2 * X."),
    ("belief update", "-+last(N)", ""),
    ("belief update that no goal reads", "-+last(N)", "{ goal(g, perform, creation(other(0))) }"),
    ("belief update that a goal reads", "-+last(N)", "{ goal(g, perform, creation(last(0))) }"),
    (
        "query among 10,000 beliefs",
        "?cell(N, _)",
        "!fill. @[atomic] +!fill <- for (.range(K, 1, 10000)) { +cell(K, K) }.",
    ),
    (
        "rule over a list of ten",
        "?total([1,2,3,4,5,6,7,8,9,N], _)",
        "total([], 0). total([X | Xs], X + T) :- total(Xs, T).",
    ),
    ("handled failure", "!risky", "+!risky <- .fail. -!risky."),
    ("retry, third option", "!pick", "way(1). way(2). way(3). @[retry] +!pick : way(W) <- W == 3."),
];

fn steps(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("engine");
    group.throughput(Throughput::Elements(ROUNDS));
    for (name, step, support) in STEPS {
        let program =
            Program::parse(&format!("+!loop(0). +!loop(N) <- {step}; !loop(N - 1). {support}"))
                .unwrap();
        let runtime = Runtime::builder().agent("agent", &program).start().unwrap();
        let agent = runtime.agent("agent").unwrap();
        group.bench_function(name, |bencher| {
            bencher.iter(|| block_on(agent.achieve(format!("loop({ROUNDS})"))).unwrap())
        });
    }
}

fn compiling(criterion: &mut Criterion) {
    let text = include_str!("../deployments/battery.asl");
    criterion.bench_function("compile the battery controller", |bencher| {
        bencher.iter(|| Program::parse(text).unwrap())
    });
}

criterion_group!(benches, steps, compiling);
criterion_main!(benches);
