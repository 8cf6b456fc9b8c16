//! Random numbers, from the agent's own seeded stream.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::{Action, Reply, effect, list, number};
use crate::agent::machine::{Flow, Machine};
use crate::learning::Random;
use crate::term::Term;

pub const ACTIONS: &[Action] = &[
    effect(
        ".random",
        1..=3,
        "(Number, Count) or (List, Element, Count) A number from 0 to 1, or an element. Backtracking gives `Count` of them, or with 0 no end of them.",
        random,
    ),
    effect(
        "math.random",
        1..=2,
        "(Limit, Number) A number from 0 to the limit, or to 1; used as a function.",
        |machine, arguments| {
            let limit = if let [limit, _] = arguments { number(limit)? } else { 1.0 };
            let drawn = machine.state.random().random::<f64>() * limit;
            Ok(machine.unify(&arguments[arguments.len() - 1], &drawn.into()))
        },
    ),
    effect(
        ".shuffle",
        2..=2,
        "(List, Shuffled) The list in a random order.",
        |machine, arguments| {
            let mut items = list(&arguments[0])?;
            items.shuffle(machine.state.random());
            Ok(machine.unify(&arguments[1], &Term::list(items)))
        },
    ),
    effect(
        ".set_random_seed",
        1..=1,
        "(Seed) Starts the agent's random stream again from a seed.",
        |machine, arguments| {
            *machine.state.random() = Random::seed_from_u64(number(&arguments[0])? as i64 as u64);
            Ok(Flow::Next)
        },
    ),
];

fn random(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let (items, rest) = match arguments {
        [items, rest @ ..] if items.is_list() && !rest.is_empty() => (Some(list(items)?), rest),
        _ => (None, arguments),
    };
    let draw = move |random: &mut Random| match &items {
        Some(items) => items.choose(random).cloned(),
        None => Some(Term::Number(random.random())),
    };
    let Some(count) = rest.get(1).map(number).transpose()? else {
        return Ok(draw(machine.state.random())
            .map_or(Flow::Fail, |drawn| machine.unify(&rest[0], &drawn)));
    };
    let mut stream = Random::from_rng(machine.state.random());
    let count = if count == 0.0 { usize::MAX } else { count as usize };
    Ok(machine.each(&rest[0], std::iter::from_fn(move || draw(&mut stream)).take(count)))
}
