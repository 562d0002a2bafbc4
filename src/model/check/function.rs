//! Calls: functions of numbers, of plates, and of vectors and matrices.

use super::expression::REDUCTIONS;
use super::signature::{assign, is_distribution};
use super::value::{Dim, Place, Value, avoiding};
use super::{Binder, Checker, all};
use crate::fault::{Fault, Span};
use crate::model::{Binary, Extent, Index, Kind, MatrixOp, PlateFn, PlateId, Reduction, Term, Unary, ValueType};
use crate::syntax::ast::{Call, Expr, ExprKind, Word};

#[rustfmt::skip]
const POINTWISE: [Unary; 15] = {
    use Unary::*;
    [Exp, Log, Log10, Log1p, Sqrt, Abs, Sin, Cos, Tanh, Sigmoid, Logit, Probit, NormalCdf, Softplus, Floor]
};

const FUNCTIONS: [(&str, &[&str]); 16] = [
    ("min", &["a", "b"]),
    ("max", &["a", "b"]),
    ("size", &["plate"]),
    ("first", &["index"]),
    ("last", &["index"]),
    ("value", &["index"]),
    ("dot", &["a", "b"]),
    ("softmax", &["v"]),
    ("diag", &["v"]),
    ("inverse", &["M"]),
    ("cholesky", &["M"]),
    ("linspace", &["k", "lo", "hi"]),
    ("rbf", &["x", "centre", "gamma"]),
    ("poly", &["k", "x"]),
    ("fourier", &["k", "x", "period"]),
    ("bspline", &["k", "x", "lo", "hi", "degree"]),
];

/// What other languages call a function, and what to write instead.
const OTHER_NAMES: [(&[&str], &str); 13] = [
    (&["pow", "power", "square"], "x ^ 2"),
    (&["ln"], "log(x)"),
    (&["inv_logit", "invlogit", "ilogit", "expit", "plogis", "logistic"], "sigmoid(x)"),
    (&["Phi", "phi", "pnorm"], "normal_cdf(x)"),
    (&["qnorm", "inv_Phi"], "probit(p)"),
    (&["inprod", "dot_product", "matmul"], "dot(a, b)"),
    (&["ifelse", "step", "where"], "if condition then a else b"),
    (&["equals"], "a == b"),
    (&["c", "array"], "[a, b, c]"),
    (&["length", "len", "nrow", "ncol"], "size(plate)"),
    (&["solve", "inv"], "inverse(M)"),
    (&["chol", "cholesky_decompose"], "cholesky(M)"),
    (&["t", "transpose"], "M[j, i]"),
];

impl Checker<'_> {
    pub(super) fn function(&mut self, call: &Call) -> Option<Value> {
        let (name, span) = (call.name.text.as_str(), call.span);
        if let Some(&op) = POINTWISE.iter().find(|op| op.name() == name) {
            let arguments = self.arguments(call, &["x"])?;
            return self.unary(op, arguments[0], span);
        }
        let reduces = REDUCTIONS.contains(&name) && call.arguments.len() == 1;
        let Some((_, parameters)) = FUNCTIONS.iter().find(|(known, _)| *known == name && !reduces) else {
            return self.fail(self.unknown_function(&call.name));
        };
        let arguments = self.arguments(call, parameters)?;
        let first = arguments[0];
        match name {
            "min" => self.binary(Binary::Min, first, arguments[1], span),
            "max" => self.binary(Binary::Max, first, arguments[1], span),
            "size" => Some(Value::scalar(self.pen(span).term(Kind::Size(self.named_plate(first)?)), span)),
            "first" => Some(self.plate_fact(PlateFn::First, first, span)?.of(ValueType::Binary)),
            "last" => Some(self.plate_fact(PlateFn::Last, first, span)?.of(ValueType::Binary)),
            "value" => self.plate_fact(PlateFn::Value, first, span),
            "dot" => self.dot(first, arguments[1], &call.name, span),
            "softmax" => self.softmax(first, &call.name, span),
            "diag" => self.diag(first, span),
            "inverse" => self.matrix(MatrixOp::Inverse, first, &call.name, span),
            "cholesky" => self.matrix(MatrixOp::Cholesky, first, &call.name, span),
            "rbf" => self.rbf(&arguments, span),
            _ => self.repeated(span, |checker| checker.basis(name, &arguments, span)),
        }
    }

    /// The arguments in the order of `parameters`. Only a spline's degree may be left out.
    fn arguments<'e>(&mut self, call: &'e Call, parameters: &[&str]) -> Option<Vec<&'e Expr>> {
        match assign(call, parameters, parameters.iter().filter(|&&name| name != "degree").count()) {
            Ok(arguments) => Some(arguments.into_iter().flatten().collect()),
            Err(fault) => self.fail(fault.help(format!("write `{}({})`", call.name.text, parameters.join(", ")))),
        }
    }

    fn unknown_function(&self, word: &Word) -> Fault {
        let name = word.text.as_str();
        let fault = |message: String, help: String| Fault::new(message).at(word.span, "here").help(help);
        if REDUCTIONS.contains(&name) {
            fault(format!("`{name}` needs the plates that it runs over"), format!("write `{name}[k](x[k])`"))
        } else if is_distribution(name) {
            fault(
                format!("{name} is a distribution, not a function"),
                format!("give the draw a node of its own: `e ~ {name}(…)`"),
            )
        } else if self.node(name).is_some() {
            fault(
                format!("`{name}` is a node, not a function"),
                "indices go in square brackets, and a product needs its `*`".to_owned(),
            )
        } else {
            let known = POINTWISE.map(Unary::name).into_iter().chain(FUNCTIONS.map(|(name, _)| name));
            let fault = Fault::new(format!("there is no function `{name}`")).at(word.span, "unknown function");
            match OTHER_NAMES.iter().find(|(others, _)| others.contains(&name)) {
                Some((_, ours)) => fault.help(format!("write `{ours}`")),
                None => fault
                    .help(format!("the functions are {}", crate::fault::listed(known.clone())))
                    .suggest(name, known),
            }
        }
    }

    pub(super) fn named_plate(&mut self, expr: &Expr) -> Option<PlateId> {
        match &expr.kind {
            ExprKind::Name(name) => self.plate(&Word { text: name.clone(), span: expr.span }),
            _ => self.fail(Fault::new("expected the name of a plate").at(expr.span, "here")),
        }
    }

    fn plate_fact(&mut self, fact: PlateFn, of: &Expr, span: Span) -> Option<Value> {
        let (of, pen) = (self.lower(of)?, self.pen(span));
        let Some(plate) = of.plate().or_else(|| shifted_plate(of.as_scalar()?)) else {
            return self.fail(
                Fault::new("expected an index, or a node whose values are labels").at(of.span, "a plain number"),
            );
        };
        if let (PlateFn::Value, Extent::Labels(labels)) = (fact, self.extent(plate))
            && let Some(label) = labels.iter().find(|label| !label.parse().is_ok_and(f64::is_finite))
        {
            let message = format!("`value` needs numeric labels, but `{}` has `{label}`", self.plate_name(plate));
            return self.fail(Fault::new(message).at(span, "here").help("in arithmetic, a label is its position"));
        }
        Some(Value::new(of.shape.clone(), span, move |places| pen.term(Kind::Plate(fact, plate, of.at(places)))))
    }

    /// Lowers an argument that must have between `ranks` axes.
    fn array(&mut self, expr: &Expr, ranks: std::ops::RangeInclusive<usize>, needs: &str) -> Option<Value> {
        let value = self.lower(expr)?;
        let value = self.over_argument(&value).filter(|_| ranks == (1..=1)).unwrap_or(value);
        if ranks.contains(&value.rank()) {
            return Some(value);
        }
        let found = self.describe(&value.shape);
        let fault = Fault::new(format!("{needs}, but this is {found}")).at(expr.span, found);
        self.fail(fault.help("trailing indices that are left out stay whole: `X[n]` is a row of `X[n, k]`"))
    }

    /// In a distribution's vector argument, an expression in the plate drawn is a vector: `softmax(b[kind] * x[n])`.
    fn over_argument(&self, value: &Value) -> Option<Value> {
        let index = self.scope.bindings.last().filter(|binding| binding.binder == Binder::Argument)?.index;
        let term = value.as_scalar().filter(|term| term.has_any(&[index]))?.clone();
        let element = move |places: &[Place]| term.substitute(&[(index, places[0].position.clone())]);
        Some(Value::new(vec![self.dim(index.plate)], value.span, element))
    }

    /// Sums over the last axis of `a` and the first of `b`, so it also multiplies matrices.
    fn dot(&mut self, a: &Expr, b: &Expr, name: &Word, span: Span) -> Option<Value> {
        let [a, b] = all([a, b].map(|side| self.array(side, 1..=2, "`dot` needs vectors")))?.try_into().ok()?;
        let kept = a.rank() - 1;
        let Some(mut inner) = self.merge(a.shape[kept], b.shape[0]) else {
            return self.fail(self.mismatch((&a.shape, a.span), (&b.shape, b.span)));
        };
        // Only a scalar is written out item by item: nested products would grow exponentially.
        if a.rank() + b.rank() > 2 {
            inner.plate = Some(self.some_plate(inner, name)?);
        }
        let (shape, taken, pen) = ([&a.shape[..kept], &b.shape[1..]].concat(), self.scope.taken(), self.pen(span));
        Some(Value::new(shape, span, move |places| {
            pen.along(Reduction::Sum, inner, &avoiding(&taken, places), |place| {
                let (left, right) =
                    ([&places[..kept], std::slice::from_ref(&place)].concat(), [&[place], &places[kept..]].concat());
                pen.binary(a.at(&left), Binary::Mul, b.at(&right))
            })
        }))
    }

    /// The largest element is subtracted first, so that no exponential overflows.
    fn softmax(&mut self, vector: &Expr, name: &Word, span: Span) -> Option<Value> {
        let vector = self.repeated(span, |checker| checker.array(vector, 1..=1, "`softmax` needs a vector"))?;
        let fallback = self.some_plate(vector.shape[0], name)?;
        let (taken, pen) = (self.scope.taken(), self.pen(span));
        Some(Value::new(vector.shape.clone(), span, move |places| {
            let plate = vector.shape[0].plate.or(places[0].plate).unwrap_or(fallback);
            let dim = Dim { plate: Some(plate), length: None };
            let taken = avoiding(&taken, places);
            let inside = [&taken[..], &[Index::new(plate).fresh(&taken)]].concat();
            let largest = pen.along(Reduction::Max, dim, &inside, |place| vector.at(&[place]));
            let weight =
                |place: Place| pen.unary(Unary::Exp, pen.binary(vector.at(&[place]), Binary::Sub, largest.clone()));
            pen.binary(weight(places[0].clone()), Binary::Div, pen.along(Reduction::Sum, dim, &taken, weight))
        }))
    }

    fn diag(&mut self, vector: &Expr, span: Span) -> Option<Value> {
        let (vector, pen) = (self.array(vector, 1..=1, "`diag` needs a vector")?, self.pen(span));
        Some(Value::new(vec![vector.shape[0]; 2], span, move |places| {
            let on_diagonal = pen.binary(places[0].position.clone(), Binary::Eq, places[1].position.clone());
            pen.term(Kind::If(on_diagonal, vector.at(&places[..1]), pen.number(0.0)))
        }))
    }

    fn matrix(&mut self, op: MatrixOp, matrix: &Expr, name: &Word, span: Span) -> Option<Value> {
        let needs = format!("`{}` needs a square matrix", name.text);
        let matrix = self.array(matrix, 2..=2, &needs)?;
        let Some(side) = self.merge(matrix.shape[0], matrix.shape[1]) else {
            let found = self.describe(&matrix.shape);
            return self.fail(Fault::new(format!("{needs}, but this is {found}")).at(matrix.span, found));
        };
        let fallback = self.some_plate(side, name)?;
        let (taken, pen) = (self.scope.taken(), self.pen(span));
        Some(Value::new(vec![side; 2], span, move |places| {
            let plate = side.plate.or(places[0].plate).or(places[1].plate).unwrap_or(fallback);
            let taken = avoiding(&taken, places);
            let row = Index::new(plate).fresh(&taken);
            let over = [row, row.fresh(&[&taken[..], &[row]].concat())];
            let at: [Term; 2] = [0, 1].map(|axis| places[axis].position.clone());
            pen.term(Kind::Matrix { op, over, body: matrix.at(&over.map(Place::from)), at })
        }))
    }

    /// The plate of an axis. A written vector that its use gives no plate runs over any of its size.
    fn some_plate(&mut self, dim: Dim, name: &Word) -> Option<PlateId> {
        let mut plates = (0..self.model.plates.len()).map(PlateId);
        let known = dim.plate.or_else(|| plates.find(|&plate| self.size(plate) == dim.length));
        known.or_else(|| Some(self.add_plate(name, Extent::Count(dim.length?))))
    }
}

/// The plate of `t` in `t - 1`.
fn shifted_plate(position: &Term) -> Option<PlateId> {
    match position.kind() {
        Kind::Binary(Binary::Add | Binary::Sub, index, _) => Some(index.as_index()?.plate),
        _ => None,
    }
}
