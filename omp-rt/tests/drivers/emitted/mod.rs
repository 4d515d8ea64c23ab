//! Emitted kernels on the real device, compared with the interpreter.

mod control;
mod edges;
mod groups;
mod operations;

use omp_compiler::emit::emit;
use omp_compiler::ir::{
    BinaryOp, Builder, Builtin, Constant, Kernel, Memory, MemoryInfo, Operation, Scalar, Space,
    Type, Value,
};
use omp_compiler::{FpModel, Geometry, Target, interpret};
use omp_rt::device::Argument;

use crate::{device, download_bytes};

const GROUP_SIZE: u32 = 32;

/// How near to the interpreter's a result must be.
#[derive(Clone, Copy)]
enum Nearness {
    /// The same bits, unless both are NaN.
    Exact,
    /// Also either zero for the other.
    Equal,
    Ulps(u128),
}

impl Nearness {
    fn accepts(self, found: Constant, expected: Constant) -> bool {
        let floats = [found, expected].map(Constant::as_float);
        match self {
            _ if floats[0].is_nan() || floats[1].is_nan() => floats.iter().all(|x| x.is_nan()),
            Self::Equal if found.scalar().is_float() => floats[0] == floats[1],
            Self::Exact | Self::Equal => found == expected,
            Self::Ulps(ulps) => found.bits().abs_diff(expected.bits()) <= ulps,
        }
    }
}

/// One result from each thread, somewhere in the output buffer.
struct Row {
    name: String,
    ty: Type,
    start: usize,
    nearness: Nearness,
}

/// A kernel that records many results, since a build costs far more than a run.
struct Trial {
    builder: Builder,
    target: Target,
    threads: u32,
    /// The thread's number in the launch, and in its group.
    thread: Value,
    member: Value,
    output: Memory,
    /// The first is the output, and must be the only one whose bytes depend on timing or rounding.
    buffers: Vec<Vec<u8>>,
    parameters: Vec<Constant>,
    rows: Vec<Row>,
}

fn bytes_of(constant: &Constant) -> Vec<u8> {
    constant.bits().to_le_bytes()[..constant.scalar().bytes() as usize].to_vec()
}

fn add_memory(builder: &mut Builder, space: Space, element: Option<Scalar>) -> Memory {
    builder.kernel.memories.push(MemoryInfo {
        name: "*/ \"%n\" \u{e9}\n#error".to_owned(),
        space,
        element,
    })
}

impl Trial {
    fn new(name: &str, threads: u32) -> Self {
        let target = device().target().clone();
        let mut builder = Builder::new(Kernel {
            name: name.to_owned(),
            fp_model: FpModel::Precise,
            ..Kernel::default()
        });
        let [group, member] = [Builtin::Group(0), Builtin::ThreadInGroup(0)]
            .map(|builtin| builder.compute(Scalar::U32, Operation::Builtin(builtin)));
        let first = builder.binary_with(BinaryOp::Mul, group, GROUP_SIZE);
        Self {
            thread: builder.binary(BinaryOp::Add, first, member),
            output: add_memory(&mut builder, Space::Global { writable: true }, None),
            builder,
            target,
            threads,
            member,
            buffers: vec![Vec::new()],
            parameters: Vec::new(),
            rows: Vec::new(),
        }
    }

    fn buffer(&mut self, contents: &[Constant], writable: bool) -> Memory {
        self.buffers
            .push(contents.iter().flat_map(bytes_of).collect());
        let element = Some(contents[0].scalar());
        add_memory(&mut self.builder, Space::Global { writable }, element)
    }

    fn parameter(&mut self, value: Constant) -> Value {
        self.parameters.push(value);
        self.builder.parameter(value.scalar())
    }

    /// The index of this thread's vector in an array of them that starts at `start`.
    fn index(&mut self, start: usize, lanes: u32) -> Value {
        let own = self.builder.binary_with(BinaryOp::Mul, self.thread, lanes);
        self.builder.binary_with(BinaryOp::Add, own, start as u32)
    }

    fn record(&mut self, name: impl ToString, value: Value) {
        self.record_near(name, value, Nearness::Exact);
    }

    fn record_near(&mut self, name: impl ToString, mut value: Value, nearness: Nearness) {
        if self.builder.scalar_of(value) == Scalar::Bool {
            value = self.builder.cast(value, Scalar::U8);
        }
        let (ty, start) = (self.builder.kernel.type_of(value), self.buffers[0].len());
        let end = start + (self.threads * ty.bytes()) as usize;
        self.buffers[0].resize(end.next_multiple_of(128), 0);
        let index = self.index(start / ty.scalar.bytes() as usize, ty.lanes);
        self.builder.store(self.output, index, value);
        self.rows.push(Row {
            name: name.to_string(),
            ty,
            start,
            nearness,
        });
    }

    /// Runs the kernel both ways.
    fn compare(self) {
        let kernel = self.builder.finish();
        let geometry = Geometry {
            groups: [self.threads / GROUP_SIZE, 1, 1],
            group_size: [GROUP_SIZE, 1, 1],
        };
        let mut expected = self.buffers.clone();
        interpret::run(&kernel, geometry, &mut expected, &self.parameters).unwrap();
        let found = run_on_device(
            &kernel,
            &self.target,
            geometry,
            &self.buffers,
            &self.parameters,
        );
        let mut faults: Vec<String> = (self.rows.iter())
            .filter_map(|row| row.first_fault(self.threads, &found[0], &expected[0]))
            .collect();
        let differing = (1..found.len()).filter(|nth| found[*nth] != expected[*nth]);
        faults.extend(differing.map(|nth| format!("buffer {nth} differs")));
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

impl Row {
    fn first_fault(&self, threads: u32, found: &[u8], expected: &[u8]) -> Option<String> {
        let Self { name, ty, .. } = self;
        (0..threads * ty.lanes).find_map(|case| {
            let start = self.start + (case * ty.scalar.bytes()) as usize;
            let [found, expected] =
                [found, expected].map(|bytes| Constant::from_bytes(ty.scalar, &bytes[start..]));
            (!self.nearness.accepts(found, expected))
                .then(|| format!("{name} as {ty}, case {case}: {found}, not {expected}"))
        })
    }
}

/// The interpreter must already have run the kernel on these arguments without an error.
fn run_on_device(
    kernel: &Kernel,
    target: &Target,
    geometry: Geometry,
    contents: &[Vec<u8>],
    parameters: &[Constant],
) -> Vec<Vec<u8>> {
    let module = emit(kernel, target).unwrap();
    let built = (device().build(&module, &kernel.name)).unwrap_or_else(|error| panic!("{error}"));
    let upload = |bytes: &Vec<u8>| {
        let buffer = device().allocate(bytes.len()).unwrap();
        device().write(&buffer, 0, bytes).unwrap();
        buffer
    };
    let buffers: Vec<_> = contents.iter().map(upload).collect();
    let scalars: Vec<_> = parameters.iter().map(bytes_of).collect();
    let arguments: Vec<_> = (buffers.iter().map(Argument::Buffer))
        .chain(scalars.iter().map(|bytes| Argument::Scalar(bytes)))
        .collect();
    // SAFETY: the interpreter has checked the arguments, and that every access is in range.
    unsafe { device().launch(&built, &arguments, geometry) }.unwrap();
    buffers.iter().map(download_bytes).collect()
}
