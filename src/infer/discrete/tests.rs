//! Forward-backward and the junction tree against enumeration, on random small factor graphs.

use std::sync::Arc;

use rand::RngExt;

use super::bands::{Band, Bands};
use super::chains::{Emissions, seam};
use super::filter::filter;
use super::graph::FactorGraph;
use super::propagation::Propagation;
use super::sites::Sites;
use super::summation::{Scheme, Summation};
use super::weights::normalise;
use crate::infer::gaussian::NO_COLUMN;
use crate::numeric::random::{Rng, stream};

/// Some tables are shared, some cells are impossible, and with `sharpness` others underflow.
fn random_graph(rng: &mut Rng, sharpness: f64) -> (FactorGraph, Vec<f64>) {
    let count = rng.random_range(1..=7);
    let mut graph = FactorGraph {
        sizes: (0..count).map(|_| [1, 2, 2, 3, 3, 5][rng.random_range(0..6)]).collect(),
        ..FactorGraph::default()
    };
    let cell =
        |rng: &mut Rng| if rng.random_bool(0.05) { f64::NEG_INFINITY } else { sharpness * rng.random_range(-1.0..1.0) };
    let logs: Vec<f64> = (0..400).map(|_| cell(rng)).collect();
    let is_chain = rng.random_bool(0.4);
    for first in (0..count - 1).filter(|_| is_chain) {
        let ends = if rng.random() { [first, first + 1] } else { [first + 1, first] };
        if rng.random_bool(0.8) {
            graph.push(
                [0, 130][rng.random_range(0..2)],
                &mut vec![(ends[0], 1), (ends[1], graph.sizes[ends[0] as usize])],
            );
        }
    }
    for _ in 0..rng.random_range(0..=2 * count) {
        let (mut terms, mut stride) = (Vec::new(), if is_chain { rng.random_range(1..3) } else { 1 });
        for _ in 0..[0, 1, 1, 2, 2, 2, 2, 3][rng.random_range(0..if is_chain { 3 } else { 8 })] {
            let variable = rng.random_range(0..count);
            terms.push((variable, stride));
            stride *= graph.sizes[variable as usize];
        }
        graph.push([0, 130, 260][rng.random_range(0..3)], &mut terms);
    }
    (graph, logs)
}

fn settings(graph: &FactorGraph) -> Vec<Vec<u32>> {
    let extend = |all: Vec<Vec<u32>>, &size: &u32| {
        all.iter().flat_map(|states| (0..size).map(|state| [&states[..], &[state]].concat())).collect()
    };
    graph.sizes.iter().fold(vec![Vec::new()], extend)
}

/// The log of the total, and the probability of each setting, under the factors that are kept.
fn enumerate(graph: &FactorGraph, logs: &[f64], is_kept: impl Fn(usize) -> bool) -> (f64, Vec<f64>) {
    let weigh = |states: &Vec<u32>| {
        (0..graph.len()).filter(|&factor| is_kept(factor)).map(|factor| logs[graph.cell(factor, states)]).sum()
    };
    let mut weights: Vec<f64> = settings(graph).iter().map(weigh).collect();
    (normalise(&mut weights), weights)
}

fn marginal(graph: &FactorGraph, probs: &[f64], variable: usize) -> Vec<f64> {
    let mut found = vec![0.0; graph.sizes[variable] as usize];
    settings(graph).iter().zip(probs).for_each(|(states, p)| found[states[variable] as usize] += p);
    found
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance),
        "{found:?} is not {expected:?}"
    );
}

/// Factors with the same strides share a band, so the bands are in no order.
fn scheme(graph: &FactorGraph, is_late: Option<&dyn Fn(u32) -> bool>) -> Arc<Scheme> {
    let mut bands = std::collections::BTreeMap::new();
    for factor in (0..graph.len()).rev() {
        let band = bands.entry(&graph.strides[factor]).or_insert_with(|| Band::new(graph.strides[factor].to_vec()));
        band.push(graph.offsets[factor] as u32, graph.scopes[factor].to_vec());
    }
    let scheme =
        Scheme::new(Bands { sizes: graph.sizes.clone().into(), bands: bands.into_values().map(Arc::new).collect() });
    is_late.map_or(scheme.clone(), |is_late| scheme.maximised(is_late))
}

fn junction(graph: &FactorGraph, is_late: Option<&dyn Fn(u32) -> bool>) -> Summation {
    Summation::new(&scheme(graph, is_late)).unwrap()
}

#[test]
fn sums_marginals_counts_and_maxima_match_enumeration() {
    let (mut rng, mut possible) = (stream(1, &[]), 0);
    for case in 0..1500 {
        let (graph, logs) = random_graph(&mut rng, [2.0, 2000.0][case % 2]);
        let ((total, probs), mut tree) = (enumerate(&graph, &logs, |_| true), junction(&graph, None));
        let found = tree.collect(&logs);
        if total == f64::NEG_INFINITY {
            assert_eq!(found, total);
            continue;
        }
        possible += 1;
        assert_near(&[found], &[total], 1e-9);
        let (mut counts, mut expected) = (vec![0.0; logs.len()], vec![0.0; logs.len()]);
        tree.distribute(&logs, Some(&mut counts), -2.0);
        for (states, p) in settings(&graph).iter().zip(&probs) {
            (0..graph.len()).for_each(|factor| expected[graph.cell(factor, states)] -= 2.0 * p);
        }
        assert_near(&counts, &expected, 1e-9);
        (0..graph.sizes.len())
            .for_each(|variable| assert_near(tree.marginal(variable), &marginal(&graph, &probs, variable), 1e-9));

        let late: u32 = rng.random();
        let is_late = |variable: u32| late >> variable & 1 == 1;
        let (mut tree, mut best, all) =
            (junction(&graph, Some(&is_late)), vec![0; graph.sizes.len()], settings(&graph));
        let peak = tree.collect(&logs);
        tree.choose(&logs, None, &mut best);
        let mut masses = rustc_hash::FxHashMap::<Vec<u32>, f64>::default();
        let key =
            |states: &[u32]| Vec::from_iter(states.iter().zip(0..).filter(|pair| is_late(pair.1)).map(|pair| *pair.0));
        all.iter().zip(&probs).for_each(|(states, p)| *masses.entry(key(states)).or_default() += p);
        let greatest = masses.values().copied().fold(0.0, f64::max);
        assert_near(&[masses[&key(&best)], peak], &[greatest, total + greatest.ln()], 1e-9);
    }
    assert!(possible > 1000);
}

/// Up to 12 variables and many factors, so that a clique has several runs of cells.
fn wide_graph(rng: &mut Rng) -> (FactorGraph, Vec<f64>) {
    let (mut graph, logs) = random_graph(rng, 2.0);
    while graph.sizes.len() < 12 && graph.sizes.iter().product::<u32>() < 4000 {
        graph.sizes.push(rng.random_range(2..4));
    }
    for _ in 0..rng.random_range(10..30) {
        let (mut terms, mut stride) = (Vec::new(), 1);
        for variable in (0..rng.random_range(2..4)).map(|_| rng.random_range(0..graph.sizes.len())) {
            terms.push((variable as u32, stride));
            stride *= graph.sizes[variable];
        }
        graph.push(rng.random_range(0..260), &mut terms);
    }
    (graph, logs)
}

#[test]
fn plain_products_match_enumeration_or_give_up() {
    let (mut rng, mut answered) = (stream(5, &[]), [0; 3]);
    for case in 0..450 {
        let (graph, logs) = match case % 3 {
            0 => wide_graph(&mut rng),
            kind => random_graph(&mut rng, [2.0, 400.0][kind - 1]),
        };
        let mut propagation = Propagation::new(scheme(&graph, None).tree().unwrap().clone());
        let Some(found) = propagation.collect(&logs).filter(|found| found.is_finite()) else { continue };
        answered[case % 3] += 1;
        let (total, probs) = enumerate(&graph, &logs, |_| true);
        assert_near(&[found], &[total], 1e-9);
        propagation.distribute(&logs);
        for variable in 0..graph.sizes.len() {
            assert_near(propagation.marginal(variable), &marginal(&graph, &probs, variable), 1e-9);
        }
    }
    assert!(answered[0] > 80 && answered[1] > 100 && answered[2] < answered[1], "{answered:?}");
}

#[test]
fn joint_draws_and_single_site_draws_have_the_marginals() {
    const DRAWS: usize = 20_000;
    let mut rng = stream(2, &[]);
    for _ in 0..12 {
        let (graph, mut logs) = random_graph(&mut rng, 1.0);
        logs.iter_mut().for_each(|log| *log = log.max(-1.0));
        let (probs, mut tree, mut sites) =
            (enumerate(&graph, &logs, |_| true).1, junction(&graph, None), Sites::new(&graph));
        tree.collect(&logs);
        tree.distribute(&logs, None, 1.0);
        for is_joint in [true, false] {
            let (mut states, mut shares) = (vec![0; graph.sizes.len()], vec![0.0; probs.len()]);
            for _ in 0..DRAWS {
                if is_joint {
                    tree.choose(&logs, Some(&mut rng), &mut states)
                } else {
                    sites.sweep(&graph, &logs, &mut states, &mut rng)
                }
                shares
                    [states.iter().zip(&graph.sizes).fold(0, |place, (state, size)| place * size + state) as usize] +=
                    1.0 / DRAWS as f64;
            }
            assert_near(&shares, &probs, 0.02);
            (0..states.len()).for_each(|variable| {
                assert_near(&marginal(&graph, &shares, variable), &marginal(&graph, &probs, variable), 0.03)
            });
        }
    }
}

#[test]
fn filtering_ignores_the_later_factors() {
    let mut rng = stream(3, &[]);
    for _ in 0..200 {
        let (graph, mut logs) = random_graph(&mut rng, 3.0);
        logs.iter_mut().for_each(|log| *log = log.max(-900.0));
        let variables: Vec<u32> = (0..graph.sizes.len() as u32).map(|variable| variable / 2).collect();
        let factors: Vec<u32> =
            graph.scopes.iter().map(|scope| scope.iter().map(|variable| variable / 2).max().unwrap_or(0)).collect();
        for (variable, found) in filter(&graph, &logs, [&variables, &factors]).unwrap().iter().enumerate() {
            let probs = enumerate(&graph, &logs, |factor| factors[factor] <= variables[variable]).1;
            assert_near(found, &marginal(&graph, &probs, variable), 1e-9);
        }
    }
}

#[test]
fn many_long_chains_agree_with_their_junction_tree() {
    let (mut rng, mut graph) = (stream(4, &[]), FactorGraph { sizes: vec![9; 20_000], ..FactorGraph::default() });
    let logs: Vec<f64> = (0..1000).map(|_| rng.random_range(-30.0..30.0)).collect();
    for variable in 0..20_000 {
        graph.push(rng.random_range(200..900), &mut vec![(variable, 1)]);
        if variable > 0 && (variable < 10_000 || rng.random_bool(0.9)) {
            graph.push(100 * rng.random_range(0..2), &mut vec![(variable - 1, 9), (variable, 1)]);
        }
    }
    let schemes = [None, Some(&(|_| false) as &dyn Fn(u32) -> bool)].map(|is_late| scheme(&graph, is_late));
    let [chains, tree] = schemes.map(|scheme| {
        let (mut sum, mut counts) = (Summation::new(&scheme).unwrap(), vec![0.0; logs.len()]);
        let total = sum.collect(&logs);
        sum.distribute(&logs, Some(&mut counts), 1.0);
        let roots = scheme.roots().unwrap();
        let totals = roots.iter().flat_map(|&root| [root.into(), sum.log_total(root as usize)]);
        [vec![total], counts, totals.collect(), sum.take_marginals()].concat()
    });
    assert_near(&chains, &tree, 1e-6);
}

#[test]
fn one_chain_with_a_few_symbols_agrees_with_its_junction_tree() {
    let mut rng = stream(9, &[]);
    for case in 0..24 {
        let (size, len, symbols) = (2 + case % 6, [2, 300, 33_001, 700][case as usize / 6], 7);
        let mut graph = FactorGraph { sizes: vec![size; len as usize], ..FactorGraph::default() };
        let logs: Vec<f64> = (0..200).map(|_| rng.random_range(-3.0..3.0)).collect();
        let (mut links, mut emissions) = (Band::new([size, 1]), Band::new([symbols]));
        for variable in 0..len {
            let offset = 100 + rng.random_range(0..symbols);
            emissions.push(offset, [variable]);
            graph.push(offset as usize, &mut vec![(variable, symbols)]);
            if variable > 0 {
                let ends = if case % 5 == 0 { [variable, variable - 1] } else { [variable - 1, variable] };
                links.push(3, ends);
                graph.push(3, &mut vec![(ends[0], size), (ends[1], 1)]);
            }
        }
        let bands = Bands { sizes: graph.sizes.clone().into(), bands: vec![links.into(), emissions.into()] };
        let sums = [Summation::new(&Scheme::new(bands)).unwrap(), junction(&graph, Some(&|_| false))];
        let [(found, is_filtered), (wanted, _)] = sums.map(|mut sum| {
            let (total, is_filtered, mut counts) = (sum.collect(&logs), sum.is_filtered(), vec![0.0; logs.len()]);
            sum.distribute(&logs, Some(&mut counts), 1.0);
            ([vec![total, sum.log_total(len as usize - 1)], counts, sum.take_marginals()].concat(), is_filtered)
        });
        assert!(is_filtered);
        assert_near(&found, &wanted, 1e-6);
    }
}

#[test]
fn a_folded_chain_agrees_with_its_junction_tree() {
    let (len, short) = (22_001, 50);
    let (mut rng, mut graph) = (stream(5, &[]), FactorGraph { sizes: vec![3; len], ..FactorGraph::default() });
    let logs: Vec<f64> = (0..1000).map(|_| rng.random_range(-2.0..2.0)).collect();
    for variable in 0..len as u32 {
        graph.push(rng.random_range(9..900), &mut vec![(variable, 1)]);
        if variable != 0 && variable != short {
            graph.push(0, &mut vec![(variable - 1, 3), (variable, 1)]);
        }
    }
    let [mut folded, mut tree] = [None, Some(&(|_| false) as &dyn Fn(u32) -> bool)].map(|late| junction(&graph, late));
    let [found, wanted] = [&mut folded, &mut tree].map(|sum| {
        let (total, mut counts) = (sum.collect(&logs), vec![0.0; logs.len()]);
        sum.distribute(&logs, Some(&mut counts), 1.0);
        let marginals = (0..len).flat_map(|variable| sum.marginal(variable));
        [vec![total, sum.log_total(len - 1)], counts, marginals.copied().collect()].concat()
    });
    assert_near(&found, &wanted, 1e-6);

    let (draws, mut states, mut pairs) = (300, vec![0; len], [0.0; 9]);
    let seam = short as usize + seam(len - short as usize, 3).unwrap();
    let mut near_seam = [0.0; 12];
    for _ in 0..draws {
        folded.choose(&logs, Some(&mut rng), &mut states);
        let steps = (1..len).filter(|&at| at != short as usize);
        steps.for_each(|at| pairs[(3 * states[at - 1] + states[at]) as usize] += 1.0 / draws as f64);
        (0..4).for_each(|at| near_seam[3 * at + states[seam - 2 + at] as usize] += 1.0 / draws as f64);
    }
    assert!(pairs.iter().zip(&wanted[2..]).all(|(found, wanted)| (found - wanted).abs() < 15.0), "{pairs:?}");
    assert_near(&near_seam, &wanted[2 + logs.len() + 3 * (seam - 2)..][..12], 0.1);
}

#[test]
fn a_folded_chain_with_gaps_gives_up_only_where_underflow_matters() {
    // Two states that never change. The table of the steps comes first, and then those that favour one state or neither.
    let (len, never) = (40_000, f64::NEG_INFINITY);
    let logs = [0.0, never, never, 0.0, 0.0, -100.0, -100.0, 0.0, 0.0, 0.0];
    let cases: [(&[(u32, usize)], bool); 4] = [
        (&[(100, 20), (30_000, 20)], true),
        (&[(100, 20), (30_001, 2)], true),
        (&[(100, 9), (9001, 12)], false),
        (&[(100, 9), (9001, 5), (30_001, 5)], false),
    ];
    for (runs, is_sound) in cases {
        let (mut graph, mut odds) = (FactorGraph { sizes: vec![2; len], ..FactorGraph::default() }, [0.0; 2]);
        for variable in 0..len as u32 {
            // A run that starts at an even variable favours the first state.
            let run = runs.iter().find(|&&(start, len)| (start..start + len as u32).contains(&variable));
            let offset = run.map_or(8, |(start, _)| 4 + 2 * (*start as usize % 2));
            odds = [0, 1].map(|state| odds[state] + logs[offset + state]);
            graph.push(offset, &mut vec![(variable, 1)]);
        }
        (1..len as u32).for_each(|next| graph.push(0, &mut vec![(next - 1, 2), (next, 1)]));
        let mut folded = junction(&graph, None);
        assert_near(&[folded.collect(&logs)], &[normalise(&mut odds)], 1e-9);
        assert_eq!(folded.is_filtered(), is_sound, "{runs:?}");
        folded.distribute(&logs, None, 1.0);
        [0, len / 2, len - 1].iter().for_each(|&variable| assert_near(folded.marginal(variable), &odds, 1e-9));
    }
}

#[test]
fn a_band_may_lack_or_repeat_a_variable() {
    let mut rng = stream(6, &[]);
    for _ in 0..300 {
        let logs: Vec<f64> = (0..100).map(|_| rng.random_range(-2.0..2.0)).collect();
        let (mut band, mut graph) = (Band::new([3, 1]), FactorGraph { sizes: vec![3; 6], ..FactorGraph::default() });
        for own in 1..6 {
            let ends = [own - 1, own].map(|end| [end, end, own, NO_COLUMN][rng.random_range(0..4)]);
            let offset = rng.random_range(0..90);
            band.push(offset, ends);
            graph.push(offset as usize, &mut ends.into_iter().zip([3, 1]).filter(|term| term.0 != NO_COLUMN).collect());
        }
        let (total, probs) = enumerate(&graph, &logs, |_| true);
        let chains = Scheme::new(Bands { sizes: graph.sizes.clone().into(), bands: vec![band.into()] });
        for (scheme, is_filtered) in [(chains.maximised(&|_| false), false), (chains, true)] {
            let mut sum = Summation::new(&scheme).unwrap();
            assert_near(&[sum.collect(&logs)], &[total], 1e-9);
            assert_eq!(sum.is_filtered(), is_filtered);
            sum.distribute(&logs, None, 1.0);
            (0..6).for_each(|variable| assert_near(sum.marginal(variable), &marginal(&graph, &probs, variable), 1e-9));
        }
    }
}

#[test]
fn emissions_that_are_written_on_the_way_give_the_same_sum() {
    // Two short chains, one that is folded, and another short one.
    let (len, ends, mut rng) = (30_000, [3, 40, 29_000], stream(7, &[]));
    for (has_gaps, start) in [(false, 9), (true, 9), (false, 0), (true, 0)] {
        let is_gap = |variable: &u32| has_gaps && (variable % 7 < 2 || (9_000..21_000).contains(variable));
        let emitting = Vec::from_iter((0..len as u32).filter(|variable| !is_gap(variable)));
        let (mut graph, cells) = (FactorGraph { sizes: vec![3; len], ..FactorGraph::default() }, 3 * emitting.len());
        let logs: Vec<f64> = (0..9 + cells).map(|_| rng.random_range(-20.0..20.0)).collect();
        // The other factors share a matrix, which lies before the emissions or after them.
        let (own, matrix) = (start..start + cells, if start == 0 { cells } else { 0 });
        for (row, &variable) in emitting.iter().enumerate() {
            graph.push(start + 3 * row, &mut vec![(variable, 1)]);
        }
        for variable in 0..len as u32 {
            match variable == 0 || ends.contains(&variable) {
                true => graph.push(matrix, &mut vec![(variable, 2)]),
                false => graph.push(matrix, &mut vec![(variable - 1, 3), (variable, 1)]),
            }
        }
        graph.push(matrix + 4, &mut Vec::new());
        let [mut streamed, mut tree] =
            [None, Some(&(|_| false) as &dyn Fn(u32) -> bool)].map(|late| junction(&graph, late));
        assert_eq!(streamed.band_on(&(6..6 + cells), emitting.len()), None);
        assert_eq!(streamed.band_on(&own, emitting.len() + 1), None);
        let band = streamed.band_on(&own, emitting.len()).unwrap();
        let mut collect = |spoilt: usize| {
            let write = |first: usize, cells: &mut [f64]| {
                cells.copy_from_slice(&logs[start + first..][..cells.len()]);
                (first..first + cells.len()).contains(&spoilt)
            };
            let emissions = Emissions { band, cells: (start, cells), write: &write };
            streamed.collect_from(&logs[matrix..][..9], vec![f64::NAN; 3 * len], emissions)
        };
        assert_eq!([0, cells / 4, 3 * cells / 4, cells - 1].map(&mut collect), [None; 4]);
        assert_near(&[collect(usize::MAX).unwrap()], &[tree.collect(&logs)], 1e-6);
        streamed.distribute(&[], None, 1.0);
        tree.distribute(&logs, None, 1.0);
        assert_near(&streamed.take_marginals(), &tree.take_marginals(), 1e-9);
    }
}
