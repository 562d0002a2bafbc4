//! Names and words in LaTeX, and names for symbols of our own that no reader could take for the model's.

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

/// The first of `wishes` that is free, or else the first of them with a number. `Lambda` in a model rules out Λ.
pub fn spare_name(model: &Model, taken: &[String], wishes: &[&str]) -> String {
    let declared = model.nodes.iter().map(|node| &node.name).chain(model.plates.iter().map(|plate| &plate.name));
    let used: rustc_hash::FxHashSet<String> = declared.chain(taken).map(|name| latex_name(name)).collect();
    let numbered = (1..=used.len() + 1).map(|number| {
        let digits = number.to_string().into_bytes().into_iter().map(|digit| SUBSCRIPTS[usize::from(digit - b'0')]);
        wishes[0].chars().chain(digits).collect()
    });
    let mut names = wishes.iter().map(|wish| wish.to_string()).chain(numbered);
    names.find(|name| !used.contains(&latex_name(name))).expect("there are more candidates than names in use")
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
