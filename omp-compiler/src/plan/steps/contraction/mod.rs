//! [`Step::Contract`](super::Step::Contract), and the launches of a nest that it has been applied to.
//!
//! A *result* is one iteration of all the parallel loops, and the reduction loop runs inside it. For
//! tiles in registers only the addresses are looked at: what is computed from them is copied,
//! whatever it is.

mod addends;
mod axes;
mod body;
mod product;
mod size;
mod streams;
mod tensorize;
mod variation;

use std::cell::OnceCell;
use std::collections::HashMap;

use axes::{Loop, Loops};
pub use body::Body;
use product::Product;
pub use size::Size;
use tensorize::Tensorized;
use variation::LOADED;

use crate::analysis::Anchor;
use crate::analysis::recurrence::Place;
use crate::collective::carrier;
use crate::ir::{BinaryOp, Label, Operation, Scalar, Value};
use crate::plan::obstacle::Obstacle::{self, Unsuited};
use crate::plan::plain::Shared;
use crate::plan::{Draft, Problem, prefixes};
use crate::transform::parameters::Purpose;
use crate::transform::parameters::contraction::{
    Carried, Contraction, GATHERERS, Operand, REDUCTION, Role, Split, Tile,
};
use crate::transform::parameters::plain::Division;
use crate::transform::parameters::tensor::Shape;

/// Shorter sides and reduction loops gain nothing from tiles, but for a narrow side beside a long one.
const MIN_SIDE: u64 = 8;
const MIN_NARROW: [u64; 2] = [2, 64];
const MIN_REDUCTION: u64 = 16;

pub const ORDERED_FLOATS: &str = "the order of its sum of floats must be kept";

/// A nest whose parallel loops are rows, columns and batches of results.
pub struct Contracted<'a> {
    pub problem: &'a Problem<'a>,
    axes: [Loops; 4],
    /// For each loop whose bounds vary.
    anchors: HashMap<Label, Anchor<i128>>,
    may_reorder_floats: bool,
    pub body: Body,
    product: OnceCell<Result<Product, Obstacle>>,
    /// What later steps leave. Tiles in registers are used only if it is not tensorized.
    pub(super) tile: Option<Tile>,
    tensorized: Option<Tensorized>,
    /// How many teams share the reduction loop, and how each carried thing takes in a team's total.
    slices: Option<(u64, Vec<BinaryOp>)>,
}

impl<'a> Contracted<'a> {
    pub(super) fn new(
        problem: &'a Problem<'a>,
        reduction: &[Label],
        draft: &mut Draft,
    ) -> Result<Self, Obstacle> {
        let (levels, loops) = (problem.nest.levels.iter(), &problem.facts.loops);
        let parallel = Vec::from_iter(levels.filter(|own| own.is_parallel).map(|own| own.label));
        let (labels, mut outer) = ([&parallel, reduction].concat(), parallel.clone());
        outer.retain(|label| loops[label].depth < loops[&reduction[0]].depth);
        let squared = match labels.iter().all(|label| loops[label].is_uniform) {
            true => None,
            false => Some(problem.facts.squared(&labels, &outer).ok_or(Unsuited)?),
        };
        let (facts, anchors) = squared.unzip();
        let facts = facts.as_ref().unwrap_or(problem.facts);
        let (squared, model) = (
            &Problem { facts, ..*problem },
            problem.region.kernel.fp_model,
        );
        let may_reorder_floats = problem.analyser.sums.may_reorder(model, reduction, facts);
        let [parallel, reduction] = [&parallel, reduction].map(|own| Loops::new(squared, own));
        let streams = streams::find(problem, facts, &parallel, &reduction);
        let [rows, columns, batches] = axes::sides(squared, &parallel, &streams).ok_or(Unsuited)?;
        let mut contracted = Self {
            problem,
            axes: [rows, columns, reduction, batches],
            anchors: anchors.unwrap_or_default(),
            may_reorder_floats,
            body: Body::default(),
            product: OnceCell::new(),
            tile: None,
            tensorized: None,
            slices: None,
        };
        contracted.check()?;
        contracted.body = contracted.find_body(&facts.accesses, &streams, draft)?;
        contracted.check_deferral()?;
        Ok(contracted)
    }

    pub fn loops(&self) -> impl Iterator<Item = &Loop> {
        self.axes.iter().flat_map(|axis| &axis.0)
    }

    pub fn size(&self) -> Size {
        let [rows, columns, reduction, batches] = self.axes.each_ref().map(Loops::trips);
        Size {
            sides: [rows, columns],
            reduction,
            batches,
        }
    }

    /// What matrix units would compute.
    pub fn product(&self) -> Result<&Product, Obstacle> {
        let found = self.product.get_or_init(|| product::find(self));
        found.as_ref().map_err(|obstacle| *obstacle)
    }

    /// The loop whose threads this one shares.
    fn main_loop(&self, label: Label) -> Label {
        let twin = self.problem.nest.twins.iter().find(|twin| twin.0 == label);
        twin.map_or(label, |twin| twin.1)
    }

    fn has_anchor(&self, label: Label) -> bool {
        self.anchors.contains_key(&self.main_loop(label))
    }

    /// What stands in for `value`, if it is loaded.
    fn role(&self, value: Value) -> Option<Role> {
        let kernel = &self.problem.region.kernel;
        let Operation::Load { memory, index, .. } = *kernel.operation(value) else {
            return None;
        };
        let key = (memory, index, kernel.type_of(value).scalar);
        self.body.roles.get(&key).copied()
    }

    fn check(&self) -> Result<(), Obstacle> {
        let Size {
            mut sides,
            reduction,
            ..
        } = self.size();
        sides.sort_unstable();
        let is_narrow = sides[0] >= MIN_NARROW[0] && sides[1] >= MIN_NARROW[1];
        let obstacles = [
            (self.problem.facts.prints, "it prints"),
            (
                !self.problem.region.merges.is_empty(),
                "it has a `reduction` on an array or a struct",
            ),
            (
                prefixes::any_stays(self.problem.region, self.problem.facts),
                "its `reduction` has an overflow check",
            ),
            (
                sides[0] < MIN_SIDE && !is_narrow || reduction < MIN_REDUCTION,
                "it has too few rows, columns or terms",
            ),
            (
                self.axes.iter().any(|axis| axis.trips() >= 1 << 31),
                "it is too long",
            ),
        ];
        let found = obstacles.into_iter().find(|(applies, _)| *applies);
        found.map_or(Ok(()), |(_, obstacle)| Err(obstacle.into()))
    }

    pub(super) fn tensorize(&mut self, shape: Shape) -> Result<(), Obstacle> {
        self.tensorized = Some(Tensorized::new(self, shape)?);
        Ok(())
    }

    pub(super) fn slice(&mut self, teams: u64) -> Result<(), Obstacle> {
        let ops = match &self.tensorized {
            Some(tensorized) => vec![tensorized.op()],
            None => self.operators()?,
        };
        self.slices = Some((teams, ops));
        Ok(())
    }

    /// The operands with masks that make each skipped term zero, if tiles in registers can then leave out
    /// the conditions. They have their own way with the bounds of a single loop.
    fn masked_operands(&self) -> Option<Vec<Operand>> {
        let (product, mut operands) = (self.product().ok()?, self.body.operands.clone());
        let is_whole = match (product.assignment.0, self.body.carried[0].0) {
            (Place::Variable(own), carried) => carried == Carried::Variable(own),
            (Place::Element(..), _) => true,
        };
        let is_ranged = matches!(self.axes[REDUCTION].0[..], [(only, _)] if self.has_anchor(only));
        let is_loaded = product.gates.iter().any(|own| own.1 & LOADED != 0);
        (is_whole && !is_ranged && !is_loaded && !product.gates.is_empty()).then_some(())?;
        for (factors, _) in &product.terms {
            for side in (0..2).filter(|side| product.gates_of(*side).next().is_some()) {
                let operand =
                    Some(&mut operands[factors[side].operand?]).filter(|own| own.side == side)?;
                operand.mask = product.gates_of(side).map(|own| own.0).collect();
            }
        }
        Some(operands)
    }

    /// Launches the tiles, and then what adds up their slices if they have several.
    pub(super) fn finish(mut self, draft: &mut Draft) -> Shared {
        let tile = self.tensorized.as_ref().map(|own| own.tile(&self, draft));
        let tile = tile.or(self.tile.take()).expect("a recipe gives it tiles");
        let masked = matches!(tile, Tile::Gpu(_))
            .then(|| self.masked_operands())
            .flatten();
        let has_way = masked.is_some() || self.tensorized.is_some();
        let assignment = has_way
            .then(|| self.product().ok())
            .flatten()
            .map(|own| own.assignment);
        let (size, [rows, columns], body) = (self.size(), tile.results(), self.body);
        let mut explanation = format!("contraction schedule: tiles of {rows}×{columns} results");
        explanation.extend(self.tensorized.map(|own| own.explain()));
        explanation.extend(
            masked
                .as_ref()
                .map(|_| ", with zeros for the terms that it skips"),
        );
        let (wanted, ops) = self.slices.unwrap_or((1, Vec::new()));
        let (slices, length) = size.sliced(wanted);
        let (groups, group_size) = (size.tiles([rows, columns]) * slices, [tile.threads(), 1, 1]);
        draft.launch(Purpose::Main, groups, group_size);
        let split = (slices > 1).then(|| {
            explanation += &format!(", with the reduction loop in {slices} slices");
            let gathering = size.results().div_ceil(GATHERERS.into());
            draft.launch(Purpose::Gather, gathering, [GATHERERS, 1, 1]);
            let scalars = body.carried.iter().map(|own| carrier(own.1));
            let totals = Vec::from_iter(scalars.map(|scalar| {
                let bytes = size.results() * slices * u64::from(scalar.bytes());
                draft.scratch("totals", Some(scalar), bytes)
            }));
            Split {
                slices: draft.extra(slices),
                length: draft.extra(length),
                ops,
                totals,
            }
        });
        let streams = body.operands.iter().map(|operand| &operand.stream);
        let mut streams = streams.chain(body.cells.iter().map(|cell| &cell.stream));
        let is_wide = matches!(tile, Tile::Cpu(_))
            || streams.any(|stream| {
                self.problem.buffer_bytes(stream.memory) as u64 / u64::from(stream.scalar.bytes())
                    > u32::MAX.into()
            });
        let contraction = Contraction {
            axes: (self.axes.each_ref()).map(|axis| axis.axis(&self.anchors, draft)),
            operands: masked.unwrap_or(body.operands),
            assignment,
            cells: body.cells,
            carried: body.carried,
            is_gated: body.is_gated,
            inner_gates: body.inner_gates,
            index_type: if is_wide { Scalar::U64 } else { Scalar::U32 },
            tile,
            split,
        };
        Shared {
            division: Division::Contraction(Box::new(contraction)),
            groups,
            group_size,
            explanation,
        }
    }
}
