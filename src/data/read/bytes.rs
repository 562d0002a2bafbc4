//! Where the bytes of a text come from: a file, a gzipped file, or standard input.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::OnceLock;

use flate2::read::MultiGzDecoder;

use crate::fault::Fault;
use crate::memory;

/// A packed file may grow so many times, beyond a size that any may have. Real tables pack 3 to 30 times.
const MOST_GROWTH: u64 = 200;
const ALWAYS_ALLOWED: u64 = 64 << 20;

pub type Bytes = Box<dyn Read + Send>;

/// Fails once it has given more than `most` bytes.
struct Unpacker {
    inner: MultiGzDecoder<File>,
    given: u64,
    most: u64,
}

pub fn file(path: &Path) -> Result<File, Fault> {
    File::open(path).map_err(|error| cannot_open(path, &error))
}

pub fn gunzipped(path: &Path) -> Result<Bytes, Fault> {
    let file = file(path)?;
    Ok(Box::new(Unpacker { most: most_unpacked(&file), inner: MultiGzDecoder::new(file), given: 0 }))
}

/// It is held whole, because a sweep reads its data once for each run.
pub fn standard_input() -> Result<&'static [u8], Fault> {
    static HELD: OnceLock<Result<Vec<u8>, Fault>> = OnceLock::new();
    let read = || {
        let mut bytes = Vec::new();
        let read = io::stdin().lock().take(memory::budget() as u64 / 4 + 1).read_to_end(&mut bytes);
        read.map_err(|error| Fault::new(format!("cannot read standard input: {error}")))?;
        memory::check(bytes.len(), 4, || "standard input".to_owned()).map(|()| bytes)
    };
    HELD.get_or_init(read).as_deref().map_err(Fault::clone)
}

pub fn held(bytes: impl AsRef<[u8]> + Send + 'static) -> Bytes {
    Box::new(Cursor::new(bytes))
}

pub fn most_unpacked(packed: &File) -> u64 {
    ALWAYS_ALLOWED + packed.metadata().map_or(0, |about| about.len().saturating_mul(MOST_GROWTH))
}

pub fn too_packed(most: u64) -> String {
    format!("it unpacks to more than {}, which is the limit for a file of its size", memory::shown(most as usize))
}

impl Read for Unpacker {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.given += count as u64;
        if self.given > self.most { Err(io::Error::other(too_packed(self.most))) } else { Ok(count) }
    }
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
