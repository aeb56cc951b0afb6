//! An entry that only takes up room, so that the next one starts a page.
//!
//! Like a note, it is PTX for a GPU that will never exist. The driver passes over it.

use super::entry_header::WholeHeader;
use super::new_entry::entry;
use crate::Result;
use crate::container::note::CUDA_TARGET;
use crate::container::{Attributes, Image};
use crate::gpu::Target;
use crate::plan::Plan;

const TEXT: &[u8] = b".version 1.0\n.target sm_10\n// padding\n";

/// Appends a filler that ends `reserved` bytes later than it is written, at a multiple of `page`.
///
/// The caller appends those last bytes, which may be anything.
pub(crate) fn append(plan: &mut Plan, page: u64, reserved: u64) -> Result<()> {
    let image = entry(&Target::new(CUDA_TARGET), TEXT.to_vec().into())?;
    let header = WholeHeader::required(&image)?;
    let payload_start = plan.offset() + header.bytes.len() as u64;
    let end = (payload_start + image.as_stored().len() + reserved).next_multiple_of(page);

    let mut fixed = header.fixed;
    fixed.padded_size.set(end - payload_start);
    if let Attributes::Cuda { header } = header.with_fixed(&fixed) {
        plan.bytes(&header);
    }
    plan.bytes(TEXT);
    plan.pad_to(end - reserved);
    Ok(())
}

/// Returns whether an entry of a fatbin is a filler, and so no image.
pub(super) fn is_filler(image: &Image) -> Result<bool> {
    Ok(image.target.id == CUDA_TARGET && image.as_stored().starts_with(TEXT)?)
}
