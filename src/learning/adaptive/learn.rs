//! Learning from one episode: each outcome goes to the ledgers, and then to the suspects.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Adaptive;
use super::catalog::{Lenders, plan_code};
use super::code::{Code, Row};
use super::history::Record;
use super::ledger::{Scope, Span};
use super::outcomes::{Outcome, paths, sequels};
use super::rate::Rate;
use crate::learning::{Choice, PlanId};

/// A failure was avoidable if another option's index is below this share of the failed one's.
const AVOIDABLE: f32 = 0.3;
/// An option is viable if it fails less often than this.
const VIABLE: f32 = 0.4;
/// The chance of a failure whose cause no inquiry would find.
const LEAK: f32 = 0.002;

/// An option that was taken, with its features.
pub struct Taken {
    pub plan: PlanId,
    pub scope: Scope,
    pub row: Row,
    /// Whether the outcome is its table's to count.
    pub tabled: bool,
    /// Whether it was the only option, and the last of several steps.
    pub foregone: bool,
}

impl Adaptive {
    pub(super) fn digest(&mut self, choices: &[Choice]) {
        let mut went_well: SmallVec<[bool; 16]> = SmallVec::from_elem(false, choices.len());
        let mut count = 0;
        for path in paths(choices) {
            path.choices.iter().for_each(|&index| went_well[index] = !path.failed);
            self.observe(choices, &path, Span::Now);
            count += 1;
        }
        // A lone path has no sequel, unless a plan on it can fail after its subgoal has succeeded.
        self.has_sequels |= count == 1 && went_well[0] && choices[0].succeeded == Some(false);
        if count > 1 || self.has_sequels {
            for mut sequel in sequels(choices, &went_well) {
                let outcome = &mut sequel.outcome;
                let avoidable = || sequel.culprit.is_some_and(|at| self.was_avoidable(choices, at));
                let excused = outcome.failed && avoidable();
                outcome.choices.retain(|index| !excused && self.was_free(choices, *index));
                if !outcome.choices.is_empty() {
                    self.observe(choices, outcome, Span::Later);
                }
            }
        }
    }

    /// What the table believes of each option of a choice, with whether it was the one taken.
    fn rates(
        &self,
        choices: &[Choice],
        index: usize,
    ) -> impl Iterator<Item = (bool, Option<Rate>)> {
        let (choice, mut row) = (&choices[index], Row::new());
        let lenders = Lenders::of(&choice.taken().plan, &choices[..index], choice.parent);
        choice.options.iter().enumerate().map(move |(index, option)| {
            let rate = self.catalog.plans.get(&option.plan.id).and_then(|entry| {
                self.catalog.flatten(entry, option, lenders, &mut row);
                let scope = Scope { goal: entry.goal, span: Span::Now };
                self.ledgers[scope.index()].table.rate(&row, self.episode, &self.settings)
            });
            (index == choice.chosen, rate)
        })
    }

    /// Whether a failed choice has a more promising option left. If so, the choices before it
    /// are not to blame yet.
    fn was_avoidable(&self, choices: &[Choice], index: usize) -> bool {
        let (mut taken, mut best) = (0.0, f32::MAX);
        for (chosen, rate) in self.rates(choices, index) {
            let index = rate.map_or(0.0, |rate| rate.index(&self.settings));
            if chosen { taken = index } else { best = best.min(index) }
        }
        best < AVOIDABLE * taken
    }

    /// Whether a choice had another option that would probably have worked for the moment.
    fn was_free(&self, choices: &[Choice], index: usize) -> bool {
        let viable = |rate: Option<Rate>| rate.is_none_or(|rate| rate.mean() < VIABLE);
        self.rates(choices, index).any(|(chosen, rate)| !chosen && viable(rate))
    }

    /// Writes the features of the option taken into `row`, with new columns if need be, and gives
    /// its goal.
    fn flatten(&mut self, choices: &[Choice], index: usize, row: &mut Row) -> usize {
        let option = choices[index].taken();
        let lenders = Lenders::of(&option.plan, &choices[..index], choices[index].parent);
        let known = self.catalog.plans.get(&option.plan.id);
        if let Some(entry) = known.filter(|entry| self.catalog.flatten(entry, option, lenders, row))
        {
            return entry.goal;
        }
        let catalog = Arc::make_mut(&mut self.catalog);
        catalog.admit(option, lenders);
        let entry = catalog.enter(&option.plan).clone();
        catalog.flatten(&entry, option, lenders, row);
        self.ledgers.resize_with(2 * catalog.schemas.len(), Default::default);
        self.changed = true;
        entry.goal
    }

    fn path(&mut self, choices: &[Choice], outcome: &Outcome, span: Span) -> Vec<Taken> {
        let mut path = Vec::with_capacity(outcome.choices.len());
        for &index in &outcome.choices {
            let (choice, mut row) = (&choices[index], Row::new());
            let scope = Scope { goal: self.flatten(choices, index, &mut row), span };
            if row.iter().skip(1).any(|code| code.is_category()) {
                choice.taken().values.iter().for_each(|term| self.names.note(term));
            }
            let (only, last) = (choice.options.len() == 1, Some(&index) == outcome.choices.last());
            let ledger = &mut self.ledgers[scope.index()];
            for option in choice.options.iter().filter(|_| !only) {
                if let Err(place) = ledger.contested.binary_search(&plan_code(option.plan.id)) {
                    ledger.contested.insert(place, plan_code(option.plan.id));
                }
            }
            let (tabled, foregone) =
                (last || span == Span::Later, last && only && !path.is_empty());
            // A lone leaf that every path ends in has no bearing on any choice.
            self.changed |= tabled && (!only || ledger.table.leaves.len() > 1);
            path.push(Taken { plan: choice.taken().plan.id, scope, row, tabled, foregone });
        }
        path
    }

    fn observe(&mut self, choices: &[Choice], outcome: &Outcome, span: Span) {
        let (path, failed) = (self.path(choices, outcome, span), outcome.failed);
        let root =
            self.catalog.plans.get(&choices[0].taken().plan.id).map_or(0, |entry| entry.goal);
        self.dismiss_outage(&path);
        let forecast = self.forecast(&path);
        self.outcome += 1;
        let otherwise = if forecast.dull { forecast.chance() } else { forecast.usual + LEAK };
        let (episode, failure) = (self.episode, failed.then_some(otherwise.min(1.0)));
        for taken in &path {
            let ledger = &mut self.ledgers[taken.scope.index()];
            // What a known cause higher up explains is no fault of the last step.
            let excused = failed && forecast.explained && path.len() > 1 && !ledger.is_beset();
            let record = Record {
                episode,
                outcome: self.outcome,
                failure,
                tabled: taken.tabled && !excused,
            };
            ledger.root = root;
            self.published.outdate(taken.scope);
            let change = ledger.observe(&taken.row, record, &self.settings);
            if taken.tabled {
                ledger.tally(failed, episode);
                ledger.regroup(
                    &self.catalog.schemas[taken.scope.goal],
                    taken.foregone,
                    &self.settings,
                );
            }
            let foreseen = if failed { forecast.chance() } else { 1.0 - forecast.chance() };
            self.standings.entry(taken.plan).or_default().observe(foreseen, self.episode);
            if change.is_some() {
                let plans = ledger.table.plans.clone();
                self.notice(taken.scope, |plan| plans.contains(&plan));
            }
        }
        self.weigh(&path, &forecast, failed);
    }

    /// Counts a change for some of the plans of a scope.
    pub(super) fn notice(&mut self, scope: Scope, affected: impl Fn(Code) -> bool) {
        for plan in self.catalog.plans_of(scope.goal).filter(|plan| affected(plan_code(plan.id))) {
            self.standings.entry(plan.id).or_default().notice(self.episode);
        }
        self.changed = true;
    }
}
