//! The pieces of an image that each hold code for one device.

use fatbundle_format::image::intel_archive;
use fatbundle_format::kernels::{self, Reading, Wanted};
use fatbundle_format::{Image, Kind, Location, Result, stream};

use crate::model::{Leaf, TargetPatterns};

/// The code for one device within an image, with its kernels.
pub struct DeviceCode {
    /// The code itself, which may be the whole image.
    pub image: Image,
    /// The format of the code.
    pub kind: Kind,
    /// The shortest name of what it runs on.
    pub device: String,
    /// The kernels that were read from it.
    pub reading: Reading,
}

impl DeviceCode {
    fn read(image: Image, device: String, wanted: Wanted) -> Result<Self> {
        Ok(Self {
            kind: image.kind()?,
            reading: kernels::read(&image, wanted)?,
            image,
            device,
        })
    }

    /// Returns whether it may have kernels that cannot be named, as its form is not decoded.
    pub fn is_undecoded(&self) -> bool {
        matches!(self.kind, Kind::Opaque | Kind::CudaLto)
            && self.reading.kernels.is_empty()
            && !self.image.data.is_empty()
    }
}

/// Reads the pieces of `whole` for the `targets`, or all pieces if there is no target.
///
/// A fatbin, a bundle or an archive of `ocloc` may be stored as one image, and then has several.
pub fn read(whole: &Image, targets: &TargetPatterns, wanted: Wanted) -> Result<Vec<DeviceCode>> {
    let mut pieces = Vec::new();
    for leaf in &Leaf::all_of(Location::default(), whole)? {
        let is_wanted_whole = targets.is_empty() || targets.match_leaf(leaf);
        if !is_wanted_whole && !targets.match_device_in(leaf) {
            continue;
        }
        let image = &leaf.image;
        if image.kind()? == Kind::IntelGpuArchive {
            // Each member is named after its device.
            for member in intel_archive::members(&image.data)? {
                let device = intel_archive::target_of(&member.name);
                if is_wanted_whole || device.is_some_and(|it| targets.match_target(&it)) {
                    let code = Image::new(image.target.id.clone(), member.data);
                    pieces.push(DeviceCode::read(code, member.name.to_string(), wanted)?);
                }
            }
        } else {
            pieces.push(DeviceCode::read(
                image.clone(),
                image.target.short(),
                wanted,
            )?);
        }
    }

    // A nested container may be compressed on its own, and then has its own hash.
    for piece in &pieces {
        if !piece.image.data.same_source(&whole.data) {
            stream::verify(&piece.image.data)?;
        }
    }
    Ok(pieces)
}
