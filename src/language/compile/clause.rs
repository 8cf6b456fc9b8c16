//! Plans and rules: their heads, labels and features.

use std::sync::Arc;

use super::pattern::Place;
use super::{Compiler, Variables};
use crate::language::arithmetic::{Function, Operator};
use crate::language::code::{
    Clause, ClauseId, Comparison, Op, Operand, Pattern, Plan, PredicateId, Side, Subject, Trigger,
};
use crate::language::subplans::SCOPE;
use crate::language::syntax::{Kind, Node};
use crate::learning::{PlanId, PlanProfile, stable_hash};
use crate::term::{Code, Term, Variable, deep};

/// A compiled head.
#[derive(Default)]
struct Head<'n> {
    predicate: Option<PredicateId>,
    shapes: Vec<(u32, u32)>,
    /// Arguments such as `N + 1`, which have a value only when the clause ends.
    results: Vec<(u32, &'n Node)>,
}

impl Compiler<'_> {
    pub(super) fn question(mut self) {
        let formula = Subject::Computed(Pattern::Variable(self.variables.temporary()));
        self.ops =
            vec![Op::Guard(4), Op::Query(formula), Op::Cut, Op::Answer(true), Op::Answer(false)];
        self.hidden = true;
        self.store(&Node::nil(0..0), Head::default(), Plan::default());
    }

    /// The code by which the engine asks whether a formula holds for the arguments of `literal`.
    pub(super) fn question_over(mut self, literal: &Node, formula: &Node) -> ClauseId {
        let guard = self.emit(Op::Guard(0));
        let mut head = self.head(literal, Side::Left);
        self.formula(formula);
        self.results(&mut head, Side::Left);
        self.ops.extend([Op::Cut, Op::Answer(true)]);
        self.land(guard);
        self.emit(Op::Answer(false));
        self.hidden = true;
        self.store(formula, head, Plan::default())
    }

    pub(super) fn rule(mut self, rule: &Node, literal: &Node, formula: Option<&Node>) -> ClauseId {
        let mut head = self.head(literal, Side::Right);
        if head.predicate.is_none() {
            self.error(literal, "the head of a rule must start with a name in lower case");
        }
        formula.iter().for_each(|formula| self.formula(formula));
        self.results(&mut head, Side::Right);
        let annotations = literal.literal().and_then(|literal| literal.annotations.as_ref());
        let annotations = annotations.map(|list| self.pattern(list));
        self.emit(Op::Return(annotations));
        self.store(rule, head, Plan::default())
    }

    pub(super) fn plan(mut self, node: &Node) -> ClauseId {
        let [label, trigger, context, condition, body] = node.form().1 else {
            unreachable!("callers match the form")
        };
        let (kind, literal) = match trigger.form() {
            (sign, [literal]) => (Trigger::named(sign), literal),
            _ => (None, trigger),
        };
        if kind.is_none() {
            self.error(
                trigger,
                "expected a trigger: `+b`, `-b`, `+!g`, `-!g`, `+?g`, `-?g` or `^!g`",
            );
        }
        self.hidden |= literal.form().0.starts_with(SCOPE);
        let mut head = self.trigger(literal);
        self.formula(context);

        let says =
            |word| label.annotations().iter().any(|annotation| annotation.name() == Some(word));
        let (atomic, commit, retry_on) = (says("atomic"), says("commit"), self.retry_on(label));
        let retry = says("retry") || says("learn") || retry_on.is_some();
        let mut plan = Plan { trigger: kind, atomic, commit, retry, retry_on, ..Plan::default() };
        plan.reads_annotations =
            self.ops.iter().any(|op| matches!(op, Op::MatchAnnotations(_) | Op::MatchEvent(_)));
        plan.retry |= kind == Some(Trigger::Achieve)
            && head.predicate.is_some_and(|goal| self.library.declarations.goal(goal).is_some());
        if plan.retry {
            let (names, features): (Vec<_>, Vec<_>) =
                self.features(&head, literal, context).into_iter().unzip();
            plan.features = features.into();
            if says("learn") {
                plan.failure_cost = self.failure_cost(label, &names);
                let ignored = self.ignored(label, literal, &names);
                let profile = self.profile(node, &head, names, commit);
                plan.profile = Some(Arc::new(PlanProfile { ignored, ..profile }));
            }
        }
        self.emit(Op::Applicable);
        plan.body = self.here();
        plan.is_plain = !(plan.retry || atomic || commit);

        let reusable = kind == Some(Trigger::Achieve) && !retry && head.results.is_empty();
        plan.is_subplan =
            matches!(context.form(), ("&", [first, _]) if first.form().0 == ".in_scope");
        plan.opens_with_step = self.opens_step(body);
        if condition.is_nil() {
            plan.statements = self.sequence(body, head.predicate.filter(|_| reusable));
            self.end_step();
        } else {
            self.body_until(condition, body);
        }
        self.results(&mut head, Side::Left);
        self.emit(Op::Finish);
        self.store(node, head, plan)
    }

    fn trigger<'n>(&mut self, literal: &'n Node) -> Head<'n> {
        let head = self.head(literal, Side::Left);
        if head.predicate.is_none() {
            let event = self.pattern(&literal.or_default_namespace());
            self.emit(Op::MatchEvent(event));
        } else if let Some(list) =
            literal.literal().and_then(|literal| literal.annotations.as_ref())
        {
            let annotations = self.pattern(list);
            self.emit(Op::MatchAnnotations(annotations));
        }
        head
    }

    /// An argument that is a new variable costs nothing: the variable is the argument's own slot.
    fn head<'n>(&mut self, literal: &'n Node, side: Side) -> Head<'n> {
        let mut head = Head { predicate: self.predicate(literal), ..Head::default() };
        let arguments =
            head.predicate.and(literal.literal()).map_or(&[][..], |literal| &literal.arguments);
        self.variables.count = arguments.len() as u32;
        let mut matched = Vec::new();
        for (slot, argument) in (0..).zip(arguments) {
            match &argument.kind {
                Kind::Variable(name, _) if name == "_" => {}
                Kind::Variable(name, tag) if !self.variables.knows(name, *tag) => {
                    self.variables.named.insert((name.clone(), *tag), Variable::named(slot, name));
                }
                _ => matched.push((slot, argument)),
            }
        }
        for (slot, argument) in matched {
            if self.is_result(argument, side) {
                head.results.push((slot, argument));
                continue;
            }
            let pattern = self.pattern_in(Place::Head, argument);
            head.shapes.extend(pattern.shape().map(|shape| (slot, shape)));
            self.emit(match first_of_new_parts(&pattern) {
                Some(first) => Op::Unpack(slot, first, pattern, side),
                None => Op::MatchArgument(slot, pattern, side),
            });
        }
        head
    }

    /// Whether an argument has arithmetic over variables that the clause has yet to bind.
    fn is_result(&self, argument: &Node, side: Side) -> bool {
        let mut waits = false;
        argument.walk(&mut |part| {
            let (name, operands) = part.form();
            if Operator::named(name).is_some() || Function::named(name, operands.len()).is_some() {
                part.walk(&mut |operand| {
                    if let Kind::Variable(name, tag) = &operand.kind {
                        waits |= side == Side::Right || !self.variables.knows(name, *tag);
                    }
                });
            }
        });
        waits
    }

    fn results(&mut self, head: &mut Head<'_>, side: Side) {
        for (slot, argument) in head.results.drain(..) {
            let pattern = self.pattern(argument);
            self.emit(Op::MatchArgument(slot, pattern, side));
        }
    }

    /// The goal's arguments, and then the variables that the trigger and the context bind.
    fn features(
        &mut self,
        head: &Head<'_>,
        literal: &Node,
        context: &Node,
    ) -> Vec<(String, Variable)> {
        let arity = head.predicate.map_or(0, |id| self.library.predicate(id).arity);
        let mut features: Vec<_> = (0..arity)
            .map(|index| (format!("argument {}", index + 1), Variable::unnamed(index as u32)))
            .collect();
        let mut note = |node: &Node| {
            let Kind::Variable(name, tag) = &node.kind else { return };
            let Some(&variable) = self.variables.named.get(&(name.clone(), *tag)) else { return };
            match features.iter_mut().find(|(_, known)| known.slot == variable.slot) {
                Some(feature) => *feature = (name.clone(), variable),
                None => features.push((name.clone(), variable)),
            }
        };
        literal.walk(&mut note);
        walk_binding(context, &mut note);
        features
    }

    fn profile(
        &self,
        plan: &Node,
        head: &Head<'_>,
        features: Vec<String>,
        commit: bool,
    ) -> PlanProfile {
        let goal = head.predicate.map(|id| self.library.predicate(id));
        let label = plan.form().1[0].literal().map(|label| label.functor.as_str());
        let name = match (label.filter(|name| *name != "undefined"), goal) {
            (Some(name), _) => name.to_owned(),
            (None, goal) => format!(
                "{}@{}",
                goal.map_or("plan", |goal| goal.functor.as_str()),
                self.source.line(plan.span.start)
            ),
        };
        PlanProfile {
            id: PlanId(stable_hash(&Code(&Variables::default().quote(plan)).to_string())),
            name,
            goal: goal.map_or("any goal".into(), ToString::to_string),
            features,
            arity: goal.map_or(0, |goal| goal.arity),
            commit,
            ignored: Vec::new(),
        }
    }

    fn store(self, node: &Node, head: Head<'_>, plan: Plan) -> ClauseId {
        let term: Term = Variables::default().quote(node);
        let arity = head.predicate.map_or(0, |id| self.library.predicate(id).arity as u32);
        self.library.store(Clause {
            comparisons: self.ops.iter().map_while(|op| comparison(op, arity)).collect(),
            ops: self.ops.into(),
            slots: self.variables.count,
            predicate: head.predicate,
            shapes: head.shapes.into(),
            term,
            source: self.source.clone(),
            span: node.span.clone(),
            hidden: self.hidden,
            sites: self.sites.into(),
            plan,
        })
    }
}

fn comparison(op: &Op, arity: u32) -> Option<Comparison> {
    let Op::Compare(relation, left, right) = op else { return None };
    let operand = |pattern: &Pattern| match pattern {
        Pattern::Variable(it) if it.slot < arity => Some(Operand::Argument(it.slot)),
        Pattern::Constant(it) => it.as_number().map(Operand::Number),
        _ => None,
    };
    Some(Comparison { relation: *relation, left: operand(left)?, right: operand(right)? })
}

/// The slot of a pattern's first part, if it is one that [`Op::Unpack`] can match.
fn first_of_new_parts(pattern: &Pattern) -> Option<u32> {
    let parts: Vec<&Pattern> = match pattern {
        Pattern::List(items, tail) if let [head] = &items[..] => vec![head, tail],
        Pattern::Structure(_, arguments) => arguments.iter().collect(),
        _ => return None,
    };
    let mut slots = parts.into_iter().map(|part| match part {
        Pattern::Fresh(variable) | Pattern::Anonymous(variable) => Some(variable.slot),
        _ => None,
    });
    let first = slots.next()??;
    slots.zip(first + 1..).all(|(slot, next)| slot == Some(next)).then_some(first)
}

/// Visits the parts of a formula whose bindings outlast it.
fn walk_binding<'n>(formula: &'n Node, visit: &mut dyn FnMut(&'n Node)) {
    deep(|| match formula.form() {
        ("&" | "|", parts) => parts.iter().for_each(|part| walk_binding(part, visit)),
        ("not", _) => {}
        (".findall" | ".setof" | ".count", [.., result]) => result.walk(visit),
        _ => formula.walk(visit),
    })
}
