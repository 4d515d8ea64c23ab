//! The walk over expressions and statements.

use std::rc::Rc;

use omp_syntax::{Binding, Expr, NumberType, Pattern, Position, Slot, Statement, Variant};

use super::deref::derefs;
use super::object::{Enum, Object, TUPLE_FIELDS};
use super::{Flow, Lowerer, Stop};
use crate::ir::{CompareOp, Value};
use crate::source::Witness;

impl Lowerer {
    pub(super) fn value(&mut self, expr: &Expr) -> Flow<Object> {
        let place = self.place(expr)?;
        if expr.is_projection() {
            self.read(&place)
        } else {
            Ok(place)
        }
    }

    pub(super) fn scalar_value(&mut self, expr: &Expr) -> Flow<Value> {
        let place = self.place(expr)?;
        self.scalar(&place)
    }

    pub(super) fn values(&mut self, exprs: &[Expr]) -> Flow<Vec<Object>> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    /// The values of two operands, of which one may be a literal that takes the other's type.
    pub(super) fn peers(&mut self, left: &Expr, right: &Expr) -> Flow<(Object, Object)> {
        if matches!(left, Expr::Number(number) if number.ty == NumberType::OfPeer) {
            let right = self.value(right)?;
            return Ok((self.value_like(left, &right)?, right));
        }
        let left = self.value(left)?;
        let right = self.value_like(right, &left)?;
        Ok((left, right))
    }

    pub(super) fn value_like(&mut self, expr: &Expr, peer: &Object) -> Flow<Object> {
        match expr {
            Expr::Number(number) if number.ty == NumberType::OfPeer => {
                let scalar = self.scalar_type(peer)?;
                Ok(Object::Value(self.literal(&number.digits, scalar)))
            }
            _ => self.value(expr),
        }
    }

    /// The place that `expr` names, or its value if it names none.
    pub(super) fn place(&mut self, expr: &Expr) -> Flow<Object> {
        match expr {
            Expr::Number(number) => {
                let scalar = self.number_type(number.ty)?;
                Ok(Object::Value(self.literal(&number.digits, scalar)))
            }
            Expr::Bool(truth) => Ok(Object::Value(self.ir.boolean(*truth))),
            Expr::Text(text) => Ok(Object::Text(text.as_str().into())),
            Expr::Local(local) => Ok(self.frame.locals[local].clone()),
            Expr::Capture(capture) => Ok(self.capture(*capture)),
            Expr::Constant(slot) => self.constant(*slot),
            Expr::Function(callee) => Ok(Object::Function(
                callee.name.as_str().into(),
                Rc::new(self.callee(callee.witness)),
            )),
            Expr::Closure(position) => self.closure(*position as usize),
            Expr::Tuple(items) if items.len() > TUPLE_FIELDS.len() => {
                self.unsupported("this tuple is too long for a device: use a struct or an array")
            }
            Expr::Tuple(items) => Ok(Object::tuple(self.values(items)?)),
            Expr::Array(items) => self.values(items).and_then(|items| self.array(items)),
            Expr::Repeat { element, length } => {
                let Witness::Length(length) = self.witness(*length) else {
                    unreachable!("the macro asked for a length")
                };
                self.value(element)
                    .and_then(|element| self.repeat(element, length))
            }
            Expr::Construct {
                ty,
                variant,
                fields,
                rest,
            } => self.construct(*ty, variant, fields, rest.as_deref()),
            Expr::Range {
                start,
                end,
                inclusive,
            } => self.range(start.as_deref(), end.as_deref(), *inclusive),
            Expr::Field { .. } | Expr::Index { .. } | Expr::Deref(_) => self.place_for(expr, false),
            Expr::Borrow { mutable, place } => Ok(self
                .borrowable(place, *mutable, |_, _| false)?
                .borrowed(*mutable)),
            Expr::Unary {
                operator,
                operand,
                overload,
                at,
            } => self.unary_expr(*operator, operand, *overload, *at),
            Expr::Binary {
                operator,
                left,
                right,
                overload,
                at,
            } => self.binary_expr(*operator, left, right, *overload, *at),
            Expr::Compare {
                comparison,
                left,
                right,
                overload,
                at,
            } => self
                .compare_expr(*comparison, [left, right], *overload, *at)
                .map(Object::Value),
            Expr::Cast { operand, to } => self.cast_expr(operand, *to),
            Expr::Assign { place, value, at } => {
                self.assign_expr(place, value, *at).map(|()| Object::unit())
            }
            Expr::Update {
                operator,
                place,
                value,
                overload,
                at,
            } => self
                .update_expr(*operator, place, value, *overload, *at)
                .map(|()| Object::unit()),
            Expr::Call {
                callee,
                arguments,
                at,
            } => {
                let (callee, arguments) = (self.place(callee)?, self.values(arguments)?);
                self.move_to(*at);
                self.call(&callee, arguments)
            }
            Expr::MethodCall {
                method,
                receiver,
                arguments,
                at,
            } => self.method_call(method, receiver, arguments, *at),
            Expr::Block {
                label: None,
                statements,
                value,
            } => self.statements(statements, value),
            Expr::Block {
                label: Some(label),
                statements,
                value,
            } => self.labelled(*label, |this| this.statements(statements, value)),
            Expr::If {
                condition,
                then,
                otherwise,
            } => {
                let condition = self.scalar_value(condition)?;
                self.branch(
                    condition,
                    |this| this.value(then),
                    |this| this.value(otherwise),
                )
            }
            Expr::Match { scrutinee, arms } => self
                .place_for(
                    scrutinee,
                    arms.iter().any(|arm| arm.pattern.borrows_mutably()),
                )
                .and_then(|scrutinee| self.match_arms(&scrutinee, arms)),
            Expr::Loop { label, body } => self.endless_loop(*label, body),
            Expr::For {
                label,
                item,
                source,
                body,
                directive,
                at,
            } => {
                let source = self.value(source)?;
                self.move_to(*at);
                let source = self.iterator(&source)?;
                let run = |this: &mut Self| this.for_loop(*label, item, source, body);
                match directive {
                    Some(directive) => self.with_directive(directive, run)?,
                    None => run(self)?,
                }
                Ok(Object::unit())
            }
            Expr::Break { label, value } => self
                .value(value)
                .and_then(|value| self.break_with(*label, &value)),
            Expr::Atomic(atomic) => self.atomic(atomic),
            Expr::InLastIteration(code) => self.in_last_iteration(code),
            Expr::Continue(label) => self.continue_loop(*label),
            Expr::Try {
                operand,
                label,
                return_type,
            } => self.try_expr(operand, *label, *return_type),
            Expr::Output { to, format, at } => self.output(*to, format, *at),
            Expr::Team {
                construct,
                arguments,
                body,
                at,
            } => {
                self.move_to(*at);
                self.team_construct(*construct, arguments, body)
                    .map(|()| Object::unit())
            }
        }
    }

    /// The same, for a use that may be a write, which goes through `IndexMut`.
    pub(super) fn place_for(&mut self, expr: &Expr, mutable: bool) -> Flow<Object> {
        match expr {
            Expr::Field { base, name } => {
                let base = self.place_for(base, mutable)?;
                let base = self.autoderef(base, mutable, |this, own| {
                    Ok(!matches!(this.peel(own)?, Object::Record(record) if record.field(name).is_some()))
                })?;
                self.field(&base, name)
            }
            Expr::Index {
                base,
                index,
                overload,
                at,
            } => self.index_expr(base, index, *overload, mutable, *at),
            Expr::Deref(reference) => {
                let reference = self.place_for(reference, mutable)?;
                if !matches!(reference, Object::Reference { .. })
                    && !self.frame.function.body.is_library
                    && derefs(&reference)
                {
                    return self.dereferenced(&reference, mutable);
                }
                self.deref(&reference)
            }
            _ => self.place(expr),
        }
    }

    /// A temporary that is borrowed mutably needs a variable of its own, unless `needless` says so.
    pub(super) fn borrowable(
        &mut self,
        expr: &Expr,
        mutable: bool,
        needless: fn(&Self, &Object) -> bool,
    ) -> Flow<Object> {
        let place = self.place_for(expr, mutable)?;
        let is_value = place.all_leaves(&|leaf| match leaf {
            Object::Value(_) | Object::Reference { .. } | Object::Iterator(_) => true,
            Object::Vector(_) => true,
            Object::Stored(address, _) => self.is_frozen(address),
            _ => false,
        });
        let is_temporary =
            is_value && !expr.is_place() && !matches!(place, Object::Reference { .. });
        if mutable && is_temporary && !needless(self, &place) {
            self.mutable(place)
        } else {
            Ok(place)
        }
    }

    fn statements(&mut self, statements: &[Statement], value: &Expr) -> Flow<Object> {
        for statement in statements {
            match statement {
                Statement::Expr { value, at } => {
                    self.move_to(*at);
                    self.place(value)?;
                }
                Statement::Let {
                    pattern,
                    value,
                    otherwise,
                    at,
                } => {
                    self.move_to(*at);
                    self.let_statement(pattern, value.as_deref(), otherwise.as_deref())?;
                }
            }
        }
        self.value(value)
    }

    fn let_statement(
        &mut self,
        pattern: &Pattern,
        value: Option<&Expr>,
        otherwise: Option<&Expr>,
    ) -> Flow<()> {
        let Some(value) = value else {
            for local in pattern.locals() {
                let variable = self.late_variable();
                self.frame.locals.insert(local, variable);
            }
            return Ok(());
        };
        let place = self.place_for(value, pattern.borrows_mutably())?;
        if let Pattern::Coerced { .. } = pattern {
            self.require_no_deref(&place)?;
        }
        // `let mut a = [0.0; N]` keeps the memory that it has just filled.
        if let (
            Pattern::Bind {
                local,
                binding: Binding::Mut,
                ..
            },
            Expr::Repeat { .. },
            Object::Stored(address, _),
        ) = (pattern, value, &place)
        {
            self.frozen.remove(&address.memories[0]);
            self.frame.locals.insert(*local, place);
            return Ok(());
        }
        if let Some(otherwise) = otherwise {
            let matches = self.test(pattern, &place)?;
            self.branch(
                matches,
                |_| Ok(Object::unit()),
                |this| this.value(otherwise).and(Err(Stop::Diverged)),
            )?;
        }
        self.bind(pattern, &place)
    }

    fn assign_expr(&mut self, place: &Expr, value: &Expr, at: Position) -> Flow<()> {
        let early = match value {
            Expr::Number(_) => None,
            _ => Some(self.value(value)?),
        };
        let place = self.place_for(place, true)?;
        let value = early.map_or_else(|| self.value_like(value, &place), Ok)?;
        self.move_to(at);
        self.assign(&place, &value)
    }

    fn index_expr(
        &mut self,
        base: &Expr,
        index: &Expr,
        overload: Option<Slot>,
        mutable: bool,
        at: Position,
    ) -> Flow<Object> {
        let sequence = self.place_for(base, mutable)?;
        let overload = match self.overload(overload) {
            Some(Witness::Indexing(shared, _)) if !mutable => Some(*shared),
            Some(Witness::Indexing(_, Some(methods))) => methods("index_mut"),
            Some(Witness::Indexing(..)) => {
                let indexed = self.peel(&sequence)?.description();
                self.move_to(at);
                return self.unsupported(format!(
                    "this writes to {indexed} through its `IndexMut`: put `#[declare_target]` on that impl"
                ));
            }
            other => other,
        };
        let index = match &overload {
            Some(overload) => self.operand(index, overload)?,
            None => self.value(index)?,
        };
        self.move_to(at);
        if let Some(overload) = overload {
            let receiver = self.referent(&sequence)?.0.borrowed(true);
            let reference = self.call_function("index", &overload, vec![receiver, index])?;
            return self.deref(&reference);
        }
        let sequence = self.autoderef(sequence, mutable, |_, _| Ok(true))?;
        let place = self.index(&sequence, &index)?;
        if self.indexing_touches && matches!(base, Expr::Capture(_)) {
            self.touch(&place)?;
        }
        Ok(place)
    }

    fn range(&mut self, start: Option<&Expr>, end: Option<&Expr>, inclusive: bool) -> Flow<Object> {
        let (name, fields) = match (start, end) {
            (Some(start), Some(end)) => {
                let (start, end) = self.peers(start, end)?;
                (
                    if inclusive { "RangeInclusive" } else { "Range" },
                    vec![("start", start), ("end", end)],
                )
            }
            (Some(start), None) => ("RangeFrom", vec![("start", self.value(start)?)]),
            (None, Some(end)) => (
                if inclusive {
                    "RangeToInclusive"
                } else {
                    "RangeTo"
                },
                vec![("end", self.value(end)?)],
            ),
            (None, None) => ("RangeFull", Vec::new()),
        };
        Ok(Object::record(name, fields))
    }

    fn construct(
        &mut self,
        ty: Slot,
        variant: &Variant,
        fields: &[(String, Expr)],
        rest: Option<&Expr>,
    ) -> Flow<Object> {
        let given = fields
            .iter()
            .map(|(name, value)| Ok((name.as_str(), self.value(value)?)))
            .collect::<Flow<Vec<_>>>()?;
        self.require_no_drop(&self.witnessed_type(ty))?;
        let base = match rest {
            Some(rest) => self.value(rest)?,
            None => self.zero(&self.witnessed_type(ty))?,
        };
        match &base {
            Object::Enum(choice) => {
                let name = self.variant_name(variant)?;
                self.variant(choice, name, &given)
            }
            _ => Ok(with_fields(&base, &given)),
        }
    }

    /// The name that the variant has in its enum.
    pub(super) fn variant_name<'a>(&self, variant: &'a Variant) -> Flow<&'a str> {
        match variant.witness.map(|slot| self.witness(slot)) {
            None => Ok(&variant.name),
            Some(Witness::Named(name, _)) => Ok(name),
            Some(_) => self.unsupported(format!(
                "a device can't tell which variant `{0}` is: write it with its enum, as in `Enum::{0}`",
                variant.name
            )),
        }
    }

    pub(super) fn variant(
        &mut self,
        zero: &Enum,
        name: &str,
        given: &[(&str, Object)],
    ) -> Flow<Object> {
        let Some(position) = zero.position(name) else {
            return self.unsupported(format!(
                "`{}` has no variant `{name}`: call the variant by its own name",
                zero.ty.name
            ));
        };
        let mut payloads = zero.payloads.clone();
        payloads[position] = with_fields(&payloads[position], given);
        let tag = Object::Value(self.ir.number(zero.ty.tag, position as u64));
        Ok(Object::Enum(Rc::new(Enum {
            ty: zero.ty.clone(),
            tag,
            payloads,
        })))
    }

    /// Whether `choice` is the variant at `position`.
    pub(super) fn is_variant(&mut self, choice: &Enum, position: usize) -> Flow<Value> {
        let tag = self.scalar(&choice.tag)?;
        Ok(self.ir.compare_with(CompareOp::Eq, tag, position as u64))
    }

    /// Whether an `Option` or a `Result` holds a value, and the place of that value.
    pub(super) fn success(&mut self, outcome: &Object) -> Flow<(Value, Object)> {
        match outcome {
            Object::Enum(choice)
                if let Some(position) = choice.position("Some").or(choice.position("Ok")) =>
            {
                Ok((
                    self.is_variant(choice, position)?,
                    self.field(&choice.payloads[position], "0")?,
                ))
            }
            _ => self.unexpected("an `Option` or a `Result`", outcome),
        }
    }

    fn try_expr(
        &mut self,
        operand: &Expr,
        label: omp_syntax::Label,
        return_type: Slot,
    ) -> Flow<Object> {
        let outcome = self.value(operand)?;
        let (succeeded, value) = self.success(&outcome)?;
        self.branch(
            succeeded,
            |_| Ok(value),
            |this| {
                let (Object::Enum(outcome), Object::Enum(zero)) =
                    (&outcome, this.zero(&this.witnessed_type(return_type))?)
                else {
                    return this.unexpected("an `Option` or a `Result`", &outcome);
                };
                let failure = match outcome.position("Err") {
                    Some(position)
                        if outcome.ty.variants[position].fields[0].ty
                            != zero.ty.variants[position].fields[0].ty =>
                    {
                        return this
                            .unsupported("on a device `?` doesn't convert errors: add `map_err`");
                    }
                    Some(position) => {
                        let error = this.field(&outcome.payloads[position], "0")?;
                        this.variant(&zero, "Err", &[("0", error)])?
                    }
                    None => Object::Enum(zero),
                };
                this.break_with(label, &failure)
            },
        )
    }
}

fn with_fields(base: &Object, given: &[(&str, Object)]) -> Object {
    let Object::Record(record) = base else {
        unreachable!("rustc has checked that this is a struct or a variant")
    };
    let value_of = |(name, old): &(&str, Object)| {
        given
            .iter()
            .find(|(own, _)| own == name)
            .map_or(old, |(_, new)| new)
            .clone()
    };
    base.with_parts(record.fields.iter().map(value_of).collect())
}
