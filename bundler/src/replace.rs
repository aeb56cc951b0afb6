//! Swaps one image of a file for another.

use std::collections::HashSet;
use std::path::Path;

use fatbundle_format::{Error, Image, Name, Result};
use fatbundle_unbundler::io::text::{count, demangle};
use fatbundle_unbundler::io::{input, paths};
use fatbundle_unbundler::verify::target_mismatch;
use fatbundle_unbundler::{Context, Entry, Selection};

use crate::edit::{self, Change, Changes};
use crate::{Warnings, linked};

/// `selection` must leave one image, which `file` takes the place of.
pub fn write(
    context: &Context,
    path: &Path,
    selection: &Selection,
    file: &Path,
    force: bool,
    output: &Path,
) -> Result<Warnings> {
    let (inventory, mut warnings) = (edit::open(context, path)?, Warnings::new());
    if paths::same_file(file, output) {
        return Err(Error::refused("the output would replace the new image")
            .hint("choose another output")
            .in_file(file));
    }
    let entry = match selection.apply(&inventory)?[..] {
        [one] => one,
        [] => return Err(selection.nothing_matches(&inventory)),
        ref several => {
            let describe = |entry: &Entry| {
                let member = entry
                    .unit
                    .location
                    .selector()
                    .map_or(String::new(), |name| format!("{name}, "));
                format!("index {} ({member}{})", entry.index, entry.image.target)
            };
            let cause = format!(
                "several images match: {}",
                Name::list(several.iter().map(describe))
            );
            return Err(Error::refused(cause)
                .hint("choose one with --member or --index")
                .in_file(path));
        }
    };
    let (new, mut changes) = (
        Image::new(entry.image.target().clone(), input::open(context, file)?),
        Changes::default(),
    );
    warnings.extend(
        kernels_lost(entry.image, &new)
            .into_iter()
            .chain(target_mismatch(&new.target, &new.inspect()?)),
    );
    changes.at(&entry.location(), Change::Replace(new.data));
    linked::check_signature(entry.unit, force, &mut warnings)?;
    let content = changes.apply_to_host(&inventory, &mut warnings)?;
    edit::write(context, (path, &inventory.root.data), output, content).map(|()| warnings)
}

/// A warning where `new` lacks kernels of the image whose place it takes.
pub(crate) fn kernels_lost(old: &Image, new: &Image) -> Option<String> {
    let kept: HashSet<Name> = new.kernels().unwrap_or_default().into_iter().collect();
    let lost: Vec<Name> = old
        .kernels()
        .ok()?
        .into_iter()
        .filter(|name| !kept.contains(name))
        .collect();
    let (number, names) = (
        count(lost.len(), "kernel"),
        Name::list(lost.iter().map(demangle)),
    );
    (!lost.is_empty()).then(|| format!("the new image lacks {number} of the old one: {names}"))
}
