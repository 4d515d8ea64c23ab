//! Whether the crate that is being compiled has overflow checks.
//!
//! `cfg(overflow_checks)` is unstable. A macro runs inside rustc, so it reads rustc's arguments.

use std::sync::LazyLock;

use proc_macro2::TokenStream;
use quote::quote;

/// A `bool` expression.
pub fn checks_overflow() -> TokenStream {
    static SETTING: LazyLock<Option<bool>> = LazyLock::new(|| setting(rustc_arguments()));
    match *SETTING {
        Some(is_on) => quote!(#is_on),
        None => quote!(::core::cfg!(debug_assertions)),
    }
}

/// Cargo and rustdoc pass long command lines as `@file`, with one argument to a line.
fn rustc_arguments() -> impl Iterator<Item = String> {
    std::env::args_os().flat_map(|argument| {
        let argument = argument.to_string_lossy();
        match argument.strip_prefix('@').map(std::fs::read_to_string) {
            Some(Ok(lines)) => lines.lines().map(String::from).collect(),
            _ => vec![argument.into_owned()],
        }
    })
}

/// What the last `-C overflow-checks` says.
fn setting(mut arguments: impl Iterator<Item = String>) -> Option<bool> {
    let mut setting = None;
    while let Some(argument) = arguments.next() {
        let option = match argument.as_str() {
            "-C" | "--codegen" => arguments.next(),
            joined => (joined.strip_prefix("-C"))
                .or(joined.strip_prefix("--codegen="))
                .map(String::from),
        };
        let Some(option) = option else { continue };
        let (name, value) = option.split_once('=').unwrap_or((&option, "on"));
        if name.replace('_', "-") == "overflow-checks" {
            setting = Some(matches!(value, "y" | "yes" | "on" | "true"));
        }
    }
    setting
}

#[test]
fn every_spelling_is_read_and_the_last_counts() {
    let read = |line: &str| setting(line.split(' ').map(String::from));
    assert_eq!(read("rustc -C opt-level=3 --cfg overflow-checks"), None);
    assert_eq!(read("rustc -C overflow-checks"), Some(true));
    assert_eq!(read("rustc -Coverflow_checks=yes -O"), Some(true));
    assert_eq!(read("rustc --codegen overflow-checks=n"), Some(false));
    assert_eq!(
        read("rustc -C overflow-checks=on --codegen=overflow-checks=off"),
        Some(false)
    );
}
