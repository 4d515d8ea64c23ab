use std::fmt;

/// What each kernel gives.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a kernel gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The arguments' sizes don't fit together. Nothing was written.
    Shape(String),
    /// The region failed.
    Offload(omp_offload::Error),
}

/// Fails unless `name`'s length is the product of `shape`.
pub(crate) fn check_length<T>(name: &str, elements: &[T], shape: &[usize]) -> Result<()> {
    let product = shape.iter().try_fold(1, |all, side| side.checked_mul(all));
    if product == Some(elements.len()) {
        return Ok(());
    }
    Err(Error::Shape(format!(
        "`{name}` has {} elements, but its shape must be {shape:?}",
        elements.len()
    )))
}

impl From<omp_offload::Error> for Error {
    fn from(error: omp_offload::Error) -> Self {
        Self::Offload(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shape(message) => f.write_str(message),
            Self::Offload(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}
