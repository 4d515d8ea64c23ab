//! The `reduction` clause.

use omp_syntax::ReductionOperator as Operator;
use proc_macro2::{Ident, Span, TokenTree};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Result, Token};

use crate::parse::map_clause::place_name;
use crate::parse::paths::generated_at;
use crate::parse::syntax::{as_ident, start_of, unwrapped};

/// One variable of a clause.
#[derive(Clone)]
pub struct Reduction {
    pub name: String,
    pub combiner: Combiner,
    pub identity: Option<Expr>,
    pub place: Expr,
    /// A range.
    pub section: Option<Expr>,
}

#[derive(Clone)]
pub enum Combiner {
    Operator(Operator),
    /// A path.
    Function(Box<Expr>),
    /// A `mut` variable in one of a loop's private clauses. The last copy is the result.
    Private {
        is_read_later: bool,
    },
}

/// How an inner directive spells [`Combiner::Private`], for a variable that is not read later or is.
pub const PRIVATE: [&str; 2] = ["__omp_scratch", "__omp_private"];

const USAGE: &str = "expected one of `+ * & | ^ && || min max` and a colon, as in `reduction(+: sum)`, or a function and its identity, as in `reduction(merge, identity = ZERO: x)`";

pub const MISPLACED_SCAN: &str = "write `#[omp(scan, inclusive(x))]` or `#[omp(scan, exclusive(x))]` on a statement in a loop that has `reduction(inscan, +: x)`";

/// Takes the modifier `inscan` and its comma, if they come next.
pub fn take_inscan(input: ParseStream<'_>) -> bool {
    let is_next = input.peek2(Token![,])
        && input
            .fork()
            .parse::<Ident>()
            .is_ok_and(|own| own == "inscan");
    is_next
        && input
            .parse::<Ident>()
            .and(input.parse::<Token![,]>())
            .is_ok()
}

/// Adds what is between the parentheses of one `reduction(..)`.
pub fn parse_clause(input: ParseStream<'_>, all: &mut Vec<Reduction>) -> Result<()> {
    let span = input.span();
    let (combiner, identity) = parse_head(input).ok_or_else(|| Error::new(span, USAGE))?;
    for written in Punctuated::<Expr, Token![,]>::parse_separated_nonempty(input)? {
        let (place, section) = match unwrapped(&written) {
            Expr::Index(index) if matches!(unwrapped(&index.index), Expr::Range(_)) => {
                (&*index.expr, Some((*index.index).clone()))
            }
            _ => (&written, None),
        };
        let Some(name) = place_name(place).filter(|name| !name.contains('[')) else {
            let message = "expected a variable such as `sum`, a field path such as `self.sum`, or a section such as `bins[lo..hi]`";
            return Err(Error::new_spanned(written, message));
        };
        if all
            .iter()
            .any(|other| place_name(&other.place).as_ref() == Some(&name))
        {
            let message = format!("`{name}` is already in a `reduction`: name it once");
            return Err(Error::new_spanned(place, message));
        }
        all.push(Reduction {
            name,
            combiner: combiner.clone(),
            identity: identity.clone(),
            place: place.clone(),
            section,
        });
    }
    Ok(())
}

/// All up to the variables.
fn parse_head(input: ParseStream<'_>) -> Option<(Combiner, Option<Expr>)> {
    let combiner = if input.fork().parse::<syn::ExprPath>().is_ok() {
        let path = Expr::Path(input.parse().ok()?);
        match as_ident(&path) {
            Some(name) if name == "min" => Combiner::Operator(Operator::Min),
            Some(name) if name == "max" => Combiner::Operator(Operator::Max),
            Some(name) if PRIVATE.iter().any(|own| name == own) => Combiner::Private {
                is_read_later: name == PRIVATE[1],
            },
            _ => Combiner::Function(Box::new(path)),
        }
    } else {
        let mut symbol = String::new();
        while !(input.peek(Token![:]) || input.peek(Token![=]) || input.peek(Token![,])) {
            symbol += &input.parse::<TokenTree>().ok()?.to_string();
        }
        Combiner::Operator(match symbol.as_str() {
            "+" => Operator::Add,
            "*" => Operator::Mul,
            "&" | "&&" => Operator::And,
            "|" | "||" => Operator::Or,
            "^" => Operator::Xor,
            _ => return None,
        })
    };
    let is_separator =
        || matches!(input.parse(), Ok(TokenTree::Punct(mark)) if ":=".contains(mark.as_char()));
    let mut identity = None;
    if input.parse::<Token![,]>().is_ok() {
        (input.parse::<Ident>().ok()? == "identity" && is_separator()).then_some(())?;
        identity = Some(input.parse().ok()?);
    }
    let is_complete = identity.is_some() || !matches!(combiner, Combiner::Function(_));
    (is_complete && is_separator()).then_some((combiner, identity))
}

impl Reduction {
    pub fn is_private(&self) -> bool {
        matches!(self.combiner, Combiner::Private { .. })
    }

    /// Where errors about its type point.
    pub fn span(&self) -> Span {
        generated_at(start_of(&self.place))
    }
}
