//! A group: the agents that run one program, and their names.

use std::sync::Arc;

use crate::agent::Program;
use crate::language::Diagnostic;
use crate::term::Symbol;

/// A group larger than this is labelled in metrics by its kind, and not agent by agent.
const LARGE_GROUP: usize = 20;

/// Agents that run one program.
#[derive(Clone, Debug)]
pub struct Group {
    pub(crate) name: String,
    pub(crate) program: Program,
    count: Option<usize>,
    pub(crate) shares_learner: bool,
    pub(crate) unloaded: bool,
}

impl Group {
    /// One agent with this name.
    pub fn new(name: impl Into<String>, program: &Program) -> Self {
        Self {
            name: name.into(),
            program: program.clone(),
            count: None,
            shares_learner: false,
            unloaded: false,
        }
    }

    /// So many agents, with the numbers from 1 after the name.
    pub fn count(self, count: usize) -> Self {
        Self { count: Some(count), ..self }
    }

    /// Has them all teach one learner, and choose by what it learns.
    pub fn share_learner(self) -> Self {
        Self { shares_learner: true, ..self }
    }

    /// Starts none of them: each waits for [`World::load_agent`](crate::World::load_agent).
    pub fn unloaded(self) -> Self {
        Self { unloaded: true, ..self }
    }

    /// All about it that a reload cannot change.
    pub(crate) fn membership(&self) -> (&str, Option<usize>, bool) {
        (&self.name, self.count, self.shares_learner)
    }

    pub(crate) fn includes(&self, agent: &str) -> bool {
        agent.strip_prefix(&self.name).is_some_and(|suffix| match self.count {
            Some(count) => suffix
                .parse::<usize>()
                .is_ok_and(|number| (1..=count).contains(&number) && number.to_string() == suffix),
            None => suffix.is_empty(),
        })
    }

    /// The same agents with another program.
    pub(crate) fn running(&self, program: &Program) -> Self {
        Self { program: program.clone(), ..self.clone() }
    }

    /// The likely mistakes in their program.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.program.warnings()
    }

    pub(crate) fn names(&self) -> Vec<Symbol> {
        Self::names_for(&self.name, self.count).into_iter().map(Symbol::from).collect()
    }

    pub(crate) fn names_for(name: &str, count: Option<usize>) -> Vec<String> {
        let numbered = |count| (1..=count).map(|number| format!("{name}{number}")).collect();
        count.map_or_else(|| vec![name.to_owned()], numbered)
    }

    pub(crate) fn labels_each(&self) -> bool {
        self.count.is_none_or(|count| count <= LARGE_GROUP && !self.shares_learner)
    }
}

/// What the running agents of one group have in common.
pub struct AgentKind {
    pub name: Symbol,
    pub program: Program,
    pub learns: bool,
    pub shares_learner: bool,
    /// Whether their state goes to the store, if there is one.
    pub stored: bool,
}

impl AgentKind {
    pub fn of(group: &Group, stored: bool) -> Arc<Self> {
        let (name, program) = (group.name.as_str().into(), group.program.clone());
        let (learns, shares_learner) = (program.learns(), group.shares_learner);
        Arc::new(Self { name, program, learns, shares_learner, stored })
    }

    pub fn learner_of<'a>(&'a self, agent: &'a Symbol) -> &'a Symbol {
        if self.shares_learner { &self.name } else { agent }
    }
}
