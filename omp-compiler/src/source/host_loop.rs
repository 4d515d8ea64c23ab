//! A host loop that holds only regions, arithmetic on numbers, swaps and tests, as the macros describe it.
//!
//! It has no types. Those, and the regions, come from watching the host run some iterations.

/// Fewer iterations don't repay the watching. An inner loop of so many runs by itself.
pub const LEAST_ITERATIONS: u64 = 16;

#[derive(Debug)]
pub struct HostLoop {
    pub variables: &'static [Kind],
    pub counter: Option<Counter>,
    pub regions: usize,
    /// After so many iterations, the swaps have put every buffer back where it was.
    pub period: usize,
    pub body: &'static [Step],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// It has a value before an iteration.
    Outer,
    /// An iteration sets it before any use, or it only stands for a type.
    Local,
    /// The length of a slice, which may differ between the iterations of a period.
    Length,
}

#[derive(Clone, Copy, Debug)]
pub struct Counter {
    pub variable: usize,
    pub descends: bool,
    /// Whether it reaches the bound that it goes towards.
    pub is_inclusive: bool,
}

#[derive(Debug)]
pub enum Step {
    Set(usize, Term),
    Region(usize),
    If(Term, &'static [Step], &'static [Step]),
    /// An inner loop, from the first term up to the second.
    For(Counter, [Term; 2], &'static [Step]),
    /// The host prints these, or keeps them where no region looks. A device only stops if that could panic.
    Use(&'static [Term]),
    /// An exit, or any other code that only the host can run.
    Stop,
}

#[derive(Debug)]
pub enum Term {
    Variable(usize),
    /// Its digits, or `true` or `false`, and its suffix.
    Literal(&'static str, &'static str),
    /// The variable that holds a slice, and an index.
    Element(usize, &'static Term),
    /// To the type of a variable.
    Cast(&'static Term, usize),
    /// An operator or a method, by its name in Rust. `if` has three operands.
    Call(&'static str, &'static [Term]),
}
