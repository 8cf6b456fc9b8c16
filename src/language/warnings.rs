//! Likely mistakes in a program that compiles.
//!
//! A warning is given only where the program's own text settles the matter, since plans, beliefs and
//! goals can also come from outside.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Library;
use super::arithmetic::Function;
use super::code::Trigger;
use super::diagnostic::{Diagnostic, Source};
use super::loader::{Files, Loaded, load};
use super::syntax::{Kind, Node};

/// The annotations of a label that change how a plan runs.
const MARKS: [&str; 4] = ["learn", "retry", "commit", "atomic"];
const MARKS_WITH_ARGUMENTS: [&str; 3] = ["retry_on", "failure_cost", "ignore"];
/// Annotations that the engine puts on events, or reads from them.
const EVENT_ANNOTATIONS: [&str; 7] =
    ["source", "error", "error_msg", "code_src", "code_line", "state", "hard_deadline"];

/// Looking for a likely name reads all the others, so only this many warnings come with one.
const MAX_SUGGESTIONS: usize = 100;

/// A functor and an arity. Namespaces are left out, which can only hide a warning.
type Signature<'a> = (&'a str, usize);

pub fn warnings(source: Arc<Source>, files: &dyn Files, library: &Library) -> Vec<Diagnostic> {
    let Loaded { clauses, declarations, .. } = load(source, files);
    let mut checker = Checker::default();
    for (id, predicate) in library.predicates() {
        let plans = library.relevant(Trigger::Achieve, id);
        if plans.iter().any(|&plan| library.clause(plan).hidden) {
            checker.goals.insert((predicate.functor.as_str(), predicate.arity));
        }
    }
    checker.beliefs.extend(library.declarations.thresholds.keys().map(|_| ("threshold", 2)));
    clauses.iter().for_each(|(_, clause)| checker.survey(clause));
    let (endless, mut labels) = (endless_plans(&clauses, &checker.handlers), FxHashSet::default());
    let (mut warnings, mut seen) = (Vec::new(), FxHashSet::default());
    for (index, (source, clause)) in clauses.iter().enumerate() {
        // A file may be included more than once.
        let is_new = seen.insert((&source.name, clause.span.clone()));
        let mut report = Report { source, warnings: &mut warnings };
        checker.check(clause, &mut report);
        let ("{<-}", [label, trigger, ..]) = clause.form() else { continue };
        check_marks(label, trigger, &mut report);
        if let Some(name) = label_name(label).filter(|&name| !labels.insert(name) && is_new) {
            report.warn(label, format!("another plan has the label `{}`", name.1), "rename one");
        }
        if endless[index] && label.annotations().iter().any(|it| it.name() == Some("learn")) {
            let help = "learn in a subgoal, and loop in a plan with no `learn`";
            report.warn(trigger, "this plan never succeeds, as it has no end".into(), help);
        }
    }
    for (source, directive) in &declarations {
        checker.declaration(directive, &mut Report { source, warnings: &mut warnings });
    }
    let mut distinct = FxHashSet::default();
    warnings.retain(|warning| distinct.insert(warning.to_string()));
    warnings
}

struct Report<'a> {
    source: &'a Arc<Source>,
    warnings: &'a mut Vec<Diagnostic>,
}

impl Report<'_> {
    fn warn(&mut self, node: &Node, message: String, help: &str) {
        self.warnings.push(self.source.warning(node.span.clone(), message).with_help(help));
    }

    /// Warns if `written` differs from a known name by one typing mistake.
    fn misspelt(&mut self, node: &Node, written: &str, known: &[&str]) {
        let lower = written.to_lowercase();
        let near = |name: &&&str| strsim::osa_distance(&lower, name) <= 1;
        if let Some(name) = known.iter().find(near).filter(|_| !known.contains(&written)) {
            let help = format!("did you mean `{name}`?");
            self.warn(node, format!("the annotation `{written}` has no meaning here"), &help);
        }
    }
}

/// What a program defines.
#[derive(Default)]
struct Checker<'a> {
    goals: BTreeSet<Signature<'a>>,
    handlers: BTreeSet<Signature<'a>>,
    beliefs: BTreeSet<Signature<'a>>,
    /// Whether it may have plans that its text does not show.
    open: bool,
}

impl<'a> Checker<'a> {
    fn survey(&mut self, clause: &'a Node) {
        if !clause.form().0.starts_with('{') {
            self.beliefs.extend(signature(clause));
        }
        clause.walk(&mut |node| match node.form() {
            ("{<-}", [_, trigger, ..]) => match trigger.form() {
                ("{+!}", [goal]) if signature(goal).is_none() => self.open = true,
                ("{+!}", [goal]) => self.goals.extend(signature(goal)),
                ("{-!}", [goal]) => self.handlers.extend(signature(goal)),
                _ => {}
            },
            ("{:-}", [belief, _]) | ("{+}" | "{++}" | "{+>}" | "{-+}" | "{+?}", [belief]) => {
                self.beliefs.extend(signature(belief));
            }
            (".asserta" | ".assertz", [belief]) => self.beliefs.extend(signature(belief)),
            (".add_plan", [plan, ..]) => self.open |= plan.form().0 != "{<-}",
            (".include" | "askHow", _) => self.open = true,
            _ => {}
        });
    }

    fn check(&self, clause: &Node, report: &mut Report<'_>) {
        match clause.form() {
            ("{<-}", [_, trigger, context, _, body]) => {
                self.trigger(trigger, report);
                self.formula(context, report);
                self.statement(body, report);
            }
            ("{:-}", [_, formula]) => self.formula(formula, report),
            ("{!}", [goal]) => self.goal(goal, report),
            _ => {}
        }
    }

    fn declaration(&self, directive: &Node, report: &mut Report<'_>) {
        let ("goal", [goal, _, options @ ..]) = directive.form() else { return };
        self.goal(goal, report);
        for option in options {
            if let ("inhibits", [_, formula]) | (_, [formula]) = option.form()
                && !matches!(option.form(), ("inhibits", [_]))
            {
                self.formula(formula, report);
            }
        }
    }

    fn trigger(&self, trigger: &Node, report: &mut Report<'_>) {
        let (sign, [literal]) = trigger.form() else { return };
        for annotation in literal.annotations() {
            match signature(annotation) {
                Some((name, 0)) => report.misspelt(annotation, name, &["in_doubt"]),
                Some((name, 1)) => report.misspelt(annotation, name, &EVENT_ANNOTATIONS),
                _ => {}
            }
        }
        if let Some((name, arity)) = signature(literal).filter(|_| sign == "{-!}" && !self.open)
            && let Some(other) = other_arity(&self.goals, (name, arity))
        {
            let help = format!("the plans are for `{name}/{other}`");
            report.warn(literal, format!("no plan has the goal `{name}/{arity}`"), &help);
        }
    }

    /// Quoted code is passed over, for it may be meant for another agent.
    fn statement(&self, node: &Node, report: &mut Report<'_>) {
        match node.form() {
            ("{;}" | "{|&|}" | "{|||}", parts) => {
                parts.iter().for_each(|part| self.statement(part, report));
            }
            ("{if}" | "{for}" | "{while}", [condition, blocks @ ..]) => {
                self.formula(condition, report);
                blocks.iter().for_each(|block| self.statement(block, report));
            }
            ("{!}" | "{!!}", [goal]) => self.goal(goal, report),
            (name @ ("failure_cost" | "defer_outcome"), [_, ..]) => {
                let help = match name {
                    "failure_cost" => "put it in the label's brackets",
                    _ => "write `.defer_outcome`, with a dot",
                };
                report.warn(node, format!("`{name}` is taken for an action of the world"), help);
            }
            ("{?}" | "{-}", [formula]) => self.formula(formula, report),
            (name, arguments)
                if name.starts_with("math.")
                    && Function::named(name, arguments.len()).is_some() =>
            {
                let message = format!("`{name}` is a function, and fails as a statement");
                report.warn(node, message, &format!("write `X = {name}(…)`"));
            }
            _ => {}
        }
    }

    fn goal(&self, goal: &Node, report: &mut Report<'_>) {
        let Some(posted @ (name, arity)) = signature(goal) else { return };
        if self.open || self.goals.contains(&posted) || self.handlers.contains(&posted) {
            return;
        }
        let message = format!("there is no plan for the goal `{name}/{arity}`");
        let warning = report.source.warning(goal.span.clone(), message);
        report.warnings.push(match other_arity(&self.goals, posted) {
            Some(other) => warning.with_help(format!("the plans are for `{name}/{other}`")),
            None if report.warnings.len() >= MAX_SUGGESTIONS => warning,
            None => warning.suggesting(name, self.goals.iter().map(|(name, _)| *name)),
        });
    }

    fn formula(&self, node: &Node, report: &mut Report<'_>) {
        match node.form() {
            ("&" | "|" | "not", parts) => parts.iter().for_each(|part| self.formula(part, report)),
            (".findall" | ".setof", [_, formula, _]) | (".count", [formula, _]) => {
                self.formula(formula, report);
            }
            _ => {
                if let Some((name, arity)) = signature(node).filter(|_| !self.open)
                    && let Some(other) = other_arity(&self.beliefs, (name, arity))
                {
                    let message = format!("nothing in the program adds `{name}/{arity}`");
                    report.warn(node, message, &format!("it has `{name}/{other}`"));
                }
            }
        }
    }
}

fn signature(node: &Node) -> Option<Signature<'_>> {
    let literal = node.literal().filter(|literal| !literal.is_decorated_variable())?;
    Some((literal.functor.as_str(), literal.arguments.len()))
}

/// The arity with which a name is known, if that is not the one written.
fn other_arity<'a>(known: &BTreeSet<Signature<'a>>, written: Signature<'a>) -> Option<usize> {
    let mut namesakes = known.range((written.0, 0)..=(written.0, usize::MAX));
    namesakes.next().map(|(_, arity)| *arity).filter(|_| !known.contains(&written))
}

/// A label's namespace and name, if it has a name and no more.
fn label_name(label: &Node) -> Option<(Option<&str>, &str)> {
    let namespace = label.literal()?.namespace.as_ref().and_then(Node::name);
    let (name, _) = signature(label).filter(|&(name, arity)| name != "undefined" && arity == 0)?;
    Some((namespace, name))
}

fn check_marks(label: &Node, trigger: &Node, report: &mut Report<'_>) {
    for annotation in label.annotations() {
        match (&annotation.kind, signature(annotation)) {
            (_, Some((name, 1..))) if MARKS.contains(&name) => {
                let help = format!("write `{name}` alone");
                report.warn(annotation, format!("`{name}` takes no arguments"), &help);
            }
            (_, Some(("learning" | "learned" | "learnt", 0))) => {
                let message = "this annotation has no meaning".to_owned();
                report.warn(annotation, message, "did you mean `learn`?");
            }
            (_, Some((name @ ("failure_cost" | "ignore"), _)))
                if label.annotations().iter().all(|it| it.name() != Some("learn")) =>
            {
                let message = format!("`{name}` has no effect on a plan that does not learn");
                report.warn(annotation, message, "add `learn` to the label");
            }
            (_, Some(("cost", 1)))
                if label.annotations().iter().any(|it| it.name() == Some("learn")) =>
            {
                let help = "write `failure_cost(…)` here, or `.cost(…)` in the body";
                report.warn(annotation, "the learner does not read `cost`".into(), help);
            }
            (Kind::Variable(name, _), _) => report.misspelt(annotation, name, &MARKS),
            (_, Some((name, 0))) => {
                report.misspelt(annotation, name, &[&MARKS[..], &["test"]].concat());
            }
            (_, Some(("retry_on", _)))
                if label.annotations().iter().any(|it| it.name() == Some("commit")) =>
            {
                let message = "`retry_on` has no effect, as a `commit` plan is never retried";
                report.warn(annotation, message.into(), "remove one of the two");
            }
            (_, Some((name, _))) => report.misspelt(annotation, name, &MARKS_WITH_ARGUMENTS),
            _ => {}
        }
    }
    let on_trigger = trigger.form().1.iter().flat_map(Node::annotations);
    for misplaced in on_trigger.chain([label]) {
        let (name, arity) = signature(misplaced).unwrap_or_default();
        if (if arity == 0 { &MARKS[..] } else { &MARKS_WITH_ARGUMENTS }).contains(&name) {
            let help = format!("put it in the label's brackets: `@name[{name}]`");
            report.warn(misplaced, format!("`{name}` has no effect here"), &help);
        }
    }
}

/// For each clause, whether it is a plan that cannot reach its end: it loops for ever, or always
/// posts a goal that has only such plans.
fn endless_plans(clauses: &[(Arc<Source>, Node)], handled: &BTreeSet<Signature<'_>>) -> Vec<bool> {
    let mut goals = vec![None; clauses.len()];
    let mut obstacles = vec![0; clauses.len()];
    let mut callers: FxHashMap<Signature<'_>, Vec<usize>> = FxHashMap::default();
    for (index, (_, clause)) in clauses.iter().enumerate() {
        let ("{<-}", [_, trigger, _, condition, body]) = clause.form() else { continue };
        if let ("{+!}", [goal]) = trigger.form() {
            goals[index] = signature(goal);
        }
        for statement in body.statements().iter().filter(|_| condition.is_nil()) {
            match statement.form() {
                ("{while}", [always, _]) if always.name() == Some("true") => obstacles[index] += 1,
                ("{!}", [goal]) if let Some(goal) = signature(goal) => {
                    obstacles[index] += 1;
                    callers.entry(goal).or_default().push(index);
                }
                _ => {}
            }
        }
    }
    let planned: FxHashSet<_> = goals.iter().flatten().collect();
    let unplanned = callers.keys().filter(|goal| !planned.contains(goal));
    let direct = goals.iter().zip(&obstacles).filter(|(_, count)| **count == 0);
    let mut ending: Vec<Signature<'_>> =
        unplanned.chain(handled).chain(direct.flat_map(|(goal, _)| goal)).copied().collect();
    while let Some(goal) = ending.pop() {
        for caller in callers.remove(&goal).unwrap_or_default() {
            obstacles[caller] -= 1;
            ending.extend(goals[caller].filter(|_| obstacles[caller] == 0));
        }
    }
    obstacles.into_iter().map(|count| count > 0).collect()
}
