//! The `goal` directive: kinds, conditions, and the graph of inhibitions.

use std::sync::Arc;
use std::time::Duration;

use super::Compiler;
use crate::language::code::{ClauseId, PredicateId};
use crate::language::declarations::{GoalKind, GoalType, Inhibition};
use crate::language::syntax::{Kind, Node};
use crate::term::{Term, symbol};

const KINDS: [(&str, GoalKind); 4] = [
    ("perform", GoalKind::Perform),
    ("achieve", GoalKind::Achieve),
    ("query", GoalKind::Query),
    ("maintain", GoalKind::Maintain),
];

/// Each option, as it is written.
const OPTIONS: &[&str] = &[
    "creation(Formula)",
    "context(Formula)",
    "drop(Formula)",
    "target(Formula)",
    "maintain(Formula)",
    "repeat",
    "recur(Milliseconds or Formula)",
    "inhibits(Goal, Formula)",
    "cardinality(Number)",
];

impl Compiler<'_> {
    /// Declares a goal, but for its inhibitions, which may name goals that are declared later.
    pub(super) fn declare_goal(&mut self, directive: &Node) {
        let [head, kind, options @ ..] = directive.form().1 else {
            return self.error(directive, "expected `goal(Goal, Kind, Option, ...)`");
        };
        let Some(predicate) = self.predicate(head).filter(|_| is_general(arguments(head))) else {
            return self.error(head, "expected a goal whose arguments are different variables");
        };
        let Some(&(_, kind)) = KINDS.iter().find(|(name, _)| kind.name() == Some(name)) else {
            return self.error(kind, "expected `perform`, `achieve`, `query` or `maintain`");
        };
        let mut goal = GoalType { kind, ..GoalType::default() };
        options.iter().for_each(|option| self.goal_option(head, &mut goal, option));
        match kind {
            GoalKind::Query if goal.target.is_none() => {
                goal.target = Some(self.condition_over(arguments(head), head));
            }
            GoalKind::Maintain if goal.maintain.is_none() => {
                self.error(directive, "a `maintain` goal needs a `maintain(Formula)` condition");
            }
            GoalKind::Maintain => {
                goal.target = goal.target.or(goal.maintain);
                goal.recur.on_any_change |= !goal.recur.is_set();
            }
            _ => {}
        }
        if Arc::make_mut(&mut self.library.declarations).goals.insert(predicate.0, goal).is_some() {
            self.error(head, "this goal is declared twice");
        }
    }

    fn goal_option(&mut self, head: &Node, goal: &mut GoalType, option: &Node) {
        let own = arguments(head);
        let twice = match option.form() {
            ("target", _) if goal.kind == GoalKind::Perform => {
                return self.error(option, "a `perform` goal has no target; make it `achieve`");
            }
            ("maintain", _) if goal.kind != GoalKind::Maintain => {
                return self.error(option, "only a `maintain` goal has this condition");
            }
            ("creation", [formula]) => {
                goal.creation.replace(self.creation(head, formula)).is_some()
            }
            (name @ ("context" | "drop" | "target" | "maintain"), [formula]) => {
                let condition = match name {
                    "context" => &mut goal.context,
                    "drop" => &mut goal.drop,
                    "target" => &mut goal.target,
                    _ => &mut goal.maintain,
                };
                condition.replace(self.condition_over(own, formula)).is_some()
            }
            ("repeat", []) => std::mem::replace(&mut goal.repeat, true),
            ("recur", []) => std::mem::replace(&mut goal.recur.on_any_change, true),
            ("recur", [delay]) if let Some(milliseconds) = self.constant(delay) => {
                let Ok(delay) = Duration::try_from_secs_f64(milliseconds / 1000.0) else {
                    return self.error(delay, "expected a delay in milliseconds, zero or more");
                };
                goal.recur.delay.replace(delay).is_some()
            }
            ("recur", [formula]) => {
                goal.recur.condition.replace(self.condition_over(own, formula)).is_some()
            }
            ("cardinality", [most]) => {
                let Some(most) = self.constant(most).filter(|it| *it >= 1.0 && it.fract() == 0.0)
                else {
                    return self.error(most, "expected a whole number, 1 or more");
                };
                goal.cardinality.replace(most as usize).is_some()
            }
            ("inhibits", [_] | [_, _]) => false,
            _ => return self.unknown_option(option, OPTIONS),
        };
        if twice {
            self.error(option, "this option is given twice; join conditions with `&` or `|`");
        }
    }

    /// The value of a number, or of arithmetic on numbers.
    pub(super) fn constant(&mut self, node: &Node) -> Option<f64> {
        self.variables.quote(node).as_number()
    }

    pub(super) fn unknown_option(&mut self, option: &Node, known: &[&str]) {
        let error = self.source.error(option.span.clone(), "this is not an option");
        self.errors.push(error.with_help(format!("the options are {}", known.join(", "))));
    }

    fn condition_over(&mut self, arguments: &[Node], formula: &Node) -> ClauseId {
        let head = Node::structure(formula.span.clone(), symbol!("{condition}"), arguments.into());
        self.within(|compiler| compiler.question_over(&head, formula)).1
    }

    fn creation(&mut self, head: &Node, formula: &Node) -> ClauseId {
        let goals = Node { span: formula.span.clone(), kind: Kind::Variable("{goals}".into(), 0) };
        let parts = vec![head.clone(), formula.clone(), goals.clone()];
        let collect_arguments = Node::structure(formula.span.clone(), symbol!(".findall"), parts);
        self.condition_over(&[goals], &collect_arguments)
    }

    /// Adds the arcs that a directive gives, and hands each back with its ends.
    pub(super) fn declare_inhibitions<'n>(
        &mut self,
        directive: &'n Node,
    ) -> Vec<(usize, usize, &'n Node)> {
        let [head, _, options @ ..] = directive.form().1 else { return Vec::new() };
        let Some(by) = self.goal_type(head) else { return Vec::new() };
        let mut arcs = Vec::new();
        for option in options {
            let ("inhibits", [other, formula @ ..]) = option.form() else { continue };
            let Some(inhibited) = self.goal_type(other) else {
                let error = self.source.error(other.span.clone(), "this goal is not declared");
                let help = "give it a `goal` directive, and here all its arguments, as in `g(_)`";
                self.errors.push(error.with_help(help));
                continue;
            };
            let both = [arguments(head), arguments(other)].concat();
            let always = Node::structure(other.span.clone(), symbol!("true"), Vec::new());
            let condition = (!formula.is_empty() || !is_general(&both))
                .then(|| self.condition_over(&both, formula.first().unwrap_or(&always)));
            let goals = &mut Arc::make_mut(&mut self.library.declarations).goals;
            goals[inhibited].inhibited_by.push(Inhibition { by, condition });
            if by != inhibited || condition.is_none() {
                arcs.push((by, inhibited, option));
            }
        }
        arcs
    }

    fn goal_type(&mut self, goal: &Node) -> Option<usize> {
        self.predicate(goal).and_then(|predicate| self.library.declarations.goal(predicate))
    }
}

/// Ranks the goal types so that inhibitors come first. If they cannot be, gives the index of an arc
/// on a cycle, and the cycle in words.
pub(super) fn rank(
    library: &mut crate::language::Library,
    arcs: &[(usize, usize)],
) -> Result<(), (usize, String)> {
    let goals = &mut Arc::make_mut(&mut library.declarations).goals;
    let (mut inhibitors, mut inhibited) = (vec![0; goals.len()], vec![Vec::new(); goals.len()]);
    for &(by, goal) in arcs {
        inhibitors[goal] += 1;
        inhibited[by].push(goal);
    }
    let mut free: Vec<usize> = (0..goals.len()).filter(|&goal| inhibitors[goal] == 0).collect();
    let mut rank = 0;
    while let Some(&goal) = free.get(rank) {
        goals[goal].rank = rank;
        rank += 1;
        for &other in &inhibited[goal] {
            inhibitors[other] -= 1;
            free.extend((inhibitors[other] == 0).then_some(other));
        }
    }
    // Each type that is left has an inhibitor that is left too, so going backwards finds a cycle.
    let mut incoming = vec![None; goals.len()];
    for (index, &(by, goal)) in arcs.iter().enumerate().filter(|(_, arc)| inhibitors[arc.0] > 0) {
        incoming[goal] = Some((index, by));
    }
    let backwards = |from| std::iter::successors(from, |&(_, by): &(usize, usize)| incoming[by]);
    let start = incoming.iter().copied().flatten().next();
    let Some((arc, first)) = backwards(start).nth(goals.len()) else { return Ok(()) };
    let others = backwards(incoming[first]).map(|(_, by)| by).take_while(|&by| by != first);
    let cycle: Vec<usize> = [first].into_iter().chain(others).chain([first]).collect();
    let name = |&goal: &usize| {
        let predicate = library.declarations.goals.keys()[goal];
        library.predicate(PredicateId(predicate)).to_string()
    };
    Err((arc, cycle.iter().rev().map(name).collect::<Vec<_>>().join(" inhibits ")))
}

fn arguments(goal: &Node) -> &[Node] {
    goal.literal().map_or(&[], |literal| &literal.arguments)
}

/// Whether these arguments match any others.
fn is_general(arguments: &[Node]) -> bool {
    let mut variables = super::Variables::default();
    let mut slots = (0..).zip(arguments.iter().map(|argument| variables.quote(argument)));
    slots.all(|(slot, term)| matches!(term, Term::Variable(variable) if variable.slot == slot))
}
