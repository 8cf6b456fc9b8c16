//! A bound on how much of one kind of work is under way. Past it, requests are refused at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::refusal::{Answer, Cause};

pub struct Limit {
    free: Arc<Semaphore>,
    limit: u32,
    work: &'static str,
}

impl Limit {
    pub fn new(limit: u32, work: &'static str) -> Self {
        Self { free: Arc::new(Semaphore::new(limit as usize)), limit, work }
    }

    /// Takes so much of it until the permit is dropped. What needs more than all takes all.
    pub fn take(&self, count: usize) -> Answer<OwnedSemaphorePermit> {
        let Self { free, limit, work } = self;
        free.clone().try_acquire_many_owned(count.min(*limit as usize) as u32).map_err(|_| {
            Cause::Overloaded.because(format!("the limit of {limit} {work} is reached"))
        })
    }
}
