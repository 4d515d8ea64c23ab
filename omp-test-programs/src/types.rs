//! The types of random code.

use std::fmt::{self, Display};

use fastrand::Rng;

use crate::pick;

#[derive(Clone, PartialEq)]
pub enum Type {
    Integer(&'static str),
    Float(&'static str),
    Bool,
    Pair(Box<Type>, Box<Type>),
    Array(Box<Type>, usize),
    Option(Box<Type>),
    /// The harness's struct and enum.
    Record,
    Shape,
}

const USUAL: [&str; 6] = ["i32", "u32", "u8", "i64", "u64", "usize"];
const RARE: [&str; 6] = ["i8", "i16", "u16", "isize", "i128", "u128"];

impl Type {
    pub fn number(name: &str) -> Self {
        let integers = USUAL.into_iter().chain(RARE).map(Self::Integer);
        let mut all = integers.chain(["f32", "f64"].map(Self::Float));
        all.find(|ty| ty.to_string() == name)
            .expect("a number type")
    }

    pub fn has_float(&self) -> bool {
        match self {
            Self::Integer(_) | Self::Bool => false,
            Self::Float(_) | Self::Record | Self::Shape => true,
            Self::Pair(first, second) => first.has_float() || second.has_float(),
            Self::Array(inner, _) | Self::Option(inner) => inner.has_float(),
        }
    }

    pub fn integer(random: &mut Rng) -> Self {
        let names = pick(random, &[USUAL, USUAL, RARE]);
        Self::Integer(pick(random, &names))
    }

    pub fn float(random: &mut Rng) -> Self {
        Self::Float(pick(random, &["f32", "f64"]))
    }

    pub fn any(random: &mut Rng, depth: u32) -> Self {
        let inner = |random: &mut Rng| Box::new(Self::any(random, depth - 1));
        match random.u32(..if depth == 0 { 9 } else { 16 }) {
            0..6 => Self::integer(random),
            6..8 => Self::float(random),
            8 => Self::Bool,
            9 => Self::Pair(inner(random), inner(random)),
            10..13 => Self::Array(inner(random), random.usize(1..6)),
            13 => Self::Option(inner(random)),
            14 => Self::Record,
            _ => Self::Shape,
        }
    }

    /// Each way to a part of a value, and the part's type. `$K` stands for an index.
    pub fn parts(&self) -> Vec<(String, Type)> {
        let direct = match self {
            Self::Pair(first, second) => {
                vec![
                    (".0".into(), *first.clone()),
                    (".1".into(), *second.clone()),
                ]
            }
            Self::Array(element, length) => vec![(format!("[$K % {length}]"), *element.clone())],
            Self::Record => vec![
                (".tag".into(), Self::Integer("u8")),
                (".weight".into(), Self::Float("f32")),
                (".pair".into(), Self::Array(Self::Integer("i32").into(), 2)),
                (".flag".into(), Self::Bool),
            ],
            _ => vec![],
        };
        let mut all = vec![(String::new(), self.clone())];
        for (step, part) in direct {
            let further = part.parts().into_iter();
            all.extend(further.map(|(rest, ty)| (format!("{step}{rest}"), ty)));
        }
        all
    }
}

impl Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(name) | Self::Float(name) => out.write_str(name),
            Self::Bool => out.write_str("bool"),
            Self::Pair(first, second) => write!(out, "({first}, {second})"),
            Self::Array(element, length) => write!(out, "[{element}; {length}]"),
            Self::Option(inner) => write!(out, "Option<{inner}>"),
            Self::Record => out.write_str("Record"),
            Self::Shape => out.write_str("Shape"),
        }
    }
}
