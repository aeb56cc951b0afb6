//! Swaps one image of a file for another.

use std::collections::HashSet;
use std::path::Path;

use fatbundle_format::{Error, Image, Kind, Location, Name, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::io::input;
use fatbundle_unbundler::verify::target_mismatch;
use fatbundle_unbundler::wording::{count, demangle};
use fatbundle_unbundler::{Context, Entry, Finding, Inventory, Selection};

use crate::edit::{self, Change, Changes, FileOutput, Permissions};
use crate::linked;
use crate::output::Inputs;

/// The replacement of one image.
pub struct Replace<'a> {
    /// Says which image goes. It must leave exactly one.
    pub selection: &'a Selection,
    /// The file with the new image.
    pub image: &'a Path,
    /// What the change may cost.
    pub permissions: Permissions,
}

impl Replace<'_> {
    /// Writes the file at `path` to `output`, with the new image in it. Returns the warnings.
    pub fn write(&self, context: &Context, path: &Path, output: &Path) -> Result<Vec<Finding>> {
        let host = edit::open(context, path)?;
        let entry = self.only_entry(&host)?;
        let new = Image::new(entry.target().id.clone(), input::open(context, self.image)?);
        let mut warnings = Vec::new();
        self.require_fitting(entry, &new, &mut warnings)?;
        linked::check_signature(entry.unit, self.permissions, &mut warnings)?;

        // The image may lie in a side file.
        let side_files = host.side_files.iter().filter_map(|side| side.inventory());
        let mut holders = side_files.filter(|it| *it.path() == entry.unit.location.file);
        let holder = holders.next().unwrap_or(&host);
        let mut changes = Changes::default();
        changes.at(&entry.location(), Change::Replace(new.data));
        let data = changes.apply(holder, &mut warnings)?.into_region(context)?;
        let result = Inventory::of(context, &holder.file, data.clone())?;
        edit::require_no_newer_driver(holder, &result, self.permissions)?;

        let mut inputs = Inputs::changing(host.path());
        inputs.add_changed(holder.path());
        inputs.add(self.image);
        let mut files = FileOutput::new(context, &inputs);
        let mut new_host = Some(data);
        for side_file in &host.side_files {
            let new = new_host.take_if(|_| side_file.file.path == *holder.path());
            files.stage_side_file(&host, side_file, new.map(Into::into), output)?;
        }
        let new_host = new_host.unwrap_or_else(|| host.root.data.clone());
        files.stage(host.path(), &host.root.data, output, new_host.into())?;
        files.commit(self.permissions, &mut warnings)?;
        Ok(warnings)
    }

    fn only_entry<'a>(&self, inventory: &'a Inventory) -> Result<Entry<'a>> {
        match self.selection.apply(inventory)?[..] {
            [one] => Ok(one),
            [] => Err(self.selection.nothing_matches(inventory)),
            ref several => {
                let list = Name::list(several.iter().map(|&entry| describe(entry)));
                let refusal = Error::refused(format!("several images match: {list}"));
                Err(refusal
                    .hint("choose one with --member or --index")
                    .in_file(inventory.path()))
            }
        }
    }

    /// Refuses, unless forced, an image that would not run in the place of the old one.
    fn require_fitting(&self, old: Entry, new: &Image, warnings: &mut Vec<Finding>) -> Result<()> {
        let details = new.inspect()?;
        let mut misfit = target_mismatch(&new.target, &details);
        if misfit.is_none()
            && details.kind == Kind::Opaque
            && let Some(old_kind) = old.kind().filter(|&kind| kind != Kind::Opaque)
        {
            let old_kind = old_kind.name();
            misfit = Some(format!(
                "it is no known device code, where the old image is {old_kind}"
            ));
        }
        if let Some(misfit) = misfit {
            let loss = codes::FORCED.says(misfit).at(&Location::of(self.image));
            self.permissions
                .allow(loss, "give an image for that target", warnings)?;
        }
        require_no_loss(old.image(), new, self.permissions, warnings)
    }
}

fn describe(entry: Entry) -> String {
    match entry.owner.location.selector() {
        Some(member) => format!("index {} ({member}, {})", entry.index, entry.target()),
        None => format!("index {} ({})", entry.index, entry.target()),
    }
}

/// Refuses, unless forced, a `new` image that lacks kernels of the one whose place it takes.
pub(crate) fn require_no_loss(
    old: &Image,
    new: &Image,
    permissions: Permissions,
    warnings: &mut Vec<Finding>,
) -> Result<()> {
    let kept: HashSet<Name> = new.kernels().unwrap_or_default().into_iter().collect();
    let mut lost = old.kernels().unwrap_or_default();
    lost.retain(|name| !kept.contains(name));
    if lost.is_empty() {
        return Ok(());
    }
    let loss = codes::FORCED.says(format!(
        "the new image lacks {} of the old one: {}",
        count(lost.len(), "kernel"),
        Name::list(lost.iter().map(demangle))
    ));
    permissions.allow(
        loss.symbols(&lost),
        "build it from the same sources",
        warnings,
    )
}
