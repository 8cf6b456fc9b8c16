//! Telling when a runtime has nothing more to do.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::sync::Notify;

/// Counts the agents and tasks that have something to do, or will have without anyone's help.
#[derive(Default)]
pub struct Activity {
    awake: AtomicUsize,
    quiet: Notify,
}

impl Activity {
    pub fn begin(&self) {
        self.awake.fetch_add(1, SeqCst);
    }

    pub fn end(&self) {
        if self.awake.fetch_sub(1, SeqCst) == 1 {
            self.quiet.notify_waiters();
        }
    }

    pub async fn quiet(&self) {
        loop {
            let notified = self.quiet.notified();
            if self.awake.load(SeqCst) == 0 {
                return;
            }
            notified.await;
        }
    }
}
