//! Rows to predict, from files and grids.

use super::*;

struct Extended {
    model: Model,
    new: NewRows,
}

impl Case {
    fn extend(&self, source: &NewSource) -> Result<Extended, Vec<Fault>> {
        let new = load_new(&self.model, &self.load().data.axes, source, &self.options)?;
        Ok(Extended { model: self.model.clone(), new })
    }

    fn predict(&self, content: &str) -> Result<Extended, Vec<Fault>> {
        let path = self.folder.path().join(if content.starts_with('{') { "new.json" } else { "new.csv" });
        std::fs::write(&path, content).unwrap();
        self.extend(&NewSource::File(path))
    }

    fn grid(&self, grids: &[(&str, f64, f64, f64)]) -> Result<Extended, Vec<Fault>> {
        let grids = grids.iter().map(|&(name, lo, hi, step)| Grid { name: name.into(), lo, hi, step });
        self.extend(&NewSource::Grid(grids.collect()))
    }
}

impl Extended {
    fn cells(&self, name: &str) -> Option<&Cells> {
        self.new.cells[self.model.find(name).unwrap().0].as_ref()
    }

    #[track_caller]
    fn has(&self, name: &str, positions: &[&[u32]], values: &[f64]) -> &Self {
        let cells = self.cells(name).unwrap();
        assert_eq!(cells.positions, positions);
        assert_same(&cells.values, values);
        self
    }

    #[track_caller]
    fn has_labels(&self, plate: &str, fitted: usize, labels: &str) -> &Self {
        let axis = axis(&self.model, &self.new.axes, plate);
        assert_eq!((axis.fitted, spelled(axis).as_str()), (fitted, labels));
        self
    }
}

#[track_caller]
fn assert_fails(result: Result<Extended, Vec<Fault>>, words: &[&str]) {
    assert_mentions(&result.err().expect("a fault"), words);
}

#[test]
fn counted_rows_follow_the_training_rows() {
    let case = model(&format!("{LINE}\nplate m = n")).csv("x,y\n1,2\n3,4\n");
    for text in ["x\n5\n6\n", "n,x\n1,5\n2,6\n", r#"{"x": [5, 6]}"#] {
        let new = case.predict(text).unwrap();
        new.has_labels("m", 2, "1 2 3 4").has("x", &[&[2, 3]], &[5.0, 6.0]).has("y", &[&[2, 3]], &[NA, NA]);
        assert_eq!((new.new.rows, new.new.notes.len()), (2, 1));
    }
    assert!(case.predict("y\n7\n").unwrap().has("y", &[&[2]], &[7.0]).cells("x").is_none());
    assert_fails(case.predict("a,b\n1,2\n"), &["new.csv", "`x`", "`y`"]);

    let named = model(LINE).csv("n,x,y\na,1,2\n");
    named.predict("x\n5\n").unwrap().has_labels("n", 1, "a new 1").has("y", &[&[1]], &[NA]);
    assert_fails(named.predict("n,x\nb,1\nb,2\n"), &["`x[b]`", "line 2", "line 3"]);
}

#[test]
fn known_labels_keep_their_positions_and_others_follow() {
    let case = model(RATINGS).csv("user,movie,R\nb,1,1\nd,2,2\n");
    let new = case.predict("user,movie,R\nc,2,5\nb,1,\na,2,3\nc,2,4\n").unwrap();
    new.has_labels("user", 2, "b d a c").has("R", &[&[3, 0, 2, 3], &[1, 0, 1, 1]], &[5.0, NA, 3.0, 4.0]);
    assert_fails(case.predict("user\nb\n"), &["`movie`"]);
    assert_fails(case.predict("user,R\nb,1\n"), &["`movie`"]);
    assert_fails(case.predict("user,movie\n,1\n"), &["line 2", "`user`"]);

    let matrix = model(RATINGS).file("R=m.csv", "1,2\n3,4\n");
    let new = matrix.predict("user,movie\n2,1\n3,9\n").unwrap();
    new.has_labels("user", 2, "1 2 3").has_labels("movie", 2, "1 2 9").has("R", &[&[1, 2], &[0, 2]], &[NA, NA]);
}

#[test]
fn unseen_values_extend_their_type_unless_the_model_fixes_it() {
    let typed = |plate| {
        let text = format!("plate n\nplate k {plate}\ndata g[n]: k\nobserve y[n] ~ Normal(g[n], sd = 1)");
        model(&text).csv("g,y\nb,1\n")
    };
    typed("").predict("g\na\nb\n").unwrap().has_labels("k", 1, "b a").has("g", &[&[1, 2]], &[2.0, 1.0]);
    assert_fails(typed("= {b, c}").predict("g\na\n"), &["line 2", "`a` is not a label"]);
}

#[test]
fn a_wide_axis_is_whole() {
    let text = "plate n\nplate d\ndata z[n]\nobserve X[n, d] from \"x*\" ~ Normal(z[n], sd = 1)";
    let case = model(text).csv("z,x1,x2\n0,1,2\n");
    let positions: &[&[u32]] = &[&[1, 1, 2, 2], &[0, 1, 0, 1]];
    case.predict("x2,x1\n1,2\n3,4\n").unwrap().has("X", positions, &[2.0, 1.0, 4.0, 3.0]);
    case.predict("x2\n1\n3\n").unwrap().has("X", positions, &[NA, 1.0, NA, 3.0]);
    let new = case.predict("z\n1\n3\n").unwrap();
    assert_eq!(new.has("X", positions, &[NA; 4]).cells("X").unwrap().row, [0, 0, 1, 1]);
}

#[test]
fn new_rows_start_sequences_or_continue_the_last() {
    let case = model(&SERIES.replace("plate t", "plate t by \"s\"")).csv("s,y\na,1\nb,2\n");
    let starts = |text| case.predict(text).unwrap().new.axes[0].starts.clone().unwrap().to_vec();
    assert_eq!(starts("s,y\nb,1\nb,2\nc,3\n"), [0, 1, 2, 4]);
    assert_eq!(starts("s\nc\nc\n"), [0, 1, 2]);
    assert_eq!(starts("y\n1\n2\n"), [0, 1]);
}

#[test]
fn grids_include_their_ends_and_cross() {
    let line = model(LINE).csv("x,y\n1,2\n");
    line.grid(&[("x", 0.0, 0.3, 0.1)]).unwrap().has("x", &[&[1, 2, 3, 4]], &[0.0, 0.1, 0.2, 3.0 * 0.1]);
    assert_eq!(line.grid(&[("x", 0.0, 1.0, 0.3)]).unwrap().new.rows, 4);
    assert_fails(line.grid(&[("x", 0.0, 1.0, 0.0)]), &["steps"]);
    assert_fails(line.grid(&[("x", 1.0, 0.0, 1.0)]), &["steps"]);
    assert_fails(line.grid(&[("x", 0.0, 1e30, 1.0)]), &["at most"]);
    assert_fails(line.grid(&[("X", 0.0, 1.0, 1.0)]), &["did you mean `x`"]);

    let text = "plate n\nplate d\ndata X[n, d] from [\"a\", \"b\"]\nobserve y[n] ~ Normal(sum[d](X[n, d]), sd = 1)";
    let new = model(text).csv("a,b,y\n1,2,3\n").grid(&[("a", 0.0, 1.0, 1.0), ("b", 5.0, 6.0, 1.0)]).unwrap();
    assert_eq!(new.cells("X").unwrap().values, [0.0, 5.0, 0.0, 6.0, 1.0, 5.0, 1.0, 6.0]);
}

#[test]
fn a_grid_can_run_over_the_labels_of_a_plate() {
    let new = model(SERIES).csv("t,y\n0.10,1\n0.20,2\n").grid(&[("t", 0.2, 0.4, 0.1)]).unwrap();
    new.has_labels("t", 2, "0.10 0.20 0.3 0.4").has("y", &[&[1, 2, 3]], &[NA; 3]);
    let new = model(SERIES).csv("y\n1\n2\n").grid(&[("t", 2.0, 3.0, 1.0)]).unwrap();
    new.has_labels("t", 2, "1 2 3").has("y", &[&[1, 2]], &[NA; 2]);
}
