//! Text to a tree with spans. Each statement is read alone, so that every slip in a file is reported at once.

pub mod ast;
mod complaint;
mod expression;
mod layout;
mod shape;
mod statement;
mod token;
mod tree;

use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

use crate::fault::{Fault, Result};
use ast::{Expr, Form, Statement};
use layout::{Line, Piece};
use shape::Shape;
use tree::{Tree, Trees};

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
    let trees = Trees::default();
    let forms = lines.par_iter().with_min_len(fewest).map(|line| trees.of(line)?.root(line, text).statement());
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
    Tree::new(&line, &Shape::of(&line), Rule::lone_expression)?.root(&line, text).expression()
}

/// The form in which names and labels are compared.
pub fn normalised(text: &str) -> String {
    if text.is_ascii() { text.to_owned() } else { text.nfc().collect() }
}
