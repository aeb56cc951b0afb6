//! What the commands that report on files share.

pub mod document;
mod json;
pub mod markup;
pub mod stores;
pub mod table;
mod unread;

use std::path::PathBuf;

use fatbundle_format::Result;
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::files::{self, Found, Links, Walk};

pub use self::json::{Report, SCHEMA, json_name, json_path};
pub use self::unread::UnreadRow;
use crate::process::CONTEXT;

/// Works on the files below `paths` in parallel, and hands the results to `show` in order.
pub fn for_each_file<T: Send>(
    paths: &[PathBuf],
    work: impl Fn(&Found) -> Result<T> + Sync,
    show: impl FnMut(&Found, Result<T>) -> Result<()>,
) -> Result<()> {
    let walk = Walk::new(&CONTEXT, paths, Links::Follow);
    files::for_each_file(&CONTEXT, walk, work, show)
}

/// Opens a file of a walk. One that the user named must be in a format that is read.
pub fn open(found: &Found) -> Result<Inventory> {
    let inventory = found.open(&CONTEXT)?;
    if found.is_named() {
        inventory.require_known()?;
    }
    Ok(inventory)
}
