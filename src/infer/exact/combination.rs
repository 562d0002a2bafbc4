//! Terms as linear combinations of the solved unknowns.

use std::sync::Arc;

use super::Solution;
use crate::compile::{Conjugate, Gaussian, Noise};
use crate::eval::{Domain, Values};
use crate::fault::Result;
use crate::infer::gaussian::{Columns, Design, address};
use crate::infer::site::Site;
use crate::model::{NodeId, Term};

/// `offset + Σ coefficient · unknown`, plus independent Gaussian noise.
#[derive(Clone, Default)]
pub struct Combination {
    /// Sorted by column.
    pub entries: Vec<(u32, f64)>,
    pub offset: f64,
    /// The variance of the noise, with its scale at the pivot.
    pub noise: f64,
    /// The column of the scale. For a matrix, it is that of the diagonal entry.
    pub scale: Option<u32>,
}

/// The evidence of one new row, or of one new sequence.
#[derive(Clone, Default)]
pub struct Given {
    /// Each is known to be zero.
    pub residuals: Vec<Combination>,
    /// The places of two residuals of one vector, and the covariance of their noise.
    pub shared_noise: Vec<(usize, usize, f64)>,
}

/// A solution, seen from an instance that has the same unknowns and may have longer plates.
pub struct View<'a> {
    pub site: &'a Site<'a>,
    pub values: Values,
    columns: Arc<Columns>,
    /// The switches, which count as known.
    pub fixed: Vec<NodeId>,
}

/// The combinations on the rows of a domain.
pub struct Combinations {
    design: Design,
    noises: Vec<f64>,
    scales: Vec<Option<u32>>,
}

impl<'a> View<'a> {
    pub fn new(site: &'a Site<'a>, solution: &Solution) -> Result<Self> {
        let (columns, mut values) = (Arc::new(Columns::new(site, &solution.columns.nodes())), site.scanned()?);
        columns.scatter(&solution.centre, &mut values);
        let switches = solution.parts.iter().find_map(|part| part.switches.as_ref());
        let (fixed, mut setting) = (switches.map_or_else(Vec::new, |switches| switches.columns.nodes()), Vec::new());
        switches.into_iter().for_each(|switches| switches.columns.gather(&solution.values, &mut setting));
        Columns::new(site, &fixed).scatter(&setting, &mut values);
        Ok(Self { site, values, columns, fixed })
    }

    /// None if the term is not affine in the solved unknowns, or depends on others.
    pub fn linear(&self, domain: &Domain, term: &Term) -> Option<Combinations> {
        let instance = self.site.instance;
        let mut solved = instance.forms.random_in([term]);
        solved.retain(|&node| self.columns.has(node));
        let affine = instance.forms.affine(term, &solved, domain.indices()).ok()?;
        let known = affine.atoms.iter().flat_map(|atom| atom.terms()).chain([&affine.offset]);
        self.unknowns_in(known).is_empty().then(|| {
            let design = Design::new(
                crate::eval::Context::once(instance.model, &self.values),
                domain,
                &affine,
                &Term::number(1.0),
                &self.columns,
            );
            Combinations { design, noises: Vec::new(), scales: Vec::new() }
        })
    }

    /// A term plus the noise of a factor. None also if that noise is neither known nor conjugate to one solved scale.
    pub fn noisy(
        &self,
        solution: &Solution,
        domain: &Domain,
        term: &Term,
        gaussian: &Gaussian,
    ) -> Option<Combinations> {
        let context = crate::eval::Context::once(self.site.model, &self.values);
        let scales = match self.unknowns_in([gaussian.noise.term()])[..] {
            [] => Vec::new(),
            [node] => {
                let (elements, columns) =
                    (context.evaluate(domain, &self.scale_of(solution, node, gaussian)?), self.columns.of(node));
                let column = |&at: &f64| {
                    columns
                        .get(at as usize)
                        .copied()
                        .filter(|&column| at >= 0.0 && (column as usize) < self.columns.len())
                };
                elements.iter().map(column).collect()
            }
            _ => return None,
        };
        let noises = context.evaluate(domain, &gaussian.variance());
        Some(Combinations { noises, scales, ..self.linear(domain, term)? })
    }

    pub fn unknowns_in<'t>(&self, terms: impl IntoIterator<Item = &'t Term>) -> Vec<NodeId> {
        let mut nodes = self.site.instance.forms.random_in(terms);
        nodes.retain(|&node| self.site.scope.unknown.any(node) && !self.fixed.contains(&node));
        nodes
    }

    /// The element of a node that scales a factor's noise, or −1 where none does.
    fn scale_of(&self, solution: &Solution, node: NodeId, gaussian: &Gaussian) -> Option<Term> {
        let tally = solution.parts.iter().filter_map(|part| part.tally.as_ref()).find(|tally| tally.node == node)?;
        let (forms, axes) = (&self.site.instance.forms, &self.site.model[node].axes);
        let conjugate = Conjugate::new(forms, node, tally.prior(), &[gaussian.factor]).ok()?;
        let diagonal = match gaussian.noise {
            Noise::Matrix { over, .. } => vec![Term::index(over[0]); tally.prior().family().rank()],
            Noise::Scalar { .. } => Vec::new(),
        };
        let fall_back = |elsewhere: Term, found: &crate::compile::Contribution| {
            let element = address(&self.values, axes.iter().zip(found.at.iter().chain(&diagonal)));
            found.guard.clone().map_or(element.clone(), |guard| Term::select(guard, element, elsewhere))
        };
        let in_noise_alone = !forms.mentions(&gaussian.mean, &[node]);
        in_noise_alone.then(|| conjugate.contributions.iter().fold(Term::number(-1.0), fall_back))
    }
}

impl Combinations {
    pub fn each(&mut self, values: &Values, mut visit: impl FnMut(usize, &Combination)) {
        let (mut row, mut combination) = (0, Combination::default());
        self.design.each_row(values, |entries, target| {
            entries.clone_into(&mut combination.entries);
            combination.offset = -target;
            combination.noise = self.noises.get(row).copied().unwrap_or(0.0);
            combination.scale = self.scales.get(row).copied().flatten();
            visit(row, &combination);
            row += 1;
        });
    }
}
