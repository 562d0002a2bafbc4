//! The compiled evaluator against a naive interpreter.

mod random;
mod reference;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::{Chunk, Context, Domain, Evaluator, Output, Values};
use crate::model::{Axis, Binary, Labels, Model, NodeId, Overrides, Term, Unary, check};
use random::World;
use reference::expected;

#[test]
fn random_terms_agree_with_the_interpreter() {
    let (mut n_elements, mut n_finite) = (0, 0);
    for seed in 0..1500 {
        let mut world = World::new(seed);
        let domain = world.domain();
        let outputs: Vec<Output> = (0..world.rng.random_range(1..4)).map(|_| world.output(&domain)).collect();
        let stored = world.stored();
        let varying: Vec<bool> = world.model.node_ids().map(|_| world.rng.random_bool(0.3)).collect();
        let scanned: Vec<NodeId> = stored.iter().copied().filter(|_| world.chance(0.3)).collect();

        let once = Context::once(&world.model, &world.values);
        let repeated = Context { varying: Some(&varying), ..once };
        let contexts = [once, repeated, Context { scanned: &scanned, ..repeated }];
        let mut evaluators = contexts.map(|context| context.compile(&domain, outputs.clone()));
        let mut alone = repeated.array(&domain, outputs[0].clone());

        for round in 0..2 {
            let wanted: Vec<_> =
                outputs.iter().map(|output| expected(&world.model, &world.values, &domain, output)).collect();
            let end = world.rng.random_range(0..=domain.len());
            let rows = world.rng.random_range(0..=end)..end;
            assert_close(alone.array(&world.values), &wanted[0], &format!("seed {seed}, round {round}, alone"));
            for (context, evaluator) in evaluators.iter_mut().enumerate() {
                let case = format!("seed {seed}, round {round}, context {context}");
                assert_every_way(evaluator, &world.values, rows.clone(), &wanted, &case);
            }
            n_elements += wanted.concat().len();
            n_finite += wanted.concat().into_iter().flatten().filter(|value| value.is_finite()).count();
            // `varying` is only advice, so any node may change.
            for &node in stored.sample(&mut world.rng, 4) {
                world.change(node);
            }
        }
    }
    println!("{n_finite} of {n_elements}");
    assert!(2 * n_finite > n_elements, "too few terms have a value to compare: {n_finite} of {n_elements}");
}

fn assert_every_way(
    evaluator: &mut Evaluator,
    values: &Values,
    rows: std::ops::Range<usize>,
    wanted: &[Vec<Option<f64>>],
    case: &str,
) {
    for (output, wanted) in wanted.iter().enumerate() {
        let width = evaluator.width(output);
        let gather = |found: &mut Vec<f64>, chunk: &Chunk| {
            found.extend((0..chunk.len()).flat_map(|row| (0..width).map(move |place| chunk.inner(output, place)[row])));
        };
        let (mut some, mut all) = (Vec::new(), Vec::new());
        evaluator.each_in(values, rows.clone(), |chunk| gather(&mut some, chunk));
        assert_close(
            &some,
            &wanted[rows.start * width..rows.end * width],
            &format!("{case}, output {output}, each_in"),
        );
        evaluator.each(values, |chunk| gather(&mut all, chunk));
        assert_close(&all, wanted, &format!("{case}, output {output}, each"));
        let folded = evaluator.fold(values, Vec::new, gather, Vec::extend);
        assert_close(&folded, wanted, &format!("{case}, output {output}, fold"));
    }
    assert_close(evaluator.array(values), &wanted[0], &format!("{case}, array"));
}

#[track_caller]
fn assert_close(found: &[f64], wanted: &[Option<f64>], case: &str) {
    assert_eq!(found.len(), wanted.len(), "{case}");
    for (element, (&found, wanted)) in found.iter().zip(wanted).enumerate() {
        let Some(wanted) = *wanted else { continue };
        let close = found == wanted || (found / wanted - 1.0).abs() < 1e-12 || found.is_nan() && wanted.is_nan();
        assert!(close, "{case}: element {element} is {found}, not {wanted}");
    }
}

/// A model whose plates have these sizes, and whose data are smooth but inexact.
fn fixture(text: &str, sizes: &[usize]) -> (Model, Values) {
    let model = check(text, &Overrides::default()).unwrap();
    let axes = sizes.iter().map(|&size| Axis::new(Labels::Count(size))).collect();
    let mut values = Values::new(axes, vec![None; model.nodes.len()]);
    for node in model.node_ids().filter(|&node| model[node].body().is_none()) {
        let elements = 0..values.count(&model[node].axes);
        values.set_dense(node, elements.map(|element| 1.5 + ((element + node.0) as f64).sin()).collect());
    }
    (model, values)
}

#[test]
fn operators_with_their_own_kernels_agree_on_awkward_numbers() {
    let numbers = [0.0, -0.0, 1.0, -1.0, 2.0, 3.0, 16.0, 0.3, -2.7, 700.0, -800.0, 800.0, 1e-310, 1e300];
    let numbers = [&numbers[..], &[f64::INFINITY, f64::NEG_INFINITY, f64::NAN]].concat();
    let (model, mut values) = fixture("plate n \n data x[n]", &[numbers.len()]);
    values.set_dense(NodeId(0), numbers.clone());
    let (x, domain) = (model.element(NodeId(0)), Domain::grid(&model[NodeId(0)].axes, &values));
    let mut terms = [Unary::Exp, Unary::Log, Unary::Neg, Unary::Sqrt].map(|op| Term::unary(op, x.clone())).to_vec();
    for op in [Binary::Add, Binary::Sub, Binary::Mul, Binary::Div, Binary::Pow] {
        for other in numbers.iter().map(|&number| Term::number(number)).chain([x.clone()]) {
            terms.extend([Term::binary(op, x.clone(), other.clone()), Term::binary(op, other, x.clone())]);
        }
    }
    for term in terms {
        let found = Context::once(&model, &values).evaluate(&domain, &term);
        assert_close(&found, &expected(&model, &values, &domain, &term.clone().into()), &format!("{term:?}"));
    }
}

#[test]
fn a_radial_basis_is_one_instruction_in_every_spelling() {
    for (power, is_bell) in [
        ("-w[k] * (x[n] - c[k]) ^ 2", true),
        ("-((x[n] - c[k]) / w[k]) ^ 2 / 2", true),
        ("-(c[k] - x[n]) ^ 2 / (2 * w[k] ^ 2)", true),
        ("-0.5 * (d[n, k] * d[n, k])", true),
        ("(2 * -d[n, k]) ^ 2 * w[k] / 7", true),
        ("-((x[n] - x[1]) / (1e-170 * w[k])) ^ 2", true),
        ("w[k] / (x[n] + c[k]) ^ 2", false),
        ("-x[n] * (x[n] - c[k]) ^ 2", false),
        ("-(x[n] - x[n] * c[k]) ^ 2", false),
    ] {
        let text = "plate n \n plate k \n data x[n] \n data c[k] \n data w[k] \n let d[n, k] = (x[n] - c[k]) / 3";
        let (model, values) = fixture(&format!("{text} \n let b[n, k] = exp({power})"), &[300, 4]);
        let b = model.find("b").unwrap();
        let (rows, inner) = model[b].axes.split_at(1);
        let (domain, output) = (Domain::grid(rows, &values), Output { term: model.element(b), inner: inner.to_vec() });
        let mut evaluator = Context::once(&model, &values).array(&domain, output.clone());
        assert_close(evaluator.array(&values), &expected(&model, &values, &domain, &output), power);
        assert_eq!(format!("{:?}", evaluator.code.body).contains("Bell"), is_bell, "{power}");
    }
}

#[test]
fn work_split_among_threads_is_right_and_ignores_their_number() {
    let text = "plate n \n plate k \n data x[n] \n data w[k] \n data X[n, k] \n data b \n \
        let mu[n] = b * exp(x[n]) + dot(X[n], w) + sum[k](w[k] * sqrt(x[n] + k)) / sum[k](w[k])";
    let (model, values) = fixture(text, &[60_001, 5]);
    let mu = model.find("mu").unwrap();
    let (output, domain) = (Output::from(model.element(mu)), Domain::grid(&model[mu].axes, &values));
    let wanted = expected(&model, &values, &domain, &output);
    let varying: Vec<bool> = model.nodes.iter().map(|node| ["w", "b"].contains(&node.name.as_str())).collect();
    for varying in [None, Some(&varying[..])] {
        let [one, three] = [1, 3].map(|threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let mut evaluator =
                    Context { varying, ..Context::once(&model, &values) }.compile(&domain, [output.clone()]);
                assert_every_way(&mut evaluator, &values, 1000..50_000, std::slice::from_ref(&wanted), "many rows");
                let add = |(_, total): &mut (usize, f64), chunk: &Chunk| *total += chunk.column(0).iter().sum::<f64>();
                evaluator.fold(&values, || (1, 0.0), add, |a, b| *a = (a.0 + b.0, a.1 + b.1))
            })
        });
        assert!(one.0 > 4, "the rows should make more than one wave of pieces");
        assert_eq!(one, three);
    }
}

#[test]
fn a_wide_output_is_right_in_shorter_chunks() {
    let (model, values) =
        fixture("plate n \n plate k \n data x[n] \n data w[k] \n let p[n, k] = x[n] * w[k]", &[150, 8000]);
    let p = model.find("p").unwrap();
    let domain = Domain::grid(&model[p].axes[..1], &values);
    let mut evaluator = Context::once(&model, &values)
        .array(&domain, Output { term: model.element(p), inner: model[p].axes[1..].to_vec() });
    let wanted =
        values.get(NodeId(0)).iter().flat_map(|x| values.get(NodeId(1)).iter().map(move |w| Some(x * w))).collect();
    assert!(evaluator.code.chunk < domain.len());
    assert_every_way(&mut evaluator, &values, 7..149, &[wanted], "wide");
}

#[test]
fn arithmetic_on_scalars_needs_no_columns() {
    let (model, values) = fixture("data a \n data b \n let c = 1 / a ^ 2 + exp(b)", &[]);
    let evaluator = Context::once(&model, &values).scalar(&model.element(NodeId(2)));
    let [a, b] = [0, 1].map(|node| values.get(NodeId(node))[0]);
    assert_eq!(super::scalar::run(&evaluator.code, &evaluator.stages, &values), Some(1.0 / (a * a) + b.exp()));
}

#[test]
fn an_array_is_computed_again_only_for_values_that_it_reads() {
    let (model, values) = fixture("plate n \n data x[n] \n data other \n let total = sum[n](x[n])", &[40]);
    let mut evaluator = Context::once(&model, &values).scalar(&model.element(NodeId(2)));
    let before = evaluator.scalar(&values);
    let (mut changed, mut clone) = (values.clone(), evaluator.clone());
    changed.get_mut(NodeId(1))[0] = 7.0;
    assert!(!clone.update(&changed));
    changed.get_mut(NodeId(0)).fill(2.0);
    assert_eq!(clone.scalar(&changed), 80.0);
    assert!(!evaluator.update(&values));
    assert_eq!([evaluator.scalar(&values), clone.scalar(&values)], [before; 2]);
}

#[test]
fn a_list_times_a_grid_has_every_combination_in_order() {
    let [a, b, c] = [0, 1, 2].map(|plate| crate::model::Index { plate: crate::model::PlateId(plate), copy: 0 });
    let domain = Domain::sized([(a, 9)]).select(&[7, 2, 3]).times(b, 2).times(c, 3);
    let rows = (0..domain.len()).map(|row| [0, 1, 2].map(|axis| domain.position(row, axis)));
    let wanted = [7, 2, 3].into_iter().flat_map(|i| (0..6).map(move |inner| [i, inner / 3, inner % 3]));
    assert!(rows.eq(wanted));
    assert!((0..domain.len()).map(|row| domain.element(row)).eq((42..48).chain(12..24)));
    assert_eq!(domain.element_runs(), [42..48, 12..24]);
}

#[test]
fn rows_are_kept_by_their_flags_in_runs_or_apart() {
    let index = crate::model::Index { plate: crate::model::PlateId(0), copy: 0 };
    let patterns: [fn(usize) -> bool; 4] =
        [|_| true, |row| row > 0, |row| row % 3 == 1, |row| (128..390).contains(&row)];
    let grid = Domain::sized([(index, 500)]);
    for domain in [grid.select(&Vec::from_iter((0..500).rev())), grid] {
        for (pattern, wanted) in patterns.iter().flat_map(|pattern| [(pattern, false), (pattern, true)]) {
            let kept = domain.among(&Vec::from_iter((0..500).map(pattern)), wanted);
            let expected = (0..500).filter(|&row| pattern(row) == wanted).map(|row| domain.element(row));
            assert!((0..kept.len()).map(|row| kept.element(row)).eq(expected));
        }
    }
}
