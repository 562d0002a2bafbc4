//! A model with a few words changed is run or refused, and never panics. `BN_MUTANTS` sets how many are tried.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use bnlang::{Error, Method, Model, Options, Posterior, Table};

const SOURCES: [&str; 5] = [
    "plate n \n plate k = 2 \n data x [ n ] \n w [ k ] ~ Normal ( 0 , sd = 2 ) \n tau ~ Gamma ( 2 , rate = 1 ) \n \
     observe y [ n ] ~ Normal ( sum [ k ] ( w [ k ] * poly ( k , x [ n ] ) ) , precision = tau )",
    "plate n \n plate k = 2 \n plate l = k \n A [ k , l ] ~ Dirichlet ( 1 ) \n w [ k ] ~ Normal ( 0 , sd = 2 ) ordered \n \
     z [ n ] : k ~ Categorical ( if first ( n ) then 0.5 else A [ z [ n - 1 ] ] ) \n observe y [ n ] ~ Normal ( w [ z [ n ] ] , sd = 1 )",
    "plate n \n plate k \n data g [ n ] : k \n tau ~ HalfNormal ( 1 ) \n w [ k ] ~ Normal ( 0 , sd = tau ) within ( - 2 , inf ) \n \
     observe c [ n ] ~ Poisson ( exp ( w [ g [ n ] ] ) ) censored ( 3 , inf ) if c [ n ] >= 3",
    "plate n \n data x [ n ] \n tau ~ Beta ( 2 , 2 ) \n z [ n ] ~ Bernoulli ( tau ) \n \
     let s [ n ] = if first ( n ) then 0 else s [ n - 1 ] + x [ n ] \n observe y [ n ] ~ Normal ( s [ n ] * z [ n ] , var = 2 ) where n > 1",
    "plate n \n plate k = 2 \n plate l = k \n A [ k , l ] ~ Wishart ( 3 , 1 ) \n w [ k ] ~ MvNormal ( 0 , precision = A ) \n \
     observe y [ n ] ~ Normal ( dot ( w , [ 1 , 2 ] ) , sd = 1 ) \n given w [ 1 ] = 0.5",
];

/// Words that can stand for one another, so that many of the mutants pass the checks and reach inference.
const KINDS: [&[&str]; 6] = [
    &["0", "1", "2", "3", "0.5", "1e300", "1e-300", "inf", "-1", "tau", "n", "x[n]", "w[1]", "y[1]"],
    &["+", "-", "*", "/", "^", ">", ">=", "==", "and"],
    &["n", "k", "l"],
    &["sd", "var", "precision"],
    &["exp", "log", "sqrt", "floor", "abs", "HalfNormal", "Poisson", "Bernoulli", "Dirichlet", "LKJ"],
    &["Beta", "Uniform", "Cauchy", "InvGamma", "Binomial", "Weibull", "Wishart", "InvWishart"],
];

fn run(text: &str, method: Method) -> Result<Posterior, Error> {
    let table = Table::new().numbers("x", [0.0, 1.5, -1.0, 2.0]).numbers("y", [0.5, 2.0, f64::NAN, 1.0]);
    let table = table.numbers("c", [0.0, 3.0, 1.0, 2.0]).labels("g", ["a", "b", "a", "b"]);
    let mut options = Options::default();
    (options.chains, options.warmup, options.draws) = (1, 5, 8);
    Model::parse(text)?.bind(&[table])?.plan(method)?.run(&options)
}

#[test]
fn a_mutated_model_gives_finite_numbers_or_a_fault() {
    SOURCES.iter().for_each(|source| drop(run(source, Method::Auto).unwrap()));
    let count = std::env::var("BN_MUTANTS").map_or(2_000, |count| count.parse().unwrap());
    let (vocabulary, mut finished) = (Vec::from_iter(SOURCES.iter().flat_map(|source| source.split(' '))), 0);
    let mut panicked = Vec::new();
    for seed in 0..count {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut words = Vec::from_iter(SOURCES.choose(&mut rng).unwrap().split(' '));
        for _ in 0..rng.random_range(1..12) {
            let place = rng.random_range(0..words.len());
            match KINDS.iter().rfind(|kind| kind.contains(&words[place])) {
                Some(kind) => words[place] = kind.choose(&mut rng).unwrap(),
                None if rng.random_bool(0.03) => words[place] = vocabulary.choose(&mut rng).unwrap(),
                None => {}
            }
        }
        let (text, method) = (words.join(" "), *[Method::Auto, Method::Sample, Method::Map].choose(&mut rng).unwrap());
        let Ok(outcome) = std::panic::catch_unwind(|| run(&text, method)) else {
            panicked.push(format!("{method:?}:\n{text}"));
            continue;
        };
        if let Ok(posterior) = outcome {
            let numbers = posterior.elements().flat_map(|element| [element.mean(), element.sd()]);
            assert!(numbers.chain([posterior.log_evidence()]).flatten().all(f64::is_finite), "{method:?}:\n{text}");
            finished += 1;
        }
    }
    assert!(panicked.is_empty(), "{}", panicked.join("\n\n"));
    assert!(finished > count / 5, "only {finished} ran");
}
