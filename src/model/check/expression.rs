//! Lowering expressions: literals, operators, conditions and reductions.

use super::label::Wanted;
use super::value::{Dim, Pen, Place, Value, avoiding};
use super::{Binder, Binding, Checker, all};
use crate::fault::{Fault, Span};
use crate::model::{Binary, Index, Kind, Reduction, Term, Unary, ValueType};
use crate::syntax::ast::{Expr, ExprKind, Infix, Word};

/// Each function that repeats its argument multiplies the size of the term.
const MAX_REPEATS: usize = 5;

pub const REDUCTIONS: [&str; 6] = ["sum", "prod", "mean", "sd", "min", "max"];

impl Checker<'_> {
    pub(super) fn lower(&mut self, expr: &Expr) -> Option<Value> {
        self.lower_as(expr, None)
    }

    /// Lowers an expression that must be one number, for `subject`.
    pub(super) fn scalar(&mut self, expr: &Expr, subject: &str) -> Option<Term> {
        let value = self.lower(expr)?;
        self.spread(&value, &[], subject)
    }

    /// With `wanted`, the literals that the expression can give are labels.
    pub(super) fn lower_as(&mut self, expr: &Expr, wanted: Option<Wanted>) -> Option<Value> {
        let (span, pen) = (expr.span, self.pen(expr.span));
        if let Some(wanted) = wanted
            && let Some(word) = self.literal(expr, wanted)
        {
            return self.label_value(wanted.values, &word);
        }
        match &expr.kind {
            ExprKind::Number(value, _) => Some(Value::scalar(pen.number(*value), span)),
            ExprKind::Text(text) => self.stray_label(text, span),
            ExprKind::Name(name) => self.name(&Word { text: name.clone(), span }),
            ExprKind::Vector(_)
                if wanted.is_none()
                    && let Some(table) = self.nested_numbers(expr) =>
            {
                Some(table)
            }
            ExprKind::Vector(items) => self.vector(items, wanted, span),
            ExprKind::Negate(operand) => self.unary(Unary::Neg, operand, span),
            ExprKind::Not(operand) => Some(self.unary(Unary::Not, operand, span)?.of(ValueType::Binary)),
            ExprKind::Infix(op, operands) => self.binary(operator(*op), &operands[0], &operands[1], span),
            ExprKind::Subscript(base, subscripts) => self.subscript(base, subscripts, span),
            ExprKind::If(_)
                if wanted.is_none()
                    && !self.scope.is_in_branch
                    && let Some(table) = self.conditional_numbers(expr) =>
            {
                Some(table)
            }
            ExprKind::If(parts) => self.conditional(parts, wanted, span),
            ExprKind::Match(subjects, arms) => self.table(subjects, arms, wanted, span),
            ExprKind::Reduce(name, plates, body) => self.reduction(name, plates, body, span),
            ExprKind::Call(call) => self.function(call),
        }
    }

    pub(super) fn unary(&mut self, op: Unary, operand: &Expr, span: Span) -> Option<Value> {
        let operand = if op == Unary::Not { self.truth(operand)? } else { self.lower(operand)? };
        let pen = self.pen(span);
        Some(Value::new(operand.shape.clone(), span, move |places| pen.unary(op, operand.at(places))))
    }

    pub(super) fn binary(&mut self, op: Binary, left: &Expr, right: &Expr, span: Span) -> Option<Value> {
        use Binary::{And, Eq, Ge, Gt, Le, Lt, Ne, Or};
        let (operands, values) = match op {
            Eq | Ne | Lt | Le | Gt | Ge => (self.compared(op, left, right)?, ValueType::Binary),
            And | Or => {
                let left = self.truth(left);
                let right = self.under(left.as_slice(), |checker| checker.truth(right));
                (vec![left?, right?], ValueType::Binary)
            }
            _ => (all([self.lower(left), self.lower(right)])?, ValueType::Number),
        };
        let pen = self.pen(span);
        Some(self.zip(operands, span, move |terms| pen.binary(terms[0].clone(), op, terms[1].clone()))?.of(values))
    }

    fn conditional(
        &mut self,
        [condition, branches @ ..]: &[Expr; 3],
        wanted: Option<Wanted>,
        span: Span,
    ) -> Option<Value> {
        let condition = self.truth(condition);
        let was_in_branch = std::mem::replace(&mut self.scope.is_in_branch, true);
        let branches = self.under(condition.as_slice(), |checker| checker.branches(branches.iter().collect(), wanted));
        self.scope.is_in_branch = was_in_branch;
        let (condition, (mut operands, values)) = (condition?, branches?);
        operands.insert(0, condition);
        let pen = self.pen(span);
        Some(
            self.zip(operands, span, move |terms| {
                pen.term(Kind::If(terms[0].clone(), terms[1].clone(), terms[2].clone()))
            })?
            .of(values),
        )
    }

    /// Lowers a condition. A label is not one: its position is never 0, so even `no` would count as true.
    pub(super) fn truth(&mut self, condition: &Expr) -> Option<Value> {
        let value = self.lower(condition)?;
        if value.plate().is_none() {
            return Some(value);
        }
        let fault =
            Fault::new("this is a label, which is neither true nor false").at(value.span, "expected a condition");
        self.fail(fault.help("compare it with a label, as in `rain == \"yes\"`"))
    }

    /// Lowers expressions of which one is taken, and finds the type that they share.
    pub(super) fn branches(&mut self, branches: Vec<&Expr>, wanted: Option<Wanted>) -> Option<(Vec<Value>, ValueType)> {
        let branches = all(branches.into_iter().map(|branch| match wanted {
            Some(wanted) => self.labelled(branch, wanted),
            None => self.lower(branch),
        }))?;
        let shares = |branch: &Value| match branches[0].plate().zip(branch.plate()) {
            Some((a, b)) => self.same_set(a, b),
            None => branch.values == branches[0].values,
        };
        let values = if branches.iter().all(shares) { branches[0].values } else { ValueType::Number };
        Some((branches, values))
    }

    /// Runs `step` on what is evaluated only for some values of `deciding`.
    pub(super) fn under<T>(&mut self, deciding: &[Value], step: impl FnOnce(&mut Self) -> T) -> T {
        let varies = |value: &Value| value.as_scalar().is_none_or(|term| !term.free().is_empty());
        let by_element = usize::from(deciding.is_empty() || deciding.iter().any(varies));
        self.scope.conditions += by_element;
        let result = step(self);
        self.scope.conditions -= by_element;
        result
    }

    /// Runs `step` on an argument that its function writes out more than once.
    pub(super) fn repeated<T>(&mut self, span: Span, step: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.scope.repeats == MAX_REPEATS {
            let fault = Fault::new(format!("functions such as softmax, sd and match nest at most {MAX_REPEATS} deep"));
            return self.fail(fault.at(span, "past the limit").help("name the inner one with `let`"));
        }
        self.scope.repeats += 1;
        let result = step(self);
        self.scope.repeats -= 1;
        result
    }

    fn vector(&mut self, items: &[Expr], wanted: Option<Wanted>, span: Span) -> Option<Value> {
        let (items, values) = self.under(&[], |checker| checker.branches(items.iter().collect(), wanted))?;
        if let Some(odd) = items.iter().find(|item| item.rank() != items[0].rank()) {
            return self.fail(self.mismatch((&items[0].shape, items[0].span), (&odd.shape, odd.span)));
        }
        let shape = [vec![Dim { plate: None, length: Some(items.len()) }], self.common_shape(&items)?].concat();
        let pen = self.pen(span);
        let element = move |places: &[Place]| {
            let (Place { position, plate }, inner) = (&places[0], &places[1..]);
            match position.item_of(&items).filter(|_| plate.is_none()) {
                Some(item) => item.at(inner),
                None => {
                    pen.term(Kind::Pick(position.clone(), items.iter().map(|item| item.at(inner)).collect(), *plate))
                }
            }
        };
        Some(Value::new(shape, span, element).of(values))
    }

    fn reduction(&mut self, name: &Word, plates: &[Word], body: &Expr, span: Span) -> Option<Value> {
        let Some(&kind) = REDUCTIONS.iter().find(|&&known| known == name.text) else {
            let fault =
                Fault::new(format!("`{}` is not a reduction", name.text)).at(name.span, "brackets follow its indices");
            let fault = fault.help("the reductions are sum, prod, mean, sd, min and max; a product needs its `*`");
            return self.fail(fault.suggest(&name.text, REDUCTIONS));
        };
        let names = all(plates.iter().map(|plate| self.plate(plate)))?;
        if let Some(again) = (1..names.len()).find(|&place| names[..place].contains(&names[place])) {
            let Word { text, span } = &plates[again];
            let fault = Fault::new(format!("`{text}` is listed twice")).at(*span, "again here");
            return self.fail(fault.help(format!("declare a second index over it: `plate other = {text}`")));
        }
        let (outer, mut over) = (self.scope.bindings.len(), Vec::new());
        for name in names {
            let index = Index::new(name).fresh(&self.scope.taken());
            self.scope.bindings.push(Binding { name, index, binder: Binder::Reduction });
            over.push(index);
        }
        let body = if kind == "sd" { self.repeated(span, |checker| checker.lower(body)) } else { self.lower(body) };
        let (taken, pen) = (self.scope.taken(), self.pen(span));
        self.scope.bindings.truncate(outer);
        let mut body = body?;
        if let (Some(term), "sum") = (body.as_scalar(), kind) {
            body = Value::scalar(self.sift(term.clone(), &mut over, &[]), body.span);
        }
        Some(Value::new(body.shape.clone(), span, move |places| {
            // Stand-ins keep the places clear of the binders, and `substitute` renames any binder that they would meet.
            let mut taken = avoiding(&taken, places);
            let mut stand_in = |index: &Index| {
                taken.push(index.fresh(&taken));
                taken[taken.len() - 1]
            };
            let hidden: Vec<Index> = over.iter().map(&mut stand_in).collect();
            let pairs = |from: &[Index], to: &[Index]| {
                from.iter().zip(to).map(|(&from, &to)| (from, Term::index(to))).collect::<Vec<_>>()
            };
            let hide = |place: &Place| Place { position: place.position.substitute(&pairs(&over, &hidden)), ..*place };
            let element = body.at(&places.iter().map(hide).collect::<Vec<_>>());
            reduce(pen, kind, &over, element).substitute(&pairs(&hidden, &over))
        }))
    }
}

fn reduce(pen: Pen, kind: &str, over: &[Index], body: Term) -> Term {
    let nested =
        |op, over: &[Index], body| over.iter().rfold(body, |body, &index| pen.term(Kind::Reduce(op, index, body)));
    let size = |index: &Index| pen.term(Kind::Size(index.plate));
    let count = || over[1..].iter().fold(size(&over[0]), |count, index| pen.binary(count, Binary::Mul, size(index)));
    match kind {
        "sum" => nested(Reduction::Sum, over, body),
        "prod" => nested(Reduction::Prod, over, body),
        "min" => nested(Reduction::Min, over, body),
        "max" => nested(Reduction::Max, over, body),
        "mean" => pen.binary(nested(Reduction::Sum, over, body), Binary::Div, count()),
        _ => {
            let taken = [over, body.free()].concat();
            let inner: Vec<Index> = over.iter().map(|index| index.fresh(&taken)).collect();
            let renamed = over.iter().zip(&inner).fold(body.clone(), |body, (&from, &to)| body.rename(from, to));
            let deviation = pen.binary(body, Binary::Sub, reduce(pen, "mean", &inner, renamed));
            let squares = nested(Reduction::Sum, over, pen.binary(deviation, Binary::Pow, pen.number(2.0)));
            pen.unary(Unary::Sqrt, pen.binary(squares, Binary::Div, pen.binary(count(), Binary::Sub, pen.number(1.0))))
        }
    }
}

fn operator(infix: Infix) -> Binary {
    match infix {
        Infix::Add => Binary::Add,
        Infix::Sub => Binary::Sub,
        Infix::Mul => Binary::Mul,
        Infix::Div => Binary::Div,
        Infix::Pow => Binary::Pow,
        Infix::Eq => Binary::Eq,
        Infix::Ne => Binary::Ne,
        Infix::Lt => Binary::Lt,
        Infix::Le => Binary::Le,
        Infix::Gt => Binary::Gt,
        Infix::Ge => Binary::Ge,
        Infix::And => Binary::And,
        Infix::Or => Binary::Or,
    }
}
