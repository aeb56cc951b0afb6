//! Writes a new wheel.

use std::sync::{Mutex, PoisonError};

use fatbundle_format::{Error, Name, Region, Result};
use fatbundle_unbundler::Context;
use fatbundle_unbundler::records::wheel;

use super::metadata::Metadata;
use super::name::WheelName;
use crate::edit::package::{AddedFile, FileMode, Packer, zip};

/// Collects the files of a new wheel, and then gives its bytes.
///
/// Several threads may add files at once. The result depends neither on their order, nor on the
/// time or the number of cores.
///
/// ```
/// use fatbundle_bundler::edit::FileMode;
/// use fatbundle_bundler::edit::wheel::{Metadata, NewWheel, WheelName};
///
/// let name = WheelName::of_file("demo-1.0-py3-none-any.whl".as_ref()).unwrap();
/// let wheel = NewWheel::new(&Default::default(), name);
/// wheel.add("demo/data.bin", &vec![1, 2, 3].into(), FileMode::Plain)?;
/// let bytes = wheel.finish(Metadata::new("demo", "1.0"))?;
/// assert!(bytes.starts_with(b"PK")?);
/// # Ok::<(), fatbundle_bundler::Error>(())
/// ```
pub struct NewWheel {
    /// Whether its files go with pure Python. At first that is so where it is for any platform.
    pub is_pure: bool,
    name: WheelName,
    packer: Packer,
    files: Mutex<Vec<AddedFile>>,
}

impl NewWheel {
    /// Starts the wheel that is to have this file name.
    pub fn new(context: &Context, name: WheelName) -> Self {
        Self {
            is_pure: name.platform == "any",
            name,
            packer: Packer::new(context),
            files: Mutex::default(),
        }
    }

    /// Adds a file. Its `name` has `/` between folders.
    pub fn add(&self, name: &str, data: &Region, mode: FileMode) -> Result<()> {
        let file = self.packer.addition(name, data, mode)?;
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        files.push(file);
        Ok(())
    }

    /// Adds `METADATA`, `WHEEL` and `RECORD`, and returns the wheel.
    pub fn finish(self, metadata: Metadata) -> Result<Region> {
        let dist_info = format!("{}/", self.name.dist_info());
        let metadata = metadata.into_bytes().into();
        self.add(&format!("{dist_info}METADATA"), &metadata, FileMode::Plain)?;
        self.add(
            &format!("{dist_info}WHEEL"),
            &self.wheel_file(),
            FileMode::Plain,
        )?;

        // The specification asks for the metadata to come last.
        let mut files = self
            .files
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        files.sort_by_cached_key(|file| (file.name.starts_with(&dist_info), file.name.clone()));

        let record_name = format!("{dist_info}RECORD");
        let mut record = Vec::new();
        for (position, AddedFile { name, contents, .. }) in files.iter().enumerate() {
            if *name == record_name || (position > 0 && files[position - 1].name == *name) {
                let name = Name::from(name.as_str());
                return Err(Error::refused(format!(
                    "{} would hold {name} twice",
                    self.name
                )));
            }
            wheel::add_row(&mut record, name, Some((&contents.sha256, contents.size)))?;
        }
        wheel::add_row(&mut record, &record_name, None)?;

        files.push(
            self.packer
                .addition(&record_name, &record.into(), FileMode::Plain)?,
        );
        zip::create(&files)
    }

    fn wheel_file(&self) -> Region {
        let mut fields = Metadata::from(Vec::new());
        fields.add("Wheel-Version", "1.0");
        fields.add("Generator", "fatbundle");
        fields.add("Root-Is-Purelib", &self.is_pure.to_string());
        if let Some(build) = &self.name.build {
            fields.add("Build", build);
        }
        for tag in self.name.tags() {
            fields.add("Tag", &tag);
        }
        fields.into_bytes().into()
    }
}
