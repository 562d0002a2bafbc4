//! What valid models become: their terms, their constants and their graph.

use insta::assert_snapshot;

use super::{model, transcript};
use crate::model::{Extent, Index, Kind, Model, Origin, Role, Term};

/// The value of the constant `r`.
fn folded(case: &str) -> f64 {
    let model = model(case);
    match model[model.find("r").unwrap()].role {
        Role::Const { value: Some(value), .. } => value,
        ref role => panic!("{case} gives {role:?}"),
    }
}

#[test]
fn expressions_have_the_values_worked_out_by_hand() {
    let arrays = "plate k = 3\nplate l = k\nplate one = 1\nplate year = {1990, 2000}\nconst v[k] = [1, 2, 6]\n\
                  const M[k, l] = [[1, 2, 3], [4, 5, 6], [7, 8, 10]]\nconst c[k] = linspace(k, 10, 20)\n\
                  const f[k] = fourier(k, 1, 12)\nconst p[k] = poly(k, 3)\nconst share[k] = v[k] / sum[k](v[k])\n";
    let e = std::f64::consts::E;
    for (expression, expected) in [
        ("-2 ^ 2", -4.0),
        ("2 ^ 3 ^ 2", 512.0),
        ("2 ^ -1 * 3", 1.5),
        ("8 / 4 / 2 - 1 - 1", -1.0),
        ("1--1", 2.0),
        ("not 1 == 2 and 0 or 1", 1.0),
        ("1 or 1 and 0", 1.0),
        ("2 * if 0 then 1 else 2 + 3", 10.0),
        ("min(1, 2) + max[k](v[k]) + prod[k](v[k])", 19.0),
        ("mean[k](v[k])", 3.0),
        ("sd[k](v[k])", 7_f64.sqrt()),
        ("sd[k, l](k == l)", 0.5),
        ("share[3]", 6.0 / 9.0),
        ("dot(M[2], v)", 50.0),
        ("dot(M[:, 2], v)", 60.0),
        ("dot(M, v)[1]", 23.0),
        ("dot(v, dot(M, M))[1]", 30.0 + 2.0 * 66.0 + 6.0 * 109.0),
        ("dot([1, 2], [3, 4])", 11.0),
        ("dot([[1, 2], [3, 4]], [1, 10])[2]", 43.0),
        ("sum[k](dot(v, v * v[k]))", 41.0 * 9.0),
        ("dot(sum[k](M[k] * v[k]), v)", 51.0 + 2.0 * 60.0 + 6.0 * 75.0),
        ("sum[k, l](diag(v)[k, l] * M[k, l])", 71.0),
        ("softmax(v)[2]", e.powi(2) / (e + e.powi(2) + e.powi(6))),
        ("softmax([1000, 1001])[1]", 1.0 / (1.0 + e)),
        ("c[1] + c[2] * c[3] + sum[one](linspace(one, 5, 9))", 315.0),
        ("f[1] + 10 * f[2] + f[3] ^ 2", 6.75),
        ("p[1] + p[3]", 10.0),
        ("rbf(1, 3, 0.5)", e.powi(-2)),
        ("rbf(v, [1, 1, 4], 0.2)", 1.0 / e),
        ("sum[year](value(year) * last(year) + year)", 2003.0),
        ("sum[year]((year == 2000) * year + 10 * (year > 1))", 12.0),
        ("sum[k, l](match k, l { 1, _ => 1; _, 1 => 10; _ => 100 })", 423.0),
        ("cos(π)", -1.0),
    ] {
        let found = folded(&format!("{arrays}const r = {expression}"));
        assert!((found - expected).abs() < 1e-12, "{expression} gives {found}, not {expected}");
    }
}

#[test]
fn a_setting_reaches_the_constants_and_plates_that_depend_on_it() {
    let case = "const r = sum[k](c[k])\nconst c[k] = k\nplate k = 2 * L\nconst L = 1";
    assert_eq!(folded(case), 3.0);
    assert_eq!(folded(&format!("{case}\n--set L=4/2")), 10.0);
    assert_eq!(folded(&format!("{case}\n--set c=[5, 7]")), 12.0);
    assert_eq!(model(&format!("{case}\n--set L=3")).plates[0].extent, Extent::Count(6));
    assert_eq!(folded("const top = inf\nconst r = -top"), f64::NEG_INFINITY);
}

#[test]
fn layout_and_spelling_do_not_change_a_model() {
    let case = "const r = (1 # one\n\n + é) *\n  match 2 {\n 1 => 0\n\n -2 => 1;\n 2 => if 0 then 1\n else 5\n}\nconst é = 2\n";
    for variant in
        [case.to_owned(), case.replace('\n', "\r\n"), case.replace('\n', "\r"), case.replacen('é', "e\u{301}", 1)]
    {
        assert_eq!(folded(&variant.replace(" + ", "\t+\u{a0}")), 15.0);
    }
}

#[test]
fn slices_become_indices() {
    let cases = [
        "plate n\nplate k\ndata X[n, k]\nw[k] ~ Flat()\nlet a[n, k] = w[k] / dot(w, X[n])",
        "plate k = 2\nw[k] ~ MvNormal([1, 2], cov = 3)",
        "plate k\nplate l = k\ndata S[k, l]\nw[k] ~ MvNormal(k, precision = inverse(S))\nv[k] ~ MvNormal(w, cov = S[k, l])",
        "plate k = 2\nS[k, k] ~ Wishart(3, diag([1, 2]))",
        "plate n\nplate k\np[k] ~ Dirichlet(1)\nobserve y[n, k] ~ Multinomial(p)",
        "plate t\nplate s = 2\nplate next = s\ndata A[s, next]\ny[t]: s ~ Categorical(if first(t) then 0.5 else A[y[t - 1]])",
        "plate k\nplate l = k\ndata A[k, l]\nz[k]: k ~ Categorical(logits = A[k, l])",
        "plate k\ndata v[k]\nz: k ~ Categorical(softmax(v))\nc[k] ~ Multinomial(9, softmax(v[k]))",
        "plate k = 5\nlet b[k] = bspline(k, 0.5, 0, 1) + bspline(k, 0.5, 0, 1, degree = 1)",
    ];
    assert_snapshot!(outlines(&cases));
}

#[test]
fn literals_are_labels_or_positions() {
    let cases = [
        "plate year\ndata x[year]\nlet a[year] = x[1900] + x[year - 1] * (year > 1) * (year == \"1900\")",
        "plate n\nplate county\ndata county[n]: county\na[county] ~ Flat()\nlet b[n] = a[county[n]] * (county[n] == 7)",
        "plate sky = {sun, rain}\nsky: sky ~ Categorical(0.5)\nnext: sky ~ Categorical(match sky { sun => [1, 0]; rain => 0.5 })",
        "plate g\ndata x: g\nlet a = match x { \"a b\" => 1; 3 => 2 }\nlet y: g = if a > 1 then \"a b\" else x",
        "plate t\nplate u = t\ny[1] ~ Flat()\ny[t] ~ Beta(1, t) where t == 2\ny[u] ~ Normal(y[u - 1], var = 1) where u > 2",
        "plate k = {a, \"b, c\"}\ny[k]: {on, \">= 7\"} ~ Categorical(0.5)\ngiven y[k] = [on, \">= 7\"]\n--given y[b, c]=>= 7",
        "plate k = 2\nb[k, k] ~ Bernoulli(0.5)\nx[k] ~ Flat()\ngiven b[1] = yes\n--given b[2, 1]=FALSE\n--given x=[1, -2]",
    ];
    assert_snapshot!(outlines(&cases));
}

#[test]
fn statements_and_their_order() {
    let cases = [
        "observe y ~ Normal(m, sd = s) within (0, inf)\nlet m = 2 * a\ns ~ HalfNormal(1)\na ~ Flat()",
        "plate t\nlet f[t] = if first(t) then 0 else y[t - 1]\nobserve y[t] ~ Normal(f[t], sd = 1)",
        "observe y from log(x) ~ Flat()\ndata x from \"X\"\nsource \"a.csv\"",
        "data source\nenergy ~ Flat()\nscore ~ Normal(energy, sd = source)\nscore -score",
        "plate i\nJ ~ Flat()\nlet spin[i] = J * s[i]\nfield {\n node s[i]: binary\n energy spin[i] * s[i + 1] where not last(i)\n potential 2\n}",
        "node a, b: {no, yes}\na, b -> c -> d\nd -- e -- d\nb ~ Categorical(0.5)",
        "a -> c\na ~ Flat()\ndata x\nlet b = a * x\nc ~ Poisson(log_rate = b)",
    ];
    assert_snapshot!(outlines(&cases));
}

#[test]
fn censoring_and_cutpoints() {
    let cases = [
        "plate n\ndata died[n]\nk ~ Flat()\nobserve t[n] ~ Weibull(k, 1) censored (t[n], inf) if not died[n]",
        "plate n\nobserve y[n] ~ Poisson(2) within (1, inf) censored (5, inf) if y[n] >= 5 where n > 1",
        "plate n = 2\ndata censored\nobserve y[n] ~ Cauchy(0, 1) censored (-inf, y[n]) if censored",
        "plate g = 3\nplate cut = 2\nc[cut] ~ Flat() ordered\na: g ~ OrderedLogistic(0, c)\nb: g ~ OrderedLogistic(0, 2 * c[cut])",
        "plate g\nplate cut\ndata c[cut, cut]\ny[cut]: g ~ OrderedLogistic(cut, c[cut])",
        "plate cut = 2\nc[cut] ~ Flat() ordered\na: {x, y, z} ~ OrderedLogistic(0, c)",
        "a: {x, y, z} ~ OrderedLogistic(0, [-1, 1])\nb: {x, y} ~ OrderedLogistic(0, 0.5)",
        "plate k = 3\nR[k, k] ~ LKJ(2)\ny ~ BetaBinomial(9, 1, b = 2)",
    ];
    assert_snapshot!(outlines(&cases));
}

fn outlines(cases: &[&str]) -> String {
    transcript(cases, |case| Outline(&model(case)).lines())
}

/// Writes a model with every bracket, a prime for each copy of an index, and labels in quotes.
struct Outline<'a>(&'a Model);

impl Outline<'_> {
    fn lines(&self) -> Vec<String> {
        let (model, mut lines) = (self.0, Vec::new());
        let guard =
            |guard: &Option<Term>| guard.as_ref().map_or(String::new(), |guard| format!(" where {}", self.term(guard)));
        for id in model.node_ids() {
            let head = self.term(&model.element(id));
            lines.extend(model[id].body().map(|body| format!("{head} = {}", self.term(body))));
            lines.extend(model[id].origin.as_ref().map(|origin| match origin {
                Origin::Expression(term) => format!("{head} from {}", self.term(term)),
                columns => format!("{head} from {columns:?}"),
            }));
        }
        for factor in &model.factors {
            lines.push(format!(
                "{} ~ {:?}{}",
                self.term(&model.element(factor.node)),
                factor.family,
                guard(&factor.guard)
            ));
            let arguments = factor.arguments.iter();
            lines.extend(
                arguments
                    .map(|argument| format!("  [{}] {}", self.indices(&argument.inner), self.term(&argument.term))),
            );
            lines.extend(factor.bounds.as_ref().map(|bounds| format!("  within {}", self.terms(bounds))));
            lines.extend(factor.censoring.as_ref().map(|censoring| {
                format!("  censored {} if {}", self.terms(&censoring.bounds), self.term(&censoring.condition))
            }));
        }
        for score in &model.scores {
            lines.push(format!(
                "score[{}] {}{}",
                self.indices(&score.indices),
                self.term(&score.term),
                guard(&score.guard)
            ));
        }
        for given in &model.givens {
            lines.push(format!("given {}{:?} = {}", model[given.node].name, given.element, self.term(&given.value)));
        }
        let edges =
            model.graph.raw_edges().iter().map(|edge| (model.graph[edge.source()], "->", model.graph[edge.target()]));
        let edges = edges.chain(model.links.iter().map(|&(a, b)| (a, "--", b)));
        lines.push(format!(
            "edges: {}",
            join(edges, |(a, edge, b)| format!("{} {edge} {}", model[a].name, model[b].name))
        ));
        let order = join(&model.order, |group| {
            let names = join(&group.nodes, |&node| model[node].name.clone());
            if group.recursive { format!("recursive({names})") } else { names }
        });
        lines.push(format!("order: {order}"));
        lines
    }

    fn term(&self, term: &Term) -> String {
        let children = self.terms(term.kind().children());
        match term.kind() {
            Kind::Number(number) => number.to_string(),
            Kind::Index(index) => self.indices(&[*index]),
            Kind::Label(_, label) => format!("{label:?}"),
            Kind::Size(plate) => format!("Size({})", self.0[*plate].name),
            Kind::Plate(fact, ..) => format!("{fact:?}({children})"),
            Kind::Ref(node, at) if at.is_empty() => self.0[*node].name.clone(),
            Kind::Ref(node, _) => format!("{}[{children}]", self.0[*node].name),
            Kind::Unary(op, _) => format!("{op:?}({children})"),
            Kind::Binary(op, ..) => format!("{op:?}({children})"),
            Kind::If(..) => format!("If({children})"),
            Kind::Pick(_, _, plate) => format!("Pick[{}]({children})", plate.map_or("", |plate| &self.0[plate].name)),
            Kind::Entry(entry) => self.term(&entry.spelt_out(self.0, None)),
            Kind::Reduce(op, index, _) => format!("{op:?}[{}]({children})", self.indices(&[*index])),
            Kind::Matrix { op, over, .. } => format!("{op:?}[{}]({children})", self.indices(over)),
            Kind::BSpline(..) => format!("BSpline({children})"),
            Kind::Unmatched(..) => format!("Unmatched({children})"),
        }
    }

    fn terms<'t>(&self, terms: impl IntoIterator<Item = &'t Term>) -> String {
        join(terms, |term| self.term(term))
    }

    fn indices(&self, indices: &[Index]) -> String {
        join(indices, |index| self.0[index.plate].name.clone() + &"'".repeat(index.copy as usize))
    }
}

fn join<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(", ")
}
