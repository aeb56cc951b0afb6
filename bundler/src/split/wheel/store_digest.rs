//! One digest for the files of kernel stores in a device wheel, by which a join knows them.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use fatbundle_format::{Region, Result};
use fatbundle_unbundler::digest;

/// The hash of each file so far, by its name in the wheel. Several threads may add to it.
#[derive(Default)]
pub(in crate::split) struct StoreDigest(Mutex<BTreeMap<String, u128>>);

impl StoreDigest {
    /// Takes in one file.
    pub fn add(&self, name: &str, data: &Region) -> Result<()> {
        let hash = digest::fingerprint(data)?;
        let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        files.insert(name.into(), hash);
        Ok(())
    }

    /// Returns the digest in hexadecimal digits.
    pub fn finish(&self) -> Result<String> {
        let files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut lines = String::new();
        for (name, hash) in files.iter() {
            lines += &format!("{hash:032x} {name}\n");
        }
        digest::sha256(&lines.into_bytes().into())
    }
}
