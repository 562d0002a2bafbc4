//! The tree of a statement, from pest's pairs.

use pest::iterators::Pair;

use super::ast::{Censoring, Draw, Expr, Form, Head, Label, Plate, Scale, Score, Type};
use super::{Reader, Rule, child, children, required};
use crate::fault::{Result, Span};

impl Reader {
    pub(super) fn statement(self, pair: Pair<Rule>) -> Result<Form> {
        let head = || self.head(required(&pair, Rule::head));
        let value = || self.expression(required(&pair, Rule::expression));
        Ok(match pair.as_rule() {
            Rule::plate => Form::Plate(self.plate(&pair)?),
            Rule::constant => Form::Const(head()?, value()?),
            Rule::data => Form::Data(head()?),
            Rule::definition => Form::Let(head()?, value()?),
            Rule::given => Form::Given(head()?, value()?),
            Rule::source => Form::Source(required(&pair, Rule::text).as_str().trim_matches('"').to_owned()),
            Rule::nodes => self.nodes(&pair)?,
            Rule::score => {
                let scale = match pair.clone().into_inner().next().map(|word| word.as_rule()) {
                    Some(Rule::energy_word) => Scale::Energy,
                    Some(Rule::potential_word) => Scale::Potential,
                    _ => Scale::Score,
                };
                Form::Score(Score { scale, term: value()?, guard: self.clause(&pair, Rule::guard)? })
            }
            Rule::draw => Form::Draw(Box::new(Draw {
                observed: child(&pair, Rule::observe_word).is_some(),
                head: head()?,
                distribution: self.call(&pair)?,
                bounds: child(&pair, Rule::bounds).map(|bounds| self.operands(&bounds)).transpose()?,
                censoring: child(&pair, Rule::censoring).map(|suffix| self.censoring(&suffix)).transpose()?,
                ordered: child(&pair, Rule::ordered_word).map(|word| self.span(&word)),
                guard: self.clause(&pair, Rule::guard)?,
            })),
            _ => {
                let ends = children(&pair, Rule::ends).map(|ends| self.words(&ends, Rule::name)).collect();
                let edges = pair.into_inner().map(|part| part.as_rule()).filter(|&rule| rule != Rule::ends);
                Form::Edges { ends, directed: edges.map(|rule| rule == Rule::arrow).collect() }
            }
        })
    }

    fn censoring(self, pair: &Pair<Rule>) -> Result<Censoring> {
        let [lo, hi, condition] = self.operands(pair)?;
        let span = Span { end: condition.span.end, ..self.span(pair) };
        Ok(Censoring { bounds: [lo, hi], condition, span })
    }

    fn plate(self, pair: &Pair<Rule>) -> Result<Plate> {
        let quoted = |rule| child(pair, rule).map(|clause| self.word(&required(&clause, Rule::text)));
        Ok(Plate {
            name: self.word(&required(pair, Rule::name)),
            labels: child(pair, Rule::labels).map(|labels| self.words(&labels, Rule::label)),
            size: child(pair, Rule::expression).map(|size| self.expression(size)).transpose()?,
            column: quoted(Rule::column),
            sequences: quoted(Rule::sequences),
        })
    }

    /// A type also covers the untyped names before it.
    fn nodes(self, pair: &Pair<Rule>) -> Result<Form> {
        let mut heads = children(pair, Rule::head).map(|head| self.head(head)).collect::<Result<Vec<_>>>()?;
        let mut following = None;
        for head in heads.iter_mut().rev() {
            following = head.values.take().or(following);
            head.values.clone_from(&following);
        }
        Ok(Form::Nodes { heads, observed: child(pair, Rule::observe_word).is_some() })
    }

    fn head(self, pair: Pair<Rule>) -> Result<Head> {
        let written =
            child(&pair, Rule::labels).map(|set| Type::Labels(self.words(&set, Rule::label), self.span(&set)));
        Ok(Head {
            name: self.word(&required(&pair, Rule::name)),
            subscripts: self.labels(&pair),
            values: written.or_else(|| children(&pair, Rule::name).nth(1).map(|name| Type::Named(self.word(&name)))),
            origin: self.clause(&pair, Rule::origin)?,
        })
    }

    pub(super) fn labels(self, pair: &Pair<Rule>) -> Vec<Label> {
        let label = |label| Label { word: self.word(&label), bare: child(&label, Rule::word).is_some() };
        children(pair, Rule::label).map(label).collect()
    }

    /// The expression after `from` or `where`.
    fn clause(self, pair: &Pair<Rule>, rule: Rule) -> Result<Option<Expr>> {
        child(pair, rule).map(|clause| self.expression(required(&clause, Rule::expression))).transpose()
    }
}
