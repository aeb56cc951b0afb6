//! Adds images to an object, or writes them as a stand-alone container.
//!
//! `images` reads and checks the new images. `host` puts them into a file that is there, and
//! `stand_alone` into a container of their own.

mod host;
mod images;
mod options;
mod stand_alone;

use std::path::Path;

use fatbundle_format::gpu::Model;
use fatbundle_format::{Error, Result};
use fatbundle_unbundler::{Finding, Inventory};

use self::images::NewImage;
pub use self::options::{Pack, PackFormat, PackReport};
use crate::edit;
use crate::output::{self, Inputs};

impl Pack {
    /// Writes `output`, whole or not at all. It may be the host.
    pub fn write(&self, output: impl AsRef<Path>) -> Result<PackReport> {
        let output = output.as_ref();
        let mut warnings = Vec::new();
        let images = images::load(self, &mut warnings)?;

        if let Some(host) = &self.host {
            self.write_host(host, images, output, &mut warnings)?;
        } else if self.member.is_some() {
            return Err(Error::refused("--member needs an archive as the host"));
        } else {
            let content = stand_alone::content(self, images, output, &mut warnings)?;
            output::write(&self.context, &self.image_files(), output, content)?;
        }
        Ok(PackReport { warnings })
    }

    fn write_host(
        &self,
        path: &Path,
        images: Vec<NewImage>,
        output: &Path,
        warnings: &mut Vec<Finding>,
    ) -> Result<()> {
        let old = Inventory::open_in(&self.context, path)?;
        old.require_whole()?;
        let mut content = host::add_images(self, &old, images, warnings)?;

        if old
            .entries()
            .any(|entry| entry.is(Model::Cuda) || entry.is(Model::Hip))
        {
            let data = content.into_region(&self.context)?;
            let new = Inventory::of(&self.context, &old.file, data.clone())?;
            edit::require_no_newer_driver(&old, &new, self.permissions)?;
            edit::require_no_lost_kernels(&old, &new, self.permissions, warnings)?;
            content = data.into();
        }

        let mut inputs = self.image_files();
        inputs.add_changed(old.path());
        for side_file in &old.side_files {
            inputs.add(&side_file.file.path);
        }
        edit::write(&old, &inputs, output, content, self.permissions, warnings)
    }

    fn image_files(&self) -> Inputs {
        let mut inputs = Inputs::default();
        for (_, path) in &self.images {
            inputs.add(path);
        }
        inputs
    }
}
