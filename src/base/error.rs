//! The error that every stage reports.

use std::fmt;

const INTERNAL: &str = "internal error, please report it: ";

/// Why an input was refused, and where in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// From the innermost place to the outermost.
    places: Vec<String>,
    message: String,
}

/// A value, or the reason that there is none.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self { places: Vec::new(), message: message.to_string() }
    }

    /// A broken invariant that a validator found: a fault of ours, not of the input.
    pub(crate) fn internal(message: impl fmt::Display) -> Self {
        Self::new(format!("{INTERNAL}{message}"))
    }

    pub(crate) fn is_internal(&self) -> bool {
        self.message.starts_with(INTERNAL)
    }

    /// Names a place around those that the error already has: a file, a function, an instruction.
    #[must_use]
    pub(crate) fn within(mut self, place: impl fmt::Display) -> Self {
        self.places.push(place.to_string());
        self
    }

    pub(crate) fn has_place(&self) -> bool {
        !self.places.is_empty()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for place in self.places.iter().rev() {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Names a place around a result's error, if it has one.
pub(crate) trait Within<T> {
    fn within(self, place: impl fmt::Display) -> Result<T>;
}

impl<T> Within<T> for Result<T> {
    fn within(self, place: impl fmt::Display) -> Self {
        self.map_err(|error| error.within(place))
    }
}

impl<T> Within<T> for std::io::Result<T> {
    fn within(self, place: impl fmt::Display) -> Result<T> {
        self.map_err(Error::new).within(place)
    }
}

/// Returns an [`Error`] with a formatted message.
macro_rules! refuse {
    ($($format:tt)*) => { return Err($crate::Error::new(format!($($format)*))) };
}
pub(crate) use refuse;
