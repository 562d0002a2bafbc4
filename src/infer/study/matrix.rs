//! A node over two plates, cell by cell.

use std::sync::Arc;

use super::Study;
use crate::eval::Domain;
use crate::fault::Result;
use crate::model::{NodeId, ValueType};
use crate::posterior::{Matrix, Summary};

/// Smaller cells could not be told apart.
const LONGEST_SIDE: usize = 120;

impl Study<'_> {
    pub fn has_matrix(&self, node: NodeId) -> bool {
        let node = &self.instance.model[node];
        node.axes.len() == 2 && !matches!(node.values, ValueType::Label(_))
    }

    pub fn matrix(&self, id: NodeId) -> Result<Matrix> {
        let (model, values) = (self.instance.model, &self.instance.values);
        if !self.has_matrix(id) {
            return Err(self.refusal(id, "a heat map", "a number over two plates"));
        }
        let (node, is_estimate) = (&model[id], self.plan.goal.is_estimate());
        let whole = [0, 1].map(|axis| values.size(node.axes[axis]));
        let shown @ [rows, columns] = whole.map(|size| size.min(LONGEST_SIDE));
        let positions =
            [|cell, width| cell / width, |cell, width| cell % width].map(|position: fn(usize, usize) -> usize| {
                Arc::new((0..rows * columns).map(|cell| position(cell, columns) as u32).collect())
            });
        let cells = Domain::list(&node.axes, values, positions.into());
        let known = || self.instance.context().evaluate(&cells, &model.element(id));
        let (title, observed, mean) = if node.is_observed() {
            let [mean, _] = self.moments(id, self.own_rows(id, &cells))?;
            (if is_estimate { "Mean at the estimate" } else { "Posterior mean" }.to_owned(), known(), mean)
        } else if !self.instance.is_open(&model.element(id)) {
            (node.name.clone(), Vec::new(), known())
        } else {
            let (variable, known) = (self.variable(id)?, known());
            let centre = |row: usize| match variable
                .elements
                .place(cells.element(row))
                .map(|place| variable.summaries.get(place))
            {
                Some(Summary::Exact(moments) | Summary::Drawn { moments, .. }) => moments.mean.unwrap_or(f64::NAN),
                Some(Summary::Estimate(estimate)) => estimate,
                Some(Summary::Probs(probs)) => probs.iter().last().map_or(f64::NAN, |(_, p)| p),
                None => known[row],
            };
            let kind = if is_estimate && node.values == ValueType::Number { "Estimate" } else { "Posterior mean" };
            (format!("{kind} of {}", node.name), Vec::new(), (0..cells.len()).map(centre).collect())
        };
        let axes = [0, 1].map(|axis| {
            let plate = node.axes[axis].plate;
            (model[plate].name.clone(), (0..shown[axis]).map(|at| values.axis(plate).label(at).into_owned()).collect())
        });
        Ok(Matrix { name: node.name.clone(), title, axes, whole, observed, mean })
    }
}
