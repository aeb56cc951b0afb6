//! The configuration of an edited container image.

use std::collections::BTreeMap;

use fatbundle_format::gpu::Gpu;
use fatbundle_unbundler::package::container_image::documents::digest_text;
use serde_json::{Value, json};

use super::blob::set_in;
use super::layer::NewLayer;

/// The annotation, and the label, that name the GPUs for which an image was thinned.
pub(super) const THINNED_FOR: &str = "fatbundle.thinned-for";

/// BuildKit says here which steps of a build the layers are the results of.
const INLINE_CACHE: &str = "moby.buildkit.cache.v0";

/// What an edited container image says about the edit.
#[derive(Clone, Copy)]
pub struct Provenance<'a> {
    /// The step that its history gains, such as `fatbundle thin`.
    pub command: &'a str,
    /// The GPUs for which it was thinned.
    pub thinned_for: &'a [Gpu],
}

impl Provenance<'_> {
    /// Returns the GPUs as `--for` takes them, if there are any.
    pub(super) fn gpu_list(&self) -> Option<String> {
        if self.thinned_for.is_empty() {
            return None;
        }
        let names: Vec<String> = self.thinned_for.iter().map(Gpu::to_string).collect();
        Some(names.join(","))
    }
}

/// The layers of one edited container image.
pub(super) struct NewLayers<'a> {
    /// The new form of each old layer, where it has one.
    pub replacements: Vec<Option<&'a NewLayer>>,
    /// The layers that come between them, by the position of the old one that follows each.
    pub between: BTreeMap<usize, NewLayer>,
    /// The layer that follows them, if the image needs one.
    pub last: Option<NewLayer>,
}

/// Returns `config` for an image that has these `layers`. It gains no time, so it is always the same.
pub(super) fn revised(config: &Value, layers: &NewLayers, provenance: Provenance) -> Value {
    let mut config = config.clone();
    if let Some(Value::Array(diff_ids)) = config.pointer_mut("/rootfs/diff_ids") {
        for (diff_id, new) in diff_ids.iter_mut().zip(&layers.replacements) {
            if let Some(new) = new {
                *diff_id = digest_text(&new.diff_id).into();
            }
        }
        for (&position, new) in layers.between.iter().rev() {
            diff_ids.insert(
                position.min(diff_ids.len()),
                digest_text(&new.diff_id).into(),
            );
        }
        if let Some(last) = &layers.last {
            diff_ids.push(digest_text(&last.diff_id).into());
        }
    }

    let step = history_step(&config, provenance);
    if let Some(Value::Array(history)) = config.get_mut("history")
        && !history.is_empty()
    {
        add_steps(history, step, layers);
    }
    if let Some(fields) = config.as_object_mut() {
        fields.remove(INLINE_CACHE);
    }

    // Docker's own archives have no place for an annotation.
    if let Some(gpus) = provenance.gpu_list() {
        if !config["config"].is_object() {
            config["config"] = json!({});
        }
        set_in(&mut config["config"], "Labels", THINNED_FOR, &gpus);
    }
    config
}

/// Gives each added layer a `step`, and ends `history` with one in any case.
fn add_steps(history: &mut Vec<Value>, mut step: Value, layers: &NewLayers) {
    for &position in layers.between.keys().rev() {
        let mut with_layers = (0..history.len()).filter(|&it| history[it]["empty_layer"] != true);
        let following = with_layers.nth(position).unwrap_or(history.len());
        history.insert(following, step.clone());
    }
    if layers.last.is_none() {
        step["empty_layer"] = true.into();
    }
    history.push(step);
}

fn history_step(config: &Value, provenance: Provenance) -> Value {
    let mut created_by = provenance.command.to_owned();
    if let Some(gpus) = provenance.gpu_list() {
        created_by += &format!(" --for {gpus}");
    }

    let mut step = json!({ "created_by": created_by });
    if config["created"].is_string() {
        step["created"] = config["created"].clone();
    }
    step
}
