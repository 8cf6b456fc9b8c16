//! Actions in and percepts out, as Rust values and as terms.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::Outcome;
use super::settings::MAX_ENTITIES;
use crate::term::{Symbol, Term, symbol};

/// The names of the predators, and of the food sites.
static NAMES: LazyLock<[[Symbol; MAX_ENTITIES]; 2]> = LazyLock::new(|| {
    ['p', 'f']
        .map(|prefix| std::array::from_fn(|at| Symbol::intern(&format!("{prefix}{}", at + 1))))
});

/// What the agent can do. Predators and food sites are numbered from 0, and named from `p1` and `f1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// Walk to a random place nearby.
    Explore,
    /// Close in on a predator in sight, by default the nearest, and strike it.
    Attack(Option<usize>),
    /// Walk to food that has been seen, by default the nearest, and eat one unit.
    Eat(Option<usize>),
    /// Run to the nearest refuge.
    Flee,
}

impl Action {
    /// The action's functor.
    pub fn name(self) -> &'static str {
        match self {
            Self::Explore => "explore",
            Self::Attack(_) => "attack",
            Self::Eat(_) => "eat",
            Self::Flee => "flee",
        }
    }
}

impl TryFrom<&Term> for Action {
    type Error = String;

    fn try_from(term: &Term) -> Result<Self, String> {
        let index = |name: &Term, prefix: char| {
            name.as_str()?.strip_prefix(prefix)?.parse::<usize>().ok()?.checked_sub(1)
        };
        let action = term.functor().and_then(|name| match (name.as_str(), term.arguments()) {
            ("explore", []) => Some(Self::Explore),
            ("attack", []) => Some(Self::Attack(None)),
            ("attack", [name]) => Some(Self::Attack(Some(index(name, 'p')?))),
            ("eat", []) => Some(Self::Eat(None)),
            ("eat", [name]) => Some(Self::Eat(Some(index(name, 'f')?))),
            ("flee", []) => Some(Self::Flee),
            _ => None,
        });
        action.ok_or_else(|| {
            format!("`{}` names no predator, like p1, or food, like f1", term.brief())
        })
    }
}

/// A predator or a food site that the agent is aware of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sighting {
    /// Which one it is.
    pub index: usize,
    /// The steps that it takes to walk there.
    pub distance: u32,
}

/// All that the agent perceives. It never includes a predator's health or damage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    /// The iteration, from 1.
    pub iteration: u64,
    /// The agent's health.
    pub health: u32,
    /// From 1 to 3 for each predator in sight, by its nearness; 0 in a refuge.
    pub danger: u32,
    /// The predators killed in this iteration.
    pub kills: u32,
    /// Whether the agent is in a refuge.
    pub sheltered: bool,
    /// The predators in sight, nearest first.
    pub predators: Vec<Sighting>,
    /// The sites that have been seen and still hold food, nearest first.
    pub food: Vec<Sighting>,
    /// How the iteration ended, once it has.
    pub ended: Option<Outcome>,
}

impl View {
    /// The view as percepts.
    pub fn percepts(&self) -> impl Iterator<Item = Term> {
        let numbers = [
            (symbol!("iteration"), self.iteration as f64),
            (symbol!("health"), self.health.into()),
            (symbol!("danger"), self.danger.into()),
            (symbol!("kills"), self.kills.into()),
        ];
        let seen = [(symbol!("predator"), &self.predators), (symbol!("food"), &self.food)];
        let sightings = seen.into_iter().zip(&*NAMES).flat_map(|((functor, all), names)| {
            all.iter().map(move |&Sighting { index, distance }| {
                let name = Term::Atom(names[index].clone());
                Term::structure(functor.clone(), [name, f64::from(distance).into()])
            })
        });
        let ended = |outcome: Outcome| Term::structure("ended", [Term::atom(outcome.name())]);
        let numbers = numbers.map(|(functor, value)| Term::structure(functor, [value.into()]));
        numbers
            .into_iter()
            .chain(sightings)
            .chain(self.sheltered.then(|| Term::Atom(symbol!("sheltered"))))
            .chain(self.ended.map(ended))
    }
}
