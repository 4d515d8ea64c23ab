//! Gives every macro mutated directives. Each must give an error or Rust, and never a panic.

use std::panic::catch_unwind;
use std::time::Instant;

use fastrand::Rng;
use proc_macro2::{Group, TokenStream, TokenTree};
use quote::quote;
use syn::Result;

use crate::expand::{data, declare, offload, variant};
use crate::parse::task_clauses;

/// How many seeds run when `OMPX_TEST_SECONDS` asks for no more.
const QUICK_SEEDS: u64 = 1500;

const REGIONS: &[&str] = &[
    "",
    "teams, distribute, parallel_for, simd, simdlen(4), collapse(2), schedule(dynamic, n)",
    "teams, num_teams(n), thread_limit(4), reduction(+: sum, h[1..n]), firstprivate(t)",
    "parallel, sections, num_threads(2), if(parallel: n > 1), private(t), fallible",
    "teams, loop, map(always, present, to = a[..n], s.u), map(from: h), device(0), if(n > 0)",
    "parallel_for, reduction(merge, identity = ZERO: s.best), lastprivate(t), independent(h)",
    "teams, distribute, dist_schedule(static, 2), nowait, depend(in: a, out: h[..1])",
    "simd, is_device_ptr(a, s.u), fp_model(precise), reduction(&&: sum)",
];
const INNER: &[&str] = &[
    "parallel, num_threads(n), reduction(max: sum), private(t)",
    "parallel_for, collapse(2), schedule(monotonic: guided), lastprivate(t), firstprivate(t)",
    "for, nowait, schedule(static, 1), reduction(+: h)",
    "distribute, parallel_for, simd, dist_schedule(static)",
    "sections, reduction(+: sum), lastprivate(t)",
    "loop",
    "simd, lastprivate(t)",
    "section",
    "single, nowait, firstprivate(t)",
    "master",
    "critical(name)",
    "atomic",
    "atomic, read",
    "atomic, compare, capture",
    "allocate(omp_pteam_mem_alloc: own)",
    "unroll",
    "dispatch, device(0), novariants(n > 1), nocontext(false), nowait, depend(in: a)",
];
const DATA: &[&str] = &[
    "map(to = a, s.u[1..=n]), map(always, from: h), device(n), if(true)",
    "map(present, alloc = *a, s.levels[n].u), nowait, depend(inout: a[0])",
    "map(delete = a), map(release = h)",
    "present, to = a[..n], from = s.u, nowait",
    "depend(in: a, h[1..])",
];
const DECLARATIONS: &[&str] = &[
    "fast, match(construct = {dispatch}, device = {kind(gpu), plugin(cuda)}), adjust_args(need_device_ptr: a), append_args(interop(targetsync))",
    "fast, match(device = {kind(nohost)}, user = {condition(n > 1)})",
    "simdlen(8), uniform(n), linear(t: 2), aligned(a: 16), notinbranch",
];
/// `BODY` stands for more statements.
const STATEMENTS: &[&str] = &[
    "for i in 0..n { BODY }",
    "'rows: for i in 0..n { for j in 0..=i { BODY } }",
    "for (i, x) in h.iter_mut().enumerate() { BODY }",
    "{ BODY }",
    "{ BODY }",
    "while t < n { BODY }",
    "if sum < a[t] { sum = a[t]; }",
    "{ t = sum; if sum == 0 { sum = 1; } }",
    "h[t] += s.u[t];",
    "(t, sum) = (sum, t);",
    "t = sum;",
    "let mut own = h[0];",
    "t = work(&mut h, omp_get_thread_num())?;",
    "(0..n).for_each(#[target(parallel_for)] |i| h[i] = 0);",
    "println!(\"{t} {}\", s.best);",
    "barrier!();",
    "continue;",
    "break 'rows;",
];
const ODD_TOKENS: &str =
    "() [] {} , : :: = .. ..= . * & - 0 18446744073709551616 1.5 \"\" r#for self _ é true";

fn tokens(text: &str) -> Vec<TokenTree> {
    Vec::from_iter(text.parse::<TokenStream>().expect("the samples are tokens"))
}

/// Every token of `text`, also those inside groups.
fn pieces(text: Vec<TokenTree>) -> Vec<TokenTree> {
    let inner = text.iter().flat_map(|token| match token {
        TokenTree::Group(group) => pieces(Vec::from_iter(group.stream())),
        _ => Vec::new(),
    });
    [inner.collect(), text].concat()
}

struct Fuzzer<'a> {
    random: Rng,
    pieces: &'a [TokenTree],
}

impl Fuzzer<'_> {
    fn mutate(&mut self, list: &mut Vec<TokenTree>) {
        let at = self.random.usize(..=list.len());
        let end = self.random.usize(at..=list.len().min(at + 4));
        let piece = self.random.choice(self.pieces).cloned();
        match (list.get_mut(at), self.random.u8(..4)) {
            (Some(TokenTree::Group(group)), 1..) => {
                let mut inner = Vec::from_iter(group.stream());
                self.mutate(&mut inner);
                *group = Group::new(group.delimiter(), inner.into_iter().collect());
            }
            (_, 0) => list.extend_from_within(at..end),
            (_, kind) => drop(list.splice(at..end, piece.filter(|_| kind > 1))),
        }
    }

    /// Some clauses of one or two samples, which may then be damaged.
    fn directive(&mut self, samples: &[&str]) -> TokenStream {
        let mut text = samples[self.random.usize(..samples.len())].to_owned();
        if self.random.u8(..8) == 0 {
            text = format!("{text}, {}", samples[self.random.usize(..samples.len())]);
        }
        let mut clauses =
            crate::parse::team_clauses::clauses_in(&tokens(&text).into_iter().collect());
        clauses.retain(|clause| clause.clone().into_iter().count() == 1 || self.random.bool());
        let mut list = Vec::from_iter(quote!(#(#clauses),*));
        while self.random.u8(..4) == 0 {
            self.mutate(&mut list);
        }
        list.into_iter().collect()
    }

    fn statements(&mut self, depth: usize, is_outermost: bool) -> String {
        let statement = |_| {
            let attribute = match (self.random.u8(..8), is_outermost) {
                (0..4, true) | (0, false) if is_outermost || self.random.u8(..4) == 0 => {
                    format!("#[target({})]", self.directive(REGIONS))
                }
                (4, true) => format!("#[target_data({})]", self.directive(DATA)),
                (5, true) => "#[omp(parallel)]".to_owned(),
                (4.., _) => format!("#[omp({})]", self.directive(INNER)),
                _ => String::new(),
            };
            let choices = match (depth, is_outermost) {
                (0, _) => 6..STATEMENTS.len(),
                (_, true) => 0..6,
                _ => 0..STATEMENTS.len(),
            };
            let code = STATEMENTS[self.random.usize(choices)];
            match code.contains("BODY") {
                true => attribute + &code.replace("BODY", &self.statements(depth - 1, false)),
                false => attribute + code,
            }
        };
        let count = if is_outermost { 1 } else { 1 + depth % 2 };
        (0..count).map(statement).collect()
    }

    fn function(&mut self, is_device_code: bool) -> TokenStream {
        let body = tokens(&self.statements(3, !is_device_code));
        quote!(fn f(n: usize, a: &[usize], h: &mut [usize], s: &mut S, mut sum: usize, mut t: usize) { #(#body)* })
    }

    /// A macro's input, and the macro.
    fn case(&mut self) -> (TokenStream, TokenStream, Macro) {
        let nothing = TokenStream::new;
        let data: [Macro; 4] = [
            |clauses, _| data::expand_update(clauses),
            |clauses, _| data::expand_enter_data(clauses),
            |clauses, _| data::expand_exit_data(clauses),
            |clauses, _| task_clauses::expand_taskwait(clauses),
        ];
        let on_function: Macro = |clauses, item| Ok(offload::expand_target(clauses, item));
        match self.random.usize(..20) {
            which @ 0..4 => (self.directive(DATA), nothing(), data[which]),
            4 => (
                self.directive(DECLARATIONS),
                self.function(true),
                variant::expand,
            ),
            5 => (
                self.directive(DECLARATIONS),
                self.function(true),
                variant::expand_simd,
            ),
            6 | 7 => (nothing(), self.function(true), declare::expand),
            8 => (self.directive(REGIONS), self.function(true), on_function),
            _ => (nothing(), self.function(false), offload::expand_offload),
        }
    }
}

type Macro = fn(TokenStream, TokenStream) -> Result<TokenStream>;

#[test]
fn no_directive_makes_a_macro_panic_or_write_bad_syntax() {
    let seconds = std::env::var("OMPX_TEST_SECONDS").map_or(0, |text| text.parse().unwrap());
    let samples = [REGIONS, INNER, DATA, DECLARATIONS, &[ODD_TOKENS]].concat();
    let (pieces, start) = (pieces(tokens(&samples.join(" "))), Instant::now());
    let mut outcomes = [0; 2];
    for seed in (0..).take_while(|seed| *seed < QUICK_SEEDS || start.elapsed().as_secs() < seconds)
    {
        let random = Rng::with_seed(seed);
        let (arguments, item, expand) = Fuzzer {
            random,
            pieces: &pieces,
        }
        .case();
        let input = format!("seed {seed}: ({arguments}) {item}");
        let outcome = catch_unwind(std::panic::AssertUnwindSafe(|| expand(arguments, item)));
        let outcome = outcome.unwrap_or_else(|_| panic!("{input}"));
        let expansion = outcome.unwrap_or_else(syn::Error::into_compile_error);
        outcomes[usize::from(expansion.to_string().contains("compile_error"))] += 1;
        if let Err(error) = syn::parse2::<syn::Block>(quote!({ #expansion })) {
            panic!("{error}, for {input}");
        }
    }
    // Both the parsers' refusals and the code after them get their share.
    assert!(
        outcomes.iter().all(|count| *count > QUICK_SEEDS / 8),
        "{outcomes:?}"
    );
}
