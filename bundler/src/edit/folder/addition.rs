//! Files that a folder did not have.

use std::path::{Path, PathBuf};

use fatbundle_format::{Error, Region, Result};
use fatbundle_unbundler::files::FileRef;
use fatbundle_unbundler::records::{Algorithm, Record, wheel};

use crate::edit::records;
use crate::output::Rights;

/// A new file beside one that is changed.
pub struct Addition {
    /// Where it goes, as a path that starts with the edited folder.
    pub path: PathBuf,
    /// Its bytes.
    pub data: Region,
    /// The changed file that it belongs to. It is for the same readers, and goes into the same `RECORD`.
    pub owner: PathBuf,
}

impl Addition {
    pub(super) fn rights(&self) -> Result<Rights> {
        let owner = &self.owner;
        let rights = owner.metadata().and_then(|it| Rights::of(owner, &it));
        rights.map_err(|error| Error::io("read the rights of", &error).in_file(owner))
    }
}

/// Returns the `text` of a record with a row for each addition whose owner it lists, so that pip
/// removes those too. Other records stay as they are.
pub(super) fn add_rows(file: &FileRef, text: Region, additions: &[Addition]) -> Result<Region> {
    let path = file.path.name();
    let Some(record) = Record::at(path) else {
        return Ok(text);
    };
    if additions.is_empty() || !path.ends_with("RECORD") {
        return Ok(text);
    }

    let mut text = text.read_all()?;
    for row in record.rows(&text)? {
        for addition in additions {
            if row.name.file_name() != addition.owner.file_name()
                || !is_same_file(&record.base.join(&row.name), &addition.owner)
            {
                continue;
            }
            let name = row
                .name
                .with_file_name(addition.path.file_name().unwrap_or_default());
            let digest = Algorithm::Sha256.digest(&addition.data)?;
            let name = name.to_string_lossy().replace('\\', "/");
            wheel::add_row(&mut text, &name, Some((&digest, addition.data.len())))?;
        }
    }
    Ok(text.into())
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    records::real_path(a).is_some_and(|a| Some(a) == records::real_path(b))
}
