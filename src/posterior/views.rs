//! The numbers behind the figures. NaN is for one that does not exist.

/// An observed node over one plate, and its predictive distribution.
pub struct Curve {
    pub x_name: String,
    pub y_name: String,
    pub along: Along,
    /// The observations, or some spread evenly over all the `rows`.
    pub points: Vec<[f64; 2]>,
    /// Those that are only bounds.
    pub censored: Vec<[f64; 2]>,
    pub rows: usize,
    pub x: Vec<f64>,
    pub mean: Vec<f64>,
    pub sd: Vec<f64>,
    /// The least and the greatest value that the node can take.
    pub support: [f64; 2],
    /// Each function that a weight multiplies, at each of `x`.
    pub basis: Vec<Vec<f64>>,
}

/// What runs along the bottom of a fit.
pub enum Along {
    Input,
    /// The positions of a plate, from 0, which follow one another or have no order.
    Series(Vec<String>),
    Items(Vec<String>),
    /// The predictive mean, where there are several inputs.
    Mean,
}

/// The first rows and columns of a node over two plates.
pub struct Matrix {
    pub name: String,
    /// What `mean` is.
    pub title: String,
    /// The name of each plate, and the labels that are shown.
    pub axes: [(String, Vec<String>); 2],
    pub whole: [usize; 2],
    /// Empty for a node that is not observed.
    pub observed: Vec<f64>,
    pub mean: Vec<f64>,
}

/// The draws of one element.
pub struct Trace {
    pub name: String,
    /// Each with its number.
    pub chains: Vec<(u64, Vec<f64>)>,
    /// If it takes labels: each with the value that stands for it.
    pub labels: Vec<(f64, String)>,
    /// They are one in so many.
    pub stride: usize,
    /// A value to compare them with, and what it is.
    pub mark: Option<(f64, &'static str)>,
}

/// The scores of a run for each combination of some settings, the last fastest.
pub struct Sweep {
    pub settings: Vec<String>,
    /// What each score is called in a table, and in JSON.
    pub scores: Vec<String>,
    pub keys: Vec<&'static str>,
    pub points: Vec<Setting>,
    /// How many values the last setting takes.
    pub run: usize,
}

pub struct Setting {
    pub values: Vec<String>,
    pub scores: Vec<Option<f64>>,
}

impl Sweep {
    /// Names the values of the first settings.
    pub fn title(&self, values: &[String]) -> String {
        let parts: Vec<String> =
            self.settings.iter().zip(values).map(|(name, value)| format!("{name} = {value}")).collect();
        parts.join(", ")
    }
}
