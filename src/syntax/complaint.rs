//! Why a statement could not be read, in the user's terms, with the fix for habits from other languages.

use pest::error::{Error, ErrorVariant, InputLocation};

use super::Rule;
use super::layout::{Line, is_opener, openers};
use super::shape::Shape;
use super::token::{Class, Token};
use crate::fault::{Fault, Span, listed, nearest};

const TYPES: [&str; 9] = ["real", "int", "vector", "row_vector", "matrix", "simplex", "array", "var", "param"];

pub fn explain(line: &Line, shape: &Shape, error: &Error<Rule>) -> Fault {
    let (InputLocation::Pos(offset) | InputLocation::Span((offset, _))) = error.location;
    let tokens = &line.tokens[..];
    let stop = shape.spans.partition_point(|span| span.end <= offset);
    let rules = match &error.variant {
        ErrorVariant::ParsingError { positives, .. } => &positives[..],
        ErrorVariant::CustomError { .. } => &[],
    };
    if let Some(fault) = foreign_statement(tokens, stop).or_else(|| unclosed(tokens, stop)) {
        return fault;
    }
    let expected = expectation(rules);
    let fault = match tokens.get(stop) {
        Some(token) if token.class == Class::LineEnd => {
            Fault::new(format!("expected {expected} before the end of the line"))
                .at(tokens[stop - 1].span, "after this")
        }
        Some(token) => Fault::new(format!("expected {expected}, found {}", shown(token))).at(token.span, "here"),
        None => {
            let last = &tokens[tokens.len() - 1];
            Fault::new(format!("expected {expected} after {}", shown(last))).at(last.span, "the statement ends here")
        }
    };
    match habit(tokens, stop) {
        Some(help) => fault.help(help),
        None => fault,
    }
}

/// A whole statement in the manner of another language, or with a misspelt first word.
fn foreign_statement(tokens: &[Token], stop: usize) -> Option<Fault> {
    let first = &tokens[0];
    let text = |place: usize| tokens.get(place).map_or("", |token| token.text);
    let fault = |message: &str, span: Span, help: &str| Some(Fault::new(message).at(span, "here").help(help));
    let name = text(usize::from(is_opener(first.text) && stop > 1));
    if first.text == "for" && stop <= 1 {
        let help = "declare `plate n`; a statement such as `y[n] ~ …` then holds for every n";
        fault("there are no `for` loops", first.span, help)
    } else if text(stop) == "{" && stop + 1 == tokens.len() && stop <= 2 && !["plate", "node"].contains(&first.text) {
        fault(
            "a model has no blocks",
            first.span,
            "write its statements one a line, in any order, with no braces around them",
        )
    } else if ["import", "library", "require", "using"].contains(&first.text) && stop <= 1 {
        fault("a model imports nothing", first.span, "leave this out: every function and distribution is built in")
    } else if TYPES.contains(&first.text)
        && (stop == 1 && text(2) != "-" || tokens.get(stop).is_some_and(|token| token.class == Class::Word))
        && !tokens.iter().any(|token| token.text == "~")
    {
        let help = "`data x[n]` declares an input, and `x ~ …` a random node, with `within (lo, hi)` for any bounds";
        fault("a node is declared with no type", first.span, help)
    } else if stop == 1
        && text(1) == "("
        && let Some(inverse) = [("logit", "sigmoid"), ("log", "exp")].iter().find(|link| link.0 == first.text)
    {
        let help = format!("apply its inverse on the right: `let {} = {}(…)`", text(2), inverse.1);
        fault("a link function cannot stand on the left", first.span, &help)
    } else if text(stop) == "="
        && (!is_opener(first.text) || first.text == "observe")
        && let Some(family) = [stop + 1, stop + 3].into_iter().find(|&at| {
            text(at).starts_with(char::is_uppercase) && text(at + 1) == "(" && (at == stop + 1 || text(at - 1) == ".")
        })
    {
        let left = if first.text == "observe" {
            format!("observe {}", String::from_iter((1..stop).map(text)))
        } else {
            name.to_owned()
        };
        fault("a random node is declared with `~`", tokens[stop].span, &format!("write `{left} ~ {}(…)`", text(family)))
    } else if text(stop) == "<" && text(stop + 1) == "-" {
        let span = Span { end: tokens[stop + 1].span.end, ..tokens[stop].span };
        fault(
            "`<-` does not define a node",
            span,
            &format!("write `let {name} = …`, or `const {name} = …` for a constant"),
        )
    } else if text(stop) == "="
        && !is_opener(first.text)
        && stop > 0
        && !tokens[..stop].iter().any(|token| token.text == "~")
    {
        let help = format!("write `let {name} = …`, `const {name} = …`, or `{name} ~ …` for a random node");
        fault("a definition starts with `let` or `const`", first.span, &help)
    } else if stop <= 1 && ["where", "within", "censored", "ordered"].contains(&first.text) {
        fault(&format!("`{name}` cannot start a line"), first.span, "keep it on the last line of its statement")
    } else if stop == 1 && text(2) == "(" && text(1).starts_with(char::is_uppercase) {
        fault(&format!("expected `~` after `{name}`"), tokens[1].span, &format!("write `{name} ~ {}(…)`", text(1)))
    } else if stop == 1 && first.class == Class::Word && tokens.get(1)?.class == Class::Word && !is_opener(first.text) {
        let help = match nearest(first.text, openers()) {
            Some(opener) => format!("did you mean `{opener}`?"),
            None => format!("besides `name ~ …` and edges, the statements are {}", listed(openers().chain(["field"]))),
        };
        fault(&format!("no statement starts with `{}`", first.text), first.span, &help)
    } else {
        None
    }
}

pub fn unclosed_quotation(mark: &Token) -> Fault {
    let fault = Fault::new("this quotation is never closed").at(mark.span, "it opens here");
    fault.help("end it with `\"` on the same line")
}

/// A quotation mark or a bracket that is still open where reading stopped.
fn unclosed(tokens: &[Token], stop: usize) -> Option<Fault> {
    if let Some(token) = tokens.get(stop) {
        return (token.text == "\"").then(|| unclosed_quotation(token));
    }
    let mut open = Vec::new();
    for token in tokens {
        match token.text {
            "(" => open.push((token, ')')),
            "[" => open.push((token, ']')),
            "{" => open.push((token, '}')),
            ")" | "]" | "}" => drop(open.pop()),
            _ => {}
        }
    }
    let (bracket, closer) = open.pop()?;
    let fault = Fault::new(format!("this `{}` is never closed", bracket.text)).at(bracket.span, "it opens here");
    Some(fault.help(format!("add the missing `{closer}`")))
}

fn habit(tokens: &[Token], stop: usize) -> Option<&'static str> {
    let text = |place: Option<usize>| place.and_then(|place| tokens.get(place)).map_or("", |token| token.text);
    let (before, found, after) = (text(stop.checked_sub(1)), text(Some(stop)), text(Some(stop + 1)));
    let has = |text: &str| tokens[..stop].iter().any(|token| token.text == text);
    let is_followed_by = |text: &str| tokens[stop..].iter().any(|token| token.text == text);
    let is_operand =
        |place: usize| tokens.get(place).is_some_and(|token| [Class::Word, Class::Number].contains(&token.class));
    Some(match (before, found) {
        (_, "**") => "a power is written `x ^ 2`",
        (_, "&&" | "&") => "write `and`",
        (_, "||" | "|") => "write `or`",
        (_, "!") => "write `not`",
        (_, "//" | "/*") => "a comment starts with `#`",
        (_, "%" | "@") => "a product of vectors is `dot(a, b)`, and a remainder `a - b * floor(a / b)`",
        (_, "$") => "a column goes by its own name: declare `data x[n]`, and write `x[n]`",
        (_, "if") if stop > 1 && !has("censored") && (has("=") && !has("~") || is_followed_by("else")) => {
            "the condition comes first: `if condition then a else b`"
        }
        ("np" | "math" | "pm" | "pt" | "jnp" | "torch" | "dist", ".") => {
            "functions and distributions take no prefix: write `exp(x)`"
        }
        (_, "(") if stop == 1 || stop == 2 && is_opener(tokens[0].text) => {
            "indices go in square brackets, as in `w[k]`"
        }
        ("[", "]") if has("=") || has("~") => "a name alone is the whole vector, as in `dot(w, w)`",
        _ if stop > 1 && tokens[..stop].iter().rev().take(2).any(|token| token.text == "~") => {
            "a distribution follows `~`, as in `y[n] ~ Normal(a + b * x[n], sd = s)`"
        }
        (_, "?") => "write `if condition then a else b`",
        (_, "'" | "“" | "”" | "‘" | "’") => "text goes between plain double quotes: \"like this\"",
        (_, "−" | "–" | "—") => "write a plain `-`",
        (_, "×" | "·") => "write `*`",
        (_, "∼") => "write a plain `~`",
        (_, "≤" | "≥" | "≠") => "write `<=`, `>=` or `!=`",
        (_, "+") if after == "=" => "`score e` adds e to the log density",
        (_, "+" | "-" | "*" | "/" | "^" | "~" | "and" | "or") if stop == 0 => {
            "to run a statement on, end the line before with the operator, or open a bracket"
        }
        (_, "if" | "then" | "else" | "match" | "and" | "or" | "not") if stop <= 1 => "this word cannot be a name",
        (")", "T" | "I") => "truncation is written `within (lo, hi)`",
        (")", "C") => "censoring is written `censored (lo, hi) if condition`",
        (")", "" | "where") if has("censored") && !has("if") => {
            "say which elements are censored: `censored (lo, hi) if condition`"
        }
        (_, "within" | "censored" | "ordered" | "where") if has("~") => {
            "after a distribution come `within`, `censored`, `ordered` and `where`, in that order"
        }
        (_, "where") if has("let") || has("const") => "define it by cases with `if condition then a else b`",
        (_, "from") if has("~") => "`from` goes before the `~`",
        ("from" | "by" | "source", _) => "write the name in double quotes",
        (_, "~") if has("data") => "a random node whose values are in the data is written `observe y[n] ~ …`",
        (_, "~") if has("let") || has("const") => "a random node takes no `let` or `const`",
        (_, "=") if tokens[0].text == "data" => "values come from `--data`; for values written here use `const`",
        (_, "=") if has("where") || has("if") => "equality is written `==`",
        (_, "->" | ":") if has("match") => "an arm is written `pattern => value`",
        (_, ",") if has("=>") => "an arm ends with `;` or with its line",
        ("[" | ",", "," | "]") if has("[") => "`:` leaves an axis whole, as in `A[:, k]`",
        (_, ":") if has("=") || has("~") => {
            "there are no ranges: a plate's name runs over it, and `plate k = 5` has labels 1 to 5"
        }
        (_, ".") if is_operand(stop + 1) => {
            "a name has only letters, digits and `_`; name another column with `from \"a.b\"`"
        }
        (_, "+" | "-") if has("[") && !has("~") && !has("=") => {
            "an index on the left is a plate or a label: shift those on the right, as in `y[t] ~ Normal(y[t - 1], …)`"
        }
        _ if stop > 0 && tokens[stop - 1].class == Class::Number && (is_operand(stop) || found == "(") => {
            "a product needs its `*`, and a list its commas"
        }
        _ if stop > 2 && (has("=") || has("~")) && is_operand(stop) && (is_operand(stop - 1) || before == "]") => {
            "a product needs its `*`, and a list its commas"
        }
        _ => return None,
    })
}

/// What could have come next. Much that the grammar would accept is optional, and is left unsaid.
fn expectation(rules: &[Rule]) -> String {
    const PHRASES: [(&[Rule], &str); 18] = [
        (&[Rule::expression, Rule::argument, Rule::number, Rule::group], "a value"),
        (&[Rule::label, Rule::arm], "a label"),
        (&[Rule::name, Rule::head, Rule::ends], "a name"),
        (&[Rule::text], "text in double quotes"),
        (&[Rule::labels], "labels in braces"),
        (&[Rule::tilde], "`~`"),
        (&[Rule::arrow], "`->`"),
        (&[Rule::equals], "`=`"),
        (&[Rule::if_word], "`if`"),
        (&[Rule::then_word], "`then`"),
        (&[Rule::else_word], "`else`"),
        (&[Rule::yields], "`=>`"),
        (&[Rule::open_round, Rule::arguments], "`(`"),
        (&[Rule::open_curly], "`{`"),
        (&[Rule::close_round], "`)`"),
        (&[Rule::close_square], "`]`"),
        (&[Rule::close_curly], "`}`"),
        (&[Rule::EOI], "the end of the statement"),
    ];
    if rules.contains(&Rule::draw) {
        return "a statement".to_owned();
    }
    let wanted = PHRASES.iter().filter(|(any, _)| any.iter().any(|rule| rules.contains(rule)));
    let mut phrases: Vec<&str> = wanted.map(|&(_, phrase)| phrase).collect();
    if matches!(phrases[..], ["a value" | "a name", ..]) {
        phrases.truncate(1);
    } else if rules.contains(&Rule::comma) && !rules.contains(&Rule::tilde) {
        phrases.insert(0, "`,`");
    }
    if phrases.is_empty() { "a statement".to_owned() } else { phrases.join(" or ") }
}

fn shown(token: &Token) -> String {
    match token.text.chars().next() {
        Some(first) if token.class == Class::Symbol && !first.is_ascii_graphic() => {
            format!("`{}` (U+{:04X})", first.escape_debug(), u32::from(first))
        }
        _ => format!("`{}`", token.text),
    }
}
