use syn::parse_quote;

use super::*;

#[test]
fn a_directive_refuses_what_it_does_not_take() {
    let block = |arguments| expand_target_data(arguments, parse_quote!({}), &Default::default());
    for (outcome, expected) in [
        (block(quote!()), "needs a `map` clause"),
        (block(quote!(map(to = a), teams)), "takes `map(..)`"),
        (block(quote!(map(delete = a))), "no kind `delete`"),
        (block(quote!(map(to = a), if(x), if(y))), "given twice"),
        (
            expand_enter_data(quote!(map(from = u))),
            "one of `to`, `alloc`",
        ),
        (
            expand_exit_data(quote!(map(to = u))),
            "`from`, `release`, `delete`",
        ),
        (expand_update(quote!()), "takes `to = a`"),
        (expand_update(quote!(map(to = a))), "takes `to = a`"),
        (expand_update(quote!(tofrom = a)), "no kind `tofrom`"),
        (
            expand_update(quote!(to = a, from = a)),
            "both `to` and `from`",
        ),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn only_an_await_that_suspends_the_block_is_refused() {
    let expand = |block| expand_target_data(quote!(map(to = a)), block, &Default::default());
    let error = expand(parse_quote!({ println!("{}", f().await) })).unwrap_err();
    assert!(error.to_string().contains("await outside the block"));
    let expansion = expand(parse_quote!({ block_on(async { f().await }) })).unwrap();
    assert!(syn::parse2::<syn::Expr>(expansion).is_ok());
}
