//! Terms with parts: structures and list cells.
//!
//! Each caches a fingerprint, its size and the highest variable inside it, so that hashing a term,
//! or asking whether it is ground, never walks it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Symbol, Term, deep, symbol};

/// The arguments of a structure; the usual few need no allocation of their own.
pub type Arguments = SmallVec<[Term; 3]>;

/// As `collect`, which takes several times as long over the usual few.
#[inline(always)]
pub(crate) fn collect_arguments(items: impl ExactSizeIterator<Item = Term>) -> Arguments {
    let (mut few, count) = ([const { Term::Nil }; 3], items.len());
    if count > few.len() {
        return Arguments::from_vec(items.collect());
    }
    few.iter_mut()
        .zip(items)
        .for_each(|(nil, item)| std::mem::forget(std::mem::replace(nil, item)));
    Arguments::from_buf_and_len(few, count)
}

/// The functor of `X[a]`, `~X` or `ns::X` while `X` is unbound. Its one argument is the variable.
pub(crate) const DECORATED: &str = "{decorated}";

/// What a literal is made of: `namespace::~functor(arguments)[annotations]`.
#[derive(Clone, Debug)]
pub struct Literal {
    /// An atom or a variable; `None` is the default namespace.
    pub namespace: Option<Term>,
    /// Strong negation.
    pub negated: bool,
    /// The name.
    pub functor: Symbol,
    /// The arguments.
    pub arguments: Arguments,
    /// A list.
    pub annotations: Term,
}

impl Literal {
    /// A positive literal in the default namespace, with no annotations.
    #[inline]
    pub fn new(functor: Symbol, arguments: Arguments) -> Self {
        Self { namespace: None, negated: false, functor, arguments, annotations: Term::Nil }
    }

    /// Whether it has no namespace, no negation and no annotations.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.namespace.is_none() && !self.negated && self.annotations.is_nil()
    }

    #[inline]
    pub(crate) fn is_decorated_variable(&self) -> bool {
        self.arguments.len() == 1 && self.functor == symbol!(DECORATED)
    }

    /// The namespace as a term, the default one too.
    pub(crate) fn namespace_term(&self) -> Term {
        self.namespace.clone().unwrap_or(Term::Atom(symbol!("default")))
    }

    /// Puts the decorations of `X[a]` on the value that `X` now has.
    fn decorate(self) -> Term {
        let Some(mut inner) = self.arguments[0].to_literal() else {
            return self.arguments[0].clone();
        };
        inner.namespace = self.namespace.or(inner.namespace);
        inner.negated ^= self.negated;
        inner.annotations = self.annotations.union(&inner.annotations);
        inner.into()
    }
}

/// A literal that is more than an atom.
#[derive(Debug)]
pub struct Structure {
    literal: Literal,
    pub(super) slot_limit: u32,
    pub(super) fingerprint: u32,
    pub(super) size: u32,
}

impl Structure {
    #[inline]
    pub(crate) fn is_ground(&self) -> bool {
        self.slot_limit == 0
    }
}

impl std::ops::Deref for Structure {
    type Target = Literal;

    #[inline]
    fn deref(&self) -> &Literal {
        &self.literal
    }
}

impl From<Literal> for Term {
    #[inline(always)]
    fn from(literal: Literal) -> Self {
        if literal.is_plain() && !literal.arguments.is_empty() && !literal.is_decorated_variable() {
            literal.seal()
        } else {
            literal.normalise()
        }
    }
}

impl Literal {
    /// The one term for a literal that can be written in several ways.
    fn normalise(mut self) -> Term {
        if self.is_decorated_variable() && !matches!(self.arguments[0], Term::Variable(_)) {
            return self.decorate();
        }
        let names_default = self.namespace == Some(Term::Atom(symbol!("default")));
        // `default::X` says more than `X`, which may take a literal from any namespace.
        self.namespace.take_if(|_| names_default && self.functor != symbol!(DECORATED));
        if matches!(self.annotations, Term::Cons(ref cell) if !cell.tail.is_nil()) {
            self.annotations = self.annotations.union(&Term::Nil);
        }
        if self.is_plain() && self.arguments.is_empty() {
            return Term::Atom(self.functor);
        }
        if self.is_decorated_variable() && self.is_plain() {
            return self.arguments.remove(0);
        }
        self.seal()
    }

    #[inline(always)]
    fn seal(self) -> Term {
        // Annotations stay out of the fingerprint, since terms unify without having the same ones.
        let mut fingerprint = self.functor.fingerprint();
        let (mut slot_limit, mut size) = (0, 1_u32);
        if !self.annotations.is_nil() {
            (slot_limit, size) =
                (self.annotations.slot_limit(), self.annotations.size().saturating_add(1));
        }
        let mut add = |part: Summary| {
            fingerprint = mix(fingerprint, part.fingerprint);
            (slot_limit, size) = (slot_limit.max(part.slot_limit), size.saturating_add(part.size));
        };
        for part in &self.arguments {
            add(part.summary());
        }
        if let Some(namespace) = &self.namespace {
            add(namespace.summary());
        }
        Term::Structure(Arc::new(Structure { literal: self, slot_limit, fingerprint, size }))
    }
}

/// A list cell.
#[derive(Debug)]
pub struct Cons {
    pub(crate) head: Term,
    pub(crate) tail: Term,
    /// The length of the list from here, or zero if it does not end in `[]`.
    length: u32,
    pub(super) slot_limit: u32,
    pub(super) fingerprint: u32,
    pub(super) size: u32,
}

/// What a compound term caches about one of its parts.
struct Summary {
    fingerprint: u32,
    slot_limit: u32,
    size: u32,
}

impl Term {
    #[inline(always)]
    fn summary(&self) -> Summary {
        let (fingerprint, slot_limit, size) = match self {
            Term::Number(_) => (self.fingerprint(), 0, 0),
            Term::Structure(it) => (it.fingerprint, it.slot_limit, it.size),
            Term::Cons(it) => (it.fingerprint, it.slot_limit, it.size),
            Term::Variable(it) => (self.fingerprint(), it.slot + 1, 0),
            _ => (self.fingerprint(), 0, 0),
        };
        Summary { fingerprint, slot_limit, size }
    }

    /// The list `[head | tail]`.
    #[inline(always)]
    pub fn cons(head: Term, tail: Term) -> Term {
        let (first, rest) = (head.summary(), tail.summary());
        let slot_limit = first.slot_limit.max(rest.slot_limit);
        let fingerprint = mix(rest.fingerprint, first.fingerprint);
        let size = first.size.saturating_add(rest.size).saturating_add(1);
        let length = tail.list_length().map_or(0, |length| length as u32 + 1);
        Term::Cons(Arc::new(Cons { head, tail, length, slot_limit, fingerprint, size }))
    }

    /// The length of a list that ends in `[]`.
    #[inline]
    pub(crate) fn list_length(&self) -> Option<usize> {
        match self {
            Term::Cons(cell) if cell.length > 0 => Some(cell.length as usize),
            other => other.is_nil().then_some(0),
        }
    }

    /// A pattern for beliefs or goals. A variable with no namespace stands for the default one's.
    pub(crate) fn or_default_namespace(&self) -> Term {
        let open = match self {
            Term::Variable(_) => {
                Literal::new(symbol!(DECORATED), [self.clone()].into_iter().collect())
            }
            Term::Structure(literal) if literal.is_decorated_variable() => Literal::clone(literal),
            _ => return self.clone(),
        };
        Literal { namespace: Some(open.namespace_term()), ..open }.into()
    }

    /// The statements of a quoted body. Any other term is one statement.
    pub(crate) fn statements(&self) -> &[Term] {
        match self.functor().map(Symbol::as_str) {
            Some("{;}" | "{}") => self.arguments(),
            _ => std::slice::from_ref(self),
        }
    }

    /// The quoted body with these statements, in the form that the parser gives it.
    pub(crate) fn sequence(mut statements: Arguments) -> Term {
        match &statements[..] {
            [] => Term::Atom(symbol!("{}")),
            [only] if only.is_code() => statements.remove(0),
            _ => Term::structure(symbol!("{;}"), statements),
        }
    }

    /// Whether it is a quoted plan, rule, trigger or body.
    pub(crate) fn is_code(&self) -> bool {
        self.functor()
            .is_some_and(|name| name.as_str().starts_with('{') && name.as_str() != DECORATED)
    }

    /// The sorted union of two lists of annotations, of which one may have an open tail.
    pub(crate) fn union(&self, other: &Term) -> Term {
        let (mut left, mut right) = (self.items(), other.items());
        let mut items: Vec<Term> = left.by_ref().chain(right.by_ref()).cloned().collect();
        items.sort();
        items.dedup();
        let tail = if left.rest().is_nil() { right.rest() } else { left.rest() };
        Term::list_with_tail(items, tail.clone())
    }
}

#[inline]
pub(crate) fn mix(state: u32, part: u32) -> u32 {
    (state.rotate_left(13) ^ part).wrapping_mul(0x9e37_79b1).wrapping_add(1)
}

/// A term of at most this size cannot be deep enough to trouble the native stack.
pub(super) const SHALLOW: u32 = 16;

/// Frees a part of a term without trusting the native stack to be deep enough.
#[inline]
fn release(part: &mut Term) {
    let last_use = match part {
        Term::Structure(structure) => Arc::strong_count(structure) == 1,
        Term::Cons(cell) => Arc::strong_count(cell) == 1,
        _ => false,
    };
    if last_use {
        deep(|| *part = Term::Nil);
    }
}

impl Drop for Structure {
    #[inline]
    fn drop(&mut self) {
        if self.size > SHALLOW {
            self.literal.arguments.iter_mut().for_each(release);
            release(&mut self.literal.annotations);
        }
    }
}

impl Drop for Cons {
    #[inline]
    fn drop(&mut self) {
        if self.size > SHALLOW {
            release(&mut self.head);
            release_tail(&mut self.tail);
        }
    }
}

fn release_tail(tail: &mut Term) {
    while let Term::Cons(cell) = tail
        && Arc::strong_count(cell) == 1
        && let Some(cell) = Arc::get_mut(cell)
    {
        *tail = std::mem::take(&mut cell.tail);
    }
    release(tail);
}
