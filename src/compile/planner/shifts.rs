//! Intercepts and effects that the data fix only in their sum, although a sweep draws them in different steps.

use super::Planner;
use crate::compile::{Atom, Block, Linear, Noise, Shift, Slope};
use crate::model::{FactorId, NodeId, Term};

/// A node, and the constant that multiplies it in every row of a residual.
type Level = (NodeId, f64);

impl Planner<'_> {
    pub(super) fn shifts(&self, blocks: &[&Block]) -> Vec<Shift> {
        let (mut shifts, members) =
            (Vec::<Shift>::new(), Vec::from_iter(blocks.iter().flat_map(|block| &block.nodes).copied()));
        let mut views = Vec::from_iter(blocks.iter().flat_map(|block| &block.factors));
        views.sort_by_key(|linear| linear.gaussian.factor);
        for views in views.chunk_by(|a, b| a.gaussian.factor == b.gaussian.factor) {
            let id = views[0].gaussian.factor;
            let [hub, others @ ..] = &self.apart(views)[..] else { continue };
            for other in others.iter().filter(|other| !self.model[other.0].axes.is_empty()) {
                let Some(shift) = self.shift(id, [*hub, *other], &members) else { continue };
                let is_alone = blocks.iter().any(|block| block.nodes == [hub.0] && self.model[hub.0].axes.is_empty());
                let rival = self.precision_of(*hub, views[0]).filter(|_| is_alone && shift.moves.len() == 2);
                if !shifts.iter().any(|known| known.moves == shift.moves) {
                    shifts.push(Shift { rival, ..shift });
                }
            }
        }
        shifts
    }

    /// One level for each set of those that the blocks already trade among, smallest first.
    fn apart(&self, views: &[&Linear]) -> Vec<Level> {
        let mut sets: Vec<Vec<Level>> = Vec::new();
        for linear in views {
            let mut set = self.levels(linear);
            let joined = Vec::from_iter(sets.extract_if(.., |other| other.iter().any(|level| set.contains(level))));
            set.extend(joined.concat());
            sets.push(set);
        }
        let by_size = |a: &Level, b: &Level| self.size(&[a.0]).total_cmp(&self.size(&[b.0]));
        let mut firsts = Vec::from_iter(sets.into_iter().filter_map(|set| set.into_iter().min_by(by_size)));
        firsts.sort_by(by_size);
        firsts
    }

    /// Those in the mean of a factor, apart from any with a known element, which could not move.
    fn levels(&self, linear: &Linear) -> Vec<Level> {
        let atoms = &linear.residual.atoms;
        let level = |atom: &Atom| {
            let is_sole = atoms.iter().filter(|other| other.node == atom.node).count() == 1;
            let is_free = atom.node != self.model[linear.gaussian.factor].node && !self.facts.pinned[atom.node.0];
            let coefficient = self.weight(atom).filter(|weight| weight.is_normal() && is_sole && is_free)?;
            Some((atom.node, coefficient))
        };
        atoms.iter().filter_map(level).collect()
    }

    fn weight(&self, atom: &Atom) -> Option<f64> {
        self.model.constant(&atom.coefficient).filter(|_| atom.summed.is_empty() && atom.guard.is_none())
    }

    /// Raises one level of a factor and lowers another. The mean of a prior goes along with what it is the mean of.
    fn shift(&self, id: FactorId, [up, down]: [Level; 2], members: &[NodeId]) -> Option<Shift> {
        let (mut moves, mut next) = (vec![(up.0, 1.0), (down.0, -up.1 / down.1)], 0);
        while let Some(&(node, step)) = moves.get(next) {
            let is_open = |parent: NodeId| {
                members.contains(&parent)
                    && !self.unknowns[id.0].contains(&parent)
                    && moves.iter().all(|known| known.0 != parent)
            };
            let prior = Linear::among(self.forms, self.first_factor(node), is_open).ok().flatten();
            let parent = prior.and_then(|prior| self.levels(&prior).first().copied());
            moves.extend(parent.map(|(parent, coefficient)| (parent, -step / coefficient)));
            next += 1;
        }
        let step = |node: NodeId| moves.iter().find(|known| known.0 == node).map(|known| known.1);
        let mut slopes = Vec::new();
        for id in self.factors(&Vec::from_iter(moves.iter().map(|known| known.0))) {
            let Some(Linear { gaussian, residual, .. }) =
                Linear::among(self.forms, id, |node| step(node).is_some()).ok()?
            else {
                continue;
            };
            let (mut constant, mut slope) = (0.0, Term::number(0.0));
            for atom in &residual.atoms {
                let step = step(atom.node)?;
                if let Some(weight) = self.weight(atom) {
                    constant += step * weight;
                } else {
                    let each = (Term::number(step) * atom.coefficient.clone()).guarded(atom.guard.as_ref(), 0.0);
                    slope = slope + atom.summed.iter().fold(each, |sum, &index| sum.sum(index));
                }
            }
            match (slope + Term::number(constant), &gaussian.noise) {
                (slope, _) if slope.is(0.0) => {}
                (slope, Noise::Scalar { .. }) => slopes.push(Slope { gaussian, slope }),
                (_, Noise::Matrix { .. }) => return None,
            }
        }
        let is_unseen = slopes.iter().all(|slope| slope.gaussian.factor != id);
        (is_unseen && !slopes.is_empty()).then_some(Shift { moves, slopes, rival: None })
    }

    /// The precision that the rows of a factor give a level, if they all have one noise.
    fn precision_of(&self, (_, coefficient): Level, linear: &Linear) -> Option<Term> {
        let Noise::Scalar { precision } = &linear.gaussian.noise else { return None };
        let rows = self.facts.rows[linear.gaussian.factor.0] as f64;
        (self.facts.sizes.is_some() && precision.free().is_empty())
            .then(|| Term::number(rows * coefficient.powi(2)) * precision.clone())
    }
}
