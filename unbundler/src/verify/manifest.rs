//! `--manifest`: are the images the ones that were extracted?

use std::collections::HashSet;

use fatbundle_format::gpu::{Model, Target};
use fatbundle_format::{Location, MemberStep, Name};

use crate::finding::codes;
use crate::manifest::{ImageRow, Manifest};
use crate::model::{Inventory, examine};
use crate::wording::count;
use crate::{Finding, Severity, digest};

/// What an image is known by, wherever it lies.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    model: Model,
    device: String,
    sha256: String,
}

impl Key {
    fn new(target: &Target, sha256: &str) -> Self {
        Self {
            model: target.model,
            device: target.short(),
            sha256: sha256.to_lowercase(),
        }
    }
}

pub(super) fn compare(inventory: &Inventory, manifest: &Manifest) -> Vec<Finding> {
    let files = inventory.with_loaded_side_files();
    let entries: Vec<_> = files.flat_map(Inventory::own_entries).collect();
    // An image that cannot be read has a finding of its own.
    let keys = examine::each(&inventory.context, &entries, |entry| {
        Ok(Key::new(
            entry.target(),
            &digest::sha256(&entry.image().data)?,
        ))
    });
    let present: HashSet<Key> = keys.into_iter().flatten().collect();

    let mut findings = Vec::new();
    let mut unlisted = present.clone();
    for row in &manifest.images {
        let Some(sha256) = &row.sha256 else {
            let message = format!("the manifest has no digest for {}", Name::from(&*row.file));
            findings.push(
                codes::MANIFEST_INCOMPLETE
                    .says(message)
                    .rated(Severity::Undecided),
            );
            continue;
        };
        let wanted = Key::new(&Target::new(row.target.clone()), sha256);
        unlisted.remove(&wanted);
        if !present.contains(&wanted) {
            findings.push(mismatch(row));
        }
    }

    if !unlisted.is_empty() {
        let images = count(unlisted.len(), "image");
        let message = format!("the file holds {images} that the manifest does not list");
        let fix = "extract the file again for a full manifest";
        findings.push(codes::MANIFEST_INCOMPLETE.says(message).fix(fix));
    }
    findings
}

fn mismatch(row: &ImageRow) -> Finding {
    let mut location = Location::default();
    if let Some(name) = &row.description.member {
        location = location.into_member(MemberStep {
            name: name.clone(),
            ..MemberStep::default()
        });
    }
    let message = format!(
        "no image for {} has the digest that the manifest gives {}",
        row.target,
        Name::from(&*row.file)
    );
    let finding = codes::MANIFEST_MISMATCH.says(message).at(&location);
    let finding = finding.symbols(&row.description.kernels);
    finding.fix("compare it with the original: `fatbundle diff OLD NEW`")
}
