//! The constructs and clauses that say which of a team's threads run what.

use omp_syntax::team::{Placement, Split, Threads, Worksharing};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Error, Expr, LitInt, Result, Token, parse_quote, parse_quote_spanned};

use crate::parse::directive::Directive;
use crate::parse::paths::generated_at;
use crate::parse::syntax::has_word;
use crate::parse::syntax::{is_capitalised, unwrapped};

/// Constructs that only `#[omp]` takes, and that combine with no other.
pub const SOLITARY: &[&str] = &[
    "single", "master", "section", "critical", "allocate", "unroll",
];
/// Each clause, and the constructs of which it needs one.
pub const CLAUSES: [(&str, &[&str]); 4] = [
    ("schedule", &["parallel_for", "for"]),
    ("dist_schedule", &["distribute"]),
    ("simdlen", &["simd"]),
    ("allocator", &["allocate"]),
];
const ALLOCATORS: &[(&str, Placement)] = &[
    ("omp_pteam_mem_alloc", Placement::Local),
    ("omp_cgroup_mem_alloc", Placement::Local),
    ("omp_low_lat_mem_alloc", Placement::Local),
    ("omp_thread_mem_alloc", Placement::Any),
    ("omp_const_mem_alloc", Placement::Global),
    ("omp_default_mem_alloc", Placement::Global),
    ("omp_large_cap_mem_alloc", Placement::Global),
    ("omp_high_bw_mem_alloc", Placement::Global),
];

#[derive(Default)]
pub struct TeamClauses {
    /// `None` leaves the choice to the device, and `Some(None)` gives each party one run.
    pub schedule: Option<Option<Expr>>,
    pub dist_schedule: Option<Option<Expr>>,
    /// If `schedule` is `dynamic` or `guided`, that.
    pub balancing: Option<Split>,
    pub simdlen: Option<Expr>,
    /// The variables that `allocate` names.
    pub allocated: Vec<Ident>,
    /// That of a `critical`, which may be empty.
    pub name: String,
    pub placement: Option<Placement>,
    /// Whether the loop stands for a `teams` or a `parallel` block.
    pub is_block: bool,
    /// The directive's clauses as they are written.
    pub written: Vec<TokenStream>,
}

/// Every word that [`TeamClauses::parse`] takes.
pub fn words(is_target: bool) -> impl Iterator<Item = &'static str> {
    let clauses = CLAUSES.map(|(clause, _)| clause).into_iter();
    let clauses = clauses.chain((!is_target).then_some("nowait"));
    SOLITARY.iter().copied().chain(["sections"]).chain(clauses)
}

impl TeamClauses {
    /// Parses what follows `word`.
    pub fn parse(&mut self, word: &Ident, input: ParseStream<'_>, is_target: bool) -> Result<()> {
        let name = word.to_string();
        let refuse = |message: String| Err(Error::new(word.span(), message));
        if is_target && SOLITARY.contains(&name.as_str()) {
            return refuse(format!(
                "`{name}` goes inside a region: write `#[omp({name})]` on a statement"
            ));
        }
        let is_clause = CLAUSES.iter().any(|(clause, _)| *clause == name);
        if !input.peek(syn::token::Paren) {
            return match is_clause {
                true => refuse(format!("`{name}` needs arguments: write `{name}(..)`")),
                false => Ok(()),
            };
        }
        let content;
        syn::parenthesized!(content in input);
        match name.as_str() {
            "schedule" => {
                // Every schedule here is monotonic, which each modifier allows.
                take_modifier(&content, &["monotonic", "nonmonotonic", "simd"]);
                let kind = content.fork().parse::<Ident>().map(|kind| kind.to_string());
                self.balancing = match kind.as_deref() {
                    Ok("dynamic") => Some(Split::Dynamic),
                    Ok("guided") => Some(Split::Guided),
                    _ => None,
                };
                self.schedule = parse_schedule(&content, &["static", "dynamic", "guided", "auto"])?
            }
            "dist_schedule" => self.dist_schedule = parse_schedule(&content, &["static"])?,
            "allocate" => self.parse_allocate(&content)?,
            "allocator" => self.placement = Some(parse_allocator(&content)?),
            "critical" => self.name = content.call(Ident::parse_any)?.unraw().to_string(),
            "simdlen" => {
                self.simdlen = parse_simdlen(&content);
                if self.simdlen.is_none() {
                    return refuse(
                        "`simdlen` takes a positive literal or a constant, as in `simdlen(8)`"
                            .into(),
                    );
                }
            }
            _ => return refuse(format!("`{name}` takes no arguments")),
        }
        Ok(())
    }

    /// `allocator`, `variables` or `allocator: variables`.
    fn parse_allocate(&mut self, input: ParseStream<'_>) -> Result<()> {
        if input.peek2(Token![:]) || parse_allocator(&input.fork()).is_ok() {
            self.placement = Some(parse_allocator(input)?);
            input.parse::<Option<Token![:]>>()?;
        }
        (self.allocated).extend(input.parse_terminated(Ident::parse_any, Token![,])?);
        Ok(())
    }
}

/// A positive literal, or a constant.
fn parse_simdlen(input: ParseStream<'_>) -> Option<Expr> {
    let length = input.parse().ok()?;
    let is_valid = match unwrapped(&length) {
        Expr::Path(path) => is_capitalised(&path.path.segments.last()?.ident),
        other => {
            syn::parse2::<LitInt>(quote!(#other))
                .ok()?
                .base10_parse::<u32>()
                .ok()?
                > 0
        }
    };
    is_valid.then_some(length)
}

/// Takes one of `words` and the colon after it, if they come next.
pub fn take_modifier(input: ParseStream<'_>, words: &[&str]) -> Option<Ident> {
    let word = input.fork().parse::<Ident>().ok()?;
    let is_modifier = input.peek2(Token![:]) && !input.peek2(Token![::]);
    (is_modifier && words.iter().any(|own| word == own)).then_some(())?;
    input
        .parse::<Ident>()
        .and(input.parse::<Token![:]>())
        .ok()?;
    Some(word)
}

fn parse_schedule(input: ParseStream<'_>, kinds: &[&str]) -> Result<Option<Option<Expr>>> {
    let span = input.span();
    let kind = input.call(Ident::parse_any).map(|kind| kind.to_string());
    let Some(kind) = kind.ok().filter(|kind| kinds.contains(&kind.as_str())) else {
        let message = format!(
            "expected `{}`, and then perhaps a chunk size, as in `static, 4`",
            kinds.join("`, `")
        );
        return Err(Error::new(span, message));
    };
    if input.parse::<Option<Token![,]>>()?.is_none() {
        return Ok((kind == "static").then_some(None));
    }
    if kind == "auto" {
        return Err(input.error("`auto` takes no chunk size: remove it, or write `static`"));
    }
    Ok(Some(Some(input.parse()?)))
}

fn parse_allocator(input: ParseStream<'_>) -> Result<Placement> {
    let (span, name) = (input.span(), input.parse::<Ident>());
    let found =
        (ALLOCATORS.iter()).find(|(known, _)| name.as_ref().is_ok_and(|name| name == known));
    found.map(|(_, placement)| *placement).ok_or_else(|| {
        let message = "expected an allocator: `omp_pteam_mem_alloc` for local memory, or `omp_large_cap_mem_alloc` for global memory";
        Error::new(span, message)
    })
}

fn split(schedule: &Option<Option<Expr>>) -> Split {
    match schedule {
        None => Split::Any,
        Some(None) => Split::Blocks,
        Some(Some(_)) => Split::Chunks,
    }
}

/// A clause's value as a `usize`, or 0 if it is not given.
pub fn count(value: Option<&Expr>) -> Expr {
    match value {
        Some(value) => parse_quote_spanned!(generated_at(value.span())=> (#value) as usize),
        None => parse_quote!(0usize),
    }
}

impl Directive {
    /// `num_threads` as a `usize`, or 0 if it is not given.
    pub fn thread_count(&self) -> Expr {
        let Some(value) = self
            .num_threads
            .as_ref()
            .filter(|own| !matches!(own, Expr::Lit(_)))
        else {
            return count(self.num_threads.as_ref());
        };
        let name = crate::parse::paths::local("threads");
        parse_quote_spanned!(generated_at(value.span())=> {
            let #name = #value;
            #[allow(unused_comparisons, clippy::absurd_extreme_comparisons)]
            let is_count = #name >= 0;
            assert!(is_count, "`num_threads` was given a negative number: give it a count, or 0 for no limit");
            #name as usize
        })
    }

    /// The construct that runs a block in every team or in every thread.
    pub fn block_construct(&self) -> Option<&Ident> {
        let is_loop = self
            .first_of(&["distribute", "parallel_for", "for", "loop", "simd"])
            .is_some();
        self.first_of(&["teams", "parallel"]).filter(|_| !is_loop)
    }

    pub fn solitary_construct(&self) -> Option<&Ident> {
        self.first_of(SOLITARY)
    }

    /// Refuses constructs that don't combine, and clauses with nothing to act on.
    pub fn check_constructs(&self) -> Result<()> {
        let refuse = |word: &Ident, message: String| Err(Error::new(word.span(), message));
        for (clause, constructs) in CLAUSES {
            if let (Some(word), None) = (self.word(clause), self.first_of(constructs)) {
                return refuse(
                    word,
                    format!(
                        "`{clause}` is a clause of `{}`: add that, or remove it",
                        constructs[0]
                    ),
                );
            }
        }
        let others = self
            .loop_construct()
            .or(self.first_of(&["teams", "parallel", "sections"]));
        let mut solitary = SOLITARY.iter().filter_map(|name| self.word(name));
        let clash = match (solitary.next(), self.word("sections")) {
            (Some(word), _) => solitary.next().or(others).map(|other| (word, other)),
            (None, sections) => sections.zip(self.loop_construct()),
        };
        if let Some((word, other)) = clash {
            return refuse(
                word,
                format!("`{word}` doesn't combine with `{other}`: give each its own `#[omp(..)]`"),
            );
        }
        let is_block = self.block_construct().is_some();
        match (self.word("teams"), self.word("parallel")) {
            (Some(teams), _) if !is_block && !self.among_teams() => refuse(
                teams,
                "every team would run all of this loop: add `distribute`".into(),
            ),
            (_, Some(parallel)) if !is_block && self.first_of(&["for", "loop"]).is_none() => {
                refuse(
                    parallel,
                    "every thread would run all of this loop: write `parallel_for`".into(),
                )
            }
            _ => match self.first_of(&["collapse", "reduction", "independent"]) {
                Some(clause) if clause == "reduction" && is_block => Ok(()),
                Some(clause) if self.loop_construct().is_none() => refuse(
                    clause,
                    format!(
                        "`{clause}` needs a loop construct: add `teams, distribute, parallel_for`"
                    ),
                ),
                _ => Ok(()),
            },
        }
    }

    /// Refuses a block's construct on a loop that nothing divides, which is a missing word.
    pub fn check_repeats(&self, code: &Expr) -> Result<()> {
        let divides =
            |word: &str| word == "omp" || word == "barrier" || word.starts_with("omp_get_");
        match (self.block_construct(), code) {
            (Some(word), Expr::ForLoop(_)) if !has_word(quote!(#code), &divides) => {
                let cure = if word == "teams" {
                    "add `distribute`"
                } else {
                    "write `parallel_for`"
                };
                let message = format!(
                    "`{word}` alone repeats all of this loop: {cure} to share it out, or put it in a block to repeat it"
                );
                Err(Error::new(word.span(), message))
            }
            _ => Ok(()),
        }
    }

    pub fn worksharing(&self, opens_teams: bool, distributes: bool) -> Worksharing {
        Worksharing {
            opens_teams,
            teams: distributes.then(|| split(&self.team.dist_schedule)),
            threads: match self.first_of(&["parallel_for", "parallel", "for", "loop"]) {
                Some(word) if word == "for" => Threads::Enclosing,
                Some(word) if word == "loop" => Threads::Either,
                Some(_) => Threads::Own,
                None if self.word("simd").is_some() => Threads::Lanes,
                None => Threads::None,
            },
            schedule: self.team.balancing.unwrap_or(split(&self.team.schedule)),
            simd: self.word("simd").is_some(),
            nowait: self.word("nowait").is_some(),
        }
    }

    /// If the directive opens a `parallel`, whether it is `loop`, which may join one instead.
    pub fn opens_parallel(&self) -> Option<bool> {
        let word = self.first_of(&["parallel_for", "parallel", "loop"]);
        word.map(|word| word == "loop")
    }

    /// The chunk of `schedule`, and that of `dist_schedule`.
    pub fn chunks(&self) -> [Expr; 2] {
        [&self.team.schedule, &self.team.dist_schedule]
            .map(|schedule| count(schedule.as_ref().and_then(Option::as_ref)))
    }

    /// Both chunks, and `simdlen`.
    pub fn numbers(&self) -> [Expr; 3] {
        let [chunk, team_chunk] = self.chunks();
        [chunk, team_chunk, count(self.team.simdlen.as_ref())]
    }

    /// The clauses with these names, as they are written.
    pub fn written(&self, names: &[&str]) -> impl Iterator<Item = &TokenStream> {
        self.team.written.iter().filter(move |clause| {
            matches!((*clause).clone().into_iter().next(), Some(TokenTree::Ident(word)) if names.iter().any(|name| word == name))
        })
    }
}

/// The clauses in a directive's arguments.
pub fn clauses_in(arguments: &TokenStream) -> Vec<TokenStream> {
    let tokens = Vec::from_iter(arguments.clone());
    let clauses =
        tokens.split(|token| matches!(token, TokenTree::Punct(comma) if comma.as_char() == ','));
    clauses
        .map(|clause| clause.iter().cloned().collect())
        .collect()
}
