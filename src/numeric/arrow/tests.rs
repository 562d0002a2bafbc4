use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use super::*;
use crate::numeric::random::stream;
use crate::numeric::simd::testing::on_every_level;

fn plain<'a>(entries: &'a [(u32, u32)], values: &'a [f64]) -> [Addend<'a>; 1] {
    [Addend { scale: 1.0, entries, values, shift: &[], columns: None }]
}

#[test]
fn solves_and_integrates_as_a_dense_factor_does() {
    let mut rng = stream(1, &[]);
    let shapes = [(40, vec![], 1.0), (33, vec![32], 1.0), (70, vec![0, 9, 41], 1.0), (50, vec![3], 1e60)];
    for (n, hubs, size) in shapes.into_iter().chain([(1030, vec![344, 1029], 1.0)]) {
        let mut entries = Vec::from_iter((0..n).chain(0..5).map(|i| (i, i)));
        let mut values = Vec::from_iter(entries.iter().map(|_| rng.random_range(20.0..40.0)));
        for (&hub, other) in hubs.iter().flat_map(|hub| (0..n).map(move |other| (hub, other))) {
            entries.push(if rng.random() { (hub, other) } else { (other, hub) });
            values.push(rng.random_range(-1.0..1.0));
        }
        let (n, mut dense) = (n as usize, DMatrix::<f64>::zeros(n as usize, n as usize));
        for (place, (&(i, j), value)) in entries.iter().zip(&values).enumerate() {
            dense[(i.max(j) as usize, i.min(j) as usize)] += size * value * if place < 7 { 2.0 } else { 1.0 };
        }
        let (few, columns) = ([0.5, -1.0, 2.0], [3, 4, 32]);
        let all = DVector::from_fn(n, |_, _| rng.random_range(-1.0..1.0));
        let mut shift = &all * size;
        columns.iter().zip(few).for_each(|(&column, value)| shift[column as usize] += 2.0 * size * value);
        let addends = [
            Addend {
                scale: 2.0 * size,
                entries: &entries[..7],
                values: &values[..7],
                shift: &few,
                columns: Some(&columns),
            },
            Addend { scale: size, entries: &entries[7..], values: &values[7..], shift: all.as_slice(), columns: None },
        ];
        let twin = dense.cholesky().unwrap();
        let wanted = twin.solve(&shift);
        on_every_level(1, || {
            let mut arrow = Arrow::analyse(n, &addends).unwrap();
            let (_, share) = arrow.factor(&addends).unwrap();
            let integral = arrow.integrate(&addends).unwrap();
            assert!((arrow.log_det() - twin.ln_determinant()).abs() < 1e-9);
            assert!((integral.log_det - twin.ln_determinant()).abs() < 1e-9);
            assert!((integral.explained / wanted.dot(&shift) - 1.0).abs() < 1e-12);
            assert_eq!(integral.share, share);
            let mut x = shift.clone();
            arrow.solve_lower(x.as_mut_slice());
            assert!((x.norm_squared() / wanted.dot(&shift) - 1.0).abs() < 1e-12);
            arrow.solve_upper(x.as_mut_slice());
            assert!((x - &wanted).norm() < 1e-12 * wanted.norm());
        });
    }
}

#[test]
fn refuses_a_band_and_names_an_empty_column() {
    assert!(Arrow::analyse(30, &plain(&Vec::from_iter((1..30).map(|i| (i, i - 1))), &[])).is_none());
    let entries = Vec::from_iter((0..700).filter(|&i| i != 612).map(|i| (i, i)));
    let addends = plain(&entries, &[1.0; 699]);
    assert_eq!(Arrow::analyse(700, &addends).unwrap().factor(&addends), Err(NotPositive { pivot: 612 }));
}
