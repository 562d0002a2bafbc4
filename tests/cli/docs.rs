//! The commands in the manual's pages, run in turn, and the output and the figures that the pages show.

use std::path::Path;

use super::Project;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

impl Project {
    /// With copies of the files in a folder of the repository.
    pub fn with_copy(self, from: &str, to: &str) -> Self {
        let paths = Path::new(ROOT).join(from).read_dir().unwrap().map(|entry| entry.unwrap().path());
        paths.fold(self, |project, path| {
            let [from, to] = [from, to].map(|folder| format!("{folder}/{}", path.file_name().unwrap().display()));
            if path.is_dir() { project.with_copy(&from, &to) } else { project.file(&to, std::fs::read(&path).unwrap()) }
        })
    }
}

/// Whether a line starts with the words of another. Draws depend on the instruction set, so numbers need only be near.
fn starts_with(line: &str, start: &str) -> bool {
    let (line, start) = (Vec::from_iter(line.split_whitespace()), Vec::from_iter(start.split_whitespace()));
    let is_near = |(a, b): (&&str, &&str)| match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(a), Ok(b)) => (a - b).abs() <= 0.01 * b.abs(),
        _ => a == b,
    };
    line.len() >= start.len() && line.iter().zip(&start).all(is_near)
}

/// Gives how many commands it ran.
fn follow(page: &str, project: Project) -> usize {
    let (text, mut output, mut commands) =
        (std::fs::read_to_string(Path::new(ROOT).join(page)).unwrap(), String::new(), 0);
    for (kind, block) in text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        match kind.trim() {
            "sh" => {
                let outputs = Vec::from_iter(
                    block.lines().filter_map(|line| line.strip_prefix("bn ")).map(|line| project.bn(line).text()),
                );
                (commands, output) = (commands + outputs.len(), outputs.concat());
            }
            "text" => {
                let mut lines = output.lines();
                for shown in block.lines().filter(|line| !line.is_empty()) {
                    assert!(
                        lines.any(|line| starts_with(line, shown)),
                        "{page} shows `{shown}`, which is not in:\n{output}"
                    );
                }
            }
            _ => {}
        }
    }
    for name in text.split("figures/").skip(1).map(|rest| rest.split(')').next().unwrap()) {
        let words = |folder: &Path| {
            let svg = std::fs::read_to_string(folder.join(name)).unwrap();
            let texts = svg
                .lines()
                .filter(|line| line.starts_with("<text"))
                .map(|line| line.split_once('>').unwrap().1.to_owned());
            std::collections::BTreeSet::from_iter(
                texts.filter(|text| text.starts_with(char::is_alphabetic) && !text.contains('.')),
            )
        };
        assert_eq!(words(project.folder.path()), words(&Path::new(ROOT).join("docs/figures")), "{name} is out of date");
    }
    commands
}

fn repository() -> Project {
    Project::new("").with_copy("models", "models").with_copy("examples", "examples")
}

#[test]
fn the_lab_goes_as_it_is_written() {
    assert!(follow("docs/lab.md", Project::new("").with_copy("examples/lab", ".")) > 30);
}

#[test]
fn the_course_goes_as_it_is_written() {
    assert!(follow("docs/graphical-models.md", repository()) > 25);
}

#[test]
fn the_other_pages_go_as_they_are_written() {
    for page in ["README.md", "docs/runs.md", "docs/figures.md", "docs/graphs.md"] {
        assert!(follow(page, repository()) > 2);
    }
}

#[test]
fn every_model_in_the_manual_is_sound() {
    let pages = Path::new(ROOT).join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut count = 0;
    for page in pages.chain([Path::new(ROOT).join("README.md")]).filter(|path| path.is_file()) {
        let text = std::fs::read_to_string(&page).unwrap();
        for model in text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix("bn\n")) {
            bnlang::Model::parse(model).unwrap_or_else(|error| panic!("{}: {error}", page.display()));
            count += 1;
        }
    }
    assert!(count > 10);
}
