//! Checks, panics and prints.

use omp_syntax::{Format, Output, Position};

use super::object::Object;
use super::{Flow, Lowerer, Stop};
use crate::ir::{BinaryOp, Scalar, SiteId, Statement, Value};
use crate::source::Witness;
use crate::source::data_type::DataType;
use crate::{Message, Site};

/// The most scalars that one message can show.
pub const MAX_OPERANDS: usize = 1024;

impl Lowerer {
    pub(super) fn site(&mut self, message: Message, operands: &[Value]) -> SiteId {
        let operands = operands
            .iter()
            .map(|operand| self.ir.scalar_of(*operand))
            .collect();
        self.sites.push(Site {
            location: self.at,
            operands,
            message,
            to_stderr: false,
        })
    }

    /// Panics with `template` unless `condition` holds.
    pub(super) fn check(
        &mut self,
        condition: Value,
        template: &str,
        operands: &[Value],
    ) -> Flow<()> {
        self.check_with(
            condition,
            || Message::Template(template.to_owned()),
            operands,
        )
    }

    pub(super) fn check_with(
        &mut self,
        condition: Value,
        message: impl FnOnce() -> Message,
        operands: &[Value],
    ) -> Flow<()> {
        let known = self
            .ir
            .kernel
            .as_constant(condition)
            .map(|known| known.as_bool());
        if known != Some(true) {
            let site = self.site(message(), operands);
            self.ir.push(Statement::Check {
                condition,
                site,
                operands: operands.to_vec(),
            });
        }
        if known == Some(false) {
            Err(Stop::Diverged)
        } else {
            Ok(())
        }
    }

    /// Calls `fail`, which panics, and puts `text` before its message.
    pub(super) fn introduced(&mut self, text: &str, fail: &Object) -> Flow<Object> {
        let outcome = self.call(fail, Vec::new());
        if let Some((site, _)) = self.sites.iter().last() {
            let rest = Box::new(self.sites[site].message.clone());
            self.sites[site].message = Message::Introduced(text.to_owned(), rest);
        }
        outcome
    }

    pub(super) fn output(&mut self, to: Output, format: &Format, at: Position) -> Flow<Object> {
        let mut operands = Vec::new();
        for (ty, argument) in &format.arguments {
            let (ty, place) = (self.witnessed_type(*ty), self.place(argument)?);
            if operands.len() + ty.scalar_count() > MAX_OPERANDS {
                return self.unsupported(format!("a device can show at most {MAX_OPERANDS} numbers in one message: print them in a loop"));
            }
            self.flatten_operand(&place, &ty, &mut operands)?;
        }
        self.move_to(at);
        let Witness::Formatter(formatter) = self.witness(format.formatter) else {
            unreachable!("the macro asked for a formatter")
        };
        if to == Output::Panic {
            let never = self.ir.boolean(false);
            self.check_with(never, || Message::Formatter(formatter), &operands)?;
        }
        let site = self.site(Message::Formatter(formatter), &operands);
        self.sites[site].to_stderr = to == Output::Stderr;
        self.ir.push(Statement::Print { site, operands });
        Ok(Object::unit())
    }

    /// Adds the scalars of `place` in the order of [`DataType::scalars`], as integers of at most 64 bits.
    pub(super) fn flatten_operand(
        &mut self,
        place: &Object,
        ty: &DataType,
        operands: &mut Vec<Value>,
    ) -> Flow<()> {
        let place = self.peel(place)?;
        let parts: Vec<(Object, DataType)> = match (ty, &place) {
            (DataType::Array(element, length), _) => self
                .elements(&place, *length)?
                .into_iter()
                .map(|item| (item, (**element).clone()))
                .collect(),
            (DataType::Record(ty), Object::Record(record)) => record
                .fields
                .iter()
                .zip(&ty.fields)
                .map(|((_, part), field)| (part.clone(), field.ty.clone()))
                .collect(),
            (DataType::Enum(ty), Object::Enum(choice)) => {
                let payloads = choice.payloads.iter().filter_map(Object::parts).flatten();
                let fields = ty.variants.iter().flat_map(|variant| &variant.fields);
                let tag = (choice.tag.clone(), DataType::Scalar(ty.tag));
                std::iter::once(tag)
                    .chain(
                        payloads
                            .zip(fields)
                            .map(|(part, field)| (part.clone(), field.ty.clone())),
                    )
                    .collect()
            }
            _ => {
                let value = self.scalar(&place)?;
                match self.ir.scalar_of(value) {
                    Scalar::Bool => operands.push(self.ir.cast(value, Scalar::U8)),
                    Scalar::I128 | Scalar::U128 => {
                        let high = self.ir.binary_with(BinaryOp::Shr, value, 64);
                        operands.extend([value, high].map(|half| self.ir.cast(half, Scalar::U64)));
                    }
                    scalar => operands.push(self.ir.bitcast(value, scalar.unsigned())),
                }
                return Ok(());
            }
        };
        parts
            .iter()
            .try_for_each(|(part, ty)| self.flatten_operand(part, ty, operands))
    }
}
