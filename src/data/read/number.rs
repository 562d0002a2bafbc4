//! Numbers as people write them, and whether a column's commas and points can be trusted.

use crate::data::quoted;
use crate::fault::Fault;

/// Reads the numbers of one variable, and remembers how they use their marks.
#[derive(Clone, Default)]
pub struct NumberReader {
    /// `--decimal`.
    decimal: Option<char>,
    point: Mark,
    comma: Mark,
    plain: String,
}

/// How a point or a comma has been used.
#[derive(Clone, Default)]
struct Mark {
    /// In some cell it can only be a decimal mark.
    is_decimal: bool,
    /// The first cell in which it could mark thousands.
    doubt: Option<Doubt>,
}

#[derive(Clone)]
pub struct Doubt {
    pub line: usize,
    pub column: usize,
    pub cell: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    NotNumber,
    NotFinite,
    NotBinary,
    /// It is a number only under some other `--decimal`, which is this.
    Marks(char),
}

/// Marks that never stand for anything but thousands.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

impl NumberReader {
    pub fn new(decimal: Option<char>) -> Self {
        Self { decimal, ..Self::default() }
    }

    /// The value of a cell, or NaN if it is missing.
    #[inline]
    pub fn read(&mut self, cell: &str, line: usize, column: usize) -> Result<f64, Flaw> {
        if self.decimal != Some(',')
            && let Ok(value) = cell.parse::<f64>()
            && value.is_finite()
        {
            self.point.see('.', cell, line, column);
            return Ok(value);
        }
        self.read_spelled(cell, line, column)
    }

    /// Takes note of a plain numeral that was read elsewhere.
    pub fn see(&mut self, cell: &str, line: usize, column: usize) {
        self.point.see('.', cell, line, column);
    }

    /// Whether further plain numerals can tell it nothing.
    pub fn has_decimal_points(&self) -> bool {
        self.point.is_decimal
    }

    fn read_spelled(&mut self, cell: &str, line: usize, column: usize) -> Result<f64, Flaw> {
        let decimal = self.decimal.unwrap_or(if cell.contains(',') { ',' } else { '.' });
        let Some(value) = self.parse(cell, decimal, self.decimal.is_some()) else {
            if is_missing(cell) {
                return Ok(f64::NAN);
            }
            let other = ['.', ','].into_iter().find(|&other| self.parse(cell, other, true).is_some());
            return truth(cell).ok_or(other.map_or(Flaw::NotNumber, Flaw::Marks));
        };
        if decimal == ',' { &mut self.comma } else { &mut self.point }.see(decimal, cell, line, column);
        if value.is_finite() { Ok(value) } else { Err(Flaw::NotFinite) }
    }

    /// A number with this decimal mark. The other mark may group thousands only if `is_stated`.
    fn parse(&mut self, cell: &str, decimal: char, is_stated: bool) -> Option<f64> {
        let other = if decimal == ',' { '.' } else { ',' };
        let (whole, fraction) = cell.split_once(decimal).map_or((cell, None), |(a, b)| (a, Some(b)));
        let thousands = whole.chars().find(|&c| c == other || SPACERS.contains(&c));
        if thousands.is_some_and(|mark| !is_grouped(whole, mark) || (mark == other && !is_stated)) {
            return None;
        }
        let signed = |c: char| if c == '−' { '-' } else { c };
        self.plain.clear();
        self.plain.extend(whole.chars().filter(|&c| Some(c) != thousands).map(signed));
        if let Some(fraction) = fraction {
            self.plain.push('.');
            self.plain.extend(fraction.chars().map(signed));
        }
        self.plain.parse().ok().filter(|value: &f64| !value.is_nan())
    }

    /// Takes in what another reader saw, in a stretch that begins at this line.
    pub fn append(&mut self, other: &Self, first_line: usize) {
        for (mine, theirs) in [(&mut self.point, &other.point), (&mut self.comma, &other.comma)] {
            mine.is_decimal |= theirs.is_decimal;
            let later = || theirs.doubt.clone().map(|doubt| Doubt { line: first_line + doubt.line, ..doubt });
            mine.doubt = mine.doubt.take().or_else(later);
        }
    }

    /// A cell that may be a thousand times what was read. Between semicolons, a comma is taken to be decimal.
    pub fn ambiguity(&self, has_semicolons: bool) -> Option<&Doubt> {
        let commas = self.comma.unsettled().filter(|_| !has_semicolons || self.point.is_decimal);
        let points = self.doubtful_points().filter(|_| self.has_commas());
        commas.or(points).filter(|_| self.decimal.is_none())
    }

    pub fn has_commas(&self) -> bool {
        self.comma.is_decimal || self.comma.doubt.is_some()
    }

    /// A cell with a point, if every point could mark thousands.
    pub fn doubtful_points(&self) -> Option<&Doubt> {
        self.point.unsettled().filter(|_| self.decimal.is_none())
    }
}

impl Mark {
    #[inline]
    fn see(&mut self, mark: char, cell: &str, line: usize, column: usize) {
        if self.is_decimal || !cell.bytes().any(|byte| byte == mark as u8) {
            return;
        }
        if !is_grouped(cell, mark) {
            self.is_decimal = true;
        } else if self.doubt.is_none() {
            self.doubt = Some(Doubt { line, column, cell: cell.to_owned() });
        }
    }

    fn unsettled(&self) -> Option<&Doubt> {
        self.doubt.as_ref().filter(|_| !self.is_decimal)
    }
}

/// Whether this is a whole number with `mark` between its thousands.
fn is_grouped(text: &str, mark: char) -> bool {
    let mut groups = text.trim_start_matches(['-', '+', '−']).split(mark);
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0') && is_digits(first))
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

/// A number in quotes. JSON has no decimal commas.
pub fn read_text(text: &str) -> Result<f64, Flaw> {
    if text.contains(',') { Err(Flaw::NotNumber) } else { NumberReader::new(None).read(text.trim(), 0, 0) }
}

/// The spellings of a missing number in R, pandas, spreadsheets, SQL, Stata and ARFF.
pub fn is_missing(cell: &str) -> bool {
    const SPELLINGS: [&str; 11] = ["", "NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", "None", "\\N", ".", "?"];
    SPELLINGS.iter().any(|spelling| spelling.eq_ignore_ascii_case(cell))
}

fn truth(cell: &str) -> Option<f64> {
    let is_any = |words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    is_any(["true", "yes"]).then_some(1.0).or(is_any(["false", "no"]).then_some(0.0))
}

#[inline]
pub fn binary(value: f64) -> Result<f64, Flaw> {
    if value == 0.0 || value == 1.0 || value.is_nan() { Ok(value) } else { Err(Flaw::NotBinary) }
}

impl Flaw {
    pub fn fault(self, place: &str, cell: &str) -> Fault {
        let (what, help) = match self {
            Self::NotNumber => (
                "is not a number",
                "write a plain number, or leave the cell empty or `NA`; labels need a type, as in `data g[n]: group`"
                    .into(),
            ),
            Self::NotFinite => ("is not a finite number", "write `NA` if the value is missing".into()),
            Self::NotBinary => ("is neither 0 nor 1", "write 0 or 1, true or false, yes or no".into()),
            Self::Marks(mark) => {
                ("is not a plain number", format!("pass `--decimal {mark}` if that is the decimal mark"))
            }
        };
        Fault::new(format!("{place}: {} {what}", quoted(cell))).help(help)
    }
}
