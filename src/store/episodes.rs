//! Episodes as records: held open for feedback, stored, or sent to another node.
//!
//! These types are the format, and are apart from the learner's so that those can change freely.
//! A new layout gets a new variant of [`TraceRecord`].

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::backend::Section;
use super::records::{Batch, decode, encode};
use super::{Store, StoreError};
use crate::learning::{
    Candidate, Choice, EpisodeOutcome, LateOutcome, Objective, Outlook, PlanId, PlanProfile, Price,
    Trace,
};
use crate::term::Term;

/// The first byte of a stored episode.
const VERSION: u8 = 1;
/// About what one part of a compound term takes in memory, beside its text.
const PART_BYTES: usize = 64;

/// An episode whose outcome is deferred.
#[derive(Serialize, Deserialize)]
pub struct EpisodeRecord {
    pub id: Arc<str>,
    /// Since the Unix epoch.
    pub deadline: Duration,
    /// Whether it was achieved and what that cost, once feedback has come.
    feedback: Option<(bool, f64)>,
    /// Its trace and the choice that deferred it, once it has ended.
    pub ended: Option<(TraceRecord, usize)>,
}

#[derive(Serialize, Deserialize)]
pub enum TraceRecord {
    V1 { plans: Vec<PlanRecord>, choices: Vec<ChoiceRecord> },
}

/// In memory it is shared with the program.
pub struct PlanRecord(Arc<PlanProfile>);

#[derive(Serialize, Deserialize)]
pub struct ChoiceRecord {
    /// The values that all its options begin with.
    shared: Vec<Term>,
    options: Vec<OptionRecord>,
    chosen: usize,
    parent: Option<usize>,
    foreseen: bool,
    succeeded: Option<bool>,
    unanswered: bool,
    retriable: bool,
    cost: f64,
}

#[derive(Serialize, Deserialize)]
struct OptionRecord {
    /// An index into the trace's plans.
    plan: usize,
    /// The values after the shared ones.
    values: Box<[Term]>,
    failure_cost: Option<f64>,
    price: Option<PriceRecord>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct PriceRecord {
    /// Each is a hazard, the hazard of a final failure, and a cost.
    expected: [f64; 3],
    ranked: [f64; 3],
    /// What it took a failure to cost, if final and if retried.
    costs: Option<(f64, f64)>,
    key: u64,
}

impl Serialize for PlanRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let PlanProfile { id, name, goal, features, arity, commit, ignored } = &*self.0;
        (id.0, name, goal, features, arity, commit, ignored).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for PlanRecord {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (id, name, goal, features, arity, commit, ignored) =
            Deserialize::deserialize(deserializer)?;
        let id = PlanId(id);
        Ok(Self(Arc::new(PlanProfile { id, name, goal, features, arity, commit, ignored })))
    }
}

impl From<Price> for PriceRecord {
    fn from(Price { expected, ranked, objective, key }: Price) -> Self {
        let [expected, ranked] = [expected, ranked].map(|it| [it.hazard, it.final_hazard, it.cost]);
        let costs = match objective {
            Objective::Failure => None,
            Objective::Cost { failure, retry } => Some((failure, retry)),
        };
        Self { expected, ranked, costs, key }
    }
}

impl From<PriceRecord> for Price {
    fn from(PriceRecord { expected, ranked, costs, key }: PriceRecord) -> Self {
        let outlook =
            |[hazard, final_hazard, cost]: [f64; 3]| Outlook { hazard, final_hazard, cost };
        let [expected, ranked] = [expected, ranked].map(outlook);
        let objective =
            costs.map_or(Objective::Failure, |(failure, retry)| Objective::Cost { failure, retry });
        Self { expected, ranked, objective, key }
    }
}

impl ChoiceRecord {
    fn of(choice: &Choice, plans: &mut Vec<PlanRecord>) -> Self {
        let shared = choice.options.iter().fold(&choice.taken().values[..], |shared, option| {
            &shared[..shared.iter().zip(&option.values).take_while(|(a, b)| a == b).count()]
        });
        let option = |(index, option): (usize, &Candidate)| OptionRecord {
            plan: plans.iter().position(|it| it.0.id == option.plan.id).unwrap_or_else(|| {
                plans.push(PlanRecord(option.plan.clone()));
                plans.len() - 1
            }),
            values: option.values[shared.len()..].into(),
            failure_cost: option.failure_cost,
            price: choice.prices.as_ref().map(|prices| prices[index].into()),
        };
        let options = choice.options.iter().enumerate().map(option).collect();
        let &Choice { chosen, parent, foreseen, succeeded, unanswered, retriable, cost, .. } =
            choice;
        let shared = shared.to_vec();
        Self { shared, options, chosen, parent, foreseen, succeeded, unanswered, retriable, cost }
    }

    fn choice(&self, plans: &[PlanRecord]) -> Choice {
        let option = |option: &OptionRecord| Candidate {
            plan: plans[option.plan].0.clone(),
            values: self.shared.iter().chain(&option.values).cloned().collect(),
            failure_cost: option.failure_cost,
        };
        let options = self.options.iter().map(option).collect();
        let prices = self.options.iter().map(|option| option.price.map(Price::from)).collect();
        let &Self { chosen, parent, foreseen, succeeded, unanswered, retriable, cost, .. } = self;
        Choice { options, chosen, parent, foreseen, succeeded, unanswered, retriable, cost, prices }
    }

    fn is_sound(&self, index: usize, plans: &[PlanRecord]) -> bool {
        let fits = |option: &OptionRecord| {
            let count = self.shared.len() + option.values.len();
            option.failure_cost.is_none_or(f64::is_finite)
                && plans.get(option.plan).is_some_and(|PlanRecord(plan)| {
                    plan.features.len() == count
                        && plan.arity <= count
                        && plan.ignored.iter().all(|&it| it < count)
                })
        };
        self.chosen < self.options.len()
            && self.parent.is_none_or(|parent| parent < index)
            && self.cost.is_finite()
            && self.options.iter().all(fits)
    }

    fn bytes(&self) -> usize {
        let text = |part: &Term| part.as_str().map_or(0, str::len);
        let term = |term: &Term| match term {
            Term::Number(_) => size_of::<Term>(),
            _ => term.parts().map(|(part, _)| PART_BYTES + text(part)).sum(),
        };
        let own = self.options.iter().flat_map(|option| &option.values);
        let terms: usize = self.shared.iter().chain(own).map(term).sum();
        size_of::<Self>() + size_of_val(&self.options[..]) + terms
    }
}

impl TraceRecord {
    pub fn of(trace: &Trace) -> Self {
        let mut plans = Vec::new();
        let choices = trace.choices.iter().map(|it| ChoiceRecord::of(it, &mut plans)).collect();
        Self::V1 { plans, choices }
    }

    /// The trace. A record that was read from bytes must first be found [sound](Self::is_sound).
    pub fn trace(&self) -> Trace {
        let Self::V1 { plans, choices } = self;
        Trace { choices: choices.iter().map(|choice| choice.choice(plans)).collect() }
    }

    /// The [`Price::key`] of the last option taken.
    pub fn last_key(&self) -> Option<u64> {
        let Self::V1 { choices, .. } = self;
        choices.last().and_then(|choice| Some(choice.options[choice.chosen].price?.key))
    }

    /// Whether it has a choice at this index, and all its indices and costs make sense.
    pub fn is_sound(&self, choice: usize) -> bool {
        let Self::V1 { plans, choices } = self;
        choice < choices.len() && choices.iter().enumerate().all(|(at, it)| it.is_sound(at, plans))
    }
}

impl EpisodeRecord {
    /// One that is still running.
    pub fn new(id: Arc<str>, deadline: Duration) -> Self {
        Self { id, deadline, feedback: None, ended: None }
    }

    pub fn feedback(&self) -> Option<LateOutcome> {
        let (achieved, cost) = self.feedback?;
        let outcome = if achieved { EpisodeOutcome::Achieved } else { EpisodeOutcome::Failed };
        Some(LateOutcome { outcome, cost })
    }

    pub fn set_feedback(&mut self, late: LateOutcome) {
        self.feedback = Some((late.outcome == EpisodeOutcome::Achieved, late.cost));
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let choices = self.ended.iter().flat_map(|(TraceRecord::V1 { choices, .. }, _)| choices);
        size_of::<Self>() + self.id.len() + choices.map(ChoiceRecord::bytes).sum::<usize>()
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let (VERSION, record): (u8, Self) = decode(bytes)? else { return None };
        let is_sound = record.ended.as_ref().is_none_or(|(trace, choice)| trace.is_sound(*choice))
            && record.feedback.is_none_or(|(_, cost)| cost.is_finite());
        is_sound.then_some(record)
    }
}

impl Batch {
    /// Writes an open episode, or removes it. Ids can be used again, so the key is a number.
    pub fn episode(&mut self, agent: &str, number: u64, episode: Option<&EpisodeRecord>) {
        let value = episode.map(|episode| encode(&(VERSION, episode)));
        self.set(agent, Section::Episodes, &number.to_be_bytes(), value);
    }
}

impl Store {
    /// An agent's open episodes with their numbers, oldest first.
    pub(crate) fn episodes(&self, agent: &str) -> Result<Vec<(u64, EpisodeRecord)>, StoreError> {
        let entry = |(number, value): (Vec<u8>, Vec<u8>)| {
            Some((u64::from_be_bytes(number.try_into().ok()?), EpisodeRecord::decode(&value)?))
        };
        let records = self.backend.read(agent, Section::Episodes)?.into_iter();
        records.map(entry).collect::<Option<_>>().ok_or_else(|| self.unreadable("episodes", agent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wide_trace(arguments: usize, options: usize) -> Trace {
        let plan = Arc::new(PlanProfile {
            id: PlanId(7),
            name: "p".into(),
            goal: "g".into(),
            features: vec!["F".into(); arguments + 1],
            arity: arguments,
            commit: true,
            ignored: vec![1],
        });
        let option = |own: usize| Candidate {
            failure_cost: Some(3.0),
            ..Candidate::new(plan.clone(), (0..arguments).chain([own]).map(Term::from).collect())
        };
        let price = Price {
            objective: Objective::Cost { failure: 3.0, retry: 0.1 },
            key: 9,
            ..Price::default()
        };
        let choice = Choice::new((0..options).map(option).collect(), 0);
        let prices = Some(vec![price; options].into());
        Trace { choices: vec![Choice { cost: -1.5, succeeded: Some(true), prices, ..choice }] }
    }

    #[test]
    fn a_trace_comes_back_whole_and_its_options_share_their_arguments() {
        let trace = wide_trace(138, 11);
        let bytes = encode(&TraceRecord::of(&trace));
        let read: TraceRecord = decode(&bytes).unwrap();
        assert!(read.is_sound(0) && !read.is_sound(1));
        assert_eq!(format!("{:?}", read.trace()), format!("{trace:?}"));
        assert!(bytes.len() < 2 * encode(&TraceRecord::of(&wide_trace(138, 1))).len());
    }

    #[test]
    fn no_damaged_byte_makes_a_record_that_cannot_be_unpacked() {
        let mut record = EpisodeRecord::new("a".into(), Duration::ZERO);
        record.ended = Some((TraceRecord::of(&wide_trace(2, 2)), 0));
        let bytes = encode(&(VERSION, &record));
        let mut refused = 0;
        for place in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[place] ^= 0x04;
            match EpisodeRecord::decode(&damaged).and_then(|record| record.ended) {
                Some((trace, choice)) => _ = trace.trace().choices[choice].taken(),
                None => refused += 1,
            }
        }
        assert!(refused > 0 && EpisodeRecord::decode(&bytes).is_some());
    }
}
