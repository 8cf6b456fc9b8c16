//! The internal actions, in a file for each subject. Each is declared once, with its arity and help.

mod agents;
mod assertions;
mod beliefs;
mod bookmarks;
mod chance;
mod collections;
mod control;
mod desires;
mod episodes;
mod events;
mod format;
mod intentions;
mod lists;
mod messages;
mod output;
mod plans;
mod prelude;
mod reference;
mod regex;
mod rules;
mod scopes;
mod sequences;
mod stacks;
mod strings;
mod terms;
mod thresholds;

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub use self::reference::reference;
use crate::agent::machine::{Flow, Machine};
use crate::language::Vocabulary;
use crate::language::code::ActionId;
use crate::term::Term;
pub use bookmarks::{Bookmarks, STRIDE};
pub use collections::{Collections, contents};
#[cfg(feature = "service")]
pub use episodes::episode_id;
pub use intentions::{plans_from, wait_reason};
pub use messages::send_to_one;

/// The subjects, in the order of the reference page.
const SUBJECTS: &[(&str, &[Action])] = &[
    ("Output", output::ACTIONS),
    ("Control and time", control::ACTIONS),
    ("Events and dates", events::ACTIONS),
    ("Messages", messages::ACTIONS),
    ("Agents and services", agents::ACTIONS),
    ("Beliefs", beliefs::ACTIONS),
    ("Rules", rules::ACTIONS),
    ("Plans", plans::ACTIONS),
    ("Asking about goals", intentions::ACTIONS),
    ("Changing goals", desires::ACTIONS),
    ("Goal conditions", scopes::ACTIONS),
    ("Assertions", assertions::ACTIONS),
    ("Lists", lists::ACTIONS),
    ("Parts of lists and strings", sequences::ACTIONS),
    ("Sets, queues and maps", collections::ACTIONS),
    ("Strings", strings::ACTIONS),
    ("Terms", terms::ACTIONS),
    ("Chance", chance::ACTIONS),
    ("Costs and late outcomes", episodes::ACTIONS),
    ("Thresholds", thresholds::ACTIONS),
];

/// Jason's actions that are left out, and what to use in their place.
const LEFT_OUT: &[(&str, &str)] = &[
    (".list_files", "plans cannot read folders; register a Rust action"),
    (".save_agent", "a deployment stores beliefs by itself; `.list_plans` prints plans"),
    (".perceive", "percepts arrive by themselves; use `.wait` to let one come"),
    (".puts", "use `.print`, or `.concat` to make a string"),
    (".print_unifier", "use `.intention(_, _, [im(_, _, _, Bindings) | _], current)`"),
    (".get_src_info", "the labels that `.intention` gives have `code_src` and `code_line`"),
    (".drop_future_intention", "use `.drop_intention` with the goal of the calling plan"),
    (".verbose", "set the log level with `--log`"),
    (".version", "run `conatus --version`"),
];

/// For an arity with no upper bound.
const MANY: usize = usize::MAX;

/// An action's result, or what was wrong with its arguments.
type Reply = Result<Flow, String>;

/// The arguments have no bound variable left in them, and their number is within the arity.
type Run = fn(&mut Machine<'_>, &[Term]) -> Reply;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Changes nothing, so look-ahead may run it.
    Pure,
    Effect,
    /// May end the turn or change the stack, so it cannot be part of a condition.
    Statement,
}

pub struct Action {
    pub name: &'static str,
    pub arity: RangeInclusive<usize>,
    pub kind: Kind,
    /// Whether it can be part of a step, as a test or a change of beliefs is.
    pub is_in_step: bool,
    /// Its arguments in brackets, then what it does. Empty for one that only the prelude uses.
    pub help: &'static str,
    pub run: Run,
}

const fn pure(
    name: &'static str,
    arity: RangeInclusive<usize>,
    help: &'static str,
    run: Run,
) -> Action {
    Action { name, arity, kind: Kind::Pure, is_in_step: true, help, run }
}

const fn effect(
    name: &'static str,
    arity: RangeInclusive<usize>,
    help: &'static str,
    run: Run,
) -> Action {
    Action { kind: Kind::Effect, ..pure(name, arity, help, run) }
}

const fn statement(
    name: &'static str,
    arity: RangeInclusive<usize>,
    help: &'static str,
    run: Run,
) -> Action {
    Action { kind: Kind::Statement, is_in_step: false, ..pure(name, arity, help, run) }
}

impl Action {
    /// For a statement that only changes beliefs.
    const fn in_step(self) -> Self {
        Self { is_in_step: true, ..self }
    }

    /// For an effect that is seen outside the agent.
    const fn ends_step(self) -> Self {
        Self { is_in_step: false, ..self }
    }
}

static ALL: LazyLock<Vec<&Action>> =
    LazyLock::new(|| SUBJECTS.iter().flat_map(|(_, actions)| *actions).collect());
static BY_NAME: LazyLock<FxHashMap<&str, ActionId>> = LazyLock::new(|| {
    (0..).zip(ALL.iter()).map(|(id, action)| (action.name, ActionId(id))).collect()
});

/// All the internal actions.
pub struct Actions;

impl Actions {
    #[inline]
    pub fn get(id: ActionId) -> &'static Action {
        ALL[usize::from(id.0)]
    }
}

impl Vocabulary for Actions {
    fn action(&self, name: &str) -> Option<(ActionId, RangeInclusive<usize>)> {
        BY_NAME.get(name).map(|&id| (id, Self::get(id).arity.clone()))
    }

    fn is_in_step(&self, action: ActionId) -> bool {
        Self::get(action).is_in_step
    }

    fn names(&self) -> Vec<&'static str> {
        ALL.iter().filter(|action| !action.help.is_empty()).map(|action| action.name).collect()
    }

    fn substitute(&self, name: &str) -> Option<&'static str> {
        LEFT_OUT.iter().find(|(known, _)| *known == name).map(|(_, help)| *help)
    }
}

fn wrong<T>(expected: &str, found: &Term) -> Result<T, String> {
    Err(format!("expected {expected}, found `{}`", found.brief()))
}

fn number(term: &Term) -> Result<f64, String> {
    term.as_number().map_or_else(|| wrong("a number", term), Ok)
}

fn list(term: &Term) -> Result<Vec<Term>, String> {
    if term.is_list() { Ok(term.items().cloned().collect()) } else { wrong("a list", term) }
}

/// The elements of a list that outlive the borrow of it.
pub(super) fn elements(list: &Term) -> impl Iterator<Item = Term> + use<> {
    let mut rest = list.clone();
    let next = move || {
        let Term::Cons(cell) = std::mem::take(&mut rest) else { return None };
        rest = cell.tail.clone();
        Some(cell.head.clone())
    };
    // Knowing the length, a query leaves no alternative after the last element.
    std::iter::from_fn(next).take(list.list_length().unwrap_or(usize::MAX))
}

/// The elements of a list, or else the term itself.
fn one_or_many(term: &Term) -> impl Iterator<Item = &Term> {
    (!term.is_list()).then_some(term).into_iter().chain(term.items())
}
