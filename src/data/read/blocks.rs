//! A text file as UTF-8, in blocks of whole lines.

use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::records::count_lines;
use crate::data::Options;
use crate::fault::Fault;

/// Small enough to stay in cache from reading to parsing.
const BLOCK: usize = 1 << 18;

pub struct Blocks {
    pub name: String,
    reader: Box<dyn Read + Send>,
    /// What was read beyond the last line end.
    rest: Vec<u8>,
    ended: bool,
}

impl Blocks {
    pub fn open(path: &Path, options: &Options) -> Result<Self, Fault> {
        let encoding = options.encoding.as_deref().map(|label| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Fault::new(format!("`--encoding {label}`: there is no such encoding"))
                    .help("some names are utf-8, utf-16le, latin1, windows-1250, windows-1252, macintosh and shift_jis")
            })
        });
        let file = std::fs::File::open(path).map_err(|error| cannot_open(path, &error))?;
        let mut decoder = DecodeReaderBytesBuilder::new();
        // UTF-8 passes through undecoded, so that `as_text` can refuse bad bytes where a decoder would replace them.
        decoder
            .encoding(encoding.transpose()?.filter(|&encoding| encoding != UTF_8))
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true);
        let reader = Box::new(decoder.build(file));
        Ok(Self { name: path.display().to_string(), reader, rest: Vec::new(), ended: false })
    }

    /// The next block, or none at the end of the file.
    pub fn next(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        let mut block = std::mem::take(&mut self.rest);
        while !self.ended {
            let start = block.len();
            block.reserve(BLOCK);
            let read = self.reader.by_ref().take(BLOCK as u64).read_to_end(&mut block);
            self.ended = read.map_err(|error| Fault::new(format!("cannot read {}: {error}", self.name)))? < BLOCK;
            if let Some(end) = last_line_end(&block[start..]).filter(|_| !self.ended) {
                self.rest = block.split_off(start + end);
                break;
            }
        }
        Ok(Some(block).filter(|block| !block.is_empty()))
    }
}

/// A fault for a line that `as_text` refused.
pub fn not_text(file: &str, line: usize) -> Fault {
    Fault::new(format!("{file}, line {line}: this is not UTF-8 text"))
        .help("name the file's encoding, as in `--encoding windows-1252` or `--encoding utf-16le`")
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

fn cannot_open(path: &Path, error: &std::io::Error) -> Fault {
    if error.kind() != std::io::ErrorKind::NotFound {
        return Fault::new(format!("cannot read {}: {error}", path.display()));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let neighbours: Vec<String> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Fault::new(format!("there is no file {}", path.display())).suggest(&name, neighbours.iter().map(String::as_str))
}
