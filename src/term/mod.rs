//! Terms: the values that beliefs, goals and messages are made of.

mod compound;
mod data;
mod order;
mod print;
mod symbol;
mod wire;

use std::borrow::Cow;
use std::sync::Arc;

#[doc(inline)]
pub use crate::__symbol as symbol;
pub use compound::{Arguments, Cons, Literal, Structure};
pub(crate) use compound::{DECORATED, collect_arguments, mix};
pub(crate) use order::same_number;
pub(crate) use print::Code;
pub use symbol::{Name, Symbol, Text, Variable};

/// An AgentSpeak value. It is immutable and cheap to clone, and prints as AgentSpeak text.
#[derive(Clone, Default)]
pub enum Term {
    /// `north`
    Atom(Symbol),
    /// `"text"`
    String(Text),
    /// `stock(a, 3)[source(self)]`
    Structure(Arc<Structure>),
    /// `[head | tail]`
    Cons(Arc<Cons>),
    /// `2.5`
    Number(f64),
    /// `X`, while it is unbound.
    Variable(Variable),
    /// `[]`
    #[default]
    Nil,
}

/// Runs one level of a recursion over a term, on more stack if little is left.
#[inline]
pub(crate) fn deep<R>(level: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(64 * 1024, 4 * 1024 * 1024, level)
}

impl Term {
    /// An atom.
    pub fn atom(name: impl Into<Symbol>) -> Term {
        Term::Atom(name.into())
    }

    /// A string.
    pub fn string(text: impl Into<String>) -> Term {
        Term::String(Text::new(text.into()))
    }

    /// The structure `functor(arguments)`, or an atom if there are none.
    pub fn structure(
        functor: impl Into<Symbol>,
        arguments: impl IntoIterator<Item = Term>,
    ) -> Term {
        Literal::new(functor.into(), arguments.into_iter().collect()).into()
    }

    /// A list.
    pub fn list(items: impl IntoIterator<Item = Term, IntoIter: DoubleEndedIterator>) -> Term {
        Term::list_with_tail(items, Term::Nil)
    }

    pub(crate) fn list_with_tail(
        items: impl IntoIterator<Item = Term, IntoIter: DoubleEndedIterator>,
        tail: Term,
    ) -> Term {
        items.into_iter().rev().fold(tail, |tail, head| Term::cons(head, tail))
    }

    /// The value of a number.
    #[inline]
    pub fn as_number(&self) -> Option<f64> {
        if let Term::Number(number) = self { Some(*number) } else { None }
    }

    /// The name of an atom.
    pub fn as_atom(&self) -> Option<&str> {
        if let Term::Atom(name) = self { Some(name.as_str()) } else { None }
    }

    /// The text of a string or an atom.
    pub fn as_str(&self) -> Option<&str> {
        if let Term::String(text) = self { Some(text.as_str()) } else { self.as_atom() }
    }

    /// A string or an atom, as a name.
    #[inline]
    pub fn to_symbol(&self) -> Option<Symbol> {
        match self {
            Term::Atom(name) => Some(name.clone()),
            Term::String(text) => Some(text.clone().into_symbol()),
            _ => None,
        }
    }

    /// As [`Term::to_symbol`], without touching a reference count.
    #[inline]
    pub(crate) fn into_symbol(self) -> Option<Symbol> {
        match self {
            Term::Atom(name) => Some(name),
            Term::String(text) => Some(text.into_symbol()),
            _ => None,
        }
    }

    /// The parts of an atom or a structure.
    #[inline]
    pub fn as_literal(&self) -> Option<Cow<'_, Literal>> {
        match self {
            Term::Atom(name) => Some(Cow::Owned(Literal::new(name.clone(), Arguments::new()))),
            Term::Structure(structure) => Some(Cow::Borrowed(structure)),
            _ => None,
        }
    }

    /// The parts of an atom or a structure, to change and make a new term from.
    pub fn to_literal(&self) -> Option<Literal> {
        self.as_literal().map(Cow::into_owned)
    }

    /// The name of an atom or a structure.
    #[inline]
    pub fn functor(&self) -> Option<&Symbol> {
        match self {
            Term::Atom(name) => Some(name),
            Term::Structure(structure) => Some(&structure.functor),
            _ => None,
        }
    }

    /// The arguments of a structure; other terms have none.
    #[inline]
    pub fn arguments(&self) -> &[Term] {
        if let Term::Structure(structure) = self { &structure.arguments } else { &[] }
    }

    /// The annotations of a literal, as a list.
    #[inline]
    pub fn annotations(&self) -> &Term {
        static NONE: Term = Term::Nil;
        if let Term::Structure(structure) = self { &structure.annotations } else { &NONE }
    }

    /// The same literal with these annotations in place of its own.
    pub fn with_annotations(&self, annotations: Term) -> Term {
        if annotations.is_nil() && self.annotations().is_nil() {
            return self.clone();
        }
        self.to_literal().map_or(self.clone(), |literal| Literal { annotations, ..literal }.into())
    }

    /// The elements of a list; other terms have none.
    pub fn items(&self) -> Items<'_> {
        Items(self)
    }

    /// Changes each element of a list, and of the lists in it; or else the term itself.
    pub(crate) fn map_leaves(&self, change: &dyn Fn(&Term) -> Term) -> Term {
        if !self.is_list() {
            return change(self);
        }
        Term::list(self.items().map(|it| deep(|| it.map_leaves(change))).collect::<Vec<_>>())
    }

    /// Whether this is `[]`.
    #[inline]
    pub fn is_nil(&self) -> bool {
        matches!(self, Term::Nil)
    }

    /// Whether this is a list.
    #[inline]
    pub fn is_list(&self) -> bool {
        matches!(self, Term::Nil | Term::Cons(_))
    }

    /// Whether it holds no variable.
    #[inline]
    pub fn is_ground(&self) -> bool {
        self.slot_limit() == 0
    }

    /// The text as `.print` shows it: a string has no quotes.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Term::String(text) => text.as_str().into(),
            other => other.to_string().into(),
        }
    }

    /// Whether it holds a reference count, so that dropping it is more than forgetting it.
    #[inline(always)]
    pub(crate) fn is_counted(&self) -> bool {
        match self {
            Term::Atom(name) => name.is_counted(),
            Term::String(_) | Term::Structure(_) | Term::Cons(_) => true,
            Term::Number(_) | Term::Variable(_) | Term::Nil => false,
        }
    }

    /// One more than the highest slot among its variables.
    #[inline]
    pub(crate) fn slot_limit(&self) -> u32 {
        match self {
            Term::Variable(variable) => variable.slot + 1,
            Term::Structure(structure) => structure.slot_limit,
            Term::Cons(cell) => cell.slot_limit,
            _ => 0,
        }
    }

    /// How many structures and list cells it has, counting a shared one each time that it appears.
    #[inline]
    pub(crate) fn size(&self) -> u32 {
        match self {
            Term::Structure(structure) => structure.size,
            Term::Cons(cell) => cell.size,
            _ => 0,
        }
    }

    /// A hash, the same in every run, on which ground terms that unify agree.
    #[inline(always)]
    pub(crate) fn fingerprint(&self) -> u32 {
        match self {
            Term::Atom(name) => name.fingerprint(),
            Term::String(text) => text.fingerprint(),
            Term::Number(number) if number.is_nan() => 2,
            Term::Number(number) => {
                // Adding zero turns -0.0 into 0.0.
                let bits = (number + 0.0).to_bits();
                ((bits ^ (bits >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
            }
            Term::Structure(structure) => structure.fingerprint,
            Term::Cons(cell) => cell.fingerprint,
            Term::Variable(_) | Term::Nil => 1,
        }
    }

    /// The term with the name of each variable, as a string, in its place.
    pub(crate) fn grounded(&self) -> Term {
        self.substitute(0, &mut |variable| Term::string(variable.name().unwrap_or("_".into())))
    }

    /// Rebuilds the term with each variable from slot `floor` up replaced, sharing the rest.
    #[inline(always)]
    pub(crate) fn substitute(&self, floor: u32, value: &mut dyn FnMut(Variable) -> Term) -> Term {
        self.rebuild(floor, value, Term::from)
    }

    /// As [`Term::substitute`], with `finish` to make a term of each literal that is rebuilt.
    pub(crate) fn rebuild(
        &self,
        floor: u32,
        value: &mut dyn FnMut(Variable) -> Term,
        finish: impl Fn(Literal) -> Term + Copy,
    ) -> Term {
        if self.slot_limit() <= floor {
            return self.clone();
        }
        match self {
            Term::Variable(variable) => value(*variable),
            Term::Structure(literal) => deep(|| {
                let mut part = |term: &Term| term.rebuild(floor, value, finish);
                finish(Literal {
                    namespace: literal.namespace.as_ref().map(&mut part),
                    negated: literal.negated,
                    functor: literal.functor.clone(),
                    arguments: literal.arguments.iter().map(&mut part).collect(),
                    annotations: part(&literal.annotations),
                })
            }),
            _ => deep(|| {
                let (mut heads, mut rest) = (Arguments::new(), self);
                while let Term::Cons(cell) = rest
                    && cell.slot_limit > floor
                {
                    heads.push(cell.head.rebuild(floor, value, finish));
                    rest = &cell.tail;
                }
                Term::list_with_tail(heads, rest.rebuild(floor, value, finish))
            }),
        }
    }
}

/// The elements of a list.
#[derive(Clone)]
pub struct Items<'a>(&'a Term);

impl<'a> Items<'a> {
    /// What has not been yielded yet; in the end, `[]` or the list's open tail.
    pub fn rest(&self) -> &'a Term {
        self.0
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = &'a Term;

    #[inline]
    fn next(&mut self) -> Option<&'a Term> {
        let Term::Cons(cell) = self.0 else { return None };
        self.0 = &cell.tail;
        Some(&cell.head)
    }
}

impl From<f64> for Term {
    fn from(number: f64) -> Self {
        Term::Number(number)
    }
}

impl From<i32> for Term {
    fn from(number: i32) -> Self {
        Term::Number(number.into())
    }
}

impl From<usize> for Term {
    fn from(number: usize) -> Self {
        Term::Number(number as f64)
    }
}

impl From<String> for Term {
    fn from(text: String) -> Self {
        Term::string(text)
    }
}

impl From<bool> for Term {
    fn from(truth: bool) -> Self {
        Term::Atom(if truth { symbol!("true") } else { symbol!("false") })
    }
}

#[cfg(test)]
#[test]
fn a_term_is_two_words() {
    assert_eq!(size_of::<Option<Term>>(), 16);
}
