//! A compiled program, ready to start any number of agents from.

use std::sync::Arc;

use crate::agent::beliefs::{Belief, Beliefs};
use crate::language::code::Trigger;
use crate::language::{Diagnostic, Files, InitialBelief, Library, Predicate, Source, warnings};
use crate::learning::PlanProfile;
use crate::learning::threshold::Reinforcement;
use crate::term::{Symbol, Term, symbol};

/// A checked and compiled AgentSpeak program. Clones are cheap, and all agents of a kind share one.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) library: Arc<Library>,
    pub(super) beliefs: Beliefs,
    pub(super) source: Arc<Source>,
    /// Where `.include` and `.create_agent` look.
    pub(crate) files: Arc<dyn Files>,
}

/// A plan whose label has the annotation `test`.
pub(crate) struct TestPlan {
    pub goal: Term,
    /// A goal that puts this plan before others for the same goal, if there are any.
    pub preparation: Option<Term>,
}

impl Program {
    /// Its likely mistakes: a goal with no plan, a wrong arity, a misspelt annotation, and so on.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        warnings(self.source.clone(), &*self.files, &self.library)
    }

    /// Whether any of its plans is marked `learn`, or it declares a threshold.
    pub fn learns(&self) -> bool {
        self.profiles().next().is_some() || !self.library.declarations.thresholds.is_empty()
    }

    /// Holds a threshold at a value within its bounds, whatever rewards it is given.
    pub fn hold_threshold(&mut self, name: &str, value: f64) -> Result<(), String> {
        let declarations = Arc::make_mut(&mut Arc::make_mut(&mut self.library).declarations);
        let declared = declarations.thresholds.get_mut(&Symbol::new(name));
        let declared = declared.ok_or(format!("the program declares no threshold `{name}`"))?;
        let (low, high) = (declared.low, declared.high);
        if !(low..=high).contains(&value) {
            return Err(format!("{value} is out of range: the program allows {low} to {high}"));
        }
        (declared.initial, declared.rule) = (value, Reinforcement::Paper { step: 0.0 });
        Ok(())
    }

    /// Its text and what it includes, with nothing that depends on where the files are.
    #[cfg(feature = "cli")]
    pub(crate) fn contents(&self) -> Vec<Term> {
        let plans = self.library.plans().flat_map(|(_, it)| it.term.arguments().iter().skip(1));
        let beliefs = self.library.beliefs.iter().map(|belief| &belief.literal);
        let parts = plans.chain(beliefs).chain(self.library.goals.iter()).cloned();
        parts.chain([self.source.text.replace('\r', "").into()]).collect()
    }

    /// Whether any of its plans asks its environment for an action of this name.
    pub fn calls(&self, action: &str) -> bool {
        let mut sites = self.library.plans().flat_map(|(_, clause)| &clause.sites);
        sites.any(|site| {
            site.error == symbol!("action_failed")
                && site.code.functor().is_some_and(|name| name.as_str() == action)
        })
    }

    /// Its `learn` plans.
    pub(crate) fn profiles(&self) -> impl Iterator<Item = &PlanProfile> {
        self.library.plans().filter_map(|(_, clause)| clause.plan.profile.as_deref())
    }

    /// The same program with more initial beliefs after its own, and more goals before its own.
    pub(crate) fn starting_with(&self, beliefs: &[Term], goals: &[Term]) -> Self {
        let mut program = self.clone();
        for predicate in beliefs.iter().chain(goals).filter_map(Predicate::of) {
            Arc::make_mut(&mut program.library).declare(predicate);
        }
        for literal in beliefs {
            let library = Arc::make_mut(&mut program.library);
            let initial = InitialBelief { literal: literal.clone(), clause: None, is_rule: false };
            Arc::make_mut(&mut library.beliefs).push(initial);
            if let Some((predicate, fact)) = Belief::of(library, literal) {
                program.beliefs.add(predicate, fact, false);
            }
        }
        if !beliefs.is_empty() || !goals.is_empty() {
            let library = Arc::make_mut(&mut program.library);
            library.goals = Arc::new([goals, &library.goals].concat());
            library.seal();
        }
        program
    }

    /// A file that a running agent names. Its plans may have come from others, so it must be a program.
    pub(crate) fn find(&self, path: &str) -> Result<Arc<Source>, String> {
        let is_program = path.to_ascii_lowercase().ends_with(".asl");
        let found = is_program.then(|| self.files.include(path, &self.source));
        let found = found.unwrap_or(Err("it is not a .asl file".into()));
        found.map_err(|why| format!("cannot read `{path}`: {why}"))
    }

    pub(crate) fn tests(&self) -> Vec<TestPlan> {
        let tests = self.library.plans().filter_map(|(id, clause)| {
            let [label, trigger, ..] = clause.term.arguments() else { return None };
            let is_test = label.annotations().items().any(|it| it.as_atom() == Some("test"));
            let is_alone = |goal| self.library.relevant(Trigger::Achieve, goal).len() == 1;
            let preparation = (!clause.predicate.is_some_and(is_alone))
                .then(|| Term::structure(symbol!("{put first}"), [(id.0 as usize).into()]));
            (is_test && clause.plan.trigger == Some(Trigger::Achieve))
                .then(|| TestPlan { goal: trigger.arguments()[0].clone(), preparation })
        });
        tests.collect()
    }
}
