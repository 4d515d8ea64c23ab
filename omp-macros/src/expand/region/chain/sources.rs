//! Spells the sources and adaptors of `rayon` and `itertools` as `std`'s, and has the host make any
//! data that a source runs over.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Error, Expr, ExprMethodCall, Result, Stmt, parse_quote, parse_quote_spanned};

use super::Before;
use crate::parse::chain::{HINTS, is_made_on_host, is_source, serial_name};
use crate::parse::paths::{local, private_at};
use crate::parse::syntax::{unwrapped, unwrapped_mut};
use crate::resolve::known::Known;
use crate::resolve::std_macros::{arguments, iterators, macro_name};

/// Writes out the macros of `itertools` in what a region's loop runs over, so that threads can share it.
/// `uses` gets what keeps their imports in use.
pub fn spell_out(source: &mut Expr, uses: &mut TokenStream) -> Result<()> {
    match unwrapped_mut(source) {
        Expr::Macro(call) if let Some(method) = iterators::pairing(macro_name(&call.mac)) => {
            let path = &call.mac.path;
            uses.extend(quote!(#[allow(unused_imports)] use #path as _;));
            *source = iterators::paired(&call.mac, arguments(&call.mac)?, &method)?;
            spell_out(source, uses)
        }
        Expr::MethodCall(call) => {
            if call.method == "cartesian_product" {
                let method = &call.method;
                uses.extend(quote!(let _ = (0..0_u8).#method(0..0_u8);));
            }
            if ["zip", "omp_product"].iter().any(|own| call.method == own) {
                call.args
                    .iter_mut()
                    .try_for_each(|other| spell_out(other, uses))?;
            }
            spell_out(&mut call.receiver, uses)
        }
        _ => Ok(()),
    }
}

/// `rayon` makes a state for any number of items, so each may have its own.
fn with_own_state(call: &mut ExprMethodCall, is_cloned: bool) -> Result<()> {
    let (state, mut closure) = match Vec::from_iter(&call.args)[..] {
        [state, closure]
            if let Expr::Closure(closure) = unwrapped(closure)
                && closure.inputs.len() == 2 =>
        {
            (state, closure.clone())
        }
        _ => {
            return Err(Error::new_spanned(
                &call.args,
                "a region needs the last closure written out here",
            ));
        }
    };
    let (own, body) = (closure.inputs[0].clone(), &closure.body);
    let state = match unwrapped(state) {
        _ if is_cloned => quote!((#state).clone()),
        Expr::Closure(_) => quote!((#state)()),
        _ => quote!(#state()),
    };
    let variable = local("state");
    closure.body = parse_quote!({ let mut #variable = #state; let #own = &mut #variable; #body });
    closure.inputs = closure.inputs.into_iter().skip(1).collect();
    call.args = parse_quote!(#closure);
    Ok(())
}

/// Gives a call of `rayon`'s the name and the arguments of `std`'s.
pub fn rename(call: &mut ExprMethodCall) -> Result<()> {
    let name = call.method.to_string();
    if let Some((_, how)) = name
        .rsplit_once('_')
        .filter(|(stem, _)| ["map", "for_each"].contains(stem))
        && ["init", "with"].contains(&how)
    {
        with_own_state(call, how == "with")?;
    }
    let serial = if name == "zip_eq" {
        "omp_zip_eq"
    } else {
        serial_name(&name)
    };
    call.method = Ident::new(serial, call.method.span());
    Ok(())
}

/// The iterator that a closure gives, whose items one thread then takes.
fn rename_result(closure: &mut Expr) -> Result<()> {
    match unwrapped_mut(closure) {
        Expr::Closure(own) => rename_result(&mut own.body),
        Expr::Block(own) => match own.block.stmts.last_mut() {
            Some(Stmt::Expr(tail, None)) => rename_result(tail),
            _ => Ok(()),
        },
        Expr::MethodCall(call) => {
            rename(call)?;
            if call.method == "flat_map" || call.method == "zip" {
                call.args.iter_mut().try_for_each(rename_result)?;
            }
            rename_result(&mut call.receiver)
        }
        _ => Ok(()),
    }
}

impl Before<'_, '_> {
    /// Makes `items` a chain of `std`'s, over variables.
    pub(super) fn prepare(&mut self, items: &mut Expr) -> Result<()> {
        let mut uses = TokenStream::new();
        spell_out(items, &mut uses)?;
        if !uses.is_empty() {
            self.run(uses);
        }
        let Expr::MethodCall(call) = unwrapped_mut(items) else {
            return Ok(());
        };
        let (name, span) = (call.method.to_string(), call.method.span());
        if !is_source(call) && name.starts_with("par_") {
            let message = format!(
                "a region can't run over `{name}`: collect its items first, and run over those"
            );
            return Err(Error::new(span, message));
        }
        if is_source(call) && is_made_on_host(&call.receiver) {
            let made = self.expanded(&call.receiver)?;
            *call.receiver = self.hoist(made, &call.receiver, Known::Unknown);
        }
        if is_source(call) && serial_name(&name) != name {
            self.is_rayons = true;
            let private = private_at(span);
            self.confirm(quote_spanned!(span=> #private::chain::is_rayons(#call)));
            if name != "into_par_iter" {
                self.confirm_no_wrapper(&call.receiver, &call.method);
            }
        }
        // `rayon` zips the sources in a tuple.
        if let ("into_par_iter", Expr::Tuple(all)) = (name.as_str(), unwrapped(&call.receiver)) {
            let zip = Ident::new("zip", span);
            *items = iterators::nested(Vec::from_iter(all.elems.clone()), &zip);
            return self.prepare(items);
        }
        self.prepare(&mut call.receiver)?;
        if self.is_rayons && HINTS.contains(&name.as_str()) {
            let arguments = call.args.iter();
            self.confirm(quote!((#(#arguments,)*)));
            *items = (*call.receiver).clone();
            return Ok(());
        }
        if self.is_rayons {
            rename(call)?;
        }
        match (call.method.to_string().as_str(), call.args.first_mut()) {
            ("zip" | "omp_zip_eq" | "chain", Some(other)) => {
                if is_made_on_host(other)
                    && !matches!(unwrapped(other), Expr::Call(_) | Expr::MethodCall(_))
                {
                    *other = parse_quote_spanned!(span=> (#other).into_iter());
                }
                self.prepare(other)
            }
            ("flat_map", Some(expand)) if self.is_rayons => rename_result(expand),
            _ => Ok(()),
        }
    }
}
