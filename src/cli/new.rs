//! `bn new`: a bundled model and its data, to start from.

use std::path::{Path, PathBuf};

use clap::Args;
use include_dir::{Dir, File, include_dir};

use super::{Failure, streams};
use crate::fault::{Fault, listed};

static FOLDERS: [(&str, Dir); 2] = [
    ("models/", include_dir!("$CARGO_MANIFEST_DIR/models")),
    ("examples/", include_dir!("$CARGO_MANIFEST_DIR/examples")),
];

#[derive(Args)]
#[command(after_help = examples())]
pub struct New {
    /// The folder to make
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// The bundled model
    #[arg(long, value_name = "MODEL", default_value = "linear")]
    from: String,
}

impl New {
    pub fn execute(&self) -> Result<(), Failure> {
        let name = Path::new(&self.from).file_stem().unwrap_or_default().to_string_lossy();
        let files: Vec<(&str, &File)> = all().filter(|(_, file)| owner(file) == Some(&name)).collect();
        let folder = self.folder.display();
        if files.is_empty() {
            let fault =
                Fault::new(format!("there is no bundled model `{name}`")).help(format!("they are {}", listed(names())));
            return Err(fault.suggest(&name, names()).into());
        } else if self.folder.exists() && !self.folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            return Err(Fault::new(format!("`{folder}` already exists")).help("choose another name").into());
        }
        std::fs::create_dir_all(&self.folder)
            .map_err(|error| Fault::new(format!("cannot make the folder `{folder}`: {error}")))?;
        let mut report = String::new();
        for (prefix, file) in files {
            // The commands in a model's comments name its files by their place in the repository.
            let text = file.contents_utf8().unwrap_or_default().replace(&format!(" {prefix}"), &format!(" {folder}/"));
            let path = self.folder.join(file.path().file_name().unwrap_or_default());
            streams::save(&path, &[], |out| out.write_all(text.as_bytes()))?;
            report += &format!("Wrote {}\n", path.display());
        }
        let model = self.folder.join(format!("{name}.bn"));
        let next = if model.exists() {
            format!("Its comments give commands to try, after: bn check {}\n", model.display())
        } else {
            String::new()
        };
        streams::remark(&(report + &next));
        Ok(())
    }
}

/// Each file, with the folder of the repository that it is under.
fn all() -> impl Iterator<Item = (&'static str, &'static File<'static>)> {
    FOLDERS
        .iter()
        .flat_map(|(prefix, top)| top.files().chain(top.dirs().flat_map(Dir::files)).map(move |file| (*prefix, file)))
}

/// The model that a file belongs to, or the folder that holds a set of models.
fn owner<'a>(file: &'a File) -> Option<&'a str> {
    let first = Path::new(file.path().iter().next()?).file_stem()?.to_str()?;
    file.path().extension().is_some_and(|end| end == "bn" || end == "csv").then(|| first.trim_end_matches("-test"))
}

fn names() -> Vec<&'static str> {
    Vec::from_iter(std::collections::BTreeSet::from_iter(all().filter_map(|(_, file)| owner(file))))
}

fn examples() -> String {
    let models = textwrap::fill(&format!("The models are {}.", listed(names())), 100);
    format!("{models}\n\nExamples:\n  bn new ratings --from pmf\n  bn new week-3 --from lab")
}
