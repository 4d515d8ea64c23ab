//! [`Step::Tensorize`](crate::plan::steps::Step::Tensorize), and the factors that are packed for it.

use super::Contracted;
use super::product::Product;
use crate::ir::{BinaryOp, Matrix, MatrixUnit, Scalar, Value};
use crate::plan::Draft;
use crate::plan::obstacle::Obstacle;
use crate::transform::parameters::Purpose;
use crate::transform::parameters::contraction::{BATCH, REDUCTION, Stream, Stride, Tile};
use crate::transform::parameters::tensor::{Factor, PACKERS, Packing, Shape, TensorTile};

/// The most scratch memory for one factor.
const MAX_PACKED_BYTES: u64 = 2 << 30;
/// Packing pays if each element is used this often, and each compute unit has this many products.
const MIN_REUSE: u64 = 48;
const MIN_PACKED_WORK: u64 = 1 << 18;

/// A product that matrix units compute.
pub struct Tensorized {
    pub shape: Shape,
    pub op: BinaryOp,
    sources: [Source; 2],
}

impl Tensorized {
    pub fn new(contracted: &Contracted, shape: Shape) -> Result<Self, Obstacle> {
        let product = contracted.product()?;
        let [rows, columns] = [0, 1].map(|side| Source::new(contracted, product, shape.unit, side));
        let unpacked = "an input is computed or not aligned, and it does not pay to pack it first";
        Ok(Self {
            shape,
            op: product.op,
            sources: [rows.ok_or(unpacked)?, columns.ok_or(unpacked)?],
        })
    }

    pub fn explain(&self) -> String {
        let precision = match self.sources[0].element {
            Scalar::F32 => ", in TF32",
            _ => "",
        };
        let packed = match self.sources.each_ref().map(|own| own.direct) {
            [Some(_), Some(_)] => "",
            [None, None] => ", with both inputs packed first",
            _ => ", with one input packed first",
        };
        format!(" on tensor cores{precision}{packed}")
    }

    /// Launches the kernels that pack its factors.
    pub fn tile(&self, contracted: &Contracted, draft: &mut Draft) -> Tile {
        Tile::Tensor(Box::new(TensorTile {
            shape: self.shape,
            factors: (self.sources.each_ref()).map(|source| source.factor(contracted, draft)),
            op: self.op,
        }))
    }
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
        contracted: &Contracted,
        product: &Product,
        unit: MatrixUnit,
        side: usize,
    ) -> Option<Self> {
        let value = product.factors[side];
        let element = contracted.problem.region.kernel.type_of(value).scalar;
        let may_turn = match unit {
            MatrixUnit::Slabs => element.is_half(),
            MatrixUnit::Fragments => element == Scalar::F64,
        };
        let mut operands = contracted.body.operands.iter();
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
            direct: product.operands[side].filter(|operand| {
                contracted.aligns(&contracted.body.accesses[*operand], along, chunk)
            }),
            is_turned,
            is_transposed: runs_along_side && !may_turn,
        };
        (source.direct.is_some() || source.pays_to_pack(contracted)).then_some(source)
    }

    fn pays_to_pack(&self, contracted: &Contracted) -> bool {
        let (problem, size) = (contracted.problem, contracted.size());
        let work = size.results().saturating_mul(size.reduction);
        size.sides[1 - self.side] >= MIN_REUSE
            && work >= MIN_PACKED_WORK * u64::from(problem.target.compute_units)
            && self.packed_bytes(contracted) <= MAX_PACKED_BYTES
            && self.packing_groups(contracted)
                <= problem.max_groups().min((1 << 31) / u64::from(PACKERS))
            && PACKERS <= problem.max_group_size()
    }

    /// A batch's lines, and their length.
    fn lines(&self, contracted: &Contracted) -> [u64; 2] {
        let size = contracted.size();
        match self.is_turned {
            true => [size.reduction, size.sides[self.side]],
            false => [size.sides[self.side], size.reduction],
        }
    }

    fn pitch(&self, contracted: &Contracted) -> u64 {
        let line = Matrix::LINE_BYTES / self.element.bytes();
        self.lines(contracted)[1].next_multiple_of(line.into())
    }

    fn packed_bytes(&self, contracted: &Contracted) -> u64 {
        let batch = self.lines(contracted)[0] * self.pitch(contracted);
        batch.saturating_mul(contracted.size().batches * u64::from(self.element.bytes()))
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

    fn packing_groups(&self, contracted: &Contracted) -> u64 {
        let [lines, length] = self.lines(contracted);
        let chunks =
            (length * u64::from(self.element.bytes())).div_ceil(Matrix::CHUNK_BYTES.into());
        let threads = lines.next_multiple_of(self.packing().lines.into())
            * chunks.next_multiple_of(Packing::CHUNKS.into());
        (threads * contracted.size().batches).div_ceil(PACKERS.into())
    }

    fn factor(&self, contracted: &Contracted, draft: &mut Draft) -> Factor {
        let stream = match self.direct {
            Some(operand) => contracted.body.operands[operand].stream.clone(),
            None => self.pack(contracted, draft),
        };
        Factor {
            stream,
            is_turned: self.is_turned,
            packing: self.direct.is_none().then(|| self.packing()),
        }
    }

    fn pack(&self, contracted: &Contracted, draft: &mut Draft) -> Stream {
        draft.launch(
            Purpose::Pack(self.side),
            self.packing_groups(contracted),
            [PACKERS, 1, 1],
        );
        let memory = draft.scratch("packed", Some(self.element), self.packed_bytes(contracted));
        let pitch = self.pitch(contracted);
        let [across, along] = if self.is_turned {
            [REDUCTION, self.side]
        } else {
            [self.side, REDUCTION]
        };
        let mut strides = [Stride::Zero; 4];
        strides[along] = Stride::One;
        strides[across] = Stride::Other(draft.extra(pitch));
        strides[BATCH] = Stride::Other(draft.extra(pitch * self.lines(contracted)[0]));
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
