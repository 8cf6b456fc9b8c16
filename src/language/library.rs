//! The plan library: compiled clauses, indexed by predicate and kind of event.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::{Equivalent, IndexMap};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::code::{Clause, ClauseId, PredicateId, Trigger};
use super::declarations::Declarations;
use super::loader::RuleFunction;
use super::relevant::Relevant;
use crate::term::{Arguments, Literal, Symbol, Term, collect_arguments, mix, symbol};

/// What literals must share for one to be a belief about, or a plan for, the other.
#[derive(Clone, Debug, PartialEq, Eq)]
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

impl Hash for Predicate {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Bare(&self.functor, self.arity).hash(state);
        self.namespace.iter().for_each(|namespace| namespace.hash(state));
    }
}

/// A predicate with no namespace or negation, by which to look one up without copying its name.
struct Bare<'a>(&'a Symbol, usize);

impl Hash for Bare<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(mix(self.0.fingerprint(), self.1 as u32));
    }
}

impl Equivalent<Predicate> for Bare<'_> {
    #[inline]
    fn equivalent(&self, other: &Predicate) -> bool {
        *self.0 == other.functor
            && self.1 == other.arity
            && other.namespace.is_none()
            && !other.negated
    }
}

impl std::fmt::Display for Predicate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.namespace.iter().try_for_each(|namespace| write!(f, "{namespace}::"))?;
        write!(f, "{}{}/{}", if self.negated { "~" } else { "" }, self.functor, self.arity)
    }
}

/// A predicate's plans, by the kind of event.
type ByTrigger = [Relevant; Trigger::ALL.len()];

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
    predicates: IndexMap<Predicate, ByTrigger, FxBuildHasher>,
    pub(super) clauses: Vec<Arc<Clause>>,
    /// Places in `clauses` that nothing refers to any more.
    vacant: Vec<ClauseId>,
    vacant_predicates: Vec<PredicateId>,
    /// How many clauses and predicates the program came with. Those are never freed.
    sealed: (usize, usize),
    /// Every plan in use, in order.
    plans: Vec<ClauseId>,
    /// The same, by the fingerprint of each one's text and by that of its label's name.
    fingerprints: BTreeSet<(u32, ClauseId)>,
    pub beliefs: Arc<Vec<InitialBelief>>,
    pub goals: Arc<Vec<Term>>,
    pub declarations: Arc<Declarations>,
    pub functions: Vec<RuleFunction>,
    /// How many names the compiler has made up.
    pub(super) names: usize,
    /// Whether the program mentions `^!goal` or `hard_deadline`.
    pub watches_goals: bool,
    /// Whether it mentions `jag_sleeping` or `jag_awaking`.
    pub watches_sleep: bool,
    /// Whether it mentions an action on sets, queues or maps.
    pub has_collections: bool,
    /// Whether a `learn` plan has a `failure_cost`.
    pub has_failure_cost: bool,
    /// Whether it mentions an action that shows an intention's plans.
    pub shows_plans: bool,
    pub has_subplans: bool,
}

impl Library {
    /// The code by which the engine asks whether the formula in slot 0 holds.
    pub const QUESTION: ClauseId = ClauseId(0);

    pub(super) fn new() -> Self {
        let fixed =
            [Predicate::new(symbol!("{unknown}"), 1), Predicate::new(symbol!("kqml_received"), 4)];
        Self {
            predicates: fixed
                .into_iter()
                .map(|predicate| (predicate, ByTrigger::default()))
                .collect(),
            clauses: Vec::new(),
            vacant: Vec::new(),
            vacant_predicates: Vec::new(),
            sealed: (0, 0),
            plans: Vec::new(),
            fingerprints: BTreeSet::new(),
            beliefs: Arc::default(),
            goals: Arc::default(),
            declarations: Arc::default(),
            functions: Vec::new(),
            names: 0,
            watches_goals: false,
            watches_sleep: false,
            has_collections: false,
            has_failure_cost: false,
            shows_plans: false,
            has_subplans: false,
        }
    }

    #[inline]
    pub fn clause(&self, id: ClauseId) -> &Clause {
        &self.clauses[id.0 as usize]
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
    pub fn relevant(&self, trigger: Trigger, predicate: PredicateId) -> &Relevant {
        &self.predicates[predicate.0 as usize][trigger as usize]
    }

    /// Whether the program has plans of its own for messages.
    #[inline]
    pub fn handles_mail(&self) -> bool {
        let plans =
            self.relevant(Trigger::Achieve, PredicateId::MAIL).iter().map(|&id| self.clause(id));
        plans.take_while(|plan| !plan.hidden).any(|plan| plan.predicate.is_some())
    }

    /// Whether this goal is the engine's own business.
    #[inline]
    pub fn is_hidden_goal(&self, predicate: PredicateId) -> bool {
        self.relevant(Trigger::Achieve, predicate).last().is_some_and(|&id| self.clause(id).hidden)
    }

    /// Every plan in use, in order.
    pub fn plans(&self) -> impl ExactSizeIterator<Item = (ClauseId, &Clause)> {
        self.plans.iter().map(|&id| (id, self.clause(id)))
    }

    /// The plans in use whose text, or whose label's name, may have this fingerprint.
    pub fn plans_like(&self, fingerprint: u32) -> impl Iterator<Item = (ClauseId, &Clause)> {
        let alike =
            self.fingerprints.range((fingerprint, ClauseId(0))..=(fingerprint, ClauseId(u32::MAX)));
        alike.map(|&(_, id)| (id, self.clause(id)))
    }

    fn fingerprints_of(&self, id: ClauseId) -> impl Iterator<Item = (u32, ClauseId)> + use<> {
        let text = &self.clause(id).term;
        let name = text.arguments().first().and_then(Term::functor).map(Symbol::fingerprint);
        name.into_iter().chain([text.fingerprint()]).map(move |it| (it, id))
    }

    /// The predicate of a literal, if the program names it.
    #[inline]
    pub fn predicate_of(&self, literal: &Term) -> Option<PredicateId> {
        let bare = match literal {
            Term::Atom(name) => Bare(name, 0),
            Term::Structure(it) if it.is_plain() => Bare(&it.functor, it.arguments.len()),
            _ => return self.find(&Predicate::of(literal)?),
        };
        self.predicates.get_index_of(&bare).map(|index| PredicateId(index as u32))
    }

    /// Splits a literal into its predicate and arguments; `None` if it is not a literal.
    pub fn split(&self, literal: &Term) -> Option<(PredicateId, Arguments)> {
        match self.predicate_of(literal) {
            Some(id) => Some((id, collect_arguments(literal.arguments().iter().cloned()))),
            None => Predicate::of(literal).map(|_| {
                (
                    PredicateId::UNKNOWN,
                    collect_arguments([literal.with_annotations(Term::Nil)].into_iter()),
                )
            }),
        }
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
            if let Some(id) = self.vacant_predicates.pop() {
                let _ = self.predicates.replace_index(id.0 as usize, predicate);
                return id;
            }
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

    /// Marks all that it holds now as the program's own.
    pub fn seal(&mut self) {
        self.sealed = (self.clauses.len(), self.predicates.len());
    }

    /// Frees what was added since the seal, unless it is given here or a plan in use needs it.
    /// Gives the predicates that are gone.
    pub fn keep_only(
        &mut self,
        mut clauses: FxHashSet<ClauseId>,
        mut predicates: FxHashSet<PredicateId>,
    ) -> Vec<(PredicateId, Predicate)> {
        clauses.extend(&self.plans);
        predicates.extend(clauses.iter().flat_map(|&id| self.clause(id).predicates()));
        let added = (self.sealed.0..self.clauses.len()).map(|index| ClauseId(index as u32));
        self.vacant = added.filter(|id| !clauses.contains(id)).collect();
        for id in &self.vacant {
            self.clauses[id.0 as usize] = self.clauses[0].clone();
        }
        let added = (self.sealed.1..self.predicates.len()).map(|index| PredicateId(index as u32));
        self.vacant_predicates = added.filter(|id| !predicates.contains(id)).collect();
        let vacate = |&id: &PredicateId| {
            let vacant = Predicate::new(symbol!("{vacant}"), id.0 as usize);
            Some((id, self.predicates.replace_index(id.0 as usize, vacant).ok()?))
        };
        self.vacant_predicates.iter().filter_map(vacate).collect()
    }

    pub fn add_plan(&mut self, id: ClauseId, position: Position) {
        let learns = |id: &ClauseId| self.clauses[id.0 as usize].plan.profile.is_some();
        let hidden = |id: &ClauseId| self.clauses[id.0 as usize].hidden;
        for plans in lists(&mut self.predicates, &self.clauses[id.0 as usize]) {
            let index = match (learns(&id), position) {
                (true, Position::First) => 0,
                (false, Position::Last) if hidden(&id) => plans.len(),
                (false, Position::Last) => plans.partition_point(|id| !hidden(id)),
                _ => plans.learned,
            };
            plans.insert(index, id, learns(&id));
        }
        self.fingerprints.extend(self.fingerprints_of(id));
        self.plans.insert(if position == Position::First { 0 } else { self.plans.len() }, id);
    }

    pub fn remove_plan(&mut self, id: ClauseId) {
        lists(&mut self.predicates, &self.clauses[id.0 as usize]).for_each(|it| it.remove(id));
        self.fingerprints_of(id).for_each(|entry| _ = self.fingerprints.remove(&entry));
        if let Some(position) = self.plans.iter().position(|&other| other == id) {
            self.plans.remove(position);
        }
    }
}

/// The lists that a plan belongs in: one, or one for each predicate if it is generic.
fn lists<'a>(
    predicates: &'a mut IndexMap<Predicate, ByTrigger, FxBuildHasher>,
    clause: &Clause,
) -> impl Iterator<Item = &'a mut Relevant> + use<'a> {
    let range = clause.predicate.map_or(0..predicates.len(), |id| id.0 as usize..id.0 as usize + 1);
    let trigger = clause.plan.trigger;
    predicates[range]
        .values_mut()
        .filter_map(move |relevant| Some(&mut relevant[trigger? as usize]))
}
