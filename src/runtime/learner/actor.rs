//! The actor that owns an agent's decision trees and confidence: traces in, models out.

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, WrapFuture};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{sleep, sleep_until};

use crate::agent::{Failure, Input, Program, Ticket};
use crate::learning::threshold::{Feedback, ThresholdReport, Thresholds};
use crate::learning::{Knowledge, Model, ProgramPlan, Settings, Trace};
use crate::runtime::executor::{Backoff, contain};
use crate::runtime::messages::{Done, Fault, Inbox, LearnerQuery, Message, answer};
use crate::runtime::telemetry::{LearnerMeters, RecentEpisodes, Telemetry};
use crate::store::{Batch, Writer};
use crate::term::{Symbol, Term, symbol};

/// How long episodes are gathered before all that is known is stored again.
const SAVE_DELAY: Duration = Duration::from_millis(600);
/// A learner whose record is larger than this waits longer in proportion, which bounds the share
/// of its time that goes to saving.
const BYTES_PER_SAVE_DELAY: f64 = 2e6;
/// How stale the gauges of confidence and tree size may be.
const GAUGE_PERIOD: Duration = Duration::from_millis(200);

pub enum LearnerMessage {
    /// An episode to learn from, if there is one yet. The agent gets the model that results.
    Learn(Option<(Trace, Origin)>, Arc<Inbox>),
    /// The agent gets the thresholds that result, and then an outcome under the ticket.
    Reinforce {
        threshold: Option<Symbol>,
        feedback: Feedback,
        ticket: Ticket,
        agent: Arc<Inbox>,
    },
    SendThresholds(Arc<Inbox>),
    Query(LearnerQuery, OwnedSemaphorePermit),
    Reload(Program),
    Save(Done),
    Inject(Fault),
}

impl actix::Message for LearnerMessage {
    type Result = ();
}

/// Where an episode comes from.
pub enum Origin {
    Local,
    /// It waited for feedback under this number in the store. That record goes with the next save.
    Stored(u64),
    /// Another node ran it, and has counted it.
    Remote,
}

/// What a learner starts with.
pub struct Setup {
    pub name: Symbol,
    pub program: Program,
    pub settings: Settings,
    pub threshold_seed: u64,
    pub store: Option<Arc<Writer>>,
    pub meters: Option<LearnerMeters>,
    pub telemetry: Arc<Telemetry>,
}

pub struct LearnerActor {
    setup: Setup,
    knowledge: Knowledge,
    model: Arc<dyn Model>,
    thresholds: Thresholds,
    recent: RecentEpisodes,
    /// The removal of the open episodes that it has learnt from since it was last saved.
    with_next_save: Batch,
    gauges_due: bool,
    unsaved: bool,
    save_delay: Duration,
    backoff: Backoff,
}

impl Actor for LearnerActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.supervise(context, Self::load);
    }
}

impl Handler<LearnerMessage> for LearnerActor {
    type Result = ();

    fn handle(&mut self, message: LearnerMessage, context: &mut Context<Self>) {
        // The agent gets its model even after a panic.
        let awaits_model =
            if let LearnerMessage::Learn(_, agent) = &message { Some(agent.clone()) } else { None };
        self.supervise(context, |learner, context| match message {
            LearnerMessage::Learn(Some((trace, origin)), agent) => {
                if let Origin::Stored(number) = origin {
                    learner.with_next_save.episode(agent.name.as_str(), number, None);
                }
                learner.learn(trace, origin, context);
            }
            LearnerMessage::Learn(None, _) => {}
            LearnerMessage::Reinforce { threshold, feedback, ticket, agent } => {
                let before = learner.thresholds.reports();
                let name = threshold.as_ref().map(Symbol::as_str);
                let outcome = learner.thresholds.reinforce(name, feedback).map(|()| Term::Nil);
                let outcome =
                    outcome.map_err(|why| Failure::named(symbol!("ia_failed"), why.to_string()));
                learner.save_soon(context);
                learner.send_thresholds(&before, &agent);
                agent.notify(Message::Input(Input::outcome(ticket, outcome)));
            }
            LearnerMessage::SendThresholds(agent) => {
                learner.send_thresholds(&learner.thresholds.reports(), &agent);
            }
            LearnerMessage::Query(query, _permit) => learner.query(query),
            LearnerMessage::Reload(program) => learner.set_program(program),
            LearnerMessage::Save(_done) => learner.save(),
            LearnerMessage::Inject(Fault::LearnerStall(time)) => {
                context.wait(sleep(time).into_actor(learner));
            }
            LearnerMessage::Inject(_) => Fault::panic(),
        });
        awaits_model.inspect(|agent| agent.notify(Message::Model(self.model.clone())));
    }
}

impl LearnerActor {
    pub fn new(setup: Setup) -> Self {
        let mut knowledge = Knowledge::new(&setup.settings);
        Self {
            setup,
            model: knowledge.learner().model(),
            knowledge,
            thresholds: Thresholds::default(),
            recent: RecentEpisodes::default(),
            with_next_save: Batch::default(),
            gauges_due: false,
            unsaved: false,
            save_delay: SAVE_DELAY,
            backoff: Backoff::default(),
        }
    }

    fn query(&mut self, query: LearnerQuery) {
        match query {
            LearnerQuery::Rules(reply) => answer(reply, self.knowledge.learner().rules()),
            LearnerQuery::Plans(reply) => answer(reply, self.knowledge.learner().plans()),
            LearnerQuery::Thresholds(reply) => answer(reply, self.thresholds.reports()),
            LearnerQuery::Decisions(reply) => {
                answer(reply, self.recent.decisions(self.knowledge.policy()));
            }
            LearnerQuery::Reset(label, reply) => {
                self.knowledge.learner().forget(&|plan| plan.name == label);
                (self.model, self.unsaved) = (self.knowledge.learner().model(), true);
                self.save();
                answer(reply, ());
            }
        }
    }

    fn send_thresholds(&self, before: &[ThresholdReport], agent: &Inbox) {
        let now = self.thresholds.reports();
        self.setup.meters.iter().for_each(|meters| meters.set_thresholds(before, &now));
        let values = now.iter().map(|it| (Symbol::intern(&it.name), it.value)).collect();
        agent.notify(Message::Input(Input::Thresholds(values)));
    }

    /// Goes back to what is stored. Until that can be read it does nothing, so as not to overwrite it.
    fn load(&mut self, context: &mut Context<Self>) {
        let (name, settings) = (self.setup.name.as_str(), &self.setup.settings);
        let stored =
            self.setup.store.as_ref().map(|writer| writer.store().learning(name, settings.policy));
        match stored.unwrap_or(Ok((None, None))) {
            Ok((knowledge, thresholds)) => {
                if let Some(mut knowledge) = knowledge {
                    knowledge.set_settings(settings);
                    self.knowledge = knowledge;
                }
                if let Some(thresholds) = thresholds {
                    self.thresholds = thresholds;
                }
                self.set_program(self.setup.program.clone());
                if let Some(meters) = &mut self.setup.meters {
                    meters.resume(&self.knowledge.learner().plans());
                }
            }
            Err(error) => {
                tracing::error!(learner = %self.setup.name, "{error}");
                self.restart(context);
            }
        }
    }

    /// Discards what a panic may have left half changed, and after a pause loads what is stored.
    fn restart(&mut self, context: &mut Context<Self>) {
        (self.knowledge, self.unsaved) = (Knowledge::new(&self.setup.settings), false);
        self.with_next_save = Batch::default();
        let pause = sleep_until(self.backoff.pause()).into_actor(self);
        context.wait(pause.map(|(), learner, context| learner.supervise(context, Self::load)));
    }

    fn supervise(
        &mut self,
        context: &mut Context<Self>,
        work: impl FnOnce(&mut Self, &mut Context<Self>),
    ) {
        if let Err(panic) = contain(|| work(self, context)) {
            self.setup.telemetry.report_panic("learner", self.setup.name.as_str(), &*panic);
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
    fn set_program(&mut self, program: Program) {
        let plans = program.library.plans().filter_map(|(_, clause)| {
            let profile = clause.plan.profile.clone()?;
            Some(ProgramPlan { text_id: clause.plan.text_id.unwrap_or(profile.id), profile })
        });
        let removed = self.knowledge.set_program(&plans.collect::<Vec<_>>());
        self.model = self.knowledge.learner().model();
        for (plans, fate) in [
            (removed.dormant, "is set aside; it comes back if the next edit restores them"),
            (removed.dropped, "was set aside at the edit before, and is now dropped"),
        ] {
            if !plans.is_empty() {
                let plans = plans.join(", ");
                tracing::warn!(learner = %self.setup.name, plans, "the learning of plans that were removed, or whose identity changed, {fate}");
            }
        }
        let declared = program.library.declarations.thresholds.iter();
        let seed = self.setup.threshold_seed;
        self.thresholds.declare(declared.map(|(name, it)| (name.as_str(), *it)), seed);
        self.setup.program = program;
    }

    fn save(&mut self) {
        if std::mem::take(&mut self.unsaved)
            && let Some(store) = &self.setup.store
        {
            let mut batch = std::mem::take(&mut self.with_next_save);
            let mut delay = SAVE_DELAY;
            if self.setup.program.profiles().next().is_some() {
                let bytes = batch.knowledge(self.setup.name.as_str(), &self.knowledge);
                delay = SAVE_DELAY.mul_f64((bytes as f64 / BYTES_PER_SAVE_DELAY).max(1.0));
            }
            if !self.setup.program.library.declarations.thresholds.is_empty() {
                batch.thresholds(self.setup.name.as_str(), &self.thresholds);
            }
            store.write(batch, drop);
            self.save_delay = delay;
        }
    }

    fn save_soon(&mut self, context: &mut Context<Self>) {
        if self.setup.store.is_some() && !std::mem::replace(&mut self.unsaved, true) {
            Self::later(context, self.save_delay, Self::save_when_possible);
        }
    }

    fn save_when_possible(&mut self, context: &mut Context<Self>) {
        if self.setup.store.as_ref().is_some_and(|store| store.check().is_err()) {
            Self::later(context, SAVE_DELAY, Self::save_when_possible);
        } else {
            self.save();
        }
    }

    /// Only an episode that ran here, and whose actions were all answered, is counted and listed.
    fn learn(&mut self, trace: Trace, origin: Origin, context: &mut Context<Self>) {
        let (before, learner) = (self.model.clone(), self.knowledge.learner());
        if learner.learn(&trace) {
            self.model = learner.model();
        }
        for warning in learner.take_warnings() {
            tracing::warn!(learner = %self.setup.name, "{warning}");
        }
        self.save_soon(context);
        if matches!(origin, Origin::Remote) || !trace.is_answered() {
            return;
        }
        if let Some(meters) = &mut self.setup.meters {
            meters.count(&trace);
            if !std::mem::replace(&mut self.gauges_due, true) {
                Self::later(context, GAUGE_PERIOD, |learner, _| learner.set_gauges());
            }
        }
        self.recent.push(trace, before);
    }

    fn set_gauges(&mut self) {
        self.gauges_due = false;
        if let Some(meters) = &mut self.setup.meters {
            meters.set(&self.knowledge.learner().plans());
        }
    }
}
