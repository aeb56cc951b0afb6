//! Whether companions still hold what `split` wrote. The loader has no time to check that.

use fatbundle_format::split::{ContentDigest, Trailer};
use fatbundle_format::{Error, ErrorKind, Region, Result};

use crate::digest;
use crate::model::{Inventory, SideFile, SideRole};

/// Returns the digest that a companion records for this content.
pub fn content_digest(content: &Region) -> Result<ContentDigest> {
    Ok(digest::fingerprint(content)?.to_le_bytes())
}

/// Fails unless each companion that `host` has read still has the digest that it records.
pub fn require_intact(host: &Inventory) -> Result<()> {
    let mut companions: Vec<&SideFile> = host.side_files.iter().collect();
    companions.retain(|it| it.role == SideRole::GpuCompanion);
    let inventories = companions.into_iter().filter_map(SideFile::inventory);
    for companion in inventories {
        require_recorded_digest(companion)?;
    }
    Ok(())
}

/// Fails unless the content of `companion` has the digest that it records.
pub(super) fn require_recorded_digest(companion: &Inventory) -> Result<()> {
    let Some(object) = companion.root.object()? else {
        return Ok(());
    };
    let trailer = Trailer::read(&companion.root.data, &object)
        .map_err(|fault| fault.in_file(companion.path()))?;
    if content_digest(&trailer.content)? != trailer.digest {
        let cause = "this companion has changed since `split` wrote it";
        return Err(Error::new(ErrorKind::Damaged, cause).in_file(companion.path()));
    }
    Ok(())
}
