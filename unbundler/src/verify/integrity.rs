//! Whether containers and images are sound, and agree with what is said about them.

use fatbundle_format::container::Format;
use fatbundle_format::gpu::{Arch, Model, Target};
use fatbundle_format::image::Details;
use fatbundle_format::{Kind, Name, Result};

use crate::finding::codes;
use crate::model::{Entry, Inventory, Unit};
use crate::{Finding, Severity, runtime};

/// Returns a finding for each part of `unit` that is damaged or cannot be read.
pub(super) fn faults(unit: &Unit) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for fault in unit.faults() {
        findings.push(codes::of_fault(fault)?.at(&unit.location));
    }
    Ok(findings)
}

/// A script or an empty file has no kernels to lose, but it is not what the user meant to check.
pub(super) fn no_binary(inventory: &Inventory) -> Option<Finding> {
    if !inventory.is_no_binary() {
        return None;
    }
    codes::of_fault(&inventory.require_known().err()?).ok()
}

/// Checks the file's own containers and images.
pub(super) fn check(inventory: &Inventory) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for unit in inventory.units() {
        findings.extend(faults(unit)?);
        let mut own = Vec::from_iter(stripped(unit));
        for entry in unit.entries().filter(|it| has_container(*it)) {
            own.extend(mismatch(entry));
            let by_runtime = runtime::of(entry.target().model).check_image(entry);
            own.extend(by_runtime.or_else(|| undecoded(entry)));
        }
        findings.extend(own.into_iter().map(|finding| finding.at(&unit.location)));
    }
    findings.dedup_by(|a, b| a.severity == Severity::Undecided && a == b);
    Ok(findings)
}

/// An image without one has no label that could be wrong, as its own header gave its target.
fn has_container(entry: Entry) -> bool {
    entry.format() != Format::BARE && !entry.format().is_embedded_image()
}

/// One finding stands for all images of `unit`, as they were stripped together.
fn stripped(unit: &Unit) -> Option<Finding> {
    let mut entries = unit.entries();
    let section = entries.find_map(|entry| entry.details()?.stripped_section)?;
    let message = format!(
        "its code object was stripped of the section {section}, without which AMD's runtime does \
         not load it"
    );
    let fix = "build it again, and keep code objects from `strip`, as with `dh_strip -X.hsaco`";
    Some(codes::IMAGE_STRIPPED.says(message).fix(fix))
}

fn mismatch(entry: Entry) -> Option<Finding> {
    let message = target_mismatch(entry.target(), entry.details()?)?;
    let fix = "pack the image under its own target, or `fatbundle replace` it with the right one";
    Some(codes::IMAGE_TARGET_MISMATCH.says(message).fix(fix))
}

fn undecoded(entry: Entry) -> Option<Finding> {
    // GFX sections are opaque by their nature.
    let is_unknown = entry.kind() == Some(Kind::Opaque)
        && !entry.image().data.is_empty()
        && !entry.is(Model::Gfx);
    if !is_unknown && entry.format() != Format::UNDECODED {
        return None;
    }
    Some(codes::UNDECODED.says(format!(
        "the device code for {} is in a form that is not decoded, so its kernels cannot be checked",
        entry.target()
    )))
}

/// Returns why an image with these `details` does not fit `target`, if it does not.
pub fn target_mismatch(target: &Target, details: &Details) -> Option<String> {
    if is_of_right_kind(target, details) {
        let named = target.gpu.as_ref()?;
        return runtime::rules_for(named).mislabelled(target, details);
    }

    let mut what = details.kind.name().to_owned();
    if let Some(name) = details.devices.first().or(details.arch.as_ref()) {
        what += &format!(" for {}", Name::from(name.as_str()));
    }
    Some(format!(
        "the image stored as {target} is {what}, which that target cannot run"
    ))
}

fn is_of_right_kind(target: &Target, details: &Details) -> bool {
    let wanted = target.arch;
    let processor = target.parts().processor;
    match details.kind {
        _ if wanted == Arch::Other => true,
        Kind::Zebin | Kind::IntelGpuLegacy | Kind::IntelGpuArchive => {
            wanted.is_spir() && wanted != Arch::IntelCpu
        }
        Kind::CpuAot => (wanted.is_spir() && wanted != Arch::IntelGpu) || wanted == Arch::X86_64,
        Kind::CudaFatbin => wanted == Arch::Nvptx,
        Kind::AmdCodeObject => {
            let is_named = details.devices.iter().all(|device| device == processor);
            wanted == Arch::Amdgcn && (processor.is_empty() || is_named)
        }
        // Intel's OpenMP wraps SPIR-V in an ELF file, and its native CPU device runs host code.
        Kind::Elf if wanted.is_spir() && target.model == Model::OpenMp => true,
        _ => {
            let takes_spirv = wanted.is_spir() || processor == "amdgcnspirv";
            let own = details.arch.as_deref().map(Arch::of);
            own.is_none_or(|arch| arch == wanted || (arch.is_spir() && takes_spirv))
        }
    }
}
