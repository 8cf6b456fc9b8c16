//! The life of a deferred episode: it claims an id, ends, is closed, and is learnt.
//!
//! Its record stays in the store, with its feedback, until the learner stores what it has learnt
//! from it. So a crash in between neither loses the feedback nor has it learnt twice.

use std::pin::Pin;
use std::sync::Arc;
use std::task::Context;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Sleep, sleep_until};

use super::host::AgentHost;
use super::open_episodes::{Closure, OpenEpisode, OpenEpisodes};
use crate::agent::{Deferral, FeedbackRefusal, Tries};
use crate::learning::{LateOutcome, Model, Trace};
use crate::runtime::learner::Origin;
use crate::runtime::telemetry::OpenEpisodeMeters;
use crate::store::{Batch, EpisodeRecord, TraceRecord, Writer};

/// How often an episode that has had its feedback, but has not ended, is checked for being cut off.
const RUNNING_CHECK: Duration = Duration::from_secs(1);

/// An agent has these from its first deferred episode on.
pub struct LateOutcomes {
    open: OpenEpisodes,
    meters: Option<OpenEpisodeMeters>,
    timer: Option<Pin<Box<Sleep>>>,
    /// Whether episodes from the store have yet to be counted among the tries under way.
    has_uncounted: bool,
}

impl AgentHost {
    fn late(&mut self) -> &mut LateOutcomes {
        self.late.get_or_insert_with(|| {
            Box::new(LateOutcomes {
                open: OpenEpisodes::default(),
                meters: self
                    .meters
                    .kind()
                    .map(|kind| OpenEpisodeMeters::new(&kind, &Closure::LABELS)),
                timer: None,
                has_uncounted: false,
            })
        })
    }

    pub fn restore_episodes(&mut self, records: Vec<(u64, EpisodeRecord)>) {
        for (number, record) in records {
            let mut episode = Box::new(OpenEpisode::new(number, record));
            (episode.is_stored, self.late().has_uncounted) = (true, true);
            self.free_id(&episode.record.id);
            match (&episode.record.ended, episode.record.feedback()) {
                (Some(_), None) => self.late().open.insert(episode),
                _ => self.close(episode, Closure::Feedback),
            }
        }
    }

    pub fn claim_id(&mut self, id: &str, deadline: Duration) -> Arc<str> {
        self.free_id(id);
        let (open, id) = (&mut self.late().open, Arc::<str>::from(id));
        let record = EpisodeRecord::new(id.clone(), deadline);
        open.insert(Box::new(OpenEpisode::new(open.next_number(), record)));
        self.enforce_limits();
        id
    }

    fn free_id(&mut self, id: &str) {
        if let Some(earlier) = self.late().open.remove(id) {
            self.close(earlier, Closure::Replaced);
            // A stored episode is restored before there is a learner to take it.
            if self.learner.is_some() {
                self.teach_closed();
            }
        }
    }

    /// A deferred episode has ended. It stays open, unless it was closed while it ran.
    pub fn hold(&mut self, trace: Trace, tries: Tries, Deferral { id, choice }: Deferral) {
        let open = &mut self.late().open;
        let is_own = open.get(&id).is_some_and(|it| Arc::ptr_eq(&it.record.id, &id));
        let Some(mut episode) = is_own.then(|| open.remove(&id)).flatten() else {
            return self.teach(trace, tries, Origin::Local);
        };
        (episode.record.ended, episode.tries) = (Some((TraceRecord::of(&trace), choice)), tries);
        self.update(episode);
        self.enforce_limits();
    }

    pub fn take_feedback(&mut self, id: &str, late: LateOutcome) -> Result<(), FeedbackRefusal> {
        let (now, Some(LateOutcomes { open, .. })) =
            (self.system.executor.clock.now(), self.late.as_deref_mut())
        else {
            return Err(FeedbackRefusal::Unknown);
        };
        if open.get(id).is_some_and(|episode| episode.record.feedback().is_some()) {
            return Err(Closure::Feedback.refusal());
        }
        let mut episode = open.remove(id).ok_or_else(|| open.refusal(id))?;
        if episode.is_cut_off() || episode.record.deadline <= now {
            self.close(episode, Closure::Timeout);
            self.teach_closed();
            return Err(self.late().open.refusal(id));
        }
        episode.record.set_feedback(late);
        episode.record.deadline = now + RUNNING_CHECK;
        self.update(episode);
        Ok(())
    }

    /// Stores an episode that has changed, and closes it if it has both ended and had its feedback.
    fn update(&mut self, mut episode: Box<OpenEpisode>) {
        if self.store().is_some_and(Writer::can_stage) {
            episode.is_stored = true;
            self.stage_episode(episode.number, Some(&episode.record));
        }
        if episode.record.ended.is_some() && episode.record.feedback().is_some() {
            self.close(episode, Closure::Feedback);
            self.teach_closed();
        } else {
            self.late().open.insert(episode);
        }
    }

    fn stage_episode(&mut self, number: u64, record: Option<&EpisodeRecord>) {
        let mut batch = Batch::default();
        batch.episode(self.inbox.name.as_str(), number, record);
        self.stage(batch);
        self.persistence().staged = true;
    }

    /// Notes why an episode is no longer open, and puts it in line for the learner if it has ended.
    fn close(&mut self, episode: Box<OpenEpisode>, closure: Closure) {
        let closure = if episode.is_cut_off() { Closure::CutOff } else { closure };
        let late = self.late();
        late.open.remember(&episode, closure);
        late.meters.iter().for_each(|meters| meters.closed[closure as usize].inc());
        if episode.record.ended.is_some() {
            late.open.push_unlearnt(episode);
        } else {
            self.discard(&episode);
        }
    }

    fn discard(&mut self, episode: &OpenEpisode) {
        if episode.record.feedback().is_some() {
            let (agent, id) = (&self.inbox.name, &*episode.record.id);
            tracing::warn!(%agent, id, "an episode that had its feedback is cut off, and not learnt");
        }
        if episode.is_stored {
            self.stage_episode(episode.number, None);
        }
    }

    /// Closes the episodes whose deadlines are nearest, until the rest are within the limits.
    fn enforce_limits(&mut self) {
        while self.late().open.is_overfull()
            && let Some(episode) = self.late().open.remove_due(Duration::MAX)
        {
            self.close(episode, Closure::Limit);
            self.teach_closed();
            // The learner is far behind, so the episode cannot be kept for it either.
            if let Some(episode) = self.late().open.pop_newest_unlearnt() {
                self.meters.kind().iter().for_each(|meters| meters.traces_dropped.inc());
                self.discard(&episode);
            }
        }
    }

    /// Sends closed episodes to the learner, for as long as its queue has room to spare.
    fn teach_closed(&mut self) {
        while self.late().open.has_unlearnt()
            && self.learner().has_spare_room()
            && let Some(episode) = self.late().open.pop_unlearnt()
            && let Some((record, choice)) = &episode.record.ended
        {
            let mut trace = record.trace();
            episode.record.feedback().into_iter().for_each(|late| trace.amend(*choice, late));
            let origin =
                if episode.is_stored { Origin::Stored(episode.number) } else { Origin::Local };
            self.teach(trace, episode.tries, origin);
        }
    }

    /// Closes the episodes whose time has run out.
    pub fn expire_episodes(&mut self) {
        let now = self.system.executor.clock.now();
        while let Some(mut episode) = self.late().open.remove_due(now) {
            if episode.record.feedback().is_some() && !episode.is_cut_off() {
                episode.record.deadline = now + RUNNING_CHECK;
                self.late().open.insert(episode);
            } else {
                self.close(episode, Closure::Timeout);
            }
        }
        self.teach_closed();
    }

    /// Ends a slice. An open episode is not work: it keeps no run going, and virtual time does not
    /// jump ahead to its deadline.
    pub fn watch_episodes(&mut self, context: &mut Context<'_>) {
        let (Some(late), clock) = (&mut self.late, &self.system.executor.clock) else { return };
        late.meters.iter_mut().for_each(|meters| meters.set_open(late.open.len()));
        let deadline = late.open.next_deadline().filter(|_| !clock.is_virtual());
        let Some(deadline) = deadline.and_then(|deadline| clock.instant(deadline)) else { return };
        let timer = late.timer.get_or_insert_with(|| Box::pin(sleep_until(deadline)));
        if timer.is_elapsed() || deadline < timer.deadline() {
            timer.as_mut().reset(deadline);
        }
        if timer.poll_unpin(context).is_ready() {
            context.waker().wake_by_ref();
        }
    }

    /// Counts the last try of each restored episode as under way, once there is a model to count it.
    pub fn count_restored_tries(&mut self, model: &dyn Model) {
        if let Some(late) = &mut self.late
            && std::mem::take(&mut late.has_uncounted)
            && let Some(guide) = model.guide()
        {
            for episode in late.open.iter_mut().filter(|episode| episode.tries.is_empty()) {
                let key = episode.record.ended.as_ref().and_then(|(trace, _)| trace.last_key());
                episode.tries.extend(key.map(|key| guide.pending().begin(key)));
            }
        }
    }
}
