//! A statement as the grammar sees it, which is with one stand-in for every name, one for every number and one for
//! every text. pest takes its time over each character, and this leaves few.

use super::layout::Line;
use super::token::Class;
use crate::fault::Span;

pub struct Shape {
    pub text: String,
    /// By token: its place in that text.
    pub spans: Vec<Span>,
}

impl Shape {
    pub fn of(line: &Line) -> Self {
        let (tokens, mut end) = (&line.tokens, line.span().start);
        let (mut text, mut spans) = (String::with_capacity(3 * tokens.len()), Vec::with_capacity(tokens.len()));
        for token in tokens {
            if std::mem::replace(&mut end, token.span.end) != token.span.start {
                text.push(' ');
            }
            let start = text.len();
            text.push_str(match token.class {
                Class::Word if !is_keyword(token.text) => "x",
                // A digit would join a name or a number that is just before it.
                Class::Number => ".0",
                Class::Text => "\"\"",
                _ => token.text,
            });
            spans.push(Span { start, end: text.len() });
        }
        Self { text, spans }
    }
}

fn is_keyword(word: &str) -> bool {
    const KEYWORDS: [&str; 24] = [
        "and",
        "by",
        "censored",
        "const",
        "data",
        "else",
        "energy",
        "from",
        "given",
        "if",
        "let",
        "match",
        "node",
        "not",
        "observe",
        "or",
        "ordered",
        "plate",
        "potential",
        "score",
        "source",
        "then",
        "where",
        "within",
    ];
    KEYWORDS.contains(&word)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::syntax::Rule;
    use crate::syntax::token::tokens;
    use crate::syntax::tree::{Tree, Trees};

    #[test]
    fn every_word_of_the_grammar_is_a_keyword() {
        let quoted = include_str!("../../grammar/bn.pest").split('"');
        let words =
            Vec::from_iter(quoted.filter(|word| word.len() > 1 && word.bytes().all(|b| b.is_ascii_lowercase())));
        assert!(words.contains(&"within"));
        words.iter().for_each(|word| assert!(is_keyword(word), "{word}"));
    }

    const STATEMENTS: [&str; 8] = [
        "observe N [ N , 0 ] : N from T ~ N ( N -- 0 , N = [ 0 , - 0 ] ) within ( 0 , N ) where not N",
        "let N [ N ] = if 0 == T then - 0 else N [ N , N ] ( N [ : , 0 ] )",
        "const N = match N , N { T , - 0 => [ 0 , 0 ] ; N , N => ( 0 ) }",
        "plate N = { N , T , 0 } from T by T",
        "N [ N ] ~ N ( 0 )",
        "N , N -> N -- N",
        "N N [ N ]",
        "score N 0 0",
    ];

    /// A statement with these blanks, and with each name, number and text chosen in turn by `picks`.
    fn spelt(statement: &str, blanks: &[bool], picks: &[usize]) -> String {
        let spell = |((token, &blank), &pick): ((&str, &bool), &usize)| {
            let text = match token {
                "N" => ["a", "_", "e1", "é", "iffy", "data", "observe", "order", "sum", "x_1", "b", "c"][pick],
                "0" => ["0", "1.", ".5", "2e3", "10.25", "1e999"][pick % 6],
                "T" => ["\"\"", "\"~\"", "\"a b\"", "\"if\""][pick % 4],
                other => other,
            };
            format!("{text}{}", if blank { &"   "[pick % 3..] } else { "" })
        };
        statement.split(' ').zip(blanks).zip(picks).map(spell).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_statement_reads_the_same_by_its_shape_as_by_its_own_text(
            statement in prop::sample::select(&STATEMENTS[..]),
            blanks in prop::collection::vec(prop::bool::weighted(0.8), 40),
            picks in prop::collection::vec(prop::collection::vec(0..12_usize, 40), 4),
        ) {
            let trees = Trees::default();
            for picks in picks {
                let text = spelt(statement, &blanks, &picks);
                let line = Line::whole(&tokens(&text)).unwrap();
                let own = Shape { text: text.clone(), spans: line.tokens.iter().map(|token| token.span).collect() };
                let read = |tree: &Tree| tree.root(&line, &text).statement();
                prop_assert_eq!(
                    format!("{:?}", trees.of(&line).and_then(|tree| read(&tree))),
                    format!("{:?}", Tree::new(&line, &own, Rule::statement).and_then(|tree| read(&tree)))
                );
            }
        }
    }
}
