//! Java's `replaceAll`, on an engine with another dialect. What it cannot do as Java does is refused.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use regex_lite::{Captures, Regex};

use super::strings::{MAX_LENGTH, too_long};

/// A pattern with none of these matches only itself.
const METACHARACTERS: [char; 14] =
    ['\\', '.', '+', '*', '?', '(', ')', '|', '[', ']', '{', '}', '^', '$'];
/// How many compiled patterns each thread keeps.
const RECENT_PATTERNS: usize = 16;
/// The letters that mean the same after a backslash in both dialects.
const SHARED_ESCAPES: &str = "AaBbDdfnrSstuWwxz";
/// What ends a line in Java, besides `\r` and `\n`.
const RARE_LINE_ENDS: &str = r"\x85\u2028\u2029";
/// The names of the empty groups that say where `$` and `^` matched. Java's names have no `_`.
const TEXT_END: &str = "_end";
const LINE_START: &str = "_start";

pub fn replace_all(text: &str, pattern: &str, replacement: &str) -> Result<String, String> {
    if pattern.contains(METACHARACTERS) || replacement.contains(['$', '\\']) {
        return compiled(pattern)?.replace_all(text, replacement);
    }
    if text.len() + text.matches(pattern).count() * replacement.len() > MAX_LENGTH {
        return Err(too_long());
    }
    Ok(text.replace(pattern, replacement))
}

struct Pattern {
    written: String,
    regex: Regex,
    /// The engine's numbers for the groups that were written, the whole match first.
    groups: Vec<usize>,
    text_ends: Vec<usize>,
    line_starts: Vec<usize>,
}

/// Compiling a pattern takes far longer than matching it, and a loop uses the same few.
fn compiled(written: &str) -> Result<Rc<Pattern>, String> {
    thread_local!(static RECENT: RefCell<VecDeque<Rc<Pattern>>> = RefCell::default());
    RECENT.with_borrow_mut(|recent| {
        if let Some(known) = recent.iter().find(|it| it.written == written) {
            return Ok(known.clone());
        }
        let pattern =
            Pattern::new(written).map_err(|why| format!("bad regular expression: {why}"))?;
        recent.truncate(RECENT_PATTERNS - 1);
        recent.push_front(pattern.into());
        Ok(recent[0].clone())
    })
}

impl Pattern {
    fn new(written: &str) -> Result<Self, String> {
        let regex = Regex::new(&translate(written)?).map_err(|why| why.to_string())?;
        let (mut groups, mut text_ends, mut line_starts) = (Vec::new(), Vec::new(), Vec::new());
        for (number, name) in regex.capture_names().enumerate() {
            match name {
                Some(name) if name.starts_with(TEXT_END) => text_ends.push(number),
                Some(name) if name.starts_with(LINE_START) => line_starts.push(number),
                _ => groups.push(number),
            }
        }
        Ok(Self { written: written.into(), regex, groups, text_ends, line_starts })
    }

    fn replace_all(&self, text: &str, replacement: &str) -> Result<String, String> {
        let (mut result, mut copied, mut from) = (String::new(), 0, 0);
        while from <= text.len()
            && let Some(found) = self.regex.captures_at(text, from)
            && let Some(whole) = found.get(0)
        {
            let place = |&group: &usize| Some(found.get(group)?.start());
            // The end of line that `$` took in is no part of the match.
            let end = self.text_ends.iter().filter_map(place).min().unwrap_or(whole.end());
            if self.line_starts.iter().filter_map(place).all(|start| start < text.len()) {
                result.push_str(&text[copied..whole.start()]);
                self.expand(replacement, &found, &text[..end], &mut result)?;
                copied = end;
            }
            let next = text[end..].chars().next().map_or(1, char::len_utf8);
            from = if whole.start() == end { end + next } else { end };
        }
        Ok(result + &text[copied..])
    }

    /// Adds the replacement for a match that ends where `text` does.
    fn expand(
        &self,
        mut rest: &str,
        found: &Captures<'_>,
        text: &str,
        result: &mut String,
    ) -> Result<(), String> {
        while let Some(at) = rest.find(['\\', '$']) {
            result.push_str(&rest[..at]);
            let after = &rest[at + 1..];
            rest = if rest[at..].starts_with('$') {
                let (group, rest) = self.group(after).ok_or("a `$` names no group; write `\\$`")?;
                let range = found.get(group).map_or(0..0, |it| it.range());
                result.push_str(&text[range.start.min(text.len())..range.end.min(text.len())]);
                rest
            } else {
                let escaped = after.chars().next().ok_or("the replacement ends in a lone `\\`")?;
                result.push(escaped);
                &after[escaped.len_utf8()..]
            };
            if result.len() > MAX_LENGTH {
                return Err(too_long());
            }
        }
        result.push_str(rest);
        if result.len() > MAX_LENGTH { Err(too_long()) } else { Ok(()) }
    }

    /// The group that `{name}` or a number starts this text with, and what follows. A number has as
    /// many digits as still name a group.
    fn group<'t>(&self, text: &'t str) -> Option<(usize, &'t str)> {
        if let Some(named) = text.strip_prefix('{') {
            let (name, rest) = named.split_once('}')?;
            return Some((self.regex.capture_names().position(|it| it == Some(name))?, rest));
        }
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        let group =
            |length| Some((*self.groups.get(text[..length].parse::<usize>().ok()?)?, length));
        (1..=digits).map_while(group).last().map(|(group, length)| (group, &text[length..]))
    }
}

/// A pattern of Java's in the engine's dialect.
fn translate(pattern: &str) -> Result<String, String> {
    let leading = pattern.strip_prefix("(?").and_then(|rest| rest.split_once(')'));
    let (flags, mut rest) = leading
        .filter(|(flags, _)| flags.chars().all(|it| "ims".contains(it)))
        .unwrap_or(("", pattern));
    let mut result = String::from(if flags.contains('i') { "(?i)" } else { "" });
    // Where the members of the open class start in `result`.
    let mut class = None;
    while let Some(character) = rest.chars().next() {
        let refuse = |length| {
            Err(format!("`{}` is not supported", rest.chars().take(length).collect::<String>()))
        };
        let (mut after, at) = (&rest[character.len_utf8()..], result.len());
        match (character, after.chars().next()) {
            ('\\', Some('b')) if after[1..].starts_with('{') => return refuse(3),
            ('\\', Some(escaped)) => {
                after = &after[escaped.len_utf8()..];
                if SHARED_ESCAPES.contains(escaped) {
                    result.extend(['\\', escaped]);
                } else if escaped.is_ascii_alphanumeric() {
                    return refuse(2);
                } else {
                    result += &regex_lite::escape(&escaped.to_string());
                }
            }
            ('[', _) if class.is_some() => return refuse(2),
            ('[', next) => {
                class = Some(at + 1 + usize::from(next == Some('^')));
                result.push('[');
            }
            _ if let Some(members) = class => {
                class = class.filter(|_| character != ']' || at == members);
                result.push(character);
            }
            ('*' | '+' | '?' | '}', Some('+')) => return refuse(2),
            ('(', Some('?'))
                if ![":", "<", "i)", "i:", "-i)", "-i:"]
                    .iter()
                    .any(|it| after[1..].starts_with(it)) =>
            {
                return refuse(3);
            }
            ('.', _) if flags.contains('s') => result += "(?s:.)",
            ('.', _) => result += &format!(r"[^\r\n{RARE_LINE_ENDS}]"),
            ('^', _) if flags.contains('m') => result += &format!("(?mR:^(?<{LINE_START}{at}>))"),
            ('$', _) if flags.contains('m') => result += "(?mR:$)",
            ('$', _) if !ends_alternative(after) => return Err("`$` must come last".into()),
            ('$', _) => {
                let line_end = format!(r"(?mR:$)(?:\r\n|\r|\n)|[{RARE_LINE_ENDS}]");
                result += &format!(r"(?:\z|(?<{TEXT_END}{at}>)(?:{line_end})\z)");
            }
            _ => result.push(character),
        }
        rest = after;
    }
    Ok(result)
}

fn ends_alternative(rest: &str) -> bool {
    matches!(rest.trim_start_matches(')').chars().next(), None | Some('|'))
}
