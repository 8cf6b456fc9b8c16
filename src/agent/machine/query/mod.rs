//! Solving formulas: beliefs, rules and alternatives.

mod annotations;
mod gathering;

use self::annotations::Wanted;
use self::gathering::Gathering;
use super::{Flow, MAX_DEPTH, MAX_SLOTS, Machine, Stop};
use crate::agent::actions::Actions;
use crate::agent::beliefs::{
    Annotations, Belief, INTENTIONS, Key, PredicateSet, Rank, predicate_bit,
};
use crate::agent::bindings::{Bindings, Mark, Passing, shift};
use crate::agent::intentions::{QueryLog, Topic};
use crate::agent::interface::Place;
use crate::language::arithmetic::{Relation, evaluate, replace_count};
use crate::language::code::{Address, ClauseId, Op, Pattern, PredicateId, Side, Subject, shape};
use crate::language::{Library, Vocabulary};
use crate::term::{Term, Variable, same_number, symbol};

/// A rule that leaves no alternative gives back its slots once there are this many.
const MAX_UNFREED_SLOTS: u32 = 64;
/// The instructions that a formula tested by the engine itself may take, as it cannot be paused.
const QUESTION_FUEL: u32 = 1_000_000;
/// Buffers larger than this are given back when a query ends.
const SPARE_ENTRIES: usize = 4_096;

/// The state of the one query that an agent can have under way.
#[derive(Default)]
pub struct Solver {
    alternatives: Vec<Alternative>,
    calls: Vec<Call>,
    /// One more than the index of the rule call being run; zero in a plan.
    call: u32,
    gatherings: Vec<Gathering>,
    /// The predicates that have been looked at.
    read: PredicateSet,
    /// Takes the place of `read`, and tells more, while a formula that `.wait` waits for is tested.
    pub query_log: Option<Box<QueryLog>>,
    /// Why an internal action last failed, for the log.
    pub(super) error_message: Option<String>,
    /// Where the fuel ran out, and whether it was while backtracking.
    pub(super) paused: Option<(Place, Flow)>,
}

/// A way to go on after a failure.
struct Alternative {
    place: Place,
    mark: Mark,
    call: u32,
    calls: u32,
    kind: Retry,
}

enum Retry {
    Jump,
    Guard,
    Beliefs(Goal, Key, Rank),
    Values(Box<Values>),
}

/// A target, and the values still to be unified with it.
type Values = (Term, Box<dyn Iterator<Item = Term> + Send>);

/// A literal to solve. Its arguments are in slots, just above the annotations that it wants, if any.
#[derive(Clone, Copy)]
struct Goal {
    predicate: PredicateId,
    arguments: u32,
    wanted: Wanted,
}

#[derive(Clone, Copy)]
struct Call {
    goal: Goal,
    caller: Place,
    parent: u32,
    alternatives: u32,
    trail: u32,
}

impl Solver {
    /// Notes that the outcome of the formula being solved depends on the answers to this query.
    #[inline(always)]
    pub fn reads<'a>(
        &mut self,
        predicate: PredicateId,
        query: impl Iterator<Item = &'a Term> + Clone,
    ) {
        self.read |= predicate_bit(predicate);
        if let Some(query_log) = &mut self.query_log {
            query_log.note(predicate, query);
        }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        if self.alternatives.len() + self.calls.len() > 0 || self.error_message.is_some() {
            self.abandon();
        }
    }

    pub(super) fn abandon(&mut self) {
        self.alternatives.clear();
        self.calls.clear();
        self.gatherings.clear();
        (self.call, self.error_message) = (0, None);
        if self.alternatives.capacity().max(self.calls.capacity()) > SPARE_ENTRIES {
            (self.alternatives, self.calls) = Default::default();
        }
    }

    /// Whether a rule is running, or an alternative is open.
    pub(super) fn is_busy(&self) -> bool {
        self.call > 0 || !self.alternatives.is_empty()
    }

    /// The place in the plan, if `place` is in a rule that it called.
    pub(super) fn place_in_plan(&self, mut place: Place) -> Place {
        let mut call = self.call;
        while call > 0 {
            Call { caller: place, parent: call, .. } = self.calls[call as usize - 1];
        }
        place
    }
}

/// A finer test than that of signatures, so that a query seldom leaves an alternative in vain.
#[inline(never)]
fn may_match(library: &Library, bindings: &Bindings, arguments: u32, belief: &Belief) -> bool {
    let argument = |offset: u32| bindings.argument(arguments + offset);
    if let Some(clause) = belief.clause {
        return library.clause(clause).may_fit(
            #[inline(always)]
            |offset| shape(bindings.argument(arguments + offset)),
        );
    }
    for (offset, own) in (0..).zip(&belief.arguments) {
        let differs = match (argument(offset), own) {
            (Term::Variable(_), _) => false,
            (Term::Number(wanted), Term::Number(own)) => !same_number(*wanted, *own),
            (Term::Atom(wanted), Term::Atom(own)) => wanted.fingerprint() != own.fingerprint(),
            (wanted, own) => are_distinct(wanted, own),
        };
        if differs {
            return false;
        }
    }
    true
}

#[inline(never)]
fn are_distinct(one: &Term, other: &Term) -> bool {
    one.is_ground() && other.is_ground() && one.fingerprint() != other.fingerprint()
}

impl Machine<'_> {
    #[inline]
    fn push_alternative(&mut self, next: Address, kind: Retry) {
        let (solver, place) = (&mut self.state.solver, Place { next, ..self.place });
        let (mark, calls) = (self.intention.bindings.mark(), solver.calls.len() as u32);
        solver.alternatives.push(Alternative { place, mark, call: solver.call, calls, kind });
    }

    pub(super) fn either(&mut self, target: Address) -> Flow {
        self.push_alternative(target, Retry::Jump);
        Flow::Next
    }

    pub(super) fn guard(&mut self, target: Address) -> Flow {
        self.push_alternative(target, Retry::Guard);
        Flow::Next
    }

    pub(super) fn cut(&mut self) -> Flow {
        while self
            .state
            .solver
            .alternatives
            .pop()
            .is_some_and(|it| !matches!(it.kind, Retry::Guard))
        {}
        Flow::Next
    }

    #[inline(never)]
    pub(super) fn backtrack(&mut self) -> Flow {
        let solver = &mut self.state.solver;
        let Some(Alternative { place, mark, call, calls, kind }) = solver.alternatives.pop() else {
            return self.exhausted();
        };
        solver.call = call;
        solver.calls.truncate(calls as usize);
        self.bindings().rewind(mark);
        self.go_to(place);
        match kind {
            Retry::Jump | Retry::Guard => Flow::Next,
            Retry::Beliefs(goal, key, rank) => self.retry_belief(goal, key, rank),
            Retry::Values(values) => self.try_value(values),
        }
    }

    /// Unifies `target` with each of the values in turn.
    pub fn each(
        &mut self,
        target: &Term,
        values: impl IntoIterator<Item = Term, IntoIter: Send + 'static>,
    ) -> Flow {
        let values: Box<dyn Iterator<Item = Term> + Send> = Box::new(values.into_iter());
        self.try_value(Box::new((target.clone(), values)))
    }

    fn try_value(&mut self, mut values: Box<Values>) -> Flow {
        let Some(value) = values.1.next() else { return Flow::Fail };
        let target = values.0.clone();
        if values.1.size_hint().1 != Some(0) {
            self.push_alternative(self.place.next, Retry::Values(values));
        }
        self.unify(&target, &value)
    }

    /// As [`Machine::each`], for values that stand alone.
    pub fn each_alone(&mut self, target: &Term, values: Vec<Term>) -> Flow {
        let base = self.bindings().len();
        self.bindings().reserve(base + values.iter().map(Term::slot_limit).max().unwrap_or(0));
        self.each(target, values.into_iter().map(move |value| shift(&value, base)))
    }

    #[inline(never)]
    pub(super) fn query(&mut self, subject: &Subject) -> Flow {
        match subject {
            Subject::Known { predicate, arguments, annotations: None }
                if let Some(fact) = self.state.beliefs.sole_fact(*predicate)
                    && self.state.solver.query_log.is_none()
                    && arguments.iter().all(Pattern::is_simple) =>
            {
                if self.in_condition {
                    self.state.solver.read |= predicate_bit(*predicate);
                }
                let (bindings, base) = (&mut self.intention.bindings, self.place.base);
                let mut pairs = arguments.iter().zip(&fact.arguments);
                pairs.all(|(pattern, own)| bindings.matches(base, pattern, Side::Left, own)).into()
            }
            Subject::Known { predicate, arguments, annotations } => {
                let wanted =
                    annotations.as_ref().map_or(Wanted::Nothing, |it| self.push_wanted(it));
                let goal = Goal { predicate: *predicate, arguments: self.bindings().len(), wanted };
                self.intention.bindings.push_patterns(
                    self.place.base,
                    arguments,
                    Passing::ByReference,
                );
                self.solve(goal)
            }
            Subject::Computed(formula) => self.query_computed(formula),
        }
    }

    #[inline(never)]
    fn query_computed(&mut self, formula: &Pattern) -> Flow {
        self.query_term(&self.evaluate(formula))
    }

    #[inline(always)]
    pub(super) fn push(&mut self, patterns: &[Pattern]) {
        self.intention.bindings.push_patterns(self.place.base, patterns, Passing::ByValue);
    }

    /// Solves a formula that is a value. The prelude has rules for the connectives.
    pub fn query_term(&mut self, formula: &Term) -> Flow {
        let name = formula.functor().map_or("", |functor| functor.as_str());
        let connects =
            matches!(name, "&" | "|" | "not" | ".findall" | ".setof" | ".count" | ".eval");
        if !connects && let Some(counted) = self.count_first(formula) {
            return self.query_term(&counted);
        }
        let formula = &if connects { formula.clone() } else { evaluate(formula) };
        match (name, formula.arguments()) {
            ("true" | "false", []) => return (name == "true").into(),
            ("=", [left, right]) => return self.unify(left, right),
            (_, [left, right]) if let Some(relation) = Relation::named(name) => {
                return self.relates(relation, left, right).into();
            }
            (_, arguments) if !connects && Actions.action(name).is_some() => {
                return self.internal_by_name(name, arguments);
            }
            _ => {}
        }
        let Some((predicate, arguments)) = self.library.split(formula) else {
            return self.each_fact(formula);
        };
        let wanted = self.push_wanted_term(formula.annotations());
        let goal = Goal { predicate, arguments: self.bindings().len(), wanted };
        self.bindings().push_all(&arguments);
        self.solve(goal)
    }

    /// Unifies a pattern that names no predicate with each fact in turn.
    pub fn each_fact(&mut self, pattern: &Term) -> Flow {
        self.state.solver.read = PredicateSet::MAX;
        let facts = self.state.beliefs.iter().filter(|(_, belief)| !belief.is_rule);
        let facts = facts.map(|(predicate, fact)| fact.literal(self.library, predicate));
        self.each_alone(&pattern.or_default_namespace(), facts.collect())
    }

    /// Turns a formula that has `.count(F)` as a function into `.count(F, N) & …N…`.
    fn count_first(&mut self, formula: &Term) -> Option<Term> {
        let count = Term::Variable(Variable::unnamed(self.bindings().len()));
        let (counted, rest) = replace_count(formula, &count)?;
        self.bindings().reserve(count.slot_limit());
        Some(Term::structure(
            symbol!("&"),
            [Term::structure(symbol!(".count"), [counted, count]), rest],
        ))
    }

    /// Notes that the formula being solved looks at the agent's intentions.
    pub fn reads_intentions(&mut self) {
        self.state.solver.read |= INTENTIONS;
    }

    #[inline(always)]
    fn solve(&mut self, goal: Goal) -> Flow {
        if self.has_oversized_term() {
            return self.refuse_oversized_term();
        }
        let bindings = &self.intention.bindings;
        let query = (goal.arguments..bindings.len()).map(|slot| bindings.argument(slot));
        if self.in_condition {
            self.state.solver.reads(goal.predicate, query.clone());
        }
        let Some(table) = self.state.beliefs.table(goal.predicate) else { return Flow::Fail };
        let key = table.key(query);
        match table.find(key, Rank::MIN, |_| true) {
            Some(rank) => self.try_belief(goal, key, rank),
            None => Flow::Fail,
        }
    }

    #[inline(never)]
    fn retry_belief(&mut self, goal: Goal, key: Key, rank: Rank) -> Flow {
        self.try_belief(goal, key, rank)
    }

    /// Tries one belief, leaving an alternative only if a later one may match too.
    #[inline(always)]
    fn try_belief(&mut self, goal: Goal, key: Key, mut rank: Rank) -> Flow {
        if let Some(Op::Keep(None)) = self.ops.get(self.place.next as usize) {
            let Some(rest) = self.count_facts(goal, key, rank) else { return Flow::Fail };
            rank = rest;
        }
        let (solver, bindings) = (&mut self.state.solver, &mut self.intention.bindings);
        let Some(table) = self.state.beliefs.table(goal.predicate) else { return Flow::Fail };
        let (alternatives, mark) = (solver.alternatives.len() as u32, bindings.mark());
        if let Some(next) = table
            .find(key, rank + 1, |belief| may_match(self.library, bindings, goal.arguments, belief))
        {
            let (calls, kind) = (solver.calls.len() as u32, Retry::Beliefs(goal, key, next));
            solver.alternatives.push(Alternative {
                place: self.place,
                mark,
                call: solver.call,
                calls,
                kind,
            });
        }
        let Some(belief) = table.get(rank) else { return Flow::Fail };
        if let Some(clause) =
            belief.clause.filter(|_| belief.is_rule || goal.wanted == Wanted::Nothing)
        {
            if solver.calls.len() >= MAX_DEPTH || mark.slots >= MAX_SLOTS {
                return self.refuse_call();
            }
            solver.calls.push(Call {
                goal,
                caller: self.place,
                parent: solver.call,
                alternatives,
                trail: mark.trail,
            });
            solver.call = solver.calls.len() as u32;
            self.enter(clause, goal.arguments);
            return Flow::Next;
        }
        let Some(base) = belief.unify(bindings, goal.arguments) else { return Flow::Fail };
        match (goal.wanted, &belief.annotations) {
            (Wanted::Nothing, _) => Flow::Next,
            (Wanted::Source, Annotations::Source(name)) => {
                bindings.unify_slot(goal.arguments - 1, &Term::Atom(name.clone())).into()
            }
            (_, present) => {
                let present = present.list();
                self.choose_fact_annotations(goal, present, base)
            }
        }
    }

    #[inline(never)]
    fn choose_fact_annotations(&mut self, goal: Goal, present: Term, base: u32) -> Flow {
        self.choose_annotations(goal, &shift(&present, base))
    }

    #[cold]
    fn refuse_call(&mut self) -> Flow {
        self.fail_on_limit(format!(
            "rules nest more than {MAX_DEPTH} calls, or {MAX_SLOTS} variables, deep"
        ))
    }

    #[inline]
    pub(super) fn return_from_rule(&mut self, annotations: Option<&Pattern>) -> Flow {
        let index = self.state.solver.call as usize - 1;
        let call = self.state.solver.calls[index];
        if call.goal.wanted != Wanted::Nothing {
            return self.return_annotated(call, annotations);
        }
        self.go_to(call.caller);
        let solver = &mut self.state.solver;
        solver.call = call.parent;
        if solver.alternatives.len() == call.alternatives as usize {
            solver.calls.truncate(index);
            if self.bindings().len() - call.goal.arguments > MAX_UNFREED_SLOTS {
                self.bindings().free_locals(Mark { slots: call.goal.arguments, trail: call.trail });
            }
        }
        Flow::Next
    }

    #[inline(never)]
    fn return_annotated(&mut self, call: Call, annotations: Option<&Pattern>) -> Flow {
        let present = annotations.map_or(Term::Nil, |list| self.evaluate(list));
        self.go_to(call.caller);
        self.state.solver.call = call.parent;
        self.choose_annotations(call.goal, &Annotations::sourced(&present).list())
    }

    /// Takes the first solution of a formula, or says which events could bring one.
    pub fn holds(&mut self, formula: &Term) -> Result<(), Box<[Topic]>> {
        let mark = self.bindings().mark();
        self.bindings().push(formula.clone());
        self.state.solver.query_log = Some(Box::default());
        let (holds, read) = self.ask(Library::QUESTION, mark.slots);
        let query_log = self.state.solver.query_log.take().unwrap_or_default();
        match holds {
            Some(true) => return Ok(()),
            Some(false) => {}
            None => self.warn(&format!("`{formula}` takes too long to test, and counts as false")),
        }
        self.bindings().rewind(mark);
        Err(query_log.topics(read))
    }

    /// Runs a question on the slots from `base`. Gives its answer, unless that takes too long, and
    /// the predicates that it looked at.
    pub(super) fn ask(&mut self, question: ClauseId, base: u32) -> (Option<bool>, PredicateSet) {
        let (place, fuel) = (self.place, self.fuel);
        self.intention.top_mut().place = place;
        (self.state.solver.read, self.fuel, self.in_condition) = (0, QUESTION_FUEL, true);
        self.enter(question, base);
        let answer = self.proceed(Flow::Next);
        (self.fuel, self.in_condition) = (fuel.saturating_sub(QUESTION_FUEL - self.fuel), false);
        self.state.solver.abandon();
        self.state.solver.paused = None;
        self.go_to(place);
        ((answer != Stop::Pause).then_some(answer == Stop::Achieved), self.state.solver.read)
    }
}
