//! Text that is safe for a terminal and fits it.

use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

/// What is known of the stream that text is bound for. The default suits a file or a pipe.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terminal {
    pub width: Option<usize>,
    pub colour: bool,
}

impl Terminal {
    /// The printable lines of a paragraph, leaving `margin` columns free. Lines break at spaces alone.
    pub fn wrap(self, text: &str, margin: usize) -> Vec<String> {
        let text = printable_lines(text);
        let Some(width) = self.width else { return text.lines().map(str::to_owned).collect() };
        let options = Options::new(width.saturating_sub(margin).max(20))
            .break_words(false)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation)
            .wrap_algorithm(WrapAlgorithm::FirstFit);
        textwrap::wrap(&text, options).into_iter().map(String::from).collect()
    }
}

/// The text on one line, with a visible stand-in for each control character.
pub fn printable(text: &str) -> String {
    text.chars().map(visible).collect()
}

/// Like `printable`, but line feeds and tabs stay.
pub fn printable_lines(text: &str) -> String {
    text.chars().map(|c| if matches!(c, '\n' | '\t') { c } else { visible(c) }).collect()
}

fn visible(c: char) -> char {
    const CONTROL_PICTURES: u32 = 0x2400;
    match c {
        '\0'..='\x1f' => char::from_u32(CONTROL_PICTURES + c as u32).unwrap_or(char::REPLACEMENT_CHARACTER),
        // The other controls, and the marks that reorder the text after them.
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}

/// A count with its thousands marked: "12,500".
pub fn grouped(count: usize) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}

/// A count of something with a regular plural: "1 chain", "4 chains".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_keeps_words_and_numbers_whole() {
        let text = "the well-known value -1.25e-17 in some/rather/long/path/to/the-data.csv is not positive";
        let lines = Terminal { width: Some(24), colour: false }.wrap(text, 4);
        assert!(lines.len() > 2);
        assert_eq!(lines.join(" "), text);
    }

    #[test]
    fn control_characters_become_visible() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}α"), "a␛[2J␊\u{fffd}α");
        assert_eq!(printable_lines("a\x07\nb"), "a␇\nb");
    }

    #[test]
    fn counts_read_as_words_do() {
        assert_eq!(counted(1, "row"), "1 row");
        assert_eq!(counted(1_002_030, "row"), "1,002,030 rows");
    }
}
