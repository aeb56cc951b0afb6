//! The MIC companion on disk: `libXMIC.a` holds the device halves of the members of `libX.a`, in
//! the same order.

use std::path::Path;

use fatbundle_format::archive::{self, Member};
use fatbundle_format::host::Object;
use fatbundle_format::image::k1om;
use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::io::{input, paths};
use fatbundle_unbundler::model::read_archive;
use fatbundle_unbundler::runtime::mic::companion_of;

/// So many bytes of an ELF header reach to the end of `e_machine`.
const BYTES_WITH_MACHINE: u64 = 20;

/// Refuses to write MIC device code beside `output` where that would replace something else.
pub(crate) fn require_place(context: &Context, output: &Path, is_archive: bool) -> Result<()> {
    if paths::destination(output)?.is_none() {
        let cause = "the output must be a file, as its MIC device code goes beside it";
        return Err(Error::refused(cause));
    }

    let path = companion_of(output);
    if is_archive {
        read(context, &path)?;
    } else if path.exists() && !is_k1om_file(context, &path) {
        let refusal = Error::refused("this should be the device half, but is no K1OM object");
        return Err(refusal.hint("move it away").in_file(&path));
    }
    Ok(())
}

/// Returns the members of the companion at `path`, which are none where it is missing.
///
/// A file of that name with anything else in it is not ours to replace, and is refused.
pub(crate) fn read(context: &Context, path: &Path) -> Result<Vec<Member>> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    let data = input::open(context, path)?;
    if data.is_empty() {
        return Ok(Vec::new());
    }
    if !archive::is_archive(&data.head(archive::MAGIC.len() as u64)?) {
        let refusal = Error::refused("this should be the companion, but is no archive");
        return Err(refusal.hint("move it away").in_file(path));
    }

    let members = read_archive(context, &FileRef::on_disk(path), &data)?.members;
    for member in &members {
        require_device_object(&member.data)
            .map_err(|error| error.in_file(path).in_member(Some(&member.name)))?;
    }
    Ok(members)
}

fn require_device_object(data: &Region) -> Result<()> {
    if Object::parse(data)?.is_some_and(|object| object.is_k1om() && !object.is_linked()) {
        return Ok(());
    }
    let refusal = Error::refused("this should be a device half, but is no K1OM object");
    Err(refusal.hint("remove it, or compile the file again"))
}

fn is_k1om_file(context: &Context, path: &Path) -> bool {
    if !path.is_file() {
        return false;
    }
    let head = input::open(context, path).and_then(|data| data.head(BYTES_WITH_MACHINE));
    head.is_ok_and(|head| k1om::is_k1om(&head))
}
