//! The values of scalar constants and the sizes of plates, each of which may need the other.

use rustc_hash::FxHashMap;

use super::declare::{Declarations, Definition};
use super::evidence::Settings;
use super::{Checker, Scope};
use crate::fault::{Fault, Span};
use crate::model::{Binary, Extent, Index, Kind, NodeId, PlateFn, PlateId, Role, Term};

/// Positions are stored in 32 bits.
const MAX_PLATE: f64 = 1e9;
/// What is too long or too deep to fold here is left for when the model runs.
const MAX_STEPS: usize = 20_000_000;
const MAX_DEPTH: usize = 30_000;

impl Checker<'_> {
    /// Constants are lowered here on trial, with no sizes known. `define` lowers them again, and reports their faults.
    pub(super) fn fold_constants(&mut self, declarations: &Declarations, settings: &Settings) {
        let (faults, silenced, plates) = (self.faults.len(), self.silenced.clone(), self.model.plates.len());
        let mut folder = Folder::default();
        for (id, declarations) in declarations.nodes.iter().enumerate() {
            if let [only] = declarations[..]
                && let Definition::Const(body) = only.form
                && self.constant(NodeId(id), only.head, body, settings).is_some()
            {
                folder.bodies.extend(self.model.nodes[id].body().map(|body| (NodeId(id), body.clone())));
            }
        }
        self.faults.truncate(faults);
        self.silenced = silenced;
        for &(plate, count) in &declarations.counts {
            self.scope = Scope::default();
            let subject = format!("the size of plate `{}`", self.plate_name(plate));
            let term = self.scalar(count, &subject);
            let help = format!("write `plate {}` alone to take its size from the data", self.plate_name(plate));
            folder.counts.insert(plate, self.only_constants(&subject, &help).and(term));
        }
        let values: Vec<_> = self.model.node_ids().map(|id| folder.scalar(self, id)).collect();
        let counts: Vec<_> = declarations.counts.iter().map(|&(plate, _)| folder.count(self, plate)).collect();
        self.model.plates.truncate(plates);
        for (id, value) in self.model.node_ids().zip(values) {
            self.settle_constant(id, value, settings);
        }
        for (&(plate, written), count) in declarations.counts.iter().zip(counts) {
            self.settle_count(plate, count, written.span);
        }
    }

    fn settle_constant(&mut self, id: NodeId, folded: Folded, settings: &Settings) {
        let node = &mut self.model.nodes[id.0];
        match (folded, &mut node.role) {
            (Ok(number), Role::Const { value, .. }) => *value = Some(number),
            (Err(Stop::NotFinite(culprit, number)), _) if culprit == id => {
                let setting = settings.get(&id).map_or(String::new(), |(option, _)| format!("{option}: "));
                let outcome = if number.is_nan() { "is not a number" } else { "is infinite" };
                let fault = Fault::new(format!("{setting}the constant `{}` {outcome}", node.name));
                let fault = fault.at(node.body().and_then(Term::span), format!("this comes to {number}"));
                self.faults.push(
                    fault.help("look for a division by zero, an overflow, or a log or root of a negative number"),
                );
            }
            _ => {}
        }
    }

    fn settle_count(&mut self, plate: PlateId, count: Folded, span: Span) {
        let name = self.plate_name(plate);
        let fault = |problem: &str| Fault::new(format!("the size of plate `{name}` {problem}")).at(span, "its size");
        let fault = match count {
            Ok(count) if is_count(count) => return self.model.plates[plate.0].extent = Extent::Count(count as usize),
            Ok(count) if count > MAX_PLATE => fault(&format!("is {count:e}, and the limit is {MAX_PLATE:e}")),
            Ok(count) => fault(&format!("is {count}, but must be a positive whole number")),
            Err(Stop::Unsized(other)) => {
                fault(&format!("depends on plate `{}`, which the data sizes", self.plate_name(other)))
                    .help(format!("for a second index over it, write `plate {name} = {}`", self.plate_name(other)))
            }
            Err(Stop::Circular) => fault("depends on itself, or on a constant that does"),
            Err(Stop::Beyond) => {
                fault("cannot be worked out before the model runs").help("write it as plain arithmetic")
            }
            Err(Stop::NotFinite(..) | Stop::Faulty) => return,
        };
        self.faults.push(fault);
    }
}

fn is_count(count: f64) -> bool {
    count.fract() == 0.0 && (1.0..=MAX_PLATE).contains(&count)
}

type Folded = Result<f64, Stop>;

/// Why a term has no value yet.
#[derive(Clone, Copy)]
enum Stop {
    Unsized(PlateId),
    Circular,
    /// Past a limit, outside a plate, or an operation on matrices or splines.
    Beyond,
    NotFinite(NodeId, f64),
    /// It needs something whose fault is reported elsewhere.
    Faulty,
}

#[derive(Default)]
struct Folder {
    bodies: FxHashMap<NodeId, Term>,
    counts: FxHashMap<PlateId, Option<Term>>,
    known_scalars: FxHashMap<NodeId, Folded>,
    known_counts: FxHashMap<PlateId, Folded>,
    steps: usize,
    depth: usize,
}

impl Folder {
    fn scalar(&mut self, checker: &Checker, id: NodeId) -> Folded {
        if let Some(&known) = self.known_scalars.get(&id) {
            return known;
        }
        let body = self.bodies.get(&id).filter(|_| checker.model[id].axes.is_empty()).cloned().ok_or(Stop::Faulty)?;
        self.known_scalars.insert(id, Err(Stop::Circular));
        let value = self.fold(checker, &body, &[]).and_then(|value| {
            if value.is_finite() || value.is_infinite() && self.writes_infinity(&body) {
                Ok(value)
            } else {
                Err(Stop::NotFinite(id, value))
            }
        });
        self.known_scalars.insert(id, value);
        value
    }

    fn writes_infinity(&self, term: &Term) -> bool {
        match term.kind() {
            Kind::Number(number) => number.is_infinite(),
            Kind::Ref(node, _) => self.known_scalars.get(node).is_none_or(|known| known.is_ok_and(f64::is_infinite)),
            kind => kind.children().into_iter().any(|child| self.writes_infinity(child)),
        }
    }

    fn count(&mut self, checker: &Checker, plate: PlateId) -> Folded {
        if let Some(&known) = self.known_counts.get(&plate) {
            return known;
        }
        let term = self.counts.get(&plate).ok_or(Stop::Unsized(plate))?.clone().ok_or(Stop::Faulty)?;
        self.known_counts.insert(plate, Err(Stop::Circular));
        // Sizes such as `0.1 * 30` miss a whole number by rounding alone.
        let count = self
            .fold(checker, &term, &[])
            .map(|count| if (count - count.round()).abs() < 1e-9 { count.round() } else { count });
        self.known_counts.insert(plate, count);
        count
    }

    fn size(&mut self, checker: &Checker, plate: PlateId) -> Folded {
        match checker.size(plate) {
            Some(size) => Ok(size as f64),
            None => self
                .count(checker, checker.model[plate].set)
                .and_then(|count| if is_count(count) { Ok(count) } else { Err(Stop::Faulty) }),
        }
    }

    fn fold(&mut self, checker: &Checker, term: &Term, at: &[(Index, f64)]) -> Folded {
        self.steps += usize::from(!at.is_empty());
        if self.depth == MAX_DEPTH || self.steps > MAX_STEPS && !at.is_empty() {
            return Err(Stop::Beyond);
        }
        self.depth += 1;
        let value = self.operation(checker, term, at);
        self.depth -= 1;
        value
    }

    fn operation(&mut self, checker: &Checker, term: &Term, at: &[(Index, f64)]) -> Folded {
        Ok(match term.kind() {
            Kind::Number(number) => *number,
            Kind::Index(index) => at.iter().rfind(|(bound, _)| bound == index).ok_or(Stop::Beyond)?.1,
            Kind::Label(plate, label) => {
                let position = match checker.extent(*plate) {
                    Extent::Labels(_) => checker.model.label_position(*plate, label).map(|position| position + 1),
                    _ => label.parse().ok(),
                };
                self.inside(checker, *plate, position.ok_or(Stop::Faulty)? as f64)?
            }
            Kind::Size(plate) => self.size(checker, *plate)?,
            Kind::Plate(fact, plate, position) => {
                let position =
                    self.fold(checker, position, at).and_then(|position| self.inside(checker, *plate, position))?;
                match (fact, checker.extent(*plate)) {
                    (PlateFn::Value, Extent::Labels(labels)) => {
                        labels[position as usize - 1].parse().map_err(|_| Stop::Faulty)?
                    }
                    (PlateFn::Value, _) => position,
                    _ if checker.model[checker.model[*plate].set].sequences.is_some() => {
                        return Err(Stop::Unsized(*plate));
                    }
                    (PlateFn::First, _) => f64::from(position == 1.0),
                    (PlateFn::Last, _) => f64::from(position == self.size(checker, *plate)?),
                }
            }
            Kind::Ref(node, positions) if positions.is_empty() => self.scalar(checker, *node)?,
            Kind::Ref(node, positions) => {
                let mut element = Vec::new();
                for (&axis, position) in checker.model[*node].axes.iter().zip(positions) {
                    let position = self.fold(checker, position, at)?;
                    element.push((axis, self.inside(checker, axis.plate, position)?));
                }
                let body = self.bodies.get(node).cloned().ok_or(Stop::Faulty)?;
                self.fold(checker, &body, &element)?
            }
            Kind::Unary(op, a) => op.apply(self.fold(checker, a, at)?),
            Kind::Binary(op, a, b) => match (op, self.fold(checker, a, at)?) {
                (Binary::And, 0.0) => 0.0,
                (Binary::Or, a) if a != 0.0 => op.apply(a, 0.0),
                (_, a) => op.apply(a, self.fold(checker, b, at)?),
            },
            Kind::If(condition, a, b) => match self.fold(checker, condition, at)? {
                condition if condition.is_nan() => condition,
                condition => self.fold(checker, if condition == 0.0 { b } else { a }, at)?,
            },
            Kind::Pick(position, items, _) => {
                let position = Some(self.fold(checker, position, at)?).filter(|&position| is_count(position));
                self.fold(
                    checker,
                    position.and_then(|position| items.get(position as usize - 1)).ok_or(Stop::Beyond)?,
                    at,
                )?
            }
            Kind::Entry(entry) => {
                let at = entry.at.iter().map(|position| self.fold(checker, position, at));
                entry.table.get(&at.collect::<Result<Vec<_>, _>>()?).ok_or(Stop::Beyond)?
            }
            Kind::Reduce(op, index, body) => {
                let (mut total, mut at) = (op.identity(), at.to_vec());
                for position in 1..=self.size(checker, index.plate)? as usize {
                    at.push((*index, position as f64));
                    total = op.operator().apply(total, self.fold(checker, body, &at)?);
                    at.pop();
                }
                total
            }
            Kind::Matrix { .. } | Kind::BSpline(..) | Kind::Unmatched(..) => return Err(Stop::Beyond),
        })
    }

    fn inside(&mut self, checker: &Checker, plate: PlateId, position: f64) -> Folded {
        if position <= self.size(checker, plate)? && is_count(position) { Ok(position) } else { Err(Stop::Beyond) }
    }
}
