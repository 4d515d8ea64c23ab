//! Small questions about the user's syntax.

use omp_syntax::Position;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Attribute, Expr, Ident, Member, Meta, Stmt, parse_quote};

/// Without parentheses, or the invisible ones round a `macro_rules!` argument.
pub fn unwrapped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => unwrapped(&inner.expr),
        Expr::Group(inner) => unwrapped(&inner.expr),
        _ => expr,
    }
}

pub fn unwrapped_mut(expr: &mut Expr) -> &mut Expr {
    match expr {
        Expr::Paren(inner) => unwrapped_mut(&mut inner.expr),
        Expr::Group(inner) => unwrapped_mut(&mut inner.expr),
        _ => expr,
    }
}

pub fn as_ident(expr: &Expr) -> Option<&Ident> {
    match unwrapped(expr) {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}

pub fn has_let(condition: &Expr) -> bool {
    match condition {
        Expr::Binary(binary) if matches!(binary.op, syn::BinOp::And(_)) => {
            has_let(&binary.left) || has_let(&binary.right)
        }
        other => matches!(other, Expr::Let(_)),
    }
}

pub fn ident_expr(ident: Ident) -> Expr {
    Expr::Path(syn::ExprPath {
        attrs: Vec::new(),
        qself: None,
        path: ident.into(),
    })
}

pub fn name_of(ident: &Ident) -> String {
    ident.unraw().to_string()
}

pub fn member_name(member: &Member) -> String {
    match member {
        Member::Named(ident) => name_of(ident),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

/// Types, variants and constants start in upper case.
pub fn is_capitalised(ident: &Ident) -> bool {
    name_of(ident)
        .trim_start_matches('_')
        .starts_with(char::is_uppercase)
}

/// The operator that a path such as `Add::add` would stand for, if its trait were `std`'s.
pub fn operator_named(path: &syn::Path) -> Option<syn::BinOp> {
    let mut segments = path.segments.iter().map(|segment| &segment.ident);
    let (name, parent) = (segments.next_back()?, segments.next_back()?);
    let span = name.span();
    Some(
        match (parent.to_string().as_str(), name.to_string().as_str()) {
            ("Add", "add") => syn::parse_quote_spanned!(span=> +),
            ("Sub", "sub") => syn::parse_quote_spanned!(span=> -),
            ("Mul", "mul") => syn::parse_quote_spanned!(span=> *),
            ("Div", "div") => syn::parse_quote_spanned!(span=> /),
            ("Rem", "rem") => syn::parse_quote_spanned!(span=> %),
            ("Shl", "shl") => syn::parse_quote_spanned!(span=> <<),
            ("Shr", "shr") => syn::parse_quote_spanned!(span=> >>),
            ("BitAnd", "bitand") => syn::parse_quote_spanned!(span=> &),
            ("BitOr", "bitor") => syn::parse_quote_spanned!(span=> |),
            ("BitXor", "bitxor") => syn::parse_quote_spanned!(span=> ^),
            _ => return None,
        },
    )
}

/// Tells apart the variables and labels of one name that different `macro_rules!` expansions made.
/// Stable Rust shows hygiene only in a span's debug text, as `#context bytes(..)`.
pub fn hygiene(ident: &Ident) -> String {
    let text = format!("{:?}", ident.span());
    text.split(' ').next().unwrap_or_default().to_owned()
}

pub fn position(span: Span) -> Position {
    let start = span.start();
    Position {
        line: start.line as u32,
        column: start.column as u32 + 1,
    }
}

/// The span of the first token. Unlike `Spanned::span`, it doesn't print the whole expression.
pub fn start_of(expr: &Expr) -> Span {
    match expr {
        Expr::Assign(syn::ExprAssign { left: inner, .. })
        | Expr::Binary(syn::ExprBinary { left: inner, .. })
        | Expr::Call(syn::ExprCall { func: inner, .. })
        | Expr::Cast(syn::ExprCast { expr: inner, .. })
        | Expr::Field(syn::ExprField { base: inner, .. })
        | Expr::Group(syn::ExprGroup { expr: inner, .. })
        | Expr::Index(syn::ExprIndex { expr: inner, .. })
        | Expr::MethodCall(syn::ExprMethodCall {
            receiver: inner, ..
        })
        | Expr::Try(syn::ExprTry { expr: inner, .. }) => start_of(inner),
        Expr::Block(block) => block.block.brace_token.span.open(),
        Expr::Lit(literal) if literal.attrs.is_empty() => literal.lit.span(),
        Expr::Path(path)
            if path.qself.is_none()
                && let Some(name) = path.path.get_ident() =>
        {
            name.span()
        }
        Expr::Paren(inner) => inner.paren_token.span.open(),
        Expr::ForLoop(inner) => inner.for_token.span,
        Expr::If(inner) => inner.if_token.span,
        Expr::Loop(inner) => inner.loop_token.span,
        Expr::Match(inner) => inner.match_token.span,
        Expr::While(inner) => inner.while_token.span,
        _ => expr
            .to_token_stream()
            .into_iter()
            .next()
            .as_ref()
            .map_or_else(Span::call_site, TokenTree::span),
    }
}

/// The span of the last token.
pub fn end_of(expr: &Expr) -> Span {
    match expr {
        Expr::Binary(syn::ExprBinary { right: inner, .. })
        | Expr::Group(syn::ExprGroup { expr: inner, .. })
        | Expr::Reference(syn::ExprReference { expr: inner, .. })
        | Expr::Unary(syn::ExprUnary { expr: inner, .. }) => end_of(inner),
        Expr::Call(syn::ExprCall { paren_token, .. })
        | Expr::MethodCall(syn::ExprMethodCall { paren_token, .. })
        | Expr::Paren(syn::ExprParen { paren_token, .. }) => paren_token.span.close(),
        Expr::Index(index) => index.bracket_token.span.close(),
        Expr::Field(field) if let Member::Named(name) = &field.member => name.span(),
        Expr::Lit(literal) => literal.lit.span(),
        Expr::Path(path) if let Some(name) = path.path.get_ident() => name.span(),
        _ => expr
            .to_token_stream()
            .into_iter()
            .last()
            .as_ref()
            .map_or_else(Span::call_site, TokenTree::span),
    }
}

/// The attributes of the kinds of expression that a directive can be on. syn gives one that is
/// before `x += 1` to `x`.
pub fn attributes_mut(expr: &mut Expr) -> Option<&mut Vec<Attribute>> {
    macro_rules! of_kinds {
        ($($kind:ident)*) => {
            match expr { $(Expr::$kind(inner) => Some(&mut inner.attrs),)* _ => None }
        };
    }
    of_kinds!(Array Assign Binary Block Call Closure Field ForLoop If Index Loop Macro Match MethodCall Paren Path Struct Try Tuple Unary Unsafe While)
}

/// A first test that is far quicker than a walk, since rustc's printer is optimised and, in a debug
/// build, a macro is not.
pub fn may_mention(tokens: &proc_macro2::TokenStream, word: &str) -> bool {
    tokens.to_string().contains(word)
}

/// Whether the attribute is `#[name]`, by any path.
pub fn is_named(attribute: &Attribute, name: &str) -> bool {
    attribute
        .path()
        .segments
        .last()
        .is_some_and(|last| last.ident == name)
}

pub fn take_attribute(attributes: &mut Vec<Attribute>, name: &str) -> Option<Attribute> {
    let position = attributes
        .iter()
        .position(|attribute| is_named(attribute, name))?;
    Some(attributes.remove(position))
}

pub fn arguments_of(attribute: &Attribute) -> proc_macro2::TokenStream {
    match &attribute.meta {
        Meta::List(list) => list.tokens.clone(),
        _ => proc_macro2::TokenStream::new(),
    }
}

/// The loop, if the statement is one.
pub fn as_for_loop(statement: &Stmt) -> Option<&syn::ExprForLoop> {
    match statement {
        Stmt::Expr(expr, _) if let Expr::ForLoop(inner) = unwrapped(expr) => Some(inner),
        _ => None,
    }
}

/// The attributes that are written before a statement. syn gives those of `x += 1` to `x`.
pub fn leading_attributes(expr: &mut Expr) -> Option<&mut Vec<Attribute>> {
    match expr {
        Expr::Assign(syn::ExprAssign { left, attrs, .. })
        | Expr::Binary(syn::ExprBinary { left, attrs, .. }) => match attrs.is_empty() {
            true => leading_attributes(left),
            false => Some(attrs),
        },
        _ => attributes_mut(expr),
    }
}

/// A macro that is a statement becomes an expression, on which a directive is found as on any other.
pub fn macro_as_expression(statement: &mut Stmt) {
    if let Stmt::Macro(syn::StmtMacro {
        attrs,
        mac,
        semi_token,
    }) = statement
    {
        *statement = Stmt::Expr(parse_quote!(#(#attrs)* #mac), *semi_token);
    }
}

/// Whether any identifier in `tokens` passes `test`.
pub fn has_word(tokens: TokenStream, test: &dyn Fn(&str) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => test(&ident.to_string()),
        TokenTree::Group(group) => has_word(group.stream(), test),
        _ => false,
    })
}

/// Whether it is `TABLE.get_or_init(..)`, which the host works out.
pub fn initialises_static(expr: &Expr) -> bool {
    matches!(expr, Expr::MethodCall(call) if call.method == "get_or_init"
        && matches!(unwrapped(&call.receiver), Expr::Path(own)
            if own.path.segments.last().is_some_and(|last| is_capitalised(&last.ident))))
}

pub fn has_ref_mut(pattern: &syn::Pat) -> bool {
    struct Finder(bool);
    impl crate::parse::visitors::visit::Visit for Finder {
        fn visit_pat_ident(&mut self, name: &syn::PatIdent) {
            self.0 |= name.by_ref.is_some() && name.mutability.is_some();
            crate::parse::visitors::visit::visit_pat_ident(self, name);
        }
    }
    let mut finder = Finder(false);
    crate::parse::visitors::visit::Visit::visit_pat(&mut finder, pattern);
    finder.0
}
