//! The statement forms of `#[omp(atomic)]`.

use omp_syntax::{AtomicAction as Action, AtomicOutcome as Outcome, BinaryOperator, Comparison};
use quote::ToTokens;
use syn::{BinOp, Block, Expr, Stmt, UnOp};

use crate::parse::atomic::Kind;
use crate::parse::operators::{Operator, operator_of};
use crate::parse::syntax::{unwrapped, unwrapped_mut};
use crate::parse::visitors::visit::Visit;
use crate::resolve::Names;

/// The parts of a statement that the device works out.
pub struct Form<'a> {
    pub place: &'a mut Expr,
    pub action: Action,
    pub operands: Vec<&'a mut Expr>,
    pub captures: Vec<(Outcome, &'a mut Expr)>,
}

impl<'a> Form<'a> {
    fn new(place: &'a mut Expr, action: Action, operands: Vec<&'a mut Expr>) -> Self {
        Self {
            place,
            action,
            operands,
            captures: Vec::new(),
        }
    }

    fn capturing(mut self, outcome: Outcome, place: &'a mut Expr) -> Self {
        self.captures.push((outcome, place));
        self
    }
}

fn is_place(expr: &Expr) -> bool {
    match unwrapped(expr) {
        Expr::Unary(unary) => matches!(unary.op, UnOp::Deref(_)),
        other => matches!(other, Expr::Path(_) | Expr::Field(_) | Expr::Index(_)),
    }
}

fn expressions<const N: usize>(block: &mut Block) -> Option<[&mut Expr; N]> {
    let each = block.stmts.iter_mut().map(|statement| match statement {
        Stmt::Expr(expr, _) => Some(expr),
        _ => None,
    });
    each.collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn in_braces<const N: usize>(expr: &mut Expr) -> Option<[&mut Expr; N]> {
    match unwrapped_mut(expr) {
        Expr::Block(plain) if plain.label.is_none() => expressions(&mut plain.block),
        _ => None,
    }
}

fn assignment(expr: &mut Expr) -> Option<(&mut Expr, &mut Expr)> {
    match unwrapped_mut(expr) {
        Expr::Assign(plain) => Some((&mut plain.left, &mut plain.right)),
        _ => None,
    }
}

/// Recognises resolved statements.
pub struct Matcher<'n>(pub &'n Names);

impl Matcher<'_> {
    pub fn form<'a>(&self, kind: Kind, statement: &'a mut Expr) -> Option<Form<'a>> {
        let form = match kind {
            Kind::Load => Form::new(statement, Action::Read, Vec::new()),
            Kind::Read => {
                let (into, place) = assignment(statement)?;
                Form::new(place, Action::Read, Vec::new()).capturing(Outcome::Old, into)
            }
            Kind::Write => Self::write(statement)?,
            Kind::Update => self.update(statement)?,
            Kind::Compare => self
                .compare(statement)
                .filter(|form| form.captures.is_empty())?,
            Kind::Capture => self.with_read(statement, |statement| {
                match self.update(&mut statement.clone()) {
                    Some(_) => self.update(statement),
                    None => Self::write(statement),
                }
            })?,
            Kind::CompareCapture => self.compare_capture(statement)?,
        };
        self.is_separate(&form).then_some(form)
    }

    fn text(&self, expr: &Expr) -> String {
        let tokens = unwrapped(expr).to_token_stream();
        self.0.restore(tokens, &|_, _| None).to_string()
    }

    fn same(&self, one: &Expr, other: &Expr) -> bool {
        self.text(one) == self.text(other)
    }

    fn mentions(&self, whole: &Expr, part: &Expr) -> bool {
        struct Finder<'a>(&'a Matcher<'a>, &'a Expr, bool);
        impl Visit for Finder<'_> {
            fn visit_expr(&mut self, expr: &Expr) {
                self.2 |= self.0.same(expr, self.1);
                crate::parse::visitors::visit::visit_expr(self, expr);
            }
        }
        let mut finder = Finder(self, part, false);
        finder.visit_expr(whole);
        finder.2
    }

    /// Whether no part uses a place that another assigns, so that their order doesn't matter.
    fn is_separate(&self, form: &Form<'_>) -> bool {
        let captures = form.captures.iter().map(|(_, place)| &**place);
        let places = Vec::from_iter(captures.chain([&*form.place]));
        let operands = form.operands.iter().map(|operand| &**operand);
        places.iter().all(|place| {
            let mut parts = places.iter().copied().chain(operands.clone());
            is_place(place)
                && !parts.any(|part| !std::ptr::eq(part, *place) && self.mentions(part, place))
        })
    }

    fn write(statement: &mut Expr) -> Option<Form<'_>> {
        let (place, value) = assignment(statement)?;
        Some(Form::new(place, Action::Write, vec![value]))
    }

    /// Whichever side is not `place`, and whether that is the left one.
    fn other_side<'a>(
        &self,
        place: &Expr,
        left: &'a mut Expr,
        right: &'a mut Expr,
    ) -> Option<(&'a mut Expr, bool)> {
        if self.same(left, place) {
            return Some((right, false));
        }
        self.same(right, place).then_some((left, true))
    }

    fn update<'a>(&self, statement: &'a mut Expr) -> Option<Form<'a>> {
        let (place, value) = match unwrapped_mut(statement) {
            Expr::Binary(update) => {
                let Operator::Update(operator) = operator_of(&update.op)? else {
                    return None;
                };
                let action = Action::Update(operator);
                return Some(Form::new(&mut update.left, action, vec![&mut update.right]));
            }
            other => assignment(other)?,
        };
        let (action, left, right) = match unwrapped_mut(value) {
            Expr::Binary(binary) => {
                let operator = match operator_of(&binary.op)? {
                    Operator::Arithmetic(operator) => operator,
                    Operator::And => BinaryOperator::BitAnd,
                    Operator::Or => BinaryOperator::BitOr,
                    _ => return None,
                };
                (
                    Action::Update(operator),
                    &mut *binary.left,
                    &mut *binary.right,
                )
            }
            Expr::MethodCall(call) if call.args.len() == 1 => {
                let action = match call.method.to_string().as_str() {
                    "min" => Action::Min,
                    "max" => Action::Max,
                    "wrapping_add" => Action::Update(BinaryOperator::Add),
                    "wrapping_sub" => Action::Update(BinaryOperator::Sub),
                    "wrapping_mul" => Action::Update(BinaryOperator::Mul),
                    _ => return None,
                };
                (action, &mut *call.receiver, &mut call.args[0])
            }
            _ => return None,
        };
        let (operand, is_reversed) = self.other_side(place, left, right)?;
        let action = match action {
            Action::Update(operator) if is_reversed => Action::UpdateReversed(operator),
            other => other,
        };
        Some(Form::new(place, action, vec![operand]))
    }

    /// `if condition { place = value; }`.
    fn replace<'a>(
        &self,
        condition: &'a mut Expr,
        place: &'a mut Expr,
        value: &'a mut Expr,
    ) -> Option<Form<'a>> {
        let Expr::Binary(test) = unwrapped_mut(condition) else {
            return None;
        };
        let (against, is_reversed) = self.other_side(place, &mut test.left, &mut test.right)?;
        let (comparison, operands) = match (test.op, is_reversed) {
            (BinOp::Eq(_), _) => (Comparison::Eq, vec![against, value]),
            _ if !self.same(against, value) => return None,
            (BinOp::Lt(_), false) | (BinOp::Gt(_), true) => (Comparison::Lt, vec![value]),
            (BinOp::Gt(_), false) | (BinOp::Lt(_), true) => (Comparison::Gt, vec![value]),
            _ => return None,
        };
        Some(Form::new(place, Action::Replace(comparison), operands))
    }

    fn compare<'a>(&self, statement: &'a mut Expr) -> Option<Form<'a>> {
        let (place, value) = match unwrapped_mut(statement) {
            Expr::If(branch) => return self.conditional(branch, None),
            other => assignment(other)?,
        };
        let Expr::If(choice) = unwrapped_mut(value) else {
            return None;
        };
        let [replacement] = expressions(&mut choice.then_branch)?;
        let [kept] = in_braces(&mut choice.else_branch.as_mut()?.1)?;
        self.same(kept, place).then_some(())?;
        self.replace(&mut choice.cond, place, replacement)
    }

    /// `if .. { x = d; }`, perhaps with `else { v = x; }`. `condition` stands for its own.
    fn conditional<'a>(
        &self,
        branch: &'a mut syn::ExprIf,
        condition: Option<&'a mut Expr>,
    ) -> Option<Form<'a>> {
        let [then] = expressions(&mut branch.then_branch)?;
        let (place, value) = assignment(then)?;
        let form = self.replace(condition.unwrap_or(&mut branch.cond), place, value)?;
        match &mut branch.else_branch {
            Some((_, otherwise)) => {
                let [read] = in_braces(otherwise)?;
                self.and_read(form, read, Outcome::Kept)
            }
            None => Some(form),
        }
    }

    /// Adds `v = x`.
    fn and_read<'a>(&self, form: Form<'a>, read: &'a mut Expr, when: Outcome) -> Option<Form<'a>> {
        let (into, place) = assignment(read)?;
        self.same(place, form.place)
            .then(|| form.capturing(when, into))
    }

    /// `{ v = x; change }` or `{ change; v = x }`.
    fn with_read<'a>(
        &self,
        block: &'a mut Expr,
        change: impl for<'b> Fn(&'b mut Expr) -> Option<Form<'b>>,
    ) -> Option<Form<'a>> {
        let [first, second] = in_braces(block)?;
        let reads_first = change(second)
            .zip(assignment(first))
            .is_some_and(|(form, (_, read))| self.same(form.place, read));
        if reads_first {
            return self.and_read(change(second)?, first, Outcome::Old);
        }
        let form = change(first).filter(|form| form.action != Action::Write)?;
        self.and_read(form, second, Outcome::New)
    }

    fn compare_capture<'a>(&self, statement: &'a mut Expr) -> Option<Form<'a>> {
        if matches!(unwrapped(statement), Expr::If(_)) {
            return self
                .compare(statement)
                .filter(|form| !form.captures.is_empty());
        }
        if self.with_flag(&mut statement.clone()).is_some() {
            return self.with_flag(statement);
        }
        self.with_read(statement, |statement| self.compare(statement))
    }

    /// `{ r = x == e; if r { .. } }`.
    fn with_flag<'a>(&self, block: &'a mut Expr) -> Option<Form<'a>> {
        let [test, Expr::If(branch)] = in_braces(block)? else {
            return None;
        };
        let (flag, condition) = assignment(test)?;
        self.same(flag, &branch.cond).then_some(())?;
        let form = self.conditional(branch, Some(condition))?;
        Some(form.capturing(Outcome::Replaced, flag))
    }
}
