//! A list of ratings in each of its spellings, held to one another and to the gradient that plain loops give.

use serde_json::Value;

use super::{Project, assert_close, assert_mentions, table};

const USERS: usize = 13;
const FILMS: usize = 11;

const PRIORS: &str = "const L = 3\nplate user\nplate film\nplate k = L\nU[user, k] ~ Normal(0, sd = 1)\n\
    V[film, k] ~ Normal(0, sd = 1)\n";
const BIASES: &str = "a[user] ~ Normal(0, sd = 1)\nb[film] ~ Normal(0, sd = 1)\n";
const LONG: &str = "plate n\ndata i[n]: user from \"user\"\ndata j[n]: film from \"film\"\n";

/// The user, the film, the rating and its weight.
fn ratings(count: usize, is_sorted: bool) -> Vec<[f64; 4]> {
    let rating = |cell: usize| {
        let (user, film) = ((cell / FILMS + 1) as f64, (cell % FILMS + 1) as f64);
        let value = 3.0 + 3.0 * (1.3 * user).sin() * (0.7 * film).cos() + 0.1 * film + (cell as f64).sin();
        [user, film, value, 1.0 + (cell % 3) as f64]
    };
    let mut cells = Vec::from_iter((0..count).map(|row| row * 37 % (USERS * FILMS)));
    if is_sorted {
        cells.sort_unstable();
    }
    cells.into_iter().map(rating).collect()
}

/// A node that the model lacks counts as 0.
fn steepest_slope(result: &Value, rows: &[[f64; 4]], rank: usize, is_weighted: bool) -> f64 {
    let variables = result["variables"].as_object().unwrap();
    let at = |name: &str| variables.get(name).map_or(0.0, |element| element["estimate"].as_f64().unwrap());
    let mut slopes = std::collections::BTreeMap::from_iter(variables.keys().map(|name| (name.clone(), -at(name))));
    for &[user, film, rating, weight] in rows {
        let pairs = Vec::from_iter((1..=rank).map(|k| [format!("U[{user},{k}]"), format!("V[{film},{k}]")]));
        let biases = [format!("a[{user}]"), format!("b[{film}]")];
        let mean = 3.0 + at(&biases[0]) + at(&biases[1]) + pairs.iter().map(|[u, v]| at(u) * at(v)).sum::<f64>();
        let pull = (rating - mean) * if is_weighted { 2.0 * weight } else { 2.0 };
        let partials = pairs.iter().flat_map(|[u, v]| [(u, at(v)), (v, at(u))]);
        for (name, partial) in partials.chain(biases.iter().map(|name| (name, 1.0))) {
            slopes.get_mut(name).into_iter().for_each(|slope| *slope += pull * partial);
        }
    }
    assert!((1..=rank).any(|k| at(&format!("U[1,{k}]")).abs() > 0.1), "the factors have vanished");
    slopes.values().fold(0.0, |steepest, slope| slope.abs().max(steepest))
}

#[test]
fn the_mode_is_flat_in_every_spelling() {
    let (wide, long) = ("3 + dot(U[user], V[film])", "3 + dot(U[i[n]], V[j[n]])");
    let models = [
        format!("observe R[user, film] ~ Normal({wide}, precision = 2)"),
        format!("{BIASES}observe R[user, film] ~ Normal(a[user] + {wide} + b[film], precision = 2)"),
        format!(
            "{BIASES}data w[user, film]\nlet m[user, film] = {wide} - (-a[user] - b[film])\n\
             observe R[user, film] ~ Normal(m[user, film], precision = 2 * w[user, film])"
        ),
        format!("{LONG}observe R[n] ~ Normal({long}, precision = 2)"),
        format!("{LONG}{BIASES}data w[n]\nobserve R[n] ~ Normal({long} + a[i[n]] + b[j[n]], precision = 2 * w[n])"),
    ];
    // A factor of rank 8 is its own table of design rows, and sorted ratings are their own targets. With a bias, rank 10
    // fills the registers. The blocks of a full matrix share one precision, and past rank 16 they take another kernel.
    let full = USERS * FILMS;
    for (rank, count, is_sorted) in [
        (3, 90, false),
        (3, 90, true),
        (8, 90, false),
        (8, 90, true),
        (10, 130, true),
        (3, full, true),
        (17, full, false),
    ] {
        let rows = ratings(count, is_sorted);
        let [user, film, rating, weight] = [0, 1, 2, 3].map(|at| Vec::from_iter(rows.iter().map(|row| row[at])));
        let data = table(&[("user", &user), ("film", &film), ("R", &rating), ("w", &weight)]);
        for model in &models {
            let project = Project::new(format!("{PRIORS}{model}")).file("data.csv", &data);
            let result = project.json(&format!("run model.bn --data data.csv --method map --seed 1 --set L={rank}"));
            let slope = steepest_slope(&result, &rows, rank, model.contains("data w"));
            assert!(slope < 1e-3, "a slope of {slope} at rank {rank} in:\n{model}");
        }
    }
}

#[test]
fn a_tight_budget_codes_the_ratings_and_changes_no_draw() {
    let cells = || (0..240_000_usize).map(|row| row * 7919 % (600 * 500));
    let [user, film] = [|cell| cell / 500, |cell| cell % 500]
        .map(|of: fn(usize) -> usize| Vec::from_iter(cells().map(|cell| of(cell) as f64)));
    // Tenths have few levels, and the unrounded values too many to code.
    for steps in [10.0, 1e9] {
        let rating = Vec::from_iter(cells().map(|cell| ((cell as f64).sin() * steps).round() / steps));
        let project =
            Project::new(format!("{PRIORS}{LONG}observe R[n] ~ Normal(dot(U[i[n]], V[j[n]]), precision = 2)"))
                .file("data.csv", table(&[("user", &user), ("film", &film), ("R", &rating)]));
        let run = "run model.bn --data data.csv --seed 1 --chains 1 --warmup 2 --draws 4 --only V";
        assert_eq!(project.json(&format!("{run} --memory 120MB"))["variables"], project.json(run)["variables"]);
    }
}

const MEAN: &str =
    "plate user\nplate film\nplate k = 2\nmu[k] ~ Normal(1, sd = 1)\nV[film, k] ~ Normal(cos(k * film), sd = 0.1)\n";

/// With enough ratings to be centred.
fn rated(model: String) -> Project {
    let [user, film] = [|cell| cell % 30, |cell| cell / 30]
        .map(|of: fn(usize) -> usize| Vec::from_iter((0..30 * 560).map(|cell| of(cell) as f64 + 1.0)));
    let product = |(user, film): (&f64, &f64)| [1.0, 2.0].map(|k| (1.0 + (k * user).sin()) * (k * film).cos());
    let rating = Vec::from_iter(user.iter().zip(&film).map(product).map(|[first, second]| first + second));
    Project::new(model)
        .file("data.csv", table(&[("user", &user), ("film", &film), ("R", &rating)]))
        .file("new.csv", "user,film\n1,2\n99,3\n")
}

#[test]
fn a_non_centred_factor_is_reported_and_saved_as_it_is_declared() {
    let likelihood = "observe R[user, film] ~ Normal(dot(U[user], V[film]), sd = 1)";
    let raw = rated(format!(
        "{MEAN}s ~ HalfNormal(1)\nZ[user, k] ~ Normal(0, sd = 1)\nlet U[user, k] = mu[k] + s * Z[user, k]\n{likelihood}"
    ));
    let usual = rated(format!(
        "{MEAN}s ~ HalfNormal(1)\nU[user, k] ~ Normal(mu[k], sd = s)\nlet Z[user, k] = (U[user, k] - mu[k]) / s\n{likelihood}"
    ));
    assert_mentions(&raw.bn("explain model.bn").text(), &["On large data, Z would be centred."]);
    assert_mentions(
        &raw.bn("explain model.bn --data data.csv").text(),
        &["Z′[user, k] = mu[k] + s·Z[user, k]", "Z′[user] | "],
    );
    let run = "run model.bn --data data.csv --predict new.csv --warmup 200";
    let [found, expected] =
        [(&raw, 1), (&usual, 2)].map(|(project, seed)| project.json(&format!("{run} --only mu,s,U,Z --seed {seed}")));
    for (name, element) in expected["variables"].as_object().unwrap() {
        let [mean, sd, error] = ["mean", "sd", "mcse_mean"].map(|field| element[field].as_f64().unwrap());
        assert_close(&found["variables"][name]["mean"], mean, 6.0 * error);
        assert_close(&found["variables"][name]["sd"], sd, 0.15 * sd);
    }
    let (saved, later) = (raw.json(&format!("{run} --seed 1 --out r")), raw.json("predict r --data new.csv"));
    for (field, row) in [("mean", 0), ("mean", 1), ("sd", 0), ("sd", 1)] {
        let [usual, own] = [&expected, &saved].map(|result| result["predictions"]["R"][field][row].as_f64().unwrap());
        assert!((usual - own).abs() < 0.1, "{usual} and {own}");
        assert_close(&later["predictions"]["R"][field][row], own, 1e-9);
    }
}

#[test]
fn a_spread_that_the_data_take_down_to_rounding_is_never_silently_wrong() {
    let rest = "U[user, k] ~ Normal(0, sd = 1)\nlet size = U[1, 1] ^ 2\n\
        observe R[user, film] ~ Normal(dot(mu + s * U[user], V[film]), sd = 1)";
    let explain = |model: String| rated(model).bn("explain model.bn --data data.csv").text();
    assert!(!explain(format!("{MEAN}s ~ HalfNormal(1)\nscore -0.98 * log(s)\n{rest}")).contains("U′"));
    assert!(!explain(format!("{}s ~ HalfNormal(1)\n{rest}", MEAN.replace("Normal(1,", "Normal(1e12,"))).contains("U′"));
    let pulled =
        "t ~ Normal(0, sd = 3)\nlet s = exp(t)\nw ~ Normal(t, sd = 0.1)\nz ~ Normal(w, sd = 0.1)\ngiven z = -36";
    let outcome =
        rated(format!("{MEAN}{pulled}\n{rest}")).bn("run model.bn --data data.csv --seed 1 --init t=-36 --init w=-36");
    outcome.fails(1, &["spread of `U`", "--init U=0"]);
}

#[test]
fn a_mean_still_mixes_where_the_data_say_little_about_each_row() {
    let project = rated(format!(
        "{MEAN}U[user, k] ~ Normal(0, sd = 0.001)\nobserve R[user, film] ~ Normal(dot(mu + U[user], V[film]), sd = 1)"
    ));
    let result = project.json("run model.bn --data data.csv --only mu --warmup 200 --seed 1");
    assert!(result["variables"]["mu[1]"]["ess_bulk"].as_f64().unwrap() > 300.0, "{result}");
}
