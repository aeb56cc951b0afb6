//! Takes a bundled file apart.

use std::collections::HashMap;
use std::path::PathBuf;

use fatbundle_bundler::output::Outputs;
use fatbundle_format::gpu::Parts;
use fatbundle_format::{Error, Image, Name, Region, Result, stream};
use fatbundle_unbundler::Inventory;

use super::contents::{self, Matcher, entries};
use super::request::Request;
use super::{ids, unbundle_archive};
use crate::compat::common::require_distinct;
use crate::process::{self, CONTEXT};

/// Writes an output for each target of `request`: all of them, or none.
pub fn run(request: &Request) -> Result<()> {
    let inventory = contents::open(request)?;
    require_distinct(request.outputs.iter().map(PathBuf::as_path))?;

    let mut outputs = Outputs::new(&CONTEXT);
    if request.takes_archive() {
        unbundle_archive::stage(request, &inventory, &mut outputs)?;
    } else {
        stage(request, &inventory, &mut outputs)?;
    }
    process::leave_to_exit(inventory);
    outputs.commit()
}

fn stage(request: &Request, inventory: &Inventory, outputs: &mut Outputs) -> Result<()> {
    let by_processor = entries_by_processor(request, inventory)?;
    let mut found = Vec::new();
    let mut missing = Vec::new();
    for id in &request.targets {
        let processor = Parts::of_name(id).processor;
        let candidates = &by_processor[processor];
        let image =
            best_entry(request, id, candidates).map_err(|error| error.in_file(inventory.path()))?;
        if image.is_none() {
            missing.push(id);
        }
        found.push(image);
    }
    contents::refuse_missing(request, inventory, &missing)?;

    // A file without any of the bundles is taken for the host's own.
    let is_plain = missing.len() == request.targets.len();
    let mut files: Vec<(&PathBuf, Region)> = Vec::new();
    for (index, id) in request.targets.iter().enumerate() {
        let data = match found[index] {
            Some(image) => contents::unbundled(&inventory.root, image)?,
            None if is_plain && ids::is_host(id) => inventory.root.data.clone(),
            None => Region::default(),
        };
        files.push((&request.outputs[index], data));
    }

    // What comes out of a compressed stream is written in the order of that stream.
    files.sort_by_key(|(_, data)| stream::is_compressed(data).then(|| data.start()));
    outputs.stage_all(&files)
}

/// Returns the entries for each requested processor, so that many targets do not each look at all.
fn entries_by_processor<'a>(
    request: &'a Request,
    inventory: &'a Inventory,
) -> Result<HashMap<&'a str, Vec<&'a Image>>> {
    let mut by_processor = HashMap::new();
    for id in &request.targets {
        by_processor.insert(Parts::of_name(id).processor, Vec::new());
    }
    if inventory.archive().is_none() {
        for image in entries(&inventory.root) {
            let processor = image.target.parts().processor;
            if let Some(images) = by_processor.get_mut(processor) {
                images.push(image);
            }
        }
        return Ok(by_processor);
    }

    for unit in inventory.units() {
        if entries(unit).next().is_some() {
            return Err(Error::refused("this is an archive")
                .hint("unbundle it with -type=a")
                .in_file(inventory.path()));
        }
    }
    Ok(by_processor)
}

/// Returns the entry with exactly this `id`, or else the first that suits it.
fn best_entry<'a>(
    request: &Request,
    id: &Name,
    candidates: &[&'a Image],
) -> Result<Option<&'a Image>> {
    let mut images = Matcher::new(request, id).suitable(candidates.iter().copied());
    if images.iter().any(|image| ids::is_same(image.target(), id)) {
        images.retain(|image| ids::is_same(image.target(), id));
    }
    let Some((&first, others)) = images.split_first() else {
        return Ok(None);
    };

    if others.iter().any(|other| other.target() == first.target()) {
        let cause = format!(
            "it holds {} images for {id}, which one output cannot take",
            images.len()
        );
        return Err(Error::refused(cause)
            .hint("use the objects from before they were joined, or `fatbundle extract`"));
    }
    Ok(Some(first))
}
