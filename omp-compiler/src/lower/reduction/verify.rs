//! Holds a directive's clauses to what its loop does.

use crate::Merge;
use crate::analysis::recurrence::clauses::{self, Obstacle, Place, Start};
use crate::ir::team::Merged;
use crate::ir::walk::first_loop;
use crate::ir::{Block, For, Reduction, SiteId, Value};
use crate::lower::object::Object;
use crate::lower::sequence::Backing;
use crate::lower::storage::place_declarations;
use crate::lower::{Flow, Lowerer, USIZE};
use crate::source::data_type::DataType;

use super::Reduced;

/// What a `reduction` says of one variable.
pub struct Claim {
    pub name: String,
    pub capture: Option<u32>,
    pub subject: Subject,
}

pub enum Subject {
    /// With the identity that the clause gives.
    Number(Reduction, Option<Value>),
    /// A position in [`Reduced::merges`], its elements' type, and the byte at which they start.
    Elements(usize, DataType, Value),
}

impl Lowerer {
    /// Finishes the private variables of the directive at `site`, and proves its reductions.
    pub(in crate::lower) fn verify_clauses(
        &mut self,
        site: SiteId,
        reduced: &mut Reduced,
        construct: &mut Block,
    ) -> Flow<()> {
        let is_own = |range: &For| range.sharing.as_ref().is_some_and(|own| own.site == site);
        for private in std::mem::take(&mut reduced.privates) {
            let objection = self.end_private(private, construct, &is_own)?;
            reduced.objection = reduced.objection.take().or(objection);
        }
        let claims = std::mem::take(&mut reduced.claims);
        let Some(range) = first_loop(construct, &is_own).filter(|_| !claims.is_empty()) else {
            return Ok(());
        };
        let mut range = range.clone();
        place_declarations(&mut range.body, &mut self.late_declarations.clone());
        for claim in claims {
            let objection = self.verify_claim(&claim, &range, reduced).err();
            let objection = objection.map(|obstacle| self.explain(&claim.name, obstacle));
            reduced.objection = reduced.objection.take().or(objection);
        }
        Ok(())
    }

    fn verify_claim(
        &mut self,
        claim: &Claim,
        range: &For,
        reduced: &mut Reduced,
    ) -> Result<(), Obstacle> {
        let kernel = &self.ir.kernel;
        let proof = match &claim.subject {
            Subject::Number(Reduction { variable, op }, identity) => {
                let state = (
                    Place::Variable(*variable),
                    kernel.variables[*variable].scalar,
                );
                clauses::by_operator(kernel, range, state, *op, *identity)?
            }
            Subject::Elements(at, ty, origin) => {
                let merge = &reduced.merges[*at].merge;
                let proof = clauses::by_merge(kernel, range, merge, (ty, *origin))?;
                let own = (merge.memory, merge.first_byte);
                for Merged { merge, .. } in
                    reduced.merges.iter_mut().chain(&mut reduced.team_merges)
                {
                    if (merge.memory, merge.first_byte) == own {
                        self.set_start(merge, &proof.start);
                    }
                }
                proof
            }
        };
        if let Some(capture) = claim.capture.filter(|_| reduced.is_root) {
            (self.teamwork.clauses.starts_as_value).insert(capture, proof.start == Start::Value);
            // The host's tasks take the identity from the user's own code.
            if self.for_host && matches!(&proof.start, Start::Identity(mends) if !mends.is_empty())
            {
                return Err(Obstacle::Identity);
            }
        }
        for check in proof.guarded {
            let (name, at) = (&claim.name, self.sites[check].location);
            let reason =
                format!("the running value of `{name}` decides whether the code at {at} may panic");
            reduced.guarded.push((check, reason));
        }
        Ok(())
    }

    fn set_start(&mut self, merge: &mut Merge, start: &Start) {
        let (Start::Identity(mends), Some(identity)) = (start, &mut merge.identity) else {
            merge.identity = None;
            return;
        };
        identity.extend(self.ir.block(|ir| {
            for (offset, number) in mends {
                let stored = number.scalar().in_memory();
                let index = ir.number(USIZE, *offset as u64 / u64::from(stored.bytes()));
                let value = ir.constant(number.cast(stored));
                ir.store(merge.early, index, value);
            }
        }));
    }

    fn explain(&self, name: &str, obstacle: Obstacle) -> String {
        let at = |site: Option<SiteId>| {
            site.map_or(String::new(), |site| {
                format!(" at {}", self.sites[site].location)
            })
        };
        match obstacle {
            Obstacle::Read(site) => format!("it uses the running value of `{name}`{}", at(site)),
            Obstacle::Condition(site) => {
                format!(
                    "the running value of `{name}` decides what else it does{}",
                    at(site)
                )
            }
            Obstacle::Update => {
                format!(
                    "it is not proved to change `{name}` only as its `reduction` combines values"
                )
            }
            Obstacle::Order => format!(
                "the `reduction` of `{name}` is not proved to combine values alike in any order"
            ),
            Obstacle::Identity => format!(
                "the `reduction` of `{name}` starts its copies from a value that is not its identity"
            ),
        }
    }

    /// Notes which captures a message may name in a `reduction`, and which are not slices.
    pub(super) fn note_captures(&mut self) {
        for mut capture in &self.region_captures {
            while let Object::Reference { target, .. } = capture {
                capture = target;
            }
            let (address, mut ty) = match capture {
                Object::Stored(address, ty) => (address, ty),
                Object::Slice(slice)
                    if let Backing::Memory { address, element } = &slice.backing =>
                {
                    (address, element)
                }
                _ => continue,
            };
            let (clauses, memory) = (&mut self.teamwork.clauses, address.memories[0]);
            (clauses.variables).extend(matches!(capture, Object::Stored(..)).then_some(memory));
            while let DataType::Array(item, _) = ty {
                ty = item;
            }
            let number = match ty {
                DataType::Scalar(scalar) => Some(*scalar),
                _ => None,
            };
            clauses.numbers.insert(memory, number);
        }
    }
}
