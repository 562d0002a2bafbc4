//! The Cholesky factorisation of an arrowhead matrix: diagonal but for a few full rows and columns, the hubs.
//!
//! That is the precision of a set of group effects with their mean and a few slopes. Its factor needs no indices, so
//! it is several times as fast as a sparse one. The columns are summed and eliminated a tile at a time, so that a
//! long matrix passes through the cache once.

mod layout;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use layout::{Layout, MOST_HUBS};

use super::cholesky::{Cholesky, NotPositive, log_product};
use super::simd::{Isa, dispatch, vectorize};
use super::vector::{axpy, dot};

/// A multiple of part of a symmetric system `Ax = h`.
pub struct Addend<'a> {
    pub scale: f64,
    /// One triangle, in either orientation. Repeats add.
    pub entries: &'a [(u32, u32)],
    pub values: &'a [f64],
    pub shift: &'a [f64],
    /// The column of each value of the shift. None if it has every column in turn.
    pub columns: Option<&'a [u32]>,
}

/// The hubs are eliminated last. Among the other columns, each holds its place as a column of the identity.
#[derive(Clone)]
pub struct Arrow {
    layout: Arc<Layout>,
    /// For each tile: the inverse roots of its pivots, and then its part of each hub's column, times those.
    tiles: Vec<f64>,
    corner: Cholesky,
    log_det: f64,
    /// What `integrate` works in, so that the factor is left alone.
    spare: (Vec<f64>, Cholesky),
    /// The square among the hubs and the shift.
    square: Vec<f64>,
}

pub struct Integral {
    pub log_det: f64,
    /// hᵀA⁻¹h
    pub explained: f64,
    /// The least share of its diagonal entry that a squared pivot kept.
    pub share: f64,
}

impl Arrow {
    /// None if the matrix has another shape. Later addends must have the same entries and columns.
    pub fn analyse(n: usize, addends: &[Addend]) -> Option<Self> {
        let layout = Layout::new(n, addends)?;
        let (count, width) = (layout.hubs.len(), layout.width);
        Some(Self {
            tiles: vec![0.0; n.next_multiple_of(width) * (count + 1)],
            corner: Cholesky::new(count),
            log_det: 0.0,
            spare: (vec![0.0; width * (count + 2)], Cholesky::new(count)),
            square: vec![0.0; (count + 1).pow(2)],
            layout: layout.into(),
        })
    }

    /// Gives the column whose squared pivot kept the smallest share of its diagonal entry, and that share.
    pub fn factor(&mut self, addends: &[Addend]) -> Result<(usize, f64), NotPositive> {
        let Self { layout, tiles, corner, square, .. } = self;
        let (before, mut log_det) = (layout.load_square(addends, square), 0.0);
        for (place, tile) in tiles.chunks_exact_mut(layout.width * (layout.hubs.len() + 1)).enumerate() {
            log_det += eliminate(layout, addends, place, tile, square)?;
        }
        let weakest = factor_corner(&layout.hubs, before, square, corner)?;
        self.log_det = log_det + corner.log_det();
        Ok(weakest)
    }

    /// What a Gaussian integral needs, without the cost of storing a factor.
    pub fn integrate(&mut self, addends: &[Addend]) -> Result<Integral, NotPositive> {
        let Self { layout, spare: (tile, corner), square, .. } = self;
        let (count, before, mut log_det) = (layout.hubs.len(), layout.load_square(addends, square), 0.0);
        for place in 0..layout.n.div_ceil(layout.width) {
            log_det += eliminate(layout, addends, place, tile, square)?;
        }
        let (_, share) = factor_corner(&layout.hubs, before, square, corner)?;
        let (shift, rest) = square[count * count..].split_at_mut(count);
        corner.solve_lower(shift);
        Ok(Integral { log_det: log_det + corner.log_det(), explained: dot(shift, shift) - rest[0], share })
    }

    /// ln det A.
    pub fn log_det(&self) -> f64 {
        self.log_det
    }

    /// x ← L⁻¹x
    pub fn solve_lower(&self, x: &mut [f64]) {
        let (hubs, mut own) = (&self.layout.hubs, self.at_hubs(x));
        self.each_tile(x, |x, roots, columns| {
            scale(roots, x);
            columns.zip(&mut own).for_each(|(column, own)| *own -= dot(&column[..x.len()], x));
        });
        self.corner.solve_lower(&mut own[..hubs.len()]);
        hubs.iter().zip(own).for_each(|(&hub, own)| x[hub] = own);
    }

    /// x ← L⁻ᵀx
    pub fn solve_upper(&self, x: &mut [f64]) {
        let (hubs, mut own) = (&self.layout.hubs, self.at_hubs(x));
        self.corner.solve_upper(&mut own[..hubs.len()]);
        self.each_tile(x, |x, roots, columns| {
            columns.zip(own).for_each(|(column, own)| axpy(-own, &column[..x.len()], x));
            scale(roots, x);
        });
        hubs.iter().zip(own).for_each(|(&hub, own)| x[hub] = own);
    }

    fn at_hubs(&self, x: &[f64]) -> [f64; MOST_HUBS] {
        std::array::from_fn(|place| self.layout.hubs.get(place).map_or(0.0, |&hub| x[hub]))
    }

    fn each_tile(&self, x: &mut [f64], mut visit: impl FnMut(&mut [f64], &[f64], std::slice::Chunks<f64>)) {
        let Layout { hubs, width, .. } = &*self.layout;
        for (x, tile) in x.chunks_mut(*width).zip(self.tiles.chunks(width * (hubs.len() + 1))) {
            visit(x, &tile[..*width], tile[*width..].chunks(*width));
        }
    }
}

/// Sums a tile, with the shift if there is room, and takes it out of the square. Gives its part of ln det A.
fn eliminate(
    layout: &Layout,
    addends: &[Addend],
    place: usize,
    tile: &mut [f64],
    square: &mut [f64],
) -> Result<f64, NotPositive> {
    layout.load_tile(addends, place, tile);
    let (pivots, columns) = tile.split_at_mut(layout.width);
    let log_det = log_pivots(pivots).map_err(|within| NotPositive { pivot: place * layout.width + within })?;
    dispatch!(simd => subtract_products(simd, layout, pivots, columns, square));
    Ok(log_det)
}

/// Turns the pivots into their inverse roots, scales the columns by those, and takes each pair's product from the square.
#[inline(always)]
fn subtract_products<S: Isa>(simd: S, layout: &Layout, pivots: &mut [f64], columns: &mut [f64], square: &mut [f64]) {
    let (roots, columns) = (simd.as_packs(pivots), simd.as_packs(columns));
    let width = roots.len();
    for root in roots.iter_mut() {
        *root = simd.inverse_sqrt(*root);
    }
    for column in columns.chunks_exact_mut(width) {
        for (value, &root) in column.iter_mut().zip(&*roots) {
            *value = *value * root;
        }
    }
    for (a, first) in columns.chunks_exact(width).enumerate() {
        for (b, second) in columns.chunks_exact(width).enumerate().skip(a) {
            let ([first, second], mut totals) =
                ([first.as_chunks::<2>(), second.as_chunks::<2>()], [simd.splat(0.0); 2]);
            for (x, y) in first.0.iter().zip(second.0) {
                totals = [x[0].mul_add(y[0], totals[0]), x[1].mul_add(y[1], totals[1])];
            }
            if let ([x], [y]) = (first.1, second.1) {
                totals[0] = x.mul_add(*y, totals[0]);
            }
            square[layout.in_square(a, b)] -= (totals[0] + totals[1]).sum();
        }
    }
}

/// The log of their product, or the place of one that is not positive and finite. Their number is a multiple of 8.
fn log_pivots(pivots: &[f64]) -> Result<f64, usize> {
    let mut products = [1.0; layout::WIDEST / 8];
    let products = &mut products[..pivots.len() / 8];
    // Products of eight need no wait for one another, and are taken apart only if one could leave the range.
    let is_tame = vectorize(
        #[inline(always)]
        || {
            for factors in pivots.chunks(products.len()) {
                products.iter_mut().zip(factors).for_each(|(product, factor)| *product *= factor);
            }
            pivots.iter().fold(true, |all, &x| all & (x > 1e-30) & (x < 1e30))
        },
    );
    if is_tame {
        return Ok(log_product(products.iter().copied()));
    }
    match pivots.iter().position(|&pivot| !(pivot > 0.0 && pivot.is_finite())) {
        Some(place) => Err(place),
        None => Ok(log_product(pivots.iter().copied())),
    }
}

/// `before` is the diagonal that the hubs had before the other columns were eliminated.
fn factor_corner(
    hubs: &[usize],
    before: [f64; MOST_HUBS],
    square: &[f64],
    corner: &mut Cholesky,
) -> Result<(usize, f64), NotPositive> {
    corner.factor(&square[..hubs.len().pow(2)]).map_err(|failure| NotPositive { pivot: hubs[failure.pivot] })?;
    let shares = hubs.iter().enumerate().map(|(a, &hub)| (hub, corner.lower()[(a, a)].powi(2) / before[a]));
    Ok(shares.fold((0, 1.0), |weakest, next| if next.1 < weakest.1 { next } else { weakest }))
}

fn scale(factors: &[f64], x: &mut [f64]) {
    vectorize(
        #[inline(always)]
        || x.iter_mut().zip(factors).for_each(|(x, factor)| *x *= factor),
    );
}
