//! Waiting for the learner. A choice waits for the episodes that had been sent when it came up, and
//! for no later ones, so a steady flow of episodes starves no intention.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::MentalState;
use crate::agent::intentions::{IntentionId, ModelWait};
use crate::agent::interface::Host;
use crate::agent::machine::Chooser;
use crate::learning::Model;

/// How long a learned choice waits before it uses the last model.
const LEARNER_DEADLINE: Duration = Duration::from_millis(500);

struct Waiter {
    answers_due: u64,
    deadline: Duration,
    /// `None` if the whole agent waits.
    intention: Option<IntentionId>,
}

#[derive(Default)]
pub struct ModelQueue {
    /// How many answers the learner has given.
    pub answers: u64,
    /// Once a deadline is missed, choices do not wait again until the learner has caught up.
    pub is_late: bool,
    waiters: VecDeque<Waiter>,
}

impl MentalState {
    pub fn chooser(&mut self) -> &mut Chooser {
        let seed = self.seed;
        self.chooser.get_or_insert_with(|| Chooser::new(seed))
    }

    /// Has one intention wait for the learner, or else the whole agent.
    pub fn await_model(&mut self, host: &mut dyn Host, intention: Option<IntentionId>) {
        let (answers_due, deadline) = (host.answers_due(), host.now() + LEARNER_DEADLINE);
        self.chooser().queue.waiters.push_back(Waiter { answers_due, deadline, intention });
    }

    /// When the longest wait for the learner runs out, if anything waits.
    #[inline]
    pub fn model_deadline(&self) -> Option<Duration> {
        Some(self.chooser.as_ref()?.queue.waiters.front()?.deadline)
    }

    /// Whether the whole agent waits. Nothing runs meanwhile, so that wait is the last in line.
    #[inline]
    pub fn is_stalled(&self) -> bool {
        let last = self.chooser.as_ref().and_then(|chooser| chooser.queue.waiters.back());
        last.is_some_and(|waiter| waiter.intention.is_none())
    }

    pub fn take_model(&mut self, model: Arc<dyn Model>, answers: u64, caught_up: bool) {
        let chooser = self.chooser();
        (chooser.model, chooser.queue.answers) = (Some(model), answers);
        chooser.queue.is_late &= !caught_up;
        self.release_waiters(answers);
    }

    /// Lets all choices go on with the last model, if one has waited for too long.
    #[inline]
    pub fn expire_model_waits(&mut self, host: &mut dyn Host) {
        if self.model_deadline().is_some_and(|deadline| deadline <= host.now()) {
            let queue = &mut self.chooser().queue;
            queue.is_late = true;
            queue.waiters.iter().for_each(|_| host.learner_is_late());
            self.release_waiters(u64::MAX);
        }
    }

    fn release_waiters(&mut self, answers: u64) {
        while let Some(waiter) =
            self.chooser().queue.waiters.pop_front_if(|waiter| waiter.answers_due <= answers)
        {
            if let Some(id) = waiter.intention
                && let Some(intention) = self.agenda.get_mut(id.index).filter(|it| it.id == id)
            {
                intention.model_wait = ModelWait::Over;
                self.agenda.schedule(id.index);
            }
        }
    }
}
