//! Text to a tree with spans. Each statement is read alone, so that every slip in a file is reported at once.

pub mod ast;
mod complaint;
mod expression;
mod layout;
mod statement;
mod token;

use pest::Parser;
use pest::iterators::Pair;
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

use crate::fault::{Fault, Result, Span};
use ast::{Expr, Form, Statement, Word};
use layout::{Line, Piece};

/// A model of fewer tokens is read before another thread would wake.
const FEWEST_IN_PARALLEL: usize = 2_000;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/bn.pest"]
struct Grammar;

/// Reads a model. A statement that cannot be read leaves a fault, and a `Form::Broken` in its place.
pub fn parse(text: &str) -> (Vec<Statement>, Vec<Fault>) {
    let tokens = token::tokens(text);
    let (pieces, mut faults) = layout::pieces(&tokens);
    let lines: Vec<&Line> = pieces.iter().flat_map(Piece::lines).collect();
    let fewest = if tokens.len() < FEWEST_IN_PARALLEL { usize::MAX } else { 1 };
    let forms = lines.par_iter().with_min_len(fewest).map(|line| read_line(line, Rule::statement, Reader::statement));
    let mut forms = forms.collect::<Vec<_>>().into_iter();
    let mut read = |line: &Line| {
        let form = forms.next().expect("each line was read").unwrap_or_else(|fault| {
            faults.push(fault);
            Form::Broken(line.declared())
        });
        Statement { form, span: line.span() }
    };
    let statements = pieces
        .iter()
        .map(|piece| match piece {
            Piece::Line(line) => read(line),
            Piece::Field(span, lines) => {
                Statement { form: Form::Field(lines.iter().map(&mut read).collect()), span: *span }
            }
        })
        .collect();
    (statements, faults)
}

/// Reads one expression, such as the value of a `--set`.
pub fn parse_expression(text: &str) -> Result<Expr> {
    let tokens = token::tokens(text);
    let line = Line::whole(&tokens).ok_or_else(|| Fault::new("expected a value"))?;
    read_line(&line, Rule::lone_expression, Reader::expression)
}

/// The form in which names and labels are compared.
pub fn normalised(text: &str) -> String {
    text.nfc().collect()
}

fn read_line<T>(line: &Line, rule: Rule, build: impl Fn(Reader, Pair<Rule>) -> Result<T>) -> Result<T> {
    line.within_limits()?;
    let text = line.text();
    let mut pairs = Grammar::parse(rule, &text).map_err(|error| complaint::explain(line, &error))?;
    build(Reader { offset: line.span().start }, pairs.next().expect("a rule that matched has a pair"))
}

/// Builds the tree of a statement that starts at `offset` in the file.
#[derive(Clone, Copy)]
struct Reader {
    offset: usize,
}

impl Reader {
    fn span(self, pair: &Pair<Rule>) -> Span {
        let start = self.offset + pair.as_span().start();
        Span { start, end: start + pair.as_str().trim_end().len() }
    }

    /// A name or a label, without its quotes.
    fn word(self, pair: &Pair<Rule>) -> Word {
        Word { text: normalised(pair.as_str().trim_matches('"')), span: self.span(pair) }
    }

    fn words(self, pair: &Pair<Rule>, rule: Rule) -> Vec<Word> {
        children(pair, rule).map(|word| self.word(&word)).collect()
    }
}

fn children<'a>(pair: &Pair<'a, Rule>, rule: Rule) -> impl Iterator<Item = Pair<'a, Rule>> + use<'a> {
    pair.clone().into_inner().filter(move |child| child.as_rule() == rule)
}

fn child<'a>(pair: &Pair<'a, Rule>, rule: Rule) -> Option<Pair<'a, Rule>> {
    children(pair, rule).next()
}

fn required<'a>(pair: &Pair<'a, Rule>, rule: Rule) -> Pair<'a, Rule> {
    child(pair, rule).expect("the grammar requires this part")
}
