//! The one way in which files are written: to temporary files first, renamed once all are whole.

mod attributes;
mod content;
mod copier;
mod extended;
mod hard_links;
mod inputs;
pub mod lock;
mod open;
mod pair;
mod rights;
mod staging;
pub mod temporary;

pub use self::attributes::Attributes;
pub use self::content::Content;
pub use self::hard_links::kept_by_links;
pub use self::inputs::Inputs;
pub use self::open::OpenOutput;
pub use self::pair::{finish_pair, write_pair};
pub use self::rights::{Owner, Rights, require_own_or_not_sticky};
pub use self::staging::Outputs;

use std::path::Path;

use fatbundle_format::Result;
use fatbundle_unbundler::Context;

/// Writes one file that is made from `inputs`, whole or not at all.
pub fn write(
    context: &Context,
    inputs: &Inputs,
    path: &Path,
    content: impl Into<Content>,
) -> Result<()> {
    let mut outputs = Outputs::from_inputs(context, inputs);
    outputs.stage(path, content)?;
    outputs.commit()
}

/// Returns whether `path` leads to a file that is not empty, and lacks `mark` near its start.
///
/// A command that writes pages calls this, so that it replaces only pages of its own.
pub fn holds_something_else(context: &Context, path: &Path, mark: &str) -> Result<bool> {
    const SEARCHED_BYTES: u64 = 1024;
    if !path.is_file() {
        return Ok(false);
    }
    let head = fatbundle_unbundler::io::input::open(context, path)?.head(SEARCHED_BYTES)?;
    Ok(!head.is_empty() && memchr::memmem::find(&head, mark.as_bytes()).is_none())
}
