//! Source texts, and messages that point into them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// A range of bytes in a source.
pub type Span = Range<usize>;

/// A named text: a program, a project or a deployment file.
#[derive(Debug)]
pub struct Source {
    /// The path, or whatever else the reader knows it by.
    pub name: String,
    /// The contents.
    pub text: String,
    line_starts: Vec<usize>,
}

/// How much of a line a message shows on each side of the mistake.
const EXCERPT_CHARACTERS: usize = 60;
/// Past this many mistakes the file is probably of another kind, and no more are shown.
pub(super) const MAX_ERRORS: usize = 50;

impl Source {
    /// A source, less any byte-order mark.
    pub fn new(name: impl Into<String>, text: &str) -> Arc<Self> {
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let line_end = if text.contains('\n') { '\n' } else { '\r' };
        let breaks = text.match_indices(line_end).map(|(at, _)| at + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        Arc::new(Self { name: name.into(), text, line_starts })
    }

    /// The line, from 1, that holds this byte.
    pub fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    /// An error at `span`.
    pub fn error(self: &Arc<Self>, span: Span, message: impl Into<String>) -> Diagnostic {
        let (source, message) = (self.clone(), message.into());
        Diagnostic { source, span, message, help: None, is_error: true }
    }

    /// A likely mistake at `span`.
    pub fn warning(self: &Arc<Self>, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { is_error: false, ..self.error(span, message) }
    }
}

/// An error or a warning, with its place. It prints with the file, the line and the offending text.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    source: Arc<Source>,
    span: Span,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
    /// Whether it stops the file from being used.
    pub is_error: bool,
}

impl Diagnostic {
    /// Adds advice.
    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Suggests whichever of `known` is most like `written`, if any is close.
    pub(crate) fn suggesting<'a>(
        self,
        written: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let distances = known.into_iter().map(|name| (strsim::osa_distance(written, name), name));
        match distances.min().filter(|(distance, _)| *distance <= written.len().div_ceil(4)) {
            Some((_, name)) => self.with_help(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    /// Says what to write instead, if the mistake starts with what a word processor or a web page
    /// puts in place of plain text.
    pub(crate) fn minding_typography(self) -> Self {
        let rest = self.source.text.get(self.span.start..).unwrap_or_default();
        let help = match rest.chars().next() {
            Some('“' | '”' | '„' | '‘' | '’' | '«' | '»') => "use straight quotes",
            Some('–' | '—' | '−' | '‑') => "use a plain `-`",
            Some(space) if space.is_whitespace() && !space.is_ascii() => "use a plain space",
            _ if rest.starts_with("``") => "remove the Markdown fence",
            _ => return self,
        };
        self.with_help(help)
    }

    /// The line of the mistake, from 1.
    pub fn line(&self) -> usize {
        self.source.line(self.span.start)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (text, line) = (&self.source.text, self.line());
        let start = text.floor_char_boundary(self.span.start);
        let before = &text[self.source.line_starts[line - 1]..start];
        let end = self.source.line_starts.get(line).map_or(text.len(), |&next| next);
        let rest = text[start..end].trim_end_matches(['\r', '\n']);
        let column = before.chars().count();
        // Control characters would move the cursor, or the marker.
        let show = |text: &str| -> String {
            let characters = text.chars().take(EXCERPT_CHARACTERS);
            characters.map(|c| if c.is_control() { ' ' } else { c }).collect()
        };
        let shown_from = before.char_indices().nth_back(EXCERPT_CHARACTERS - 1);
        let before = show(&before[shown_from.map_or(0, |(at, _)| at)..]);
        let marked = show(&rest[..rest.floor_char_boundary(self.span.len())]);
        let severity = if self.is_error { "error" } else { "warning" };
        let margin = " ".repeat(line.to_string().len());
        writeln!(f, "{severity}: {}", self.message)?;
        writeln!(f, "{margin}--> {}:{line}:{}", self.source.name, column + 1)?;
        writeln!(f, "{line} | {before}{}", show(rest))?;
        let indent = " ".repeat(before.chars().count());
        write!(f, "{margin} | {indent}{}", "^".repeat(marked.chars().count().max(1)))?;
        self.help.iter().try_for_each(|help| write!(f, "\n{margin} = help: {help}"))
    }
}

impl std::error::Error for Diagnostic {}

/// Everything that is wrong with an input.
#[derive(Clone, Default)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut all: Vec<_> = self.0.iter().take(MAX_ERRORS).map(Diagnostic::to_string).collect();
        if self.0.len() > MAX_ERRORS {
            all.push(format!("and {} more", self.0.len() - MAX_ERRORS));
        }
        f.write_str(&all.join("\n\n"))
    }
}

// As `Display`, because this is what `main` and `unwrap` print.
impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Diagnostics {}
