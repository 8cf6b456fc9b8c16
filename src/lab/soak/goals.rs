//! The goals that a soak posts to a deployment's agents.

use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::language::Predicate;
use crate::language::code::{Op, Subject, Trigger};
use crate::learning::Random;
use crate::{Error, Group, Program, Term};

/// Of a large group only the first few are clients' targets, since each keeps a journal.
const TARGETS_IN_GROUP: usize = 3;
/// A made-up argument that is a number is at most this.
const LARGEST_NUMBER: i32 = 5;
/// A goal that no program has a plan for. It fails at once, but takes the whole way in and out.
pub const IDLE_GOAL: &str = "soak_idle";

/// One agent, and what it can be asked to do.
pub struct Target {
    pub agent: String,
    goals: Vec<Term>,
    /// What the variables of its goals are replaced with, unless the user wrote them.
    constants: Option<Vec<Term>>,
}

pub struct Goals(Vec<Target>);

impl Goals {
    /// Each named goal goes to the agents that have a plan for it. With none named, each agent
    /// for which `invent` holds gets its program's entry points.
    pub fn choose(
        groups: &[Group],
        named: &[Term],
        invent: impl Fn(&str) -> bool,
    ) -> Result<Self, Error> {
        let is_orphan = |goal: &&Term| !groups.iter().any(|group| has_plan(&group.program, goal));
        if let Some(goal) = named.iter().find(is_orphan) {
            return Err(Error::Refused(format!("no agent has a plan for `{goal}`")));
        }
        let targets = groups.iter().flat_map(|group| {
            group.names().into_iter().take(TARGETS_IN_GROUP).map(|agent| {
                let invent = named.is_empty() && invent(agent.as_str());
                let own = named.iter().filter(|goal| has_plan(&group.program, goal)).cloned();
                Target {
                    agent: agent.to_string(),
                    goals: if invent { entry_points(&group.program) } else { own.collect() },
                    constants: invent.then(|| constants(&group.program)),
                }
            })
        });
        Ok(Self(targets.collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|target| target.goals.is_empty())
    }

    pub fn agents(&self) -> Vec<String> {
        self.0.iter().map(|target| target.agent.clone()).collect()
    }

    /// A deployment has at least one agent.
    pub fn target(&self, random: &mut Random) -> &Target {
        &self.0[random.random_range(0..self.0.len())]
    }
}

impl Target {
    pub fn goal(&self, random: &mut Random) -> Term {
        let Some(goal) = self.goals.choose(random) else { return Term::atom(IDLE_GOAL) };
        let Some(constants) = &self.constants else { return goal.clone() };
        // Some are left unbound, as a result has to be.
        goal.substitute(0, &mut |variable| match (
            random.random_range(0..5),
            constants.choose(random),
        ) {
            (0, _) => Term::Variable(variable),
            (1 | 2, Some(constant)) => constant.clone(),
            _ => random.random_range(0..=LARGEST_NUMBER).into(),
        })
    }
}

fn has_plan(program: &Program, goal: &Term) -> bool {
    let library = &program.library;
    library.split(goal).is_some_and(|(id, _)| !library.relevant(Trigger::Achieve, id).is_empty())
}

/// The heads of the plans for goals that only someone outside would post; or, if there are no such
/// goals, for any but the initial ones, which are standing work.
fn entry_points(program: &Program) -> Vec<Term> {
    let library = &program.library;
    let plans = || library.plans().map(|(_, clause)| clause).filter(|clause| !clause.hidden);
    let initial: Vec<_> = library.goals.iter().filter_map(Predicate::of).collect();
    let subgoals: Vec<_> = plans()
        .flat_map(|clause| {
            clause.ops.iter().filter_map(|op| match op {
                Op::Post(Trigger::Achieve, Subject::Known { predicate, .. }, _) => {
                    Some(*predicate).filter(|&it| Some(it) != clause.predicate)
                }
                _ => None,
            })
        })
        .collect();
    let heads =
        plans().filter(|it| it.plan.trigger == Some(Trigger::Achieve)).filter_map(|clause| {
            let id = clause.predicate.filter(|&id| !initial.contains(library.predicate(id)))?;
            let head = clause.term.arguments().get(1)?.arguments().first()?;
            Some((subgoals.contains(&id), head.with_annotations(Term::Nil)))
        });
    let (inner, outer): (Vec<_>, Vec<_>) = heads.partition(|(is_subgoal, _)| *is_subgoal);
    if outer.is_empty() { inner } else { outer }.into_iter().map(|(_, head)| head).collect()
}

/// The things that a program's initial beliefs speak of.
fn constants(program: &Program) -> Vec<Term> {
    let facts = program.library.beliefs.iter().filter(|belief| belief.clause.is_none());
    facts.flat_map(|belief| belief.literal.arguments().iter().cloned()).collect()
}
