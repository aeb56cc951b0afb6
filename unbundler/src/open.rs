//! The ways to open a file as an [`Inventory`].

use std::path::Path;

use fatbundle_format::{Error, Region, Result};

use crate::files::{FileRef, Found};
use crate::{Context, Inventory, companions, package};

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
}

impl Found {
    /// Reads the file, so that each image of a walk is seen once.
    ///
    /// A file that the user named gets its side files. One in a folder or package does not, as the
    /// walk yields those as files of their own; [`Inventory::with_side_files`] adds them. A split
    /// host always gets its companions, and in a walk those show no image of their own.
    ///
    /// A packed file takes temporary space for as long as the inventory, or any part of it, lives.
    pub fn open(&self, context: &Context) -> Result<Inventory> {
        self.open_with_data(context, self.data(context)?)
    }

    /// Works as [`Self::open`] does, for a caller that has the file's `data` already.
    pub fn open_with_data(&self, context: &Context, data: Region) -> Result<Inventory> {
        let mut inventory = if self.is_binary() {
            Inventory::of(context, &self.file, data)?
        } else {
            Inventory::without_code(context, &self.file, data)
        };
        if companions::is_read_with_host_wheel(self, &inventory) {
            return Ok(inventory.without_images());
        }

        inventory.membership = self.store.clone();
        if self.is_named() {
            return Ok(inventory.with_side_files());
        }
        Ok(inventory.into_part_of_tree())
    }
}
