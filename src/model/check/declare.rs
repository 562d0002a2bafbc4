//! The first pass: every plate and node gets its id, its axes and its type, so that statements may come in any order.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Checker, all, counted};
use crate::fault::{Fault, Span};
use crate::model::{Extent, Index, Node, NodeId, Plate, PlateId, Role, Term, ValueType};
use crate::syntax::ast::{self, Draw, Expr, ExprKind, Form, Head, Statement, Type, Word};

const MAX_AXES: usize = 32;

/// What the later passes have yet to lower.
pub struct Declarations<'a> {
    /// The plates that are sized by an expression.
    pub counts: Vec<(PlateId, &'a Expr)>,
    /// For each node, its statements. A node whose declaration is faulty has none.
    pub nodes: Vec<Vec<Declaration<'a>>>,
}

#[derive(Clone, Copy)]
pub struct Declaration<'a> {
    pub head: &'a Head,
    pub form: Definition<'a>,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub enum Definition<'a> {
    Const(&'a Expr),
    Let(&'a Expr),
    Data,
    Draw(&'a Draw),
    /// A node of a field.
    Member {
        observed: bool,
    },
    Bare,
}

impl<'a> Checker<'a> {
    pub(super) fn declare(&mut self, statements: &'a [Statement]) -> Declarations<'a> {
        let mut nodes = Vec::new();
        self.gather(statements, false, &mut nodes);
        let counts = self.declare_plates(statements);
        for (id, declarations) in nodes.iter_mut().enumerate() {
            if self.declare_node(NodeId(id), declarations).is_none() {
                self.silenced.insert(self.model.nodes[id].name.clone());
                declarations.clear();
            }
        }
        self.parents = vec![Vec::new(); nodes.len()];
        Declarations { counts, nodes }
    }

    /// Numbers the nodes in the order of their first statements, and sorts the statements by node.
    fn gather(&mut self, statements: &'a [Statement], in_field: bool, nodes: &mut Vec<Vec<Declaration<'a>>>) {
        for &Statement { ref form, span } in statements {
            if in_field && !matches!(form, Form::Nodes { .. } | Form::Score(_) | Form::Broken(_)) {
                let fault =
                    Fault::new("a field holds only its nodes and their terms").at(span, "move this outside the field");
                self.faults
                    .push(fault.help("inside go `node`, `observe` with no `~`, `score`, `energy` and `potential`"));
            }
            let mut add = |head: &'a Head, form| {
                let id = self.number(&head.name, nodes);
                nodes[id.0].push(Declaration { head, form, span });
            };
            match form {
                Form::Const(head, body) => add(head, Definition::Const(body)),
                Form::Let(head, body) => add(head, Definition::Let(body)),
                Form::Data(head) => add(head, Definition::Data),
                Form::Draw(draw) => add(&draw.head, Definition::Draw(draw)),
                &Form::Nodes { ref heads, observed } if in_field => {
                    heads.iter().for_each(|head| add(head, Definition::Member { observed }));
                }
                Form::Nodes { heads, observed: false } => heads.iter().for_each(|head| add(head, Definition::Bare)),
                Form::Nodes { heads, observed: true } => {
                    let name = &heads[0].name.text;
                    let fault = Fault::new(format!("`{name}` is observed but has no distribution"))
                        .at(span, "expected `~` after this");
                    self.faults.push(fault.help("add `~` and a distribution, or declare a plain input with `data`"));
                    self.silenced.extend(heads.iter().map(|head| head.name.text.clone()));
                }
                Form::Edges { ends, .. } => ends.iter().flatten().for_each(|name| _ = self.number(name, nodes)),
                Form::Field(inside) => self.gather(inside, true, nodes),
                Form::Broken(names) => self.silenced.extend(names.iter().map(|name| name.text.clone())),
                Form::Plate(_) | Form::Given(..) | Form::Source(_) | Form::Score(_) => {}
            }
        }
    }

    fn number(&mut self, name: &'a Word, nodes: &mut Vec<Vec<Declaration<'a>>>) -> NodeId {
        *self.nodes.entry(&name.text).or_insert_with(|| {
            let (name, span, values) = (name.text.clone(), name.span, ValueType::Number);
            self.model.nodes.push(Node { name, span, axes: Vec::new(), role: Role::Bare, values, origin: None });
            nodes.push(Vec::new());
            NodeId(nodes.len() - 1)
        })
    }

    fn declare_plates(&mut self, statements: &'a [Statement]) -> Vec<(PlateId, &'a Expr)> {
        let flat = statements.iter().flat_map(|statement| match &statement.form {
            Form::Field(inside) => &inside[..],
            _ => std::slice::from_ref(statement),
        });
        let mut sized = Vec::new();
        for statement in flat {
            if let Form::Plate(plate) = &statement.form {
                sized.extend(self.declare_plate(plate).zip(plate.size.as_ref()));
            }
        }
        let mut aliases = FxHashMap::default();
        sized.retain(|&(plate, size)| {
            let ExprKind::Name(name) = &size.kind else { return true };
            self.plates.get(name.as_str()).map(|&other| aliases.insert(plate, other)).is_none()
        });
        (0..self.model.plates.len()).for_each(|plate| self.resolve_alias(PlateId(plate), &mut aliases));
        sized
    }

    fn declare_plate(&mut self, plate: &'a ast::Plate) -> Option<PlateId> {
        let name = &plate.name;
        if let Some(&first) = self.plates.get(name.text.as_str()) {
            return self.fail(twice(name, self.model[first].span));
        }
        if let (Some(column), Some(_)) = (&plate.column, &plate.sequences) {
            let fault = Fault::new(format!("plate `{}` counts rows, so no column holds its labels", name.text));
            self.faults.push(fault.at(column.span, "not together with `by`").help("keep either `from` or `by`"));
        }
        let extent = plate.labels.as_ref().map_or(Extent::Data, |labels| Extent::Labels(self.distinct(labels)));
        let id = self.add_plate(name, extent);
        self.model.plates[id.0].column = plate.column.as_ref().map(|column| column.text.clone());
        self.model.plates[id.0].sequences = plate.sequences.as_ref().map(|column| column.text.clone());
        self.plates.insert(&name.text, id);
        Some(id)
    }

    pub(super) fn add_plate(&mut self, name: &Word, extent: Extent) -> PlateId {
        let (set, span) = (PlateId(self.model.plates.len()), name.span);
        self.model.plates.push(Plate { name: name.text.clone(), span, set, extent, column: None, sequences: None });
        set
    }

    /// Follows `plate a = b` to the plate that owns the labels, and settles every plate on the way.
    fn resolve_alias(&mut self, start: PlateId, aliases: &mut FxHashMap<PlateId, PlateId>) {
        let (mut path, mut at) = (Vec::new(), start);
        while let Some(next) = aliases.remove(&at) {
            path.push(at);
            at = next;
        }
        let set = self.model[at].set;
        if path.contains(&at) {
            let fault = Fault::new(format!("plate `{}` is defined by itself", self.plate_name(at)));
            self.faults.push(
                fault.at(self.model[at].span, "no size is ever given").help("one plate of a set owns its labels"),
            );
        }
        for plate in path.into_iter().filter(|&plate| plate != set) {
            (self.model.plates[plate.0].set, self.model.plates[plate.0].extent) = (set, Extent::Alias);
        }
    }

    fn distinct(&mut self, labels: &[Word]) -> Vec<String> {
        let (mut seen, mut distinct) = (FxHashSet::default(), Vec::new());
        for label in labels {
            if seen.insert(&label.text) {
                distinct.push(label.text.clone());
            } else {
                self.faults.push(
                    Fault::new(format!("the label `{}` is listed twice", label.text)).at(label.span, "remove this one"),
                );
            }
        }
        distinct
    }

    fn declare_node(&mut self, id: NodeId, declarations: &mut Vec<Declaration<'a>>) -> Option<()> {
        if declarations.is_empty() {
            return self.name_is_free(id);
        }
        self.drop_duplicates(declarations);
        let (axes, values) = (self.axes(declarations), self.values(declarations));
        let defining =
            declarations.iter().find(|one| !matches!(one.form, Definition::Bare)).unwrap_or(&declarations[0]);
        let unlowered = Term::number(f64::NAN);
        let node = &mut self.model.nodes[id.0];
        node.role = match defining.form {
            Definition::Const(_) => Role::Const { body: unlowered, value: None },
            Definition::Let(_) => Role::Let(unlowered),
            Definition::Data => Role::Data,
            Definition::Draw(&Draw { observed, .. }) | Definition::Member { observed } => Role::Random { observed },
            Definition::Bare => Role::Bare,
        };
        (node.axes, node.values) = (axes?, values?);
        self.name_is_free(id)
    }

    /// Only `~` statements with conditions may share a node, and one `node` statement may stand beside them.
    fn drop_duplicates(&mut self, declarations: &mut Vec<Declaration<'a>>) {
        let (mut bare, mut defining): (Option<Declaration>, Option<Declaration>) = (None, None);
        declarations.retain(|&this| {
            let is_draw = |one: Declaration| matches!(one.form, Definition::Draw(_));
            let clash = match this.form {
                Definition::Bare => bare.or(defining.filter(|&one| !is_draw(one))),
                Definition::Draw(_) => defining,
                _ => defining.or(bare),
            };
            let fault = clash.and_then(|first| conflict(first, this));
            if fault.is_none() {
                if matches!(this.form, Definition::Bare) { &mut bare } else { &mut defining }.get_or_insert(this);
            }
            fault.map(|fault| self.faults.push(fault)).is_none()
        });
    }

    /// Each axis is the plate that the first statement to name one there names.
    fn axes(&mut self, declarations: &[Declaration]) -> Option<Vec<Index>> {
        let first = declarations[0].head;
        let (name, rank) = (&first.name.text, first.subscripts.len());
        if rank > MAX_AXES {
            return self.fail(
                Fault::new(format!("`{name}` has {rank} plates: the limit is {MAX_AXES}")).at(first.name.span, "here"),
            );
        }
        if let Some(other) = declarations.iter().map(|one| one.head).find(|head| head.subscripts.len() != rank) {
            let message = format!(
                "`{name}` has {} here, but {rank} where it is first declared",
                counted(other.subscripts.len(), "index")
            );
            return self
                .fail(Fault::new(message).at(other.name.span, "here").at(first.name.span, "first declared here"));
        }
        let plates = all((0..rank).map(|place| {
            let written = declarations.iter().map(|one| &one.head.subscripts[place]);
            let mut names = written.filter(|label| label.bare).map(|label| &label.word);
            let word = &first.subscripts[place].word;
            match names.clone().find(|name| self.plates.contains_key(name.text.as_str())).or(names.next()) {
                Some(name) => self.plate(name),
                None => self.fail(
                    Fault::new(format!("no statement says which plate this axis of `{name}` runs over"))
                        .at(word.span, "expected a plate")
                        .help(format!("declare a plate, such as `plate k = {}`, and write its name here", word.text)),
                ),
            }
        }))?;
        let mut axes = Vec::new();
        for plate in plates {
            axes.push(Index::new(plate).fresh(&axes));
        }
        Some(axes)
    }

    fn values(&mut self, declarations: &[Declaration]) -> Option<ValueType> {
        let mut found: Option<(ValueType, Span)> = None;
        for head in declarations.iter().map(|one| one.head) {
            let Some(written) = &head.values else { continue };
            let values = self.value_type(&head.name, written)?;
            match *found.get_or_insert((values, written.span())) {
                (ValueType::Label(a), _) if matches!(values, ValueType::Label(b) if self.same_set(a, b)) => {}
                (first, _) if first == values => {}
                (_, first) => {
                    let fault = Fault::new(format!("`{}` is given two types", head.name.text));
                    return self.fail(fault.at(written.span(), "this one").at(first, "and this one"));
                }
            }
        }
        if let Some((values, _)) = found {
            return Some(values);
        }
        let mut families = declarations.iter().filter_map(|one| match one.form {
            Definition::Draw(draw) => Some(draw.distribution.name.text.as_str()),
            _ => None,
        });
        let Word { text: name, span } = &declarations[0].head.name;
        let untyped = |what: &str| {
            Fault::new(format!("`{name}` needs a type, which says what labels {what} takes")).at(*span, "no type")
        };
        if let Some(family) = families.clone().find(|family| ["Categorical", "OrderedLogistic"].contains(family)) {
            let help = format!("name a plate, as in `{name}: state ~ …`, or list the labels: `{name}: {{a, b}} ~ …`");
            return self.fail(
                untyped(if family == "Categorical" { "a Categorical" } else { "an OrderedLogistic" }).help(help),
            );
        }
        if matches!(declarations[0].form, Definition::Member { .. }) {
            return self
                .fail(untyped("a node of a field").help("add `: binary`, a plate, or labels such as `: {a, b}`"));
        }
        let binary = families.next().is_some_and(|first| families.chain([first]).all(|family| family == "Bernoulli"));
        Some(if binary { ValueType::Binary } else { ValueType::Number })
    }

    fn value_type(&mut self, node: &Word, written: &Type) -> Option<ValueType> {
        match written {
            Type::Named(word) if word.text == "binary" && !self.plates.contains_key("binary") => {
                Some(ValueType::Binary)
            }
            Type::Named(word) => self.plate(word).map(ValueType::Label),
            Type::Labels(labels, span) => {
                let labels = self.distinct(labels);
                let known = self.unnamed.get(&labels).copied();
                let name = Word { text: node.text.clone(), span: *span };
                let plate = known.unwrap_or_else(|| self.add_plate(&name, Extent::Labels(labels.clone())));
                self.unnamed.insert(labels, plate);
                Some(ValueType::Label(plate))
            }
        }
    }

    /// A node may share a plate's name only when its values are that plate's labels.
    fn name_is_free(&mut self, id: NodeId) -> Option<()> {
        let Node { name, span, values, .. } = &self.model[id];
        let Some(&plate) = self.plates.get(name.as_str()) else { return Some(()) };
        if matches!(*values, ValueType::Label(own) if self.same_set(own, plate)) {
            return Some(());
        }
        let fault = Fault::new(format!("`{name}` names both a node and a plate"))
            .at(*span, "the node")
            .at(self.model[plate].span, "the plate");
        self.fail(fault.help(format!(
            "rename one, or give the node the type `: {name}`; a numeric label's value is `value({name})`"
        )))
    }
}

fn conflict(first: Declaration, second: Declaration) -> Option<Fault> {
    let (name, place) = (&second.head.name, first.head.name.span);
    let (Definition::Draw(a), Definition::Draw(b)) = (first.form, second.form) else {
        let fault = twice(name, place);
        return Some(match (first.form, second.form) {
            (Definition::Data, Definition::Draw(_)) | (Definition::Draw(_), Definition::Data) => {
                fault.help("`observe` declares a node and reads its values: remove the `data` statement")
            }
            _ => fault,
        });
    };
    let partial = |draw: &Draw| draw.guard.is_some() || draw.head.subscripts.iter().any(|label| !label.bare);
    if a.observed != b.observed {
        let fault = Fault::new(format!("`{}` is observed in one statement and latent in another", name.text));
        let help = "write `observe` on all or on none; an element that the data lacks is inferred anyway";
        Some(fault.at(name.span, "here").at(place, "and here").help(help))
    } else if partial(a) && partial(b) {
        None
    } else {
        Some(
            twice(name, place)
                .help("to declare it in pieces, end each statement with a `where` that the others exclude"),
        )
    }
}

fn twice(name: &Word, first: Span) -> Fault {
    Fault::new(format!("`{}` is declared twice", name.text))
        .at(name.span, "declared again here")
        .at(first, "first declared here")
}
