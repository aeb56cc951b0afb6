//! Undoes `split`, for `repair --from`.

mod library;
mod request;
mod tree;
mod wheel;

use std::path::{Path, PathBuf};

use fatbundle_format::Result;
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::{Context, Inventory};

pub use self::request::Joined;
use self::request::{Donors, Join};
use crate::edit::Permissions;

/// Writes the library, folder or wheel at `path` to `output`, with the code of its companions in it.
///
/// They are taken from the files, folders and wheels in `from`, or else from beside it. Returns
/// `None`, and writes nothing, where `from` is empty or `path` was not split.
pub fn run(
    context: &Context,
    path: &Path,
    from: &[PathBuf],
    output: Option<&Path>,
    permissions: Permissions,
) -> Result<Option<Joined>> {
    let root = FileRef::named(context, path)?;
    // A pipe can be read only once, and that is left to the other repairs.
    if from.is_empty() || !(root.is_file() || root.is_folder()) {
        return Ok(None);
    }
    let mut output = output.map(Path::to_path_buf);
    if let Some(folder) = &mut output
        && folder.is_dir()
        && !root.is_folder()
    {
        folder.push(root.path.file_name());
    }

    let join = Join {
        context,
        path,
        root,
        donors: Donors::new(from),
        output: output.as_deref(),
        permissions,
    };
    if join.root.is_folder() {
        return tree::join(&join);
    }
    match join.root.open_package(context)? {
        Some(package) => wheel::join(&join, &package),
        None => join_one(&join),
    }
}

fn join_one(join: &Join) -> Result<Option<Joined>> {
    let host = Inventory::open_file(join.context, &join.root)?;
    if host.root.index().is_none() {
        return Ok(None);
    }
    let mut done = Joined::default();
    let whole = library::join(&host, join.donors.companions(join.context), &mut done)?;

    let donors: Vec<_> = whole.companions.into_iter().map(|it| it.path).collect();
    join.write(&host.root.data, whole.data, &donors, &mut done)?;
    Ok(Some(done))
}
