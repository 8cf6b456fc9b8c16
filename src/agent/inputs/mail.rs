//! What a message from another agent does.

use crate::agent::beliefs::{Annotations, Belief};
use crate::agent::intentions::Awaited;
use crate::agent::interface::{Event, GoalEvent, Host, Level, Message, ReplyTo};
use crate::agent::state::MentalState;
use crate::language::Library;
use crate::language::code::{PredicateId, Trigger};
use crate::term::{Symbol, Term, symbol};

impl MentalState {
    #[inline]
    pub fn receive(&mut self, library: &Library, host: &mut dyn Host, message: Message) {
        let Message { from, performative, content, reply_with, in_reply_to } = message;
        if let Some(ticket) = in_reply_to
            && self.waiter(ticket).is_some_and(|it| {
                it.wait.as_ref().is_some_and(|wait| matches!(wait.awaited, Awaited::Answer))
            })
        {
            let answer = if performative == symbol!("untell") {
                false.into()
            } else {
                with_sender(&content, &from)
            };
            return self.wake(ticket, Box::new(Ok(answer).into()));
        }
        if in_reply_to.is_some() {
            return host.log(Level::Debug, &format!("an answer from {from} came too late"));
        }
        if let Some(ticket) = reply_with.filter(|_| performative == symbol!("delegate")) {
            let reply_to = ReplyTo::Agent(from.clone(), ticket);
            return self.adopt(library, host, from, &content, reply_to);
        }
        if performative == symbol!("achieve") && !content.is_list() && !library.handles_mail() {
            return self.adopt(library, host, from, &content, ReplyTo::Nobody);
        }
        if library.handles_mail()
            || !self.apply_performative(library, host, &from, &performative, &content)
        {
            let id = reply_with.map_or(Term::Atom(symbol!("mid")), |ticket| ticket.to_term());
            let arguments = [Term::Atom(from), Term::Atom(performative), content, id];
            let goal =
                GoalEvent::new(PredicateId::MAIL, &arguments, Annotations::own(), ReplyTo::Nobody);
            self.post_goal(library, host, goal);
        }
    }

    /// Carries out a performative that needs no plan of the prelude's; `false` for any other.
    pub fn apply_performative(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        from: &Symbol,
        performative: &Symbol,
        content: &Term,
    ) -> bool {
        let literals =
            if content.is_list() { None } else { Some(content) }.into_iter().chain(content.items());
        match performative.as_str() {
            "achieve" => literals
                .for_each(|goal| self.adopt(library, host, from.clone(), goal, ReplyTo::Nobody)),
            "signal" => literals.for_each(|literal| match library.split(literal) {
                Some((predicate, arguments)) => {
                    let content = Belief::fact(arguments, Annotations::sent_by(from, literal));
                    self.post(
                        library,
                        host,
                        Event { trigger: Trigger::BeliefAdded, predicate, content },
                    );
                }
                None => refuse(host, from, "sent", literal),
            }),
            "tell" if content.is_code() => return false,
            "tell" => literals.for_each(|literal| match library.split(literal) {
                Some((predicate, arguments)) => {
                    let fact = Belief::fact(arguments, Annotations::sent_by(from, literal));
                    self.believe(library, host, predicate, fact);
                }
                None => refuse(host, from, "told", literal),
            }),
            "untell" => literals.for_each(|literal| {
                let (pattern, source) =
                    (literal.with_annotations(Term::Nil), Annotations::sent_by(from, literal));
                self.abolish(library, host, &pattern, Some(&source));
            }),
            _ => return false,
        }
        true
    }

    /// Posts a goal that another agent has sent.
    #[inline(always)]
    fn adopt(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        from: Symbol,
        goal: &Term,
        reply_to: ReplyTo,
    ) {
        let unnamed;
        let (predicate, arguments) = match library.predicate_of(goal) {
            Some(predicate) => (predicate, goal.arguments()),
            None => {
                let Some(parts) = library.split(goal) else {
                    return refuse(host, &from, "sent", goal);
                };
                unnamed = parts;
                (unnamed.0, &unnamed.1[..])
            }
        };
        let annotations = if goal.annotations().is_nil() {
            Annotations::Source(from)
        } else {
            Annotations::sent_by(&from, goal)
        };
        self.post_goal(library, host, GoalEvent::new(predicate, arguments, annotations, reply_to));
    }
}

#[cold]
fn refuse(host: &mut dyn Host, from: &Symbol, verb: &str, content: &Term) {
    host.log(Level::Warning, &format!("{from} {verb} `{content}`, which is not a literal"));
}

/// An answer as its receiver sees it: a literal, or each literal in a list, names its source.
pub fn with_sender(content: &Term, sender: &Symbol) -> Term {
    let mark = |term: &Term| match term.functor() {
        Some(functor) if !functor.as_str().starts_with('{') => {
            term.with_annotations(Annotations::sent_by(sender, term).list())
        }
        _ => term.clone(),
    };
    content.map_leaves(&mark)
}
