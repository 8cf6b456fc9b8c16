//! Sets, queues and maps that change in place, and that backtracking does not restore.
//!
//! Terms cannot change, so a program holds a handle such as `set([3])`. The list cell in it is
//! counted like any other, and that count tells when the collection can be freed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Action, Reply, effect, list, pure, wrong};
use crate::agent::machine::{Flow, Machine};
use crate::term::{Cons, Symbol, Term};

/// How many elements one collection may hold: as many as `.findall`.
const MAX_ELEMENTS: usize = 10_000_000;

pub const ACTIONS: &[Action] = &[
    effect(".set.create", 1..=1, "(Set) A new set.", |machine, arguments| {
        Ok(create(machine, &arguments[0], Collection::Set(BTreeSet::new())))
    }),
    effect(
        ".set.add",
        2..=2,
        "(Set, Element) Adds an element. An unbound `Set` gets a new one.",
        |machine, arguments| add(machine, &arguments[0], vec![arguments[1].clone()]),
    ),
    effect(".set.add_all", 2..=2, "(Set, Elements) Adds those of a list or a collection.", add_all),
    effect(".set.union", 2..=2, "(Set, Elements) The same as `.set.add_all`.", add_all),
    effect(
        ".set.remove",
        2..=2,
        "(Set, Element) Removes an element, and fails if it is not there.",
        |machine, arguments| {
            let element = machine.bindings().detach(&arguments[1]);
            Ok(set(machine, &arguments[0])?.remove(&element).into())
        },
    ),
    effect(
        ".set.intersection",
        2..=2,
        "(Set, Elements) Keeps only these.",
        |machine, arguments| retain(machine, arguments, true),
    ),
    effect(".set.difference", 2..=2, "(Set, Elements) Removes these.", |machine, arguments| {
        retain(machine, arguments, false)
    }),
    effect(".set.clear", 1..=1, "(Set) Empties it.", clear),
    effect(".set.copy", 2..=2, "(Set, Copy) A new set with the same elements.", copy),
    pure(".set.to_list", 2..=2, "(Set, List) Its elements, in order.", to_list),
    effect(
        ".queue.create",
        1..=2,
        "(Queue, priority) A new queue: first in, first out, or with `priority` least first.",
        |machine, arguments| {
            let queue = match arguments.get(1) {
                None => Collection::Queue(VecDeque::new()),
                Some(word) if word.as_str() == Some("priority") => {
                    Collection::Heap(BinaryHeap::new())
                }
                Some(word) => return wrong("`priority`", word),
            };
            Ok(create(machine, &arguments[0], queue))
        },
    ),
    effect(".queue.add", 2..=2, "(Queue, Element) Adds an element.", |machine, arguments| {
        get(machine, &arguments[0])?;
        add(machine, &arguments[0], vec![arguments[1].clone()])
    }),
    effect(
        ".queue.add_all",
        2..=2,
        "(Queue, Elements) Adds those of a list or a collection.",
        |machine, arguments| {
            get(machine, &arguments[0])?;
            add_all(machine, arguments)
        },
    ),
    pure(".queue.head", 2..=2, "(Queue, Element) The next element.", |machine, arguments| {
        let head = match get(machine, &arguments[0])? {
            Collection::Queue(queue) => queue.front().cloned(),
            Collection::Heap(heap) => heap.peek().map(|Reverse(least)| least.clone()),
            _ => return wrong("a queue", &arguments[0]),
        };
        Ok(answer(machine, &arguments[1], head))
    }),
    effect(
        ".queue.remove",
        2..=2,
        "(Queue, Element) Takes the next element out.",
        |machine, arguments| {
            let head = match get(machine, &arguments[0])? {
                Collection::Queue(queue) => queue.pop_front(),
                Collection::Heap(heap) => heap.pop().map(|Reverse(least)| least),
                _ => return wrong("a queue", &arguments[0]),
            };
            Ok(answer(machine, &arguments[1], head))
        },
    ),
    effect(".queue.clear", 1..=1, "(Queue) Empties it.", clear),
    effect(".queue.copy", 2..=2, "(Queue, Copy) A new queue with the same elements.", copy),
    pure(".queue.to_list", 2..=2, "(Queue, List) Its elements, the next first.", to_list),
    effect(".map.create", 1..=1, "(Map) A new map.", |machine, arguments| {
        Ok(create(machine, &arguments[0], Collection::Map(BTreeMap::new())))
    }),
    effect(
        ".map.put",
        3..=3,
        "(Map, Key, Value) Sets a key's value. An unbound `Map` gets a new one.",
        put,
    ),
    pure(
        ".map.get",
        3..=4,
        "(Map, Key, Value, Default) A key's value, or else the default.",
        |machine, arguments| {
            let key = machine.bindings().detach(&arguments[1]);
            Ok(match (map(machine, &arguments[0])?.get(&key).cloned(), arguments.get(3)) {
                (None, Some(default)) => machine.unify(&arguments[2], default),
                (value, _) => answer(machine, &arguments[2], value),
            })
        },
    ),
    effect(".map.remove", 3..=3, "(Map, Key, Value) Takes a key out.", |machine, arguments| {
        let key = machine.bindings().detach(&arguments[1]);
        let value = map(machine, &arguments[0])?.remove(&key);
        Ok(answer(machine, &arguments[2], value))
    }),
    pure(".map.key", 2..=2, "(Map, Key) Each key.", |machine, arguments| {
        map(machine, &arguments[0])?;
        member(machine, &arguments[1], &arguments[0])
    }),
    pure(".map.value", 2..=2, "(Map, Value) Each value.", |machine, arguments| {
        let values = map(machine, &arguments[0])?.values().cloned().collect();
        Ok(machine.each_alone(&arguments[1], values))
    }),
    effect(".map.clear", 1..=1, "(Map) Empties it.", clear),
    effect(".map.copy", 2..=2, "(Map, Copy) A new map with the same entries.", copy),
];

/// Its terms stand alone.
#[derive(Clone)]
pub enum Collection {
    Set(BTreeSet<Term>),
    Queue(VecDeque<Term>),
    Heap(BinaryHeap<Reverse<Term>>),
    Map(BTreeMap<Term, Term>),
}

impl Collection {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Set(_) => "set",
            Self::Queue(_) | Self::Heap(_) => "queue",
            Self::Map(_) => "map",
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Set(set) => set.len(),
            Self::Queue(queue) => queue.len(),
            Self::Heap(heap) => heap.len(),
            Self::Map(map) => map.len(),
        }
    }

    /// Its elements in order; for a map, its keys.
    fn elements(&self) -> Vec<Term> {
        match self {
            Self::Set(set) => set.iter().cloned().collect(),
            Self::Queue(queue) => queue.iter().cloned().collect(),
            Self::Heap(heap) => {
                heap.clone().into_sorted_vec().into_iter().rev().map(|it| it.0).collect()
            }
            Self::Map(map) => map.keys().cloned().collect(),
        }
    }

    /// As `.print` shows it.
    pub fn text(&self) -> String {
        let parts: Vec<String> = match self {
            Self::Map(map) => map.iter().map(|(key, value)| format!("{key}->{value}")).collect(),
            _ => self.elements().iter().map(Term::to_string).collect(),
        };
        if self.kind() == "queue" {
            format!("[{}]", parts.join(","))
        } else {
            format!("{{{}}}", parts.join(","))
        }
    }
}

/// An agent's collections, by number.
#[derive(Default)]
pub struct Collections {
    all: FxHashMap<u64, (Arc<Cons>, Collection)>,
    created: u64,
    /// How many there may be before the unused ones are next looked for.
    sweep_at: usize,
}

impl Collections {
    fn insert(&mut self, collection: Collection) -> Term {
        if self.all.len() >= self.sweep_at {
            self.all.retain(|_, (cell, _)| Arc::strong_count(cell) > 1);
            self.sweep_at = 2 * self.all.len();
        }
        self.created += 1;
        let (kind, number) = (collection.kind(), Term::list([(self.created as f64).into()]));
        if let Term::Cons(cell) = &number {
            self.all.insert(self.created, (cell.clone(), collection));
        }
        Term::structure(kind, [number])
    }
}

/// The collection that a term is the handle of, if it is one of this agent's.
pub fn find<'m>(machine: &'m mut Machine<'_>, handle: &Term) -> Option<&'m mut Collection> {
    let [Term::Cons(cell)] = handle.arguments() else { return None };
    let all = &mut machine.state.extras.as_mut()?.collections.all;
    let (own, collection) = all.get_mut(&(cell.head.as_number()? as u64))?;
    Arc::ptr_eq(own, cell).then_some(collection)
}

/// Whether a term has the form of a handle, be it this agent's or not.
pub fn is_handle(term: &Term) -> bool {
    let [number] = term.arguments() else { return false };
    matches!(term.functor().map(Symbol::as_str), Some("set" | "queue" | "map"))
        && number.list_length() == Some(1)
        && number.items().all(|it| it.as_number().is_some())
}

/// What a handle stands for, as a term by which to compare it with another.
pub fn contents(machine: &mut Machine<'_>, handle: &Term) -> Option<Term> {
    let collection = find(machine, handle)?;
    let values = if let Collection::Map(map) = collection {
        map.values().cloned().collect()
    } else {
        Vec::new()
    };
    Some(Term::structure(collection.kind(), [collection.elements(), values].map(Term::list)))
}

pub fn get<'m>(machine: &'m mut Machine<'_>, handle: &Term) -> Result<&'m mut Collection, String> {
    find(machine, handle).map_or_else(|| wrong("a set, queue or map of this agent", handle), Ok)
}

fn set<'m>(machine: &'m mut Machine<'_>, handle: &Term) -> Result<&'m mut BTreeSet<Term>, String> {
    if let Collection::Set(set) = get(machine, handle)? { Ok(set) } else { wrong("a set", handle) }
}

fn map<'m>(
    machine: &'m mut Machine<'_>,
    handle: &Term,
) -> Result<&'m mut BTreeMap<Term, Term>, String> {
    if let Collection::Map(map) = get(machine, handle)? { Ok(map) } else { wrong("a map", handle) }
}

fn create(machine: &mut Machine<'_>, variable: &Term, collection: Collection) -> Flow {
    let handle = machine.state.extras().collections.insert(collection);
    machine.unify(variable, &handle)
}

/// The handle, which is that of `empty` if it was unbound. There is room for `more` elements.
fn ready(
    machine: &mut Machine<'_>,
    handle: &Term,
    empty: Collection,
    more: usize,
) -> Result<Term, String> {
    if matches!(handle, Term::Variable(_)) {
        create(machine, handle, empty);
    }
    let handle = machine.bindings().resolve(handle);
    let fits = get(machine, &handle)?.len() + more <= MAX_ELEMENTS;
    fits.then_some(handle).ok_or_else(|| format!("it would have more than {MAX_ELEMENTS} elements"))
}

fn answer(machine: &mut Machine<'_>, target: &Term, value: Option<Term>) -> Flow {
    let Some(value) = value else { return Flow::Fail };
    let value = machine.bindings().attach(&value);
    machine.unify(target, &value)
}

fn elements(machine: &mut Machine<'_>, source: &Term) -> Result<Vec<Term>, String> {
    let Some(elements) = find(machine, source).map(|it| it.elements()) else { return list(source) };
    Ok(elements.iter().map(|element| machine.bindings().attach(element)).collect())
}

fn add(machine: &mut Machine<'_>, handle: &Term, mut elements: Vec<Term>) -> Reply {
    let handle = ready(machine, handle, Collection::Set(BTreeSet::new()), elements.len())?;
    elements.iter_mut().for_each(|element| *element = machine.bindings().detach(element));
    match get(machine, &handle)? {
        Collection::Set(set) => set.extend(elements),
        Collection::Queue(queue) => queue.extend(elements),
        Collection::Heap(heap) => heap.extend(elements.into_iter().map(Reverse)),
        Collection::Map(_) => return wrong("a set or a queue", &handle),
    }
    Ok(Flow::Next)
}

fn add_all(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let elements = elements(machine, &arguments[1])?;
    add(machine, &arguments[0], elements)
}

fn put(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let handle = ready(machine, &arguments[0], Collection::Map(BTreeMap::new()), 1)?;
    let [key, value] = [1, 2].map(|index| machine.bindings().detach(&arguments[index]));
    map(machine, &handle)?.insert(key, value);
    Ok(Flow::Next)
}

fn retain(machine: &mut Machine<'_>, arguments: &[Term], shared: bool) -> Reply {
    let others: BTreeSet<Term> = elements(machine, &arguments[1])?.into_iter().collect();
    set(machine, &arguments[0])?.retain(|element| others.contains(element) == shared);
    Ok(Flow::Next)
}

fn clear(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    match get(machine, &arguments[0])? {
        Collection::Set(set) => set.clear(),
        Collection::Queue(queue) => queue.clear(),
        Collection::Heap(heap) => heap.clear(),
        Collection::Map(map) => map.clear(),
    }
    Ok(Flow::Next)
}

fn copy(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let copy = get(machine, &arguments[0])?.clone();
    Ok(create(machine, &arguments[1], copy))
}

fn to_list(machine: &mut Machine<'_>, arguments: &[Term]) -> Reply {
    let elements = elements(machine, &arguments[0])?;
    Ok(machine.unify(&arguments[1], &Term::list(elements)))
}

/// `.member`, for what is not a list.
pub fn member(machine: &mut Machine<'_>, element: &Term, handle: &Term) -> Reply {
    let elements = match find(machine, handle) {
        Some(Collection::Set(set)) if element.is_ground() => {
            return Ok(set.contains(element).into());
        }
        Some(Collection::Map(map)) if element.is_ground() => {
            return Ok(map.contains_key(element).into());
        }
        Some(collection) => collection.elements(),
        None => return wrong("a list", handle),
    };
    Ok(machine.each_alone(element, elements))
}
