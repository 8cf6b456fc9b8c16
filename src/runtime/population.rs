//! Agents that come and go while the system runs, and the directory of their services.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use super::mailbox::{Letter, Mailbox};
use super::system::System;
use crate::agent::{Input, Listing, Message, Program, Undelivered};
use crate::language::{MAX_AGENTS, Source};
use crate::term::{Symbol, Term, symbol};

/// Agents by their order of creation.
type Roll = BTreeMap<u64, Symbol>;

#[derive(Default)]
struct Service {
    providers: Roll,
    subscribers: Roll,
}

#[derive(Default)]
pub(super) struct Population {
    services: Mutex<HashMap<String, Service>>,
    /// By file, so that agents created from one file share its code.
    programs: Mutex<HashMap<String, Program>>,
    names_made_up: AtomicU64,
    /// Kept until an agent comes or goes.
    roll_call: Mutex<Option<Arc<RollCall>>>,
}

/// The names of all agents on any node, in the order of their creation.
pub(crate) struct RollCall {
    pub names: Vec<Symbol>,
    list: OnceLock<Term>,
}

impl RollCall {
    /// As `.broadcast` needs them each time.
    pub fn list(&self) -> Term {
        self.list.get_or_init(|| Term::list(self.names.iter().cloned().map(Term::Atom))).clone()
    }
}

impl Population {
    /// Has `.create_agent` compile each file afresh.
    pub fn forget_programs(&self) {
        self.programs.lock().clear();
    }
}

impl System {
    pub fn roll_call(&self) -> Arc<RollCall> {
        let call = || {
            let spread = self.options.remote.as_ref().and_then(|remote| remote.everyone());
            let names = spread.map_or_else(|| self.names(), <[Symbol]>::to_vec);
            Arc::new(RollCall { names, list: OnceLock::new() })
        };
        self.population.roll_call.lock().get_or_insert_with(call).clone()
    }

    /// To be called after each change to the directory.
    pub fn forget_roll_call(&self) {
        self.population.roll_call.lock().take();
    }

    /// Takes an agent out of the directory, unless its name has passed to another. Says whether it did.
    pub fn strike_off(&self, agent: &Mailbox) -> bool {
        let struck = self.directory.remove_if(&agent.name, |_, it| it.number == agent.number);
        self.forget_roll_call();
        struck.is_some()
    }

    /// `.create_agent`, by an agent that runs `creator`.
    pub fn create_from_file(
        self: &Arc<Self>,
        name: Option<Symbol>,
        file: Option<Symbol>,
        creator: &Program,
    ) -> Result<Term, String> {
        let source =
            file.map_or(Ok(Source::new("agent", "")), |file| creator.find(file.as_str()))?;
        let kind = std::path::Path::new(&source.name).file_stem().unwrap_or_default();
        let kind = kind.to_string_lossy().into_owned();
        let key = creator.files.identity(&source);
        let known = self.population.programs.lock().get(&key).cloned();
        let program = known.map_or_else(|| Program::compile(source, creator.files.clone()), Ok);
        let program = program.map_err(|errors| errors.to_string())?;
        self.population.programs.lock().insert(key, program.clone());
        let name = name.unwrap_or_else(|| {
            let next =
                || format!("{kind}_{}", self.population.names_made_up.fetch_add(1, Relaxed) + 1);
            let mut names = std::iter::repeat_with(next).map(Symbol::from);
            names.find(|name| !self.directory.contains_key(name)).unwrap_or(symbol!("agent"))
        });
        self.launch(name, &kind, &program)
    }

    /// Starts an agent, and gives its name.
    pub fn launch(
        self: &Arc<Self>,
        name: Symbol,
        kind: &str,
        program: &Program,
    ) -> Result<Term, String> {
        if self.directory.len() >= MAX_AGENTS {
            return Err(format!("there are already {MAX_AGENTS} agents"));
        }
        self.enrol_newcomer(name.clone(), kind, program)
            .map_err(|error| error.to_string())?
            .start();
        Ok(Term::Atom(name))
    }

    /// Ends an agent now, or warns it and ends it after a delay.
    pub fn kill(self: &Arc<Self>, name: &Symbol, after: Duration) -> Result<(), String> {
        let mailbox = self.directory.get(name).map(|mailbox| mailbox.clone());
        let mailbox = mailbox.ok_or_else(|| format!("there is no agent called `{name}`"))?;
        if after.is_zero() {
            self.remove(&mailbox);
            return Ok(());
        }
        self.warn_of_end(name, after);
        let system = self.clone();
        system.activity.begin();
        actix::spawn(async move {
            tokio::time::sleep(after).await;
            system.remove(&mailbox);
            system.activity.end();
        });
        Ok(())
    }

    fn remove(&self, mailbox: &Mailbox) {
        if !self.strike_off(mailbox) {
            return;
        }
        self.learners.remove(&mailbox.name);
        self.population.services.lock().retain(|_, service| {
            service.providers.remove(&mailbox.number);
            service.subscribers.remove(&mailbox.number);
            service.is_used()
        });
        mailbox.visit(|resident| {
            resident.interrupt();
            resident.killed = true;
        });
    }

    /// Signals `jag_shutting_down(Milliseconds)`. An agent with a full inbox ends without the warning.
    pub fn warn_of_end(&self, name: &Symbol, after: Duration) {
        let warning =
            Term::structure(symbol!("jag_shutting_down"), [(after.as_millis() as f64).into()]);
        let _ = self.notify(name, symbol!("self"), symbol!("signal"), warning);
    }

    fn notify(
        &self,
        to: &Symbol,
        from: Symbol,
        performative: Symbol,
        content: Term,
    ) -> Result<(), Undelivered> {
        let message = Message { from, performative, content, reply_with: None, in_reply_to: None };
        self.send(to, Letter::Input(Input::Message(message))).map(drop)
    }

    /// The `.df_*` actions. Each gives the service's providers, if it is a search.
    pub fn consult(&self, agent: &Mailbox, listing: Listing, name: String) -> Result<Term, String> {
        let mut services = self.population.services.lock();
        let service = services.entry(name.clone()).or_default();
        let provider = |agent: &Symbol| {
            Term::structure(symbol!("provider"), [Term::Atom(agent.clone()), name.clone().into()])
        };
        let (mut found, mut news) = (Term::Nil, Vec::new());
        match listing {
            Listing::Search => {
                found = Term::list(service.providers.values().cloned().map(Term::Atom))
            }
            Listing::Deregister => drop(service.providers.remove(&agent.number)),
            Listing::Register => {
                service.providers.insert(agent.number, agent.name.clone());
                news.extend(
                    service.subscribers.values().map(|to| (to.clone(), provider(&agent.name))),
                );
            }
            Listing::Subscribe => {
                service.subscribers.insert(agent.number, agent.name.clone());
                news.push((
                    agent.name.clone(),
                    Term::list(service.providers.values().map(provider)),
                ));
            }
        }
        if !service.is_used() {
            services.remove(&name);
        }
        drop(services);
        for (to, content) in news {
            if self.notify(&to, symbol!("df"), symbol!("tell"), content)
                == Err(Undelivered::InboxFull)
            {
                tracing::warn!(agent = %to, "its inbox is full, so it misses a provider of {name:?}");
            }
        }
        Ok(found)
    }
}

impl Service {
    fn is_used(&self) -> bool {
        !(self.providers.is_empty() && self.subscribers.is_empty())
    }
}
