//! Testing patterns and binding their variables.

use std::rc::Rc;

use omp_syntax::{Binding, Comparison, Pattern, Variant};

use super::object::{Object, Record};
use super::{Flow, Lowerer};
use crate::ir::{BinaryOp, CompareOp, Value};
use crate::source::data_type::DataType;

/// A compound pattern, taken apart against a place.
struct Parts<'pattern> {
    /// Whether the place has the right variant or length.
    fits: Value,
    pairs: Vec<(&'pattern Pattern, Object)>,
}

impl Lowerer {
    pub(super) fn test(&mut self, pattern: &Pattern, place: &Object) -> Flow<Value> {
        match pattern {
            Pattern::Wild | Pattern::Assign { .. } => Ok(self.ir.boolean(true)),
            Pattern::Bind { inner, .. }
            | Pattern::Reference(inner)
            | Pattern::Coerced { inner, .. } => self.test(inner, place),
            Pattern::Equals(expected) => {
                let expected = self.value_like(expected, place)?;
                self.structurally_equal(place, &expected)
            }
            Pattern::Range {
                start,
                end,
                inclusive,
            } => {
                let mut inside = self.ir.boolean(true);
                for (bound, comparison) in [
                    (start, Comparison::Ge),
                    (
                        end,
                        if *inclusive {
                            Comparison::Le
                        } else {
                            Comparison::Lt
                        },
                    ),
                ] {
                    let Some(bound) = bound else { continue };
                    let bound = self.value_like(bound, place)?;
                    let holds = self.compare(comparison, place, &bound)?;
                    inside = self.ir.binary(BinaryOp::And, inside, holds);
                }
                Ok(inside)
            }
            Pattern::Or(alternatives) => {
                alternatives
                    .iter()
                    .try_fold(self.ir.boolean(false), |any, alternative| {
                        let matches = self.test(alternative, place)?;
                        Ok(self.ir.binary(BinaryOp::Or, any, matches))
                    })
            }
            Pattern::Named { .. } | Pattern::Positional { .. } | Pattern::Slice { .. } => {
                let place = self.peel(place)?;
                let Parts { fits, pairs } = self.take_apart(pattern, &place)?;
                pairs.iter().try_fold(fits, |all, (pattern, part)| {
                    self.and_then(all, |this| this.test(pattern, part))
                })
            }
        }
    }

    /// Binds the variables of a pattern that is known to match.
    pub(super) fn bind(&mut self, pattern: &Pattern, place: &Object) -> Flow<()> {
        self.bind_in_mode(pattern, place, None)
    }

    /// `borrow` is Rust's default binding mode: by reference, mutable or not, once the pattern has
    /// passed through one.
    fn bind_in_mode(
        &mut self,
        pattern: &Pattern,
        place: &Object,
        borrow: Option<bool>,
    ) -> Flow<()> {
        match pattern {
            Pattern::Wild | Pattern::Equals(_) | Pattern::Range { .. } => Ok(()),
            Pattern::Bind {
                local,
                binding,
                inner,
            } => {
                let bound = match (binding, borrow) {
                    (Binding::Value, None) => self.read(place)?,
                    (Binding::Value, Some(mutable)) => place.clone().borrowed(mutable),
                    (Binding::Mut, _) => self.read(place).and_then(|value| self.mutable(value))?,
                    (Binding::Ref | Binding::RefMut, _) => {
                        place.clone().borrowed(*binding == Binding::RefMut)
                    }
                };
                self.frame.locals.insert(*local, bound);
                self.bind_in_mode(inner, place, borrow)
            }
            Pattern::Assign { place: target, at } => {
                let (value, target) = (self.read(place)?, self.place_for(target, true)?);
                self.move_to(*at);
                self.assign(&target, &value)
            }
            Pattern::Reference(inner) => self
                .deref(place)
                .and_then(|target| self.bind(inner, &target)),
            Pattern::Coerced { to_slice, inner } => self
                .coerce(place, *to_slice)
                .and_then(|coerced| self.bind(inner, &coerced)),
            Pattern::Or(alternatives) => {
                let locals = pattern.locals();
                if !locals.is_empty() {
                    let bound = self.bind_alternatives(alternatives, place, borrow, &locals)?;
                    let bound = bound.parts().expect("it is a tuple").into_iter().cloned();
                    self.frame.locals.extend(locals.into_iter().zip(bound));
                }
                Ok(())
            }
            Pattern::Named { .. } | Pattern::Positional { .. } | Pattern::Slice { .. } => {
                let (place, passed) = self.follow(place)?;
                let borrow = passed
                    .map(|mutable| mutable && borrow != Some(false))
                    .or(borrow);
                let parts = self.take_apart(pattern, &place)?;
                parts
                    .pairs
                    .iter()
                    .try_for_each(|(pattern, part)| self.bind_in_mode(pattern, part, borrow))
            }
        }
    }

    /// What the first alternative that matches binds `locals` to.
    fn bind_alternatives(
        &mut self,
        alternatives: &[Pattern],
        place: &Object,
        borrow: Option<bool>,
        locals: &[omp_syntax::Local],
    ) -> Flow<Object> {
        let take = |this: &mut Self| {
            this.bind_in_mode(&alternatives[0], place, borrow)?;
            let bound = Object::tuple(locals.iter().map(|local| this.frame.locals[local].clone()));
            this.read(&bound)
        };
        if alternatives.len() == 1 {
            return take(self);
        }
        let matches = self.test(&alternatives[0], place)?;
        self.branch(matches, take, |this| {
            this.bind_alternatives(&alternatives[1..], place, borrow, locals)
        })
    }

    /// Does rustc's deref and unsizing coercions.
    pub(super) fn coerce(&mut self, reference: &Object, to_slice: bool) -> Flow<Object> {
        let (target, mutable) = self.referent(reference)?;
        Ok(if to_slice {
            Object::Slice(self.slice(&target)?)
        } else {
            target
        }
        .borrowed(mutable))
    }

    fn take_apart<'pattern>(
        &mut self,
        pattern: &'pattern Pattern,
        place: &Object,
    ) -> Flow<Parts<'pattern>> {
        match pattern {
            Pattern::Named { variant, fields } => {
                let (fits, record) = self.payload(variant, place)?;
                let record = Object::Record(record);
                let pairs = fields
                    .iter()
                    .map(|(name, pattern)| Ok((pattern, self.field(&record, name)?)));
                Ok(Parts {
                    fits,
                    pairs: pairs.collect::<Flow<_>>()?,
                })
            }
            Pattern::Positional {
                variant,
                first,
                last,
            } => {
                let (fits, record) = self.payload(variant, place)?;
                let fields = || record.fields.iter().map(|(_, field)| field.clone());
                let pairs = first.iter().zip(fields()).chain(
                    last.iter()
                        .zip(fields().skip(record.fields.len() - last.len())),
                );
                Ok(Parts {
                    fits,
                    pairs: pairs.collect(),
                })
            }
            Pattern::Slice { first, rest, last } => {
                self.take_slice_apart(first, rest.as_deref(), last, place)
            }
            _ => unreachable!("only compound patterns have parts"),
        }
    }

    /// Whether `place` is that struct or variant, and its fields if so.
    fn payload(&mut self, variant: &Variant, place: &Object) -> Flow<(Value, Rc<Record>)> {
        match place {
            Object::Record(record) if !variant.may_be_constant || variant.name == record.name => {
                return Ok((self.ir.boolean(true), Rc::clone(record)));
            }
            Object::Enum(choice) => {
                if let Some(position) = choice.position(self.variant_name(variant)?)
                    && let Object::Record(record) = self.expand(&choice.payloads[position])?
                {
                    return Ok((self.is_variant(choice, position)?, record));
                }
            }
            _ => {}
        }
        self.unsupported(format!(
            "a device can't match `{}` here: call a variant by its own name, and name a constant in upper case",
            variant.name
        ))
    }

    fn take_slice_apart<'pattern>(
        &mut self,
        first: &'pattern [Pattern],
        rest: Option<&'pattern Pattern>,
        last: &'pattern [Pattern],
        place: &Object,
    ) -> Flow<Parts<'pattern>> {
        let slice = self.slice(place)?;
        let named = (first.len() + last.len()) as u64;
        let fits = self.ir.compare_with(
            if rest.is_some() {
                CompareOp::Ge
            } else {
                CompareOp::Eq
            },
            slice.length,
            named,
        );
        let mut pairs = Vec::new();
        if self
            .ir
            .kernel
            .as_constant(fits)
            .is_some_and(|fits| !fits.as_bool())
        {
            return Ok(Parts { fits, pairs });
        }
        pairs.extend(first.iter().zip(self.elements(place, first.len())?));
        if let Some(rest) = rest {
            let (start, length) = (
                self.usize(first.len()),
                self.ir.binary_with(BinaryOp::Sub, slice.length, named),
            );
            // The rest of an array is an array.
            let middle = match place {
                Object::Array(items) => {
                    Object::Array(items[first.len()..items.len() - last.len()].into())
                }
                Object::Stored(address, DataType::Array(element, length)) => Object::Stored(
                    address.plus(first.len() * element.layout().size),
                    DataType::Array(element.clone(), length - named as usize),
                ),
                _ => self.subslice(&slice, start, length),
            };
            pairs.push((rest, middle));
        }
        for (pattern, from_end) in last.iter().zip((1..=last.len() as u64).rev()) {
            let index = self.ir.binary_with(BinaryOp::Sub, slice.length, from_end);
            pairs.push((pattern, self.element(&slice, index)?));
        }
        Ok(Parts { fits, pairs })
    }
}
