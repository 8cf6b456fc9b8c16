//! Taking in messages, outcomes and the host's requests.

use std::collections::VecDeque;

use super::Mind;
use super::beliefs::{Annotations, Belief};
use super::bindings::{Bindings, shift};
use super::host::{Failure, Host, Input, Level, Message};
use super::intention::{Event, Origin};
use super::waiting::Awaited;
use crate::language::Library;
use crate::language::code::{PredicateId, Trigger};
use crate::term::{Symbol, Term, gather, symbol};

/// With more intentions than this ready to run, each has a turn before the next request is taken.
const BUSY_INTENTIONS: usize = 64;

#[derive(Debug, Default)]
pub struct Inputs {
    pub arrived: VecDeque<Input>,
    /// Requests that were passed over, so that outcomes behind them could be taken.
    held: VecDeque<Input>,
    /// How many turns must pass before the next request is taken.
    pub patience: usize,
}

impl Inputs {
    #[inline]
    pub fn len(&self) -> usize {
        self.arrived.len() + self.held.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Input> {
        self.held.iter().chain(&self.arrived)
    }
}

impl Mind {
    fn is_blocked(&self) -> bool {
        self.agenda.is_locked() || self.agenda.is_full()
    }

    /// Whether there is an input that [`Mind::admit`] would come to without anything else happening.
    pub(super) fn can_admit(&self) -> bool {
        !self.inputs.arrived.is_empty() || !(self.inputs.held.is_empty() || self.is_blocked())
    }

    /// Takes inputs in order, up to and including one request. That waits until the events before it
    /// have plans, so a busy agent leaves mail in its inbox and its senders feel it.
    pub(super) fn admit(&mut self, library: &Library, host: &mut dyn Host) {
        // The usual case, which is much the quickest to tell.
        if self.inputs.held.is_empty()
            && self.agenda.is_quiet()
            && !self.agenda.is_full()
            && self.inputs.arrived.len() == 1
            && let Some(input) = self.inputs.arrived.pop_front()
        {
            return self.take_in(library, host, input);
        }
        let blocked = self.is_blocked();
        let mut due = !blocked && (self.inputs.patience == 0 || self.agenda.queued() == (0, 0));
        loop {
            let held = if blocked { None } else { self.inputs.held.front() };
            let is_request = held.or(self.inputs.arrived.front()).is_some_and(Input::is_request);
            let queue =
                if held.is_some() { &mut self.inputs.held } else { &mut self.inputs.arrived };
            let Some(input) = queue.pop_front_if(|_| !is_request || due || blocked) else { return };
            if is_request && blocked {
                self.inputs.held.push_back(input);
                continue;
            }
            self.take_in(library, host, input);
            due &= !is_request;
        }
    }

    #[inline]
    fn take_in(&mut self, library: &Library, host: &mut dyn Host, input: Input) {
        let is_request = input.is_request();
        match &input {
            Input::Message(message) => self.receive(library, host, message),
            _ => self.carry_out(library, host, input),
        }
        if is_request {
            let (events, ready) = self.agenda.queued();
            self.inputs.patience = 2 * (events + if ready > BUSY_INTENTIONS { ready } else { 0 });
        }
    }

    #[inline(never)]
    fn carry_out(&mut self, library: &Library, host: &mut dyn Host, input: Input) {
        let not_a_literal = |term: &Term| {
            Failure::named(symbol!("wrong_arguments"), format!("`{term}` is not a literal"))
        };
        match input {
            Input::Message(message) => self.receive(library, host, &message),
            Input::Percepts(percepts) => self.perceive(library, host, percepts),
            Input::Thresholds(values) => self.set_thresholds(library, host, values),
            Input::Outcome { ticket, outcome, committed } => {
                self.waiter(ticket)
                    .filter(|_| committed)
                    .into_iter()
                    .for_each(|intention| intention.commit());
                self.wake(ticket, *outcome);
            }
            Input::Goal(goal, token) => match Belief::of(library, &goal) {
                Some((predicate, content)) => {
                    self.post(
                        library,
                        host,
                        Event { trigger: Trigger::Achieve, predicate, content },
                        Origin::Host(token),
                    );
                }
                None => host.answer(token, Err(not_a_literal(&goal))),
            },
            Input::Believe(literal, token) => {
                let (earlier, _) = self.agenda.queued();
                let added = Belief::of(library, &literal)
                    .map(|(predicate, fact)| self.believe(library, host, predicate, fact));
                self.agenda.mark_reactions(earlier);
                host.answer(
                    token,
                    added.map(|()| literal.clone()).ok_or_else(|| not_a_literal(&literal)),
                );
            }
            Input::Forget(pattern, token) => {
                let (earlier, _) = self.agenda.queued();
                let count = self.abolish(library, host, &pattern, None);
                self.agenda.mark_reactions(earlier);
                host.answer(token, Ok(count.into()));
            }
        }
    }

    fn receive(&mut self, library: &Library, host: &mut dyn Host, message: &Message) {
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

    /// Adds a belief at the front, with an event if anything about it is new.
    pub(super) fn believe(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        predicate: PredicateId,
        fact: Belief,
    ) {
        let arguments = gather(fact.arguments.iter().cloned());
        if let Some(annotations) = self.beliefs.add(predicate, fact, true) {
            let event = (Trigger::BeliefAdded, predicate);
            self.post_parts(library, host, event, &arguments, annotations, Origin::Own);
        }
    }

    /// Takes annotations off the fact with these arguments, with an event if it had them.
    pub(super) fn disbelieve(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        predicate: PredicateId,
        content: Belief,
    ) -> bool {
        let Some(rank) = self.beliefs.position(predicate, &content.arguments) else { return false };
        let known = self.beliefs.table(predicate).and_then(|table| table.get(rank));
        if known.is_none_or(|known| content.annotations.without(&known.annotations).is_some()) {
            return false;
        }
        self.beliefs.remove(predicate, rank, &content.annotations);
        self.post(
            library,
            host,
            Event { trigger: Trigger::BeliefRemoved, predicate, content },
            Origin::Own,
        );
        true
    }

    /// Removes the facts that match a pattern that stands alone, or takes `only` these annotations
    /// off them. Gives how many there were.
    pub(super) fn abolish(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        pattern: &Term,
        only: Option<&Annotations>,
    ) -> usize {
        let mut bindings = Bindings::default();
        bindings.reserve(pattern.ceiling());
        let content = |fact: &Belief| {
            let arguments = gather(fact.arguments.iter().cloned());
            Belief::fact(arguments, only.unwrap_or(&fact.annotations).clone())
        };
        let doomed: Vec<_> = match library.split(pattern) {
            Some((predicate, arguments)) => {
                let wanted = pattern.annotations();
                bindings.push_all(&arguments);
                let matches = |fact: &&Belief| {
                    let mark = bindings.mark();
                    let found = fact.unify(&mut bindings, pattern.ceiling()).is_some_and(|base| {
                        wanted.is_nil()
                            || bindings
                                .unify_annotations(wanted, &shift(&fact.annotations.list(), base))
                    });
                    bindings.rewind(mark);
                    found && !fact.is_rule
                };
                let facts = self.beliefs.candidates(predicate, &arguments).filter(matches);
                facts.map(|fact| (predicate, content(fact))).collect()
            }
            None => (self.beliefs.iter())
                .filter(|(predicate, fact)| {
                    !fact.is_rule
                        && bindings.matches_alone(pattern, &fact.literal(library, *predicate))
                })
                .map(|(predicate, fact)| (predicate, content(fact)))
                .collect(),
        };
        doomed
            .into_iter()
            .map(|(predicate, fact)| usize::from(self.disbelieve(library, host, predicate, fact)))
            .sum()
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
    if content.is_list() {
        Term::list(content.items().map(mark).collect::<Vec<_>>())
    } else {
        mark(content)
    }
}
