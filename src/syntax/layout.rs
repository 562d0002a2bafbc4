//! Where statements begin and end, judged from tokens alone so that it holds for faulty text too.

use super::ast::Word;
use super::normalised;
use super::token::{Class, Token};
use crate::fault::{Fault, Result, Span};

/// The parser recurses once for each bracket, `if`, sign and power that is open.
const MAX_BRACKETS: usize = 100;
const MAX_PENDING: usize = 2_000;

const DECLARING: [&str; 6] = ["plate", "const", "data", "let", "observe", "node"];
const OTHER_OPENERS: [&str; 5] = ["given", "source", "score", "energy", "potential"];
const JOINING: [&str; 26] = [
    "+", "-", "*", "/", "^", "==", "!=", "<", "<=", ">", ">=", "=", "~", ",", "->", "--", "=>", "and", "or", "not",
    "if", "then", "else", "**", "&&", "||",
];

/// The tokens of one statement: at least one. The only line ends left are those that may end an arm of a `match`.
pub struct Line<'a> {
    pub tokens: Vec<Token<'a>>,
}

pub enum Piece<'a> {
    Line(Line<'a>),
    /// The place of the word `field`, and the statements inside.
    Field(Span, Vec<Line<'a>>),
}

pub fn pieces<'a>(mut rest: &[Token<'a>]) -> (Vec<Piece<'a>>, Vec<Fault>) {
    let (mut pieces, mut faults) = (Vec::new(), Vec::new());
    let mut field: Option<(Span, Vec<Line>)> = None;
    // The blocks of other languages, such as `for (…) {`, get one fault, and what is inside them is still read.
    let (mut foreign_blocks, mut seen_semicolon) = (0, false);
    while let [first, after @ ..] = rest {
        rest = match first.text {
            _ if first.class == Class::LineEnd => after,
            ";" => {
                if field.is_none() && !std::mem::replace(&mut seen_semicolon, true) {
                    let fault =
                        Fault::new("a statement ends with its line, and takes no `;`").at(first.span, "remove this");
                    faults.push(fault.help("write one statement a line"));
                }
                after
            }
            "}" if foreign_blocks > 0 => {
                foreign_blocks -= 1;
                after
            }
            "}" if field.is_some() => {
                pieces.extend(field.take().map(|(span, lines)| Piece::Field(span, lines)));
                after
            }
            "field" if next_line(after).first().is_some_and(|token| token.text == "{") => {
                if let Some((span, lines)) = field.replace((first.span, Vec::new())) {
                    faults.push(unclosed_field(span));
                    pieces.push(Piece::Field(span, lines));
                }
                &next_line(after)[1..]
            }
            _ => {
                let (line, after) = match foreign_block(rest) {
                    Some(length) => {
                        foreign_blocks += 1;
                        (Line { tokens: rest[..length].to_vec() }, &rest[length..])
                    }
                    None => statement(rest, field.is_some() || foreign_blocks > 0),
                };
                match &mut field {
                    Some((_, lines)) => lines.push(line),
                    None => pieces.push(Piece::Line(line)),
                }
                after
            }
        };
    }
    if let Some((span, lines)) = field {
        faults.push(unclosed_field(span));
        pieces.push(Piece::Field(span, lines));
    }
    (pieces, faults)
}

fn unclosed_field(span: Span) -> Fault {
    Fault::new("this field is never closed").at(span, "it opens here").help("end it with `}`")
}

/// The length of an opening such as `model {` or `for (i in 1:N) {`.
fn foreign_block(tokens: &[Token]) -> Option<usize> {
    let mut line = tokens
        .iter()
        .take(64)
        .take_while(|token| !["~", "=", ";"].contains(&token.text) && token.class != Class::LineEnd);
    let brace = line.position(|token| token.text == "{")?;
    let opening = &tokens[..brace];
    let only_words = brace <= 2 && opening.iter().all(|token| token.class == Class::Word);
    let ours = ["plate", "node", "score", "energy", "potential", "match"].contains(&tokens[0].text);
    (tokens[0].text == "for" || only_words && !ours).then_some(brace + 1)
}

/// Splits off the statement that `tokens` starts with.
fn statement<'a, 't>(tokens: &'t [Token<'a>], in_block: bool) -> (Line<'a>, &'t [Token<'a>]) {
    let (mut kept, mut open): (Vec<Token>, Vec<&str>) = (Vec::new(), Vec::new());
    let (mut rest, mut has_right_side) = (tokens, false);
    while let [token, after @ ..] = rest {
        if token.class == Class::LineEnd {
            let next = next_line(rest);
            let joined = kept.last().is_some_and(|last| JOINING.contains(&last.text))
                || next.first().is_some_and(|first| ["then", "else"].contains(&first.text));
            let closes_block = in_block && !open.contains(&"{") && next.first().is_some_and(|first| first.text == "}");
            if open.is_empty() && !joined || closes_block || opens_statement(next, has_right_side) {
                break;
            }
            if !joined && open.last() == Some(&"{") {
                kept.push(*token);
            }
            rest = next;
            continue;
        }
        match token.text {
            ";" if open.is_empty() => break,
            "}" if open.is_empty() && in_block => break,
            "(" | "[" | "{" => open.push(token.text),
            ")" | "]" | "}" => drop(open.pop()),
            "~" | "=" => has_right_side = true,
            _ => {}
        }
        kept.push(*token);
        rest = after;
    }
    kept.pop_if(|last| last.class == Class::LineEnd);
    (Line { tokens: kept }, rest)
}

fn next_line<'a, 't>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    &tokens[tokens.iter().take_while(|token| token.class == Class::LineEnd).count()..]
}

/// Whether a line can only be a new statement, even though the one before it is unfinished.
fn opens_statement(tokens: &[Token], after_right_side: bool) -> bool {
    let mut line = tokens.iter().take_while(|token| token.class != Class::LineEnd);
    match tokens {
        [first, second, ..] if first.text == "field" && second.text == "{" => true,
        [first, second, ..]
            if is_opener(first.text) && [Class::Word, Class::Text, Class::Number].contains(&second.class) =>
        {
            !JOINING.contains(&second.text) && second.text != "where"
        }
        _ => after_right_side && line.any(|token| ["~", "->"].contains(&token.text)),
    }
}

pub fn is_opener(word: &str) -> bool {
    openers().any(|opener| opener == word)
}

pub fn openers() -> impl Iterator<Item = &'static str> {
    DECLARING.into_iter().chain(OTHER_OPENERS)
}

impl<'a> Piece<'a> {
    pub fn lines(&self) -> &[Line<'a>] {
        match self {
            Self::Line(line) => std::slice::from_ref(line),
            Self::Field(_, lines) => lines,
        }
    }
}

impl<'a> Line<'a> {
    pub fn whole(tokens: &[Token<'a>]) -> Option<Self> {
        let tokens: Vec<Token> = tokens.iter().filter(|token| token.class != Class::LineEnd).copied().collect();
        (!tokens.is_empty()).then_some(Self { tokens })
    }

    pub fn span(&self) -> Span {
        Span { start: self.tokens[0].span.start, end: self.tokens[self.tokens.len() - 1].span.end }
    }

    pub fn within_limits(&self) -> Result<()> {
        // For each open bracket, the operators that were waiting for their right sides when it opened.
        let mut outer = Vec::new();
        let (mut conditionals, mut tight, mut after_operand) = (0_usize, 0, false);
        for token in &self.tokens {
            match token.text {
                "(" | "[" | "{" => {
                    outer.push(conditionals);
                    conditionals += std::mem::take(&mut tight);
                }
                ")" | "]" | "}" => {
                    let before = outer.pop().unwrap_or(0);
                    (conditionals, tight) = (before, tight.max(conditionals.saturating_sub(before)));
                }
                "if" | "match" | "not" => conditionals += 1,
                "^" => tight += 1,
                "-" | "+" if !after_operand => tight += 1,
                "--" => tight += 2,
                "-" | "+" | "*" | "/" | "," | "=>" => tight = 0,
                _ => {}
            }
            after_operand = token.class != Class::Symbol || [")", "]", "}"].contains(&token.text);
            if outer.len() > MAX_BRACKETS || conditionals + tight > MAX_PENDING {
                let limit = format!("{MAX_BRACKETS} brackets, or {MAX_PENDING} conditions, signs and powers");
                return Err(Fault::new(format!("this expression nests too deeply: the limit is {limit}"))
                    .at(token.span, "past the limit")
                    .help("name its parts with `let`"));
            }
        }
        Ok(())
    }

    /// The names that a statement which cannot be read seems to declare: the words on its left, outside brackets.
    pub fn declared(&self) -> Vec<Word> {
        let (mut names, mut depth) = (Vec::new(), 0);
        for token in self.tokens.iter().take_while(|token| !["~", "=", ":", "<"].contains(&token.text)) {
            match token.text {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                _ if depth <= 0 && token.class == Class::Word => {
                    names.push(Word { text: normalised(token.text), span: token.span })
                }
                _ => {}
            }
        }
        names
    }
}
