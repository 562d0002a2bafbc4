//! Any text as tokens, for `layout` to group, `shape` to stand in for and `complaint` to quote.
//!
//! A word, a number and a text end where the grammar's rules end them. They are cut here by hand because pest would
//! take as long over this pass as over the statements themselves.

use unicode_ident::{is_xid_continue, is_xid_start};

use crate::fault::Span;

const PAIRS: [&str; 12] = ["->", "--", "=>", "==", "!=", "<=", ">=", "**", "&&", "||", "//", "/*"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    LineEnd,
    Number,
    Word,
    Text,
    Symbol,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub span: Span,
}

/// Blanks and comments leave none.
pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut start) = (Vec::with_capacity(text.len() / 3), 0);
    while let Some((class, length)) = first(&text[start..]) {
        let span = Span { start, end: start + length };
        tokens.extend(class.map(|class| Token { class, text: &text[start..span.end], span }));
        start = span.end;
    }
    tokens
}

/// The class and the length of what the text starts with.
fn first(text: &str) -> Option<(Option<Class>, usize)> {
    let initial = text.chars().next()?;
    let until = |from: usize, stops: fn(char) -> bool| text[from..].find(stops).map_or(text.len(), |at| from + at);
    let (class, length) = match initial {
        '\r' if text.starts_with("\r\n") => (Class::LineEnd, 2),
        '\r' | '\n' => (Class::LineEnd, 1),
        '#' => return Some((None, until(1, |next| matches!(next, '\r' | '\n')))),
        _ if initial.is_whitespace() => return Some((None, initial.len_utf8())),
        '0'..='9' | '.' if let Some(length) = number(text.as_bytes()) => (Class::Number, length),
        '"' if let end = until(1, |next| matches!(next, '"' | '\r' | '\n'))
            && text[end..].starts_with('"') =>
        {
            (Class::Text, end + 1)
        }
        _ if initial == '_' || is_xid_start(initial) => {
            (Class::Word, until(initial.len_utf8(), |next| !is_xid_continue(next)))
        }
        _ if PAIRS.iter().any(|pair| text.as_bytes().starts_with(pair.as_bytes())) => (Class::Symbol, 2),
        _ => (Class::Symbol, initial.len_utf8()),
    };
    Some((Some(class), length))
}

/// The length of the number that the text starts with.
fn number(text: &[u8]) -> Option<usize> {
    let after_digits = |from: usize| from + text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let whole = after_digits(0);
    let end = if text.get(whole) == Some(&b'.') { after_digits(whole + 1) } else { whole };
    let exponent = match text[end..] {
        _ if whole == 0 && end == 1 => return None,
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 2,
        [b'e' | b'E', b'0'..=b'9', ..] => 1,
        _ => return Some(end),
    };
    Some(after_digits(end + exponent))
}

#[cfg(test)]
mod tests {
    use pest::Parser;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::syntax::{Grammar, Rule};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn words_numbers_and_texts_end_where_the_grammar_ends_them(text in "[019.eE+\\-_\"a é\u{301}٣\r\n]{1,7}") {
            let (class, length) = first(&text).unwrap();
            for (rule, wanted) in [(Rule::word, Class::Word), (Rule::number, Class::Number), (Rule::text, Class::Text)] {
                let parsed = Grammar::parse(rule, &text).ok().map(|pairs| pairs.as_str().len());
                prop_assert_eq!(parsed, (class == Some(wanted)).then_some(length));
            }
        }
    }
}
