//! Failing, waiting, stopping, and the clock.

use super::{Action, MANY, Reply, effect, number, one_or_many, pure, statement};
use crate::agent::intentions::{Awaited, Topic, Wait};
use crate::agent::interface::{Exception, Failure, Request};
use crate::agent::machine::{Flow, Machine};
use crate::language::code::Trigger;
use crate::language::parse_quoted;
use crate::term::{Term, symbol};

pub const ACTIONS: &[Action] = &[
    pure(
        ".fail",
        0..=MANY,
        "(Detail, …) Fails the plan. Each detail, such as `error(E)` or `error_msg(M)`, is an annotation for the `-!g` plan.",
        fail,
    ),
    statement(
        ".wait",
        1..=3,
        "(Milliseconds or {Event} or Formula, Timeout, Elapsed) Waits. A timeout fails the plan, unless `Elapsed` is given.",
        wait,
    ),
    statement(
        ".stopMAS",
        0..=2,
        "(Delay, Status) Stops all agents, after a delay in milliseconds if one is given.",
        stop,
    ),
    effect(
        "system.time",
        1..=1,
        "(Milliseconds) The time since 1970; also a function.",
        |machine, arguments| {
            Ok(machine.unify(&arguments[0], &(machine.host.now().as_millis() as f64).into()))
        },
    ),
    effect(
        ".nano_time",
        1..=1,
        "(Nanoseconds) A clock for measuring intervals.",
        |machine, arguments| {
            Ok(machine.unify(&arguments[0], &(machine.host.now().as_nanos() as f64).into()))
        },
    ),
];

fn fail(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    if arguments.is_empty() || !machine.is_statement() {
        return Ok(Flow::Fail);
    }
    let exception = machine.statement_exception(failure_from(arguments));
    Ok(machine.fail(with_details(exception, arguments)))
}

/// The failure that `error(E)`, `error_msg(M)` and `in_doubt` describe, if there are any details.
pub(super) fn failure_from(details: &[Term]) -> Option<Failure> {
    let detail = |name: &str| {
        let mut all = details.iter().flat_map(one_or_many);
        all.find(|it| it.functor().is_some_and(|functor| functor.as_str() == name))?
            .arguments()
            .first()
    };
    let name = |error: &Term| error.functor().cloned().or(error.to_symbol());
    let error = detail("error").and_then(name).unwrap_or(symbol!("ia_failed"));
    let message = detail("error_msg").or(details.first())?.text().into_owned();
    let in_doubt = details.iter().flat_map(one_or_many).any(|it| it.as_atom() == Some("in_doubt"));
    Some(Failure { in_doubt, ..Failure::named(error, message) })
}

/// Adds the details as annotations of the failure event. Its message and its doubt are there already.
pub(super) fn with_details(mut exception: Box<Exception>, details: &[Term]) -> Box<Exception> {
    let others = details.iter().filter(|it| it.functor() != Some(&symbol!("error_msg")));
    let others = others.filter(|it| it.as_atom() != Some("in_doubt"));
    exception.extras.get_or_insert_default().details = Term::list(others.map(Term::grounded));
    exception
}

fn wait(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let mut wait = Wait::new(machine.ticket(), Awaited::Time);
    wait.milliseconds = arguments.iter().take(2).find_map(Term::as_number).map(f64::trunc);
    if let Term::Number(milliseconds) = arguments[0] {
        wait.deadline = machine.after(milliseconds);
        return Ok(machine.wait(wait));
    }
    wait.deadline =
        arguments.get(1).map(number).transpose()?.and_then(|timeout| machine.after(timeout));
    wait.elapsed = arguments.get(2).map(|elapsed| (elapsed.clone(), machine.host.now()));
    let subject = quoted(machine, &arguments[0])?;
    match (
        subject.functor().and_then(|functor| Trigger::named(functor.as_str())),
        subject.arguments(),
    ) {
        (Some(trigger), [literal]) => {
            let split = machine.library.split(literal);
            let topic = split.map(|(predicate, query)| Topic::new(predicate, query.iter()));
            wait.topics = [topic.unwrap_or_else(Topic::any)].into();
            wait.awaited = Awaited::Event(trigger, literal.clone());
            Ok(machine.wait(wait))
        }
        _ => Ok(machine.recheck(Wait { awaited: Awaited::Formula(subject), ..wait })),
    }
}

/// Code in braces as it is, or code in a string parsed.
pub(super) fn quoted(machine: &mut Machine<'_>, code: &Term) -> Result<Term, String> {
    let Term::String(text) = code else { return Ok(code.clone()) };
    let parsed = parse_quoted(text.as_str(), true).map_err(|error| error.message)?;
    Ok(machine.bindings().attach(&parsed))
}

fn stop(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let [delay, status] = [0, 1].map(|index| arguments.get(index).map_or(Ok(0.0), number));
    let after = std::time::Duration::try_from_secs_f64(delay? / 1000.0).unwrap_or_default();
    machine.host.request(Request::Stop { after, status: status? as i32 })?;
    let for_ever = Wait::new(machine.ticket(), Awaited::Time);
    Ok(if after.is_zero() { machine.wait(for_ever) } else { Flow::Next })
}
