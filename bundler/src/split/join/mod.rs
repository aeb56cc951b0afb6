//! Undoes `split`, for `repair --from`.

mod library;
mod request;
mod tree;
mod wheel;

use fatbundle_format::Result;
use fatbundle_unbundler::Inventory;

pub(crate) use self::request::{Join, Joined};

/// Writes a library, folder or wheel again, with the code of its companions in it.
///
/// Returns `None`, and writes nothing, where it was not split.
pub(crate) fn run(join: &Join) -> Result<Option<Joined>> {
    if join.root.is_folder() {
        return tree::join(join);
    }
    match join.root.open_package(join.context)? {
        Some(package) => wheel::join(join, &package),
        None => join_one(join),
    }
}

fn join_one(join: &Join) -> Result<Option<Joined>> {
    let host = Inventory::of_declared(join.context, &join.root, join.root.data(join.context)?)?;
    if host.root.index().is_none() {
        return Ok(None);
    }
    join.require_no_exclusions()?;
    let mut done = Joined::default();
    let whole = library::join(&host, &join.offered_companions(), &mut done)?;

    let donors: Vec<_> = whole.companions.into_iter().map(|it| it.path).collect();
    join.write(&host.root.data, whole.data, &donors, &mut done)?;
    Ok(Some(done))
}
