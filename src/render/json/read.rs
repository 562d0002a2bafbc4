//! The JSON of a saved run, read back into its result.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::compile::Goal;
use crate::model::element_name;
use crate::posterior::saved::{Manifest, Reported};
use crate::posterior::{
    Classes, Covariance, Joint, Moments, Posterior, Prediction, Sampling, Score, Summaries, Summary, Variable,
};
use crate::render::{Run, Seconds};

/// Fails with what is wrong.
pub fn run(top: &Value, manifest: &Manifest, goal: Goal) -> Result<Run, String> {
    let entries = |key: &str| top[key].as_object().into_iter().flatten();
    let fit = |key: &str| entries("fit").filter_map(|(name, fit)| Some((name.clone(), fit[key].as_f64()?))).collect();
    let (stored, options, exact) = (&manifest.stored, &manifest.options, field(top, "exact")?);
    let (warmup, thin) = if exact { (0, 1) } else { (options.warmup, options.thin) };
    let posterior = Posterior {
        exact,
        log_evidence: field(top, "log_evidence")?,
        log_partition: field(top, "log_partition")?,
        objective: field(top, "objective")?,
        sampling: stored.summarised.then_some(Sampling {
            chains: stored.chains.len(),
            warmup,
            draws: options.draws,
            thin,
        }),
        variables: manifest
            .reported
            .iter()
            .map(|node| variable(&top["variables"], node, manifest))
            .collect::<Result<_, _>>()?,
        covariance: top.get("covariance").map(covariance).transpose()?,
        decoded: entries("decoded")
            .map(|(name, _)| Ok((name.clone(), field(&top["decoded"], name)?)))
            .collect::<Result<_, String>>()?,
        joints: top["joint"].as_array().into_iter().flatten().map(joint).collect::<Result<_, _>>()?,
        predictions: entries("predictions").map(|(name, found)| prediction(name, found)).collect::<Result<_, _>>()?,
        fit: fit("rmse"),
        fit_of_means: fit("rmse_of_means"),
        notes: field(top, "notes")?,
        is_interrupted: stored.interrupted,
        ..Posterior::default()
    };
    let time = |key: &str| {
        top["seconds"][key].as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or_default()
    };
    Ok(Run {
        goal,
        steps: top["plan"].clone(),
        plan: manifest.plan.clone(),
        posterior,
        data: field(top, "data")?,
        warnings: field(top, "warnings")?,
        seed: field(top, "seed")?,
        seconds: Seconds {
            load: time("load"),
            compile: time("compile"),
            inference: time("inference"),
            total: time("total"),
            ready: None,
        },
    })
}

fn field<T: DeserializeOwned>(object: &Value, key: &str) -> Result<T, String> {
    T::deserialize(&object[key]).map_err(|error| format!("`{key}`: {error}"))
}

fn variable(all: &Value, node: &Reported, manifest: &Manifest) -> Result<Variable, String> {
    let axes: Vec<_> = node.plates.iter().map(|plate| manifest.axis(plate)).collect::<Result<_, _>>()?;
    let count = axes.iter().try_fold(1_u32, |count, axis| count.checked_mul(axis.size() as u32));
    let count = count.ok_or_else(|| format!("`{}` has too many elements", node.name))?;
    let found =
        (0..count as usize).filter_map(|element| Some((element, all.get(element_name(&node.name, &axes, element))?)));
    let (elements, summaries): (Vec<usize>, _) =
        found.map(|(element, found)| Ok((element, summary(found)?))).collect::<Result<_, String>>()?;
    Ok(Variable {
        name: node.name.clone(),
        axes,
        elements: elements.into_iter().collect(),
        summaries: Summaries::Each(summaries),
        rotates: node.rotates,
    })
}

fn summary(found: &Value) -> Result<Summary, String> {
    if found.get("estimate").is_some() {
        return field(found, "estimate").map(Summary::Estimate);
    } else if found.get("probs").is_some() {
        let (labels, probs) = shares(&found["probs"]);
        return Summaries::of_probs(labels, probs).iter().next().ok_or_else(|| "`probs` is empty".to_owned());
    }
    let quantiles = [field(found, "q5")?, field(found, "q50")?, field(found, "q95")?];
    let moments = Moments { mean: field(found, "mean")?, sd: field(found, "sd")?, quantiles };
    let [rhat, ess_bulk, ess_tail, mcse_mean] =
        ["rhat", "ess_bulk", "ess_tail", "mcse_mean"].map(|key| found[key].as_f64());
    Ok(found.get("rhat").map_or(Summary::Exact(moments), |_| Summary::Drawn {
        moments,
        rhat,
        ess_bulk,
        ess_tail,
        mcse_mean,
    }))
}

fn shares(object: &Value) -> (Vec<String>, Vec<f64>) {
    object.as_object().into_iter().flatten().filter_map(|(label, p)| Some((label.clone(), p.as_f64()?))).unzip()
}

fn covariance(found: &Value) -> Result<Covariance, String> {
    let (names, values): (Vec<String>, _) =
        (field(found, "names")?, field::<Vec<Vec<Option<f64>>>>(found, "matrix")?.concat());
    if values.len() == names.len().pow(2) {
        Ok(Covariance { names, values })
    } else {
        Err("`matrix` is not square".to_owned())
    }
}

fn joint(found: &Value) -> Result<Joint, String> {
    let (labels, probs): (Vec<Vec<String>>, Vec<f64>) = (field(found, "labels")?, field(found, "probs")?);
    Ok(Joint { names: field(found, "names")?, rows: labels.into_iter().zip(probs).collect() })
}

fn prediction(name: &str, found: &Value) -> Result<Prediction, String> {
    let list = |key: &str| field::<Option<Vec<Option<f64>>>>(found, key).map(Option::unwrap_or_default);
    let (mean, sd, uneven) = (list("mean")?, list("sd")?, || format!("the predictions of `{name}` differ in length"));
    let classes = |best: Vec<String>| {
        let (labels, rows) = (shares(&found["probs"][0]).0, found["probs"].as_array()?);
        let best: Vec<usize> =
            best.iter().map(|label| labels.iter().position(|known| known == label)).collect::<Option<_>>()?;
        let probs: Vec<f64> = rows.iter().flat_map(|row| shares(row).1).collect();
        (probs.len() == best.len() * labels.len() && !labels.is_empty()).then_some(Classes { labels, probs, best })
    };
    let classes = field::<Option<_>>(found, "label")?.map(|best| classes(best).ok_or_else(uneven)).transpose()?;
    let [rmse, log_density, coverage, accuracy] =
        ["rmse", "log_density", "coverage_90", "accuracy"].map(|key| found[key].as_f64());
    let score = |rows| Score { rows, rmse, log_density, coverage_90: coverage.unwrap_or(0.0), accuracy };
    let inputs = field::<Option<_>>(found, "inputs")?.unwrap_or_default();
    let prediction = Prediction {
        name: name.to_owned(),
        inputs,
        mean,
        sd,
        classes,
        score: field::<Option<_>>(found, "scored")?.map(score),
    };
    if prediction.mean.len() == prediction.sd.len() { Ok(prediction) } else { Err(uneven()) }
}
