//! An agent's intentions, and whose turn it is.
//!
//! As in Jason, each cycle selects a plan for one event and then runs one statement of one intention.

use std::cell::RefCell;
use std::collections::VecDeque;

use slab::Slab;

use super::goal_index::GoalIndex;
use super::{Intention, IntentionId, ModelWait, Resume};
use crate::agent::interface::ReplyTo;

/// Keeps a flood of goals from using up memory. Past it `!!goal` fails, and mail waits.
pub const MAX_INTENTIONS: usize = 250_000;

/// A finished intention's buffers are used again, unless they have grown past this many slots.
const SPARE_SLOTS: usize = 512;
const MAX_SPARES: usize = 32;

thread_local! {
    /// Empty intentions. All the agents on a thread share them, so they stay in the processor's cache.
    #[allow(clippy::vec_box, reason = "the boxes are what is being saved")]
    static SPARES: RefCell<Vec<Box<Intention>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug, Default)]
pub struct Agenda {
    /// `None` while an intention is taken out, as the running one is.
    intentions: Slab<Option<Box<Intention>>>,
    serial: u32,
    events: VecDeque<IntentionId>,
    ready: VecDeque<IntentionId>,
    /// The turns of atomic intentions. While there is such an intention, no other runs.
    atomic: VecDeque<IntentionId>,
    lock_holders: u32,
    event_was_last: bool,
    pub goal_index: Option<Box<GoalIndex>>,
}

impl Agenda {
    pub fn len(&self) -> usize {
        self.intentions.len()
    }

    pub fn is_full(&self) -> bool {
        self.len() >= MAX_INTENTIONS
    }

    pub fn is_locked(&self) -> bool {
        self.lock_holders > 0
    }

    /// How many events are waiting for a plan, and how many intentions for a turn.
    pub fn queued(&self) -> (usize, usize) {
        (self.events.len(), self.ready.len())
    }

    /// Whether no intention is in line, or holds the lock.
    #[inline]
    pub fn is_quiet(&self) -> bool {
        self.events.len() + self.ready.len() + self.atomic.len() == 0 && !self.is_locked()
    }

    /// Whether another intention should have the next turn.
    #[inline]
    pub fn has_rival(&self, of: &Intention) -> bool {
        !self.atomic.is_empty()
            || (of.atomic_depth.is_none()
                && (of.holds_lock || self.events.len() + self.ready.len() > 0))
    }

    /// An empty intention, to fill and then [`Agenda::put`].
    #[inline]
    pub fn create(&mut self) -> Box<Intention> {
        let mut intention = SPARES.with_borrow_mut(Vec::pop).unwrap_or_default();
        self.serial = self.serial.wrapping_add(1);
        intention.id =
            IntentionId { index: self.intentions.insert(None) as u32, serial: self.serial };
        intention
    }

    /// Takes an intention back. Unless it waits, it gets in line for a turn.
    pub fn put(&mut self, mut intention: Box<Intention>) {
        self.set_lock(&mut intention, true);
        let id = intention.id;
        self.intentions[id.index as usize] = Some(intention);
        if let Some(goal_index) = &mut self.goal_index {
            goal_index.touch(id.index);
        }
        self.schedule(id.index);
    }

    fn set_lock(&mut self, intention: &mut Intention, alive: bool) {
        let holds = alive && intention.atomic_depth.is_some();
        self.lock_holders = self.lock_holders + u32::from(holds) - u32::from(intention.holds_lock);
        intention.holds_lock = holds;
    }

    /// Puts an intention in line, unless it is there already or cannot run.
    pub fn schedule(&mut self, index: u32) {
        let Some(Some(intention)) = self.intentions.get_mut(index as usize) else { return };
        let waits = intention.wait.is_some() || intention.model_wait == ModelWait::Waiting;
        if intention.queued || intention.suspended || waits {
            return;
        }
        intention.queued = true;
        let queue = match intention.resume {
            _ if intention.holds_lock => &mut self.atomic,
            Resume::Select => &mut self.events,
            _ => &mut self.ready,
        };
        queue.push_back(intention.id);
    }

    /// Takes out the intention whose turn it is.
    #[inline]
    pub fn next(&mut self) -> Option<Box<Intention>> {
        loop {
            let id = self.next_id()?;
            let Some(entry) = self.intentions.get_mut(id.index as usize) else { continue };
            let Some(intention) = entry.as_mut().filter(|it| it.id == id) else { continue };
            intention.queued = false;
            if !intention.suspended {
                return entry.take();
            }
        }
    }

    #[inline]
    fn next_id(&mut self) -> Option<IntentionId> {
        if self.is_locked() || !self.atomic.is_empty() {
            return self.atomic.pop_front();
        }
        self.event_was_last =
            !self.events.is_empty() && (!self.event_was_last || self.ready.is_empty());
        if self.event_was_last { self.events.pop_front() } else { self.ready.pop_front() }
    }

    /// Takes out an intention, which must go back by [`Agenda::put`] or [`Agenda::retire`].
    pub fn take(&mut self, index: u32) -> Option<Box<Intention>> {
        self.intentions.get_mut(index as usize)?.take()
    }

    pub fn get(&self, index: u32) -> Option<&Intention> {
        self.intentions.get(index as usize)?.as_deref()
    }

    /// Marks the events behind the first `earlier` in the queue as reactions to the host.
    pub fn mark_reactions(&mut self, earlier: usize) {
        for id in self.events.iter().skip(earlier) {
            if let Some(Some(intention)) = self.intentions.get_mut(id.index as usize)
                && matches!(intention.reply_to, ReplyTo::Nobody)
            {
                intention.reply_to = ReplyTo::Reaction;
            }
        }
    }

    pub fn get_mut(&mut self, index: u32) -> Option<&mut Intention> {
        self.intentions.get_mut(index as usize)?.as_deref_mut()
    }

    /// Every intention but the one that is taken out.
    pub fn iter(&self) -> impl Iterator<Item = &Intention> {
        self.intentions.iter().filter_map(|(_, intention)| intention.as_deref())
    }

    pub fn retire(&mut self, mut intention: Box<Intention>) {
        self.set_lock(&mut intention, false);
        self.intentions.remove(intention.id.index as usize);
        if intention.bindings.capacity().max(intention.frames.capacity()) <= SPARE_SLOTS {
            intention.clear();
            SPARES.with_borrow_mut(|spares| {
                if spares.len() < MAX_SPARES {
                    spares.push(intention);
                }
            });
        }
    }
}
