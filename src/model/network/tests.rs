//! Each format as its specification has it, and the faults of each.

use rand::RngExt;

use super::{Format, Network, uai};
use crate::numeric::random::stream;

const BIF: &str = r#"// A comment
network "two words" { property "a; b"; }
probability ( wet | rain, hose ) {
  (>=7.5, 1) 0.1, 0.9;  /* Rows come in any order. */
  default 0.5 0.5;
  (none at all, 0) 1, 0;
}
variable rain { type discrete [ 2 ] { none at all, >=7.5 }; property position = (1, 2); }
variable "hose" { type discrete[2] { "0" "1" }; }
variable wet { type discrete [ 2 ] { n/a, 12+ }; }
probability ( rain ) { table 0.25, 0.75; }
probability ( "hose" "rain" ) { table 0.1 0.2 0.9 0.8; }
"#;

fn read(format: Format, text: &str) -> Network {
    format.read(text).unwrap().unwrap_or_else(|fault| panic!("{text}\n{fault:?}"))
}

fn tables(network: &Network) -> Vec<(&[usize], &[f64])> {
    network.tables.iter().map(|table| (&table.scope[..], &table.values[..])).collect()
}

#[test]
fn bif_in_all_its_spellings() {
    for text in [BIF.to_owned(), BIF.replace('\n', "\r\n"), BIF.replace('\n', "\r")] {
        let network = read(Format::Bif, &text);
        let labels: Vec<String> = network.variables.iter().map(|variable| variable.labels.join("|")).collect();
        assert_eq!(labels, ["none at all|>=7.5", "0|1", "n/a|12+"]);
        let wet = [1.0, 0.0, 0.5, 0.5, 0.5, 0.5, 0.1, 0.9];
        assert_eq!(
            tables(&network),
            [(&[0][..], &[0.25, 0.75][..]), (&[0, 1], &[0.1, 0.9, 0.2, 0.8]), (&[0, 1, 2], &wet)]
        );
    }
}

#[test]
fn what_is_written_reads_back() {
    let network = read(Format::Bif, BIF);
    for format in [Format::Bif, Format::Xmlbif, Format::Uai] {
        let (text, warning) = format.write(&network).unwrap();
        assert_eq!(tables(&read(format, &text)), tables(&network));
        assert_eq!(warning.is_some(), format == Format::Bif);
    }
    assert_eq!(
        read(Format::Xmlbif, &Format::Xmlbif.write(&network).unwrap().0).variables[0].labels,
        network.variables[0].labels
    );
}

#[test]
fn a_fault_names_the_table_and_the_row() {
    for (from, to, words) in [
        ("0.1, 0.9;", "0.1, 0.8;", "`wet` sums to 0.9, not to 1, in the row for (>=7.5, 1)"),
        ("default 0.5 0.5;", "", "`wet` has no row for (none at all, 1)"),
        ("(>=7.5, 1)", "(>=7, 1)", "`>=7` is not a label of `rain`"),
        ("( rain )", "( snow )", "no variable `snow`"),
        ("0.25, 0.75", "0.25, 0.5, 0.25", "`rain` has 3 numbers here, but needs 2"),
        ("0.25, 0.75", "-0.25, 1.25", "holds -0.25"),
        ("probability ( rain ) { table 0.25, 0.75; }", "", "`rain` has no table"),
        ("n/a, 12+", "a, a", "`wet` has the label `a` twice"),
    ] {
        let message = Format::Bif.read(&BIF.replace(from, to)).unwrap().unwrap_err().message;
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn evidence_in_both_forms() {
    let expected = Ok(vec![("x3".to_owned(), "1".to_owned())]);
    assert_eq!([uai::evidence("1 3 1"), uai::evidence("1\n1 3 1\n")], [expected.clone(), expected]);
    assert!(uai::evidence("2 3 1").is_err());
}

#[test]
fn a_damaged_file_is_read_or_refused_with_a_place_in_it() {
    let (network, mut rng, mut refused) = (read(Format::Bif, BIF), stream(1, &[]), 0);
    let signs: Vec<char> = "{}()[]<>,;|\"/*#-09 \né".chars().collect();
    for format in [Format::Bif, Format::Xmlbif, Format::Uai] {
        let whole = if format == Format::Bif { BIF.to_owned() } else { format.write(&network).unwrap().0 };
        for _ in 0..3000 {
            let mut text: Vec<char> = whole.chars().collect();
            let start = rng.random_range(0..text.len());
            let end = text.len().min(start + rng.random_range(0..12));
            text.splice(
                start..end,
                (0..rng.random_range(0..3)).map(|_| signs[rng.random_range(0..signs.len())]).collect::<Vec<_>>(),
            );
            let text = String::from_iter(text);
            if let Err(fault) = format.read(&text).unwrap() {
                assert!(fault.labels.iter().all(|(span, _)| text.get(span.start..span.end).is_some()), "{text}");
                refused += 1;
            }
        }
    }
    assert!(refused > 4000);
}
