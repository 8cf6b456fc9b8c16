//! Which waiting intentions an event may concern.

use std::collections::{BTreeMap, BTreeSet};

use super::beliefs::Mask;
use super::host::Ticket;
use super::waiting::{Interest, interest};
use crate::language::code::PredicateId;
use crate::term::Term;

/// Past this many queries of one formula, any change of the predicates that they read counts.
const MAX_TOPICS: usize = 16;

/// The literals of a predicate that agree with the bound parts of one query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic {
    /// One bit, or all of them.
    channel: Interest,
    mask: Mask,
    fingerprint: u32,
}

impl Topic {
    pub fn new<'a>(predicate: PredicateId, query: impl Iterator<Item = &'a Term> + Clone) -> Self {
        let mask = Mask::of(query.clone());
        let fingerprint = mask.fingerprint(query).unwrap_or_default();
        Self { channel: interest(predicate), mask, fingerprint }
    }

    /// Every event.
    pub fn any() -> Self {
        Self::whole(Interest::MAX)
    }

    fn whole(channel: Interest) -> Self {
        Self { channel, mask: Mask::default(), fingerprint: 0 }
    }
}

/// The queries of one test of a formula.
#[derive(Debug, Default)]
pub struct Asked {
    topics: Vec<Topic>,
    /// The predicates of those for which there was no room.
    others: Interest,
}

impl Asked {
    #[inline(never)]
    pub fn note<'a>(
        &mut self,
        predicate: PredicateId,
        query: impl Iterator<Item = &'a Term> + Clone,
    ) {
        if self.topics.len() == MAX_TOPICS {
            self.others |= interest(predicate);
        } else {
            let topic = Topic::new(predicate, query);
            self.topics.extend((!self.topics.contains(&topic)).then_some(topic));
        }
    }

    /// What could change the outcome of the test, which also depends on all that it `read`.
    pub fn topics(mut self, read: Interest) -> Box<[Topic]> {
        let mut broad = read | self.others;
        if broad == Interest::MAX {
            return [Topic::any()].into();
        }
        while broad != 0 {
            let channel = 1 << broad.trailing_zeros();
            self.topics.push(Topic::whole(channel));
            broad ^= channel;
        }
        self.topics.into()
    }
}

/// A ticket, behind its serial number so that the oldest comes first.
type Watcher = (u32, Ticket);

const FIRST_WATCHER: Watcher = (0, Ticket { index: 0, serial: 0 });

#[derive(Debug, Default)]
pub struct Watchers {
    topics: BTreeMap<Watcher, Box<[Topic]>>,
    by_topic: BTreeSet<(Topic, Watcher)>,
    /// The channels of one bit that have a watcher.
    heard: Interest,
}

impl Watchers {
    /// All that any watcher is interested in.
    pub fn interest(&self) -> Interest {
        if self.is_heard(Interest::MAX) { Interest::MAX } else { self.heard }
    }

    fn from(&self, topic: Topic) -> impl Iterator<Item = &(Topic, Watcher)> {
        self.by_topic
            .range((topic, FIRST_WATCHER)..)
            .take_while(move |it| it.0.channel == topic.channel)
    }

    fn is_heard(&self, channel: Interest) -> bool {
        self.from(Topic::whole(channel)).next().is_some()
    }

    pub fn add(&mut self, ticket: Ticket, topics: Box<[Topic]>) {
        for &topic in &topics {
            self.by_topic.insert((topic, (ticket.serial, ticket)));
            self.heard |= if topic == Topic::any() { 0 } else { topic.channel };
        }
        self.topics.insert((ticket.serial, ticket), topics);
    }

    pub fn remove(&mut self, ticket: Ticket) {
        for topic in self.topics.remove(&(ticket.serial, ticket)).unwrap_or_default() {
            self.by_topic.remove(&(topic, (ticket.serial, ticket)));
            if topic != Topic::any() && !self.is_heard(topic.channel) {
                self.heard &= !topic.channel;
            }
        }
    }

    /// Has each watcher look at every event.
    pub fn widen(&mut self) {
        while let Some(&(_, (_, ticket))) = self.by_topic.first().filter(|it| it.0 != Topic::any())
        {
            self.remove(ticket);
            self.add(ticket, [Topic::any()].into());
        }
    }

    /// Those whom an event with these arguments may concern, the oldest first.
    pub fn concerned(&self, channel: Interest, arguments: &[Term]) -> Vec<Ticket> {
        let mut found: Vec<Watcher> = self.from(Topic::any()).map(|it| it.1).collect();
        let mut next = Some(Topic::whole(channel));
        while let Some(&(Topic { mask, .. }, _)) = next.and_then(|topic| self.from(topic).next()) {
            let wanted = mask.fingerprint(arguments.iter());
            let under = self.from(Topic { channel, mask, fingerprint: wanted.unwrap_or(0) });
            let agrees =
                |it: &Topic| it.mask == mask && wanted.is_none_or(|own| own == it.fingerprint);
            found.extend(under.take_while(|it| agrees(&it.0)).map(|it| it.1));
            next = mask.successor().map(|mask| Topic { channel, mask, fingerprint: 0 });
        }
        found.sort_unstable();
        found.dedup();
        found.into_iter().map(|(_, ticket)| ticket).collect()
    }
}
