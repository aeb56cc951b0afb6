//! A line of text that a container carries along, and that no runtime loads.
//!
//! In a CUDA fatbin it is a PTX entry for a GPU that will never exist. In a HIP bundle it is the
//! host's entry, which is otherwise empty. Either way, `strip` and the linkers keep it.

use super::{Container, Format, Image};
use crate::Region;
use crate::gpu::{Model, Target};

/// The target of the entry in a CUDA fatbin.
pub(super) const CUDA_TARGET: &str = "compute_999";

/// The PTX that stands before the text. It has no kernel and no variable.
const CUDA_START: &str = ".version 1.0\n.target sm_10\n// note: ";

/// What stands before the text in the host's entry of a bundle.
const BUNDLE_START: &str = "note: ";

/// An entry that is longer than this is no note.
const LONGEST: u64 = 16 << 10;

fn text_in(data: &Region, start: &str) -> Option<String> {
    if data.is_empty() || data.len() > LONGEST {
        return None;
    }
    // Taking all bytes would check the whole stream that they may lie in.
    if !data.starts_with(start.as_bytes()).ok()? {
        return None;
    }
    let text = String::from_utf8(data.to_vec().ok()?).ok()?;
    Some(text.strip_prefix(start)?.strip_suffix('\n')?.into())
}

/// Moves the note of a CUDA fatbin from its images to its options.
pub(super) fn take_from_fatbin(fatbin: &mut Container) {
    let Some(position) = fatbin
        .images
        .iter()
        .position(|it| it.target.id == CUDA_TARGET)
    else {
        return;
    };
    fatbin.options.note = text_in(&fatbin.images[position].data, CUDA_START);
    if fatbin.options.note.is_some() {
        fatbin.images.remove(position);
    }
}

/// Returns the target and the text of the entry that holds a CUDA fatbin's note.
pub(super) fn fatbin_entry(note: &str) -> (Target, Region) {
    let text = format!("{CUDA_START}{note}\n").into_bytes();
    (Target::new(CUDA_TARGET), text.into())
}

impl Container {
    /// Returns whether it can carry a note. An image without a container can once it is dropped.
    pub fn can_hold_note(&self) -> bool {
        let has_empty_host = self
            .images
            .iter()
            .any(|it| it.is_host() && it.data.is_empty());
        self.format == Format::CUDA_FATBIN
            || self.format.is_embedded_machine_code()
            || (self.format == Format::BUNDLE && is_for_hip(self) && has_empty_host)
    }
}

fn is_for_hip(bundle: &Container) -> bool {
    bundle
        .device_images()
        .all(|it| it.target.model == Model::Hip)
}

/// Returns whether `image` is the entry of a bundle that holds a note.
pub(super) fn is_in(image: &Image) -> bool {
    image.is_host() && text_in(&image.data, BUNDLE_START).is_some()
}

/// Moves the note of a bundle from the host's entry to its options.
pub(super) fn take_from_bundle(bundle: &mut Container) {
    if is_for_hip(bundle)
        && let Some(host) = bundle.images.iter_mut().find(|image| image.is_host())
        && let Some(note) = text_in(&host.data, BUNDLE_START)
    {
        host.data = host.data.take(0);
        bundle.options.note = Some(note);
    }
}

/// Returns the images of a bundle as they are written, with its note in the host's entry.
pub(super) fn bundle_images(bundle: &Container) -> Vec<Image> {
    let mut images = bundle.images.clone();
    if let Some(note) = &bundle.options.note
        && let Some(host) = images
            .iter_mut()
            .find(|it| it.is_host() && it.data.is_empty())
    {
        host.data = format!("{BUNDLE_START}{note}\n").into_bytes().into();
    }
    images
}
