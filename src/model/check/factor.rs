//! A `~` statement as a factor: its domain, its arguments element by element, and its constraints.

use rustc_hash::FxHashMap;

use super::{Binder, Binding, Checker, all, counted};
use crate::distribution::{Family, Parameter, Range};
use crate::fault::{Fault, Span};
use crate::model::{Argument, Binary, Factor, Index, Kind, NodeId, Reduction, Term, ValueType};
use crate::syntax::ast::{Draw, Expr};

impl Checker<'_> {
    pub(super) fn factor(&mut self, node: NodeId, draw: &Draw, span: Span) -> Option<()> {
        let mut conditions = self.enter(node, &draw.head)?;
        self.scope.conditions = conditions.len() + usize::from(draw.guard.is_some());
        let guard = all(draw.guard.iter().map(|guard| self.guard(guard)));
        let bounds = all(draw.bounds.iter().flatten().map(|bound| self.scalar(bound, "a bound")));
        let censoring = all(draw.censoring.iter().map(|written| self.censoring(node, written, &conditions)));
        let Some((family, written)) =
            self.distribution(draw).filter(|&(family, _)| self.suits(node, family, draw).is_some())
        else {
            self.look_over(node, draw);
            return None;
        };
        let mut indices = self.model[node].axes.clone();
        let own = indices.split_off(indices.len() - family.rank());
        let arguments = all(family.parameters().iter().zip(written).map(|(parameter, written)| match written {
            Some(written) => self.argument(node, family, parameter, written, &own),
            None => Some(self.total(node, own[0], draw.distribution.span)),
        }));
        conditions.extend(guard?);
        let guard = conditions.into_iter().reduce(|a, b| Term::new(Kind::Binary(Binary::And, a, b), Some(span)));
        if let Some(guard) = &guard {
            self.per_draw(guard, &own, family, "a condition")?;
        }
        let (family_span, ordered) = (draw.distribution.name.span, draw.ordered.is_some());
        let (arguments, bounds) = (arguments?, bounds?.try_into().ok());
        self.model.factors.push(Factor {
            node,
            span,
            family_span,
            indices,
            own,
            guard,
            family,
            arguments,
            bounds,
            censoring: censoring?.pop(),
            ordered,
        });
        Some(())
    }

    /// Two statements of a node with one condition cover the same elements. Subtler overlaps need the sizes.
    pub(super) fn pieces_differ(&mut self, first: usize) {
        let mut seen = FxHashMap::default();
        for factor in &self.model.factors[first..] {
            if let Some(earlier) = seen.insert(&factor.guard, factor.span) {
                let message = format!("two statements declare the same elements of `{}`", self.model[factor.node].name);
                self.faults.push(Fault::new(message).at(factor.span, "this one").at(earlier, "and this one"));
            }
        }
    }

    /// Whether the node's plates, type and suffixes go with its family.
    fn suits(&mut self, node: NodeId, family: Family, draw: &Draw) -> Option<()> {
        let (name, distribution, place) = (&draw.head.name.text, family.name(), draw.distribution.name.span);
        let (axes, values) = (&self.model[node].axes, self.model[node].values);
        let is_categorical = family.is_label();
        let fault = if axes.len() < family.rank() {
            let (shape, example) = if family.rank() == 1 { ("vector", "k") } else { ("matrix", "k, l") };
            Fault::new(format!("{distribution} draws a {shape}, but `{name}` has {}", counted(axes.len(), "plate")))
                .at(place, format!("needs {} on the left", counted(family.rank(), "plate")))
                .help(format!("write `{name}[{example}] ~ {distribution}(…)`"))
        } else if let (2, [.., row, column]) = (family.rank(), &axes[..])
            && !self.same_set(row.plate, column.plate)
        {
            let (row, column) = (self.plate_name(row.plate), self.plate_name(column.plate));
            Fault::new(format!("{distribution} draws a square matrix, but `{row}` and `{column}` are different plates"))
                .at(draw.head.name.span, "its last two plates")
                .help(format!("make one a second index over the other: `plate {column} = {row}`"))
        } else if is_categorical != matches!(values, ValueType::Label(_)) {
            let (gives, has) = if is_categorical { ("a label", "binary") } else { ("a number", "a label") };
            Fault::new(format!("{distribution} gives {gives}, but `{name}` is {has}"))
                .at(place, "here")
                .help("a node with labels takes Categorical or OrderedLogistic, and a binary one Bernoulli")
        } else if values == ValueType::Binary && !matches!(family, Family::Bernoulli(_)) {
            Fault::new(format!("`{name}` is binary, so its distribution is Bernoulli, not {distribution}"))
                .at(place, "here")
        } else if let Some([lo, hi]) = &draw.bounds
            && (is_categorical || family.rank() > 0)
        {
            Fault::new(format!("`within` bounds a single number, which {distribution} does not draw"))
                .at(Span { end: hi.span.end, ..lo.span }, "these bounds")
        } else if let Some(ordered) = draw.ordered
            && (axes.is_empty() || family.rank() == 2)
        {
            let shape = if axes.is_empty() { "has no plate" } else { "is a matrix" };
            Fault::new(format!("`{name}` {shape}, so it cannot be ordered"))
                .at(ordered, "here")
                .help("`ordered` makes a node such as `mu[k]` increase along its last plate")
        } else {
            return self.suits_censoring(family, draw);
        };
        self.fail(fault)
    }

    /// Reports the faults inside the arguments of a distribution that is itself at fault.
    fn look_over(&mut self, node: NodeId, draw: &Draw) {
        self.scope.free = Some(Vec::new());
        for argument in &draw.distribution.arguments {
            self.lower(&argument.value);
        }
        self.scope.mentions.retain(|mention| mention.node != node);
    }

    fn argument(
        &mut self,
        node: NodeId,
        family: Family,
        parameter: &Parameter,
        written: &Expr,
        own: &[Index],
    ) -> Option<Argument> {
        let subject = format!("the `{}` of {}", parameter.name, family.name());
        let rank = parameter.range.rank();
        if rank == 0 {
            let term = self.scalar(written, &subject)?;
            self.per_draw(&term, own, family, &subject)?;
            return Some(Argument { term, inner: Vec::new(), span: written.span });
        }
        if let (Range::Increasing, ValueType::Label(labels)) = (parameter.range, self.model[node].values) {
            return self.cutpoints(labels, written, &subject);
        }
        let (mut inner, outer) = (own.to_vec(), self.scope.bindings.len());
        if inner.len() < rank {
            let plate = if let ValueType::Label(plate) = self.model[node].values { plate } else { own[0].plate };
            inner.push(Index::new(plate).fresh(&self.scope.taken()));
        }
        if let ([.., index], false) = (&inner[..], own.len() == 2) {
            self.scope.bindings.push(Binding { name: index.plate, index: *index, binder: Binder::Argument });
        }
        let value = self.lower(written);
        self.scope.bindings.truncate(outer);
        let value = value?;
        let term = match (value.as_scalar(), &inner[..]) {
            (Some(term), &[row, column]) if !(term.free().contains(&row) && term.free().contains(&column)) => {
                let on_diagonal = Term::new(Kind::Binary(Binary::Eq, Term::index(row), Term::index(column)), None);
                Term::new(Kind::If(on_diagonal, term.clone(), Term::number(0.0)), Some(written.span))
            }
            (Some(term), &[label])
                if label.copy > 0 && !term.has_any(&inner) && term.has_any(&[Index::new(label.plate)]) =>
            {
                let plate = self.plate_name(label.plate);
                let fault =
                    Fault::new(format!("`{plate}` is the index on the left here, so every label gets the same value"));
                let help = format!("declare `plate other = {plate}`, and write `other` for the label drawn");
                return self.fail(fault.at(written.span, "the same for every label").help(help));
            }
            (None, _) if value.rank() < rank => {
                let fault =
                    Fault::new(format!("{subject} is a matrix, but this is a vector")).at(written.span, "a vector");
                return self.fail(fault.help("`diag(v)` is the matrix with v on its diagonal"));
            }
            _ => self.spread(&value, &inner, &subject)?,
        };
        Some(Argument { term, inner, span: written.span })
    }

    /// The `n` of an observed Multinomial that leaves it out.
    fn total(&self, node: NodeId, own: Index, span: Span) -> Argument {
        let each = own.fresh(&self.model[node].axes);
        let term =
            Term::new(Kind::Reduce(Reduction::Sum, each, self.model.element(node).rename(own, each)), Some(span));
        Argument { term, inner: Vec::new(), span }
    }

    /// Refuses a term that differs between the elements of one draw.
    fn per_draw(&mut self, term: &Term, own: &[Index], family: Family, subject: &str) -> Option<()> {
        let Some(index) = own.iter().find(|index| term.free().contains(index)) else { return Some(()) };
        let plate = self.plate_name(index.plate);
        let message = format!(
            "{subject} cannot depend on `{plate}`, because one draw of {} covers that whole plate",
            family.name()
        );
        self.fail(Fault::new(message).at(term.span(), format!("depends on `{plate}`")))
    }
}
