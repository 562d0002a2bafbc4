//! Results as JSON, written as they are read so that a large posterior is never held twice.

mod networks;
pub mod read;

pub use networks::{learn, query, structure};
use std::io::{self, Write};

use serde_json::{Value, json};

use super::Run;
use super::explain::{self, Notation};
use crate::compile::{Plan, Step};
use crate::model::Model;
use crate::posterior::{Check, Classes, Covariance, Moments, Prediction, Setting, Summary, Sweep, Verification};

/// Goes up when a key is removed or changes its meaning.
const FORMAT: u32 = 1;

/// The result of `bn run`. A saved one has the inputs of each predicted row too.
pub fn run(out: &mut impl Write, run: &Run, is_saved: bool) -> io::Result<()> {
    let Run { posterior, seconds, .. } = run;
    document(out, |top| {
        top.field("exact", posterior.exact)?;
        top.field("plan", run.steps.clone())?;
        top.optional("interrupted", posterior.is_interrupted.then_some(true))?;
        top.optional("seed", run.seed)?;
        top.optional("log_evidence", posterior.log_evidence)?;
        top.optional("log_partition", posterior.log_partition)?;
        top.optional("objective", posterior.objective)?;
        top.block("variables", |variables| {
            for variable in &posterior.variables {
                for (place, each) in variable.summaries.iter().enumerate() {
                    variables.inline(&variable.element_name(place), |element| summary(element, &each))?;
                }
            }
            Ok(())
        })?;
        if !posterior.decoded.is_empty() {
            top.block("decoded", |labels| {
                posterior.decoded.iter().try_for_each(|(name, label)| labels.field(name, label.as_str()))
            })?;
        }
        let joints = posterior.joints.iter().map(|joint| {
            let (labels, probs): (Vec<_>, Vec<_>) = joint.rows.iter().cloned().unzip();
            json!({"names": joint.names, "labels": labels, "probs": probs})
        });
        top.optional("joint", (!posterior.joints.is_empty()).then(|| Value::from_iter(joints)))?;
        if let Some(matrix) = &posterior.covariance {
            top.block("covariance", |object| covariance(object, matrix))?;
        }
        if !posterior.predictions.is_empty() {
            top.block("predictions", |nodes| {
                posterior
                    .predictions
                    .iter()
                    .try_for_each(|each| nodes.block(&each.name, |node| prediction(node, each, is_saved)))
            })?;
        }
        top.inline("fit", |fit| {
            posterior.fit.iter().try_for_each(|(name, rmse)| {
                fit.inline(name, |node| {
                    node.field("rmse", *rmse)?;
                    node.optional(
                        "rmse_of_means",
                        posterior.fit_of_means.iter().find(|pair| pair.0 == *name).map(|pair| pair.1),
                    )
                })
            })
        })?;
        top.field("data", &run.data[..])?;
        top.field("notes", &posterior.notes[..])?;
        top.field("warnings", &run.warnings[..])?;
        top.inline("seconds", |object| {
            object.field("load", seconds.load.as_secs_f64())?;
            object.field("compile", seconds.compile.as_secs_f64())?;
            object.field("inference", seconds.inference.as_secs_f64())?;
            let writing = seconds.ready.map(|ready| ready.elapsed()).unwrap_or_default();
            object.field("total", (seconds.total + writing).as_secs_f64())
        })
    })
}

/// The result of `bn explain`, with the derivation in full if `working` is set.
pub fn explain(
    out: &mut impl Write,
    model: &Model,
    plan: &Plan,
    notation: Notation,
    working: bool,
    warnings: &[String],
) -> io::Result<()> {
    let steps = plan.steps.iter().zip(explain::formulas(model, plan, notation)).map(|(each, formulas)| {
        let mut object = step(model, each);
        object["formulas"] = formulas.into();
        object
    });
    document(out, |top| {
        top.field("exact", plan.is_exact())?;
        top.field("joint", explain::joint(model, notation))?;
        top.field("plan", Value::from_iter(steps))?;
        top.optional("derivation", working.then(|| explain::explain(model, plan, notation, true)))?;
        top.field("warnings", warnings)
    })
}

/// The result of `bn check`. `data` is absent if none was bound.
pub fn check(out: &mut impl Write, model: &Model, data: Option<&[String]>, warnings: &[String]) -> io::Result<()> {
    document(out, |top| {
        top.field("ok", true)?;
        top.field("plates", Value::from_iter(model.plates.iter().map(|plate| plate.name.as_str())))?;
        top.field("nodes", Value::from_iter(model.nodes.iter().map(|node| node.name.as_str())))?;
        top.optional("data", data)?;
        top.field("warnings", warnings)
    })
}

/// The result of `bn verify`.
pub fn verify(out: &mut impl Write, model: &Model, plan: &Plan, found: &Verification, seed: u64) -> io::Result<()> {
    document(out, |top| {
        top.field("passed", found.passed())?;
        top.field("plan", steps(model, plan))?;
        top.field("seed", seed)?;
        top.field("replicates", found.replicates)?;
        top.field("lost", found.lost)?;
        top.field("limit", found.limit)?;
        top.block("checks", |checks| {
            found.checks.iter().try_for_each(|Check { name, location, spread, moved }| {
                checks.field(name, json!({"location": location, "spread": spread, "moved": moved}))
            })
        })
    })
}

/// The result of `bn sweep`.
pub fn sweep(out: &mut impl Write, sweep: &Sweep, seed: Option<u64>, warnings: &[String]) -> io::Result<()> {
    let run = |point: &Setting| {
        let value = |text: &String| {
            text.parse().ok().filter(|x: &f64| x.is_finite()).map_or(text.clone().into(), crate::data::number)
        };
        let settings = Value::from_iter(sweep.settings.iter().cloned().zip(point.values.iter().map(value)));
        Value::from_iter(
            [("settings", settings)]
                .into_iter()
                .chain(sweep.keys.iter().copied().zip(point.scores.iter().map(|&score| score.into()))),
        )
    };
    document(out, |top| {
        top.optional("seed", seed)?;
        top.field("runs", Value::from_iter(sweep.points.iter().map(run)))?;
        top.field("warnings", warnings)
    })
}

pub fn steps(model: &Model, plan: &Plan) -> Value {
    plan.steps.iter().map(|each| step(model, each)).collect()
}

fn step(model: &Model, step: &Step) -> Value {
    let variables = Value::from_iter(step.update.nodes().into_iter().map(|node| model[node].name.as_str()));
    json!({"variables": variables, "method": step.method.name()})
}

fn summary(object: &mut Object<impl Write>, summary: &Summary) -> io::Result<()> {
    match summary {
        Summary::Exact(exact) => moments(object, exact),
        Summary::Drawn { moments: drawn, rhat, ess_bulk, ess_tail, mcse_mean } => {
            moments(object, drawn)?;
            object.field("rhat", *rhat)?;
            object.field("ess_bulk", *ess_bulk)?;
            object.field("ess_tail", *ess_tail)?;
            object.field("mcse_mean", *mcse_mean)
        }
        Summary::Estimate(estimate) => object.field("estimate", *estimate),
        Summary::Probs(probs) => {
            object.inline("probs", |labels| probs.iter().try_for_each(|(label, p)| labels.field(label, p)))
        }
    }
}

fn moments(object: &mut Object<impl Write>, moments: &Moments) -> io::Result<()> {
    object.field("mean", moments.mean)?;
    object.field("sd", moments.sd)?;
    ["q5", "q50", "q95"].into_iter().zip(moments.quantiles).try_for_each(|(key, value)| object.field(key, value))
}

fn covariance(object: &mut Object<impl Write>, covariance: &Covariance) -> io::Result<()> {
    let rows: Vec<_> = covariance.values.chunks(covariance.names.len().max(1)).collect();
    object.field("names", &covariance.names[..])?;
    Ok(serde_json::to_writer(object.key("matrix")?, &rows)?)
}

fn prediction(object: &mut Object<impl Write>, prediction: &Prediction, with_inputs: bool) -> io::Result<()> {
    if with_inputs {
        serde_json::to_writer(object.key("inputs")?, &prediction.inputs)?;
    }
    let is_number = prediction.classes.is_none() || !prediction.mean.is_empty();
    if is_number {
        serde_json::to_writer(object.key("mean")?, &prediction.mean)?;
        serde_json::to_writer(object.key("sd")?, &prediction.sd)?;
    }
    if let Some(Classes { labels, probs, best }) = &prediction.classes {
        serde_json::to_writer(object.key("label")?, &Vec::from_iter(best.iter().map(|&place| &labels[place])))?;
        let out = object.key("probs")?;
        out.write_all(b"[")?;
        for (row, probs) in probs.chunks_exact(labels.len()).enumerate() {
            out.write_all(if row > 0 { b"," } else { b"" })?;
            Object::write(out, None, |object| {
                labels.iter().zip(probs).try_for_each(|(label, p)| object.field(label, *p))
            })?;
        }
        out.write_all(b"]")?;
    }
    let Some(score) = prediction.score else { return Ok(()) };
    object.field("scored", score.rows)?;
    object.optional("rmse", is_number.then_some(score.rmse))?;
    object.field("log_density", score.log_density)?;
    object.optional("coverage_90", is_number.then_some(score.coverage_90))?;
    object.optional("accuracy", score.accuracy)
}

fn document<W: Write>(out: &mut W, fill: impl FnOnce(&mut Object<W>) -> io::Result<()>) -> io::Result<()> {
    Object::write(out, Some(1), |top| {
        top.field("format", FORMAT)?;
        fill(top)
    })?;
    writeln!(out)
}

/// A JSON object, part written.
struct Object<'w, W> {
    out: &'w mut W,
    /// How deep its fields are indented, if each has a line of its own.
    depth: Option<usize>,
    empty: bool,
}

impl<W: Write> Object<'_, W> {
    fn write(out: &mut W, depth: Option<usize>, fill: impl FnOnce(&mut Object<W>) -> io::Result<()>) -> io::Result<()> {
        out.write_all(b"{")?;
        let mut object = Object { out, depth, empty: true };
        fill(&mut object)?;
        if let Some(depth) = depth.filter(|_| !object.empty) {
            object.new_line(depth - 1)?;
        }
        object.out.write_all(b"}")
    }

    /// Starts a field, and returns where to write its value.
    fn key(&mut self, key: &str) -> io::Result<&mut W> {
        if !std::mem::take(&mut self.empty) {
            self.out.write_all(if self.depth.is_some() { b"," } else { b", " })?;
        }
        if let Some(depth) = self.depth {
            self.new_line(depth)?;
        }
        serde_json::to_writer(&mut *self.out, key)?;
        self.out.write_all(b": ")?;
        Ok(self.out)
    }

    fn field(&mut self, key: &str, value: impl Into<Value>) -> io::Result<()> {
        Ok(serde_json::to_writer(self.key(key)?, &value.into())?)
    }

    /// A field that is left out, rather than null, when it has no value.
    fn optional(&mut self, key: &str, value: Option<impl Into<Value>>) -> io::Result<()> {
        value.map_or(Ok(()), |value| self.field(key, value))
    }

    /// An inner object on one line.
    fn inline(&mut self, key: &str, fill: impl FnOnce(&mut Object<W>) -> io::Result<()>) -> io::Result<()> {
        Self::write(self.key(key)?, None, fill)
    }

    /// An inner object with a line for each field.
    fn block(&mut self, key: &str, fill: impl FnOnce(&mut Object<W>) -> io::Result<()>) -> io::Result<()> {
        let depth = self.depth.map(|depth| depth + 1);
        Self::write(self.key(key)?, depth, fill)
    }

    fn new_line(&mut self, depth: usize) -> io::Result<()> {
        self.out.write_all(b"\n")?;
        (0..depth).try_for_each(|_| self.out.write_all(b"  "))
    }
}
