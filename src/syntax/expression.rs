//! An expression, from the parts of its tree and the table of precedences.

use std::iter::Peekable;

use super::Rule;
use super::ast::{Argument, Arm, Call, Expr, ExprKind, Infix};
use super::token::Class;
use super::tree::Part;
use crate::fault::{Fault, Result, Span};

/// Every later pass recurses over terms, so their height is bounded here.
const MAX_DEPTH: usize = 5_000;

/// How tightly an operator binds.
fn precedence(rule: Rule) -> Option<u8> {
    Some(match rule {
        Rule::or_word => 1,
        Rule::and_word => 2,
        Rule::not_word => 3,
        Rule::comparison => 4,
        Rule::additive => 5,
        Rule::multiplicative => 6,
        Rule::negate | Rule::positive => 7,
        Rule::power => 8,
        Rule::subscripts => 9,
        _ => return None,
    })
}

/// The next operand, with every operator after it that binds at least so tightly.
fn climb<'a>(parts: &mut Peekable<impl Iterator<Item = Part<'a>>>, least: u8) -> Result<Expr> {
    let first = parts.next().expect("the grammar requires an operand");
    let mut left = match precedence(first.rule()) {
        Some(own) => first.prefixed(climb(parts, own)?)?,
        None => first.primary()?,
    };
    while let Some(own) = parts.peek().and_then(|part| precedence(part.rule())).filter(|&own| own >= least) {
        let operator = parts.next().expect("it was seen");
        if operator.rule() == Rule::subscripts {
            left = operator.subscripted(left)?;
            continue;
        }
        // Only a power groups from the right.
        let right = climb(parts, own + u8::from(operator.rule() != Rule::power))?;
        let span = Span { start: left.span.start, end: right.span.end };
        left = tree(ExprKind::Infix(infix(operator.text()), Box::new([left, right])), span)?;
    }
    Ok(left)
}

impl Part<'_> {
    pub(super) fn expression(self) -> Result<Expr> {
        self.refuse_chained_comparison()?;
        climb(&mut self.parts().peekable(), 0)
    }

    /// The name and arguments among its parts.
    pub(super) fn call(self) -> Result<Call> {
        let (name, list) = (self.required(Rule::name).word(), self.required(Rule::arguments));
        let argument = |argument: Self| {
            let keyword = argument.child(Rule::name).map(Part::word);
            Ok(Argument { keyword, value: argument.required(Rule::expression).expression()? })
        };
        let span = Span { start: name.span.start, end: list.span().end };
        Ok(Call { name, arguments: list.children(Rule::argument).map(argument).collect::<Result<_>>()?, span })
    }

    pub(super) fn operands<const N: usize>(self) -> Result<[Expr; N]> {
        Ok(self.expressions()?.try_into().expect("the grammar fixes the number of operands"))
    }

    fn expressions(self) -> Result<Vec<Expr>> {
        self.children(Rule::expression).map(Part::expression).collect()
    }

    fn primary(self) -> Result<Expr> {
        let span = self.span();
        let kind = match self.rule() {
            Rule::number => return number(self.text(), span),
            Rule::numbers => ExprKind::Vector(self.numbers()?),
            Rule::text => ExprKind::Text(self.word().text),
            Rule::name => ExprKind::Name(self.word().text),
            Rule::group => return Ok(Expr { span, ..self.required(Rule::expression).expression()? }),
            Rule::vector => ExprKind::Vector(self.expressions()?),
            Rule::conditional => ExprKind::If(Box::new(self.operands()?)),
            Rule::table => {
                let arm = |arm: Self| {
                    let value = arm.required(Rule::expression).expression()?;
                    Ok(Arm { patterns: arm.labels(), value, span: arm.span() })
                };
                ExprKind::Match(self.expressions()?, self.children(Rule::arm).map(arm).collect::<Result<_>>()?)
            }
            Rule::reduction => ExprKind::Reduce(
                self.required(Rule::name).word(),
                self.required(Rule::ends).words(Rule::name),
                Box::new(self.required(Rule::group).primary()?),
            ),
            _ => ExprKind::Call(self.call()?),
        };
        tree(kind, span)
    }

    fn numbers(self) -> Result<Vec<Expr>> {
        let mut items = Vec::with_capacity(self.tokens().len() / 2);
        for [before, token] in self.tokens().array_windows().filter(|[_, token]| token.class == Class::Number) {
            let span = Span { start: if before.text == "-" { before } else { token }.span.start, ..token.span };
            items.push(number(self.text_at(span), span)?);
        }
        Ok(items)
    }

    fn prefixed(self, operand: Expr) -> Result<Expr> {
        let span = Span { start: self.span().start, end: operand.span.end };
        let kind = match (self.rule(), &operand.kind) {
            (Rule::positive, _) => operand.kind,
            (Rule::not_word, _) => ExprKind::Not(Box::new(operand)),
            (_, ExprKind::Number(value, text)) if value.is_sign_positive() => {
                ExprKind::Number(-value, format!("-{text}"))
            }
            _ => ExprKind::Negate(Box::new(operand)),
        };
        tree(kind, span)
    }

    fn subscripted(self, base: Expr) -> Result<Expr> {
        let span = Span { start: base.span.start, end: self.span().end };
        let subscripts = self.parts().map(|part| (part.rule() != Rule::whole).then(|| part.expression()).transpose());
        tree(ExprKind::Subscript(Box::new(base), subscripts.collect::<Result<_>>()?), span)
    }

    /// `0 < x < 1` would compare a truth value with 1, which nobody means.
    fn refuse_chained_comparison(self) -> Result<()> {
        let mut compared = false;
        for part in self.parts() {
            match part.rule() {
                Rule::comparison if compared => {
                    return Err(Fault::new("comparisons cannot be chained")
                        .at(part.span(), "a second comparison")
                        .help("join them with `and`: `a < b and b < c`"));
                }
                Rule::comparison => compared = true,
                Rule::and_word | Rule::or_word => compared = false,
                _ => {}
            }
        }
        Ok(())
    }
}

fn number(text: &str, span: Span) -> Result<Expr> {
    match text.parse::<f64>() {
        Ok(value) if value.is_finite() => tree(ExprKind::Number(value, text.to_owned()), span),
        _ => {
            let fault = Fault::new(format!("the number {text} is too large"));
            Err(fault.at(span, "beyond 1.8e308").help("infinity is written `inf`"))
        }
    }
}

fn tree(kind: ExprKind, span: Span) -> Result<Expr> {
    let levels = match &kind {
        ExprKind::Match(subjects, arms) => subjects.len() + arms.len(),
        ExprKind::Reduce(_, plates, _) => plates.len(),
        _ => 1,
    };
    let depth = levels + kind.children().iter().map(|child| child.depth).max().unwrap_or(0);
    if depth > MAX_DEPTH {
        return Err(Fault::new(format!("this expression chains more than {MAX_DEPTH} operations"))
            .at(Span { end: span.start, ..span }, "it starts here")
            .help("sum over a plate, or name its parts with `let`"));
    }
    Ok(Expr { kind, span, depth })
}

fn infix(symbol: &str) -> Infix {
    match symbol {
        "+" => Infix::Add,
        "-" => Infix::Sub,
        "*" => Infix::Mul,
        "/" => Infix::Div,
        "^" => Infix::Pow,
        "==" => Infix::Eq,
        "!=" => Infix::Ne,
        "<" => Infix::Lt,
        "<=" => Infix::Le,
        ">" => Infix::Gt,
        ">=" => Infix::Ge,
        "and" => Infix::And,
        _ => Infix::Or,
    }
}
