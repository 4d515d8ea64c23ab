//! Random functions, and a region whose iterations run random statements on values at the edges of their types.

use fastrand::Rng;

use crate::expression::{Style, Writer};
use crate::types::Type;
use crate::{Case, pick};

/// Of expressions.
const DEPTH: u32 = 2;

/// A function takes a seed, a `&mut` of the first type and a value of the second, and gives the third.
pub type Signature = [Type; 3];

pub struct Body<'a> {
    pub writer: Writer,
    functions: &'a [Signature],
    /// How many loops are around the statement.
    loops: usize,
    /// A template of the statement that leaves the body, and the type that it gives.
    exit: (&'static str, Type),
}

impl<'a> Body<'a> {
    pub fn new(
        random: &mut Rng,
        functions: &'a [Signature],
        exit: (&'static str, Type),
        style: &Style,
    ) -> Self {
        Self {
            writer: Writer::new(random, style),
            functions,
            loops: 0,
            exit,
        }
    }

    /// The `let` of each input, and of the variable that iteration `i` reads it into.
    pub fn inputs(&mut self, random: &mut Rng) -> (String, String) {
        let (mut inputs, mut reads) = (String::new(), String::new());
        for number in 0..4 {
            let (ty, source) = match number {
                0 => (Type::float(random), "floats"),
                _ => (Type::integer(random), "integers"),
            };
            let seed = random.u16(..);
            inputs += &format!(
                "let input{number} = Vec::from_iter({source}({seed}).into_iter().map(|x| x as {ty}));\n"
            );
            reads += &format!("let mut first{number} = input{number}[i];\n");
            self.writer.declare(&format!("first{number}"), &ty, true);
        }
        (inputs, reads)
    }

    pub fn block(&mut self, statements: u32, nesting: u32) -> String {
        String::from_iter((0..statements).map(|_| self.statement(nesting) + "\n"))
    }

    fn inner(&mut self, bound: Option<(&str, &Type, bool)>, nesting: u32) -> String {
        let outer = self.writer.scope.len();
        if let Some((name, ty, is_mutable)) = bound {
            self.writer.declare(name, ty, is_mutable);
        }
        let statements = self.writer.random.u32(1..4);
        let text = self.block(statements, nesting - 1);
        self.writer.scope.truncate(outer);
        format!("{{\n{text}}}")
    }

    /// Sometimes the name of an earlier variable.
    fn name(&mut self) -> String {
        format!("v{}", self.writer.random.u32(..40))
    }

    fn declaration(&mut self, ty: &Type) -> String {
        let (name, value) = (self.name(), self.writer.expression(ty, DEPTH));
        self.writer.declare(&name, ty, true);
        format!("let mut {name} = {value};")
    }

    /// A template of a mutable place whose type passes `accept`.
    fn target(&mut self, accept: fn(&Type) -> bool) -> Option<(String, Type)> {
        let types = self.writer.scope.iter().flat_map(|own| own.ty.parts());
        let mut types = Vec::from_iter(types.map(|part| part.1).filter(accept));
        if self.writer.style.reorders_sums && self.loops > 0 {
            types.retain(|ty| !ty.has_float());
        }
        let ty = self.writer.random.choice(types)?;
        let places = self.writer.places(&ty, true);
        Some((self.writer.random.choice(places)?, ty))
    }

    fn change(&mut self, accept: fn(&Type) -> bool, templates: &[&str]) -> Option<String> {
        let (place, ty) = self.target(accept)?;
        let place = self.writer.fill(&place, &ty, 0);
        let template = self.writer.template(templates, &ty).replace('#', &place);
        Some(self.writer.fill(&template, &ty, DEPTH))
    }

    fn statement(&mut self, nesting: u32) -> String {
        let text = match self.writer.random.u32(..if nesting == 0 { 11 } else { 17 }) {
            0..3 => self.change(|_| true, &[
                "# = $T;",
                "{ let value = $T; let place = &mut #; *place = value; }",
                "{ let mut other = $T; std::mem::swap(&mut #, &mut other); if $B { # = other; } }",
                "(#, _) = ($T, $B);",
            ]),
            3..6 => self.change(|ty| matches!(ty, Type::Integer(_)), &[
                "# += $T;",
                "# ^= $T;",
                "# >>= $I;",
                "# = # - { # += $T; $T };",
                "# *= { # = $T; $T };",
            ]),
            6 => self.change(|ty| matches!(ty, Type::Array(..)), &[
                "#.reverse();",
                "#.rotate_left(1);",
                "{ let other = $T; #[1..].copy_from_slice(&other[1..]); }",
                "{ let other = $T; for (to, from) in #.iter_mut().zip(other.iter().rev()).skip(1) { *to = *from; } }",
            ]),
            7 => self.call(),
            8 => Some(self.jump()),
            9 | 10 => None,
            11..14 => Some(self.branch(nesting)),
            _ => Some(self.repetition(nesting)),
        };
        text.unwrap_or_else(|| {
            let ty = Type::any(&mut self.writer.random, 2);
            self.declaration(&ty)
        })
    }

    fn call(&mut self) -> Option<String> {
        let number = self.writer.random.choice(0..self.functions.len())?;
        let [changed, given, result] = &self.functions[number];
        let first = self.declaration(changed);
        let place = self.writer.scope.last()?.name.clone();
        let (name, given) = (self.name(), self.writer.expression(given, 1));
        self.writer.declare(&name, result, true);
        Some(format!(
            "{first}\nlet mut {name} = {{ let given = {given}; helper{number}(seed / 2, &mut {place}, given) }};"
        ))
    }

    fn jump(&mut self) -> String {
        let condition = self.writer.fill("$B && seed % 3 == 1", &Type::Bool, 1);
        let action = match self.writer.random.choice(0..self.loops) {
            Some(label) => format!(
                "{} 'loop{label}",
                pick(&mut self.writer.random, &["break", "continue"])
            ),
            None => self.writer.fill(self.exit.0, &self.exit.1, 1),
        };
        format!("if {condition} {{ {action}; }}")
    }

    fn branch(&mut self, nesting: u32) -> String {
        let ty = Type::any(&mut self.writer.random, 1);
        let (head, bound) = pick(
            &mut self.writer.random,
            &[
                ("if $B", None),
                ("if $B", None),
                ("if let Some(mut found) = $O", Some(("found", &ty, true))),
            ],
        );
        let head = self.writer.fill(head, &ty, DEPTH);
        format!(
            "{head} {} else {}",
            self.inner(bound, nesting),
            self.inner(None, nesting)
        )
    }

    fn repetition(&mut self, nesting: u32) -> String {
        let (integer, any) = (
            Type::integer(&mut self.writer.random),
            Type::any(&mut self.writer.random, 1),
        );
        let (head, ty) = pick(
            &mut self.writer.random,
            &[
                ("#: for item in 0..$T % 5", &integer),
                (
                    "#: for item in ($T & 3..=$T & 7).rev().step_by(2)",
                    &integer,
                ),
                ("#: for item in @::MAX - ($T & 3)..=@::MAX", &integer),
                ("#: for item in $A", &any),
                ("#: for item in $A.into_iter().chain($O)", &any),
                (
                    "let mut left = $K % 5;\n#: while let Some(item) = $O.filter(|_| left > 0 && { left -= 1; true })",
                    &any,
                ),
            ],
        );
        let head = self
            .writer
            .fill(&head.replace('#', &format!("'loop{}", self.loops)), ty, 1);
        self.loops += 1;
        let body = self.inner(Some(("item", ty, false)), nesting);
        self.loops -= 1;
        format!("{head} {body}")
    }
}

fn helper(
    random: &mut Rng,
    earlier: &[Signature],
    [changed, given, result]: &Signature,
    style: &Style,
) -> String {
    let mut body = Body::new(random, earlier, ("return $T", result.clone()), style);
    body.writer.declare("(*changed)", changed, true);
    body.writer.declare("given", given, true);
    format!(
        "#[declare_target]\n\
         fn helper{}(seed: u64, changed: &mut {changed}, mut given: {given}) -> {result} {{\n{}{}\n}}\n",
        earlier.len(),
        body.block(3, 1),
        body.writer.expression(result, DEPTH),
    )
}

pub fn helpers(random: &mut Rng, count: u32, style: &Style) -> (String, Vec<Signature>) {
    let (mut text, mut functions) = (String::new(), Vec::new());
    for _ in 0..count {
        let signature = std::array::from_fn(|_| Type::any(random, 1));
        text += &helper(random, &functions, &signature, style);
        functions.push(signature);
    }
    (text, functions)
}

pub fn case(mut random: Rng, checks_overflow: bool) -> Case {
    let style = Style {
        checks_overflow,
        reorders_sums: false,
        uses: Vec::new(),
    };
    let count = random.u32(..3);
    let (mut text, functions) = helpers(&mut random, count, &style);
    let mut body = Body::new(&mut random, &functions, ("continue", Type::Bool), &style);
    let (inputs, mut region) = body.inputs(&mut random);
    region += &body.block(10, 2);
    let names = body.writer.scope.iter().map(|own| own.name.as_str());
    let results = Vec::from_iter(names.take(10)).join(", ");
    text += &format!(
        "#[offload]\n\
         pub fn case(_: &Trial) -> Vec<String> {{\n{inputs}\
         let seeds = Vec::from_iter((0..48).map(|at| noise(0, at)));\n\
         let mut results = vec![None; 48];\n\
         #[target(teams, distribute, parallel_for, fp_model(precise))]\n\
         for i in 0..48 {{\nlet seed = seeds[i];\n{region}results[i] = Some(({results}));\n}}\n\
         results.iter().map(|result| format!(\"{{result:?}}\")).collect()\n}}\n"
    );
    Case {
        text,
        loops: 0,
        causes: Vec::new(),
    }
}
