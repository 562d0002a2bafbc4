//! Products of blocks of column-major matrices, from which the factorisations are built.
#![allow(unsafe_code)]

/// A matrix whose element (i, j) is `data[i * down + j * across]`.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    data: &'a [f64],
    pub rows: usize,
    pub columns: usize,
    down: usize,
    across: usize,
}

impl<'a> Block<'a> {
    /// The block whose column j is `data[j * stride..][..rows]`.
    #[inline(always)]
    pub fn new(data: &'a [f64], stride: usize, rows: usize, columns: usize) -> Self {
        Self { data, rows, columns, down: 1, across: stride }
    }

    #[inline(always)]
    pub fn transpose(self) -> Self {
        Self { data: self.data, rows: self.columns, columns: self.rows, down: self.across, across: self.down }
    }

    /// The non-empty part whose first element is (i, j).
    #[inline(always)]
    pub fn part(self, (i, j): (usize, usize), rows: usize, columns: usize) -> Self {
        Self { data: &self.data[i * self.down + j * self.across..], rows, columns, ..self }
    }

    #[inline(always)]
    pub fn at(self, i: usize, j: usize) -> f64 {
        self.data[i * self.down + j * self.across]
    }

    /// Column j from row i down, of a block that is not transposed.
    #[inline(always)]
    pub fn below(self, i: usize, j: usize) -> &'a [f64] {
        debug_assert_eq!(self.down, 1);
        &self.data[j * self.across..][i..self.rows]
    }

    fn fits(self) -> bool {
        (self.rows - 1) * self.down + (self.columns - 1) * self.across < self.data.len()
    }
}

/// C ← C + scale · A B, where column j of C starts at `c[j * stride]`.
///
/// This calls the kernel behind nalgebra's `gemm`, whose wrapper takes a scalar path for thin blocks.
pub fn add_product(c: &mut [f64], stride: usize, scale: f64, a: Block, b: Block) {
    if a.rows == 0 || a.columns == 0 || b.columns == 0 {
        return;
    }
    assert!(a.columns == b.rows && a.rows <= stride);
    assert!(a.fits() && b.fits() && Block::new(c, stride, a.rows, b.columns).fits());
    // SAFETY: the assertions keep all three blocks inside their slices and the columns of C apart,
    // and the exclusive borrow keeps C apart from A and B.
    unsafe {
        matrixmultiply::dgemm(
            a.rows,
            a.columns,
            b.columns,
            scale,
            a.data.as_ptr(),
            a.down as isize,
            a.across as isize,
            b.data.as_ptr(),
            b.down as isize,
            b.across as isize,
            1.0,
            c.as_mut_ptr(),
            1,
            stride as isize,
        );
    }
}

/// y ← y + Σ weight(k) · `columns[k * stride..]` over `k < count`, keeping strips of y in registers.
#[inline(always)]
pub fn add_columns(y: &mut [f64], columns: &[f64], stride: usize, count: usize, weight: impl Fn(usize) -> f64) {
    let done = add_strips::<32>(y, 0, columns, stride, count, &weight);
    let done = add_strips::<8>(y, done, columns, stride, count, &weight);
    let done = add_strips::<4>(y, done, columns, stride, count, &weight);
    let done = add_strips::<2>(y, done, columns, stride, count, &weight);
    add_strips::<1>(y, done, columns, stride, count, &weight);
}

/// Covers as many whole strips as follow `row`, and returns the first row left over.
#[inline(always)]
fn add_strips<const WIDTH: usize>(
    y: &mut [f64],
    mut row: usize,
    columns: &[f64],
    stride: usize,
    count: usize,
    weight: &impl Fn(usize) -> f64,
) -> usize {
    while let Some(strip) = y[row..].first_chunk_mut::<WIDTH>() {
        let mut sums = *strip;
        for k in 0..count {
            let (column, weight) = (&columns[k * stride + row..][..WIDTH], weight(k));
            for i in 0..WIDTH {
                sums[i] += weight * column[i];
            }
        }
        *strip = sums;
        row += WIDTH;
    }
    row
}
