//! Has a C compiler compare `level-zero-sys` with `ze_api.h`.

use std::fmt::Write;
use std::process::Command;

use level_zero_sys::*;

fn c_type(rust: &str) -> String {
    let rust = rust.trim();
    match rust.strip_prefix('*').map(str::trim) {
        Some(pointer) => match pointer.strip_prefix("const") {
            Some(pointee) => format!("{} const *", c_type(pointee)),
            None => format!("{} *", c_type(&pointer["mut".len()..])),
        },
        None => rust.to_owned(),
    }
}

fn claims() -> Vec<String> {
    let constants = CONSTANTS.iter().chain(RESULTS);
    let mut claims = Vec::from_iter(constants.map(|(name, value)| format!("{name} == {value}u")));
    let relaxed = ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME.to_str().unwrap();
    claims.push(format!(
        "!__builtin_strcmp(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, {relaxed:?})"
    ));
    for Structure {
        name,
        bytes,
        fields,
    } in STRUCTURES
    {
        claims.push(format!("sizeof({name}) == {bytes}"));
        for (field, offset, bytes) in *fields {
            let field = field.trim_start_matches("r#");
            claims.push(format!("offsetof({name}, {field}) == {offset}"));
            claims.push(format!("sizeof((({name} *)0)->{field}) == {bytes}"));
        }
    }
    for (name, parameters) in FUNCTIONS {
        let parameters = Vec::from_iter(parameters.iter().map(|rust| c_type(rust))).join(", ");
        claims.push(format!(
            "__builtin_types_compatible_p(__typeof__({name}), ze_result_t({parameters}))"
        ));
    }
    claims
}

#[test]
fn the_bindings_match_the_header() {
    let mut source = "#include <level_zero/ze_api.h>
        typedef uint8_t u8; typedef uint32_t u32; typedef uint64_t u64; typedef size_t usize;
        typedef char c_char; typedef void c_void;\n"
        .to_owned();
    let (true_claims, planted) = (claims(), "sizeof(ze_group_count_t) == 13".to_owned());
    for claim in true_claims.iter().chain([&planted]) {
        writeln!(source, "_Static_assert({claim}, {claim:?});").unwrap();
    }
    let file = tempfile::NamedTempFile::with_suffix(".c").unwrap();
    std::fs::write(&file, source).unwrap();
    let mut compiler = Command::new("cc");
    let output = compiler.arg("-fsyntax-only").arg(file.path()).output();
    let log = String::from_utf8(output.unwrap().stderr).unwrap();
    let errors = Vec::from_iter(log.lines().filter(|line| line.contains("error: ")));
    assert!(
        matches!(errors[..], [only] if only.contains(&planted)),
        "only the planted claim should fail (the header is in libze-dev):\n{log}"
    );
}
