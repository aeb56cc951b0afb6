//! The errors of packages.

use std::io;

use fatbundle_format::{Error, ErrorKind, Name, Result, limits};

/// Returns the error for a package that contradicts itself.
pub fn damaged(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::Damaged, cause)
}

/// Returns the error for a package that ends too early.
pub fn cut_short() -> Error {
    damaged("the package is cut short here")
}

/// Returns what the failure of a decoder means. Our own errors travel through it inside `error`.
pub fn from_decoder(error: io::Error) -> Error {
    let error = match error.downcast::<Error>() {
        Ok(own) => return own,
        Err(error) => error,
    };
    if error.kind() == io::ErrorKind::UnexpectedEof {
        return cut_short();
    }

    // The text may quote bytes of the file.
    let text = Name::from(error.to_string());
    if text.contains("too much memory") || text.contains("memory limit") {
        return past_limit("the window of its compression is over the limit");
    }
    if text.contains("memory") {
        return Error::refused(format!("cannot unpack it: {text}"));
    }
    damaged(format!("the packed data is corrupt ({text})"))
}

/// Returns the error for a package that goes past a limit.
///
/// That is a refusal and no finding, so that it fails every command.
pub(super) fn past_limit(cause: impl Into<String>) -> Error {
    Error::refused(cause).hint("unpack it, if you trust it, and name the folder")
}

/// Fails if `amount` is over `limit`. `what` names the amount, as in "the number of its files".
pub fn require_within(what: &str, amount: u64, limit: u64) -> Result<()> {
    limits::check(what, amount, limit).map_err(|error| past_limit(error.description()))
}

/// Returns whether the fault lies in the package, so that its other files are still worth reading.
pub fn is_local(fault: &Error) -> bool {
    matches!(fault.kind(), ErrorKind::Damaged | ErrorKind::Unsupported)
}
