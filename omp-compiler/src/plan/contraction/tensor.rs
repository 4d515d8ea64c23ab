//! Chooses tiles for a GPU's matrix units, and decides which factors are packed for them first.

use super::cost::{Choice, Pace};
use super::finder::{Body, Finder};
use super::product::{self, Product};
use crate::ir::{BinaryOp, Matrix, MatrixUnit, Scalar, Value};
use crate::plan::{Draft, epilogue};
use crate::transform::parameters::Purpose;
use crate::transform::parameters::contraction::{BATCH, REDUCTION, Stream, Stride, Tile};
use crate::transform::parameters::tensor::{Factor, PACKERS, Packing, Shape, TensorTile};

/// The most scratch memory for one factor.
const MAX_PACKED_BYTES: u64 = 2 << 30;
/// Packing pays if each element is used this often, and each compute unit has this many products.
const MIN_REUSE: u64 = 48;
const MIN_PACKED_WORK: u64 = 1 << 18;
/// Fewer results than this, in a batch, leave a tile almost empty.
const MIN_RESULTS: u64 = 24 * 24;

/// The results of a group and of a warp, the stages, and the speed in hundredths of the unit's.
type Candidate = ([u32; 2], [u32; 2], u32, u32);

const SLAB_TILES: &[Candidate] = &[
    ([128, 256], [16, 256], 4, 90),
    ([128, 128], [16, 128], 4, 70),
    ([128, 128], [16, 128], 3, 60),
    ([64, 128], [16, 128], 4, 50),
    ([128, 64], [16, 64], 4, 48),
    ([64, 64], [16, 64], 4, 36),
];
const FRAGMENT_TILES: &[Candidate] = &[
    ([128, 128], [64, 32], 4, 90),
    ([64, 128], [32, 64], 3, 88),
    ([64, 64], [32, 32], 4, 80),
    ([32, 32], [16, 16], 4, 50),
];

/// Also gives how the carried thing takes in a total.
pub fn choose(finder: &Finder, body: &Body, draft: &mut Draft) -> Option<(Choice, BinaryOp)> {
    let (problem, size) = (finder.problem, finder.size());
    let has_units = problem.target.matrix_unit(Scalar::F16).is_some();
    if !has_units || size.sides[0] * size.sides[1] < MIN_RESULTS {
        return None;
    }
    let product = product::find(finder, body)?;
    let elements = (product.factors).map(|factor| problem.region.kernel.type_of(factor).scalar);
    let unit = problem.target.matrix_unit(elements[0])?;
    let (shape, slices) = fastest(finder, unit, elements)?;
    let [rows, columns] = [0, 1].map(|side| Source::new(finder, body, &product, unit, side));
    let sources = [rows?, columns?];
    let packed = sources.iter().filter(|one| one.direct.is_none()).count();
    draft.explanation += match elements[0] {
        Scalar::F32 => " on tensor cores, in TF32",
        _ => " on tensor cores",
    };
    draft.explanation += [
        "",
        ", with one input packed first",
        ", with both inputs packed first",
    ][packed];
    let tile = TensorTile {
        shape,
        factors: sources.map(|source| source.factor(finder, body, draft)),
        op: product.op,
    };
    let choice = Choice {
        tile: Tile::Tensor(Box::new(tile)),
        results: shape.group,
        threads: shape.threads(),
        slices,
    };
    Some((choice, product.op))
}

/// The shape, and its slices.
fn fastest(finder: &Finder, unit: MatrixUnit, elements: [Scalar; 2]) -> Option<(Shape, u64)> {
    let (problem, sum) = (finder.problem, Matrix::sum_of(elements)?);
    // The results for which a compute unit takes a slab in each cycle.
    let (candidates, rate) = match unit {
        MatrixUnit::Slabs => (SLAB_TILES, 64),
        MatrixUnit::Fragments => (FRAGMENT_TILES, if sum == Scalar::F64 { 8 } else { 32 }),
    };
    let spare = Matrix::SLAB_ALIGNMENT + epilogue::local_bytes(problem);
    let room = problem.target.local_memory_bytes.saturating_sub(spare);
    let timed = candidates
        .iter()
        .filter_map(|&(group, warp, stages, speed)| {
            let shape = Shape {
                unit,
                sum,
                group,
                warp,
                stages,
            };
            let (area, resident) = (f64::from(group[0] * group[1]), room / shape.local_bytes());
            let pace = Pace {
                results: group,
                k: Matrix::LINE_BYTES / elements[0].bytes(),
                work: area * 100.0 / f64::from(rate * speed),
                latency: if shape.ahead() > 1 { 100.0 } else { 600.0 },
                overhead: 3000.0 + area / 8.0,
                resident,
            };
            let (cycles, slices) = pace.best(problem, finder.size(), true)?;
            (resident > 0 && shape.threads() <= problem.max_group_size())
                .then_some((cycles, shape, slices))
        });
    let best = timed.min_by_key(|one| one.0);
    best.map(|(_, shape, slices)| (shape, slices))
}

/// Where the matrix units get one factor.
struct Source {
    side: usize,
    value: Value,
    element: Scalar,
    /// The operand, if they can read it where it is.
    direct: Option<usize>,
    is_turned: bool,
    /// Whether what it is computed from lies in the other direction.
    is_transposed: bool,
}

impl Source {
    /// `None` if it must be packed, and that does not pay.
    fn new(
        finder: &Finder,
        body: &Body,
        product: &Product,
        unit: MatrixUnit,
        side: usize,
    ) -> Option<Self> {
        let value = product.factors[side];
        let element = finder.problem.region.kernel.type_of(value).scalar;
        let may_turn = match unit {
            MatrixUnit::Slabs => element.is_half(),
            MatrixUnit::Fragments => element == Scalar::F64,
        };
        let mut operands = body.operands.iter();
        let own = match product.operands[side] {
            Some(operand) => operands.nth(operand),
            None => operands.find(|one| one.side == side && one.stream.moves(side)),
        };
        let runs_along_side = own.is_some_and(|operand| !operand.runs_along_k);
        let is_turned = runs_along_side && may_turn;
        let along = if is_turned { side } else { REDUCTION };
        let chunk = Matrix::CHUNK_BYTES / element.bytes();
        let source = Self {
            side,
            value,
            element,
            direct: product.operands[side]
                .filter(|operand| finder.aligns(body.accesses[*operand], along, chunk)),
            is_turned,
            is_transposed: runs_along_side && !may_turn,
        };
        (source.direct.is_some() || source.pays_to_pack(finder)).then_some(source)
    }

    fn pays_to_pack(&self, finder: &Finder) -> bool {
        let (problem, size) = (finder.problem, finder.size());
        let work = size.results().saturating_mul(size.reduction);
        size.sides[1 - self.side] >= MIN_REUSE
            && work >= MIN_PACKED_WORK * u64::from(problem.target.compute_units)
            && self.packed_bytes(finder) <= MAX_PACKED_BYTES
            && self.packing_groups(finder)
                <= problem.max_groups().min((1 << 31) / u64::from(PACKERS))
            && PACKERS <= problem.max_group_size()
    }

    /// A batch's lines, and their length.
    fn lines(&self, finder: &Finder) -> [u64; 2] {
        let size = finder.size();
        match self.is_turned {
            true => [size.reduction, size.sides[self.side]],
            false => [size.sides[self.side], size.reduction],
        }
    }

    fn pitch(&self, finder: &Finder) -> u64 {
        let line = Matrix::LINE_BYTES / self.element.bytes();
        self.lines(finder)[1].next_multiple_of(line.into())
    }

    fn packed_bytes(&self, finder: &Finder) -> u64 {
        let batch = self.lines(finder)[0] * self.pitch(finder);
        batch.saturating_mul(finder.size().batches * u64::from(self.element.bytes()))
    }

    fn packing(&self) -> Packing {
        let lines = if self.is_transposed {
            PACKERS / Packing::CHUNKS
        } else {
            1
        };
        Packing {
            value: self.value,
            lines,
        }
    }

    fn packing_groups(&self, finder: &Finder) -> u64 {
        let [lines, length] = self.lines(finder);
        let chunks =
            (length * u64::from(self.element.bytes())).div_ceil(Matrix::CHUNK_BYTES.into());
        let threads = lines.next_multiple_of(self.packing().lines.into())
            * chunks.next_multiple_of(Packing::CHUNKS.into());
        (threads * finder.size().batches).div_ceil(PACKERS.into())
    }

    fn factor(self, finder: &Finder, body: &Body, draft: &mut Draft) -> Factor {
        let stream = match self.direct {
            Some(operand) => body.operands[operand].stream.clone(),
            None => self.pack(finder, draft),
        };
        Factor {
            stream,
            is_turned: self.is_turned,
            packing: self.direct.is_none().then(|| self.packing()),
        }
    }

    fn pack(&self, finder: &Finder, draft: &mut Draft) -> Stream {
        draft.launch(
            Purpose::Pack(self.side),
            self.packing_groups(finder),
            [PACKERS, 1, 1],
        );
        let memory = draft.scratch("packed", Some(self.element), self.packed_bytes(finder));
        let pitch = self.pitch(finder);
        let [across, along] = if self.is_turned {
            [REDUCTION, self.side]
        } else {
            [self.side, REDUCTION]
        };
        let mut strides = [Stride::Zero; 4];
        strides[along] = Stride::One;
        strides[across] = Stride::Other(draft.extra(pitch));
        strides[BATCH] = Stride::Other(draft.extra(pitch * self.lines(finder)[0]));
        Stream {
            memory,
            scalar: self.element,
            indices: Vec::new(),
            base: draft.extra(0),
            strides: strides.map(|stride| vec![stride]),
            last: None,
        }
    }
}
