//! What a package records about its own files: digests, which are set right, and signatures, which cannot be.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use fatbundle_format::{Error, Name, Result};
use serde_json::Value;

use super::change::{Change, Changes};
use crate::package::codec::damaged;
use crate::package::listing::normal;
use crate::package::{Package, zip};

/// Whether `name` is such a file in a wheel's own `.dist-info`, and not in that of a library copied into it.
fn is_of_wheel(name: &Path, files: &[&str]) -> bool {
    let is_info = |folder: &Path| {
        folder.iter().count() == 1 && folder.extension().is_some_and(|end| end == "dist-info")
    };
    name.parent().is_some_and(is_info) && files.iter().any(|file| name.ends_with(file))
}

/// The files that sign a wheel, a NuGet package or a jar. Without `force`, there must be none.
pub fn signatures(package: &Package, force: bool) -> Result<Vec<&PathBuf>> {
    let is_of_jar = |name: &Path| {
        name.parent() == Some(Path::new("META-INF"))
            && name
                .extension()
                .is_some_and(|end| ["SF", "RSA", "DSA", "EC"].iter().any(|known| end == *known))
    };
    let signs = |name: &&PathBuf| {
        is_of_wheel(name, &["RECORD.jws", "RECORD.p7s"])
            || *name == Path::new(".signature.p7s")
            || is_of_jar(name)
    };
    let names = Vec::from_iter(
        package
            .listing
            .entries
            .keys()
            .filter(signs)
            .filter(|_| package.format() == zip::NAME),
    );
    match names.first().filter(|_| !force) {
        Some(name) => {
            let cause = format!("a change would void its signature, {}", Name::of_path(name));
            Err(Error::refused(cause)
                .hint("add --force, which removes it, and sign the result again"))
        }
        None => Ok(names),
    }
}

pub fn update(package: &Arc<Package>, force: bool, changes: &mut Changes) -> Result<()> {
    for name in signatures(package, force)? {
        let removal = Change::removal(&package.listing.entries[name])?;
        changes.insert(removal.place, removal);
    }
    let is_conda = package.find("info/index.json".as_ref()).is_some();
    for (name, entry) in &package.listing.entries {
        let update = match name {
            name if is_of_wheel(name, &["RECORD"]) => wheel_record,
            name if is_conda && name == Path::new("info/paths.json") => conda_paths,
            _ => continue,
        };
        let change_of = |name: &[u8]| changes.get(&package.find(&normal(name))?.1.place?);
        let text = update(&package.file(name)?.read_all()?, &change_of)
            .map_err(|error| error.in_file(&package.path_of(name)))?;
        let change = Change::new(&package.job.context, entry, text.into())?;
        changes.insert(change.place, change);
    }
    Ok(())
}

type ChangeOf<'a> = &'a dyn Fn(&[u8]) -> Option<&'a Change>;

/// Lines of a path, a digest and a size, with commas between them. The other lines stay as they are.
fn wheel_record(text: &[u8], change_of: ChangeOf) -> Result<Vec<u8>> {
    let mut result = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let field = line
            .rsplitn(3, |&byte| byte == b',')
            .nth(2)
            .unwrap_or_default();
        let quoted = field
            .strip_prefix(b"\"")
            .and_then(|field| field.strip_suffix(b"\""));
        let path = quoted.map_or(field.into(), |path| {
            String::from_utf8_lossy(path)
                .replace("\"\"", "\"")
                .into_bytes()
        });
        // Some tools on Windows part folders so.
        let with_slashes = || {
            Vec::from_iter(
                path.iter()
                    .map(|&byte| if byte == b'\\' { b'/' } else { byte }),
            )
        };
        match change_of(&path)
            .or_else(|| change_of(&with_slashes()))
            .map(|change| &change.new)
        {
            None => result.extend(line),
            Some(None) => {}
            Some(Some(new)) => {
                let digest = base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(new.sha256);
                let ending = &line[line.trim_ascii_end().len()..];
                result.extend(
                    [
                        field,
                        format!(",sha256={digest},{}", new.size).as_bytes(),
                        ending,
                    ]
                    .concat(),
                );
            }
        }
    }
    Ok(result)
}

/// A link's row describes the file that it leads to, as far as the tool that wrote it chose to.
fn conda_paths(text: &[u8], change_of: ChangeOf) -> Result<Vec<u8>> {
    let mut all: Value =
        serde_json::from_slice(text).map_err(|error| damaged(format!("it is no JSON: {error}")))?;
    let rows = all
        .get_mut("paths")
        .and_then(Value::as_array_mut)
        .ok_or_else(|| damaged("it lists no paths"))?;
    for row in rows {
        let Some(change) = row["_path"]
            .as_str()
            .and_then(|path| change_of(path.as_bytes()))
        else {
            continue;
        };
        let Some(new) = &change.new else { continue };
        let is_link = row["path_type"] == "softlink";
        if let Some(digest) = row.get_mut("sha256") {
            *digest = hex::encode(new.sha256).into();
        }
        if let Some(size) = row
            .get_mut("size_in_bytes")
            .filter(|size| !is_link || **size == change.old_size)
        {
            *size = new.size.into();
        }
    }
    serde_json::to_vec_pretty(&all).map_err(|error| damaged(error.to_string()))
}
