//! What a client has asked for and been told, to hold the deployment to it later.

use std::collections::{BTreeMap, BTreeSet};

use rand::seq::IteratorRandom;

use super::report::{Invariant, Report};
use crate::Term;
use crate::learning::Random;

/// The functor of the beliefs that a soak writes.
const MARK: &str = "soak_mark";
/// With this many marks in place, the next write removes one, so the soak itself grows nothing.
const LIVE_MARKS: usize = 32;
/// How many of the latest orders and removed marks are checked again after each restart.
const REMEMBERED: usize = 256;

/// A goal that is posted under an idempotency key.
#[derive(Clone)]
pub struct Order {
    pub number: u64,
    pub agent: String,
    pub goal: Term,
    pub acknowledged: bool,
    outcome: Option<String>,
}

impl Order {
    pub fn key(&self) -> String {
        format!("soak-{}", self.number)
    }
}

/// The adding or the removing of a mark.
pub struct Write {
    pub number: u64,
    pub agent: String,
    pub removes: bool,
}

impl Write {
    pub fn belief(&self) -> Term {
        Term::structure(MARK, [(self.number as f64).into()])
    }
}

/// A mark that is only offered or withdrawn may be there or not.
#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Offered,
    Held,
    Withdrawn,
    Gone,
}

/// An answer from the deployment.
pub enum Observation {
    Written(Write),
    Journalled(u64),
    Outcome(u64, String),
    /// This order is still running, though the process that ran it is gone.
    Orphaned(u64),
    /// It has never heard of this order.
    Unknown(u64),
    /// A refusal, or anything else that promises nothing.
    Nothing,
}

#[derive(Default)]
pub struct ClientLog {
    last_number: u64,
    orders: BTreeMap<u64, Order>,
    marks: BTreeMap<u64, (String, Mark)>,
}

impl ClientLog {
    /// The log of one of several clients, whose numbers never meet.
    pub fn of_client(client: u64) -> Self {
        Self { last_number: client << 40, ..Self::default() }
    }

    pub fn order(&mut self, agent: &str, goal: impl FnOnce(u64) -> Term) -> Order {
        self.last_number += 1;
        let (number, agent) = (self.last_number, agent.to_owned());
        let order = Order { number, agent, goal: goal(number), acknowledged: false, outcome: None };
        self.orders.insert(number, order.clone());
        order
    }

    pub fn find(&self, number: u64) -> Option<&Order> {
        self.orders.get(&number)
    }

    pub fn orders(&self) -> impl DoubleEndedIterator<Item = &Order> {
        self.orders.values()
    }

    /// Offers a new mark to an agent, or withdraws an old one from whoever has it.
    pub fn write(&mut self, agent: &str, random: &mut Random) -> Write {
        let live: Vec<_> = self.marks.iter_mut().filter(|(_, it)| it.1 != Mark::Gone).collect();
        if live.len() >= LIVE_MARKS
            && let Some((&number, (agent, mark))) = live.into_iter().choose(random)
        {
            *mark = Mark::Withdrawn;
            return Write { number, agent: agent.clone(), removes: true };
        }
        self.last_number += 1;
        self.marks.insert(self.last_number, (agent.to_owned(), Mark::Offered));
        Write { number: self.last_number, agent: agent.to_owned(), removes: false }
    }

    pub fn record(&mut self, observation: Observation, report: &mut Report) {
        match observation {
            Observation::Written(Write { number, removes, .. }) => {
                report.acknowledged += 1;
                match self.marks.get_mut(&number) {
                    Some((_, mark)) if removes => *mark = Mark::Gone,
                    Some((_, mark @ Mark::Offered)) => *mark = Mark::Held,
                    _ => {}
                }
            }
            Observation::Journalled(number) => self.acknowledge(number, report),
            Observation::Outcome(number, outcome) => {
                self.acknowledge(number, report);
                let Some(order) = self.orders.get_mut(&number) else { return };
                let first = order.outcome.get_or_insert_with(|| outcome.clone());
                if *first != outcome {
                    let how = format!("`{}` was {first}, and later {outcome}", order.goal);
                    report.violate(Invariant::OneOutcome, how);
                }
            }
            Observation::Orphaned(number) => {
                self.orders.get(&number).into_iter().for_each(|order| {
                    let how = format!("`{}` is said to be running after a restart", order.goal);
                    report.violate(Invariant::OneOutcome, how);
                })
            }
            Observation::Unknown(number) => {
                self.orders.get(&number).into_iter().for_each(|order| {
                    let how = format!("{} no longer knows the goal `{}`", order.agent, order.goal);
                    report.violate(Invariant::NothingLost, how);
                })
            }
            Observation::Nothing => {}
        }
    }

    fn acknowledge(&mut self, number: u64, report: &mut Report) {
        if let Some(order) = self.orders.get_mut(&number) {
            report.acknowledged += u64::from(!std::mem::replace(&mut order.acknowledged, true));
        }
    }

    /// The agents that have been sent marks.
    pub fn marked(&self) -> BTreeSet<String> {
        self.marks.values().map(|(agent, _)| agent.clone()).collect()
    }

    /// Compares an agent's beliefs with what it has acknowledged. No write may be under way.
    pub fn audit(&self, agent: &str, beliefs: &[Term], report: &mut Report) {
        let marks = beliefs.iter().filter(|it| it.functor().is_some_and(|it| it.as_str() == MARK));
        let present: BTreeSet<u64> =
            marks.filter_map(|it| Some(it.arguments().first()?.as_number()? as u64)).collect();
        for (number, (_, mark)) in self.marks.iter().filter(|(_, (owner, _))| owner == agent) {
            let how = match (mark, present.contains(number)) {
                (Mark::Held, false) => "no longer believes",
                (Mark::Gone, true) => "again believes the removed",
                _ => continue,
            };
            report.violate(Invariant::NothingLost, format!("{agent} {how} `{MARK}({number})`"));
        }
    }

    /// Forgets the orders, as the journals are now free to.
    pub fn expire_orders(&mut self) {
        self.orders.clear();
    }

    /// Forgets all but the latest of what has just been checked.
    pub fn prune(&mut self) {
        while self.orders.len() > REMEMBERED {
            self.orders.pop_first();
        }
        let excess = self.marks.len().saturating_sub(REMEMBERED);
        self.marks.extract_if(.., |_, (_, mark)| *mark == Mark::Gone).take(excess).for_each(drop);
    }
}
