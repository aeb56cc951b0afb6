//! The extended attributes of a file, among which are its ACLs. Windows has none of this kind.

use std::ffi::OsString;
use std::io;
use std::path::Path;

/// The attribute that holds a file's own ACL.
pub(super) const ACCESS_ACL: &str = "system.posix_acl_access";

#[cfg(unix)]
const DEFAULT_ACL: &str = "system.posix_acl_default";

/// These hold a digest or a signature of the old contents, which the kernel makes anew.
#[cfg(unix)]
const OF_OLD_CONTENTS: [&str; 2] = ["security.ima", "security.evm"];

/// The system labels a new file by itself, and may not let a user choose another label.
#[cfg(unix)]
const LABEL: &str = "security.selinux";

/// Returns the attributes of the file that `path` leads to, sorted by their names.
#[cfg(unix)]
pub(super) fn read(path: &Path) -> io::Result<Vec<(OsString, Vec<u8>)>> {
    let names = match xattr::list_deref(path) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => return Ok(Vec::new()),
        names => names?,
    };
    let mut attributes = Vec::new();
    for name in names {
        if !OF_OLD_CONTENTS.iter().any(|known| name == *known)
            && let Some(value) = xattr::get_deref(path, &name)?
        {
            attributes.push((name, value));
        }
    }
    attributes.sort();
    Ok(attributes)
}

/// Gives a new file the `wanted` attributes, and no ACL that it has only inherited.
#[cfg(unix)]
pub(super) fn write(path: &Path, wanted: &[(OsString, Vec<u8>)]) -> io::Result<()> {
    let inherited = read(path)?;
    for (name, _) in &inherited {
        let is_acl = name == ACCESS_ACL || name == DEFAULT_ACL;
        if is_acl && !wanted.iter().any(|(own, _)| own == name) {
            xattr::remove(path, name)?;
        }
    }

    // An ACL may take away the right to set the others, so it comes last.
    let mut missing: Vec<_> = wanted.iter().filter(|it| !inherited.contains(it)).collect();
    missing.sort_by_key(|(name, _)| name == ACCESS_ACL);
    for (name, value) in missing {
        match xattr::set(path, name, value) {
            Err(error) if name != LABEL => {
                let name = name.to_string_lossy().escape_debug().to_string();
                let cause = format!("the extended attribute {name} cannot be kept: {error}");
                return Err(io::Error::new(error.kind(), cause));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Returns no attribute.
#[cfg(windows)]
pub(super) fn read(_: &Path) -> io::Result<Vec<(OsString, Vec<u8>)>> {
    Ok(Vec::new())
}

/// Does nothing, as no attribute was read.
#[cfg(windows)]
pub(super) fn write(_: &Path, _: &[(OsString, Vec<u8>)]) -> io::Result<()> {
    Ok(())
}
