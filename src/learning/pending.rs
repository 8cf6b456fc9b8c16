//! The tries whose outcomes are still awaited, so that many episodes at once do not all make one guess.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// Counts tries by [`Price::key`](super::Price::key), for all agents that share a learner.
#[derive(Clone, Debug, Default)]
pub struct PendingTries(Arc<Mutex<FxHashMap<u64, u32>>>);

/// One try, which is counted until this is dropped.
#[derive(Debug)]
pub struct PendingTry(PendingTries, u64);

impl PendingTries {
    /// Counts one more.
    pub fn begin(&self, key: u64) -> PendingTry {
        *self.0.lock().entry(key).or_default() += 1;
        PendingTry(self.clone(), key)
    }

    /// How many have this key.
    pub fn count(&self, key: u64) -> u32 {
        self.0.lock().get(&key).copied().unwrap_or(0)
    }
}

impl Drop for PendingTry {
    fn drop(&mut self) {
        let mut counts = self.0.0.lock();
        match counts.get_mut(&self.1) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = counts.remove(&self.1),
        }
    }
}
