//! How DPC++ does its device link.

use fatbundle_format::container::Format;
use fatbundle_format::target::{Arch, Model, Target};

use super::symbol_table;
use crate::finding::codes;
use crate::io::text::quote;
use crate::link::{Link, Linked};
use crate::runtime::repair_command;
use crate::survey::Code;
use crate::{Finding, Severity};

pub(super) fn is_new(code: &Code) -> bool {
    code.format == Format::OFFLOAD_BINARY
}

pub(super) fn is_on(link: &Link) -> bool {
    let by_default = link.tool.starts_with("dpcpp") && !link.has(&["-fno-sycl"], &[]);
    link.is_compiler() && (by_default || link.has(&["-fsycl"], &["-fno-sycl"]))
}

pub(super) fn check_device_link(item: &Linked, code: &Code) -> Option<Finding> {
    if is_new(code)
        && !item
            .link
            .has(&["-offload-new-driver"], &["-no-offload-new-driver"])
    {
        let message = "it was compiled with --offload-new-driver, so the old driver does not see its device code";
        return Some(
            codes::LINK_WRONG_DRIVER
                .says(message)
                .fix("add --offload-new-driver to the link"),
        );
    }
    if item.is_searched() && !symbol_table::unlisted_kernels(item.part).is_empty() {
        let message = "its kernels are not listed in .tgtsym, so the driver passes them over";
        return Some(
            codes::TGTSYM_MISSING
                .says(message)
                .fix(repair_command(item.survey.path(), "")),
        );
    }
    // Up to 2022.1 the runtime's namespace was `cl::sycl`.
    if item.input.by_name && item.part.host.imports_any("_ZN2cl4sycl") {
        let message = "it is given with -l, where the driver of 2022 does not look for device code";
        return Some(
            codes::LINK_ARCHIVE_SKIPPED
                .says(message)
                .fix(format!("name it as {}", quote(item.survey.path()))),
        );
    }
    target_mismatch(item, code)
}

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

fn target_mismatch(item: &Linked, code: &Code) -> Option<Finding> {
    let given = item.link.value("-fsycl-targets=");
    let names = given.or((!is_new(code)).then_some("spir64"))?;
    let targets = || item.part.unlinked(Model::Sycl).map(Code::target);
    if targets().any(|target| names.split(',').any(|name| is_named(target, name))) {
        return None;
    }
    let cause = if given.is_some() {
        "which -fsycl-targets does not name"
    } else {
        "and plain -fsycl means spir64"
    };
    let finding =
        codes::LINK_TARGET_MISMATCH.says(format!("it was compiled for {}, {cause}", code.target()));
    // Some drivers take generic code for another of Intel's targets.
    let severity = if targets().any(|target| target.arch == Arch::Spirv) {
        Severity::Warning
    } else {
        Severity::Error
    };
    Some(
        finding
            .rated(severity)
            .fix("compile and link with the same -fsycl-targets"),
    )
}
