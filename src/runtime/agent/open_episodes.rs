//! The table of an agent's episodes whose outcomes are deferred.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::agent::{FeedbackRefusal, Tries};
use crate::learning::stable_hash;
use crate::store::EpisodeRecord;

/// Ten episodes a second can each stay open for a day.
const MAX_EPISODES: usize = 1_000_000;
const MAX_BYTES: usize = 1 << 30;
/// So many ids are remembered after they close, to tell repeated feedback from unknown.
const REMEMBERED_IDS: usize = 100_000;

/// Why an episode stopped being open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Closure {
    Feedback,
    Timeout,
    /// Another episode took its id.
    Replaced,
    Limit,
    /// It never ended, so there is nothing to learn.
    CutOff,
}

impl Closure {
    /// The values of the metric's label, in the order of the variants.
    pub const LABELS: [&str; 5] = ["feedback", "timeout", "replaced", "limit", "cut_off"];

    pub fn refusal(self) -> FeedbackRefusal {
        FeedbackRefusal::Closed(match self {
            Self::Feedback => "it has had its feedback already",
            Self::Timeout => "its time ran out, so the plan's own outcome stands",
            Self::Replaced => "a later episode took its id",
            Self::Limit => "too many episodes were open, so the plan's own outcome stands",
            Self::CutOff => "its goal was dropped or interrupted",
        })
    }
}

pub struct OpenEpisode {
    /// Its key in the store.
    pub number: u64,
    pub record: EpisodeRecord,
    pub tries: Tries,
    pub is_stored: bool,
    /// What it counts for in the table.
    bytes: usize,
}

impl OpenEpisode {
    pub fn new(number: u64, record: EpisodeRecord) -> Self {
        Self { number, record, tries: Tries::new(), is_stored: false, bytes: 0 }
    }

    /// Whether it will never end. Once it is out of the table, only a running episode shares its id.
    pub fn is_cut_off(&self) -> bool {
        self.record.ended.is_none() && Arc::strong_count(&self.record.id) == 1
    }
}

#[derive(Default)]
pub struct OpenEpisodes {
    by_id: FxHashMap<Arc<str>, Box<OpenEpisode>>,
    by_deadline: BTreeMap<(Duration, u64), Arc<str>>,
    /// Closed ones, until the learner's queue has room.
    unlearnt: VecDeque<Box<OpenEpisode>>,
    bytes: usize,
    next_number: u64,
    /// By the hash of their ids, each with its number; and the same in the order of closing.
    closures: FxHashMap<u64, (Closure, u64)>,
    closed: VecDeque<(u64, u64)>,
}

impl OpenEpisodes {
    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn next_number(&self) -> u64 {
        self.next_number
    }

    pub fn is_overfull(&self) -> bool {
        self.by_id.len() + self.unlearnt.len() > MAX_EPISODES || self.bytes > MAX_BYTES
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.by_deadline.first_key_value().map(|((deadline, _), _)| *deadline)
    }

    pub fn get(&self, id: &str) -> Option<&OpenEpisode> {
        self.by_id.get(id).map(|episode| &**episode)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut OpenEpisode> {
        self.by_id.values_mut().map(|episode| &mut **episode)
    }

    /// Adds one whose id is not in the table.
    pub fn insert(&mut self, mut episode: Box<OpenEpisode>) {
        self.count(&mut episode);
        let EpisodeRecord { id, deadline, .. } = &episode.record;
        self.by_deadline.insert((*deadline, episode.number), id.clone());
        self.by_id.insert(id.clone(), episode);
    }

    fn count(&mut self, episode: &mut OpenEpisode) {
        episode.bytes = episode.record.bytes();
        self.bytes += episode.bytes;
        self.next_number = self.next_number.max(episode.number.saturating_add(1));
    }

    pub fn remove(&mut self, id: &str) -> Option<Box<OpenEpisode>> {
        let episode = self.by_id.remove(id)?;
        self.by_deadline.remove(&(episode.record.deadline, episode.number));
        self.bytes -= episode.bytes;
        Some(episode)
    }

    /// Takes out the one whose deadline is nearest, if that is no later than `time`.
    pub fn remove_due(&mut self, time: Duration) -> Option<Box<OpenEpisode>> {
        let (_, id) = self.by_deadline.first_key_value().filter(|((due, _), _)| *due <= time)?;
        self.remove(&id.clone())
    }

    pub fn push_unlearnt(&mut self, mut episode: Box<OpenEpisode>) {
        self.count(&mut episode);
        self.unlearnt.push_back(episode);
    }

    pub fn pop_unlearnt(&mut self) -> Option<Box<OpenEpisode>> {
        self.unlearnt.pop_front().inspect(|episode| self.bytes -= episode.bytes)
    }

    pub fn pop_newest_unlearnt(&mut self) -> Option<Box<OpenEpisode>> {
        let episode = self.unlearnt.pop_back_if(|it| it.record.feedback().is_none())?;
        self.bytes -= episode.bytes;
        Some(episode)
    }

    pub fn has_unlearnt(&self) -> bool {
        !self.unlearnt.is_empty()
    }

    pub fn remember(&mut self, episode: &OpenEpisode, closure: Closure) {
        let hash = stable_hash(&episode.record.id);
        self.next_number = self.next_number.max(episode.number.saturating_add(1));
        self.closures.insert(hash, (closure, episode.number));
        self.closed.push_back((hash, episode.number));
        if self.closed.len() > REMEMBERED_IDS
            && let Some((hash, number)) = self.closed.pop_front()
            && self.closures.get(&hash).is_some_and(|&(_, latest)| latest == number)
        {
            self.closures.remove(&hash);
        }
    }

    /// The answer to feedback for an id that is not in the table.
    pub fn refusal(&self, id: &str) -> FeedbackRefusal {
        let closure = self.closures.get(&stable_hash(id));
        closure.map_or(FeedbackRefusal::Unknown, |(closure, _)| closure.refusal())
    }
}
