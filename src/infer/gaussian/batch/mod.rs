//! A block that falls apart into many small independent ones, such as the rows of a factor matrix.

mod part;
mod relaxation;
mod table;

use rand::RngExt;
use rayon::prelude::*;

use super::faults::improper;
use crate::compile::Block;
use crate::eval::Values;
use crate::fault::Result;
use crate::infer::site::Site;
use crate::model::NodeId;
use crate::numeric::batch::{self, Problem, Workspace};
use crate::numeric::random::Rng;
use crate::numeric::vector::sum;
use part::{Common, Part};
use relaxation::{SHARPNESS, SPAN, overshoot, overshoot_all};

/// Larger blocks are likely to be sparse within.
const LARGEST_BLOCK: usize = 256;
const ABSENT: u32 = u32::MAX;

#[derive(Clone)]
pub struct Batch {
    shape: std::sync::Arc<Shape>,
    parts: Vec<Part>,
    common: Common,
    workspace: Workspace,
    solved: Vec<f64>,
    is_relaxed: bool,
    has_drawn: bool,
}

/// Where the elements of the nodes lie in the small blocks.
struct Shape {
    members: Vec<Member>,
    /// By combination of the independent axes: its block, unless it has no unknowns.
    block_of: Vec<u32>,
    blocks: usize,
    dim: usize,
}

struct Member {
    node: NodeId,
    /// The places of the independent axes, and of the others.
    across: Vec<usize>,
    within: Vec<usize>,
    /// Its first coordinate in a block, and how many it has.
    first: usize,
    width: usize,
    /// By element: its place among the blocks laid end to end. Empty if the node has a row for each block in turn.
    places: Vec<u32>,
}

impl Batch {
    /// None if the block does not suit the batched kernel.
    pub fn new(site: &Site, block: &Block, is_relaxed: bool) -> Option<Self> {
        let shape = Shape::new(site, block)?;
        let mut parts: Vec<Part> =
            block.factors.iter().map(|linear| Part::new(site, &shape, linear)).collect::<Option<_>>()?;
        Part::prefer_complete(&mut parts, &shape);
        let common = Common {
            precision: vec![0.0; shape.dim.pow(2)],
            shift: vec![0.0; shape.dim],
            extra: Vec::new(),
            sharpness: 1.0,
        };
        Some(Self {
            shape: shape.into(),
            parts,
            common,
            workspace: Workspace::default(),
            solved: Vec::new(),
            is_relaxed,
            has_drawn: false,
        })
    }

    /// Moves every block to a draw, plain or over-relaxed, for its full conditional, or without a stream to its mean.
    pub fn advance(&mut self, site: &Site, values: &mut Values, rng: Option<&mut Rng>) -> Result<()> {
        let Shape { members, blocks, dim, .. } = &*self.shape;
        let nodes = || members.iter().map(|member| member.node).collect::<Vec<_>>();
        // The first draw is a plain one, which forgets the start however far out it is.
        let is_relaxed = self.is_relaxed && rng.is_some() && std::mem::replace(&mut self.has_drawn, true);
        self.common.reset(if is_relaxed { SHARPNESS } else { 1.0 });
        for part in &mut self.parts {
            if !part.update(site.model, values, &self.shape, &mut self.common)? {
                return Err(site.overflow(values, &nodes()));
            }
        }
        let parts: Vec<_> = self.parts.iter().filter_map(Part::observations).collect();
        let Common { precision, shift, extra, .. } = &self.common;
        let extra = Some(&extra[..]).filter(|extra| !extra.is_empty());
        let problem = Problem { blocks: *blocks, dim: *dim, precision, shift, extra, parts: &parts };
        self.solved.resize(blocks * dim, 0.0);
        let outcome = match &Vec::from_iter(self.parts.iter().filter_map(Part::complete))[..] {
            [] => batch::solve(&problem, rng.map(|rng| rng.random()), &mut self.workspace, &mut self.solved),
            complete => batch::solve_complete(&problem, complete, rng, &mut self.workspace, &mut self.solved),
        };
        let total = outcome.map(|()| match &members[..] {
            [only] if is_relaxed && only.places.is_empty() => overshoot_all(values.get(only.node), &mut self.solved),
            _ => self.solved.par_chunks(SPAN).map(sum).sum(),
        });
        match total {
            Ok(total) if total.is_finite() => {}
            Err(singular) if self.parts.iter().all(Part::is_finite) => {
                return Err(improper(site, &self.shape.elements_of(singular.block)));
            }
            _ => return Err(site.overflow(values, &nodes())),
        }
        self.parts.iter_mut().for_each(Part::release);
        match &members[..] {
            [only] if only.places.is_empty() => values.swap(only.node, &mut self.solved),
            _ => members.iter().for_each(|member| member.take(&self.solved, *dim, is_relaxed, values)),
        }
        Ok(())
    }
}

impl Shape {
    /// None unless each small block is unknown as a whole or not at all.
    fn new(site: &Site, block: &Block) -> Option<Self> {
        let (model, values) = (site.model, &site.instance.values);
        let (mut members, mut dim) = (Vec::new(), 0);
        for (&node, across) in block.nodes.iter().zip(&block.batch) {
            let within: Vec<usize> = (0..model[node].axes.len()).filter(|place| !across.contains(place)).collect();
            let width = values.count(&Vec::from_iter(within.iter().map(|&place| model[node].axes[place])));
            members.push(Member { node, across: across.clone(), within, first: dim, width, places: Vec::new() });
            dim += width;
        }
        let combinations =
            values.count(&Vec::from_iter(block.batch[0].iter().map(|&place| model[block.nodes[0]].axes[place])));
        if dim > LARGEST_BLOCK || combinations.saturating_mul(dim) >= ABSENT as usize {
            return None;
        }
        let is_in_rows = |member: &Member| {
            member.across.iter().copied().eq(0..member.across.len())
                && [site.scope.unknown.count(member.node), combinations * member.width]
                    == [site.instance.len(member.node); 2]
        };
        if members.iter().all(is_in_rows) {
            return Some(Self { members, block_of: (0..combinations as u32).collect(), blocks: combinations, dim });
        }

        let mut unknowns = vec![0; combinations];
        for member in &members {
            site.scope.unknown.elements(member.node).for_each(|element| unknowns[member.locate(site, element).0] += 1);
        }
        let (mut block_of, mut blocks) = (vec![ABSENT; combinations], 0);
        for (block, _) in block_of.iter_mut().zip(&unknowns).filter(|(_, unknowns)| **unknowns == dim) {
            (*block, blocks) = (blocks as u32, blocks + 1);
        }
        for member in &mut members {
            let place = |(combination, coordinate): (usize, usize)| match block_of[combination] {
                ABSENT => ABSENT,
                block => (block as usize * dim + member.first + coordinate) as u32,
            };
            member.places =
                (0..site.instance.len(member.node)).map(|element| place(member.locate(site, element))).collect();
        }
        unknowns.iter().all(|&count| count == 0 || count == dim).then_some(Self { members, block_of, blocks, dim })
    }

    fn elements_of(&self, block: usize) -> Vec<(NodeId, usize)> {
        let range = block * self.dim..(block + 1) * self.dim;
        let of_member = |member: &Member| -> Vec<(NodeId, usize)> {
            let found = member.places.iter().enumerate().filter(|(_, place)| range.contains(&(**place as usize)));
            let elements: Vec<usize> = if member.places.is_empty() {
                (block * member.width..(block + 1) * member.width).collect()
            } else {
                found.map(|(element, _)| element).collect()
            };
            elements.into_iter().map(|element| (member.node, element)).collect()
        };
        self.members.iter().flat_map(of_member).collect()
    }
}

impl Member {
    /// Moves the node to its part of the solved blocks.
    fn take(&self, solved: &[f64], dim: usize, is_relaxed: bool, values: &mut Values) {
        let moved = |old: &mut f64, drawn: f64| *old = if is_relaxed { overshoot(*old, drawn) } else { drawn };
        let (own, rows) = (values.get_mut(self.node), SPAN.div_ceil(dim));
        if !self.places.is_empty() {
            own.par_chunks_mut(SPAN).zip(self.places.par_chunks(SPAN)).for_each(|(span, places)| {
                let pairs = span.iter_mut().zip(places).filter(|(_, place)| **place != ABSENT);
                pairs.for_each(|(value, &place)| moved(value, solved[place as usize]));
            });
        } else if self.width > 0 {
            own.par_chunks_mut(rows * self.width).zip(solved.par_chunks(rows * dim)).for_each(|(span, blocks)| {
                for (row, block) in span.chunks_exact_mut(self.width).zip(blocks.chunks_exact(dim)) {
                    row.iter_mut().zip(&block[self.first..]).for_each(|(value, &drawn)| moved(value, drawn));
                }
            });
        }
    }

    /// An element's combination of the independent axes, and of the others.
    fn locate(&self, site: &Site, element: usize) -> (usize, usize) {
        let (axes, values) = (&site.model[self.node].axes, &site.instance.values);
        let combine = |places: &[usize]| {
            places.iter().fold(0, |total, &place| {
                let size = values.size(axes[place]);
                total * size + element / values.count(&axes[place + 1..]) % size
            })
        };
        (combine(&self.across), combine(&self.within))
    }
}
