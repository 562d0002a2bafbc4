//! The tree of a model as it was written. Names and labels are in NFC.

use crate::fault::Span;

#[derive(Debug)]
pub struct Statement {
    pub form: Form,
    pub span: Span,
}

#[derive(Debug)]
pub enum Form {
    Plate(Plate),
    Const(Head, Expr),
    Data(Head),
    Let(Head, Expr),
    Draw(Box<Draw>),
    Given(Head, Expr),
    Source(String),
    /// `node a, b: type`, or `observe` with no distribution.
    Nodes {
        heads: Vec<Head>,
        observed: bool,
    },
    /// Lists of names, and between each two whether the edge is directed.
    Edges {
        ends: Vec<Vec<Word>>,
        directed: Vec<bool>,
    },
    Score(Score),
    Field(Vec<Statement>),
    /// A statement that could not be read, with the names that it seems to declare.
    Broken(Vec<Word>),
}

#[derive(Clone, Debug)]
pub struct Word {
    pub text: String,
    pub span: Span,
}

#[derive(Debug)]
pub struct Label {
    pub word: Word,
    /// Written as an identifier, so it may instead be a plate's name, or the `_` of a pattern.
    pub bare: bool,
}

#[derive(Debug)]
pub struct Plate {
    pub name: Word,
    pub labels: Option<Vec<Word>>,
    /// A count, or the name of another plate.
    pub size: Option<Expr>,
    pub column: Option<Word>,
    pub sequences: Option<Word>,
}

/// The left of a declaration: `name[subscripts]: values from origin`.
#[derive(Debug)]
pub struct Head {
    pub name: Word,
    pub subscripts: Vec<Label>,
    pub values: Option<Type>,
    pub origin: Option<Expr>,
}

#[derive(Clone, Debug)]
pub enum Type {
    /// A plate, or `binary`.
    Named(Word),
    Labels(Vec<Word>, Span),
}

/// A `~` statement.
#[derive(Debug)]
pub struct Draw {
    pub observed: bool,
    pub head: Head,
    pub distribution: Call,
    pub bounds: Option<[Expr; 2]>,
    pub censoring: Option<Censoring>,
    pub ordered: Option<Span>,
    pub guard: Option<Expr>,
}

/// `censored (lo, hi) if condition`.
#[derive(Debug)]
pub struct Censoring {
    pub bounds: [Expr; 2],
    pub condition: Expr,
    pub span: Span,
}

#[derive(Debug)]
pub struct Score {
    pub scale: Scale,
    pub term: Expr,
    pub guard: Option<Expr>,
}

#[derive(Clone, Copy, Debug)]
pub enum Scale {
    Score,
    Energy,
    Potential,
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// The height of the tree, with each arm of a `match` a level.
    pub depth: usize,
}

#[derive(Debug)]
pub enum ExprKind {
    /// The value, and the text, which is what counts in a label.
    Number(f64, String),
    Text(String),
    Name(String),
    Vector(Vec<Expr>),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Infix(Infix, Box<[Expr; 2]>),
    /// A subscript is absent where `:` is written.
    Subscript(Box<Expr>, Vec<Option<Expr>>),
    If(Box<[Expr; 3]>),
    Match(Vec<Expr>, Vec<Arm>),
    Reduce(Word, Vec<Word>, Box<Expr>),
    Call(Call),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Infix {
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    And,
    Or,
}

#[derive(Debug)]
pub struct Arm {
    pub patterns: Vec<Label>,
    pub value: Expr,
    pub span: Span,
}

#[derive(Debug)]
pub struct Call {
    pub name: Word,
    pub arguments: Vec<Argument>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Argument {
    pub keyword: Option<Word>,
    pub value: Expr,
}

impl Label {
    pub fn is_wildcard(&self) -> bool {
        self.bare && self.word.text == "_"
    }
}

impl Type {
    pub fn span(&self) -> Span {
        match self {
            Self::Named(word) => word.span,
            Self::Labels(_, span) => *span,
        }
    }
}

impl ExprKind {
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Number(..) | Self::Text(_) | Self::Name(_) => Vec::new(),
            Self::Vector(items) => items.iter().collect(),
            Self::Negate(operand) | Self::Not(operand) | Self::Reduce(_, _, operand) => vec![operand],
            Self::Infix(_, operands) => operands.iter().collect(),
            Self::Subscript(base, subscripts) => subscripts.iter().flatten().chain([&**base]).collect(),
            Self::If(parts) => parts.iter().collect(),
            Self::Match(subjects, arms) => subjects.iter().chain(arms.iter().map(|arm| &arm.value)).collect(),
            Self::Call(call) => call.arguments.iter().map(|argument| &argument.value).collect(),
        }
    }
}
