//! The syntax tree. It has the shape of a term, so a program can quote, inspect and add code.
//!
//! | text | functor and arguments |
//! |---|---|
//! | `a + b`, `a < b`, `a & b`, `not a` | the operator and its operands |
//! | `+!g`, `-?g`, `^!g`, `+b` as a trigger | `{+!}`, `{-?}`, `{^!}`, `{+}` and the literal |
//! | `!g`, `!!g`, `?q`, `+b`, `-+b` as a statement | `{!}`, `{!!}`, `{?}`, `{+}`, `{-+}` and the operand |
//! | `a; b`, or an empty body | `{;}` and the statements, or the atom `{}` |
//! | `if`, `for`, `while` | `{if}` (condition, then, else), `{for}` and `{while}` (condition, body) |
//! | fork and join | `{\|&\|}` or `{\|\|\|}` and the two branches |
//! | a rule | `{:-}` (head, formula) |
//! | a plan | `{<-}` (label, trigger, context, goal condition, body), with `[]` for what is absent |

use super::diagnostic::Span;
use super::subplans::Nest;
use crate::term::{DECORATED, Symbol, Term, deep, symbol};

/// Deeper nesting, or a longer chain of operators, is refused. Real programs stay below 50.
pub const MAX_NESTING: usize = 500;

#[derive(Clone, Debug)]
pub struct Node {
    pub span: Span,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// A number or a string.
    Constant(Term),
    /// The number tells apart variables that met in one term with the same name.
    Variable(String, u32),
    List(Vec<Node>, Option<Box<Node>>),
    Literal(Box<LiteralNode>),
}

#[derive(Clone, Debug)]
pub struct LiteralNode {
    pub namespace: Option<Node>,
    pub negated: bool,
    pub functor: Symbol,
    pub arguments: Vec<Node>,
    pub annotations: Option<Node>,
}

impl LiteralNode {
    /// Whether this is a variable with a namespace, a negation or annotations.
    pub fn is_decorated_variable(&self) -> bool {
        self.functor.as_str() == DECORATED && self.arguments.len() == 1
    }
}

/// What a file is a sequence of.
#[derive(Debug)]
pub enum Item {
    /// A belief, a rule, a plan, or `{!}` and an initial goal.
    Clause(Node),
    /// A plan with sub-plans.
    Nest(Nest),
    Directive(Node),
    Begin(Node),
    End(Span),
}

impl Node {
    /// An undecorated literal.
    pub fn structure(span: Span, functor: Symbol, arguments: Vec<Node>) -> Node {
        let literal =
            LiteralNode { namespace: None, negated: false, functor, arguments, annotations: None };
        Node { span, kind: Kind::Literal(Box::new(literal)) }
    }

    /// `[]`, which also stands for an absent part of a plan.
    pub fn nil(span: Span) -> Node {
        Node { span, kind: Kind::List(Vec::new(), None) }
    }

    pub fn is_nil(&self) -> bool {
        matches!(&self.kind, Kind::List(items, None) if items.is_empty())
    }

    pub fn literal(&self) -> Option<&LiteralNode> {
        if let Kind::Literal(literal) = &self.kind { Some(literal) } else { None }
    }

    /// The functor and arguments of an undecorated literal; for anything else, an empty name.
    pub fn form(&self) -> (&str, &[Node]) {
        match self.literal() {
            Some(LiteralNode {
                namespace: None,
                negated: false,
                annotations: None,
                functor,
                arguments,
            }) => (functor.as_str(), arguments),
            _ => ("", &[]),
        }
    }

    /// The text of an atom or a string.
    pub fn name(&self) -> Option<&str> {
        match (&self.kind, self.form()) {
            (Kind::Constant(constant), _) => constant.as_str(),
            (_, (name, [])) if !name.is_empty() => Some(name),
            _ => None,
        }
    }

    /// A literal or a variable with its namespace, which is `default` unless another is written.
    pub fn or_default_namespace(&self) -> Node {
        let node = |functor, arguments| Node::structure(self.span.clone(), functor, arguments);
        let mut qualified = match self.kind {
            Kind::Variable(..) => node(symbol!(DECORATED), vec![self.clone()]),
            _ => self.clone(),
        };
        if let Kind::Literal(literal) = &mut qualified.kind {
            literal.namespace.get_or_insert_with(|| node(symbol!("default"), Vec::new()));
        }
        qualified
    }

    /// The elements of a list.
    pub fn items(&self) -> &[Node] {
        if let Kind::List(items, _) = &self.kind { items } else { &[] }
    }

    /// The annotations of a literal.
    pub fn annotations(&self) -> &[Node] {
        self.literal().and_then(|literal| literal.annotations.as_ref()).map_or(&[], Node::items)
    }

    /// The outermost statements of a body.
    pub fn statements(&self) -> &[Node] {
        if let ("{;}" | "{}", statements) = self.form() {
            statements
        } else {
            std::slice::from_ref(self)
        }
    }

    /// Calls `visit` on this node and on all below it, parents first.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Node)) {
        visit(self);
        match &self.kind {
            Kind::List(items, tail) => {
                items.iter().chain(tail.as_deref()).for_each(|node| node.walk(visit));
            }
            Kind::Literal(literal) => {
                let parts = literal.namespace.iter().chain(&literal.arguments);
                parts.chain(&literal.annotations).for_each(|node| node.walk(visit));
            }
            _ => {}
        }
    }

    /// Calls `change` on all nodes below this one, and then on it.
    pub fn rewrite(&mut self, change: &mut dyn FnMut(&mut Node)) {
        match &mut self.kind {
            Kind::List(items, tail) => {
                items.iter_mut().chain(tail.as_deref_mut()).for_each(|node| node.rewrite(change));
            }
            Kind::Literal(literal) => {
                let parts = literal.namespace.iter_mut().chain(&mut literal.arguments);
                parts.chain(&mut literal.annotations).for_each(|node| node.rewrite(change));
            }
            _ => {}
        }
        change(self);
    }

    /// The tree of a quoted plan or rule; `None` if it nests past the limit.
    pub fn from_term(term: &Term, depth: usize) -> Option<Node> {
        let part = |term: &Term| deep(|| Node::from_term(term, depth + 1));
        let optional = |term: &Term| if term.is_nil() { Some(None) } else { part(term).map(Some) };
        let kind = match term {
            _ if depth > MAX_NESTING => return None,
            Term::Number(_) | Term::String(_) => Kind::Constant(term.clone()),
            Term::Variable(variable) => {
                let name = variable.name().unwrap_or_else(|| format!("_{}", variable.slot));
                Kind::Variable(name, variable.slot)
            }
            Term::Nil | Term::Cons(_) => {
                let mut items = term.items();
                let heads = items.by_ref().map(part).collect::<Option<_>>()?;
                Kind::List(heads, optional(items.rest())?.map(Box::new))
            }
            Term::Atom(_) | Term::Structure(_) => {
                let literal = term.as_literal()?;
                Kind::Literal(Box::new(LiteralNode {
                    namespace: optional(literal.namespace.as_ref().unwrap_or(&Term::Nil))?,
                    negated: literal.negated,
                    functor: literal.functor.clone(),
                    arguments: literal.arguments.iter().map(part).collect::<Option<_>>()?,
                    annotations: optional(&literal.annotations)?,
                }))
            }
        };
        Some(Node { span: 0..0, kind })
    }
}
