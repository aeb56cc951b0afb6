//! Reads the images that are to be wrapped.

use std::path::{Path, PathBuf};

use fatbundle_format::container::Format;
use fatbundle_format::gpu::{Model, Target};
use fatbundle_format::host::startup::Platform;
use fatbundle_format::{Error, Image, Name, Result};
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::manifest::Manifest;
use fatbundle_unbundler::model::Unit;
use fatbundle_unbundler::{Context, Inventory};

use crate::output::Inputs;

/// Where the images come from.
pub enum Source {
    /// A good program, library or registration object.
    Donor(PathBuf),
    /// What `extract` wrote.
    Manifest(PathBuf),
    /// Files of finished code, each with its target.
    Images(Vec<(Name, PathBuf)>),
}

/// What a [`Source`] holds.
#[derive(Default)]
pub(super) struct Loaded {
    /// Its images, of any programming model.
    pub images: Vec<Image>,
    /// The platform of the host that they came from, where that is known.
    pub platform: Option<Platform>,
    /// The files that they were read from.
    pub inputs: Inputs,
}

impl Source {
    /// Reads the images.
    pub(super) fn load(&self, context: &Context) -> Result<Loaded> {
        match self {
            Self::Donor(path) => load_donor(context, path),
            Self::Manifest(path) => load_manifest(context, path),
            Self::Images(files) => load_files(context, files),
        }
    }
}

fn load_donor(context: &Context, path: &Path) -> Result<Loaded> {
    let donor = Inventory::open_in(context, path)?;
    let mut loaded = Loaded::default();
    let mut units: Vec<&Unit> = Vec::new();
    for inventory in donor.with_loaded_side_files() {
        loaded.inputs.add(inventory.path());
        units.extend(inventory.units());
    }

    for unit in &units {
        if (unit.is_host() || unit.has_device_code())
            && let Some(&fault) = unit.faults().first()
        {
            return Err(fault.clone());
        }
        for container in &unit.containers {
            // The donor loads the images among its data by itself, and never registers them.
            if !container.format.is_embedded_image() {
                loaded
                    .images
                    .extend(container.device_images().cloned().map(as_sycl));
            }
        }
    }
    donor.require_whole()?;

    let with_code = units.iter().find(|unit| unit.has_device_code());
    if let Some(unit) = with_code.or(units.first()) {
        loaded.platform = unit.object()?.map(|object| Platform::of(&object));
    }
    Ok(loaded)
}

fn load_manifest(context: &Context, path: &Path) -> Result<Loaded> {
    let mut manifest = Manifest::read(context, path)?;
    let mut inputs = Inputs::default();
    for file in manifest.files()? {
        inputs.add(&file);
    }
    let among_data = Format::EMBEDDED_INTEL.name;
    manifest
        .images
        .retain(|row| row.description.container != among_data);
    Ok(Loaded {
        images: manifest.load_images()?.into_iter().map(as_sycl).collect(),
        platform: manifest.platform,
        inputs,
    })
}

fn load_files(context: &Context, files: &[(Name, PathBuf)]) -> Result<Loaded> {
    let mut loaded = Loaded::default();
    for (target, path) in files {
        let image = as_sycl(Image::new(target.clone(), input::open(context, path)?));
        if image.target.model != Model::Sycl {
            let refusal = Error::refused(format!("{target} is no SYCL target"));
            return Err(refusal.hint("targets look like spir64 or sycl-spir64_gen"));
        }
        loaded.images.push(image);
        loaded.inputs.add(path);
    }
    Ok(loaded)
}

/// `spir64` alone stands for SYCL's target of that name.
fn as_sycl(mut image: Image) -> Image {
    if image.target().starts_with(b"spir64") {
        image.target = Target::of(Model::Sycl, image.target());
    }
    image
}
