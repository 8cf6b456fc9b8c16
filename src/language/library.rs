//! The plan library: compiled clauses, indexed by predicate and kind of event.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::code::{Clause, ClauseId, PredicateId, Trigger};
use super::declarations::Declarations;
use crate::term::{Arguments, Literal, Symbol, Term, symbol};

/// What literals must share for one to be a belief about, or a plan for, the other.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Predicate {
    pub namespace: Option<Symbol>,
    pub negated: bool,
    pub functor: Symbol,
    pub arity: usize,
}

impl Predicate {
    pub fn new(functor: Symbol, arity: usize) -> Self {
        Self { namespace: None, negated: false, functor, arity }
    }

    /// The predicate of a literal whose functor and namespace are known.
    pub fn of(term: &Term) -> Option<Self> {
        match term {
            Term::Atom(name) => Some(Self::new(name.clone(), 0)),
            Term::Structure(literal) if !literal.is_decorated_variable() => Some(Self {
                namespace: literal
                    .namespace
                    .as_ref()
                    .map_or(Some(None), |it| it.to_symbol().map(Some))?,
                negated: literal.negated,
                functor: literal.functor.clone(),
                arity: literal.arguments.len(),
            }),
            _ => None,
        }
    }
}

impl std::fmt::Display for Predicate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.namespace.iter().try_for_each(|namespace| write!(f, "{namespace}::"))?;
        write!(f, "{}{}/{}", if self.negated { "~" } else { "" }, self.functor, self.arity)
    }
}

/// The plans for each kind of event, with `learn` plans first.
type Relevant = [Vec<ClauseId>; Trigger::ALL.len()];

/// A fact or a rule that an agent starts with.
#[derive(Clone, Debug)]
pub struct InitialBelief {
    /// The fact, or the rule's head.
    pub literal: Term,
    /// The code of a rule, or of a fact with variables.
    pub clause: Option<ClauseId>,
    pub is_rule: bool,
}

/// Where a new plan goes among those for its event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    First,
    Last,
}

/// A compiled program. All agents of a kind share one, until one of them edits its own plans.
#[derive(Clone, Debug)]
pub struct Library {
    predicates: IndexMap<Predicate, Relevant, FxBuildHasher>,
    clauses: Vec<Arc<Clause>>,
    /// Places in `clauses` that nothing refers to any more.
    vacant: Vec<ClauseId>,
    /// Every plan in use, in order.
    plans: Vec<ClauseId>,
    pub beliefs: Arc<Vec<InitialBelief>>,
    pub goals: Arc<Vec<Term>>,
    pub declarations: Arc<Declarations>,
    /// Rules that expressions may call, with their arity as functions.
    pub functions: Vec<(String, usize)>,
}

impl Library {
    /// The code by which the engine asks whether the formula in slot 0 holds.
    pub const QUESTION: ClauseId = ClauseId(0);

    pub(super) fn new(functions: Vec<(String, usize)>) -> Self {
        let fixed =
            [Predicate::new(symbol!("{unknown}"), 1), Predicate::new(symbol!("kqml_received"), 4)];
        Self {
            predicates: fixed
                .into_iter()
                .map(|predicate| (predicate, Relevant::default()))
                .collect(),
            clauses: Vec::new(),
            vacant: Vec::new(),
            plans: Vec::new(),
            beliefs: Arc::default(),
            goals: Arc::default(),
            declarations: Arc::default(),
            functions,
        }
    }

    #[inline]
    pub fn clause(&self, id: ClauseId) -> &Clause {
        &self.clauses[id.0 as usize]
    }

    /// Every clause that has been compiled.
    pub fn clauses(&self) -> impl Iterator<Item = &Clause> {
        self.clauses.iter().map(Arc::as_ref)
    }

    #[inline]
    pub fn predicate(&self, id: PredicateId) -> &Predicate {
        self.predicates.get_index(id.0 as usize).expect("a library hands out only its own ids").0
    }

    pub fn predicates(
        &self,
    ) -> impl DoubleEndedIterator<Item = (PredicateId, &Predicate)> + ExactSizeIterator {
        self.predicates.keys().enumerate().map(|(index, it)| (PredicateId(index as u32), it))
    }

    pub fn find(&self, predicate: &Predicate) -> Option<PredicateId> {
        self.predicates.get_index_of(predicate).map(|index| PredicateId(index as u32))
    }

    /// The plans that may handle an event, in the order to try them.
    #[inline]
    pub fn relevant(&self, trigger: Trigger, predicate: PredicateId) -> &[ClauseId] {
        &self.predicates[predicate.0 as usize][trigger as usize]
    }

    /// Whether the program has plans of its own for messages.
    pub fn handles_mail(&self) -> bool {
        let mut plans =
            self.relevant(Trigger::Achieve, PredicateId::MAIL).iter().map(|&id| self.clause(id));
        plans.any(|plan| !plan.hidden && plan.predicate.is_some())
    }

    /// Whether this goal is the engine's own business.
    pub fn is_hidden_goal(&self, predicate: PredicateId) -> bool {
        self.relevant(Trigger::Achieve, predicate).last().is_some_and(|&id| self.clause(id).hidden)
    }

    /// Every plan in use, in order.
    pub fn plans(&self) -> impl Iterator<Item = (ClauseId, &Clause)> {
        self.plans.iter().map(|&id| (id, self.clause(id)))
    }

    /// Splits a literal into its predicate and arguments; `None` if it is not a literal.
    pub fn split(&self, literal: &Term) -> Option<(PredicateId, Arguments)> {
        Some(match self.find(&Predicate::of(literal)?) {
            Some(id) => (id, literal.arguments().iter().cloned().collect()),
            None => {
                (PredicateId::UNKNOWN, [literal.with_annotations(Term::Nil)].into_iter().collect())
            }
        })
    }

    /// The reverse of [`Library::split`].
    pub fn join(&self, id: PredicateId, arguments: Arguments, annotations: Term) -> Term {
        if id == PredicateId::UNKNOWN {
            return arguments[0].with_annotations(annotations);
        }
        let Predicate { namespace, negated, functor, .. } = self.predicate(id).clone();
        Literal { namespace: namespace.map(Term::Atom), negated, functor, arguments, annotations }
            .into()
    }

    pub fn declare(&mut self, predicate: Predicate) -> PredicateId {
        self.find(&predicate).unwrap_or_else(|| {
            let generic = self.predicates[0].clone();
            PredicateId(self.predicates.insert_full(predicate, generic).0 as u32)
        })
    }

    /// Keeps a clause's code. A plan is not in use until [`Library::add_plan`].
    pub fn store(&mut self, clause: Clause) -> ClauseId {
        let Some(id) = self.vacant.pop() else {
            self.clauses.push(Arc::new(clause));
            return ClauseId(self.clauses.len() as u32 - 1);
        };
        self.clauses[id.0 as usize] = Arc::new(clause);
        id
    }

    /// Gives up the place of a clause that no plan list, belief or frame refers to.
    pub fn release(&mut self, id: ClauseId) {
        self.clauses[id.0 as usize] = self.clauses[0].clone();
        self.vacant.push(id);
    }

    pub fn add_plan(&mut self, id: ClauseId, position: Position) {
        let learns = |id: &ClauseId| self.clauses[id.0 as usize].plan.profile.is_some();
        for plans in lists(&mut self.predicates, &self.clauses[id.0 as usize]) {
            let index = match (learns(&id), position) {
                (true, Position::First) => 0,
                (false, Position::Last) => plans.len(),
                _ => plans.partition_point(learns),
            };
            plans.insert(index, id);
        }
        self.plans.insert(if position == Position::First { 0 } else { self.plans.len() }, id);
    }

    pub fn remove_plan(&mut self, id: ClauseId) {
        for plans in
            lists(&mut self.predicates, &self.clauses[id.0 as usize]).chain([&mut self.plans])
        {
            plans.retain(|&other| other != id);
        }
    }
}

/// The lists that a plan belongs in: one, or one for each predicate if it is generic.
fn lists<'a>(
    predicates: &'a mut IndexMap<Predicate, Relevant, FxBuildHasher>,
    clause: &Clause,
) -> impl Iterator<Item = &'a mut Vec<ClauseId>> + use<'a> {
    let range = clause.predicate.map_or(0..predicates.len(), |id| id.0 as usize..id.0 as usize + 1);
    let trigger = clause.plan.trigger;
    predicates[range]
        .values_mut()
        .filter_map(move |relevant| Some(&mut relevant[trigger? as usize]))
}
