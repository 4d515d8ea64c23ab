//! Takes a shared variable's lock around each use of it.
//!
//! A read or an assignment holds it only for the copy. Code that borrows a variable takes every lock
//! that it needs first, in one order, so that no two threads wait for each other.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Error, Expr, Macro, Result, Stmt, UnOp, parse_quote};

use super::survey::{Path, Shared};
use super::{Needs, Rewriter, numbered};
use crate::parse::atomic;
use crate::parse::operators::is_update;
use crate::parse::paths::local;
use crate::parse::syntax::{
    arguments_of, has_let, is_named, take_attribute, unwrapped, unwrapped_mut,
};
use crate::parse::syntax::{has_word, leading_attributes, macro_as_expression};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::private;
use crate::resolve::scope::{Scoped, Scopes};
use crate::resolve::std_macros;

/// Whether `#[offload]` expands the attribute, once the block has been rewritten.
pub fn is_for_offload(attribute: &Attribute) -> bool {
    let first = arguments_of(attribute).into_iter().next();
    let dispatches = first.is_some_and(|word| word.to_string().ends_with("dispatch"));
    is_named(attribute, "target")
        || is_named(attribute, "target_data")
        || is_named(attribute, "omp") && dispatches
}

/// Visits the arguments of a macro. Says whether they are all expressions.
pub fn macro_operands(call: &mut Macro, visit: &mut dyn FnMut(&mut Expr)) -> bool {
    let (name, tokens) = (std_macros::macro_name(call).to_string(), &call.tokens);
    if name.starts_with("target_") || ["taskwait", "matches", "stringify"].contains(&name.as_str())
    {
        return false;
    }
    match syn::parse2(quote!([#tokens])) {
        Ok(Expr::Repeat(syn::ExprRepeat {
            mut expr, mut len, ..
        })) => {
            visit(&mut expr);
            visit(&mut len);
            call.tokens = quote!(#expr; #len);
        }
        Ok(Expr::Array(array)) => {
            let mut operands = Vec::from_iter(array.elems);
            let format = match name.as_str() {
                "assert" | "debug_assert" | "write" | "writeln" => 1,
                "assert_eq" | "assert_ne" | "debug_assert_eq" | "debug_assert_ne" => 2,
                "format" | "unreachable" => 0,
                name if std_macros::OUTPUTS.contains(&name) => 0,
                _ => operands.len(),
            };
            let mut message = operands.split_off(format.min(operands.len()));
            std_macros::name_captured_arguments(&mut message);
            operands.append(&mut message);
            (operands.iter_mut()).for_each(|operand| visit(std_macros::argument_value(operand)));
            call.tokens = quote!(#(#operands),*);
        }
        _ => return false,
    }
    true
}

/// Whether the value of a `let` plainly borrows, so that a lock must outlast it.
fn lends(value: &Expr) -> bool {
    match unwrapped(value) {
        Expr::MethodCall(call) => {
            let name = call.method.to_string();
            let starts = ["iter", "chunks", "windows", "split", "as_"];
            name.ends_with("_mut") || starts.iter().any(|start| name.starts_with(start))
        }
        other => matches!(other, Expr::Reference(_)),
    }
}

impl Rewriter<'_> {
    /// The shared variable that a path is in, and the path.
    pub(super) fn find(&self, expr: &Expr) -> Option<(usize, Path)> {
        let path = Path::of(expr, self.scopes)?;
        let number = self.shared.iter().position(|own| own.path.holds(&path))?;
        Some((number, path))
    }

    /// The shared variable that `place` is a part of, if its lock is not held.
    fn unlocked(&self, place: &Expr) -> Option<usize> {
        if let Some((number, _)) = self.find(place) {
            return (!self.held.contains(&number)).then_some(number);
        }
        match unwrapped(place) {
            Expr::Index(index) => self.unlocked(&index.expr),
            Expr::Field(field) => self.unlocked(&field.base),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => self.unlocked(&unary.expr),
            _ => None,
        }
    }

    /// Statements that take the lock of a variable, for the rest of their block.
    pub(super) fn lock(&self, number: usize) -> TokenStream {
        let [guard, locked, held, lender] =
            ["guard", "locked", "held", "lender"].map(|name| numbered(name, number));
        quote!(let mut #guard = #locked.lock(); let #held = #lender.lend(&mut *#guard);)
    }

    /// Rewrites `code`, and gives what it needs.
    pub(super) fn attempt(&mut self, code: &mut Expr, visit: fn(&mut Self, &mut Expr)) -> Needs {
        let outer = std::mem::take(&mut self.needs);
        visit(self, code);
        let needs = std::mem::replace(&mut self.needs, outer);
        self.needs.variables.extend(&needs.variables);
        self.needs.criticals.extend(needs.criticals.iter().cloned());
        needs
    }

    /// Rewrites code whose value borrows nothing.
    pub(super) fn unit(&mut self, code: Expr) -> Expr {
        self.locking(code, false, Self::visit_expr_mut)
    }

    /// Rewrites `code`, under all of its locks if it borrows or `is_atomic`.
    pub(super) fn locking(
        &mut self,
        mut code: Expr,
        is_atomic: bool,
        visit: fn(&mut Self, &mut Expr),
    ) -> Expr {
        let mut plain = code.clone();
        let needs = self.attempt(&mut plain, visit);
        if !needs.borrows && !is_atomic {
            return plain;
        }
        self.held.extend(&needs.variables);
        visit(self, &mut code);
        self.held.truncate(self.held.len() - needs.variables.len());
        let locks = needs.variables.iter().map(|number| self.lock(*number));
        let (critical, value) = (critical(&needs), local("value"));
        parse_quote!({ #critical #(#locks)* let #value = #code; #value })
    }

    /// Works out the indices of `place` in `statements`, and then takes its lock there.
    fn reach(&mut self, place: &mut Expr, number: usize, statements: &mut Vec<TokenStream>) {
        fn indices(this: &mut Rewriter, place: &mut Expr, statements: &mut Vec<TokenStream>) {
            match unwrapped_mut(place) {
                Expr::Index(index) => {
                    indices(this, &mut index.expr, statements);
                    let name = numbered("index", statements.len());
                    let value = this.unit(std::mem::replace(&mut index.index, parse_quote!(#name)));
                    statements.push(quote!(let #name = #value;));
                }
                Expr::Field(syn::ExprField { base: inner, .. })
                | Expr::Unary(syn::ExprUnary { expr: inner, .. }) => {
                    indices(this, inner, statements)
                }
                _ => {}
            }
        }
        indices(self, place, statements);
        statements.push(self.lock(number));
        self.needs.variables.insert(number);
        self.held.push(number);
        self.visit_expr_mut(place);
        self.held.pop();
    }

    /// Rewrites a place that is used where it is, and not copied.
    fn borrowed(&mut self, place: &mut Expr) {
        match unwrapped_mut(place) {
            Expr::Tuple(syn::ExprTuple { elems, .. })
            | Expr::Array(syn::ExprArray { elems, .. }) => {
                return elems.iter_mut().for_each(|part| self.borrowed(part));
            }
            _ => self.needs.borrows |= self.unlocked(place).is_some(),
        }
        self.visit_expr_mut(place);
    }

    /// Gives a region or a macro that this can't look into each variable under its own name.
    fn shadowed(&mut self, code: &mut Expr) -> Result<()> {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (
            number,
            Shared {
                path, is_container, ..
            },
        ) in self.shared.iter().enumerate()
        {
            let (root, held) = (&path.root, numbered("held", number));
            let names = |word: &dyn ToTokens| {
                let word = word.to_token_stream().to_string();
                has_word(code.to_token_stream(), &|own| own == word)
            };
            let is_visible = self
                .scopes
                .find(root)
                .is_some_and(|own| own.id == path.binding);
            if !(is_visible && names(root) && path.fields.first().is_none_or(|field| names(field)))
            {
                continue;
            }
            if !path.fields.is_empty() || root == "self" {
                let message = "the threads change a field that a directive or a macro here names: borrow it as a variable before the `parallel`";
                return Err(Error::new(root.span(), message));
            }
            if !self.held.contains(&number) {
                self.needs.variables.insert(number);
                self.needs.borrows = true;
            }
            match is_container {
                true => before.push(quote!(let #root = &mut *#held;)),
                false => {
                    before.push(quote!(let mut #root = *#held;));
                    after.push(quote!(*#held = #root;));
                }
            }
        }
        if !before.is_empty() {
            let value = local("value");
            *code = parse_quote!({ #(#before)* let #value = { #code }; #(#after)* #value });
        }
        Ok(())
    }

    fn rewrite(&mut self, expr: &mut Expr) -> Result<()> {
        if let Some(attribute) = atomic::take(expr) {
            atomic::Kind::parse(&attribute)?;
            *expr = self.locking(expr.clone(), true, Self::visit_expr_mut);
            return Ok(());
        }
        if let Some(attributes) = leading_attributes(expr) {
            if attributes.iter().any(is_for_offload) {
                return self.shadowed(expr);
            }
            if let Some(attribute) = take_attribute(attributes, "omp") {
                *expr = self.directed(&attribute, expr.clone())?;
                return Ok(());
            }
            if take_attribute(attributes, private::LAST).is_some() {
                let (is_last, code) = (local("is_last"), self.unit(expr.clone()));
                *expr = parse_quote!(if #is_last { #code });
                return Ok(());
            }
        }
        if let Some(number) = self.unlocked(expr) {
            let (mut statements, value) = (Vec::new(), local("value"));
            self.reach(expr, number, &mut statements);
            *expr = parse_quote!(({ #(#statements)* let #value = #expr; #value }));
        } else if let Some((number, path)) = self.find(expr) {
            let (held, below) = (
                numbered("held", number),
                &path.fields[self.shared[number].path.fields.len()..],
            );
            *expr = parse_quote!((*#held) #(.#below)*);
        } else if !self.assignment(expr) {
            return self.rewrite_parts(expr);
        }
        Ok(())
    }

    /// Rewrites `expr` if it assigns a part of a variable that is not locked.
    fn assignment(&mut self, expr: &mut Expr) -> bool {
        let (left, right) = match expr {
            Expr::Assign(syn::ExprAssign { left, right, .. }) => (left, right),
            Expr::Binary(syn::ExprBinary {
                left, right, op, ..
            }) if is_update(op) => (left, right),
            _ => return false,
        };
        let Some(number) = self.unlocked(left) else {
            return false;
        };
        let name = local("assigned");
        let value = self.unit(std::mem::replace(right, parse_quote!(#name)));
        let mut statements = vec![quote!(let #name = #value;)];
        self.reach(left, number, &mut statements);
        *expr = parse_quote!({ #(#statements)* #expr; });
        true
    }

    fn rewrite_parts(&mut self, expr: &mut Expr) -> Result<()> {
        match expr {
            Expr::Reference(reference) => self.borrowed(&mut reference.expr),
            Expr::Assign(syn::ExprAssign { left, right, .. }) => {
                self.borrowed(left);
                self.visit_expr_mut(right);
            }
            Expr::MethodCall(call)
                if call.method == "len" && self.unlocked(&call.receiver).is_some() =>
            {
                *expr = self.locking(expr.clone(), true, Self::method_call);
            }
            Expr::MethodCall(_) => self.method_call(expr),
            Expr::Call(call) => {
                self.visit_expr_mut(&mut call.func);
                (call.args.iter_mut()).for_each(|argument| self.argument(argument));
            }
            Expr::Macro(call) => {
                if !macro_operands(&mut call.mac, &mut |operand| self.borrowed(operand)) {
                    return self.shadowed(expr);
                }
            }
            Expr::If(syn::ExprIf { cond, .. }) | Expr::While(syn::ExprWhile { cond, .. })
                if !has_let(cond) =>
            {
                let condition = self.unit(std::mem::replace(cond, parse_quote!(true)));
                self.walk_expr(expr);
                if let Expr::If(syn::ExprIf { cond, .. })
                | Expr::While(syn::ExprWhile { cond, .. }) = expr
                {
                    **cond = condition;
                }
            }
            _ => self.walk_expr(expr),
        }
        Ok(())
    }

    fn method_call(&mut self, expr: &mut Expr) {
        if let Expr::MethodCall(call) = expr {
            self.borrowed(&mut call.receiver);
            (call.args.iter_mut()).for_each(|argument| self.argument(argument));
        }
    }

    /// A variable that is a `&mut` is lent by naming it.
    fn argument(&mut self, argument: &mut Expr) {
        match self.find(argument) {
            Some((number, _)) if self.shared[number].is_container => self.borrowed(argument),
            _ => self.visit_expr_mut(argument),
        }
    }
}

/// A statement that takes the lock of each `critical` that some code needs, for the rest of its block.
pub fn critical(needs: &Needs) -> Option<TokenStream> {
    let (runtime, guard, names) = (
        crate::parse::paths::team_runtime(),
        local("critical"),
        &needs.criticals,
    );
    (!names.is_empty()).then(|| quote!(let #guard = #runtime::critical(&[#(#names),*]);))
}

impl Scoped for Rewriter<'_> {
    fn scopes(&mut self) -> &mut Scopes {
        self.scopes
    }
}

impl VisitMut for Rewriter<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Err(error) = self.rewrite(expr) {
            self.error.get_or_insert(error);
        }
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        let walk = |this: &mut Self, whole: &mut Expr| {
            if let Expr::Block(whole) = whole {
                this.walk_block(&mut whole.block);
            }
        };
        if let Expr::Block(rewritten) = self.locking(parse_quote!(#block), false, walk) {
            *block = rewritten.block;
        }
    }

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        macro_as_expression(statement);
        match statement {
            Stmt::Expr(expr, _) => *expr = self.unit(expr.clone()),
            _ => visit_mut::visit_stmt_mut(self, statement),
        }
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        atomic::take_from(&mut local.attrs);
        self.walk_local(local);
    }

    fn visit_local_init_mut(&mut self, init: &mut syn::LocalInit) {
        match lends(&init.expr) {
            true => self.visit_expr_mut(&mut init.expr),
            false => *init.expr = self.unit((*init.expr).clone()),
        }
        (init.diverge.iter_mut()).for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        field.colon_token.get_or_insert_default();
        self.visit_expr_mut(&mut field.expr);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
