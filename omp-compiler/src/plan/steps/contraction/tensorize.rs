//! [`Step::Tensorize`](crate::plan::steps::Step::Tensorize), and the factors that are packed for it.

use super::Contracted;
use super::product::Mask;
use super::variation::{LOADED, fastest};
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

/// Products that matrix units compute.
pub struct Tensorized {
    pub shape: Shape,
    terms: Vec<([Source; 2], BinaryOp)>,
}

impl Tensorized {
    pub fn new(contracted: &Contracted, shape: Shape) -> Result<Self, Obstacle> {
        let product = contracted.product()?;
        let elements = product.elements?;
        let terms = product.terms.iter().map(|(factors, op)| {
            let [rows, columns] = [0, 1].map(|side| {
                let factor = &factors[side];
                let mask = factor.choice.iter().chain(product.gates_of(side));
                let own = (factor.value, factor.operand, mask.copied().collect());
                Source::new(contracted, own, elements[side], shape.unit, side)
            });
            Some(([rows?, columns?], *op))
        });
        let unpacked = "an input is computed or not aligned, and it does not pay to pack it first";
        let terms = terms.collect::<Option<_>>().ok_or(unpacked)?;
        Ok(Self { shape, terms })
    }

    /// How the carried thing takes in the sum.
    pub fn op(&self) -> BinaryOp {
        self.terms[self.terms.len() - 1].1
    }

    pub fn explain(&self) -> String {
        let precision = match self.terms[0].0[0].element {
            Scalar::F32 => ", in TF32",
            _ => "",
        };
        let sources = self.terms.iter().flat_map(|term| &term.0);
        let packed = match sources.filter(|own| own.direct.is_none()).count() {
            0 => String::new(),
            1 => ", with one input packed first".into(),
            count => format!(", with {count} inputs packed first"),
        };
        format!(" on tensor cores{precision}{packed}")
    }

    /// Launches the kernels that pack its factors.
    pub fn tile(&self, contracted: &Contracted, draft: &mut Draft) -> Tile {
        let product = contracted.product().expect("it has been tensorized");
        let terms = self.terms.iter().enumerate().map(|(at, (sources, op))| {
            let factors =
                (sources.each_ref()).map(|own| own.factor(contracted, 2 * at + own.side, draft));
            (factors, *op)
        });
        Tile::Tensor(Box::new(TensorTile {
            shape: self.shape,
            terms: terms.collect(),
            skips: !product.gates.is_empty(),
            ranged_side: product.ranged_side,
        }))
    }
}

/// Where the matrix units get one factor.
struct Source {
    side: usize,
    value: Value,
    element: Scalar,
    /// It counts as zero unless all of these hold.
    mask: Mask,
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
        (value, operand, mask): (Value, Option<usize>, Mask),
        element: Scalar,
        unit: MatrixUnit,
        side: usize,
    ) -> Option<Self> {
        let may_turn = match unit {
            MatrixUnit::Slabs => element.is_half(),
            MatrixUnit::Fragments => element == Scalar::F64,
        };
        let mut operands = contracted.body.operands.iter();
        let own = match operand {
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
            // Copies would have to wait for a mask that is loaded.
            direct: operand.filter(|operand| {
                mask.iter().all(|own| own.1 & LOADED == 0)
                    && contracted.has_chunks(&contracted.body.accesses[*operand], along, chunk)
            }),
            is_turned,
            is_transposed: runs_along_side && !may_turn,
            mask,
        };
        (source.direct.is_some() || source.pays_to_pack(contracted)).then_some(source)
    }

    fn pays_to_pack(&self, contracted: &Contracted) -> bool {
        let (problem, size) = (contracted.problem, contracted.size());
        // A band has fewer terms than the box round it, all of which is packed.
        let loops = contracted.axes[REDUCTION].0.iter();
        let terms: u64 =
            (loops.map(|own| problem.facts.loops[&own.0].most_trips)).fold(1, u64::saturating_mul);
        let work = size.results().saturating_mul(terms);
        size.sides[1 - self.side].saturating_mul(terms) >= MIN_REUSE * size.reduction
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

    /// See [`Packing::lines`].
    fn packed_lines(&self) -> u32 {
        match self.is_transposed {
            true => PACKERS / Packing::CHUNKS,
            false => 1,
        }
    }

    fn packing_groups(&self, contracted: &Contracted) -> u64 {
        let [lines, length] = self.lines(contracted);
        let chunks =
            (length * u64::from(self.element.bytes())).div_ceil(Matrix::CHUNK_BYTES.into());
        let threads = lines.next_multiple_of(self.packed_lines().into())
            * chunks.next_multiple_of(Packing::CHUNKS.into());
        (threads * contracted.size().batches).div_ceil(PACKERS.into())
    }

    /// `number` counts the factors of all the terms.
    fn factor(&self, contracted: &Contracted, number: usize, draft: &mut Draft) -> Factor {
        let along = if self.is_turned { self.side } else { REDUCTION };
        let chunk = u64::from(Matrix::CHUNK_BYTES / self.element.bytes());
        let is_whole = (contracted.axes[along].fastest())
            .is_some_and(|own| own.1.most_trips.is_multiple_of(chunk));
        let mask = |is_even: bool| {
            let own = self.mask.iter().filter(|own| {
                self.direct.is_some() && is_even == (is_whole && own.1 & fastest(along) == 0)
            });
            own.map(|own| own.0).collect()
        };
        Factor {
            stream: match self.direct {
                Some(operand) => contracted.body.operands[operand].stream.clone(),
                None => self.pack(contracted, number, draft),
            },
            is_turned: self.is_turned,
            packing: self.direct.is_none().then(|| Packing {
                value: self.value,
                mask: self.mask.iter().map(|own| own.0).collect(),
                lines: self.packed_lines(),
            }),
            chunk_mask: mask(true),
            element_mask: mask(false),
        }
    }

    fn pack(&self, contracted: &Contracted, number: usize, draft: &mut Draft) -> Stream {
        draft.launch(
            Purpose::Pack(number),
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
