//! One formula on one line, with no bracket that it can do without.

use super::Notation;
use super::expr::{Domain, Expr, Fence, Glyph, Level, glyph};
use super::names::{latex_name, latex_words};

const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

impl Expr {
    /// In LaTeX, for math mode.
    pub fn print(&self, notation: Notation) -> String {
        Printer { notation, noted: None }.print(self)
    }
}

pub(super) struct Printer<'a> {
    pub notation: Notation,
    /// A domain that a note beside the formula spells out, so that its ∑ can stand bare.
    pub noted: Option<&'a Domain>,
}

impl Printer<'_> {
    pub fn print(&self, expr: &Expr) -> String {
        let latex = self.notation == Notation::Latex;
        match expr {
            Expr::Number(value) => self.number(*value),
            Expr::Name(name) if latex => latex_name(name),
            Expr::Words(words) if latex => format!(r"\text{{{}}}", latex_words(words)),
            Expr::Name(text) | Expr::Words(text) => text.clone(),
            Expr::Glyph(sign) => self.sign(*sign).into(),
            Expr::Phrase(parts) => parts.iter().map(|part| self.print(part)).collect(),
            Expr::Element(array, at) if latex => format!("{}_{{{}}}", self.base(array, &['_', '^']), self.list(at)),
            Expr::Element(array, at) => format!("{}[{}]", self.tight(array, Level::Power), self.list(at)),
            Expr::Call(name, arguments) => self.call(name, arguments),
            Expr::Fenced(fence, items) => self.fenced(*fence, &self.list(items)),
            Expr::Not(inner) => {
                format!("{}{}", self.sign(glyph("not ", r"\text{not }")), self.tight(inner, Level::Sum))
            }
            Expr::Neg(inner) => format!("{}{}", self.sign(Glyph::MINUS), self.tight(inner, Level::Open)),
            Expr::Sum(terms) => self.sum(terms),
            Expr::Product(factors) => self.product(factors, glyph("·", r"\,")),
            Expr::Chain(links) => self.product(links, glyph(" ", r"\,")),
            Expr::Ratio(top, bottom) if latex => format!(r"\frac{{{}}}{{{}}}", self.print(top), self.print(bottom)),
            Expr::Ratio(top, bottom) => {
                format!("{}/{}", self.tight(top, Level::Product), self.tight(bottom, Level::Power))
            }
            Expr::Power(base, exponent) => self.power(base, exponent),
            Expr::Infix(sign, level, a, b) => {
                let least = level.of_operands();
                format!("{} {} {}", self.tight(a, least), self.sign(*sign), self.tight(b, least))
            }
            Expr::Over(sign, domain, body) => {
                format!("{}{} {}", self.sign(*sign), self.domain(domain), self.tight(body, Level::Open))
            }
        }
    }

    pub fn sign(&self, sign: Glyph) -> &'static str {
        match self.notation {
            Notation::Text => sign.text,
            Notation::Latex => sign.latex,
        }
    }

    /// In brackets, if it holds together less than `least`.
    pub fn tight(&self, expr: &Expr, least: Level) -> String {
        let printed = self.print(expr);
        if self.level(expr) < least { self.fenced(Fence::Round, &printed) } else { printed }
    }

    pub fn level(&self, expr: &Expr) -> Level {
        let is_open = |factors: &[Expr]| factors.last().is_some_and(|last| self.level(last) == Level::Open);
        match expr {
            // A function whose name is a symbol.
            Expr::Phrase(parts) if matches!(parts[..], [_, Expr::Call("", _)]) => Level::Atom,
            Expr::Phrase(_) => Level::Phrase,
            Expr::Infix(_, level, ..) => *level,
            Expr::Not(_) => Level::Relation,
            Expr::Sum(_) | Expr::Neg(_) => Level::Sum,
            Expr::Over(..) => Level::Open,
            Expr::Product(factors) | Expr::Chain(factors) if is_open(factors) => Level::Open,
            Expr::Ratio(..) if self.notation == Notation::Latex => Level::Power,
            Expr::Product(_) | Expr::Ratio(..) => Level::Product,
            Expr::Number(value) if scientific(*value).is_some() || *value == std::f64::consts::TAU => Level::Chain,
            Expr::Chain(_) => Level::Chain,
            Expr::Power(..) => Level::Power,
            _ => Level::Atom,
        }
    }

    fn number(&self, value: f64) -> String {
        match scientific(value) {
            _ if value.is_infinite() => self.sign(glyph("∞", r"\infty")).into(),
            _ if value == std::f64::consts::PI => self.sign(glyph("π", r"\pi")).into(),
            _ if value == std::f64::consts::TAU => self.sign(Glyph::TWO_PI).into(),
            None => value.to_string(),
            Some((digits, exponent)) => {
                let power = self.power(&Expr::Number(10.0), &Expr::number(exponent));
                if digits == "1" { power } else { format!("{digits}{}{power}", self.sign(glyph("×", r" \times "))) }
            }
        }
    }

    fn sum(&self, terms: &[Expr]) -> String {
        let mut printed = self.tight(&terms[0], Level::Sum);
        for term in &terms[1..] {
            let (sign, term) = signed(term);
            printed += &format!(" {} {}", self.sign(sign), self.tight(term, Level::Open));
        }
        printed
    }

    fn product(&self, factors: &[Expr], between: Glyph) -> String {
        let mut printed = String::new();
        for (place, factor) in factors.iter().enumerate() {
            let is_last_and_open = place + 1 == factors.len() && self.level(factor) == Level::Open;
            let next = match factor {
                _ if *factor == Expr::HALF || *factor == Expr::ONE / Expr::Number(2.0) => {
                    self.sign(glyph("½", r"\tfrac{1}{2}")).into()
                }
                _ => self.tight(factor, if is_last_and_open { Level::Open } else { Level::Chain }),
            };
            // Set side by side, 2 and 3 would read as 23, and 2 and a fraction as their sum.
            let is_figure = next.starts_with(|c: char| c.is_ascii_digit()) || matches!(factor, Expr::Ratio(..));
            if place > 0 {
                printed += self.sign(if is_figure { glyph(between.text, r" \cdot ") } else { between });
            }
            printed += &next;
        }
        printed
    }

    fn power(&self, base: &Expr, exponent: &Expr) -> String {
        if self.notation == Notation::Latex {
            return format!("{}^{{{}}}", self.base(base, &['^', '\'']), self.print(exponent));
        }
        let raise = |c: char| match c {
            '−' => Some('⁻'),
            'ᵀ' => Some(c),
            _ => c.to_digit(10).map(|digit| SUPERSCRIPTS[digit as usize]),
        };
        let raised: Option<String> = self.print(exponent).chars().map(raise).collect();
        self.tight(base, Level::Atom) + &raised.unwrap_or_else(|| format!("^{}", self.tight(exponent, Level::Atom)))
    }

    /// LaTeX refuses a second script of one kind, unless braces hide the first.
    fn base(&self, base: &Expr, scripts: &[char]) -> String {
        let printed = self.tight(base, Level::Atom);
        if printed.contains(scripts) { format!("{{{printed}}}") } else { printed }
    }

    fn call(&self, name: &str, arguments: &[Expr]) -> String {
        let inside = self.list(arguments);
        match (self.notation, name) {
            (Notation::Text, "sqrt") if inside.chars().count() == 1 => format!("√{inside}"),
            (Notation::Text, "sqrt") => format!("√({inside})"),
            (Notation::Latex, "sqrt") => format!(r"\sqrt{{{inside}}}"),
            (Notation::Latex, _) => {
                let word = |word: &str| match word {
                    "log" | "det" | "exp" | "sin" | "cos" | "tanh" | "min" | "max" => format!(r"\{word}"),
                    _ if word.len() == 1 => word.into(),
                    _ => format!(r"\operatorname{{{}}}", latex_words(word)),
                };
                name.split(' ').map(word).collect::<Vec<_>>().join(" ") + &self.fenced(Fence::Round, &inside)
            }
            _ => format!("{name}{}", self.fenced(Fence::Round, &inside)),
        }
    }

    fn domain(&self, domain: &Domain) -> String {
        let indices = self.list(&domain.indices);
        match (self.notation, domain.condition.as_ref().map(|condition| self.print(condition))) {
            _ if self.noted == Some(domain) => String::new(),
            (Notation::Text, None) => format!("[{indices}]"),
            (Notation::Text, Some(condition)) => format!("[{indices} where {condition}]"),
            (Notation::Latex, None) => format!("_{{{indices}}}"),
            (Notation::Latex, Some(condition)) => format!(r"_{{{indices} \,:\, {condition}}}"),
        }
    }

    fn fenced(&self, fence: Fence, inside: &str) -> String {
        let (before, open, close) = match fence {
            Fence::Round => (glyph("", ""), glyph("(", "("), glyph(")", ")")),
            Fence::Square => (glyph("", ""), glyph("[", "["), glyph("]", "]")),
            Fence::Bars => (glyph("", ""), glyph("|", r"\lvert "), glyph("|", r"\rvert ")),
            Fence::Count => (glyph("#", r"\#"), glyph("{", r"\{"), glyph("}", r"\}")),
        };
        let is_tall =
            self.notation == Notation::Latex && [r"\frac", r"\sum", r"\prod"].iter().any(|tall| inside.contains(tall));
        let (left, right) = if is_tall { (r"\left", r"\right") } else { ("", "") };
        format!("{}{left}{}{inside}{right}{}", self.sign(before), self.sign(open), self.sign(close))
    }

    fn list(&self, items: &[Expr]) -> String {
        items.iter().map(|item| self.print(item)).collect::<Vec<_>>().join(", ")
    }
}

/// A term of a sum, apart from its sign.
pub(super) fn signed(term: &Expr) -> (Glyph, &Expr) {
    match term {
        Expr::Neg(inner) => (Glyph::MINUS, inner),
        _ => (Glyph::PLUS, term),
    }
}

/// The digits and the power of ten, for a number whose zeros would have to be counted.
pub(super) fn scientific(value: f64) -> Option<(String, f64)> {
    if value == 0.0 || (1e-4..1e7).contains(&value) {
        return None;
    }
    let printed = format!("{value:e}");
    let (digits, exponent) = printed.split_once('e')?;
    Some((digits.into(), exponent.parse().ok()?))
}
