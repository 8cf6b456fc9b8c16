//! Terms as stored and sent: a flat sequence in postfix order, so depth costs no stack.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Literal, Symbol, Term, Variable, deep};

/// Variables are numbered from zero in a term that stands alone; a larger number means corrupt data.
const MAX_SLOT: u32 = 1 << 22;

#[derive(Serialize, Deserialize)]
enum Token {
    Number(f64),
    String(String),
    Atom(Symbol),
    Variable(u32),
    Nil,
    /// Follows its items and its tail.
    List(usize),
    /// Follows its arguments, its namespace and its annotations.
    Structure {
        functor: Symbol,
        arity: usize,
        negated: bool,
    },
}

fn flatten(term: &Term, tokens: &mut Vec<Token>) {
    let token = match term {
        Term::Number(number) => Token::Number(*number),
        Term::String(text) => Token::String(text.as_str().to_owned()),
        Term::Atom(name) => Token::Atom(name.clone()),
        Term::Variable(variable) => Token::Variable(variable.slot),
        Term::Nil => Token::Nil,
        Term::Cons(_) => deep(|| {
            let mut items = term.items();
            let length = items.by_ref().map(|item| flatten(item, tokens)).count();
            flatten(items.rest(), tokens);
            Token::List(length)
        }),
        Term::Structure(literal) => deep(|| {
            literal.arguments.iter().for_each(|argument| flatten(argument, tokens));
            flatten(&literal.namespace_term(), tokens);
            flatten(&literal.annotations, tokens);
            let (functor, arity) = (literal.functor.clone(), literal.arguments.len());
            Token::Structure { functor, arity, negated: literal.negated }
        }),
    };
    tokens.push(token);
}

fn assemble(tokens: Vec<Token>) -> Option<Term> {
    let mut stack: Vec<Term> = Vec::new();
    for token in tokens {
        let term = match token {
            Token::Number(number) => Term::Number(number),
            Token::String(text) => Term::string(text),
            Token::Atom(name) => Term::Atom(name),
            Token::Variable(slot) => {
                Term::Variable(Variable::unnamed((slot < MAX_SLOT).then_some(slot)?))
            }
            Token::Nil => Term::Nil,
            Token::List(length) => {
                let tail = stack.pop()?;
                Term::list_with_tail(stack.drain(stack.len().checked_sub(length)?..), tail)
            }
            Token::Structure { functor, arity, negated } => {
                let (annotations, namespace) = (stack.pop()?, Some(stack.pop()?));
                let arguments = stack.drain(stack.len().checked_sub(arity)?..).collect();
                Literal { namespace, negated, functor, arguments, annotations }.into()
            }
        };
        stack.push(term);
    }
    stack.pop().filter(|_| stack.is_empty())
}

impl Serialize for Term {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut tokens = Vec::new();
        flatten(self, &mut tokens);
        tokens.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Term {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        assemble(Vec::deserialize(deserializer)?).ok_or_else(|| D::Error::custom("malformed term"))
    }
}

impl Serialize for Symbol {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Symbol {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Symbol::new)
    }
}
