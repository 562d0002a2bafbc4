//! Gamma and Wishart posteriors against the textbook updates. `exact.rs` has a scale with the Gaussians that it scales.

use std::f64::consts::PI;

use libm::lgamma;
use nalgebra::{Matrix2, Vector2};

use crate::joint::{Law, assert_drawn, assert_predicts};
use crate::{Project, assert_close, table};

#[test]
fn each_group_has_its_own_precision() {
    let model = "plate n
        plate g
        data g[n]: g
        data w[n]
        tau[g] ~ Gamma(2, scale = 0.5)
        observe y[n] ~ Normal(1, precision = w[n] * tau[g[n]])";
    let project = Project::new(model)
        .file("data.csv", "g,w,y\na,1,2\nb,2,0\na,3,-1\nc,1,NA\n")
        .file("new.csv", "g,w,y\na,2,0\nz,1,9\n");
    let run = project.json("run model.bn --data data.csv --predict new.csv");
    for (name, shape, rate) in [("tau[a]", 3.0_f64, 8.5), ("tau[b]", 2.5, 3.0), ("tau[c]", 2.0, 2.0)] {
        assert_close(&run["variables"][name]["mean"], shape / rate, 1e-12);
        assert_close(&run["variables"][name]["sd"], shape.sqrt() / rate, 1e-12);
    }
    let laws = [Law { mean: 1.0, scale: (8.5_f64 / 6.0).sqrt(), df: 6.0 }, Law { mean: 1.0, scale: 1.0, df: 4.0 }];
    assert_predicts(&run["predictions"]["y"], &laws, &[0.0, 9.0], 1e-9);
}

#[test]
fn a_gamma_is_conjugate_as_the_rate_of_a_gamma() {
    let model = "plate n\nb ~ Gamma(3, rate = 2)\nobserve y[n] ~ Gamma(4, rate = n * b)";
    let project = Project::new(model).file("data.csv", "y\n0.5\n3\n");
    let (shape, rate) = (3.0 + 2.0 * 4.0, 2.0 + 0.5 + 2.0 * 3.0_f64);
    let run = project.json("run model.bn --data data.csv");
    assert_close(&run["variables"]["b"]["mean"], shape / rate, 1e-12);
    let children = 4.0 * 2_f64.ln() + 3.0 * (0.5 * 3.0_f64).ln() - 2.0 * lgamma(4.0);
    assert_close(
        &run["log_evidence"],
        children + 3.0 * 2_f64.ln() - lgamma(3.0) + lgamma(shape) - shape * rate.ln(),
        1e-10,
    );
    let chain = project.json("run model.bn --data data.csv --method sample --seed 1");
    assert_drawn(&chain, "b", shape / rate, shape.sqrt() / rate, f64::INFINITY);
}

#[test]
fn a_mean_with_its_wishart_precision_or_its_inverse_wishart_covariance() {
    let (p, q) = ([1.0, 2.0, 4.0, 1.5, 0.0], [0.0, 1.0, 2.5, 3.0, -1.0]);
    let rows: Vec<Vector2<f64>> = p.iter().zip(q).map(|(&p, q)| Vector2::new(p, q)).collect();
    let (guess, prior_scatter, average) =
        (Vector2::new(1.0, 0.0), Matrix2::<f64>::new(2.0, 0.5, 0.5, 1.0), rows.iter().sum::<Vector2<f64>>() / 5.0);
    let outer = |v: Vector2<f64>| v * v.transpose();
    let within: Matrix2<f64> = rows.iter().map(|row| outer(row - average)).sum();
    let (count, df) = (2.0 + 5.0, 8.0 + 5.0);
    let centre = (2.0 * guess + 5.0 * average) / count;
    let scatter = prior_scatter + within + outer(average - guess) * 2.0 * 5.0 / count;
    let constant = |df: f64, scatter: Matrix2<f64>| {
        lgamma(df / 2.0) + lgamma((df - 1.0) / 2.0) - df / 2.0 * scatter.determinant().ln()
    };
    let evidence = constant(df, scatter) - constant(8.0, prior_scatter) + (2.0 / count).ln() - 5.0 * PI.ln();
    let along = |a: Vector2<f64>, times: f64| Law {
        mean: a.dot(&centre),
        scale: (a.dot(&(scatter * a)) * times / (df - 1.0)).sqrt(),
        df: df - 1.0,
    };

    // The mean and the variance of the element off the diagonal.
    let (w, s, spare) = (scatter.try_inverse().unwrap(), scatter, df - 2.0);
    let of_precision = (df * w.m12, df * (w.m12.powi(2) + w.m11 * w.m22));
    let spread = (spare + 1.0) * s.m12.powi(2) + (spare - 1.0) * s.m11 * s.m22;
    let of_covariance = (s.m12 / (spare - 1.0), spread / (spare * (spare - 1.0).powi(2) * (spare - 3.0)));
    for (prior, of_mean, of_row, (mean, variance)) in [
        ("Wishart(8, inverse(S))", "precision = 2 * M", "precision = M", of_precision),
        ("InvWishart(8, S)", "cov = M / 2", "cov = M", of_covariance),
    ] {
        let model = format!(
            "plate n
            plate d = {{p, q}}
            plate e = d
            const S[d, e] = [[2, 0.5], [0.5, 1]]
            M[d, e] ~ {prior}
            mu[d] ~ MvNormal([1, 0], {of_mean})
            let gap = mu[\"p\"] - mu[\"q\"]
            observe Y[n, d] ~ MvNormal(mu, {of_row})"
        );
        let project =
            Project::new(model).file("data.csv", table(&[("p", &p), ("q", &q)])).file("new.csv", "p,q\n1,7\n");
        let options = "run model.bn --data data.csv --predict new.csv --seed 1";
        let (run, chain) = (project.json(options), project.json(&format!("{options} --method sample")));
        assert_close(&run["log_evidence"], evidence, 1e-9);
        assert_close(&run["variables"]["M[p,q]"]["mean"], mean, 1e-10);
        assert_close(&run["variables"]["M[p,q]"]["sd"], variance.sqrt(), 1e-10);
        assert_drawn(&chain, "M[p,q]", mean, variance.sqrt(), f64::INFINITY);
        for (name, direction) in [("mu[q]", Vector2::new(0.0, 1.0)), ("gap", Vector2::new(1.0, -1.0))] {
            let law = along(direction, 1.0 / count);
            law.assert_exact(&run, name);
            assert_drawn(&chain, name, law.mean, law.sd(), f64::INFINITY);
        }
        let laws = [Vector2::x(), Vector2::y()].map(|direction| along(direction, 1.0 + 1.0 / count));
        assert_predicts(&run["predictions"]["Y"], &laws, &[1.0, 7.0], 1e-9);
        assert_predicts(&chain["predictions"]["Y"], &laws, &[1.0, 7.0], 0.1);
    }
}
