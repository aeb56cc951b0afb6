//! The checks of a wheel whose kernel stores `split` has moved to device wheels.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::gpu::Gpu;
use fatbundle_format::{Name, Result};

use crate::companions::{self, DeviceWheel, WheelSet};
use crate::files::{FileRef, Found};
use crate::finding::codes;
use crate::stores::{self, Store};
use crate::{Context, Finding, Severity, gpus};

/// Checks `found` if it is a list of wheels, for the named `gpus`.
///
/// Adds to `judged` those for whose maker the other wheels have code.
pub fn check(
    context: &Context,
    found: &Found,
    gpus: &[Gpu],
    judged: &mut Vec<Gpu>,
) -> Result<Vec<Finding>> {
    let file = &found.file;
    let Some(set) = WheelSet::read(context, file)? else {
        return Ok(Vec::new());
    };
    let folder = file.path.name().parent().unwrap_or(Path::new(""));
    let mut devices = set.devices.iter();
    if devices.any(|it| folder.ends_with(companions::dist_info_of(&it.wheel))) {
        // This is a device wheel's copy. Its host shows where both run.
        if companions::is_walked_with(found, &set.host) {
            judged.extend_from_slice(gpus);
        }
        return Ok(Vec::new());
    }

    let mut findings = Vec::from_iter(missing_wheels(&set, file, gpus));
    if !gpus.is_empty() {
        findings.extend(check_moved_stores(context, file, gpus, judged));
    }
    Ok(findings)
}

fn missing_wheels(set: &WheelSet, list: &FileRef, gpus: &[Gpu]) -> Option<Finding> {
    let mut missing: Vec<&DeviceWheel> = set.devices.iter().collect();
    missing.retain(|device| !companions::is_beside(list, &device.wheel));
    if missing.is_empty() {
        return None;
    }

    let mut severity = Severity::Error;
    if set.optional && missing.len() < set.devices.len() {
        if missing.iter().any(|device| is_for_any(device, gpus)) {
            missing.retain(|device| is_for_any(device, gpus));
        } else {
            severity = Severity::Note;
        }
    }

    let wheels: Vec<Name> = missing.iter().map(|it| it.wheel.as_str().into()).collect();
    let message = format!(
        "its kernel stores were moved to device wheels, and these are not there: {}",
        Name::list(&wheels)
    );
    let finding = codes::COMPANION_MISSING.says(message).rated(severity);
    Some(finding.fix(companions::install_command(&wheels)?))
}

fn is_for_any(device: &DeviceWheel, gpus: &[Gpu]) -> bool {
    gpus.iter()
        .any(|gpu| device.gpus.contains(&gpu.to_string()))
}

/// Once the wheels are installed, the walk meets the stores themselves, and this finds none.
fn check_moved_stores(
    context: &Context,
    list: &FileRef,
    gpus: &[Gpu],
    judged: &mut Vec<Gpu>,
) -> Vec<Finding> {
    let mut by_folder: BTreeMap<PathBuf, Vec<Arc<Store>>> = BTreeMap::new();
    for part in stores::stores_in_other_wheels(context, &list.with_name(Path::new(""))) {
        if !part.labels_of_code().is_empty() {
            let folder = stores::folder_in_wheel(&part);
            by_folder.entry(folder).or_default().push(part);
        }
    }

    let mut findings = Vec::new();
    for (folder, parts) in &by_folder {
        for gpu in gpus {
            let Some(part) = parts.iter().find(|part| part.has_maker_of(gpu)) else {
                continue;
            };
            judged.push(gpu.clone());
            if !stores::serves(context, part, gpu) {
                let message = format!(
                    "the store {} has nothing for {} in the device wheels that are there",
                    Name::of_path(folder),
                    gpus::with_products(gpu)
                );
                findings.push(codes::GPU_UNSUPPORTED.says(message).on([gpu]));
            }
        }
    }
    findings
}
