//! How DPC++ does its device link.

use fatbundle_format::container::Format;

use super::symbol_table;
use crate::Finding;
use crate::finding::codes;
use crate::link::{Link, Linked};
use crate::runtime::repair_command;
use crate::survey::Code;

pub(super) fn is_new(code: &Code) -> bool {
    code.format == Format::OFFLOAD_BINARY
}

pub(super) fn is_on(link: &Link) -> bool {
    let by_default = link.tool.starts_with("dpcpp") && !link.has(&["-fno-sycl"], &[]);
    link.is_compiler() && (by_default || link.has(&["-fsycl"], &["-fno-sycl"]))
}

pub(super) fn check_device_link(item: &Linked, code: &Code) -> Option<Finding> {
    if is_new(code) && !item.link.has(&["-offload-new-driver"], &["-no-offload-new-driver"]) {
        let message = "it was compiled with --offload-new-driver, so the old driver does not see its device code";
        return Some(codes::LINK_WRONG_DRIVER.says(message).fix("add --offload-new-driver to the link"));
    }
    if item.is_searched() && !symbol_table::unlisted_kernels(item.part).is_empty() {
        let message = "its kernels are not listed in .tgtsym, so the driver passes them over";
        return Some(codes::TGTSYM_MISSING.says(message).fix(repair_command(item.survey.path(), "")));
    }
    let is_compiled = |name: &str| {
        name.contains("_gpu_")
            || item.part.code.iter().any(|code| name.split('-').next() == Some(code.target().parts().arch))
    };
    (!item.link.value("-fsycl-targets=")?.split(',').any(is_compiled)).then(|| {
        let message = format!("it was compiled for {}, which -fsycl-targets does not name", code.target());
        codes::LINK_TARGET_MISMATCH.says(message).fix("compile and link with the same -fsycl-targets")
    })
}
