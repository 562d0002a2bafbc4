//! The tree of an expression, from pest's pairs and the table of precedences.

use std::sync::LazyLock;

use pest::iterators::Pair;
use pest::pratt_parser::{Assoc, Op, PrattParser};

use super::ast::{Argument, Arm, Call, Expr, ExprKind, Infix};
use super::{Reader, Rule, child, children, required};
use crate::fault::{Fault, Result, Span};

/// Every later pass recurses over terms, so their height is bounded here.
const MAX_DEPTH: usize = 5_000;

static PRECEDENCE: LazyLock<PrattParser<Rule>> = LazyLock::new(|| {
    PrattParser::new()
        .op(Op::infix(Rule::or_word, Assoc::Left))
        .op(Op::infix(Rule::and_word, Assoc::Left))
        .op(Op::prefix(Rule::not_word))
        .op(Op::infix(Rule::comparison, Assoc::Left))
        .op(Op::infix(Rule::additive, Assoc::Left))
        .op(Op::infix(Rule::multiplicative, Assoc::Left))
        .op(Op::prefix(Rule::negate) | Op::prefix(Rule::positive))
        .op(Op::infix(Rule::power, Assoc::Right))
        .op(Op::postfix(Rule::subscripts))
});

impl Reader {
    pub(super) fn expression(self, pair: Pair<Rule>) -> Result<Expr> {
        self.refuse_chained_comparison(&pair)?;
        PRECEDENCE
            .map_primary(|primary| self.primary(primary))
            .map_prefix(|operator, operand| self.prefixed(&operator, operand?))
            .map_postfix(|base, subscripts| self.subscripted(base?, subscripts))
            .map_infix(|left, operator, right| {
                let (left, right) = (left?, right?);
                let span = Span { start: left.span.start, end: right.span.end };
                tree(ExprKind::Infix(infix(operator.as_str()), Box::new([left, right])), span)
            })
            .parse(pair.into_inner())
    }

    /// The name and arguments among the parts of `pair`.
    pub(super) fn call(self, pair: &Pair<Rule>) -> Result<Call> {
        let (name, list) = (self.word(&required(pair, Rule::name)), required(pair, Rule::arguments));
        let argument = |argument| {
            let keyword = child(&argument, Rule::name).map(|keyword| self.word(&keyword));
            Ok(Argument { keyword, value: self.expression(required(&argument, Rule::expression))? })
        };
        let span = Span { start: name.span.start, end: self.span(&list).end };
        Ok(Call { name, arguments: children(&list, Rule::argument).map(argument).collect::<Result<_>>()?, span })
    }

    pub(super) fn operands<const N: usize>(self, pair: &Pair<Rule>) -> Result<[Expr; N]> {
        Ok(self.expressions(pair)?.try_into().expect("the grammar fixes the number of operands"))
    }

    fn expressions(self, pair: &Pair<Rule>) -> Result<Vec<Expr>> {
        children(pair, Rule::expression).map(|item| self.expression(item)).collect()
    }

    fn primary(self, pair: Pair<Rule>) -> Result<Expr> {
        let span = self.span(&pair);
        let kind = match pair.as_rule() {
            Rule::number => return number(pair.as_str(), span.start),
            Rule::numbers => {
                let mut end = span.start;
                let item = |item: &str| {
                    end += 1 + item.len();
                    number(item.trim(), end - item.trim_start().len())
                };
                ExprKind::Vector(pair.as_str().trim_matches(['[', ']']).split(',').map(item).collect::<Result<_>>()?)
            }
            Rule::text => ExprKind::Text(self.word(&pair).text),
            Rule::name => ExprKind::Name(self.word(&pair).text),
            Rule::group => return Ok(Expr { span, ..self.expression(required(&pair, Rule::expression))? }),
            Rule::vector => ExprKind::Vector(self.expressions(&pair)?),
            Rule::conditional => ExprKind::If(Box::new(self.operands(&pair)?)),
            Rule::table => {
                let arm = |arm| {
                    let value = self.expression(required(&arm, Rule::expression))?;
                    Ok(Arm { patterns: self.labels(&arm), value, span: self.span(&arm) })
                };
                ExprKind::Match(self.expressions(&pair)?, children(&pair, Rule::arm).map(arm).collect::<Result<_>>()?)
            }
            Rule::reduction => ExprKind::Reduce(
                self.word(&required(&pair, Rule::name)),
                self.words(&required(&pair, Rule::ends), Rule::name),
                Box::new(self.primary(required(&pair, Rule::group))?),
            ),
            _ => ExprKind::Call(self.call(&pair)?),
        };
        tree(kind, span)
    }

    fn prefixed(self, operator: &Pair<Rule>, operand: Expr) -> Result<Expr> {
        let span = Span { start: self.span(operator).start, end: operand.span.end };
        let kind = match (operator.as_rule(), &operand.kind) {
            (Rule::positive, _) => operand.kind,
            (Rule::not_word, _) => ExprKind::Not(Box::new(operand)),
            (_, ExprKind::Number(value, text)) if value.is_sign_positive() => {
                ExprKind::Number(-value, format!("-{text}"))
            }
            _ => ExprKind::Negate(Box::new(operand)),
        };
        tree(kind, span)
    }

    fn subscripted(self, base: Expr, pair: Pair<Rule>) -> Result<Expr> {
        let span = Span { start: base.span.start, end: self.span(&pair).end };
        let subscripts = pair.into_inner().filter_map(|part| match part.as_rule() {
            Rule::whole => Some(Ok(None)),
            Rule::expression => Some(self.expression(part).map(Some)),
            _ => None,
        });
        tree(ExprKind::Subscript(Box::new(base), subscripts.collect::<Result<_>>()?), span)
    }

    /// `0 < x < 1` would compare a truth value with 1, which nobody means.
    fn refuse_chained_comparison(self, pair: &Pair<Rule>) -> Result<()> {
        let mut compared = false;
        for part in pair.clone().into_inner() {
            match part.as_rule() {
                Rule::comparison if compared => {
                    return Err(Fault::new("comparisons cannot be chained")
                        .at(self.span(&part), "a second comparison")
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

fn number(text: &str, start: usize) -> Result<Expr> {
    let span = Span { start, end: start + text.len() };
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
