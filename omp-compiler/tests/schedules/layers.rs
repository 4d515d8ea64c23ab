//! Each crate's folders are layers, and a layer imports only from those before it.
//!
//! A layer's `mod.rs` says what it does, and then names those that it uses after "May import:".

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

const CRATES: &[(&str, &str)] = &[
    (
        "omp-compiler",
        "ir target interpret source analysis lower collective transform plan legalize emit",
    ),
    (
        "omp-rt",
        "base data hal device mapping witness host launch api",
    ),
    ("omp-macros", "parse resolve check expand"),
];

/// Their tokens are code for another crate.
const QUOTING_MACROS: [&str; 4] = [
    "quote",
    "quote_spanned",
    "parse_quote",
    "parse_quote_spanned",
];

/// A path, and the name that it is known by afterwards.
type Import = (Vec<String>, String);

fn tokens(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    token.is_some_and(|token| !matches!(token, TokenTree::Group(_)) && token.to_string() == text)
}

/// Spreads out the path or the `use` tree that `rest` starts with, and gives what follows it.
fn read_tree<'a>(
    mut rest: &'a [TokenTree],
    mut path: Vec<String>,
    found: &mut Vec<Import>,
) -> &'a [TokenTree] {
    loop {
        match rest.first() {
            Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace => {
                let inside = tokens(group.stream());
                let branches = inside.split(|token| is(Some(token), ","));
                for branch in branches.filter(|branch| !branch.is_empty()) {
                    read_tree(branch, path.clone(), found);
                }
                return &rest[1..];
            }
            Some(first) if matches!(first, TokenTree::Ident(_)) || is(Some(first), "*") => {
                match first.to_string().as_str() {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "self" => {}
                    name => path.push(name.into()),
                }
                rest = &rest[1..];
            }
            _ => break,
        }
        if !(is(rest.first(), ":") && is(rest.get(1), ":")) {
            break;
        }
        rest = &rest[2..];
    }
    let alias = rest.get(1).filter(|_| is(rest.first(), "as"));
    let name = alias.map(ToString::to_string).or(path.last().cloned());
    found.push((path, name.unwrap_or_default()));
    rest
}

/// Every path that can leave `module`, made absolute. It reads tokens, so it sees into macros.
fn paths(code: &[TokenTree], module: &[String], found: &mut Vec<Import>) {
    let mut at = 0;
    while let Some(token) = code.get(at) {
        let before = |count| at.checked_sub(count).map(|at| &code[at]);
        let is_start = is(Some(token), "crate") || is(Some(token), "super");
        let is_path = is(code.get(at + 1), ":") || is(code.get(at + 1), "as");
        let is_quoted = QUOTING_MACROS.iter().any(|name| is(before(2), name)) && is(before(1), "!");
        match token {
            _ if is_start && is_path && !is(before(1), "$") => {
                at = code.len() - read_tree(&code[at..], module.to_vec(), found).len();
                continue;
            }
            TokenTree::Group(group) if !is_quoted => {
                let mut inner = module.to_vec();
                let name = before(1).filter(|_| is(before(2), "mod"));
                inner.extend(name.map(ToString::to_string));
                paths(&tokens(group.stream()), &inner, found);
            }
            _ => {}
        }
        at += 1;
    }
}

/// The layer that each name which `lib.rs` imports comes from.
fn root_names(lib: &str) -> HashMap<String, String> {
    let (code, mut found) = (tokens(lib.parse().unwrap()), Vec::new());
    for at in (0..code.len()).filter(|at| is(code.get(*at), "use")) {
        read_tree(&code[at + 1..], Vec::new(), &mut found);
    }
    let layers = found
        .into_iter()
        .map(|(path, name)| (name, path[0].clone()));
    layers.collect()
}

/// The paths in a module's text that lead out of the `allowed` layers.
fn forbidden(
    text: &str,
    module: &[String],
    allowed: &[&str],
    root: &HashMap<String, String>,
) -> Vec<String> {
    let mut found = Vec::new();
    paths(&tokens(text.parse().unwrap()), module, &mut found);
    let is_allowed = |first: &String| {
        let layer = root.get(first).unwrap_or(first);
        *layer == module[0] || allowed.contains(&layer.as_str())
    };
    found.retain(|(path, _)| !path.first().is_some_and(is_allowed));
    Vec::from_iter(found.iter().map(|(path, _)| path.join("::")))
}

/// The layers that a `mod.rs` allows itself, if it also says what it does.
fn declared(text: &str) -> Option<Vec<String>> {
    let comment = text.lines().map_while(|line| line.strip_prefix("//!"));
    let comment = String::from_iter(comment);
    let (purpose, imports) = comment.split_once("May import:")?;
    let names = imports.split('.').next()?.split('`').skip(1).step_by(2);
    (!purpose.trim().is_empty()).then(|| names.map(String::from).collect())
}

/// Calls `visit` with each Rust file under `folder`, and its module's path.
fn each_file(folder: &Path, module: &[String], visit: &mut impl FnMut(&Path, &[String])) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let mut module = module.to_vec();
        module.extend((name != "mod").then(|| name.to_owned()));
        if path.is_dir() {
            each_file(&path, &module, visit);
        } else if path.extension().is_some_and(|own| own == "rs") {
            visit(&path, &module);
        }
    }
}

#[test]
fn no_import_goes_against_the_layers() {
    let read = |path: &Path| {
        fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    };
    let mut faults = Vec::new();
    for (name, layers) in CRATES {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let src = workspace.join(name).join("src");
        let layers = Vec::from_iter(layers.split(' '));
        let root = root_names(&read(&src.join("lib.rs")));
        let mut allowed = HashMap::new();
        for (at, layer) in layers.iter().enumerate() {
            let file = format!("{name}/src/{layer}/mod.rs");
            let Some(named) = declared(&read(&workspace.join(&file))) else {
                panic!("{file} must say what it does, and then \"May import:\" and which layers");
            };
            let earlier = named.iter().map(|own| {
                let found = layers[..at].iter().find(|earlier| *earlier == own);
                *found.unwrap_or_else(|| panic!("{file} names `{own}`, which is no earlier layer"))
            });
            allowed.insert(*layer, Vec::from_iter(earlier));
        }
        each_file(&src, &[], &mut |path, module| {
            let file = path.strip_prefix(workspace).unwrap().display();
            match allowed.get(module[0].as_str()) {
                Some(allowed) => faults.extend(
                    (forbidden(&read(path), module, allowed, &root).iter())
                        .map(|path| format!("{file} imports `crate::{path}`")),
                ),
                None if module == ["lib"] => {}
                None => faults.push(format!("{file} is in no layer")),
            }
        });
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_spelling_of_an_import_is_seen() {
    let root = root_names("pub use high::{Thing, inner::Other as Renamed}; pub use low::Fine;");
    let module = ["middle", "file"].map(String::from);
    let found = |text| forbidden(text, &module, &["low"], &root);
    for (text, path) in [
        ("use crate::high::Thing;", "high::Thing"),
        ("use super::super::high;", "high"),
        ("use self::super::super::high;", "high"),
        ("use crate::{low::{A, B}, high::{self}};", "high"),
        ("use super::{Sibling, super::high::A};", "high::A"),
        ("use {std::fmt, crate::high};", "high"),
        ("use crate::{Fine, Thing};", "Thing"),
        ("use crate::*;", "*"),
        ("use crate as root;", ""),
        ("fn f() { matches!(x, crate::Renamed::A); }", "Renamed::A"),
        ("fn f() { crate::in_lib::<u8>() }", "in_lib"),
        ("mod tests { use super::super::super::high; }", "high"),
    ] {
        assert_eq!(found(text), [path], "{text}");
    }
    for text in [
        "use crate::{Fine, low::A, middle::B}; pub(crate) fn f() {}",
        "mod tests { use super::super::high; }",
        "fn f() { quote! { crate::high }; \"crate::high\"; } // crate::high",
    ] {
        assert!(found(text).is_empty(), "{text}");
    }
}

#[test]
fn a_layer_must_say_what_it_does_and_what_it_imports() {
    let named = declared("//! Plans `x`.\n//!\n//! May import: `ir`,\n//! `target`.\nmod a;");
    assert_eq!(named.unwrap(), ["ir", "target"]);
    assert_eq!(declared("//! Plans.\nmod a;"), None);
    assert_eq!(declared("//! May import: `ir`."), None);
}

#[test]
fn no_pass_asks_who_made_the_device() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    each_file(&src, &[], &mut |path, module| {
        let may_ask = ["target", "lib"].contains(&module[0].as_str()) || path.ends_with("tests.rs");
        let code = fs::read_to_string(path).unwrap();
        assert!(
            may_ask || !(code.contains("Vendor") || code.contains(".vendor")),
            "{} should read a capability, a tuning or a quirk",
            path.display()
        );
    });
}
