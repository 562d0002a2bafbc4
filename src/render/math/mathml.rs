//! Formulas as MathML, which browsers typeset with no script.

use html_escape::encode_text;

use super::Notation;
use super::expr::{Expr, Fence, Glyph, Level};
use super::names::symbol;
use super::page::Formula;
use super::print::{Printer, scientific, signed};
use crate::render::terminal::printable;

const THIN: &str = r#"<mspace width="0.17em"/>"#;
/// Fractions are stacked as in LaTeX, so the same brackets are needed.
const BRACKETS: Printer = Printer { notation: Notation::Latex, noted: None };

impl Formula {
    /// A row of a table. Each term of a sum stands alone, so that a browser can break the line between them.
    pub(super) fn html(&self) -> String {
        let display = |inside: String| format!(r#"<math displaystyle="true">{inside}</math>"#);
        let left = self.left.as_ref().map(|left| display(math(left))).unwrap_or_default();
        let terms = if let Expr::Sum(terms) = &self.right { &terms[..] } else { std::slice::from_ref(&self.right) };
        let term = |(place, term): (usize, &Expr)| match signed(term) {
            _ if place == 0 && self.relation != Glyph::TIMES => {
                display(format!("<mi></mi>{}{}", sign(self.relation), math(term)))
            }
            _ if place == 0 => display(format!("<mi></mi>{}{}", sign(self.relation), tight(term, Level::Open))),
            (before, term) => display(format!("<mi></mi>{}{}", sign(before), tight(term, Level::Open))),
        };
        let right: String = terms.iter().enumerate().map(term).collect();
        let note = self
            .note
            .as_ref()
            .map(|note| format!(r#" <span class="aside">{}</span>"#, prose(note)))
            .unwrap_or_default();
        format!("<tr><td>{left}</td><td>{right}{note}</td></tr>")
    }
}

/// Words as text, and the formulas among them as MathML.
pub(super) fn prose(sentence: &Expr) -> String {
    let has_words = |expr: &Expr| expr.descendants().iter().any(|part| matches!(part, Expr::Words(_)));
    match sentence {
        Expr::Words(words) => escaped(words),
        Expr::Glyph(Glyph { text: ", ", .. }) => ", ".to_owned(),
        Expr::Phrase(parts) if has_words(sentence) => parts.iter().map(prose).collect(),
        _ => format!("<math>{}</math>", math(sentence)),
    }
}

fn escaped(text: &str) -> String {
    encode_text(&printable(text)).into_owned()
}

/// One element, so that it can be a base, a script or a part of a fraction.
fn math(expr: &Expr) -> String {
    let inside = match expr {
        Expr::Number(value) => number(*value),
        Expr::Name(name) => identifier(name),
        Expr::Words(words) => format!("<mtext>{}</mtext>", escaped(words).replace(' ', "\u{a0}")),
        Expr::Glyph(glyph) => sign(*glyph),
        Expr::Phrase(parts) => parts.iter().map(math).collect(),
        Expr::Element(array, at) => format!("<msub>{}{}</msub>", tight(array, Level::Atom), list(at)),
        Expr::Call("sqrt", arguments) => format!("<msqrt>{}</msqrt>", list(arguments)),
        Expr::Call(name, arguments) => {
            Vec::from_iter(name.split(' ').map(|word| format!("<mi>{word}</mi>"))).join(THIN)
                + &fenced(Fence::Round, &list(arguments))
        }
        Expr::Fenced(fence, items) => fenced(*fence, &list(items)),
        Expr::Not(inner) => format!("<mtext>not\u{a0}</mtext>{}", tight(inner, Level::Sum)),
        Expr::Neg(inner) => sign(Glyph::MINUS) + &tight(inner, Level::Open),
        Expr::Sum(terms) => {
            let rest = terms[1..].iter().map(signed).map(|(before, term)| sign(before) + &tight(term, Level::Open));
            tight(&terms[0], Level::Sum) + &rest.collect::<String>()
        }
        Expr::Product(factors) | Expr::Chain(factors) => product(factors),
        Expr::Ratio(top, bottom) => format!("<mfrac>{}{}</mfrac>", math(top), math(bottom)),
        Expr::Power(base, exponent) => format!("<msup>{}{}</msup>", tight(base, Level::Atom), math(exponent)),
        Expr::Infix(between, level, a, b) => {
            tight(a, level.of_operands()) + &sign(*between) + &tight(b, level.of_operands())
        }
        Expr::Over(operator, domain, body) => {
            let condition =
                domain.condition.as_ref().map(|condition| format!("{THIN}<mo>:</mo>{THIN}{}", math(condition)));
            let below = list(&domain.indices) + &condition.unwrap_or_default();
            format!("<munder>{}<mrow>{below}</mrow></munder>{}", sign(*operator), tight(body, Level::Open))
        }
    };
    format!("<mrow>{inside}</mrow>")
}

fn tight(expr: &Expr, least: Level) -> String {
    if BRACKETS.level(expr) < least { fenced(Fence::Round, &math(expr)) } else { math(expr) }
}

fn list(items: &[Expr]) -> String {
    format!("<mrow>{}</mrow>", Vec::from_iter(items.iter().map(math)).join("<mo>,</mo>"))
}

fn fenced(fence: Fence, inside: &str) -> String {
    let (before, open, close) = match fence {
        Fence::Round => ("", '(', ')'),
        Fence::Square => ("", '[', ']'),
        Fence::Bars => ("", '|', '|'),
        Fence::Count => ("<mi>#</mi>", '{', '}'),
    };
    let is_tall = inside.contains("<mfrac>") || inside.contains("<munder>");
    format!(r#"<mrow>{before}<mo stretchy="{is_tall}">{open}</mo>{inside}<mo stretchy="{is_tall}">{close}</mo></mrow>"#)
}

fn product(factors: &[Expr]) -> String {
    let factor = |(place, factor): (usize, &Expr)| {
        let is_figure = matches!(factor, Expr::Number(_) | Expr::Ratio(..));
        let before = if place == 0 {
            ""
        } else if is_figure {
            "<mo>·</mo>"
        } else {
            THIN
        };
        let least = if place + 1 == factors.len() && BRACKETS.level(factor) == Level::Open {
            Level::Open
        } else {
            Level::Chain
        };
        let half = r#"<mfrac displaystyle="false"><mn>1</mn><mn>2</mn></mfrac>"#;
        before.to_owned() + &if *factor == Expr::HALF { half.to_owned() } else { tight(factor, least) }
    };
    factors.iter().enumerate().map(factor).collect()
}

fn number(value: f64) -> String {
    match scientific(value).filter(|_| value.is_finite()) {
        None => format!("<mn>{}</mn>", Expr::Number(value).print(Notation::Text)),
        Some((digits, exponent)) => {
            let power = format!("<msup><mn>10</mn>{}</msup>", math(&Expr::number(exponent)));
            if digits == "1" { power } else { format!("<mn>{digits}</mn><mo>×</mo>{power}") }
        }
    }
}

fn identifier(name: &str) -> String {
    let bare = name.trim_end_matches(['′', '*']);
    let word = |text: &str| match text.chars().next() {
        _ if text.chars().all(|c| c.is_ascii_digit()) => format!("<mn>{text}</mn>"),
        _ if text.chars().count() > 1 => format!(r#"<mi class="word">{}</mi>"#, escaped(text)),
        Some('Α'..='Ω') => format!(r#"<mi mathvariant="normal">{text}</mi>"#),
        _ => format!("<mi>{}</mi>", escaped(text)),
    };
    let base = match symbol(bare) {
        [stem, subscript] if subscript.is_empty() => word(&stem),
        [stem, subscript] => format!("<msub>{}{}</msub>", word(&stem), word(&subscript)),
    };
    if bare == name { base } else { format!("<msup>{base}<mo>{}</mo></msup>", name[bare.len()..].replace('*', "∗")) }
}

fn sign(glyph: Glyph) -> String {
    match glyph.text.trim() {
        "" => THIN.to_owned(),
        "ᵀ" => r#"<mi mathvariant="normal">T</mi>"#.to_owned(),
        "~" => "<mo>∼</mo>".to_owned(),
        "2π" => "<mn>2</mn><mi>π</mi>".to_owned(),
        text @ ("const" | "log" | "max" | "min" | "π" | "…" | ":" | "𝟏" | "∞") => format!("<mi>{text}</mi>"),
        text @ ("|" | "and" | "or" | "is") => {
            format!(r#"<mo stretchy="false" lspace="0.28em" rspace="0.28em">{text}</mo>"#)
        }
        text => format!("<mo>{}</mo>", escaped(text)),
    }
}
