//! Random expressions of a given type. Floats get only what a device rounds as the host does.

use fastrand::Rng;

use crate::pick;
use crate::types::Type;

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub is_mutable: bool,
}

/// What holds for all the code of a case.
#[derive(Clone)]
pub struct Style {
    pub checks_overflow: bool,
    /// Whether the case has the default `fp_model`, and so must have no running sum of floats.
    pub reorders_sums: bool,
    /// Further templates, each of its own number type.
    pub uses: Vec<(Type, String)>,
}

pub struct Writer {
    pub random: Rng,
    pub style: Style,
    /// A later variable hides an earlier one of its name.
    pub scope: Vec<Variable>,
}

// Templates of an expression of type `@`. `Writer::hole` says what each `$` letter stands for.
const ANY: &[&str] = &[
    "if $B { $T } else { $T }",
    "match $K % 5 { 0 => $T, 1 | 2 if $B => $T, 2..=3 => $T, _ => $T }",
    "match $O { Some(x) if $p => $x, Some(x) => x, None => $T }",
    "if let Some(x) = $O && $p { $x } else { $T }",
    "match $S { Shape::Empty => $T, Shape::Point(-3..=3) | Shape::Span { start: 0, .. } => $T, _ => $T }",
    "'block: { if $B { break 'block $T; } $T }",
    "{ let x = $T; $x }",
    "(|x: @| $x)($T)",
    "$O.map_or($T, |x| $x)",
    "$O.filter(|&x| $p).unwrap_or($T)",
    "$A.iter().fold($T, |y, &x| $y)",
    "$A.iter().rev().skip($K % 3).copied().find(|&x| $p).unwrap_or($T)",
    "$A.get($K % 7).copied().unwrap_or($T)",
    "$A.windows(2).map(|pair| { let (x, y) = (pair[0], pair[1]); $y }).last().unwrap_or($T)",
    "$A.iter().zip($A.iter()).step_by(2).map(|(&x, &y)| $y).nth($K % 2).unwrap_or($T)",
    "{ let [x, ..] = $A.map(|x| $x); $x }",
    "match &$A[$K % 2..] { [] => $T, &[x] => $x, &[x, .., y] => $y }",
];
const NUMBER: &[&str] = &["$T + $T", "$T - $T", "$T * $T", "$I as @", "$F as @"];
const INTEGER: &[&str] = &[
    "$T ^ $T",
    "$T & $T | 5",
    "!$T",
    "$T << $I",
    "$T >> $I",
    "$T / ($T & 63 | 1)",
    "$T % 7",
    "$T.rem_euclid($T & 127 | 2)",
    "$T.div_euclid(3)",
    "$T.min($T)",
    "$T.max($T)",
    "$T.clamp(1, 100)",
    "$T.saturating_add($T)",
    "$T.saturating_sub($T)",
    "$T.saturating_mul($T)",
    "$T.wrapping_pow($K as u32 % 9)",
    "$T.checked_mul($T).unwrap_or($T)",
    "$T.checked_div($T).unwrap_or($T)",
    "$T.checked_shl($K as u32).unwrap_or($T)",
    "$T.rotate_left($K as u32)",
    "$T.swap_bytes()",
    "$T.abs_diff($T) as @",
    "$I.leading_zeros() as @",
    "$I.trailing_zeros() as @",
    "$I.count_ones() as @",
    "$B as @",
    "@::try_from($I).unwrap_or($T)",
    "$A.iter().filter(|&&x| $p).map(|&x| $x).sum::<@>()",
    "$A.into_iter().max().unwrap()",
    "$A.iter().enumerate().min_by_key(|&(_, &x)| $x).unwrap().0 as @",
    "$A.chunks(2).map(|chunk| chunk.iter().product::<@>()).fold(0 as @, |y, x| $y)",
    "(0..$K % 6).map(|x| x as @).take_while(|&x| $p).count() as @",
    "match $S { Shape::Point(x) => x as @, Shape::Span { start, width } => start as @ ^ width as @, _ => $T }",
];
const FLOAT: &[&str] = &[
    "$T / $T",
    "-$T",
    "$T.abs().sqrt()",
    "$T.floor()",
    "$T.round()",
    "$T.trunc()",
    "$T.mul_add($T, $T)",
    "$T.clamp(-2.0, 90.0)",
    // Rust leaves the choice between two zeros open.
    "$T.min($T) + 0.0",
    "$T.max($T) + 0.0",
    "$A.iter().sum::<@>()",
];
const BOOL: &[&str] = &[
    "$B && $B",
    "$B || $B",
    "$B ^ !$B",
    "$N < $N",
    "$N >= $N",
    "$N == $N",
    "$E != $E",
    "($N, $N) < ($N, $N)",
    "$F.is_nan()",
    "matches!($S, Shape::Point(0..) | Shape::Empty)",
];
/// These may panic.
const RISKY: &[&str] = &[
    "$O.unwrap()",
    "$A[$K % 6]",
    "$A[$K % 3..$K % 5].len() as @",
    "$T / $T",
    "$T % $T",
];
/// With overflow checks, nearly every case would panic at once. So these mostly stand in for a template.
const TAME: &[(&str, &[&str])] = &[
    ("$T + $T", &["$T.wrapping_add($T)", "($T >> 1) + ($T >> 1)"]),
    (
        "$T - $T",
        &["$T.wrapping_sub($T)", "($T & 63 | 64) - ($T & 63)"],
    ),
    ("$T * $T", &["$T.wrapping_mul($T)", "($T & 15) * ($T & 7)"]),
    ("$T << $I", &["$T << ($I & 7)"]),
    ("$T >> $I", &["$T >> ($I & 7)"]),
    ("$x).sum", &["$x & 15).sum"]),
    (
        "chunk.iter().product",
        &["chunk.iter().map(|x| x & 7).product"],
    ),
    (
        "# += $T;",
        &["# = #.wrapping_add($T);", "# >>= 1; # += $T >> 1;"],
    ),
    ("# >>= $I;", &["# >>= $I & 7;"]),
    ("# - {", &["# ^ {"]),
    ("# *= { # = $T; $T }", &["# *= { # = $T & 15; $T & 7 }"]),
];

impl Writer {
    pub fn new(random: &mut Rng, style: &Style) -> Self {
        Self {
            random: random.fork(),
            style: style.clone(),
            scope: Vec::new(),
        }
    }

    pub fn template(&mut self, table: &[&str], ty: &Type) -> String {
        let mut template = pick(&mut self.random, table).to_owned();
        if self.style.checks_overflow && matches!(ty, Type::Integer(_)) && self.random.u32(..40) > 0
        {
            for (wild, tame) in TAME {
                template = template.replace(wild, pick(&mut self.random, tame));
            }
        }
        template
    }

    /// The places of type `ty`, as templates.
    pub fn places(&self, ty: &Type, must_be_mutable: bool) -> Vec<String> {
        let mut places = Vec::new();
        for (at, variable) in self.scope.iter().enumerate() {
            let is_hidden = self.scope[at + 1..]
                .iter()
                .any(|later| later.name == variable.name);
            if !is_hidden && (variable.is_mutable || !must_be_mutable) {
                let parts = variable.ty.parts().into_iter().filter(|part| part.1 == *ty);
                places.extend(parts.map(|(path, _)| format!("{}{path}", variable.name)));
            }
        }
        places
    }

    pub fn expression(&mut self, ty: &Type, depth: u32) -> String {
        if depth == 0 || self.random.u32(..6) == 0 {
            return self.leaf(ty);
        }
        let is_number = matches!(ty, Type::Integer(_) | Type::Float(_));
        if is_number && !self.style.uses.is_empty() && self.random.u32(..5) == 0 {
            let (own, template) = pick(&mut self.random, &self.style.uses);
            return format!("(({}) as {ty})", self.fill(&template, &own, depth - 1));
        }
        let tables: &[&[&str]] = match ty {
            Type::Integer(_) if self.random.u32(..250) == 0 => &[RISKY],
            Type::Integer(_) => &[ANY, NUMBER, INTEGER, INTEGER],
            Type::Float(_) => &[ANY, NUMBER, FLOAT],
            Type::Bool => &[ANY, BOOL, BOOL, BOOL],
            _ if self.random.bool() => &[ANY],
            _ => return self.construct(ty, depth - 1),
        };
        let table = pick(&mut self.random, tables);
        let template = self.template(table, ty);
        format!("({})", self.fill(&template, ty, depth - 1))
    }

    fn leaf(&mut self, ty: &Type) -> String {
        let places = self.places(ty, false);
        if places.is_empty() || self.random.u32(..8) == 0 {
            return self.construct(ty, 0);
        }
        // The latest variables are the likeliest, so that closures use their arguments.
        let at = self
            .random
            .usize(..places.len())
            .max(self.random.usize(..places.len()));
        let index = pick(
            &mut self.random,
            &["(seed as usize)", "(seed as usize / 3)", "1"],
        );
        places[at].replace("$K", index)
    }

    fn construct(&mut self, ty: &Type, depth: u32) -> String {
        let template = match ty {
            Type::Integer(_) => pick(
                &mut self.random,
                &[
                    "1@",
                    "3@",
                    "@::MAX",
                    "@::MIN",
                    "(seed as @)",
                    "((seed >> 5) as @)",
                ],
            ),
            Type::Float(_) => pick(
                &mut self.random,
                &[
                    "0.1@",
                    "(-0.0@)",
                    "@::MAX",
                    "(seed as @)",
                    "(seed as i8 as @)",
                ],
            ),
            Type::Bool => pick(
                &mut self.random,
                &["true", "(seed % 3 == 0)", "(seed & 4 == 0)"],
            ),
            Type::Record => {
                "(Record { tag: $K as u8, weight: $F as f32, pair: [$I as i32, 7], flag: $B })"
            }
            Type::Shape => pick(
                &mut self.random,
                &[
                    "Shape::Empty",
                    "Shape::Point($I as i16)",
                    "(Shape::Span { start: $I as u64, width: $F as f64 })",
                ],
            ),
            Type::Pair(first, second) => {
                return format!(
                    "({}, {})",
                    self.expression(first, depth),
                    self.expression(second, depth)
                );
            }
            Type::Array(element, length) => {
                let elements =
                    Vec::from_iter((0..*length).map(|_| self.expression(element, depth / 2)));
                return format!("[{}]", elements.join(", "));
            }
            Type::Option(inner) => {
                let template = pick(
                    &mut self.random,
                    &[
                        "Some($T)",
                        "$B.then_some($T)",
                        "$B.then(|| $T)",
                        "None::<@>",
                    ],
                );
                return self.fill(template, inner, depth);
            }
        };
        self.fill(template, ty, depth)
    }

    pub fn fill(&mut self, template: &str, ty: &Type, depth: u32) -> String {
        // One type for all of a template's `$N`, and one for its `$E`.
        let number = match self.random.u32(..3) {
            0 => Type::float(&mut self.random),
            _ => Type::integer(&mut self.random),
        };
        let other = Type::any(&mut self.random, 1);
        // The template's own `x` and `y` may hide those around it, in any hole.
        let outer = self.scope.clone();
        if ["(x", "&x", "|x", "[x", " x"]
            .iter()
            .any(|binding| template.contains(binding))
        {
            self.scope.retain(|own| own.name != "x" && own.name != "y");
        }
        let template = template.replace('@', &ty.to_string());
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (letter, rest) = piece.split_at(1);
            text += &match letter {
                "N" => self.expression(&number, depth),
                "E" => self.expression(&other, depth),
                _ => self.hole(letter, ty, depth),
            };
            text += rest;
        }
        self.scope = outer;
        text
    }

    fn hole(&mut self, letter: &str, ty: &Type, depth: u32) -> String {
        let (wanted, bound): (_, &[&str]) = match letter {
            "T" => (ty.clone(), &[]),
            "B" => (Type::Bool, &[]),
            "I" => (Type::integer(&mut self.random), &[]),
            "F" => (Type::float(&mut self.random), &[]),
            "K" => (Type::Integer("usize"), &[]),
            "S" => (Type::Shape, &[]),
            "O" => (Type::Option(ty.clone().into()), &[]),
            "A" => (Type::Array(ty.clone().into(), self.random.usize(1..5)), &[]),
            // The rest can use variables of type `@` that the template binds.
            "x" => (ty.clone(), &["x"]),
            "y" => (ty.clone(), &["x", "y"]),
            "p" => (Type::Bool, &["x"]),
            _ => unreachable!("no template has ${letter}"),
        };
        let outer = self.scope.len();
        for name in bound {
            self.declare(name, ty, false);
        }
        let text = self.expression(&wanted, depth);
        self.scope.truncate(outer);
        text
    }

    pub fn declare(&mut self, name: &str, ty: &Type, is_mutable: bool) {
        self.scope.push(Variable {
            name: name.to_owned(),
            ty: ty.clone(),
            is_mutable,
        });
    }
}
