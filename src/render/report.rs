//! A run as one HTML page, which fetches nothing and runs no script.

use std::fmt::Write;

use html_escape::encode_text;

use super::Run;
use super::canvas::Canvas;
use super::summary::{self, Block, Section};
use super::terminal::printable_lines;

const STYLE: &str = include_str!("report.css");
/// The characters across a table of covariances.
const TABLE_WIDTH: usize = 96;
const MOST_SOURCE: usize = 40_000;

pub struct Report<'a> {
    pub title: &'a str,
    pub program: &'a str,
    pub source: &'a str,
    /// The options that changed the model.
    pub options: Vec<String>,
    pub diagram: Option<Canvas>,
    /// As HTML.
    pub derivation: String,
    pub run: &'a Run,
    /// Each with its caption.
    pub figures: Vec<(String, Canvas)>,
}

impl Report<'_> {
    pub fn html(&self) -> String {
        let (title, mut page) = (text(self.title), String::new());
        let parts = [("model", "Model"), ("summary", "Summary"), ("figures", "Figures"), ("derivation", "Derivation")];
        let shown = parts.iter().filter(|part| part.0 != "figures" || !self.figures.is_empty());
        let links: String = shown.map(|(id, name)| format!(r##"<a href="#{id}">{name}</a>"##)).collect();
        let [model, summary, figures, derivation] = parts.map(|(id, name)| format!(r#"<h2 id="{id}">{name}</h2>"#));
        _ = writeln!(page, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">");
        _ = writeln!(page, r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#);
        _ = writeln!(
            page,
            "<link rel=\"icon\" href=\"data:,\">\n<title>{title}</title>\n<style>\n{STYLE}</style>\n<main>\n<h1>{title}</h1>"
        );
        _ = writeln!(
            page,
            r#"<p class="aside">{}, by {}</p><nav>{links}</nav>"#,
            text(&summary::heading(self.run)),
            text(self.program)
        );
        for warning in &self.run.warnings {
            _ = writeln!(page, r#"<p class="warning"><strong>Warning:</strong> {}</p>"#, sentence(warning));
        }
        _ = writeln!(page, "{model}\n<pre>{}</pre>", source(self.source));
        if !self.options.is_empty() {
            _ = writeln!(page, "<p>Run with <code>{}</code></p>", text(&self.options.join(" ")));
        }
        page.extend(self.diagram.iter().map(|diagram| format!("<figure>{}</figure>\n", diagram.svg())));
        page += &summary;
        page.extend(summary::sections(self.run, &[], TABLE_WIDTH).iter().map(section));
        page += if self.figures.is_empty() { "" } else { &figures };
        for (caption, figure) in &self.figures {
            _ = writeln!(page, "<figure>{}<figcaption>{}</figcaption></figure>", figure.svg(), text(caption));
        }
        page + &derivation + &self.derivation + "</main>\n</html>\n"
    }
}

fn text(text: &str) -> String {
    encode_text(&printable_lines(text)).into_owned()
}

/// What stands between backticks is code.
fn sentence(sentence: &str) -> String {
    let is_paired = sentence.matches('`').count().is_multiple_of(2);
    let part =
        |(place, part): (usize, &str)| if place % 2 == 1 { format!("<code>{}</code>", text(part)) } else { text(part) };
    if is_paired { sentence.split('`').enumerate().map(part).collect() } else { text(sentence) }
}

/// With its comments set apart. The tables of a large network are cut short.
fn source(source: &str) -> String {
    let shown = &source[..source.floor_char_boundary(MOST_SOURCE)];
    let line = |line: &str| {
        let starts_comment = |&(place, _): &(usize, &str)| line[..place].matches('"').count().is_multiple_of(2);
        match line.match_indices('#').find(starts_comment) {
            Some((place, _)) => {
                format!(r#"{}<span class="aside">{}</span>"#, text(&line[..place]), text(&line[place..]))
            }
            None => text(line),
        }
    };
    Vec::from_iter(shown.lines().map(line).chain((shown.len() < source.len()).then(|| "…".to_owned()))).join("\n")
}

fn section(Section { heading, blocks }: &Section) -> String {
    let block = |block: &Block| match block {
        Block::Prose(paragraphs) => {
            paragraphs.iter().map(|paragraph| format!("<p>{}</p>\n", sentence(paragraph))).collect()
        }
        Block::Lines(lines) => format!("<pre>{}</pre>\n", text(&lines.join("\n"))),
        Block::Table(table) => format!("<div class=\"wide\">{}</div>\n", table.html()),
    };
    format!("<h3>{}</h3>\n{}", text(heading), blocks.iter().map(block).collect::<String>())
}
