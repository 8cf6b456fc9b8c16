//! An agent's beliefs about its thresholds. The learner owns the values.

use crate::agent::beliefs::{Annotations, Belief};
use crate::agent::interface::{Host, Input};
use crate::agent::state::MentalState;
use crate::language::Library;
use crate::term::{Symbol, Term, Variable, symbol};

impl MentalState {
    /// Believes the values that the learner has sent, or the initial ones if it is late.
    pub fn start_thresholds(&mut self, library: &Library, host: &mut dyn Host) {
        let declared = library.declarations.thresholds.iter();
        let mut values = declared.map(|(name, it)| (name.clone(), it.initial)).collect();
        self.inputs.arrived.retain_mut(|input| {
            let Input::Thresholds(sent) = input else { return true };
            values = std::mem::take(sent);
            false
        });
        self.set_thresholds(library, host, values);
    }

    /// They are percepts, since they come from outside the program and are not stored as beliefs.
    pub fn set_thresholds(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        values: Vec<(Symbol, f64)>,
    ) {
        for (name, value) in values {
            let belief =
                |value| Term::structure(symbol!("threshold"), [Term::Atom(name.clone()), value]);
            let Some((predicate, arguments)) = library.split(&belief(value.into())) else {
                continue;
            };
            if self.beliefs.position(predicate, &arguments).is_none() {
                self.abolish(library, host, &belief(Term::Variable(Variable::unnamed(0))), None);
                let fact = Belief::fact(arguments, Annotations::percept());
                self.believe(library, host, predicate, fact);
            }
        }
    }
}
