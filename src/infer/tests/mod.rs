//! Tests of the steps against the joint density of their model, which no symbolic analysis has touched.

mod centring;
mod conditionals;
pub mod random;
mod verification;

use super::Instance;
use super::gaussian::Store;
use super::simulate::Blank;
use super::site::Site;
use crate::data::{Options, load_design};
use crate::eval::Values;
use crate::model::{Model, Overrides, check};
use crate::numeric::random::stream;

/// A model, with `;` or line ends between its statements.
pub fn model(statements: &str) -> Model {
    let text = statements.replace(';', "\n");
    check(&text, &Overrides::default()).unwrap_or_else(|faults| panic!("{text}\n{faults:#?}"))
}

pub fn unobserved(model: &Model) -> Instance<'_> {
    let sized = load_design(model, &[], &[], &Options::default()).unwrap();
    Instance::new(model, sized.axes, sized.arrays).unwrap_or_else(|fault| panic!("{}\n{fault:#?}", model.text))
}

/// The model with simulated observations, and two points of its posterior's support.
pub fn simulated(model: &Model, seed: u64) -> (Instance<'_>, [Values; 2]) {
    let blank = Blank::new(&unobserved(model), |_| false).unwrap();
    let draw =
        |place| blank.prior()(&mut stream(seed, &[place])).unwrap_or_else(|fault| panic!("{}\n{fault:#?}", model.text));
    let (truth, mut other) = (draw(0), draw(1));
    for node in model.node_ids().filter(|&node| blank.outcomes.any(node)) {
        other.get_mut(node).copy_from_slice(truth.get(node));
    }
    (blank.observing(&truth).unwrap(), [truth, other])
}

pub fn joint(site: &Site, values: &Values) -> f64 {
    site.log_density(values, &Store::default(), &[], |_| true)
        .unwrap_or_else(|fault| panic!("{}\n{fault:#?}", site.model.text))
}
