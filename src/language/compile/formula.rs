//! Logical formulas: contexts, rule bodies and conditions.

use super::Compiler;
use super::body::is_formula;
use super::pattern::Place;
use crate::language::arithmetic::Relation;
use crate::language::code::{Address, Gather, Op, Pattern, Side};
use crate::language::syntax::{Kind, Node};
use crate::term::{deep, symbol};

/// Whether this names an internal action, as any name with a dot in it does.
pub(super) fn is_internal(name: &str) -> bool {
    name.contains('.') && !name.contains(' ') && !name.ends_with('.') || name == "=.."
}

impl Compiler<'_> {
    pub(super) fn formula(&mut self, node: &Node) {
        deep(|| match node.form() {
            ("true", []) => {}
            ("false", []) => drop(self.emit(Op::Fail)),
            ("&", [left, right]) => {
                self.formula(left);
                self.formula(right);
            }
            ("|", [left, right]) => self.disjunction(left, right),
            ("not", [formula]) => {
                let otherwise = self.condition(formula);
                self.emit(Op::Fail);
                self.land(otherwise);
            }
            ("=", [left, right]) => self.unification(left, right),
            (name, [left, right]) if let Some(relation) = Relation::named(name) => {
                let op = Op::Compare(relation, self.pattern(left), self.pattern(right));
                self.emit(op);
            }
            (".findall", [template, formula, list]) => {
                self.gather(Gather::List, Some(template), formula, list)
            }
            (".setof", [template, formula, list]) => {
                self.gather(Gather::Set, Some(template), formula, list)
            }
            (".count", [formula, count]) => self.gather(Gather::Count, None, formula, count),
            (".eval", [truth, formula]) => self.truth_value(truth, formula),
            (name, arguments) if is_internal(name) => self.internal(node, name, arguments),
            _ => self.query(node),
        })
    }

    /// Takes the formula's first solution, and gives the instruction that jumps if it has none.
    pub(super) fn condition(&mut self, formula: &Node) -> Address {
        if let (name, [left, right]) = formula.form()
            && let Some(relation) = Relation::named(name)
            && !self.calls_function(formula)
        {
            let op = Op::CompareOrJump(relation, self.pattern(left), self.pattern(right), 0);
            return self.emit(op);
        }
        let guard = self.emit(Op::Guard(0));
        self.formula(formula);
        self.emit(Op::Cut);
        guard
    }

    fn truth_value(&mut self, truth: &Node, formula: &Node) {
        let is = |value| Node::structure(truth.span.clone(), value, Vec::new());
        let otherwise = self.condition(formula);
        self.unification(truth, &is(symbol!("true")));
        let done = self.emit(Op::Jump(0));
        self.land(otherwise);
        self.unification(truth, &is(symbol!("false")));
        self.land(done);
    }

    fn disjunction(&mut self, left: &Node, right: &Node) {
        let either = self.emit(Op::Either(0));
        self.formula(left);
        let done = self.emit(Op::Jump(0));
        self.land(either);
        self.formula(right);
        self.land(done);
    }

    /// Builds the side that has to be built anyway, and matches the other against it.
    fn unification(&mut self, left: &Node, right: &Node) {
        let op = match (self.pattern(left), self.pattern(right)) {
            (left @ Pattern::Variable(_), right @ (Pattern::Structure(..) | Pattern::List(..))) => {
                Op::Unify(right, left, Side::Right)
            }
            (left, right) => Op::Unify(left, right, Side::Left),
        };
        self.emit(op);
    }

    fn gather(&mut self, gather: Gather, template: Option<&Node>, formula: &Node, result: &Node) {
        self.solutions(formula, |compiler| template.map(|template| compiler.pattern(template)));
        let result = self.pattern(result);
        self.emit(Op::EndGather(gather, result));
    }

    /// Keeps the value of a template for each solution. An `EndGather` must follow.
    pub(super) fn solutions(
        &mut self,
        formula: &Node,
        template: impl FnOnce(&mut Self) -> Option<Pattern>,
    ) {
        let begin = self.emit(Op::BeginGather(0));
        self.formula(formula);
        let template = template(self);
        self.emit(Op::Keep(template));
        self.land(begin);
    }

    pub(super) fn internal(&mut self, node: &Node, name: &str, arguments: &[Node]) {
        let at_name = node.span.start..node.span.end.min(node.span.start + name.len());
        let error = |message: String| self.source.error(at_name.clone(), message);
        let error = match self.vocabulary.action(name) {
            Some((action, arity)) if arity.contains(&arguments.len()) => {
                self.check_threshold(node, name, arguments);
                self.check_cost(node, name);
                // What `.wait` waits for is counted anew at each test.
                let recounts =
                    name == ".wait" && is_formula(arguments[0].form().0) && counts(&arguments[0]);
                let arguments =
                    self.patterns(if recounts { Place::Quote } else { Place::Body }, arguments);
                self.emit(match arguments.try_into() {
                    Ok(three) if name == ".nth" => Op::Nth(action, three),
                    Ok(three) if name == ".send" => Op::Send(action, three),
                    Ok(three) => Op::Internal(action, three),
                    Err(arguments) => Op::Internal(action, arguments),
                });
                return;
            }
            Some((_, arity)) => {
                let takes = match arity.into_inner() {
                    (least, most) if least == most => format!("{least}"),
                    (least, usize::MAX) => format!("at least {least}"),
                    (least, most) => format!("{least} to {most}"),
                };
                error(format!("`{name}` takes {takes} arguments, not {}", arguments.len()))
            }
            None if let Some(help) = self.vocabulary.substitute(name) => {
                error(format!("`{name}` is not supported")).with_help(help)
            }
            None if name.starts_with('.') => error(format!("unknown internal action `{name}`"))
                .suggesting(name, self.vocabulary.names()),
            None => error(format!(
                "`{name}` is an internal action in a Java class, which is not supported"
            ))
            .with_help(
                "write it as a rule, or register a Rust action and call it by a name with no dot",
            ),
        };
        self.errors.push(error);
    }

    fn query(&mut self, node: &Node) {
        let namespace = node.literal().and_then(|literal| literal.namespace.as_ref());
        if let Some(namespace @ Node { kind: Kind::Variable(..), .. }) = namespace {
            let namespace = self.named(namespace);
            let mut node = node.clone();
            if let Kind::Literal(literal) = &mut node.kind {
                literal.namespace = Some(namespace.clone());
            }
            self.formula(&Node::structure(
                node.span.clone(),
                symbol!(".namespace"),
                vec![namespace],
            ));
            let subject = self.subject(&node);
            self.emit(Op::Query(subject));
        } else {
            let subject = self.subject(node);
            self.emit(Op::Query(subject));
        }
    }

    /// The same variable, under a name of its own if it is `_`.
    fn named(&mut self, variable: &Node) -> Node {
        match &variable.kind {
            Kind::Variable(name, _) if name == "_" => self.hidden_variable(variable),
            _ => variable.clone(),
        }
    }

    /// A new variable that the source cannot name.
    pub(super) fn hidden_variable(&mut self, near: &Node) -> Node {
        let tag = self.variables.count;
        self.variables.get("", tag);
        Node { span: near.span.clone(), kind: Kind::Variable(String::new(), tag) }
    }
}

fn counts(formula: &Node) -> bool {
    let mut found = false;
    formula.walk(&mut |part| found |= matches!(part.form(), (".count", [_])));
    found
}
