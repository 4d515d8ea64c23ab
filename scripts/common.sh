# shellcheck shell=bash
# Shared by the scripts beside it. Sourcing it moves to the repository's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# The test binaries whose results depend on the device. With --workspace, every pass has the same
# features and so shares one build.
device_tests=(--workspace --test device --test drivers)

target_dir=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export OMPX_CACHE_DIR=${OMPX_CACHE_DIR:-$target_dir/kernel-cache}
# Where the device tests leave their modules, for scripts/test-full to validate.
modules_dir=$target_dir/test-modules

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

announce() {
  echo "==> [${SECONDS}s] $*" >&2
}

# test_on RUNTIME VARIANT [TEST_ARGUMENT...], where VARIANT is a value of OMPX_TEST_TARGET.
test_on() {
  announce "device tests on $1${2:+ with OMPX_TEST_TARGET=$2}"
  OMPX_DUMP_DIR=$modules_dir OMPX_TEST_TARGET=$2 scripts/with-device "$1" \
    cargo test --quiet "${device_tests[@]}" -- "${@:3}"
}

# run_ignored BINARY TEST runs a test that needs what a script has prepared. Cargo would take a name
# that matches none for a pass.
run_ignored() {
  local output
  output=$(cargo test --quiet --workspace --test "$1" -- --ignored --exact "$2") || fail "$output"
  [[ $output == *" 1 passed"* ]] || fail "$1 has no test $2"
}
