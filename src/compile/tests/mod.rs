//! Tests of the planner, from a model's text to its steps or its refusals.

mod centring;
mod spellings;
mod steps;
mod traps;

use super::{Facts, Goal, Plan, Step, Update, plan};
use crate::model::{Model, NodeId, Overrides, check};

/// The plates and inputs that every case may use.
const PRELUDE: &str = "
plate n
plate m = n
plate k = 2
plate l = k
plate group
plate user
plate movie
data x[n]
data X[n, k]
data K[k, l]
data g[n]: group
data h[n]: group
";

/// A model, with `;` between its statements.
struct Case {
    text: String,
    model: Model,
}

impl Case {
    fn new(statements: &str) -> Self {
        let text = PRELUDE.to_owned() + &statements.split(';').map(str::trim).collect::<Vec<_>>().join("\n");
        let model = check(&text, &Overrides::default()).unwrap_or_else(|faults| panic!("{statements}\n{faults:#?}"));
        Self { text, model }
    }

    fn plan(&self, goal: Goal) -> Plan {
        plan(&self.model, Facts::assumed(&self.model), goal)
            .unwrap_or_else(|faults| panic!("{}\n{faults:#?}", self.text))
    }

    fn node(&self, name: &str) -> NodeId {
        self.model.find(name).unwrap()
    }

    /// The steps, as `gibbs Normal(U) by user; gibbs Gamma(tau)`.
    fn outline(&self, plan: &Plan) -> String {
        plan.steps.iter().map(|step| self.step(step)).collect::<Vec<_>>().join("; ")
    }

    fn step(&self, step: &Step) -> String {
        let model = &self.model;
        let family = match &step.update {
            Update::Gaussian(_) => "Normal".into(),
            Update::Conjugate(conjugate) => format!("{:?}", conjugate.prior),
            Update::Scaled(_, scale) => format!("Normal-{:?}", scale.prior),
            Update::Discrete(_) => "labels".into(),
            Update::Switched(..) => "switched".into(),
            Update::General(general) => if general.summed.is_some() { "marginal" } else { "density" }.into(),
            Update::Shift(_) => "shift".into(),
            Update::Barren(_) => "barren".into(),
        };
        let names: Vec<&str> = step.update.nodes().into_iter().map(|node| model[node].name.as_str()).collect();
        let mut line = format!("{} {family}({})", step.method.name(), names.join(", "));
        if let Update::Gaussian(block) | Update::Scaled(block, _) = &step.update {
            for &place in &block.batch[0] {
                line += &format!(" by {}", model[model[block.nodes[0]].axes[place].plate].name);
            }
        }
        line
    }
}

/// The outline of the plan for the posterior.
fn steps(statements: &str) -> String {
    steps_for(Goal::Posterior, statements)
}

fn steps_for(goal: Goal, statements: &str) -> String {
    let case = Case::new(statements);
    case.outline(&case.plan(goal))
}
