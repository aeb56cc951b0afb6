//! How DPC++ does its device link.

use fatbundle_format::container::Format;
use fatbundle_format::gpu::{Arch, Model, Target};

use super::symbol_table;
use crate::finding::codes;
use crate::link::{Link, Linked};
use crate::model::{Entry, Unit};
use crate::runtime::repair_command;
use crate::wording::quote;
use crate::{Finding, Severity};

/// Returns whether `entry` was compiled with `--offload-new-driver`.
pub fn is_new(entry: Entry) -> bool {
    entry.format() == Format::OFFLOAD_BINARY
}

/// Returns whether `unit` was compiled by a release up to 2022.1, whose namespace is `cl::sycl`.
pub fn is_of_2022(unit: &Unit) -> bool {
    unit.host().imports_any("_ZN2cl4sycl")
}

/// Returns whether SYCL is turned on in `link`.
pub(super) fn is_on(link: &Link) -> bool {
    let by_default = link.tool.starts_with("dpcpp") && !link.has(&["-fno-sycl"], &[]);
    link.is_compiler() && (by_default || link.has(&["-fsycl"], &["-fno-sycl"]))
}

pub(super) fn check_device_link(item: &Linked, entry: Entry) -> Option<Finding> {
    let has_new_driver = item
        .link
        .has(&["-offload-new-driver"], &["-no-offload-new-driver"]);
    if is_new(entry) && !has_new_driver {
        let message = "it was compiled with --offload-new-driver, so the old driver does not see \
                       its device code";
        let fix = "add --offload-new-driver to the link";
        return Some(codes::LINK_WRONG_DRIVER.says(message).fix(fix));
    }

    let file = item.inventory.path();
    if item.is_searched() && !symbol_table::unlisted_kernels(item.unit).is_empty() {
        let message = "its kernels are not listed in .tgtsym, so the driver passes them over";
        return Some(
            codes::TGTSYM_MISSING
                .says(message)
                .fix(repair_command(file, "")),
        );
    }
    if item.input.by_name && is_of_2022(item.unit) {
        let message = "it is given with -l, where the driver of 2022 does not look for device code";
        let fix = format!("name it as {}", quote(&file.to_name()));
        return Some(codes::LINK_ARCHIVE_SKIPPED.says(message).fix(fix));
    }
    target_mismatch(item, entry)
}

/// Returns whether `name`, an item of `-fsycl-targets`, stands for `target`.
fn is_named(target: &Target, name: &str) -> bool {
    let named = Target::of(Model::Sycl, name.trim().as_bytes());
    match name.split_once("_gpu_") {
        Some(("nvidia", _)) => target.arch == Arch::Nvptx,
        Some(("amd", _)) => target.arch == Arch::Amdgcn,
        Some(_) => {
            target.arch == Arch::IntelGpu && (target.gpu.is_none() || target.gpu == named.gpu)
        }
        None => target.parts().arch == named.parts().arch,
    }
}

fn target_mismatch(item: &Linked, entry: Entry) -> Option<Finding> {
    let (names, cause) = match item.link.value("-fsycl-targets=") {
        Some(names) => (names, "which -fsycl-targets does not name"),
        None if is_new(entry) => return None,
        None => ("spir64", "and plain -fsycl means spir64"),
    };
    let targets: Vec<&Target> = item.unit.unlinked(Model::Sycl).map(Entry::target).collect();
    for name in names.split(',') {
        if targets.iter().any(|target| is_named(target, name)) {
            return None;
        }
    }

    let message = format!("it was compiled for {}, {cause}", entry.target());
    let finding = codes::LINK_TARGET_MISMATCH.says(message);
    let finding = finding.fix("compile and link with the same -fsycl-targets");
    // Some drivers take generic code for another of Intel's targets.
    if targets.iter().any(|target| target.arch == Arch::Spirv) {
        return Some(finding.rated(Severity::Undecided));
    }
    Some(finding)
}
