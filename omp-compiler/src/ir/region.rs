//! A region as typed IR, before any schedule.

use std::collections::BTreeSet;
use std::fmt;

use super::formula::Formula;
use super::team::Teamwork;
use crate::ir::{Arena, BinaryOp, Block, Constant, Kernel, Memory, Scalar, SiteId, Value};

/// Run by one thread from top to bottom, `kernel` computes what the serial Rust code does. The
/// user's directives are the [`Sharing`](crate::ir::Sharing) on its loops.
///
/// A loop region is a prologue, one loop with a directive, and an epilogue. The prologue finds the
/// loop's bounds and loads the reduction variables, and the epilogue stores them.
#[derive(Clone, Debug, Default)]
pub struct Region {
    pub kernel: Kernel,
    /// Where each of the kernel's parameters comes from.
    pub parameters: Vec<ParameterSource>,
    /// Where each of the kernel's buffers comes from.
    pub buffers: Vec<BufferSource>,
    pub sites: Arena<SiteId, Site>,
    /// The reductions of the first loop with a directive whose variables are in memory.
    pub merges: Vec<Merge>,
    pub teamwork: Teamwork,
    /// The names of the functions of the device's `std` that it calls, at any remove.
    pub library_calls: BTreeSet<String>,
    /// If it stands for a host loop, the microseconds that the host spends on the launches of one of
    /// its own iterations.
    pub launch_overhead: Option<f64>,
    /// If it is an iterator chain, how its result comes back.
    pub chain: Option<super::chain::Chain>,
    /// The captures in buffers that its code uses, each with whether it writes that.
    pub uses: Vec<(usize, bool)>,
    /// The lengths of its `Vec`s, where the parameters alone give them.
    pub vector_lengths: Vec<Formula>,
    /// It is right only if the first of each pair is at most the second.
    pub assumed_lengths: Vec<[Formula; 2]>,
}

/// Elements of a buffer that threads may accumulate apart, and the code that combines two of them.
/// The values that it names or uses are computed before the loop.
#[derive(Clone, Debug)]
pub struct Merge {
    pub memory: Memory,
    /// Where the elements start and how many they are, as `U64`.
    pub first_byte: Value,
    pub count: Value,
    pub element_bytes: usize,
    /// The offset and type of each scalar of an element.
    pub scalars: Vec<(usize, Scalar)>,
    /// The operator, if the elements are integers.
    pub integer_op: Option<BinaryOp>,
    /// Private memories of one element each, which the blocks below don't reserve.
    pub early: Memory,
    pub late: Memory,
    /// Writes the identity to `early`. Absent if the initial value may count many times.
    pub identity: Option<Block>,
    /// Combines `early` and `late` into `early`.
    pub combine: Block,
}

/// Captures are counted in the order that the region lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ParameterSource {
    /// The scalar at this offset in a capture that is passed by value.
    Field {
        capture: usize,
        offset: usize,
    },
    /// A slice's length, in elements.
    Length {
        capture: usize,
    },
    /// One of an array's lengths.
    AxisLength {
        capture: usize,
        axis: usize,
    },
    /// One of its strides, in elements, wrapping.
    AxisStride {
        capture: usize,
        axis: usize,
    },
    /// Where in its slice the index of all zeros is.
    Origin {
        capture: usize,
    },
    /// The first byte of the capture that is on the device.
    WindowStart {
        capture: usize,
    },
    /// One past its last byte that is on the device.
    WindowEnd {
        capture: usize,
    },
    /// What to add to a byte's offset in the capture, wrapping, for its offset in the buffer.
    WindowShift {
        capture: usize,
    },
    DeviceCount,
    DeviceNumber,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BufferSource {
    Capture(usize),
    /// The bytes of a constant or a static.
    Table(Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: &'static str,
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// A place in the user's source that a message can point to.
#[derive(Clone, Debug)]
pub struct Site {
    pub location: Location,
    /// The types of the operands of a `Check` or `Print` here.
    pub operands: Vec<Scalar>,
    pub message: Message,
    /// Whether a `Print` here goes to standard error.
    pub to_stderr: bool,
}

#[derive(Clone, Debug)]
pub enum Message {
    /// A store or a directive, which only lends its location.
    None,
    /// Each `{}` stands for the next operand.
    Template(String),
    /// Rust's own formatting of the operands' bytes, laid end to end.
    Formatter(fn(&[u8]) -> String),
    /// Plain text, and then the message.
    Introduced(String, Box<Message>),
    /// No panic, but the early end of a chain, whose result is in the operands.
    Exit,
}

impl Site {
    /// The text of the panic or the print, with any final newline.
    pub fn text(&self, operands: &[Constant]) -> String {
        self.message.text(operands)
    }
}

impl Message {
    fn text(&self, operands: &[Constant]) -> String {
        match self {
            Message::None | Message::Exit => String::new(),
            Message::Introduced(text, rest) => text.clone() + &rest.text(operands),
            Message::Template(template) => {
                operands.iter().fold(template.clone(), |text, operand| {
                    text.replacen("{}", &debug_text(*operand), 1)
                })
            }
            Message::Formatter(format) => format(&bytes(operands)),
        }
    }
}

/// The operands, laid end to end.
pub fn bytes(operands: &[Constant]) -> Vec<u8> {
    let bytes_of = |operand: &Constant| {
        let all = operand.bits().to_le_bytes();
        all.into_iter().take(operand.scalar().bytes() as usize)
    };
    operands.iter().flat_map(bytes_of).collect()
}

fn debug_text(operand: Constant) -> String {
    match operand.scalar() {
        Scalar::F64 => format!("{:?}", operand.as_float()),
        scalar if scalar.is_float() => format!("{:?}", operand.as_float() as f32),
        scalar if scalar.is_signed() => operand.as_integer().to_string(),
        _ => operand.bits().to_string(),
    }
}

/// Why a region can't be compiled or run. The text names the cure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The region is wrong on every device and on the host, as one with a visible race is.
    Invalid(String),
    /// This device can't run it, but the host can.
    Unsupported(String),
}
