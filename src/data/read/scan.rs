//! Parses the rows of a text table into the requested columns, several blocks at a time.
//!
//! Each block is parsed as if it began with a row. That is wrong only when the block before it ends inside quotes,
//! which shows when the results are joined in order; the block is then parsed again behind the unfinished row.

use rayon::prelude::*;

use super::blocks::{Blocks, as_text, not_text};
use super::delimited::{Delimited, Layout};
use super::number::{Doubt, Flaw, NumberReader, binary};
use super::numerals::Numerals;
use super::records::{BadQuote, Record, Records, count_lines, filled_width, is_blank, undouble};
use super::{Reading, Request, Sheet};
use crate::data::labels::Interner;
use crate::data::supply::{Lines, MOST_ELEMENTS, Source, Values};
use crate::data::{counted, quoted};
use crate::fault::Fault;

const BLOCKS_A_THREAD: usize = 4;

/// A column that is full makes room for so many more blocks.
const SPARE_BLOCKS: usize = 255;

/// After so many rows in turn that are not plain numerals, a block's other rows are not tried as such.
const PATIENCE: usize = 8;

/// Quotes still open after this many bytes are taken never to close.
const LONGEST_QUOTE: usize = 1 << 22;

pub fn scan(
    text: Delimited,
    layout: &Layout,
    requests: &[Request],
    warnings: &mut Vec<String>,
) -> Result<Sheet, Fault> {
    let Delimited { head, mut blocks, decimal } = text;
    let name = blocks.name.clone();
    let parser = Parser { name: &name, layout, requests, decimal };
    let mut whole = parser.stretch();
    whole.lines = layout.line + 1;

    let mut body = &head[layout.start..];
    // Empty lines before the first value are never missing values.
    while let Some(rest) = body.trim_start_matches([' ', '\t', ',', ';']).strip_prefix(['\r', '\n']) {
        body = rest;
    }
    whole.lines += count_lines(&head.as_bytes()[layout.start..head.len() - body.len()]);
    parser.join(&mut whole, parser.parse(body.as_bytes()))?;

    // A small file ends here, and never starts the threads.
    let mut batch: Vec<Vec<u8>> = blocks.next()?.into_iter().collect();
    let mut parsed: Vec<(Vec<u8>, Stretch)> = Vec::new();
    while !batch.is_empty() || !parsed.is_empty() {
        let join_and_read = || {
            for (block, stretch) in std::mem::take(&mut parsed) {
                let stretch = match std::mem::take(&mut whole.unfinished) {
                    row if row.is_empty() => stretch,
                    row => parser.parse(&[row, block].concat()),
                };
                parser.join(&mut whole, stretch)?;
            }
            read_batch(&mut blocks)
        };
        let parse = || batch.par_iter().map(|block| parser.parse(block)).collect::<Vec<_>>();
        let (next, stretches) = rayon::join(join_and_read, parse);
        parsed = std::mem::replace(&mut batch, next?).into_iter().zip(stretches).collect();
    }
    parser.finish(whole, warnings)
}

fn read_batch(blocks: &mut Blocks) -> Result<Vec<Vec<u8>>, Fault> {
    std::iter::from_fn(|| blocks.next().transpose()).take(BLOCKS_A_THREAD * rayon::current_num_threads()).collect()
}

#[inline]
fn is_total(cells: &[&str]) -> bool {
    const WORDS: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];
    let first = cells.iter().find(|cell| !cell.is_empty()).filter(|cell| cell.as_bytes()[0].is_ascii_alphabetic());
    first.is_some_and(|cell| WORDS.iter().any(|word| word.eq_ignore_ascii_case(cell.trim_end_matches(':'))))
}

struct Parser<'a> {
    name: &'a str,
    layout: &'a Layout,
    requests: &'a [Request],
    decimal: Option<char>,
}

/// The rows of some consecutive lines, which count from the first of them.
struct Stretch {
    columns: Vec<Column>,
    rows: usize,
    lines: usize,
    row_lines: Lines,
    /// How many of the last rows are empty.
    blanks: usize,
    /// The line of the last row, if that is headed like a total.
    total: Option<usize>,
    /// A last row whose quotes are still open.
    unfinished: Vec<u8>,
    /// The line at which parsing stopped, and why.
    problem: Option<(usize, Problem)>,
}

enum Column {
    Numbers(Vec<f64>, NumberReader),
    Labels(Interner),
}

enum Problem {
    NotText,
    Quote,
    Ragged { cells: usize, row: String },
    Cell { column: usize, cell: String, flaw: Flaw },
}

impl Parser<'_> {
    fn stretch(&self) -> Stretch {
        let column = |request: &Request| match request.reading {
            Reading::Labels => Column::Labels(Interner::default()),
            Reading::Numbers | Reading::Binary => Column::Numbers(Vec::new(), NumberReader::new(self.decimal)),
        };
        let columns = self.requests.iter().map(column).collect();
        let (row_lines, unfinished) = Default::default();
        Stretch { columns, rows: 0, lines: 0, row_lines, blanks: 0, total: None, unfinished, problem: None }
    }

    fn parse(&self, block: &[u8]) -> Stretch {
        let mut stretch = self.stretch();
        stretch.problem = self.parse_into(block, &mut stretch).err();
        stretch
    }

    fn parse_into(&self, block: &[u8], stretch: &mut Stretch) -> Result<(), (usize, Problem)> {
        let layout = self.layout;
        let text = as_text(block).map_err(|line| (line, Problem::NotText))?;
        let (mut records, mut cells) = (Records::new(text, layout.separator), Vec::new());
        let (mut numerals, mut misses) = (self.numerals(), 0);
        loop {
            if let Some(numerals) = numerals.as_mut().filter(|_| misses < PATIENCE) {
                misses = if self.push_numerals(numerals, text, &mut records, stretch) { 0 } else { misses + 1 };
            }
            let record = match records.next(&mut cells) {
                Ok(Some(record)) => record,
                Ok(None) => break,
                Err(BadQuote::Open) if block.len() - records.at < LONGEST_QUOTE => {
                    stretch.unfinished = block[records.at..].to_vec();
                    break;
                }
                Err(_) => return Err((records.line, Problem::Quote)),
            };
            if is_blank(&cells) {
                if !layout.keeps_blanks {
                    continue;
                }
                cells.resize(layout.most, "");
                // `""` is how a writer says that the only cell of a row is missing, so it counts even at the end.
                stretch.blanks = if record.has_quotes && layout.most == 1 { 0 } else { stretch.blanks + 1 };
            } else if cells.len() < layout.least || (cells.len() > layout.most && filled_width(&cells) > layout.most) {
                let row = text[record.start..records.at].trim().to_owned();
                return Err((record.line, Problem::Ragged { cells: cells.len(), row }));
            } else {
                stretch.blanks = 0;
                stretch.total = is_total(&cells).then_some(record.line);
            }
            self.push_row(&cells, record, stretch).map_err(|problem| (record.line, problem))?;
        }
        stretch.lines = records.line;
        Ok(())
    }

    fn numerals(&self) -> Option<Numerals> {
        let is_whole = self.requests.iter().all(|request| request.columns.iter().all(Option::is_some));
        Numerals::new(self.layout.separator, self.layout.most).filter(|_| is_whole && self.decimal != Some(','))
    }

    /// Takes some rows of plain numerals, if the next are such.
    fn push_numerals(&self, numerals: &mut Numerals, text: &str, records: &mut Records, stretch: &mut Stretch) -> bool {
        let end = numerals.read(text.as_bytes(), records.at);
        let (rows, first_line) = (numerals.rows(), records.line);
        let is_flawed = |request: &Request| {
            request.reading == Reading::Binary
                && request.columns.iter().flatten().any(|&at| rows.clone().any(|row| binary(row[at].value).is_err()))
        };
        if rows.len() == 0 || self.requests.iter().any(is_flawed) {
            return false;
        }
        for (request, values) in self.requests.iter().zip(&mut stretch.columns) {
            let cells = rows.clone().zip(first_line..).flat_map(|(row, line)| {
                request.columns.iter().flatten().map(move |&column| (&row[column], line, column))
            });
            match (values, &request.columns[..]) {
                (Column::Labels(labels), _) => cells.for_each(|(cell, ..)| labels.push(&text[cell.bytes.clone()])),
                (Column::Numbers(numbers, reader), &[Some(column)]) if reader.has_decimal_points() => {
                    numbers.extend(rows.clone().map(|row| row[column].value))
                }
                (Column::Numbers(numbers, reader), _) => cells.for_each(|(cell, line, column)| {
                    reader.see(&text[cell.bytes.clone()], line, column);
                    numbers.push(cell.value);
                }),
            }
        }
        stretch.row_lines.push(stretch.rows, first_line);
        (stretch.rows, stretch.blanks, stretch.total) = (stretch.rows + rows.len(), 0, None);
        (records.at, records.line) = (end, first_line + rows.len());
        true
    }

    #[inline]
    fn push_row(&self, cells: &[&str], record: Record, stretch: &mut Stretch) -> Result<(), Problem> {
        for (request, values) in self.requests.iter().zip(&mut stretch.columns) {
            for &column in &request.columns {
                let (column, cell) = column.map_or((0, ""), |column| (column, cells[column]));
                match values {
                    Column::Labels(labels) if !record.has_quotes => labels.push(cell),
                    // Two lone quotes in a column of tokens would otherwise swallow the rows between them.
                    Column::Labels(_)
                        if cell.contains(['\n', '\r']) && cell.contains(self.layout.separator as char) =>
                    {
                        return Err(Problem::Quote);
                    }
                    Column::Labels(labels) => labels.push(&undouble(cell)),
                    Column::Numbers(numbers, reader) => {
                        let mut value = reader.read(cell, record.line, column);
                        if request.reading == Reading::Binary {
                            value = value.and_then(binary).map_err(|_| Flaw::NotBinary);
                        }
                        numbers.push(value.map_err(|flaw| Problem::Cell { column, cell: cell.to_owned(), flaw })?);
                    }
                }
            }
        }
        stretch.row_lines.push(stretch.rows, record.line);
        stretch.rows += 1;
        Ok(())
    }

    fn join(&self, whole: &mut Stretch, next: Stretch) -> Result<(), Fault> {
        if let Some((line, problem)) = next.problem {
            return Err(self.fault(whole.lines + line, problem));
        }
        let widest = self.requests.iter().map(|request| request.columns.len()).max().unwrap_or(1);
        if (whole.rows + next.rows) * widest > MOST_ELEMENTS {
            return Err(Fault::new(format!("{} has more than {MOST_ELEMENTS} values of one variable", self.name)));
        }
        let rows = whole.rows + next.rows;
        // A column is held twice while it is laid out.
        let bytes = |request: &Request| request.columns.len() * if request.reading == Reading::Labels { 8 } else { 16 };
        let each = self.requests.iter().map(bytes).sum();
        crate::memory::check(rows, each, || format!("the first {rows} rows of {}", self.name))?;
        for pair in whole.columns.iter_mut().zip(&next.columns) {
            match pair {
                (Column::Numbers(numbers, reader), Column::Numbers(more, other)) => {
                    // Room that is never filled costs nothing, where each move touches new pages.
                    if numbers.len() + more.len() > numbers.capacity() {
                        numbers.reserve(SPARE_BLOCKS * more.len());
                    }
                    numbers.extend_from_slice(more);
                    reader.append(other, whole.lines);
                }
                (Column::Labels(labels), Column::Labels(more)) => labels.append(more),
                _ => unreachable!("every stretch answers the same requests"),
            }
        }
        whole.row_lines.append(&next.row_lines, whole.rows, whole.lines);
        whole.blanks = next.blanks + if next.blanks == next.rows { whole.blanks } else { 0 };
        if next.blanks < next.rows {
            whole.total = next.total.map(|line| whole.lines + line);
        }
        whole.rows += next.rows;
        whole.lines += next.lines;
        whole.unfinished = next.unfinished;
        Ok(())
    }

    fn finish(&self, whole: Stretch, warnings: &mut Vec<String>) -> Result<Sheet, Fault> {
        if !whole.unfinished.is_empty() {
            return Err(self.fault(whole.lines, Problem::Quote));
        }
        let rows = whole.rows - whole.blanks;
        if rows == 0 {
            return Err(Fault::new(format!("{} has a header but no rows", self.name)));
        }
        self.check_marks(&whole.columns, warnings)?;
        if let Some(line) = whole.total {
            warnings.push(format!("{}, line {line}: the last row looks like a total, but is read as data", self.name));
        }
        let values = whole.columns.into_iter().zip(self.requests).map(|(column, request)| match column {
            Column::Numbers(mut numbers, _) => {
                numbers.truncate(rows * request.columns.len());
                Values::Numbers(numbers)
            }
            Column::Labels(mut labels) => {
                labels.truncate(rows * request.columns.len());
                Values::Labels(labels.finish())
            }
        });
        let source = Source { name: self.name.to_owned(), lines: whole.row_lines };
        Ok(Sheet { source, rows, values: values.collect() })
    }

    fn check_marks(&self, columns: &[Column], warnings: &mut Vec<String>) -> Result<(), Fault> {
        let mut readers = columns.iter().filter_map(|column| match column {
            Column::Numbers(_, reader) => Some(reader),
            Column::Labels(_) => None,
        });
        let describe = |doubt: &Doubt| format!("{}: {}", self.locate(doubt.line, doubt.column), quoted(&doubt.cell));
        if let Some(doubt) = readers.clone().find_map(|reader| reader.ambiguity(self.layout.separator == b';')) {
            return Err(Fault::new(format!("{} is ambiguous: it may have decimals or thousands", describe(doubt)))
                .help("name the decimal mark with `--decimal ,` or `--decimal .`"));
        }
        if self.layout.separator == b';' || readers.clone().any(NumberReader::has_commas) {
            warnings.extend(readers.find_map(NumberReader::doubtful_points).map(|doubt| {
                format!("{} is read with a decimal point; if it marks thousands, pass `--decimal ,`", describe(doubt))
            }));
        }
        Ok(())
    }

    fn locate(&self, line: usize, column: usize) -> String {
        let column = self.layout.header.get(column).map_or_else(|| (column + 1).to_string(), |name| quoted(name));
        format!("{}, line {line}, column {column}", self.name)
    }

    fn fault(&self, line: usize, problem: Problem) -> Fault {
        let (name, layout) = (self.name, self.layout);
        match problem {
            Problem::NotText => not_text(name, line),
            Problem::Quote => Fault::new(format!("{name}, line {line}: a quote opens a cell and does not close it"))
                .help("a cell that holds a quote is put in quotes, with that one doubled: `\"\"\"\"`"),
            Problem::Ragged { cells, row } => {
                let (row, found) = (quoted(&row), counted(cells, "cell"));
                let model = if layout.header.is_empty() { "first row" } else { "header" };
                let help = match cells > layout.most {
                    true => "put quotes around a cell that holds the separator, such as a decimal comma",
                    false => "give the row a cell for every column, or remove it if it is not data",
                };
                Fault::new(format!("{name}, line {line}: {row} has {found}, but the {model} has {}", layout.least))
                    .help(help)
            }
            Problem::Cell { column, cell, flaw } => {
                let fault = flaw.fault(&self.locate(line, column), &cell);
                match layout.header.is_empty() && line == layout.line + 1 && flaw == Flaw::NotNumber {
                    true => fault.help("a matrix has only numbers, or names on both sides and an empty corner cell"),
                    false => fault,
                }
            }
        }
    }
}
