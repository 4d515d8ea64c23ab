//! Spells `ndarray`'s `Zip`, and the methods of its arrays that take a closure, as chains of `std`'s.
//! The host makes a view of each operand, so those can be any Rust code.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Error, Expr, ExprClosure, Lifetime, Pat, Result, parse_quote, parse_quote_spanned};

use super::Before;
use crate::expand::region::forms::MISPLACED;
use crate::parse::chain::{ON_ARRAYS, calls, serial_name, zip_root};
use crate::parse::paths::{local, private_at};
use crate::parse::syntax::{start_of, unwrapped};
use crate::parse::visitors::visit_mut::{self, VisitMut};
use crate::resolve::known::Known;

/// What the host makes of the chain's value.
type Finish = Box<dyn Fn(TokenStream) -> TokenStream>;

/// The body of `closure` as a block, with its parameters bound to `arguments`.
pub fn inlined(closure: &ExprClosure, arguments: Vec<TokenStream>) -> TokenStream {
    struct ReturnToBreak(Lifetime);
    impl VisitMut for ReturnToBreak {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            if !matches!(expr, Expr::Closure(_)) {
                visit_mut::visit_expr_mut(self, expr);
            }
            if let Expr::Return(syn::ExprReturn { expr: value, .. }) = expr {
                let label = &self.0;
                *expr = parse_quote!(break #label #value);
            }
        }

        fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    }
    let (label, mut body) = (
        Lifetime::new("'__omp_call", Span::mixed_site()),
        (*closure.body).clone(),
    );
    ReturnToBreak(label.clone()).visit_expr_mut(&mut body);
    let patterns = closure.inputs.iter();
    quote!((#label: { #(let #patterns = #arguments;)* #body }))
}

/// The closure with its parameters from `first` on as one, nested as `zip` nests its items.
fn of_zipped(closure: &ExprClosure, first: usize) -> ExprClosure {
    let mut inputs = Vec::from_iter(closure.inputs.iter().cloned());
    let each = inputs
        .split_off(first.min(inputs.len()))
        .into_iter()
        .map(|input| match input {
            Pat::Type(syn::PatType { pat, ty, .. }) => (quote!(#pat), quote!(#ty), true),
            plain => (quote!(#plain), quote!(_), false),
        });
    let pair = |(left, left_type, one): (_, _, bool), (right, right_type, other)| {
        (
            quote!((#left, #right)),
            quote!((#left_type, #right_type)),
            one || other,
        )
    };
    let zipped = each
        .reduce(pair)
        .map(|(pattern, ty, is_typed)| match is_typed {
            true => quote!(#pattern: #ty),
            false => pattern,
        });
    let ExprClosure {
        capture,
        output,
        body,
        ..
    } = closure;
    parse_quote!(#capture |#(#inputs,)* #zipped| #output #body)
}

/// The operands of one `Zip`.
struct Operands<'a, 'b, 'c> {
    before: &'a mut Before<'b, 'c>,
    runtime: TokenStream,
    shape: Option<Expr>,
    all: Vec<Expr>,
}

impl Operands<'_, '_, '_> {
    fn add(&mut self, made: TokenStream, shown: &Expr) {
        let (runtime, known) = (&self.runtime, Known::Sequence(Box::default()));
        let mut shown = unwrapped(shown);
        while let Expr::Reference(own) = shown {
            shown = &own.expr;
        }
        let operand = self.before.hoist(made, shown, known.clone());
        if self.shape.is_none() {
            self.shape = Some(self.before.hoist(
                quote!(#runtime::Shape::of(&#operand)),
                &quote!(shape),
                known,
            ));
        }
        self.all.push(operand);
    }

    fn add_producer(&mut self, producer: &Expr) -> Result<()> {
        let (runtime, expanded) = (&self.runtime, self.before.expanded(producer)?);
        let span = start_of(producer);
        let parts = match unwrapped(&expanded) {
            Expr::MethodCall(call) => {
                let (name, array, arguments) =
                    (call.method.to_string(), &call.receiver, &call.args);
                let view = Ident::new(
                    if name.ends_with("_mut") {
                        "view_mut"
                    } else {
                        "view"
                    },
                    call.method.span(),
                );
                let (view, first) = (quote!(#array.#view()), quote!(#runtime::Axis(0)));
                match (name.trim_end_matches("_mut"), arguments.len()) {
                    ("rows", 0) => Some(quote!(lanes(#view, None))),
                    ("columns", 0) => Some(quote!(lanes(#view, Some(#first)))),
                    ("lanes", 1) => Some(quote!(lanes(#view, Some(#arguments)))),
                    ("outer_iter", 0) => Some(quote!(axis_iter(#view, #first))),
                    ("axis_iter", 1) => Some(quote!(axis_iter(#view, #arguments))),
                    ("windows", 1) => Some(quote!(windows(#view, #arguments))),
                    ("exact_chunks", 1) => Some(quote!(exact_chunks(#view, #arguments))),
                    _ => None,
                }
            }
            _ => None,
        };
        let made = parts.unwrap_or_else(|| quote_spanned!(span=> elements(#expanded)));
        self.add(quote_spanned!(span=> #runtime::#made), producer);
        Ok(())
    }

    fn add_broadcast(&mut self, array: &Expr) -> Result<()> {
        let (runtime, expanded) = (&self.runtime, self.before.expanded(array)?);
        let view = self
            .before
            .hoist(quote!(#runtime::view_of(#expanded)), array, Known::Unknown);
        let shape = &self.shape;
        self.add(
            quote!(#runtime::elements(#runtime::broadcast(&#view, &#shape))),
            array,
        );
        Ok(())
    }

    /// The items, and what makes an array of a value for each.
    fn zipped(self, is_indexed: bool, span: Span) -> (Expr, Finish) {
        let (shape, all) = (self.shape.expect("there is an operand"), self.all);
        if !is_indexed {
            self.before
                .run(quote!(#shape.turn_if(#(#all.is_by_columns())&&*);));
        }
        self.before
            .run(quote_spanned!(span=> #(#all.fit(&#shape);)*));
        let mut each = Vec::from_iter(is_indexed.then(|| quote!(#shape.omp_indices())));
        for operand in all {
            let layout = self.before.hoist(
                quote!(#operand.layout()),
                &quote!(layout),
                Known::Sequence(Box::default()),
            );
            each.push(quote_spanned!(span=> #operand.omp_zipped_mut(#shape, #layout)));
        }
        let items = each
            .into_iter()
            .reduce(|left, right| quote_spanned!(span=> #left.zip(#right)));
        (
            parse_quote!(#items),
            Box::new(move |all| quote!(#shape.array(#all))),
        )
    }
}

/// Any other chain stays as it is.
pub fn as_chain(chain: Expr, before: &mut Before<'_, '_>, at: Span) -> Result<(Expr, Finish)> {
    let all = calls(&chain);
    let same: Finish = Box::new(|value| value);
    let span = all.last().map_or(at, |last| last.method.span());
    let private = private_at(span);
    let mut operands = Operands {
        before,
        runtime: quote_spanned!(span=> #private::host::zip),
        shape: None,
        all: Vec::new(),
    };
    let runtime = operands.runtime.clone();
    let Some((last, links)) = all.split_last() else {
        let Expr::Call(call) = &chain else {
            unreachable!("a region is a call")
        };
        let (Expr::Path(path), [shape, make]) = (&*call.func, &Vec::from_iter(&call.args)[..])
        else {
            return Err(Error::new(at, MISPLACED));
        };
        if path
            .path
            .segments
            .last()
            .is_none_or(|last| last.ident != "from_shape_fn")
        {
            return Err(Error::new(at, MISPLACED));
        }
        let shape = operands.before.hoist(
            quote!(#runtime::Shape::new(#shape)),
            &quote!(shape),
            Known::Sequence(Box::default()),
        );
        operands.shape = Some(shape.clone());
        let (items, array) = operands.zipped(true, span);
        // The path may name the array's types.
        let path = path.clone();
        let finish = move |all| {
            let array = array(all);
            quote!(if false { #path(#shape.dim(), |_| #private::any()) } else { #array })
        };
        return Ok((
            parse_quote!(#items.map(#make).collect::<::std::vec::Vec<_>>()),
            Box::new(finish),
        ));
    };
    let (name, item) = (last.method.to_string(), local("item"));
    let (name, root) = (serial_name(&name), zip_root(&chain));
    if root.is_none() && !ON_ARRAYS.contains(&name) {
        return Ok((chain, same));
    }
    operands.before.is_rayons = last.method != name;
    let is_grouped = last.method == "par_fold";
    let Some(Expr::Closure(closure)) = last
        .args
        .iter()
        .nth_back(usize::from(is_grouped))
        .map(unwrapped)
    else {
        return Err(Error::new(
            at,
            "`#[target]` goes on the last closure of a `Zip`",
        ));
    };
    let mut is_indexed = false;
    if let Some((path, first)) = root {
        operands.before.confirm(quote_spanned!(start_of(&links.first().unwrap_or(last).receiver)=> #runtime::is_zip(#path(&[()][..]))));
        is_indexed = path
            .path
            .segments
            .last()
            .is_some_and(|own| own.ident == "indexed");
        operands.add_producer(first)?;
        for link in links {
            match (link.method.to_string().as_str(), link.args.first()) {
                ("and", Some(producer)) => operands.add_producer(producer)?,
                ("and_broadcast", Some(array)) => operands.add_broadcast(array)?,
                _ => {
                    return Err(Error::new(
                        link.method.span(),
                        "a region's `Zip` takes only `and` and `and_broadcast` before its closure",
                    ));
                }
            }
        }
    } else {
        let (array, view) = (
            &last.receiver,
            Ident::new(if name == "mapv" { "view" } else { "view_mut" }, span),
        );
        let expanded = operands.before.expanded(array)?;
        if !crate::parse::chain::is_made_on_host(array) {
            operands.before.confirm_no_wrapper(array, &last.method);
        }
        operands.add(
            quote_spanned!(span=> #runtime::elements(#expanded.#view())),
            array,
        );
        (last.args.iter().rev().skip(1)).try_for_each(|other| operands.add_broadcast(other))?;
    }
    let ((items, array), each) = (operands.zipped(is_indexed, span), of_zipped(closure, 0));
    let collect = quote!(collect::<::std::vec::Vec<_>>());
    Ok(match (name, last.args.first()) {
        ("for_each" | "map_inplace" | "zip_mut_with", _) => {
            (parse_quote_spanned!(span=> #items.for_each(#each)), same)
        }
        ("mapv_inplace", _) => {
            let value = inlined(closure, vec![quote!(*#item)]);
            (
                parse_quote_spanned!(span=> #items.for_each(|#item| *#item = #value)),
                same,
            )
        }
        ("mapv", _) => (
            parse_quote_spanned!(span=> #items.cloned().map(#closure).#collect),
            array,
        ),
        ("map_collect", _) => (
            parse_quote_spanned!(span=> #items.map(#each).#collect),
            array,
        ),
        ("all" | "any", _) => {
            let method = &last.method;
            (parse_quote_spanned!(span=> #items.#method(#each)), same)
        }
        ("fold", Some(first)) => {
            let step = of_zipped(closure, 1);
            let merge = last
                .args
                .get(2)
                .map(|merge| quote_spanned!(span=> .reduce(#first, #merge)));
            (
                parse_quote_spanned!(span=> #items.fold(#first, #step) #merge),
                same,
            )
        }
        _ => {
            let message = "a `Zip` that is a region ends in `for_each`, `map_collect`, `fold`, `all` or `any`";
            return Err(Error::new(span, message));
        }
    })
}
