//! What the grammar made of a shape, by places among its tokens, so that it serves every statement of that shape.

use std::sync::{Arc, Mutex};

use pest::Parser;
use pest::iterators::Pair;
use rustc_hash::FxHashMap;

use super::ast::Word;
use super::layout::Line;
use super::shape::Shape;
use super::token::Token;
use super::{Grammar, Rule, complaint, normalised};
use crate::fault::{Result, Span};

/// The branches in the order that they open, without punctuation.
pub struct Tree(Vec<Branch>);

struct Branch {
    rule: Rule,
    /// Its first and last tokens.
    tokens: [usize; 2],
    /// The bytes of each of those that are outside it, as in `a--b`.
    outside: [u8; 2],
    /// With all that are below it.
    len: usize,
}

/// A branch of a tree, in one statement.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    branches: &'a [Branch],
    tokens: &'a [Token<'a>],
    file: &'a str,
}

/// The trees so far, by shape. A network or a generated model has thousands of statements in a few shapes.
#[derive(Default)]
pub struct Trees(Mutex<FxHashMap<String, Arc<Tree>>>);

impl Trees {
    pub fn of(&self, line: &Line) -> Result<Arc<Tree>> {
        let (shape, known) = (Shape::of(line), || self.0.lock().expect("no thread fails while it has the lock"));
        if let Some(tree) = known().get(&shape.text) {
            return Ok(tree.clone());
        }
        let tree = Arc::new(Tree::new(line, &shape, Rule::statement)?);
        known().insert(shape.text, tree.clone());
        Ok(tree)
    }
}

impl Tree {
    pub fn new(line: &Line, shape: &Shape, rule: Rule) -> Result<Self> {
        line.within_limits()?;
        let mut pairs = Grammar::parse(rule, &shape.text).map_err(|error| complaint::explain(line, shape, &error))?;
        // With the line ends blanked, two stray quotation marks can pass for a text.
        if let Some(stray) = line.tokens.iter().find(|token| token.text == "\"") {
            return Err(complaint::unclosed_quotation(stray));
        }
        let mut tree = Self(Vec::new());
        tree.add(&shape.spans, pairs.next().expect("a rule that matched has a pair"), 0);
        Ok(tree)
    }

    pub fn root<'a>(&'a self, line: &'a Line, file: &'a str) -> Part<'a> {
        Part { branches: &self.0, tokens: &line.tokens, file }
    }

    /// Adds a pair that starts at the token `from` or later, and gives its last token.
    fn add(&mut self, spans: &[Span], pair: Pair<Rule>, from: usize) -> usize {
        let (place, start) = (self.0.len(), pair.as_span().start());
        let end = start + pair.as_str().trim_end().len();
        let reaching = |from: usize, end: usize| from + spans[from..].iter().take_while(|span| span.end < end).count();
        let first = reaching(from, start + 1);
        self.0.push(Branch { rule: pair.as_rule(), tokens: [first; 2], outside: [0; 2], len: 0 });
        let inner = pair.into_inner().filter(|child| !is_punctuation(child.as_rule()));
        let last = reaching(inner.fold(first, |from, child| self.add(spans, child, from)), end);
        let outside = [start.saturating_sub(spans[first].start), spans[last].end - end].map(|bytes| bytes as u8);
        self.0[place] = Branch { tokens: [first, last], outside, len: self.0.len() - place, ..self.0[place] };
        last
    }
}

fn is_punctuation(rule: Rule) -> bool {
    use Rule::*;
    let is_bracket = matches!(rule, open_round | close_round | open_square | close_square | open_curly | close_curly);
    is_bracket || matches!(rule, comma | colon | equals | tilde | yields | arm_end | line_end)
}

impl<'a> Part<'a> {
    pub fn rule(self) -> Rule {
        self.branches[0].rule
    }

    pub fn tokens(self) -> &'a [Token<'a>] {
        let [first, last] = self.branches[0].tokens;
        &self.tokens[first..=last]
    }

    pub fn span(self) -> Span {
        let Branch { tokens: [first, last], outside: [before, after], .. } = self.branches[0];
        Span {
            start: self.tokens[first].span.start + usize::from(before),
            end: self.tokens[last].span.end - usize::from(after),
        }
    }

    pub fn text(self) -> &'a str {
        self.text_at(self.span())
    }

    pub fn text_at(self, span: Span) -> &'a str {
        &self.file[span.start..span.end]
    }

    /// A name or a label, without its quotes.
    pub fn word(self) -> Word {
        Word { text: normalised(self.text().trim_matches('"')), span: self.span() }
    }

    pub fn words(self, rule: Rule) -> Vec<Word> {
        self.children(rule).map(Self::word).collect()
    }

    pub fn parts(self) -> impl Iterator<Item = Self> {
        let mut rest = &self.branches[1..];
        std::iter::from_fn(move || Some(Self { branches: rest.split_off(..rest.first()?.len)?, ..self }))
    }

    pub fn children(self, rule: Rule) -> impl Iterator<Item = Self> {
        self.parts().filter(move |part| part.rule() == rule)
    }

    pub fn child(self, rule: Rule) -> Option<Self> {
        self.children(rule).next()
    }

    pub fn required(self, rule: Rule) -> Self {
        self.child(rule).expect("the grammar requires this part")
    }
}
