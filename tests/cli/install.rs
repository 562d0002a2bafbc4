//! What an installed `bn` offers away from the repository.

use super::{Project, assert_mentions};

#[test]
fn every_bundled_model_is_written_out_whole() {
    let (project, root) = (Project::new(""), std::path::Path::new(env!("CARGO_MANIFEST_DIR")));
    let paths = ["models", "examples"].into_iter().flat_map(|folder| root.join(folder).read_dir().unwrap());
    for path in paths.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|end| end == "bn"))
    {
        let name = path.file_stem().unwrap().display();
        project.bn(&format!("new my-{name} --from {name}")).text();
        assert_eq!(project.json(&format!("check my-{name}/{name}.bn"))["ok"], true);
    }
    project.bn("new my-pmf --from pmf").fails(1, &["already exists"]);
    project.bn("new other --from sprinkel").fails(1, &["`sprinkler`"]);
    project.bn("new week --from lab").text();
    assert!(project.folder.path().join("week/regression.bn").exists());
}

#[test]
fn every_command_has_examples_and_completions() {
    let project = Project::new("");
    let (help, script) = (project.bn("--help").text(), project.bn("completions bash").text());
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands =
        Vec::from_iter(listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help"));
    assert!(commands.len() > 15);
    for name in commands {
        assert_mentions(&project.bn(&format!("{name} --help")).text(), &["Example"]);
        assert_mentions(&script, &[name]);
    }
}
