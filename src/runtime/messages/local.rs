//! The short cut for messages between agents on one thread.
//!
//! The inbox's lock costs more than most messages take to handle. So each actor also has a short
//! queue that only its own thread can reach. Order is kept because that queue is read first, and
//! is used only while the inbox is empty.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Inbox;
use crate::agent::Input;
use crate::runtime::executor::scheduler::{self, TaskId};
use crate::term::Symbol;

/// An agent with this many inputs waiting gets more only through its inbox, which slows senders down.
const MAX_BACKLOG: usize = 64;

thread_local! {
    /// A thread serves only one runtime, so names are unique on it.
    static QUEUES: RefCell<FxHashMap<Symbol, Rc<Queue>>> = RefCell::default();
}

struct Queue {
    inputs: RefCell<VecDeque<Input>>,
    /// How many more it takes before the agent's next slice.
    room: Cell<usize>,
    task: TaskId,
    inbox: Arc<Inbox>,
}

/// Sends to an agent on this thread, or gives the input back. Only an agent's actor may call this.
#[inline]
pub fn send(to: &Symbol, input: Input) -> Result<(), Input> {
    QUEUES.with_borrow(|queues| {
        let is_open = |queue: &&Rc<Queue>| queue.room.get() > 0 && !queue.inbox.has_messages();
        let Some(queue) = queues.get(to).filter(is_open) else { return Err(input) };
        queue.room.set(queue.room.get() - 1);
        let mut inputs = queue.inputs.borrow_mut();
        if inputs.is_empty() {
            inputs.reserve_exact(1);
            scheduler::wake_local(queue.task);
        }
        inputs.push_back(input);
        Ok(())
    })
}

/// An actor's end of its queue.
pub struct Receiver(Rc<Queue>);

impl Receiver {
    pub fn new(inbox: Arc<Inbox>, task: TaskId) -> Self {
        let name = inbox.name.clone();
        let queue = Rc::new(Queue { inputs: RefCell::default(), room: 0.into(), task, inbox });
        QUEUES.with_borrow_mut(|queues| queues.insert(name, queue.clone()));
        Self(queue)
    }

    #[inline]
    pub fn next(&self) -> Option<Input> {
        self.0.inputs.borrow_mut().pop_front()
    }

    /// Takes inputs until the agent has its most, counting those that it has waiting.
    #[inline]
    pub fn open(&self, backlog: usize) {
        self.0.room.set(MAX_BACKLOG.saturating_sub(backlog));
    }

    #[inline]
    pub fn close(&self) {
        self.0.room.set(0);
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        // The thread may be ending, and the name may have passed to another agent.
        let _ = QUEUES.try_with(|queues| {
            let (queues, name) = (&mut queues.borrow_mut(), &self.0.inbox.name);
            if queues.get(name).is_some_and(|it| Rc::ptr_eq(it, &self.0)) {
                queues.remove(name);
            }
        });
    }
}
