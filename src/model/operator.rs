//! The operations that terms are made of, and what each does to numbers.
//!
//! NaN stands for "no value" and passes through every operation, comparisons included, so that it is never mistaken
//! for an answer.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Neg,
    Not,
    Exp,
    Log,
    Log10,
    Log1p,
    Sqrt,
    Abs,
    Sin,
    Cos,
    Tanh,
    Sigmoid,
    Logit,
    Probit,
    NormalCdf,
    Softplus,
    Floor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Min,
    Max,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    And,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Sum,
    Prod,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixOp {
    Inverse,
    Cholesky,
}

/// A fact about a position in a plate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PlateFn {
    Value,
    First,
    Last,
}

impl Unary {
    /// The name that a model calls it by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Neg => "-",
            Self::Not => "not",
            Self::Exp => "exp",
            Self::Log => "log",
            Self::Log10 => "log10",
            Self::Log1p => "log1p",
            Self::Sqrt => "sqrt",
            Self::Abs => "abs",
            Self::Sin => "sin",
            Self::Cos => "cos",
            Self::Tanh => "tanh",
            Self::Sigmoid => "sigmoid",
            Self::Logit => "logit",
            Self::Probit => "probit",
            Self::NormalCdf => "normal_cdf",
            Self::Softplus => "softplus",
            Self::Floor => "floor",
        }
    }

    #[inline(always)]
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::Neg => -x,
            Self::Not => truth(x == 0.0, x, x),
            Self::Exp => x.exp(),
            Self::Log => x.ln(),
            Self::Log10 => x.log10(),
            Self::Log1p => x.ln_1p(),
            Self::Sqrt => x.sqrt(),
            Self::Abs => x.abs(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Tanh => x.tanh(),
            Self::Sigmoid => 1.0 / (1.0 + (-x).exp()),
            Self::Logit => (x / (1.0 - x)).ln(),
            Self::Probit => crate::numeric::special::normal_quantile(x),
            Self::NormalCdf => crate::numeric::special::normal_cdf(x),
            Self::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
            Self::Floor => x.floor(),
        }
    }
}

impl Binary {
    #[inline(always)]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Pow | Self::Min | Self::Max if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Pow if b == 2.0 => a * a,
            Self::Pow => a.powf(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Eq => truth(a == b, a, b),
            Self::Ne => truth(a != b, a, b),
            Self::Lt => truth(a < b, a, b),
            Self::Le => truth(a <= b, a, b),
            Self::Gt => truth(a > b, a, b),
            Self::Ge => truth(a >= b, a, b),
            // The left side decides alone when it can: `not first(t) and x[t - 1] > 0` never reads `x[0]`.
            Self::And if a == 0.0 => 0.0,
            Self::Or if a != 0.0 && !a.is_nan() => 1.0,
            Self::And | Self::Or => truth(b != 0.0, a, b),
        }
    }
}

impl Reduction {
    pub fn operator(self) -> Binary {
        match self {
            Self::Sum => Binary::Add,
            Self::Prod => Binary::Mul,
            Self::Min => Binary::Min,
            Self::Max => Binary::Max,
        }
    }

    /// The result over an empty plate.
    pub fn identity(self) -> f64 {
        match self {
            Self::Sum => 0.0,
            Self::Prod => 1.0,
            Self::Min => f64::INFINITY,
            Self::Max => f64::NEG_INFINITY,
        }
    }
}

#[inline(always)]
fn truth(holds: bool, a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { f64::from(u8::from(holds)) }
}
