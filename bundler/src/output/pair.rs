//! Two files that belong together, as a library and its MIC companion do.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use fatbundle_format::{Error, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::paths::{destination_or_self, pending_path};
use tempfile::TempPath;

use super::temporary::Staged;
use super::{Content, Inputs, Outputs};

/// Writes both files. If a kill comes between the renames, [`finish_pair`] completes them.
pub fn write_pair(
    context: &Context,
    inputs: &Inputs,
    first: (&Path, Content),
    second: (&Path, Content),
) -> Result<()> {
    let _guard = context.guard();
    let mut pending = Outputs::from_inputs(context, inputs);
    for (path, content) in [first, second] {
        pending.stage(path, content)?;
    }

    let mut destinations = Vec::new();
    for staged in pending.staged_mut() {
        destinations.push(staged.destination.clone());
        staged.destination = pending_path(&staged.destination);
    }
    pending.commit()?;

    let mut renamed = Outputs::new(context);
    for destination in destinations {
        let temporary = TempPath::try_from_path(pending_path(&destination))
            .map_err(|error| Error::io("find the file", &error).in_file(&destination))?;
        renamed.add(Staged {
            temporary,
            destination,
        });
    }
    renamed.commit()
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata()
        .and_then(|metadata| metadata.modified())
        .ok()
}

/// Completes an update that was killed, and returns whether there was one.
///
/// An update of files that were since deleted or rebuilt is dropped.
pub fn finish_pair(first: &Path, second: &Path) -> Result<bool> {
    // Both files are whole once the second is pending.
    let is_whole =
        first.exists() && second.exists() && modified(second) <= modified(&pending_path(second));
    for path in [first, second] {
        let pending = pending_path(path);
        if !pending.exists() {
            continue;
        }
        let done = if is_whole {
            fs::rename(pending, destination_or_self(path))
        } else {
            fs::remove_file(pending)
        };
        done.map_err(|error| Error::io("complete an earlier update", &error).in_file(path))?;
    }
    Ok(is_whole)
}
