//! A network as a `.bn` model.

use std::fmt::Write;

use super::{Network, Table, numbers, underscored};

/// A larger table is written as an array, which is quicker to check than so many arms.
const MOST_ARMS: usize = 64;
const RESERVED: [&str; 12] =
    ["if", "then", "else", "match", "and", "or", "not", "inf", "where", "within", "true", "false"];

pub fn write(network: &Network) -> String {
    let is_taken = |name: &String| network.variables.iter().any(|variable| variable.name == *name);
    let spare = |name: String| {
        std::iter::successors(Some(name), |name| Some(format!("{name}_")))
            .find(|name| !is_taken(name))
            .unwrap_or_default()
    };
    let plate = |variable: usize| spare(format!("{}_label", network.variables[variable].name));
    let name = |variable: usize| network.variables[variable].name.clone();
    let joined = |scope: &[usize], word: &dyn Fn(usize) -> String| {
        scope.iter().map(|&variable| word(variable)).collect::<Vec<_>>().join(", ")
    };

    let (mut head, mut body) = (String::new(), String::new());
    for (place, variable) in network.variables.iter().enumerate() {
        _ = writeln!(
            head,
            "plate {} = {{{}}}",
            plate(place),
            variable.labels.iter().map(|label| quoted(label)).collect::<Vec<_>>().join(", ")
        );
        if !network.is_directed {
            _ = writeln!(body, "  node {}: {}", variable.name, plate(place));
        }
    }
    for (place, Table { scope, values, .. }) in network.tables.iter().enumerate() {
        let subjects = &scope[..scope.len() - usize::from(network.is_directed)];
        let (rows, indent) =
            (values.chunks(values.len() / network.cells(subjects)), if network.is_directed { "" } else { "  " });
        let written =
            |row: &[f64]| if network.is_directed { format!("[{}]", numbers(row, ", ")) } else { numbers(row, "") };
        let table = match rows.len() {
            _ if subjects.is_empty() => written(values),
            ..=MOST_ARMS => {
                let arm = |(row, values)| {
                    let labels: Vec<String> = network.labels(subjects, row).into_iter().map(quoted).collect();
                    format!("{indent}  {} => {}\n", labels.join(", "), written(values))
                };
                format!(
                    "match {} {{\n{}{indent}}}",
                    joined(subjects, &name),
                    rows.enumerate().map(arm).collect::<String>()
                )
            }
            _ => {
                let array = spare(if network.is_directed {
                    format!("{}_table", name(place))
                } else {
                    format!("table_{}", place + 1)
                });
                _ = writeln!(
                    head,
                    "\nconst {array}[{}] = {}",
                    joined(scope, &plate),
                    nested(network, scope, values, 1)
                );
                format!("{array}[{}]", joined(subjects, &name))
            }
        };
        _ = match network.is_directed {
            true => writeln!(body, "{}: {} ~ Categorical({table})", name(place), plate(place)),
            false => writeln!(body, "  potential {table}"),
        };
    }
    if network.is_directed { format!("{head}\n{body}") } else { format!("{head}\nfield {{\n{body}}}\n") }
}

fn nested(network: &Network, scope: &[usize], values: &[f64], depth: usize) -> String {
    if scope.len() == 1 {
        return format!("[{}]", numbers(values, ", "));
    }
    let parts: Vec<String> =
        values.chunks(network.cells(&scope[1..])).map(|part| nested(network, &scope[1..], part, depth + 1)).collect();
    format!("[{}]", parts.join(&format!(",\n{}", "  ".repeat(depth))))
}

fn quoted(label: &str) -> String {
    if identifier(label) == label { label.to_owned() } else { format!("\"{label}\"") }
}

pub fn identifier(text: &str) -> String {
    let word = underscored(text, |c| c.is_alphabetic() || c.is_ascii_digit());
    if word.starts_with(|c: char| !c.is_ascii_digit()) && word != "_" && !RESERVED.contains(&&*word) {
        word
    } else {
        format!("_{word}_")
    }
}

/// A quoted label holds no quotation mark or line end.
pub fn label(text: &str) -> String {
    if text.is_empty() { "_".to_owned() } else { text.replace(|c: char| c == '"' || c.is_control(), "_") }
}
