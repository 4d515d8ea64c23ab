//! Chooses a contraction's tiles from the device, the size of a result and the size of the problem.

use super::cost::{Pace, most_slices};
use crate::ir::structure::{any, may_trap, walk};
use crate::ir::{Kernel, Operation, Scalar, Space, Statement};
use crate::plan::obstacle::{Obstacle, require};
use crate::plan::steps::{Body, Contracted, Size};
use crate::plan::{Problem, epilogue};
use crate::target::Tuning;
use crate::transform::parameters::contraction::{COLUMNS, Carried, Cell, CpuTile, GpuTile, Tile};
use crate::{DeviceClass, Target};

/// The most statements that one copy of the nest's body for each of a thread's results may make.
const MAX_COPIED: usize = 64_000;
/// About how often a schedule unrolls the reduction loop.
const STEP_COPIES: usize = 16;
/// The longest side that gets a tile narrower than 32.
const MAX_NARROW: u64 = 48;
/// The local memory in which a group finds the part of the reduction loop that it needs.
const SURVEY_BYTES: u32 = 16;

/// A tile, and the slices of the reduction loop that suit it.
type Choice = Result<(Tile, u64), Obstacle>;

pub fn choose(contracted: &Contracted, may_split: bool) -> Choice {
    let (problem, parts) = (contracted.problem, &contracted.body.parts);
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
    match problem.target.class {
        DeviceClass::Gpu => gpu(contracted, most_results, may_split),
        DeviceClass::Cpu => cpu(contracted, most_results, may_split),
    }
}

/// The size of each thing that a result keeps through the reduction loop.
fn state(kernel: &Kernel, target: &Target, body: &Body) -> Vec<u32> {
    let mut sizes = Vec::from_iter(body.carried.iter().map(|(_, scalar)| scalar.bytes()));
    let is_only_held = |(at, cell): &(usize, &Cell)| {
        cell.is_early && body.carried.iter().all(|one| one.0 != Carried::Cell(*at))
    };
    let held = body.cells.iter().enumerate().filter(is_only_held);
    sizes.extend(held.map(|(_, cell)| cell.stream.scalar.bytes()));
    walk(&body.parts.before, |statement| {
        if let Statement::Reserve(memory) = statement
            && let Space::Private { bytes } = kernel.memories[*memory].space
        {
            sizes.push(bytes.min(target.tuning.accumulator_bytes));
        }
    });
    sizes
}

/// The deepest tile of this shape for which there are local memory and registers.
fn gpu_tile(
    problem: &Problem,
    body: &Body,
    state_bytes: u32,
    group: [u32; 2],
    thread: [u32; 2],
) -> Option<GpuTile> {
    let with_k = |k| GpuTile {
        group,
        thread,
        k,
        groups_per_unit: None,
    };
    let target = problem.target;
    let budget =
        (target.local_memory_bytes.min(48 << 10)).saturating_sub(epilogue::local_bytes(problem));
    let fits = |tile: &GpuTile| {
        let slabs = body.operands.iter().map(|one| tile.local_bytes(one));
        slabs.sum::<u32>() + SURVEY_BYTES <= budget
    };
    let usable = |k| with_k(k).within_registers(target, &body.operands, state_bytes);
    let mut tile = [16, 8].into_iter().filter_map(usable).find(fits)?;
    // Two groups hide each other's barriers, if each thread can do with half the registers.
    let streamed = body.operands.iter().map(|one| one.stream.scalar.bytes());
    let is_light = streamed.sum::<u32>() * thread[0] <= 64;
    let has_room = (target.registers_per_unit).is_some_and(|all| all / tile.threads() >= 256);
    if is_light && has_room {
        tile.groups_per_unit = Some(2);
    }
    Some(tile)
}

fn gpu(contracted: &Contracted, most_results: u32, may_split: bool) -> Choice {
    let (problem, body) = (contracted.problem, &contracted.body);
    let state_bytes: u32 = state(&problem.region.kernel, problem.target, body)
        .iter()
        .sum();
    let tuning = &problem.target.tuning;
    let candidates = tuning
        .product_tiles
        .iter()
        .filter_map(|&(group, thread, speed)| {
            let (tile, results) = (
                gpu_tile(problem, body, state_bytes, group, thread)?,
                thread[0] * thread[1],
            );
            let suits =
                |side: usize| group[side] >= 32 || contracted.size().sides[side] <= MAX_NARROW;
            let fits = results <= most_results && suits(0) && suits(1)
            // The smallest tile has its registers to itself.
            && results * state_bytes <= tuning.accumulator_bytes * if results > 16 { 1 } else { 2 }
            && tile.threads() <= problem.max_group_size();
            let area = f64::from(group[0] * group[1]);
            let pace = Pace {
                results: group,
                k: tile.k,
                // At best, a compute unit takes a step for 100 results in each cycle.
                work: area * f64::from(tile.k) / f64::from(speed),
                latency: 500.0,
                overhead: 1000.0,
                resident: if results > 16 { 512 } else { 1024 }
                    / tile.threads().max(tuning.lockstep_threads),
            };
            let (cycles, slices) = pace.best(problem, contracted.size(), may_split)?;
            fits.then_some((cycles, (Tile::Gpu(tile), slices)))
        });
    let best = candidates.min_by_key(|(cycles, _)| *cycles);
    best.map(|(_, choice)| choice)
        .ok_or("no tile fits its results, its body and the limits on teams and threads".into())
}

/// The results of the work-item that should end first. Large ones pack less, and small ones share
/// out more evenly.
fn cpu_item(tuning: &Tuning, size: Size, units: u64, state_bytes: u32) -> [u32; 2] {
    let fits = |item: &[u32; 2]| item[0] * item[1] * state_bytes <= tuning.cpu_tile_bytes;
    let time = |item: &[u32; 2]| {
        let rounds = size.tiles(*item).div_ceil(units) as f64;
        let [rows, columns] = [0, 1].map(|side| size.sides[side].min(item[side].into()) as f64);
        // Packing an operand costs as much as this many results' steps.
        (rounds * (rows * columns + 16.0 * (rows + columns))) as u64
    };
    let best = tuning
        .cpu_tiles
        .iter()
        .copied()
        .filter(fits)
        .min_by_key(time);
    best.unwrap_or(tuning.cpu_tiles[0])
}

fn cpu(contracted: &Contracted, most_results: u32, may_split: bool) -> Choice {
    let (problem, body, size) = (contracted.problem, &contracted.body, contracted.size());
    require(
        is_vectorisable(contracted),
        "its inner loop does not vectorise",
    )?;
    let state = state(&problem.region.kernel, problem.target, body);
    let widest = state.iter().copied().max().unwrap_or(4).max(4);
    let mut lanes = (problem.target.vector_bytes / widest).clamp(2, 16);
    // Twelve of sixteen vector registers hold results.
    let registers = match state.len() {
        0 | 1 => [6, 2],
        2 => [6, 1],
        3 | 4 => [3, 1],
        _ => [1, 1],
    };
    // Half of the widest vectors is still far better than no tiles.
    if registers[0] * registers[1] * lanes > most_results {
        lanes = lanes.min(8);
    }
    require(
        registers[0] * registers[1] * lanes <= most_results && state.len() <= 12,
        "its body is too large to copy",
    )?;
    let units = u64::from(problem.target.compute_units.max(1));
    let item = cpu_item(&problem.target.tuning, size, units, state.iter().sum());
    let room = problem.max_groups() / size.tiles(item);
    require(room > 0, "it has more tiles than there may be teams")?;
    let most = most_slices(problem, size, may_split).min(room);
    let packed = body
        .operands
        .iter()
        .filter(|operand| operand.side == COLUMNS);
    let packed: u32 = packed.map(|operand| operand.stream.scalar.bytes()).sum();
    let tile = CpuTile {
        item,
        registers,
        lanes,
        k: 1024 / packed.max(4),
        unrolled: if state.len() > 1 { 1 } else { 4 },
    };
    Ok((Tile::Cpu(tile), (units / size.tiles(item)).clamp(1, most)))
}

/// Whether the reduction loop is straight code on ordinary scalars, once its conditions become
/// selections.
fn is_vectorisable(contracted: &Contracted) -> bool {
    let body = &contracted.body;
    let (problem, step) = (contracted.problem, &body.parts.step);
    let kernel = &problem.region.kernel;
    let is_stream = |memory, index, value| {
        (body.roles).contains_key(&(memory, index, kernel.type_of(value).scalar))
    };
    let needs_condition = |statement: &Statement| match *statement {
        Statement::Let(value) => match *kernel.operation(value) {
            Operation::Load { memory, index, .. } => !is_stream(memory, index, value),
            _ => may_trap(kernel, value),
        },
        _ => false,
    };
    if (body.is_gated || contracted.has_varying_loop(step, &[])) && any(step, needs_condition) {
        return false;
    }
    let twins = problem.nest.twins.iter().map(|twin| twin.0);
    let nest = Vec::from_iter(contracted.loops().map(|range| range.0).chain(twins));
    !any(step, |statement| match *statement {
        Statement::Let(value) => kernel.type_of(value).bytes() > 8,
        Statement::Store {
            memory,
            index,
            value,
            ..
        } => !is_stream(memory, index, value),
        Statement::If { .. } => statement.blocks().any(|block| any(block, needs_condition)),
        Statement::For(ref range) => !nest.contains(&range.label),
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
