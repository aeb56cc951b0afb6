//! Lists the files of one folder or package, and works out how they are related.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::{Error, FilePath, Result};

use super::folder::{self, FolderEntry};
use super::{FileRef, Found, Library, Tree, copies, image_folders};
use crate::io::system::{self, Identity};
use crate::package::{self, Package, PackageFormat, sniff};
use crate::{Context, stores};

/// What a walk does with the symbolic links that lead to no file of their own tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    /// They are read as files and folders. One that is named like a binary must lead somewhere.
    Follow,
    /// They are passed over, as the bytes behind them are not the tree's own.
    Skip,
}

/// The files of these folders are not stored anywhere, and reading one may never end.
const SYSTEM_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];

/// Lists the trees below one of the user's arguments.
#[derive(Clone, Copy)]
pub(super) struct Lister<'a> {
    pub context: &'a Context,
    pub argument: usize,
    pub links: Links,
}

/// The files of a tree, while it is being listed.
#[derive(Default)]
struct Gathered {
    files: Vec<Found>,
    /// The symbolic links, by the file or folder that they lead to.
    links: HashMap<FilePath, Vec<FilePath>>,
    /// The first name of each file on disk.
    first_names: HashMap<Identity, FilePath>,
    /// The real paths of the folders that have been listed.
    folders: HashSet<PathBuf>,
}

impl Lister<'_> {
    /// Returns the file that the user named, or the files of that folder.
    pub(super) fn named(self, file: FileRef) -> Vec<Found> {
        if !file.is_folder() {
            return vec![self.classified(&Found::new(file, self.argument))];
        }
        match file.package() {
            Some(package) => self.package(package, file.path.clone(), file.path.name()),
            None => self.folder(file.path.name()),
        }
    }

    /// Fills in what the first bytes of a file say.
    fn classified(self, found: &Found) -> Found {
        if let Some(packed) = found.file.packed() {
            return found.clone().described_by(packed);
        }

        let mut found = found.clone();
        let read = found.data(self.context).and_then(|data| {
            found.size = data.len();
            found.class = package::classify(&data.head(sniff::HEAD)?, data.len());
            Ok(())
        });
        match read {
            Ok(()) => found,
            Err(fault) => found.failed(fault),
        }
    }

    fn folder(self, folder: &Path) -> Vec<Found> {
        let mut gathered = Gathered::default();
        self.gather_folder(folder, &mut gathered);
        gathered.files = self
            .context
            .map(&gathered.files, |found| self.classified(found));
        self.into_tree(gathered, folder.into(), None)
    }

    fn gather_folder(self, folder: &Path, gathered: &mut Gathered) {
        let real_folder = folder.canonicalize().unwrap_or_default();
        gathered.folders.insert(real_folder.clone());

        for entry in folder::list(self.context, folder) {
            match entry {
                Ok(entry) if entry.metadata.is_file() => self.gather_file(&entry, gathered),
                Ok(entry) if entry.metadata.is_symlink() => {
                    self.gather_link(entry.path, folder, &real_folder, gathered);
                }
                Ok(_) => {}
                Err(fault) => {
                    let file = FileRef::on_disk(fault.location().file.name());
                    let found = Found::new(file, self.argument);
                    gathered.files.push(found.failed(fault));
                }
            }
        }
    }

    fn gather_file(self, entry: &FolderEntry, gathered: &mut Gathered) {
        let mut found = Found::new(FileRef::on_disk(&entry.path), self.argument);
        let identity = system::identity(&entry.path, &entry.metadata);
        found.hard_link_to = gathered.first_names.get(&identity).cloned();
        if found.hard_link_to.is_none() {
            gathered.first_names.insert(identity, found.path().clone());
        }
        gathered.files.push(found);
    }

    fn gather_link(
        self,
        link: PathBuf,
        folder: &Path,
        real_folder: &Path,
        gathered: &mut Gathered,
    ) {
        let Ok(target) = link_target(&link, real_folder) else {
            self.gather_dangling(FileRef::on_disk(&link), gathered);
            return;
        };
        if let Ok(below) = target.strip_prefix(real_folder) {
            let file = FilePath::from(&folder.join(below));
            gathered.links.entry(file).or_default().push((&link).into());
            return;
        }

        let is_system = SYSTEM_FOLDERS.iter().any(|own| target.starts_with(own));
        if self.links == Links::Skip || is_system {
            return;
        }
        let Ok(metadata) = target.metadata() else {
            return;
        };
        if metadata.is_file() {
            let entry = FolderEntry {
                path: link,
                metadata,
            };
            self.gather_file(&entry, gathered);
            return;
        }

        // A link to a folder above one that is being listed would lead round in a circle.
        let is_listed = gathered
            .folders
            .iter()
            .any(|listed| listed.starts_with(&target) || target.starts_with(listed));
        if metadata.is_dir() && !is_listed {
            self.gather_folder(&link, gathered);
        }
    }

    fn gather_dangling(self, link: FileRef, gathered: &mut Gathered) {
        if self.links == Links::Follow && sniff::is_named_like_binary(link.path.name()) {
            let fault = Error::unsupported("this link leads to no file");
            let found = Found::new(link, self.argument);
            gathered.files.push(found.failed(fault));
        }
    }

    /// Returns the files of `package` from `folder` down. `path` is the way to that folder.
    pub(super) fn package(
        self,
        package: &Arc<Package>,
        path: FilePath,
        folder: &Path,
    ) -> Vec<Found> {
        let mut gathered = Gathered::default();
        let mut first_names = HashMap::new();
        for (name, packed) in package.below(folder) {
            let file = FileRef::in_package(package, name);
            if !packed.is_link() {
                let mut found = Found::new(file, self.argument).described_by(packed);
                if let Some(place) = packed.place {
                    found.hard_link_to = first_names.get(&place).cloned();
                    first_names.entry(place).or_insert(found.path().clone());
                }
                gathered.files.push(found);
            } else if let Some((target, _)) = package.find(name) {
                let links = gathered.links.entry(package.path.inside(target));
                links.or_default().push(file.path);
            } else if let Some(target) = package.listing.follow(name)
                && package.listing.below(&target).next().is_some()
            {
                let links = gathered.links.entry(package.path.inside(&target));
                links.or_default().push(file.path);
            } else {
                self.gather_dangling(file, &mut gathered);
            }
        }

        for fault in package.faults() {
            let found = Found::new(FileRef::of_package(package), self.argument);
            gathered.files.push(found.failed(fault.clone()));
        }
        self.into_tree(gathered, path, Some(package.clone()))
    }

    fn into_tree(
        self,
        mut gathered: Gathered,
        path: FilePath,
        package: Option<Arc<Package>>,
    ) -> Vec<Found> {
        image_folders::collapse(self.context, &mut gathered.files);
        let mut libraries = Vec::new();
        for found in &mut gathered.files {
            found.links = gathered.links.remove(found.path()).unwrap_or_default();
            if !found.is_binary() {
                continue;
            }
            for name in found.links.iter().chain([found.path()]) {
                libraries.push(Library {
                    name: name.clone(),
                    file: found.file.clone(),
                });
            }
        }
        // The links that are left lead to folders.
        let stores = stores::assign(&path, &mut gathered.files, &gathered.links);
        copies::mark(self.context, &mut gathered.files);

        let tree = Arc::new(Tree {
            path,
            package,
            libraries,
            stores,
            folder_links: gathered.links,
        });
        for found in &mut gathered.files {
            found.tree = Some(tree.clone());
        }
        gathered.files
    }
}

/// Returns the real path of what `link` leads to.
///
/// An unpacked system has absolute links that mean its own files, so those come first.
fn link_target(link: &Path, real_folder: &Path) -> std::io::Result<PathBuf> {
    if let Ok(below_root) = link.read_link()?.strip_prefix("/")
        && real_folder.join(below_root).symlink_metadata().is_ok()
    {
        let own = real_folder.join(below_root);
        let is_plain = !own.is_symlink();
        return Ok(if is_plain { own } else { real_folder.into() });
    }
    link.canonicalize()
}

/// Returns the files of the package that `found` is.
///
/// One without any stands for itself, as a file that is no binary. So does a container image,
/// unless the walk `enters_container_images`.
pub(super) fn unpack(
    context: &Context,
    found: &Found,
    links: Links,
    enters_container_images: bool,
) -> Result<Vec<Found>> {
    let lister = Lister {
        context,
        argument: found.argument,
        links,
    };
    let mut files = Vec::new();
    let mut image = None;
    if let Some(saved) = found.file.open_as_saved(context)? {
        if saved.format() == PackageFormat::ContainerImage && !enters_container_images {
            image = Some(Arc::new(saved));
        } else {
            let package = saved.with_layers_applied()?;
            files = lister.package(&package, package.path.clone(), Path::new(""));
        }
    }
    if found.store.is_some() {
        for file in &mut files {
            file.store = found.store.clone();
        }
    }
    if files.is_empty() {
        let mut itself = found.clone();
        itself.class = package::Class::Plain;
        itself.container_image = image;
        files.push(itself);
    }
    Ok(files)
}
