//! Matching a call's arguments to parameters, and a distribution's keywords to its family.

use super::{Checker, either};
use crate::distribution::{Family, Link, MatrixSpread, Pace, Spread};
use crate::fault::{Fault, Result, listed};
use crate::syntax::ast::{Call, Draw, Expr, Word};

/// Within a name, a family that may be written with no keyword comes first.
#[rustfmt::skip]
const FAMILIES: [Family; 40] = {
    use Family::*;
    [
        Normal(Spread::Sd), Normal(Spread::Var), Normal(Spread::Precision), StudentT, Cauchy, Laplace, Logistic, Uniform,
        Flat, Gamma(Pace::Rate), Gamma(Pace::Scale), InvGamma, Exponential(Pace::Rate), Exponential(Pace::Scale),
        LogNormal(Spread::Sd), LogNormal(Spread::Var), LogNormal(Spread::Precision), Weibull, HalfNormal, HalfCauchy,
        HalfStudentT, Beta, Bernoulli(Link::Identity), Bernoulli(Link::Canonical), Binomial(Link::Identity),
        Binomial(Link::Canonical), BetaBinomial, Poisson(Link::Identity), Poisson(Link::Canonical), NegBinomial,
        Categorical(Link::Identity), Categorical(Link::Canonical), OrderedLogistic, MvNormal(MatrixSpread::Cov),
        MvNormal(MatrixSpread::Precision), Dirichlet, Multinomial, Wishart, InvWishart, Lkj,
    ]
};

/// What BUGS, R, Stan and Python call a distribution, in lower case and without underscores.
const OTHER_NAMES: [(&str, &[&str]); 24] = [
    ("Normal", &["dnorm", "norm", "n", "gaussian", "stdnormal"]),
    ("StudentT", &["dt", "t", "student"]),
    ("Laplace", &["ddexp", "doubleexponential"]),
    ("Logistic", &["dlogis"]),
    ("Uniform", &["dunif", "unif", "u"]),
    ("Gamma", &["dgamma"]),
    ("InvGamma", &["inversegamma"]),
    ("Exponential", &["dexp", "exp", "expon"]),
    ("LogNormal", &["dlnorm"]),
    ("Weibull", &["dweib"]),
    ("Beta", &["dbeta"]),
    ("Bernoulli", &["dbern", "bern", "bernoullilogit"]),
    ("Binomial", &["dbin", "dbinom", "binom", "binomiallogit"]),
    ("BetaBinomial", &["dbetabin", "betabinom"]),
    ("Poisson", &["dpois", "poissonlog"]),
    ("NegBinomial", &["dnegbin", "dnbinom", "negativebinomial", "negbinomial2"]),
    ("Categorical", &["dcat", "cat", "discrete", "categoricallogit"]),
    ("OrderedLogistic", &["orderedlogit", "ordlogit", "dordlogit"]),
    ("MvNormal", &["dmnorm", "mvn", "multinormal", "multinormalprec", "multivariatenormal"]),
    ("Dirichlet", &["ddirch", "ddirich", "dir"]),
    ("Multinomial", &["dmulti"]),
    ("Wishart", &["dwish"]),
    ("InvWishart", &["inversewishart"]),
    ("LKJ", &["lkj", "lkjcorr", "lkjcorrcholesky", "lkjcholesky"]),
];

impl Checker<'_> {
    /// The family, and its arguments in order. Only the `n` of an observed Multinomial may be absent.
    pub(super) fn distribution<'e>(&mut self, draw: &'e Draw) -> Option<(Family, Vec<Option<&'e Expr>>)> {
        choose(&draw.distribution, draw.observed).map_err(|fault| self.faults.push(fault)).ok()
    }
}

fn choose(call: &Call, observed: bool) -> Result<(Family, Vec<Option<&Expr>>)> {
    let variants = variants(&call.name.text);
    let Some(&plain) = variants.first() else { return Err(unknown_distribution(&call.name)) };
    let usage = format!("write {}", usage(&variants));
    let keywords = || call.arguments.iter().filter_map(|argument| argument.keyword.as_ref());
    let has = |family: Family, keyword: &Word| names(family).contains(&keyword.text.as_str());
    if let Some(keyword) = keywords().find(|keyword| !variants.iter().any(|&family| has(family, keyword))) {
        return Err(no_such_keyword(call, keyword).help(usage));
    }
    let fitting: Vec<Family> =
        variants.iter().copied().filter(|&family| keywords().all(|word| has(family, word))).collect();
    let choices = || {
        either(&variants.iter().filter_map(|&family| Some(format!("`{}`", names(family).pop()?))).collect::<Vec<_>>())
    };
    let family = match fitting[..] {
        [family] => family,
        [] => {
            let fault = Fault::new(format!("{} takes only one of {}", plain.name(), choices()));
            return Err(fault.at(call.span, "more than one is given").help(usage));
        }
        _ if needs_no_keyword(plain) || call.arguments.len() > names(plain).len() => plain,
        _ => {
            let last = call.arguments.get(names(plain).len() - 1).filter(|argument| argument.keyword.is_none());
            let fault = Fault::new(format!("{} needs {} by name, since textbooks disagree", plain.name(), choices()));
            let (span, label) = last.map_or((call.span, "none is given"), |last| (last.value.span, "which is this?"));
            return Err(fault.at(span, label).help(usage));
        }
    };
    if let (Family::Multinomial, true, [only]) = (family, observed, &call.arguments[..])
        && only.keyword.as_ref().is_none_or(|keyword| keyword.text == "probs")
    {
        return Ok((family, vec![None, Some(&only.value)]));
    }
    let arguments = assign(call, &names(family), names(family).len()).map_err(|fault| fault.help(usage))?;
    Ok((family, arguments))
}

/// The argument for each of `parameters`, of which the first `required` must be given.
pub fn assign<'e>(call: &'e Call, parameters: &[&str], required: usize) -> Result<Vec<Option<&'e Expr>>> {
    let (name, mut assigned) = (&call.name.text, vec![None; parameters.len()]);
    if let Some(extra) = call.arguments.get(parameters.len()) {
        let message =
            format!("{name} takes {}, not {}", super::counted(parameters.len(), "argument"), call.arguments.len());
        return Err(Fault::new(message).at(extra.value.span, "one too many"));
    }
    for (position, argument) in call.arguments.iter().enumerate() {
        let place = match &argument.keyword {
            Some(keyword) => parameters
                .iter()
                .position(|&name| name == keyword.text)
                .ok_or_else(|| no_such_keyword(call, keyword))?,
            None => position,
        };
        if assigned[place].replace(&argument.value).is_some() {
            let fault = Fault::new(format!("the `{}` of {name} is given twice", parameters[place]));
            return Err(fault.at(argument.value.span, "given again here"));
        }
    }
    let missing = parameters[..required].iter().zip(&assigned).filter(|(_, argument)| argument.is_none());
    match listed(missing.map(|(name, _)| format!("`{name}`"))) {
        missing if missing.is_empty() => Ok(assigned),
        missing => Err(Fault::new(format!("{name} is missing its {missing}")).at(call.span, "here")),
    }
}

pub fn is_distribution(name: &str) -> bool {
    !variants(name).is_empty()
}

fn variants(name: &str) -> Vec<Family> {
    FAMILIES.into_iter().filter(|family| family.name() == name).collect()
}

fn names(family: Family) -> Vec<&'static str> {
    family.parameters().iter().map(|parameter| parameter.name).collect()
}

fn needs_no_keyword(family: Family) -> bool {
    use Family::{Bernoulli, Binomial, Categorical, Poisson};
    matches!(family, Bernoulli(link) | Binomial(link) | Poisson(link) | Categorical(link) if link == Link::Identity)
}

/// Each way to call a distribution: "`Gamma(shape, rate = …)` or `Gamma(shape, scale = …)`".
fn usage(variants: &[Family]) -> String {
    let call = |&family: &Family| {
        let keyword = if variants.len() > 1 && !needs_no_keyword(family) { " = …" } else { "" };
        format!("`{}({}{keyword})`", family.name(), names(family).join(", "))
    };
    either(&variants.iter().map(call).collect::<Vec<_>>())
}

fn no_such_keyword(call: &Call, keyword: &Word) -> Fault {
    Fault::new(format!("{} has no argument `{}`", call.name.text, keyword.text)).at(keyword.span, "unknown argument")
}

fn unknown_distribution(word: &Word) -> Fault {
    let fault = Fault::new(format!("there is no distribution `{}`", word.text)).at(word.span, "unknown distribution");
    let plain = word.text.to_lowercase().replace('_', "");
    let mut known = FAMILIES.map(Family::name).to_vec();
    known.dedup();
    // R draws with `rnorm` from what `dnorm` measures.
    let density = plain.strip_prefix('r').map(|rest| format!("d{rest}")).unwrap_or_default();
    let foreign = OTHER_NAMES
        .iter()
        .find(|(_, others)| others.contains(&plain.as_str()) || others.contains(&density.as_str()))
        .map(|&(name, _)| name);
    match foreign.or_else(|| crate::fault::nearest(&plain, known.iter().copied())) {
        Some(name) => {
            let caution = if plain == "dnorm" { " BUGS gives a precision, and R an sd" } else { "" };
            fault.help(format!("did you mean {}?{caution}", usage(&variants(name))))
        }
        None => fault.help(format!("the distributions are {}; `score` adds any other log density", listed(known))),
    }
}
