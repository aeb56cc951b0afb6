//! The ways to open a file as an [`Inventory`].

use std::path::Path;

use fatbundle_format::{Error, Result};

use crate::files::{FileRef, Found};
use crate::model::SideRole;
use crate::stores::kpack;
use crate::{Context, Inventory, companions, package, runtime};

impl Inventory {
    /// Opens a file with its side files.
    ///
    /// Fails where the file cannot be read or an archive is broken. Other damage is left to
    /// [`Self::problems`]. A package has no one inventory, and fails too: a file in it is named
    /// `x.whl!lib/a.so`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_in(&Context::default(), path)
    }

    /// Works as [`Self::open`] does. All later work on the inventory runs in `context` too.
    pub fn open_in(context: &Context, path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::open_alone(context, path.as_ref())?.with_side_files())
    }

    /// Opens the file that a user named, and none of its side files.
    pub fn open_alone(context: &Context, path: &Path) -> Result<Self> {
        Self::open_file(context, &FileRef::named(context, path)?)
    }

    /// Opens what a vendor's tool would see of a file, which must be whole.
    pub fn open_declared(context: &Context, path: &Path) -> Result<Self> {
        let file = FileRef::named(context, path)?;
        let inventory = Self::of_declared(context, &file, file.data(context)?)?;
        inventory.require_whole()?;
        Ok(inventory)
    }

    /// Opens `file`, and none of its side files.
    pub fn open_file(context: &Context, file: &FileRef) -> Result<Self> {
        let data = file.data(context)?;
        if package::is_package(&data).map_err(|error| error.in_file(&file.path))? {
            let hint = format!("name a file in it, as in {}!lib/a.so", file.path);
            let error = Error::unsupported("this is a package of files").hint(hint);
            return Err(error.in_file(&file.path));
        }
        Self::of(context, file, data)
    }

    /// Looks for the side files that each runtime knows of, and reads them.
    pub fn with_side_files(mut self) -> Self {
        let has_others = self
            .side_files
            .iter()
            .any(|side| side.role != SideRole::Kpack);
        if !has_others && !self.is_no_binary() {
            let side_files = runtime::side_files(&self);
            self.side_files.extend(side_files);
            companions::attach(&mut self);
        }
        if self.side_file(SideRole::Kpack).is_none() {
            let archives = kpack::side_file(&self);
            self.side_files.extend(archives);
        }
        self
    }
}

impl Found {
    /// Reads the file. A file that was named gets its side files, which a walk finds by themselves.
    /// A split host always gets its companions, and in a walk those show no image of their own.
    ///
    /// A packed file takes temporary space for as long as the inventory, or any part of it, lives.
    pub fn open(&self, context: &Context) -> Result<Inventory> {
        let data = self.data(context)?;
        let mut inventory = if self.is_binary() {
            Inventory::of(context, &self.file, data)?
        } else {
            Inventory::without_code(context, &self.file, data)
        };
        if crate::companions::is_read_with_host_wheel(self, &inventory) {
            return Ok(inventory.without_images());
        }

        inventory.membership = self.store.clone();
        if self.is_named() || inventory.root.index().is_some() {
            return Ok(inventory.with_side_files());
        }
        if companions::is_read_with_host(&inventory) {
            inventory.membership = None;
            return Ok(inventory.without_images());
        }

        // The walk lists the images of kpack archives, but only their host shows what is lacking.
        if let Some(mut archives) = kpack::side_file(&inventory) {
            archives.owners.clear();
            inventory.side_files.push(archives);
        }
        Ok(inventory)
    }
}
