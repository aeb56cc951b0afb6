//! Which installed package a file is of, going by the records of pip, conda and dpkg.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use fatbundle_format::{FilePath, Name};

use super::environment::SITE_FOLDERS;
use crate::Context;
use crate::files::{FileRef, Found};
use crate::records::{DPKG_FOLDER, Record, RecordKind};

/// An installed package, or else a folder or file that no record lists.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    /// The name of the package, or else a path.
    pub name: Name,
    /// The version of the package.
    pub version: Option<Name>,
}

/// Whose record it is. Where several list one file, the last kind counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Installer {
    Dpkg,
    /// conda installs a wheel's record too, under another name than its own.
    WheelInConda,
    Conda,
    Pip,
}

/// One record's claim to one file.
#[derive(Clone)]
struct Claim {
    installer: Installer,
    owner: Owner,
    /// The size that the record states.
    size: Option<u64>,
}

/// The packages that claim some files.
pub(super) struct Owners(HashMap<FilePath, Vec<Claim>>);

/// Returns whether `found` lists the files of an installed package.
pub(super) fn is_record(found: &Found) -> bool {
    let name = found.path().name();
    match Record::at(name).map(|record| record.kind) {
        Some(RecordKind::Wheel | RecordKind::Conda) => true,
        Some(RecordKind::Names) => name.parent().is_some_and(|it| it.ends_with(DPKG_FOLDER)),
        _ => false,
    }
}

impl Owners {
    /// Reads the `records` for what they say about `files`. One that cannot be read says nothing.
    pub(super) fn read(context: &Context, records: &[FileRef], files: &[&FilePath]) -> Self {
        let wanted: HashSet<FilePath> = files.iter().map(|path| without_dots(path)).collect();
        let by_record = context.map(records, |record| claims_of(context, record, &wanted));

        let mut claims: HashMap<FilePath, Vec<Claim>> = HashMap::new();
        for (path, claim) in by_record.into_iter().flatten().flatten() {
            claims.entry(path).or_default().push(claim);
        }
        for of_file in claims.values_mut() {
            let last = of_file.iter().map(|claim| claim.installer).max();
            of_file.retain(|claim| Some(claim.installer) == last);
        }
        Self(claims)
    }

    fn claims_to(&self, found: &Found) -> &[Claim] {
        let claims = self.0.get(&without_dots(found.path()));
        claims.map_or(&[], Vec::as_slice)
    }

    /// Returns the package that `found` is of. Among several, that is the one that wrote it last.
    pub(super) fn of(&self, found: &Found) -> Owner {
        let claims = self.claims_to(found);
        let fitting = claims.iter().find(|claim| claim.size == Some(found.size));
        match fitting.or(claims.first()) {
            Some(claim) => claim.owner.clone(),
            None => Owner {
                name: unlisted_name(found),
                version: None,
            },
        }
    }

    /// Returns all packages that have installed `found`, one over the other.
    pub(super) fn all_of(&self, found: &Found) -> Vec<Owner> {
        let claims = self.claims_to(found);
        if claims.is_empty() {
            return vec![self.of(found)];
        }
        claims.iter().map(|claim| claim.owner.clone()).collect()
    }
}

/// Returns the name under which Python imports the file at `path`, if that lies among its packages.
pub(super) fn import_name(path: &FilePath) -> Option<Name> {
    let mut names = path.name().iter();
    names.find(|name| SITE_FOLDERS.iter().any(|site| name == site))?;
    names.next().map(Name::of_path)
}

fn unlisted_name(found: &Found) -> Name {
    let path = found.path();
    if let Some(name) = import_name(path) {
        return name;
    }
    match &found.store {
        Some(membership) => membership.store.path.to_name(),
        None => path.to_name(),
    }
}

/// A record names a file outside its own folder as `../../bin/x`.
fn without_dots(path: &FilePath) -> FilePath {
    let mut plain = PathBuf::new();
    for part in path.name().components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => {
                plain.pop();
            }
            _ => plain.push(part),
        }
    }
    path.with_name(plain)
}

fn claims_of(
    context: &Context,
    file: &FileRef,
    wanted: &HashSet<FilePath>,
) -> Option<Vec<(FilePath, Claim)>> {
    let record = Record::at(file.path.name())?;
    let text = file.data(context).ok()?.read_all().ok()?;
    let mut listed = Vec::new();
    for row in record.rows(&text).ok()? {
        let path = without_dots(&file.path.with_name(record.base.join(&row.name)));
        if wanted.contains(&path) {
            listed.push((path, row.size));
        }
    }
    // Most packages have no device code, and need no name.
    listed.first()?;

    let (installer, owner) = match record.kind {
        RecordKind::Wheel => wheel_owner(context, file)?,
        RecordKind::Conda => (Installer::Conda, conda_owner(context, file)?),
        _ => (Installer::Dpkg, debian_owner(context, file)?),
    };
    let mut claims = Vec::new();
    for (path, size) in listed {
        let claim = Claim {
            installer,
            owner: owner.clone(),
            size,
        };
        claims.push((path, claim));
    }
    Some(claims)
}

fn text_at(context: &Context, beside: &FileRef, path: &Path) -> Option<String> {
    let file = beside.with_name(path);
    // A pipe under that name would never end.
    if !file.is_file() {
        return None;
    }
    let bytes = file.data(context).ok()?.read_all().ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Returns the value of the first line `name: value`.
fn field(text: &str, name: &str) -> Option<Name> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = pairs.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value.trim().into())
}

fn wheel_owner(context: &Context, record: &FileRef) -> Option<(Installer, Owner)> {
    let folder = record.path.name().parent()?;
    let stem = folder.file_stem()?.to_string_lossy();
    let (name, version) = stem.split_once('-')?;
    let metadata = text_at(context, record, &folder.join("METADATA")).unwrap_or_default();
    let owner = Owner {
        name: field(&metadata, "Name").unwrap_or(name.into()),
        version: field(&metadata, "Version").or(Some(version.into())),
    };

    let installer = text_at(context, record, &folder.join("INSTALLER")).unwrap_or_default();
    if installer.trim() == "conda" {
        return Some((Installer::WheelInConda, owner));
    }
    Some((Installer::Pip, owner))
}

/// An environment has the name in the record itself, and a package has it in `index.json`.
fn conda_owner(context: &Context, record: &FileRef) -> Option<Owner> {
    let mut path = record.path.name().to_owned();
    if path.ends_with("paths.json") {
        path.set_file_name("index.json");
    }
    let index: serde_json::Value = serde_json::from_str(&text_at(context, record, &path)?).ok()?;
    Some(Owner {
        name: index["name"].as_str()?.into(),
        version: index["version"].as_str().map(Name::from),
    })
}

/// The record is named as in `librocrand1:amd64.list`, and the version stands in `status`.
fn debian_owner(context: &Context, record: &FileRef) -> Option<Owner> {
    let path = record.path.name();
    let stem = path.file_stem()?.to_string_lossy();
    let name = Name::from(stem.split(':').next()?);

    let status = path.parent()?.with_file_name("status");
    let status = text_at(context, record, &status).unwrap_or_default();
    let mut paragraphs = status.split("\n\n");
    let own = paragraphs.find(|text| field(text, "Package").as_ref() == Some(&name));
    Some(Owner {
        version: own.and_then(|text| field(text, "Version")),
        name,
    })
}
