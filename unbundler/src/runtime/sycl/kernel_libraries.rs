//! The libraries that `repair` writes beside a linked file, to register its kernels.

use std::path::Path;

use fatbundle_format::{Name, archive};

use crate::Finding;
use crate::files::FileRef;
use crate::finding::codes;
use crate::io::system;
use crate::model::{Inventory, SideFile, SideRole};
use crate::runtime::Scope;

/// How the names of such libraries end.
pub const KERNEL_LIBRARY_ENDINGS: [&str; 2] = [".kernels.so", ".kernels.dll"];

/// Returns where the linked `file`, which needs `libraries`, expects those that hold its kernels.
pub fn kernel_libraries(file: &FileRef, libraries: &[Name]) -> Vec<FileRef> {
    let mut found = Vec::new();
    for library in libraries {
        let name = library.strip_prefix(b"$ORIGIN/").unwrap_or(library);
        let mut endings = KERNEL_LIBRARY_ENDINGS.iter();
        if endings.any(|end| name.ends_with(end.as_bytes())) && archive::base_name(name) == name {
            found.push(file.beside(&system::path_from_bytes(name)));
        }
    }
    found
}

/// Returns the libraries of kernels that `host` loads by name.
pub(crate) fn side_files(host: &Inventory) -> Vec<SideFile> {
    let Some(Ok(Some(object))) = host.linked().map(|unit| unit.object()) else {
        return Vec::new();
    };
    let libraries = object.libraries().unwrap_or_default();
    let files = kernel_libraries(&host.file, &libraries).into_iter();
    files
        .map(|file| SideFile::open(&host.context, SideRole::KernelLibrary, file))
        .collect()
}

/// Checks that the loader will find each of them.
pub(super) fn check(scope: &Scope) -> Vec<Finding> {
    let mut findings = Vec::new();
    for side_file in &scope.inventory.side_files {
        if side_file.role != SideRole::KernelLibrary {
            continue;
        }
        let path = &side_file.file.path;
        let mut suppliers = scope.with.iter();
        if side_file.contents.is_some() {
            findings.extend(check_through_link(
                scope.inventory,
                path.file_name().as_ref(),
            ));
        } else if !suppliers.any(|other| other.path().file_name() == path.file_name()) {
            let message = format!(
                "{path} holds this file's kernels and must lie beside it, but is not there"
            );
            let finding = codes::KERNEL_LIBRARY_MISSING.says(message);
            findings.push(finding.fix("copy that library along with the file"));
        }
    }
    findings
}

/// A library's `$ORIGIN` is the folder of the name that it is loaded by. A program's is its real one.
fn check_through_link(host: &Inventory, library_name: &Path) -> Option<Finding> {
    let link = host.path().on_disk().filter(|path| path.is_symlink())?;
    let is_program = host.root.object().ok()??.find_section(".interp").is_some();
    let beside_link = link.with_file_name(library_name);
    if is_program || beside_link.is_file() {
        return None;
    }

    let message = format!(
        "loaded through this link, it looks for {}, which is not there",
        Name::of_path(&beside_link)
    );
    let fix = "link that library there too, or repair with --embed";
    Some(codes::KERNEL_LIBRARY_MISSING.says(message).fix(fix))
}
