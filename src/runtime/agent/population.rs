//! Creating agents and ending them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use super::{AgentState, System};
use crate::agent::{Agent, Program};
use crate::language::{MAX_AGENTS, Source};
use crate::learning::stable_hash;
use crate::runtime::Error;
use crate::runtime::loading::{AgentKind, Group};
use crate::runtime::messages::{Command, Inbox, Message};
use crate::runtime::telemetry::GroupMeters;
use crate::term::{Symbol, Term, symbol};

#[derive(Default)]
pub struct Population {
    /// The groups that the runtime was built with, by name.
    groups: Mutex<HashMap<String, (Group, Template)>>,
    /// By file, so that agents created from one file share its code.
    programs: Mutex<HashMap<String, Program>>,
    generated_names: AtomicU64,
}

/// What it takes to start one agent of a group.
#[derive(Clone)]
struct Template {
    kind: Arc<AgentKind>,
    /// The series of a group that is labelled as a whole.
    meters: Option<Arc<GroupMeters>>,
}

impl Population {
    /// Gives a group another program. Its running agents, whose names this gives, have yet to be told.
    pub fn reload(&self, name: &str, program: &Program) -> Option<(Vec<Symbol>, Arc<AgentKind>)> {
        let mut groups = self.groups.lock();
        let (group, template) = groups.get_mut(name)?;
        template.kind = AgentKind::of(&group.running(program), true);
        self.programs.lock().clear();
        Some((group.names(), template.kind.clone()))
    }
}

impl System {
    fn meters(&self, label: &str) -> Option<Arc<GroupMeters>> {
        self.telemetry.metrics.as_ref().map(|metrics| metrics.for_agents(label))
    }

    /// Gives the agents of a group their inboxes and their stored state. They run once they are
    /// [`AgentState::start`]ed.
    #[expect(clippy::vec_box, reason = "each goes on to its actor in its box")]
    pub fn add_group(self: &Arc<Self>, group: Group) -> Result<Vec<Box<AgentState>>, Error> {
        let mut names = if group.unloaded { Vec::new() } else { group.names() };
        names.retain(|name| self.directory.remote.as_ref().is_none_or(|it| it.is_here(name)));
        let meters = if group.labels_each() { None } else { self.meters(&group.name) };
        let template = Template { kind: AgentKind::of(&group, true), meters };
        self.population.groups.lock().insert(group.name.clone(), (group, template.clone()));
        // A learner reads its own state, but by then it is too late to refuse to start.
        let kind = &template.kind;
        if let Some(writer) = self.storage.writer.as_ref().filter(|_| kind.learns) {
            for name in names.iter().take(if kind.shares_learner { 1 } else { names.len() }) {
                writer.store().learning(kind.learner_of(name).as_str(), self.learning.policy)?;
            }
        }
        // Each message carries its sender's name, and an interned one is copied without counting.
        names.iter().map(|name| self.add_agent(&template, Symbol::intern(name.as_str()))).collect()
    }

    /// As [`System::add_group`], for one agent of a group that is there already.
    pub fn add_member(self: &Arc<Self>, name: &str) -> Result<Box<AgentState>, Error> {
        let groups = self.population.groups.lock();
        let template = groups.values().find(|(it, _)| it.includes(name)).map(|(_, it)| it.clone());
        drop(groups);
        self.add_agent(&template.ok_or_else(|| Error::NoSuchAgent(name.to_owned()))?, name.into())
    }

    fn add_agent(
        self: &Arc<Self>,
        Template { kind, meters }: &Template,
        name: Symbol,
    ) -> Result<Box<AgentState>, Error> {
        let meters = meters.clone().or_else(|| self.meters(name.as_str()));
        let inbox = self.directory.register(name.clone(), &self.executor.activity)?;
        let seed = self.executor.seed_for(name.as_str());
        let mut agent = Agent::new(name, &kind.program, seed);
        if let Some(remote) = &self.directory.remote {
            agent.number_waits_from(stable_hash(&remote.fence().to_string()) as u32);
        }
        let mut state = AgentState::new(agent, self.clone(), kind.clone(), inbox, meters);
        state.restore().inspect_err(|_| _ = self.directory.unregister(&state.host.inbox))?;
        Ok(state)
    }

    /// `.create_agent`, by an agent that runs `creator`.
    pub(super) fn create_from_file(
        self: &Arc<Self>,
        name: Option<Symbol>,
        file: Option<Symbol>,
        creator: &Program,
    ) -> Result<Term, String> {
        let source =
            file.map_or(Ok(Source::new("agent", "")), |file| creator.find(file.as_str()))?;
        let kind = std::path::Path::new(&source.name).file_stem().unwrap_or_default();
        let kind = kind.to_string_lossy().into_owned();
        let (key, Population { programs, generated_names, .. }) =
            (creator.files.identity(&source), &self.population);
        let known = programs.lock().get(&key).cloned();
        let program = known.map_or_else(|| Program::compile(source, creator.files.clone()), Ok);
        let program = program.map_err(|errors| errors.to_string())?;
        programs.lock().insert(key, program.clone());
        let name = name.unwrap_or_else(|| {
            let next = || format!("{kind}_{}", generated_names.fetch_add(1, Relaxed) + 1);
            let mut names = std::iter::repeat_with(next).map(Symbol::from);
            names.find(|name| self.directory.get(name).is_none()).unwrap_or(symbol!("agent"))
        });
        self.create(name, &kind, &program)
    }

    /// Starts an agent that another has asked for, and gives its name. It is not stored, and metrics
    /// label it by its kind, since there may be any number of names.
    pub(super) fn create(
        self: &Arc<Self>,
        name: Symbol,
        kind: &str,
        program: &Program,
    ) -> Result<Term, String> {
        if self.directory.len() >= MAX_AGENTS {
            return Err(format!("there are already {MAX_AGENTS} agents"));
        }
        let meters = self.meters(kind);
        let template = Template { kind: AgentKind::of(&Group::new(kind, program), false), meters };
        self.add_agent(&template, name.clone()).map_err(|error| error.to_string())?.start();
        Ok(Term::Atom(name))
    }

    /// Ends an agent now, or warns it and ends it after a delay.
    pub(super) fn kill(self: &Arc<Self>, name: &Symbol, after: Duration) -> Result<(), String> {
        let inbox = self.directory.get(name).ok_or_else(|| Error::NoSuchAgent(name.to_string()));
        let inbox = inbox.map_err(|error| error.to_string())?;
        if after.is_zero() {
            self.remove(&inbox);
        } else {
            self.after_warning(std::slice::from_ref(name), after, move |it| it.remove(&inbox));
        }
        Ok(())
    }

    fn remove(&self, inbox: &Inbox) {
        if self.directory.unregister(inbox) {
            self.learners.remove(&inbox.name);
            inbox.notify(Message::Command(Command::Kill, None));
        }
    }

    /// Signals `jag_shutting_down(Milliseconds)` to these agents, and ends them after that time.
    pub(super) fn after_warning(
        self: &Arc<Self>,
        names: &[Symbol],
        after: Duration,
        end: impl FnOnce(&Self) + 'static,
    ) {
        let warning =
            Term::structure(symbol!("jag_shutting_down"), [(after.as_millis() as f64).into()]);
        for name in names {
            self.directory.tell(name, symbol!("self"), symbol!("signal"), warning.clone());
        }
        let system = self.clone();
        system.executor.activity.begin();
        actix::spawn(async move {
            tokio::time::sleep(after).await;
            end(&system);
            system.executor.activity.end();
        });
    }
}
