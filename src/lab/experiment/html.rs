//! The pieces of a self-contained report. All text that goes in is escaped.

use html_escape::{encode_double_quoted_attribute, encode_text as escape};

const STYLE: &str = "body { font: 16px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430 }
svg { width: 100%; height: auto }
table { border-collapse: collapse; margin: 1rem 0; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #d5dae1; text-align: right; white-space: pre-line }
div { overflow-x: auto }
th:first-child, td:first-child { text-align: left }";

pub struct Page(String);

impl Page {
    pub fn new(title: &str) -> Self {
        let title = escape(title);
        let head = "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width\">";
        Self(format!(
            "{head}\n<title>{title}</title>\n<style>\n{STYLE}\n</style>\n<h1>{title}</h1>\n"
        ))
    }

    pub fn heading(&mut self, text: &str) {
        self.0 += &element("h2", text);
    }

    pub fn subheading(&mut self, text: &str) {
        self.0 += &element("h3", text);
    }

    /// Links to files beside the page, each given as its text and its file name.
    pub fn links<'a>(&mut self, links: impl Iterator<Item = (&'a str, String)>) {
        let link = |(text, file): (&str, String)| {
            format!("<a href=\"./{}\">{}</a>", encode_double_quoted_attribute(&file), escape(text))
        };
        self.0 += &format!("<p>{}</p>\n", links.map(link).collect::<Vec<_>>().join(" · "));
    }

    pub fn paragraph(&mut self, text: &str) {
        self.0 += &element("p", text);
    }

    pub fn table(
        &mut self,
        header: impl IntoIterator<Item: AsRef<str>>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) {
        let header: String = header.into_iter().map(|cell| element("th", cell.as_ref())).collect();
        self.0 += &format!("<div><table>\n<tr>{header}</tr>\n");
        for row in rows {
            self.0 += &format!(
                "<tr>{}</tr>\n",
                row.iter().map(|cell| element("td", cell)).collect::<String>()
            );
        }
        self.0 += "</table></div>\n";
    }

    /// A plot that this program has drawn.
    pub fn figure(&mut self, svg: &str) {
        self.0 += svg;
    }

    pub fn finish(self) -> String {
        self.0 + "</html>\n"
    }
}

fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", escape(text))
}
