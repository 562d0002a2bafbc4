//! Follows references up from the observations, or from a request, to every element that they need.

use std::ops::Range;

use super::reads::{Read, Reader};
use super::{Instance, Marks, Statement, name_of, row_name};
use crate::eval::Domain;
use crate::fault::{Fault, Result, listed};
use crate::model::{Array, Index, Kind, NodeId, Role, Term};
use crate::numeric::vector::is_all_nan;

/// Terms that someone wants to evaluate, each with the indices over its elements.
#[derive(Clone)]
pub struct Request {
    /// Whose they are.
    pub node: NodeId,
    pub domain: Domain,
    pub terms: Vec<(Term, Vec<Index>)>,
}

impl Instance<'_> {
    /// The elements with no value that the requests need, beside `base`. Without a base, the observations' too.
    pub fn trace(&self, base: Option<&Marks>, requests: &[Request]) -> Result<Marks> {
        let none = Marks::none(self.model);
        let mut tracer = Tracer { instance: self, base: base.unwrap_or(&none), marks: base.unwrap_or(&none).clone() };
        for Request { node, domain, terms } in requests {
            tracer.require(Reader { node: *node, span: self.model[*node].span }, domain, terms)?;
        }
        for (place, group) in self.model.order.iter().enumerate().rev() {
            if let Some(recursion) = self.recursion(place) {
                recursion.close(self, &mut tracer.marks);
            }
            for &node in &group.nodes {
                tracer.follow(node, base.is_none())?;
            }
        }
        Ok(tracer.marks)
    }
}

struct Tracer<'a> {
    instance: &'a Instance<'a>,
    base: &'a Marks,
    marks: Marks,
}

impl Tracer<'_> {
    /// Requires the parents of a node's newly needed elements.
    fn follow(&mut self, node: NodeId, observed: bool) -> Result<()> {
        let instance = self.instance;
        let is_scalar = || instance.model.factors_of(node).all(|id| instance.model[id].own.is_empty());
        if !observed && self.marks.count(node) == self.base.count(node) && is_scalar() {
            return Ok(());
        }
        let statements = Statement::all(instance.model, node);
        let mut covered: Vec<(Domain, usize)> = Vec::new();
        for statement in &statements {
            self.complete_vectors(statement);
            let reader = Reader { node, span: statement.span };
            let unguarded = Statement { guard: None, ..statement.clone() };
            let mut domain = match self.base.any(node) {
                true => {
                    let (marked, known) = (self.marks.test(node), self.base.test(node));
                    instance.rows(&unguarded, observed, |element| marked(element) && !known(element))
                }
                false => instance.marked_rows(&unguarded, observed, &self.marks),
            };
            if let Some(guard) = &statement.guard {
                self.require(reader, &domain, &[(guard.clone(), Vec::new())])?;
                domain = instance.narrowed(&domain, guard);
            }
            self.require(reader, &domain, &statement.terms)?;
            covered.push((domain, instance.values.count(&statement.own)));
        }
        match statements.iter().any(|statement| statement.guard.is_some()) {
            true => self.check_cover(node, &statements, &covered),
            false => Ok(()),
        }
    }

    /// A vector is drawn as one, so it is needed as one.
    fn complete_vectors(&mut self, statement: &Statement) {
        let (instance, node) = (self.instance, statement.node);
        if statement.own.is_empty() || !instance.holes[node.0] || self.marks.count(node) == instance.len(node) {
            return;
        }
        let (width, values) = (instance.values.count(&statement.own), instance.values.get(node));
        let domain = instance.marked_rows(statement, true, &self.marks);
        for first in (0..domain.len()).map(|row| domain.element(row) * width) {
            for element in (first..first + width).filter(|&element| values[element].is_nan()) {
                self.marks.mark(node, values.len(), element);
            }
        }
    }

    /// No element may have two statements, and one that is needed must have one.
    fn check_cover(&self, node: NodeId, statements: &[Statement], covered: &[(Domain, usize)]) -> Result<()> {
        let Instance { model, values, .. } = self.instance;
        // Runs of neighbouring elements, each with its statement.
        let mut runs: Vec<(Range<usize>, usize)> = Vec::new();
        for (statement, (domain, width)) in covered.iter().enumerate() {
            runs.extend(domain.element_runs().into_iter().map(|run| (run.start * width..run.end * width, statement)));
        }
        runs.sort_by_key(|(run, _)| run.start);
        if let Some([(_, one), (run, other)]) = runs.windows(2).find(|pair| pair[0].0.end > pair[1].0.start) {
            let (element, first, second) = (run.start, *one.min(other), *one.max(other));
            return Err(Fault::new(format!("`{}` is declared twice", name_of(model, values, node, element)))
                .at(statements[first].span, "here")
                .at(statements[second].span, "and here")
                .help("the `where` conditions of one node must not overlap"));
        }
        let ends = std::iter::once(0).chain(runs.iter().map(|(run, _)| run.end));
        let len = self.marks.extent(node);
        let gaps = ends.zip(runs.iter().map(|(run, _)| run.start).chain([len])).map(|(start, end)| start..end.min(len));
        match gaps.flatten().find(|&element| self.marks.has(node, element) && !self.base.has(node, element)) {
            None => Ok(()),
            Some(element) => {
                let message = format!(
                    "`{}` is needed, but has no value and no distribution",
                    name_of(model, values, node, element)
                );
                Err(Fault::new(message)
                    .at(statements[0].span, "no `where` condition covers it")
                    .help("add a statement for the elements that are left, such as one that ends in `where first(…)`"))
            }
        }
    }

    fn require(&mut self, reader: Reader, domain: &Domain, terms: &[(Term, Vec<Index>)]) -> Result<()> {
        let instance = self.instance;
        for (term, inner) in terms.iter().filter(|_| !domain.is_empty()) {
            for read in instance.reads(term, domain.indices(), inner) {
                match read.node() {
                    Some(node) => self.reach(&read, node, reader, domain)?,
                    None => self.check_matched(&read, reader, domain)?,
                }
            }
        }
        Ok(())
    }

    fn reach(&mut self, read: &Read, node: NodeId, reader: Reader, domain: &Domain) -> Result<()> {
        let instance = self.instance;
        let (model, values) = (instance.model, &instance.values);
        let is_scanned = model.is_recursive_let(node);
        let marking = matches!(values.array(node), Some(Array::Dense(_))) && (instance.holes[node.0] || is_scanned);
        let marking = marking && !(model[node].is_random() && self.marks.count(node) == instance.len(node));
        let reach = read.reach(instance);
        let free: Vec<Index> = read.deciding(&reach).flat_map(Term::free).copied().collect();
        let (stored, rows) = (values.get(node), domain.project(&free));
        let is_whole = read.is_plain()
            && read.guard().is_none()
            && rows.is_grid()
            && rows.len() * reach.offsets.len() == stored.len();
        if marking && is_whole && model[node].is_random() && is_all_nan(stored) {
            self.marks.mark_all(node, stored.len());
        } else if marking || !read.is_plain() && !read.stays_inside(instance, &reach, &rows) {
            // A plain read meets no fault that names its row, so one row for each position will do.
            let rows = match &free[..] {
                &[index] if read.is_plain() && read.guard().is_none() => rows.distinct(index),
                _ => rows,
            };
            let mut seen = vec![false; if marking { instance.len(node) } else { 0 }];
            read.scan(instance, &reach, &rows, reader, |_, base| {
                let base = base.map_err(|fault| fault())?;
                if seen.get_mut(base).is_none_or(|seen| std::mem::replace(seen, true)) {
                    return Ok(());
                }
                for element in reach.offsets.iter().map(|offset| base + offset) {
                    match model[node].role {
                        _ if !stored[element].is_nan() && !is_scanned => {}
                        Role::Data => {
                            return Err(missing(instance, &name_of(model, values, node, element), read, reader));
                        }
                        _ => _ = self.marks.mark(node, stored.len(), element),
                    }
                }
                Ok(())
            })?;
        }
        if !matches!(values.array(node), Some(Array::Sparse { .. })) || instance.is_open(&read.term) {
            return Ok(());
        }
        match first_nan(instance, read, domain) {
            None => Ok(()),
            Some((_, _, positions)) => {
                let label = |(axis, at): (&Index, &f64)| values.axis(axis.plate).label(*at as usize - 1).into_owned();
                let labels: Vec<String> = model[node].axes.iter().zip(&positions).map(label).collect();
                Err(missing(instance, &format!("{}[{}]", model[node].name, labels.join(",")), read, reader))
            }
        }
    }

    fn check_matched(&self, read: &Read, reader: Reader, domain: &Domain) -> Result<()> {
        let Instance { model, values, .. } = self.instance;
        let Kind::Unmatched(_, plates) = read.term.kind() else { return Ok(()) };
        let Some((domain, row, found)) =
            first_nan(self.instance, read, domain).filter(|_| !self.instance.is_open(&read.term))
        else {
            return Ok(());
        };
        let shown = found.iter().zip(plates).map(|(&value, plate)| match plate.map(|plate| values.axis(plate)) {
            Some(axis) if value.fract() == 0.0 && (1.0..=axis.size() as f64).contains(&value) => {
                format!("`{}`", axis.label(value as usize - 1))
            }
            Some(_) => format!("the position {value}"),
            None => value.to_string(),
        });
        let who = row_name(model, values, reader.node, &domain, row);
        Err(Fault::new(format!("no arm of this `match` fits {}, which `{who}` needs", listed(shown)))
            .at(read.term.span().unwrap_or(reader.span), "this `match`")
            .help("add that arm, or one with `_` for whatever is left"))
    }
}

/// The first row on which a read happens and gives no value, with the values of its operands there.
fn first_nan(instance: &Instance, read: &Read, domain: &Domain) -> Option<(Domain, usize, Vec<f64>)> {
    let term = read.term.clone().guarded(read.guard(), 0.0);
    let domain = read.widened(&domain.project(term.free()), [&term].into_iter());
    let row = instance.context().evaluate(&domain, &term).iter().position(|value| value.is_nan())?;
    let only = domain.select(&[row as u32]);
    let operands =
        read.term.kind().children().into_iter().map(|operand| instance.context().evaluate(&only, operand)[0]);
    let operands = operands.collect();
    Some((domain, row, operands))
}

fn missing(instance: &Instance, element: &str, read: &Read, reader: Reader) -> Fault {
    let reader_name = &instance.model[reader.node].name;
    Fault::new(format!("`{element}` is missing from the data, and `{reader_name}` needs it"))
        .at(read.term.span().unwrap_or(reader.span), "read here")
        .help("fill it in, drop the row, or give it a distribution with `observe` so that it is inferred")
}
