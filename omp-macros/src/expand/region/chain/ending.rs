//! The host's side of a chain: what it tells the runtime, and the copy that it runs.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Error, Expr, Result, Stmt};

use super::hidden;
use crate::expand::polls;
use crate::expand::region::Region;
use crate::expand::region::host::HostCopy;
use crate::parse::chain::calls;
use crate::parse::paths::{local, private};
use crate::parse::syntax::{unwrapped, unwrapped_mut};
use crate::resolve::captures::Captures;
use crate::resolve::known::Known;
use crate::resolve::scope::Scopes;

/// The host's consumer takes the last arguments of the device's.
pub enum Consumer {
    /// With a variable for the closure that collects the items, if that may stop at a failure.
    Items(Option<Ident>),
    /// The items of one window.
    Wave,
    First,
    /// With the keyword of the loop's first exit.
    Exit(Span),
    /// `std`'s method, and how many arguments it has.
    Pick(Ident, usize),
    /// A closure from the items to their total.
    Total,
    /// With `true`, `rayon`'s, which gives a total for each group of items.
    Fold(bool),
}

pub struct Ending {
    pub sink: Ident,
    pub consumer: Consumer,
    pub is_rayons: bool,
    /// Whether the consumer's closure takes a NaN for equal to everything.
    pub is_lenient: bool,
}

/// The chain in a region's header, without the calls that mark its source and its end.
pub fn unmarked(header: &Expr) -> Expr {
    let mut chain = header.clone();
    let mut link = &mut chain;
    loop {
        if let Expr::MethodCall(call) = unwrapped(link)
            && call.method.to_string().starts_with("omp_chain_")
        {
            *link = (*call.receiver).clone();
            continue;
        }
        match unwrapped_mut(link) {
            Expr::MethodCall(call) => link = &mut call.receiver,
            _ => break,
        }
    }
    chain
}

/// How many of the chain's adaptors call a closure.
fn closures_in(chain: &Expr) -> usize {
    let count = |call: &&syn::ExprMethodCall| match call.method.to_string().as_str() {
        "map" | "filter" | "filter_map" | "flat_map" | "inspect" => 1,
        _ => call.args.iter().map(closures_in).sum(),
    };
    calls(chain).iter().map(count).sum()
}

impl Ending {
    pub fn new(scopes: &mut Scopes, consumer: Consumer, is_rayons: bool) -> Self {
        Self {
            sink: hidden(scopes, "the chain's consumer", Known::OtherPrimitive),
            consumer,
            is_rayons,
            is_lenient: false,
        }
    }

    /// The builtin that marks the source.
    pub fn marker(&self) -> &'static str {
        match self.consumer {
            Consumer::Wave | Consumer::First | Consumer::Exit(_) => "omp_chain_waves",
            _ => "omp_chain_source",
        }
    }

    /// Threads run items that the serial code never gets to, so those may change nothing.
    pub fn refuse_writes(&self, captures: &Captures) -> Result<()> {
        let Some(written) = captures.list.iter().find(|own| own.is_written) else {
            return Ok(());
        };
        let name = &written.name;
        match self.consumer {
            Consumer::Exit(keyword) => Err(Error::new(
                keyword,
                format!(
                    "this leaves a parallel loop that also writes `{name}`, and later iterations may have run by then: find where it ends with a loop that only reads, and write up to there in a second"
                ),
            )),
            Consumer::Wave => Err(Error::new_spanned(
                &written.place,
                format!(
                    "a chain that writes `{name}` must run to its end: put its `collect` or `for_each` straight after the closure with `#[target]`"
                ),
            )),
            _ => Ok(()),
        }
    }

    /// The runtime's last arguments, and the code that gives the region's `Result`.
    pub fn code(
        &self,
        region: &Region,
        host: &HostCopy<'_>,
        captures: &Captures,
    ) -> (TokenStream, TokenStream) {
        let outermost = region.shared_loop().expect("a chain is a loop");
        let (Expr::Call(header), [Stmt::Expr(Expr::MethodCall(call), _)]) =
            (&*outermost.expr, &outermost.body.stmts[..])
        else {
            unreachable!("`of_chain` has written the loop")
        };
        let (private, sink, chain) = (private(), &self.sink, unmarked(&header.args[0]));
        let [placed, items, start, wave, part] =
            ["placed", "items", "start", "wave", "part"].map(local);
        let stopped = |finish: TokenStream| {
            quote!({
                use #private::chain::dispatch::{Fallible as _, Uncopied as _};
                #sink.is_collected_by(&#finish);
                #private::chain::stopped((&&#sink).omp_stop(), &#finish)
            })
        };
        let stop = match &self.consumer {
            Consumer::Items(Some(finish)) => stopped(finish.to_token_stream()),
            Consumer::Total => stopped(quote!(#sink.adding())),
            _ => quote!(::core::option::Option::None),
        };
        let by_key = match &self.consumer {
            Consumer::Pick(method, _) if method.to_string().ends_with("_by_key") => {
                Some(method == "max_by_key")
            }
            _ => None,
        };
        let last = |count: usize| call.args.iter().skip(call.args.len() - count);
        let (kind, method, consume) = match &self.consumer {
            Consumer::Items(Some(_)) => (
                quote!(Items { stops: #stop.is_some() }),
                "items",
                quote!(#items.into_vec(#stop)),
            ),
            Consumer::Items(None) => (
                quote!(Items { stops: false }),
                "items",
                quote!(#items.into_vec(#stop)),
            ),
            Consumer::Wave => (quote!(Items { stops: false }), "wave", TokenStream::new()),
            Consumer::First => (
                quote!(First),
                "first",
                quote!(::core::iter::Iterator::next(&mut { #items })),
            ),
            Consumer::Exit(_) => (quote!(Exit), "exit", TokenStream::new()),
            Consumer::Pick(method, count) => {
                let arguments = last(*count);
                (
                    quote!(Pick),
                    "pick",
                    quote!(#items.#method(#(#arguments),*)),
                )
            }
            Consumer::Total => {
                let Some(Expr::Closure(closure)) = call.args.last() else {
                    unreachable!("the macro has written the closure")
                };
                let (own, body) = (&closure.inputs[0], &closure.body);
                (
                    quote!(total(#stop.is_some())),
                    "total",
                    quote!({ let #own = #items; #body }),
                )
            }
            Consumer::Fold(in_groups) => {
                let (first, step) = (&call.args[1], &call.args[2]);
                let first = quote!(::core::option::Option::unwrap_or_else(#start, || #first));
                let method = if *in_groups { "groups" } else { "total" };
                (quote!(Total), method, quote!(#items.fold(#first, #step)))
            }
        };
        let is_total = matches!(self.consumer, Consumer::Total | Consumer::Fold(_));
        let adaptors = host
            .split
            .as_ref()
            .map_or(&[][..], |(_, adaptors)| adaptors);
        // The positions that a device gives have passed these.
        let expands =
            |own: &&super::super::header::Adaptor| own.0 == "flat_map" || own.0 == "flatten";
        let leading = adaptors.iter().take_while(|own| !expands(own)).count();
        let is_repeated = |at: &usize| *at >= leading || adaptors[*at].0 != "filter";
        let replayed = Vec::from_iter(
            (0..adaptors.len())
                .filter(is_repeated)
                .map(|at| &adaptors[at]),
        );

        let ending = match (&host.split, &self.consumer) {
            (Some((source, _)), consumer) => {
                let method = match (method, adaptors.is_empty()) {
                    ("items", true) => "all_items",
                    _ if by_key.is_some() => "pick_by_key",
                    _ => method,
                };
                let method = Ident::new(method, Span::call_site());
                let turbofish = by_key.map(|is_max| quote!(::<#is_max, _>));
                let arguments = match consumer {
                    _ if let Some(is_max) = by_key => {
                        let key = call.args.last();
                        quote!(|#items| #private::host::chain::best::<#is_max, _, _>(#items, #key))
                    }
                    Consumer::Items(_) => stop.clone(),
                    Consumer::Wave => quote!(#wave.window(), &mut #wave.count),
                    Consumer::First | Consumer::Exit(_) => TokenStream::new(),
                    Consumer::Pick(..) => quote!(|#items| #consume),
                    Consumer::Fold(true) => quote!(|#items, #start| #consume),
                    Consumer::Total | Consumer::Fold(false) => {
                        quote!(#stop, |#items, #start| { let _ = &#start; #consume })
                    }
                };
                quote!(#private::host::chain::split(
                    || #source,
                    |#part| #private::host::chain::flat(#part) #(#adaptors)*,
                    |#part| #private::host::chain::flat(#part) #(#replayed)*,
                ).#method #turbofish(#placed, #arguments))
            }
            (None, Consumer::Exit(_)) => {
                quote!(::core::result::Result::Ok(#private::host::chain::exit_alone(#placed)))
            }
            (None, consumer) => {
                let grouped = matches!(consumer, Consumer::Fold(true))
                    .then(|| quote!(.map(|total| ::std::vec![total])));
                let start = matches!(consumer, Consumer::Fold(_))
                    .then(|| quote!(let #start = ::core::option::Option::None;));
                let settled = by_key.map(|_| quote!(.settled()));
                quote!(#private::host::chain::alone(#placed #settled, || #chain, |#items| { #start #consume }) #grouped)
            }
        };
        let (outcome, error) = (local("outcome"), local("error"));
        let ending = quote!(match #placed {
            ::core::result::Result::Ok(#placed) => #ending,
            ::core::result::Result::Err(#error) => ::core::result::Result::Err(#error),
        });
        let ending = polls::in_code(host.restore(&ending, false));
        let ending = host.with_captures(
            outcome.to_token_stream(),
            ending,
            outcome.into_token_stream(),
        );

        let (is_rayons, is_lenient, can_replay) =
            (self.is_rayons, self.is_lenient, host.split.is_some());
        let (closures, filters) = (closures_in(&chain), adaptors.len() - replayed.len());
        let (has_closures, has_filters, replays_closures) =
            (closures > 0, filters > 0, closures > filters);
        let consumer_captures = captures.list.iter().filter(|own| own.in_body).count() > 1;
        let wave = match self.consumer {
            Consumer::Wave => quote!(::core::option::Option::Some(&mut *#wave)),
            _ => quote!(::core::option::Option::None),
        };
        let total = match is_total {
            true => quote!(#private::chain::dispatch::total(#sink)),
            false => quote!(#sink.no_total()),
        };
        let facts = quote!(
            (#private::chain::Outline {
                consumer: #private::chain::Consumer::#kind,
                is_rayons: #is_rayons,
                can_replay: #can_replay,
                has_closures: #has_closures,
                has_filters: #has_filters,
                replays_closures: #replays_closures,
                consumer_captures: #consumer_captures,
                is_lenient: #is_lenient,
            }, #wave),
            ({
                use #private::chain::dispatch::{Copied as _, CopiedInPart as _, Uncopied as _};
                (&&&#sink).omp_storer()
            }, #total)
        );
        (facts, ending)
    }
}
