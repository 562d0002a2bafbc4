//! Chains on models with no closed form, against draws from the prior that are weighted by their likelihood.

use nalgebra::{Matrix2, Vector2};
use rand::{RngExt, SeedableRng};
use rand_distr::{Gamma, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::Value;

use crate::joint::assert_drawn;
use crate::{Project, assert_close};

/// User, movie, weight and rating. They are few, so that the prior is a good proposal.
const RATINGS: [(usize, usize, f64, f64); 7] = [
    (0, 0, 1.0, 1.5),
    (0, 1, 2.0, -1.0),
    (1, 1, 0.5, 0.5),
    (1, 2, 1.0, 2.0),
    (2, 0, 1.5, 1.0),
    (2, 2, 0.3, -0.5),
    (0, 2, 1.0, 1.2),
];

const PLATES: &str = "plate user\nplate movie\nplate k = 2";
const RUN: &str = "run model.bn --data data.csv --predict new.csv --seed 1";

struct Prior(Xoshiro256PlusPlus);

impl Prior {
    fn normal(&mut self, mean: f64, sd: f64) -> f64 {
        mean + sd * self.0.sample::<f64, _>(StandardNormal)
    }

    fn gamma(&mut self, shape: f64, rate: f64) -> f64 {
        self.0.sample(Gamma::new(shape, 1.0 / rate).unwrap())
    }

    fn vector(&mut self, mean: Vector2<f64>, cov: Matrix2<f64>) -> Vector2<f64> {
        mean + cov.cholesky().unwrap().l() * Vector2::new(self.normal(0.0, 1.0), self.normal(0.0, 1.0))
    }
}

/// The posterior means and standard deviations of some quantities.
struct Reference<const N: usize> {
    moments: [(f64, f64); N],
    ess: f64,
}

impl<const N: usize> Reference<N> {
    /// `draw` gives a likelihood and the quantities.
    fn new(draw: impl Fn(&mut Prior) -> (f64, [f64; N])) -> Self {
        let mut prior = Prior(Xoshiro256PlusPlus::seed_from_u64(1));
        let (mut total, mut squares, mut sums) = (0.0, 0.0, [(0.0, 0.0); N]);
        for _ in 0..300_000 {
            let (weight, values) = draw(&mut prior);
            (total, squares) = (total + weight, squares + weight * weight);
            sums.iter_mut().zip(values).for_each(|(sum, x)| *sum = (sum.0 + weight * x, sum.1 + weight * x * x));
        }
        let moments = sums.map(|(sum, second)| (sum / total, (second / total - (sum / total).powi(2)).sqrt()));
        Self { moments, ess: total * total / squares }
    }

    /// The quantities are the named elements, and then the predictions of `R`.
    #[track_caller]
    fn assert_matches(&self, run: &Value, names: &[&str]) {
        for (name, &(mean, sd)) in names.iter().zip(&self.moments) {
            assert_drawn(run, name, mean, sd, self.ess);
        }
        for (row, &(mean, sd)) in self.moments[names.len()..].iter().enumerate() {
            assert_close(&run["predictions"]["R"]["mean"][row], mean, 0.06 * sd);
            assert_close(&run["predictions"]["R"]["sd"][row], sd, 0.06 * sd);
        }
    }
}

fn likelihood(mean: impl Fn(usize, usize) -> f64, precision: impl Fn(usize, f64) -> f64) -> f64 {
    let density = |&(user, movie, weight, rating): &(usize, usize, f64, f64)| {
        let precision = precision(user, weight);
        precision.sqrt() * (-0.5 * precision * (rating - mean(user, movie)).powi(2)).exp()
    };
    RATINGS.iter().map(density).product()
}

/// The second new row is of a user whom the fit has not seen.
fn project(model: &str) -> Project {
    let rows = RATINGS.map(|(user, movie, weight, rating)| format!("{user},{movie},{weight},{rating}\n"));
    Project::new(format!("{PLATES}\n{model}"))
        .file("data.csv", format!("user,movie,w,R\n{}", rows.concat()))
        .file("new.csv", "user,movie,w\n1,0,1\n3,0,1\n")
}

#[test]
fn a_factorisation_with_biases_and_weights_in_three_spellings() {
    let reference = Reference::new(|prior| {
        let u = [(); 4].map(|()| prior.vector(Vector2::repeat(0.5), Matrix2::identity()));
        let v = [(); 3].map(|()| prior.vector(Vector2::repeat(0.3), Matrix2::identity() / 2.0));
        let (a, g, tau) = ([(); 4].map(|()| prior.normal(0.0, 0.5)), prior.normal(0.0, 1.0), prior.gamma(6.0, 8.0));
        let mean = |user: usize, movie: usize| u[user].dot(&v[movie]) + a[user] + g;
        let [seen, unseen] = [1, 3].map(|user| prior.normal(mean(user, 0), tau.powf(-0.5)));
        (likelihood(mean, |_, weight| weight * tau), [u[0].y, v[1].x, a[1], g, tau, seen, unseen])
    });
    let shared = "a[user] ~ Normal(0, sd = 0.5)\ng ~ Normal(0, sd = 1)\ntau ~ Gamma(6, rate = 8)";
    let by_cell = "U[user, k] ~ Normal(0.5, sd = 1)
        V[movie, k] ~ Normal(0.3, var = 0.5)
        data w[user, movie]
        observe R[user, movie] ~ Normal(dot(U[user], V[movie]) + a[user] + g, precision = tau * w[user, movie])";
    let by_row = "U[user, k] ~ MvNormal(0.5, cov = 1)
        V[movie, k] ~ Normal(0.3, precision = 2)
        plate n
        data i[n]: user from \"user\"
        data j[n]: movie from \"movie\"
        data w[n]
        observe R[n] ~ Normal(g + sum[k](V[j[n], k] * U[i[n], k]) + a[i[n]], sd = 1 / sqrt(tau * w[n]))";
    let transposed = "U[k, user] ~ Normal(0.5, sd = 1)
        V[k, movie] ~ Normal(0.3, var = 0.5)
        data w[user, movie]
        let fit[movie, user] = dot(U[:, user], V[:, movie]) + a[user]
        observe R[user, movie] ~ Normal(fit[movie, user] + g, var = 1 / tau / w[user, movie])";
    for (model, u) in [(by_cell, "U[0,2]"), (by_row, "U[0,2]"), (transposed, "U[2,0]")] {
        let run = project(&format!("{shared}\n{model}")).json(&format!("{RUN} --draws 4000"));
        reference.assert_matches(&run, &[u, "V[1,1]", "a[1]", "g", "tau"]);
    }
}

const HIERARCHY: &str = "plate l = k
    L[k, l] ~ Wishart(8, [[0.3, 0.1], [0.1, 0.2]])
    m[k] ~ MvNormal(0.5, precision = 2 * L)
    U[user, k] ~ MvNormal(m, precision = L)
    s[k] ~ InvGamma(8, 5)
    V[movie, k] ~ Normal(0.4, var = s[k])
    rate ~ Gamma(12, rate = 2)
    tau[user] ~ Gamma(6, rate = rate)
    observe R[user, movie] ~ Normal(dot(U[user], V[movie]), precision = tau[user])";

#[test]
fn a_factorisation_with_hyperpriors_and_a_precision_for_each_user() {
    let reference = Reference::new(|prior| {
        let roots = [(); 8].map(|()| prior.vector(Vector2::zeros(), Matrix2::<f64>::new(0.3, 0.1, 0.1, 0.2)));
        let precision: Matrix2<f64> = roots.iter().map(|root| root * root.transpose()).sum();
        let cov = precision.try_inverse().unwrap();
        let m = prior.vector(Vector2::repeat(0.5), cov / 2.0);
        let (s, rate) = (Vector2::from_fn(|_, _| 1.0 / prior.gamma(8.0, 5.0)), prior.gamma(12.0, 2.0));
        let (u, tau) = ([(); 4].map(|()| prior.vector(m, cov)), [(); 4].map(|()| prior.gamma(6.0, rate)));
        let v = [(); 3].map(|()| prior.vector(Vector2::repeat(0.4), Matrix2::from_diagonal(&s)));
        let mean = |user: usize, movie: usize| u[user].dot(&v[movie]);
        let [seen, unseen] = [1, 3].map(|user| prior.normal(mean(user, 0), tau[user].powf(-0.5)));
        (likelihood(mean, |user, _| tau[user]), [precision.m12, m.x, u[0].x, v[2].y, s.y, rate, tau[1], seen, unseen])
    });
    let run = project(HIERARCHY).json(&format!("{RUN} --draws 4000"));
    reference.assert_matches(&run, &["L[1,2]", "m[1]", "U[0,1]", "V[2,2]", "s[2]", "rate", "tau[1]"]);
}

#[test]
fn one_seed_gives_one_result_on_any_number_of_threads() {
    // Enough ratings that a sweep is shared among threads.
    let rows: String = (0..30_000).map(|at| format!("{},{},{}\n", at / 30, at * 7 % 211, at % 5)).collect();
    let project = project(HIERARCHY).file("data.csv", format!("user,movie,R\n{rows}"));
    let [one, two, five] = [1, 2, 5].map(|threads| {
        let mut run = project.json(&format!("{RUN} --chains 3 --warmup 5 --draws 10 --threads {threads}"));
        run["seconds"].take();
        run
    });
    assert!(one == two && one == five);
}
