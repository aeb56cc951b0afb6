//! Makes the device code of a file, a folder or a package smaller.
//!
//! `file` thins one file: `choice` says which images go, `mark` notes that in the file, `shrink`
//! stores the rest in fewer bytes, and `check` reads the result. `intel` goes into Intel's archives,
//! and `stores` removes a store's files whole. `used` hollows the kernels that no profile names.
//! `tally` sums up over all files.

mod check;
mod choice;
mod facts;
mod file;
mod intel;
mod mark;
mod options;
mod patterns;
#[cfg(test)]
mod policy_tests;
mod shrink;
mod stores;
mod tally;
mod used;

use std::path::Path;

use fatbundle_format::{Error, ErrorKind, Result};
use fatbundle_unbundler::files::{Exclusions, FileRef, Found, Links, Walk};
use fatbundle_unbundler::model::{SideFile, SideRole};
use fatbundle_unbundler::{Context, Inventory, Selection, package};

use self::facts::Facts;
use self::file::Thinned;
pub use self::options::{Saving, Thin, ThinReport};
use self::stores::Fate;
use self::tally::Tally;
pub use self::used::{Hollowing, Used, UsedRequest, Whole};
use crate::edit::{self, Changes, FileEdit, FileOutput, Rewrite, Rewritten};
use crate::output::{Content, Inputs};

impl Thin {
    /// Thins the file, folder or package at `path`, and writes all of the result or nothing.
    ///
    /// Without an `output`, this only works out the saving.
    pub fn run(&self, context: &Context, path: &Path, output: Option<&Path>) -> Result<ThinReport> {
        let root = FileRef::named(context, path)?;
        if root.is_folder() {
            return self.thin_tree(context, path, &root, output);
        }
        let data = root.data(context)?;
        if package::is_package(&data).map_err(|error| error.in_file(&root.path))? {
            return self.thin_tree(context, path, &root, output);
        }
        let inventory = Inventory::of(context, &root, data)?.with_side_files();
        self.thin_named_file(&inventory, output)
    }

    /// Returns the size that the file itself would get, or `None` where it would stay as it is.
    pub fn size_after(&self, inventory: &Inventory) -> Result<Option<u64>> {
        match stores::fate(self, inventory, &mut Facts::default()) {
            Some(Fate::Goes) => return Ok(Some(0)),
            Some(Fate::Stays) => return Ok(None),
            None => {}
        }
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
        let libraries = host
            .side_files
            .iter()
            .filter(|it| it.role == SideRole::KernelLibrary);
        for inventory in [host]
            .into_iter()
            .chain(libraries.filter_map(SideFile::inventory))
        {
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
        files.commit(self.permissions, &mut report.warnings)?;
        Ok(report)
    }

    fn thin_tree(
        &self,
        context: &Context,
        path: &Path,
        root: &FileRef,
        output: Option<&Path>,
    ) -> Result<ThinReport> {
        let exclusions = Exclusions::new(&self.excluded)?;
        self.require_matches(context, path, root)?;
        let rewrite = Rewrite {
            context,
            path,
            root,
            output,
            exclusions: &exclusions,
            permissions: self.permissions,
            on_long_wait: self.on_long_wait,
        };
        let rewritten = rewrite.run(
            |_, inventory| self.thin_file_of_tree(inventory),
            |all_facts| {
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
                report.warnings.extend(warnings);
                report
            }
        })
    }

    fn thin_file_of_tree(&self, inventory: &Inventory) -> Result<(Option<FileEdit>, Facts)> {
        inventory.require_whole()?;
        let mut facts = Facts::default();
        match stores::fate(self, inventory, &mut facts) {
            Some(Fate::Goes) => Ok((Some(FileEdit::Remove), facts)),
            Some(Fate::Stays) => Ok((None, facts)),
            None => {
                let Thinned { new, facts } = file::thin(self, inventory)?;
                Ok((new.map(FileEdit::Write), facts))
            }
        }
    }

    /// Fails where a pattern matches in no file. A mistyped `--keep` would drop what it should keep.
    fn require_matches(&self, context: &Context, path: &Path, root: &FileRef) -> Result<()> {
        let mut unmatched = self.patterns();
        if unmatched.is_empty() {
            return Ok(());
        }
        for found in Walk::below(context, path, root, Links::Skip).filter(Found::is_binary) {
            // What is wrong with a file is told when its turn comes.
            if let Ok(inventory) = found.open(context) {
                patterns::retain_unmatched(&mut unmatched, &inventory);
            }
            if unmatched.is_empty() {
                return Ok(());
            }
        }
        context.check()?;
        let error = Error::new(ErrorKind::NoMatch, "no image matches");
        let error = error
            .hint("`fatbundle list` shows the targets")
            .in_file(path);
        Err(patterns::no_match(unmatched[0], error))
    }
}
