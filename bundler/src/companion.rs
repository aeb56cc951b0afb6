//! `-qoffload-build`: `libXMIC.a` holds the device halves of the members of `libX.a`, in the same order.

use fatbundle_unbundler::files::FileRef;
use std::path::Path;

use fatbundle_format::archive::{self, Member};
use fatbundle_format::host::Object;
use fatbundle_format::image::k1om;
use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::io::{input, paths};
use fatbundle_unbundler::model::read_archive;
use fatbundle_unbundler::runtime::mic::companion_of;

fn require_device_object(data: &Region) -> Result<()> {
    match Object::parse(data)? {
        Some(object) if object.is_k1om() && !object.is_linked() => Ok(()),
        _ => Err(
            Error::refused("this should be a device half, but is no K1OM object")
                .hint("remove it, or compile the file again"),
        ),
    }
}

fn is_k1om(context: &Context, path: &Path) -> bool {
    path.is_file()
        && input::open(context, path)
            .and_then(|data| data.head(20))
            .is_ok_and(|head| k1om::is_k1om(&head))
}

/// Refuses to write MIC device code beside `output` where that would replace something else.
pub(crate) fn require_place(context: &Context, output: &Path, is_archive: bool) -> Result<()> {
    if paths::destination(output)?.is_none() {
        return Err(Error::refused(
            "the output must be a file, as its MIC device code goes beside it",
        ));
    }
    let (path, cause) = (
        companion_of(output),
        "this should be the device half, but is no K1OM object",
    );
    match is_archive {
        true => read(context, &path).map(drop),
        false if !path.exists() || is_k1om(context, &path) => Ok(()),
        false => Err(Error::refused(cause).hint("move it away").in_file(&path)),
    }
}

/// The members of the companion at `path`. A file of that name with anything else in it is not ours to replace.
pub(crate) fn read(context: &Context, path: &Path) -> Result<Vec<Member>> {
    let data = if path.exists() {
        input::open(context, path)?
    } else {
        Region::default()
    };
    if data.is_empty() {
        return Ok(Vec::new());
    }
    if !archive::is_archive(&data.head(8)?) {
        return Err(
            Error::refused("this should be the companion, but is no archive")
                .hint("move it away")
                .in_file(path),
        );
    }
    let members = read_archive(context, &FileRef::on_disk(path), &data)?.members;
    members.iter().try_for_each(|member| {
        require_device_object(&member.data)
            .map_err(|error| error.in_file(path).in_member(Some(&member.name)))
    })?;
    Ok(members)
}
