//! Headings, sentences and formulas laid out on a page: aligned and folded as text, or in `align*` as LaTeX.

use std::collections::BTreeMap;

use unicode_width::UnicodeWidthStr;

use super::Notation;
use super::expr::{Domain, Expr, Glyph, Level, glyph, phrase};
use super::names::latex_words;
use super::print::{Printer, signed};

const WIDTH: usize = 100;
/// Notes start here, or further right if a formula needs the room.
const NOTE_COLUMN: usize = 48;
/// A left side up to this wide is padded to match its neighbours.
const SHORT_LEFT: usize = 9;
/// A left side wider than this gets a line to itself.
const LONG_LEFT: usize = 30;
/// A condition up to this wide stays under its ∑, and a wider one goes in a note.
const SHORT_CONDITION: usize = 14;
/// About as many characters of a formula as fit across a printed page.
const LATEX_WIDTH: usize = 72;
/// A left side wider than this stands right of the alignment in LaTeX, or it would push every other row off the page.
const LATEX_LEFT: usize = 14;
/// Where a formula may be broken.
const JOINTS: &[&str] = &[" + ", " − ", ", ", ") (", " then ", " else "];

#[derive(Clone, Debug)]
pub struct Formula {
    /// Absent where the formula continues the one above.
    pub left: Option<Expr>,
    pub relation: Glyph,
    pub right: Expr,
    pub note: Option<Expr>,
}

#[derive(Default)]
pub struct Page {
    paragraphs: Vec<Paragraph>,
}

/// A depth is a number of indents.
enum Paragraph {
    Heading(&'static str),
    Gap,
    Prose(usize, Expr),
    Display(Vec<(usize, Formula)>),
}

impl Formula {
    pub fn new(left: Expr, relation: Glyph, right: Expr) -> Self {
        Self { left: Some(left), relation, right, note: None }
    }

    pub fn equation(left: Expr, right: Expr) -> Self {
        Self::new(left, Glyph::EQUALS, right)
    }

    pub fn continued(relation: Glyph, right: Expr) -> Self {
        Self { left: None, relation, right, note: None }
    }

    pub fn noting(self, note: Expr) -> Self {
        Self { note: Some(note), ..self }
    }

    /// On one line, however long.
    pub fn print(&self, notation: Notation) -> String {
        let left = self.left.iter().flat_map(|left| [left.clone(), Expr::Glyph(glyph(" ", " "))]);
        let right = [Expr::Glyph(self.relation), Expr::Glyph(glyph(" ", " ")), self.right.clone()];
        let note = self.note.iter().flat_map(|note| [Expr::Glyph(glyph("   ", r" \qquad ")), note.clone()]);
        Expr::Phrase(left.chain(right).chain(note).collect()).print(notation)
    }

    /// Every formula within this one.
    pub fn parts(&self) -> impl Iterator<Item = &Expr> {
        self.left.iter().chain([&self.right]).chain(&self.note).flat_map(Expr::descendants)
    }

    /// The domains with a long condition, each once.
    fn conditions(&self) -> Vec<&Domain> {
        let mut found = Vec::new();
        for part in self.right.descendants() {
            if let Expr::Over(_, domain, _) = part
                && let Some(condition) = &domain.condition
                && condition.print(Notation::Text).width() > SHORT_CONDITION
                && !found.contains(&&**domain)
            {
                found.push(domain);
            }
        }
        found
    }

    /// A sum goes on several lines if it is wider than `room`, or if its terms need a note each.
    fn broken(&self, room: usize) -> Vec<Formula> {
        let Expr::Sum(terms) = &self.right else { return vec![self.clone()] };
        let mut lines = vec![Self { right: terms[0].clone(), note: None, ..self.clone() }];
        let margin = self.left.as_ref().map_or(0, |left| left.print(Notation::Text).width()) + 3;
        for term in &terms[1..] {
            let Some(last) = lines.last_mut() else { break };
            let longer = Self { right: last.right.clone() + term.clone(), ..last.clone() };
            let conditions = longer.conditions();
            let printer = Printer { notation: Notation::Text, noted: conditions.first().copied() };
            if conditions.len() <= 1 && margin + printer.print(&longer.right).width() <= room {
                *last = longer;
            } else {
                lines.push(Self::continued(Glyph::PLUS, term.clone()));
            }
        }
        if let Some(last) = lines.last_mut() {
            last.note.clone_from(&self.note);
        }
        lines
    }

    /// The relation and the right side. A line that adds a negative term starts with its minus.
    fn tail(&self, printer: &Printer) -> String {
        let mut terms = self.right.clone().terms();
        let (relation, right) = match terms.first().map(signed) {
            Some((Glyph::MINUS, first)) if self.relation == Glyph::PLUS => {
                let first = printer.tight(first, Level::Open);
                terms[0] = Expr::Glyph(glyph("", ""));
                (Glyph::MINUS, first + &printer.print(&Expr::Sum(terms)))
            }
            _ => (self.relation, printer.print(&self.right)),
        };
        format!("{} {right}", printer.sign(relation))
    }
}

impl Page {
    pub fn heading(&mut self, title: &'static str) {
        self.gap();
        self.paragraphs.push(Paragraph::Heading(title));
    }

    pub fn gap(&mut self) {
        if !matches!(self.paragraphs.last(), None | Some(Paragraph::Gap | Paragraph::Heading(_))) {
            self.paragraphs.push(Paragraph::Gap);
        }
    }

    pub fn prose(&mut self, depth: usize, sentence: Expr) {
        self.paragraphs.push(Paragraph::Prose(depth, sentence));
    }

    pub fn formulas(&mut self, depth: usize, formulas: impl IntoIterator<Item = Formula>) {
        for formula in formulas {
            match self.paragraphs.last_mut() {
                Some(Paragraph::Display(lines)) => lines.push((depth, formula)),
                _ => self.paragraphs.push(Paragraph::Display(vec![(depth, formula)])),
            }
        }
    }

    /// Every formula within the displays so far.
    pub fn parts(&self) -> impl Iterator<Item = &Expr> {
        let displays = self.paragraphs.iter().flat_map(|paragraph| match paragraph {
            Paragraph::Display(lines) => &lines[..],
            _ => &[],
        });
        displays.flat_map(|(_, formula)| formula.parts())
    }

    pub fn html(&self) -> String {
        let paragraph = |paragraph: &Paragraph| match paragraph {
            Paragraph::Heading(title) => format!("<h3>{title}</h3>\n"),
            Paragraph::Gap => "<div class=\"step\"></div>\n".to_owned(),
            Paragraph::Prose(_, sentence) => format!("<p>{}</p>\n", super::mathml::prose(sentence)),
            Paragraph::Display(formulas) => {
                let rows: String = formulas.iter().map(|(_, formula)| formula.html() + "\n").collect();
                format!("<div class=\"wide\"><table class=\"formulas\">\n{rows}</table></div>\n")
            }
        };
        self.paragraphs.iter().map(paragraph).collect()
    }

    pub fn print(&self, notation: Notation) -> String {
        let lines = self.paragraphs.iter().flat_map(|paragraph| match notation {
            Notation::Text => paragraph.text(),
            Notation::Latex => paragraph.latex(),
        });
        lines.map(|line| line + "\n").collect()
    }
}

impl Paragraph {
    fn text(&self) -> Vec<String> {
        match self {
            Self::Heading(title) => vec![title.to_string()],
            Self::Gap => vec![String::new()],
            Self::Prose(depth, sentence) => fold(indent(*depth) + &sentence.print(Notation::Text), 2 * depth, &[" "]),
            Self::Display(formulas) => with_notes(text_lines(formulas)),
        }
    }

    fn latex(&self) -> Vec<String> {
        match self {
            Self::Heading(title) => vec![format!(r"\medskip\noindent\textbf{{{title}}}\par")],
            Self::Gap => vec![String::new()],
            Self::Prose(_, sentence) => vec![format!(r"\noindent {}\par", latex_prose(sentence))],
            Self::Display(formulas) => {
                let rows: Vec<String> = formulas.iter().flat_map(|(_, formula)| latex_rows(formula)).collect();
                vec![r"\begin{align*}".into(), rows.join(" \\\\\n"), r"\end{align*}".into()]
            }
        }
    }
}

/// Exactly one line a row, with the second entries in a column.
pub fn table(rows: Vec<[String; 2]>) -> Vec<String> {
    let column = rows.iter().map(|[text, _]| text.width()).filter(|&width| width < WIDTH * 3 / 5).max().unwrap_or(0);
    rows.into_iter().map(|[text, note]| format!("{}   {note}", pad(text, column))).collect()
}

/// Each line of a display, with its note.
fn text_lines(formulas: &[(usize, Formula)]) -> Vec<(String, Option<String>)> {
    let left_of = |formula: &Formula| formula.left.as_ref().map(|left| left.print(Notation::Text));
    let is_definition =
        |formula: &Formula| formula.relation == Glyph::EQUALS && !matches!(formula.left, Some(Expr::Call(..)));
    let short_width = |depth: usize| {
        let peers = formulas.iter().filter(|(other, formula)| *other == depth && is_definition(formula));
        peers
            .filter_map(|(_, formula)| left_of(formula))
            .map(|left| left.width())
            .filter(|&width| width <= SHORT_LEFT)
            .max()
    };
    let (mut lines, mut margin, mut short_widths) = (Vec::new(), 0, BTreeMap::new());
    for (depth, formula) in formulas {
        let (mut formula, mut left) = (formula.clone(), left_of(formula));
        let longest = if formula.relation == Glyph::EQUALS { LONG_LEFT } else { WIDTH * 3 / 4 };
        if let Some(long) = left.take_if(|left| left.width() > longest) {
            lines.extend(fold(indent(*depth) + &long, 2 * depth + 4, &[", "]).into_iter().map(|text| (text, None)));
            (formula.left, margin) = (None, 2 * depth + 2);
        } else if let Some(left) = &left {
            let short = *short_widths.entry(*depth).or_insert_with(|| short_width(*depth));
            margin = 2 * depth + left.width().max(short.filter(|_| is_definition(&formula)).unwrap_or(0)) + 1;
        }
        for line in formula.broken(WIDTH.saturating_sub(margin + 2) + left.map_or(0, |left| left.width()) + 3) {
            let noted = Some(line.conditions()).filter(|domains| domains.len() == 1).map(|domains| domains[0]);
            let start = indent(*depth) + &left_of(&line).unwrap_or_default();
            let tail = line.tail(&Printer { notation: Notation::Text, noted });
            let hang = if line.relation == Glyph::PLUS { margin + 2 } else { margin };
            lines.extend(fold(pad(start, hang) + &tail, hang + 4, JOINTS).into_iter().map(|text| (text, None)));

            let domain = noted.and_then(|domain| Some([Expr::list(domain.indices.clone()), domain.condition.clone()?]));
            let notes: Vec<Expr> =
                domain.map(|parts| phrase("over {} where {}", parts)).into_iter().chain(line.note.clone()).collect();
            if let Some(last) = lines.last_mut().filter(|_| !notes.is_empty()) {
                last.1 = Some(Expr::list(notes).print(Notation::Text));
            }
        }
    }
    lines
}

/// Notes share a column where they can. One that does not fit beside its formula goes below it.
fn with_notes(lines: Vec<(String, Option<String>)>) -> Vec<String> {
    let fits = |column: usize, note: &str| column + note.width() <= WIDTH;
    let noted = || lines.iter().filter_map(|(text, note)| Some((text.width() + 3, note.as_deref()?)));
    let beside = || noted().filter(|&(start, note)| fits(start, note));
    let wanted = beside().map(|(start, _)| start).fold(NOTE_COLUMN, usize::max);
    let column = beside().map(|(_, note)| WIDTH - note.width()).fold(wanted, usize::min);
    let mut printed = Vec::new();
    for (text, note) in lines {
        match note {
            None => printed.push(text),
            Some(note) if fits(text.width() + 3, &note) => printed.push(pad(text + "   ", column) + &note),
            Some(note) => {
                let column = column.min(WIDTH.saturating_sub(note.width())).max(8);
                printed.push(text);
                printed.extend(fold(" ".repeat(column) + &note, column, &[" "]));
            }
        }
    }
    printed
}

/// Breaks a long line at the space in one of `joints`, as far out of brackets and as late as it can.
fn fold(mut line: String, hang: usize, joints: &[&str]) -> Vec<String> {
    let mut lines = Vec::new();
    // No more than the start of a long line need be measured.
    while line[..line.floor_char_boundary(8 * WIDTH)].width() > WIDTH {
        let (mut depth, mut best) = (0, None);
        for (place, c) in line.char_indices().take(WIDTH) {
            depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
            let joint = joints.iter().find(|joint| line[place..].starts_with(**joint));
            if let Some(space) = joint.and_then(|joint| joint.find(' '))
                && line[..place].width() > hang + (WIDTH.saturating_sub(hang)) / 4
                && best.is_none_or(|(least, _)| depth <= least)
            {
                best = Some((depth, place + space));
            }
        }
        let Some((_, space)) = best else { break };
        lines.push(line[..space].to_string());
        line.replace_range(..=space, &" ".repeat(hang));
    }
    lines.push(line);
    lines
}

fn indent(depth: usize) -> String {
    "  ".repeat(depth)
}

fn pad(text: String, width: usize) -> String {
    let missing = width.saturating_sub(text.width());
    text + &" ".repeat(missing)
}

fn latex_rows(formula: &Formula) -> Vec<String> {
    let printer = Printer { notation: Notation::Latex, noted: None };
    let width = |formula: &Formula| formula.print(Notation::Text).width();
    let (mut formula, mut rows) = (formula.clone(), Vec::new());
    let mut is_aligned = true;
    if formula.left.as_ref().is_some_and(|left| left.print(Notation::Text).width() > LATEX_LEFT) {
        is_aligned = false;
        if width(&Formula { note: None, ..formula.clone() }) > LATEX_WIDTH {
            rows.extend(formula.left.take().map(|left| format!("  &{}", printer.print(&left))));
        }
    }
    for line in formula.broken(LATEX_WIDTH) {
        let left = line.left.as_ref().map_or_else(String::new, |left| printer.print(left) + " ");
        let hang = if line.relation == Glyph::PLUS { r"\quad {}" } else { "" };
        let mut row = match is_aligned || line.left.is_none() {
            true => format!("  {left}&{hang}{}", line.tail(&printer)),
            false => format!("  &{left}{}", line.tail(&printer)),
        };
        if let Some(note) = line.note.as_ref().map(|note| printer.print(note)) {
            if width(&line) > LATEX_WIDTH {
                rows.push(std::mem::replace(&mut row, "  &".into()));
            }
            row += &format!(r" \qquad {note}");
        }
        rows.push(row);
    }
    rows
}

fn latex_prose(sentence: &Expr) -> String {
    match sentence {
        Expr::Words(words) => latex_words(words),
        Expr::Phrase(parts) if parts.iter().any(|part| matches!(part, Expr::Words(_))) => {
            parts.iter().map(latex_prose).collect()
        }
        _ => format!("${}$", sentence.print(Notation::Latex)),
    }
}
