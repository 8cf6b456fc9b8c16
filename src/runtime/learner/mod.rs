//! The learner actors: one for each agent that learns, or for a group that shares one.

mod actor;
mod link;

use std::sync::Arc;

use actix::{Actor, Addr};
use dashmap::DashMap;
use tokio::sync::Semaphore;

use self::actor::{LearnerActor, LearnerMessage};
pub use self::actor::{Origin, Setup};
pub use self::link::LearnerLink;
use crate::runtime::messages::{FULL_INBOX, all_done};
use crate::term::Symbol;

#[derive(Clone)]
pub struct Address {
    actor: Addr<LearnerActor>,
    /// One permit for each query that may wait for the learner.
    queries: Arc<Semaphore>,
}

/// By the name of the agent, or of the group.
#[derive(Default)]
pub struct Learners(DashMap<Symbol, Address>);

impl Learners {
    /// Finds a learner, or starts it on the current thread.
    pub fn get_or_start(&self, name: &Symbol, setup: impl FnOnce() -> Setup) -> Address {
        let start = || Address {
            actor: LearnerActor::new(setup()).start(),
            queries: Arc::new(Semaphore::new(FULL_INBOX)),
        };
        self.0.entry(name.clone()).or_insert_with(start).clone()
    }

    /// In order, as the map's own would differ between two runs with one seed.
    pub fn names(&self) -> Vec<Symbol> {
        let mut names: Vec<_> = self.0.iter().map(|it| it.key().clone()).collect();
        names.sort_unstable_by(|one, other| one.as_str().cmp(other.as_str()));
        names
    }

    /// Waits until these learners have handed what they know to the store.
    pub async fn save(&self, names: &[Symbol]) {
        all_done(|done| {
            for address in names.iter().filter_map(|name| self.0.get(name)) {
                address.actor.do_send(LearnerMessage::Save(done.clone()));
            }
        })
        .await;
    }

    /// A learner stops when no agent has its address any more.
    pub fn remove(&self, name: &Symbol) {
        self.0.remove(name);
    }

    pub fn clear(&self) {
        self.0.clear();
    }
}
