//! From the paths on the command line to a checked model and its data.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use flate2::read::MultiGzDecoder;

use super::options::{DataOptions, ModelOptions};
use crate::data::{self, Dataset, Grid};
use crate::fault::Fault;
use crate::infer::Instance;
use crate::memory::pages;
use crate::model::network::{Format, Network, uai};
use crate::model::{self, Model, Overrides, Role};

/// Far more than anyone writes, and little enough to refuse a data file given in a model's place at once.
const LARGEST_MODEL_MB: u64 = 16;
/// The terms of a model with more bytes than this fill several huge pages.
const LONG_MODEL: usize = 24 << 10;

/// The text of a model.
#[derive(Default)]
pub struct Source {
    /// The path as the user wrote it.
    pub name: String,
    pub text: String,
    pub time_to_read: Duration,
    /// Present for a network file, with the evidence from any file beside it.
    pub network: Option<Network>,
    evidence: Vec<(String, String)>,
}

/// What there is to tell about the data that was read.
#[derive(Default)]
pub struct Remarks {
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl Source {
    /// Becomes the model at a path. The text is there even if its tables are at fault, for the message to point into.
    pub fn load(&mut self, path: &Path) -> Result<&Self, Fault> {
        *self = Self::read(path)?;
        if self.text.len() <= LONG_MODEL {
            pages::keep_small();
        }
        self.read_network(path).map(|()| &*self)
    }

    pub fn read(path: &Path) -> Result<Self, Fault> {
        let started = Instant::now();
        let name = path.display().to_string();
        let limit = LARGEST_MODEL_MB << 20;
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| {
                let reader: Box<dyn Read> =
                    if Format::of(path).1 { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
                reader.take(limit + 1).read_to_end(&mut bytes)
            })
            .map_err(|error| Fault::new(format!("cannot read the model `{name}`: {error}")))?;
        if bytes.len() as u64 > limit {
            let message = format!("`{name}` is too large for a model: the limit is {LARGEST_MODEL_MB} MB");
            return Err(Fault::new(message).help("a data file goes after `--data`"));
        }
        let text = str::from_utf8(&bytes).map_err(|error| {
            let (before, after) = bytes.split_at(error.valid_up_to());
            let line = String::from_utf8_lossy(before).replace("\r\n", "\n").matches(['\r', '\n']).count() + 1;
            Fault::new(format!("the model `{name}` is not UTF-8 text: line {line} has the byte {:#04X}", after[0]))
                .help("save the file with the encoding UTF-8")
        })?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).to_owned();
        Ok(Self { name, text, time_to_read: started.elapsed(), ..Self::default() })
    }

    /// Reads the tables of a network file, and for `NAME.uai` any `NAME.uai.evid`.
    pub fn read_network(&mut self, path: &Path) -> Result<(), Fault> {
        let (started, (format, is_packed)) = (Instant::now(), Format::of(path));
        self.network = format.unwrap_or_default().read(&self.text).transpose()?;
        let beside = if is_packed { path.with_extension("evid") } else { path.with_added_extension("evid") };
        if format == Some(Format::Uai) && beside.exists() {
            let fault = |problem| Fault::new(format!("cannot read the evidence in `{}`: {problem}", beside.display()));
            self.evidence = uai::evidence(&Self::read(&beside)?.text).map_err(fault)?;
            super::streams::remark(&format!(
                "Evidence on {} variables comes from {}.\n",
                self.evidence.len(),
                beside.display()
            ));
        }
        self.time_to_read += started.elapsed();
        Ok(())
    }

    /// That of a file which holds the text as it is.
    pub fn extension(&self) -> &'static str {
        match Format::of(Path::new(&self.name)).0.unwrap_or_default() {
            Format::Bn => "bn",
            Format::Bif => "bif",
            Format::Xmlbif => "xmlbif",
            Format::Uai => "uai",
        }
    }

    pub fn overrides(&self, options: &ModelOptions) -> Overrides {
        let (sets, inits, interventions) = (options.sets.clone(), options.inits.clone(), options.interventions.clone());
        Overrides { sets, givens: [&self.evidence[..], &options.givens].concat(), inits, interventions }
    }

    pub fn check(&self, options: &ModelOptions) -> Result<Model, Vec<Fault>> {
        self.check_with(&self.overrides(options))
    }

    pub fn check_with(&self, overrides: &Overrides) -> Result<Model, Vec<Fault>> {
        match &self.network {
            Some(network) => model::check_network(network, &self.text, overrides),
            None => model::check(&self.text, overrides),
        }
    }
}

/// The model and its data files, which nothing may write over.
pub fn protected(model: &Model, path: &Path, options: &DataOptions) -> Vec<PathBuf> {
    let files = inputs(model, path, options).into_iter().map(|input| input.path).chain([path.to_owned()]);
    files.filter_map(|path| path.canonicalize().ok()).collect()
}

/// The files of `--data`, or else the sources that the model at `path` names.
pub fn inputs(model: &Model, path: &Path, options: &DataOptions) -> Vec<data::Input> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let sources = model.sources.iter().map(|source| data::Input { name: None, path: folder.join(source) });
    if options.files.is_empty() { sources.collect() } else { options.files.clone() }
}

pub fn load(model: &Model, path: &Path, options: &DataOptions) -> Result<Dataset, Vec<Fault>> {
    data::load(model, &inputs(model, path, options), &options.for_reading())
}

/// For a simulation. A grid replaces the model's sources, and so does a size if the model has no inputs.
pub fn load_design(model: &Model, path: &Path, options: &DataOptions, grids: &[Grid]) -> Result<Dataset, Vec<Fault>> {
    let has_inputs = model.nodes.iter().any(|node| matches!(node.role, Role::Data));
    let needs_sources = grids.is_empty() && (has_inputs || options.sizes.is_empty());
    let files = if needs_sources { inputs(model, path, options) } else { options.files.clone() };
    data::load_design(model, &files, grids, &options.for_reading())
}

/// Checks the data against the model.
pub fn bind(model: &Model, dataset: Dataset) -> Result<(Instance<'_>, Remarks), Fault> {
    let Dataset { axes, arrays, notes, mut warnings } = dataset;
    let instance = Instance::new(model, axes, arrays)?;
    warnings.extend(instance.warnings());
    Ok((instance, Remarks { notes: notes.iter().map(ToString::to_string).collect(), warnings }))
}

impl Remarks {
    /// For a command that reads no data, where the options that describe it can do nothing.
    pub fn unread(options: &DataOptions) -> Self {
        let idle = [
            ("--column", !options.columns.is_empty()),
            ("--size", !options.sizes.is_empty()),
            ("--encoding", options.format.encoding.is_some()),
            ("--decimal", options.format.decimal.is_some()),
            ("--separator", options.format.separator.is_some()),
            ("--header", options.format.header.is_some()),
            ("--dates", options.format.dates.is_some()),
        ];
        let idle = idle.iter().filter(|(_, given)| *given);
        let warnings = idle.map(|(option, _)| format!("`{option}` has no effect without `--data`")).collect();
        Self { notes: Vec::new(), warnings }
    }
}
