//! Tests on `mock_driver.c`, for cards and systems that are not at hand.

use std::process::Command;
use std::{env, fs, thread};

use super::{discover, unified};
use crate::base::error::assert_says;
use crate::base::settings::Settings;
use crate::hal::Unified;

/// Runs `test` in a process whose library path has the mock, and a toolkit's stub beside it.
fn on_the_mock(test: impl FnOnce()) {
    const IS_CHILD: &str = "CUDA_MOCK_TEST";
    if env::var_os(IS_CHILD).is_some() {
        return test();
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mock.c"), include_str!("mock_driver.c")).unwrap();
    let libraries = [
        ("libcuda.so", "-DSTUB"),
        ("libcuda.so.1", "-USTUB"),
        ("libnvrtc.so.13", "-USTUB"),
    ];
    for (name, option) in libraries {
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "mock.c", option, "-o", name]);
        assert!(cc.current_dir(&folder).status().unwrap().success());
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", thread::current().name().unwrap()]);
    child
        .env(IS_CHILD, "")
        .env("LD_LIBRARY_PATH", folder.path());
    let printed = String::from_utf8(child.output().unwrap().stdout).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

#[test]
fn a_toolkits_stub_does_not_hide_the_driver() {
    on_the_mock(|| assert_eq!(discover::devices(&Settings::default()).unwrap().len(), 2));
}

#[test]
fn a_card_before_turing_is_told_to_get_cuda_12() {
    on_the_mock(|| {
        let outcome = discover::adapter(1, "CUDA 13.0", 13).map(drop);
        assert_says(outcome, &["Mock", "capability 6.9", "CUDA 12 toolkit"]);
    });
}

#[test]
fn a_threads_share_of_memory_depends_on_the_card() {
    on_the_mock(|| {
        let shares = [0, 2].map(|card| {
            let adapter = discover::adapter(card, "CUDA 13.0", 13).unwrap();
            adapter.description().target.memory_per_thread
        });
        assert_eq!(shares, [Some(112 << 10), Some(268 << 10)]);
    });
}

#[test]
fn shared_memory_is_pinned_where_managed_memory_is_not_concurrent() {
    on_the_mock(|| {
        let cases = [
            (0, Unified::Shared, b'p'),
            (2, Unified::Shared, b'm'),
            (2, Unified::Host, b'p'),
        ];
        for (card, kind, expected) in cases {
            let (memory, address) = unified::allocate(card, 1, kind).unwrap();
            // SAFETY: the block has a byte, and is freed as it was allocated.
            unsafe {
                assert_eq!(address.read(), expected);
                unified::free(card, memory, address, kind).unwrap();
            }
        }
    });
}
