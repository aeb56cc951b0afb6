//! Sets right the records that list changed files, in packages and in installations alike.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use fatbundle_format::{ErrorKind, FilePath, Location, Region, Result};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::records::{Algorithm, DPKG_FOLDER, Digest, Record, Revision, Row};
use fatbundle_unbundler::{Context, Finding};

use super::real_folders::RealFolders;
use super::{Permissions, detached};
use crate::output::lock;

/// The folders of a system that Debian's packages put libraries and programs into.
const DPKG_OWNED: [&str; 7] = ["usr", "opt", "lib", "lib64", "lib32", "bin", "sbin"];

/// A file that an edit has changed or removed.
pub(super) trait EditedFile: Sync {
    /// Returns the way to it.
    fn path(&self) -> &FilePath;

    /// Returns its size before the edit.
    fn old_size(&self) -> u64;

    /// Returns its size after the edit, or `None` where it is removed.
    fn new_size(&self) -> Option<u64>;

    /// Returns its digests before and after the edit.
    fn digests(&self, algorithm: Algorithm) -> Result<Digests>;
}

/// The digests of a file before and after an edit.
#[derive(Clone)]
pub(super) struct Digests {
    pub old: Digest,
    /// A removed file has none.
    pub new: Option<Digest>,
}

/// The edited files of one folder or package, and the way to find one by a record's row.
pub(super) struct Edited<'a> {
    context: &'a Context,
    /// Each by its real name.
    files: HashMap<PathBuf, &'a dyn EditedFile>,
    /// Most rows are for other files, which this tells without following any link.
    file_names: HashSet<OsString>,
    /// Returns the real name of the file that a name leads to.
    resolve: &'a (dyn Fn(&Path) -> Option<PathBuf> + Sync),
}

/// What the records have said about the edited files.
#[derive(Default)]
struct Testimony {
    /// The files that some record describes rightly.
    vouched: HashSet<FilePath>,
    /// The files that differ from a record, each with that record.
    disputed: Vec<(FilePath, FilePath)>,
}

type KnownDigests = HashMap<(FilePath, Algorithm), Digests>;

impl<'a> Edited<'a> {
    pub(super) fn new(
        context: &'a Context,
        files: impl IntoIterator<Item = (PathBuf, &'a dyn EditedFile)>,
        resolve: &'a (dyn Fn(&Path) -> Option<PathBuf> + Sync),
    ) -> Self {
        let mut by_real_name = HashMap::new();
        let mut file_names = HashSet::new();
        for (real_name, file) in files {
            file_names.insert(real_name.file_name().unwrap_or_default().into());
            by_real_name.insert(real_name, file);
        }
        Self {
            context,
            file_names,
            files: by_real_name,
            resolve,
        }
    }

    /// Makes it look at the rows of these symbolic links too, which may lead to edited files.
    pub(super) fn with_links<'l>(mut self, links: impl IntoIterator<Item = &'l Path>) -> Self {
        for link in links {
            if (self.resolve)(link).is_some_and(|real_name| self.files.contains_key(&real_name)) {
                self.file_names.extend(link.file_name().map(Into::into));
            }
        }
        self
    }

    fn file_of(&self, record: &Record, row: &Row) -> Option<&'a dyn EditedFile> {
        if !row.is_link && !self.file_names.contains(row.name.file_name()?) {
            return None;
        }
        let real_name = (self.resolve)(&record.base.join(&row.name))?;
        self.files.get(&real_name).copied()
    }

    /// Returns the new text of each of the `candidates` that is a record of an edited file.
    ///
    /// A file that already differs from its record never gets a fresh digest. It is refused, unless
    /// another record vouches for it, as conda's does for a library that it has relocated.
    pub(super) fn revise_records(
        &self,
        candidates: impl IntoIterator<Item = FileRef>,
        permissions: Permissions,
        warnings: &mut Vec<Finding>,
    ) -> Result<Vec<(FileRef, Region)>> {
        let _span = tracing::info_span!("revise records").entered();
        let mut concerned = Vec::new();
        let mut wanted = HashMap::new();
        for file in candidates {
            if let Some(record) = Record::at(file.path.name())
                && let Some(text) = self.read_if_concerned(&file, &record, &mut wanted)?
            {
                concerned.push((file, record, text));
            }
        }
        let digests = self.digests(wanted)?;

        let mut testimony = Testimony::default();
        let mut revised = Vec::new();
        for (file, record, text) in concerned {
            let new_text = record.revise(&text, &mut |row| {
                Ok(match self.file_of(&record, row) {
                    Some(edited) => testimony.revise(&file.path, row, edited, &digests),
                    None => Revision::Keep,
                })
            })?;
            if let Some(new_text) = new_text {
                detached::allow_change_of_text(&file.path, &text, permissions, warnings)?;
                detached::allow_change(&file.path, self.resolve, permissions, warnings)?;
                revised.push((file, Region::from(new_text)));
            }
        }
        let changed = self.files.values().filter(|it| it.new_size().is_some());
        let mut changed: Vec<&FilePath> = changed.map(|file| file.path()).collect();
        changed.sort_by_key(|path| path.name());
        for path in changed {
            detached::allow_change(path, self.resolve, permissions, warnings)?;
        }

        for (file, record) in testimony.disputed {
            if !testimony.vouched.contains(&file) {
                let message = format!(
                    "it differs from its record in {record}, so it was changed after it was built; \
                     that record is not renewed"
                );
                let loss = codes::FORCED.says(message).at(&Location::of(&file));
                permissions.allow(loss, "get an intact copy", warnings)?;
            }
        }
        Ok(revised)
    }

    /// Returns the text of a record that lists an edited file, and notes the digests that it needs.
    fn read_if_concerned(
        &self,
        file: &FileRef,
        record: &Record,
        wanted: &mut HashMap<(FilePath, Algorithm), &'a dyn EditedFile>,
    ) -> Result<Option<Vec<u8>>> {
        let text = file.data(self.context)?.read_all()?;
        let rows = match record.rows(&text) {
            // Another file may happen to have a record's name. It matters if it names an edited one.
            Err(fault) if fault.kind() == ErrorKind::Damaged && !self.is_named_in(&text) => {
                Vec::new()
            }
            rows => rows.map_err(|fault| fault.in_file(&file.path))?,
        };

        let mut is_concerned = false;
        for row in rows {
            let Some(edited) = self.file_of(record, &row) else {
                continue;
            };
            is_concerned = true;
            if let Some(digest) = row.digest
                && edited.new_size().is_some()
            {
                wanted.insert((edited.path().clone(), digest.algorithm), edited);
            }
        }
        if !is_concerned {
            return Ok(None);
        }
        Ok(Some(text))
    }

    fn is_named_in(&self, text: &[u8]) -> bool {
        let mut names = self.file_names.iter();
        names.any(|name| memchr::memmem::find(text, name.as_encoded_bytes()).is_some())
    }

    fn digests(
        &self,
        wanted: HashMap<(FilePath, Algorithm), &dyn EditedFile>,
    ) -> Result<KnownDigests> {
        let mut wanted = Vec::from_iter(wanted);
        wanted.sort_by_key(|(_, file)| std::cmp::Reverse(file.old_size()));
        let digests = self.context.map_in_turn(&wanted, |(key, file)| {
            Ok((key.clone(), file.digests(key.1)?))
        });
        digests.into_iter().collect()
    }
}

impl Testimony {
    fn revise(
        &mut self,
        record: &FilePath,
        row: &Row,
        file: &dyn EditedFile,
        digests: &KnownDigests,
    ) -> Revision {
        let Some(new_size) = file.new_size() else {
            return Revision::Remove;
        };
        let mut digest = None;
        if let Some(stated) = &row.digest {
            let Digests { old, new } = &digests[&(file.path().clone(), stated.algorithm)];
            if old != stated {
                if !row.is_link {
                    self.disputed.push((file.path().clone(), record.clone()));
                }
                return Revision::Keep;
            }
            self.vouched.insert(file.path().clone());
            digest = new.clone();
        } else if row.size.is_none() {
            return Revision::Keep;
        }

        Revision::Change {
            digest,
            old_size: file.old_size(),
            new_size,
        }
    }
}

/// Returns the files that may be records of `path`, and lie in or beside the folders above it.
///
/// `path` is a real path on disk.
pub(super) fn above(path: &Path) -> Vec<PathBuf> {
    let mut candidates = Vec::new();
    for folder in path.ancestors().skip(1) {
        for entry in listed(folder) {
            if entry.extension().is_some_and(|end| end == "dist-info") {
                candidates.push(entry.join("RECORD"));
            } else if entry.ends_with("conda-meta") {
                candidates.extend(listed(&entry));
            } else if entry.ends_with("info") {
                candidates.extend([entry.join("paths.json"), entry.join("files")]);
            } else if Record::at(&entry).is_some() && File::open(&entry).is_ok() {
                candidates.push(entry);
            }
        }

        let first_step = path
            .strip_prefix(folder)
            .ok()
            .and_then(|way| way.iter().next());
        if DPKG_OWNED
            .iter()
            .any(|owned| first_step == Some(owned.as_ref()))
        {
            let records = listed(&folder.join(DPKG_FOLDER));
            candidates.extend(records);
        }
    }

    candidates.retain(|file| Record::at(file).is_some() && file.is_file());
    candidates.sort();
    candidates.dedup();
    candidates
}

/// Returns the symbolic links in the folder of `path`, as those for a library's versions are.
pub(super) fn links_beside(path: &Path) -> Vec<PathBuf> {
    let mut links = path.parent().map(listed).unwrap_or_default();
    links.retain(|entry| entry.is_symlink());
    links
}

/// A folder that cannot be listed has no record that its user could read.
fn listed(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

/// A file on disk, whose new form waits in another.
pub(super) struct DiskEdit {
    pub context: Context,
    pub path: FilePath,
    pub old_size: u64,
    /// Where the new form waits, and its size. This is `None` for a file that is removed.
    pub new: Option<(PathBuf, u64)>,
}

impl EditedFile for DiskEdit {
    fn path(&self) -> &FilePath {
        &self.path
    }

    fn old_size(&self) -> u64 {
        self.old_size
    }

    fn new_size(&self) -> Option<u64> {
        self.new.as_ref().map(|(_, size)| *size)
    }

    fn digests(&self, algorithm: Algorithm) -> Result<Digests> {
        let old = algorithm.digest(&FileRef::on_disk(self.path.name()).data(&self.context)?)?;
        let Some((new, _)) = &self.new else {
            return Ok(Digests { old, new: None });
        };
        let new = algorithm.digest(&FileRef::on_disk(new).data(&self.context)?)?;
        Ok(Digests {
            old,
            new: Some(new),
        })
    }
}

/// The records on disk that an edit changes.
pub(super) struct RevisedRecords {
    /// Each record with its new text.
    pub texts: Vec<(FileRef, Region)>,
    /// These keep other runs from the records, and must live until the new texts are in place.
    pub locks: Vec<File>,
}

/// Revises each of the `candidates` that is a record of one of these files on disk.
///
/// `links` are the symbolic links that may lead to them.
pub(super) fn revise_on_disk(
    context: &Context,
    edits: &[DiskEdit],
    links: &[PathBuf],
    candidates: &[PathBuf],
    permissions: Permissions,
    warnings: &mut Vec<Finding>,
) -> Result<RevisedRecords> {
    let real_folders = RealFolders::default();
    let resolve = |path: &Path| real_folders.resolve(path);
    let files = edits
        .iter()
        .filter_map(|edit| Some((resolve(edit.path.name())?, edit as &dyn EditedFile)));
    let edited =
        Edited::new(context, files, &resolve).with_links(links.iter().map(PathBuf::as_path));

    let mut concerned = Vec::new();
    for path in candidates {
        let file = FileRef::on_disk(path);
        if !edits.is_empty()
            && let Some(record) = Record::at(path)
            && edited
                .read_if_concerned(&file, &record, &mut HashMap::new())?
                .is_some()
        {
            concerned.push(file);
        }
    }
    let mut paths: Vec<PathBuf> = concerned
        .iter()
        .filter_map(|it| real_path(it.path.name()))
        .collect();
    paths.sort();

    let locks = lock::take_files(&paths);
    let texts = edited.revise_records(concerned, permissions, warnings)?;
    Ok(RevisedRecords { texts, locks })
}

pub(super) fn real_path(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()
}
