//! AgentSpeak's tokens.

use logos::{FilterResult, Lexer, Logos};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[\s\u{200b}\u{feff}]+")]
#[logos(skip(r"//[^\r\n]*", allow_greedy = true))]
pub enum Token {
    #[regex(r"[A-Z_][A-Za-z0-9_]*")]
    Variable,
    #[regex(r"([a-z]|\.[A-Za-z])([A-Za-z0-9_]|\.[A-Za-z])*")]
    Name,
    #[regex(r"'([^'\\\r\n]|\\[^\r\n])*'")]
    QuotedName,
    #[regex(r"([0-9]+|[0-9]*\.[0-9]+)([eE][+-]?[0-9]+)?")]
    Number,
    #[regex(r#""([^"\\\r\n]|\\[^\r\n])*""#)]
    String,
    /// Punctuation, operators and reserved words, which the parser tells apart by their text.
    #[regex(r"not|div|mod|if|elif|else|for|while", priority = 20)]
    #[regex(r"[-+*/()\[\]{},;.:|&~!?@^<>=#]")]
    #[regex(r"<-|<:|:-|::|!!|\*\*|<=|>=|==|\\==|=\.\.|\|&\||\|\|\|")]
    Sign,
    #[token("/*", skip_comment)]
    UnclosedComment,
    /// Text that is no token.
    Invalid,
    End,
}

/// The place of the first of these characters that is in no comment.
pub fn find_outside_comments(text: &str, characters: &[char]) -> Option<usize> {
    let mut tokens = Token::lexer(text).spanned();
    tokens
        .find_map(|(_, span)| Some(span.start + text.get(span.start..span.end)?.find(characters)?))
}

fn skip_comment(lexer: &mut Lexer<'_, Token>) -> FilterResult<(), ()> {
    let end = lexer.remainder().find("*/");
    lexer.bump(end.map_or(lexer.remainder().len(), |end| end + 2));
    if end.is_some() { FilterResult::Skip } else { FilterResult::Emit(()) }
}

/// The text between the quotes, with Java's escapes applied.
pub fn unquote(quoted: &str) -> String {
    let mut characters = quoted[1..quoted.len() - 1].chars().peekable();
    let mut text = String::new();
    while let Some(character) = characters.next() {
        let escape = if character == '\\' { characters.next() } else { None };
        match escape {
            None => text.push(character),
            Some('n') => text.push('\n'),
            Some('r') => text.push('\r'),
            Some('t') => text.push('\t'),
            Some('b') => text.push('\u{8}'),
            Some('f') => text.push('\u{c}'),
            Some(first @ '0'..='7') => {
                let more = std::iter::from_fn(|| characters.next_if(|c| c.is_digit(8))).take(2);
                let digits = std::iter::once(first).chain(more).filter_map(|c| c.to_digit(8));
                text.extend(char::from_u32(digits.fold(0, |code, digit| code * 8 + digit)));
            }
            Some(same @ ('"' | '\'' | '\\')) => text.push(same),
            Some(other) => text.extend(['\\', other]),
        }
    }
    text
}
