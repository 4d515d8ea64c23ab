//! Writes regions as the lowering of Rust does, with operators on values.

use std::cell::RefCell;

use omp_compiler::ir::{
    BinaryOp, Builder, CompareOp, Constant, Kernel, Label, Memory, MemoryInfo, Reduction, Scalar,
    Sharing, SiteId, Space, Statement, Value, Variable,
};
use omp_compiler::plan::Limits;
use omp_compiler::{BufferSource, FpModel, Location, Message, Region, Site};

/// A region and its arguments.
#[derive(Clone, Default)]
pub struct Case {
    pub region: Region,
    pub scalars: Vec<u64>,
    pub buffers: Vec<Vec<u8>>,
    pub limits: Limits,
}

impl Case {
    /// Allows sums in any order, and makes the floats small whole numbers, so that they stay exact.
    pub fn reordered(mut self) -> Self {
        let kernel = &mut self.region.kernel;
        kernel.fp_model = FpModel::Standard;
        for (memory, bytes) in kernel.buffers().zip(&mut self.buffers) {
            let floats = kernel.memories[memory].element.filter(|one| one.is_float());
            let Some(scalar) = floats else { continue };
            for one in bytes.chunks_mut(scalar.bytes() as usize) {
                let whole = (1.5 * Constant::from_bytes(scalar, one).as_float()).round();
                let bits = Constant::from_float(scalar, whole + 0.0).bits();
                one.copy_from_slice(&bits.to_le_bytes()[..one.len()]);
            }
        }
        self
    }
}

thread_local! {
    static WRITER: RefCell<(Builder, Case)> = RefCell::new(fresh());
}

fn fresh() -> (Builder, Case) {
    let kernel = Kernel {
        name: "case".into(),
        fp_model: FpModel::Precise,
        ..Kernel::default()
    };
    (Builder::new(kernel), Case::default())
}

pub fn with<T>(write: impl FnOnce(&mut Builder) -> T) -> T {
    WRITER.with_borrow_mut(|(builder, _)| write(builder))
}

pub fn with_case<T>(change: impl FnOnce(&mut Case) -> T) -> T {
    WRITER.with_borrow_mut(|(_, case)| change(case))
}

pub fn case(write: impl FnOnce()) -> Case {
    write();
    let (builder, mut case) = WRITER.replace(fresh());
    case.region.kernel = builder.finish();
    case
}

/// Sites are on lines 1, 2 and so on.
pub fn site(template: &str, operands: &[V]) -> SiteId {
    let operands = operands.iter().map(|operand| operand.scalar()).collect();
    with_case(|case| {
        let line = case.region.sites.len() as u32 + 1;
        case.region.sites.push(Site {
            location: Location {
                file: "case.rs",
                line,
                column: 1,
            },
            operands,
            message: Message::Template(template.into()),
            to_stderr: false,
        })
    })
}

#[derive(Clone, Copy)]
pub struct V(pub Value);

/// A value, or a number that takes the type of what it meets.
pub trait Operand: Copy {
    fn typed(self, scalar: Scalar) -> Value;
}

impl Operand for V {
    fn typed(self, _: Scalar) -> Value {
        self.0
    }
}

impl Operand for i32 {
    fn typed(self, scalar: Scalar) -> Value {
        with(|builder| builder.number(scalar, self))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<T: Operand> std::ops::$trait<T> for V {
            type Output = V;

            fn $method(self, other: T) -> V {
                self.apply(BinaryOp::$op, other)
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem, BitAnd bitand And, BitOr bitor Or);

impl V {
    pub fn scalar(self) -> Scalar {
        with(|builder| builder.scalar_of(self.0))
    }

    pub fn apply(self, op: BinaryOp, other: impl Operand) -> V {
        let other = other.typed(self.scalar());
        V(with(|builder| builder.binary(op, self.0, other)))
    }

    pub fn is(self, op: CompareOp, other: impl Operand) -> V {
        let other = other.typed(self.scalar());
        V(with(|builder| builder.compare(op, self.0, other)))
    }

    pub fn to(self, scalar: Scalar) -> V {
        V(with(|builder| builder.cast(self.0, scalar)))
    }
}

pub fn number(scalar: Scalar, value: i32) -> V {
    V(value.typed(scalar))
}

pub fn parameter(scalar: Scalar, value: impl Into<i128>) -> V {
    with_case(|case| {
        case.scalars
            .push(Constant::from_integer(scalar, value.into()).bits() as u64)
    });
    V(with(|builder| builder.parameter(scalar)))
}

pub fn size(value: u64) -> V {
    parameter(Scalar::U64, value)
}

#[derive(Clone, Copy)]
pub struct Slice {
    pub memory: Memory,
    scalar: Scalar,
    length: V,
}

/// Integers are in `0..100`, and floats are fractions that make the order of a sum matter.
fn slice(name: &str, scalar: Scalar, length: u64, writable: bool) -> Slice {
    with_case(|case| {
        let mut state = case.buffers.len() as u64 + 1;
        let bytes = (0..length).flat_map(|_| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            let draw = (state >> 33) % 100;
            let value = if scalar.is_float() {
                draw as f64 / 37.0 - 1.0
            } else {
                draw as f64
            };
            let bytes = Constant::from_float(scalar, value).bits().to_le_bytes();
            bytes.into_iter().take(scalar.bytes() as usize)
        });
        case.region
            .buffers
            .push(BufferSource::Capture(case.buffers.len()));
        case.buffers.push(bytes.collect());
    });
    let info = MemoryInfo {
        name: name.into(),
        space: Space::Global { writable },
        element: Some(scalar),
    };
    Slice {
        memory: with(|builder| builder.kernel.memories.push(info)),
        scalar,
        length: size(length),
    }
}

pub fn input(scalar: Scalar, length: u64) -> Slice {
    slice("input", scalar, length, false)
}

pub fn output(scalar: Scalar, length: u64) -> Slice {
    slice("out", scalar, length, true)
}

pub fn private(scalar: Scalar, length: u32) -> Slice {
    let info = MemoryInfo {
        name: "array".into(),
        space: Space::Private {
            bytes: length * scalar.bytes(),
        },
        element: Some(scalar),
    };
    let memory = with(|builder| builder.kernel.memories.push(info));
    push(Statement::Reserve(memory));
    Slice {
        memory,
        scalar,
        length: number(Scalar::U64, length as i32),
    }
}

impl Slice {
    pub fn checked(self, index: impl Operand) -> Value {
        let index = V(index.typed(Scalar::U64)).to(Scalar::U64);
        let template = "index out of bounds: the len is {} but the index is {}";
        check(
            index.is(CompareOp::Lt, self.length),
            template,
            &[self.length, index],
        );
        index.0
    }

    pub fn at(self, index: impl Operand) -> V {
        let index = self.checked(index);
        V(with(|builder| {
            builder.load(self.scalar, self.memory, index)
        }))
    }

    pub fn set(self, index: impl Operand, value: impl Operand) {
        let store = Statement::Store {
            memory: self.memory,
            index: self.checked(index),
            value: value.typed(self.scalar),
            aligned: true,
            site: Some(site("", &[])),
        };
        push(store);
    }

    pub fn add(self, index: impl Operand, value: impl Operand) {
        self.set(index, self.at(index) + value);
    }
}

#[derive(Clone, Copy)]
pub struct Local(pub Variable);

pub fn local(value: V) -> Local {
    Local(with(|builder| builder.variable(value.0)))
}

impl Local {
    pub fn get(self) -> V {
        V(with(|builder| builder.get(self.0)))
    }

    pub fn set(self, value: V) {
        with(|builder| builder.set(self.0, value.0));
    }
}

pub fn push(statement: Statement) {
    with(|builder| builder.push(statement));
}

pub fn check(condition: V, template: &str, operands: &[V]) {
    push(Statement::Check {
        condition: condition.0,
        site: site(template, operands),
        operands: operands.iter().map(|operand| operand.0).collect(),
    });
}

pub fn print(template: &str, operands: &[V]) {
    push(Statement::Print {
        site: site(template, operands),
        operands: operands.iter().map(|operand| operand.0).collect(),
    });
}

pub fn block(fill: impl FnOnce()) -> Vec<Statement> {
    with(Builder::open_block);
    fill();
    with(Builder::close_block)
}

pub fn when(condition: V, then: impl FnOnce()) {
    push(Statement::If {
        condition: condition.0,
        then: block(then),
        otherwise: Vec::new(),
    });
}

pub fn directive(collapse: usize) -> Sharing {
    Sharing {
        site: site("", &[]),
        among_teams: true,
        among_threads: true,
        collapse,
        reductions: Vec::new(),
        independent: Vec::new(),
    }
}

pub fn reducing(reductions: &[(Local, BinaryOp)]) -> Sharing {
    let reduction = |(local, op): &(Local, BinaryOp)| Reduction {
        variable: local.0,
        op: *op,
    };
    Sharing {
        reductions: reductions.iter().map(reduction).collect(),
        ..directive(1)
    }
}

pub fn range(sharing: Option<Sharing>, start: impl Operand, end: V, body: impl FnOnce(V, Label)) {
    let start = start.typed(end.scalar());
    let mut range = with(|builder| builder.empty_loop(start, end.0));
    range.sharing = sharing;
    range.body = block(|| body(V(range.index), range.label));
    push(Statement::For(range));
}

pub fn each(end: V, body: impl FnOnce(V)) {
    range(None, 0, end, |index, _| body(index));
}

pub fn shared(collapse: usize, end: V, body: impl FnOnce(V)) {
    range(Some(directive(collapse)), 0, end, |index, _| body(index));
}
