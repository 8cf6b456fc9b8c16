//! Which agents provide a service, and which have subscribed to it.

use std::collections::{BTreeMap, HashMap};

use super::Inbox;
use crate::agent::Listing;
use crate::term::{Symbol, Term, symbol};

/// The agents are in their order of creation.
#[derive(Default)]
struct Service {
    providers: BTreeMap<u64, Symbol>,
    subscribers: BTreeMap<u64, Symbol>,
}

impl Service {
    fn is_used(&self) -> bool {
        !(self.providers.is_empty() && self.subscribers.is_empty())
    }
}

#[derive(Default)]
pub struct Services(HashMap<String, Service>);

impl Services {
    /// Gives the providers if it is a search, and what subscribers are to be told.
    pub fn apply(
        &mut self,
        agent: &Inbox,
        listing: Listing,
        name: String,
    ) -> (Term, Vec<(Symbol, Term)>) {
        let service = self.0.entry(name.clone()).or_default();
        let provider = |agent: &Symbol| {
            Term::structure(symbol!("provider"), [Term::Atom(agent.clone()), name.clone().into()])
        };
        let (mut found, mut notices) = (Term::Nil, Vec::new());
        match listing {
            Listing::Search => {
                found = Term::list(service.providers.values().cloned().map(Term::Atom))
            }
            Listing::Deregister => drop(service.providers.remove(&agent.number)),
            Listing::Register => {
                service.providers.insert(agent.number, agent.name.clone());
                let subscribers = service.subscribers.values();
                notices.extend(subscribers.map(|to| (to.clone(), provider(&agent.name))));
            }
            Listing::Subscribe => {
                service.subscribers.insert(agent.number, agent.name.clone());
                let providers = Term::list(service.providers.values().map(provider));
                notices.push((agent.name.clone(), providers));
            }
        }
        if !service.is_used() {
            self.0.remove(&name);
        }
        (found, notices)
    }

    pub fn remove(&mut self, agent: &Inbox) {
        self.0.retain(|_, service| {
            service.providers.remove(&agent.number);
            service.subscribers.remove(&agent.number);
            service.is_used()
        });
    }
}
