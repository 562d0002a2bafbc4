//! A sum of squares that will gain no more rows, laid out to be read at many points.

use crate::numeric::compressed::Compressed;
use crate::numeric::simd::vectorize;

/// The matrix of `xᵀAx − 2 shiftᵀx + constant`. The rest depends on the origin.
pub struct Polynomial {
    diagonal: Vec<f64>,
    /// One triangle.
    crossing: Compressed,
}

impl Polynomial {
    /// The entries are of one triangle of A.
    pub fn new(order: usize, entries: impl Iterator<Item = (u32, u32, f64)> + Clone) -> Self {
        let mut diagonal = vec![0.0; order];
        entries.clone().filter(|(i, j, _)| i == j).for_each(|(i, _, value)| diagonal[i as usize] += value);
        // A fixed column comes second in its entries, which then make one long row.
        let crossing = entries.filter(|(i, j, _)| i != j).map(|(i, j, value)| (j, i, value));
        Self { diagonal, crossing: Compressed::new(order, crossing) }
    }

    /// Its value, and the size of the terms that cancelled to give it.
    pub fn at(&self, x: &[f64], (shift, constant): (&[f64], f64)) -> (f64, f64) {
        let (squares, linear) = vectorize(
            #[inline(always)]
            || self.alone(x, shift),
        );
        let (mut crossed, mut size) = (0.0, 0.0);
        self.crossing.times(x, |row, part| (crossed, size) = (crossed + x[row] * part, size + (x[row] * part).abs()));
        (squares + 2.0 * (crossed - linear) + constant, squares + 2.0 * size + constant)
    }

    /// The terms in one unknown, of the second degree and of the first, each in eight running totals.
    #[inline(always)]
    fn alone(&self, x: &[f64], shift: &[f64]) -> (f64, f64) {
        let (mut squares, mut linear) = ([0.0; 8], [0.0; 8]);
        let mut add = |x: &[f64], diagonal: &[f64], shift: &[f64]| {
            for (lane, ((x, diagonal), shift)) in x.iter().zip(diagonal).zip(shift).enumerate() {
                (squares[lane], linear[lane]) = (squares[lane] + diagonal * x * x, linear[lane] + shift * x);
            }
        };
        let [x, diagonal, shift] = [x, &self.diagonal, shift].map(<[f64]>::as_chunks::<8>);
        x.0.iter().zip(diagonal.0).zip(shift.0).for_each(|((x, diagonal), shift)| add(x, diagonal, shift));
        add(x.1, diagonal.1, shift.1);
        (squares.iter().sum(), linear.iter().sum())
    }
}
