//! Whether HIP code is there, and in a form that AMD's runtime takes.

use fatbundle_format::container::{Container, Format};
use fatbundle_format::gpu::Model;
use fatbundle_format::requests::Pointee;

use super::gpus::has_later_triple;
use super::kpack;
use super::symbols::BUNDLE_SYMBOL;
use crate::Finding;
use crate::finding::codes;
use crate::model::{Inventory, Unit};
use crate::runtime::ties::names;

/// AMD's runtime reads no more of a bundle's table.
const LONGEST_TABLE: usize = 4096;
const TABLE_HEADER_BYTES: usize = 32;
const TABLE_ROW_BYTES: usize = 24;

pub(super) fn file(inventory: &Inventory) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    let mut has_named_runtime = false;
    for unit in inventory.units() {
        let mut own = Vec::from_iter(absent_code(inventory, unit));
        for finding in unit.containers.iter().filter_map(bundle_form) {
            // One member says for all which runtime is needed.
            let names_runtime = finding.is(codes::HIP_RUNTIME_NEEDED);
            let is_told = own.contains(&finding) || (names_runtime && has_named_runtime);
            if !is_told {
                own.push(finding);
            }
            has_named_runtime |= names_runtime;
        }
        findings.extend(own.into_iter().map(|finding| finding.at(&unit.location)));
    }
    findings
}

/// Says what AMD's lookup makes of a bundle's form.
fn bundle_form(container: &Container) -> Option<Finding> {
    let is_for_runtime = container.format == Format::BUNDLE
        && (container.loaded || container.section.is_none())
        && container
            .images
            .iter()
            .any(|it| it.target.model == Model::Hip);
    if !is_for_runtime {
        return None;
    }

    let ids: usize = container.images.iter().map(|it| it.target.id.len()).sum();
    let table = TABLE_HEADER_BYTES + TABLE_ROW_BYTES * container.images.len() + ids;
    match container.options.compression.map(|it| it.version) {
        Some(1) => {
            let message = "its bundle is compressed in version 1, which the runtime of ROCm 6.3 \
                           does not take";
            let fix = "compress it in version 2, as with COMPRESSED_BUNDLE_FORMAT_VERSION=2";
            Some(codes::HIP_BUNDLE_UNUSABLE.says(message).fix(fix))
        }
        Some(3..) => {
            let message =
                "its bundle is compressed in version 3, which takes a runtime later than ROCm 6.3";
            let fix = "for earlier ones, compile with COMPRESSED_BUNDLE_FORMAT_VERSION=2";
            Some(codes::HIP_RUNTIME_NEEDED.says(message).fix(fix))
        }
        None if table > LONGEST_TABLE => {
            let message =
                "its bundle's table is longer than the 4096 bytes that AMD's runtime reads";
            let fix = "build for fewer targets, or for generic ones";
            Some(codes::HIP_BUNDLE_UNUSABLE.says(message).fix(fix))
        }
        _ if container
            .images
            .iter()
            .any(|it| has_later_triple(&it.target)) =>
        {
            let message = "its bundle has a triple such as amdgpu9.0a, which takes a runtime later than ROCm 6.3";
            let fix = "for earlier ones, compile for the triple amdgcn-amd-amdhsa";
            Some(codes::HIP_RUNTIME_NEEDED.says(message).fix(fix))
        }
        _ => None,
    }
}

fn has_wrapper_for(unit: &Unit, pointee: Pointee) -> bool {
    let mut wrappers = unit.wrappers().iter();
    wrappers.any(|wrapper| wrapper.model == Model::Hip && wrapper.points_at == pointee)
}

fn absent_code(inventory: &Inventory, unit: &Unit) -> Option<Finding> {
    if unit.is_linked() && has_wrapper_for(unit, Pointee::Undefined) {
        let message = "its relocatable HIP code had no device link, so loading fails with \
                       \"undefined symbol: __hip_fatbin\"";
        let fix = "link with `clang --hip-link -fgpu-rdc`";
        return Some(codes::DEVICE_LINK_MISSING.says(message).fix(fix));
    }
    if has_wrapper_for(unit, Pointee::External) {
        return kpack::absent(inventory);
    }

    let is_stripped = !unit.is_linked() && unit.containers.is_empty() && !unit.has_faults();
    if is_stripped && unit.host().imports_any(BUNDLE_SYMBOL) && !names::has_mark(unit) {
        let message =
            "the host code registers a HIP module whose relocatable device code was removed";
        let fix = "build it again, and leave its bundle sections in place";
        return Some(codes::DEVICE_CODE_REMOVED.says(message).fix(fix));
    }
    None
}
