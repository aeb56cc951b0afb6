//! Edits the files of a folder or package, and writes all of the result or nothing.

use crate::output::temporary;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fatbundle_format::{Error, ErrorKind, FilePath, Location, Region, Result};
use fatbundle_unbundler::files::{self, Exclusions, FileRef, Found, Links, Walk};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::package::Package;
use fatbundle_unbundler::{Context, Finding, Inventory};

use super::folder::{FolderEdit, StagedEdit};
use super::package::{self, PackedChange, Store};
use super::{FileEdit, FileOutput, Permissions};
use crate::output::Inputs;

/// The size of something, before and after an edit.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    /// Its bytes before.
    pub before: u64,
    /// Its bytes afterwards.
    pub after: u64,
}

/// One edit of a folder or package.
pub struct Rewrite<'a> {
    /// What the work runs in.
    pub context: &'a Context,
    /// The folder or package, as the user named it.
    pub path: &'a Path,
    /// The same, as it was found.
    pub root: &'a FileRef,
    /// Where the result goes. Without an output, only its size is worked out.
    pub output: Option<&'a Path>,
    /// The files that stay as they are.
    pub exclusions: &'a Exclusions,
    /// What the edit may cost.
    pub permissions: Permissions,
    /// Is told where the edit waits for another one on the same folder.
    pub on_long_wait: Option<fn(&Path)>,
}

/// Collects the new files in the order of the walk.
struct Collector<'a> {
    rewrite: &'a Rewrite<'a>,
    /// The sizes of the whole folder or package.
    sizes: Sizes,
    /// What the edit has to say so far.
    warnings: Vec<Finding>,
    /// Why files could not be edited. Where there is any such failure, nothing is written.
    failures: Vec<Error>,
    folder: Option<&'a FolderEdit>,
    store: &'a Store,
    on_disk: Vec<StagedEdit>,
    /// The position of each of those, by its path.
    positions: HashMap<PathBuf, usize>,
    /// The packages that the walk is in and that have changes, from the outermost inwards.
    open_packages: Vec<(Arc<Package>, Vec<PackedChange>)>,
    /// The new form of the package that the user named.
    new_root: Option<Region>,
    counted_packages: HashSet<FilePath>,
    unwritable: HashSet<FilePath>,
}

/// The new form of a file, made ready for the place where it lies.
enum Staged {
    OnDisk(Option<StagedEdit>, u64),
    InPackage(Arc<Package>, PackedChange),
    /// The file would change, but lies in this, which is only read.
    Unwritable(FilePath, &'static str),
}

impl Rewrite<'_> {
    /// Gives each binary to `edit`, on several threads, and writes the result.
    ///
    /// `edit` also returns a note on the file. `conclude` gets those notes in the order of the
    /// files, before anything counts, and may still refuse. Returns what `conclude` does.
    pub fn run<N: Send, R>(
        &self,
        edit: impl Fn(&Found, &Inventory) -> Result<(Option<FileEdit>, N)> + Sync,
        conclude: impl FnOnce(Vec<N>) -> Result<R>,
    ) -> Result<Rewritten<R>> {
        let folder = self.begin_folder()?;
        let store = Store::new(self.context);
        let mut collector = Collector::new(self, folder.as_ref(), &store);
        let walk = Walk::below(self.context, self.path, self.root, Links::Skip);
        let stager = Stager {
            rewrite: self,
            folder: folder.as_ref(),
            store: &store,
            protected: self.protected_files(&walk),
        };

        let mut notes = Vec::new();
        let work = files::for_each_file(
            self.context,
            walk.excluding(self.exclusions),
            |found| stager.edit(found, &edit),
            |found, result| {
                let staged = result.map(|(staged, note)| {
                    notes.extend(note);
                    staged
                });
                collector.add(found, staged)
            },
        );
        // A folder without files is copied all the same.
        if let Err(error) = work
            && error.kind() != ErrorKind::NoMatch
        {
            return Err(error);
        }
        collector.close_packages_outside(None);

        let Collector {
            sizes,
            mut warnings,
            failures,
            on_disk,
            new_root,
            ..
        } = collector;
        if !failures.is_empty() {
            return Ok(Rewritten::Failed(failures));
        }
        let conclusion = conclude(notes)?;
        match folder {
            Some(folder) => folder.commit(on_disk, self.permissions, &mut warnings)?,
            None => self.write_package(new_root, &mut warnings)?,
        }
        Ok(Rewritten::Done {
            sizes,
            warnings,
            conclusion,
        })
    }

    fn begin_folder(&self) -> Result<Option<FolderEdit>> {
        let root = self.root;
        if !root.is_folder() {
            return Ok(None);
        }
        let Some(folder) = root.path.on_disk() else {
            let refusal = Error::refused("a folder inside a package cannot be written by itself");
            return Err(refusal.hint("name the package").in_file(&root.path));
        };
        if is_image_folder(folder) {
            return Err(package::only_read("a container image").in_file(folder));
        }
        let begin = self
            .output
            .map(|to| FolderEdit::begin(self.context, folder, to, self.on_long_wait));
        begin.transpose()
    }

    /// Returns the first names of the files that are excluded under any of their names.
    fn protected_files(&self, walk: &Walk) -> HashSet<FilePath> {
        let excluded = walk
            .pending()
            .filter(|it| self.exclusions.contains(self.path, it.path()));
        excluded
            .filter_map(|found| found.hard_link_to.clone())
            .collect()
    }

    fn write_package(&self, new: Option<Region>, warnings: &mut Vec<Finding>) -> Result<()> {
        let Some(output) = self.output else {
            return Ok(());
        };
        let path = &self.root.path;
        let old = self.root.data(self.context)?;
        let mut files = FileOutput::new(self.context, &Inputs::changing(path));
        files.stage(
            path,
            &old,
            output,
            new.unwrap_or_else(|| old.clone()).into(),
        )?;
        files.commit(self.permissions, warnings)
    }
}

/// How an edit of a folder or package has ended.
pub enum Rewritten<R> {
    /// All was written.
    Done {
        /// The sizes of the whole folder or package.
        sizes: Sizes,
        /// What the edit has to say.
        warnings: Vec<Finding>,
        /// What the caller made of its notes.
        conclusion: R,
    },
    /// These files could not be edited, so nothing was written.
    Failed(Vec<Error>),
}

/// An OCI layout, or what `docker save` writes, names each layer by its digest.
fn is_image_folder(folder: &Path) -> bool {
    let manifest = std::fs::read(folder.join("manifest.json")).unwrap_or_default();
    let is_dockers = [&b"\"Layers\""[..], b"\"layers\""]
        .iter()
        .any(|key| memchr::memmem::find(&manifest, key).is_some());
    folder.join("oci-layout").is_file()
        || (is_dockers && memchr::memmem::find(&manifest, b"onfig\"").is_some())
}

/// Does the part of the work that several threads can do at once.
struct Stager<'a> {
    rewrite: &'a Rewrite<'a>,
    folder: Option<&'a FolderEdit>,
    store: &'a Store,
    protected: HashSet<FilePath>,
}

impl Stager<'_> {
    fn edit<N>(
        &self,
        found: &Found,
        edit: impl Fn(&Found, &Inventory) -> Result<(Option<FileEdit>, N)>,
    ) -> Result<(Option<Staged>, Option<N>)> {
        // A hard link gets what its first name gets.
        if found.hard_link_to.is_some() || self.protected.contains(found.path()) {
            return Ok((None, None));
        }
        // Another run may be writing this file, or have been killed while it did.
        if found.file.package().is_none() && temporary::is_temporary(found.path().name()) {
            return Ok((None, None));
        }
        let inventory = found.open(self.rewrite.context)?;
        let (edit, note) = edit(found, &inventory)?;
        let Some(edit) = edit else {
            return Ok((None, Some(note)));
        };
        if let Some((path, what)) = self.unwritable_around(&found.file) {
            return Ok((Some(Staged::Unwritable(path, what)), None));
        }

        let mut staged = stage(self.folder, self.store, &found.file, found.size, &edit)?;
        if let Staged::InPackage(_, change) = &mut staged {
            change.remember_old(&inventory.root.data)?;
        }
        Ok((Some(staged), Some(note)))
    }

    /// Returns the package or image around `file` that is only read, with what it is.
    fn unwritable_around(&self, file: &FileRef) -> Option<(FilePath, &'static str)> {
        let root = &self.rewrite.root.path;
        let mut packages = std::iter::successors(file.package(), |package| package.outer.as_ref());
        if let Some(package) =
            packages.find(|it| it.path.below(root).is_some() && !package::has_writer(it))
        {
            return Some((package.path.clone(), package.format()));
        }

        let folders = file.path.steps()[0].ancestors().skip(1);
        let mut below_root = folders.take_while(|folder| folder.starts_with(root.name()));
        let image =
            below_root.find(|folder| file.package().is_some() && is_image_folder(folder))?;
        Some((image.into(), "a container image"))
    }
}

fn stage(
    folder: Option<&FolderEdit>,
    store: &Store,
    file: &FileRef,
    old_size: u64,
    edit: &FileEdit,
) -> Result<Staged> {
    if let Some(package) = file.package() {
        return Ok(Staged::InPackage(package.clone(), store.pack(file, edit)?));
    }
    let staged = folder.map(|folder| folder.stage(file.path.name(), old_size, edit));
    Ok(Staged::OnDisk(staged.transpose()?, edit.size()))
}

impl<'a> Collector<'a> {
    fn new(rewrite: &'a Rewrite<'a>, folder: Option<&'a FolderEdit>, store: &'a Store) -> Self {
        Self {
            rewrite,
            sizes: Sizes::default(),
            warnings: Vec::new(),
            failures: Vec::new(),
            folder,
            store,
            on_disk: Vec::new(),
            positions: HashMap::new(),
            open_packages: Vec::new(),
            new_root: None,
            counted_packages: HashSet::new(),
            unwritable: HashSet::new(),
        }
    }

    /// Takes the next file of the walk.
    fn add(&mut self, found: &Found, staged: Result<Option<Staged>>) -> Result<()> {
        self.rewrite.context.check()?;
        self.close_packages_outside(Some(found.path()));
        self.count(found);

        let added = staged.and_then(|staged| match staged {
            Some(staged) => self.add_staged(found.size, staged),
            None => self.add_hard_link(found),
        });
        self.failures.extend(added.err());
        Ok(())
    }

    /// Adds to the sizes the file on disk that `found` is or lies in.
    fn count(&mut self, found: &Found) {
        let root = &self.rewrite.root.path;
        let packages =
            std::iter::successors(found.file.package(), |package| package.outer.as_ref());
        let size = match packages
            .take_while(|it| it.path.below(root).is_some())
            .last()
        {
            Some(package) if self.counted_packages.insert(package.path.clone()) => {
                package.data.len()
            }
            None if found.hard_link_to.is_none() => found.size,
            _ => 0,
        };
        self.sizes.before += size;
        self.sizes.after += size;
    }

    fn add_staged(&mut self, old_size: u64, staged: Staged) -> Result<()> {
        match staged {
            Staged::OnDisk(edit, new_size) => {
                self.sizes.after = self.sizes.after + new_size - old_size;
                self.add_on_disk(edit);
            }
            Staged::InPackage(package, change) => self.add_packed(package, change),
            Staged::Unwritable(path, what) if path == self.rewrite.root.path => {
                if self.unwritable.insert(path.clone()) {
                    return Err(package::only_read(what).in_file(&path));
                }
            }
            Staged::Unwritable(path, what) => {
                if self.unwritable.insert(path.clone()) {
                    let message = format!(
                        "{}; it stays as it is",
                        package::only_read(what).description()
                    );
                    self.warnings
                        .push(codes::LEFT_AS_IT_IS.says(message).at(&Location::of(&path)));
                }
            }
        }
        Ok(())
    }

    fn add_on_disk(&mut self, edit: Option<StagedEdit>) {
        if let Some(edit) = edit {
            self.positions
                .insert(edit.path().into(), self.on_disk.len());
            self.on_disk.push(edit);
        }
    }

    fn add_packed(&mut self, package: Arc<Package>, change: PackedChange) {
        let mut open = self.open_packages.iter_mut();
        match open.find(|(own, _)| own.path == package.path) {
            Some((_, changes)) => changes.push(change),
            None => self.open_packages.push((package, vec![change])),
        }
    }

    fn add_hard_link(&mut self, found: &Found) -> Result<()> {
        let first = found.hard_link_to.as_ref().and_then(FilePath::on_disk);
        if let Some(folder) = self.folder
            && let Some(&position) = first.and_then(|first| self.positions.get(first))
        {
            let link = folder.stage_hard_link(found, &self.on_disk[position])?;
            self.add_on_disk(link);
        }
        Ok(())
    }

    /// Writes the packages that the walk has left on its way to `next`, or all at its end.
    fn close_packages_outside(&mut self, next: Option<&FilePath>) {
        while let Some((package, _)) = self.open_packages.last()
            && next
                .is_none_or(|next| next.package().is_none() || next.below(&package.path).is_none())
            && let Some((package, changes)) = self.open_packages.pop()
        {
            if self.failures.is_empty()
                && let Err(failure) = self.close(&package, changes)
            {
                self.failures.push(failure.in_file(&package.path));
            }
        }
    }

    /// The new package is itself an edit of the folder or package around it.
    fn close(&mut self, package: &Arc<Package>, changes: Vec<PackedChange>) -> Result<()> {
        let permissions = self.rewrite.permissions;
        let new = package::write(
            package,
            changes,
            self.store,
            permissions,
            &mut self.warnings,
        )?;
        if package.path == self.rewrite.root.path {
            self.sizes.after = new.len();
            self.new_root = Some(new);
            return Ok(());
        }

        let file = FileRef::of_package(package);
        let old_size = package.data.len();
        let staged = stage(
            self.folder,
            self.store,
            &file,
            old_size,
            &FileEdit::Write(new),
        )?;
        self.add_staged(old_size, staged)
    }
}
