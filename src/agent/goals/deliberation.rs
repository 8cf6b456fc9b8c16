//! Easy Deliberation: which of the goals that call for work are worked on.

use smallvec::{SmallVec, smallvec};

use super::candidates::FEW_GOALS;
use super::{Goals, Instance, Need};
use crate::agent::beliefs::PredicateSet;
use crate::agent::bindings::shift;
use crate::agent::intentions::IntentionId;
use crate::agent::interface::Host;
use crate::agent::state::MentalState;
use crate::language::Library;

/// Goals, by their place among the candidates.
type Indexes = SmallVec<[usize; 8]>;

impl Instance {
    /// Whether it is to be worked on, unless another goal stands in its way.
    pub(super) fn is_wanted(&self) -> bool {
        self.need == Need::Wanted && !self.suspended && !self.is_held_back()
    }

    /// The beliefs whose change calls for a review.
    pub(super) fn interest(&self) -> PredicateSet {
        self.read.unwrap_or(0) | if let Need::Paused(awaited) = self.need { awaited } else { 0 }
    }
}

impl MentalState {
    /// Tests the conditions that a change may have touched, and acts on them until nothing is left.
    pub(super) fn deliberate(&mut self, library: &Library, host: &mut dyn Host) {
        let goals = self.goals();
        let mut changed = std::mem::take(&mut goals.changed);
        goals.needs_decision |= goals.commitment_blocks || goals.arcs_read & changed != 0;
        while self.goals().needs_decision || changed != 0 {
            for declared in 0..self.goals().creations.len() {
                if self.goals().creations[declared].read.is_none_or(|read| read & changed != 0) {
                    self.create(library, host, declared);
                }
            }
            self.review_all(library, host, std::mem::take(&mut changed));
            if std::mem::take(&mut self.goals().needs_decision) {
                self.decide_active(library, host);
            }
            let (watched, in_detail) = (self.goals().watched(), self.goals().aside_read != 0);
            self.beliefs.changes.watch(watched, in_detail);
        }
    }

    /// Reviews the goals that are new, or that have looked at what has changed.
    fn review_all(&mut self, library: &Library, host: &mut dyn Host, changed: PredicateSet) {
        let details = if changed == 0 { None } else { self.beliefs.changes.take_details() };
        let goals = self.goals();
        let (wider, are_many) =
            (goals.concerned(changed, details), goals.instances.len() > FEW_GOALS);
        for place in 0..wider.as_ref().unwrap_or(&goals.candidates).len() {
            let goals = self.goals();
            let index = wider.as_ref().unwrap_or(&goals.candidates)[place];
            if let Some((&id, goal)) = goals.instances.get_index(index)
                && !goal.ended
                && (goal.read.is_none() || goal.interest() & changed != 0)
            {
                self.solver.query_log = are_many.then(Box::default);
                self.review(library, host, id, changed);
                let (query_log, goals) = (self.solver.query_log.take(), self.goals());
                let goal = &mut goals.instances[index];
                goal.topics = query_log.map(|query_log| query_log.topics(goal.interest()));
                goals.reviewed(index);
            }
        }
    }

    /// Decides who is worked on, with ever more of the queued goals until the rest cannot matter.
    fn decide_active(&mut self, library: &Library, host: &mut dyn Host) {
        let mut batch = 1;
        loop {
            self.goals().compact_candidates();
            let mut round = Round::new(self, library, host);
            round.decide();
            let Some(declared) = round.type_to_promote() else { break round.carry_out() };
            self.goals().promote_queued(declared, batch);
            batch = batch.saturating_mul(2);
        }
        self.goals().set_aside(&library.declarations);
    }
}

/// One decision on who is worked on.
struct Round<'a> {
    state: &'a mut MentalState,
    library: &'a Library,
    host: &'a mut dyn Host,
    /// For each type, the goals that are to be worked on.
    chosen: SmallVec<[Indexes; 4]>,
    is_chosen: SmallVec<[bool; 16]>,
    /// The goals that a `commit` plan keeps from being aborted.
    is_committed: SmallVec<[bool; 16]>,
    /// Those of them that another goal might inhibit.
    obstacles: Indexes,
}

impl<'a> Round<'a> {
    fn new(state: &'a mut MentalState, library: &'a Library, host: &'a mut dyn Host) -> Self {
        let goals = state.goals();
        (goals.arcs_read, goals.commitment_blocks) = (0, false);
        let (chosen, count) =
            (smallvec![Indexes::new(); goals.creations.len()], goals.candidates.len());
        let (is_chosen, is_committed) = (smallvec![false; count], smallvec![false; count]);
        Self { state, library, host, chosen, is_chosen, is_committed, obstacles: Indexes::new() }
    }

    fn goal(&mut self, index: usize) -> &mut Instance {
        let goals = self.state.goals();
        &mut goals.instances[goals.candidates[index]]
    }

    fn id(&mut self, index: usize) -> IntentionId {
        let goals = self.state.goals();
        goals.instances.keys()[goals.candidates[index]]
    }

    fn decide(&mut self) {
        self.keep_committed();
        let types = &self.library.declarations.goals;
        let Goals { instances, candidates, .. } = self.state.goals();
        candidates.iter().for_each(|&it| instances[it].inhibitor = None);
        let goal = |index: usize| &instances[candidates[index]];
        let mut options: Indexes =
            (0..candidates.len()).filter(|&index| goal(index).is_wanted()).collect();
        // A goal that is worked on keeps its place against one that is merely older.
        options.sort_by_key(|&it| (types[goal(it).declared].rank, !goal(it).running));
        let mut rest = &options[..];
        while let Some(&first) = rest.first() {
            let declared = self.goal(first).declared;
            let count = rest.iter().take_while(|&&it| self.goal(it).declared == declared).count();
            let (of_type, later) = rest.split_at(count);
            // A goal that was displaced may have been the only inhibitor of an earlier one.
            if of_type.iter().fold(false, |any, &it| self.consider(it, true) | any) {
                of_type.iter().for_each(|&it| _ = self.consider(it, false));
            }
            rest = later;
        }
    }

    /// Notes which queues are closed, and gives a type whose queued goals should have been considered.
    fn type_to_promote(&mut self) -> Option<usize> {
        let Goals { instances, candidates, queues, .. } = self.state.goals();
        let mut types = self.library.declarations.goals.values().zip(queues).enumerate();
        types.find_map(|(declared, (goal, queue))| {
            let mut absolute = goal.inhibited_by.iter().filter(|arc| arc.condition.is_none());
            let inhibitor = absolute.find_map(|arc| self.chosen[arc.by].first());
            queue.inhibitor = inhibitor.map(|&index| instances.keys()[candidates[index]]);
            let is_full = goal.cardinality.is_some_and(|most| self.chosen[declared].len() >= most)
                && goal.inhibited_by.iter().all(|arc| arc.by != declared);
            queue.closed = is_full || inhibitor.is_some();
            let oldest = *queue.goals.first()?;
            let jumps = |&index: &usize| {
                candidates[index] > oldest && !instances[candidates[index]].running
            };
            (!queue.closed || self.chosen[declared].iter().any(jumps)).then_some(declared)
        })
    }

    fn keep_committed(&mut self) {
        let MentalState { goals: Some(goals), agenda, .. } = self.state else { return };
        for &index in goals.candidates.iter().filter(|&&index| goals.instances[index].running) {
            let id = goals.instances.keys()[index];
            if agenda.get_mut(id.index).is_none_or(|intention| intention.committed_depth == 0) {
                continue;
            }
            let place =
                |id| goals.candidates.binary_search(&goals.instances.get_index_of(&id)?).ok();
            for index in goals.with_ancestors(id).filter_map(place) {
                if std::mem::replace(&mut self.is_committed[index], true) {
                    break;
                }
            }
        }
        for index in 0..self.is_committed.len() {
            if self.is_committed[index] {
                let &mut Instance { declared, suspended, .. } = self.goal(index);
                self.choose(index);
                self.state.goals().commitment_blocks |= suspended;
                if !self.library.declarations.goals[declared].inhibited_by.is_empty() {
                    self.obstacles.push(index);
                }
            }
        }
    }

    fn choose(&mut self, index: usize) {
        let goal = self.goal(index);
        goal.inhibitor = None;
        let declared = goal.declared;
        self.chosen[declared].push(index);
        self.is_chosen[index] = true;
    }

    /// Chooses a goal if nothing stands in its way. Says whether it displaced others of its type.
    fn consider(&mut self, index: usize, may_displace: bool) -> bool {
        if self.is_chosen[index] {
            return false;
        }
        let declared = self.goal(index).declared;
        let goal = &self.library.declarations.goals[declared];
        for arc in &goal.inhibited_by {
            for place in 0..self.chosen[arc.by].len() {
                let other = self.chosen[arc.by][place];
                if self.inhibits(other, index) {
                    self.note_inhibitor(index, other);
                    return false;
                }
            }
        }
        if (0..self.obstacles.len()).any(|place| self.inhibits(index, self.obstacles[place])) {
            self.state.goals().commitment_blocks = true;
            return false;
        }
        let mut displaced = Indexes::new();
        if goal.inhibited_by.iter().any(|arc| arc.by == declared) {
            displaced = self.chosen[declared].clone();
            displaced.retain(|other| self.inhibits(index, *other));
        }
        let staying = self.chosen[declared].len() - displaced.len();
        if goal.cardinality.is_some_and(|most| staying >= most)
            || !(may_displace || displaced.is_empty())
        {
            return false;
        }
        for &other in &displaced {
            self.is_chosen[other] = false;
            self.chosen[declared].retain(|it| *it != other);
            self.note_inhibitor(other, index);
        }
        self.choose(index);
        !displaced.is_empty()
    }

    fn note_inhibitor(&mut self, inhibited: usize, inhibitor: usize) {
        self.goal(inhibited).inhibitor = Some(self.id(inhibitor));
    }

    /// Whether the first goal, if it is worked on, inhibits the second.
    fn inhibits(&mut self, first: usize, second: usize) -> bool {
        let [one, other] = [first, second].map(|index| self.id(index));
        let goals = self.state.goals();
        if goals.with_ancestors(one).any(|it| it == other)
            || goals.with_ancestors(other).any(|it| it == one)
        {
            return false;
        }
        let (by, declared) = (self.goal(first).declared, self.goal(second).declared);
        let arcs = self.library.declarations.goals[declared].inhibited_by.iter();
        arcs.filter(|arc| arc.by == by).any(|arc| {
            arc.condition.is_none_or(|condition| {
                let goals = self.state.goals();
                let [one, other] =
                    [first, second].map(|index| &goals.instances[goals.candidates[index]].content);
                let theirs =
                    other.arguments.iter().map(|argument| shift(argument, one.slot_limit()));
                let (both, mut read) = (one.arguments.iter().cloned().chain(theirs).collect(), 0);
                let answer = self.state.test(self.library, self.host, condition, both, &mut read);
                self.state.goals().arcs_read |= read;
                answer.is_some()
            })
        })
    }

    /// Aborts the goals that have lost their place, and then starts those that have won one.
    fn carry_out(self) {
        for starting in [false, true] {
            for (index, &is_chosen) in self.is_chosen.iter().enumerate() {
                let goals = self.state.goals();
                if let Some((&id, goal)) = goals.instances.get_index(goals.candidates[index])
                    && (is_chosen, goal.running, goal.ended) == (starting, !starting, false)
                    && let Some(intention) = self.state.agenda.take(id.index)
                {
                    if starting {
                        self.state.unpark(intention);
                    } else {
                        self.state.park(self.host, intention, None);
                    }
                }
            }
        }
    }
}
