//! Lays one layer of a container image over the earlier ones.

use std::path::{Path, PathBuf};

use fatbundle_format::Name;

use crate::io::system;
use crate::package::listing::{Listing, normal};

/// Starts the name of an entry that deletes a file or folder of the earlier layers.
pub const WHITEOUT: &str = ".wh.";

/// Names the entry that deletes all that earlier layers have in its folder.
pub const OPAQUE: &str = ".wh..wh..opq";

/// Changes `files` as unpacking `layer` over them would.
pub fn apply(files: &mut Listing, mut layer: Listing) {
    join_outward_links(files, &mut layer);
    let mut resolver = Resolver::default();
    for folder in &layer.folders {
        let real_name = resolver.real_name(files, folder);
        if files.entries.remove(&real_name).is_some() {
            resolver = Resolver::default();
        }
    }

    // A whiteout hides nothing of its own layer, wherever it stands.
    for name in layer.entries.keys() {
        if let Some(hidden) = hidden_by(name) {
            let real_name = Resolver::default().real_name(files, &hidden);
            remove_below(files, &real_name);
        }
    }

    let mut resolver = Resolver::default();
    for (name, file) in layer.entries {
        if !is_whiteout(&name) {
            let real_name = resolver.real_name(files, &name);
            remove_below(files, &real_name);
            files.entries.insert(real_name, file);
        }
    }
    files.faults.append(&mut layer.faults);
}

/// Makes each hard link to a file of an earlier layer a name of that file.
fn join_outward_links(files: &Listing, layer: &mut Listing) {
    for name in &layer.outward_links {
        if let Some(link) = layer.entries.get_mut(name)
            && let Some((_, file)) = link.link_target().and_then(|target| files.find(target))
        {
            *link = file.clone();
        }
    }
}

/// Returns whether the entry `name` deletes something, and is no file.
pub fn is_whiteout(name: &Path) -> bool {
    hidden_by(name).is_some()
}

/// Returns the file or folder that the entry `name` deletes, if that is a whiteout.
pub fn hidden_by(name: &Path) -> Option<PathBuf> {
    let own_name = name.file_name()?.as_encoded_bytes();
    let deleted = own_name.strip_prefix(WHITEOUT.as_bytes())?;
    if own_name == OPAQUE.as_bytes() {
        return Some(name.parent()?.into());
    }
    if deleted.is_empty() {
        // It is invalid, and must not delete its folder.
        return Some(name.into());
    }
    Some(name.with_file_name(system::path_from_bytes(deleted)))
}

fn remove_below(files: &mut Listing, name: &Path) {
    let names: Vec<PathBuf> = files.below(name).map(|(name, _)| name.clone()).collect();
    for name in names {
        files.entries.remove(&name);
    }
}

/// Finds where names land whose folders may be links. Most follow one of the same folder.
#[derive(Default)]
pub struct Resolver {
    folder: PathBuf,
    real_folder: PathBuf,
}

impl Resolver {
    /// Returns where an entry called `name` lands among `files`.
    pub fn real_name(&mut self, files: &Listing, name: &Path) -> PathBuf {
        let (Some(folder), Some(own_name)) = (name.parent(), name.file_name()) else {
            return name.into();
        };
        if folder != self.folder {
            self.folder = folder.into();
            self.real_folder = files.follow(folder).unwrap_or(folder.into());
        }
        normal(&Name::of_path(self.real_folder.join(own_name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::package::packed_file::{Class, PackedFile, Storage};

    /// `a/` is a folder, `a>b` a symbolic link, `a=b` a hard link, and all else a file.
    fn layer(entries: &str) -> Listing {
        let mut layer = Listing::default();
        for entry in entries.split(' ') {
            if let Some(folder) = entry.strip_suffix('/') {
                layer.folders.push(folder.into());
            } else if let Some((name, target)) = entry.split_once(['>', '=']) {
                let link = PackedFile::link(target.into());
                layer.entries.insert(name.into(), link);
                if entry.contains('=') {
                    layer.outward_links.push(name.into());
                }
            } else {
                let file = PackedFile::new(0, Class::Plain, Storage::Ready(Vec::new().into()));
                layer.entries.insert(entry.into(), file);
            }
        }
        layer
    }

    fn files_left(lower: &str, upper: &str) -> String {
        let mut files = Listing::default();
        apply(&mut files, layer(lower));
        apply(&mut files, layer(upper));
        let regular = files.entries.iter().filter(|(_, file)| !file.is_link());
        let names: Vec<_> = regular.map(|(name, _)| name.to_string_lossy()).collect();
        names.join(" ")
    }

    #[test]
    fn whiteouts_hide_only_what_earlier_layers_have() {
        assert_eq!(files_left("a b/c bb", ".wh.a .wh.b a"), "a bb");
        assert_eq!(files_left("a/b/c d", "a/+ a/.wh..wh..opq"), "a/+ d");
        assert_eq!(files_left("a/b", "a/.wh."), "a/b");
    }

    #[test]
    fn files_and_folders_replace_each_other() {
        assert_eq!(files_left("a/b c", "a c/ c/d"), "a c/d");
    }

    #[test]
    fn links_of_earlier_layers_are_followed_unless_a_folder_replaces_them() {
        assert_eq!(files_left("lib>usr/lib", "lib/x"), "usr/lib/x");
        assert_eq!(files_left("lib>usr/lib", "lib/ lib/x"), "lib/x");
    }

    #[test]
    fn a_hard_link_keeps_a_file_that_its_layer_deletes() {
        assert_eq!(files_left("a", "b=/a .wh.a"), "b");
    }
}
