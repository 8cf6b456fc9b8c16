//! Features: an option's values, flattened into the things that a learner can test.
//!
//! Numbers are ordered and other terms are categories. A list gives its elements, by position and
//! as a set. Nothing here allocates, except to print a name.

use super::PlanProfile;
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

/// What a feature comes to in one option.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// Unknown: not ground, not finite, or not there.
    Missing,
    /// A finite number, and never `-0.0`.
    Number(f64),
    /// Any other ground term.
    Category(&'a Term),
    /// The answer to a [`Part::Member`].
    Member(bool),
}

impl<'a> Value<'a> {
    #[inline]
    fn of(term: &'a Term) -> Self {
        match term {
            Term::Number(number) if number.is_finite() => Self::Number(number + 0.0),
            Term::Number(_) => Self::Missing,
            _ if term.is_ground() => Self::Category(term),
            _ => Self::Missing,
        }
    }
}

#[inline]
fn items(list: &Term) -> impl Iterator<Item = &Term> {
    list.items().take(MAX_LIST_ITEMS)
}

impl Feature {
    /// Its value among an option's `values`.
    #[inline]
    pub fn value<'a>(&self, values: &'a [Term]) -> Value<'a> {
        let Some(term) = values.get(self.variable) else { return Value::Missing };
        match (&self.part, term.is_list()) {
            (Part::Whole, false) => Value::of(term),
            (Part::Item(index), true) => items(term).nth(*index).map_or(Value::Missing, Value::of),
            (Part::Member(member), true) => Value::Member(items(term).any(|item| item == member)),
            _ => Value::Missing,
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
pub fn flatten<'a>(values: &'a [Term], sets: bool, mut visit: impl FnMut(Feature, Value<'a>)) {
    for (variable, term) in values.iter().enumerate() {
        let mut give = |part, value| {
            if value != Value::Missing {
                visit(Feature { variable, part }, value);
            }
        };
        if !term.is_list() {
            give(Part::Whole, Value::of(term));
            continue;
        }
        for (index, item) in items(term).enumerate() {
            give(Part::Item(index), Value::of(item));
        }
        for (index, item) in items(term).enumerate().take_while(|_| sets) {
            let repeated = items(term).take(index).any(|earlier| earlier == item);
            if !repeated && Value::of(item) != Value::Missing {
                give(Part::Member(item.clone()), Value::Member(true));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learning::PlanId;
    use crate::term::Variable;

    fn names(values: &[Term], sets: bool) -> Vec<String> {
        let features = ["K", "Tools"].map(String::from).to_vec();
        let (name, goal) = ("p".into(), "g/2".into());
        let plan = PlanProfile {
            id: PlanId(0),
            name,
            goal,
            features,
            arity: 2,
            commit: false,
            ignored: Vec::new(),
        };
        let mut names = Vec::new();
        flatten(values, sets, |feature, value| {
            assert_eq!(feature.value(values), value);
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
        assert_eq!(absent.value(&values), Value::Member(false));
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
