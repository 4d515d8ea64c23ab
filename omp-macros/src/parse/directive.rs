//! The constructs and clauses of `#[target(..)]` and `#[omp(..)]`.

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, LitInt, Result, Token, parenthesized};

use crate::parse::map_clause::{Kind, MapList, place_name};
use crate::parse::private_clauses as private;
use crate::parse::task_clauses::TaskClauses;
use crate::parse::team_clauses::{self as team, TeamClauses};
use crate::parse::{atomic, reduction};

pub const CONSTRUCTS: &[&str] = &[
    "teams",
    "distribute",
    "parallel",
    "parallel_for",
    "for",
    "simd",
    "loop",
];
/// What only `#[target]` takes.
const REGION_CLAUSES: &[&str] = &[
    "map",
    "device",
    "if",
    "fp_model",
    "fallible",
    "nowait",
    "depend",
    "is_device_ptr",
];
const LOOP_CLAUSES: &[&str] = &[
    "collapse",
    "num_teams",
    "thread_limit",
    "num_threads",
    "reduction",
    "independent",
    "private",
    "firstprivate",
    "lastprivate",
];

/// Words of C and Fortran, and what to write for each.
const ELSEWHERE: &[(&[&str], &str)] = &[
    (
        &["shared", "default"],
        "a variable from outside is shared already, so remove the clause",
    ),
    (&["defaultmap"], "name the variables in `map`"),
    (&["do"], "write `for` or `parallel_for`"),
    (&["masked"], "write `master`"),
    (&["barrier"], "write the statement `barrier!();`"),
    (&["taskwait"], "write the statement `taskwait!();`"),
    (&["data"], "write `#[target_data(..)]`"),
    (
        &["use_device_ptr", "use_device_addr"],
        "call `omp_get_mapped_ptr`",
    ),
    (&["linear"], "compute the variable from the loop's index"),
    (
        &["safelen"],
        "a `simd` loop that visibly carries a dependence runs in order, so remove the clause",
    ),
    (
        &["full", "partial"],
        "`unroll` alone unrolls a loop with constant bounds, and the driver may unroll any other",
    ),
    (
        &["aligned", "proc_bind", "bind", "order"],
        "it changes no result, so remove the clause",
    ),
];

pub struct Directive {
    pub span: Span,
    /// Every construct and clause, as written.
    words: Vec<Ident>,
    pub maps: MapList,
    pub team: TeamClauses,
    pub collapse: Option<LitInt>,
    pub reductions: Vec<reduction::Reduction>,
    /// The variables of `reduction(inscan, ..)`, which keep their serial values as any other does.
    pub scanned: Vec<String>,
    pub independent: Vec<Expr>,
    pub privates: private::Privates,
    pub num_teams: Option<Expr>,
    pub thread_limit: Option<Expr>,
    pub num_threads: Option<Expr>,
    pub device: Option<Expr>,
    pub condition: Option<Expr>,
    /// The `if` of a `parallel`, until it has become a part of `num_threads`.
    parallel_condition: Option<Expr>,
    /// A variant of the compiler's `FpModel`.
    pub fp_model: Option<Ident>,
    pub task: TaskClauses,
    pub device_pointers: Vec<Expr>,
}

impl Directive {
    pub fn parse_target(arguments: TokenStream, span: Span) -> Result<Self> {
        let mut directive = Self::new(span);
        directive.add(arguments, true)?;
        directive.maps.check_for_region()?;
        // A `fallible` region's value is its outcome, so it has to wait.
        let nowait = directive
            .word("nowait")
            .filter(|_| directive.word("fallible").is_none());
        directive.task.nowait = nowait.map(Ident::span);
        Ok(directive)
    }

    pub fn parse_inner(arguments: TokenStream, span: Span) -> Result<Self> {
        let mut directive = Self::new(span);
        directive.add(arguments, false)?;
        Ok(directive)
    }

    fn new(span: Span) -> Self {
        Self {
            span,
            words: Vec::new(),
            team: TeamClauses::default(),
            maps: MapList::new("target", Kind::STRUCTURED),
            collapse: None,
            reductions: Vec::new(),
            scanned: Vec::new(),
            independent: Vec::new(),
            privates: Default::default(),
            num_teams: None,
            thread_limit: None,
            num_threads: None,
            device: None,
            condition: None,
            parallel_condition: None,
            fp_model: None,
            task: TaskClauses::default(),
            device_pointers: Vec::new(),
        }
    }

    pub fn add(&mut self, arguments: TokenStream, is_target: bool) -> Result<()> {
        self.team.written.extend(team::clauses_in(&arguments));
        let parse = |input: ParseStream<'_>| {
            while !input.is_empty() {
                let word = input.call(Ident::parse_any).map_err(|error| {
                    Error::new(
                        error.span(),
                        "expected a construct or a clause, as in `teams` or `map(to = a)`",
                    )
                })?;
                self.parse_word(word, input, is_target)?;
                if !input.is_empty() && input.parse::<Token![,]>().is_err() {
                    return Err(
                        input.error("expected a comma, as in `teams, distribute, parallel_for`")
                    );
                }
            }
            Ok(())
        };
        parse.parse2(arguments)?;
        if let Some(condition) = self.parallel_condition.take() {
            let threads = self.thread_count();
            self.num_threads = Some(syn::parse_quote!(if #condition { #threads } else { 1 }));
        }
        Ok(())
    }

    fn parse_word(&mut self, word: Ident, input: ParseStream<'_>, is_target: bool) -> Result<()> {
        let name = word.to_string();
        let refuse = |message: String| Err(Error::new(word.span(), message));
        if name == "atomic" {
            return refuse(atomic::MISPLACED.to_owned());
        }
        if ["scan", "inclusive", "exclusive"].contains(&name.as_str()) {
            return refuse(reduction::MISPLACED_SCAN.to_owned());
        }
        if team::words(is_target).any(|known| known == name) && self.word(&name).is_none() {
            self.team.parse(&word, input, is_target)?;
            self.words.push(word);
            return Ok(());
        }
        if team::words(is_target).any(|known| known == name) {
            return refuse(format!("`{name}` is given twice: remove one"));
        }
        if REGION_CLAUSES.contains(&name.as_str()) && !is_target && name != "if" {
            return refuse(format!(
                "`{name}` belongs to the whole region: move it to `#[target(..)]`"
            ));
        }
        if let Some((_, cure)) = ELSEWHERE
            .iter()
            .find(|(own, _)| own.contains(&name.as_str()))
        {
            return refuse(format!("there is no `{name}` here: {cure}"));
        }
        if ![CONSTRUCTS, REGION_CLAUSES, LOOP_CLAUSES]
            .concat()
            .contains(&name.as_str())
        {
            let (constructs, clauses) = (
                [CONSTRUCTS, &["sections"], team::SOLITARY]
                    .concat()
                    .join("`, `"),
                [
                    REGION_CLAUSES,
                    LOOP_CLAUSES,
                    &team::CLAUSES.map(|(clause, _)| clause),
                ]
                .concat()
                .join("`, `"),
            );
            return refuse(format!(
                "unknown word `{name}`: the constructs are `{constructs}`, and the clauses are `{clauses}`"
            ));
        }
        if self.word(&name).is_some()
            && !private::CLAUSES.contains(&name.as_str())
            && ![
                "map",
                "reduction",
                "independent",
                "depend",
                "is_device_ptr",
                "if",
            ]
            .contains(&name.as_str())
        {
            return refuse(format!("`{name}` is given twice: remove one"));
        }
        if !CONSTRUCTS.contains(&name.as_str()) && name != "fallible" && name != "nowait" {
            if !input.peek(syn::token::Paren) {
                return refuse(format!("`{name}` needs arguments: write `{name}(..)`"));
            }
            let content;
            parenthesized!(content in input);
            match name.as_str() {
                "if" => self.parse_condition(&word, &content, is_target)?,
                _ => self.parse_clause(&name, &content)?,
            }
        }
        self.words.push(word);
        Ok(())
    }

    fn parse_clause(&mut self, name: &str, input: ParseStream<'_>) -> Result<()> {
        match name {
            "map" => self.maps.parse_clause(input)?,
            "collapse" => self.collapse = Some(parse_collapse(input)?),
            "reduction" if reduction::take_inscan(input) => {
                let mut own = Vec::new();
                reduction::parse_clause(input, &mut own)?;
                self.scanned.extend(own.into_iter().map(|own| own.name));
            }
            "reduction" => reduction::parse_clause(input, &mut self.reductions)?,
            "independent" => self.independent.extend(parse_places(input)?),
            _ if private::CLAUSES.contains(&name) => self.privates.parse_clause(name, input)?,
            "depend" => self.task.parse_depend(input)?,
            "is_device_ptr" => self.device_pointers.extend(parse_places(input)?),
            "fp_model" => self.fp_model = Some(parse_fp_model(input)?),
            "num_teams" => self.num_teams = Some(input.parse()?),
            "thread_limit" => self.thread_limit = Some(input.parse()?),
            "num_threads" => self.num_threads = Some(input.parse()?),
            _ => self.device = Some(input.parse()?),
        }
        Ok(())
    }

    /// `if(e)`, `if(target: e)` or `if(parallel: e)`.
    fn parse_condition(
        &mut self,
        word: &Ident,
        input: ParseStream<'_>,
        is_target: bool,
    ) -> Result<()> {
        let modifier = team::take_modifier(input, &["target", "parallel"]);
        let condition = match (modifier.map(|own| own == "target"), is_target) {
            (None | Some(true), true) => &mut self.condition,
            (Some(true), false) => {
                let message =
                    "`if(target: ..)` belongs to the whole region: move it to `#[target(..)]`";
                return Err(Error::new(word.span(), message));
            }
            _ => &mut self.parallel_condition,
        };
        match condition.replace(input.parse()?) {
            Some(_) => Err(Error::new(word.span(), "`if` is given twice: remove one")),
            None => Ok(()),
        }
    }

    pub fn word(&self, name: &str) -> Option<&Ident> {
        self.words.iter().find(|word| *word == name)
    }

    pub fn has_only(&self, names: &[&str]) -> bool {
        (self.words.iter()).all(|word| names.iter().any(|name| word == name))
    }

    pub fn first_of(&self, names: &[&str]) -> Option<&Ident> {
        names.iter().find_map(|name| self.word(name))
    }

    pub fn among_teams(&self) -> bool {
        self.first_of(&["distribute", "loop"]).is_some()
    }

    pub fn among_threads(&self) -> bool {
        self.first_of(&["parallel_for", "for", "loop"]).is_some()
    }

    /// Whether `simd` is the loop's only construct, so that it may always run in order.
    pub fn is_only_simd(&self) -> bool {
        self.loop_construct().is_some_and(|word| word == "simd")
    }

    /// Whether the loop's iterations may run at once.
    pub fn shares_work(&self) -> bool {
        self.loop_construct().is_some() || self.team.is_block
    }

    /// A construct that needs a loop.
    pub fn loop_construct(&self) -> Option<&Ident> {
        self.first_of(&["distribute", "parallel_for", "for", "loop", "simd"])
    }

    pub fn has_no_construct(&self) -> bool {
        (self.first_of(CONSTRUCTS).or(self.solitary_construct())).is_none()
    }

    pub fn depth(&self) -> u32 {
        self.collapse.as_ref().map_or(1, |depth| {
            depth
                .base10_parse()
                .expect("it was checked when it was parsed")
        })
    }

    /// Checks that `collapse` has as many loops as it says, each directly in the last.
    pub fn check_nest(&self, outermost: &syn::ExprForLoop) -> Result<()> {
        let mut current = outermost;
        for found in 1..self.depth() {
            let mut loops = current
                .body
                .stmts
                .iter()
                .filter_map(crate::parse::syntax::as_for_loop);
            let (Some(inner), None) = (loops.next(), loops.next()) else {
                let message = format!(
                    "`collapse({})` needs that many nested `for` loops, one in each, but there are {found}: write `collapse({found})`",
                    self.depth()
                );
                return Err(Error::new_spanned(&self.collapse, message));
            };
            current = inner;
        }
        Ok(())
    }
}

fn parse_collapse(input: ParseStream<'_>) -> Result<LitInt> {
    let span = input.span();
    let depth = input
        .parse::<LitInt>()
        .ok()
        .filter(|depth| depth.base10_parse::<u32>().is_ok_and(|depth| depth > 0));
    depth.ok_or_else(|| {
        Error::new(
            span,
            "`collapse` takes the number of loops as a literal, as in `collapse(2)`",
        )
    })
}

fn parse_fp_model(input: ParseStream<'_>) -> Result<Ident> {
    let span = input.span();
    match input
        .parse::<Ident>()
        .map(|model| model.to_string())
        .as_deref()
    {
        Ok("fast") => Ok(Ident::new("Fast", span)),
        Ok("precise") => Ok(Ident::new("Precise", span)),
        Ok("relaxed") => Ok(Ident::new("Relaxed", span)),
        _ => Err(Error::new(
            span,
            "`fp_model` takes `fast`, `precise` or `relaxed`",
        )),
    }
}

fn parse_places(input: ParseStream<'_>) -> Result<Vec<Expr>> {
    let places = Punctuated::<Expr, Token![,]>::parse_separated_nonempty(input)?;
    match places
        .iter()
        .find(|place| place_name(place).is_none_or(|name| name.contains('[')))
    {
        Some(place) => Err(Error::new_spanned(
            place,
            "expected a variable such as `sum`, or a field path such as `self.sum`",
        )),
        None => Ok(places.into_iter().collect()),
    }
}
