//! Finds whether the reduction loop only sums products of a row's value and a column's, as matrix
//! units do, and under which conditions.

use super::Contracted;
use super::addends::{Addend, Update};
use super::variation::{BOTH, Variation, Variations};
use crate::FpModel;
use crate::analysis::Anchor;
use crate::analysis::parts::flatten;
use crate::analysis::recurrence::Place;
use crate::ir::structure;
use crate::ir::{BinaryOp, Block, Kernel, Matrix, Operation, Scalar, Statement, UnaryOp, Value};
use crate::plan::obstacle::{Obstacle, require};
use crate::transform::parameters::contraction::{COLUMNS, Condition, REDUCTION, ROWS, Role};

/// The reduction loop adds products to the one thing that it carries, or subtracts them.
pub struct Product {
    /// Each with its operator, those that are subtracted first. Pairs are rows, then columns.
    pub terms: Vec<([Factor; 2], BinaryOp)>,
    /// The types in which matrix units would take the factors of every term.
    pub elements: Result<[Scalar; 2], Obstacle>,
    /// By this assignment, all the factors and their conditions have been computed.
    pub assignment: (Place, Value),
    /// An iteration adds nothing unless all of these hold.
    pub gates: Mask,
    /// The side that alone decides the bounds of the one reduction loop, if one does.
    pub ranged_side: Option<usize>,
}

pub struct Factor {
    /// Its element type holds it exactly.
    pub value: Value,
    /// The operand that it is where it is not zero by choice, if it is nothing more.
    pub operand: Option<usize>,
    /// It is zero unless all of these hold.
    pub choice: Mask,
}

pub type Mask = Vec<(Condition, Variation)>;

impl Product {
    /// A gate of neither side masks both, so that nothing that it skips is ever multiplied.
    pub fn gates_of(&self, side: usize) -> impl Iterator<Item = &(Condition, Variation)> {
        self.gates
            .iter()
            .filter(move |own| own.1 & 1 << (1 - side) == 0)
    }
}

struct Reader<'a> {
    contracted: &'a Contracted<'a>,
    kernel: &'a Kernel,
    update: &'a Update<'a>,
    variations: Variations<'a>,
    /// The statements on the way to the update.
    way: Block,
}

const NO_PRODUCT: &str =
    "its inner loop does more than sum products of a row's value and a column's";

pub fn find(contracted: &Contracted) -> Result<Product, Obstacle> {
    let (kernel, body) = (&contracted.problem.region.kernel, &contracted.body);
    let ([(carried, scalar)], Some([sum])) = (&body.carried[..], body.recurrences.as_deref())
    else {
        return Err(NO_PRODUCT.into());
    };
    require(
        kernel.fp_model != FpModel::Precise,
        "it has `fp_model(precise)`",
    )?;
    require(
        contracted.may_reorder_floats || !scalar.is_float(),
        super::ORDERED_FLOATS,
    )?;
    let is_sum = sum.operator() == Some(BinaryOp::Add);
    require(
        is_sum && !structure::writes_outer_private(kernel, &body.parts.step),
        NO_PRODUCT,
    )?;
    let update = Update::find(contracted, *carried).ok_or(NO_PRODUCT)?;
    let is_foreign = |one: &Statement| {
        matches!(one, Statement::For(range) if range.body.is_empty()
            && contracted.loops().all(|own| own.0 != contracted.main_loop(range.label)))
    };
    require(!update.way.before.iter().any(is_foreign), NO_PRODUCT)?;
    let reader = Reader {
        contracted,
        kernel,
        update: &update,
        variations: Variations::find(contracted, &update.way),
        way: flatten(&update.way.before, &[]).ok_or(NO_PRODUCT)?,
    };
    reader.product()
}

impl Reader<'_> {
    fn product(&self) -> Result<Product, Obstacle> {
        let mut mask = self.bounds();
        let ranged = mask.iter().fold(0, |all, own| all | own.1) & BOTH;
        for gate in &self.update.way.gates {
            self.split(gate.condition, gate.must_hold, &mut mask);
        }
        let (mut terms, mut types) = (Vec::new(), Vec::new());
        for &(addend, is_subtracted) in &self.update.addends {
            let Addend::Product(mut factors) = addend else {
                return Err(NO_PRODUCT.into());
            };
            let side_of = |factor: &Value| self.variations.of(*factor) & BOTH;
            factors.sort_by_key(side_of);
            let sides = factors.each_ref().map(side_of);
            require(sides == [1 << ROWS, 1 << COLUMNS], NO_PRODUCT)?;
            let elements = self.narrowest(factors);
            let factors = [ROWS, COLUMNS].map(|side| {
                let is_wide = elements.is_ok_and(|own| own[side] == self.scalar(factors[side]));
                self.factor(factors[side], !is_wide)
            });
            let op = [BinaryOp::Add, BinaryOp::Sub][usize::from(is_subtracted)];
            terms.push((factors, op));
            types.push(elements);
        }
        terms.sort_by_key(|term| term.1 == BinaryOp::Add);
        types.dedup();
        let elements = match types[..] {
            [only] => only,
            _ => Err("its products are of different types".into()),
        };
        require(
            mask.iter().all(|own| own.1 & BOTH != BOTH),
            "a condition or a bound of its inner loop depends on both the row and the column",
        )?;
        let is_single = self.contracted.axes[REDUCTION].0.len() == 1;
        Ok(Product {
            terms,
            elements,
            assignment: self.update.assignment,
            gates: mask,
            ranged_side: (0..2).find(|side| is_single && ranged == 1 << side),
        })
    }

    /// The conditions that loops on the way set, where their bounds vary.
    fn bounds(&self) -> Mask {
        let (contracted, mut mask) = (self.contracted, Mask::new());
        for statement in &self.way {
            if let Statement::For(range) = statement
                && let Some(anchor) = contracted.anchors.get(&contracted.main_loop(range.label))
                && !contracted.body.inner_gates.contains(&range.label)
            {
                let [start, end] = self.variations.of_bounds(range);
                if let Anchor::Index(_) = anchor {
                    let halves = [
                        (Condition::FromStart(range.label), start),
                        (Condition::BeforeEnd(range.label), end),
                    ];
                    // A bound that is a number is that of the whole axis.
                    let bounds = &contracted.problem.facts.loops[&range.label].bounds;
                    let each = halves.into_iter().zip(bounds);
                    mask.extend(
                        each.filter(|own| own.1.as_number().is_none())
                            .map(|own| own.0),
                    );
                } else {
                    mask.push((Condition::Within(range.label), start | end));
                }
            }
        }
        mask
    }

    /// Adds the condition, in parts if it is of both sides and they may not be.
    fn split(&self, condition: Value, must_hold: bool, mask: &mut Mask) {
        let variation = self.variations.of(condition);
        match (self.kernel.operation(condition), must_hold) {
            _ if variation & BOTH != BOTH => {}
            (&Operation::Unary(UnaryOp::Not, own), _) => return self.split(own, !must_hold, mask),
            (&Operation::Binary(BinaryOp::And, left, right), true)
            | (&Operation::Binary(BinaryOp::Or, left, right), false) => {
                self.split(left, must_hold, mask);
                return self.split(right, must_hold, mask);
            }
            _ => {}
        }
        mask.push((Condition::Is(condition, must_hold), variation));
    }

    /// `value` with no choice of zero, and with no widening if it `narrows`. Also that choice.
    fn core(&self, value: Value, narrows: bool) -> (Value, Mask) {
        let (graph, mut mask) = (&self.update.graph, Mask::new());
        let mut chosen = |value| {
            let value = graph.origin(value);
            let choice = self.update.choice(&self.way, value);
            choice.filter(|_| mask.is_empty()).map_or(value, |own| {
                self.split(own.condition, own.must_hold, &mut mask);
                graph.origin(own.value)
            })
        };
        let wide = chosen(value);
        let is_seen = wide == graph.origin(value);
        let core = match *self.kernel.operation(wide) {
            Operation::Cast(from) if narrows && self.scalar(from).bytes() < 4 => match is_seen {
                true => chosen(from),
                false => graph.origin(from),
            },
            _ => wide,
        };
        (core, mask)
    }

    fn scalar(&self, value: Value) -> Scalar {
        self.kernel.type_of(value).scalar
    }

    fn factor(&self, value: Value, narrows: bool) -> Factor {
        let (core, choice) = self.core(value, narrows);
        let operand = match self.contracted.role(core) {
            Some(Role::Operand(operand)) => Some(operand),
            _ => None,
        };
        Factor {
            value,
            operand,
            choice,
        }
    }

    /// Types for the factors whose products matrix units sum as the model allows.
    fn narrowest(&self, factors: [Value; 2]) -> Result<[Scalar; 2], Obstacle> {
        let narrow = factors.map(|factor| self.scalar(self.core(factor, true).0));
        let is_exact = narrow.iter().all(|one| one.bytes() < 4);
        match (self.scalar(factors[0]), Matrix::sum_of(narrow)) {
            (Scalar::F32, Some(Scalar::F32)) | (Scalar::I32 | Scalar::U32, Some(Scalar::I32))
                if is_exact =>
            {
                Ok(narrow)
            }
            (Scalar::F32, _) if self.kernel.fp_model == FpModel::Relaxed => Ok([Scalar::F32; 2]),
            (Scalar::F64, _) => Ok([Scalar::F64; 2]),
            (Scalar::F32, _) => {
                Err("they round `f32` factors, which needs `fp_model(relaxed)`".into())
            }
            _ => Err("they do not take its types".into()),
        }
    }
}
