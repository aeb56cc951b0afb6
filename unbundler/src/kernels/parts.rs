//! The pieces of an image that each hold code for one device.

use fatbundle_format::kernels::{self, Reading, Wanted};
use fatbundle_format::{Image, Kind, Result, archive, stream};

use crate::Entry;

pub struct Part {
    pub image: Image,
    pub kind: Kind,
    /// The shortest name of what it runs on.
    pub device: String,
    pub reading: Reading,
}

/// Reads the pieces for `targets`, or all. A fatbin, a bundle or an archive of `ocloc` may be stored as one image.
pub fn read(entry: &Entry, targets: &[String], wanted: Wanted) -> Result<Vec<Part>> {
    let part = |image: Image, device| {
        Ok(Part {
            kind: image.kind()?,
            reading: kernels::read(&image, wanted)?,
            image,
            device,
        })
    };
    let (mut parts, leaves) = (Vec::new(), entry.leaves()?);
    for leaf in leaves
        .iter()
        .filter(|leaf| targets.is_empty() || targets.iter().any(|target| leaf.matches(target)))
    {
        if leaf.image.kind()? != Kind::IntelGpuArchive {
            parts.push(part(leaf.image.clone(), leaf.image.target.short())?);
            continue;
        }
        let members = archive::decode(&stream::seekable(&leaf.image.data)?)?.members;
        for member in members
            .into_iter()
            .filter(|member| !member.name.starts_with(b"pad_"))
        {
            parts.push(part(
                Image::new(leaf.image.target().clone(), member.data),
                member.name.to_string(),
            )?);
        }
    }
    let mut nested = parts
        .iter()
        .filter(|part| !part.image.data.same_source(&entry.image.data));
    nested.try_for_each(|part| stream::verify(&part.image.data))?;
    Ok(parts)
}
