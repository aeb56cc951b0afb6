//! Swaps one image of a file for another.

use std::path::Path;

use fatbundle_format::{Error, ErrorKind, Image, Name, Result};
use fatbundle_unbundler::verify::target_mismatch;
use fatbundle_unbundler::{Entry, Selection, input, output};

use crate::images::{kernels_lost, open_unlinked, rewritten, swap};
use crate::{Warnings, library};

/// `selection` must leave one image, which `file` takes the place of.
pub fn write(path: &Path, selection: &Selection, file: &Path, output: &Path) -> Result<Warnings> {
    let (inventory, mut warnings) = (open_unlinked(path)?, Warnings::new());
    if input::same_file(file, output) {
        return Err(Error::refused("the output would replace the new image")
            .hint("choose another output")
            .in_file(file));
    }
    let entry = match selection.apply(&inventory)?[..] {
        [one] => one,
        [] => return Err(Error::new(ErrorKind::NoMatch, "the file holds no device code").in_file(path)),
        ref several => {
            let describe = |entry: &Entry| {
                format!(
                    "index {} ({}{})",
                    entry.index,
                    entry.unit.selector.as_ref().map_or(String::new(), |name| format!("{name}, ")),
                    entry.image.target
                )
            };
            let cause = format!("several images match: {}", Name::list(several.iter().map(describe)));
            return Err(Error::refused(cause).hint("choose one with --member or --index").in_file(path));
        }
    };
    let new = Image::new(entry.image.target.clone(), input::open(file)?);
    new.kernels()?;
    warnings.extend(kernels_lost(entry.image, &new).into_iter().chain(target_mismatch(&new)));
    let mut containers = entry.unit.containers.clone();
    let content = swap(&mut containers[entry.place.1], entry.place.2, &new)
        .and_then(|()| rewritten(entry.unit, &containers, entry.image.record().is_some()));
    let content = content.map_err(|error| error.in_file(path).in_member(entry.member()))?;
    output::write(output, library::with_units(&inventory, [(entry.place.0, content)].into(), &mut warnings)?)
        .map(|()| warnings)
}
