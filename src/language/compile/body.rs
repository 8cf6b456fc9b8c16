//! The statements of a plan's body.

use super::Compiler;
use super::formula::is_internal;
use crate::language::arithmetic::{Function, Relation};
use crate::language::code::{
    Address, Focus, Fork, Gather, Op, Pattern, PredicateId, Site, Subject, Trigger,
};
use crate::language::subplans::SCOPE;
use crate::language::syntax::{Kind, Node};
use crate::term::{Symbol, deep, symbol};

/// The goal whose frame a statement may reuse, because nothing follows it in that goal's plan.
pub(super) type Tail = Option<PredicateId>;

impl Compiler<'_> {
    pub(super) fn statement(&mut self, node: &Node, tail: Tail) {
        let is_in_step = self.opens_step(node);
        if !is_in_step && !matches!(node.form().0, "{}" | "{;}") {
            self.end_step();
        }
        deep(|| match node.form() {
            ("{}" | "{;}", _) => drop(self.sequence(node, tail)),
            ("{if}", [condition, then, otherwise]) => {
                self.conditional(condition, then, otherwise, tail)
            }
            ("{while}", [condition, body]) => self.while_loop(condition, body),
            ("{for}", [formula, body]) => self.for_loop(formula, body),
            (operator @ ("{|&|}" | "{|||}"), [left, right]) => {
                let kind = if operator == "{|&|}" { Fork::All } else { Fork::Any };
                self.fork(node, kind, &[left, right]);
                self.emit(Op::EndStatement);
            }
            ("{!}", [goal]) => self.achieve(goal, tail),
            _ => {
                self.simple_statement(node);
                self.continue_step();
                // What `.wait` has waited for must still hold for the run that follows it.
                if !is_in_step && node.form().0 != ".wait" {
                    self.end_step();
                }
            }
        })
    }

    /// Whether a statement, or the first of a body, is a test or a change of beliefs.
    pub(super) fn opens_step(&self, node: &Node) -> bool {
        match node.form() {
            ("{;}", [first, ..]) => deep(|| self.opens_step(first)),
            ("{+}" | "{+>}" | "{-}", [code]) => {
                !code.form().0.starts_with('{') || code.form().0 == "{:-}"
            }
            ("{?}" | "{++}" | "{--}" | "{-+}" | "{if}" | "{while}" | "{for}", _) => true,
            ("{!}", [goal]) => goal.form().0.starts_with(SCOPE),
            (name, _) if let Some((action, _)) = self.vocabulary.action(name) => {
                self.vocabulary.is_in_step(action)
            }
            (name, _) => is_formula(name),
        }
    }

    /// Ends a statement. Its step goes on, unless [`Compiler::end_step`] comes before the next.
    fn continue_step(&mut self) {
        let end = self.emit(Op::ContinueStep);
        self.open_step = vec![end];
    }

    /// Ends the open step here, so that other intentions may have a turn.
    pub(super) fn end_step(&mut self) {
        self.open_step.drain(..).for_each(|end| self.ops[end as usize] = Op::EndStatement);
    }

    /// Where a false condition goes. If a step was open before the condition, it may end here.
    fn land_unmet(&mut self, unmet: Address, was_in_step: bool) {
        self.land(unmet);
        if was_in_step {
            self.continue_step();
        }
    }

    /// Compiles a body, and gives the address of each of its statements.
    pub(super) fn sequence(&mut self, body: &Node, tail: Tail) -> Box<[Address]> {
        let statements = body.statements();
        let compile = |(statement, number): (&Node, usize)| {
            let start = self.here();
            self.statement(statement, tail.filter(|_| number == statements.len()));
            start
        };
        statements.iter().zip(1..).map(compile).collect()
    }

    fn simple_statement(&mut self, node: &Node) {
        let op = match node.form() {
            ("{?}", [formula]) => return self.test(formula),
            (sign @ ("{+}" | "{+>}" | "{-}"), [code]) if code.form().0.starts_with('{') => {
                return self.edit(sign, code);
            }
            ("{!!}", [goal]) => Op::Post(Trigger::Achieve, self.event(goal), Focus::New),
            ("{+}", [belief]) => {
                Op::Add { belief: self.event(belief), front: true, focus: Focus::Same }
            }
            ("{+>}", [belief]) => {
                Op::Add { belief: self.event(belief), front: false, focus: Focus::Same }
            }
            ("{++}", [belief]) => {
                Op::Add { belief: self.event(belief), front: true, focus: Focus::New }
            }
            ("{-}", [belief]) => Op::Remove(self.event(belief), Focus::Same),
            ("{--}", [belief]) => Op::Remove(self.event(belief), Focus::New),
            ("{-+}", [belief]) => Op::Replace(self.event(belief)),
            (name, arguments)
                if name.starts_with("math.")
                    && Function::named(name, arguments.len()).is_some() =>
            {
                self.site(node, symbol!("ia_failed"));
                Op::Fail
            }
            (name, _) if is_internal(name) && name != "=.." => {
                self.site(node, symbol!("ia_failed"));
                return self.formula(node);
            }
            (name, _) if is_formula(name) => {
                self.site(node, symbol!("constraint_failed"));
                return self.formula(node);
            }
            (name, _)
                if name.starts_with('{')
                    || matches!(node.kind, Kind::Constant(_) | Kind::List(..)) =>
            {
                return self
                    .error(node, "expected an action, a goal, a change of belief or a test");
            }
            _ => {
                self.site(node, symbol!("action_failed"));
                Op::Act(self.pattern(node))
            }
        };
        self.emit(op);
    }

    /// Starts the statement that reports a failure of the instructions that follow.
    fn site(&mut self, code: &Node, error: Symbol) {
        let site = Site {
            start: self.here(),
            span: code.span.clone(),
            code: self.variables.quote(code),
            error,
        };
        self.sites.push(site);
    }

    fn event(&mut self, literal: &Node) -> Subject {
        self.site(literal, symbol!("wrong_arguments"));
        self.subject(literal)
    }

    fn achieve(&mut self, goal: &Node, tail: Tail) {
        let op = match self.event(goal) {
            Subject::Known { predicate, arguments, annotations } if Some(predicate) == tail => {
                Op::TailCall(arguments, annotations)
            }
            subject => Op::Post(Trigger::Achieve, subject, Focus::Same),
        };
        self.emit(op);
        self.open_step.clear();
    }

    /// `?literal` falls back on `+?` plans; any other formula has to hold.
    fn test(&mut self, formula: &Node) {
        self.site(formula, symbol!("test_goal_failed"));
        if is_formula(formula.form().0) || is_internal(formula.form().0) {
            return self.formula(formula);
        }
        let unanswered = self.condition(formula);
        let answered = self.emit(Op::Jump(0));
        self.land(unanswered);
        let goal = self.subject(formula);
        self.emit(Op::Post(Trigger::Test, goal, Focus::Same));
        self.land(answered);
    }

    /// `+{ plan }` and `-{ plan }`, or the same with a rule.
    fn edit(&mut self, sign: &str, code: &Node) {
        let atom = |name| Node::structure(code.span.clone(), name, Vec::new());
        let (action, rest) = match (code.form().0 == "{:-}", sign) {
            (true, "{+}") => (".asserta", Vec::new()),
            (true, "{+>}") => (".assertz", Vec::new()),
            (true, _) => (".abolish", Vec::new()),
            (false, "{+}") => (".add_plan", vec![atom(symbol!("self")), atom(symbol!("begin"))]),
            (false, "{+>}") => (".add_plan", Vec::new()),
            (false, _) => (".remove_plan", Vec::new()),
        };
        self.site(code, symbol!("ia_failed"));
        self.internal(code, action, &[vec![code.clone()], rest].concat());
    }

    fn conditional(&mut self, condition: &Node, then: &Node, otherwise: &Node, tail: Tail) {
        self.site(condition, symbol!("constraint_failed"));
        let (was_in_step, unmet) = (!self.open_step.is_empty(), self.condition(condition));
        self.continue_step();
        self.statement(then, tail);
        let (done, after_then) = (self.emit(Op::Jump(0)), std::mem::take(&mut self.open_step));
        self.land_unmet(unmet, was_in_step);
        self.statement(otherwise, tail);
        self.land(done);
        self.open_step.extend(after_then);
    }

    fn while_loop(&mut self, condition: &Node, body: &Node) {
        self.site(condition, symbol!("constraint_failed"));
        self.repeat(body, |compiler| compiler.condition(condition));
    }

    /// Runs over a snapshot: the values of the formula's variables in each of its solutions.
    fn for_loop(&mut self, formula: &Node, body: &Node) {
        self.site(formula, symbol!("constraint_failed"));
        let mut variables: Vec<Node> = Vec::new();
        formula.walk(&mut |node| {
            if matches!(&node.kind, Kind::Variable(name, _) if name != "_") {
                variables.push(node.clone());
            }
        });
        let template = match &variables[..] {
            [only] => only.clone(),
            _ => Node::structure(formula.span.clone(), symbol!("solution"), variables),
        };
        let solutions = self.variables.temporary();
        self.solutions(formula, |compiler| Some(compiler.pattern(&template)));
        self.emit(Op::EndGather(Gather::List, Pattern::Variable(solutions)));
        self.continue_step();
        self.repeat(body, |compiler| {
            let solution = compiler.pattern(&template);
            compiler.emit(Op::NextSolution(solutions.slot, solution, 0))
        });
    }

    /// A loop from which no binding escapes. `test` gives the instruction that leaves it. Each pass
    /// ends a step, or an endless loop would keep all other intentions waiting.
    fn repeat(&mut self, body: &Node, test: impl FnOnce(&mut Self) -> u32) {
        let marks = [self.variables.temporary(), self.variables.temporary()][0].slot;
        let start = self.emit(Op::BeginLoop(marks)) + 1;
        let (was_in_step, exit) = (!self.open_step.is_empty(), test(self));
        self.continue_step();
        self.statement(body, None);
        self.end_step();
        self.emit(Op::Repeat(marks, start));
        self.land_unmet(exit, was_in_step);
    }

    fn fork(&mut self, node: &Node, kind: Fork, branches: &[&Node]) {
        let whole = Node::structure(node.span.clone(), symbol!(".fork"), Vec::new());
        self.site(&whole, symbol!("ia_failed"));
        let fork = self.emit(Op::Fail);
        let branches = branches.iter().map(|branch| {
            let start = self.here();
            self.statement(branch, None);
            self.end_step();
            // The plan waits just after the last branch, and a failure there is not that branch's.
            self.site(&whole, symbol!("ia_failed"));
            self.emit(Op::Finish);
            start
        });
        self.ops[fork as usize] = Op::Fork { branches: branches.collect(), kind, join: 0 };
        self.land(fork);
    }

    /// A plan with a goal condition ends when the condition holds, and not before.
    pub(super) fn body_until(&mut self, condition: &Node, body: &Node) {
        let node = |functor, arguments| Node::structure(condition.span.clone(), functor, arguments);
        let wait = |formula| node(symbol!(".wait"), vec![formula]);
        let then_idle =
            node(symbol!("{;}"), vec![body.clone(), wait(node(symbol!("false"), Vec::new()))]);
        // The opening step comes before the condition's branch has had a turn, so it is tested here too.
        let met = self.opens_step(body).then(|| {
            self.site(condition, symbol!("constraint_failed"));
            let unmet = self.condition(condition);
            let met = self.emit(Op::Jump(0));
            self.land(unmet);
            met
        });
        self.fork(condition, Fork::Until, &[&wait(condition.clone()), &then_idle]);
        met.into_iter().for_each(|met| self.land(met));
        self.emit(Op::EndStatement);
    }
}

pub(super) fn is_formula(name: &str) -> bool {
    matches!(name, "true" | "false" | "&" | "|" | "not" | "=" | "=..")
        || Relation::named(name).is_some()
}
