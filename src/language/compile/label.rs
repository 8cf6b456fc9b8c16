//! The annotations of a label that take arguments: `retry_on`, `failure_cost` and `ignore`.

use super::Compiler;
use crate::language::code::Pattern;
use crate::language::syntax::{Kind, Node};
use crate::term::{Symbol, Term};

/// Whether this is a `learn` plan with a `failure_cost`.
pub(super) fn has_failure_cost(plan: &Node) -> bool {
    let has = |label: &Node, name| annotations(label, name).next().is_some();
    plan.form().1.first().is_some_and(|label| has(label, "learn") && has(label, "failure_cost"))
}

fn annotations<'n>(label: &'n Node, name: &'static str) -> impl Iterator<Item = &'n Node> {
    label.annotations().iter().filter(move |annotation| annotation.form().0 == name)
}

fn variable_name(node: &Node) -> Option<&str> {
    if let Kind::Variable(name, _) = &node.kind { Some(name) } else { None }
}

impl Compiler<'_> {
    /// The errors that a label's `retry_on` annotations name, if it has any.
    pub(super) fn retry_on(&mut self, label: &Node) -> Option<Box<[Symbol]>> {
        let mut errors = None::<Vec<Symbol>>;
        for annotation in label.annotations() {
            let ("retry_on", arguments) = annotation.form() else { continue };
            let names: Option<Vec<_>> = arguments.iter().map(Node::name).collect();
            match names.filter(|names| !names.is_empty()) {
                Some(names) => {
                    errors.get_or_insert_default().extend(names.into_iter().map(Symbol::new))
                }
                None => self.error(
                    annotation,
                    "`retry_on` takes the names of errors, as in `retry_on(declined, unavailable)`",
                ),
            }
        }
        errors.map(Into::into)
    }

    /// A label's `failure_cost`, as an expression over the plan's features.
    pub(super) fn failure_cost(&mut self, label: &Node, features: &[String]) -> Option<Pattern> {
        let mut found = annotations(label, "failure_cost");
        let annotation = found.next()?;
        found.for_each(|second| self.error(second, "a plan can have only one `failure_cost`"));
        let [expression] = annotation.form().1 else {
            let message = "`failure_cost` takes one expression, as in `failure_cost(Amount * 0.1)`";
            self.error(annotation, message);
            return None;
        };
        expression.walk(&mut |part| _ = self.feature_index(part, features));
        let pattern = self.pattern(expression);
        let is_cost = |term: &Term| term.as_number().is_some_and(|it| it.is_finite() && it >= 0.0);
        if matches!(&pattern, Pattern::Constant(constant) if !is_cost(constant)) {
            self.error(expression, "a failure cost must be a finite number of at least 0");
        }
        Some(pattern)
    }

    /// The features that a label's `ignore` names, and the goal's arguments that contain them.
    pub(super) fn ignored(&mut self, label: &Node, goal: &Node, features: &[String]) -> Vec<usize> {
        let (mut ignored, mut names) = (Vec::new(), rustc_hash::FxHashSet::default());
        for annotation in annotations(label, "ignore") {
            let variables = annotation.form().1;
            if variables.is_empty() || variables.iter().any(|it| variable_name(it).is_none()) {
                self.error(annotation, "`ignore` takes variables, as in `ignore(Id, Note)`");
            }
            ignored.extend(variables.iter().filter_map(|it| self.feature_index(it, features)));
            names.extend(variables.iter().filter_map(variable_name));
        }
        let arguments = goal.literal().filter(|_| self.predicate(goal).is_some());
        for (index, argument) in arguments.into_iter().flat_map(|it| &it.arguments).enumerate() {
            argument.walk(&mut |part| {
                ignored.extend(variable_name(part).filter(|it| names.contains(it)).map(|_| index));
            });
        }
        ignored.sort_unstable();
        ignored.dedup();
        ignored
    }

    /// The place of a variable among the features. It is an error if it has none.
    fn feature_index(&mut self, node: &Node, features: &[String]) -> Option<usize> {
        let name = variable_name(node)?;
        let index = features.iter().position(|feature| feature == name);
        if index.is_none() {
            let message = format!("neither the plan's trigger nor its context binds `{name}`");
            let error = self.source.error(node.span.clone(), message);
            self.errors.push(error.suggesting(name, features.iter().map(String::as_str)));
        }
        index
    }

    /// If failing were free, an agent that counts costs could come to prefer it.
    pub(super) fn check_cost(&mut self, node: &Node, action: &str) {
        if action == ".cost" && !self.library.has_failure_cost {
            let message =
                "`.cost` needs a `failure_cost`, or the agent could come to prefer failing";
            let help = "say what a failure costs, as in `@pay[learn, failure_cost(10)]`";
            self.errors.push(self.source.error(node.span.clone(), message).with_help(help));
        }
    }
}
