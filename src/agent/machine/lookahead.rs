//! Look-ahead: following options with the ordinary instructions, as far as their first effect.
//!
//! Until an effect, nothing has changed but the intention's own stack. So a path is abandoned by
//! unwinding to the first choice, and the path that wins simply goes on.

use rand::RngExt;

use super::choice::OptionSet;
use super::{Flow, Machine};
use crate::agent::intentions::Stage;
use crate::learning::{DeadEnds, Next, Price, Search};

/// A path that runs this many statements without an effect is judged by what it has chosen so far.
const PATH_STATEMENTS: u32 = 1_000;
/// After this many statements over all paths, the search ends with the best that it has.
const SEARCH_STATEMENTS: u32 = 200_000;

#[derive(Default)]
pub(super) struct LookAhead {
    /// The depth of the first choice's frame, while a search is under way.
    depth: Option<usize>,
    /// The length of the episode before the first choice.
    choices: usize,
    is_excused: bool,
    search: Search,
    /// The options at each node of the search.
    option_sets: Vec<OptionSet>,
    prices: Vec<Price>,
    dead_ends: DeadEnds,
    draw: u64,
    path_statements: u32,
    search_statements: u32,
}

impl LookAhead {
    pub(super) fn is_under_way(&self) -> bool {
        self.depth.is_some()
    }
}

impl Machine<'_> {
    fn ahead(&mut self) -> &mut LookAhead {
        &mut self.chooser().ahead
    }

    /// Takes a step that changes something, unless look-ahead finds a better path than this one.
    #[inline]
    pub(super) fn effect(&mut self, step: impl FnOnce(&mut Self) -> Flow) -> Flow {
        if self.in_lookahead
            && let Some(elsewhere) = self.reach_effect()
        {
            return elsewhere;
        }
        self.alone = false;
        self.state.step.has_effect |= !self.in_condition;
        let flow = step(self);
        self.alone = false;
        flow
    }

    /// Whether the top frame is the one that the search began in.
    pub(super) fn is_first_choice(&mut self) -> bool {
        self.in_lookahead && Some(self.intention.depth()) == self.ahead().depth
    }

    /// Whether a search is under way, and its current path has made a choice.
    pub(super) fn has_looked_past_a_choice(&mut self) -> bool {
        self.in_lookahead && self.intention.episode.choices.len() > self.ahead().choices
    }

    /// A learned choice has come up: the first of a search, or one along the way.
    pub(super) fn look_ahead(&mut self, mut offered: OptionSet) -> Flow {
        let Some(chooser) = self.state.chooser.as_deref_mut() else { return Flow::Fail };
        let Some(guide) = chooser.model.as_ref().and_then(|model| model.guide()) else {
            return Flow::Fail;
        };
        let (ahead, episode) = (&mut chooser.ahead, &self.intention.episode);
        self.alone = false;
        let is_first = !std::mem::replace(&mut self.in_lookahead, true);
        if is_first {
            (ahead.depth, ahead.choices, ahead.is_excused) =
                (Some(self.intention.depth()), episode.choices.len(), episode.is_excused);
            (ahead.draw, ahead.path_statements, ahead.search_statements) =
                (chooser.random.random(), 0, 0);
            ahead.option_sets.clear();
        }
        ahead.prices.clear();
        guide.prices(&episode.situation(&offered.options), ahead.draw, &mut ahead.prices);
        if is_first {
            ahead.search.begin(guide.bounds(&ahead.prices));
        }
        offered.prices = Some(ahead.prices[..].into());
        ahead.option_sets.push(offered.clone());
        let chance = |option: usize| ahead.dead_ends.weight(&offered.options[option]);
        match ahead.search.branch(&ahead.prices, chance) {
            Next::Take(option) => self.take(&offered, option),
            next => self.try_next_path(next),
        }
    }

    /// On a path that has been walked before, takes the known option without finding the others.
    pub(super) fn retrace(&mut self) -> Option<Flow> {
        let (node, option) = self.ahead().search.retrace()?;
        let offered = self.ahead().option_sets[node].clone();
        Some(self.take(&offered, option))
    }

    pub(super) fn count_lookahead_statement(&mut self) -> Flow {
        let ahead = self.ahead();
        ahead.path_statements += 1;
        ahead.search_statements += 1;
        if ahead.search_statements > SEARCH_STATEMENTS {
            ahead.search.hurry();
        }
        if ahead.path_statements > PATH_STATEMENTS {
            self.effect(|_| Flow::Next)
        } else {
            Flow::Next
        }
    }

    /// The path is at its first effect. `None` if it wins, and the effect is to happen.
    fn reach_effect(&mut self) -> Option<Flow> {
        match self.ahead().search.arrive() {
            Next::Act => {
                self.end_lookahead();
                self.count_try();
                let first = self.ahead().choices;
                let path = self.intention.episode.choices.iter().skip(first);
                self.charge_enclosing(path.map(|choice| choice.cost).sum());
                None
            }
            next => Some(self.try_next_path(next)),
        }
    }

    /// A learning plan has failed before any effect.
    pub(super) fn dead_end(&mut self) -> Flow {
        let next = self.ahead().search.dead_end();
        self.try_next_path(next)
    }

    fn end_lookahead(&mut self) {
        self.in_lookahead = false;
        let LookAhead { depth, search, option_sets, dead_ends, .. } = self.ahead();
        *depth = None;
        for &(node, option, is_dead) in search.findings() {
            dead_ends.observe(&option_sets[node].options[option], is_dead);
        }
    }

    /// Lets other episodes know that the path's last choice is being tried.
    fn count_try(&mut self) {
        let episode = &mut self.intention.episode;
        let model = self.state.chooser.as_ref().and_then(|chooser| chooser.model.as_ref());
        if let Some(guide) = model.and_then(|model| model.guide())
            && let Some(choice) = episode.choices.last()
            && let Some(prices) = &choice.prices
            && episode.pending.len() < episode.choices.len()
        {
            episode.pending.push(guide.pending().begin(prices[choice.chosen].key));
        }
    }

    /// Unwinds to the first choice. From there it takes another path, or gives up and really tries.
    fn try_next_path(&mut self, next: Next) -> Flow {
        self.state.solver.abandon();
        if self.chooser().has_offers() {
            self.chooser().take_offers();
        }
        self.ahead().path_statements = 0;
        let &mut LookAhead { depth: Some(depth), choices, is_excused, .. } = self.ahead() else {
            return Flow::Fail;
        };
        self.intention.truncate(depth + 1);
        self.intention.release(depth);
        if let Some(attempts) = self.intention.top_attempts() {
            attempts.current = None;
            attempts.choice.take().into_iter().for_each(|choice| self.intention.cut_off(choice));
        }
        self.intention.episode.choices.truncate(choices);
        self.intention.episode.is_excused = is_excused;
        // With no alternative left, failing in a frame that is selecting goes on to its next plan.
        let frame = self.intention.top_mut();
        (frame.stage, frame.considered) = (Stage::Selecting, 0);
        if next == Next::GiveUp { self.give_up(depth) } else { Flow::Fail }
    }

    /// No path gets as far as an effect, so one of the first choice's options is really tried.
    fn give_up(&mut self, depth: usize) -> Flow {
        self.end_lookahead();
        self.intention.no_lookahead_depth = Some(depth);
        let frame = self.intention.top_mut();
        let plans = self.library.relevant(frame.trigger, frame.predicate);
        frame.considered = plans.learned as u32;
        let offered = self.ahead().option_sets[0].clone();
        self.choose_without_lookahead(&offered).unwrap_or(Flow::Fail)
    }
}
