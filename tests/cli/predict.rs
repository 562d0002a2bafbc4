//! Predictions of new rows, by formula and from a chain.

use nalgebra::DMatrix;

use crate::joint::{Joint, Law, Var, assert_predicts, constant};
use crate::{Project, X, Y, assert_close, assert_mentions, table};

const NEW_X: [f64; 3] = [0.2, -0.5, 1.2];
const NEW_Y: [f64; 3] = [0.3, f64::NAN, 1.5];

fn with_data(project: Project) -> Project {
    project.file("data.csv", table(&[("x", &X), ("y", &Y)])).file("new.csv", table(&[("x", &NEW_X), ("y", &NEW_Y)]))
}

#[track_caller]
fn assert_both_ways(project: &Project, options: &str, node: &str, laws: &[Law], held: &[f64]) {
    for (method, tolerance) in [("auto", 1e-8), ("sample", 0.06)] {
        let run =
            project.json(&format!("run model.bn --data data.csv --seed 1 --draws 2500 --method {method} {options}"));
        assert_predicts(&run["predictions"][node], laws, held, tolerance);
    }
}

#[test]
fn an_unseen_label_takes_its_prior_and_a_reduction_keeps_its_training_value() {
    let model = "plate n
        plate g
        data g[n]: g
        data x[n]
        m ~ Normal(0, var = 4 * v)
        a[g] ~ Normal(m, var = v)
        observe y[n] ~ Normal(a[g[n]] + x[n] - mean[n](x[n]), var = v / 2)";
    let (groups, new_groups, held) = ([2.0, 2.0, 4.0, 3.0, 3.0, 2.0, 3.0, 4.0], [1.0, 4.0, 2.0], [0.3, -3.5, 1.5]);
    for (project, mut joint) in Joint::each_scale(model) {
        let project = project
            .file("data.csv", table(&[("g", &groups), ("x", &X), ("y", &Y)]))
            .file("new.csv", table(&[("g", &new_groups), ("x", &NEW_X), ("y", &held)]));
        let (m, centre) = (joint.normal(constant(0.0), 4.0), X.iter().sum::<f64>() / 8.0);
        let a = [(); 5].map(|()| joint.normal(m, 1.0));
        let rows = groups.iter().chain(&new_groups).zip(X.iter().chain(&NEW_X));
        let y: Vec<Var> = rows.map(|(&g, x)| joint.normal(a[g as usize] + constant(x - centre), 0.5)).collect();
        joint.observe(&y, &Y);
        assert_both_ways(&project, "--predict new.csv", "y", &joint.laws(&y[8..]), &held);
    }
}

#[test]
fn a_series_continues_and_a_new_sequence_starts_afresh() {
    let model = "plate t by \"id\"
        m ~ Normal(0, var = v)
        s[t] ~ Normal(if first(t) then m else 0.8 * s[t - 1], var = v / 4)
        observe y[t] ~ Normal(s[t], var = v / 2)";
    let ids = [1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0, 2.0];
    for (column, new_ids) in [("id", [3.0, 3.0, 4.0]), ("ignored", [2.0; 3])] {
        for (project, mut joint) in Joint::each_scale(model) {
            let project = project
                .file("data.csv", table(&[("id", &ids), ("y", &Y)]))
                .file("new.csv", table(&[(column, &new_ids), ("y", &NEW_Y)]));
            let (m, all, mut y) = (joint.normal(constant(0.0), 1.0), [&ids[..], &new_ids].concat(), Vec::new());
            for sequence in all.chunk_by(|a, b| a == b) {
                let mut mean = m;
                for _ in sequence {
                    let state = joint.normal(mean, 0.25);
                    y.push(joint.normal(state, 0.5));
                    mean = 0.8 * state;
                }
            }
            joint.observe(&y, &Y);
            assert_both_ways(&project, "--predict new.csv", "y", &joint.laws(&y[8..]), &NEW_Y);
        }
    }
}

#[test]
fn an_autoregression_forecasts_along_a_grid_without_its_own_new_values() {
    let model = "plate t\nc ~ Normal(0, var = v)\nobserve y[t] ~ Normal(c + 0.6 * y[t - 1], var = v) where t > 1";
    for (project, mut joint) in Joint::each_scale(model) {
        let project = project
            .file("data.csv", table(&[("t", &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]), ("y", &Y)]))
            .file("new.csv", table(&[("t", &[9.0, 10.0, 11.0]), ("y", &NEW_Y)]));
        let (c, mut y) = (joint.normal(constant(0.0), 1.0), vec![constant(Y[0])]);
        (0..10).for_each(|t| y.push(joint.normal(c + 0.6 * y[t], 1.0)));
        joint.observe(&y[1..], &Y[1..]);
        assert_both_ways(&project, "--grid t=9:11:1", "y", &joint.laws(&y[8..]), &[]);
        assert_both_ways(&project, "--predict new.csv", "y", &joint.laws(&y[8..]), &NEW_Y);
    }
}

#[test]
fn a_gaussian_process_interpolates_whether_or_not_it_is_integrated_out() {
    let head = "plate n\nplate m = n\ndata x[n]\nlet K[n, m] = rbf(x[n], x[m], 1) + 0.01 * (n == m)";
    let latent = format!("{head}\nf[n] ~ MvNormal(0, cov = v * K)\nobserve y[n] ~ Normal(f[n], var = v / 4)");
    let marginal = format!("{head}\nlet C[n, m] = K[n, m] + (n == m) / 4\nobserve y[n] ~ MvNormal(0, cov = v * C)");
    let x = [&X[..], &NEW_X].concat();
    let cov = DMatrix::from_fn(11, 11, |i, j| (-(x[i] - x[j]).powi(2)).exp() + 0.26 * f64::from(i == j));
    for ((latent, mut joint), (marginal, _)) in Joint::each_scale(&latent).zip(Joint::each_scale(&marginal)) {
        let y = joint.vector(&[constant(0.0); 11], &cov);
        joint.observe(&y, &Y);
        assert_both_ways(&with_data(latent), "--predict new.csv", "y", &joint.laws(&y[8..]), &NEW_Y);
        let run = with_data(marginal).json("run model.bn --data data.csv --predict new.csv");
        assert_predicts(&run["predictions"]["y"], &joint.laws(&y[8..]), &NEW_Y, 1e-8);
    }
}

#[test]
fn the_nodes_of_a_row_inform_each_other_but_no_other_row() {
    let model = "plate n
        a ~ Normal(0, var = 4 * v)
        f[n] ~ Normal(a, var = v)
        observe x[n] ~ Normal(f[n], var = v)
        observe y[n] ~ Normal(f[n] + x[n] / 2, var = v)";
    for (project, mut joint) in Joint::each_scale(model) {
        let (project, a) = (with_data(project), joint.normal(constant(0.0), 4.0));
        let f = [(); 11].map(|()| joint.normal(a, 1.0));
        let x = f.map(|f| joint.normal(f, 1.0));
        let y: Vec<Var> = f.iter().zip(x).map(|(f, x)| joint.normal(f + x / 2.0, 1.0)).collect();
        joint.observe(&x, &X);
        joint.observe(&y, &Y);
        let of_y = [0, 1, 2].map(|row| joint.given(&[x[8 + row]], &[NEW_X[row]]).law(y[8 + row]));
        let of_x = [0, 1, 2].map(|row| joint.given(&[y[8 + row]], &[NEW_Y[row]]).law(x[8 + row]));
        assert_both_ways(&project, "--predict new.csv", "y", &of_y, &NEW_Y);
        assert_both_ways(&project, "--predict new.csv --target x", "x", &of_x, &NEW_X);
    }
}

#[test]
fn a_vector_with_correlated_noise_informs_its_row() {
    let model = "plate n
        plate d = {p, q}
        f[n] ~ Normal(0, var = 2 * v)
        observe W[n, d] ~ MvNormal(f[n], cov = v * [[1, 0.6], [0.6, 2]])
        observe y[n] ~ Normal(f[n], var = v)";
    let new_q = [1.0, 0.0, -0.5];
    for (project, mut joint) in Joint::each_scale(model) {
        let project = project
            .file("data.csv", table(&[("p", &X), ("q", &Y), ("y", &X)]))
            .file("new.csv", table(&[("p", &NEW_X), ("q", &new_q), ("y", &NEW_Y)]));
        let f = [(); 11].map(|()| joint.normal(constant(0.0), 2.0));
        let (w, y) = (
            f.map(|f| joint.vector(&[f, f], &DMatrix::from_row_slice(2, 2, &[1.0, 0.6, 0.6, 2.0]))),
            f.map(|f| joint.normal(f, 1.0)),
        );
        (0..8).for_each(|row| joint.observe(&w[row], &[X[row], Y[row]]));
        joint.observe(&y, &X);
        let laws = [0, 1, 2].map(|row| joint.given(&w[8 + row], &[NEW_X[row], new_q[row]]).law(y[8 + row]));
        assert_both_ways(&project, "--predict new.csv --target y", "y", &laws, &NEW_Y);
    }
}

#[test]
fn a_series_warns_of_a_jump_and_refuses_a_step_back() {
    let model = "plate year
        s[year] ~ Normal(if first(year) then 0 else s[year - 1], sd = 1)
        observe y[year] ~ Normal(s[year], sd = 1)";
    let project = Project::new(model).file("data.csv", "year,y\n2000,1\n2001,2\n");
    let run = |year: u32| project.bn(&format!("run model.bn --data data.csv --grid year={year}:{year}:1"));
    assert_eq!(run(2002).stderr, "");
    assert_mentions(&run(2005).stderr, &["unevenly", "2005"]);
    run(1999).fails(1, &["`year`", "1999", "2001"]);
}

#[test]
fn a_running_total_that_misses_the_new_rows_earns_a_warning() {
    let model = "plate n
        plate m = n
        e[n] ~ Normal(0, sd = 1)
        observe y[n] ~ Normal(sum[m]((m <= n) * e[m]), sd = 1)";
    let run = with_data(Project::new(model)).json("run model.bn --data data.csv --predict new.csv");
    assert_mentions(run["warnings"][0].as_str().unwrap(), &["`m`", "`e`"]);
}

#[test]
fn new_dates_continue_a_series_in_the_order_that_the_run_stated() {
    let walk = "plate t\nobserve y[t] ~ Normal(if first(t) then 0 else y[t - 1], sd = 1)";
    let project = Project::new(walk).file("old.csv", "t,y\n01/02/2024,1\n01/03/2024,2\n");
    let project = project.file("new.csv", "t\n02/01/2024\n01/04/2024\n").file("past.csv", "t\n01/01/2024\n");
    project.bn("run model.bn --data old.csv --predict new.csv").fails(1, &["ambiguous"]);
    project.bn("run model.bn --data old.csv --dates mdy --out fit").text();
    let sd = &project.json("predict fit --data new.csv")["predictions"]["y"]["sd"];
    assert_close(&sd[0], 2_f64.sqrt(), 1e-9);
    assert_close(&sd[1], 1.0, 1e-9);
    project.bn("predict fit --data past.csv").fails(1, &["can only continue after 01/03/2024"]);
}

#[test]
fn an_input_that_is_derived_is_derived_for_new_rows_too() {
    let model = "plate n\ndata x[n]\ndata z[n] from x[n] ^ 2\nb ~ Flat()\nobserve y[n] ~ Normal(b * z[n], sd = 1)";
    let result = Project::new(model).file("d.csv", "x,y\n1,3\n2,12\n").json("run model.bn --data d.csv --grid x=3:3:1");
    assert_close(&result["predictions"]["y"]["mean"][0], 27.0, 1e-9);
}
