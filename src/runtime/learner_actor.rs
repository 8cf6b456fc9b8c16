//! The actor that owns an agent's decision trees and confidence: traces in, models out.

mod thresholds;

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, Message, WrapFuture};
use tokio::time::sleep_until;

use super::decisions::RecentEpisodes;
use super::mailbox::{Letter, Mailbox};
use super::metrics::{KindMeters, LearnerMeters};
use super::supervision::{Backoff, contain};
use super::system::{Kind, System};
use crate::agent::Program;
use crate::learning::threshold::Thresholds;
use crate::learning::{Knowledge, Model, ProgramPlan, Trace};
use crate::store::{Batch, Writer};
use crate::term::Symbol;

/// How long episodes are gathered before all that is known is stored again.
const SAVE_DELAY: Duration = Duration::from_millis(600);
/// A learner whose record is larger than this waits longer in proportion, which bounds the share
/// of its time that goes to saving.
const BYTES_PER_SAVE_DELAY: f64 = 2e6;
/// How stale the gauges of confidence and tree size may be.
const GAUGE_PERIOD: Duration = Duration::from_millis(200);

pub(super) struct LearnerActor {
    system: Arc<System>,
    name: Symbol,
    program: Program,
    stored: bool,
    pub knowledge: Knowledge,
    pub model: Arc<dyn Model>,
    pub thresholds: Thresholds,
    pub recent: RecentEpisodes,
    /// The removal of the open episodes that it has learnt from since it was last saved.
    pub with_next_save: Batch,
    meters: Option<LearnerMeters>,
    gauges_due: bool,
    unsaved: bool,
    save_delay: Duration,
    backoff: Backoff,
}

impl LearnerActor {
    pub fn new(
        system: &Arc<System>,
        kind: &Kind,
        name: &Symbol,
        meters: Option<Arc<KindMeters>>,
    ) -> Self {
        let mut knowledge = Knowledge::new(&system.options.learning);
        Self {
            system: system.clone(),
            name: name.clone(),
            program: kind.program.clone(),
            stored: kind.stored,
            model: knowledge.learner().model(),
            knowledge,
            thresholds: Thresholds::default(),
            recent: RecentEpisodes::default(),
            with_next_save: Batch::default(),
            meters: meters.map(LearnerMeters::new),
            gauges_due: false,
            unsaved: false,
            save_delay: SAVE_DELAY,
            backoff: Backoff::default(),
        }
    }

    fn store(&self) -> Option<&Writer> {
        self.system.store.as_ref().filter(|_| self.stored)
    }

    /// Goes back to what is stored. Until that can be read it does nothing, lest it overwrite it.
    fn recall(&mut self, context: &mut Context<Self>) {
        let (name, settings) = (self.name.as_str(), &self.system.options.learning);
        let stored = self.store().map(|writer| writer.store().learning(name, settings.policy));
        match stored.unwrap_or(Ok((None, None))) {
            Ok((knowledge, thresholds)) => {
                if let Some(mut knowledge) = knowledge {
                    knowledge.adopt(settings);
                    self.knowledge = knowledge;
                }
                if let Some(thresholds) = thresholds {
                    self.thresholds = thresholds;
                }
                self.follow(self.program.clone());
                if let Some(meters) = &mut self.meters {
                    meters.resume(&self.knowledge.learner().plans());
                }
            }
            Err(error) => {
                tracing::error!(learner = %self.name, "{error}");
                self.restart(context);
            }
        }
    }

    /// Discards what a panic may have left half changed, and after a pause recalls what is stored.
    fn restart(&mut self, context: &mut Context<Self>) {
        (self.knowledge, self.unsaved) = (Knowledge::new(&self.system.options.learning), false);
        self.with_next_save = Batch::default();
        let pause = sleep_until(self.backoff.pause()).into_actor(self);
        context.wait(pause.map(|(), learner, context| learner.supervise(context, Self::recall)));
    }

    fn supervise(
        &mut self,
        context: &mut Context<Self>,
        work: impl FnOnce(&mut Self, &mut Context<Self>),
    ) {
        if let Err(panic) = contain(|| work(self, context)) {
            self.system.note_panic("learner", self.name.as_str(), &panic);
            self.restart(context);
        }
    }

    fn later(
        context: &mut Context<Self>,
        delay: Duration,
        work: fn(&mut Self, &mut Context<Self>),
    ) {
        context.run_later(delay, move |learner, context| learner.supervise(context, work));
    }

    /// Goes on with the plans and thresholds of this program.
    pub fn follow(&mut self, program: Program) {
        let plans = program.library.plans().filter_map(|(_, clause)| {
            let profile = clause.plan.profile.clone()?;
            Some(ProgramPlan { text_id: clause.plan.text_id.unwrap_or(profile.id), profile })
        });
        let absences = self.knowledge.follow(&plans.collect::<Vec<_>>());
        self.model = self.knowledge.learner().model();
        for (plans, fate) in [
            (absences.dormant, "is set aside; it comes back if the next edit restores them"),
            (absences.dropped, "was set aside at the edit before, and is now dropped"),
        ] {
            if !plans.is_empty() {
                let plans = plans.join(", ");
                tracing::warn!(learner = %self.name, plans, "the learning of plans that were removed, or whose identity changed, {fate}");
            }
        }
        let declared = program.library.declarations.thresholds.iter();
        let seed = self.system.seed_for(&format!("thresholds {}", self.name));
        self.thresholds.declare(declared.map(|(name, it)| (name.as_str(), *it)), seed);
        self.program = program;
    }

    /// Forgets all about the plans with this label, and stores that at once.
    pub fn reset(&mut self, label: &str) {
        self.knowledge.learner().forget(&|plan| plan.name == label);
        self.model = self.knowledge.learner().model();
        self.unsaved = true;
        self.save();
    }

    pub fn save(&mut self) {
        if std::mem::take(&mut self.unsaved)
            && let Some(store) = self.system.store.as_ref().filter(|_| self.stored)
        {
            let mut batch = std::mem::take(&mut self.with_next_save);
            let mut delay = SAVE_DELAY;
            if self.program.profiles().next().is_some() {
                let bytes = batch.knowledge(self.name.as_str(), &self.knowledge);
                delay = SAVE_DELAY.mul_f64((bytes as f64 / BYTES_PER_SAVE_DELAY).max(1.0));
            }
            if !self.program.library.declarations.thresholds.is_empty() {
                batch.thresholds(self.name.as_str(), &self.thresholds);
            }
            store.write(batch, drop);
            self.save_delay = delay;
        }
    }

    fn save_soon(&mut self, context: &mut Context<Self>) {
        if self.store().is_some() && !std::mem::replace(&mut self.unsaved, true) {
            Self::later(context, self.save_delay, Self::save_when_possible);
        }
    }

    fn save_when_possible(&mut self, context: &mut Context<Self>) {
        if self.store().is_some_and(|store| store.check().is_err()) {
            Self::later(context, SAVE_DELAY, Self::save_when_possible);
        } else {
            self.save();
        }
    }

    /// Learns from an episode, whether it ran here or on another node.
    pub fn absorb(&mut self, trace: &Trace, context: &mut Context<Self>) {
        let learner = self.knowledge.learner();
        if learner.learn(trace) {
            self.model = learner.model();
        }
        for warning in learner.take_warnings() {
            tracing::warn!(learner = %self.name, "{warning}");
        }
        self.save_soon(context);
    }

    /// Learns from an episode that ran here. One in which an action got no answer is not counted.
    pub fn learn(&mut self, trace: Trace, context: &mut Context<Self>) {
        let before = self.model.clone();
        self.absorb(&trace, context);
        if !trace.is_answered() {
            return;
        }
        if let Some(meters) = &mut self.meters {
            meters.count(&trace);
            if !std::mem::replace(&mut self.gauges_due, true) {
                Self::later(context, GAUGE_PERIOD, |learner, _| learner.set_gauges());
            }
        }
        self.recent.push(trace, before);
    }

    fn set_gauges(&mut self) {
        self.gauges_due = false;
        if let Some(meters) = &mut self.meters {
            meters.set(&self.knowledge.learner().plans());
        }
    }
}

impl Actor for LearnerActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.supervise(context, Self::recall);
    }
}

/// An episode to learn from, if there is one yet. The agent gets the model that results.
pub(super) struct Learn(pub Option<Trace>, pub Arc<Mailbox>);

impl Message for Learn {
    type Result = ();
}

impl Handler<Learn> for LearnerActor {
    type Result = ();

    fn handle(&mut self, Learn(trace, agent): Learn, context: &mut Context<Self>) {
        if let Some(trace) = trace {
            self.supervise(context, |learner, context| learner.learn(trace, context));
        }
        // The agent may have been killed meanwhile.
        let _ = agent.send(Letter::Model(self.model.clone()));
    }
}

type Errand = Box<dyn FnOnce(&mut LearnerActor, &mut Context<LearnerActor>) + Send>;

/// Runs between two episodes.
pub(super) struct Visit(Errand);

impl Visit {
    pub fn new(
        errand: impl FnOnce(&mut LearnerActor, &mut Context<LearnerActor>) + Send + 'static,
    ) -> Self {
        Self(Box::new(errand))
    }
}

impl Message for Visit {
    type Result = ();
}

impl Handler<Visit> for LearnerActor {
    type Result = ();

    fn handle(&mut self, Visit(visit): Visit, context: &mut Context<Self>) {
        self.supervise(context, visit);
    }
}
