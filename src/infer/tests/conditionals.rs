//! The log density of each conjugate step must differ from the joint log density by a constant.

use nalgebra::{DMatrix, DVector};
use rustc_hash::FxHashMap;

use super::{joint, model, random, simulated};
use crate::compile::{Block, Contribution, Goal, Plan, Update, plan};
use crate::eval::Values;
use crate::infer::conjugate::Tally;
use crate::infer::gaussian::{Batch, Purpose, Shifter, Store, System};
use crate::infer::site::Site;
use crate::model::Term;
use crate::numeric::random::stream;
use crate::numeric::vector::dot;

const MODELS: u64 = 300;

/// For each conjugate step of a random model: its kind, and whether it agrees with the joint density.
fn agreements(text: &str, seed: u64, tamper: fn(&mut Update)) -> Vec<(String, bool)> {
    let model = model(text);
    let (instance, [here, elsewhere]) = simulated(&model, seed);
    let site = Site::new(&instance, &instance.scope);
    let Plan { mut steps, .. } = plan(&model, instance.facts(), Goal::Sample).unwrap();
    steps.iter_mut().for_each(|step| tamper(&mut step.update));

    // As in a sweep, the blocks leave their sufficient statistics for the scales.
    let (mut store, mut found) = (Store::default(), Vec::new());
    steps.sort_by_key(|step| !matches!(step.update, Update::Gaussian(_)));
    for step in steps {
        let mut there = here.clone();
        step.update.nodes().into_iter().for_each(|node| there.get_mut(node).copy_from_slice(elsewhere.get(node)));
        let (kind, [from, to]) = match &step.update {
            Update::Gaussian(block) => ("Normal".to_owned(), gaussian(&site, block, &mut store, [&here, &there])),
            Update::Conjugate(conjugate) => {
                let mut tally = Tally::new(&site, conjugate, &store).unwrap();
                tally.gather(&site, &here).unwrap();
                let is_divided = |found: &Contribution| store.get(&found.factor).is_some_and(|all| all.len() > 1);
                let suffix = if conjugate.contributions.iter().any(is_divided) { " of strata" } else { "" };
                (format!("{:?}{suffix}", conjugate.prior), [&here, &there].map(|values| tally.log_density(values)))
            }
            Update::Shift(shift) => {
                let mut shifter = Shifter::new(&site, shift);
                there = here.clone();
                shifter.advance(&mut there, 0.3);
                let (mean, precision) = shifter.law(&here);
                ("Shift".to_owned(), [0.0, 0.3].map(|distance| -0.5 * precision * (distance - mean).powi(2)))
            }
            _ => continue,
        };
        let expected = joint(&site, &there) - joint(&site, &here);
        found.push((kind, (to - from - expected).abs() <= 1e-7 * (1.0 + expected.abs())));
    }
    found
}

/// The log density at two points, up to a constant, from the mean and the covariance that the block's solver gives.
fn gaussian(site: &Site, block: &Block, store: &mut Store, points: [&Values; 2]) -> [f64; 2] {
    let (mut system, mut at_mean) = (System::new(site, block, Purpose::Draws, store).unwrap(), points[0].clone());
    system.advance(site, &mut at_mean, None).unwrap();
    let columns = system.columns().clone();
    let vector = |values: &Values| {
        let mut x = Vec::new();
        columns.gather(values, &mut x);
        DVector::from_vec(x)
    };
    let mean = vector(&at_mean);
    if let Some(mut batch) = block.is_batched().then(|| Batch::new(site, block, true)).flatten() {
        let mut batched = points[0].clone();
        batch.advance(site, &mut batched, None).unwrap();
        assert!((vector(&batched) - &mean).norm() <= 1e-7 * (1.0 + mean.norm()), "{}", site.model.text);
    }
    let units: Vec<[(u32, f64); 1]> = (0..columns.len() as u32).map(|column| [(column, 1.0)]).collect();
    let covariances = system.covariances(&units.iter().map(|unit| &unit[..]).collect::<Vec<_>>());
    let root = DMatrix::from_vec(columns.len(), columns.len(), covariances).cholesky().unwrap();
    points.map(|values| vector(values) - &mean).map(|gap| -0.5 * gap.dot(&root.solve(&gap)))
}

#[test]
fn over_relaxed_draws_keep_their_full_conditional() {
    // The second spelling has its blocks across the last axis, so it is not solved in place.
    for axes in ["i, k", "k, i"] {
        let model = model(&format!(
            "plate i = 3; plate j = 4; plate k = 1; U[{axes}] ~ Normal(1, sd = 1); V[j, k] ~ Normal(0, sd = 1)
            observe R[i, j] ~ Normal(sum[k](U[{axes}] * V[j, k]), precision = 2)"
        ));
        let (instance, [mut values, _]) = simulated(&model, 1);
        let (site, plan) =
            (Site::new(&instance, &instance.scope), plan(&model, instance.facts(), Goal::Sample).unwrap());
        let Update::Gaussian(block) = &plan.steps[0].update else { panic!("the first step is not Gaussian") };
        assert!(plan.is_relaxed(block));
        let [u, v, r] = ["U", "V", "R"].map(|name| model.find(name).unwrap());
        let precision = 1.0 + 2.0 * dot(values.get(v), values.get(v));
        let mean = (1.0 + 2.0 * dot(values.get(v), &values.get(r)[..4])) / precision;

        let (mut batch, rng) = (Batch::new(&site, block, true).unwrap(), &mut stream(1, &[]));
        values.get_mut(u)[0] = 1e6;
        let draw = |_| {
            batch.advance(&site, &mut values, Some(rng)).unwrap();
            (values.get(u)[0] - mean) * precision.sqrt()
        };
        let z: Vec<f64> = (0..40_000).map(draw).collect();
        let found = [z.iter().sum(), dot(&z, &z), dot(&z[1..], &z[..z.len() - 1])].map(|sum: f64| sum / z.len() as f64);
        assert!(
            found.iter().zip([0.0, 1.0, -0.5]).all(|(found, expected)| (found - expected).abs() < 0.03),
            "{found:?}"
        );
    }
}

#[test]
fn every_conjugate_step_of_a_random_model_is_its_full_conditional() {
    let mut counts = FxHashMap::<String, usize>::default();
    for seed in 0..MODELS {
        // Only the longer one has enough rows to be divided into strata.
        for text in [random::text(seed), random::text(seed).replace("plate n = 6", "plate n = 600")] {
            for (kind, agrees) in agreements(&text, seed, |_| {}) {
                assert!(agrees, "a {kind} step is wrong in\n{text}");
                *counts.entry(kind).or_default() += 1;
            }
        }
    }
    for kind in ["Normal", "Gamma", "InvGamma", "Wishart", "InvWishart", "Beta", "Dirichlet"] {
        assert!(counts.get(kind).is_some_and(|&count| count >= 20), "{counts:?}");
    }
    for kind in ["Gamma of strata", "InvGamma of strata"] {
        assert!(counts.get(kind).is_some_and(|&count| count >= 5), "{counts:?}");
    }
}

#[test]
fn a_shift_is_the_full_conditional_along_its_line() {
    let common = "plate i = 400; plate j = 400; plate n = 3000; plate r = 3; plate k = 2
        observe s[n]: i ~ Categorical(1 / 400); observe d[n]: j ~ Categorical(1 / 400)
        observe home[i]: r ~ Categorical(1 / 3); observe x[i] ~ Normal(0, sd = 1)
        t ~ Gamma(6, rate = 5); top ~ Normal(0.5, sd = 2); m[r] ~ Normal(2 * top, precision = t)";
    let priors = [
        "a[i] ~ Normal(top, precision = t); b[j] ~ Normal(1, sd = 0.5)",
        "a[i] ~ Normal(x[i] - m[home[i]], var = t); b[j] ~ Normal(top, sd = 0.5)",
        "a[i] ~ Normal(if first(i) then top else 0.8 * a[i - 1], sd = 1); b[j] ~ Normal(mean[r](m[r]), sd = 1)",
    ];
    let means = ["a[s[n]] + b[d[n]]", "top + a[s[n]] / 2 - 3 * b[d[n]] + dot(U[s[n]], V[d[n]])"];
    for (prior, mean) in priors.iter().flat_map(|prior| means.map(|mean| (prior, mean))) {
        let text = format!(
            "{common}; {prior}; U[i, k] ~ Normal(0, sd = 1); V[j, k] ~ Normal(0, sd = 1)
            observe y[n] ~ Normal({mean}, precision = t)"
        );
        let found = agreements(&text, 1, |_| {});
        assert!(
            found.iter().any(|(kind, _)| kind == "Shift") && found.iter().all(|found| found.1),
            "{text}\n{found:?}"
        );
    }
}

#[test]
fn a_narrow_block_and_a_wide_one_share_the_same_strata() {
    let text = "plate n = 3000; plate k = 320; plate j = 50; observe X[n, k] ~ Normal(0, sd = 1)
            observe g[n]: j ~ Categorical(1 / 50); observe c[n] ~ Bernoulli(0.5)
            t ~ Gamma(6, rate = 5); v ~ Gamma(6, rate = 1); u[j] ~ Normal(0, sd = 1); w[k] ~ Normal(0, sd = 1)
            observe y[n] ~ Normal(u[g[n]] + dot(w, X[n]), precision = if c[n] then t else v)";
    let found = agreements(text, 1, |_| {});
    assert!(found.iter().all(|found| found.1), "{found:?}");
}

#[test]
fn a_wrong_update_is_caught() {
    let tamper = |update: &mut Update| match update {
        Update::Conjugate(conjugate) => {
            conjugate.priors.iter_mut().for_each(|(_, [_, second])| *second = second.clone() * Term::number(1.01));
        }
        Update::Gaussian(block) => {
            // Blocks share the sums of a factor, so one that is changed in only some of them may go unused.
            for factor in &mut block.factors {
                factor.residual.offset = factor.residual.offset.clone() + Term::number(0.01);
            }
        }
        Update::Shift(shift) => {
            shift.slopes.iter_mut().for_each(|slope| slope.slope = slope.slope.clone() * Term::number(1.01))
        }
        _ => {}
    };
    let found: Vec<(String, bool)> = (0..20).flat_map(|seed| agreements(&random::text(seed), seed, tamper)).collect();
    assert!(found.len() > 40 && found.iter().all(|(_, agrees)| !agrees), "{found:?}");
}
