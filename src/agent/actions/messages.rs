//! Talking to other agents.

use super::{Action, Reply, effect, number, one_or_many, pure, statement, wrong};
use crate::agent::beliefs::is_source;
use crate::agent::inputs::with_sender;
use crate::agent::intentions::{Awaited, Wait};
use crate::agent::interface::{Congestion, Input, Message, Request, Ticket};
use crate::agent::machine::{Flow, Machine};
use crate::term::{Symbol, Term, symbol};

/// How long `.delegate` waits unless it is told otherwise.
const DELEGATE_DEADLINE_MS: f64 = 30_000.0;
/// How long a sender pauses after each message to a crowded inbox.
const CROWDED_PAUSE_MS: f64 = 1.0;

pub const ACTIONS: &[Action] = &[
    statement(
        ".send",
        3..=5,
        "(To, Performative, Content, Answer, Timeout) Sends to an agent or a list of them. An ask with `Answer` waits for it.",
        send,
    ),
    statement(
        ".broadcast",
        2..=2,
        "(Performative, Content) Sends to every other agent.",
        broadcast,
    ),
    statement(
        ".delegate",
        2..=3,
        "(Agent, Goal, Deadline) Has another agent achieve a goal, and shares its outcome and bindings. The deadline is 30,000 ms unless given.",
        delegate,
    ),
    pure(".my_name", 1..=1, "(Name) The agent's own name.", |machine, arguments| {
        Ok(machine.unify(&arguments[0], &Term::Atom(machine.state.name.clone())))
    }),
    effect(".all_names", 1..=1, "(Names) The names of all agents.", |machine, arguments| {
        let names = machine.host.request(Request::Names)?;
        Ok(machine.unify(&arguments[0], &names))
    }),
    pure(
        ".add_nested_source",
        3..=3,
        "(Literal, Source, Result) Adds a source, inside which the old ones go.",
        |machine, arguments| {
            Ok(machine.unify(&arguments[2], &with_sender(&arguments[0], &name(&arguments[1])?)))
        },
    ),
    pure(
        ".remove_source_annot",
        2..=2,
        "(Literal or List, Result) Takes off all `source` annotations.",
        |machine, arguments| {
            Ok(machine.unify(&arguments[1], &arguments[0].map_leaves(&without_sources)))
        },
    ),
    pure(".as_answer", 3..=3, "", |machine, arguments| {
        let own = Term::structure(symbol!("source"), [Term::Atom(symbol!("self"))]);
        let all = arguments[0].annotations().union(&arguments[1]);
        Ok(machine
            .unify(&arguments[2], &annotated(&arguments[0], &all, |annotation| *annotation == own)))
    }),
    statement(".obey", 3..=3, "", |machine, arguments| {
        let (from, performative) = (name(&arguments[0])?, name(&arguments[1])?);
        let content = machine.bindings().detach(&arguments[2]);
        let known = machine.state.apply_performative(
            machine.library,
            machine.host,
            &from,
            &performative,
            &content,
        );
        if known { Ok(Flow::Next) } else { wrong("a performative", &arguments[1]) }
    }),
];

fn annotated(literal: &Term, annotations: &Term, unwanted: impl Fn(&Term) -> bool) -> Term {
    literal.with_annotations(Term::list(
        annotations.items().filter(|it| !unwanted(it)).cloned().collect::<Vec<_>>(),
    ))
}

pub(super) fn without_sources(literal: &Term) -> Term {
    annotated(literal, literal.annotations(), is_source)
}

#[inline]
pub(super) fn name(term: &Term) -> Result<Symbol, String> {
    term.to_symbol().map_or_else(|| wrong("a name", term), Ok)
}

/// A message without its receiver and its content.
struct Draft<'a> {
    performative: &'a Symbol,
    reply_with: Option<Ticket>,
    in_reply_to: Option<Ticket>,
}

impl<'a> Draft<'a> {
    #[inline(always)]
    fn new(performative: &'a Symbol) -> Self {
        Self { performative, reply_with: None, in_reply_to: None }
    }

    #[inline(always)]
    fn deliver(
        &self,
        machine: &mut Machine<'_>,
        to: &Symbol,
        content: Term,
    ) -> Result<Congestion, String> {
        let (own, me) = (symbol!("self"), &machine.state.name);
        let (to, from) = if *to == own || to == me { (me, &own) } else { (to, me) };
        let message = Input::Message(Message {
            content: if content.is_ground() {
                content
            } else {
                machine.intention.bindings.detach(&content)
            },
            from: from.clone(),
            performative: self.performative.clone(),
            reply_with: self.reply_with,
            in_reply_to: self.in_reply_to,
        });
        machine.host.send(to, message).map_err(|why| format!("cannot send to {to}: {why}"))
    }

    /// Sends to each receiver, even if one cannot be reached.
    #[inline]
    fn deliver_all<'t>(
        &self,
        machine: &mut Machine<'_>,
        receivers: impl Iterator<Item = &'t Term>,
        content: &Term,
    ) -> Result<Congestion, String> {
        let results = receivers.map(|to| self.deliver(machine, &name(to)?, content.clone()));
        results.reduce(|worst, result| Ok(worst?.max(result?))).unwrap_or(Ok(Congestion::Clear))
    }
}

/// Slows a sender down to what its receiver can take.
#[inline]
fn pace(machine: &mut Machine<'_>, congestion: Congestion) -> Flow {
    match congestion {
        Congestion::Clear => {}
        Congestion::Busy => machine.fuel = machine.fuel.min(1),
        Congestion::Crowded => {
            let wait = Wait {
                deadline: machine.after(CROWDED_PAUSE_MS),
                ..Wait::new(machine.ticket(), Awaited::Time)
            };
            return machine.wait(wait);
        }
    }
    Flow::Next
}

#[inline]
pub fn send_to_one(
    machine: &mut Machine<'_>,
    to: &Symbol,
    performative: &Symbol,
    content: Term,
) -> Reply {
    let congestion = Draft::new(performative).deliver(machine, to, content)?;
    Ok(pace(machine, congestion))
}

fn send(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let (performative, content) = (name(&arguments[1])?, &arguments[2]);
    let mut message = Draft::new(&performative);
    let Some(answer) =
        arguments.get(3).filter(|_| message.performative.as_str().starts_with("ask"))
    else {
        message.in_reply_to = arguments.get(3).and_then(Ticket::from_term);
        let congestion = message.deliver_all(machine, one_or_many(&arguments[0]), content)?;
        return Ok(pace(machine, congestion));
    };
    if arguments[0].is_list() {
        let timeout = arguments.get(4).cloned().unwrap_or(f64::INFINITY.into());
        let question = arguments[..4].iter().cloned().chain([timeout]);
        return Ok(machine.subgoal(Term::structure(symbol!("{ask each}"), question)));
    }
    let deadline =
        arguments.get(4).map(number).transpose()?.and_then(|timeout| machine.after(timeout));
    let wait = Wait {
        target: Some(answer.clone()),
        deadline,
        ..Wait::new(machine.ticket(), Awaited::Answer)
    };
    message.reply_with = Some(wait.ticket);
    message.deliver(machine, &name(&arguments[0])?, content.clone())?;
    Ok(machine.wait(wait))
}

fn broadcast(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let (all, me) = (machine.host.request(Request::Names)?, Term::Atom(machine.state.name.clone()));
    let others = all.items().filter(|other| **other != me);
    let congestion =
        Draft::new(&name(&arguments[0])?).deliver_all(machine, others, &arguments[1])?;
    Ok(pace(machine, congestion))
}

fn delegate(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let goal = &arguments[1];
    if machine.library.split(goal).is_none() {
        return wrong("a goal", goal);
    }
    let deadline = machine.after(arguments.get(2).map_or(Ok(DELEGATE_DEADLINE_MS), number)?);
    let target = Some(goal.with_annotations(Term::Nil));
    let wait = Wait { target, deadline, ..Wait::new(machine.ticket(), Awaited::Delegation) };
    let performative = &symbol!("delegate");
    let message = Draft { performative, reply_with: Some(wait.ticket), in_reply_to: None };
    message.deliver(machine, &name(&arguments[0])?, goal.clone())?;
    Ok(machine.wait(wait))
}
