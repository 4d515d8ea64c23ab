//! What rustc says of wrong programs. `TRYBUILD=overwrite` rewrites the expected messages.

mod manual;

#[test]
fn each_mistake_gets_one_error_that_names_the_cure() {
    trybuild::TestCases::new().compile_fail("tests/ui/fail/*.rs");
}
