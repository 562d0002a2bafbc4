//! `bn explain`: the plan and its mathematics.

use clap::{Args, ValueEnum};

use super::input::{self, Remarks, Source};
use super::options::{DataOptions, Method, ModelOptions};
use super::{Failure, streams};
use crate::compile::{self, Facts, Update};
use crate::data;
use crate::infer::{self, Instance};
use crate::model::{Array, Extent, Model, Role};
use crate::render::explain::{Notation, explain};
use crate::render::json;
use crate::render::terminal::printable_lines;

const SAMPLE_SIZE: usize = 4;

const EXAMPLES: &str = "\
No data is needed. With --data, the plan is the one that `bn run` would follow on it, missing cells and all.

Examples:
  bn explain models/basis.bn --steps
  bn explain models/pmf.bn --format latex > pmf.tex";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Explain {
    /// Derive each result line by line
    #[arg(long)]
    steps: bool,

    /// How to write the formulas
    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// Explain the plan that `bn run` follows with this method
    #[arg(long, value_enum, default_value = "auto")]
    method: Method,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    pub model: ModelOptions,

    #[command(flatten)]
    data: DataOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Latex,
}

impl Explain {
    pub fn execute(&self, source: &Source) -> Result<(), Failure> {
        let model = source.check(&self.model)?;
        let (mut plan, instance, Remarks { mut warnings, .. }) = if self.data.files.is_empty() {
            let plan = compile::plan(&model, Facts::assumed(&model), self.method.into())?;
            let instance = (!plan.sums.is_empty()).then(|| self.sample(&model)).flatten();
            (plan, instance, Remarks::unread(&self.data))
        } else {
            let (instance, remarks) = input::bind(&model, input::load(&model, &self.model.path, &self.data)?)?;
            (infer::plan(&instance, self.method.into())?, Some(instance), remarks)
        };
        if let Some(instance) =
            instance.filter(|_| plan.steps.iter().any(|step| matches!(step.update, Update::Discrete(_))))
        {
            warnings.retain(|warning| !warning.starts_with("`--size`"));
            if !add_trees(&mut plan, &instance) {
                warnings.push("at these sizes the junction tree is too large, so `bn run` will sample".to_owned());
            }
        }
        streams::warn(&warnings);
        let notation = match self.format {
            Format::Text => Notation::Text,
            Format::Latex => Notation::Latex,
        };
        if self.json {
            Ok(streams::print(|out| json::explain(out, &model, &plan, notation, self.steps, &warnings))?)
        } else {
            let text = explain(&model, &plan, notation, self.steps);
            Ok(streams::print_text(|_| printable_lines(text.trim_end()) + "\n")?)
        }
    }

    /// The model with no data, and a few positions on each plate that has no size, to show a junction tree on.
    fn sample<'m>(&self, model: &'m Model) -> Option<Instance<'m>> {
        let mut options = self.data.for_reading();
        let open = model
            .plates
            .iter()
            .filter(|plate| plate.extent == Extent::Data && options.sizes.iter().all(|size| size.0 != plate.name));
        options.sizes.extend(Vec::from_iter(open.map(|plate| (plate.name.clone(), SAMPLE_SIZE))));
        let mut sized = data::load_sizes(model, &[], &options).ok()?;
        for (array, node) in
            sized.arrays.iter_mut().zip(&model.nodes).filter(|(_, node)| matches!(node.role, Role::Data))
        {
            let len = node
                .axes
                .iter()
                .try_fold(1_usize, |len, axis| len.checked_mul(sized.axes[axis.plate.0].size()))
                .filter(|&len| len < 1 << 20)?;
            *array = Some(Array::Dense(vec![1.0; len].into()));
        }
        Instance::new(model, sized.axes, sized.arrays).ok()
    }
}

/// Gives each sum its junction tree to show. False if one that is planned is too large.
pub fn add_trees(plan: &mut compile::Plan, instance: &Instance) -> bool {
    let mut all_fit = true;
    for step in &mut plan.steps {
        if let Update::Discrete(sum) = &mut step.update {
            sum.elimination = infer::outline(instance, sum);
            all_fit &= sum.elimination.is_some() || !sum.is_joint;
        }
    }
    all_fit
}
