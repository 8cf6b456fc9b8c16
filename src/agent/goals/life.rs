//! The life of one goal: its conditions, and the start and end of each attempt at it.

use std::time::Duration;

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::{Instance, Need};
use crate::agent::beliefs::{Annotations, Belief, PredicateSet};
use crate::agent::bindings::{Bindings, Mark};
use crate::agent::intentions::{Awaited, Intention, IntentionId, Resume, Wait};
use crate::agent::interface::{Event, Failure, Host, Level};
use crate::agent::machine::{Machine, Stop, target_missed};
use crate::agent::state::{MentalState, dropped};
use crate::language::Library;
use crate::language::code::{ClauseId, PredicateId, Trigger};
use crate::language::declarations::{GoalKind, GoalType};
use crate::term::{Arguments, Term, Variable, symbol};

impl MentalState {
    pub(super) fn instance(&mut self, id: IntentionId) -> &mut Instance {
        &mut self.goals().instances[&id]
    }

    /// Tests a condition, and adds what it looked at to `read`. Gives the arguments as it bound them.
    pub(super) fn test(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        condition: ClauseId,
        arguments: Arguments,
        read: &mut PredicateSet,
    ) -> Option<Arguments> {
        let mut scratch = self.goals().scratch.take().unwrap_or_default();
        let content = Belief::fact(arguments, Annotations::own());
        scratch.start_over(PredicateId::UNKNOWN, content);
        // It only holds the arguments, and must not pass for a goal if the condition asks `.desire`.
        scratch.top_mut().trigger = Trigger::BeliefAdded;
        let answer = Machine::new(library, self, &mut scratch, host, 0).test(condition, read);
        self.goals().scratch = Some(scratch);
        answer
    }

    /// Adopts a goal for each new solution of a type's creation condition.
    pub(super) fn create(&mut self, library: &Library, host: &mut dyn Host, declared: usize) {
        let (mut read, list) = (0, [Term::Variable(Variable::unnamed(0))].into_iter().collect());
        let answer = library.declarations.goals[declared]
            .creation
            .and_then(|condition| self.test(library, host, condition, list, &mut read));
        let found = answer.iter().flat_map(|arguments| arguments[0].items());
        let solutions: IndexSet<Term, _> = found.map(standing_alone).collect();
        let goals = self.goals();
        let known = &goals.creations[declared].solutions;
        let mut new: Vec<_> =
            solutions.difference(known).filter_map(|goal| Belief::of(library, goal)).collect();
        if !new.is_empty() {
            let held = goals.instances.values().filter(|it| it.declared == declared && !it.ended);
            let held: FxHashSet<&[Term]> = held.map(|it| &it.content.arguments[..]).collect();
            new.retain(|(_, content)| !held.contains(&content.arguments[..]));
        }
        goals.creations[declared] = super::Creation { read: Some(read), solutions };
        for (predicate, content) in new {
            let event = Event { trigger: Trigger::Achieve, predicate, content };
            self.post(library, host, event);
        }
    }

    /// Tests a goal's own conditions, and ends it or changes its state as they say.
    pub(super) fn review(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        id: IntentionId,
        changed: PredicateSet,
    ) {
        let instance = self.instance(id);
        let (goal, mut need) = (&library.declarations.goals[instance.declared], instance.need);
        let (arguments, mut read) = (instance.content.arguments.clone(), 0);
        let mut test = |state: &mut Self, host: &mut dyn Host, condition: Option<ClauseId>| {
            state.test(library, host, condition?, arguments.clone(), &mut read)
        };
        if need == Need::Resting && test(self, host, goal.maintain).is_none() {
            need = Need::Wanted;
        }
        if need != Need::Resting
            && let Some(answer) = test(self, host, goal.target)
        {
            let Some(mut intention) = self.agenda.take(id.index) else { return };
            Machine::new(library, self, &mut intention, host, 0).credit_choices();
            if goal.kind != GoalKind::Maintain {
                return self.achieve(library, host, intention, answer);
            }
            self.goals().needs_decision |= self.instance(id).running;
            self.park(host, intention, None);
            need = Need::Resting;
            // From now on it is this condition's beliefs that matter.
            test(self, host, goal.maintain);
        }
        if test(self, host, goal.drop).is_some() {
            let failure = Failure::named(symbol!("goal_dropped"), "its drop condition holds");
            let Some(intention) = self.agenda.take(id.index) else { return };
            return self.end_intention(host, intention, Some(failure.excused()));
        }
        if goal.target.is_none() && self.instance(id).in_doubt && !self.instance(id).running {
            let Some(intention) = self.agenda.take(id.index) else { return };
            let failure = Failure::in_doubt("it was interrupted, and its work may have been done");
            return self.stop_in_doubt(library, host, intention, failure);
        }
        let suspended = goal.context.is_some() && test(self, host, goal.context).is_none();
        if matches!(need, Need::Paused(awaited) if awaited & changed != 0) {
            let (awaited, holds) = self.recurrence(library, host, goal, arguments.clone());
            need = if holds { Need::Wanted } else { Need::Paused(awaited) };
        }
        let instance = self.instance(id);
        let differs = (need, suspended) != (instance.need, instance.suspended);
        (instance.need, instance.suspended, instance.read) = (need, suspended, Some(read));
        if differs {
            self.goals().mark_changed(id);
        }
    }

    /// The beliefs whose change may end a pause, and whether it would end now.
    fn recurrence(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        goal: &GoalType,
        arguments: Arguments,
    ) -> (PredicateSet, bool) {
        let mut read = 0;
        match goal.recur.condition {
            _ if goal.recur.on_any_change => (PredicateSet::MAX, true),
            Some(condition) => {
                let holds = self.test(library, host, condition, arguments, &mut read).is_some();
                (read, holds)
            }
            None => (read, false),
        }
    }

    fn achieve(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        mut intention: Box<Intention>,
        answer: Arguments,
    ) {
        let goal = library.join(self.instance(intention.id).predicate, answer, Term::Nil);
        intention.result = intention.bindings.attach(&goal);
        self.end_intention(host, intention, None);
    }

    /// A goal's plans have ended, one way or the other. It ends too, goes on, or pauses.
    pub(in crate::agent) fn end_attempt(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        mut intention: Box<Intention>,
        stop: Stop,
    ) {
        let id = intention.id;
        let goal = &library.declarations.goals[self.instance(id).declared];
        let failure = if stop == Stop::Failed {
            let Some(exception) = intention.exception.take() else {
                return self.end_intention(host, intention, Some(dropped()));
            };
            Some(exception.failure)
        } else {
            let result = intention.bindings.detach(&intention.result);
            let arguments: Arguments = result.arguments().iter().cloned().collect();
            let is_answered = goal.kind == GoalKind::Query && result.is_ground();
            let answer = match goal.target {
                Some(target) if !is_answered => self.test(library, host, target, arguments, &mut 0),
                _ => Some(arguments).filter(|_| is_answered || !goal.repeat),
            };
            match answer {
                Some(_) if goal.kind == GoalKind::Perform && goal.recur.is_set() => None,
                Some(answer) if goal.kind != GoalKind::Maintain => {
                    return self.achieve(library, host, intention, answer);
                }
                None if !goal.repeat => Some(target_missed()),
                Some(_) => {
                    let instance = self.instance(id);
                    (instance.need, instance.read) = (Need::Resting, None);
                    self.goals().mark_changed(id);
                    return self.park(host, intention, None);
                }
                None => {
                    self.goals().needs_decision |= intention.ever_committed;
                    self.rewind(&mut intention);
                    return self.agenda.put(intention);
                }
            }
        };
        if !goal.recur.is_set() {
            return self.end_intention(host, intention, failure);
        }
        match failure {
            Some(failure) if self.instance(id).in_doubt => {
                self.stop_in_doubt(library, host, intention, failure)
            }
            failure => self.pause(library, host, intention, failure),
        }
    }

    fn pause(
        &mut self,
        library: &Library,
        host: &mut dyn Host,
        intention: Box<Intention>,
        failure: Option<Failure>,
    ) {
        let instance = self.instance(intention.id);
        let goal = &library.declarations.goals[instance.declared];
        let (predicate, arguments) = (instance.predicate, instance.content.arguments.clone());
        let is_routine =
            |error| error == symbol!("no_applicable") || error == target_missed().error;
        if let Some(failure) = failure.filter(|failure| !is_routine(failure.error.clone())) {
            // It may fail for ever, so the log gets ever fewer of its failures.
            let failures = &mut self.goals().failures;
            *failures += 1;
            if failures.is_power_of_two() {
                let goal = library.predicate(predicate);
                host.log(Level::Warning, &format!("{goal} failed, and will recur: {failure}"));
            }
        }
        let (awaited, _) = self.recurrence(library, host, goal, arguments);
        self.instance(intention.id).need = Need::Paused(awaited);
        self.goals().mark_changed(intention.id);
        self.park(host, intention, goal.recur.delay);
    }

    /// A paused goal's delay is over.
    pub(super) fn recur(&mut self, host: &mut dyn Host, intention: Box<Intention>) {
        let instance = self.instance(intention.id);
        if matches!(instance.need, Need::Paused(_)) {
            instance.need = Need::Wanted;
        }
        self.goals().mark_changed(intention.id);
        self.park(host, intention, None);
    }

    /// Aborts a goal's plans, if any are under way, and has its intention wait.
    pub(super) fn park(
        &mut self,
        host: &mut dyn Host,
        mut intention: Box<Intention>,
        delay: Option<Duration>,
    ) {
        self.cancel_wait(host, &mut intention);
        self.rewind(&mut intention);
        self.instance(intention.id).running = false;
        if self.instance(intention.id).in_doubt {
            self.reconsider_stopped(intention.id);
        }
        let deadline = delay.and_then(|delay| host.now().checked_add(delay));
        let wait = Wait {
            deadline,
            ..Wait::new(self.waiting.ticket(intention.id), Awaited::Deliberation)
        };
        self.waiting.begin(&mut intention, Box::new(wait));
        self.agenda.put(intention);
    }

    pub(super) fn unpark(&mut self, mut intention: Box<Intention>) {
        self.waiting.end(&mut intention);
        if matches!(intention.resume, Resume::Outcome(..)) {
            intention.resume = Resume::Select;
        }
        self.instance(intention.id).running = true;
        self.agenda.put(intention);
    }

    fn rewind(&mut self, intention: &mut Intention) {
        let instance = self.instance(intention.id);
        intention.start_over(instance.predicate, instance.content.clone());
    }
}

impl Intention {
    /// Leaves nothing but a goal that has yet to get a plan. An open episode is cut off.
    fn start_over(&mut self, predicate: PredicateId, content: Belief) {
        self.truncate(0);
        self.bindings.rewind(Mark::default());
        (self.resume, self.exception) = (Resume::Select, None);
        self.begin(Trigger::Achieve, predicate, &content.arguments, content.annotations);
    }
}

/// One of a list of solutions, with its variables numbered as if it had been found alone.
fn standing_alone(solution: &Term) -> Term {
    if solution.is_ground() {
        return solution.clone();
    }
    let mut bindings = Bindings::default();
    bindings.reserve(solution.slot_limit());
    bindings.detach(solution)
}
