//! Jason's `.mas2j` files, which say what agents a system starts with.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::diagnostic::{Diagnostic, Diagnostics, Source, Span};
use super::lexer::{Token, unquote};
use super::parse_quoted;
use super::parser::{Parsed, Parser};
use crate::term::Term;

/// How many agents one system may have. So many idle ones take some gigabytes.
pub const MAX_AGENTS: usize = 1_000_000;

const SECTIONS: &[&str] = &[
    "infrastructure",
    "environment",
    "executionControl",
    "agents",
    "directives",
    "classpath",
    "aslSourcePath",
];

/// The words that bring in a Java class: what the class is, and what to use in its place.
const JAVA: &[(&str, &str, &str)] = &[
    ("environment", "environment", "write it in Rust, and add it with `Builder::environment`"),
    ("executionControl", "execution control", "`--seed` runs all agents in a repeatable order"),
    ("directives", "directive", "write out the plans that it makes"),
    ("agentArchClass", "agent architecture", "give the agent its actions and percepts from Rust"),
    (
        "agentClass",
        "agent class",
        "mark plans `[learn]` or `[retry]` to change how they are chosen",
    ),
    ("beliefBaseClass", "belief base", "beliefs are always indexed, and a deployment stores them"),
];

/// Options that tune Jason's logging and scheduling, and change nothing that a program means.
const IGNORED_OPTIONS: &[&str] = &[
    "verbose",
    "mindinspector",
    "nrcbp",
    "cycles",
    "cycles_sense",
    "cycles_deliberate",
    "cycles_act",
    "qcache",
];

/// A project file, as it was written.
#[derive(Debug, Default)]
pub struct ProjectFile {
    pub agents: Vec<AgentEntry>,
    /// More folders to look for programs in, from the project's own.
    pub source_paths: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

/// One line of the `agents` section.
#[derive(Debug, Default)]
pub struct AgentEntry {
    pub name: String,
    pub span: Span,
    pub file: String,
    pub count: usize,
    pub beliefs: Vec<Term>,
    pub goals: Vec<Term>,
}

impl ProjectFile {
    pub fn parse(source: &Arc<Source>) -> Result<Self, Diagnostics> {
        let (parser, project) = (Parser::new(source, false), ProjectFile::default());
        let mut reader =
            Reader { source, parser, project, names: HashSet::new(), errors: Vec::new() };
        if let Err(error) = reader.system() {
            reader.errors.push(*error);
        }
        if reader.errors.is_empty() { Ok(reader.project) } else { Err(Diagnostics(reader.errors)) }
    }
}

struct Reader<'a> {
    source: &'a Arc<Source>,
    parser: Parser<'a>,
    project: ProjectFile,
    /// The full names of all agents so far.
    names: HashSet<String>,
    /// The errors that did not stop the parsing.
    errors: Vec<Diagnostic>,
}

impl Reader<'_> {
    fn system(&mut self) -> Parsed<()> {
        if self.parser.text() != "MAS" {
            return Err(self.parser.expected("`MAS`"));
        }
        self.parser.advance();
        let name = self.word("the project's name")?;
        self.parser.expect("{")?;
        while !self.parser.eat("}") {
            self.section()?;
        }
        if self.parser.token() != Token::End {
            return Err(self.parser.expected("the end"));
        }
        if self.project.agents.is_empty() && self.errors.is_empty() {
            self.refuse(name, "the project has no agents", "list them after `agents:`");
        }
        Ok(())
    }

    fn section(&mut self) -> Parsed<()> {
        let (name, span) = (self.parser.text(), self.parser.span());
        if !SECTIONS.contains(&name) {
            let error = self.parser.expected("a section, such as `agents:`, or `}`");
            return Err(error.suggesting(name, SECTIONS.iter().copied()).into());
        }
        self.parser.advance();
        self.parser.expect(":")?;
        if name == "infrastructure" {
            self.infrastructure()?;
        }
        while !self.at_section_end() {
            match name {
                "agents" => self.agent()?,
                "aslSourcePath" | "classpath" => {
                    let path = self.value("a path in quotes")?;
                    self.project.source_paths.extend((name == "aslSourcePath").then_some(path));
                    self.parser.eat(";");
                }
                "infrastructure" if self.parser.eat(";") => {}
                "infrastructure" => {
                    return Err(self.parser.expected("a section, such as `agents:`"));
                }
                _ => {
                    if name == "directives" {
                        self.parser.advance();
                        self.parser.expect("=")?;
                    }
                    self.java_class(name, span.clone())?;
                    self.host()?;
                    self.parser.eat(";");
                }
            }
        }
        Ok(())
    }

    fn at_section_end(&self) -> bool {
        self.parser.at("}") || self.parser.token() == Token::End || self.parser.text_ahead(1) == ":"
    }

    fn infrastructure(&mut self) -> Parsed<()> {
        let span = self.class()?;
        let name = &self.source.text[span.clone()];
        if !matches!(name, "Local" | "Centralised") {
            let message = format!("the infrastructure `{name}` is not supported");
            self.refuse(span, &message, "use `Local`; a deployment can span nodes over NATS");
        }
        Ok(())
    }

    fn agent(&mut self) -> Parsed<()> {
        if self.parser.token() != Token::Name {
            return Err(self.parser.expected("an agent's name, in lower case"));
        }
        let (span, name) = (self.parser.span(), self.parser.advance().to_owned());
        let file = format!("{name}.asl");
        let mut agent = AgentEntry { name, span, file, count: 1, ..AgentEntry::default() };
        let start = self.parser.span();
        while !self.parser.eat(";") {
            match self.parser.text() {
                "[" => self.options(&mut agent)?,
                "#" => agent.count = self.count()?,
                "at" => self.host()?,
                word @ ("agentArchClass" | "agentClass" | "beliefBaseClass") => {
                    let span = self.parser.span();
                    self.parser.advance();
                    self.java_class(word, span)?;
                }
                _ if self.parser.span() == start => agent.file = self.value("a file or `;`")?,
                _ => return Err(self.parser.expected("`;`")),
            }
        }
        if Path::new(&agent.file).extension().is_none() {
            agent.file += ".asl";
        }
        self.admit(agent);
        Ok(())
    }

    fn admit(&mut self, agent: AgentEntry) {
        if self.names.len().saturating_add(agent.count) > MAX_AGENTS {
            let help = format!("a system may have {MAX_AGENTS}");
            return self.refuse(agent.span, "these are too many agents", &help);
        }
        for number in 1..=agent.count {
            let suffix = if agent.count == 1 { String::new() } else { number.to_string() };
            if let Some(name) = self.names.replace(format!("{}{suffix}", agent.name)) {
                let message = format!("there is already an agent called `{name}`");
                return self.refuse(agent.span, &message, "`name #2` makes `name1` and `name2`");
            }
        }
        self.project.agents.push(agent);
    }

    fn count(&mut self) -> Parsed<usize> {
        self.parser.advance();
        let count = self.parser.text().parse().map_err(|_| self.parser.expected("a count"))?;
        self.parser.advance();
        Ok(count)
    }

    /// Passes over `at "host"`, which Jason's local infrastructure ignores too.
    fn host(&mut self) -> Parsed<()> {
        if self.parser.text() == "at" {
            self.parser.advance();
            self.value("a host")?;
        }
        Ok(())
    }

    fn options(&mut self, agent: &mut AgentEntry) -> Parsed<()> {
        self.parser.advance();
        while !self.parser.eat("]") {
            let name = self.word("an option, such as `beliefs`")?;
            self.parser.expect("=")?;
            let (span, value) = (self.parser.span(), self.value("a value")?);
            match (&self.source.text[name.clone()], value.as_str()) {
                ("beliefs", _) => agent.beliefs.extend(self.literals(span, &value)?),
                ("goals", _) => agent.goals.extend(self.literals(span, &value)?),
                ("events", "discard") | ("intBels", "sameFocus") | ("synchronised", "false") => {}
                (option @ ("events" | "intBels" | "synchronised"), _) => {
                    let message = format!("`{option}={value}` is not supported");
                    let help = "use a `-!g` plan to try again, and `++b` for a new intention";
                    self.refuse(name, &message, help);
                }
                (option, _) if IGNORED_OPTIONS.contains(&option) => {}
                (option, _) => {
                    let warning = self.source.warning(name, format!("`{option}` has no effect"));
                    self.project.warnings.push(warning.suggesting(option, ["beliefs", "goals"]));
                }
            }
            self.parser.eat(",");
        }
        Ok(())
    }

    fn literals(&self, span: Span, text: &str) -> Parsed<Vec<Term>> {
        let refuse = |why: String| Box::new(self.source.error(span.clone(), why));
        let list = parse_quoted(&format!("[{text}]"), false).map_err(|it| refuse(it.message))?;
        match list.items().find(|item| super::Predicate::of(item).is_none()) {
            Some(other) => Err(refuse(format!("`{}` is not a literal", other.brief()))),
            None => Ok(list.items().cloned().collect()),
        }
    }

    fn java_class(&mut self, keyword: &str, at: Span) -> Parsed<()> {
        let span = self.class()?;
        let class = &self.source.text[span.clone()];
        for (_, role, help) in JAVA.iter().filter(|(word, ..)| *word == keyword) {
            let message = format!("the {role} `{class}` is a Java class, which is not supported");
            self.refuse(at.start..span.end, &message, help);
        }
        Ok(())
    }

    /// A name, with any arguments in parentheses passed over.
    fn class(&mut self) -> Parsed<Span> {
        let (name, mut open) = (self.word("a name")?, 0);
        while open > 0 || self.parser.at("(") {
            if self.parser.token() == Token::End {
                return Err(self.parser.expected("`)`"));
            }
            open += i32::from(self.parser.at("(")) - i32::from(self.parser.at(")"));
            self.parser.advance();
        }
        Ok(name)
    }

    /// A string, or a word that needs no quotes.
    fn value(&mut self, wanted: &str) -> Parsed<String> {
        if self.parser.token() == Token::String {
            return Ok(unquote(self.parser.advance()));
        }
        self.word(wanted).map(|span| self.source.text[span].to_owned())
    }

    /// Tokens with no space between them, such as those of `../agents/bob.asl`.
    fn word(&mut self, wanted: &str) -> Parsed<Span> {
        let mut word = self.parser.span().start..self.parser.span().start;
        while self.parser.span().start == word.end
            && !self.parser.text().starts_with(['{', '}', '[', ']', '(', '#', ';', ',', '=', '"'])
            && self.parser.token() != Token::End
        {
            word.end = self.parser.span().end;
            self.parser.advance();
        }
        if word.is_empty() { Err(self.parser.expected(wanted)) } else { Ok(word) }
    }

    fn refuse(&mut self, span: Span, message: &str, help: &str) {
        self.errors.push(self.source.error(span, message).with_help(help));
    }
}
