//! Writes a registration object, which any linker turns into a program with its kernels.

use crate::output::{self, Inputs};
use std::path::{Path, PathBuf};

use fatbundle_format::container::attributes::{Attributes, KernelEntry, Record};
use fatbundle_format::container::sycl_object;
use fatbundle_format::gpu::{Arch, Model, Target};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Image, Kind, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::io::{input, system};
use fatbundle_unbundler::manifest::Manifest;
use fatbundle_unbundler::model::{Inventory, Unit};

use crate::Finding;

pub enum Source {
    Donor(PathBuf),
    Manifest(PathBuf),
    Images(Vec<(Name, PathBuf)>),
}

pub struct Wrap {
    pub source: Source,
    pub host: Option<String>,
    pub record_version: Option<u16>,
}

/// The newest version among the images' records, as those came from a toolchain that reads it.
pub fn record_version(images: &[Image]) -> u16 {
    images
        .iter()
        .filter_map(Image::record)
        .map(|record| record.version)
        .max()
        .filter(|version| (1..=3).contains(version))
        .unwrap_or(2)
}

pub fn object(
    images: &[Image],
    platform: Platform,
    version: Option<u16>,
    anchors: &[Name],
) -> Result<Region> {
    sycl_object::registration(
        images,
        version.unwrap_or_else(|| record_version(images)),
        !anchors.is_empty(),
    )?
    .object(platform, anchors)
}

fn platform(triple: &str) -> Result<Platform> {
    let has = |words: &[&str]| {
        triple
            .split('-')
            .any(|field| words.iter().any(|word| field.starts_with(word)))
    };
    match () {
        () if has(&["x86_64", "amd64"]) && has(&["windows", "mingw", "win32"]) => {
            Ok(Platform::Windows)
        }
        () if has(&["x86_64", "amd64"]) && has(&["linux", "freebsd", "elf"]) => Ok(Platform::Linux),
        () if has(&["aarch64", "arm64"])
            && has(&["linux", "freebsd", "elf"])
            && !has(&["aarch64_be"]) =>
        {
            Ok(Platform::LinuxAarch64)
        }
        () => Err(Error::refused(format!(
            "no registration object can be written for {}",
            Name::from(triple)
        ))
        .hint("use x86_64-unknown-linux-gnu, aarch64-unknown-linux-gnu or x86_64-pc-windows-msvc")),
    }
}

impl Wrap {
    pub fn write(&self, context: &Context, output: &Path) -> Result<Vec<Finding>> {
        let mut warnings = Vec::new();
        let (images, origin) = self.load(context)?;
        let (mut images, others): (Vec<Image>, Vec<Image>) = images
            .into_iter()
            .partition(|image| image.target.model == Model::Sycl);
        if images.is_empty() {
            let found = Name::list(
                others
                    .iter()
                    .map(Image::target)
                    .collect::<std::collections::BTreeSet<_>>(),
            );
            return Err(Error::refused(format!(
                "there is no SYCL image to wrap (other targets: {found})"
            ))
            .hint("targets look like spir64 or sycl-spir64_gen"));
        }
        if !others.is_empty() {
            warnings.push(codes::CHECK_THE_INPUT.says(format!(
                "only SYCL images can be registered, so {} others are left out",
                others.len()
            )));
        }
        // A repaired library holds its kernels both before and after the device link.
        if images.iter().any(|image| image.record().is_some()) {
            let registered: std::collections::HashSet<Name> = images
                .iter()
                .filter_map(Image::record)
                .flat_map(|record| record.names().cloned())
                .collect();
            images.retain(|image| {
                image.record().is_some()
                    || !image
                        .kernels()
                        .is_ok_and(|kernels| kernels.iter().all(|name| registered.contains(name)))
            });
        }
        let images = images
            .into_iter()
            .map(|image| with_record(image, &mut warnings))
            .collect::<Result<Vec<_>>>()?;
        let by_name = output
            .extension()
            .is_some_and(|extension| extension == "obj")
            || system::WINDOWS;
        let platform = self
            .host
            .as_deref()
            .map(platform)
            .transpose()?
            .or(origin)
            .unwrap_or(if by_name {
                Platform::Windows
            } else {
                Platform::Linux
            });
        if self.record_version == Some(3)
            && images
                .iter()
                .filter_map(Image::record)
                .any(|record| !record.manifest.is_empty())
        {
            warnings
                .push(codes::CHECK_THE_INPUT.says("records of version 3 have no place for an image's manifest bytes, so those are left out"));
        }
        output::write(
            context,
            &self.inputs(),
            output,
            object(&images, platform, self.record_version, &[])?,
        )
        .map(|()| warnings)
    }

    fn inputs(&self) -> Inputs {
        let mut inputs = Inputs::default();
        match &self.source {
            Source::Donor(path) | Source::Manifest(path) => inputs.add_named(path),
            Source::Images(files) => {
                for (_, path) in files {
                    inputs.add(path);
                }
            }
        }
        inputs
    }

    fn load(&self, context: &Context) -> Result<(Vec<Image>, Option<Platform>)> {
        match &self.source {
            Source::Donor(path) => {
                let donor = Inventory::open_in(context, path)?;
                let parts = || donor.with_loaded_side_files().flat_map(Inventory::units);
                let fault = parts()
                    .filter(|part| part.is_host() || !part.entries().next().is_none())
                    .find_map(|part| part.faults().first().copied().cloned());
                fault.or(donor.problems().next()).map_or(Ok(()), Err)?;
                let fat = parts()
                    .find(|part| !part.entries().next().is_none())
                    .or(parts().next());
                let platform = fat
                    .map(|part| part.object())
                    .transpose()?
                    .flatten()
                    .map(|object| Platform::of(&object));
                Ok((
                    parts()
                        .flat_map(Unit::entries)
                        .map(|code| as_sycl(code.image().clone()))
                        .collect(),
                    platform,
                ))
            }
            Source::Manifest(path) => {
                let manifest = Manifest::read(context, path)?;
                Ok((
                    manifest.load_images()?.into_iter().map(as_sycl).collect(),
                    manifest.platform,
                ))
            }
            Source::Images(files) => {
                let load = |(target, path): &(Name, PathBuf)| {
                    let image = as_sycl(Image::new(target.clone(), input::open(context, path)?));
                    if image.target.model != Model::Sycl {
                        return Err(Error::refused(format!("{target} is no SYCL target"))
                            .hint("targets look like spir64 or sycl-spir64_gen"));
                    }
                    Ok(image)
                };
                Ok((files.iter().map(load).collect::<Result<_>>()?, None))
            }
        }
    }
}

/// `spir64` alone stands for SYCL's target of that name.
fn as_sycl(mut image: Image) -> Image {
    if image.target().starts_with(b"spir64") {
        image.target = Target::of(Model::Sycl, image.target());
    }
    image
}

/// Gives an image that was never registered a record with the kernels that it holds.
fn with_record(image: Image, warnings: &mut Vec<Finding>) -> Result<Image> {
    if image.record().is_some() {
        return Ok(image);
    }
    let (details, target) = (image.inspect()?, &image.target);
    let refused = |cause: String| image.data.locate(0, Error::refused(cause));
    let suits = match details.kind {
        Kind::LlvmBitcode => {
            let cause = format!(
                "the image for {} is LLVM bitcode, which needs a device link before it can be registered",
                image.target
            );
            return Err(refused(cause).hint(
                "run `icpx -fsycl -fsycl-link` on the object, or `fatbundle repair` on its library",
            ));
        }
        Kind::Spirv => target.parts().arch == "spir64",
        Kind::CpuAot => [Arch::IntelCpu, Arch::IntelFpga].contains(&target.arch),
        Kind::Zebin | Kind::IntelGpuLegacy | Kind::IntelGpuArchive => target.arch == Arch::IntelGpu,
        _ => !target.arch.is_spir(),
    };
    if !suits {
        let cause = format!(
            "the image is {}, which the runtime does not accept for {}",
            details.kind.name(),
            image.target
        );
        return Err(refused(cause)
            .hint("SPIR-V is spir64, GPU code spir64_gen, and CPU code spir64_x86_64"));
    }
    if details.kernels.is_empty() {
        return Err(refused(format!(
            "no kernel was found in the image for {}, so the runtime would never choose it",
            image.target
        )));
    }
    warnings.push(codes::CHECK_THE_INPUT.says(format!(
        "the image for {} comes without properties: kernels with removed arguments, specialization constants or \
         device globals will fail; wrap from a donor or a manifest to keep them",
        image.target
    )));
    let entries = details
        .kernel_names()
        .map(|name| KernelEntry {
            name: name.clone(),
            ..Default::default()
        })
        .collect();
    let record = Record {
        version: 2,
        entries,
        ..Default::default()
    };
    Ok(Image::new(
        Target::of(Model::Sycl, target.parts().arch.as_bytes()).id,
        image.data.clone(),
    )
    .with(Attributes::Sycl(record.into())))
}
