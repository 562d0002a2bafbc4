//! Text as people and programs save it.

use std::fmt::Write;

use super::*;

#[test]
fn one_table_however_it_is_saved() {
    for text in [
        "x,y\n1.5,2\n-3,NA\n",
        "x,y\r\n1.5,2\r\n-3,",
        "x,y\r1.5,2\r-3,nan\r",
        "\u{feff}x\ty\n1,5\t2\n-3\t#N/A\n",
        "sep=;\nx;y;note\n1,5;2;a, b\n−3;;c\n",
        " Y , X \n 2 , 1.5 \n . , -3 \n",
        "X,x,y\n9,15e-1,2\n9,-3,?\n",
        "\nTrial 7\nx, and y\n,,\nid,x,y\n\n1,1.5,2\n,,\n2,-3,\n,,\n",
        "\"\",\"x\",\"y\"\n\"1\",1.5,2\n\"2\",-3,NA\n",
        "x\ty\nfirst\t1.5\t2\nsecond\t-3\tNA\n",
        "note,x,y\n\"two\nlines, \"\"quoted\"\"\", \"1,5\" ,2\n\"Jaws\" at 5'2\",-3,\"\"\n",
        "x,y\n1.5,2,\n-3,,\n",
    ] {
        println!("{text:?}");
        model(LINE).csv(text).load().has("x", &[1.5, -3.0]).has("y", &[2.0, NA]);
    }
}

#[test]
fn text_is_decoded_by_its_mark_or_by_the_option() {
    let text = "t,y\nGyőr,1\n";
    let utf16: Vec<u8> = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    model(SERIES).csv(&utf16).load().has_labels("t", "Győr");
    model(SERIES).csv(&utf16[2..]).fails(&["line 1", "--encoding"]);
    model(SERIES).csv("t,y\nGyo\u{30b}r,1\n").load().has_labels("t", "Győr");

    let legacy = || model(SERIES).csv(b"t,y\nGy\xf5r,1\n");
    legacy().fails(&["data.csv, line 2", "--encoding"]);
    legacy().with(|options| options.encoding = Some("windows-1250".into())).load().has_labels("t", "Győr");
    legacy().with(|options| options.encoding = Some("utf-8".into())).fails(&["line 2", "--encoding"]);
    legacy().with(|options| options.encoding = Some("klingon".into())).fails(&["klingon"]);
}

#[test]
fn empty_lines_in_one_column_are_missing_only_between_values() {
    model(SERIES).csv("y\n\n1\n\n2,5\n\n\n").load().has("y", &[1.0, NA, 2.5]);
    model(SERIES).csv("y\n\"\"\n1\n\"\"\n").load().has("y", &[NA, 1.0, NA]);
    model(SERIES).csv("y\r\r\n1\r\r\n2\r\r\n").load().has("y", &[1.0, 2.0]);
}

#[test]
fn marks_that_could_group_thousands_are_not_guessed() {
    let doubtful = || model(LINE).csv("x\ty\n1\t980\n2\t1,250\n");
    doubtful().fails(&["line 3", "`y`", "`1,250`", "--decimal"]);
    doubtful().with(|options| options.decimal = Some('.')).load().has("y", &[980.0, 1250.0]);
    doubtful().with(|options| options.decimal = Some(',')).load().has("y", &[980.0, 1.25]);

    model(LINE).csv("x\ty\n1\t0,980\n2\t1,250\n").load().has("y", &[0.98, 1.25]);
    model(LINE).csv("x;y\n1;12 500\n2;1,250\n").load().has("y", &[12500.0, 1.25]);
    model(LINE).csv("x;y\n1;2,5\n2;1.250\n").fails(&["`1.250`", "--decimal"]);
    assert!(model(LINE).csv("x;y\n2,5;1.250\n").load().data.warnings[0].contains("`1.250`"));

    let both = || model(LINE).csv("x;y\n1;1.234,5\n");
    both().fails(&["`1.234,5`", "--decimal ,"]);
    both().with(|options| options.decimal = Some(',')).load().has("y", &[1234.5]);
    model(LINE).csv("x;y\n1;2,5\n").with(|options| options.decimal = Some('.')).fails(&["`2,5`"]);
}

#[test]
fn a_bad_cell_or_row_is_named_with_its_line() {
    let fails = |text: &str, words| model(LINE).csv(text).fails(words);
    fails("Title\n\nnote,x,y\n\"a\nb\",1,2\n\nc,3,broken\n", &["data.csv, line 7, column `y`: `broken`"]);
    fails("x,y\r1,2\r-inf,2\r", &["line 3", "`-inf` is not a finite"]);
    fails("x,y\n1,1e999\n", &["`1e999` is not a finite"]);
    fails("x,y\n1,2,5\n2,3,5\n", &["line 2", "`1,2,5` has 3 cells", "decimal comma"]);
    fails("x,y\n1,2\n3\n", &["line 3", "has 1 cell"]);
    fails("x,y,note\n1,2,a\n3,4,\"b\n5,6,c\n", &["line 3", "quote"]);
    fails("x,y,y\n1,2,3\n", &["columns 2 and 3", "`y`"]);
    fails("x,y\n", &["no rows"]);
    fails(" \n", &["data.csv is empty"]);
    fails("x,outcome\n1,2\n", &["no `y`", "`outcome`", "--column y="]);
    fails("1,2\n3,4\n", &["first row should name"]);
    fails("x y\n1 2\n", &["--separator"]);
    model(SERIES).csv("t\ty\n\"\t1\na\t2\n\"\t3\n").fails(&["line 2", "quote"]);
}

#[test]
fn doubtful_readings_earn_a_warning() {
    let warnings = |text| model(SERIES).csv(text).load().data.warnings.join("\n");
    assert!(warnings("t,y\n1,2\n2,3\nTotal,5\n\n").contains("line 4: the last row looks like a total"));
    assert!(warnings("t;y\n1;1.120\n2;963\n").contains("--decimal ,"));
    assert!(warnings("t,y\n1,\n2,NA\n").contains("only missing"));
    assert_eq!(warnings("t,y\ntotal,1.120\n2024-01-31,963\n"), "");
    let trailing = model(RATINGS).file("R=m.csv", "1,2,\n3,4,\n").load();
    assert!(trailing.data.warnings[0].contains("last column"));
}

#[test]
fn truth_values() {
    let coin = || model("plate n\nobserve y[n] ~ Bernoulli(0.5)");
    coin().csv("y\nTRUE\nno\n1\n0.0\nNA\n").load().has("y", &[1.0, 0.0, 1.0, 0.0, NA]);
    coin().csv("y\n1\n2\n").fails(&["line 3", "`2` is neither 0 nor 1"]);
}

#[test]
fn files_that_cannot_be_read() {
    model(LINE).file("book.xlsx", "PK").fails(&["book.xlsx", "CSV"]);
    model(LINE).file("data.csv.xz", "").fails(&["compressed"]);
    let mut case = model(LINE).csv("x,y\n1,2\n");
    case.inputs[0].path.set_file_name("date.csv");
    case.fails(&["no file", "date.csv", "did you mean `data.csv`"]);
}

/// Most line ends here are inside quotes, where the text looks like rows, so most blocks start in the middle of one.
#[test]
fn a_file_of_many_blocks_reads_alike_on_any_number_of_threads() {
    const ROWS: usize = 60_000;
    let mut text = String::from("t,y,note\r\n");
    for row in 0..ROWS {
        write!(text, "day {},{row},\"\r\n7,7,7\r\n8,8,8\r\n9,9,\"\"\"\r\n", ROWS - row).unwrap();
    }
    let expected: Vec<f64> = (0..ROWS).rev().map(|row| row as f64).collect();
    let (line, repeat) = (format!("line {}", 4 * ROWS + 2), format!("line {} and", 4 * ROWS - 2));
    for threads in [1, 3] {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            model(SERIES).csv(&text).load().has("y", &expected);
            model(SERIES).csv(format!("{text}end,broken,\n")).fails(&[&line, "`broken`"]);
            model(SERIES).csv(format!("{text}day 1,0,\n")).fails(&[&repeat, &line]);
        });
    }
}
