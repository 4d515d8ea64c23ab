//! Runs a test's body in a process of its own, to set its environment and read all that it prints.

use std::process::Command;

const IN_CHILD: &str = "OMP_OFFLOAD_TEST_CHILD";

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

/// In the test, gives what `body` printed. In the child, which is the same test, runs it and exits.
pub fn printed_by(environment: &[(&str, &str)], body: impl FnOnce()) -> Printed {
    const START: &str = "-- the child starts here --\n";
    if std::env::var_os(IN_CHILD).is_some() {
        print!("{START}");
        body();
        std::process::exit(0);
    }
    let test = std::thread::current()
        .name()
        .expect("a test's thread has its name")
        .to_owned();
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child
        .args([&test, "--exact", "--nocapture"])
        .env(IN_CHILD, "1")
        .envs(environment.iter().copied())
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{stdout}\n{stderr}");
    Printed {
        stdout: stdout.split_once(START).unwrap().1.to_owned(),
        stderr,
    }
}
