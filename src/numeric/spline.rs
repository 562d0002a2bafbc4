//! B-splines on even, clamped knots.

use super::simd::vectorize;

/// The highest degree whose working values fit on the stack.
const STACK_DEGREE: usize = 15;

/// The points that are tested together.
const GROUP: usize = 64;

/// Spline `index`, from 0, of the `count` that span [lo, hi]. Both ends are included, and it is constant beyond them.
///
/// NaN if there are no such splines: `count <= degree`, or `hi <= lo`.
pub fn bspline(index: usize, count: usize, x: f64, lo: f64, hi: f64, degree: usize) -> f64 {
    let share = (x - lo) / (hi - lo);
    if count <= degree || hi <= lo || share.is_nan() {
        return f64::NAN;
    }
    // In these units the knots are the integers from 0 to `n_spans`.
    let n_spans = count - degree;
    let x = share.clamp(0.0, 1.0) * n_spans as f64;
    let span = (x as usize).min(n_spans - 1);
    if index < span || index > span + degree {
        return 0.0;
    }
    let knot = |i: usize| i.saturating_sub(degree).min(n_spans) as f64;

    // De Boor's algorithm, on coefficients that pick out one spline.
    let (mut stack, mut heap) = ([0.0; STACK_DEGREE + 1], Vec::new());
    let values: &mut [f64] = if degree <= STACK_DEGREE {
        &mut stack
    } else {
        heap.resize(degree + 1, 0.0);
        &mut heap
    };
    values[index - span] = 1.0;
    for level in 1..=degree {
        for j in (level..=degree).rev() {
            let (left, right) = (knot(span + j), knot(span + j + degree + 1 - level));
            let weight = (x - left) / (right - left);
            values[j] = (1.0 - weight) * values[j - 1] + weight * values[j];
        }
    }
    values[degree]
}

/// One spline at many points. Most of them lie outside its few spans, which a group of them can show at once.
pub fn bsplines(index: usize, count: usize, x: &[f64], (lo, hi): (f64, f64), degree: usize, out: &mut [f64]) {
    let (n_spans, are_splines) = (count.saturating_sub(degree) as f64, count > degree && hi > lo);
    // The margin allows for rounding, and a spline that reaches an end carries on beyond it.
    let (first, last) = (index as f64 - degree as f64 - 1e-6, index as f64 + 1.0 + 1e-6);
    let scale = Some(n_spans / (hi - lo)).filter(|scale| are_splines && scale.is_normal()).unwrap_or(f64::NAN);
    let is_outside =
        |x: &f64| ((first > 0.0) & ((x - lo) * scale < first)) | ((last < n_spans) & ((x - lo) * scale > last));
    vectorize(
        #[inline(always)]
        || {
            out.fill(0.0);
            for (x, out) in x.chunks(GROUP).zip(out.chunks_mut(GROUP)) {
                if !x.iter().fold(true, |all, x| all & is_outside(x)) {
                    let inside = x.iter().zip(out).filter(|(x, _)| !is_outside(x));
                    inside.for_each(|(&x, out)| *out = bspline(index, count, x, lo, hi, degree));
                }
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_points_give_what_each_does_alone() {
        let x = Vec::from_iter((-200..300).map(|at| f64::from(at) / 64.0).chain([f64::NAN, f64::INFINITY]));
        for (count, degree, hi) in [(13, 3, 3.0), (10, 0, 3.0), (4, 3, 3.0), (21, 1, 3.0), (3, 3, 3.0), (13, 3, -2.0)] {
            for index in 0..count {
                let mut out = vec![7.0; x.len()];
                bsplines(index, count, &x, (-2.0, hi), degree, &mut out);
                let alone = x.iter().map(|&x| bspline(index, count, x, -2.0, hi, degree).to_bits());
                assert!(alone.eq(out.iter().map(|value| value.to_bits())), "{count} {degree} {index}");
            }
        }
    }

    fn basis(count: usize, x: f64, degree: usize) -> Vec<f64> {
        (0..count).map(|index| bspline(index, count, x, -2.0, 3.0, degree)).collect()
    }

    #[test]
    fn values_match_scipy() {
        let rows: &[(usize, f64, &[f64])] = &[
            (3, -1.7, &[0.438976, 0.484992, 0.073728, 0.002304, 0.0, 0.0, 0.0]),
            (3, 0.6, &[0.0, 0.0, 0.12978133333, 0.66052266667, 0.209568, 0.000128, 0.0]),
            (3, 2.9, &[0.0, 0.0, 0.0, 8.533333e-05, 0.00913066667, 0.212096, 0.778688]),
            (3, 1.0, &[0.064, 0.288, 0.432, 0.216]),
            (2, 0.0, &[0.0, 0.32, 0.66, 0.02, 0.0]),
            (1, 0.3, &[0.0, 0.62, 0.38, 0.0]),
            (0, 0.0, &[0.0, 0.0, 1.0, 0.0, 0.0]),
            (
                17,
                0.4,
                &[
                    0.0,
                    2.97226e-05,
                    0.00043669363,
                    0.00300761083,
                    0.01288917896,
                    0.03846968036,
                    0.08479158201,
                    0.14276767159,
                    0.18731827868,
                    0.19355012548,
                    0.15802070913,
                    0.10160083027,
                    0.05090412994,
                    0.01948277478,
                    0.00550665885,
                    0.00108396101,
                    0.00013276881,
                    7.62309e-06,
                    0.0,
                ],
            ),
        ];
        for &(degree, x, expected) in rows {
            let found = basis(expected.len(), x, degree);
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-10), "degree {degree}: {found:?}");
        }
    }

    #[test]
    fn the_ends_are_included_and_extended() {
        for beyond in [0.0, 0.5, f64::INFINITY] {
            assert_eq!(basis(5, -2.0 - beyond, 3), [1.0, 0.0, 0.0, 0.0, 0.0]);
            assert_eq!(basis(5, 3.0 + beyond, 3), [0.0, 0.0, 0.0, 0.0, 1.0]);
        }
    }

    #[test]
    fn impossible_splines_are_nan() {
        assert!(bspline(0, 3, 0.5, 0.0, 1.0, 3).is_nan());
        assert!(bspline(0, 5, 0.5, 1.0, 1.0, 3).is_nan());
        assert!(bspline(0, 5, f64::NAN, 0.0, 1.0, 3).is_nan());
    }
}
