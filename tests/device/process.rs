//! Runs a test's body in a process of its own, to set its environment and read all that it prints.

use std::process::Command;

const IN_CHILD: &str = "OMP_OFFLOAD_TEST_CHILD";
const START: &str = "-- the child starts here --\n";

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

/// In the test, gives what `body` printed. In the child, which is the same test, runs it and exits.
pub fn printed_by(environment: &[(&str, &str)], body: impl FnOnce()) -> Printed {
    in_child(body);
    finish(child(environment), 0)
}

/// In a child, runs `body` and exits. In the test itself, does nothing.
pub fn in_child(body: impl FnOnce()) {
    if std::env::var_os(IN_CHILD).is_some() {
        print!("{START}");
        body();
        std::process::exit(0);
    }
}

/// Runs this thread's test again, as a child.
pub fn child(environment: &[(&str, &str)]) -> Command {
    let thread = std::thread::current();
    let test = thread.name().expect("a test's thread has its name");
    let mut child = Command::new(std::env::current_exe().unwrap());
    child
        .args([test, "--exact", "--nocapture"])
        .env(IN_CHILD, "1")
        .envs(environment.iter().copied());
    child
}

#[track_caller]
pub fn finish(mut child: Command, status: i32) -> Printed {
    let output = child.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let ending = output.status;
    assert_eq!(ending.code(), Some(status), "{ending}\n{stdout}\n{stderr}");
    Printed {
        stdout: stdout.split_once(START).unwrap().1.to_owned(),
        stderr,
    }
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
