//! Source texts, and messages that point into them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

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

/// How much of a line is shown on each side of the mistake, so that a huge line renders quickly.
const EXCERPT_BYTES: usize = 60;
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
    pub(crate) fn with_typography_help(self) -> Self {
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
        let (Source { name, text, line_starts }, line) = (&*self.source, self.line());
        let (first, start) = (line_starts[line - 1], text.floor_char_boundary(self.span.start));
        let last = line_starts.get(line).map_or(text.len(), |&next| next);
        let from = text.ceil_char_boundary(start.saturating_sub(EXCERPT_BYTES).max(first));
        let to = text.floor_char_boundary(last.min(start + EXCERPT_BYTES));
        let excerpt = text[from..to].trim_end_matches(['\r', '\n']);
        let offset = |byte: usize| excerpt.floor_char_boundary(byte.max(start) - from);
        let marker = AnnotationKind::Primary.span(offset(start)..offset(self.span.end));
        let report = if self.is_error { Level::ERROR } else { Level::WARNING }
            .primary_title(&self.message)
            .element(Snippet::source(excerpt).path(name).line_start(line).annotation(marker))
            .elements(self.help.iter().map(|help| Level::HELP.message(help)));
        // The library counts the column from the start of the excerpt, not of the line.
        let [counted, actual] = [&excerpt[..offset(start)], &text[first..start]]
            .map(|before| format!(":{line}:{}\n", before.chars().count() + 1));
        let report = Renderer::plain().render(&[report]).replacen(&counted, &actual, 1);
        // It also lets some control characters through, which could drive a terminal.
        f.write_str(&report.replace(|c: char| c.is_control() && c != '\n', " "))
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

#[cfg(test)]
#[test]
fn a_long_line_is_cut_and_made_harmless_but_keeps_its_column() {
    for line_end in ["\n", "\r\n", "\r"] {
        let text = format!("a.{line_end}{}\u{1b}\u{9b}oops{line_end}b.", "é".repeat(100_000));
        let at = text.find("oops").unwrap();
        let shown = Source::new("f", &text).error(at..text.len(), "no").with_help("so").to_string();
        assert!(shown.contains(" --> f:2:100003\n") && shown.ends_with("= help: so"), "{shown}");
        assert!(shown.len() < 300 && !shown.contains(['\u{1b}', '\u{9b}', '\r']), "{shown}");
    }
}
