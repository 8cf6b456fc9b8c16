//! The formats of `.printf`: Java's, for the conversions that make sense for terms.

use super::{number, wrong};
use crate::term::Term;

/// The greatest width or precision, so that a format cannot ask for gigabytes.
const MAX_WIDTH: usize = 1_000;

pub fn format(template: &str, arguments: &[Term]) -> Result<String, String> {
    let (mut text, mut rest, mut arguments) = (String::new(), template, arguments.iter());
    while let Some((plain, tail)) = rest.split_once('%') {
        text.push_str(plain);
        let mut letters = tail.char_indices().filter(|(_, c)| c.is_ascii_alphabetic() || *c == '%');
        let (end, conversion) = letters.next().ok_or("the format ends in the middle of a `%`")?;
        match conversion {
            '%' => text.push('%'),
            'n' => text.push('\n'),
            _ => {
                let argument = arguments.next().ok_or("the format has more `%` than arguments")?;
                text.push_str(&convert(&tail[..end], conversion, argument)?);
            }
        }
        rest = &tail[end + 1..];
    }
    Ok(text + rest)
}

fn convert(options: &str, conversion: char, argument: &Term) -> Result<String, String> {
    let unknown = || format!("`%{options}{conversion}` is not a format");
    let sizes = options.trim_start_matches(['-', '0', '+', ' ', ',']);
    let flags = &options[..options.len() - sizes.len()];
    let size = |digits: &str| match digits.parse() {
        _ if digits.is_empty() => Ok(None),
        Ok(size @ ..=MAX_WIDTH) => Ok(Some(size)),
        _ => Err(unknown()),
    };
    let (width, precision) = sizes.split_once('.').unwrap_or((sizes, ""));
    let (width, precision) = (size(width)?.unwrap_or(0), size(precision)?);
    let (sign, body) = match conversion {
        's' => ("", argument.text().chars().take(precision.unwrap_or(usize::MAX)).collect()),
        'd' | 'f' | 'e' => {
            let value = number(argument)?;
            if conversion == 'd' && value.fract() != 0.0 {
                return wrong("a whole number for `%d`", argument);
            }
            let decimals = if conversion == 'd' { 0 } else { precision.unwrap_or(6) };
            let digits = if conversion == 'e' {
                scientific(value.abs(), decimals)
            } else {
                fixed(value.abs(), decimals)
            };
            let plus = ["+", " "].into_iter().find(|flag| flags.contains(flag)).unwrap_or("");
            (
                if value < 0.0 { "-" } else { plus },
                if flags.contains(',') { grouped(&digits) } else { digits },
            )
        }
        _ => return Err(unknown()),
    };
    let room = width.saturating_sub(sign.len() + body.chars().count());
    Ok(match (flags.contains('-'), flags.contains('0')) {
        (true, _) => format!("{sign}{body}{}", " ".repeat(room)),
        (_, true) => format!("{sign}{}{body}", "0".repeat(room)),
        _ => format!("{}{sign}{body}", " ".repeat(room)),
    })
}

/// Java rounds a half up, where Rust rounds it to even.
fn fixed(value: f64, decimals: usize) -> String {
    let shortest = value.to_string();
    let is_half = shortest
        .split_once('.')
        .is_some_and(|(_, tail)| tail.len() == decimals + 1 && tail.ends_with('5'));
    format!("{:.decimals$}", if is_half { value.next_up() } else { value })
}

fn scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$e}");
    let parts =
        text.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)));
    parts.map_or(text.clone(), |(digits, power)| format!("{digits}e{power:+03}"))
}

fn grouped(digits: &str) -> String {
    let mut text = digits.to_owned();
    let whole = digits.find(|c: char| !c.is_ascii_digit()).unwrap_or(digits.len());
    (1..whole).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
    text
}
