//! What a message from another agent does.

use super::Mind;
use super::beliefs::{Annotations, Belief};
use super::host::{Host, Level, Message};
use super::intention::Origin;
use super::waiting::Awaited;
use crate::language::Library;
use crate::language::code::{PredicateId, Trigger};
use crate::term::{Symbol, Term, symbol};

impl Mind {
    #[inline]
    pub(super) fn receive(&mut self, library: &Library, host: &mut dyn Host, message: &Message) {
        let Message { from, performative, content, reply_with, in_reply_to } = message;
        if let Some(ticket) = *in_reply_to
            && self.waiter(ticket).is_some_and(|it| {
                it.wait.as_ref().is_some_and(|wait| matches!(wait.awaited, Awaited::Answer))
            })
        {
            let answer = if *performative == symbol!("untell") {
                false.into()
            } else {
                with_sender(content, from)
            };
            return self.wake(ticket, Ok(answer));
        }
        if in_reply_to.is_some() {
            return host.log(Level::Debug, &format!("an answer from {from} came too late"));
        }
        if let Some(ticket) = reply_with.filter(|_| *performative == symbol!("delegate")) {
            return self.adopt(
                library,
                host,
                Trigger::Achieve,
                from,
                content,
                Origin::Delegator(from.clone(), ticket),
            );
        }
        if library.handles_mail() || !self.obey(library, host, from, performative, content) {
            let id = reply_with.map_or(Term::Atom(symbol!("mid")), |ticket| ticket.to_term());
            let (from, performative) = (Term::Atom(from.clone()), Term::Atom(performative.clone()));
            let (goal, arguments) =
                ((Trigger::Achieve, PredicateId::MAIL), [from, performative, content.clone(), id]);
            self.post_parts(library, host, goal, &arguments, Annotations::own(), Origin::Own);
        }
    }

    /// Carries out a performative that needs no plan of the prelude's; `false` for any other.
    pub(super) fn obey(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        from: &Symbol,
        performative: &Symbol,
        content: &Term,
    ) -> bool {
        let literals =
            if content.is_list() { None } else { Some(content) }.into_iter().chain(content.items());
        let trigger = match performative.as_str() {
            "achieve" => Trigger::Achieve,
            "signal" => Trigger::BeliefAdded,
            "tell" if content.is_code() => return false,
            "tell" => {
                literals.for_each(|literal| match library.split(literal) {
                    Some((predicate, arguments)) => {
                        self.believe(
                            library,
                            host,
                            predicate,
                            Belief::fact(arguments, Annotations::sent_by(from, literal)),
                        );
                    }
                    None => host.log(
                        Level::Warning,
                        &format!("{from} told `{literal}`, which is not a literal"),
                    ),
                });
                return true;
            }
            "untell" => {
                for literal in literals {
                    self.abolish(
                        library,
                        host,
                        &literal.with_annotations(Term::Nil),
                        Some(&Annotations::sent_by(from, literal)),
                    );
                }
                return true;
            }
            _ => return false,
        };
        literals.for_each(|literal| self.adopt(library, host, trigger, from, literal, Origin::Own));
        true
    }

    fn adopt(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        trigger: Trigger,
        from: &Symbol,
        literal: &Term,
        origin: Origin,
    ) {
        let annotations = Annotations::sent_by(from, literal);
        if let Some(predicate) = library.predicate_of(literal) {
            let arguments = literal.arguments();
            self.post_parts(library, host, (trigger, predicate), arguments, annotations, origin);
        } else if let Some((predicate, arguments)) = library.split(literal) {
            self.post_parts(library, host, (trigger, predicate), &arguments, annotations, origin);
        } else {
            host.log(Level::Warning, &format!("{from} sent `{literal}`, which is not a literal"));
        }
    }
}

/// An answer as its receiver sees it: a literal, or each literal in a list, names its source.
pub(super) fn with_sender(content: &Term, sender: &Symbol) -> Term {
    let mark = |term: &Term| match term.functor() {
        Some(functor) if !functor.as_str().starts_with('{') => {
            term.with_annotations(Annotations::sent_by(sender, term).list())
        }
        _ => term.clone(),
    };
    content.map_leaves(&mark)
}
