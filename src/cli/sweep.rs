//! `bn sweep`: one run for each combination of some settings, as a table and a panel of figures.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::figures::{Chooser, Truth};
use super::input::{self, Source};
use super::options::{self, ChainOptions, DataOptions, Method, ModelOptions, count};
use super::progress::Meter;
use super::{Failure, streams};
use crate::data::{self, Grid, NewSource};
use crate::fault::Fault;
use crate::infer::{self, Settings, Study};
use crate::model::Overrides;
use crate::posterior::Sampling;
use crate::posterior::{self, Curve, Matrix, Posterior, Setting, Trace};
use crate::render::canvas::Canvas;
use crate::render::{export, figure, json, summary};

const MOST_RUNS: usize = 1_000;
/// With more runs than this, the figure shows their scores.
const MOST_PANELS: usize = 36;
const SCORES: [(&str, &str); 7] = [
    ("log_evidence", "log evidence"),
    ("objective", "log density at the estimate"),
    ("train_rmse", "training RMSE"),
    ("train_rmse_of_means", "RMSE of mean factors"),
    ("test_rmse", "test RMSE"),
    ("test_accuracy", "test accuracy"),
    ("test_log_density", "test log density"),
];

const EXAMPLES: &str = "\
--set, --method and --draws each take a list. Every run has the same seed.

Examples:
  bn sweep models/basis.bn --set alpha=0.01,1,100 --set beta=1,25 -o panel.png
  bn sweep models/pmf.bn --set L=1,3,5 --predict models/pmf-test.csv -o scores.csv
  bn sweep models/pmf.bn --set beta=1,100 --plot hist --of \"R[5,5]\" -o cell.svg";

#[derive(Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Sweep {
    #[command(flatten)]
    pub model: ModelOptions,
    #[command(flatten)]
    data: DataOptions,
    /// The methods to compare
    #[arg(long, value_enum, value_delimiter = ',', default_value = "auto", help_heading = "Inference")]
    method: Vec<Method>,
    /// The numbers of draws to keep from each chain
    #[arg(long, value_name = "N,…", value_delimiter = ',', default_value = "1000", value_parser = count(1..=Sampling::MOST_SWEEPS), help_heading = "Inference")]
    draws: Vec<usize>,
    #[command(flatten)]
    pub chains: ChainOptions,
    /// Score each run on the rows of this file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    predict: Option<PathBuf>,
    /// The observed node to score [default: the first]
    #[arg(long, value_name = "NAME", value_parser = options::name, help_heading = "Output")]
    target: Option<String>,
    /// Write the panel to a .svg or .png file, or the table to a .csv file; may be repeated
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Vec<PathBuf>,
    /// What the panel shows [default: fit or heatmap if one suits the model, and else scores]
    #[arg(long, value_enum, requires = "output", help_heading = "Output")]
    plot: Option<Kind>,
    /// The node of a fit or a heat map, or the element of a histogram
    #[arg(long, value_name = "NAME", required_if_eq("plot", "hist"), requires = "output", help_heading = "Output")]
    of: Option<String>,
    /// For a fit: the input to run along [default: the range of the data]
    #[arg(long, value_name = "NAME=LO:HI:STEP", value_parser = options::grid, requires = "output", help_heading = "Output")]
    grid: Vec<Grid>,
    /// Print the table as JSON
    #[arg(long, help_heading = "Output")]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Fit,
    Heatmap,
    Hist,
    Scores,
}

/// The small figures so far, each under its title.
#[derive(Default)]
struct Panel {
    curves: Vec<(String, Curve)>,
    matrices: Vec<(String, Matrix)>,
    traces: Vec<(String, Trace)>,
}

/// What one run gave.
struct Outcome {
    scores: [Option<f64>; SCORES.len()],
    warnings: Vec<String>,
    is_random: bool,
    protected: Vec<PathBuf>,
}

impl Sweep {
    pub fn execute(&self, source: &Source) -> Result<(), Failure> {
        let lists = self.lists();
        let sets = &self.model.sets;
        if let Some(place) = (1..sets.len()).find(|&place| sets[..place].iter().any(|set| set.0 == sets[place].0)) {
            return Err(Fault::new(format!("`{}` is set twice", sets[place].0))
                .help("list all its values in one `--set`")
                .into());
        }
        let varied: Vec<usize> = (0..lists.len()).filter(|&list| lists[list].1.len() > 1).collect();
        let runs = lists.iter().fold(1_usize, |runs, list| runs.saturating_mul(list.1.len()));
        let (tables, figures): (Vec<_>, Vec<_>) =
            self.output.iter().partition(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("csv")));
        figures.iter().try_for_each(|path| streams::is_png(path).map(drop))?;
        let wants_panel = !figures.is_empty() && self.plot.map_or(runs <= MOST_PANELS, |kind| kind != Kind::Scores);
        let Some(&last) = varied.last() else {
            return Err(Fault::new("there is nothing to sweep over")
                .help("give several values, as in `--set alpha=0.1,1,10`")
                .into());
        };
        if let Some(most) = Some(if wants_panel { MOST_PANELS } else { MOST_RUNS }).filter(|&most| runs > most) {
            return Err(Fault::new(format!(
                "the settings make {runs} runs, and the limit is {most}{}",
                if wants_panel { " for a panel" } else { "" }
            ))
            .into());
        }
        let (settings, seed) =
            (varied.iter().map(|&list| lists[list].0.clone()).collect(), options::seed(self.chains.seed));
        let mut sweep = posterior::Sweep {
            settings,
            scores: Vec::new(),
            keys: Vec::new(),
            points: Vec::new(),
            run: lists[last].1.len(),
        };
        let (mut panel, mut outcomes, mut warnings) = (wants_panel.then(Panel::default), Vec::new(), Vec::new());
        for run in 0..runs {
            let stride = |list: usize| lists[list + 1..].iter().map(|later| later.1.len()).product::<usize>();
            let places: Vec<usize> = (0..lists.len()).map(|list| run / stride(list) % lists[list].1.len()).collect();
            let values: Vec<String> = varied.iter().map(|&list| lists[list].1[places[list]].clone()).collect();
            let title = sweep.title(&values);
            let sets = self
                .model
                .sets
                .iter()
                .zip(&lists[1..])
                .zip(&places[1..])
                .map(|((set, list), &place)| (set.0.clone(), list.1[place].clone()));
            let overrides = Overrides { sets: sets.collect(), ..source.overrides(&self.model) };
            let settings = Settings {
                keeps: wants_panel,
                target: self.target.clone(),
                ..self.chains.settings(self.draws[places[lists.len() - 1]], seed)
            };
            let within = |fault: Fault| Fault { message: format!("with {title}: {}", fault.message), ..fault };
            let outcome = self.run(
                source,
                &overrides,
                self.method[places[0]],
                &settings,
                panel.as_mut().map(|panel| (panel, &*title)),
            );
            let outcome = outcome.map_err(|faults| Vec::from_iter(faults.into_iter().map(within)))?;
            warnings.extend(outcome.warnings.iter().map(|warning| format!("with {title}: {warning}")));
            sweep.points.push(Setting { values, scores: Vec::new() });
            outcomes.push(outcome);
        }
        for (score, (key, name)) in SCORES
            .iter()
            .enumerate()
            .filter(|(score, _)| outcomes.iter().any(|outcome| outcome.scores[*score].is_some()))
        {
            sweep.keys.push(key);
            sweep.scores.push((*name).to_owned());
            sweep
                .points
                .iter_mut()
                .zip(&outcomes)
                .for_each(|(point, outcome)| point.scores.push(outcome.scores[score]));
        }
        let (seed, protected) =
            (outcomes.iter().any(|outcome| outcome.is_random).then_some(seed), &outcomes[0].protected);
        tables.iter().try_for_each(|path| streams::save(path, protected, |out| export::sweep(out, &sweep)))?;
        if !figures.is_empty() {
            let drawing = panel.unwrap_or_default().draw(&sweep)?;
            figures.iter().try_for_each(|path| streams::draw(&drawing, Some(path), protected))?;
        }
        let printed = match self.json {
            true => streams::print(|out| json::sweep(out, &sweep, seed, &warnings)),
            false => streams::print_text(|terminal| summary::sweep(&sweep, seed, terminal)),
        };
        streams::warn(&warnings);
        Ok(printed?)
    }

    /// Each setting with its values: the method, the constants, and then the draws.
    fn lists(&self) -> Vec<(String, Vec<String>)> {
        let sets = self.model.sets.iter().map(|(name, values)| {
            (name.clone(), options::split_list(values).map(|value| value.trim().to_owned()).collect())
        });
        let methods = ("method".to_owned(), self.method.iter().map(|method| method.name()).collect());
        [methods]
            .into_iter()
            .chain(sets)
            .chain([("draws".to_owned(), self.draws.iter().map(usize::to_string).collect())])
            .collect()
    }

    fn run(
        &self,
        source: &Source,
        overrides: &Overrides,
        method: Method,
        settings: &Settings,
        panel: Option<(&mut Panel, &str)>,
    ) -> Result<Outcome, Vec<Fault>> {
        let (model, reading, meter) = (source.check_with(overrides)?, self.data.for_reading(), Meter::start());
        let target = self.target.as_ref().map(|name| model.named(name, "--target").map(|_| name)).transpose()?;
        let dataset = input::load(&model, &self.model.path, &self.data)?;
        let new = self
            .predict
            .clone()
            .map(|file| data::load_new(&model, &dataset.axes, &NewSource::File(file), &reading))
            .transpose()?;
        let (instance, remarks) = input::bind(&model, dataset)?;
        let (plan, show) = (infer::plan(&instance, method.into())?, |progress| meter.show(progress));
        let posterior = infer::run(&instance, &plan, settings, new, &show)?;
        if let Some(((panel, title), draws)) = panel.zip(posterior.draws.clone()) {
            self.add_figure(
                &Study::new((&instance, &plan), (&posterior, draws), settings, reading, &show),
                panel,
                title.to_owned(),
            )?;
        }
        let Posterior { log_evidence, objective, fit, fit_of_means, predictions, .. } = &posterior;
        let scored = target.or(predictions.first().map(|prediction| &prediction.name));
        let train = |fit: &[(String, f64)]| {
            fit.iter().find(|pair| scored.is_none_or(|name| pair.0 == *name)).map(|pair| pair.1)
        };
        let [rmse, accuracy, density] = predictions.first().and_then(|each| each.score).map_or([None; 3], |score| {
            [score.rmse.filter(|_| score.accuracy.is_none()), score.accuracy, score.log_density]
        });
        let mut protected = input::protected(&model, &self.model.path, &self.data);
        protected.extend(self.predict.iter().flat_map(|path| path.canonicalize()));
        Ok(Outcome {
            scores: [*log_evidence, *objective, train(fit), train(fit_of_means), rmse, accuracy, density],
            warnings: [remarks.warnings, posterior.warnings.clone()].concat(),
            is_random: super::run::rests_on_seed(&plan, &posterior),
            protected,
        })
    }

    fn add_figure(&self, study: &Study, panel: &mut Panel, title: String) -> Result<(), Vec<Fault>> {
        let mut chooser = Chooser::new(study, &Truth::Unknown);
        let names = options::split_names(self.of.as_deref().or(self.target.as_deref()).unwrap_or_default());
        let curve = chooser.node(&names, "one plate", |node| study.has_curve(node));
        let matrix = chooser.node(&names, "two plates", |node| study.has_matrix(node));
        match self.plot {
            Some(Kind::Hist) => {
                panel.traces.extend(chooser.traces(&names)?.into_iter().take(1).map(|trace| (title.clone(), trace)))
            }
            kind if kind == Some(Kind::Fit)
                || kind.is_none() && curve.as_ref().is_ok_and(|&node| study.has_curve(node)) =>
            {
                panel.curves.push((title, study.curve(curve?, &self.grid, false)?));
            }
            kind if kind.is_some()
                || self.of.is_some()
                || matrix.as_ref().is_ok_and(|&node| study.has_matrix(node)) =>
            {
                panel.matrices.push((title, study.matrix(matrix?)?))
            }
            _ => {}
        }
        Ok(())
    }
}

impl Panel {
    /// A row for each run through the last setting, unless that would be too wide.
    fn draw(&self, sweep: &posterior::Sweep) -> Result<Canvas, Fault> {
        let columns = if sweep.run <= 4 { sweep.run } else { 3 };
        match self {
            Self { curves, .. } if !curves.is_empty() => Ok(figure::fits(curves, columns)),
            Self { matrices, .. } if !matrices.is_empty() => Ok(figure::heatmaps(matrices, columns)),
            Self { traces, .. } if !traces.is_empty() => Ok(figure::histograms(traces, Some(columns))),
            _ if sweep.scores.is_empty() => {
                Err(Fault::new("the runs have no score to draw").help("add `--predict`, or `--plot hist --of NAME`"))
            }
            _ => Ok(figure::scores(sweep)),
        }
    }
}
