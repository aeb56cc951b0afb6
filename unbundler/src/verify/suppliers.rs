//! The libraries of a folder or package that the loader would bring along with a file.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use fatbundle_format::host::Object;
use fatbundle_format::host::elf_tables::Dynamic;
use fatbundle_format::{Name, Result, archive};
use object::elf::{DT_RPATH, DT_RUNPATH, DT_STRSZ, DT_STRTAB};

use crate::files::{FileRef, Library, Tree};
use crate::model::Inventory;

/// Returns the libraries of `tree` that `file` needs, and those that they need in turn.
///
/// One that cannot be read is left out, as it has a finding of its own.
pub(super) fn of(file: &Inventory, tree: &Tree) -> Vec<Inventory> {
    let mut suppliers = Vec::new();
    let mut seen = HashSet::from([file.path().clone()]);
    let mut pending = needed_by(file, tree);
    while let Some(next) = pending.pop() {
        if seen.insert(next.path.clone())
            && let Ok(library) = Inventory::open_file(&file.context, next)
        {
            let library = library.with_side_files();
            library.read_all();
            pending.extend(needed_by(&library, tree));
            suppliers.push(library);
        }
    }
    suppliers
}

/// Of several with one name, that on the file's own search path is taken, and else the nearest.
fn needed_by<'a>(file: &Inventory, tree: &'a Tree) -> Vec<&'a FileRef> {
    let Some(Ok(Some(object))) = file.linked().map(|unit| unit.object()) else {
        return Vec::new();
    };
    let own_folder = normalized(&file.path().name().join(".."));
    let mut searched = Vec::new();
    for folder in search_path(&object).unwrap_or_default() {
        searched.push(normalized(&own_folder.join(folder.trim_start_matches('/'))));
    }

    let mut needed = Vec::new();
    for name in &file.root.host().libraries {
        let namesakes = tree.libraries.iter().filter(|it| is_named(it, name));
        let best = namesakes.min_by_key(|library| {
            let folder = normalized(&library.name.name().join(".."));
            let on_path = searched.iter().position(|known| *known == folder);
            let shared = folder.iter().zip(&own_folder).take_while(|(a, b)| a == b);
            (on_path.unwrap_or(usize::MAX), Reverse(shared.count()))
        });
        needed.extend(best.map(|library| &library.file));
    }
    needed
}

/// Letter case does not count, as on Windows.
fn is_named(library: &Library, needed: &Name) -> bool {
    let own = library.name.file_name().as_encoded_bytes();
    own.eq_ignore_ascii_case(archive::base_name(needed))
}

/// Resolves `.` and `..` without looking at any disk.
fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => {
                normal.pop();
            }
            part => normal.push(part),
        }
    }
    normal
}

/// Returns the folders of `RUNPATH` or `RPATH` that start at the file's own, relative to that.
fn search_path(object: &Object) -> Result<Vec<String>> {
    let Some(header) = object.elf() else {
        return Ok(vec![String::new()]);
    };
    let dynamic = Dynamic::read(object, header)?;
    let Some(offset) = dynamic.get(DT_RUNPATH).or(dynamic.get(DT_RPATH)) else {
        return Ok(Vec::new());
    };

    let strings = dynamic.table(object, DT_STRTAB, DT_STRSZ);
    let list = Name::from(strings.c_string(offset, "the search path")?);
    let mut folders = Vec::new();
    for folder in list.text().split(':') {
        let relative = folder
            .strip_prefix("$ORIGIN")
            .or(folder.strip_prefix("${ORIGIN}"));
        folders.extend(relative.map(String::from));
    }
    Ok(folders)
}
