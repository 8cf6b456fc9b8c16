//! Places in the long lists that were read by index last, so that `.nth` need not walk from the head.

use std::sync::Arc;

use crate::term::Term;

/// The elements from one bookmark to the next.
pub const STRIDE: usize = 32;
/// Enough for a loop over a few lists at once. They stay in memory until others take their place.
const MAX_LISTS: usize = 4;

/// For each list, the latest first: itself, and its tails as far as it has been read.
#[derive(Default)]
pub struct Bookmarks(Vec<Vec<Term>>);

impl Bookmarks {
    pub fn nth(&mut self, list: &Term, index: usize) -> Option<Term> {
        let is_same = |tails: &Vec<Term>| matches!((&tails[0], list), (Term::Cons(one), Term::Cons(other)) if Arc::ptr_eq(one, other));
        let known = self.0.iter().position(is_same).map(|place| self.0.remove(place));
        self.0.insert(0, known.unwrap_or_else(|| vec![list.clone()]));
        self.0.truncate(MAX_LISTS);
        let tails = &mut self.0[0];
        while tails.len() <= index / STRIDE {
            let mut items = tails.last()?.items();
            items.nth(STRIDE - 1)?;
            tails.push(items.rest().clone());
        }
        tails[index / STRIDE].items().nth(index % STRIDE).cloned()
    }
}
