//! Plans, triggers and the statements of a body.

use super::expression::RELATIONS;
use super::{Parsed, Parser};
use crate::language::lexer::Token;
use crate::language::syntax::{Kind, LiteralNode, Node};
use crate::term::{Symbol, symbol};

impl Parser<'_> {
    pub(super) fn plan(&mut self) -> Parsed {
        let (start, label) = (self.start(), self.label()?);
        let trigger = self.trigger()?;
        self.plan_after_trigger(start, label, trigger)
    }

    /// What may stand in braces: a plan, a trigger, a rule or a body.
    pub(super) fn code(&mut self) -> Parsed {
        let start = self.start();
        if self.at("@") {
            return self.plan();
        }
        let is_goal_trigger = self.at("^")
            || (["+", "-"].contains(&self.text()) && ["!", "?"].contains(&self.text_ahead(1)));
        let first = if is_goal_trigger { self.trigger()? } else { self.body()? };
        match first.form() {
            ("{;}", [head]) if self.at(":-") => self.rule(head.clone()),
            (_, [_]) if [":", "<:", "<-"].iter().any(|sign| self.at(sign)) => {
                self.plan_after_trigger(start, Node::nil(start..start), first)
            }
            _ => Ok(first),
        }
    }

    fn plan_after_trigger(&mut self, start: usize, label: Node, trigger: Node) -> Parsed {
        let always = Node::structure(start..start, symbol!("true"), Vec::new());
        let context = if self.eat(":") { self.formula()? } else { always };
        let condition = if self.eat("<:") { self.formula()? } else { Node::nil(start..start) };
        let body =
            if self.eat("<-") { self.body()? } else { self.sequence(self.start(), Vec::new()) };
        Ok(self.node(start, symbol!("{<-}"), vec![label, trigger, context, condition, body]))
    }

    fn label(&mut self) -> Parsed {
        let start = self.start();
        if !self.eat("@") {
            return Ok(Node::nil(start..start));
        }
        if !self.at("[") {
            return self.literal();
        }
        let label = LiteralNode {
            namespace: None,
            negated: false,
            functor: symbol!("undefined"),
            arguments: Vec::new(),
            annotations: Some(self.list()?),
        };
        Ok(Node { span: self.since(start), kind: Kind::Literal(Box::new(label)) })
    }

    fn trigger(&mut self) -> Parsed {
        let start = self.start();
        let change = self
            .eat_any(&["+", "-", "^"])
            .ok_or_else(|| self.expected("a trigger, such as `+!goal`"))?;
        let kind = self.eat_any(&["!", "?"]).unwrap_or_default();
        let literal = self.literal()?;
        Ok(self.code_node(start, &format!("{change}{kind}"), vec![literal]))
    }

    fn body(&mut self) -> Parsed {
        let (start, mut statements) = (self.start(), Vec::new());
        while self.token() != Token::End && !["}", ")", "."].iter().any(|sign| self.at(sign)) {
            let is_block = ["if", "for", "while"].iter().any(|word| self.at(word));
            statements.push(if is_block { self.block_statement()? } else { self.fork("|||")? });
            if !self.eat(";") && !is_block {
                break;
            }
        }
        Ok(self.sequence(start, statements))
    }

    fn sequence(&self, start: usize, mut statements: Vec<Node>) -> Node {
        match &statements[..] {
            [] => self.node(start, symbol!("{}"), statements),
            [only] if only.form().0.starts_with('{') => statements.remove(0),
            _ => self.node(start, symbol!("{;}"), statements),
        }
    }

    fn block_statement(&mut self) -> Parsed {
        let (start, word) = (self.start(), self.advance());
        let mut parts = vec![self.enclosed("(", Self::formula, ")")?, self.block()?];
        if word == "for" || word == "while" {
            return Ok(self.code_node(start, word, parts));
        }
        parts.push(if self.at("elif") {
            self.nested(Self::block_statement)?
        } else if !self.eat("else") {
            self.sequence(self.start(), Vec::new())
        } else if self.at("if") {
            self.nested(Self::block_statement)?
        } else {
            self.block()?
        });
        Ok(self.node(start, symbol!("{if}"), parts))
    }

    fn block(&mut self) -> Parsed {
        self.enclosed("{", Self::body, "}")
    }

    /// Branches joined by `|||`, or by `|&|`, which binds tighter.
    fn fork(&mut self, operator: &'static str) -> Parsed {
        let start = self.start();
        let left = if operator == "|||" { self.fork("|&|")? } else { self.statement()? };
        if !self.eat(operator) {
            return Ok(left);
        }
        let right = self.nested(|parser| parser.fork(operator))?;
        Ok(self.code_node(start, operator, vec![left, right]))
    }

    fn statement(&mut self) -> Parsed {
        let start = self.start();
        if self.at("(") && !self.operator_follows_parentheses() {
            return self.enclosed("(", Self::body, ")");
        }
        let Some(sign) = self.eat_any(&["!", "!!", "?", "+", "-"]) else { return self.formula() };
        let second = match sign {
            "+" => self.eat_any(&["+", ">", "<"]).filter(|second| *second != "<"),
            "-" => self.eat_any(&["+", "-"]),
            _ => None,
        };
        let operand = if sign == "?" { self.formula()? } else { self.primary()? };
        Ok(self.code_node(start, &format!("{sign}{}", second.unwrap_or_default()), vec![operand]))
    }

    /// Tells `(X + 1) > 2`, a formula, from `(a; b)`, a body.
    fn operator_follows_parentheses(&self) -> bool {
        let mut open = 0;
        let closing = (0..self.tokens.len() - self.cursor).find(|&distance| {
            open += i32::from(self.text_ahead(distance) == "(");
            open -= i32::from(self.text_ahead(distance) == ")");
            open == 0
        });
        let next = closing.map_or("", |distance| self.text_ahead(distance + 1));
        RELATIONS.contains(&next)
            || ["+", "-", "*", "/", "**", "div", "mod", "&", "|"].contains(&next)
    }

    fn code_node(&self, start: usize, form: &str, parts: Vec<Node>) -> Node {
        self.node(start, Symbol::intern(&format!("{{{form}}}")), parts)
    }
}
