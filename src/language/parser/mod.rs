//! A recursive-descent parser for Jason's dialect. This file has the cursor and a file's items.

mod expression;
mod plan;

use std::sync::Arc;

use logos::Logos;

use super::diagnostic::{Diagnostic, MAX_ERRORS, Source, Span};
use super::lexer::Token;
use super::subplans::Nest;
use super::syntax::{Item, MAX_NESTING, Node};
use crate::term::{Symbol, deep, symbol};

const PLAN_STARTS: [&str; 4] = ["@", "+", "-", "^"];

pub type Parsed<T = Node> = Result<T, Box<Diagnostic>>;

pub struct Parser<'a> {
    source: &'a Arc<Source>,
    tokens: Vec<(Token, Span)>,
    cursor: usize,
    nesting: usize,
    /// Whether names last for ever, as those of a program's own files may.
    interning: bool,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a Arc<Source>, interning: bool) -> Self {
        let lexer = Token::lexer(&source.text).spanned();
        let mut tokens: Vec<_> =
            lexer.map(|(t, span)| (t.unwrap_or(Token::Invalid), span)).collect();
        let end = source.text.trim_end().len();
        tokens.push((Token::End, end..end));
        Self { source, tokens, cursor: 0, nesting: 0, interning }
    }

    /// All the items of a file. After a mistake, reading goes on from the next full stop.
    pub fn items(mut self, errors: &mut Vec<Diagnostic>) -> Vec<Item> {
        let mut items = Vec::new();
        while self.token() != Token::End && errors.len() < MAX_ERRORS {
            self.nesting = 0;
            match self.item() {
                Ok(item) => items.push(item),
                Err(error) => {
                    errors.push(*error);
                    while self.token() != Token::End && !self.eat(".") {
                        self.advance();
                    }
                }
            }
        }
        items
    }

    /// A text that is one term, or one plan or rule, and nothing else but perhaps a full stop.
    pub fn only(mut self, code: bool) -> Parsed {
        let node = if code && !self.at("{") { self.code()? } else { self.formula()? };
        self.eat(".");
        if self.token() == Token::End { Ok(node) } else { Err(self.expected("the end")) }
    }

    fn item(&mut self) -> Parsed<Item> {
        let start = self.start();
        if self.eat("{") {
            return self.directive();
        }
        let clause = if self.eat("!") {
            let goal = self.literal()?;
            self.node(start, symbol!("{!}"), vec![goal])
        } else if PLAN_STARTS.iter().any(|sign| self.at(sign)) {
            let nest = self.nest()?;
            return Ok(if nest.inner.is_empty() {
                Item::Clause(nest.plan)
            } else {
                Item::Nest(nest)
            });
        } else {
            let head = self.literal()?;
            self.rule(head)?
        };
        self.expect(".")?;
        Ok(Item::Clause(clause))
    }

    /// A plan, and the sub-plans in braces after it.
    fn nest(&mut self) -> Parsed<Nest> {
        let mut nest = Nest { plan: self.plan()?, inner: Vec::new() };
        self.expect(".")?;
        if PLAN_STARTS.contains(&self.text_ahead(1)) && self.eat("{") {
            while !self.eat("}") {
                nest.inner.push(self.nested(Self::nest)?);
            }
        }
        Ok(nest)
    }

    fn directive(&mut self) -> Parsed<Item> {
        let span = self.span();
        let item = match self.text() {
            "end" => {
                self.advance();
                Item::End(span)
            }
            "begin" => {
                self.advance();
                Item::Begin(self.literal()?)
            }
            _ if self.token() == Token::Name => Item::Directive(self.literal()?),
            _ => return Err(self.expected("a directive, such as `include(\"file.asl\")`")),
        };
        self.expect("}")?;
        Ok(item)
    }

    /// The rule with this head, or the head alone if no `:-` follows.
    fn rule(&mut self, head: Node) -> Parsed {
        if !self.eat(":-") {
            return Ok(head);
        }
        let formula = self.formula()?;
        Ok(self.node(head.span.start, symbol!("{:-}"), vec![head, formula]))
    }

    pub fn token(&self) -> Token {
        self.tokens[self.cursor].0
    }

    pub fn span(&self) -> Span {
        self.tokens[self.cursor].1.clone()
    }

    fn start(&self) -> usize {
        self.span().start
    }

    /// From `start` to the end of the last token read.
    fn since(&self, start: usize) -> Span {
        start..self.tokens[self.cursor.saturating_sub(1)].1.end.max(start)
    }

    pub fn text(&self) -> &'a str {
        self.text_ahead(0)
    }

    pub fn text_ahead(&self, distance: usize) -> &'a str {
        let token = self.tokens.get(self.cursor + distance);
        token.map_or("", |(_, span)| self.source.text.get(span.clone()).unwrap_or_default())
    }

    pub fn advance(&mut self) -> &'a str {
        let text = self.text();
        self.cursor = (self.cursor + 1).min(self.tokens.len() - 1);
        text
    }

    pub fn at(&self, sign: &str) -> bool {
        self.token() == Token::Sign && self.text() == sign
    }

    pub fn eat(&mut self, sign: &str) -> bool {
        self.eat_any(&[sign]).is_some()
    }

    fn eat_any(&mut self, signs: &[&str]) -> Option<&'a str> {
        (self.token() == Token::Sign && signs.contains(&self.text())).then(|| self.advance())
    }

    pub fn expect(&mut self, sign: &str) -> Parsed<()> {
        if self.eat(sign) { Ok(()) } else { Err(self.expected(&format!("`{sign}`"))) }
    }

    pub fn expected(&self, wanted: &str) -> Box<Diagnostic> {
        let found: String = self.text().chars().take(30).collect();
        let message = match self.token() {
            Token::End => format!("expected {wanted}, but the text ends here"),
            Token::UnclosedComment => "this comment is never closed".into(),
            Token::Invalid if found.starts_with(['"', '\'']) => {
                "this quote is not closed on its line".into()
            }
            Token::Invalid => format!("unexpected character `{}`", found.escape_debug()),
            _ => format!("expected {wanted}, found `{found}`"),
        };
        let error = self.source.error(self.span(), message);
        Box::new(match self.likely_cause() {
            Some(help) => error.with_help(help),
            None => error.with_typography_help(),
        })
    }

    fn likely_cause(&self) -> Option<&'static str> {
        let before = &self.source.text[..self.start()];
        if self.text().starts_with(['%', '#']) {
            Some("a comment starts with `//`")
        } else if self.token() == Token::Invalid && self.text().starts_with(char::is_alphabetic) {
            Some("a name with letters beyond ASCII goes in single quotes")
        } else {
            let starts_plan = self.at("!") && (before.ends_with("\n+") || before.ends_with("\n-"));
            starts_plan.then_some("the plan before this one may lack its full stop")
        }
    }

    fn symbol(&self, text: &str) -> Symbol {
        if self.interning { Symbol::intern(text) } else { Symbol::new(text) }
    }

    fn node(&self, start: usize, functor: Symbol, arguments: Vec<Node>) -> Node {
        Node::structure(self.since(start), functor, arguments)
    }

    /// Counts one more level of the tree, up to the limit.
    fn descend(&mut self) -> Parsed<()> {
        self.nesting += 1;
        if self.nesting <= MAX_NESTING {
            return Ok(());
        }
        let message = format!("nested more than {MAX_NESTING} levels deep");
        Err(Box::new(self.source.error(self.span(), message)))
    }

    /// Parses one level further down.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let nesting = self.nesting;
        self.descend()?;
        let parsed = deep(|| parse(self));
        self.nesting = nesting;
        parsed
    }
}
