//! The memory that all of a node's journals share. The oldest ended goal, whoever has it, gives way.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::runtime::messages::{Command, Inbox, Message};

/// Room for about 800,000 small goals.
const MAX_NODE_BYTES: usize = 256 << 20;
/// What an entry costs in memory beside its key and its record.
const OVERHEAD_BYTES: usize = 256;

pub struct JournalBudget {
    max_bytes: usize,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    /// The owner and the size of each ended goal, by time of posting, sequence and owner's number.
    ended: BTreeMap<(u64, u64, u64), (Arc<Inbox>, usize)>,
    bytes: usize,
}

impl JournalBudget {
    /// For one of so many runtimes, all of which one node may come to hold.
    pub fn one_of(runtimes: usize) -> Arc<Self> {
        Arc::new(Self { max_bytes: MAX_NODE_BYTES / runtimes.max(1), index: Mutex::default() })
    }

    pub fn add(&self, owner: &Arc<Inbox>, seconds: u64, sequence: u64, bytes: usize) {
        let (mut index, bytes) = (self.index.lock(), bytes + OVERHEAD_BYTES);
        index.ended.insert((seconds, sequence, owner.number), (owner.clone(), bytes));
        index.bytes += bytes;
    }

    pub fn remove(&self, owner: &Inbox, seconds: u64, sequence: u64) {
        let mut index = self.index.lock();
        let removed = index.ended.remove(&(seconds, sequence, owner.number));
        index.bytes -= removed.map_or(0, |(_, bytes)| bytes);
    }

    /// Has the owners of the oldest goals forget them, until the rest fit.
    pub fn make_room(&self) {
        while let Some((owner, sequence)) = self.take_excess() {
            owner.notify(Message::Command(Command::ForgetGoal(sequence), None));
        }
    }

    fn take_excess(&self) -> Option<(Arc<Inbox>, u64)> {
        let mut index = Some(self.index.lock()).filter(|index| index.bytes > self.max_bytes)?;
        let ((_, sequence, _), (owner, bytes)) = index.ended.pop_first()?;
        index.bytes -= bytes;
        Some((owner, sequence))
    }
}
