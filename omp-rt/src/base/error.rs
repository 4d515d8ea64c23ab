//! The one error type.

#![warn(missing_docs)]

use std::fmt;

/// What the runtime's fallible calls give.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a region, a data directive or a device failed. Its message names the cause and the cure.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    message: Box<str>,
    out_of_memory: bool,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into().into(),
            out_of_memory: false,
        }
    }

    /// Says what was being done, as `"{doing}: {self}"`.
    pub(crate) fn context(self, doing: impl fmt::Display) -> Self {
        Self {
            message: format!("{doing}: {self}").into(),
            ..self
        }
    }

    /// Adds a line of advice.
    pub(crate) fn with_note(self, note: impl fmt::Display) -> Self {
        Self {
            message: format!("{self}\n  {note}").into(),
            ..self
        }
    }

    /// Marks a failure that freeing device memory may cure.
    pub(crate) fn out_of_memory_if(self, out_of_memory: bool) -> Self {
        Self {
            out_of_memory,
            ..self
        }
    }

    pub(crate) fn is_out_of_memory(&self) -> bool {
        self.out_of_memory
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The plain message, so that `unwrap` and `?` in `main` keep a build log readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Where the user called us from.
#[track_caller]
pub(crate) fn caller() -> omp_compiler::Location {
    let caller = std::panic::Location::caller();
    omp_compiler::Location {
        file: caller.file(),
        line: caller.line(),
        column: caller.column(),
    }
}

#[cfg(test)]
#[track_caller]
pub(crate) fn assert_says<T: fmt::Debug>(outcome: Result<T>, parts: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}
