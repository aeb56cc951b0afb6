//! Records: the files in which a package or an installation lists its own files and their digests.
//!
//! One pass over a record serves both to read it and to set it right. [`Record::revise`] shows each
//! row to the caller, who says what becomes of it.

mod conda;
mod hashing;
mod lines;
mod row;
pub mod wheel;

use std::path::{Path, PathBuf};

use fatbundle_format::Result;

pub use self::hashing::Hashing;
pub use self::row::{Algorithm, Digest, Revision, Row};

/// One record, known by its path.
#[derive(Clone)]
pub struct Record {
    /// Its format.
    pub kind: RecordKind,
    /// The folder that the names in its rows start from.
    pub base: PathBuf,
    /// Its own name without the ending, which in `NAME.sha256` is the file that it is about.
    subject: PathBuf,
}

/// The format of a [`Record`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RecordKind {
    /// `*.dist-info/RECORD`, of a wheel or of what was installed from one.
    Wheel,
    /// `info/paths.json` of a conda package, or `conda-meta/*.json` of an environment.
    Conda,
    /// What `md5sum` or `sha256sum` prints, as in Debian's `*.md5sums` and in `SHA256SUMS`.
    Sums(Algorithm),
    /// One name on each line, as in conda's `info/files` and Debian's `*.list`.
    Names,
}

/// Where Debian's package manager keeps its records, below the root of a system.
pub const DPKG_FOLDER: &str = "var/lib/dpkg/info";

impl Record {
    /// Returns the record that the file at `path` is, going by its name.
    pub fn at(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let folder = path.parent()?;
        let is_of_wheel = folder.extension().is_some_and(|end| end == "dist-info");
        let is_of_dpkg = folder.ends_with(DPKG_FOLDER);

        let (kind, levels_up) = match name {
            "RECORD" if is_of_wheel => (RecordKind::Wheel, 1),
            "paths.json" if folder.ends_with("info") => (RecordKind::Conda, 1),
            "files" if folder.ends_with("info") => (RecordKind::Names, 1),
            "md5sums" if folder.ends_with("DEBIAN") => (RecordKind::Sums(Algorithm::Md5), 1),
            "MD5SUMS" => (RecordKind::Sums(Algorithm::Md5), 0),
            "SHA256SUMS" => (RecordKind::Sums(Algorithm::Sha256), 0),
            "SHA512SUMS" => (RecordKind::Sums(Algorithm::Sha512), 0),
            _ => match path.extension()?.to_str()? {
                "json" if folder.ends_with("conda-meta") => (RecordKind::Conda, 1),
                "md5sums" if is_of_dpkg => (RecordKind::Sums(Algorithm::Md5), 4),
                "list" if is_of_dpkg => (RecordKind::Names, 4),
                "sha256" => (RecordKind::Sums(Algorithm::Sha256), 0),
                _ => return None,
            },
        };
        let base = folder.ancestors().nth(levels_up)?.into();
        let subject = path.file_stem()?.into();
        Some(Self {
            kind,
            base,
            subject,
        })
    }

    /// Shows each row of `text` to `decide`. Returns the new text, or `None` where all rows stay.
    pub fn revise(
        &self,
        text: &[u8],
        decide: &mut dyn FnMut(&Row) -> Result<Revision>,
    ) -> Result<Option<Vec<u8>>> {
        match self.kind {
            RecordKind::Wheel => wheel::revise(text, decide),
            RecordKind::Conda => conda::revise(text, decide),
            RecordKind::Sums(algorithm) => {
                lines::revise(text, Some(algorithm), &self.subject, decide)
            }
            RecordKind::Names => lines::revise(text, None, &self.subject, decide),
        }
    }

    /// Returns the rows of `text`.
    pub fn rows(&self, text: &[u8]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.revise(text, &mut |row| {
            rows.push(row.clone());
            Ok(Revision::Keep)
        })?;
        Ok(rows)
    }
}
