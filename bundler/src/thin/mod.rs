//! Makes the device code of a file, a folder or a package smaller.

mod file;
mod folder;
mod for_gpus;
mod options;
mod package;
mod patterns;
mod shrink;

use std::path::Path;

use fatbundle_format::{Name, Result};
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::package::{Package, write};
use fatbundle_unbundler::{Context, Inventory};

use self::file::Job;
pub use self::options::{Outcome, Saving, Thin};
use crate::edit;

impl Thin {
    /// Without an `output`, this only works out the saving. In a folder, a file that fails does not stop the others.
    pub fn run(&self, context: &Context, path: &Path, output: Option<&Path>) -> Result<Outcome> {
        let job = Job::new(self, context);
        job.outcome().total.name = Name::of_path(path).to_string();
        if path.is_dir() {
            folder::thin(&job, path, output)?;
            let wrong_gpu = job.require_right_gpu(path).err();
            job.outcome().failures.extend(wrong_gpu);
            return Ok(job.finish());
        }
        let old = &input::open(context, path)?;
        let new = match Package::open(context, path, old.clone())? {
            Some(package) => {
                write::check(&package, true)?;
                package::require_matches(&job, path)?;
                let new = package::thin(&job, &package)?;
                job.require_right_gpu(path)?;
                new.unwrap_or(old.clone())
            }
            None => job
                .named_file(&edit::editable(Inventory::of(context, path, old.clone())?)?)?
                .into_region(context)?,
        };
        let mut outcome = job.finish();
        (outcome.total.before, outcome.total.after) = (old.len(), new.len());
        output
            .map_or(Ok(()), |output| {
                edit::write(context, (path, old), output, new.into())
            })
            .map(|()| outcome)
    }
}
