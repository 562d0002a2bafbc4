//! The second pass: each statement's right side becomes terms.

use super::declare::{Declaration, Declarations, Definition};
use super::evidence::Settings;
use super::label::Wanted;
use super::{Binder, Binding, Checker, Scope, all};
use crate::fault::{Fault, Span};
use crate::model::{Binary, Field, Index, Kind, NodeId, Origin, Role, Score, Term, Unary, ValueType};
use crate::syntax::ast::{self, Expr, ExprKind, Form, Head, Scale, Statement, Word};

impl Checker<'_> {
    pub(super) fn define(&mut self, statements: &[Statement], declarations: &Declarations, settings: &Settings) {
        for (id, declarations) in declarations.nodes.iter().enumerate() {
            let (id, first_factor) = (NodeId(id), self.model.factors.len());
            for declaration in declarations {
                self.origin(id, declaration);
                match declaration.form {
                    Definition::Const(body) => _ = self.constant(id, declaration.head, body, settings),
                    Definition::Let(body) => _ = self.deterministic(id, declaration.head, body),
                    Definition::Draw(draw) => _ = self.factor(id, draw, declaration.span),
                    Definition::Data | Definition::Member { .. } | Definition::Bare => {
                        _ = self.enter(id, declaration.head)
                    }
                }
                self.parents[id.0].append(&mut self.scope.mentions);
            }
            self.pieces_differ(first_factor);
        }
        self.model.factors.sort_by_key(|factor| factor.span.start);
        for statement in statements {
            match &statement.form {
                Form::Given(head, value) => _ = self.given(head, value, statement.span),
                Form::Source(path) => self.model.sources.push(path.clone()),
                Form::Score(score) => {
                    let score = self.score(score, statement.span);
                    self.model.scores.extend(score);
                }
                Form::Field(inside) => self.field(inside, statement.span),
                _ => {}
            }
        }
    }

    /// Starts a statement about a node: binds the plates on its left, and returns a condition for each label there.
    pub(super) fn enter(&mut self, id: NodeId, head: &Head) -> Option<Vec<Term>> {
        let axes = self.model[id].axes.clone();
        self.scope = Scope { axes: axes.clone(), ..Scope::default() };
        let conditions = all(head.subscripts.iter().zip(axes).map(|(subscript, index)| {
            let word = &subscript.word;
            if !subscript.bare {
                let label = self.label(index.plate, word)?;
                return Some(Some(Term::new(Kind::Binary(Binary::Eq, Term::index(index), label), Some(word.span))));
            }
            let name = self.plate(word)?;
            if !self.same_set(name, index.plate) {
                return self.fail(self.wrong_plate(name, index.plate, &format!("`{}`", self.declared(id)), word.span));
            }
            self.scope.bindings.push(Binding { name, index, binder: Binder::Left });
            Some(None)
        }));
        Some(conditions?.into_iter().flatten().collect())
    }

    /// Lowers a constant, or what `--set` puts in its place.
    pub(super) fn constant(&mut self, id: NodeId, head: &Head, body: &Expr, settings: &Settings) -> Option<()> {
        self.enter(id, head)?;
        let mut term = self.constant_body(id, body);
        if let Some((option, value)) = settings.get(&id) {
            self.scope.mentions.clear();
            term = self.on_option(option, |checker| checker.constant_body(id, value));
        }
        if let Role::Const { body, .. } = &mut self.model.nodes[id.0].role {
            *body = term?;
        }
        Some(())
    }

    fn constant_body(&mut self, id: NodeId, body: &Expr) -> Option<Term> {
        let term = self.body(id, body);
        let name = self.model[id].name.clone();
        let help = format!("declare it with `let {name} = …`");
        self.only_constants(&format!("the constant `{name}`"), &help).and(term)
    }

    /// Refuses anything but constants among what the statement has mentioned.
    pub(super) fn only_constants(&mut self, subject: &str, help: &str) -> Option<()> {
        let is_const = |node: NodeId| matches!(self.model[node].role, Role::Const { .. });
        let Some(mention) = self.scope.mentions.iter().find(|mention| !is_const(mention.node)).copied() else {
            return Some(());
        };
        self.scope.mentions.clear();
        let message = format!("{subject} depends on `{}`, which is not a constant", self.model[mention.node].name);
        self.fail(Fault::new(message).at(mention.span, self.role_name(mention.node)).help(help))
    }

    pub(super) fn role_name(&self, node: NodeId) -> &'static str {
        match self.model[node].role {
            Role::Const { .. } | Role::Table(_) => "a constant",
            Role::Data => "data",
            Role::Let(_) => "a `let`",
            Role::Random { .. } => "a random node",
            Role::Bare => "a node with no distribution",
        }
    }

    fn deterministic(&mut self, id: NodeId, head: &Head, body: &Expr) -> Option<()> {
        self.enter(id, head)?;
        self.model.nodes[id.0].role = Role::Let(self.body(id, body)?);
        Some(())
    }

    /// An expression as the elements of a node. A vector or a matrix lies along the last axes.
    fn body(&mut self, id: NodeId, body: &Expr) -> Option<Term> {
        let value = match self.model[id].values {
            ValueType::Number => self.lower(body)?,
            values => self.labelled(body, Wanted::value(values))?,
        };
        let axes = self.model[id].axes.clone();
        self.spread(&value, &axes, &format!("`{}`", self.declared(id)))
    }

    fn origin(&mut self, id: NodeId, declaration: &Declaration) -> Option<()> {
        let from = declaration.head.origin.as_ref()?;
        let node = &self.model[id];
        let (name, is_data) = (node.name.clone(), matches!(node.role, Role::Data));
        if !is_data && !node.is_observed() {
            let fault =
                Fault::new(format!("`{name}` is not read from the data, so it takes no `from`")).at(from.span, "here");
            return self.fail(fault.help("only `data` and `observe` nodes have columns"));
        }
        let text = |item: &Expr| if let ExprKind::Text(text) = &item.kind { Some(text.clone()) } else { None };
        let origin = match &from.kind {
            ExprKind::Text(column) => Origin::Column(column.clone()),
            ExprKind::Vector(items) if items.iter().all(|item| text(item).is_some()) => {
                self.columns(id, items.iter().filter_map(text).collect(), from.span)?
            }
            ExprKind::Name(column)
                if !self.nodes.contains_key(column.as_str()) && !self.plates.contains_key(column.as_str()) =>
            {
                let word = Word { text: column.clone(), span: from.span };
                return self.unknown(
                    &word,
                    "a column or a data node",
                    format!("a column's name goes in quotes: `from \"{column}\"`"),
                );
            }
            _ => self.computed(id, declaration.head, from)?,
        };
        let same = |first: &Origin| match (first, &origin) {
            (Origin::Column(a), Origin::Column(b)) => a == b,
            (Origin::Columns(a), Origin::Columns(b)) => a == b,
            (Origin::Expression(a), Origin::Expression(b)) => a == b,
            _ => false,
        };
        if !self.model[id].origin.as_ref().is_none_or(same) {
            let fault = Fault::new(format!("the statements of `{name}` read it from different places"))
                .at(from.span, "this differs");
            return self.fail(fault.help("write `from` on one of them: it holds for the whole node"));
        }
        self.model.nodes[id.0].origin = Some(origin);
        Some(())
    }

    fn columns(&mut self, id: NodeId, columns: Vec<String>, span: Span) -> Option<Origin> {
        let fault = |message: String| Fault::new(message).at(span, "these columns");
        let Some(last) = self.model[id].axes.last().map(|axis| axis.plate) else {
            return self.fail(fault(format!("`{}` has no plate to spread over these columns", self.model[id].name)));
        };
        match self.size(last) {
            Some(size) if size != columns.len() => {
                let (listed, plate) = (super::counted(columns.len(), "column"), self.plate_name(last));
                self.fail(fault(format!("this lists {listed}, but plate `{plate}` has {size}")))
            }
            _ => Some(Origin::Columns(columns)),
        }
    }

    fn computed(&mut self, id: NodeId, head: &Head, from: &Expr) -> Option<Origin> {
        self.enter(id, head)?;
        let term = self.body(id, from);
        let mentions = std::mem::take(&mut self.scope.mentions);
        self.fixed.extend(mentions.iter().map(|&mention| (mention, "`from`")));
        if self.model[id].is_observed() {
            self.inputs.extend(mentions.iter().map(|mention| (mention.node, id)));
        } else {
            self.parents[id.0].extend(mentions);
        }
        term.map(Origin::Expression)
    }

    /// The condition after `where`.
    pub(super) fn guard(&mut self, condition: &Expr) -> Option<Term> {
        let before = self.scope.mentions.len();
        let term = self.truth(condition).and_then(|value| self.spread(&value, &[], "`where`"));
        self.fixed.extend(self.scope.mentions[before..].iter().map(|&mention| (mention, "`where`")));
        term
    }

    fn score(&mut self, score: &ast::Score, span: Span) -> Option<Score> {
        self.scope =
            Scope { free: Some(Vec::new()), conditions: usize::from(score.guard.is_some()), ..Scope::default() };
        let term = self.scalar(&score.term, "a term of the density");
        let guard = all(score.guard.iter().map(|guard| self.guard(guard)))?.pop();
        let place = Some(score.term.span);
        let mut indices: Vec<Index> = self.scope.free.take()?;
        let guarded = guard.as_ref().map_or(&[][..], Term::free);
        let term = match score.scale {
            Scale::Score => self.sift(term?, &mut indices, guarded),
            Scale::Energy => Term::new(Kind::Unary(Unary::Neg, self.sift(term?, &mut indices, guarded)), place),
            Scale::Potential => Term::new(Kind::Unary(Unary::Log, term?), place),
        };
        Some(Score { span, indices, guard, term })
    }

    fn field(&mut self, inside: &[Statement], span: Span) {
        let (mut field, mut mentions) = (Field { span, nodes: Vec::new(), scores: Vec::new() }, Vec::new());
        for statement in inside {
            match &statement.form {
                Form::Nodes { heads, .. } => {
                    field.nodes.extend(heads.iter().filter_map(|head| self.node(&head.name.text)))
                }
                Form::Score(score) => {
                    let score = self.score(score, statement.span);
                    field.scores.extend(score.as_ref().map(|_| self.model.scores.len()));
                    self.model.scores.extend(score);
                    mentions.push(std::mem::take(&mut self.scope.mentions));
                }
                _ => {}
            }
        }
        if inside.iter().all(|statement| matches!(statement.form, Form::Score(_))) {
            let fault = Fault::new("this field has no nodes").at(span, "here");
            self.faults.push(fault.help("declare them inside it, like `node s[i]: binary`; a `score` needs no field"));
        }
        self.model.fields.push(field);
        self.field_mentions.push(mentions);
    }
}
