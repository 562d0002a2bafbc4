//! Files other than plain text with a header. openpyxl wrote the workbook, and pyarrow and pandas the Parquet files.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use rand::RngExt;

use super::{Case, LINE, NA, RATINGS, model};
use crate::data::load;
use crate::numeric::random::stream;

const READINGS: &str = "plate t\ndata x[t]\nobserve y[t] ~ Normal(x[t], sd = 1)";
const FILES: [(&str, &[u8]); 2] = [
    ("readings.xlsx", include_bytes!("../../../tests/files/readings.xlsx")),
    ("readings.parquet", include_bytes!("../../../tests/files/readings.parquet")),
];

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn stated(case: Case, separator: Option<&str>, header: Option<&str>) -> Case {
    case.with(|options| {
        options.separator = separator.map(str::to_owned);
        options.header = header.map(|names| names.split(',').map(str::to_owned).collect());
    })
}

#[test]
fn a_workbook_and_a_parquet_file_read_as_their_tables() {
    for (name, bytes) in FILES {
        let loaded = model(READINGS).file(name, bytes).load();
        loaded.has_labels("t", "2023-12-31 2024-02-01 2024-02-01 13:30:00");
        loaded.has("x", &[0.3, 1.125, -2e-7]).has("y", &[NA, 3.0, 4.5]);
    }
    let (name, bytes) = FILES[1];
    model("plate n\nplate person\ndata who[n]: person").file(name, bytes).load().has("who", &[2.0, 1.0, 2.0]);
    model("plate n\ndata tags[n]").file(name, bytes).fails(&["`tags`", "lists"]);
    model("plate n\ndata note[n]").file(FILES[0].0, FILES[0].1).fails(&["line 4", "`note`", "not a number"]);
}

#[test]
fn what_a_file_leaves_unsaid_is_not_misread() {
    let frame = |text| model(text).file("frame.parquet", include_bytes!("../../../tests/files/frame.parquet"));
    frame(super::SERIES).load().has_labels("t", "2001 2002 2003").has("y", &[1.0, 2.0, 3.0]);
    frame("plate t\ndata wait[t]").fails(&["`wait`", "durations"]);
    model("plate t\ndata twice[t]").file(FILES[0].0, FILES[0].1).fails(&["line 4", "`=C4*2`"]);
}

#[test]
fn a_damaged_binary_file_is_read_or_refused_by_name() {
    let (mut rng, mut refused) = (stream(1, &[]), 0);
    for (name, bytes) in FILES {
        model(READINGS).file(name, &bytes[..bytes.len() / 2]).fails(&["cannot read", name]);
        for _ in 0..500 {
            let mut bytes = bytes.to_vec();
            let at = rng.random_range(0..bytes.len());
            bytes[at] = rng.random();
            let case = model(READINGS).file(name, bytes);
            refused += usize::from(load(&case.model, &case.inputs, &case.options).is_err());
        }
    }
    assert!(refused > 100);
}

#[test]
fn gzip_holds_text_or_json() {
    let (first, second) = (gzipped(b"x,y\n1,2\n"), gzipped(b"3,4\n"));
    model(LINE).file("a.csv.gz", [&first[..], &second].concat()).load().has("y", &[2.0, 4.0]);
    model(LINE).file("a.JSON.GZ", gzipped(br#"{"x": [1], "y": [5]}"#)).load().has("y", &[5.0]);
    model(LINE).file("cut.csv.gz", &first[..first.len() - 6]).fails(&["cannot read", "cut.csv.gz"]);
}

#[test]
fn a_file_that_unpacks_to_something_huge_is_refused() {
    let bomb = [
        gzipped(b"x,y\n1,2\n"),
        gzipped(&b" ".repeat(1 << 20).into_iter().chain([b'\n']).collect::<Vec<_>>()).repeat(200),
    ];
    model(LINE).file("a.csv.gz", bomb.concat()).fails(&["a.csv.gz", "unpacks to more than"]);
}

#[test]
fn options_name_the_separator_and_the_columns() {
    let header = Some("user,movie,R,time");
    for (text, separator, header) in [
        ("1\t7\t4\t881\n2\t7\t3.5\t882\n", None, header),
        ("1::7::4::881\r\n2::7::3.5::882", Some("::"), header),
        ("R,User,movie\n4,1,7\n3.5,2,7\n", None, header),
        ("user|movie|R\n1|7|4\n2|7|3,5\n", Some("|"), None),
        ("  user movie   R note\n  1    7       4 \"a b\"\n 2 7 3.5 c \n", Some(" "), None),
    ] {
        stated(model(RATINGS).file("u.data", text), separator, header).load().has("R", &[4.0, 3.5]);
    }
    model(RATINGS).file("u.data", "1\t7\t4\n").fails(&["--header"]);
    model(RATINGS).file("ratings.dat", "1::7::4\n").fails(&["--separator ::"]);
    stated(model(RATINGS).csv("1,7,4\n"), None, header).fails(&["line 1", "3 cells", "has 4"]);
}
