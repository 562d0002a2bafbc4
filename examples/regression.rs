// An exact regression on numbers in memory, at three priors: cargo run --release --example regression

use bnlang::{Error, Method, Model, Options, Table};

const MODEL: &str = "
    const alpha = 1
    plate n
    data x[n]
    slope ~ Normal(0, precision = alpha)
    observe y[n] ~ Normal(slope * x[n], sd = 0.5)
";

fn main() -> Result<(), Error> {
    let data = [Table::new().numbers("x", [1.0, 2.0, 3.0, 4.0]).numbers("y", [2.1, 3.9, f64::NAN, 8.2])];
    for alpha in [0.01, 0.25, 10.0] {
        let model = Model::parse_with(MODEL, &[("alpha", alpha)])?;
        let posterior = model.bind(&data)?.plan(Method::Auto)?.run(&Options::default())?;
        if let (Some(slope), Some(evidence)) =
            (posterior.get("slope").and_then(|slope| slope.mean()), posterior.log_evidence())
        {
            println!("alpha = {alpha}: the slope is {slope:.3}, and the log evidence {evidence:.2}");
        }
    }
    Ok(())
}
