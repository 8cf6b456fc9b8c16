//! Runs all the agent actors of one thread in turn, as a single tokio task.
//!
//! Waking a tokio task costs more than most messages take to handle. Here one agent wakes another
//! with a push onto a plain queue. The agents also share one budget of work, after which timers,
//! sockets and the other actors get their turn.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use slab::Slab;
use tokio::task::coop::has_budget_remaining;

use super::{Activity, contain};

/// The instructions in one slice: about a quarter of a millisecond.
pub const SLICE_FUEL: u32 = 30_000;
/// A slice ends after this time even if it has fuel left, since an instruction may walk a large term.
const LONGEST_SLICE: Duration = Duration::from_micros(500);
/// A slice of a few instructions never reads the clock, so the scheduler does after so many.
const UNTIMED_SLICES: u32 = 16;

pub type Task = Pin<Box<dyn Future<Output = ()>>>;
pub type TaskId = usize;
type MakeTask = Box<dyn FnOnce(TaskId) -> Task + Send>;

thread_local! {
    static READY: RefCell<VecDeque<TaskId>> = const { RefCell::new(VecDeque::new()) };
    /// The fuel that has been used since the scheduler last yielded.
    static FUEL_USED: Cell<u32> = const { Cell::new(0) };
    /// When the clock was first read since the scheduler last yielded or was idle.
    static STARTED: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Puts a task in line. Only a task of the same scheduler may call this.
#[inline]
pub fn wake_local(task: TaskId) {
    READY.with_borrow_mut(|ready| ready.push_back(task));
}

/// Counts a slice against the budget.
#[inline]
pub fn spend(fuel: u32) {
    FUEL_USED.set(FUEL_USED.get() + fuel);
}

/// Whether the slices since the last yield have taken too long. It then yields after this one.
pub fn is_overdue() -> bool {
    let now = Instant::now();
    let started = STARTED.get().unwrap_or(now);
    STARTED.set(Some(started));
    let is_overdue = now - started > LONGEST_SLICE;
    if is_overdue {
        FUEL_USED.set(SLICE_FUEL);
    }
    is_overdue
}

#[derive(Clone, Default)]
pub struct Scheduler(Arc<Shared>);

/// What other tasks and threads can reach.
#[derive(Default)]
struct Shared {
    pending: Mutex<Pending>,
    /// Changes only under the lock, and saves taking it when nothing is pending.
    has_pending: AtomicBool,
}

#[derive(Default)]
struct Pending {
    spawned: Vec<MakeTask>,
    woken: Vec<TaskId>,
    /// Set only while the scheduler is idle. A wake-up during a yield would cut that short.
    idle: Option<Waker>,
}

impl Shared {
    fn add(&self, add: impl FnOnce(&mut Pending)) {
        let mut pending = self.pending.lock();
        add(&mut pending);
        self.has_pending.store(true, Ordering::Relaxed);
        let idle = pending.idle.take();
        drop(pending);
        idle.into_iter().for_each(Waker::wake);
    }
}

struct TaskWaker {
    task: TaskId,
    is_woken: AtomicBool,
    scheduler: Weak<Shared>,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_woken.swap(true, Ordering::AcqRel)
            && let Some(scheduler) = self.scheduler.upgrade()
        {
            scheduler.add(|pending| pending.woken.push(self.task));
        }
    }
}

struct Entry {
    task: Task,
    waker: Waker,
    wake_state: Arc<TaskWaker>,
}

impl Entry {
    #[inline]
    fn poll(&mut self) -> Poll<()> {
        // If a wake-up is missed here, it has put the task in line again.
        if self.wake_state.is_woken.load(Ordering::Relaxed) {
            self.wake_state.is_woken.swap(false, Ordering::AcqRel);
        }
        // A panic that the actor has not contained ends it, but none of the others.
        let poll = || self.task.as_mut().poll(&mut Context::from_waker(&self.waker));
        contain(poll).unwrap_or(Poll::Ready(()))
    }
}

impl Scheduler {
    pub fn spawn(&self, make: MakeTask) {
        self.0.add(|pending| pending.spawned.push(make));
    }

    /// Runs until its thread ends. It counts as activity while any task is in line.
    pub async fn run(self, activity: Arc<Activity>, is_virtual: bool) {
        let (mut tasks, mut slices, mut worked) = (Slab::new(), 0_u32, Duration::ZERO);
        loop {
            poll_fn(|context| self.poll_pending(context)).await;
            activity.begin();
            while let Some(id) = self.next(&mut tasks) {
                if tasks.get_mut(id).is_some_and(|entry| entry.poll().is_ready()) {
                    // This drops the futures of its actions, which are users' code.
                    drop(contain(|| drop(tasks.remove(id))));
                }
                slices = slices.wrapping_add(1);
                if slices.is_multiple_of(UNTIMED_SLICES) && !is_virtual {
                    is_overdue();
                }
                // Once tokio's own budget is spent, no timer or channel is ready until the task yields.
                if FUEL_USED.get() >= SLICE_FUEL
                    || worked > LONGEST_SLICE
                    || !has_budget_remaining()
                {
                    tokio::task::yield_now().await;
                    FUEL_USED.set(0);
                    STARTED.set(None);
                    worked = Duration::ZERO;
                }
            }
            worked += STARTED.take().map_or(Duration::ZERO, |started| started.elapsed());
            activity.end();
        }
    }

    fn poll_pending(&self, context: &Context<'_>) -> Poll<()> {
        let mut pending = self.0.pending.lock();
        if self.0.has_pending.load(Ordering::Relaxed) {
            return Poll::Ready(());
        }
        pending.idle = Some(context.waker().clone());
        Poll::Pending
    }

    #[inline]
    fn next(&self, tasks: &mut Slab<Entry>) -> Option<TaskId> {
        if self.0.has_pending.load(Ordering::Relaxed) {
            self.take_pending(tasks);
        }
        READY.with_borrow_mut(VecDeque::pop_front)
    }

    fn take_pending(&self, tasks: &mut Slab<Entry>) {
        let mut pending = self.0.pending.lock();
        self.0.has_pending.store(false, Ordering::Relaxed);
        pending.woken.drain(..).for_each(wake_local);
        let spawned = std::mem::take(&mut pending.spawned);
        drop(pending);
        for make in spawned {
            let (id, scheduler) = (tasks.vacant_key(), Arc::downgrade(&self.0));
            let wake_state = Arc::new(TaskWaker { task: id, is_woken: false.into(), scheduler });
            tasks.insert(Entry { task: make(id), waker: wake_state.clone().into(), wake_state });
            wake_local(id);
        }
    }
}
