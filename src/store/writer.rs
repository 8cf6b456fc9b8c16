//! The one way to write: a queue to a thread that commits all that is waiting with a single sync.
//!
//! A failed commit is kept and retried, so the store catches up once the disk works again.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;

use super::backend::Writes;
use super::{Batch, Store, StoreError};

/// With more than this in the queue, [`Writer::check`] turns new work away.
const MAX_QUEUED_BYTES: usize = 64 << 20;
/// What a job or a record costs in memory beside its bytes.
const OVERHEAD_BYTES: usize = 128;
/// How often a store that cannot write is tried again.
const RETRY_PERIOD: Duration = Duration::from_millis(500);

/// Called with each commit's duration, and whether it succeeded.
pub type Observer = Box<dyn Fn(Duration, bool) + Send + Sync>;
type Done = Box<dyn FnOnce(Result<(), StoreError>) + Send>;

struct Job {
    batch: Batch,
    bytes: usize,
    done: Done,
}

struct Shared {
    store: Store,
    observer: Observer,
    uncommitted: Mutex<Writes>,
    /// Why the last commit failed, if it did.
    last_error: Mutex<Option<StoreError>>,
    queued_bytes: AtomicUsize,
    /// Since the last commit that worked.
    staged_bytes: AtomicUsize,
}

fn bytes_of(batch: &Batch) -> usize {
    let values = batch.0.iter().filter_map(|(_, value)| value.as_ref());
    values.map(Vec::len).sum::<usize>() + (batch.0.len() + 1) * OVERHEAD_BYTES
}

impl Shared {
    fn commit(&self, jobs: impl IntoIterator<Item = Job>) {
        let (mut uncommitted, mut waiting, mut bytes) = (self.uncommitted.lock(), Vec::new(), 0);
        for job in jobs {
            uncommitted.extend(job.batch.0);
            waiting.push(job.done);
            bytes += job.bytes;
        }
        let result = if uncommitted.is_empty() { Ok(()) } else { self.attempt(&mut uncommitted) };
        drop(uncommitted);
        self.queued_bytes.fetch_sub(bytes, Relaxed);
        waiting.into_iter().for_each(|done| done(result.clone()));
    }

    fn attempt(&self, writes: &mut Writes) -> Result<(), StoreError> {
        let start = Instant::now();
        let result = self.store.backend.commit(writes).inspect(|()| writes.clear());
        if result.is_ok() {
            self.staged_bytes.store(0, Relaxed);
        }
        (self.observer)(start.elapsed(), result.is_ok());
        match (std::mem::replace(&mut *self.last_error.lock(), result.clone().err()), &result) {
            (None, Err(error)) => tracing::error!("{error}; trying again until it works"),
            (Some(_), Ok(())) => tracing::info!("the store can be written again"),
            _ => {}
        }
        result
    }

    /// `None` in the queue ends it.
    fn serve(&self, queue: &Receiver<Option<Job>>) {
        loop {
            let first = if self.last_error.lock().is_some() {
                queue.recv_timeout(RETRY_PERIOD)
            } else {
                queue.recv().map_err(RecvTimeoutError::from)
            };
            let mut ended = matches!(first, Err(RecvTimeoutError::Disconnected));
            let jobs = first.into_iter().chain(queue.try_iter().take(queue.len()));
            self.commit(jobs.inspect(|job| ended |= job.is_none()).flatten());
            if ended {
                return;
            }
        }
    }
}

pub struct Writer {
    shared: Arc<Shared>,
    /// `None` if each write is committed on its caller's thread.
    queue: Option<Sender<Option<Job>>>,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// Writes that are committed along with the next batch.
    staged: Mutex<Writes>,
}

impl Writer {
    /// A repeatable run has no thread to race with, so it writes `inline`.
    pub fn start(store: Store, inline: bool, observer: Observer) -> std::io::Result<Self> {
        let shared = Arc::new(Shared {
            store,
            observer,
            uncommitted: Mutex::default(),
            last_error: Mutex::new(None),
            queued_bytes: AtomicUsize::new(0),
            staged_bytes: AtomicUsize::new(0),
        });
        let staged = Mutex::default();
        if inline {
            return Ok(Self { shared, queue: None, thread: Mutex::default(), staged });
        }
        let ((queue, jobs), served) = (crossbeam_channel::unbounded(), shared.clone());
        let thread = std::thread::Builder::new().name("conatus-store".into());
        let thread = thread.spawn(move || served.serve(&jobs))?;
        Ok(Self { shared, queue: Some(queue), thread: Mutex::new(Some(thread)), staged })
    }

    /// For reading. It shows only what has been committed.
    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    /// Whether more may be written now. The queue is bounded only because callers wait for this.
    pub fn check(&self) -> Result<(), StoreError> {
        if self.queue.is_none() {
            self.shared.commit(None);
        }
        let behind = self.shared.queued_bytes.load(Relaxed) > MAX_QUEUED_BYTES;
        let last_error = self.shared.last_error.lock().clone();
        last_error.or(behind.then_some(StoreError::Behind)).map_or(Ok(()), Err)
    }

    /// Adds a batch to the next write, whoever makes it, without starting a commit.
    pub fn stage(&self, batch: Batch) {
        self.shared.staged_bytes.fetch_add(bytes_of(&batch), Relaxed);
        self.staged.lock().extend(batch.0);
    }

    /// Whether more should be staged now. What is staged piles up while the disk fails.
    pub fn can_stage(&self) -> bool {
        self.shared.staged_bytes.load(Relaxed) <= MAX_QUEUED_BYTES
    }

    /// Calls `done` when this batch and all before it are durable, or their commit has failed.
    pub fn write(
        &self,
        mut batch: Batch,
        done: impl FnOnce(Result<(), StoreError>) + Send + 'static,
    ) {
        // Held until the job is in the queue, or a later write could pass what was staged.
        let mut staged = self.staged.lock();
        batch.0.splice(..0, std::mem::take(&mut *staged));
        let bytes = bytes_of(&batch);
        self.shared.queued_bytes.fetch_add(bytes, Relaxed);
        let job = Some(Job { batch, bytes, done: Box::new(done) });
        let unsent = match &self.queue {
            Some(queue) => queue.send(job).err().and_then(|unsent| unsent.0),
            None => job,
        };
        drop(staged);
        if unsent.is_some() {
            self.shared.commit(unsent);
        }
    }

    /// Commits what is queued, and releases the store.
    pub fn close(&self) {
        self.queue.iter().for_each(|queue| drop(queue.send(None)));
        self.thread.lock().take().map(JoinHandle::join);
        self.shared.store.backend.close();
    }
}
