//! Whether the files of a package are the ones that were put in: checksums, and a wheel's `RECORD`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use fatbundle_format::{FilePath, Name, Region, Result};
use foldhash::HashMap;

use crate::files::Found;
use crate::finding::codes;
use crate::package::{self, Package, normal};
use crate::records::{Digest, Hashing, Record, Row};
use crate::wording::count;
use crate::{Context, Finding};

/// The files that a wheel's `RECORD` cannot list with a digest: itself, and its signatures.
const UNLISTED: [&str; 3] = ["RECORD", "RECORD.jws", "RECORD.p7s"];

/// How many wheels' records are held at once. A walk has few packages open at a time.
const MOST_RECORDS: usize = 512;

/// The rows of a wheel's `RECORD`.
struct WheelRecord {
    name: PathBuf,
    rows: Result<HashMap<PathBuf, Row>>,
}

/// Checks files against what their packages say about them.
pub(super) struct Contents {
    context: Context,
    records: Mutex<HashMap<FilePath, Option<Arc<WheelRecord>>>>,
}

impl Contents {
    pub(super) fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            records: Mutex::default(),
        }
    }

    fn record_of(&self, package: &Arc<Package>) -> Option<Arc<WheelRecord>> {
        let mut records = self.records.lock().unwrap_or_else(PoisonError::into_inner);
        if records.len() >= MOST_RECORDS {
            records.clear();
        }
        let record = records.entry(package.path.clone());
        record
            .or_insert_with(|| read_record(package).map(Arc::new))
            .clone()
    }

    /// Returns whether a copy has the checksum and the row of its original, so that one check
    /// serves both.
    pub(super) fn is_listed_as_its_original(&self, copy: &Found) -> bool {
        let (Some(package), Some(original)) = (copy.file.package(), &copy.same_as) else {
            return true;
        };
        let Some(record) = self.record_of(package) else {
            return true;
        };
        let Ok(rows) = &record.rows else { return true };
        match (rows.get(copy.path().name()), rows.get(original.name())) {
            (Some(own), Some(other)) => own.digest == other.digest && own.size == other.size,
            (own, other) => own.is_none() && other.is_none(),
        }
    }

    /// Checks a file whose bytes are `data`. Fails where its checksum is wrong.
    pub(super) fn check(&self, found: &Found, data: &Region) -> Result<Vec<Finding>> {
        let Some(package) = found.file.package() else {
            return Ok(Vec::new());
        };
        let name = found.path().name();
        let record = self.record_of(package);
        let rows = record.as_ref().and_then(|record| record.rows.as_ref().ok());
        let row = rows.and_then(|rows| rows.get(name));

        let mut findings = Vec::new();
        if let Some(row) = row
            && let Some(digest) = &row.digest
        {
            // Reading all of it checks its checksum too.
            findings.extend(compare(row, digest, data)?);
        } else if !found.is_binary()
            && let Some(packed) = found.file.packed()
            && packed.stored().is_some()
        {
            packed.check(&self.context)?;
        }
        if record.is_none() && is_mark_of_wheel(package, name) {
            let finding = codes::RECORD_MISMATCH.says("the wheel has no RECORD, so pip refuses it");
            findings.push(finding.fix("build the wheel again"));
        }
        if let Some(record) = record.filter(|record| record.name == name) {
            findings.extend(check_record(package, &record)?);
        }
        Ok(findings)
    }
}

fn is_mark_of_wheel(package: &Package, name: &Path) -> bool {
    let folder = name.parent().filter(|it| it.iter().count() == 1);
    package
        .path
        .name()
        .extension()
        .is_some_and(|end| end == "whl")
        && name.ends_with("WHEEL")
        && folder
            .and_then(Path::extension)
            .is_some_and(|end| end == "dist-info")
}

fn read_record(package: &Arc<Package>) -> Option<WheelRecord> {
    let name = package.wheel_record()?;
    let record = Record::at(name)?;

    let text = package.file(name).and_then(|data| data.read_all());
    let rows = text.and_then(|text| record.rows(&text)).map(|rows| {
        let rows = rows.into_iter();
        rows.map(|row| (normal(&Name::of_path(&row.name)), row))
            .collect()
    });
    Some(WheelRecord {
        name: name.into(),
        rows,
    })
}

fn compare(row: &Row, stated: &Digest, data: &Region) -> Result<Option<Finding>> {
    let mut hashing = Hashing::new(io::sink(), stated.algorithm);
    package::read_through(data, &mut |chunk| {
        hashing.update(chunk);
        Ok(())
    })?;
    if hashing.finish() == *stated && row.size.is_none_or(|size| size == data.len()) {
        return Ok(None);
    }
    let message = "it differs from the wheel's RECORD, so it was changed after the wheel was \
                   built; installers that check refuse the wheel";
    let fix = "build the wheel again, or write a new RECORD with `wheel pack`";
    Ok(Some(codes::RECORD_MISMATCH.says(message).fix(fix)))
}

/// Checks that the record and the wheel have the same files.
fn check_record(package: &Package, record: &WheelRecord) -> Result<Vec<Finding>> {
    let rows = record.rows.as_ref().map_err(Clone::clone)?;
    let mut lost = Vec::new();
    for (name, row) in rows {
        // Rows without a digest may be for folders, or for what the installer will write.
        if row.digest.is_some()
            && package.find(name).is_none()
            && package.below(name).next().is_none()
        {
            lost.push(Name::of_path(name));
        }
    }
    lost.sort();

    let mut unlisted = Vec::new();
    for name in package.listing.entries.keys() {
        let is_exempt = name.parent() == record.name.parent()
            && UNLISTED.iter().any(|file| name.ends_with(file));
        if !is_exempt && rows.get(name).is_none_or(|row| row.digest.is_none()) {
            unlisted.push(Name::of_path(name));
        }
    }

    let mut findings = Vec::new();
    if !lost.is_empty() {
        let message = format!(
            "it lists {} that the wheel lacks",
            count(lost.len(), "file")
        );
        let finding = codes::RECORD_MISMATCH.says(message).symbols(&lost);
        findings.push(finding.fix("build the wheel again"));
    }
    if !unlisted.is_empty() {
        let message = format!("it has no digest for {}", count(unlisted.len(), "file"));
        let finding = codes::RECORD_INCOMPLETE.says(message).symbols(&unlisted);
        findings.push(finding.fix("write a new RECORD with `wheel pack`"));
    }
    Ok(findings)
}
