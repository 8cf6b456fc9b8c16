//! The belief base: a table for each predicate. Agents of a kind share a table until they change it.

mod annotations;
mod changes;
mod index;
mod mask;
mod predicate_set;
mod signature;
mod storage;
mod table;

use std::sync::Arc;

pub use annotations::{Annotations, is_percept, is_source};
pub use changes::Details;
pub use mask::Mask;
pub use predicate_set::{INTENTIONS, PredicateSet, predicate_bit};
pub use storage::{BeliefChange, StoredPredicate};
pub use table::{Key, Rank, Table};

use self::changes::Changes;
use self::signature::Signature;
use self::storage::ChangeTracker;
use crate::agent::bindings::{Bindings, shift};
use crate::language::Library;
use crate::language::code::{ClauseId, PredicateId};
use crate::term::{Arguments, Term, Variable};

/// An argument that a query leaves open.
pub static ANYTHING: Term = Term::Variable(Variable::unnamed(0));

/// A fact, or the head of a rule. Its terms stand alone.
#[derive(Clone, Debug)]
pub struct Belief {
    pub arguments: Arguments,
    pub annotations: Annotations,
    /// The code of a rule, or of a fact that has variables in the source.
    pub clause: Option<ClauseId>,
    pub is_rule: bool,
    /// Whether it has no code, and its arguments are ground. The table sets this and the signature.
    is_ground: bool,
    signature: Signature,
}

impl Belief {
    #[inline]
    pub fn fact(arguments: Arguments, annotations: Annotations) -> Self {
        Self {
            arguments,
            annotations,
            clause: None,
            is_rule: false,
            is_ground: false,
            signature: Signature::default(),
        }
    }

    /// The same as the head of a rule, or of a fact with variables, if there is code for it.
    pub fn with_code(self, library: &Library, clause: Option<ClauseId>, is_rule: bool) -> Self {
        let shapes = clause.iter().flat_map(|&id| library.clause(id).shapes.iter().copied());
        Self { clause, is_rule, signature: Signature::of_entry(shapes), ..self }
    }

    /// Whether it is in a table, and is a fact whose arguments are ground.
    #[inline(always)]
    pub fn is_ground(&self) -> bool {
        self.is_ground
    }

    /// A fact from a literal that stands alone, with `source(self)` if it names no source.
    pub fn of(library: &Library, literal: &Term) -> Option<(PredicateId, Self)> {
        let (predicate, arguments) = library.split(literal)?;
        Some((predicate, Self::fact(arguments, Annotations::sourced(literal.annotations()))))
    }

    pub fn literal(&self, library: &Library, predicate: PredicateId) -> Term {
        library.join(predicate, self.arguments.clone(), self.annotations.list())
    }

    /// How many variables it has.
    #[inline]
    pub fn slot_limit(&self) -> u32 {
        self.arguments.iter().map(Term::slot_limit).fold(self.annotations.slot_limit(), u32::max)
    }

    /// Unifies its arguments with the slots from `arguments` up. Gives where its variables went.
    #[inline(always)]
    pub fn unify(&self, bindings: &mut Bindings, arguments: u32) -> Option<u32> {
        let base = bindings.len();
        if let Annotations::List(list) = &self.annotations {
            bindings.reserve(base + list.slot_limit());
        }
        for (slot, own) in (arguments..).zip(&self.arguments) {
            let unified = if self.is_ground || own.is_ground() {
                bindings.unify_slot(slot, own)
            } else {
                bindings.reserve(base + own.slot_limit());
                bindings.unify_slot_fully(slot, &shift(own, base))
            };
            unified.then_some(())?;
        }
        Some(base)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Beliefs {
    tables: Vec<Option<Arc<Table>>>,
    pub changes: Changes,
    /// Only an agent with a store keeps track of its changes.
    tracker: Option<Box<ChangeTracker>>,
}

impl Beliefs {
    /// The beliefs that a program starts with.
    pub fn initial(library: &Library) -> Self {
        let mut beliefs = Self::default();
        for initial in library.beliefs.iter() {
            if let Some((predicate, fact)) = Belief::of(library, &initial.literal) {
                beliefs.add(
                    predicate,
                    fact.with_code(library, initial.clause, initial.is_rule),
                    false,
                );
            }
        }
        beliefs
    }

    #[inline]
    pub fn table(&self, predicate: PredicateId) -> Option<&Table> {
        self.tables.get(predicate.0 as usize)?.as_deref()
    }

    #[inline]
    fn table_mut(&mut self, predicate: PredicateId) -> &mut Table {
        self.changes.note(predicate, None);
        self.unnoted_table_mut(predicate)
    }

    /// For a caller that notes the change itself, or only rearranges the table.
    #[inline]
    fn unnoted_table_mut(&mut self, predicate: PredicateId) -> &mut Table {
        let index = predicate.0 as usize;
        if index >= self.tables.len() {
            self.tables.resize(index + 1, None);
        }
        Arc::make_mut(self.tables[index].get_or_insert_default())
    }

    /// A predicate's only entry, if that is a ground fact. Most hold just one value at a time.
    #[inline]
    pub fn sole_fact(&self, predicate: PredicateId) -> Option<&Belief> {
        self.table(predicate)?.only().filter(|only| only.is_ground)
    }

    /// Gives the [`Beliefs::sole_fact`] other ground arguments.
    #[inline]
    pub fn overwrite(&mut self, predicate: PredicateId, arguments: Arguments) {
        let Some(rank) = self.table_mut(predicate).overwrite_only(arguments) else { return };
        if self.tracker.is_some() {
            let is_persistent = self.sole_fact(predicate).is_some_and(Belief::is_persistent);
            self.tracker
                .iter_mut()
                .for_each(|tracker| tracker.note(predicate, rank, is_persistent, is_persistent));
        }
    }

    /// Whether a watched predicate has changed since [`Beliefs::take_changes`].
    #[inline]
    pub fn has_changes(&self) -> bool {
        self.changes.changed != 0
    }

    pub fn take_changes(&mut self) -> PredicateSet {
        std::mem::take(&mut self.changes.changed)
    }

    #[inline]
    fn insert(&mut self, predicate: PredicateId, belief: Belief, front: bool) {
        let is_persistent = self.tracker.is_some() && belief.is_persistent();
        self.changes.note(predicate, Some(&belief));
        let rank = self.unnoted_table_mut(predicate).insert(belief, front);
        if let Some(tracker) = &mut self.tracker {
            tracker.note(predicate, rank, false, is_persistent);
        }
    }

    #[inline]
    fn extract(&mut self, predicate: PredicateId, rank: Rank) -> Option<Belief> {
        let table = self.unnoted_table_mut(predicate);
        let (belief, is_sparse) = (table.remove(rank)?, table.is_sparse());
        self.changes.note(predicate, Some(&belief));
        if let Some(tracker) = &mut self.tracker {
            tracker.note(predicate, rank, belief.is_persistent(), false);
        }
        if is_sparse {
            self.note_all(predicate, false);
            self.unnoted_table_mut(predicate).compact();
            self.note_all(predicate, true);
        }
        Some(belief)
    }

    fn annotate(&mut self, predicate: PredicateId, rank: Rank, annotations: Annotations) {
        let is_stored = self.tracker.is_some();
        let Some(belief) = self.table_mut(predicate).get_mut(rank) else { return };
        let before = is_stored && belief.is_persistent();
        belief.annotations = annotations;
        let after = is_stored && belief.is_persistent();
        self.tracker.iter_mut().for_each(|tracker| tracker.note(predicate, rank, before, after));
    }

    fn tables(&self) -> impl Iterator<Item = (PredicateId, &Table)> {
        (0..).zip(&self.tables).filter_map(|(id, table)| Some((PredicateId(id), table.as_deref()?)))
    }

    /// Every fact and rule.
    pub fn iter(&self) -> impl Iterator<Item = (PredicateId, &Belief)> {
        self.tables().flat_map(|(id, table)| table.iter().map(move |(_, belief)| (id, belief)))
    }

    pub fn fact_count(&self) -> usize {
        self.tables().map(|(_, table)| table.fact_count()).sum()
    }

    /// Every fact after the first `skipped`.
    pub fn facts_after(&self, mut skipped: usize) -> impl Iterator<Item = (PredicateId, &Belief)> {
        self.tables().flat_map(move |(predicate, table)| {
            let (own, count) = (skipped, table.fact_count());
            skipped = skipped.saturating_sub(count);
            let facts = (own < count).then(|| table.facts_after(own));
            facts.into_iter().flatten().map(move |fact| (predicate, fact))
        })
    }

    /// The entries that might unify with these arguments.
    pub fn candidates(
        &self,
        predicate: PredicateId,
        arguments: &[Term],
    ) -> impl Iterator<Item = &Belief> {
        let entries = self.table(predicate).map(|table| table.candidates(arguments));
        entries.into_iter().flatten().map(|(_, belief)| belief)
    }

    /// Where the fact with exactly these arguments is.
    #[inline]
    pub fn position(&self, predicate: PredicateId, arguments: &[Term]) -> Option<Rank> {
        let table = self.table(predicate)?;
        table.find(table.key(arguments.iter()), Rank::MIN, |belief| {
            !belief.is_rule && belief.arguments[..] == *arguments
        })
    }

    /// Adds a belief, or its annotations to the one that is there. Gives the annotations that are new.
    pub fn add(
        &mut self,
        predicate: PredicateId,
        belief: Belief,
        front: bool,
    ) -> Option<Annotations> {
        let Some(rank) = self.position(predicate, &belief.arguments).filter(|_| !belief.is_rule)
        else {
            let added = belief.annotations.clone();
            self.insert(predicate, belief, front);
            return Some(added);
        };
        let known = &self.table(predicate)?.get(rank)?.annotations;
        let added = belief.annotations.without(known)?;
        self.annotate(predicate, rank, known.joined_by(&added));
        if front && let Some(known) = self.extract(predicate, rank) {
            self.insert(predicate, known, true);
        }
        Some(added)
    }

    /// Takes annotations off a belief, and removes it if no source is left. Gives its arguments.
    pub fn remove(
        &mut self,
        predicate: PredicateId,
        rank: Rank,
        annotations: &Annotations,
    ) -> Option<Arguments> {
        let belief = self.table(predicate)?.get(rank)?;
        match belief.annotations.without(annotations).filter(Annotations::has_source) {
            Some(rest) => {
                let arguments = belief.arguments.clone();
                self.annotate(predicate, rank, rest);
                Some(arguments)
            }
            None => self.extract(predicate, rank).map(|belief| belief.arguments),
        }
    }

    /// Moves facts to the predicates that the library has gained.
    pub fn follow(&mut self, library: &Library) {
        let unknown = self.table(PredicateId::UNKNOWN).into_iter().flat_map(Table::iter);
        let split = unknown.filter_map(|(_, belief)| library.split(&belief.arguments[0]));
        let moving: Vec<_> =
            split.filter(|(predicate, _)| *predicate != PredicateId::UNKNOWN).collect();
        for (predicate, arguments) in moving {
            let literal = library.join(predicate, arguments.clone(), Term::Nil);
            let rank = self.position(PredicateId::UNKNOWN, &[literal]);
            if let Some(belief) = rank.and_then(|rank| self.extract(PredicateId::UNKNOWN, rank)) {
                self.insert(predicate, Belief { arguments, ..belief }, false);
            }
        }
    }
}
