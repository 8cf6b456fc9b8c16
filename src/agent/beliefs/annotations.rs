//! The annotations of a belief or an event.

use std::sync::{Arc, OnceLock};

use imbl::OrdSet;

use crate::term::{Symbol, Term, symbol};

/// Up to this many annotations, making a new list is quicker than changing a set.
const SHORT_LIST: usize = 16;

/// A sorted list of annotations. Nearly all are a single `source(name)`, which takes no allocation.
#[derive(Clone, Debug, PartialEq)]
pub enum Annotations {
    Source(Symbol),
    List(Term),
    /// A large set, as when many agents tell the same belief. They are ground.
    Many(Arc<Gathered>),
}

#[derive(Debug, PartialEq)]
pub struct Gathered {
    set: OrdSet<Term>,
    /// Made when it is first asked for.
    list: OnceLock<Term>,
}

impl Annotations {
    /// `[source(self)]`
    #[inline]
    pub fn own() -> Self {
        Self::Source(own_name())
    }

    /// Becomes [`Annotations::own`], which it mostly is already.
    #[inline(always)]
    pub fn make_own(&mut self) {
        if !matches!(self, Self::Source(name) if *name == own_name()) {
            *self = Self::own();
        }
    }

    /// As `drop`, without a call for the usual case that has nothing to free.
    #[inline(always)]
    pub fn discard(self) {
        if matches!(&self, Self::Source(name) if !name.is_counted()) {
            std::mem::forget(self);
        }
    }

    /// `[source(percept)]`
    pub fn percept() -> Self {
        Self::Source(symbol!("percept"))
    }

    /// These annotations, with `source(self)` if they name no source.
    pub fn sourced(list: &Term) -> Self {
        if list.items().any(is_source) { Self::exactly(list) } else { Self::own().with(list) }
    }

    /// These annotations, and no others.
    pub fn exactly(list: &Term) -> Self {
        Self::sorted(if list.list_length() == Some(1) {
            list.clone()
        } else {
            list.union(&Term::Nil)
        })
    }

    /// As [`Annotations::exactly`], for a list that is sorted and has no repeats.
    fn sorted(list: Term) -> Self {
        let mut items = list.items();
        match (items.next().and_then(plain_source), items.rest()) {
            (Some(name), Term::Nil) => Self::Source(name.clone()),
            _ => Self::List(list),
        }
    }

    /// What the annotations of `literal` become when `sender` sends it: its sources nest in the new one.
    pub fn sent_by(sender: &Symbol, literal: &Term) -> Self {
        if literal.annotations().is_nil() {
            return Self::Source(sender.clone());
        }
        let (sources, others): (Vec<_>, Vec<_>) =
            literal.annotations().items().cloned().partition(is_source);
        let source = source(sender).with_annotations(Term::list(sources));
        Self::exactly(&Term::cons(source, Term::list(others)))
    }

    /// These and more.
    pub fn with(&self, more: &Term) -> Self {
        if more.is_nil() { self.clone() } else { Self::sorted(self.list().union(more)) }
    }

    /// A belief's annotations, once it has gained these too.
    pub(super) fn joined_by(&self, more: &Self) -> Self {
        let more = more.list();
        let is_long = |list: &Term| list.is_ground() && list.list_length() > Some(SHORT_LIST);
        let mut set = match self {
            Self::Many(many) if more.is_ground() => many.set.clone(),
            Self::List(list) if more.is_ground() && is_long(list) => {
                list.items().cloned().collect()
            }
            _ => return self.with(&more),
        };
        set.extend(more.items().cloned());
        Self::gathered(set)
    }

    fn gathered(set: OrdSet<Term>) -> Self {
        if set.len() <= SHORT_LIST {
            return Self::sorted(Term::list(set.iter().cloned()));
        }
        Self::Many(Arc::new(Gathered { set, list: OnceLock::new() }))
    }

    /// These without `others`; `None` if that leaves none.
    pub fn without(&self, others: &Self) -> Option<Self> {
        let kept: Vec<Term> = match (self, others) {
            _ if self == others => return None,
            (Self::Source(_), Self::Source(_)) => return Some(self.clone()),
            (Self::Source(name), Self::List(others)) => {
                let is_new = others.items().all(|other| plain_source(other) != Some(name));
                return is_new.then(|| self.clone());
            }
            (_, Self::Many(others)) => {
                self.list().items().filter(|it| !others.set.contains(*it)).cloned().collect()
            }
            (Self::Many(own), _) => {
                let mut set = own.set.clone();
                others.list().items().for_each(|other| drop(set.remove(other)));
                return (!set.is_empty()).then(|| Self::gathered(set));
            }
            _ => {
                let (own, others) = (self.list(), others.list());
                own.items()
                    .filter(|it| !others.items().any(|other| other == *it))
                    .cloned()
                    .collect()
            }
        };
        (!kept.is_empty()).then(|| Self::sorted(Term::list(kept)))
    }

    pub fn has_source(&self) -> bool {
        match self {
            Self::Source(_) => true,
            Self::List(list) => list.items().any(is_source),
            Self::Many(many) => many.set.iter().any(is_source),
        }
    }

    pub fn list(&self) -> Term {
        match self {
            Self::Source(name) => Term::list([source(name)]),
            Self::List(list) => list.clone(),
            Self::Many(many) => {
                many.list.get_or_init(|| Term::list(many.set.iter().cloned())).clone()
            }
        }
    }

    /// Changes the list, if there is one; only a list can hold variables.
    #[inline]
    pub fn map(&self, change: impl FnOnce(&Term) -> Term) -> Self {
        match self {
            Self::Source(_) | Self::Many(_) => self.clone(),
            Self::List(list) => Self::exactly(&change(list)),
        }
    }

    #[inline]
    pub fn slot_limit(&self) -> u32 {
        if let Self::List(list) = self { list.slot_limit() } else { 0 }
    }
}

#[inline(always)]
fn own_name() -> Symbol {
    symbol!("self")
}

fn source(name: &Symbol) -> Term {
    Term::structure(symbol!("source"), [Term::Atom(name.clone())])
}

/// The name in `source(name)`, if there is no more to it than that.
fn plain_source(annotation: &Term) -> Option<&Symbol> {
    let Term::Structure(literal) = annotation else { return None };
    let [Term::Atom(name)] = &literal.arguments[..] else { return None };
    (literal.is_plain() && literal.functor == symbol!("source")).then_some(name)
}

/// Whether a literal is annotated `source(percept)`.
pub fn is_percept(literal: &Term) -> bool {
    literal
        .annotations()
        .items()
        .any(|annotation| plain_source(annotation) == Some(&symbol!("percept")))
}

pub fn is_source(annotation: &Term) -> bool {
    annotation.arguments().len() == 1 && annotation.functor() == Some(&symbol!("source"))
}
