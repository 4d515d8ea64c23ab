//! The statements that constructs go on.

use proc_macro2::{Ident, Span};
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, Result, Stmt, parse_quote, parse_quote_spanned};

use crate::parse::directive::Directive;
use crate::parse::paths::{generated_at, local};
use crate::parse::private_clauses as private;
use crate::parse::syntax::{arguments_of, is_named, unwrapped_mut};
use crate::parse::syntax::{leading_attributes, macro_as_expression};

/// A loop of one iteration round `code`, which carries a block's data clauses as any loop does.
pub fn once(code: &Expr, span: Span) -> Result<Expr> {
    struct Finder(Option<Span>);
    impl crate::parse::visitors::visit::Visit for Finder {
        fn visit_expr(&mut self, expr: &Expr) {
            match expr {
                Expr::Continue(syn::ExprContinue { label: None, .. })
                | Expr::Break(syn::ExprBreak { label: None, .. }) => self.0 = Some(expr.span()),
                Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) => {}
                _ => crate::parse::visitors::visit::visit_expr(self, expr),
            }
        }
    }
    let mut finder = Finder(None);
    crate::parse::visitors::visit::Visit::visit_expr(&mut finder, code);
    match finder.0 {
        Some(jump) => Err(Error::new(jump, NO_JUMPS)),
        None => Ok(parse_quote_spanned!(generated_at(span)=> for _ in 0usize..1usize { #code; })),
    }
}

pub const NO_JUMPS: &str = "control can't jump out of this construct, which every thread must leave at its end: set a variable, and test it afterwards";

/// Splits the block of a `sections` into its leading `let`s, which every thread runs, and its sections.
pub fn sections(code: &Expr, word: &Ident) -> Result<(Vec<Stmt>, Vec<Expr>)> {
    let Expr::Block(block) = code else {
        return Err(Error::new(
            word.span(),
            "`sections` goes on a block of `#[omp(section)]` statements",
        ));
    };
    let (mut shared, mut sections) = (Vec::new(), Vec::new());
    for mut statement in block.block.stmts.clone() {
        macro_as_expression(&mut statement);
        match &mut statement {
            Stmt::Local(_) | Stmt::Item(_) if sections.is_empty() => shared.push(statement),
            // As in OpenMP, the first section needs no directive.
            Stmt::Expr(section, _)
                if take_section(unwrapped_mut(&mut section.clone())) || sections.is_empty() =>
            {
                take_section(unwrapped_mut(section));
                sections.push(parse_quote!({ #section; }));
            }
            _ => {
                return Err(Error::new_spanned(
                    statement,
                    "this is in no section: put it in a block with `#[omp(section)]`",
                ));
            }
        }
    }
    Ok((shared, sections))
}

/// The counter of a loop that stands for `sections`.
pub const SECTION: &str = "section";

/// Rewrites a `sections` whose clauses only a loop can carry as a loop with an iteration for each.
pub fn sections_as_loop(code: &mut Expr) -> Option<Result<()>> {
    let attributes = leading_attributes(code)?;
    let at = attributes.iter().position(|own| is_named(own, "omp"))?;
    let arguments = arguments_of(&attributes[at]);
    let directive = Directive::parse_inner(arguments, attributes[at].path().span()).ok()?;
    let word = directive.word("sections")?;
    directive.first_of(&["reduction", "lastprivate"])?;
    attributes.remove(at);
    let clauses = ["parallel", "num_threads", "if", "nowait", "reduction"];
    let clauses = Vec::from_iter(
        directive
            .written(&[&clauses, private::CLAUSES].concat())
            .cloned(),
    );
    let parts = sections(code, word);
    let rewrite = |(shared, sections): (Vec<Stmt>, Vec<Expr>)| {
        let (count, turns, turn) = (sections.len(), 0..sections.len(), local(SECTION));
        *code = parse_quote_spanned!(generated_at(word.span())=> {
            #(#shared)*
            #[omp(for, schedule(static, 1) #(, #clauses)*)]
            for #turn in 0..#count { #(if #turn == #turns #sections)* }
        });
    };
    Some(parts.map(rewrite))
}

fn take_section(code: &mut Expr) -> bool {
    let is_section = |attribute: &Attribute| {
        is_named(attribute, "omp") && arguments_of(attribute).to_string() == "section"
    };
    leading_attributes(code)
        .is_some_and(|attributes| attributes.extract_if(.., |own| is_section(own)).count() > 0)
}
