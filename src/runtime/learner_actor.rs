//! The actor that owns an agent's decision trees and confidence: traces in, models out.

mod thresholds;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message};
use serde::Serialize;
use tokio::time::Instant;

use super::mailbox::{Letter, Mailbox};
use super::metrics::{KindMeters, LearnerMeters};
use super::system::System;
use crate::agent::Program;
use crate::learning::threshold::Thresholds;
use crate::learning::{Knowledge, Model, Situation, Trace};
use crate::term::Symbol;

/// How many episodes an agent may have on their way to a late learner. Later ones are not learnt.
const MAX_UNANSWERED: usize = 1_024;
/// How many episodes are kept, to explain their decisions.
const RECENT_EPISODES: usize = 8;
/// How stale the gauges of confidence and tree size may be.
const GAUGE_PERIOD: Duration = Duration::from_millis(200);

pub(super) struct LearnerActor {
    pub knowledge: Knowledge,
    pub model: Arc<dyn Model>,
    pub thresholds: Thresholds,
    episodes: u64,
    /// Each with the model that was in force for it.
    recent: VecDeque<(Trace, Arc<dyn Model>)>,
    meters: Option<LearnerMeters>,
    gauges_due: bool,
}

/// One learned choice, explained.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "service", derive(utoipa::ToSchema))]
pub struct Decision {
    /// The number of its episode since the learner started, from 1.
    pub episode: u64,
    /// The goal, as `functor/arity`.
    pub goal: String,
    /// All that it could have taken.
    pub options: Vec<Weighed>,
    /// The index of the option taken.
    pub chosen: usize,
    /// How that went, unless it was cut off.
    pub succeeded: Option<bool>,
}

/// One option of a [`Decision`].
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "service", derive(utoipa::ToSchema))]
pub struct Weighed {
    /// The plan's label.
    pub plan: String,
    /// The names and values of its features.
    pub features: Vec<(String, String)>,
    /// Its estimated chance of success.
    pub weight: f64,
    /// What the estimate rests on.
    pub reason: String,
}

impl LearnerActor {
    /// The choices of the last few episodes, oldest first.
    pub fn decisions(&self) -> Vec<Decision> {
        let numbered = (self.episodes + 1 - self.recent.len() as u64..).zip(&self.recent);
        let explain = |(episode, (trace, model)): (u64, &(Trace, Arc<dyn Model>))| {
            let decisions = trace.choices.iter().enumerate().map(|(index, choice)| {
                let situation = Situation {
                    earlier: &trace.choices[..index],
                    parent: choice.parent,
                    options: &choice.options,
                };
                let options = choice.options.iter().zip(model.estimates(&situation)).map(
                    |(option, estimate)| Weighed {
                        plan: option.plan.name.clone(),
                        features: option
                            .plan
                            .features
                            .iter()
                            .cloned()
                            .zip(option.values.iter().map(|value| value.brief()))
                            .collect(),
                        weight: estimate.weight,
                        reason: estimate.reason,
                    },
                );
                let goal = choice.taken().plan.goal.clone();
                Decision {
                    episode,
                    goal,
                    options: options.collect(),
                    chosen: choice.chosen,
                    succeeded: choice.succeeded,
                }
            });
            decisions.collect::<Vec<_>>()
        };
        numbered.flat_map(explain).collect()
    }

    fn learn(&mut self, trace: Trace, context: &mut Context<Self>) {
        let (learner, before) = (self.knowledge.learner(), self.model.clone());
        if learner.learn(&trace) {
            self.model = learner.model();
        }
        self.episodes += 1;
        if let Some(meters) = &mut self.meters {
            meters.count(&trace);
            if !std::mem::replace(&mut self.gauges_due, true) {
                context.run_later(GAUGE_PERIOD, |actor, _| actor.set_gauges());
            }
        }
        self.recent.drain(..(self.recent.len() + 1).saturating_sub(RECENT_EPISODES));
        self.recent.push_back((trace, before));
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
}

/// An episode to learn from, if there is one yet. The agent gets the model that results.
struct Learn(Option<Trace>, Arc<Mailbox>);

impl Message for Learn {
    type Result = ();
}

impl Handler<Learn> for LearnerActor {
    type Result = ();

    fn handle(&mut self, Learn(trace, agent): Learn, context: &mut Context<Self>) {
        if let Some(trace) = trace {
            self.learn(trace, context);
        }
        // The agent may have been killed meanwhile.
        let _ = agent.send(Letter::Model(self.model.clone()));
    }
}

/// Runs between two episodes.
pub(super) struct Visit(pub Box<dyn FnOnce(&mut LearnerActor) + Send>);

impl Message for Visit {
    type Result = ();
}

impl Handler<Visit> for LearnerActor {
    type Result = ();

    fn handle(&mut self, Visit(visit): Visit, _: &mut Context<Self>) {
        visit(self);
    }
}

/// An agent's end of the conversation with its learner.
pub(super) struct LearnerLink {
    pub address: Addr<LearnerActor>,
    agent: Arc<Mailbox>,
    meters: Option<Arc<KindMeters>>,
    unanswered: usize,
    latest: Option<Arc<dyn Model>>,
    deadline: Option<Instant>,
    /// Once a deadline is missed, choices do not wait again until the learner has caught up.
    late: bool,
}

impl LearnerLink {
    /// Finds the learner of this name, or starts it on the current arbiter.
    pub fn connect(
        system: &System,
        name: &Symbol,
        program: &Program,
        agent: &Arc<Mailbox>,
        meters: Option<Arc<KindMeters>>,
    ) -> Self {
        let start = || {
            let mut knowledge = Knowledge::new(&system.options.learning);
            let (model, meters) =
                (knowledge.learner().model(), meters.clone().map(LearnerMeters::new));
            LearnerActor {
                knowledge,
                model,
                thresholds: Thresholds::default(),
                episodes: 0,
                recent: VecDeque::new(),
                meters,
                gauges_due: false,
            }
            .start()
        };
        let address = system.learners.entry(name.clone()).or_insert_with(start).clone();
        thresholds::declare(
            &address,
            program,
            system.seed_for(&format!("thresholds {name}")),
            agent,
        );
        address.do_send(Learn(None, agent.clone()));
        Self {
            address,
            agent: agent.clone(),
            meters,
            unanswered: 1,
            latest: None,
            deadline: None,
            late: false,
        }
    }

    pub fn teach(&mut self, trace: Trace) {
        if self.unanswered >= MAX_UNANSWERED {
            return self.meters.iter().for_each(|meters| meters.traces_dropped.inc());
        }
        self.unanswered += 1;
        self.address.do_send(Learn(Some(trace), self.agent.clone()));
    }

    /// Takes an answer, and gives its model if that reflects all of the agent's episodes.
    pub fn answered(&mut self, model: Arc<dyn Model>) -> Option<Arc<dyn Model>> {
        (self.unanswered, self.latest) = (self.unanswered.saturating_sub(1), Some(model));
        (self.unanswered == 0).then(|| {
            (self.deadline, self.late) = (None, false);
            self.latest()
        })?
    }

    /// The newest model that the agent has not been given yet.
    pub fn latest(&mut self) -> Option<Arc<dyn Model>> {
        self.latest.take()
    }

    pub fn deadline(&mut self, patience: Duration) -> Instant {
        *self.deadline.get_or_insert_with(|| Instant::now() + patience)
    }

    pub fn is_late(&self) -> bool {
        self.late
    }

    pub fn give_up(&mut self) {
        self.late = true;
        self.meters.iter().for_each(|meters| meters.learner_late.inc());
    }
}
