// A hierarchical model by Markov chains, and a question put to its draws: cargo run --release --example groups

use bnlang::{Error, Method, Model, Options, Table};

const MODEL: &str = "
    plate clinic
    data treated[clinic]
    usual ~ Normal(0, sd = 1.5)
    spread ~ HalfNormal(1)
    odds[clinic] ~ Normal(usual, sd = spread)
    observe cured[clinic] ~ Binomial(treated[clinic], logit = odds[clinic])
";

fn main() -> Result<(), Error> {
    let clinics = Table::new()
        .labels("clinic", ["north", "east", "south"])
        .numbers("treated", [40.0, 12.0, 55.0])
        .numbers("cured", [31.0, 6.0, 29.0]);
    let model = Model::parse(MODEL)?;
    let bound = model.bind(&[clinics])?;
    let plan = bound.plan(Method::Auto)?;
    println!("{}", plan.explain());

    let mut options = Options::default();
    options.seed = 1;
    let posterior = plan.run(&options)?;
    posterior.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    for element in posterior.elements() {
        if let Some([low, median, high]) = element.quantiles() {
            println!("{:12} {median:6.2}, from {low:.2} to {high:.2}", element.name());
        }
    }

    let [north, south] =
        ["odds[north]", "odds[south]"].map(|name| posterior.get(name).map(|odds| odds.draws()).unwrap_or_default());
    let ahead = north.iter().zip(&south).filter(|(north, south)| north > south).count();
    println!("north does better than south with probability {:.2}", ahead as f64 / north.len() as f64);
    Ok(())
}
