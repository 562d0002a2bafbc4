//! The form of a statement, from the parts of its tree.

use super::Rule;
use super::ast::{Censoring, Draw, Expr, Form, Head, Label, Plate, Scale, Score, Type};
use super::tree::Part;
use crate::fault::{Result, Span};

impl Part<'_> {
    pub(super) fn statement(self) -> Result<Form> {
        let head = || self.required(Rule::head).head();
        let value = || self.required(Rule::expression).expression();
        Ok(match self.rule() {
            Rule::plate => Form::Plate(self.plate()?),
            Rule::constant => Form::Const(head()?, value()?),
            Rule::data => Form::Data(head()?),
            Rule::definition => Form::Let(head()?, value()?),
            Rule::given => Form::Given(head()?, value()?),
            Rule::source => Form::Source(self.required(Rule::text).text().trim_matches('"').to_owned()),
            Rule::nodes => self.nodes()?,
            Rule::score => {
                let scale = match self.parts().next().map(Part::rule) {
                    Some(Rule::energy_word) => Scale::Energy,
                    Some(Rule::potential_word) => Scale::Potential,
                    _ => Scale::Score,
                };
                Form::Score(Score { scale, term: value()?, guard: self.clause(Rule::guard)? })
            }
            Rule::draw => Form::Draw(Box::new(Draw {
                observed: self.child(Rule::observe_word).is_some(),
                head: head()?,
                distribution: self.call()?,
                bounds: self.child(Rule::bounds).map(Part::operands).transpose()?,
                censoring: self.child(Rule::censoring).map(Part::censoring).transpose()?,
                ordered: self.child(Rule::ordered_word).map(Part::span),
                guard: self.clause(Rule::guard)?,
            })),
            _ => {
                let ends = self.children(Rule::ends).map(|ends| ends.words(Rule::name)).collect();
                let edges = self.parts().map(Part::rule).filter(|&rule| rule != Rule::ends);
                Form::Edges { ends, directed: edges.map(|rule| rule == Rule::arrow).collect() }
            }
        })
    }

    fn censoring(self) -> Result<Censoring> {
        let [lo, hi, condition] = self.operands()?;
        let span = Span { end: condition.span.end, ..self.span() };
        Ok(Censoring { bounds: [lo, hi], condition, span })
    }

    fn plate(self) -> Result<Plate> {
        let quoted = |rule| self.child(rule).map(|clause| clause.required(Rule::text).word());
        Ok(Plate {
            name: self.required(Rule::name).word(),
            labels: self.child(Rule::labels).map(|labels| labels.words(Rule::label)),
            size: self.child(Rule::expression).map(Part::expression).transpose()?,
            column: quoted(Rule::column),
            sequences: quoted(Rule::sequences),
        })
    }

    /// A type also covers the untyped names before it.
    fn nodes(self) -> Result<Form> {
        let mut heads = self.children(Rule::head).map(Part::head).collect::<Result<Vec<_>>>()?;
        let mut following = None;
        for head in heads.iter_mut().rev() {
            following = head.values.take().or(following);
            head.values.clone_from(&following);
        }
        Ok(Form::Nodes { heads, observed: self.child(Rule::observe_word).is_some() })
    }

    fn head(self) -> Result<Head> {
        let written = self.child(Rule::labels).map(|set| Type::Labels(set.words(Rule::label), set.span()));
        Ok(Head {
            name: self.required(Rule::name).word(),
            subscripts: self.labels(),
            values: written.or_else(|| self.children(Rule::name).nth(1).map(|name| Type::Named(name.word()))),
            origin: self.clause(Rule::origin)?,
        })
    }

    pub(super) fn labels(self) -> Vec<Label> {
        let label = |label: Self| Label { word: label.word(), bare: label.child(Rule::word).is_some() };
        self.children(Rule::label).map(label).collect()
    }

    /// The expression after `from` or `where`.
    fn clause(self, rule: Rule) -> Result<Option<Expr>> {
        self.child(rule).map(|clause| clause.required(Rule::expression).expression()).transpose()
    }
}
