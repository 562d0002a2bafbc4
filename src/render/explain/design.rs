//! The normal equations of a Gaussian block. A factor with residual `±(X θ − t)` and precision `P` adds `Xᵀ P X` to the
//! block's precision and `Xᵀ P t` to its shift, and each is written in the shortest form that its atoms allow.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::sheet::{Rows, Sheet};
use crate::compile::{Atom, Block, Linear, Noise};
use crate::distribution::MatrixSpread;
use crate::model::{Index, Model, NodeId, Term};
use crate::render::math::{Expr, Fence, Glyph, phrase, spare_name};

/// A row with more zeros than this names its entries in place of listing them all.
const MOST_ZEROS: usize = 8;

/// `precision · mean = shift`.
#[derive(Clone)]
pub struct Equations {
    pub precision: Expr,
    pub shift: Expr,
}

/// A factor as the element in focus sees it. Its atoms keep their positions on the coupled axes alone.
pub struct Design<'m> {
    pub rows: Rows<'m>,
    pub atoms: Vec<Atom>,
    target: Term,
    noise: Noise,
    is_prior: bool,
}

impl Equations {
    const NONE: Self = Self { precision: Expr::ZERO, shift: Expr::ZERO };

    pub fn of(sheet: &mut Sheet, block: &Block) -> Self {
        let designs: Vec<Design> = block.factors.iter().map(|linear| Design::new(sheet, block, linear)).collect();
        let is_apart = |design: &&Design| {
            block.nodes.len() == 1
                || design.is_prior && design.atoms.iter().all(|atom| atom.node == design.atoms[0].node)
        };
        let (apart, joint): (Vec<_>, Vec<_>) = designs.iter().partition(is_apart);
        let mut by_node: FxHashMap<NodeId, Vec<&Design>> = FxHashMap::default();
        for (design, atom) in apart.into_iter().filter_map(|design| Some((design, design.atoms.first()?))) {
            by_node.entry(atom.node).or_default().push(design);
        }
        let alone = |&node: &NodeId| {
            let mut own = by_node.remove(&node).unwrap_or_default();
            own.sort_by_key(|design| !design.is_prior);
            own.into_iter().map(|design| design.equations(sheet, &[node])).fold(Self::NONE, Self::plus)
        };
        let mut members: Vec<Self> = block.nodes.iter().map(alone).collect();
        let start = if members.len() == 1 { members.remove(0) } else { Self::stacked(sheet, members) };
        joint.into_iter().map(|design| design.equations(sheet, &block.nodes)).fold(start, Self::plus)
    }

    /// The priors that involve one node alone lie on the diagonal.
    fn stacked(sheet: &mut Sheet, members: Vec<Self>) -> Self {
        let (precisions, shifts): (Vec<_>, Vec<_>) =
            members.into_iter().map(|part| (part.precision, part.shift)).unzip();
        let mut named = |wishes, parts: Vec<Expr>, join: fn(Vec<Expr>) -> Expr| match parts
            .iter()
            .all(|part| *part == Expr::ZERO)
        {
            true => Expr::ZERO,
            false => sheet.define(wishes, Vec::new(), join(parts), None),
        };
        Self {
            precision: named(&["Λ₀", "Q₀"], precisions, |parts| Expr::Call("diag", parts)),
            shift: named(&["h₀", "g₀"], shifts, Expr::tuple),
        }
    }

    fn plus(self, other: Self) -> Self {
        Self { precision: self.precision + other.precision, shift: self.shift + other.shift }
    }
}

impl<'m> Design<'m> {
    pub fn new(sheet: &Sheet<'m>, block: &Block, linear: &Linear) -> Self {
        let gaussian = &linear.gaussian;
        let is_prior = linear.is_prior(sheet.model, block);
        // The sign is free, so take the one that leaves the coefficients as the model wrote them.
        let residual = if is_prior { linear.residual.clone() } else { linear.residual.clone().negated() };
        let batch = |atom: &Atom| block.batch_of(atom.node).iter().map(|&place| atom.at[place].clone()).collect();
        let at: Vec<Term> = residual.atoms.first().map_or_else(Vec::new, batch);
        let rows = sheet.rows(gaussian.factor, &gaussian.rows, None, &at);
        let local = |atom: &Atom| {
            let coupled = atom.at.iter().enumerate().filter(|(place, _)| !block.batch_of(atom.node).contains(place));
            Atom {
                at: coupled.map(|(_, position)| rows.pin(position)).collect(),
                coefficient: rows.pin(&atom.coefficient),
                guard: atom.guard.as_ref().map(|guard| rows.pin(guard)),
                ..atom.clone()
            }
        };
        let atoms = residual.atoms.iter().map(local).collect();
        Self { atoms, target: -rows.pin(&residual.offset), noise: gaussian.noise.clone(), is_prior, rows }
    }

    /// What the factor adds, where θ is `members` end to end.
    fn equations(&self, sheet: &mut Sheet, members: &[NodeId]) -> Equations {
        let (rows, each) = if let Some(coefficient) = self.scalar(members) {
            (self.rows.clone(), self.of_scalar(sheet, coefficient))
        } else if let Some(axes) = self.identity().filter(|_| members.len() == 1) {
            let mut rows = self.rows.clone();
            rows.indices.retain(|index| !axes.contains(index));
            (rows, self.of_identity(sheet, &axes))
        } else {
            self.of_matrix(sheet, members)
        };
        Equations { precision: sheet.total(&rows, each.precision), shift: sheet.total(&rows, each.shift) }
    }

    /// The coefficient, if θ is one number.
    pub fn scalar(&self, members: &[NodeId]) -> Option<Term> {
        let is_scalar = members.len() == 1 && self.atoms.iter().all(|atom| atom.at.is_empty());
        is_scalar.then(|| self.atoms.iter().map(summed_coefficient).fold(Term::number(0.0), |a, b| a + b))
    }

    fn of_scalar(&self, sheet: &mut Sheet, coefficient: Term) -> Equations {
        let scope = &self.rows.scope;
        match &self.noise {
            Noise::Scalar { precision } => {
                let precision = self.rows.pin(precision);
                Equations {
                    precision: scope.term(&(precision.clone() * square(&coefficient))),
                    shift: scope.term(&(precision * coefficient * self.target.clone())),
                }
            }
            Noise::Matrix { over, .. } => {
                let column = sheet.array(scope, &coefficient, &over[..1], &["x", "u"]);
                self.with_matrix_noise(sheet, column, over[0])
            }
        }
    }

    /// The indices that run once over every element of the node, if the design is diagonal along them.
    fn identity(&self) -> Option<Vec<Index>> {
        let [atom] = self.atoms.as_slice() else { return None };
        let axes = distinct_indices(&atom.at).filter(|_| atom.summed.is_empty())?;
        let is_cut =
            self.rows.condition.as_ref().is_some_and(|condition| condition.mentions(&self.rows.scope.indices(&axes)));
        let covers = match &self.noise {
            Noise::Scalar { .. } => axes.iter().all(|axis| self.rows.indices.contains(axis)),
            Noise::Matrix { over, .. } => axes == over[..1] && !summed_coefficient(atom).has_any(&axes),
        };
        (covers && !is_cut).then_some(axes)
    }

    fn of_identity(&self, sheet: &mut Sheet, axes: &[Index]) -> Equations {
        let (scope, coefficient) = (&self.rows.scope, summed_coefficient(&self.atoms[0]));
        let Noise::Scalar { precision } = &self.noise else {
            let (matrix, target) = (precision_matrix(sheet, &self.rows, &self.noise), self.target(sheet, axes));
            return Equations {
                precision: scope.term(&square(&coefficient)) * matrix.clone(),
                shift: scope.term(&coefficient) * Expr::chain([matrix, target]),
            };
        };
        let precision = self.rows.pin(precision);
        let (weight, pull) = (precision.clone() * square(&coefficient), precision * coefficient);
        if weight.has_any(axes) {
            return Equations {
                precision: Expr::Call("diag", vec![sheet.array(scope, &weight, axes, &["ω", "v"])]),
                shift: sheet.array(scope, &(pull * self.target.clone()), axes, &["g", "u"]),
            };
        }
        Equations {
            precision: scope.term(&weight) * scope.identity(),
            shift: scope.term(&pull) * self.target(sheet, axes),
        }
    }

    /// The rows left to sum over, and what each adds.
    fn of_matrix(&self, sheet: &mut Sheet, members: &[NodeId]) -> (Rows<'m>, Equations) {
        let mut rows = self.rows.clone();
        let weight = match &self.noise {
            Noise::Scalar { precision } => rows.pin(precision),
            Noise::Matrix { over, .. } => {
                let scope = rows.scope.within(&over[..1]);
                let row = self.row(sheet, members);
                let matrix = self.stack_of(sheet, &row, over[0]).unwrap_or_else(|| {
                    let mut at = scope.indices(&rows.scope.used_by(&self.terms()));
                    at.push(scope.index(over[0]));
                    let symbol = sheet.define(self.wishes(), at.clone(), row, None);
                    symbol.at(at[..at.len() - 1].to_vec())
                });
                return (rows, self.with_matrix_noise(sheet, matrix, over[0]));
            }
        };
        let (row, scalar) = (self.row(sheet, members), rows.scope.term(&weight));
        if let [index] = rows.indices[..]
            && rows.condition.is_none()
            && !weight.has_any(&[index])
            && let Some(matrix) = self.stack_of(sheet, &row, index)
        {
            rows.indices.clear();
            let times = |right: Expr| scalar.clone() * Expr::chain([matrix.clone().transposed(), right]);
            return (rows, Equations { precision: times(matrix.clone()), shift: times(self.target(sheet, &[index])) });
        }
        let pull = if self.target.is(0.0) { Expr::ZERO } else { scalar.clone() * rows.scope.term(&self.target) };
        (rows, Equations { precision: scalar * row.clone().outer(), shift: pull * row })
    }

    fn with_matrix_noise(&self, sheet: &mut Sheet, design: Expr, own: Index) -> Equations {
        let (matrix, target) = (precision_matrix(sheet, &self.rows, &self.noise), self.target(sheet, &[own]));
        Equations {
            precision: design.clone().quadratic(matrix.clone()),
            shift: Expr::chain([design.transposed(), matrix, target]),
        }
    }

    fn target(&self, sheet: &mut Sheet, axes: &[Index]) -> Expr {
        sheet.array(&self.rows.scope, &self.target, axes, if self.is_prior { &["m", "μ"] } else { &["r", "t"] })
    }

    /// One row of the design, as a name with subscripts.
    pub fn row(&self, sheet: &mut Sheet, members: &[NodeId]) -> Expr {
        let own: &[Index] = match &self.noise {
            Noise::Scalar { .. } => &[],
            Noise::Matrix { over, .. } => &over[..1],
        };
        let scope = self.rows.scope.within(own);
        let is_whole = members.len() == 1 && self.atoms.len() == 1;
        let mut entry = |atom: &Atom| {
            let coefficient = atom.coefficient.clone().guarded(atom.guard.as_ref(), 0.0);
            match distinct_indices(&atom.at) {
                _ if atom.at.is_empty() => scope.term(&summed_coefficient(atom)).numeric(),
                Some(axes) if axes.len() == atom.summed.len() && axes.iter().all(|axis| atom.summed.contains(axis)) => {
                    match is_whole {
                        true => sheet.named(&scope, &coefficient, &axes, self.wishes()),
                        false => sheet.array(&scope, &coefficient, &axes, &["Φ", "B"]),
                    }
                }
                _ => {
                    let inner = scope.within(&atom.summed);
                    let unit = inner.term(&coefficient).numeric() * unit_symbol(sheet.model).at(inner.terms(&atom.at));
                    unit.over(Glyph::SUM, inner.domain(&atom.summed, None))
                }
            }
        };
        let mut of_member = |node: NodeId| self.atoms.iter().filter(|atom| atom.node == node).map(&mut entry).sum();
        let row = if members.len() > self.atoms.len() + MOST_ZEROS {
            let nodes = BTreeSet::from_iter(self.atoms.iter().map(|atom| atom.node));
            let entries = nodes.into_iter().map(|node| phrase("{} at {}", [of_member(node), scope.node(node)]));
            Expr::Fenced(Fence::Round, entries.chain([phrase("0 elsewhere", [])]).collect())
        } else {
            Expr::tuple(members.iter().map(|&node| of_member(node)).collect())
        };
        if let Expr::Name(_) | Expr::Element(..) = row {
            return row;
        }
        let at = scope.indices(&scope.used_by(&self.terms()));
        sheet.define(self.wishes(), at.clone(), row, None).at(at)
    }

    /// The matrix of all the rows along `index`, if dropping the last subscript gives it.
    fn stack_of(&self, sheet: &Sheet, row: &Expr, index: Index) -> Option<Expr> {
        let Expr::Element(matrix, at) = row else { return None };
        let index = [self.rows.scope.within(&[index]).index(index)];
        let leading = at.strip_suffix(&index)?;
        let is_plain =
            **matrix != unit_symbol(sheet.model) && !leading.iter().any(|position| position.mentions(&index));
        is_plain.then(|| (**matrix).clone().at(leading.to_vec()))
    }

    fn terms(&self) -> Vec<Term> {
        self.atoms.iter().flat_map(Atom::terms).cloned().collect()
    }

    fn wishes(&self) -> &'static [&'static str] {
        if self.is_prior { &["D", "C"] } else { &["X", "A", "Z"] }
    }
}

/// The name of the unit vectors.
pub fn unit_symbol(model: &Model) -> Expr {
    Expr::Name(spare_name(model, &["e", "δ"]))
}

/// The precision of a vector, whichever way the model gave it.
pub fn precision_matrix(sheet: &mut Sheet, rows: &Rows, noise: &Noise) -> Expr {
    match noise {
        Noise::Scalar { precision } => rows.show(precision),
        Noise::Matrix { spread: MatrixSpread::Precision, over, matrix } => {
            sheet.array(&rows.scope, &rows.pin(matrix), over, &["P"])
        }
        Noise::Matrix { over, matrix, .. } => sheet.array(&rows.scope, &rows.pin(matrix), over, &["K", "G"]).inverse(),
    }
}

fn summed_coefficient(atom: &Atom) -> Term {
    atom.summed.iter().fold(atom.coefficient.clone().guarded(atom.guard.as_ref(), 0.0), |term, &index| term.sum(index))
}

pub fn square(term: &Term) -> Term {
    term.without_minus().unwrap_or_else(|| term.clone()).pow(2.0)
}

fn distinct_indices(positions: &[Term]) -> Option<Vec<Index>> {
    let indices: Vec<Index> = positions.iter().map(Term::as_index).collect::<Option<_>>()?;
    indices.iter().enumerate().all(|(place, index)| !indices[..place].contains(index)).then_some(indices)
}
