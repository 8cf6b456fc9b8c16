//! The plans met so far, and the column that each of their features goes in.
//!
//! The plans of one goal share columns: arguments by position, context variables by name. The
//! features of the episode's earlier choices have columns too.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::code::{Code, PLAN, Relation, Row, Test};
pub use crate::learning::trace::PREDECESSORS;
use crate::learning::{Candidate, Choice, PlanId, PlanProfile};
use crate::term::Term;

/// Further features of a goal are left out, with a warning, so that no term can make a choice slow.
pub const MAX_COLUMNS: usize = 4_096;
/// Lists and structures give their elements as features, down to this depth.
pub const MAX_NESTING: usize = 4;

/// Where a column's value comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Plan,
    Argument(usize),
    Variable(String),
    /// The plan, or one of the variables, of an earlier choice for `goal`; `back` others lie between.
    Earlier {
        goal: usize,
        back: usize,
        variable: Option<String>,
    },
    /// The element of a list that a recursion's counter points to, if it counts from `first`.
    Indexed {
        list: usize,
        counter: usize,
        first: usize,
    },
    /// The element at this index of the list or structure in another column.
    Element {
        of: usize,
        index: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Column {
    pub origin: Origin,
    /// Whether it holds lists. The column's value is then the list's length.
    pub is_list: bool,
    pub elements: Vec<usize>,
}

/// The columns of one goal.
#[derive(Clone, Debug)]
pub struct Schema {
    pub goal: String,
    pub columns: Vec<Column>,
    /// The columns that tell one option from another: the plan, and any variables that it takes.
    pub identity: Vec<usize>,
    /// The columns that are [`Origin::Indexed`].
    indexed: Vec<usize>,
    /// The columns that an earlier plan fills, for each value of [`Origin::Earlier::back`].
    pub inherited: BTreeMap<PlanId, [Option<Inherited>; PREDECESSORS]>,
}

#[derive(Clone, Debug)]
pub struct Inherited {
    pub plan: Option<usize>,
    /// The column of each feature. An argument gets none until it has been informative.
    pub features: Vec<Option<usize>>,
}

/// A plan, and the columns of its features.
#[derive(Clone, Debug)]
pub struct Entry {
    pub profile: Arc<PlanProfile>,
    pub goal: usize,
    columns: Vec<Option<usize>>,
}

/// All plans and goals.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub plans: BTreeMap<PlanId, Entry>,
    pub schemas: Vec<Schema>,
}

/// The value of a plan in the column [`PLAN`].
#[inline]
pub fn plan_code(plan: PlanId) -> Code {
    Code::category(plan.0)
}

/// The earlier choices that give features to a later one, the latest first.
///
/// A recursive goal carries its state in its arguments, so its own ancestors give none.
#[derive(Clone, Copy)]
pub struct Predecessors<'a>([Option<(&'a Choice, usize)>; PREDECESSORS]);

impl<'a> Predecessors<'a> {
    pub fn of(plan: &PlanProfile, earlier: &'a [Choice], mut parent: Option<usize>) -> Self {
        let (mut found, mut count) = ([None::<(&Choice, usize)>; PREDECESSORS], 0);
        for (index, choice) in earlier.iter().enumerate().rev().take(super::MAX_PATH) {
            let (taken, is_ancestor) = (choice.taken(), parent == Some(index));
            if is_ancestor {
                parent = choice.parent;
            }
            let repeats = is_ancestor && taken.plan.goal == plan.goal;
            if count < PREDECESSORS && !repeats && (is_ancestor || choice.succeeded != Some(false))
            {
                let peers = found.iter().flatten();
                let back =
                    peers.filter(|(peer, _)| peer.taken().plan.goal == taken.plan.goal).count();
                found[count] = Some((choice, back));
                count += 1;
            }
        }
        Self(found)
    }

    fn iter(&self) -> impl Iterator<Item = (&'a Choice, usize)> {
        self.0.into_iter().flatten()
    }
}

/// Whether an earlier choice's feature adds information. Most arguments are just passed down.
fn is_informative(earlier: &Choice, index: usize, option: &Candidate) -> bool {
    let (taken, value) = (earlier.taken(), &earlier.taken().values[index]);
    // An argument of an earlier call of the same goal, such as a step number, is superseded by this
    // call's, unless it was chosen.
    let was_chosen = || earlier.options.iter().any(|other| other.values.get(index) != Some(value));
    let is_new_argument = || {
        !matches!(value, Term::Variable(_))
            && !option.values.iter().take(option.plan.arity).any(|own| own == value)
            && (taken.plan.goal != option.plan.goal || was_chosen())
    };
    !taken.plan.ignored.contains(&index) && (index >= taken.plan.arity || is_new_argument())
}

/// The items of a list, or the arguments of a structure.
fn elements(term: &Term, nesting: usize) -> impl Iterator<Item = &Term> {
    let (mut items, mut arguments) = (term.items(), term.arguments().iter());
    let all = std::iter::from_fn(move || items.next().or_else(|| arguments.next()));
    all.take(if nesting < MAX_NESTING { MAX_COLUMNS } else { 0 })
}

impl Schema {
    pub fn new(goal: &str) -> Self {
        let plan = Column { origin: Origin::Plan, is_list: false, elements: Vec::new() };
        let (goal, inherited) = (goal.to_owned(), BTreeMap::new());
        Self { goal, columns: vec![plan], identity: vec![PLAN], indexed: Vec::new(), inherited }
    }

    pub fn is_full(&self) -> bool {
        self.columns.len() == MAX_COLUMNS
    }

    /// Adds a column, unless there is no room.
    pub fn add(&mut self, origin: Origin) -> Option<usize> {
        let column = Some(self.columns.len()).filter(|_| !self.is_full())?;
        match origin {
            Origin::Element { of, .. } => self.columns[of].elements.push(column),
            Origin::Indexed { .. } => self.indexed.push(column),
            _ => {}
        }
        self.columns.push(Column { origin, is_list: false, elements: Vec::new() });
        Some(column)
    }

    fn column(&mut self, origin: Origin) -> Option<usize> {
        self.columns.iter().position(|it| it.origin == origin).or_else(|| self.add(origin))
    }

    fn widen(&mut self, column: usize, term: &Term, nesting: usize) {
        self.columns[column].is_list |= term.is_list();
        for (index, element) in elements(term, nesting).enumerate() {
            let known = self.columns[column].elements.get(index).copied();
            match known.or_else(|| self.add(Origin::Element { of: column, index })) {
                Some(own) => self.widen(own, element, nesting + 1),
                None => break,
            }
        }
    }

    /// Writes a term into its columns, and says whether all its parts had one.
    #[inline(always)]
    fn fill(&self, column: usize, term: &Term, nesting: usize, row: &mut [Code]) -> bool {
        match *term {
            Term::Number(number) if number.is_finite() => row[column] = Code::number(number),
            Term::Atom(_) => row[column] = Code::of(term),
            _ => return self.fill_compound(column, term, nesting, row),
        }
        true
    }

    fn fill_compound(&self, column: usize, term: &Term, nesting: usize, row: &mut [Code]) -> bool {
        let (own, mut fits, mut length) = (&self.columns[column].elements, true, 0);
        for element in elements(term, nesting) {
            fits &= length < own.len() && self.fill(own[length], element, nesting + 1, row);
            length += 1;
        }
        let is_open_list =
            term.is_list() && nesting < MAX_NESTING && !self.identity.contains(&column);
        row[column] = if is_open_list { Code::number(length as f64) } else { Code::of(term) };
        fits
    }

    /// The column of the variable or argument that a column is, or is a part of.
    pub fn whole(&self, mut column: usize) -> usize {
        while let Origin::Element { of, .. } = self.columns[column].origin {
            column = of;
        }
        column
    }

    /// A hash of the values that tell an option from the others.
    #[inline]
    pub fn arm(&self, value: impl Fn(usize) -> Code) -> u64 {
        self.identity.iter().fold(0, |hash, &column| value(column).mix(hash))
    }

    #[inline]
    pub fn holds(&self, condition: &[Test], row: &[Code]) -> bool {
        // The test on the plan rejects the fewest rows, so it comes last.
        condition.iter().rev().all(|test| self.passes(test, row))
    }

    #[inline]
    pub fn passes(&self, test: &Test, row: &[Code]) -> bool {
        let accepts = |&column: &usize| row.get(column).is_some_and(|&code| test.accepts(code));
        if test.is_on_set() {
            self.columns[test.column].elements.iter().any(accepts)
                == (test.relation == Relation::Holds)
        } else {
            accepts(&test.column)
        }
    }
}

impl Catalog {
    /// Writes an option's features into `row`, and says whether all of them had a column.
    pub fn flatten(
        &self,
        entry: &Entry,
        option: &Candidate,
        from: Predecessors,
        row: &mut Row,
    ) -> bool {
        let schema = &self.schemas[entry.goal];
        if row.len() == schema.columns.len() {
            row.fill(Code::MISSING);
        } else {
            *row = smallvec::smallvec![Code::MISSING; schema.columns.len()];
        }
        let row = &mut row[..];
        row[PLAN] = plan_code(option.plan.id);
        let mut fits = true;
        for (column, term) in entry.columns.iter().zip(&option.values) {
            fits &= column.is_none_or(|column| schema.fill(column, term, 0, row));
        }
        for &column in &schema.indexed {
            let Origin::Indexed { list, counter, first } = schema.columns[column].origin else {
                continue;
            };
            let index =
                row[counter].as_number().filter(|it| it.fract() == 0.0 && *it >= first as f64);
            let element =
                index.and_then(|it| schema.columns[list].elements.get(it as usize - first));
            row[column] = element.map_or(Code::MISSING, |&element| row[element]);
        }
        for (earlier, back) in from.iter() {
            let taken = earlier.taken();
            let Some(columns) =
                schema.inherited.get(&taken.plan.id).and_then(|it| it[back].as_ref())
            else {
                fits = false;
                continue;
            };
            columns.plan.into_iter().for_each(|column| row[column] = plan_code(taken.plan.id));
            for (index, (column, term)) in columns.features.iter().zip(&taken.values).enumerate() {
                fits &= match *column {
                    Some(column) => schema.fill(column, term, 0, row),
                    None => !is_informative(earlier, index, option),
                };
            }
        }
        fits
    }

    /// Makes columns for all of an option's features.
    pub fn admit(&mut self, option: &Candidate, from: Predecessors) {
        let Entry { goal, columns, .. } = self.enter(&option.plan).clone();
        for (column, term) in columns.into_iter().zip(&option.values) {
            column.into_iter().for_each(|column| self.schemas[goal].widen(column, term, 0));
        }
        for (earlier, back) in from.iter() {
            let taken = earlier.taken();
            let (plan, theirs) = (&taken.plan, self.enter(&taken.plan).goal);
            let schema = &mut self.schemas[goal];
            let origin = |variable| Origin::Earlier { goal: theirs, back, variable };
            let mut features = Vec::new();
            for (index, (name, term)) in plan.features.iter().zip(&taken.values).enumerate() {
                let origin = origin(Some(name.clone()));
                let is_known = schema.columns.iter().any(|column| column.origin == origin);
                let is_wanted = is_known && !plan.ignored.contains(&index);
                let column = (is_wanted || is_informative(earlier, index, option))
                    .then(|| schema.column(origin));
                features.push(column.flatten());
                column.flatten().into_iter().for_each(|column| schema.widen(column, term, 0));
            }
            let plan_column = schema.column(origin(None));
            schema.inherited.entry(plan.id).or_default()[back] =
                Some(Inherited { plan: plan_column, features });
        }
    }

    /// The [`Origin::Indexed`] columns that a recursive goal lacks. It gets one for each argument
    /// that counts up or down by one, with each list that is passed down unchanged.
    pub fn missing_indexed(&self, steps: &[&Candidate]) -> Vec<Origin> {
        let [option, _, ..] = steps else { return Vec::new() };
        let (entry, mut missing) = (&self.plans[&option.plan.id], Vec::new());
        let schema = &self.schemas[entry.goal];
        let arguments = |keeps: &dyn Fn(&Term, &Term) -> bool| -> Vec<usize> {
            let always = |&index: &usize| {
                steps.windows(2).all(|two| keeps(&two[0].values[index], &two[1].values[index]))
            };
            let all = 0..option.plan.arity.min(super::FEW_VALUES);
            all.filter(always).filter_map(|index| entry.columns[index]).collect()
        };
        let counts = |step: f64| {
            arguments(&|a, b| a.as_number().is_some_and(|a| b.as_number() == Some(a + step)))
        };
        for counter in [1.0, -1.0].into_iter().flat_map(counts) {
            for list in arguments(&|a, b| a.is_list() && a == b) {
                missing.extend([0, 1].map(|first| Origin::Indexed { list, counter, first }));
            }
        }
        missing.retain(|origin| {
            !schema.is_full()
                && schema.indexed.iter().all(|&it| schema.columns[it].origin != *origin)
        });
        missing
    }

    /// A column that has to join the identity for these options to be told apart, if one has.
    ///
    /// A name is a likelier identity than a whole number, and that than a measurement. Among equals,
    /// the one that the plan mentions first is taken.
    pub fn missing_identity(&self, options: &[Candidate]) -> Option<(usize, usize)> {
        // The options of one plan stand together.
        options.windows(2).find(|two| two[0].plan.id == two[1].plan.id)?;
        let mut seen = Vec::with_capacity(options.len());
        for (index, option) in options.iter().enumerate() {
            let Some(entry) = self.plans.get(&option.plan.id) else { continue };
            let identity = &self.schemas[entry.goal].identity;
            // A variable is the likeliest identity, and those come last.
            let place = |column| entry.columns.iter().rposition(|it| *it == Some(column));
            let own = identity[1..].iter().filter_map(|&it| option.values.get(place(it)?));
            seen.push((own.fold(option.plan.id.0, |hash, term| Code::of(term).mix(hash)), index));
        }
        seen.sort_unstable();
        seen.windows(2).filter(|two| two[0].0 == two[1].0).find_map(|two| {
            let (one, other) = (&options[two[0].1], &options[two[1].1]);
            let entry = &self.plans[&one.plan.id];
            let values = entry.columns.iter().zip(one.values.iter().zip(&other.values));
            let differing = values.filter(|(_, (one, other))| Code::of(one) != Code::of(other));
            let kind = |term: &Term| term.as_number().map(|it| it.fract() != 0.0);
            let columns = differing.filter_map(|(column, (one, other))| {
                Some((kind(one).max(kind(other)), (*column)?))
            });
            Some((entry.goal, columns.min_by_key(|it| it.0)?.1))
        })
    }

    /// The entry of a plan, which is made if need be.
    pub fn enter(&mut self, plan: &Arc<PlanProfile>) -> &Entry {
        self.plans.entry(plan.id).or_insert_with(|| {
            let known = self.schemas.iter().position(|schema| schema.goal == plan.goal);
            let goal = known.unwrap_or_else(|| {
                self.schemas.push(Schema::new(&plan.goal));
                self.schemas.len() - 1
            });
            // The variables go first, so that no number of arguments can crowd them out.
            let mut columns = vec![None; plan.features.len()];
            for index in (plan.arity..columns.len()).chain(0..plan.arity.min(columns.len())) {
                let argument = (index < plan.arity).then_some(Origin::Argument(index));
                let origin =
                    argument.unwrap_or_else(|| Origin::Variable(plan.features[index].clone()));
                if !plan.ignored.contains(&index) {
                    columns[index] = self.schemas[goal].column(origin);
                }
            }
            Entry { profile: plan.clone(), goal, columns }
        })
    }

    pub fn remove(&mut self, plan: PlanId) {
        self.plans.remove(&plan);
        for schema in &mut self.schemas {
            schema.inherited.remove(&plan);
        }
    }

    /// The plans of a goal.
    pub fn plans_of(&self, goal: usize) -> impl Iterator<Item = &PlanProfile> {
        self.plans.values().filter(move |entry| entry.goal == goal).map(|entry| &*entry.profile)
    }
}
