//! An agent's record of the goals that were posted with a key, or without waiting.

mod budget;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

pub use self::budget::JournalBudget;
use crate::runtime::Error;
use crate::runtime::messages::{GoalId, Inbox, Reply, answer, refuse};
use crate::store::{Batch, GoalStatus, PostedGoal, decode, encode};
use crate::term::Term;

/// A goal that has ended is remembered for a day, unless one of the next two limits, or the
/// node's, comes first.
const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_GOALS: usize = 100_000;
const MAX_BYTES: usize = 64 << 20;
/// As many as an inbox holds.
const MAX_RUNNING: usize = 10_000;

struct Entry {
    /// A [`PostedGoal`] as it is stored. Its terms would take many times the room.
    record: Box<[u8]>,
    posted_seconds: u64,
    /// Who waits to hear that it is journalled; `None` once it is.
    posters: Option<Vec<Reply<String>>>,
    watchers: Vec<Reply<GoalStatus>>,
}

impl Entry {
    fn record(&self) -> Option<PostedGoal> {
        decode(&self.record)
    }
}

pub struct Journal {
    budget: Arc<JournalBudget>,
    owner: Arc<Inbox>,
    /// Keys come from the network, so this has the hasher that cannot be flooded.
    entries: HashMap<GoalId, Entry>,
    /// By sequence.
    ended: BTreeMap<u64, GoalId>,
    next_sequence: u64,
    bytes: usize,
}

/// Joins those who wait, now and then dropping any who have given up.
fn add_waiter<T>(waiting: &mut Vec<Reply<T>>, reply: Reply<T>) {
    if waiting.len().is_power_of_two() {
        waiting.retain(|reply| !reply.is_closed());
    }
    waiting.push(reply);
}

impl Journal {
    pub fn new(budget: Arc<JournalBudget>, owner: Arc<Inbox>) -> Self {
        let (entries, ended) = (HashMap::new(), BTreeMap::new());
        Self { budget, owner, entries, ended, next_sequence: 0, bytes: 0 }
    }

    pub fn restore(&mut self, goals: Vec<(String, PostedGoal)>) {
        goals.into_iter().for_each(|(id, record)| self.insert(id.into(), &record, None));
    }

    fn insert(&mut self, id: GoalId, goal: &PostedGoal, posters: Option<Vec<Reply<String>>>) {
        let (record, posted_seconds) = (Box::from(encode(goal)), goal.posted_seconds);
        let entry = Entry { record, posted_seconds, posters, watchers: Vec::new() };
        let bytes = id.len() + entry.record.len();
        self.next_sequence = self.next_sequence.max(goal.sequence + 1);
        self.bytes += bytes;
        if !matches!(goal.status, GoalStatus::Running) {
            self.ended.insert(goal.sequence, id.clone());
            self.budget.add(&self.owner, posted_seconds, goal.sequence, bytes);
        }
        self.entries.insert(id, entry);
    }

    fn remove(&mut self, id: &str) -> Option<Entry> {
        self.entries.remove(id).inspect(|entry| self.bytes -= id.len() + entry.record.len())
    }

    /// Forgets a goal that has ended, unless it has already.
    pub fn forget(&mut self, agent: &str, sequence: u64, batch: &mut Batch) {
        let Some(id) = self.ended.remove(&sequence) else { return };
        batch.goal(agent, &id, None);
        if let Some(entry) = self.remove(&id) {
            self.budget.remove(&self.owner, entry.posted_seconds, sequence);
        }
        if self.entries.capacity() > 4 * self.entries.len() {
            self.entries.shrink_to(2 * self.entries.len());
        }
    }

    pub fn running(&self) -> usize {
        self.entries.len() - self.ended.len()
    }

    pub fn knows(&self, id: &str) -> bool {
        self.entries.contains_key(id)
    }

    /// Forgets the oldest goals that are past a limit, and says whether there is room for another.
    pub fn make_room(&mut self, agent: &str, now: Duration, batch: &mut Batch) -> bool {
        while let Some((&sequence, oldest)) = self.ended.first_key_value() {
            let posted = Duration::from_secs(self.entries[oldest].posted_seconds);
            let is_full = self.entries.len() >= MAX_GOALS || self.bytes >= MAX_BYTES;
            if !is_full && now.saturating_sub(posted) <= MAX_AGE {
                break;
            }
            self.forget(agent, sequence, batch);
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
        self.insert(id.clone(), &record, Some(vec![poster]));
        (id, record)
    }

    /// Answers someone who posts under a key that it knows.
    pub fn repeat(&mut self, key: &str, goal: &Term, poster: Reply<String>) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        // As bytes, the names of variables do not count, and NaN equals itself.
        if let Some(first) = entry.record().filter(|first| encode(&first.goal) != encode(goal)) {
            let goal = first.goal.brief();
            return refuse(poster, Error::KeyReused { key: key.to_owned(), goal });
        }
        match &mut entry.posters {
            Some(posters) => add_waiter(posters, poster),
            None => answer(poster, key.to_owned()),
        }
    }

    pub fn accepted(&mut self, id: &str) {
        let posters = self.entries.get_mut(id).and_then(|entry| entry.posters.take());
        posters.into_iter().flatten().for_each(|poster| answer(poster, id.to_owned()));
    }

    /// The goal will not start, and its key is free again.
    pub fn refused(&mut self, id: &str, why: impl Fn() -> Error) {
        let posters = self.remove(id).and_then(|entry| entry.posters);
        posters.into_iter().flatten().for_each(|poster| refuse(poster, why()));
    }

    /// A goal's entry as it will be once it has ended.
    pub fn ending(&self, id: &str, status: GoalStatus) -> Option<PostedGoal> {
        Some(PostedGoal { status, ..self.entries.get(id)?.record()? })
    }

    pub fn end(&mut self, id: GoalId, status: GoalStatus) {
        let Some(record) = self.ending(&id, status) else { return };
        for watcher in self.remove(&id).into_iter().flat_map(|entry| entry.watchers) {
            answer(watcher, record.status.clone());
        }
        self.insert(id, &record, None);
    }

    /// Tells how a goal stands: now, or with `wait` when it has ended.
    pub fn look_up(&mut self, id: &str, wait: bool, reply: Reply<GoalStatus>) {
        let entry = self.entries.get_mut(id).filter(|entry| entry.posters.is_none());
        match entry.and_then(|entry| Some((entry.record()?.status, entry))) {
            Some((GoalStatus::Running, entry)) if wait => add_waiter(&mut entry.watchers, reply),
            Some((status, _)) => answer(reply, status),
            None => refuse(reply, Error::NoSuchGoal(id.to_owned())),
        }
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        for (&sequence, id) in &self.ended {
            self.budget.remove(&self.owner, self.entries[id].posted_seconds, sequence);
        }
    }
}
