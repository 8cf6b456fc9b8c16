//! Changes of belief that come from outside a plan's own statements, with their events.

use super::MentalState;
use crate::agent::beliefs::{Annotations, Belief};
use crate::agent::bindings::{Bindings, shift};
use crate::agent::interface::{Event, Host};
use crate::language::Library;
use crate::language::code::{PredicateId, Trigger};
use crate::term::{Term, collect_arguments};

impl MentalState {
    /// Adds a belief at the front, with an event if anything about it is new.
    pub fn believe(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        predicate: PredicateId,
        fact: Belief,
    ) {
        let arguments = collect_arguments(fact.arguments.iter().cloned());
        if let Some(annotations) = self.beliefs.add(predicate, fact, true) {
            let content = Belief::fact(arguments, annotations);
            self.post(library, host, Event { trigger: Trigger::BeliefAdded, predicate, content });
        }
    }

    /// Takes annotations off the fact with these arguments, with an event if it had them.
    pub fn disbelieve(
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
        self.post(library, host, Event { trigger: Trigger::BeliefRemoved, predicate, content });
        true
    }

    /// Removes the facts that match a pattern that stands alone, or takes `only` these annotations
    /// off them. Gives how many there were.
    pub fn abolish(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        pattern: &Term,
        only: Option<&Annotations>,
    ) -> usize {
        let mut bindings = Bindings::default();
        bindings.reserve(pattern.slot_limit());
        let content = |fact: &Belief| {
            let arguments = collect_arguments(fact.arguments.iter().cloned());
            Belief::fact(arguments, only.unwrap_or(&fact.annotations).clone())
        };
        let matching: Vec<_> = match library.split(pattern) {
            Some((predicate, arguments)) => {
                let wanted = pattern.annotations();
                bindings.push_all(&arguments);
                let matches = |fact: &&Belief| {
                    let mark = bindings.mark();
                    let found =
                        fact.unify(&mut bindings, pattern.slot_limit()).is_some_and(|base| {
                            wanted.is_nil()
                                || bindings.unify_annotations(
                                    wanted,
                                    &shift(&fact.annotations.list(), base),
                                )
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
        matching
            .into_iter()
            .map(|(predicate, fact)| usize::from(self.disbelieve(library, host, predicate, fact)))
            .sum()
    }
}
