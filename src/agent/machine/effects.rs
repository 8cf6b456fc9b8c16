//! Steps that reach beyond the intention: actions, waits and forks.

use std::time::Duration;

use super::{Edit, Flow, Machine, Stop};
use crate::agent::actions::{Action, Actions, Kind, STRIDE, send_to_one};
use crate::agent::bindings::{Mark, Renaming};
use crate::agent::intentions::{Awaited, Frame, Resume, Stage, Wait};
use crate::agent::interface::{Exception, Failure, OutcomeEvent, Place, ReplyTo, Ticket};
use crate::agent::state::too_many_intentions;
use crate::language::Vocabulary;
use crate::language::code::{ActionId, Address, Focus, Fork, Pattern, Side, Subject, Trigger};
use crate::term::{Term, Variable, symbol};

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn internal(&mut self, action: ActionId, arguments: &[Pattern]) -> Flow {
        let (action, value) = (Actions::get(action), |argument| self.evaluate(argument));
        // Arrays of the usual sizes are filled in place, unlike any kind of vector.
        match arguments {
            [] => self.call(action, &[]),
            [only] => self.call(action, &[value(only)]),
            [first, second] => self.call(action, &[value(first), value(second)]),
            [first, second, third] => {
                self.call(action, &[value(first), value(second), value(third)])
            }
            _ => self.call(action, &arguments.iter().map(value).collect::<Vec<_>>()),
        }
    }

    /// `.nth`. Near the head of a ground list, it needs no terms for its arguments.
    #[inline(never)]
    pub(super) fn nth(&mut self, action: ActionId, arguments: &[Pattern; 3]) -> Flow {
        let ([index, list, element], base) = (arguments, self.place.base);
        let bindings = &mut self.intention.bindings;
        if let Pattern::Variable(list) = list
            && let list @ Term::Cons(_) = bindings.argument(base + list.slot)
            && list.is_ground()
            && let Some(index) = bindings.number(base, index)
            && (0.0..STRIDE as f64).contains(&index)
        {
            let found = list.items().nth(index as usize).cloned();
            return found.is_some_and(|it| bindings.matches(base, element, Side::Left, &it)).into();
        }
        self.internal(action, arguments)
    }

    /// `.send`. Reference counts are much of a message's cost, so for one receiver no term is copied.
    #[inline(never)]
    pub(super) fn send(&mut self, action: ActionId, arguments: &[Pattern; 3]) -> Flow {
        if let [to, Pattern::Constant(Term::Atom(performative)), content] = arguments
            && self.is_statement()
            && let Some(to) = self.evaluate(to).into_symbol()
        {
            let content = self.build(content);
            self.check_clock_if_large(&content);
            return self.effect(|machine| {
                send_to_one(machine, &to, performative, content)
                    .unwrap_or_else(|why| machine.fail_with(format!(".send: {why}")))
            });
        }
        self.internal(action, arguments)
    }

    pub fn internal_by_name(&mut self, name: &str, arguments: &[Term]) -> Flow {
        match Actions.action(name).filter(|(_, arity)| arity.contains(&arguments.len())) {
            Some((action, _)) => self.call(Actions::get(action), arguments),
            None => self.fail_with(format!("`{name}` cannot take {} arguments", arguments.len())),
        }
    }

    fn call(&mut self, action: &Action, arguments: &[Term]) -> Flow {
        for argument in arguments {
            self.check_clock_if_large(argument);
        }
        let run = |machine: &mut Self| {
            (action.run)(machine, arguments)
                .unwrap_or_else(|why| machine.fail_with(format!("{}: {why}", action.name)))
        };
        match action.kind {
            Kind::Pure => run(self),
            Kind::Statement if !self.is_statement() => self.fail_with(format!(
                "{} must be a statement of its own, not part of a condition",
                action.name
            )),
            Kind::Effect | Kind::Statement => self.effect(run),
        }
    }

    /// Whether the running instruction stands by itself in a body, and not within a condition.
    pub fn is_statement(&self) -> bool {
        !self.state.solver.is_busy() && self.intention.top().stage != Stage::Selecting
    }

    /// Fails, with a reason that shows if the whole statement or context fails.
    #[cold]
    fn fail_with(&mut self, error_message: String) -> Flow {
        self.state.solver.error_message = Some(error_message);
        Flow::Fail
    }

    /// An action in the environment. Its outcome may bind the action's variables.
    #[inline(never)]
    pub(super) fn act(&mut self, action: &Pattern) -> Flow {
        let action = self.evaluate(action);
        match action.functor().map(|functor| functor.as_str()) {
            None => return self.fail_with(format!("`{action}` is not an action")),
            Some(_) if action.is_code() => {
                return self.subgoal(Term::structure(symbol!("{run}"), [action]));
            }
            Some(name)
                if !name.starts_with(char::is_alphabetic)
                    || matches!(name, "true" | "false" | "not") =>
            {
                return self.query_term(&action);
            }
            Some(_) => {}
        }
        let ticket = self.ticket();
        match self.host.act(self.intention.bindings.detach(&action), ticket) {
            Ok(kind) => {
                self.wait(Wait { target: Some(action), ..Wait::new(ticket, Awaited::Action(kind)) })
            }
            Err(failure) => self.fail_statement(Some(failure)),
        }
    }

    /// Hands the rest of a statement's work to a plan of the prelude.
    pub fn subgoal(&mut self, goal: Term) -> Flow {
        self.post(Trigger::Achieve, &Subject::Computed(Pattern::Constant(goal)), Focus::Same)
    }

    /// Where the top plan has got to, even while a rule runs or a formula is tested.
    pub fn place_in_plan(&self) -> Place {
        if self.in_condition {
            return self.intention.top().place;
        }
        self.state.solver.place_in_plan(self.place)
    }

    pub fn ticket(&mut self) -> Ticket {
        self.state.waiting.ticket(self.intention.id)
    }

    /// The time so many milliseconds from now.
    pub fn after(&self, milliseconds: f64) -> Option<Duration> {
        self.host
            .now()
            .checked_add(Duration::try_from_secs_f64(milliseconds.max(0.0) / 1000.0).ok()?)
    }

    /// Sets the intention aside. It goes on after this instruction when the wait is over.
    pub fn wait(&mut self, mut wait: Wait) -> Flow {
        if self.library.watches_goals && !wait.reported {
            wait.reported = self.report_wait(&wait);
        }
        if wait.awaited.may_have_effect() {
            self.state.begin_effect(self.library, self.intention, wait.ticket);
        }
        self.state.waiting.begin(self.intention, Box::new(wait));
        Flow::Stop(Stop::Yield)
    }

    /// Has the agent's plans or rules changed, and then goes on.
    pub fn edit(&mut self, edit: Edit) -> Flow {
        self.state.edit = Some(edit);
        Flow::Stop(Stop::Edit)
    }

    /// Goes on from a wait, a subgoal or an edit, with its outcome.
    pub(super) fn take_outcome(&mut self, wait: Option<&Wait>, event: OutcomeEvent) -> Flow {
        match (event.outcome, event.cause, wait) {
            (Ok(_), _, None) => Flow::Next,
            (Ok(value), _, Some(wait)) => self.end_wait(wait, &value),
            (Err(failure), None, _) => self.fail_statement(Some(failure)),
            (Err(_), Some(cause), None) => self.unwind(cause, None),
            (Err(failure), Some(cause), Some(_)) => {
                self.fail(Box::new(Exception { failure, ..*cause }))
            }
        }
    }

    /// Binds what a wait that has succeeded was to bind.
    fn end_wait(&mut self, wait: &Wait, value: &Term) -> Flow {
        let value = self.bindings().attach(value);
        if wait.reported {
            self.report_end_of_wait(wait);
        }
        if let Some((elapsed, start)) = &wait.elapsed {
            let milliseconds = (self.host.now().saturating_sub(*start).as_millis() as f64).into();
            self.unify(elapsed, &milliseconds);
        }
        match wait.target.as_ref().map_or(Flow::Next, |target| self.unify(target, &value)) {
            Flow::Fail if wait.awaited.may_have_effect() => {
                let why = format!("it was done, but its result `{}` does not match", value.brief());
                self.fail_statement(Some(Failure { in_doubt: true, ..Failure::new(why).excused() }))
            }
            flow => flow,
        }
    }

    /// Goes on if the awaited formula holds, and waits for a change in what it read if not.
    pub fn recheck(&mut self, mut wait: Wait) -> Flow {
        let Awaited::Formula(formula) = &wait.awaited else { return Flow::Next };
        match self.holds(formula) {
            Ok(()) => self.end_wait(&wait, &Term::Nil),
            Err(topics) => {
                wait.topics = topics;
                self.wait(wait)
            }
        }
    }

    /// Runs each branch as an intention with its own copy of the plan's variables.
    #[inline(never)]
    pub(super) fn fork(&mut self, branches: &[Address], kind: Fork, join: Address) -> Flow {
        if self.state.agenda.is_full() {
            return self.fail_statement(Some(too_many_intentions()));
        }
        let (ticket, frame, bindings) =
            (self.ticket(), self.intention.top(), &self.intention.bindings);
        let slots: Vec<Term> = (frame.arguments..frame.top)
            .map(|slot| Term::Variable(Variable::unnamed(slot)))
            .collect();
        let mut renaming = Renaming::new(0, 0);
        let values: Vec<Term> =
            slots.iter().map(|slot| bindings.copy(slot, &mut renaming)).collect();
        let annotations = frame.annotations.map(|list| bindings.copy(list, &mut renaming));
        // Only what is unbound now can be bound by a branch, and so has to come back.
        let open = |terms: &[Term]| {
            Term::list(
                terms
                    .iter()
                    .zip(&values)
                    .filter(|(_, it)| !it.is_ground())
                    .map(|(term, _)| term.clone()),
            )
        };
        // The body of a plan with a goal condition is in one step with its context.
        let goes_on = kind == Fork::Until && self.clause().plan.opens_with_step;
        let running = branches.iter().enumerate().map(|(position, &next)| {
            let mut branch = self.state.agenda.create();
            branch.bindings.reserve(renaming.next);
            let floor = branch.bindings.mark();
            values.iter().for_each(|value| branch.bindings.push(value.clone()));
            let moved = |slot: u32| floor.slots + slot - frame.arguments;
            branch.frames.push(Frame {
                stage: Stage::Branch,
                start: Mark { slots: moved(frame.start.slots), ..floor },
                place: Place { next, base: moved(self.place.base), ..self.place },
                ..Frame::new(
                    frame.trigger,
                    frame.predicate,
                    annotations.clone(),
                    floor,
                    &branch.bindings,
                )
            });
            (branch.reply_to, branch.result, branch.resume) =
                (ReplyTo::Intention(ticket), open(&values), Resume::Continue);
            branch.atomic_depth = self.intention.atomic_depth.map(|_| 0);
            let id = branch.id;
            if kind == Fork::Until && position == 0 {
                // It only watches the condition, which is no work on the goal.
                branch.top_mut().trigger = Trigger::GoalState;
            }
            if goes_on && position == 1 {
                self.state.extras().next_branch = Some(branch);
            } else {
                self.state.agenda.put(branch);
            }
            id
        });
        let awaited = Awaited::Branches { running: running.collect(), kind, exception: None };
        let wait = Wait { target: Some(open(&slots)), ..Wait::new(ticket, awaited) };
        self.jump(join);
        let waiting = self.wait(wait);
        if goes_on { Flow::Stop(Stop::Fork) } else { waiting }
    }
}
