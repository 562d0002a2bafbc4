//! From a run to its folder, and from the folder back to a model with its data.

use std::path::Path;
use std::sync::Arc;

use clap::ValueEnum;

use super::input::Source;
use super::options::Method;
use super::progress::Meter;
use super::{Failure, streams};
use crate::compile::Goal;
use crate::data;
use crate::fault::Fault;
use crate::infer::{self, Instance, Settings, Study};
use crate::model::{Array, Axis, Model, Overrides, Role, ValueType};
use crate::posterior::saved::{
    self, Contents, Destination, Manifest, ModelFile, Options, Plate, Reported, Saved, Stored,
};
use crate::posterior::{Labelled, Sampling};
use crate::render::{Run, json};

/// Leaves the text of the run's model in `source`.
pub fn open(folder: &Path, source: &mut Source) -> Result<Saved, Fault> {
    let saved = Saved::open(folder)?;
    *source = Source::read(&saved.model_path()).map_err(|fault| saved.damaged(&fault.message))?;
    if ModelFile::checksum(&source.text) != saved.manifest.model.checksum {
        return Err(saved.damaged(&format!("{} has changed since the run", saved.manifest.model.file)));
    }
    source.read_network(&saved.model_path())?;
    Ok(saved)
}

pub fn save(
    to: &Destination,
    source: &Source,
    instance: &Instance,
    data: [Vec<Labelled>; 2],
    run: &Run,
    (mut options, seed): (Options, u64),
) -> Result<(), Failure> {
    let (model, posterior) = (instance.model, &run.posterior);
    let draws = posterior.draws.as_ref().ok_or_else(|| Fault::new("the run kept no draws"))?;
    let plates = |name: &str| {
        model
            .find(name)
            .into_iter()
            .flat_map(|node| &model[node].axes)
            .map(|axis| model[axis.plate].name.clone())
            .collect()
    };
    let reported = posterior.variables.iter().map(|node| Reported {
        name: node.name.clone(),
        plates: plates(&node.name),
        rotates: node.rotates,
    });
    options.draws = posterior.sampling.map_or(options.draws, |sampling| sampling.draws);
    let manifest = Manifest {
        format: saved::FORMAT,
        program: concat!("bn ", env!("CARGO_PKG_VERSION")).to_owned(),
        model: ModelFile {
            source: source.name.clone(),
            file: format!("model.{}", source.extension()),
            checksum: ModelFile::checksum(&source.text),
        },
        seed,
        options,
        plan: run.plan.clone(),
        reported: reported.collect(),
        stored: Stored {
            chains: draws.chains.clone(),
            each: draws.each,
            stride: draws.stride,
            summarised: posterior.sampling.is_some(),
            interrupted: posterior.is_interrupted,
        },
        plates: model
            .plates
            .iter()
            .zip(instance.values.axes())
            .map(|(plate, axis)| Plate::new(&plate.name, axis))
            .collect(),
    };
    let mut summary = Vec::new();
    json::run(&mut summary, run, true)?;
    Ok(to.write(Contents { manifest, text: &source.text, summary: &summary, data, draws })?)
}

/// The result as the run gave it.
pub fn result(saved: &Saved) -> Result<Run, Fault> {
    json::read::run(&saved.summary()?, &saved.manifest, goal(saved)?)
        .map_err(|problem| saved.damaged(&format!("in summary.json, {problem}")))
}

/// Binds the model to the saved data again, for questions that the summary does not answer.
pub fn study<T>(
    saved: &Saved,
    source: &Source,
    ask: impl FnOnce(&Study, &Run) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let Manifest { options, stored, seed, .. } = saved.manifest.clone();
    let overrides = Overrides {
        sets: options.set,
        givens: options.given,
        inits: options.init,
        interventions: options.interventions,
    };
    let model = source.check_with(&overrides)?;
    let axes = model.plates.iter().map(|plate| saved.manifest.axis(&plate.name)).collect::<Result<Vec<_>, _>>();
    let axes = axes.map_err(|problem| saved.damaged(&problem))?;
    let arrays = arrays(&model, &axes, saved.data()?).map_err(|problem| saved.damaged(&problem))?;
    let instance = Instance::new(&model, axes, arrays)?;
    let (plan, run, meter) = (infer::plan(&instance, goal(saved)?)?, result(saved)?, Meter::start());
    let sampling =
        Sampling { chains: stored.chains.len(), warmup: options.warmup, draws: options.draws, thin: options.thin };
    let settings = Settings { target: options.target, ..Settings::new(sampling, stored.chains, seed) };
    let reading = data::Options {
        columns: options.column,
        sizes: Vec::new(),
        encoding: options.encoding,
        decimal: options.decimal,
        separator: options.separator,
        header: options.header,
        dates: options.dates,
    };
    let show = |progress| meter.show(progress);
    ask(&Study::new((&instance, &plan), (&run.posterior, saved.draws()?.into()), &settings, reading, &show), &run)
}

/// Says so before a question whose answer the stored draws do not give as the run would have.
pub fn remark_on_draws(saved: &Saved, study: &Study) {
    if study.must_refit() {
        streams::remark("The run stored only some nodes (--only), so its chains run again from their seed.\n");
    } else if saved.manifest.stored.stride > 1 && !study.plan.is_exact() {
        streams::remark(&format!(
            "To save memory the run stored one draw in {}, and this rests on those.\n",
            saved.manifest.stored.stride
        ));
    }
}

fn goal(saved: &Saved) -> Result<Goal, Fault> {
    Method::from_str(&saved.manifest.options.method, false).map(Goal::from).map_err(|problem| saved.damaged(&problem))
}

fn arrays(model: &Model, axes: &[Axis], data: Vec<Labelled>) -> Result<Vec<Option<Array>>, String> {
    let mut arrays = vec![None; model.nodes.len()];
    for Labelled { name, axes: own, elements, values, .. } in data {
        let fits = |node: &crate::model::NodeId| {
            let node = &model[*node];
            let most =
                if let ValueType::Label(plate) = node.values { axes[plate.0].size() as f64 } else { f64::INFINITY };
            let has_shape = node.axes.iter().map(|axis| &model[axis.plate].name).eq(own.iter().map(|axis| &axis.0));
            (node.is_observed() || matches!(node.role, Role::Data))
                && has_shape
                && !values.iter().any(|&value| value > most)
        };
        let node =
            model.find(&name).filter(fits).ok_or_else(|| format!("its data on `{name}` does not fit the model"))?;
        let sizes: Vec<usize> = own.iter().map(|(_, axis)| axis.size()).collect();
        arrays[node.0] = Some(match elements {
            None => Array::Dense(values),
            Some(elements) => {
                let column = |axis: usize| {
                    let stride: usize = sizes[axis + 1..].iter().product();
                    Arc::new(elements.iter().map(|element| (element / stride % sizes[axis]) as u32).collect())
                };
                Array::Sparse { positions: (0..sizes.len()).map(column).collect(), values }
            }
        });
    }
    Ok(arrays)
}
