//! `run.json`: how a run was made. A field that is added here needs a default, so that earlier runs still open.

use serde::{Deserialize, Serialize};

use crate::model::{Axis, Labels};

/// Goes up when a reader of the last format would misread a run.
pub const FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// `bn` and its version.
    pub program: String,
    pub model: ModelFile,
    pub seed: u64,
    pub options: Options,
    /// A line for each step.
    pub plan: Vec<String>,
    pub reported: Vec<Reported>,
    pub stored: Stored,
    pub plates: Vec<Plate>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ModelFile {
    /// The path that the run was given, and the name of the copy.
    pub source: String,
    pub file: String,
    /// CRC-32C of the text, less any carriage returns.
    pub checksum: u32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub set: Vec<(String, String)>,
    pub given: Vec<(String, String)>,
    #[serde(rename = "do")]
    pub interventions: Vec<(String, String)>,
    pub init: Vec<(String, String)>,
    pub column: Vec<(String, String)>,
    pub encoding: Option<String>,
    pub decimal: Option<char>,
    pub separator: Option<String>,
    pub header: Option<Vec<String>>,
    pub dates: Option<crate::data::DateOrder>,
    pub method: String,
    pub warmup: usize,
    pub draws: usize,
    pub thin: usize,
    pub only: Option<Vec<String>>,
    pub target: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Reported {
    pub name: String,
    pub plates: Vec<String>,
    pub rotates: bool,
}

/// Which draws the run holds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stored {
    pub chains: Vec<u64>,
    pub each: usize,
    pub stride: usize,
    /// The summary rests on draws.
    pub summarised: bool,
    pub interrupted: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Plate {
    pub name: String,
    pub size: u32,
    /// Absent where they are 1 to the size.
    pub labels: Option<Vec<String>>,
    /// For a plate cut into sequences: where each starts, from 0.
    pub starts: Option<Vec<u32>>,
}

impl Manifest {
    pub fn axis(&self, name: &str) -> Result<Axis, String> {
        let plate = self
            .plates
            .iter()
            .find(|plate| plate.name == name)
            .ok_or_else(|| format!("the plate `{name}` is not listed"))?;
        let labels =
            plate.labels.as_deref().map_or(Labels::Count(plate.size as usize), |labels| Labels::Text(labels.into()));
        let axis = Axis { starts: plate.starts.as_deref().map(Into::into), ..Axis::new(labels) };
        let is_cut_well = plate.starts.iter().all(|starts| starts.is_sorted() && starts.last() < Some(&plate.size));
        match axis.size() == plate.size as usize && is_cut_well {
            true => Ok(axis),
            false => Err(format!("the labels of `{name}` do not fit its size")),
        }
    }
}

impl ModelFile {
    pub fn checksum(text: &str) -> u32 {
        crc32c::crc32c(text.replace('\r', "").as_bytes())
    }
}

impl Plate {
    pub fn new(name: &str, axis: &Axis) -> Self {
        let labels = if let Labels::Text(labels) = &axis.labels { Some(labels.to_vec()) } else { None };
        Self {
            name: name.to_owned(),
            size: axis.size() as u32,
            labels,
            starts: axis.starts.as_deref().map(<[u32]>::to_vec),
        }
    }
}
