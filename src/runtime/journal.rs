//! An agent's record of the goals that were posted with a key, or without waiting.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::Error;
use super::mailbox::Reply;
use crate::store::{Batch, GoalStatus, PostedGoal, encode};
use crate::term::Term;

/// A goal that has ended is remembered for a day, unless one of the next two limits comes first.
const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_GOALS: usize = 100_000;
const MAX_BYTES: usize = 64 << 20;
/// As many as an inbox holds.
const MAX_RUNNING: usize = 10_000;

pub(super) type GoalId = Arc<str>;

struct Entry {
    record: PostedGoal,
    bytes: usize,
    /// Who waits to hear that it is journalled; `None` once it is.
    posters: Option<Vec<Reply<String>>>,
    watchers: Vec<Reply<GoalStatus>>,
}

#[derive(Default)]
pub(super) struct Journal {
    /// Keys come from the network, so this has the hasher that cannot be flooded.
    entries: HashMap<GoalId, Entry>,
    /// By sequence.
    ended: BTreeMap<u64, GoalId>,
    next_sequence: u64,
    bytes: usize,
}

/// Joins those who wait, now and then dropping any who have given up.
fn enlist<T>(waiting: &mut Vec<Reply<T>>, reply: Reply<T>) {
    if waiting.len().is_power_of_two() {
        waiting.retain(|reply| !reply.is_closed());
    }
    waiting.push(reply);
}

impl Journal {
    pub fn restore(goals: Vec<(String, PostedGoal)>) -> Self {
        let mut journal = Self::default();
        for (id, record) in goals {
            let id = GoalId::from(id);
            journal.ended.insert(record.sequence, id.clone());
            journal.insert(id, record, None);
        }
        journal
    }

    fn insert(&mut self, id: GoalId, record: PostedGoal, posters: Option<Vec<Reply<String>>>) {
        let bytes = id.len() + encode(&record).len();
        (self.next_sequence, self.bytes) = (record.sequence + 1, self.bytes + bytes);
        self.entries.insert(id, Entry { record, bytes, posters, watchers: Vec::new() });
    }

    fn remove(&mut self, id: &str) -> Option<Entry> {
        self.entries.remove(id).inspect(|entry| self.bytes -= entry.bytes)
    }

    pub fn running(&self) -> usize {
        self.entries.len() - self.ended.len()
    }

    pub fn knows(&self, id: &str) -> bool {
        self.entries.contains_key(id)
    }

    /// Forgets the oldest goals that are past a limit, and says whether there is room for another.
    pub fn make_room(&mut self, agent: &str, now: Duration, batch: &mut Batch) -> bool {
        while let Some(oldest) = self.ended.first_entry() {
            let posted = Duration::from_secs(self.entries[oldest.get()].record.posted_seconds);
            let is_full = self.entries.len() >= MAX_GOALS || self.bytes >= MAX_BYTES;
            if !is_full && now.saturating_sub(posted) <= MAX_AGE {
                break;
            }
            let id = oldest.remove();
            batch.goal(agent, &id, None);
            self.remove(&id);
        }
        self.running() < MAX_RUNNING && self.bytes < MAX_BYTES
    }

    /// Enters a new goal. Its poster hears when it is [`Journal::accepted`] or [`Journal::refused`].
    pub fn begin(
        &mut self,
        key: Option<GoalId>,
        goal: Term,
        now: Duration,
        poster: Reply<String>,
    ) -> (GoalId, PostedGoal) {
        let (sequence, posted_seconds) = (self.next_sequence, now.as_secs());
        let unused = (now.as_micros()..).map(|time| GoalId::from(format!("{time:x}-{sequence}")));
        let id = key.into_iter().chain(unused.filter(|id| !self.knows(id))).next();
        let id = id.unwrap_or_default();
        let record = PostedGoal { sequence, posted_seconds, goal, status: GoalStatus::Running };
        self.insert(id.clone(), record.clone(), Some(vec![poster]));
        (id, record)
    }

    /// Answers someone who posts under a key that it knows.
    pub fn repeat(&mut self, key: &str, goal: &Term, poster: Reply<String>) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        // As bytes, the names of variables do not count, and NaN equals itself.
        if encode(&entry.record.goal) != encode(goal) {
            let goal = entry.record.goal.brief();
            return drop(poster.send(Err(Error::KeyReused { key: key.to_owned(), goal })));
        }
        match &mut entry.posters {
            Some(posters) => enlist(posters, poster),
            None => drop(poster.send(Ok(key.to_owned()))),
        }
    }

    pub fn accepted(&mut self, id: &str) {
        let posters = self.entries.get_mut(id).and_then(|entry| entry.posters.take());
        posters.into_iter().flatten().for_each(|poster| drop(poster.send(Ok(id.to_owned()))));
    }

    /// The goal will not start, and its key is free again.
    pub fn refused(&mut self, id: &str, why: impl Fn() -> Error) {
        let posters = self.remove(id).and_then(|entry| entry.posters);
        posters.into_iter().flatten().for_each(|poster| drop(poster.send(Err(why()))));
    }

    /// A goal's entry as it will be once it has ended.
    pub fn ending(&self, id: &str, status: GoalStatus) -> Option<PostedGoal> {
        self.entries.get(id).map(|entry| PostedGoal { status, ..entry.record.clone() })
    }

    pub fn end(&mut self, id: GoalId, status: GoalStatus) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        for watcher in std::mem::take(&mut entry.watchers) {
            drop(watcher.send(Ok(status.clone())));
        }
        let bytes = encode(&status).len();
        (entry.record.status, entry.bytes) = (status, entry.bytes + bytes);
        self.bytes += bytes;
        self.ended.insert(entry.record.sequence, id);
    }

    /// Tells how a goal stands: now, or with `wait` when it has ended.
    pub fn look_up(&mut self, id: &str, wait: bool, reply: Reply<GoalStatus>) {
        match self.entries.get_mut(id).filter(|entry| entry.posters.is_none()) {
            Some(entry) if wait && matches!(entry.record.status, GoalStatus::Running) => {
                enlist(&mut entry.watchers, reply);
            }
            Some(entry) => drop(reply.send(Ok(entry.record.status.clone()))),
            None => drop(reply.send(Err(Error::NoSuchGoal(id.to_owned())))),
        }
    }
}

#[cfg(test)]
#[test]
fn the_oldest_ended_goals_give_way_to_age_and_count() {
    let (mut journal, mut batch) = (Journal::default(), Batch::default());
    let mut post = |journal: &mut Journal, key: String, now| {
        assert!(journal.make_room("agent", now, &mut batch));
        let reply = tokio::sync::oneshot::channel().0;
        journal.begin(Some(key.into()), Term::atom("goal"), now, reply).0
    };
    post(&mut journal, "running".into(), Duration::ZERO);
    for number in 0..MAX_GOALS {
        let id = post(&mut journal, number.to_string(), Duration::ZERO);
        journal.end(id, GoalStatus::Interrupted);
    }
    assert_eq!(journal.entries.len(), MAX_GOALS);
    assert!(journal.knows("running") && !journal.knows("0") && journal.knows("1"));

    post(&mut journal, "late".into(), 2 * MAX_AGE);
    assert_eq!((journal.entries.len(), journal.running()), (2, 2));
}
