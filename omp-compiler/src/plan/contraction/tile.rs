//! Chooses a contraction's tiles from the device, the size of a result and the size of the problem.

use super::{Cell, Obstacle, Operand, Side};
use crate::DeviceClass;
use crate::analysis::parts::Parts;
use crate::analysis::structure::{self, any, walk};
use crate::ir::{BinaryOp, Kernel, Operation, Scalar, Space, Statement};
use crate::plan::{Draft, Problem};

/// A GPU thread's results lie in squares of this side, so that it moves them as vectors.
pub const GROUP_WIDTH: u32 = 4;
/// The most statements that one copy of the nest's body for each of a thread's results may make.
const MAX_COPIED: usize = 64_000;
/// About how often a schedule unrolls the depth loop.
const STEP_COPIES: usize = 16;
/// The bytes of results that a GPU thread keeps in registers.
const REGISTER_BYTES: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tile {
    Gpu(GpuTile),
    Cpu(CpuTile),
}

/// Pairs are rows, then columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GpuTile {
    /// A group's results.
    pub group: [u32; 2],
    /// A thread's results.
    pub thread: [u32; 2],
    /// How many iterations of the depth loop local memory holds, twice over.
    pub depth: u32,
    pub groups_per_unit: Option<u32>,
}

impl GpuTile {
    pub fn threads(self) -> u32 {
        self.group[0] / self.thread[0] * (self.group[1] / self.thread[1])
    }

    /// The scalars between one depth and the next in an operand's local memory. Padding spreads a
    /// transposing store over the banks.
    pub fn pitch(self, operand: &Operand) -> u32 {
        self.group[operand.side as usize] + GROUP_WIDTH
    }

    pub fn local_bytes(self, operand: &Operand) -> u32 {
        2 * self.depth * self.pitch(operand) * operand.stream.scalar.bytes()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CpuTile {
    /// A work-item's results.
    pub item: [u32; 2],
    /// The rows, and the vectors of columns, that stay in registers.
    pub registers: [u32; 2],
    pub lanes: u32,
    /// How many iterations of the depth loop a packed panel holds.
    pub depth: u32,
}

#[derive(Clone, Copy)]
pub struct Size {
    pub rows: u64,
    pub columns: u64,
    pub batches: u64,
}

impl Size {
    fn tiles(self, [rows, columns]: [u32; 2]) -> u64 {
        let each = self.rows.div_ceil(rows.into()) * self.columns.div_ceil(columns.into());
        each.saturating_mul(self.batches)
    }
}

/// A group's and a thread's results, and their speed on a full device, in hundredths of the best.
const GPU_TILES: [([u32; 2], [u32; 2], u64); 5] = [
    ([128, 128], [8, 8], 100),
    ([64, 128], [8, 8], 95),
    ([128, 64], [8, 4], 80),
    ([64, 64], [4, 4], 65),
    ([32, 32], [4, 4], 54),
];

pub fn choose(
    problem: &Problem,
    parts: &Parts,
    operands: &[Operand],
    cells: &[Cell],
    size: Size,
    draft: &mut Draft,
) -> Result<Tile, Obstacle> {
    let kernel = &problem.region.kernel;
    let mut statements = 0;
    for (block, copies) in [
        (&parts.before, 1),
        (&parts.step, STEP_COPIES),
        (&parts.after, 1),
    ] {
        walk(block, |statement| {
            statements += copies * usize::from(is_work(problem, statement))
        });
    }
    let most_results = (MAX_COPIED / statements.max(1)) as u32;
    let state = state(kernel, parts, cells);
    let (tile, results, threads) = match problem.target.class {
        DeviceClass::Gpu => {
            let tile = gpu(problem, operands, state.iter().sum(), most_results, size)?;
            (Tile::Gpu(tile), tile.group, tile.threads())
        }
        DeviceClass::Cpu if is_vectorisable(problem, parts, operands, cells) => {
            let tile = cpu(problem, operands, &state, most_results, size)?;
            (Tile::Cpu(tile), tile.item, 1)
        }
        DeviceClass::Cpu => return Err("its inner loop does not vectorise"),
    };
    if size.tiles(results) > problem.max_groups() {
        return Err("it has more tiles than there may be teams");
    }
    draft.launch(size.tiles(results), [threads, 1, 1]);
    let [rows, columns] = results;
    draft.explanation = format!("contraction schedule: tiles of {rows}×{columns} results");
    Ok(tile)
}

/// The size of each thing that a result carries through the depth loop.
fn state(kernel: &Kernel, parts: &Parts, cells: &[Cell]) -> Vec<u32> {
    let variables = structure::outer_assignments(&parts.step).into_iter();
    let mut sizes: Vec<u32> = variables
        .map(|variable| kernel.variables[variable].bytes())
        .collect();
    let early = cells.iter().filter(|cell| cell.is_early);
    sizes.extend(early.map(|cell| cell.stream.scalar.bytes()));
    walk(&parts.before, |statement| {
        if let Statement::Reserve(memory) = statement
            && let Space::Private { bytes } = kernel.memories[*memory].space
        {
            sizes.push(bytes.min(REGISTER_BYTES));
        }
    });
    sizes
}

fn gpu(
    problem: &Problem,
    operands: &[Operand],
    state_bytes: u32,
    most_results: u32,
    size: Size,
) -> Result<GpuTile, Obstacle> {
    let target = problem.target;
    let candidates = GPU_TILES.into_iter().filter_map(|(group, thread, speed)| {
        let results = thread[0] * thread[1];
        let with_depth = |depth| GpuTile {
            group,
            thread,
            depth,
            groups_per_unit: None,
        };
        let local = |tile: &GpuTile| {
            operands
                .iter()
                .map(|one| tile.local_bytes(one))
                .sum::<u32>()
        };
        let budget = target.local_memory_bytes.min(48 << 10);
        let mut tile = [16, 8]
            .map(with_depth)
            .into_iter()
            .find(|tile| local(tile) <= budget)?;
        // Two groups hide each other's barriers, if each thread can do with half the registers.
        let streamed: u32 = operands.iter().map(|one| one.stream.scalar.bytes()).sum();
        let is_light = streamed * thread[0] <= 64;
        let has_room = target
            .registers_per_unit
            .is_some_and(|all| all / tile.threads() >= 256);
        tile.groups_per_unit = (is_light && has_room).then_some(2);
        let fits = results <= most_results
            // The smallest tile has its registers to itself.
            && results * state_bytes <= REGISTER_BYTES * if results > 16 { 1 } else { 2 }
            && tile.threads() <= problem.max_group_size();
        let rounds = size
            .tiles(group)
            .div_ceil(target.compute_units.max(1).into());
        let time = u128::from(rounds) * u128::from(group[0] * group[1]) * 100 / u128::from(speed);
        fits.then_some((time, tile))
    });
    let best = candidates.min_by_key(|(time, _)| *time);
    best.map(|(_, tile)| tile)
        .ok_or("no tile fits its results, its body and the thread limit")
}

fn cpu(
    problem: &Problem,
    operands: &[Operand],
    state: &[u32],
    most_results: u32,
    size: Size,
) -> Result<CpuTile, Obstacle> {
    let widest = state.iter().copied().max().unwrap_or(4).max(4);
    let lanes = (problem.target.vector_bytes / widest).clamp(2, 16);
    // Twelve of sixteen vector registers hold results.
    let registers = match state.len() {
        0 | 1 => [6, 2],
        2 => [6, 1],
        3 | 4 => [3, 1],
        _ => [1, 1],
    };
    if registers[0] * registers[1] * lanes > most_results || state.len() > 12 {
        return Err("its body is too large to copy");
    }
    let busy = 4 * u64::from(problem.target.compute_units);
    let is_large = state.iter().sum::<u32>() <= 8 && size.tiles([192, 128]) >= busy;
    let packed = operands
        .iter()
        .filter(|operand| operand.side == Side::Columns);
    let packed: u32 = packed.map(|operand| operand.stream.scalar.bytes()).sum();
    Ok(CpuTile {
        item: if is_large { [192, 128] } else { [48, 64] },
        registers,
        lanes,
        depth: 1024 / packed.max(4),
    })
}

/// Whether the depth loop is straight code on ordinary scalars, once its `if`s become selections.
fn is_vectorisable(problem: &Problem, parts: &Parts, operands: &[Operand], cells: &[Cell]) -> bool {
    let kernel = &problem.region.kernel;
    let streams = operands.iter().map(|operand| &operand.stream);
    let streams: Vec<_> = streams
        .chain(
            cells
                .iter()
                .filter(|cell| cell.is_early)
                .map(|cell| &cell.stream),
        )
        .collect();
    let is_stream = |memory, index| {
        streams
            .iter()
            .any(|stream| stream.memory == memory && stream.indices.contains(&index))
    };
    let may_trap = |statement: &Statement| match statement {
        Statement::Let(value) => match *kernel.operation(*value) {
            Operation::Load { memory, index, .. } => !is_stream(memory, index),
            Operation::Binary(
                BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shl | BinaryOp::Shr,
                _,
                by,
            ) => {
                let is_safe = kernel.as_constant(by).is_some_and(|by| by.as_integer() > 0);
                kernel.type_of(by).scalar.is_integer() && !is_safe
            }
            Operation::Atomic { .. } => true,
            _ => false,
        },
        _ => false,
    };
    let levels = problem.nest.levels.iter().map(|level| level.label);
    let nest: Vec<_> = levels
        .chain(problem.nest.twins.iter().map(|twin| twin.0))
        .collect();
    !any(&parts.step, |statement| match statement {
        Statement::Let(value) => kernel.type_of(*value).bytes() > 8,
        Statement::Store { memory, index, .. } => !is_stream(*memory, *index),
        Statement::If { .. } => statement.blocks().any(|block| any(block, may_trap)),
        Statement::For(range) => {
            !nest.contains(&range.label) && !std::ptr::eq(statement, &parts.step[0])
        }
        Statement::Declare(_)
        | Statement::Set(..)
        | Statement::Check { .. }
        | Statement::Scope { .. } => false,
        _ => true,
    })
}

/// Whether the statement is likely to outlive the passes. A proved check does not, and nor do most
/// 64-bit integers and conditions, which only serve the region's own indexing.
fn is_work(problem: &Problem, statement: &Statement) -> bool {
    match statement {
        Statement::Let(value) => {
            let scalar = problem.region.kernel.type_of(*value).scalar;
            !matches!(scalar, Scalar::U64 | Scalar::Bool)
        }
        Statement::Check { .. } => false,
        _ => true,
    }
}
