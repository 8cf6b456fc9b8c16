//! Creating and killing agents, and the directory of their services.

use std::sync::Arc;
use std::time::Duration;

use super::messages::name;
use super::{Action, Reply, effect, number, statement};
use crate::agent::beliefs::Annotations;
use crate::agent::intentions::{Awaited, Wait};
use crate::agent::interface::{Listing, Request};
use crate::agent::machine::{Flow, Machine};
use crate::agent::program::Program;
use crate::term::Term;

pub const ACTIONS: &[Action] = &[
    statement(
        ".create_agent",
        1..=3,
        "(Name, File) Starts an agent from a `.asl` file, or with no program. An unbound `Name` gets a new one.",
        create,
    ),
    statement(".clone", 1..=1, "(Name) Starts an agent with this one's beliefs and plans.", clone),
    statement(
        ".kill_agent",
        1..=2,
        "(Name, Delay) Ends an agent. With a delay in milliseconds, it first gets `+jag_shutting_down(Delay)`.",
        kill,
    ),
    effect(
        ".df_register",
        1..=2,
        "(Service) Lists this agent as a provider.",
        |machine, arguments| {
            directory(machine, Listing::Register, &arguments[0]).map(|_| Flow::Next)
        },
    ).ends_step(),
    effect(
        ".df_deregister",
        1..=2,
        "(Service) Takes this agent off the list.",
        |machine, arguments| {
            directory(machine, Listing::Deregister, &arguments[0]).map(|_| Flow::Next)
        },
    ).ends_step(),
    effect(
        ".df_search",
        2..=3,
        "(Service, Providers) The agents that provide it.",
        |machine, arguments| {
            let providers = directory(machine, Listing::Search, &arguments[0])?;
            Ok(machine.unify(&arguments[arguments.len() - 1], &providers))
        },
    ),
    effect(
        ".df_subscribe",
        1..=2,
        "(Service) Has `provider(Agent, \"service\")` told to this agent for each provider, now and later.",
        |machine, arguments| {
            directory(machine, Listing::Subscribe, &arguments[0]).map(|_| Flow::Next)
        },
    ).ends_step(),
];

fn directory(machine: &mut Machine<'_>, listing: Listing, service: &Term) -> Result<Term, String> {
    machine.host.request(Request::Directory(listing, service.text().into_owned()))
}

fn create(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    if let Some(classes) = arguments.get(2).filter(|classes| !classes.is_nil()) {
        return Err(format!("`{}` names Java classes, which are not supported", classes.brief()));
    }
    let file = arguments.get(1).map(name).transpose()?;
    let given =
        (!matches!(arguments[0], Term::Variable(_))).then(|| name(&arguments[0])).transpose()?;
    let created = machine.host.request(Request::Create { name: given.clone(), file })?;
    Ok(if given.is_some() { Flow::Next } else { machine.unify(&arguments[0], &created) })
}

fn clone(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let (mut library, mut beliefs) = (machine.library.clone(), machine.state.beliefs.clone());
    (library.beliefs, library.goals) = Default::default();
    // Nothing would ever take a copied percept away.
    for (predicate, values) in machine.state.percepts.iter().filter_map(|it| library.split(&it)) {
        if let Some(rank) = beliefs.position(predicate, &values) {
            beliefs.remove(predicate, rank, &Annotations::percept());
        }
    }
    let program = Program { library: Arc::new(library), beliefs, ..machine.host.program().clone() };
    machine.host.request(Request::Clone(name(&arguments[0])?, program))?;
    Ok(Flow::Next)
}

fn kill(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let (name, delay_ms) = (name(&arguments[0])?, arguments.get(1).map_or(Ok(0.0), number)?);
    let after = Duration::try_from_secs_f64(delay_ms / 1000.0).unwrap_or_default();
    let ends_here = name == machine.state.name && after.is_zero();
    machine.host.request(Request::Kill { name, after })?;
    if !ends_here {
        return Ok(Flow::Next);
    }
    machine.fuel = 0;
    let for_ever = Wait::new(machine.ticket(), Awaited::Time);
    Ok(machine.wait(for_ever))
}
