//! Hollows one image, and stores it in a form that needs no newer driver than before.

use fatbundle_format::container::Format;
use fatbundle_format::container::cuda::{self, EntryHeader};
use fatbundle_format::gpu::Arch;
use fatbundle_format::gpu::nvidia::Release;
use fatbundle_format::image::hollow::{Hollowed, hollow};
use fatbundle_format::stream::{Method, frame};
use fatbundle_format::{Error, Image, Kind, Name, Region, Result};
use fatbundle_unbundler::Entry;
use fatbundle_unbundler::model::Leaf;
use fatbundle_unbundler::runtime::cuda::gpus::need_of;
use fatbundle_unbundler::wording::demangle;

use super::{Hollowing, Used, WhyNotHollowed};
use crate::thin::choice::can_be_dropped;

/// The level of zstd. Traps compress so well that a higher one gains little.
const LEVEL: i32 = 9;

/// What has become of one leaf.
pub(super) struct HollowedLeaf {
    /// Its new form, or `None` where it stays as it is.
    pub image: Option<Image>,
    pub summary: Hollowing,
}

impl HollowedLeaf {
    fn whole(leaf: &Leaf, reason: WhyNotHollowed) -> Self {
        Self {
            image: None,
            summary: Hollowing::whole(leaf, reason),
        }
    }
}

/// Makes traps of the kernels in `leaf` that are not `used`.
pub(super) fn hollow_leaf(used: &Used, entry: Entry, leaf: &Leaf) -> Result<HollowedLeaf> {
    if let Some(reason) = why_whole(entry, leaf) {
        return Ok(HollowedLeaf::whole(leaf, reason));
    }
    let (cubin, kernels) = match hollow(&leaf.image.data, |name| used.contains(name))? {
        Hollowed::Relocatable => return Ok(HollowedLeaf::whole(leaf, WhyNotHollowed::Relocatable)),
        Hollowed::UnknownInstructions => {
            return Ok(HollowedLeaf::whole(leaf, WhyNotHollowed::OtherGpus));
        }
        Hollowed::Done { cubin, kernels } => (cubin, kernels),
    };
    if let Some(lost) = kernels.hollow.iter().find(|name| used.contains(name)) {
        return Err(already_hollow(lost));
    }

    let mut summary = Hollowing {
        hollow: kernels.hollow.len(),
        kept: kernels.whole.len(),
        before: leaf.stored_size(),
        after: leaf.stored_size(),
        ..Hollowing::default()
    };
    let Some(cubin) = cubin else {
        return Ok(HollowedLeaf {
            image: None,
            summary,
        });
    };
    let image = stored(entry, leaf, cubin)?;
    if !fits(entry, leaf, &image) {
        return Ok(HollowedLeaf::whole(leaf, WhyNotHollowed::Fixed));
    }
    summary.after = image.stored_size();
    Ok(HollowedLeaf {
        image: Some(image),
        summary,
    })
}

/// Returns why the leaf stays whole, if that shows without reading it.
fn why_whole(entry: Entry, leaf: &Leaf) -> Option<WhyNotHollowed> {
    if leaf.arch != Arch::Nvptx {
        return Some(WhyNotHollowed::OtherGpus);
    }
    let is_in_fatbin = EntryHeader::of(&leaf.image).is_some();
    let can_change = can_be_dropped(entry) && (is_in_fatbin || entry.format().is_embedded_image());
    match leaf.kind {
        Some(Kind::Cubin) if can_change => None,
        Some(Kind::Cubin) | None => Some(WhyNotHollowed::Fixed),
        Some(Kind::Ptx) => Some(WhyNotHollowed::Ptx),
        Some(_) => Some(WhyNotHollowed::LinkerInput),
    }
}

fn already_hollow(kernel: &Name) -> Error {
    let cause = format!(
        "a kernel that is to stay is hollow already: {}",
        demangle(kernel)
    );
    Error::refused(cause).hint("thin the original, or restore it with `fatbundle repair --from`")
}

/// Returns the leaf's image with `cubin` as its bytes. Only their stored form stays in memory.
fn stored(entry: Entry, leaf: &Leaf, cubin: Region) -> Result<Image> {
    let mut image = leaf.image.clone();
    image.data = cubin;
    image.stored = None;

    if EntryHeader::of(&image).is_some() {
        let has_zstd = need_of(leaf).is_some_and(|need| need.release >= Release::WITH_ZSTD);
        let method = if has_zstd { Method::Zstd } else { Method::Lz4 };
        return cuda::stored_compactly(&image, method, LEVEL);
    }
    if entry.format() == Format::EMBEDDED_ZSTD {
        let bytes = zstd::bulk::compress(&image.data.read_all()?, LEVEL);
        let stored = Region::from(bytes.map_err(|error| Error::io("compress", &error))?);
        image.data = frame::contents(&stored)?;
        image.stored = Some(stored);
    }
    Ok(image)
}

/// Returns whether the new image takes no more room than the old one, which may have to stay put.
fn fits(entry: Entry, leaf: &Leaf, image: &Image) -> bool {
    if entry.format() == Format::EMBEDDED_ZSTD {
        return frame::fits_in_place_of(image.stored_size(), leaf.stored_size());
    }
    image.stored_size() <= leaf.stored_size()
}
