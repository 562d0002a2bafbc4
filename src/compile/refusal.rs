//! Why a node has no conjugate update, as a message that points at the term to blame.

use super::form::Blame;
use crate::distribution::Family;
use crate::fault::Span;
use crate::model::{Factor, Model, NodeId};

#[derive(Clone, Debug)]
pub struct Refusal {
    /// The end of "`w` has no conjugate update: …".
    pub reason: String,
    pub span: Span,
    pub label: String,
    pub help: Option<&'static str>,
}

impl Refusal {
    pub fn new(reason: impl Into<String>, span: Span, label: impl Into<String>) -> Self {
        Self { reason: reason.into(), span, label: label.into(), help: None }
    }

    /// `fallback` is the argument that holds the blamed term, for when the compiler made that term up.
    pub fn blaming(reason: impl Into<String>, blame: &Blame, fallback: Span) -> Self {
        Self::new(reason, blame.term.span().unwrap_or(fallback), format!("this {}", blame.reason))
    }

    #[must_use]
    pub fn help(self, help: &'static str) -> Self {
        Self { help: Some(help), ..self }
    }

    /// A bound, censoring or an order changes the density of a factor in a way that no rule covers.
    pub fn if_constrained(model: &Model, factor: &Factor, refused: &[NodeId]) -> Result<(), Self> {
        let subject = match refused.contains(&factor.node) {
            true => "it".into(),
            false => format!("its child `{}`", model[factor.node].name),
        };
        if factor.bounds.is_some() {
            Err(Self::new(format!("{subject} is truncated"), factor.span, "`within` changes this density"))
        } else if let Some(censoring) = &factor.censoring {
            Err(Self::new(
                format!("{subject} is censored"),
                censoring.span,
                "no rule covers the probability of an interval",
            ))
        } else if factor.ordered {
            Err(Self::new(format!("{subject} is ordered"), factor.span, "`ordered` ties these elements together"))
        } else {
            Ok(())
        }
    }
}

/// "a Gamma", "an InvGamma".
pub fn with_article(family: Family) -> String {
    let name = family.name();
    let is_vowel = name.starts_with(['E', 'I', 'O']) || name.starts_with("Mv") || name == "LKJ";
    format!("{} {name}", if is_vowel { "an" } else { "a" })
}

/// What a sentence calls an argument of the family, where its keyword is too short to read as a word.
pub fn argument_name(family: Family, place: usize) -> &'static str {
    match family.parameters()[place].name {
        "var" => "variance",
        "cov" => "covariance",
        "lo" => "lower bound",
        "hi" => "upper bound",
        "df" => "degrees of freedom",
        name => name,
    }
}
