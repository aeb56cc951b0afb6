//! Joins the libraries of a folder, and removes the companions that lay beside them.

use fatbundle_format::Result;
use fatbundle_unbundler::Inventory;
use fatbundle_unbundler::companions;
use fatbundle_unbundler::files::{Exclusions, Found, Links, Walk};

use super::library;
use super::request::{Join, Joined};
use crate::edit::{FileEdit, Rewrite, Rewritten};

/// Returns `None`, and writes nothing, where no library in the folder was split.
pub(super) fn join(join: &Join) -> Result<Option<Joined>> {
    let mut walk = Walk::below(join.context, join.path, &join.root, Links::Skip);
    if !walk.any(|found| is_split_host(join, &found)) {
        return Ok(None);
    }
    // Without any, the user means to mend the folder's other files.
    let offered = &join.offered_companions();
    if offered.is_empty() {
        return Ok(None);
    }

    join.require_no_exclusions()?;

    let exclusions = Exclusions::default();
    let mut rewrite = Rewrite::new(
        join.context,
        join.path,
        &join.root,
        join.output,
        &exclusions,
    );
    rewrite.permissions = join.permissions;
    let rewritten = rewrite.run(
        |found, inventory| {
            let mut done = Joined::default();
            let mut edit = None;
            if is_split_host(join, found) {
                edit = Some(FileEdit::Write(
                    library::join(inventory, offered, &mut done)?.data,
                ));
            } else if found.file.package().is_none() && companions::is_read_with_host(inventory) {
                edit = Some(FileEdit::Remove);
            }
            Ok((edit, done))
        },
        Ok,
    )?;

    match rewritten {
        Rewritten::Failed(failures) => failures.into_iter().next().map_or(Ok(None), Err),
        Rewritten::Done {
            warnings,
            conclusion,
            ..
        } => {
            let mut all = Joined::default();
            for done in conclusion {
                all.steps.extend(done.steps);
                all.warnings.extend(done.warnings);
            }
            all.warnings.extend(warnings);
            Ok(Some(all))
        }
    }
}

/// A wheel in the folder is joined by itself, as its metadata must change too.
fn is_split_host(join: &Join, found: &Found) -> bool {
    if !found.is_binary() || found.file.package().is_some() {
        return false;
    }
    let data = found.data(join.context);
    let inventory = data.and_then(|data| Inventory::of_declared(join.context, &found.file, data));
    inventory.is_ok_and(|it| it.root.index().is_some())
}
