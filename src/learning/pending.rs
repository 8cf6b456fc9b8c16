//! Counts the tries that await an outcome, so that concurrent episodes do not all explore one
//! option.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// Counts tries by [`Price::key`](super::Price::key), for all agents that share a learner.
#[derive(Clone, Debug, Default)]
pub struct PendingTries(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    by_key: Mutex<FxHashMap<u64, u32>>,
    /// Saves taking the lock for every option of a lone episode.
    total: AtomicUsize,
}

/// One try, which is counted until this is dropped.
#[derive(Debug)]
pub struct PendingTry(PendingTries, u64);

impl PendingTries {
    /// Counts one more.
    pub fn begin(&self, key: u64) -> PendingTry {
        self.0.total.fetch_add(1, Relaxed);
        *self.0.by_key.lock().entry(key).or_default() += 1;
        PendingTry(self.clone(), key)
    }

    /// How many have this key.
    pub fn count(&self, key: u64) -> u32 {
        if self.0.total.load(Relaxed) == 0 {
            return 0;
        }
        self.0.by_key.lock().get(&key).copied().unwrap_or(0)
    }
}

impl Drop for PendingTry {
    fn drop(&mut self) {
        self.0.0.total.fetch_sub(1, Relaxed);
        let mut counts = self.0.0.by_key.lock();
        match counts.get_mut(&self.1) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = counts.remove(&self.1),
        }
    }
}
