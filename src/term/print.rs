//! Terms as text, spelt as Jason spells them, in a form that parses back.

use std::fmt::{self, Display, Formatter, Write};

use super::{Literal, Term, deep};

impl Display for Term {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Term::Number(number) => write_number(f, *number),
            Term::String(text) => write_quoted(f, text.as_str(), '"'),
            Term::Atom(name) if name.as_str() == "{}" => f.write_str("{ }"),
            Term::Atom(name) => write_name(f, name.as_str()),
            Term::Variable(variable) => match variable.name() {
                Some(name) => f.write_str(&name),
                None => write!(f, "_{}", variable.slot),
            },
            Term::Nil | Term::Cons(_) => deep(|| write_list(f, self)),
            Term::Structure(structure) => deep(|| write_structure(f, self, structure)),
        }
    }
}

/// How much of a term goes into a message.
const BRIEF_BYTES: usize = 200;

impl Term {
    /// The start of its text, for a message. The rest is never worked out, however large it is.
    pub fn brief(&self) -> String {
        struct Limited(String);
        impl Write for Limited {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                let room = text.floor_char_boundary(BRIEF_BYTES.saturating_sub(self.0.len()));
                self.0.push_str(&text[..room]);
                if room == text.len() { Ok(()) } else { Err(fmt::Error) }
            }
        }
        let mut text = Limited(String::new());
        if write!(text, "{self}").is_ok() { text.0 } else { text.0 + "…" }
    }
}

impl fmt::Debug for Term {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

fn write_number(f: &mut Formatter<'_>, number: f64) -> fmt::Result {
    if number == (number as i64) as f64 {
        write!(f, "{}", number as i64)
    } else if number.is_infinite() {
        f.write_str(if number > 0.0 { "Infinity" } else { "-Infinity" })
    } else if number.is_nan() || (1e-3..1e7).contains(&number.abs()) {
        write!(f, "{number}")
    } else {
        let text = format!("{number:E}");
        f.write_str(&if text.contains('.') { text } else { text.replace('E', ".0E") })
    }
}

fn write_quoted(f: &mut Formatter<'_>, text: &str, quote: char) -> fmt::Result {
    f.write_char(quote)?;
    for character in text.chars() {
        match character {
            '\n' => f.write_str("\\n")?,
            '\r' => f.write_str("\\r")?,
            '\t' => f.write_str("\\t")?,
            _ if character == quote || character == '\\' => write!(f, "\\{character}")?,
            _ if character.is_control() => write!(f, "\\{:03o}", character as u32)?,
            _ => f.write_char(character)?,
        }
    }
    f.write_char(quote)
}

fn write_name(f: &mut Formatter<'_>, name: &str) -> fmt::Result {
    let word = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphabetic())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let bare = name.starts_with(|c: char| c.is_ascii_lowercase() || c == '.')
        && name.strip_prefix('.').unwrap_or(name).split('.').all(word)
        && !matches!(name, "not" | "div" | "mod" | "if" | "elif" | "else" | "for" | "while");
    if bare { f.write_str(name) } else { write_quoted(f, name, '\'') }
}

fn write_separated<'a>(
    f: &mut Formatter<'_>,
    items: impl IntoIterator<Item = impl Display + 'a>,
    separator: &str,
) -> fmt::Result {
    for (position, item) in items.into_iter().enumerate() {
        write!(f, "{}{item}", if position == 0 { "" } else { separator })?;
    }
    Ok(())
}

fn write_list(f: &mut Formatter<'_>, list: &Term) -> fmt::Result {
    let mut items = list.items();
    f.write_char('[')?;
    write_separated(f, &mut items, ",")?;
    if !items.rest().is_nil() {
        write!(f, "|{}", items.rest())?;
    }
    f.write_char(']')
}

fn write_structure(f: &mut Formatter<'_>, term: &Term, literal: &Literal) -> fmt::Result {
    if !literal.is_plain() {
        return write_literal(f, literal);
    }
    match (literal.functor.as_str(), &literal.arguments[..]) {
        (sign @ ("+" | "-"), [operand]) => write!(f, "({sign}{operand})"),
        (operator @ ("+" | "-" | "*" | "/" | "**"), [left, right]) => {
            write!(f, "({left}{operator}{right})")
        }
        (
            operator @ ("div" | "mod" | "&" | "|" | "<" | "<=" | ">" | ">=" | "==" | "\\==" | "="
            | "=.."),
            [left, right],
        ) => write!(f, "({left} {operator} {right})"),
        ("not", [formula]) => write!(f, "not ({formula})"),
        (name, _) if name.starts_with('{') && !literal.is_decorated_variable() => {
            write!(f, "{{ {} }}", Code(term))
        }
        _ => write_literal(f, literal),
    }
}

fn write_literal(f: &mut Formatter<'_>, literal: &Literal) -> fmt::Result {
    if let Some(namespace) = &literal.namespace {
        write!(f, "{namespace}::")?;
    }
    if literal.negated {
        f.write_char('~')?;
    }
    if literal.is_decorated_variable() {
        literal.arguments[0].fmt(f)?;
    } else {
        write_name(f, literal.functor.as_str())?;
        if !literal.arguments.is_empty() {
            f.write_char('(')?;
            write_separated(f, &literal.arguments, ",")?;
            f.write_char(')')?;
        }
    }
    if literal.annotations.is_nil() { Ok(()) } else { literal.annotations.fmt(f) }
}

/// A plan, trigger, rule or statement without the braces that quote it.
///
/// Code is held as ordinary structures whose functors are in braces; `language::syntax` lists them.
pub(crate) struct Code<'a>(pub &'a Term);

impl Display for Code<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(literal) = self.0.as_literal() else { return self.0.fmt(f) };
        let form = literal.functor.as_str().strip_prefix('{').and_then(|s| s.strip_suffix('}'));
        let Some(form) = form.filter(|_| !literal.is_decorated_variable()) else {
            return self.0.fmt(f);
        };
        let empty = |body: &Term| body.as_atom() == Some("{}");
        deep(|| match (form, &literal.arguments[..]) {
            ("", []) => Ok(()),
            (";", statements) => write_separated(f, statements.iter().map(Code), "; "),
            ("|&|" | "|||", [left, right]) => {
                write!(f, "({}) {form} ({})", Code(left), Code(right))
            }
            ("if", [condition, then, otherwise]) => {
                write!(f, "if ({condition}) {{ {} }}", Code(then))?;
                if empty(otherwise) { Ok(()) } else { write!(f, " else {{ {} }}", Code(otherwise)) }
            }
            ("for" | "while", [condition, body]) => {
                write!(f, "{form} ({condition}) {{ {} }}", Code(body))
            }
            (":-", [head, formula]) => write!(f, "{head} :- {formula}"),
            ("<-", [label, trigger, context, condition, body]) => {
                if !label.is_nil() {
                    write!(f, "@{label} ")?;
                }
                Code(trigger).fmt(f)?;
                if context.as_atom() != Some("true") {
                    write!(f, " : {context}")?;
                }
                if !condition.is_nil() {
                    write!(f, " <: {condition}")?;
                }
                if empty(body) { Ok(()) } else { write!(f, " <- {}", Code(body)) }
            }
            (prefix, [operand]) if prefix.chars().all(|c| "+-^!?>".contains(c)) => {
                write!(f, "{prefix}{operand}")
            }
            _ => write_literal(f, &literal),
        })
    }
}
