//! The sparse factor against nalgebra's dense one, and its fill against elimination by hand.

use nalgebra::{DMatrix, DVector};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{NotPositive, SparseCholesky, SparseQr, TooMuchFill};

type Entries = Vec<(u32, u32)>;

/// A band, an arrow, blocks, a grid, crossed groups or scatter: relabelled, with repeats, in either orientation.
fn shape(kind: u32, n: u32, width: u32, rng: &mut Xoshiro256PlusPlus) -> Entries {
    let mut labels: Vec<u32> = (0..n).collect();
    labels.shuffle(rng);
    let mut entries = Vec::new();
    for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let linked = match kind {
            0 => i - j <= width,
            1 => j < width,
            2 => i / width == j / width,
            3 => i - j == 1 || i - j == width,
            4 => j < n / 3 && i >= n / 3 && rng.random_range(0..n) < width,
            _ => rng.random_range(0..4 * n) < width,
        };
        if linked || i == j {
            entries.extend((0..rng.random_range(1..3)).map(|_| (labels[i as usize], labels[j as usize])));
        }
    }
    entries.shuffle(rng);
    entries
}

/// Diagonally dominant values for the entries, and the matrix they add up to.
fn fill_in(n: usize, entries: &Entries, rng: &mut Xoshiro256PlusPlus) -> (Vec<f64>, DMatrix<f64>) {
    let degree = |k| entries.iter().filter(|&&(i, j)| i == k || j == k).count() as f64;
    let values: Vec<f64> =
        entries.iter().map(|&(i, j)| if i == j { degree(i) } else { rng.random_range(-1.0..1.0) }).collect();
    let mut a = DMatrix::zeros(n, n);
    for (&(i, j), value) in entries.iter().zip(&values) {
        a[(i as usize, j as usize)] += value;
        a[(j as usize, i as usize)] = a[(i as usize, j as usize)];
    }
    (values, a)
}

/// The entries of the factor, found by joining the later neighbours of each column in turn.
fn eliminate(mut linked: DMatrix<bool>) -> Vec<(usize, usize)> {
    let (n, mut entries) = (linked.nrows(), Vec::new());
    for j in 0..n {
        let rows: Vec<usize> = (j..n).filter(|&i| linked[(i, j)]).collect();
        rows.iter().for_each(|&i| rows.iter().for_each(|&k| linked[(i, k)] = true));
        entries.extend(rows.iter().map(|&i| (i, j)));
    }
    entries
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 120, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn agrees_with_a_dense_factor(kind in 0..6_u32, n in 1..130_usize, width in 1..20_u32, tight: bool, seed: u64) {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let entries = shape(kind, n as u32, width, rng);
        let fill = SparseCholesky::analyse(n, &entries, 0).err().unwrap().entries;
        prop_assert_eq!(SparseCholesky::analyse(n, &entries, fill - 1).err(), Some(TooMuchFill { entries: fill }));
        let mut factor = SparseCholesky::analyse(n, &entries, if tight { fill } else { usize::MAX }).unwrap();

        // Neither a failure nor a solve may leave anything behind for the next factorisation.
        let (values, a) = fill_in(n, &entries, rng);
        let broken = rng.random_range(0..n as u32);
        let spoil = |(&entry, &value)| if entry == (broken, broken) { -1.0 } else { value };
        let spoiled: Vec<f64> = entries.iter().zip(&values).map(spoil).collect();
        prop_assert_eq!(factor.factor(&spoiled), Err(NotPositive { pivot: broken as usize }));
        factor.solve(&mut vec![1.0; n]);
        factor.factor(&values).unwrap();

        let order: Vec<usize> = factor.pattern.order.iter().map(|&j| j as usize).collect();
        let permuted = a.select_rows(&order).select_columns(&order);
        let reference = permuted.clone().cholesky().unwrap();
        let (l, inverse) = (reference.l(), a.cholesky().unwrap().inverse());
        prop_assert!((factor.log_det() - reference.ln_determinant()).abs() < 1e-10);
        let shares = l.diagonal().zip_map(&permuted.diagonal(), |pivot, entry| pivot * pivot / entry);
        let (column, share) = factor.weakest_pivot();
        prop_assert!((share - shares.min()).abs() < 1e-12);
        prop_assert!((share - shares[factor.pattern.position[column] as usize]).abs() < 1e-12);

        let [shift, noise] = [(); 2].map(|()| DVector::from_fn(n, |_, _| rng.random_range(-1.0..1.0)));
        let (mut mean, mut draw) = (shift.clone(), shift.clone());
        factor.solve(mean.as_mut_slice());
        factor.sample(draw.as_mut_slice(), noise.as_slice());
        prop_assert!((&mean - &inverse * shift).norm() < 1e-12);
        prop_assert!((l.tr_mul(&(draw - mean).select_rows(&order)) - noise).norm() < 1e-12);

        let few = [(0, 2.0), (n as u32 / 2, -1.0), (0, 1.0)];
        let pairs = few.iter().flat_map(|a| few.iter().map(move |b| (a, b)));
        let form: f64 = pairs.map(|(a, b)| a.1 * b.1 * inverse[(a.0 as usize, b.0 as usize)]).sum();
        prop_assert!((factor.inverse_form_of(&few) - form).abs() < 1e-12);

        let (selected, filled) = (factor.selected_inverse(), eliminate(permuted.map(|x| x != 0.0)));
        prop_assert_eq!(filled.len(), fill);
        prop_assert!(filled.iter().all(|&(i, j)| selected.get(order[i], order[j]).is_some()));
        for (i, j) in (0..n).flat_map(|i| (0..n).map(move |j| (i, j))) {
            prop_assert!(selected.get(i, j).is_none_or(|value| (value - inverse[(i, j)]).abs() < 1e-13));
        }
    }

    #[test]
    fn rotations_solve_the_normal_equations(kind in 0..6_u32, n in 1..90_usize, width in 1..20_u32, seed: u64) {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let entries = shape(kind, n as u32, width, rng);
        let blank = SparseQr::new(SparseCholesky::analyse(n, &entries, usize::MAX).unwrap());
        let (mut total, mut part) = (blank.clone(), blank);
        let (mut a, mut shift) = (DMatrix::zeros(n, n), DVector::zeros(n));
        for &(i, j) in &entries {
            let [x, y, weight, target] = [(); 4].map(|()| rng.random_range(0.5..2.0));
            let mut row = DVector::zeros(n);
            row[i as usize] += x;
            row[j as usize] += y;
            a += &row * row.transpose() * weight;
            shift += row * weight * target;
            let (qr, weight) = if rng.random_bool(0.5) { (&mut total, weight) } else { (&mut part, weight / 3.0) };
            qr.add(weight, [(i, x), (j, y)].into_iter(), target);
        }
        total.merge(3.0, &mut part);
        let (mut root, mean) = total.finish();
        let mut reference = SparseCholesky::analyse(n, &entries, usize::MAX).unwrap();
        let repeats = |&(i, j): &(u32, u32)| entries.iter().filter(|&&other| other == (i, j) || other == (j, i)).count();
        let values = entries.iter().map(|entry| a[(entry.0 as usize, entry.1 as usize)] / repeats(entry) as f64);
        reference.factor(&Vec::from_iter(values)).unwrap();
        prop_assert!((root.weakest_pivot().1 - reference.weakest_pivot().1).abs() < 1e-12);

        let (dense, mut solved) = (a.cholesky().unwrap(), shift.clone());
        root.solve(solved.as_mut_slice());
        prop_assert!((root.log_det() - dense.ln_determinant()).abs() < 1e-10);
        prop_assert!((DVector::from_vec(mean) - dense.solve(&shift)).norm() < 1e-11);
        prop_assert!((solved - dense.solve(&shift)).norm() < 1e-11);
    }
}

/// The second differences of a smooth curve are tiny, though no pivot but the last shows it.
#[test]
fn the_flattest_direction_of_a_stiff_chain_is_found() {
    let (n, stiffness) = (2000, 1e16);
    let entries = Vec::from_iter((0..n).flat_map(|i: u32| (i.saturating_sub(2)..=i).map(move |j| (i, j))));
    let mut qr = SparseQr::new(SparseCholesky::analyse(n as usize, &entries, usize::MAX).unwrap());
    (2..n).for_each(|i| qr.add(stiffness, [(i - 2, 1.0), (i - 1, -2.0), (i, 1.0)].into_iter(), 0.0));
    (0..n).for_each(|i| qr.add(1.0, [(i, 1.0)].into_iter(), 3.0 + f64::from(i)));
    let (mut root, mean) = qr.finish();
    assert!(mean.iter().zip(0..).all(|(x, i)| (x - 3.0 - f64::from(i)).abs() < 1e-5));
    let (share, _) = root.flattest();
    assert!((share * 6.0 * stiffness - 1.0).abs() < 0.2 && root.weakest_pivot().1 > 100.0 * share, "{share}");
}

/// Each of n effects is seen once with a common mean, and has a prior so weak that the normal equations round it away.
#[test]
fn rotations_keep_what_the_normal_equations_lose() {
    let (n, weak) = (50, 1e-18_f64);
    let entries = Vec::from_iter((0..n).flat_map(|i| [(i, i), (i, n)]).chain([(n, n)]));
    let mut qr = SparseQr::new(SparseCholesky::analyse(n as usize + 1, &entries, usize::MAX).unwrap());
    (0..n).for_each(|i| qr.add(1.0, [(i, 1.0), (n, 1.0)].into_iter(), f64::from(i)));
    (0..n).for_each(|i| qr.add(weak, [(i, 1.0)].into_iter(), 0.0));
    let (root, mean) = qr.finish();
    assert!((mean[n as usize] - 24.5).abs() < 1e-6 && (mean[0] + 24.5).abs() < 1e-6);
    assert!((root.log_det() - (f64::from(n) * weak).ln()).abs() < 1e-6);
}

#[test]
fn bands_arrows_and_blocks_do_not_fill_in() {
    for kind in 0..3 {
        let mut entries = shape(kind, 400, 3, &mut Xoshiro256PlusPlus::seed_from_u64(1));
        entries.sort_unstable();
        entries.dedup();
        assert!(SparseCholesky::analyse(400, &entries, entries.len()).is_ok());
    }
}

#[test]
fn only_the_smaller_of_two_crossed_groups_is_dense() {
    let entries = shape(4, 300, 40, &mut Xoshiro256PlusPlus::seed_from_u64(1));
    let tail = SparseCholesky::analyse(300, &entries, usize::MAX).unwrap().pattern.tail;
    assert!((90..130).contains(&tail), "{tail}");
}

#[test]
fn a_column_without_entries_is_not_positive() {
    let mut factor = SparseCholesky::analyse(3, &[(0, 0), (2, 2)], 9).unwrap();
    assert_eq!(factor.factor(&[1.0, 1.0]), Err(NotPositive { pivot: 1 }));
}

#[test]
fn an_empty_matrix_has_a_factor() {
    let mut factor = SparseCholesky::analyse(0, &[], 0).unwrap();
    factor.factor(&[]).unwrap();
    factor.sample(&mut [], &[]);
    assert_eq!(factor.log_det(), 0.0);
}
