//! The options that commands share, and how the value of an option is read.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum};

use crate::compile::Goal;
use crate::data::DateOrder;
use crate::data::{self, Grid, Input};
use crate::infer::Settings;
use crate::posterior::Sampling;
use crate::render::terminal::grouped;

const MOST_THINNING: usize = 1_000_000;
pub const MOST_THREADS: usize = 1_024;

#[derive(Args)]
pub struct ModelOptions {
    /// The model: a .bn file, or a .bif, .xmlbif or .uai network
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,

    /// Replace a constant
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = pair, help_heading = "Model")]
    pub sets: Vec<(String, String)>,

    /// Add evidence on a random node or one of its elements, as in "y[3]=0.5"
    #[arg(long = "given", value_name = "NAME=VALUE", value_parser = pair, help_heading = "Model")]
    pub givens: Vec<(String, String)>,

    /// Intervene: set a node or one of its elements, and cut it from its parents
    #[arg(long = "do", value_name = "NAME=VALUE", value_parser = pair, help_heading = "Model")]
    pub interventions: Vec<(String, String)>,

    /// Start every chain, or the search for a mode, with a node or one of its elements at this value
    #[arg(long = "init", value_name = "NAME=VALUE", value_parser = pair, help_heading = "Model")]
    pub inits: Vec<(String, String)>,
}

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub struct DataOptions {
    /// A table or a JSON file, - for standard input, or with NAME= a bare matrix; replaces the model's sources
    #[arg(long = "data", value_name = "[NAME=]FILE", value_parser = PathBufValueParser::new().map(input))]
    pub files: Vec<Input>,

    /// Read a variable or a plate from a column of another name
    #[arg(long = "column", value_name = "NAME=COLUMN", value_parser = pair)]
    pub columns: Vec<(String, String)>,

    /// The size of a plate that the data does not settle
    #[arg(long = "size", value_name = "PLATE=N", value_parser = size)]
    pub sizes: Vec<(String, usize)>,

    #[command(flatten)]
    pub format: FormatOptions,
}

#[derive(Args)]
pub struct FormatOptions {
    /// The encoding of text files that are not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,

    /// The decimal mark, "." or ",", for a file where 1,250 could be read either way
    #[arg(long, value_name = "MARK", value_parser = decimal)]
    pub decimal: Option<char>,
    /// What stands between cells, such as "|", "::" or "space" [default: a comma, a semicolon or a tab]
    #[arg(long, value_name = "TEXT", value_parser = separator)]
    pub separator: Option<String>,
    /// The names of the columns, for text files and sheets that have no header
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    pub header: Option<Vec<String>>,
    /// How to read labels such as 03/04/2024: dmy, mdy, ymd, or text if they are not dates
    #[arg(long, value_name = "ORDER", value_parser = dates)]
    pub dates: Option<DateOrder>,
}

#[derive(Args)]
#[command(next_help_heading = "Simulation")]
pub struct DesignOptions {
    /// Values for an input, up to and including HI; several grids are crossed
    #[arg(long, value_name = "NAME=LO:HI:STEP", value_parser = grid)]
    pub grid: Vec<Grid>,

    /// One seed gives one result [default: drawn and printed]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

#[derive(Args)]
#[command(next_help_heading = "Inference")]
pub struct ChainOptions {
    /// Markov chains to run
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = count(1..=Sampling::MOST_CHAINS))]
    pub chains: usize,
    /// Sweeps to discard at the start of each chain
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = count(0..=Sampling::MOST_SWEEPS))]
    pub warmup: usize,
    /// Sweeps for each draw that is kept
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1..=MOST_THINNING))]
    pub thin: usize,
    /// The number of the first chain, so that separate processes make the chains that one would
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1..=1_000_000_000))]
    first_chain: usize,
    /// One seed gives one result, whatever the thread count [default: drawn and printed]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Threads to work on [default: one for each processor]
    #[arg(long, value_name = "N", value_parser = count(1..=MOST_THREADS))]
    pub threads: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Method {
    Auto,
    Sample,
    Map,
    Mle,
}

impl DataOptions {
    pub fn for_reading(&self) -> data::Options {
        self.format.over(data::Options {
            columns: self.columns.clone(),
            sizes: self.sizes.clone(),
            ..Default::default()
        })
    }
}

impl FormatOptions {
    /// Replaces whichever of the defaults are given.
    pub fn over(&self, defaults: data::Options) -> data::Options {
        data::Options {
            encoding: self.encoding.clone().or(defaults.encoding),
            decimal: self.decimal.or(defaults.decimal),
            separator: self.separator.clone().or(defaults.separator),
            header: self.header.clone().or(defaults.header),
            dates: self.dates.or(defaults.dates),
            ..defaults
        }
    }
}

impl ChainOptions {
    pub fn settings(&self, draws: usize, seed: u64) -> Settings {
        let sampling = Sampling { chains: self.chains, warmup: self.warmup, draws, thin: self.thin };
        Settings::new(sampling, (self.first_chain as u64 - 1..).take(self.chains).collect(), seed)
    }
}

impl Method {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

impl From<Method> for Goal {
    fn from(method: Method) -> Self {
        match method {
            Method::Auto => Self::Posterior,
            Method::Sample => Self::Sample,
            Method::Map => Self::Map,
            Method::Mle => Self::Mle,
        }
    }
}

/// A drawn seed has 32 bits, which are short to retype and survive a JSON reader that holds numbers as doubles.
pub fn seed(chosen: Option<u64>) -> u64 {
    chosen.unwrap_or_else(|| rand::random::<u32>().into())
}

/// Reads a whole number within a range.
pub fn count(range: RangeInclusive<usize>) -> impl Fn(&str) -> Result<usize, String> + Clone {
    move |text| {
        let expected = || format!("expected a whole number from {} to {}", range.start(), grouped(*range.end()));
        text.trim().parse().ok().filter(|count| range.contains(count)).ok_or_else(expected)
    }
}

pub fn name(text: &str) -> Result<String, String> {
    match text.trim() {
        "" => Err("expected the name of a node".to_owned()),
        name => Ok(name.to_owned()),
    }
}

pub fn weight(text: &str) -> Result<f64, String> {
    text.trim()
        .parse()
        .ok()
        .filter(|weight| (0.0..=1e12).contains(weight))
        .ok_or_else(|| "expected a number from 0 to 1e12".to_owned())
}

/// Splits at the commas outside brackets.
pub fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    text.split(move |c| {
        depth = depth.saturating_add_signed(isize::from("[(".contains(c)) - isize::from("])".contains(c)));
        c == ',' && depth == 0
    })
}

/// The same, with each name written as results do.
pub fn split_names(text: &str) -> Vec<String> {
    let plain = |name: &str| match name.trim().strip_suffix(']').and_then(|name| name.split_once('[')) {
        Some((node, labels)) => format!(
            "{}[{}]",
            node.trim(),
            labels.split(',').map(|label| label.trim().trim_matches('"')).collect::<Vec<_>>().join(",")
        ),
        None => name.trim().to_owned(),
    };
    split_list(text).map(plain).filter(|name| !name.is_empty()).collect()
}

pub fn grid(text: &str) -> Result<Grid, String> {
    const SHAPE: &str = "expected NAME=LO:HI:STEP, as in x=0:100:2.5";
    let (name, range) = pair(text).map_err(|_| SHAPE)?;
    let [lo, hi, step] = range.split(':').collect::<Vec<_>>()[..] else { return Err(SHAPE.to_owned()) };
    let number = |text: &str| {
        let number = text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
        number.ok_or_else(|| format!("`{text}` is not a finite number; {SHAPE}"))
    };
    let grid = Grid { name, lo: number(lo)?, hi: number(hi)?, step: number(step)? };
    if grid.step <= 0.0 {
        return Err(format!("the step must be above 0, but it is {step}"));
    }
    if grid.lo > grid.hi {
        return Err(format!("a grid runs upwards, but {lo} is above {hi}"));
    }
    Ok(grid)
}

/// Splits at the first `=` outside brackets, since a label may hold one.
pub fn pair(text: &str) -> Result<(String, String), String> {
    let mut depth = 0_usize;
    let split = text.split_once(|c| {
        match c {
            '[' => depth += 1,
            ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == '=' && depth == 0
    });
    match split.map(|(name, value)| (name.trim(), value.trim())) {
        None => Err("expected a name, then `=`, then a value".to_owned()),
        Some(("", _)) => Err("expected a name before the `=`".to_owned()),
        Some((_, "")) => Err("expected a value after the `=`".to_owned()),
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
    }
}

fn size(text: &str) -> Result<(String, usize), String> {
    let (plate, size) = pair(text)?;
    Ok((plate, count(1..=u32::MAX as usize)(&size)?))
}

/// A file that exists is never read as `NAME=FILE`, whatever it is called.
fn input(path: PathBuf) -> Input {
    let is_name = |name: &str| !name.is_empty() && !name.contains(['/', '\\', '.']);
    match path.to_str().and_then(|text| text.split_once('=')) {
        Some((name, file)) if is_name(name) && !path.exists() => {
            Input { name: Some(name.to_owned()), path: file.into() }
        }
        _ => Input { name: None, path },
    }
}

fn dates(text: &str) -> Result<DateOrder, String> {
    serde_json::from_value(text.into()).map_err(|_| "expected `dmy`, `mdy`, `ymd` or `text`".to_owned())
}

fn separator(text: &str) -> Result<String, String> {
    match text {
        "tab" | "\\t" => Ok("\t".to_owned()),
        "space" => Ok(" ".to_owned()),
        _ if text.is_empty() || text.contains(|c: char| c.is_alphanumeric() || "\"\n\r".contains(c)) => {
            Err("expected `tab`, `space`, or marks such as `|` and `::`".to_owned())
        }
        _ => Ok(text.to_owned()),
    }
}

pub fn memory(text: &str) -> Result<usize, String> {
    let bytes = text.trim().parse::<bytesize::ByteSize>().ok().and_then(|size| usize::try_from(size.0).ok());
    let expected = || {
        format!("expected a size such as 500MB or 8GiB, and at least {}", crate::memory::shown(crate::memory::LEAST))
    };
    bytes.filter(|&bytes| bytes >= crate::memory::LEAST).ok_or_else(expected)
}

fn decimal(text: &str) -> Result<char, String> {
    match text {
        "." | "point" => Ok('.'),
        "," | "comma" => Ok(','),
        _ => Err("expected `.` or `,`".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_value_is_refused_or_lies_in_its_range(text in r#"([xé日 ]?=?([-+.,:=\[\]()"]|[0-9]{1,22}|e[0-9]{1,3}|inf|nan|[kGE]i?B|\PC){0,7})"#) {
            if let Ok(grid) = grid(&text) {
                prop_assert!(grid.step > 0.0 && grid.lo <= grid.hi && grid.hi.is_finite());
            }
            prop_assert!(pair(&text).ok().is_none_or(|(name, value)| !name.is_empty() && !value.is_empty()));
            prop_assert!(size(&text).ok().is_none_or(|(_, size)| size > 0));
            prop_assert!(weight(&text).ok().is_none_or(f64::is_finite));
            prop_assert!(memory(&text).ok().is_none_or(|bytes| bytes >= crate::memory::LEAST));
            prop_assert!(separator(&text).ok().is_none_or(|marks| !marks.is_empty()));
            prop_assert!(split_names(&text).iter().all(|name| !name.is_empty()));
            prop_assert_eq!(Vec::from_iter(split_list(&text)).join(","), text);
        }
    }

    #[test]
    fn a_pair_splits_outside_brackets() {
        assert_eq!(pair("y[a=b] = c=d"), Ok(("y[a=b]".to_owned(), "c=d".to_owned())));
        assert!(pair("y[a=b]").is_err());
    }

    #[test]
    fn a_folder_with_an_equals_sign_is_no_name() {
        assert_eq!(input("runs/seed=1/table.csv".into()).name, None);
        assert_eq!(input("R=runs/seed=1.csv".into()).path, PathBuf::from("runs/seed=1.csv"));
    }
}
