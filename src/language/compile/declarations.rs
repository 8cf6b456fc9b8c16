//! The directives that declare something. They are compiled first, since plans depend on them.

use std::sync::Arc;

use super::{Compiler, Vocabulary, goals};
use crate::language::syntax::Node;
use crate::language::{Diagnostic, Library, Source};
use crate::learning::threshold::{Declaration, Reinforcement, Threshold};
use crate::term::Symbol;

const THRESHOLD_OPTIONS: &[&str] = &["initial(Number)", "step(Number)"];

pub(super) fn declare(
    library: &mut Library,
    vocabulary: &dyn Vocabulary,
    directives: &[(Arc<Source>, Node)],
    errors: &mut Vec<Diagnostic>,
) {
    let is_goal = |(_, directive): &&(Arc<Source>, Node)| directive.form().0 == "goal";
    for entry @ (source, directive) in directives {
        let mut compiler = Compiler::new(library, vocabulary, source, errors);
        if is_goal(&entry) {
            compiler.declare_goal(directive);
        } else {
            compiler.declare_threshold(directive);
        }
    }
    let (mut arcs, mut places) = (Vec::new(), Vec::new());
    for (source, directive) in directives.iter().filter(is_goal) {
        let mut compiler = Compiler::new(library, vocabulary, source, errors);
        for (by, inhibited, option) in compiler.declare_inhibitions(directive) {
            arcs.push((by, inhibited));
            places.push((source, option));
        }
    }
    if let Err((arc, cycle)) = goals::rank(library, &arcs) {
        let (source, option) = places[arc];
        let error = source.error(option.span.clone(), format!("an inhibition cycle: {cycle}"));
        errors
            .push(error.with_help("remove an arc; a goal may inhibit its own type with a formula"));
    }
}

impl Compiler<'_> {
    /// Refuses a call that gives feedback to a threshold which the program does not declare.
    pub(super) fn check_threshold(&mut self, call: &Node, action: &str, arguments: &[Node]) {
        let named = match (action, arguments) {
            (".reward", [name, _]) | (".end_trial", [name]) => name.name().map(|it| (name, it)),
            (".reward" | ".end_trial", _) => None,
            _ => return,
        };
        let declared = &self.library.declarations.thresholds;
        let (node, message) = match named {
            Some((node, name)) if !declared.contains_key(&Symbol::new(name)) => {
                (node, format!("the program declares no threshold `{name}`"))
            }
            None if declared.is_empty() => (call, "the program declares no threshold".into()),
            _ => return,
        };
        let error = self.source.error(node.span.clone(), message);
        let error = error.with_help("declare one with `{ threshold(Name, between(Low, High)) }`");
        let names = declared.keys().map(Symbol::as_str);
        self.errors.push(error.suggesting(named.map_or("", |(_, name)| name), names));
    }

    fn declare_threshold(&mut self, directive: &Node) {
        let usage = "expected `threshold(Name, between(Low, High), Option, ...)`";
        let [name, range, options @ ..] = directive.form().1 else {
            return self.error(directive, usage);
        };
        let (Some(name), ("between", [low, high])) = (name.name(), range.form()) else {
            return self.error(directive, usage);
        };
        let (Some(low), Some(high)) = (self.constant(low), self.constant(high)) else {
            return self.error(range, "the bounds must be numbers");
        };
        let (initial, rule) = (low.midpoint(high), Reinforcement::default());
        let mut declaration = Declaration { low, high, initial, rule };
        for option in options {
            match option.form() {
                ("initial", [value]) if let Some(value) = self.constant(value) => {
                    declaration.initial = value;
                }
                ("step", [step]) if let Some(step) = self.constant(step) => {
                    declaration.rule = Reinforcement::Paper { step };
                }
                _ => self.unknown_option(option, THRESHOLD_OPTIONS),
            }
        }
        if let Err(why) = Threshold::new(declaration, 0) {
            self.error(directive, why.to_string());
        }
        let thresholds = &mut Arc::make_mut(&mut self.library.declarations).thresholds;
        if thresholds.insert(Symbol::intern(name), declaration).is_some() {
            self.error(directive, "this threshold is declared twice");
        }
    }
}
