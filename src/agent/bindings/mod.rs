//! The variables of one intention: a stack of slots, and a trail by which to undo bindings.
//!
//! A term that *stands alone* has its variables numbered from zero, and belongs to no intention.
//! Beliefs, messages and events are such terms; [`Bindings::attach`] and [`Bindings::detach`] convert.

mod arguments;
mod numbers;
mod patterns;
mod unify;

use rustc_hash::FxHashMap;

pub use self::arguments::Passing;
use crate::language::arithmetic::{is_open_expression, worked_out};
use crate::term::{Arguments, Term, Variable, deep};

#[derive(Debug, Default)]
pub struct Bindings {
    /// Those from `len` up are all unbound, so adding slots is only a matter of counting.
    slots: Vec<Option<Term>>,
    len: u32,
    trail: Vec<u32>,
    /// The size of the largest argument that has been pushed.
    pub largest: u32,
}

/// How far the slots and the trail had got at some moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    pub slots: u32,
    pub trail: u32,
}

/// Gives the unbound variables from `floor` up new slots, in order from `next`.
pub struct Renaming {
    floor: u32,
    pub next: u32,
    moved: FxHashMap<u32, u32>,
}

impl Renaming {
    #[inline]
    pub fn new(floor: u32, next: u32) -> Self {
        Self { floor, next, moved: FxHashMap::default() }
    }

    fn rename(&mut self, variable: Variable) -> Variable {
        if variable.slot < self.floor {
            return variable;
        }
        variable.at(*self.moved.entry(variable.slot).or_insert_with(|| {
            self.next += 1;
            self.next - 1
        }))
    }
}

impl Bindings {
    #[inline]
    pub fn len(&self) -> u32 {
        self.len
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { slots: self.len(), trail: self.trail.len() as u32 }
    }

    #[inline]
    pub fn push(&mut self, value: Term) {
        let slot = self.len;
        self.largest = self.largest.max(value.size());
        self.reserve(slot + 1);
        self.fill(slot, value);
    }

    /// Puts a copy of each term in a new slot.
    #[inline(always)]
    pub fn push_all(&mut self, values: &[Term]) {
        let first = self.len;
        self.reserve(first + values.len() as u32);
        for (slot, value) in (first..).zip(values) {
            if let Term::Number(number) = value {
                self.fill_number(slot, *number);
            } else {
                self.largest = self.largest.max(value.size());
                self.fill(slot, value.clone());
            }
        }
    }

    /// Adds unbound slots until there are `length`.
    #[inline(always)]
    pub fn reserve(&mut self, length: u32) {
        self.make_room(length);
        self.len = self.len.max(length);
    }

    /// Lets the slots up to `length` be read, without adding them.
    #[inline(always)]
    pub fn make_room(&mut self, length: u32) {
        if self.slots.len() < length as usize {
            self.grow(length as usize);
        }
    }

    #[cold]
    fn grow(&mut self, length: usize) {
        self.slots.resize(length + length / 8 + 2, None);
    }

    /// The value in a slot, followed to its end. An unbound slot gives some variable.
    #[inline]
    pub fn argument(&self, slot: u32) -> &Term {
        static UNBOUND: Term = Term::Variable(Variable::unnamed(0));
        self.slots[slot as usize].as_ref().map_or(&UNBOUND, |value| self.value(value))
    }

    /// What a slot holds. It is `[]` if unbound, which an argument's slot never is.
    #[inline]
    pub fn slot(&self, slot: u32) -> &Term {
        static UNBOUND: Term = Term::Nil;
        self.slots[slot as usize].as_ref().unwrap_or(&UNBOUND)
    }

    /// Writes a slot in a way that is never undone.
    #[inline]
    pub fn overwrite(&mut self, slot: u32, value: Term) {
        self.slots[slot as usize] = Some(value);
    }

    #[inline(always)]
    fn fill(&mut self, slot: u32, value: Term) {
        put(&mut self.slots[slot as usize], value);
    }

    /// As [`Bindings::fill`]. A term that is built first and then copied in stalls the processor.
    #[inline(always)]
    fn fill_number(&mut self, slot: u32, number: f64) {
        put(&mut self.slots[slot as usize], Term::Number(number));
    }

    #[inline(always)]
    fn bind(&mut self, slot: u32, value: &Term) {
        put(&mut self.slots[slot as usize], value.clone());
        self.trail.push(slot);
    }

    #[inline(always)]
    fn truncate(&mut self, length: u32) {
        if length < self.len {
            self.slots[length as usize..self.len as usize].iter_mut().for_each(unbind);
            self.len = length;
        }
    }

    /// Undoes every binding since the mark, and drops the slots added since.
    #[inline(always)]
    pub fn rewind(&mut self, mark: Mark) {
        while self.trail.len() > mark.trail as usize
            && let Some(slot) = self.trail.pop()
        {
            unbind(&mut self.slots[slot as usize]);
        }
        self.truncate(mark.slots);
    }

    /// Follows a variable to its value, or to the unbound variable at the end of its chain.
    #[inline]
    pub fn value<'a>(&'a self, mut term: &'a Term) -> &'a Term {
        while let Term::Variable(variable) = term
            && let Some(value) = &self.slots[variable.slot as usize]
        {
            term = value;
        }
        term
    }

    /// The term with all its bound variables replaced by their values, and arithmetic worked out.
    #[inline]
    pub fn resolve(&self, term: &Term) -> Term {
        if term.is_ground() || self.is_resolved(term) {
            term.clone()
        } else {
            self.copy(term, &mut Renaming::new(u32::MAX, 0))
        }
    }

    /// Whether a term is plainly its own value: a free variable, or a flat literal with some.
    fn is_resolved(&self, term: &Term) -> bool {
        let is_free = |term: &Term| matches!(term, Term::Variable(it) if self.slots[it.slot as usize].is_none());
        let Term::Structure(literal) = term else { return is_free(term) };
        literal.namespace.is_none()
            && literal.annotations.is_ground()
            && literal.arguments.iter().all(|it| it.is_ground() || is_free(it))
    }

    /// The value of arithmetic that was built before its variables were bound.
    #[inline(never)]
    fn late_number(&self, term: &Term) -> Option<f64> {
        matches!(term, Term::Structure(it) if is_open_expression(it))
            .then(|| self.resolve(term).as_number())?
    }

    /// Resolves a term, and renames what is left unbound.
    #[inline]
    pub fn copy(&self, term: &Term, renaming: &mut Renaming) -> Term {
        let term = self.value(term);
        if term.is_ground() { term.clone() } else { self.copy_from(0, term, renaming) }
    }

    /// As [`Bindings::copy`], leaving alone the parts whose variables are all below `floor`.
    fn copy_from(&self, floor: u32, term: &Term, renaming: &mut Renaming) -> Term {
        let (mut heads, mut rest) = (Arguments::new(), self.value(term));
        while let Term::Cons(cell) = rest
            && rest.slot_limit() > floor
        {
            heads.push(deep(|| self.copy_from(floor, &cell.head, renaming)));
            rest = self.value(&cell.tail);
        }
        let mut value = |variable: Variable| match &self.slots[variable.slot as usize] {
            Some(value) => self.copy_from(floor, value, renaming),
            None => Term::Variable(renaming.rename(variable)),
        };
        Term::list_with_tail(heads, rest.rebuild(floor, &mut value, worked_out))
    }

    /// A copy of the term that stands alone.
    #[inline(always)]
    pub fn detach(&self, term: &Term) -> Term {
        if term.is_ground() { term.clone() } else { self.copy(term, &mut Renaming::new(0, 0)) }
    }

    /// A copy of a term that stands alone, with new slots for its variables.
    #[inline]
    pub fn attach(&mut self, term: &Term) -> Term {
        let base = self.len();
        self.reserve(base + term.slot_limit());
        shift(term, base)
    }

    /// Drops the slots added since the mark, but keeps what older slots were bound to meanwhile.
    #[inline(always)]
    pub fn free_locals(&mut self, mark: Mark) {
        if self.trail.len() > mark.trail as usize && self.prune_trail(mark) {
            return self.free_locals_renaming(mark);
        }
        self.truncate(mark.slots);
    }

    #[inline(never)]
    fn free_locals_renaming(&mut self, mark: Mark) {
        self.free_pruned(mark, &mut Renaming::new(mark.slots, mark.slots));
    }

    /// Takes the slots newer than the mark off the trail. Says whether an older one mentions any.
    #[inline(always)]
    fn prune_trail(&mut self, mark: Mark) -> bool {
        let (mut kept, mut refers_past) = (mark.trail as usize, false);
        let (trail, slots) = (&mut self.trail[..], &self.slots[..]);
        for entry in mark.trail as usize..trail.len() {
            let slot = trail[entry];
            if slot < mark.slots {
                trail[kept] = slot;
                kept += 1;
                refers_past |= !is_older(&slots[slot as usize], mark);
            }
        }
        self.trail.truncate(kept);
        refers_past
    }

    /// The rest of [`Bindings::free_locals`], once the trail is pruned.
    fn free_pruned(&mut self, mark: Mark, renaming: &mut Renaming) {
        // Values are replaced only at the end, since a renamed variable must not be renamed again.
        let mut replacements = Vec::new();
        for entry in mark.trail as usize..self.trail.len() {
            let slot = self.trail[entry];
            if self.slot(slot).slot_limit() > mark.slots {
                match self.copy_from(mark.slots, self.slot(slot), renaming) {
                    value if value.slot_limit() <= mark.slots => self.overwrite(slot, value),
                    value => replacements.push((slot, value)),
                }
            }
        }
        self.truncate(mark.slots);
        self.reserve(renaming.next);
        while let Some((slot, value)) = replacements.pop() {
            self.overwrite(slot, value);
        }
    }

    /// As [`Bindings::free_locals_under`], if nothing that is kept mentions a slot newer than the mark.
    #[inline(always)]
    pub fn move_arguments_down(&mut self, mark: Mark, arguments: u32) -> bool {
        let (floor, gap) = (mark.slots as usize, (arguments - mark.slots) as usize);
        if !self.slots[floor + gap..self.len as usize].iter().all(|slot| is_older(slot, mark)) {
            return false;
        }
        if self.trail.len() > mark.trail as usize {
            if self.refers_past(mark) {
                return false;
            }
            self.prune_trail(mark);
        }
        let slots = &mut self.slots[floor..self.len as usize];
        slots[..gap].iter_mut().for_each(unbind);
        for to in 0..slots.len() - gap {
            if let Some(Term::Number(number)) = slots[to + gap] {
                std::mem::forget(slots[to + gap].take());
                std::mem::forget(slots[to].replace(Term::Number(number)));
            } else {
                slots.swap(to, to + gap);
            }
        }
        self.len -= gap as u32;
        true
    }

    /// Frees the slots since the mark, and moves the slots from `arguments` up, and `also`, down to what is left.
    pub fn free_locals_under(&mut self, mark: Mark, arguments: u32, also: &mut Term) {
        let mut renaming = Renaming::new(mark.slots, mark.slots);
        let mut moved = |term: &Term| self.copy_from(mark.slots, term, &mut renaming);
        let values: smallvec::SmallVec<[Term; 8]> =
            (arguments..self.len).map(|slot| moved(self.slot(slot))).collect();
        *also = moved(also);
        self.prune_trail(mark);
        self.free_pruned(mark, &mut renaming);
        let first = self.len;
        self.reserve(first + values.len() as u32);
        (first..).zip(values).for_each(|(slot, value)| self.fill(slot, value));
    }

    /// Whether a slot older than the mark is bound to something that mentions a newer one.
    #[inline]
    pub fn refers_past(&self, mark: Mark) -> bool {
        let mut older = self.trail[mark.trail as usize..].iter().filter(|&&slot| slot < mark.slots);
        older.any(|&slot| self.slot(slot).slot_limit() > mark.slots)
    }

    /// Whether a slot from `first` up holds a term with variables that would be costly to copy.
    #[inline]
    pub fn has_large_open_argument(&self, first: u32) -> bool {
        const LARGE: u32 = 64;
        let mut arguments = (first..self.len).map(|slot| self.slot(slot));
        self.largest > LARGE && arguments.any(|it| it.size() > LARGE && !it.is_ground())
    }

    /// The room that it holds on to, in slots.
    pub fn capacity(&self) -> usize {
        self.slots.capacity()
    }
}

/// Writes a slot that is unbound, and so has nothing to drop.
#[inline(always)]
fn put(unbound: &mut Option<Term>, value: Term) {
    std::mem::forget(unbound.replace(value));
}

/// Whether a slot's value mentions no slot newer than the mark.
#[inline(always)]
fn is_older(slot: &Option<Term>, mark: Mark) -> bool {
    matches!(slot, Some(Term::Number(_)))
        || slot.as_ref().is_none_or(|term| term.slot_limit() <= mark.slots)
}

/// Most slots hold nothing that needs dropping, and looking is quicker than the call.
#[inline(always)]
fn unbind(slot: &mut Option<Term>) {
    if !matches!(slot, None | Some(Term::Number(_) | Term::Variable(_) | Term::Nil))
        && slot.as_ref().is_some_and(Term::is_counted)
    {
        *slot = None;
    } else {
        std::mem::forget(slot.take());
    }
}

/// The term with `base` added to the slot of each variable.
#[inline]
pub fn shift(term: &Term, base: u32) -> Term {
    if term.is_ground() {
        return term.clone();
    }
    term.substitute(0, &mut |variable| Term::Variable(variable.at(base + variable.slot)))
}
