//! The reference page, made from the declarations of the actions and the functions.

use super::{MANY, SUBJECTS};
use crate::language::arithmetic::FUNCTIONS;

const INTRODUCTION: &str = "# Internal actions and functions

`conatus actions` prints this page. Arguments past the least number may be left out. An action that says \"each\" gives
one solution after another. One marked † must be a statement of its own, and not part of a context or a rule.
";

/// The reference page of the internal actions and the functions, in Markdown.
pub fn reference() -> String {
    let mut page = String::from(INTRODUCTION);
    for (subject, actions) in SUBJECTS {
        let rows = actions.iter().filter_map(|action| {
            let (arguments, help) = action.help.split_once(") ")?;
            let arguments = if arguments == "(" { String::new() } else { format!("{arguments})") };
            let mark = if action.kind == super::Kind::Statement { " †" } else { "" };
            Some(format!(
                "| `{}{arguments}`{mark} | {} | {help} |\n",
                action.name,
                count(&action.arity)
            ))
        });
        let rows: String = rows.collect();
        if !rows.is_empty() {
            page += &format!("\n## {subject}\n\n| action | arguments | |\n|---|---|---|\n{rows}");
        }
    }
    page += "\n## Functions\n\n| function | arguments | |\n|---|---|---|\n";
    for function in FUNCTIONS {
        page +=
            &format!("| `{}` | {} | {} |\n", function.name, count(&function.arity), function.help);
    }
    page
}

fn count(arity: &std::ops::RangeInclusive<usize>) -> String {
    match arity.clone().into_inner() {
        (least, MANY) => format!("{least} or more"),
        (least, most) if least == most => least.to_string(),
        (least, most) => format!("{least} to {most}"),
    }
}
