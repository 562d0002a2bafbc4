//! A text file as UTF-8, in blocks of whole lines.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::bytes::Bytes;
use super::records::count_lines;
use crate::data::Options;
use crate::fault::Fault;
use crate::memory;

/// Small enough to stay in cache from reading to parsing.
const BLOCK: usize = 1 << 18;

/// Takes the place of a separator that is not one byte.
const STAND_IN: u8 = 0x1f;

pub struct Blocks {
    pub name: String,
    reader: Bytes,
    /// A separator that `STAND_IN` replaces.
    long_separator: Option<String>,
    /// The byte between the cells of a block, if it is stated.
    pub separator: Option<u8>,
    /// What was read beyond the last line end.
    rest: Vec<u8>,
    ended: bool,
}

impl Blocks {
    pub fn new(name: String, bytes: Bytes, options: &Options) -> Result<Self, Fault> {
        let encoding = options.encoding.as_deref().map(|label| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Fault::new(format!("`--encoding {label}`: there is no such encoding"))
                    .help("some names are utf-8, utf-16le, latin1, windows-1250, windows-1252, macintosh and shift_jis")
            })
        });

        let mut decoder = DecodeReaderBytesBuilder::new();
        // UTF-8 passes through undecoded, so that `as_text` can refuse bad bytes where a decoder would replace them.
        decoder
            .encoding(encoding.transpose()?.filter(|&encoding| encoding != UTF_8))
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true);
        let long_separator = options.separator.clone().filter(|text| text.len() > 1 || text == " ");
        let separator =
            long_separator.as_ref().map(|_| STAND_IN).or_else(|| options.separator.as_ref()?.bytes().next());
        Ok(Self {
            name,
            reader: Box::new(decoder.build(bytes)),
            long_separator,
            separator,
            rest: Vec::new(),
            ended: false,
        })
    }

    /// The next block, or none at the end of the file.
    pub fn next(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        let mut block = std::mem::take(&mut self.rest);
        while !self.ended {
            let start = block.len();
            memory::check(start, 16, || format!("one line of {}", self.name))?;
            block.reserve(BLOCK);
            let read = self.reader.by_ref().take(BLOCK as u64).read_to_end(&mut block);
            self.ended = read.map_err(|error| Fault::new(format!("cannot read {}: {error}", self.name)))? < BLOCK;
            if let Some(end) = last_line_end(&block[start..]).filter(|_| !self.ended) {
                self.rest = block.split_off(start + end);
                break;
            }
        }
        if let Some(separator) = &self.long_separator {
            block = with_stand_in(&block, separator.as_bytes());
        }
        Ok(Some(block).filter(|block| !block.is_empty()))
    }
}

/// Replaces the separators outside quoted cells. A run of spaces and tabs is one, and none at the start of a line.
fn with_stand_in(mut rest: &[u8], separator: &[u8]) -> Vec<u8> {
    let (mut out, mut is_quoted) = (Vec::with_capacity(rest.len()), false);
    while let Some(&byte) = rest.first() {
        let starts_cell = matches!(out.last(), None | Some(&(STAND_IN | b'\n' | b'\r')));
        let blank = (separator == b" " && byte == b'\t').then(|| &rest[1..]);
        if !is_quoted && let Some(after) = rest.strip_prefix(separator).or(blank) {
            out.extend((separator != b" " || !starts_cell).then_some(STAND_IN));
            rest = after;
            continue;
        }
        is_quoted = match byte {
            b'"' => !is_quoted && (starts_cell || out.ends_with(b"\"")),
            b'\n' | b'\r' => false,
            _ => is_quoted,
        };
        out.push(byte);
        rest = &rest[1..];
    }
    out
}

/// A fault for a line that `as_text` refused.
pub fn not_text(file: &str, line: usize) -> Fault {
    Fault::new(format!("{file}, line {line}: this is not UTF-8 text")).help(
        "name the file's encoding, as in `--encoding windows-1252` or `--encoding utf-16le`; xlsx, Parquet and gzip \
         are read only from files whose names end that way",
    )
}

/// The block as text, or else how many lines come before the first that is not.
pub fn as_text(block: &[u8]) -> Result<&str, usize> {
    let text = std::str::from_utf8(block).map_err(|error| count_lines(&block[..error.valid_up_to()]))?;
    // UTF-16 without a byte-order mark can be valid UTF-8, but is full of NULs.
    memchr::memchr(0, block).map_or(Ok(text), |at| Err(count_lines(&block[..at])))
}

/// Just past the last line end that more bytes could not lengthen.
fn last_line_end(bytes: &[u8]) -> Option<usize> {
    let settled = bytes.len() - bytes.iter().rev().take_while(|&&byte| byte == b'\r').count();
    memchr::memrchr2(b'\n', b'\r', &bytes[..settled]).map(|at| at + 1)
}
