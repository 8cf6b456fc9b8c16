//! The features of a world: its values, flattened into the things that a tree can test.
//!
//! Numbers are ordered and other terms are categories. A list gives its elements, by position and
//! as a set.

use crate::learning::PlanProfile;
use crate::term::Term;

/// Elements past this many give no features, so that a long list cannot make a choice slow.
pub const MAX_LIST_ITEMS: usize = 32;

/// Something to know about an option: one of its plan's variables, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Feature {
    /// The index of the variable in [`PlanProfile::features`].
    pub variable: usize,
    /// Which part of its value.
    pub part: Part,
}

/// A part of a variable's value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Part {
    /// All of a value that is not a list.
    Whole,
    /// The element of a list at this index, from zero. Its name counts from one.
    Item(usize),
    /// Whether a list holds this term.
    Member(Term),
}

/// The term as a feature's value, unless it is not ground or not finite.
#[inline]
fn known(term: &Term) -> Option<Term> {
    match term {
        // Adding zero turns `-0.0` into `0.0`.
        Term::Number(number) => number.is_finite().then(|| (number + 0.0).into()),
        _ => term.is_ground().then(|| term.clone()),
    }
}

#[inline]
fn items(list: &Term) -> impl Iterator<Item = &Term> {
    list.items().take(MAX_LIST_ITEMS)
}

impl Feature {
    /// Its value among an option's `values`, unless that is missing.
    #[inline]
    pub fn value(&self, values: &[Term]) -> Option<Term> {
        let term = values.get(self.variable)?;
        match (&self.part, term.is_list()) {
            (Part::Whole, false) => known(term),
            (Part::Item(index), true) => known(items(term).nth(*index)?),
            (Part::Member(member), true) => Some(items(term).any(|item| item == member).into()),
            _ => None,
        }
    }

    /// Its name in the plan's own words: `K`, `Charges[1]` or `2 in Tools`.
    pub fn name(&self, plan: &PlanProfile) -> String {
        let variable = plan.features.get(self.variable).map_or("_", String::as_str);
        match &self.part {
            Part::Whole => variable.to_owned(),
            Part::Item(index) => format!("{variable}[{}]", index + 1),
            Part::Member(member) => format!("{member} in {variable}"),
        }
    }
}

/// Visits, once each and in a fixed order, the features that `values` give.
///
/// Missing values are left out, and so are the terms that a list does not hold. With `sets` off,
/// a list gives its elements by position alone.
#[inline]
pub fn flatten(values: &[Term], sets: bool, mut visit: impl FnMut(Feature, Term)) {
    for (variable, term) in values.iter().enumerate() {
        let mut give = |part, value| visit(Feature { variable, part }, value);
        if !term.is_list() {
            known(term).into_iter().for_each(|value| give(Part::Whole, value));
            continue;
        }
        for (index, item) in items(term).enumerate() {
            known(item).into_iter().for_each(|value| give(Part::Item(index), value));
        }
        for (index, item) in items(term).enumerate().take_while(|_| sets) {
            let repeated = items(term).take(index).any(|earlier| earlier == item);
            if !repeated && known(item).is_some() {
                give(Part::Member(item.clone()), true.into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learning::c45::tests::profile;
    use crate::term::Variable;

    fn names(values: &[Term], sets: bool) -> Vec<String> {
        let plan = profile(["K", "Tools"].map(String::from).to_vec());
        let mut names = Vec::new();
        flatten(values, sets, |feature, value| {
            assert_eq!(feature.value(values), Some(value));
            names.push(feature.name(&plan));
        });
        names
    }

    #[test]
    fn a_list_gives_its_elements_by_position_and_as_a_set() {
        let values = [Term::atom("a"), Term::list([2.into(), 2.into()])];
        assert_eq!(names(&values, true), ["K", "Tools[1]", "Tools[2]", "2 in Tools"]);
        assert_eq!(names(&values, false), ["K", "Tools[1]", "Tools[2]"]);
        let absent = Feature { variable: 1, part: Part::Member(3.into()) };
        assert_eq!(absent.value(&values), Some(false.into()));
    }

    #[test]
    fn what_is_unbound_or_not_finite_is_missing() {
        let values = [Term::Variable(Variable::unnamed(0)), Term::list([f64::NAN.into()])];
        assert!(names(&values, true).is_empty());
    }

    #[test]
    fn a_long_list_is_cut_short() {
        let values = [1.into(), Term::list((0..1000).map(Term::from))];
        assert_eq!(names(&values, true).len(), 1 + 2 * MAX_LIST_ITEMS);
    }
}
