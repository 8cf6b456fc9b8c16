//! Where each agent is, by its name.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use dashmap::{DashMap, Entry};
use parking_lot::Mutex;
use prometheus::IntCounter;
use rustc_hash::FxBuildHasher;
use tokio::sync::mpsc;

use super::services::Services;
use super::{Command, Inbox, Message, Remote, all_done};
use crate::agent::{self, Congestion, Input, Listing, Undelivered};
use crate::runtime::Error;
use crate::runtime::executor::Activity;
use crate::term::{Symbol, Term, symbol};

#[derive(Default)]
pub struct Directory {
    /// Set if these agents are only a part of a cluster's.
    pub remote: Option<Arc<dyn Remote>>,
    /// Set if the agents here only stand in for those of another process. It gets their messages.
    pub relay: OnceLock<mpsc::UnboundedSender<(Symbol, Message)>>,
    inboxes: DashMap<Symbol, Arc<Inbox>, FxBuildHasher>,
    created: AtomicU64,
    /// Kept until an agent comes or goes.
    everyone: Mutex<Option<Arc<Names>>>,
    services: Mutex<Services>,
    refusals: Option<IntCounter>,
}

/// The names of all agents on any node, in the order of their creation.
pub struct Names {
    pub names: Vec<Symbol>,
    list: OnceLock<Term>,
}

impl Names {
    /// As a term, which `.broadcast` needs each time.
    pub fn list(&self) -> Term {
        self.list.get_or_init(|| Term::list(self.names.iter().cloned().map(Term::Atom))).clone()
    }
}

impl Directory {
    /// `refusals` counts the messages that find an inbox full.
    pub fn new(remote: Option<Arc<dyn Remote>>, refusals: Option<IntCounter>) -> Self {
        Self { remote, refusals, ..Self::default() }
    }

    pub fn register(&self, name: Symbol, activity: &Arc<Activity>) -> Result<Arc<Inbox>, Error> {
        let Entry::Vacant(entry) = self.inboxes.entry(name.clone()) else {
            return Err(Error::DuplicateAgent(name.to_string()));
        };
        let inbox = Inbox::new(name, self.created.fetch_add(1, Relaxed), activity.clone());
        entry.insert(inbox.clone());
        self.everyone.lock().take();
        Ok(inbox)
    }

    /// Takes an agent out, unless its name has passed to another. Says whether it did.
    pub fn unregister(&self, agent: &Inbox) -> bool {
        let removed = self.inboxes.remove_if(&agent.name, |_, it| it.number == agent.number);
        self.everyone.lock().take();
        self.services.lock().remove(agent);
        removed.is_some()
    }

    pub fn get(&self, name: &Symbol) -> Option<Arc<Inbox>> {
        self.inboxes.get(name).map(|inbox| inbox.clone())
    }

    pub fn len(&self) -> usize {
        self.inboxes.len()
    }

    /// The names of the agents that are here, in the order of their creation.
    pub fn names(&self) -> Vec<Symbol> {
        let mut numbered: Vec<_> =
            self.inboxes.iter().map(|inbox| (inbox.number, inbox.name.clone())).collect();
        numbered.sort_unstable_by_key(|(number, _)| *number);
        numbered.into_iter().map(|(_, name)| name).collect()
    }

    pub fn everyone(&self) -> Arc<Names> {
        let list = || {
            let spread = self.remote.as_ref().and_then(|remote| remote.everyone());
            let names = spread.map_or_else(|| self.names(), <[Symbol]>::to_vec);
            Arc::new(Names { names, list: OnceLock::new() })
        };
        self.everyone.lock().get_or_insert_with(list).clone()
    }

    /// Whether no other node can have taken these agents over.
    pub fn may_act(&self) -> bool {
        self.remote.as_ref().is_none_or(|remote| remote.may_act())
    }

    pub fn send(&self, to: &Symbol, message: Message) -> Result<Congestion, Undelivered> {
        // Sending wakes a task and runs nothing, so the map's guard is safe to hold.
        let sent = match (self.inboxes.get(to), &self.remote, message) {
            (Some(inbox), _, message) => inbox.send(message),
            (None, Some(remote), Message::Input(input)) => remote.send(to, input),
            (None, ..) => Err(Undelivered::NoSuchAgent),
        };
        if let (Err(Undelivered::InboxFull), Some(refusals)) = (sent, &self.refusals) {
            refusals.inc();
        }
        sent
    }

    /// Sends a command to each of these agents, and waits until all have carried it out.
    pub async fn command(&self, names: &[Symbol], command: Command) {
        all_done(|done| {
            for inbox in names.iter().filter_map(|name| self.get(name)) {
                inbox.notify(Message::Command(command.clone(), done.clone()));
            }
        })
        .await;
    }

    /// Sends an agent a message as if from another. It is lost if the inbox is full.
    pub fn tell(&self, to: &Symbol, from: Symbol, performative: Symbol, content: Term) {
        let (reply_with, in_reply_to) = (None, None);
        let message = agent::Message { from, performative, content, reply_with, in_reply_to };
        if self.send(to, Message::Input(Input::Message(message))) == Err(Undelivered::InboxFull) {
            tracing::warn!(agent = %to, "its inbox is full, so it misses a notice");
        }
    }

    /// Carries out a `.df_*` action. A search gives the service's providers.
    pub fn list_service(&self, agent: &Inbox, listing: Listing, service: String) -> Term {
        let (providers, notices) = self.services.lock().apply(agent, listing, service);
        for (to, content) in notices {
            self.tell(&to, symbol!("df"), symbol!("tell"), content);
        }
        providers
    }
}
