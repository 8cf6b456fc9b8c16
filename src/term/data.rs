//! Telling data from code, in a term that comes from another process.
//!
//! A plan may run a term that it is given, as in `+!check(Formula) <- ?Formula`. So every part of
//! such a term is checked, and not only the whole.

use smallvec::{SmallVec, smallvec};

use super::Term;

impl Term {
    /// The term and all within it, each with how deep it lies.
    pub fn parts(&self) -> impl Iterator<Item = (&Term, usize)> {
        let mut pending: SmallVec<[_; 8]> = smallvec![(self, 0)];
        std::iter::from_fn(move || {
            let (part, nesting) = pending.pop()?;
            let mut items = if part.is_list() { part.items() } else { part.annotations().items() };
            pending.extend(part.arguments().iter().chain(&mut items).map(|it| (it, nesting + 1)));
            pending.extend((!items.rest().is_nil()).then(|| (items.rest(), nesting + 1)));
            Some((part, nesting))
        })
    }

    /// What is wrong with its outermost name, if that means something to the engine.
    pub fn why_not_data(&self) -> Option<&'static str> {
        match self.functor()?.as_str() {
            name if name.starts_with('.') => {
                Some("is an internal action, and only data may be sent")
            }
            name if name.starts_with('{') => Some("is code, and only data may be sent"),
            "kqml_received" => Some("would pass for a message from an agent"),
            _ => None,
        }
    }
}
