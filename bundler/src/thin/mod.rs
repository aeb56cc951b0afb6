//! Makes the device code of a file, a folder or a package smaller.
//!
//! `file` thins one file: `choice` says which images go, `mark` notes that in the file, `shrink`
//! stores the rest in fewer bytes, and `check` reads the result. `tally` sums up over all files.

mod check;
mod choice;
mod file;
mod mark;
mod options;
mod patterns;
mod shrink;
mod tally;
mod unmatched;

use std::path::Path;

use fatbundle_format::Result;
use fatbundle_unbundler::files::{Exclusions, FileRef};
use fatbundle_unbundler::{Context, Inventory, Selection, package};

use self::file::Thinned;
pub use self::options::{Saving, Thin, ThinReport};
use self::tally::Tally;
use self::unmatched::Unmatched;
use crate::edit::wheel::LocalVersion;
use crate::edit::{
    self, Changes, FileEdit, FileOutput, Provenance, Rewrite, Rewritten, SavedImage,
};
use crate::output::{Content, Inputs};

impl Thin {
    /// Thins the file, folder or package at `path`, and writes all of the result or nothing.
    ///
    /// Without an `output`, this only works out the saving.
    pub fn run(&self, context: &Context, path: &Path, output: Option<&Path>) -> Result<ThinReport> {
        let (root, image) = edit::open_input(context, path)?;
        if root.is_folder() || image.is_some() {
            return self.thin_tree(context, path, &root, image.as_ref(), output);
        }
        let data = root.data(context)?;
        if package::is_package(&data).map_err(|error| error.in_file(&root.path))? {
            return self.thin_tree(context, path, &root, None, output);
        }
        if self.local_version.is_some() {
            return Err(LocalVersion::no_wheel().in_file(path));
        }
        let inventory = Inventory::of(context, &root, data)?.with_side_files();
        self.thin_named_file(&inventory, output)
    }

    /// Returns the size that the file itself would get, or `None` where it would stay as it is.
    pub fn size_after(&self, inventory: &Inventory) -> Result<Option<u64>> {
        let new = file::preview(self, inventory)?;
        Ok(new.map(|data| data.len()))
    }

    fn thin_named_file(&self, host: &Inventory, output: Option<&Path>) -> Result<ThinReport> {
        edit::require_editable(host)?;
        let mut unmatched = self.patterns();
        patterns::retain_unmatched(&mut unmatched, host);
        if let Some(pattern) = unmatched.first() {
            return Err(patterns::no_match(
                pattern,
                Selection::default().nothing_matches(host),
            ));
        }

        let mut tally = Tally::new(self);
        let mut inputs = Inputs::default();
        let mut new_files = Vec::new();
        for inventory in host.with_loaded_side_files() {
            let Thinned { new, facts } = file::thin(self, inventory)?;
            tally.add(facts);
            inputs.add_changed(inventory.path());
            new_files.push((inventory.path(), new));
        }
        let mut report = tally.conclude(host.path())?;

        // A thin archive becomes an ordinary one, also where no image goes.
        let new_host = match new_files[0].1.take() {
            Some(data) => data,
            None => Changes::default()
                .apply(host, &mut report.warnings)?
                .into_region(&host.context)?,
        };
        report.files.retain(|saving| saving.path != *host.path());
        report.total.before = host.root.data.len();
        report.total.after = new_host.len();

        let Some(output) = output else {
            return Ok(report);
        };
        let mut files = FileOutput::new(&host.context, &inputs);
        for side_file in &host.side_files {
            let own = new_files
                .iter()
                .find(|(path, _)| **path == side_file.file.path);
            let new = own.and_then(|(_, new)| new.clone()).map(Content::from);
            files.stage_side_file(host, side_file, new, output)?;
        }
        files.stage(host.path(), &host.root.data, output, new_host.into())?;
        report.kept_by_links = files.kept_by_links();
        files.commit(self.permissions, &mut report.warnings)?;
        Ok(report)
    }

    fn thin_tree(
        &self,
        context: &Context,
        path: &Path,
        root: &FileRef,
        image: Option<&SavedImage>,
        output: Option<&Path>,
    ) -> Result<ThinReport> {
        let exclusions = Exclusions::new(&self.excluded)?;
        // A container image is read only once, so its patterns are checked at the end.
        let unmatched = Unmatched::new(self.patterns());
        if image.is_none() && !root.is_image_folder(context) {
            unmatched.look_through(context, path, root)?;
        }
        let rewrite = Rewrite {
            context,
            path,
            root,
            output,
            exclusions: &exclusions,
            permissions: self.permissions,
            on_long_wait: self.on_long_wait,
            image,
            provenance: Provenance {
                command: "fatbundle thin",
                thinned_for: &self.gpus.gpus,
            },
            local_version: self.local_version.as_ref(),
        };
        let rewritten = rewrite.run(
            |_, inventory| {
                unmatched.look_at(inventory);
                inventory.require_whole()?;
                let Thinned { new, facts } = file::thin(self, inventory)?;
                Ok((new.map(FileEdit::Write), facts))
            },
            |all_facts| {
                unmatched.require_none(path)?;
                let mut tally = Tally::new(self);
                for facts in all_facts {
                    tally.add(facts);
                }
                tally.conclude(&root.path)
            },
        )?;

        Ok(match rewritten {
            Rewritten::Failed(failures) => ThinReport {
                failures,
                ..ThinReport::default()
            },
            Rewritten::Done {
                sizes,
                warnings,
                conclusion: mut report,
            } => {
                report.total.before = sizes.before;
                report.total.after = sizes.after;
                report.kept_by_links = sizes.kept_by_links;
                report.warnings.extend(warnings);
                report
            }
        })
    }
}
