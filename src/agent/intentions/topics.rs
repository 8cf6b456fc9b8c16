//! Which waiting intentions, or declared goals, an event may concern.

use std::collections::{BTreeMap, BTreeSet};

use crate::agent::beliefs::{Mask, PredicateSet, predicate_bit};
use crate::agent::interface::Ticket;
use crate::language::code::PredicateId;
use crate::term::Term;

/// Past this many queries of one formula, any change of the predicates that they read counts.
const MAX_TOPICS: usize = 16;
/// Asking this many watchers in turn is quicker than an index.
const FEW_WATCHERS: usize = 8;

/// The literals of a predicate that agree with the bound parts of one query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic {
    /// One bit, or all of them.
    channel: PredicateSet,
    mask: Mask,
    fingerprint: u32,
}

impl Topic {
    pub fn new<'a>(predicate: PredicateId, query: impl Iterator<Item = &'a Term> + Clone) -> Self {
        let mask = Mask::of(query.clone());
        let fingerprint = mask.fingerprint(query).unwrap_or_default();
        Self { channel: predicate_bit(predicate), mask, fingerprint }
    }

    /// Every event.
    pub fn any() -> Self {
        Self::whole(PredicateSet::MAX)
    }

    fn whole(channel: PredicateSet) -> Self {
        Self { channel, mask: Mask::default(), fingerprint: 0 }
    }

    fn covers(&self, channel: PredicateSet, arguments: &[Term]) -> bool {
        self.channel & channel != 0
            && self.mask.fingerprint(arguments.iter()).is_none_or(|it| it == self.fingerprint)
    }
}

/// The queries of one test of a formula.
#[derive(Debug, Default)]
pub struct QueryLog {
    topics: Vec<Topic>,
    /// The predicates of the queries past [`MAX_TOPICS`].
    others: PredicateSet,
}

impl QueryLog {
    #[inline(never)]
    pub fn note<'a>(
        &mut self,
        predicate: PredicateId,
        query: impl Iterator<Item = &'a Term> + Clone,
    ) {
        if self.topics.len() == MAX_TOPICS {
            self.others |= predicate_bit(predicate);
        } else {
            let topic = Topic::new(predicate, query);
            self.topics.extend((!self.topics.contains(&topic)).then_some(topic));
        }
    }

    /// What could change the outcome of the test, which has `read` these predicates and perhaps more.
    pub fn topics(mut self, read: PredicateSet) -> Box<[Topic]> {
        if read == PredicateSet::MAX {
            return [Topic::any()].into();
        }
        let mut broad = self.topics.iter().fold(read, |rest, it| rest & !it.channel) | self.others;
        while broad != 0 {
            let channel = 1 << broad.trailing_zeros();
            self.topics.push(Topic::whole(channel));
            broad ^= channel;
        }
        self.topics.into()
    }
}

const FIRST_TICKET: Ticket = Ticket { index: 0, serial: 0 };

#[derive(Debug, Default)]
pub struct Watchers {
    few: Vec<(Ticket, Box<[Topic]>)>,
    /// The watchers that were added while `few` was full.
    rest: Index,
}

impl Watchers {
    /// All that any watcher is interested in.
    pub fn interest(&self) -> PredicateSet {
        let topics = self.few.iter().flat_map(|(_, topics)| topics);
        topics.fold(self.rest.interest(), |all, topic| all | topic.channel)
    }

    pub fn add(&mut self, ticket: Ticket, topics: Box<[Topic]>) {
        if self.few.len() < FEW_WATCHERS {
            self.few.push((ticket, topics));
        } else {
            self.rest.add(ticket, topics);
        }
    }

    pub fn remove(&mut self, ticket: Ticket) {
        match self.few.iter().position(|(own, _)| *own == ticket) {
            Some(place) => drop(self.few.swap_remove(place)),
            None => self.rest.remove(ticket),
        }
    }

    /// Has each watcher look at every event.
    pub fn widen(&mut self) {
        self.few.iter_mut().for_each(|(_, topics)| *topics = [Topic::any()].into());
        self.rest.widen();
    }

    /// The watchers that an event with these arguments may concern, the oldest first.
    pub fn concerned(&self, channel: PredicateSet, arguments: &[Term]) -> Vec<Ticket> {
        let few = self.few.iter().filter(|it| it.1.iter().any(|it| it.covers(channel, arguments)));
        let mut found: Vec<Ticket> = few.map(|(ticket, _)| *ticket).collect();
        if !self.rest.topics.is_empty() {
            self.rest.find(channel, arguments, &mut found);
        }
        found.sort_unstable_by_key(|ticket| (ticket.serial, ticket.index));
        found.dedup();
        found
    }
}

#[derive(Debug, Default)]
struct Index {
    topics: BTreeMap<Ticket, Box<[Topic]>>,
    by_topic: BTreeSet<(Topic, Ticket)>,
    /// The channels of one bit that have a watcher.
    watched: PredicateSet,
}

impl Index {
    fn interest(&self) -> PredicateSet {
        let hears_all = self.by_topic.last().is_some_and(|(topic, _)| *topic == Topic::any());
        if hears_all { PredicateSet::MAX } else { self.watched }
    }

    /// The watchers from a topic on, to the end of its channel.
    fn onward(&self, topic: Topic) -> impl Iterator<Item = &(Topic, Ticket)> {
        let later = self.by_topic.range((topic, FIRST_TICKET)..);
        later.take_while(move |(own, _)| own.channel == topic.channel)
    }

    fn add(&mut self, ticket: Ticket, topics: Box<[Topic]>) {
        for &topic in &topics {
            self.by_topic.insert((topic, ticket));
            self.watched |= if topic == Topic::any() { 0 } else { topic.channel };
        }
        self.topics.insert(ticket, topics);
    }

    fn remove(&mut self, ticket: Ticket) {
        for topic in self.topics.remove(&ticket).unwrap_or_default() {
            self.by_topic.remove(&(topic, ticket));
            if topic != Topic::any() && self.onward(Topic::whole(topic.channel)).next().is_none() {
                self.watched &= !topic.channel;
            }
        }
    }

    fn widen(&mut self) {
        while let Some(&(_, ticket)) = self.by_topic.first().filter(|it| it.0 != Topic::any()) {
            self.remove(ticket);
            self.add(ticket, [Topic::any()].into());
        }
    }

    /// Looks up the arguments under each mask that is in use.
    fn find(&self, channel: PredicateSet, arguments: &[Term], found: &mut Vec<Ticket>) {
        found.extend(self.onward(Topic::any()).map(|(_, ticket)| ticket));
        let mut next = Some(Topic::whole(channel));
        while let Some(&(Topic { mask, .. }, _)) = next.and_then(|it| self.onward(it).next()) {
            let fingerprint = mask.fingerprint(arguments.iter()).unwrap_or(0);
            let agrees = |topic: &Topic| topic.mask == mask && topic.covers(channel, arguments);
            let under = self.onward(Topic { channel, mask, fingerprint });
            found.extend(under.take_while(|(topic, _)| agrees(topic)).map(|(_, ticket)| ticket));
            next = mask.successor().map(|mask| Topic { channel, mask, fingerprint: 0 });
        }
    }
}
