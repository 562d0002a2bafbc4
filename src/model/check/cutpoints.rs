//! The cutpoints of an ordinal node. Unlike other vector arguments, they run over a plate of their own.

use super::value::{Dim, Value};
use super::{Checker, counted};
use crate::fault::{Fault, Span};
use crate::model::{Argument, Extent, Index, Plate, PlateId};
use crate::syntax::ast::Expr;

impl Checker<'_> {
    /// A slice, a written vector, an expression in one plate that nothing else binds, or a lone number.
    pub(super) fn cutpoints(&mut self, labels: PlateId, written: &Expr, subject: &str) -> Option<Argument> {
        let (free, value) = self.lower_with_free_plates(written)?;
        let shape: Vec<Dim> = free.iter().map(|index| self.dim(index.plate)).chain(value.shape.clone()).collect();
        let (found, plate) = (self.describe(&shape), self.plate_name(labels));
        let dim = match shape[..] {
            [] => Dim { plate: None, length: Some(1) },
            [dim] => dim,
            _ => {
                let fault = Fault::new(format!("{subject} needs a vector, but this is {found}"));
                return self.fail(fault.at(written.span, found));
            }
        };
        let needed = self.size(labels).map(|size| size.saturating_sub(1));
        let is_per_label = dim.plate.is_some_and(|own| self.same_set(own, labels));
        if is_per_label || dim.length.zip(needed).is_some_and(|(length, needed)| length != needed) {
            let count = needed.map_or(String::new(), |needed| format!("{}, ", counted(needed, "element")));
            let size = needed.map_or("…".to_owned(), |needed| needed.to_string());
            let fault = Fault::new(format!("{subject} needs {count}one fewer than the labels of `{plate}`"))
                .at(written.span, found)
                .help(format!("declare `plate cut = {size}` and `c[cut] ~ Normal(0, sd = 5) ordered`, and pass `c`"));
            return self.fail(fault);
        }
        let plate = dim.plate.unwrap_or_else(|| self.counted_plate(dim.length.unwrap_or(0), written.span));
        let (inner, term) = match free[..] {
            [index] => {
                let inner = index.fresh(&self.scope.taken());
                (inner, value.at(&[]).rename(index, inner))
            }
            _ => {
                let inner = Index::new(plate).fresh(&self.scope.taken());
                (inner, self.spread(&value, &[inner], subject)?)
            }
        };
        Some(Argument { term, inner: vec![inner], span: written.span })
    }

    /// Plates are set free only if they must be, since a free plate hides a node that shares its name.
    fn lower_with_free_plates(&mut self, written: &Expr) -> Option<(Vec<Index>, Value)> {
        let (faults, silenced) = (self.faults.len(), self.silenced.clone());
        if let Some(value) = self.lower(written) {
            return Some((Vec::new(), value));
        }
        self.faults.truncate(faults);
        (self.silenced, self.scope.free) = (silenced, Some(Vec::new()));
        let value = self.lower(written);
        self.scope.free.take().zip(value)
    }

    /// A plate for a written vector to run over. No model can name it.
    fn counted_plate(&mut self, count: usize, span: Span) -> PlateId {
        let (set, name, extent) = (PlateId(self.model.plates.len()), "cutpoint".to_owned(), Extent::Count(count));
        self.model.plates.push(Plate { name, span, set, extent, column: None, sequences: None });
        set
    }
}
