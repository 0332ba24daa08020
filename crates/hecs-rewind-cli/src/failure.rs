//! The tool's one error type. It uses no other module.

use std::fmt::{self, Display};

/// Why a command failed. `main` prints it, and exits with status 1.
pub struct Failure {
    /// The file or stream that it is about.
    pub location: String,
    pub cause: String,
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub fn new(location: impl Display, cause: impl Display) -> Self {
        Self {
            location: location.to_string(),
            cause: cause.to_string(),
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.location, self.cause)
    }
}
