//! Long, wide and bare tables, joins, and the labels that they give to plates.

use super::*;

const HOUSES: &str = "plate n\nplate county\ndata county[n]: county\ndata u[county]
observe y[n] ~ Normal(u[county[n]], sd = 1)";

fn wide(plate: &str, from: &str) -> Case {
    model(&format!("plate n\nplate d {plate}\nobserve X[n, d] {from} ~ Normal(0, sd = 1)"))
}

#[test]
fn labels_sort_naturally() {
    let loaded = model(SERIES).csv("t,y\nm10,1\n10,2\nm2,3\n-1.5,4\nM3,5\n9,6\n09,7\n").load();
    loaded.has_labels("t", "-1.5 09 9 10 M3 m2 m10").has("y", &[4.0, 7.0, 6.0, 2.0, 5.0, 3.0, 1.0]);
}

#[test]
fn a_one_letter_plate_matches_only_exactly() {
    model(SERIES).csv("T,y\n5,1\n5,2\n").load().has_labels("t", "1 2");
    model(RATINGS).csv("User,MOVIE,r\na,b,1\n").load().has_labels("user", "a");
}

#[test]
fn a_long_table_is_dense_only_when_complete() {
    model(RATINGS).csv("R,movie,user\n4,b,2\n1,a,1\nNA,a,2\n2,b,1\n").load().has("R", &[1.0, 2.0, NA, 4.0]);

    let loaded = model(RATINGS).csv("user,movie,R\n3,a,5\n1,b,2\n2,b,NA\n1,a,1\n").load();
    let Array::Sparse { positions, values } = loaded.has_labels("user", "1 2 3").array("R") else { panic!("dense") };
    assert_eq!((&positions[0][..], &positions[1][..]), (&[0, 0, 2][..], &[0, 1, 0][..]));
    assert_eq!(values[..], [1.0, 2.0, 5.0]);
    let note = loaded.data.notes[0].to_string();
    assert!(note.starts_with("R: `R` of ") && note.ends_with("data.csv, 4 rows, 1 missing"), "{note}");
}

#[test]
fn a_long_shuffled_table_is_sorted_and_its_first_repeat_is_named() {
    // Multiples of a number that is prime to the 600 × 500 elements are distinct.
    let cells = Vec::from_iter((0..150_000_usize).map(|row| (row * 104_729 % 300_000, row)));
    let line = |&(element, value): &(usize, usize)| format!("{},{},{value}\n", element / 500 + 1, element % 500 + 1);
    let text = format!("user,movie,R\n{}", String::from_iter(cells.iter().map(line)));
    let repeated = format!("{text}{}", String::from_iter([cells[77], cells[9], cells[9]].iter().map(line)));
    let expected = std::collections::BTreeMap::from_iter(cells.iter().copied());
    let input = "plate user\nplate movie\ndata R[user, movie]";
    for loaded in [model(RATINGS).csv(&text).load(), model(input).csv(&repeated).load()] {
        let Array::Sparse { positions, values } = loaded.array("R") else { panic!("dense") };
        let cell = |at: usize| ((positions[0][at] * 500 + positions[1][at]) as usize, values[at] as usize);
        assert!((0..values.len()).map(cell).eq(expected.clone()));
    }
    model(RATINGS).csv(&repeated).fails(&["`R[86,62]` is on both line 11 and line 150003"]);
}

#[test]
fn a_sparse_table_takes_no_room_for_what_it_leaves_out() {
    let huge = |options: &mut Options| options.sizes = vec![("user".into(), 1 << 30), ("movie".into(), 1 << 30)];
    let loaded = model(RATINGS).csv("user,movie,R\n1000000000,7,5\n").with(huge).load();
    assert!(matches!(loaded.array("R"), Array::Sparse { positions, .. } if positions[0][..] == [999_999_999]));

    let case = wide("", "from \"x*\"").csv("n,x1,x2\n1,0,0\n");
    case.with(|options| options.sizes.push(("n".into(), 1 << 30))).fails(&["1073741824 × 2", "limit"]);
}

#[test]
fn only_inputs_that_agree_may_repeat() {
    let loaded = model(HOUSES).csv("county,u,y\nb,7,1\na,5,2\nb,7,3\n").load();
    loaded.has("u", &[5.0, 7.0]).has("county", &[2.0, 1.0, 2.0]);
    model(HOUSES).csv("county,u,y\nb,7,1\na,5,2\nb,8,3\n").fails(&["`u[b]` is 7 on line 2 but 8 on line 4"]);
    model(RATINGS).csv("user,movie,R\na,x,1\nb,y,1\n\na,x,1\n").fails(&["`R[a,x]`", "line 2 and line 5"]);
    model("data s\nplate n\nobserve y[n] ~ Normal(0, sd = s)").csv("s,y\n2,0\n2,1\n").load().has("s", &[2.0]);
}

#[test]
fn a_row_with_a_value_needs_its_labels() {
    model(RATINGS).csv("user,movie,R\na,x,1\n,x,2\n").fails(&["line 3", "`user`", "empty"]);
    model(HOUSES).csv("county,u,y\na,5,1\nNA,NA,2\n").load().has("county", &[1.0, NA]).has("u", &[5.0]);
    model(RATINGS).csv("who,film,R\na,x,1\n").fails(&["`user`", "`movie`", "`film`"]);
    model(&SERIES.replace("plate t", "plate t from \"yaer\"")).csv("year,y\n1,1\n").fails(&["did you mean `year`"]);
}

#[test]
fn files_join_through_a_plate() {
    let houses = || model(HOUSES).file("counties.csv", "county,u\nc,9\nb,7\na,5\n");
    let loaded = houses().csv("county,y\nb,1\na,2\n").load();
    loaded.has_labels("county", "a b c").has("county", &[2.0, 1.0]).has("u", &[5.0, 7.0, 9.0]);
    houses().csv("county,y\nb,1\nz,2\n").fails(&["data.csv, line 3", "`z` is not a label of `county`"]);
    houses().csv("county,y,u\nb,1,7\n").fails(&["`u` is in more than one file", "counties.csv", "data.csv"]);
    model(LINE).file("x.csv", "x\n1\n2\n").csv("y\n1\n").fails(&["`y` has 1 row", "`n` has size 2"]);
}

#[test]
fn wide_columns() {
    let text = "b,x10,a,x2\n1,2,3,4\n5,6,7,8\n";
    wide("", "from [\"A\", \"b\"]").csv(text).load().has_labels("d", "A b").has("X", &[3.0, 1.0, 7.0, 5.0]);
    wide("", "from \"x*\"").csv(text).load().has_labels("d", "x10 x2").has("X", &[2.0, 4.0, 6.0, 8.0]);
    wide("= {a, b}", "").csv(text).load().has("X", &[3.0, 1.0, 7.0, 5.0]);
    wide("= {x2, x10}", "from \"x*\"").csv(text).load().has("X", &[4.0, 2.0, 8.0, 6.0]);
    wide("= 2", "from \"x*\"").csv(text).load().has("X", &[2.0, 4.0, 6.0, 8.0]);
    wide("", "from \"*\"").csv("n,a\nz,1\ny,2\n").load().has_labels("d", "a").has("X", &[2.0, 1.0]);
    wide("= 3", "from \"x*\"").csv(text).fails(&["2 columns", "size 3"]);
    wide("", "from [\"a\", \"c\"]").csv(text).fails(&["no `c`"]);
}

#[test]
fn bare_matrices_and_vectors() {
    model(RATINGS).file("R=m.csv", "\nNA;1,5\n\n3;\n\n").load().has("R", &[NA, 1.5, NA, NA, 3.0, NA]);
    let named = model(RATINGS).file("R=m.csv", ",m10,m2\nb,1,2\na,3,4\n").load();
    named.has_labels("user", "a b").has_labels("movie", "m2 m10").has("R", &[4.0, 3.0, 2.0, 1.0]);
    wide("= {v, u}", "").file("X=m.csv", ",u,v\nr,1,2\n").load().has_labels("n", "r").has("X", &[2.0, 1.0]);
    model(RATINGS).file("R=long.csv", "user,movie,R\na,b,1\n").load().has("R", &[1.0]);
    model(RATINGS).file("R=m.csv", ",L,R\nL,1,2\nR,3,4\n").load().has("R", &[1.0, 2.0, 3.0, 4.0]);
    model(RATINGS).file("R=m.csv", "# saved; today\nAll ratings,\n1,2\n").load().has("R", &[1.0, 2.0]);
    model(SERIES).file("y=v.csv", "1,5\n2\n").load().has("y", &[1.5, 2.0]);
    model(SERIES).file("y=v.csv", "1,5,2\n").load().has("y", &[1.0, 5.0, 2.0]);

    model(RATINGS).file("R=m.csv", "a,b\n1,2\n").fails(&["line 1, column 1", "corner"]);
    model(RATINGS).file("R=m.csv", "1,2\n3,4,5\n").fails(&["line 2", "3 cells"]);
    model(RATINGS).file("R=m.csv", ",a,a\nr,1,2\n").fails(&["`a` twice"]);
    model(SERIES).file("y=m.csv", "1;2\n3;4\n").fails(&["2 rows and 2 columns", "1 plate"]);
    model(RATINGS).file("r=m.csv", "1\n").fails(&["did you mean `R`"]);
}

#[test]
fn labels_as_values() {
    let typed = |plate| model(&format!("plate n\nplate k {plate}\nobserve c[n]: k ~ Categorical(logits = 0)"));
    typed("").csv("c\nnone\n.\nNA\nnone\n").load().has_labels("k", ". none").has("c", &[2.0, 1.0, NA, 2.0]);
    typed("= {ZA, NA}").csv("c\nNA\n?\nZA\n").load().has("c", &[2.0, NA, 1.0]);
    typed("= 3").csv("c\n3.0\n1\n").load().has("c", &[3.0, 1.0]);
    typed("= 3").csv("c\n1\n0\n").fails(&["line 3", "`0`", "1 to 3"]);
    typed("= {sunny, rainy}").csv("c\nsunny\nrainey\n").fails(&["line 3", "`rainey`", "did you mean `rainy`"]);
}

#[test]
fn sequences_start_where_their_column_changes() {
    let cut = || model(&SERIES.replace("plate t", "plate t by \"s\""));
    let loaded = cut().csv("s,t,y\na,1,1\na,2,2\nb,1,3\na,1,4\n").load();
    assert_eq!(loaded.has("y", &[1.0, 2.0, 3.0, 4.0]).data.axes[0].starts.as_deref(), Some(&[0, 2, 3][..]));
    cut().csv("y\n1\n").fails(&["no `s`"]);
    cut().csv("s,y\na,1\n,2\n").fails(&["line 3", "no sequence"]);
}

#[test]
fn plates_that_no_file_sizes() {
    let prior = || model("plate item\nplate other = item\nw[item] ~ Normal(0, sd = 1)");
    let sized = |name: &str, size| prior().with(|options| options.sizes.push((name.into(), size)));
    prior().fails(&["`item`", "--size item=N"]);
    sized("other", 2).load().has_labels("item", "1 2").has_labels("other", "1 2");
    sized("itme", 2).fails(&["did you mean `item`"]);
    sized("item", 0).fails(&["from 1 to"]);
    model(SERIES).fails(&["no data for `y`", "--data"]);
    model(SERIES).csv("y\n1\n").with(|options| options.sizes.push(("t".into(), 2))).fails(&["1 row", "size 2"]);

    let given = model(&format!("{SERIES}\ngiven y = [4, 5, 6]")).load();
    assert!(given.has_labels("t", "1 2 3").data.arrays[0].is_none());
}

#[test]
fn columns_can_be_renamed() {
    let renamed = |name: &str| {
        let columns = vec![(name.into(), "Year".into()), ("y".into(), "flow (m³)".into())];
        model(SERIES).csv("y,year,flow (m³)\n0,1901,5\n0,1900,6\n").with(|options| options.columns = columns)
    };
    renamed("t").load().has_labels("t", "1900 1901").has("y", &[6.0, 5.0]);
    renamed("T").fails(&["did you mean `t`"]);
}
