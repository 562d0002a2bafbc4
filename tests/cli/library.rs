//! The public interface, as another crate uses it.

use bnlang::{Method, Model, Options, Table};

use super::assert_mentions;

const GROUPS: &str = "const prior = 1\nplate n\nplate group\ndata member[n]: group\n\
                      mu[group] ~ Normal(0, precision = prior)\nobserve y[n] ~ Normal(mu[member[n]], sd = 1)";

fn table() -> Table {
    Table::new().labels("member", ["b", "a", "b", "a"]).numbers("y", [4.0, 1.0, 6.0, f64::NAN])
}

#[test]
fn each_method_finds_the_normal_mean() {
    let model = Model::parse_with(GROUPS, &[("prior", 2.0)]).unwrap();
    let bound = model.bind(&[table()]).unwrap();
    for (method, mean, tolerance) in
        [(Method::Auto, 2.5, 1e-12), (Method::Sample, 2.5, 0.04), (Method::Map, 2.5, 1e-6), (Method::Mle, 5.0, 1e-6)]
    {
        let posterior = bound.plan(method).unwrap().run(&Options::default()).unwrap();
        assert!((posterior.get("mu[b]").unwrap().mean().unwrap() - mean).abs() < tolerance, "{method:?}");
    }
    let plan = bound.plan(Method::Auto).unwrap();
    assert!(plan.is_exact() && plan.explain().contains("closed form"));
    let posterior = plan.run(&Options::default()).unwrap();
    assert_eq!(Vec::from_iter(posterior.elements().map(|element| element.name())), ["mu[a]", "mu[b]"]);
    let (element, draws) = (posterior.get("mu[b]").unwrap(), posterior.get("mu[a]").unwrap().draws());
    assert!((element.sd().unwrap() - 0.5).abs() < 1e-12 && element.rhat().is_none());
    assert!((draws.iter().sum::<f64>() / draws.len() as f64 - 1.0 / 3.0).abs() < 0.06);
}

#[test]
fn a_label_has_probabilities() {
    let model = Model::parse("a ~ Bernoulli(0.2)\nb ~ Bernoulli(if a then 1 else 0.25)\ngiven b = 1").unwrap();
    let posterior = model.bind(&[]).unwrap().plan(Method::Auto).unwrap().run(&Options::default()).unwrap();
    let probabilities = posterior.get("a").unwrap().probabilities().unwrap();
    assert!(probabilities.len() == 2 && probabilities.iter().all(|(_, p)| (p - 0.5).abs() < 1e-12));
    assert!((posterior.log_evidence().unwrap() - 0.4_f64.ln()).abs() < 1e-12);
}

#[test]
fn an_error_names_its_place() {
    assert_mentions(&Model::parse("a ~ dnorm(0, 1)").err().unwrap().to_string(), &["dnorm", "help"]);
    let model = Model::parse(GROUPS).unwrap();
    let short = Table::new().labels("member", ["a"]).numbers("y", [1.0, 2.0]);
    assert_mentions(&model.bind(&[short]).err().unwrap().to_string(), &["table 1", "1 row", "2 rows"]);
    let mut options = Options::default();
    options.chains = 0;
    let refusal = model.bind(&[table()]).unwrap().plan(Method::Auto).unwrap().run(&options).err().unwrap();
    assert_mentions(&refusal.to_string(), &["chains"]);
}
