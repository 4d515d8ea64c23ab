//! The copy of a region that runs on the host, and that rustc borrow-checks.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Expr, ExprForLoop, ExprRange, RangeLimits, Stmt};

use super::header::Adaptor;
use super::{Region, chain, header};
use crate::expand::team;
use crate::parse::paths::{generated_at, local, private};
use crate::parse::reduction::Reduction;
use crate::parse::syntax::{start_of, unwrapped};
use crate::resolve::captures::{Capture, Captures};
use crate::resolve::{Meaning, Names, Part, Use};

/// The name under which the copy sees a capture. For one that is only read it is a shared
/// reference, named so that rustc's error for a write that the macro missed names the cure.
fn binding(number: usize, capture: &Capture, captures: &Captures) -> Ident {
    let stem = |capture: &Capture| {
        capture
            .name
            .replace(|letter: char| !letter.is_alphanumeric(), "_")
    };
    let name = stem(capture);
    let is_repeated = captures.list[..number]
        .iter()
        .any(|other| stem(other) == name);
    let suffix = if is_repeated {
        number.to_string()
    } else {
        String::new()
    };
    let cure = if capture.is_written {
        "in_this_task"
    } else {
        "needs_map_tofrom"
    };
    // With the user's own span, its errors match those of the copy that witnesses types.
    Ident::new(&format!("{name}_{cure}{suffix}"), start_of(&capture.place))
}

/// What answers `len` for a window. Unlike a slice, one can't be asked inside its own index.
fn length_of(number: usize) -> Ident {
    local(&format!("length_{number}"))
}

fn copies_of(number: usize) -> Ident {
    local(&format!("copies_{number}"))
}

/// The range of the loop that ends `outermost`'s body, if tasks can share that loop instead.
fn inner_range<'a>(outermost: &'a mut ExprForLoop, names: &Names) -> Option<&'a mut Expr> {
    let is_range = |expr: &Expr| matches!(unwrapped(expr), Expr::Range(_));
    matches!(&*outermost.expr, Expr::Call(wrapper) if is_range(&wrapper.args[0])).then_some(())?;
    let (Stmt::Expr(Expr::ForLoop(inner), _), before) = outermost.body.stmts.split_last_mut()?
    else {
        return None;
    };
    let Expr::Range(ExprRange {
        start: Some(_),
        limits: RangeLimits::HalfOpen(_),
        end: Some(end),
        ..
    }) = unwrapped(&inner.expr)
    else {
        return None;
    };
    // The optimiser does better with a length that it knows.
    let end = names
        .restore(end.to_token_stream(), &|_, _| None)
        .to_string();
    let is_constant = !end.contains(char::is_lowercase);
    let is_last_loop = before.iter().all(|one| matches!(one, Stmt::Local(_)));
    (is_last_loop && !is_constant && inner.attrs.is_empty()).then_some(&mut *inner.expr)
}

fn is_shared(capture: &Capture) -> bool {
    capture.is_written && capture.in_body && capture.reduction.is_none()
}

/// Has `task` index a view of its own, where it indexes one of `arrays` on several axes. The optimiser
/// can't tell that stores leave the array's own lengths and strides alone.
fn with_own_views(task: TokenStream, arrays: &[&Ident]) -> TokenStream {
    fn view_of(array: &Ident) -> Ident {
        format_ident!("{array}_view", span = array.span())
    }
    fn redirect(code: TokenStream, arrays: &[&Ident], used: &mut Vec<Ident>) -> TokenStream {
        let inside = |token: &TokenTree, wanted| match token {
            TokenTree::Group(own) if own.delimiter() == wanted => Vec::from_iter(own.stream()),
            _ => Vec::new(),
        };
        let mut tokens = Vec::from_iter(code);
        for at in 0..tokens.len() {
            let TokenTree::Group(group) = &tokens[at] else {
                continue;
            };
            let index = tokens
                .get(at + 1)
                .map(|next| inside(next, Delimiter::Bracket));
            let stream = match (
                &inside(&tokens[at], Delimiter::Parenthesis)[..],
                index.as_deref(),
            ) {
                ([star, TokenTree::Ident(array)], Some([TokenTree::Group(index)]))
                    if arrays.contains(&array) && index.to_string().contains(',') =>
                {
                    used.extend((!used.contains(array)).then(|| array.clone()));
                    TokenStream::from_iter([star.clone(), view_of(array).into()])
                }
                _ => redirect(group.stream(), arrays, used),
            };
            let mut own = Group::new(group.delimiter(), stream);
            own.set_span(group.span());
            tokens[at] = own.into();
        }
        TokenStream::from_iter(tokens)
    }
    let (mut used, private) = (Vec::new(), private());
    let task = redirect(task, arrays, &mut used);
    let views = used.iter().map(view_of);
    quote!(#(let #views = (&&#private::slot_of(#used)).omp_view_of(#used);)* #task)
}

/// `(a, (b, ()))`.
fn list(items: impl DoubleEndedIterator<Item = TokenStream>) -> TokenStream {
    items
        .rev()
        .fold(quote!(()), |rest, item| quote!((#item, #rest)))
}

pub struct HostCopy<'a> {
    region: &'a Region,
    names: &'a Names,
    captures: &'a Captures,
    bindings: Vec<Ident>,
    /// The loop's source and each task's adaptors, if each thread can own all that it writes.
    pub split: Option<(TokenStream, Vec<Adaptor>)>,
}

impl<'a> HostCopy<'a> {
    pub fn new(region: &'a Region, names: &'a Names, captures: &'a Captures) -> Self {
        let bindings = captures
            .list
            .iter()
            .enumerate()
            .map(|(number, capture)| binding(number, capture, captures))
            .collect();
        let mut copy = Self {
            region,
            names,
            captures,
            bindings,
            split: None,
        };
        if let Some(ExprForLoop { expr, .. }) = region.shared_loop()
            && !region.directive.team.is_block
            && let Expr::Call(wrapper) = &**expr
            && copy
                .each(is_shared)
                .all(|(_, capture, _)| capture.is_only_indexed)
            && copy
                .reduced()
                .all(|(_, capture, reduction, _)| !capture.in_header && reduction.section.is_none())
            && !copy.header_closure_writes(&wrapper.args[0])
        {
            let is_written =
                |variable: &Expr| captures.whole(variable).is_some_and(|own| own.is_written);
            copy.split = match &region.chain {
                // A chain's tasks have no windows and no partial results.
                Some(_)
                    if captures
                        .list
                        .iter()
                        .any(|own| own.is_written && own.in_body) =>
                {
                    None
                }
                Some(_) => header::split(&chain::unmarked(&wrapper.args[0]), &is_written),
                None => header::split(&wrapper.args[0], &is_written),
            };
        }
        copy
    }

    pub fn is_split(&self) -> bool {
        self.split.is_some()
    }

    /// Borrows each buffer that the tasks share out. It comes before either copy of the code.
    pub fn windows(&self) -> TokenStream {
        let private = private();
        let windows = self.each(|capture| self.split.is_some() && is_shared(capture)).map(|(number, capture, name)| {
            let (place, copies) = (&capture.place, copies_of(number));
            let window = quote_spanned!(generated_at(start_of(place))=> #place.omp_window(#number, &mut #copies));
            let length = length_of(number);
            let length = capture.asks_length.then(|| quote!(let #length = &[(); usize::MAX][..#name.len()];));
            quote! {
                let mut #copies = #private::host::Copies::default();
                #[allow(non_snake_case, unused_mut)] let mut #name = { use #private::host::sources::*; #window };
                #length
            }
        });
        windows.collect()
    }

    /// Adds the tasks' copies of each buffer to it, after the host has run the code.
    pub fn gather(&self) -> TokenStream {
        let private = private();
        let shared = self.each(|capture| self.split.is_some() && is_shared(capture));
        let each = shared.map(|(number, Capture { place, .. }, _)| {
            let copies = copies_of(number);
            let gather = quote_spanned!(generated_at(start_of(place))=> #place.omp_gather(#copies));
            quote!({ use #private::host::sources::*; #gather; })
        });
        each.collect()
    }

    /// The window that stands for a use in the copy that witnesses types.
    pub fn window_at(&self, position: usize, span: Span) -> Option<TokenStream> {
        let capture = &self.captures.list[self.captures.by_use.get(&position)?.0 as usize];
        self.replacement(position, span, true)
            .filter(|_| self.split.is_some() && is_shared(capture))
    }

    pub fn code(&self) -> TokenStream {
        let code = match (self.region.shared_loop(), &self.split) {
            (Some(outermost), Some((source, adaptors))) => {
                self.parallel(outermost, source, adaptors)
            }
            _ => self.restore(
                &team::host::serial(&self.region.directive, &self.region.code, self.names),
                false,
            ),
        };
        self.with_captures(quote!(()), code, TokenStream::new())
    }

    /// Binds `pattern` to the value of `code`, which sees the captures, and then gives `value`.
    pub fn with_captures(
        &self,
        pattern: TokenStream,
        code: TokenStream,
        value: TokenStream,
    ) -> TokenStream {
        let borrows = self
            .each(|capture| !capture.is_written && (capture.in_body || capture.in_header))
            .map(|(_, capture, name)| {
                let place = &capture.place;
                quote!(let #name = &#place; let _ = #name;)
            });
        let (private, opened) = (private(), team::host::opened(&self.region.directive));
        quote!({
            #[allow(non_snake_case, unused_parens, unused_braces, unused_labels, unused_mut, non_shorthand_field_patterns, clippy::style, clippy::complexity, clippy::pedantic, clippy::nursery)]
            let #pattern = {
                #[allow(unused_imports)]
                use #private::host::{Source as _, sources::*};
                #opened #(#borrows)* #code
            };
            #value
        })
    }

    fn each(
        &self,
        wanted: impl Fn(&Capture) -> bool,
    ) -> impl DoubleEndedIterator<Item = (usize, &Capture, &Ident)> {
        let all = self.captures.list.iter().zip(&self.bindings).enumerate();
        all.map(|(number, (capture, name))| (number, capture, name))
            .filter(move |(_, capture, _)| wanted(capture))
    }

    fn reduced(&self) -> impl DoubleEndedIterator<Item = (usize, &Capture, &Reduction, &Ident)> {
        self.each(|_| true).filter_map(|(number, capture, name)| {
            Some((number, capture, capture.reduction.as_ref()?, name))
        })
    }

    pub fn restore(&self, code: &impl ToTokens, in_task: bool) -> TokenStream {
        self.names
            .restore(code.to_token_stream(), &|position, span| {
                self.replacement(position, span, in_task)
            })
    }

    /// With `in_task`, a thread's own window or partial result stands for each written capture.
    fn replacement(&self, position: usize, span: Span, in_task: bool) -> Option<TokenStream> {
        let (number, below) = self.captures.by_use.get(&position)?;
        let (capture, mut name) = (
            &self.captures.list[*number as usize],
            self.bindings[*number as usize].clone(),
        );
        name.set_span(name.span().located_at(span));
        let Meaning::Captured(captured) = &self.names.uses[position].meaning else {
            unreachable!()
        };
        let fields = &captured.fields[captured.fields.len() - below.len()..];
        match capture.is_written {
            // A range is not `Copy`, so the code may move it.
            false if self.names.uses[position].known.may_be_range() => None,
            false => Some(quote_spanned!(span=> (*#name) #(.#fields)*)),
            true if !in_task || captured.part != Part::Body => None,
            true if capture.reduction.is_some() => {
                Some(quote_spanned!(span=> (*#name) #(.#fields)*))
            }
            true if captured.asks_length => Some(length_of(*number as usize).into_token_stream()),
            true => Some(name.into_token_stream()),
        }
    }

    /// The loop as tasks.
    fn parallel(
        &self,
        outermost: &ExprForLoop,
        source: &TokenStream,
        adaptors: &[Adaptor],
    ) -> TokenStream {
        let (private, host, items) = (private(), local("host"), local("items"));
        let windows = list(
            self.each(is_shared)
                .map(|(_, _, name)| name.to_token_stream()),
        );
        let totals = list(
            self.reduced()
                .map(|(_, capture, reduction, _)| reduction.total(&capture.place)),
        );
        let partials = list(self.reduced().map(|(.., name)| name.to_token_stream()));
        let own_partials = list(self.reduced().map(|(.., name)| quote!(mut #name)));
        let (mut lenders, mut lent) = (Vec::new(), Vec::new());
        for (number, Capture { place, .. }, _, name) in self.reduced() {
            let lender = local(&format!("lender_{number}"));
            lenders.push(quote!(let #lender = (&#private::slot_of(&#place)).omp_lender();));
            lent.push(quote!(#lender.lend(&mut #name.whole())));
        }
        let reduced: Vec<_> = self.reduced().map(|(.., name)| name).collect();
        let own_windows = list(self.each(is_shared).map(|(_, _, name)| quote!(mut #name)));

        // As arguments, the references tell the optimiser that the loop's stores leave them alone.
        let shared: Vec<_> = self
            .each(|capture| !capture.is_written && capture.in_body)
            .map(|(_, _, name)| name)
            .collect();
        let written: Vec<_> = self.each(is_shared).map(|(.., name)| name).collect();
        let elements: Vec<_> = self
            .each(is_shared)
            .map(|(number, ..)| local(&format!("elements_{number}")))
            .collect();
        let arguments = [shared.clone(), reduced.clone(), elements.iter().collect()].concat();
        let types: Vec<_> = (0..arguments.len())
            .map(|number| format_ident!("A{number}"))
            .collect();
        let (mut outermost, mut source, mut columns) = (outermost.clone(), source.clone(), None);
        if let Some(range) = inner_range(&mut outermost, self.names) {
            let inner = local("inner");
            *range = Expr::Verbatim(quote!(#inner.of(#range)));
            source = quote!(#private::host::Nest::new(#source));
            columns = Some(quote!(let #inner = #items.inner();));
        }
        let ExprForLoop {
            attrs,
            label,
            for_token,
            pat,
            body,
            ..
        } = outermost;
        let bounds_loop = |capture: &Capture| {
            let is_same =
                capture.binding.is_some() && capture.binding == self.region.bounding_slice;
            is_same && !capture.is_written && capture.in_body
        };
        let (directive, run) = (&self.region.directive, local("run"));
        // Each row of an array with gaps gets a loop of its own, which can be vectorised.
        let is_in_runs = !self.region.is_over_range()
            && team::host::dealt(directive, &self.region.code).is_none();
        let own_items = match self.each(bounds_loop).next() {
            Some((.., slice)) => quote!(#private::host::indices_below(#items, #slice.len())),
            None if is_in_runs => run.to_token_stream(),
            None => quote!(#items.omp_items()),
        };
        let items_of_task = team::host::numbered(directive, &self.region.code, own_items);
        let mut task = crate::expand::polls::in_task(self.restore(
            &quote!(#columns #(#attrs)* #label #for_token #pat in #items_of_task #(#adaptors)* #body),
            true,
        ));
        if is_in_runs {
            task = quote!(for #run in #private::host::runs(#items) { #task });
        }
        let is_atomic = |one: &Use| matches!(one.meaning, Meaning::Atomic(..));
        if let [histogram] = written[..]
            && self.names.uses.iter().any(is_atomic)
        {
            task = quote!(#private::host::Unpacks::with_histogram(#histogram, |mut #histogram| { #task }));
        }
        let task = with_own_views(task, &shared);
        let (source, apply) = (self.restore(&source, false), local("apply"));
        quote!({
            #[allow(unused_imports)]
            use #private::host::reduce::methods::*;
            #[inline(always)]
            #[allow(clippy::too_many_arguments)]
            fn #apply<#(#types),*>(#(#arguments: #types,)* task: impl FnOnce(#(#types),*)) { task(#(#arguments),*) }
            #(#lenders)*
            #host.share(#source, #windows, #totals, |#items, #own_windows, #own_partials| {
                #(let #elements = #private::host::Unpacks::unpack(&mut #written);)*
                #apply(#(#shared,)* #(#lent,)* #(#elements,)* |#(#shared,)* #(mut #reduced,)* #(#elements),*| {
                    #(let _ = #shared;)*
                    #(let mut #written = #private::host::Unpacks::repack(#written, #elements);)*
                    #task
                });
                #partials
            });
        })
    }

    /// Whether an adaptor's closure writes a capture, which only one thread could do.
    fn header_closure_writes(&self, source: &Expr) -> bool {
        struct Finder<'a>(&'a Captures, usize, bool);
        impl crate::parse::visitors::visit::Visit for Finder<'_> {
            fn visit_expr_closure(&mut self, closure: &syn::ExprClosure) {
                self.1 += 1;
                crate::parse::visitors::visit::visit_expr_closure(self, closure);
                self.1 -= 1;
            }

            fn visit_ident(&mut self, ident: &Ident) {
                let capture =
                    Names::position(ident).and_then(|position| self.0.by_use.get(&position));
                self.2 |= self.1 > 0
                    && capture.is_some_and(|(number, _)| self.0.list[*number as usize].is_written);
            }
        }
        let mut finder = Finder(self.captures, 0, false);
        crate::parse::visitors::visit::Visit::visit_expr(&mut finder, source);
        finder.2
    }
}
