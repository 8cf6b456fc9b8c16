//! The jobs that are one command.

use std::fs::File;

use crate::support::conatus;
use crate::{Input, Job, Result, Usage, http, job};

/// Templates for `conatus run`. A job has done its work if `!main` is achieved.
#[rustfmt::skip]
const PROGRAMS: &[(&str, u64, &str)] = &[
    ("Agents, created and asked", 2_000,
     "+!main <- $EACH { .create_agent(A, \"voter.asl\"); .send(A, askOne, vote(_), vote(yes)) }."),
    ("Agents that tell one belief", 2_000,
     "+!main <- $EACH { .create_agent(A, \"voter.asl\"); .send(A, achieve, cast) }; .wait(60000);
                .count(ready[source(_)], $N)."),
    ("Plans, each for its own goal", 2_000,
     "+!task#(X) : X >= 0 <- +did(#).
      +!main <- $EACH { .concat(task, $K, Name); Goal =.. [Name, [I], []]; !Goal }."),
    ("Plans for one goal", 2_000,
     "+!task(#) <- +did(#).
      +!main <- $EACH { !task($K) }."),
    ("Plans, added and removed at run time", 300,
     "+!main <- $EACH { .concat(\"@own\", I, \" +!task\", I, \".\", Plan); .add_plan(Plan) };
                $EACH { .concat(own, $K + 1, Label); .remove_plan(Label) }."),
    ("Facts in the source", 20_000,
     "part(p#, #, \"Part #\").
      +!main <- $EACH { ?part(_, $K, _) }."),
    ("Rules of one predicate", 3_000,
     "price(#, Count, Total) :- Total = Count * #.
      +!main <- $EACH { ?price($K, 2, _) }."),
    ("Beliefs, added, queried and removed", 20_000,
     "+!main <- $EACH { +stock(I, I mod 7) }; $EACH { ?stock($K + 1, _) }; $EACH { -stock($K + 1, _) }."),
    ("Beliefs, queried by two arguments", 20_000,
     "+!main <- Side = math.floor(math.sqrt($N)); $EACH { +cell($K div Side, $K mod Side, I) };
                $EACH { ?cell((I - 1) div Side, (I - 1) mod Side, _) }."),
    ("Beliefs, queried inside a structure", 20_000,
     "+!main <- $EACH { +at(place($K, I)) }; $EACH { ?at(place(I - 1, _)) }."),
    ("Elements of a list, read by index", 20_000,
     "+!main <- .findall(X, .range(X, 1, $N), List); $EACH { .nth($K, List, $K + 1) }."),
    ("Intentions that wait for a belief", 5_000,
     "+!order(I) <- .wait(paid(I)); +sent(I).
      +!main <- $EACH { !!order(I) }; .wait(1); $EACH { +paid($K + 1); .wait(sent($K + 1)) }."),
    ("Intentions that wait for an event", 5_000,
     "+!order(I) <- .wait({+paid(I)}); +sent(I).
      +!main <- $EACH { !!order(I) }; .wait(1); $EACH { +paid($K + 1) }; .wait(1); .count(sent(_), $N)."),
    ("Intentions, looked up and dropped", 5_000,
     "+!order(_) <- .wait(1000).
      +!main <- $EACH { !!order(I) }; .wait(1);
                $EACH { .intend(order($K + 1)); .drop_intention(order($K + 1)) }; not .intend(order(_))."),
    ("Declared goals, adopted at once", 200,
     "{ goal(order(I), achieve, target(paid(I))) }
      +!order(_) <- .wait(1000000).
      +!main <- $EACH { !!order(I) }; .wait(1); $EACH { +paid($K + 1); .wait(1) }; not .desire(order(_))."),
    ("Episodes", 4_000,
     "@pick[learn] +!pick(X) : .range(K, 0, 2) <- K == math.floor(X * 3). -!pick(_).
      +!main <- $EACH { !pick(math.random) }."),
    ("Features, in 3,000 episodes", 8,
     "@pick[learn] +!pick(Features) : .range(K, 0, 3) <- .nth(2, Features, K). -!pick(_).
      +!main <- for (.range(_, 1, 3000)) {
                    .findall(X, .range(_, 1, $N) & X = math.floor(math.random(4)), List); !pick(List) }."),
    ("Options, in 3,000 episodes", 20,
     "@pick[learn] +!pick(Load) : .range(K, 1, $N) <- K mod 4 == Load. -!pick(_).
      +!main <- for (.range(_, 1, 3000)) { !pick(math.floor(math.random(4))) }."),
    ("Goals that learn, 300 episodes each", 30,
     "@pick#[learn] +!pick#(X) : .range(K, 0, 2) <- K == X.
      +!main <- for (.range(_, 1, 300) & .range(I, 1, $N)) {
                    .concat(pick, $K, Name); Goal =.. [Name, [math.floor(math.random(3))], []]; !Goal }."),
    ("Agents that learn, 20 episodes each", 200,
     "+!main <- $EACH { .create_agent(A, \"pupil.asl\"); .delegate(A, study) }."),
];

const OTHER_AGENTS: [(&str, &str); 2] = [
    ("voter.asl", "vote(yes). +!cast[source(Chair)] <- .send(Chair, tell, ready)."),
    (
        "pupil.asl",
        "@pick[learn] +!pick : .range(K, 0, 2) <- K == 1. +!study <- for (.range(_, 1, 20)) { !pick }.",
    ),
];

/// The jobs among [`PROGRAMS`] that run under policy `paper` too, and their names there. That policy
/// may give up on a goal, so they have a plan for its failure.
const UNDER_PAPER: [(&str, &str); 3] = [
    ("Episodes", "Episodes under `paper`"),
    ("Features, in 3,000 episodes", "Features under `paper`"),
    ("Options, in 3,000 episodes", "Options under `paper`"),
];

/// Templates of worlds, with the shipped program that acts in each.
#[rustfmt::skip]
const EXPERIMENTS: &[(&str, u64, &str, &str)] = &[
    ("Requests to the battery", 3_000, "battery",
     "[battery]\nrequests = $N\nschedule = [{ at = 700, change = 'dead', module = 3 }]"),
    ("Modules of the battery, for 5,000 requests", 1, "battery", "[battery]\nmodules = $N\nrequests = 5000"),
    ("Modules of a site, for 30 days", 20, "site-learning",
     "[site.simulation]\nmodules = $N\ndays = 30\nfaults = [{ modules = [1, 7], fault = 'dead' }]"),
    ("Days of a site", 100, "site-learning",
     "[site.simulation]\ndays = $N\n\
      faults = [{ modules = [2, 5], fault.daily = { from_hour = 9, to_hour = 14, fraction = 0.2 } }]"),
    ("Iterations of survival", 50, "survival/adaptive", "[survival]\niterations = $N"),
];

const EXPORT: &str = "[site.simulation]\ndays = 1\n[site.simulation.export]\nfile = 'load.csv'\n\
    time = 'Time'\nload = 'Load'\nunit = 'W'\nzone = 'UTC'\nrunning_total = false";

pub fn jobs() -> Vec<Job> {
    let mut jobs = Vec::new();
    for &(name, size, template) in PROGRAMS {
        jobs.push(job(name, size, |input| program(input, template, "adaptive")));
        let twin = UNDER_PAPER.iter().find(|(own, _)| *own == name);
        jobs.extend(twin.map(|it| job(it.1, size, |input| program(input, template, "paper"))));
    }
    let in_world = |&(name, size, agent, world): &(_, _, &'static str, &'static str)| {
        job(name, size, move |input| experiment(input, agent, world, 1))
    };
    jobs.extend(EXPERIMENTS.iter().map(in_world));
    jobs.extend([
        job("Seeds of an experiment", 50, |input| {
            experiment(input, "battery", "[battery]\nrequests = 30", input.size)
        }),
        job("Rows of a CSV export", 35_000, |input| {
            let row = |(step, load): (i64, u64)| {
                let time = jiff::Timestamp::constant(1_500_000_300 + 900 * step, 0);
                format!("{},{}\n", time.strftime("%F %T"), 2_000 + load % 40_000)
            };
            let rows = (0..).zip(input.scrambled()).map(row);
            input
                .write("load.csv", ["Time,Load\n".to_owned()].into_iter().chain(rows).collect())?;
            experiment(input, "site", EXPORT, 1)
        }),
        job("Plans, checked, each with a mistake", 1_000, |input| {
            input.write("main.asl", input.expand("+!task#(X) : stock(#, X) <- !step#(X)."))?;
            command(input, "check main.asl", "warning")
        }),
        job("Tests", 2_000, |input| {
            input.write("main.asl", input.expand("@[test] +!test# <- !assert_equals(#, #)."))?;
            command(input, "test main.asl", &format!("{} passed", input.size))
        }),
        job("Stored beliefs, exported", 20_000, export),
        job("Stored beliefs, imported", 20_000, |input| {
            export(input)?;
            std::fs::rename(input.folder.join("output"), input.folder.join("state.json"))?;
            command(input, "import state.json copy", "")
        }),
    ]);
    jobs
}

/// Runs a command, which must succeed and print what is `expected`.
fn command(input: &Input, line: &str, expected: &str) -> Result<Usage> {
    let (path, mut command) = (input.folder.join("output"), conatus(input.folder));
    let output = File::create(&path)?;
    let usage =
        Usage::of_command(command.args(line.split(' ')).stderr(output.try_clone()?).stdout(output));
    let printed = std::fs::read_to_string(path)?;
    let usage = usage.ok().filter(|_| printed.contains(expected));
    Ok(usage.ok_or_else(|| format!("`conatus {line}` printed {printed:.1000}"))?)
}

fn program(input: &Input, template: &str, policy: &str) -> Result<Usage> {
    OTHER_AGENTS.iter().try_for_each(|(file, text)| input.write(file, text.to_string()))?;
    input.write("main.asl", input.expand(template) + "!job. +!job <- !main; .print(done).")?;
    command(input, &format!("run main.asl --policy {policy} --seed {}", input.seed), "[main] done")
}

fn experiment(input: &Input, agent: &str, world: &str, seeds: u64) -> Result<Usage> {
    let (project, first_seed) = (env!("CARGO_MANIFEST_DIR"), input.seed);
    let name = if agent.starts_with("survival") { "survivor" } else { "controller" };
    let file = format!(
        "[experiment]\ntitle = 'Scale'\nseeds = {seeds}\nfirst_seed = {first_seed}\nvariants = [{{ name = 'only' }}]\n\
         [[agents]]\nname = '{name}'\nprogram = '{project}/deployments/{agent}.asl'\n"
    );
    input.write("scale.toml", file + &input.expand(world))?;
    command(input, "experiment scale.toml --out results", "only")
}

fn export(input: &Input) -> Result<Usage> {
    http::stocked(input)?.stop()?;
    command(input, "export data", "stock(")
}
