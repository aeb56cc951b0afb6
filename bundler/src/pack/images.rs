//! Reads the images that are to be packed, and checks them against their targets.

use std::collections::HashSet;
use std::path::Path;

use fatbundle_format::gpu::{Model, Target};
use fatbundle_format::host::Object;
use fatbundle_format::{Error, Image, Kind, Location, Name, Result};
use fatbundle_unbundler::Finding;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::verify::target_mismatch;

use super::options::{Pack, PackFormat};

/// An image that is to be packed.
pub(super) struct NewImage {
    /// The container that it goes into.
    pub format: PackFormat,
    /// The image, under its full target id.
    pub image: Image,
}

impl NewImage {
    /// Returns whether it is a linked MIC program, and not the device half of an object.
    pub fn is_mic_program(&self) -> bool {
        self.format == PackFormat::Mic
            && matches!(Object::parse(&self.image.data), Ok(Some(object)) if object.is_linked())
    }
}

/// Returns the images that `pack` names. There is at least one.
pub(super) fn load(pack: &Pack, warnings: &mut Vec<Finding>) -> Result<Vec<NewImage>> {
    if pack.images.is_empty() {
        return Err(Error::refused("there is no image to pack").hint("give --image TARGET=FILE"));
    }

    let mut images = Vec::new();
    let mut slots = HashSet::new();
    for (typed_id, path) in &pack.images {
        let typed = Target::new(typed_id.clone());
        let format = pack.format.or(own_format(&typed));
        let format = format.unwrap_or(PackFormat::Clang);
        let id = full_id(&typed, format)?;
        if !slots.insert(Target::new(id.clone()).slot()) {
            let refusal = Error::refused(format!("two images are given for {id}"));
            return Err(refusal.hint("give each target once"));
        }

        let mut image = Image::new(id, input::open(&pack.context, path)?);
        if !pack.permissions.force {
            image = respelled(&image).unwrap_or(image);
        }
        let new = NewImage { format, image };
        require_fitting(pack, &new, path, warnings)?;
        images.push(new);
    }
    Ok(images)
}

/// Returns `image` under the id that AMD's runtime looks for, if only that one fits it.
///
/// That id has an empty field for the environment, which people leave out.
fn respelled(image: &Image) -> Option<Image> {
    let id = image.target.id.text();
    let (start, processor) = id.split_once("-amdhsa-")?;
    let details = image.inspect().ok()?;
    target_mismatch(&image.target, &details)?;

    let id = Name::from(format!("{start}-amdhsa--{processor}"));
    let new = Image::new(id, image.data.clone());
    target_mismatch(&new.target, &details)
        .is_none()
        .then_some(new)
}

/// Returns the format that is the only one for `target`, if there is such a one.
fn own_format(target: &Target) -> Option<PackFormat> {
    match target.model {
        Model::Mic => Some(PackFormat::Mic),
        Model::Gfx => Some(PackFormat::Gfx),
        Model::Cuda if target.parts().arch.is_empty() => Some(PackFormat::CudaFatbin),
        _ => None,
    }
}

/// Returns the id under which `format` stores the target that the user has typed.
fn full_id(typed: &Target, format: PackFormat) -> Result<Name> {
    let id = &typed.id;
    match format {
        PackFormat::Clang | PackFormat::OffloadBinary => full_llvm_id(typed),
        _ if own_format(typed) == Some(format) => Ok(id.clone()),
        PackFormat::Mic | PackFormat::Gfx => {
            let cause = format!("this format has no place for the target {id}");
            Err(Error::refused(cause).hint("name the target mic or gfx"))
        }
        PackFormat::CudaFatbin => {
            let cause = format!("a CUDA fatbin has no place for the target {id}");
            let hint = "name a cubin's target as sm_90, and PTX's as compute_90";
            Err(Error::refused(cause).hint(hint))
        }
    }
}

fn full_llvm_id(typed: &Target) -> Result<Name> {
    let id = &typed.id;
    if id.to_string().as_bytes() != id.as_bytes() {
        let cause = format!("the target {id} has unprintable characters");
        return Err(Error::refused(cause));
    }

    let parts = typed.parts();
    if parts.prefix.is_empty() && parts.arch.starts_with("spir64") {
        return Ok(Target::of(Model::Sycl, parts.triple().as_bytes()).id);
    }
    if parts.prefix.is_empty() || parts.arch.is_empty() {
        let hint = "give the model and the triple, as in sycl-spir64-unknown-unknown or \
                    hip-amdgcn-amd-amdhsa--gfx90a";
        return Err(Error::refused(format!("`{id}` is no target id")).hint(hint));
    }
    Ok(id.clone())
}

/// Refuses, unless forced, an image that would not run under its target. It was read from `path`.
fn require_fitting(
    pack: &Pack,
    new: &NewImage,
    path: &Path,
    warnings: &mut Vec<Finding>,
) -> Result<()> {
    let image = &new.image;
    if new.format == PackFormat::Mic && image.kind()? != Kind::K1om {
        let refusal = Error::refused("this is no K1OM file, so it cannot be a MIC image");
        return Err(refusal.in_file(path));
    }

    let location = Location::of(path);
    if pack.host.is_some() && image.target.model == Model::Sycl && image.kind()?.is_intel_aot() {
        let loss = codes::FORCED.says(
            "this is a finished AOT image, which a SYCL link takes only as a registration object",
        );
        let otherwise = "write one with `fatbundle wrap`";
        pack.permissions
            .allow(loss.at(&location), otherwise, warnings)?;
    }
    if let Ok(details) = image.inspect()
        && let Some(mismatch) = target_mismatch(&image.target, &details)
    {
        let loss = codes::FORCED.says(mismatch).at(&location);
        pack.permissions
            .allow(loss, "name the image's own target", warnings)?;
    }
    Ok(())
}
