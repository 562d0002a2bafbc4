//! Results go to standard output, and everything else to standard error.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::path::{Path, PathBuf};

use terminal_size::Width;

use super::Failure;
use super::input::Source;
use crate::fault::Fault;
use crate::render;
use crate::render::canvas::Canvas;
use crate::render::terminal::{Terminal, printable_lines};

/// Writes a result through a buffer.
pub fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out)?;
    out.flush()
}

/// Writes a result that is laid out for the terminal, if there is one.
pub fn print_text(lay_out: impl FnOnce(Terminal) -> String) -> io::Result<()> {
    let text = lay_out(terminal(io::stdout().is_terminal()));
    print(|out| out.write_all(text.as_bytes()))
}

/// Whether the reader of the output has gone. The CSV writer wraps that error in its own.
pub fn is_closed(error: &io::Error) -> bool {
    match error.get_ref().and_then(|inner| inner.downcast_ref::<csv::Error>()).map(csv::Error::kind) {
        Some(csv::ErrorKind::Io(inner)) => is_closed(inner),
        _ => error.kind() == io::ErrorKind::BrokenPipe,
    }
}

pub fn report(faults: &[Fault], source: &Source) {
    let terminal = terminal(io::stderr().is_terminal());
    to_stderr(&render::fault::faults(faults, &source.name, &source.text, terminal));
}

pub fn warn(warnings: &[String]) {
    let terminal = terminal(io::stderr().is_terminal());
    warnings.iter().for_each(|warning| to_stderr(&render::fault::warning(warning, terminal)));
}

/// Says something that is no part of the result.
pub fn remark(message: &str) {
    to_stderr(&printable_lines(message));
}

fn to_stderr(text: &str) {
    // If standard error is closed, there is nowhere left to say so.
    let _ = io::stderr().write_all(text.as_bytes());
}

fn terminal(is_terminal: bool) -> Terminal {
    if !is_terminal {
        return Terminal::default();
    }
    let declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    let width = terminal_size::terminal_size().map(|(Width(columns), _)| usize::from(columns));
    Terminal { width, colour: !declined && !dumb }
}

/// Writes a file, unless it is or lies in one of the `inputs`. An earlier file stays whole until the new one is.
pub fn save(
    path: &Path,
    inputs: &[PathBuf],
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Fault> {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if inputs.iter().any(|input| real.starts_with(input)) {
        return Err(Fault::new(format!("`{}` is the model or its data, and would be lost", path.display()))
            .help("choose another name"));
    }
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|()| out.flush())
    };
    let written = match real.metadata() {
        Ok(earlier) if earlier.is_file() => replace(&real, fill),
        _ => File::create(path).and_then(|file| fill(&file)),
    };
    written.map_err(|error| Fault::new(format!("cannot write `{}`: {error}", path.display())))
}

fn replace(path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    // Opening it refuses a file that is read-only, which a renaming would not.
    let permissions = File::options().append(true).open(path)?.metadata()?.permissions();
    let draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    fill(draft.as_file())?;
    draft.as_file().set_permissions(permissions)?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Writes a drawing in the format that the name of the file gives, or with no file as SVG on standard output.
pub fn draw(drawing: &Canvas, path: Option<&Path>, inputs: &[PathBuf]) -> Result<(), Failure> {
    let Some(path) = path else { return Ok(print(|out| out.write_all(drawing.svg().as_bytes()))?) };
    let bytes = if is_png(path)? { render::png::png(drawing)? } else { drawing.svg().into_bytes() };
    Ok(save(path, inputs, |out| out.write_all(&bytes))?)
}

/// False for SVG.
pub fn is_png(path: &Path) -> Result<bool, Fault> {
    match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        "png" => Ok(true),
        "svg" => Ok(false),
        _ => Err(unknown_format(path, ".svg or .png")),
    }
}

pub fn unknown_format(path: &Path, known: &str) -> Fault {
    Fault::new(format!("the name `{}` does not say what to write", path.display())).help(format!("end it in {known}"))
}
