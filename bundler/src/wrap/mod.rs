//! Writes a registration object, which any linker turns into a program with its kernels.
//!
//! `source` reads the images, `record` gives a record to those that have none, and `object` writes
//! the tables.

mod object;
mod record;
mod source;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use fatbundle_format::gpu::Model;
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Image, Name, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::io::system;
use fatbundle_unbundler::{Context, Finding};

pub use self::object::{object, record_version};
pub use self::source::Source;
use crate::edit::Permissions;
use crate::output;

/// The first version of a record that has no manifest bytes.
const VERSION_WITHOUT_MANIFEST: u16 = 3;

/// What to wrap.
pub struct Wrap {
    /// Where the images come from.
    pub source: Source,
    /// The triple of the host. By default it is the source's, or follows from the output's name.
    pub host: Option<String>,
    /// The version of the records. By default it is the source's.
    pub record_version: Option<u16>,
    /// What the result may lack.
    pub permissions: Permissions,
}

impl Wrap {
    /// Writes the registration object to `output`, and returns the warnings.
    pub fn write(&self, context: &Context, output: &Path) -> Result<Vec<Finding>> {
        let loaded = self.source.load(context)?;
        let platform = match &self.host {
            Some(triple) => platform_of(triple)?,
            None => loaded.platform.unwrap_or_else(|| platform_for(output)),
        };

        let mut warnings = Vec::new();
        let mut images = Vec::new();
        for image in without_unlinked_copies(only_sycl(loaded.images, &mut warnings)?) {
            images.push(record::ensure(image, self.permissions, &mut warnings)?);
        }

        let mut records = images.iter().filter_map(Image::record);
        if self.record_version == Some(VERSION_WITHOUT_MANIFEST)
            && records.any(|record| !record.manifest.is_empty())
        {
            warnings.push(codes::CHECK_THE_INPUT.says(
                "records of version 3 have no place for an image's manifest bytes, so those are \
                 left out",
            ));
        }

        let data = object(&images, platform, self.record_version, &[])?;
        output::write(context, &loaded.inputs, output, data)?;
        Ok(warnings)
    }
}

fn only_sycl(images: Vec<Image>, warnings: &mut Vec<Finding>) -> Result<Vec<Image>> {
    let (sycl, others): (Vec<Image>, Vec<Image>) = images
        .into_iter()
        .partition(|image| image.target.model == Model::Sycl);
    if sycl.is_empty() {
        let targets: BTreeSet<&Name> = others.iter().map(Image::target).collect();
        let targets = Name::list(targets);
        let cause = format!("there is no SYCL image to wrap (other targets: {targets})");
        return Err(Error::refused(cause).hint("targets look like spir64 or sycl-spir64_gen"));
    }

    if !others.is_empty() {
        warnings.push(codes::CHECK_THE_INPUT.says(format!(
            "only SYCL images can be registered, so {} others are left out",
            others.len()
        )));
    }
    Ok(sycl)
}

/// A repaired library holds its kernels both before and after the device link.
fn without_unlinked_copies(mut images: Vec<Image>) -> Vec<Image> {
    if images.iter().all(|image| image.record().is_none()) {
        return images;
    }
    let records = images.iter().filter_map(Image::record);
    let registered: HashSet<Name> = records.flat_map(|it| it.names().cloned()).collect();
    images.retain(|image| image.record().is_some() || !has_only(image, &registered));
    images
}

fn has_only(image: &Image, kernels: &HashSet<Name>) -> bool {
    let own = image.kernels();
    own.is_ok_and(|own| own.iter().all(|name| kernels.contains(name)))
}

fn platform_for(output: &Path) -> Platform {
    let extension = output.extension().unwrap_or_default();
    if extension.eq_ignore_ascii_case("obj") || system::WINDOWS {
        return Platform::Windows;
    }
    Platform::Linux
}

fn platform_of(triple: &str) -> Result<Platform> {
    let is_x86_64 = has_field(triple, &["x86_64", "amd64"]);
    let is_aarch64 = has_field(triple, &["aarch64", "arm64"]) && !triple.contains("aarch64_be");
    let is_elf = has_field(triple, &["linux", "freebsd", "elf"]);

    if is_x86_64 && has_field(triple, &["windows", "mingw", "win32"]) {
        Ok(Platform::Windows)
    } else if is_x86_64 && is_elf {
        Ok(Platform::Linux)
    } else if is_aarch64 && is_elf {
        Ok(Platform::LinuxAarch64)
    } else {
        let triple = Name::from(triple);
        let cause = format!("no registration object can be written for {triple}");
        let hint =
            "use x86_64-unknown-linux-gnu, aarch64-unknown-linux-gnu or x86_64-pc-windows-msvc";
        Err(Error::refused(cause).hint(hint))
    }
}

/// Returns whether a field of `triple` starts with one of `words`.
fn has_field(triple: &str, words: &[&str]) -> bool {
    let mut fields = triple.split('-');
    fields.any(|field| words.iter().any(|word| field.starts_with(word)))
}
