//! Reads from the name of a function's type which function rustc has resolved a path to.
//!
//! Rust doesn't promise how such a name is spelt. One that is not understood sends the region to
//! the host.

/// The crates whose functions the device library stands for.
const KNOWN_CRATES: &[&str] = &[
    "alloc",
    "core",
    "glam",
    "half",
    "libm",
    "nalgebra",
    "ndarray",
    "num_complex",
    "num_traits",
    "omp_rt",
    "rand",
    "rand_core",
    "rand_pcg",
    "std",
];

const SIBLING: &str = "::declare_target";

/// The name without generic arguments. `<X as Trait>::f` becomes `Trait::f`.
pub fn plain(name: &str) -> String {
    let (mut kept, mut depth, mut shown) = (String::new(), 0, 0);
    for (at, letter) in name.char_indices() {
        match letter {
            '<' => depth += 1,
            '>' if !name[..at].ends_with('-') => {
                depth -= 1;
                shown = shown.min(depth);
            }
            _ if depth == 1 && kept.is_empty() && name[..at].ends_with(" as ") => {
                shown = 1;
                kept.push(letter);
            }
            _ if depth == shown => kept.push(letter),
            _ => {}
        }
    }
    kept
}

pub fn is_of_known_crate(function: &str) -> bool {
    let path = plain(function);
    KNOWN_CRATES.contains(&path.split("::").next().unwrap_or_default())
}

/// The name of a free function, from that of a closure in its sibling.
pub fn of_twin(describer: &'static str) -> Option<&'static str> {
    let (path, rest) = describer.split_once(SIBLING)?;
    (!rest.starts_with('_')).then(|| path.rsplit("::").next())?
}

/// Whether the closure `describer` is in the sibling of the user's `function`.
pub fn is_sibling(function: &str, describer: &str) -> bool {
    // If two traits had the method, the path would be ambiguous.
    if function.starts_with('<') {
        return true;
    }
    let (function, describer) = (plain(function), plain(describer));
    describer
        .rsplit_once(SIBLING)
        .is_some_and(|(owner, rest)| match rest.strip_prefix('_') {
            Some(_) => function
                .rsplit_once("::")
                .is_some_and(|(own, _)| own == owner),
            None => function == owner,
        })
}

/// The name of a tuple variant, from that of its constructor.
pub fn of_constructor(constructor: &'static str) -> Option<&'static str> {
    let path = constructor.trim_end_matches("::{{constructor}}");
    path.rsplit("::")
        .next()
        .map(|name| name.trim_start_matches("r#"))
}

#[test]
fn this_compiler_spells_names_as_expected() {
    use std::any::type_name_of_val as name;
    let conversion = <Option<fn() -> u8> as From<fn() -> u8>>::from;
    assert_eq!(plain(name(&conversion)), "core::convert::From::from");
    assert_eq!(plain(name(&std::cmp::max::<u8>)), "core::cmp::max");
    assert!(is_of_known_crate(name(&f32::sqrt)));
    assert!(!is_of_known_crate(name(&fastrand::bool)));
    assert_eq!(of_constructor(name(&Err::<u8, u8>)), Some("Err"));
}
