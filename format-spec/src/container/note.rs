//! A line of text that a container carries along, and that no runtime loads.
//!
//! In a CUDA fatbin it is a PTX entry for a GPU that will never exist. In a HIP bundle it is the
//! host's entry, which is otherwise empty. Either way, `strip` and the linkers keep it.

use super::{Container, Image, cuda};
use crate::gpu::{Model, Target};
use crate::{Region, Result};

/// The target of the entry in a CUDA fatbin.
const CUDA_TARGET: &str = "compute_999";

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

/// Returns the entry that holds the note of a CUDA fatbin, if it has one.
pub(super) fn fatbin_entry(fatbin: &Container) -> Result<Option<Image>> {
    let Some(note) = &fatbin.options.note else {
        return Ok(None);
    };
    let text = format!("{CUDA_START}{note}\n").into_bytes();
    cuda::entry(&Target::new(CUDA_TARGET), text.into()).map(Some)
}

/// Returns whether `bundle` is HIP's, and has an empty entry for its host.
pub(super) fn bundle_has_room(bundle: &Container) -> bool {
    is_for_hip(bundle)
        && bundle
            .images
            .iter()
            .any(|it| it.is_host() && it.data.is_empty())
}

fn is_for_hip(bundle: &Container) -> bool {
    bundle
        .device_images()
        .all(|it| it.target.model == Model::Hip)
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
