//! Terms: quoted as they stand, or compiled into patterns.

use super::{Compiler, Variables};
use crate::language::arithmetic::{FUNCTIONS, Function, Operator, worked_out};
use crate::language::code::{Decorated, Op, Pattern, PredicateId, Subject};
use crate::language::library::Predicate;
use crate::language::syntax::{Kind, LiteralNode, Node};
use crate::term::{Literal, Symbol, Term, Variable, deep};

impl Variables {
    pub(super) fn temporary(&mut self) -> Variable {
        self.count += 1;
        Variable::unnamed(self.count - 1)
    }

    pub(super) fn knows(&self, name: &str, tag: u32) -> bool {
        self.named.contains_key(&(name.to_owned(), tag))
    }

    pub(super) fn get(&mut self, name: &str, tag: u32) -> Variable {
        if name == "_" {
            return self.temporary();
        }
        *self.named.entry((name.to_owned(), tag)).or_insert_with(|| {
            self.count += 1;
            Variable::named(self.count - 1, name)
        })
    }

    /// The term that a node spells, with constant arithmetic worked out.
    pub(super) fn quote(&mut self, node: &Node) -> Term {
        deep(|| match &node.kind {
            Kind::Constant(constant) => constant.clone(),
            Kind::Variable(name, tag) => Term::Variable(self.get(name, *tag)),
            Kind::List(items, tail) => {
                let items: Vec<Term> = items.iter().map(|item| self.quote(item)).collect();
                Term::list_with_tail(
                    items,
                    tail.as_ref().map_or(Term::Nil, |tail| self.quote(tail)),
                )
            }
            Kind::Literal(literal) => worked_out(Literal {
                namespace: literal.namespace.as_ref().map(|namespace| self.quote(namespace)),
                negated: literal.negated,
                functor: literal.functor.clone(),
                arguments: literal.arguments.iter().map(|argument| self.quote(argument)).collect(),
                annotations: literal
                    .annotations
                    .as_ref()
                    .map_or(Term::Nil, |list| self.quote(list)),
            }),
        })
    }
}

/// Where a term stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Head,
    Body,
    /// In braces, where nothing is called yet.
    Quote,
}

impl Compiler<'_> {
    pub(super) fn pattern(&mut self, node: &Node) -> Pattern {
        self.pattern_in(Place::Body, node)
    }

    pub(super) fn patterns(&mut self, place: Place, nodes: &[Node]) -> Box<[Pattern]> {
        nodes.iter().map(|node| self.pattern_in(place, node)).collect()
    }

    pub(super) fn pattern_in(&mut self, place: Place, node: &Node) -> Pattern {
        let pattern = deep(|| match &node.kind {
            Kind::Constant(constant) => Pattern::Constant(constant.clone()),
            Kind::Variable(name, _) if name == "_" => {
                Pattern::Anonymous(self.variables.temporary())
            }
            Kind::Variable(name, tag)
                if place == Place::Head && !self.variables.knows(name, *tag) =>
            {
                Pattern::Fresh(self.variables.get(name, *tag))
            }
            Kind::Variable(name, tag) => Pattern::Variable(self.variables.get(name, *tag)),
            Kind::List(items, Some(tail)) if items.is_empty() => self.pattern_in(place, tail),
            Kind::List(items, tail) => {
                let items = self.patterns(place, items);
                let tail = tail
                    .as_ref()
                    .map_or(Pattern::Constant(Term::Nil), |tail| self.pattern_in(place, tail));
                Pattern::List(items, Box::new(tail))
            }
            Kind::Literal(literal) => self.literal_pattern(place, node, literal),
        });
        constant(&pattern).map_or(pattern, Pattern::Constant)
    }

    fn literal_pattern(&mut self, place: Place, node: &Node, literal: &LiteralNode) -> Pattern {
        let (name, arguments) = node.form();
        // Only a plain structure is matched part by part, so only there can a variable be fresh.
        let built = if place == Place::Head { Place::Body } else { place };
        // A body matches bodies of other lengths, which only full unification allows for.
        let built = if name == "{;}" { Place::Quote } else { built };
        if name.is_empty() || name == "{;}" {
            return Pattern::Decorated(Box::new(Decorated {
                namespace: literal.namespace.as_ref().map(|it| self.pattern_in(built, it)),
                negated: literal.negated,
                functor: literal.functor.clone(),
                arguments: self.patterns(built, &literal.arguments),
                annotations: (literal.annotations.as_ref())
                    .map_or(Pattern::Constant(Term::Nil), |list| self.pattern_in(built, list)),
            }));
        }
        if let (Some(operator), [left, right]) = (Operator::named(name), arguments) {
            let operands = [self.pattern_in(built, left), self.pattern_in(built, right)];
            return Pattern::Arithmetic(operator, Box::new(operands));
        }
        if place != Place::Quote && self.is_call(name, arguments.len()) {
            return self.call(node, literal);
        }
        if let Some(function) = Function::named(name, arguments.len()) {
            return Pattern::Function(function, self.patterns(built, arguments));
        }
        if name.starts_with("math.") && !self.is_call(name, arguments.len()) {
            let message =
                format!("there is no function `{name}` with {} arguments", arguments.len());
            let known =
                FUNCTIONS.iter().map(|function| function.name).filter(|known| *known != name);
            self.errors.push(self.source.error(node.span.clone(), message).suggesting(name, known));
        }
        let place = if name.starts_with('{') { Place::Quote } else { place };
        Pattern::Structure(literal.functor.clone(), self.patterns(place, arguments))
    }

    /// Whether this is a function whose value depends on the agent.
    fn is_call(&self, name: &str, arity: usize) -> bool {
        matches!((name, arity), (".count", 1) | ("math.random", 0 | 1) | ("system.time", 0))
            || (name, arity) == (".length", 1) && self.library.has_collections
            || self.rule_for(name, arity).is_some()
    }

    fn rule_for(&self, name: &str, arity: usize) -> Option<Symbol> {
        let mut functions = self.library.functions.iter();
        functions.find(|it| it.name == name && it.arity == arity).map(|it| it.rule.clone())
    }

    pub(super) fn calls_function(&self, node: &Node) -> bool {
        let mut calls = false;
        node.walk(&mut |part| calls |= self.is_call(part.form().0, part.form().1.len()));
        calls
    }

    /// Solves `f(X)` as the formula `f(X, Value)`, just before the instruction that needs it.
    fn call(&mut self, node: &Node, literal: &LiteralNode) -> Pattern {
        let value = self.hidden_variable(node);
        let pattern = self.pattern(&value);
        let arguments = literal.arguments.iter().cloned().chain([value]).collect();
        let rule = self.rule_for(literal.functor.as_str(), literal.arguments.len());
        self.once(&Node::structure(
            node.span.clone(),
            rule.unwrap_or(literal.functor.clone()),
            arguments,
        ));
        pattern
    }

    /// Solves a formula for its first solution only.
    fn once(&mut self, formula: &Node) {
        let guard = self.emit(Op::Guard(0));
        self.formula(formula);
        self.emit(Op::Cut);
        let skip = self.emit(Op::Jump(0));
        self.land(guard);
        self.emit(Op::Fail);
        self.land(skip);
    }

    /// The predicate of a literal whose functor and namespace are written out.
    pub(super) fn predicate(&mut self, node: &Node) -> Option<PredicateId> {
        let literal = node.literal().filter(|literal| !literal.is_decorated_variable())?;
        let namespace = match &literal.namespace {
            Some(namespace) => Some(namespace.literal()?.functor.clone()),
            None => None,
        };
        Some(self.library.declare(Predicate {
            namespace: namespace.filter(|name| name.as_str() != "default"),
            negated: literal.negated,
            functor: literal.functor.clone(),
            arity: literal.arguments.len(),
        }))
    }

    pub(super) fn subject(&mut self, node: &Node) -> Subject {
        if matches!(node.kind, Kind::Constant(_) | Kind::List(..)) {
            self.error(node, "expected a literal, such as `name(Argument)`");
        }
        match (self.predicate(node), node.literal()) {
            (Some(predicate), Some(literal)) => Subject::Known {
                predicate,
                arguments: self.patterns(Place::Body, &literal.arguments),
                annotations: literal.annotations.as_ref().map(|list| self.pattern(list)),
            },
            _ => Subject::Computed(self.pattern(node)),
        }
    }
}

/// The value of a pattern whose parts are all constants.
fn constant(pattern: &Pattern) -> Option<Term> {
    let part =
        |part: &Pattern| if let Pattern::Constant(term) = part { Some(term.clone()) } else { None };
    let parts = |parts: &[Pattern]| parts.iter().map(part).collect::<Option<Vec<Term>>>();
    match pattern {
        Pattern::Structure(functor, arguments) => {
            Some(Term::structure(functor.clone(), parts(arguments)?))
        }
        Pattern::List(items, tail) => Some(Term::list_with_tail(parts(items)?, part(tail)?)),
        Pattern::Function(function, arguments) => {
            function.apply(&parts(arguments)?).map(Term::Number)
        }
        Pattern::Arithmetic(operator, operands) => {
            let [left, right] = operands.each_ref().map(|operand| part(operand)?.as_number());
            Some(Term::Number(operator.apply(left?, right?)))
        }
        _ => None,
    }
}
