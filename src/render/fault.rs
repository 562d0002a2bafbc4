//! Faults as diagnostics that show the place in the model's text.

use std::ops::Range;

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource, Report, ThemeCharacters,
    ThemeStyles,
};

use super::terminal::{Terminal, printable, printable_lines};
use crate::fault::Fault;

/// A snippet with a line of more bytes than this would flood the terminal, so its place is given in words.
const LONGEST_LINE: usize = 600;

/// Draws each fault, with the lines that it points at in `text`, the model in the file called `name`.
pub fn faults(faults: &[Fault], name: &str, text: &str, terminal: Terminal) -> String {
    let styles = if terminal.colour { ThemeStyles::ansi() } else { ThemeStyles::none() };
    let theme = GraphicalTheme { characters: ThemeCharacters::unicode(), styles };
    // miette would break a line at a hyphen or a slash, so messages reach it already wrapped.
    let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
    let name = printable(name);
    let shown = as_shown(text);

    let mut out = String::new();
    for fault in faults {
        let mut lines = terminal.wrap(&fault.message, 4);
        let mut labels = Vec::new();
        for (span, label) in &fault.labels {
            let [start, end] = [span.start, span.end].map(|at| as_shown(&text[..text.floor_char_boundary(at)]).len());
            let label = printable(label);
            if fits(&shown, start..end) {
                labels.push(LabeledSpan::new_with_span((!label.is_empty()).then_some(label), start..end));
            } else {
                let (line, column) = position(&shown, start);
                lines.push(format!("at {name}:{line}:{column}: {label}"));
            }
        }
        let mut diagnostic = MietteDiagnostic::new(lines.join("\n")).with_labels(labels);
        diagnostic.help = fault.help.as_ref().map(|help| terminal.wrap(help, 8).join("\n"));
        let report = Report::new(diagnostic).with_source_code(NamedSource::new(&name, shown.clone()));
        if !out.is_empty() {
            out.push('\n');
        }
        // Drawing fails only on a span outside the text, and by then the message is written.
        let _ = handler.render_report(&mut out, report.as_ref());
    }
    if faults.len() > 1 {
        out += &format!("\n{} errors\n", faults.len());
    }
    out
}

pub fn warning(message: &str, terminal: Terminal) -> String {
    let heading = if terminal.colour { "\x1b[33mwarning:\x1b[0m" } else { "warning:" };
    format!("{heading} {}\n", terminal.wrap(message, 9).join("\n         "))
}

/// The text as an editor shows it, whatever its line ends.
fn as_shown(text: &str) -> String {
    printable_lines(&text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Whether the lines of a span, and the line on each side, are short enough to draw.
fn fits(text: &str, span: Range<usize>) -> bool {
    let (first, last) = (position(text, span.start).0, position(text, span.end).0);
    text.lines().take(last + 1).skip(first.saturating_sub(2)).all(|line| line.len() <= LONGEST_LINE)
}

/// The line and the column of an offset, both from 1.
fn position(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..offset];
    (before.matches('\n').count() + 1, before.chars().rev().take_while(|&c| c != '\n').count() + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fault::Span;

    fn drawn(text: &str, word: &str) -> String {
        let start = text.find(word).unwrap();
        let span = Span { start, end: start + word.len() };
        let fault = Fault::new("nothing is called `slpoe`").at(span, "used here").help("did you mean `slope`?");
        faults(&[fault], "line.bn", text, Terminal::default())
    }

    #[test]
    fn a_fault_shows_its_line() {
        insta::assert_snapshot!(drawn("plate n\ndata x[n]\nlet y[n] = slpoe * x[n]\n", "slpoe"), @r"
          × nothing is called `slpoe`
           ╭─[line.bn:3:12]
         2 │ data x[n]
         3 │ let y[n] = slpoe * x[n]
           ·            ──┬──
           ·              ╰── used here
           ╰────
          help: did you mean `slope`?
        ");
    }

    #[test]
    fn every_kind_of_line_end_gives_the_same_picture() {
        let text = "plate n\n\ndata x[n]\nlet y[n] = slpoe * x[n]\n";
        for end in ["\r", "\r\n"] {
            assert_eq!(drawn(&text.replace('\n', end), "slpoe"), drawn(text, "slpoe"));
        }
    }

    #[test]
    fn a_control_character_is_shown_and_not_sent() {
        let out = drawn("# \x1b[2J\nlet y = slpoe", "slpoe");
        assert!(out.contains("# ␛[2J") && out.contains("line.bn:2:9") && !out.contains('\x1b'), "{out}");
    }

    #[test]
    fn a_very_long_line_is_named_and_not_drawn() {
        let out = drawn(&format!("plate n\nlet y = {}slpoe", "1 + ".repeat(20_000)), "slpoe");
        assert!(out.contains("at line.bn:2:80009: used here") && out.len() < 200, "{out}");
    }
}
