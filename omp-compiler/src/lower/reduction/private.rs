//! A `mut` variable in a loop's `private`, `firstprivate` or `lastprivate` clause.
//!
//! The loop is lowered as it is written, on a stand-in. If no iteration reads what another left, each
//! gets its own, and the last assigns the variable. Otherwise there is one, and the loop runs in order.

use std::cell::RefCell;

use omp_syntax::Expr;

use crate::analysis::scratch::{self, Holder, Usage};
use crate::analysis::teams::covered_loops;
use crate::ir::formula::Formula;
use crate::ir::structure::{any, replace_jump};
use crate::ir::walk::first_loop;
use crate::ir::{BinaryOp, Block, CompareOp, For, Statement, Value};
use crate::lower::object::Object;
use crate::lower::sequence::Backing;
use crate::lower::storage::Anchor;
use crate::lower::{Flow, Lowerer};
use crate::source::data_type::DataType;

pub struct Private {
    name: String,
    path: Expr,
    /// What `path` gave before.
    before: Object,
    is_read_later: bool,
    declarations: Block,
    parts: Vec<Part>,
}

/// A number or an array in the variable.
struct Part {
    place: Object,
    stand_in: Object,
    holder: Holder,
    usage: Usage,
}

impl Lowerer {
    /// `None` for what holds references, which stays one variable for the whole loop.
    pub(super) fn begin_private(
        &mut self,
        clause: &omp_syntax::Reduction,
        is_read_later: bool,
    ) -> Flow<Option<Private>> {
        let (before, mut parts) = (self.place(&clause.place)?, Vec::new());
        let (declarations, stand_in) = self.block(|this| {
            let anchor = this.anchor();
            this.stand_in(&before, anchor, &mut parts)
        })?;
        let Some(stand_in) = stand_in.filter(|_| !parts.is_empty()) else {
            return Ok(None);
        };
        self.rebind(&clause.place, stand_in)?;
        Ok(Some(Private {
            name: clause.name.clone(),
            path: clause.place.clone(),
            before,
            is_read_later,
            declarations,
            parts,
        }))
    }

    fn stand_in(&mut self, place: &Object, anchor: Anchor, parts: &mut Vec<Part>) -> Flow<Object> {
        let scalar = match place {
            Object::Variable(own) => Some(self.ir.kernel.variables[*own].scalar),
            Object::Stored(_, DataType::Scalar(scalar)) => Some(*scalar),
            _ => None,
        };
        let (stand_in, holder) = match (place, scalar) {
            (_, Some(scalar)) => {
                let variable = self.new_variable(scalar, anchor);
                (Object::Variable(variable), Holder::Variable(variable))
            }
            (Object::Stored(_, ty @ DataType::Array(..)), _) => {
                let array = self.private_memory(ty, anchor)?;
                let holder = Holder::Array(self.memories_of(&array)?[0], ty.scalar_count());
                (array, holder)
            }
            (Object::Slice(slice), _) if let Backing::Memory { element, .. } = &slice.backing => {
                let vector = self.new_vector(element, Some(slice.length), anchor)?;
                let holder = match vector.fixed_length {
                    Some(length) => {
                        self.set_length(&vector, length)?;
                        let sizes = [element.layout().size, element.scalar_count()];
                        Holder::Slice(vector.address.memories[0], sizes)
                    }
                    // An iteration that sets the length before it reads that has written all it can reach.
                    None => Holder::Variable(vector.length),
                };
                (Object::Vector(vector), holder)
            }
            (Object::Stored(_, DataType::Record(_) | DataType::Enum(_)) | Object::Late(_), _) => {
                let expanded = self.expand(place)?;
                return self.stand_in(&expanded, anchor, parts);
            }
            _ if place.parts().is_some() => {
                return place.map_parts(|part| self.stand_in(part, anchor, parts));
            }
            _ => return Ok(place.clone()),
        };
        parts.push(Part {
            place: place.clone(),
            stand_in: stand_in.clone(),
            holder,
            usage: Usage::Carried,
        });
        Ok(stand_in)
    }

    fn copy(&mut self, to: &Object, from: &Object) -> Flow<()> {
        match from {
            Object::Stored(_, DataType::Array(..)) => self.assign(to, from),
            Object::Slice(_) | Object::Vector(_) => self
                .slice(from)
                .and_then(|from| self.copy_elements(to, &from)),
            _ => self.read(from).and_then(|value| self.assign(to, &value)),
        }
    }

    /// Copies the parts that pass `test` to their stand-ins, or `back`.
    fn copy_parts(&mut self, own: &Private, back: bool, test: impl Fn(Usage) -> bool) -> Flow<()> {
        let mut parts = own.parts.iter().filter(|part| test(part.usage));
        parts.try_for_each(|part| match back {
            true => self.copy(&part.place, &part.stand_in),
            false => self.copy(&part.stand_in, &part.place),
        })
    }

    fn copy_in_last_iteration(
        &mut self,
        (own, bounds): (&Private, &[[Value; 2]]),
        back: bool,
        test: impl Fn(Usage) -> bool,
    ) -> Flow<()> {
        if !own.is_read_later || !own.parts.iter().any(|part| test(part.usage)) {
            return Ok(());
        }
        let mut is_last = self.ir.boolean(true);
        for [index, end] in bounds {
            let next = self.ir.binary_with(BinaryOp::Add, *index, 1);
            let ends = self.ir.compare(CompareOp::Ge, next, *end);
            is_last = self.ir.binary(BinaryOp::And, is_last, ends);
        }
        self.when(is_last, |this| this.copy_parts(own, back, test))
    }

    /// Puts the stand-in into `construct`. Says why its loop must run in order, if so.
    pub(super) fn end_private(
        &mut self,
        mut own: Private,
        construct: &mut Block,
        is_own: &impl Fn(&For) -> bool,
    ) -> Flow<Option<String>> {
        self.rebind(&own.path, own.before.clone())?;
        let root = first_loop(construct, is_own).cloned();
        let nest = root.as_ref().map(covered_loops).unwrap_or_default();
        for part in own.parts.iter_mut().filter(|_| !nest.is_empty()) {
            let length = match &part.place {
                Object::Slice(slice) => Some(slice.length),
                _ => None,
            };
            // The launch checks a loop that seems to write a whole slice, if the two lengths differ.
            let (kernel, assumed) = (&self.ir.kernel, RefCell::new(Vec::new()));
            let reaches_end = |end: Value| {
                let pair = || Some([Formula::of(kernel, length?)?, Formula::of(kernel, end)?]);
                let pair = pair().filter(|_| self.limits.assumes_lengths);
                Some(end) == length || pair.map(|pair| assumed.borrow_mut().push(pair)).is_some()
            };
            part.usage = scratch::usage(kernel, construct, &nest, (part.holder, &reaches_end));
            self.assumed_lengths.extend(assumed.take());
        }
        let is_resized = |part: &Part| {
            matches!(
                (&part.place, part.holder),
                (Object::Slice(_), Holder::Variable(_))
            )
        };
        let is_cleared = |part: &Part| !matches!(part.usage, Usage::Carried | Usage::ReadOnly);
        if (own.parts.iter())
            .any(|part| is_resized(part) && (own.is_read_later || !is_cleared(part)))
        {
            return self.unsupported(format!(
                "a device can't keep a new length of `{}` past an iteration: `clear` it first in each, and don't use it after the loop",
                own.name
            ));
        }
        let has = |usage| own.parts.iter().any(|part| part.usage == usage);
        let problem = match () {
            () if has(Usage::Carried) => Some("an iteration may read what an earlier one left in"),
            () if has(Usage::Conditional) && own.is_read_later => {
                let obstacle =
                    "`lastprivate` can't tell the last iteration that assigns its variable";
                self.teamwork.obstacle.get_or_insert(obstacle);
                Some("the last iteration may not be the last to assign")
            }
            () => None,
        };
        let mut start = std::mem::take(&mut own.declarations);
        let is_written = |usage| usage != Usage::ReadOnly;
        if let Some(problem) = problem {
            start.extend(self.block(|this| this.copy_parts(&own, false, |_| true))?.0);
            construct.splice(..0, start);
            construct.extend(
                self.block(|this| this.copy_parts(&own, true, is_written))?
                    .0,
            );
            return Ok(Some(format!("{problem} `{}`", own.name)));
        }
        let bounds = Vec::from_iter(nest.iter().map(|range| [range.index, range.end]));
        let (first, _) = self.block(|this| {
            this.copy_parts(&own, false, |usage| !is_written(usage))?;
            this.copy_in_last_iteration((&own, &bounds), false, |usage| usage == Usage::Steady)
        })?;
        let (last, _) =
            self.block(|this| this.copy_in_last_iteration((&own, &bounds), true, is_written))?;
        let label = nest[nest.len() - 1].label;
        let innermost = first_loop(construct, &|range| range.label == label);
        let innermost = &mut innermost.expect("it was found above").body;
        let (mut body, skip) = (std::mem::take(innermost), Statement::Continue(label));
        if !last.is_empty() && any(&body, |one| *one == skip) {
            let label = self.ir.label();
            replace_jump(&mut body, &skip, &[Statement::Break(label)]);
            body = vec![Statement::Scope { label, body }];
        }
        *innermost = [start, first, body, last].concat();
        Ok(None)
    }
}
