//! A run as a folder. `docs/runs.md` gives the format.

mod groups;
mod manifest;
mod zarr;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use manifest::{FORMAT, Manifest, ModelFile, Options, Plate, Reported, Stored};

use super::{Draws, Labelled};
use crate::fault::{Fault, Result};
use crate::model::{Axis, Labels};

const MANIFEST: &str = "run.json";
const SUMMARY: &str = "summary.json";
const TREE: &str = "draws.zarr";
/// The names that ArviZ gives to the groups of draws, of observations and of inputs, and one of our own.
const POSTERIOR: &str = "posterior";
const DATA: [&str; 2] = ["observed_data", "constant_data"];
const WATCHED: &str = "watched";

/// Where a run may be written.
pub struct Destination {
    path: PathBuf,
    is_forced: bool,
}

pub struct Contents<'a> {
    pub manifest: Manifest,
    pub text: &'a str,
    pub summary: &'a [u8],
    /// The observations, and the inputs.
    pub data: [Vec<Labelled>; 2],
    pub draws: &'a Draws,
}

pub struct Saved {
    pub path: PathBuf,
    pub manifest: Manifest,
}

impl Destination {
    /// Fails now, and not after a long run, if the folder is taken or cannot be made.
    pub fn new(path: &Path, is_forced: bool) -> Result<Self> {
        let destination = Self { path: path.to_owned(), is_forced };
        destination.replaced()?;
        destination.workshop().map_err(|error| destination.fault(&error))?;
        Ok(destination)
    }

    /// Writes beside the folder and then renames, so that a failure leaves what was there.
    pub fn write(&self, contents: Contents) -> Result<()> {
        let replaced = self.replaced()?;
        let write = || {
            let (target, workshop) = self.workshop()?;
            let (new, old) = (workshop.path().join("new"), workshop.path().join("old"));
            contents.write(&new)?;
            let Some(own) = replaced else { return fs::rename(new, target) };
            fs::rename(&target, &old)?;
            // Until the user's own files are in the new folder, the old one must outlive any failure.
            let workshop = workshop.keep();
            fs::rename(&new, &target).inspect_err(|_| _ = fs::rename(&old, &target))?;
            for entry in fs::read_dir(&old)? {
                let name = entry?.file_name();
                if !own.iter().any(|own| name == **own) && !target.join(&name).exists() {
                    fs::rename(old.join(&name), target.join(&name))?;
                }
            }
            fs::remove_dir_all(workshop)
        };
        write().map_err(|error| self.fault(&error))
    }

    /// The entries of the run that is in the way, if any is.
    fn replaced(&self) -> Result<Option<Vec<String>>> {
        let name = self.path.display();
        if self.path.symlink_metadata().is_err() {
            return Ok(None);
        } else if self.path.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            return Ok(Some(Vec::new()));
        }
        let Ok(found) = header(&self.path) else {
            return Err(Fault::new(format!(
                "`{name}` exists and is not a saved run, so not even `--force` replaces it"
            ))
            .help("choose another name for `--out`"));
        };
        let own = [MANIFEST, SUMMARY, TREE].into_iter().chain(found["model"]["file"].as_str());
        match self.is_forced {
            true => Ok(Some(own.map(str::to_owned).collect())),
            false => Err(Fault::new(format!("`{name}` already holds a run")).help("add `--force` to replace it")),
        }
    }

    /// The folder's real path, and an empty one beside it.
    fn workshop(&self) -> io::Result<(PathBuf, tempfile::TempDir)> {
        let target = self.path.canonicalize().or_else(|_| std::path::absolute(&self.path))?;
        let parent = target.parent().unwrap_or(&target);
        fs::create_dir_all(parent)?;
        let workshop = tempfile::Builder::new().prefix(".bn-saving-").tempdir_in(parent)?;
        Ok((target, workshop))
    }

    fn fault(&self, error: &io::Error) -> Fault {
        Fault::new(format!("cannot save the run in `{}`: {error}", self.path.display()))
    }
}

impl Contents<'_> {
    fn write(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir(folder)?;
        write_file(&folder.join(MANIFEST), (serde_json::to_string_pretty(&self.manifest)? + "\n").as_bytes())?;
        write_file(&folder.join(&self.manifest.model.file), self.text.as_bytes())?;
        write_file(&folder.join(SUMMARY), self.summary)?;
        let (mut zarr, draws) = (zarr::Writer::new(&folder.join(TREE))?, self.draws);
        groups::write(&mut zarr, POSTERIOR, &draws.nodes, Some(draws))?;
        DATA.iter().zip(&self.data).try_for_each(|(group, nodes)| groups::write(&mut zarr, group, nodes, None))?;
        let axes = vec![("cell".to_owned(), Axis::new(Labels::Count(draws.watched.len() / draws.len())))];
        let cells = Labelled {
            name: "mean".to_owned(),
            axes,
            labels: Vec::new(),
            elements: None,
            values: draws.watched.clone(),
        };
        groups::write(&mut zarr, WATCHED, &Vec::from_iter((!draws.watched.is_empty()).then_some(cells)), Some(draws))?;
        zarr.finish()
    }
}

impl Saved {
    pub fn open(path: &Path) -> Result<Self> {
        let found = header(path)?;
        if found["format"].as_u64() > Some(FORMAT.into()) {
            let (name, format, program) =
                (path.display(), &found["format"], found["program"].as_str().unwrap_or_default());
            return Err(Fault::new(format!("`{name}` has format {format}, and this version reads up to {FORMAT}"))
                .help(format!("{program} saved it")));
        }
        let manifest: Manifest =
            serde_json::from_value(found).map_err(|error| damaged(path, &format!("{MANIFEST}: {error}")))?;
        let (Stored { chains, each, stride, .. }, options) = (&manifest.stored, &manifest.options);
        let counts = [chains.len(), *each, *stride, options.draws, options.thin, options.warmup.saturating_add(1)];
        if counts.iter().any(|count| !(1..1 << 28).contains(count)) || manifest.model.file.contains(['/', '\\']) {
            return Err(damaged(path, &format!("{MANIFEST} has a count or a file name that no run has")));
        }
        Ok(Self { path: path.to_owned(), manifest })
    }

    pub fn model_path(&self) -> PathBuf {
        self.path.join(&self.manifest.model.file)
    }

    /// The files that nothing else may write over.
    pub fn files(&self) -> Vec<PathBuf> {
        let files = [self.model_path(), self.path.join(MANIFEST), self.path.join(SUMMARY), self.path.join(TREE)];
        files.iter().filter_map(|path| path.canonicalize().ok()).collect()
    }

    pub fn summary(&self) -> Result<Value> {
        read_json(&self.path.join(SUMMARY)).map_err(|problem| self.damaged(&format!("{SUMMARY}: {problem}")))
    }

    /// The observations, and then the inputs.
    pub fn data(&self) -> Result<Vec<Labelled>> {
        self.read(|zarr| {
            Ok(DATA
                .map(|group| groups::read(zarr, group, &self.manifest, 1))
                .into_iter()
                .collect::<Result<Vec<_>, _>>()?
                .concat())
        })
    }

    pub fn draws(&self) -> Result<Draws> {
        let Stored { chains, each, stride, .. } = self.manifest.stored.clone();
        self.read(|zarr| {
            let nodes = groups::read(zarr, POSTERIOR, &self.manifest, chains.len() * each)?;
            let watched = zarr.arrays(WATCHED).find(|(_, attributes)| attributes["node"].is_string());
            let watched = watched.map(|(path, _)| zarr.read(path)).transpose()?.unwrap_or_default();
            Ok(Draws {
                chains,
                each,
                stride,
                nodes,
                watched: Vec::from_iter(watched.into_iter().map(f64::from_le_bytes)).into(),
            })
        })
    }

    pub fn damaged(&self, problem: &str) -> Fault {
        damaged(&self.path, problem)
    }

    fn read<T>(&self, read: impl FnOnce(&zarr::Reader) -> Result<T, String>) -> Result<T> {
        zarr::Reader::open(&self.path.join(TREE))
            .and_then(|zarr| read(&zarr))
            .map_err(|problem| self.damaged(&format!("in {TREE}, {problem}")))
    }
}

/// The manifest of a run of any format.
fn header(folder: &Path) -> Result<Value> {
    let is_ours = |found: &Value| {
        found["format"].is_u64() && found["program"].as_str().is_some_and(|name| name.starts_with("bn "))
    };
    let problem = match read_json(&folder.join(MANIFEST)) {
        Ok(found) if is_ours(&found) => return Ok(found),
        Ok(_) => format!("another program wrote its {MANIFEST}"),
        Err(_) if !folder.is_dir() => "there is no such folder".to_owned(),
        Err(problem) => format!("{MANIFEST}: {problem}"),
    };
    let fault = Fault::new(format!("`{}` is not a saved run: {problem}", folder.display()));
    Err(fault.help("`bn run MODEL --out DIR` saves one"))
}

fn damaged(folder: &Path, problem: &str) -> Fault {
    Fault::new(format!("the saved run `{}` is damaged: {problem}", folder.display()))
        .help("restore it from a copy, or run the model again")
}

fn read_json(path: &Path) -> io::Result<Value> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

/// Waits for the disk, since a rename may otherwise reach it before the contents do.
fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(bytes).and_then(|()| file.sync_data())
}
