//! Names and words in LaTeX, and names for symbols of our own that no reader could take for the model's.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::Model;
use crate::render::terminal::printable;

const GREEK: [(char, &str); 35] = [
    ('α', "alpha"),
    ('β', "beta"),
    ('γ', "gamma"),
    ('δ', "delta"),
    ('ε', "epsilon"),
    ('ζ', "zeta"),
    ('η', "eta"),
    ('θ', "theta"),
    ('ι', "iota"),
    ('κ', "kappa"),
    ('λ', "lambda"),
    ('μ', "mu"),
    ('ν', "nu"),
    ('ξ', "xi"),
    ('π', "pi"),
    ('ρ', "rho"),
    ('σ', "sigma"),
    ('ς', "varsigma"),
    ('τ', "tau"),
    ('υ', "upsilon"),
    ('φ', "phi"),
    ('χ', "chi"),
    ('ψ', "psi"),
    ('ω', "omega"),
    ('Γ', "Gamma"),
    ('Δ', "Delta"),
    ('Θ', "Theta"),
    ('Λ', "Lambda"),
    ('Ξ', "Xi"),
    ('Π', "Pi"),
    ('Σ', "Sigma"),
    ('Υ', "Upsilon"),
    ('Φ', "Phi"),
    ('Ψ', "Psi"),
    ('Ω', "Omega"),
];

const SUBSCRIPTS: [char; 10] = ['₀', '₁', '₂', '₃', '₄', '₅', '₆', '₇', '₈', '₉'];

/// The names given out so far, as they are typeset.
#[derive(Default)]
pub struct Taken {
    names: FxHashSet<String>,
    /// By stem: the last number that it was given.
    numbers: FxHashMap<String, usize>,
}

impl Taken {
    /// `Lambda` in a model rules out Λ.
    pub fn is_free(&self, model: &Model, name: &str) -> bool {
        let typeset = latex_name(name);
        let is_declared =
            |name: &String| model.find(name).is_some() || model.plates.iter().any(|plate| plate.name == *name);
        !self.names.contains(&typeset)
            && !spellings(name).iter().any(|other| is_declared(other) && latex_name(other) == typeset)
    }

    /// The first of `wishes` that is free, or else the first of them with a number.
    pub fn take(&mut self, model: &Model, wishes: &[&str]) -> String {
        let mut name = wishes.iter().find(|wish| self.is_free(model, wish)).unwrap_or(&wishes[0]).to_string();
        while !self.is_free(model, &name) {
            let number = self.numbers.entry(wishes[0].into()).or_default();
            *number += 1;
            name = wishes[0].to_owned() + &lowered(&number.to_string());
        }
        self.names.insert(latex_name(&name));
        name
    }
}

/// A name that need only differ from the model's.
pub fn spare_name(model: &Model, wishes: &[&str]) -> String {
    Taken::default().take(model, wishes)
}

/// The ways in which a model might write a symbol.
fn spellings(name: &str) -> Vec<String> {
    let [stem, subscript] = symbol(name);
    let spelled = GREEK.iter().find(|known| known.0.to_string() == stem).map(|known| known.1);
    let tails = [lowered(&subscript), subscript];
    let joined = |stem: &str| {
        tails.iter().flat_map(|tail| [format!("{stem}{tail}"), format!("{stem}_{tail}")]).collect::<Vec<_>>()
    };
    spelled.into_iter().chain([stem.as_str()]).flat_map(joined).collect()
}

fn lowered(digits: &str) -> String {
    digits.chars().map(|c| c.to_digit(10).map_or(c, |digit| SUBSCRIPTS[digit as usize])).collect()
}

/// The letter and the subscript of a name: `alpha_u` is α with a subscript, and so is `alpha0`. Any other is one word.
pub fn symbol(name: &str) -> [String; 2] {
    let plain_digit = |c: char| SUBSCRIPTS.iter().zip('0'..='9').find(|pair| *pair.0 == c).map_or(c, |pair| pair.1);
    let name: String = name.chars().map(plain_digit).collect();
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let parts = name.split_once('_').filter(|parts| !parts.1.is_empty()).unwrap_or((stem, &name[stem.len()..]));
    let spelled =
        |word: &str| GREEK.iter().find(|known| known.1 == word).map_or(word.to_owned(), |known| known.0.to_string());
    if letter(parts.0).is_some() { [parts.0, parts.1].map(spelled) } else { [name, String::new()] }
}

pub fn latex_name(name: &str) -> String {
    let bare = name.trim_end_matches(['′', '*']);
    let marks = name[bare.len()..].replace('′', "'").replace('*', "^{*}");
    match symbol(bare) {
        [stem, subscript] if subscript.is_empty() => word(&stem) + &marks,
        [stem, subscript] => format!("{}_{{{}}}{marks}", word(&stem), word(&subscript)),
    }
}

/// For running text, or the inside of `\text`.
pub fn latex_words(words: &str) -> String {
    let escape = |c: char| match (c, greek(c)) {
        (_, Some(name)) => format!(r"$\{name}$"),
        ('#' | '$' | '%' | '&' | '_' | '{' | '}', _) => format!(r"\{c}"),
        ('\\', _) => r"\textbackslash{}".into(),
        ('^', _) => r"\textasciicircum{}".into(),
        ('~', _) => r"\textasciitilde{}".into(),
        ('<' | '>' | '|', _) => format!("${c}$"),
        ('²', _) => "$^2$".into(),
        ('…', _) => r"\dots{}".into(),
        ('"', _) => r"\texttt{\char34}".into(),
        ('–', _) => "--".into(),
        ('“', _) => "``".into(),
        ('”', _) => "''".into(),
        _ => c.to_string(),
    };
    printable(words).chars().map(escape).collect()
}

fn word(name: &str) -> String {
    letter(name).unwrap_or_else(|| match name {
        _ if name.chars().all(|c| c.is_ascii_digit()) => name.into(),
        _ if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
            format!(r"\mathit{{{}}}", latex_words(name))
        }
        _ => format!(r"\textit{{{}}}", latex_words(name)),
    })
}

fn letter(name: &str) -> Option<String> {
    match name.chars().collect::<Vec<_>>()[..] {
        [c] if c.is_ascii_alphabetic() => Some(name.into()),
        [c] => greek(c).map(|name| format!(r"\{name}")),
        _ => GREEK.iter().any(|known| known.1 == name).then(|| format!(r"\{name}")),
    }
}

fn greek(letter: char) -> Option<&'static str> {
    GREEK.iter().find(|known| known.0 == letter).map(|known| known.1)
}
