//! One view of every Gaussian factor, whichever family and parameter the model chose to write it with.

use crate::distribution::{Family, MatrixSpread, Spread};
use crate::model::{Binary, FactorId, Index, Kind, MatrixOp, Model, Term, Unary};

/// `value ~ Normal(mean, noise)`, once for each combination of `rows`.
#[derive(Clone, Debug)]
pub struct Gaussian {
    pub factor: FactorId,
    /// The factor's indices, and for an MvNormal with a diagonal matrix its own index too.
    pub rows: Vec<Index>,
    /// The node, or for a LogNormal its logarithm.
    pub value: Term,
    pub mean: Term,
    pub noise: Noise,
}

#[derive(Clone, Debug)]
pub enum Noise {
    Scalar {
        precision: Term,
    },
    /// `over[0]` is the vector's own index, in which the value and the mean are free.
    Matrix {
        spread: MatrixSpread,
        over: [Index; 2],
        matrix: Term,
    },
}

impl Gaussian {
    pub fn of(model: &Model, id: FactorId) -> Option<Self> {
        let factor = &model[id];
        let (mut rows, mut value) = (factor.indices.clone(), model.element(factor.node));
        let noise = match (factor.family, factor.arguments.as_slice()) {
            (Family::Normal(spread) | Family::LogNormal(spread), [_, width]) => {
                if let Family::LogNormal(_) = factor.family {
                    value = Term::new(Kind::Unary(Unary::Log, value), Some(factor.family_span));
                }
                let power = match spread {
                    Spread::Sd => -2.0,
                    Spread::Var => -1.0,
                    Spread::Precision => 1.0,
                };
                Noise::Scalar { precision: width.term.clone().pow(power) }
            }
            (Family::MvNormal(spread), [_, matrix]) => {
                let noise = Noise::of_matrix(model, spread, [matrix.inner[0], matrix.inner[1]], &matrix.term);
                if let Noise::Scalar { .. } = noise {
                    rows.extend(&factor.own);
                }
                noise
            }
            _ => return None,
        };
        Some(Self { factor: id, rows, value, mean: factor.arguments[0].term.clone(), noise })
    }

    /// The index along the vector, if the noise couples its elements.
    pub fn own(&self) -> Option<Index> {
        match self.noise {
            Noise::Scalar { .. } => None,
            Noise::Matrix { over, .. } => Some(over[0]),
        }
    }

    /// Every index that is free in the factor's terms.
    pub fn scope(&self) -> Vec<Index> {
        match self.noise {
            Noise::Scalar { .. } => self.rows.clone(),
            Noise::Matrix { over, .. } => [&self.rows[..], &over].concat(),
        }
    }

    pub fn residual(&self) -> Term {
        self.value.clone() - self.mean.clone()
    }

    /// The variance of one element about its mean.
    pub fn variance(&self) -> Term {
        match &self.noise {
            Noise::Scalar { precision } => precision.clone().pow(-1.0),
            Noise::Matrix { spread: MatrixSpread::Cov, over, matrix } => matrix.rename(over[1], over[0]),
            Noise::Matrix { over, matrix, .. } => matrix.clone().inverse(*over).rename(over[1], over[0]),
        }
    }
}

impl Noise {
    /// The precision, or the matrix.
    pub fn term(&self) -> &Term {
        match self {
            Self::Scalar { precision } => precision,
            Self::Matrix { matrix, .. } => matrix,
        }
    }

    /// A diagonal matrix is scalar noise, and `inverse(M)` as a precision is `M` as a covariance.
    fn of_matrix(model: &Model, spread: MatrixSpread, over: [Index; 2], matrix: &Term) -> Self {
        match (shape(model, matrix, over), spread) {
            (Some(Shape::Diagonal(precision)), MatrixSpread::Precision) => Self::Scalar { precision },
            (Some(Shape::Diagonal(variance)), MatrixSpread::Cov) => Self::Scalar { precision: variance.pow(-1.0) },
            (Some(Shape::InverseOf(matrix)), MatrixSpread::Cov) => {
                Self::of_matrix(model, MatrixSpread::Precision, over, &matrix)
            }
            (Some(Shape::InverseOf(matrix)), MatrixSpread::Precision) => {
                Self::of_matrix(model, MatrixSpread::Cov, over, &matrix)
            }
            (None, _) => Self::Matrix { spread, over, matrix: matrix.clone() },
        }
    }
}

/// The inverse of a matrix, without an inversion where its shape spares one.
pub fn inverse(model: &Model, matrix: &Term, over: [Index; 2]) -> Term {
    match shape(model, matrix, over) {
        Some(Shape::InverseOf(inner)) => inner,
        Some(Shape::Diagonal(entry)) => {
            let [row, column] = over.map(Term::index);
            Term::select(Term::binary(Binary::Eq, row, column), entry.pow(-1.0), Term::number(0.0))
        }
        None => matrix.clone().inverse(over),
    }
}

enum Shape {
    /// The entry on the diagonal, free in the row index.
    Diagonal(Term),
    InverseOf(Term),
}

fn shape(model: &Model, matrix: &Term, over: [Index; 2]) -> Option<Shape> {
    let on_diagonal = |term: &Term| term.rename(over[1], over[0]);
    let are_axes = |a: &Term, b: &Term| {
        let found = [a.as_index(), b.as_index()];
        found == over.map(Some) || found == [Some(over[1]), Some(over[0])]
    };
    let times = |part: &Term, by: Term| match shape(model, part, over)? {
        Shape::Diagonal(entry) => Some(Shape::Diagonal(on_diagonal(&by) * entry)),
        Shape::InverseOf(inner) => (!by.has_any(&over)).then(|| Shape::InverseOf(inner / by)),
    };
    match matrix.kind() {
        Kind::Binary(Binary::Eq, a, b) if are_axes(a, b) => Some(Shape::Diagonal(Term::number(1.0))),
        Kind::If(condition, entry, zero) if zero.is(0.0) => match condition.kind() {
            Kind::Binary(Binary::Eq, a, b) if are_axes(a, b) => Some(Shape::Diagonal(on_diagonal(entry))),
            _ => None,
        },
        Kind::Matrix { op: MatrixOp::Inverse, over: inner, body, at }
            if at.each_ref().map(Term::as_index) == over.map(Some) =>
        {
            // An outer index may also be free in the body, and then each element comes from another matrix.
            let one_matrix = !over.iter().any(|index| !inner.contains(index) && body.has_any(&[*index]));
            let renamed = [(inner[0], at[0].clone()), (inner[1], at[1].clone())];
            one_matrix.then(|| Shape::InverseOf(body.substitute(&renamed)))
        }
        Kind::Binary(Binary::Mul, a, b) if a == b => None,
        Kind::Binary(Binary::Mul, a, b) => times(b, a.clone()).or_else(|| times(a, b.clone())),
        Kind::Binary(Binary::Div, a, b) => times(a, Term::number(1.0) / b.clone()),
        Kind::Ref(..) if matrix.has_any(&over) => shape(model, &model.unfold(matrix)?, over),
        _ => None,
    }
}
