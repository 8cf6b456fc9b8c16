//! Formulas, arithmetic and terms, from the loosest operator to the tightest.

use super::{Parsed, Parser};
use crate::language::lexer::{Token, unquote};
use crate::language::syntax::{Kind, LiteralNode, Node};
use crate::term::{DECORATED, Symbol, Term, symbol};

pub(super) const RELATIONS: [&str; 8] = ["<", "<=", ">", ">=", "==", "\\==", "=", "=.."];

impl Parser<'_> {
    pub(super) fn formula(&mut self) -> Parsed {
        self.right_chain("|", |parser| parser.right_chain("&", Self::negation))
    }

    fn negation(&mut self) -> Parsed {
        let start = self.start();
        if !self.eat("not") {
            return self.relation();
        }
        let operand = self.nested(Self::negation)?;
        Ok(self.node(start, symbol!("not"), vec![operand]))
    }

    fn relation(&mut self) -> Parsed {
        let left = self.sum()?;
        let Some(relation) = self.eat_any(&RELATIONS) else { return Ok(left) };
        let right = self.sum()?;
        Ok(self.binary(relation, left, right))
    }

    fn sum(&mut self) -> Parsed {
        self.left_chain(&["+", "-"], |parser| {
            parser.left_chain(&["*", "/", "div", "mod"], |parser| {
                parser.right_chain("**", Self::signed)
            })
        })
    }

    /// A sign binds tighter than `**`, as in Jason.
    fn signed(&mut self) -> Parsed {
        let start = self.start();
        let Some(sign) = self.eat_any(&["+", "-"]) else { return self.primary() };
        let operand = self.nested(Self::signed)?;
        Ok(match operand.kind {
            Kind::Constant(Term::Number(number)) if sign == "-" => {
                Node { span: self.since(start), kind: Kind::Constant(Term::Number(-number)) }
            }
            _ => self.node(start, Symbol::intern(sign), vec![operand]),
        })
    }

    pub(super) fn primary(&mut self) -> Parsed {
        let start = self.start();
        let kind = match (self.token(), self.text()) {
            (Token::Number, digits) => {
                let number = digits.parse().map_err(|_| self.expected("a number"))?;
                self.advance();
                Kind::Constant(Term::Number(number))
            }
            (Token::String, _) => Kind::Constant(Term::string(unquote(self.advance()))),
            (Token::Sign, "[") => return self.list(),
            (Token::Sign, "(") => return self.enclosed("(", Self::formula, ")"),
            (Token::Sign, "{") => return self.enclosed("{", Self::code, "}"),
            _ => return self.literal(),
        };
        Ok(Node { span: self.since(start), kind })
    }

    pub(super) fn literal(&mut self) -> Parsed {
        let start = self.start();
        let namespace = self.namespace()?;
        let negated = self.eat("~");
        let (functor, arguments) = if self.token() == Token::Variable {
            let variable = self.variable();
            if namespace.is_none() && !negated && !self.at("[") {
                return Ok(variable);
            }
            (symbol!(DECORATED), vec![variable])
        } else {
            (self.name()?, self.arguments()?)
        };
        let annotations = if self.at("[") { Some(self.list()?) } else { None };
        let literal = LiteralNode { namespace, negated, functor, arguments, annotations };
        Ok(Node { span: self.since(start), kind: Kind::Literal(Box::new(literal)) })
    }

    fn namespace(&mut self) -> Parsed<Option<Node>> {
        let start = self.start();
        let namespace = if self.at("::") {
            Node::structure(self.span(), symbol!("this_ns"), Vec::new())
        } else if self.text_ahead(1) != "::" {
            return Ok(None);
        } else if self.token() == Token::Variable {
            self.variable()
        } else {
            let name = self.name()?;
            self.node(start, name, Vec::new())
        };
        self.advance();
        Ok(Some(namespace))
    }

    /// `_Name` is as `_`. Only `_12` is a name, since that is how a variable with none is printed.
    fn variable(&mut self) -> Node {
        let (span, name) = (self.span(), self.advance());
        let is_anonymous = name
            .strip_prefix('_')
            .is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
        Node { span, kind: Kind::Variable(if is_anonymous { "_" } else { name }.to_owned(), 0) }
    }

    fn name(&mut self) -> Parsed<Symbol> {
        let name = match self.token() {
            Token::Name => self.symbol(self.text()),
            Token::QuotedName => self.symbol(&unquote(self.text())),
            _ => return Err(self.expected("a term")),
        };
        self.advance();
        Ok(name)
    }

    fn arguments(&mut self) -> Parsed<Vec<Node>> {
        if !self.at("(") {
            return Ok(Vec::new());
        }
        self.enclosed("(", |parser| parser.separated(Self::formula), ")")
    }

    pub(super) fn list(&mut self) -> Parsed {
        let start = self.start();
        let contents = |parser: &mut Self| {
            let empty = parser.at("]") || parser.at("|");
            let items = if empty { Vec::new() } else { parser.separated(Self::negation)? };
            let tail = if parser.eat("|") { Some(Box::new(parser.primary()?)) } else { None };
            Ok(Kind::List(items, tail))
        };
        let kind = self.enclosed("[", contents, "]")?;
        Ok(Node { span: self.since(start), kind })
    }

    fn separated(&mut self, item: fn(&mut Self) -> Parsed) -> Parsed<Vec<Node>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn enclosed<T>(
        &mut self,
        open: &str,
        contents: impl FnOnce(&mut Self) -> Parsed<T>,
        close: &str,
    ) -> Parsed<T> {
        self.expect(open)?;
        let contents = self.nested(contents)?;
        self.expect(close)?;
        Ok(contents)
    }

    fn right_chain(&mut self, operator: &str, operand: fn(&mut Self) -> Parsed) -> Parsed {
        let left = operand(self)?;
        if !self.eat(operator) {
            return Ok(left);
        }
        let right = self.nested(|parser| parser.right_chain(operator, operand))?;
        Ok(self.binary(operator, left, right))
    }

    fn left_chain(&mut self, operators: &[&str], operand: fn(&mut Self) -> Parsed) -> Parsed {
        let (nesting, mut left) = (self.nesting, operand(self)?);
        while let Some(operator) = self.eat_any(operators) {
            // Each operator of a chain nests the operands before it one level deeper.
            self.nesting = self.nesting.max(nesting + depth(&left));
            self.descend()?;
            let right = operand(self)?;
            left = self.binary(operator, left, right);
        }
        self.nesting = nesting;
        Ok(left)
    }

    fn binary(&self, operator: &str, left: Node, right: Node) -> Node {
        self.node(left.span.start, Symbol::intern(operator), vec![left, right])
    }
}

fn depth(node: &Node) -> usize {
    let below = match &node.kind {
        Kind::List(items, tail) => items.iter().chain(tail.as_deref()).map(depth).max(),
        Kind::Literal(literal) => {
            literal.arguments.iter().chain(&literal.annotations).map(depth).max()
        }
        _ => None,
    };
    below.map_or(0, |below| below + 1)
}
