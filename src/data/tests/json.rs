//! JSON objects of nested arrays.

use super::*;

#[test]
fn arrays_size_their_plates_and_other_keys_do_not() {
    let loaded = model(RATINGS).file("d.json", r#"{"user": 9, "r": 1, "R": [[1, null, 3], [4, "NA", 6]]}"#).load();
    loaded.has_labels("user", "1 2").has_labels("movie", "1 2 3").has("R", &[1.0, NA, 3.0, 4.0, NA, 6.0]);
    model(RATINGS).file("R=d.json", "[[1], [true]]").load().has("R", &[1.0, 1.0]);
    let scalar = "data s\nplate n\nobserve y[n] ~ Normal(0, sd = s)";
    model(scalar).file("d.json", r#"{"s": [2], "y": 5}"#).load().has("s", &[2.0]).has("y", &[5.0]);
}

#[test]
fn labels_are_positions_or_text() {
    let typed = |plate, json| {
        model(&format!("plate n\nplate k {plate}\nobserve c[n]: k ~ Categorical(logits = 0)")).file("d.json", json)
    };
    typed("", r#"{"c": [3, null, 1]}"#).load().has_labels("k", "1 2 3").has("c", &[3.0, NA, 1.0]);
    typed("", r#"{"c": ["z", null, "a"]}"#).load().has_labels("k", "a z").has("c", &[2.0, NA, 1.0]);
    typed("= {lo, hi}", r#"{"c": [2, 0]}"#).fails(&["row 2", "`0`", "from 1 to 2"]);
    typed("", r#"{"c": [1.5]}"#).fails(&["`1.5`"]);
}

#[test]
fn keys_can_be_wide_columns_or_cut_sequences() {
    let text = "plate n by \"s\"\nplate d\nobserve X[n, d] from [\"b\", \"a\"] ~ Normal(0, sd = 1)";
    let loaded = model(text).file("d.json", r#"{"a": [1, 2], "b": [3, 4], "s": [7, 8]}"#).load();
    assert_eq!(loaded.has("X", &[3.0, 1.0, 4.0, 2.0]).data.axes[0].starts.as_deref(), Some(&[0, 1][..]));
}

#[test]
fn a_bad_element_is_named() {
    let fails = |json: &str, words| model(RATINGS).file("d.json", json).fails(words);
    fails(r#"{"R": [[1, 2], [3]]}"#, &["`R[2]` has 1 value", "have 2"]);
    fails(r#"{"R": [[1, 2], ["x", 4]]}"#, &["`R[2][1]`", "`x` is not a number"]);
    fails(r#"{"R": [1, 2]}"#, &["`R[1]`", "should be an array"]);
    fails(r#"{"R": [[[1, 2]]]}"#, &["`R[1][1]`", "single value"]);
    fails(r#"{"R": []}"#, &["0 values"]);
    fails("{\n\"R\": [[NaN]]}", &["line 2", "null"]);
    fails(r#"[{"R": 1}]"#, &["not an object"]);
    model(LINE).file("d.json", r#"{"x": [1, 2], "y": [1]}"#).fails(&["`y` has 1 row", "size 2"]);
}
