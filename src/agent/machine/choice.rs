//! `retry` and `learn`: finding a goal's options, taking one, and recording how it went.

use std::sync::Arc;

use rand::SeedableRng;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::lookahead::LookAhead;
use super::{Flow, Machine, Stop};
use crate::agent::bindings::Renaming;
use crate::agent::intentions::{Attempts, Episode, ModelWait, Resume};
use crate::agent::interface::Failure;
use crate::agent::state::ModelQueue;
use crate::language::code::{Clause, ClauseId, Op};
use crate::learning::{Candidate, Choice, Model, Price, Random, Situation, Trace, Values};
use crate::term::{Term, mix, symbol};

/// How many options one goal may have. Each is weighed at every choice.
const MAX_OPTIONS: usize = 100_000;
/// An episode records this many choices and no more, so a learning plan that never ends cannot leak.
pub(super) const MAX_CHOICES: usize = 4_096;
/// With this many episodes unanswered the whole agent waits, well before any would be dropped.
const MAX_LEARNER_LAG: u64 = 512;
/// Keeps the policy's random stream apart from the one that `.random` draws from.
const POLICY_STREAM: u64 = 1;

/// The learned options of one goal.
#[derive(Clone)]
pub(super) struct OptionSet {
    pub options: Arc<[Candidate]>,
    clauses: SmallVec<[ClauseId; 4]>,
    /// How many of the goal's first arguments came ground, and so are the same in all options.
    shared: usize,
    /// Set by look-ahead.
    pub prices: Option<Arc<[Price]>>,
}

/// The agent's side of learning.
pub struct Chooser {
    pub model: Option<Arc<dyn Model>>,
    pub queue: ModelQueue,
    pub(super) random: Random,
    offers: Vec<Candidate>,
    clauses: SmallVec<[ClauseId; 4]>,
    shared: usize,
    fingerprints: FxHashSet<u32>,
    pub(super) ahead: LookAhead,
}

impl Chooser {
    pub fn new(seed: u64) -> Box<Self> {
        let mut random = Random::seed_from_u64(seed);
        random.set_stream(POLICY_STREAM);
        Box::new(Self {
            model: None,
            queue: ModelQueue::default(),
            random,
            offers: Vec::new(),
            clauses: SmallVec::new(),
            shared: 0,
            fingerprints: FxHashSet::default(),
            ahead: LookAhead::default(),
        })
    }

    pub(super) fn in_lookahead(&self) -> bool {
        self.ahead.is_under_way()
    }

    #[inline]
    pub(super) fn has_offers(&self) -> bool {
        !self.offers.is_empty()
    }

    fn offer(&mut self, clause: ClauseId, option: Candidate, fingerprint: u32) {
        let mut offered = self.offers.iter().zip(&self.clauses);
        if self.fingerprints.insert(fingerprint)
            || !offered.any(|(it, its)| *its == clause && it.values == option.values)
        {
            self.offers.push(option);
            self.clauses.push(clause);
        }
    }

    pub(super) fn take_offers(&mut self) -> OptionSet {
        self.fingerprints.clear();
        OptionSet {
            options: self.offers.drain(..).collect(),
            clauses: std::mem::take(&mut self.clauses),
            shared: self.shared,
            prices: None,
        }
    }
}

impl Episode {
    pub fn situation<'a>(&'a self, options: &'a [Candidate]) -> Situation<'a> {
        Situation { earlier: &self.choices, parent: self.open, options }
    }
}

impl Machine<'_> {
    pub(super) fn chooser(&mut self) -> &mut Chooser {
        self.state.chooser()
    }

    /// What has to happen in place of finding a learned goal's options, if anything.
    pub(super) fn before_learned_choice(&mut self) -> Option<Flow> {
        if self.in_lookahead {
            return self.retrace();
        }
        let has_waited = std::mem::take(&mut self.intention.model_wait) == ModelWait::Over;
        let lag = self.host.answers_due().saturating_sub(self.chooser().queue.answers);
        if lag == 0 || has_waited && lag < MAX_LEARNER_LAG {
            return None;
        }
        if self.chooser().queue.is_late {
            if !has_waited {
                self.host.learner_is_late();
            }
            return None;
        }
        self.intention.resume = Resume::Select;
        // No other intention may see a step half done.
        if lag >= MAX_LEARNER_LAG || self.state.step.has_triggered() {
            self.intention.model_wait = ModelWait::Over;
            self.state.await_model(self.host, None);
            return Some(Flow::Stop(Stop::Stall));
        }
        self.intention.model_wait = ModelWait::Waiting;
        self.state.await_model(self.host, Some(self.intention.id));
        Some(Flow::Stop(Stop::Yield))
    }

    /// The values of the running plan's features, with a hash of those that tell its options apart.
    fn option_values(&mut self) -> (Values, u32) {
        let (plan, base) = (&self.clause().plan, self.place.base);
        let (bindings, top) = (&self.intention.bindings, self.intention.top().top);
        let mut values = Values::with_capacity(plan.features.len());
        let mut shared = 0;
        if let (Some(profile), Some(chooser)) = (&plan.profile, &mut self.state.chooser) {
            if chooser.offers.is_empty() {
                let is_ground = |slot: &u32| bindings.slot(*slot).is_ground();
                chooser.shared = (base..).take(profile.arity).take_while(is_ground).count();
            }
            shared = chooser.shared.min(profile.arity);
            if let Some(first) = chooser.offers.first().filter(|_| shared > values.inline_size()) {
                let mut copy = values.into_vec();
                copy.extend_from_slice(&first.values[..shared]);
                values = Values::from_vec(copy);
            }
        }
        let mut renaming = Renaming::new(top, top);
        for variable in &plan.features[values.len()..] {
            let variable = Term::Variable(variable.at(base + variable.slot));
            values.push(bindings.copy(&variable, &mut renaming));
        }
        let own = values[shared..].iter().map(Term::fingerprint);
        let fingerprint = own.fold(self.place.clause.0, mix);
        (values, fingerprint)
    }

    /// A `retry` plan's context holds. A new option starts at once; a learned one joins the others.
    #[inline(never)]
    pub(super) fn offer(&mut self) -> Flow {
        let (id, plan) = (self.place.clause, &self.clause().plan);
        let (values, fingerprint) = self.option_values();
        let option = (id, values);
        if self.intention.top_attempts().is_some_and(|attempts| attempts.failed.contains(&option)) {
            return Flow::Fail;
        }
        let Some(profile) = &plan.profile else {
            self.attempt(id, option.1, None);
            return self.start_plan();
        };
        if self.chooser().offers.len() >= MAX_OPTIONS {
            return self.fail_on_limit(format!("the goal has more than {MAX_OPTIONS} options"));
        }
        let mut option = Candidate::new(profile.clone(), option.1);
        if let Some(expression) = &plan.failure_cost {
            let cost = self.intention.bindings.number(self.place.base, expression);
            option.failure_cost = cost.filter(|cost| cost.is_finite() && *cost >= 0.0);
            if option.failure_cost.is_none() {
                let message = format!(
                    "the failure cost of `{}` is `{}`, and not a finite number of at least 0",
                    profile.name,
                    self.evaluate(expression).brief()
                );
                let failure = Failure::named(symbol!("wrong_arguments"), message);
                return self.effect(|machine| machine.fail_statement(Some(failure)));
            }
        }
        self.chooser().offer(id, option, fingerprint);
        Flow::Fail
    }

    /// All the learned options are in. `None` if the policy refuses them all.
    pub(super) fn choose(&mut self) -> Option<Flow> {
        let offered = self.chooser().take_offers();
        let guided = self.chooser().model.as_ref().is_some_and(|model| model.guide().is_some());
        if guided && self.intention.no_lookahead_depth.is_none() {
            Some(self.look_ahead(offered))
        } else {
            self.choose_without_lookahead(&offered)
        }
    }

    pub(super) fn choose_without_lookahead(&mut self, offered: &OptionSet) -> Option<Flow> {
        let Chooser { model, random, .. } = self.state.chooser.as_deref_mut()?;
        let situation = self.intention.episode.situation(&offered.options);
        let chosen = model.as_ref().map_or(Some(0), |model| model.choose(&situation, random))?;
        let Some(guide) = model.as_ref().and_then(|model| model.guide()) else {
            return Some(self.take(offered, chosen));
        };
        let mut prices = Vec::new();
        guide.prices(&situation, 0, &mut prices);
        Some(self.take(&OptionSet { prices: Some(prices.into()), ..offered.clone() }, chosen))
    }

    /// Starts the plan of one option, with the bindings that its context gave.
    pub(super) fn take(&mut self, offered: &OptionSet, chosen: usize) -> Flow {
        let (id, values) = (offered.clauses[chosen], &offered.options[chosen].values);
        let (clause, start) = (self.library.clause(id), self.intention.top().start);
        self.bindings().rewind(start);
        self.open(id, clause);
        let base = self.place.base;
        let shared = offered.shared.min(offered.options[chosen].plan.arity);
        for (variable, value) in clause.plan.features.iter().zip(values).skip(shared) {
            self.bindings().reserve(value.slot_limit());
            self.bindings().unify_slot(base + variable.slot, value);
        }
        let foreseen = self.has_looked_past_a_choice();
        if clause.plan.reads_annotations {
            self.match_trigger_again(clause);
        }
        let episode = &mut self.intention.episode;
        let index = Some(episode.choices.len()).filter(|&length| length < MAX_CHOICES);
        if index.is_some() {
            episode.choices.push(Choice {
                parent: episode.open,
                foreseen,
                prices: offered.prices.clone(),
                ..Choice::new(offered.options.clone(), chosen)
            });
            episode.open = index;
        }
        self.attempt(id, values.clone(), index);
        self.jump(clause.plan.body);
        self.start_plan()
    }

    /// Binds the variables in the goal's annotations, which are not among an option's values.
    fn match_trigger_again(&mut self, clause: &Clause) {
        for op in &clause.ops[..clause.plan.body as usize] {
            match op {
                Op::MatchAnnotations(pattern) => self.match_annotations(pattern),
                Op::MatchEvent(pattern) => self.match_event(pattern),
                _ => continue,
            };
        }
    }

    fn attempt(&mut self, clause: ClauseId, values: Values, choice: Option<usize>) {
        let (depth, current) = (self.intention.depth(), Some((clause, values)));
        let since = self.ticket();
        match self.intention.top_attempts() {
            Some(it) => (it.current, it.since, it.choice) = (current, since, choice),
            None => self.intention.attempts.push(Attempts {
                depth,
                failed: FxHashSet::default(),
                current,
                since,
                choice,
                exception: None,
            }),
        }
    }

    #[inline(never)]
    pub(super) fn finish_attempt(&mut self) -> Flow {
        let finish = |machine: &mut Self| {
            if machine.misses_target() {
                return machine.fail_statement(Some(super::target_missed()));
            }
            machine.close_choice(true);
            machine.pop_frame()
        };
        if self.is_first_choice() { self.effect(finish) } else { finish(self) }
    }

    /// Records the outcome of the top frame's learned choice. The outermost one ends the episode.
    pub(super) fn close_choice(&mut self, succeeded: bool) {
        let Some(index) = self.intention.top_attempts().and_then(|attempts| attempts.choice.take())
        else {
            return;
        };
        let episode = &mut self.intention.episode;
        let choice = &mut episode.choices[index];
        choice.succeeded = Some(succeeded);
        episode.open = choice.parent;
        if index == 0 {
            let next = Episode {
                choices: Vec::with_capacity(episode.choices.len()),
                ..Episode::default()
            };
            let Episode { choices, is_excused, pending, deferral, .. } =
                std::mem::replace(episode, next);
            if !is_excused {
                self.host.learn(Trace { choices }, pending, deferral.map(|it| *it));
            }
        }
    }
}
