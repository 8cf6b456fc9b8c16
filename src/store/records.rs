//! What the stored bytes mean: the key and the value of each kind of record.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::backend::{Key, Section};
use super::{Store, StoreError};
use crate::agent::{BeliefChange, Failure, Rank, StoredPredicate};
use crate::term::Term;

/// Ends a predicate's name in a key. No UTF-8 text holds it.
const SEPARATOR: u8 = 0xff;
/// The item, beside those named after policies, that holds a learner's thresholds.
pub(super) const THRESHOLDS: &str = "thresholds";
/// What an error calls a policy's record.
pub(super) const LEARNING: &str = "learning";

/// How far a journalled goal has come.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum GoalStatus {
    /// It has not ended yet.
    Running,
    /// The goal, with its variables bound.
    Achieved(Term),
    /// The agent tried, and it failed.
    Failed(Failure),
    /// A crash, a panic, a stop or a reload cut it off. It may be partly done, and never runs again.
    Interrupted,
}

/// An entry in an agent's journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PostedGoal {
    /// Its place in the order of posting.
    pub sequence: u64,
    /// Since the Unix epoch.
    pub posted_seconds: u64,
    pub goal: Term,
    pub status: GoalStatus,
}

/// The bytes of one of the crate's own stored types.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("every stored type knows the lengths of its sequences")
}

/// The value that takes up exactly these bytes.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::take_from_bytes(bytes).ok().and_then(|(value, rest)| rest.is_empty().then_some(value))
}

/// A rank as bytes that sort as it does.
fn rank_bytes(rank: Rank) -> [u8; 8] {
    (rank ^ Rank::MIN).to_be_bytes()
}

/// The predicate that an item belongs to, and its rank unless it is the predicate's claim.
fn split_item(item: &[u8]) -> Option<(&str, Option<Rank>)> {
    let (predicate, rank) = item.split_at(item.iter().position(|&byte| byte == SEPARATOR)?);
    let rank = match &rank[1..] {
        [] => None,
        rank => Some(Rank::from_be_bytes(rank.try_into().ok()?) ^ Rank::MIN),
    };
    Some((str::from_utf8(predicate).ok()?, rank))
}

/// Writes that become durable together. Of two to one key, the later wins.
#[derive(Default)]
pub struct Batch(pub(super) Vec<(Key, Option<Vec<u8>>)>);

impl Batch {
    pub(super) fn set(&mut self, owner: &str, section: Section, item: &[u8], to: Option<Vec<u8>>) {
        self.0.push((Key { owner: owner.to_owned(), section, item: item.to_vec() }, to));
    }

    pub fn belief(&mut self, agent: &str, predicate: &str, change: BeliefChange) {
        let (rank, value) = match change {
            BeliefChange::Claim => (None, Some(Vec::new())),
            BeliefChange::Release => (None, None),
            BeliefChange::Put(rank, fact) => (Some(rank_bytes(rank)), Some(encode(&fact))),
            BeliefChange::Remove(rank) => (Some(rank_bytes(rank)), None),
        };
        let item = [predicate.as_bytes(), &[SEPARATOR], rank.as_ref().map_or(&[], |it| &it[..])];
        self.set(agent, Section::Beliefs, &item.concat(), value);
    }

    /// Writes a journal entry, or removes it.
    pub fn goal(&mut self, agent: &str, id: &str, goal: Option<&PostedGoal>) {
        self.set(agent, Section::Goals, id.as_bytes(), goal.map(encode));
    }

    pub fn world(&mut self, name: &str, state: &impl Serialize) -> Result<(), StoreError> {
        let bytes = postcard::to_stdvec(state)
            .map_err(|error| StoreError::Invalid(format!("cannot store `{name}`: {error}")))?;
        self.set(name, Section::World, &[], Some(bytes));
        Ok(())
    }
}

impl Store {
    pub(super) fn unreadable(&self, what: &str, owner: &str) -> StoreError {
        let mut reason = format!("the {what} of `{owner}` cannot be read");
        if [LEARNING, THRESHOLDS].contains(&what) {
            reason += " (`conatus export` still works, and writes that record as raw hex)";
        }
        StoreError::Damaged { place: self.backend.place().to_owned(), reason }
    }

    pub(crate) fn beliefs(&self, agent: &str) -> Result<Vec<StoredPredicate>, StoreError> {
        let (mut predicates, damaged) =
            (Vec::<StoredPredicate>::new(), || self.unreadable("beliefs", agent));
        for (item, value) in self.backend.read(agent, Section::Beliefs)? {
            let (predicate, rank) = split_item(&item).ok_or_else(damaged)?;
            let mut stored =
                predicates.pop_if(|stored| stored.predicate == predicate).unwrap_or_else(|| {
                    StoredPredicate { predicate: predicate.to_owned(), entries: Vec::new() }
                });
            if let Some(rank) = rank {
                stored.entries.push((rank, decode(&value).ok_or_else(damaged)?));
            }
            predicates.push(stored);
        }
        Ok(predicates)
    }

    /// An agent's journal by id, oldest first. What was running when it was written never ended.
    pub(crate) fn goals(&self, agent: &str) -> Result<Vec<(String, PostedGoal)>, StoreError> {
        let entry = |(id, value): (Vec<u8>, Vec<u8>)| {
            let mut goal: PostedGoal = decode(&value)?;
            if let GoalStatus::Running = goal.status {
                goal.status = GoalStatus::Interrupted;
            }
            Some((String::from_utf8(id).ok()?, goal))
        };
        let goals: Option<Vec<_>> =
            self.backend.read(agent, Section::Goals)?.into_iter().map(entry).collect();
        let mut goals = goals.ok_or_else(|| self.unreadable("journal", agent))?;
        goals.sort_by_key(|(_, goal)| goal.sequence);
        Ok(goals)
    }

    /// The agents that it has state for, less those that are known.
    #[cfg(feature = "cli")]
    pub(crate) fn agents_except(
        &self,
        is_known: impl Fn(&str) -> bool,
    ) -> Result<Vec<String>, StoreError> {
        let mut agents = Vec::new();
        for owner in self.backend.owners()? {
            if !is_known(&owner) && self.backend.read(&owner, Section::World)?.is_empty() {
                agents.push(owner);
            }
        }
        Ok(agents)
    }

    pub(crate) fn world<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, StoreError> {
        let found = self.backend.read(name, Section::World)?.pop();
        found.map(|(_, it)| decode(&it).ok_or_else(|| self.unreadable("state", name))).transpose()
    }
}
