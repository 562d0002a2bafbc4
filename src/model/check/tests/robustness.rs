//! Damaged and oversized models end in a sound model or in faults, never in a panic.

use proptest::prelude::*;
use proptest::sample::Index as Choice;
use proptest::test_runner::RngSeed;

use super::{check, model};
use crate::model::{Index, Kind, Model, Term};

const SOURCES: [&str; 4] = [
    "const L = 2 \n plate t by \"s\" \n plate k = L \n plate l = k \n const c [ k ] = linspace ( k , 0 , 1 ) \n \
     A [ k , l ] ~ Dirichlet ( [ 1 , 2 ] ) \n mu [ k ] ~ Normal ( c [ k ] , sd = 1 ) within ( 0 , inf ) ordered \n \
     y [ t ] : k ~ Categorical ( if first ( t ) then 0.5 else A [ y [ t - 1 ] ] ) \n \
     observe x [ t ] from \"é\" ~ Normal ( mu [ y [ t ] ] , var = 1 ) where t > 1 \n given y [ 1 ] = 2 \n--set L=2",
    "plate k = { u , v } \n plate l = k \n plate t \n data X [ t , k ] \n S [ k , l ] ~ Wishart ( 3 , diag ( [ 1 , 2 ] ) ) \n \
     w [ k ] ~ MvNormal ( softmax ( X [ 1 ] ) , cov = inverse ( S ) ) \n let c = sd [ t ] ( dot ( w , X [ t , : ] ) ) \n \
     observe y [ t , k ] ~ Multinomial ( softmax ( w ) ) \n--given w[u]=1",
    "y : { u , v } ~ Categorical ( 0.5 ) \n x ~ Bernoulli ( match y , c { u , _ => 1 ; v , 0 => 0.5 \n _ => 0 } ) \n \
     node c : binary \n c , y -> x -- w \n const L = rbf ( [ 1 , 2 ] , [ 0 , 1 ] , 2 ) ^ - 1",
    "plate k = 3 \n w ~ Flat ( ) \n field { \n node x [ k ] : binary \n energy w * x [ k ] * x [ k + 1 ] where not last ( k ) \n } \n \
     score - w ^ 2 \n y [ 1 ] ~ Beta ( 1 , 1 ) \n y [ k ] ~ Gamma ( y [ k - 1 ] , rate = size ( k ) ) where k != 1",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_model_is_sound_or_has_faults_in_order(
        source in proptest::sample::select(&SOURCES[..]),
        edits in proptest::collection::vec((0..4, any::<Choice>(), any::<Choice>(), any::<char>()), 1..4),
    ) {
        let vocabulary: Vec<&str> = SOURCES.iter().flat_map(|source| source.split(' ')).collect();
        let mut words: Vec<String> = source.split(' ').map(str::to_owned).collect();
        for (edit, place, word, character) in edits {
            let (place, word) = (place.index(words.len()), word.get(&vocabulary).to_string());
            match edit {
                0 => words[place] = word,
                1 => words.insert(place, word),
                2 => drop(words.remove(place)),
                _ => words[place].push(character),
            }
        }
        let text = words.join(" ");
        match check(&text) {
            Ok(model) => assert_sound(&model),
            Err(faults) => {
                prop_assert!(!faults.is_empty());
                prop_assert!(faults.iter().filter_map(|fault| fault.labels.first()).is_sorted_by_key(|(span, _)| span.start));
                for (span, _) in faults.iter().flat_map(|fault| &fault.labels) {
                    prop_assert!(text.get(span.start..span.end).is_some());
                }
            }
        }
    }
}

#[test]
fn the_undamaged_models_are_sound() {
    SOURCES.into_iter().for_each(|source| assert_sound(&model(source)));
}

/// Every index is bound, every reference is to one element, and every random node has its density.
fn assert_sound(model: &Model) {
    let closed = |term: &Term, bound: &[Index]| {
        assert!(term.free().iter().all(|index| bound.contains(index)), "{term:?}");
        let mut pending = vec![term];
        while let Some(term) = pending.pop() {
            assert!(!term.as_number().is_some_and(f64::is_nan));
            if let Kind::Ref(node, at) = term.kind() {
                assert_eq!(at.len(), model[*node].axes.len());
            }
            pending.extend(term.kind().children());
        }
    };
    for id in model.node_ids() {
        model[id].body().inspect(|body| closed(body, &model[id].axes));

        assert_eq!(model[id].is_random(), model.factors_of(id).next().is_some());
    }
    for factor in &model.factors {
        factor.guard.iter().chain(factor.bounds.iter().flatten()).for_each(|term| closed(term, &factor.indices));
        factor
            .arguments
            .iter()
            .for_each(|argument| closed(&argument.term, &[&factor.indices[..], &argument.inner].concat()));
    }
    for score in &model.scores {
        score.guard.iter().chain([&score.term]).for_each(|term| closed(term, &score.indices));
    }
    model.givens.iter().for_each(|given| closed(&given.value, &model[given.node].axes[given.element.len()..]));
}

/// Runs with the stacks that the binary gives its threads.
fn with_large_stack(test: impl FnOnce() + Send + 'static) {
    crate::threads::pool(None).unwrap().install(test);
}

#[test]
fn long_models_are_accepted() {
    with_large_stack(|| {
        assert_sound(&model(&format!("x ~ Flat()\nlet a = x{}", " + x ^ -2".repeat(4_000))));
        assert_sound(&model(&format!("x ~ Flat()\nlet a = {}0", "if x > 1 then 1 else ".repeat(1_000))));
        assert_sound(&model(&format!("plate k = 20000\nconst c[k] = [{}]", "-1, ".repeat(20_000))));
        let chain: String = (0..20_000).map(|step| format!("x{step} ~ Normal(x{}, sd = 1)\n", step + 1)).collect();
        assert_eq!(model(&(chain + "x20000 ~ Flat()")).order[0].nodes[0].0, 20_000);
    });
}

#[test]
fn expressions_past_a_limit_are_refused() {
    with_large_stack(|| {
        let many = 50_000;
        for (opening, closing, words) in [
            ("(", ")", "nests too deeply"),
            ("[", "]", "nests too deeply"),
            ("-", "", "nests too deeply"),
            ("not ", "", "nests too deeply"),
            ("(2) ^ ", "", "nests too deeply"),
            ("if 1 then 1 else ", "", "nests too deeply"),
            ("1 + ", "", "chains more than"),
            ("", "[1]", "chains more than"),
        ] {
            let faults = check(&format!("let a = {}1{}", opening.repeat(many), closing.repeat(many))).unwrap_err();
            assert!(faults.len() == 1 && faults[0].message.contains(words), "{opening}: {faults:?}");
        }
        let faults = check(&format!("let a = {}[1, 2]{}[1]", "softmax(".repeat(50), ")".repeat(50))).unwrap_err();
        assert!(faults[0].message.contains("nest at most"));
        assert_eq!(
            check(&"?\n".repeat(500)).unwrap_err().last().unwrap().message,
            "and 400 more faults after the first 100"
        );
    });
}
