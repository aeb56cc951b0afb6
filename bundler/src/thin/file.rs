//! Thins one object, library or program.

use fatbundle_format::container::Format;
use fatbundle_format::gpu::Label;
use fatbundle_format::stream::frame;
use fatbundle_format::{Name, Region, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::gpus::{Answer, Coverage, Kept};
use fatbundle_unbundler::wording::count;
use fatbundle_unbundler::{Entry, Inventory};

use super::check::{self, Expected};
use super::choice::KeptImages;
use super::facts::{Facts, Left};
use super::used::{self, HollowImages};
use super::{Saving, Thin, intel, mark, shrink};
use crate::edit::Changes;
use crate::linked;

/// What has become of one file.
pub(super) struct Thinned {
    /// Its new bytes, or `None` where it stays as it is.
    pub new: Option<Region>,
    pub facts: Facts,
}

/// Thins the file itself, and none of its side files.
pub(super) fn thin(options: &Thin, inventory: &Inventory) -> Result<Thinned> {
    let mut facts = Facts::default();
    let new = thin_and_check(options, inventory, &mut facts);
    let new = new.map_err(|error| error.in_file(inventory.path()))?;

    if let Some(data) = &new {
        facts.saving = Some(Saving {
            path: inventory.path().clone(),
            before: inventory.root.data.len(),
            after: data.len(),
            removed_files: 0,
        });
    } else if let Some(unread) = inventory.unread().first() {
        let message = format!("{}, and stays as it is", unread.reason.description());
        let warning = codes::LEFT_AS_IT_IS.says(message);
        facts.warnings.push(warning.at(unread.reason.location()));
    }
    warn_about_host_data(inventory, &mut facts);
    let warnings = facts.warnings.into_iter();
    facts.warnings = warnings.map(|it| it.in_file(inventory.path())).collect();
    Ok(Thinned { new, facts })
}

/// Says what has become of the images among the host's own data, where the sizes do not show that.
fn warn_about_host_data(inventory: &Inventory, facts: &mut Facts) {
    let has_saving = facts.saving.as_ref().is_some_and(|it| it.after < it.before);
    if facts.zeroed > 0 && !has_saving {
        let message = format!(
            "it loses {} among its data and gets no smaller, as zeros take their place; a \
             checksum of its own over those bytes no longer holds",
            count(facts.zeroed, "image")
        );
        facts.warnings.push(codes::CHECK_THE_INPUT.says(message));
    }

    let mut unread = inventory.own_entries();
    unread.retain(|entry| is_undecoded_frame(*entry));
    if !unread.is_empty() {
        let frames = count(unread.len(), "zstd frame");
        let message = format!("kept {frames} with more or less than one image");
        facts.warnings.push(codes::LEFT_AS_IT_IS.says(message));
    }
}

fn is_undecoded_frame(entry: Entry) -> bool {
    let data = &entry.image().data;
    entry.format() == Format::UNDECODED && matches!(data.starts_with(frame::MAGIC), Ok(true))
}

/// Returns the facts about a host or companion that `split` wrote, and that stays as it is.
pub(super) fn leave_split(options: &Thin, inventory: &Inventory) -> Result<Facts> {
    let mut facts = Facts::default();
    if inventory.root.index().is_some() {
        note_served(options, &Coverage::of(inventory)?, &mut facts);
        let message = "it was split, and stays as it is; install only the companions that you need";
        facts.warnings = vec![codes::LEFT_AS_IT_IS.says(message).in_file(inventory.path())];
    }
    Ok(facts)
}

/// Plans the changes, applies them, and reads the result. Returns `None` where nothing changes.
fn thin_and_check(
    options: &Thin,
    inventory: &Inventory,
    facts: &mut Facts,
) -> Result<Option<Region>> {
    let Some((changes, expected)) = plan(options, inventory, facts)? else {
        return Ok(None);
    };
    linked::check_signature(&inventory.root, options.permissions, &mut facts.warnings)?;
    let data = changes
        .apply(inventory, &mut facts.warnings)?
        .into_region(&inventory.context)?;
    if inventory.root.is_linked() || !options.gpus.is_empty() {
        check::result(inventory, &data, &expected)?;
    }
    Ok(Some(data))
}

/// Returns the bytes that [`thin`] would, without the checks that may keep them from being written.
pub(super) fn preview(
    options: &Thin,
    inventory: &Inventory,
    facts: &mut Facts,
) -> Result<Option<Region>> {
    let Some((changes, _)) = plan(options, inventory, facts)? else {
        return Ok(None);
    };
    let content = changes.apply(inventory, &mut facts.warnings)?;
    content.into_region(&inventory.context).map(Some)
}

/// Returns the changes to the file, and what the result must show. That is `None` without changes.
fn plan(
    options: &Thin,
    inventory: &Inventory,
    facts: &mut Facts,
) -> Result<Option<(Changes, Expected)>> {
    if !inventory.has_device_code() {
        return Ok(None);
    }
    let _span = tracing::info_span!("choose images", path = %inventory.path()).entered();
    let mut changes = Changes::default();
    let mut expected = Expected::default();

    let mut coverage = None;
    if options.drops_images() {
        coverage = Some(Coverage::of(inventory)?);
    }
    let mut kept = None;
    if let Some(coverage) = &coverage {
        note_served(options, coverage, facts);
        if facts.is_for_other_gpus() {
            if !may_lose_all(options, coverage) {
                facts.left = Some(Left::ForOtherGpus(inventory.path().clone()));
                return Ok(None);
            }
            facts.emptied = Some(inventory.path().clone());
        }
        let choice = KeptImages::make(options, coverage, &mut facts.warnings)?;
        choice.add_drops(&mut changes)?;
        if options.drops_by_name() {
            facts.starting = choice.kept.starting_gpus();
            facts.losing = choice.kept.losing_gpus();
            facts.losing.retain(|gpu| !facts.starting.contains(gpu));
        }
        expected.whole_on = check::whole_on(options, coverage, &choice.kept);
        kept = Some(choice.kept);
    }

    let stays = |leaf: &_| kept.as_ref().is_none_or(|kept: &Kept| kept.contains(leaf));
    for entry in inventory.own_entries() {
        let leaves = entry.leaves()?;
        let staying = leaves.iter().filter(|leaf| stays(leaf)).count();
        expected.leaves += staying;
        if entry.container.hidden {
            facts.zeroed += leaves.len() - staying;
        }
    }

    let mut hollow = HollowImages::new();
    if let Some(used) = &options.used {
        hollow = used::add(used, inventory, &stays, &mut changes, &mut facts.hollowing)?;
    }
    if let Some(coverage) = &coverage
        && let Some(kept) = &kept
    {
        mark::add(options, coverage, kept, &hollow, &mut changes);
        intel::add(
            options,
            inventory,
            &stays,
            &mut changes,
            &mut facts.warnings,
        )?;
    }
    if options.strip_debug || options.recompress.is_some() {
        shrink::add(options, inventory, &stays, &hollow, &mut changes, facts)?;
    }
    Ok(Some((changes, expected)).filter(|(changes, _)| !changes.is_empty()))
}

/// Notes in `facts` the named GPUs for whose maker the file has code, and those that it runs on.
fn note_served(options: &Thin, coverage: &Coverage, facts: &mut Facts) {
    let mut unserved = Vec::new();
    for gpu in &options.gpus.gpus {
        let Some(verdict) = coverage.own_verdict(gpu) else {
            continue;
        };
        facts.addressed.push(gpu.clone());
        if verdict.answer() == Answer::No {
            unserved.push(gpu);
        } else {
            facts.served.push(gpu.clone());
        }
    }

    if !facts.is_for_other_gpus() && !unserved.is_empty() {
        let message = format!("none of its device code runs on {}", Name::list(unserved));
        facts.warnings.push(codes::CHECK_THE_INPUT.says(message));
    }
}

/// Returns whether a file that has nothing for the named GPUs is to lose its code.
///
/// A linked file must stay loadable, and needs no code for that. But a relative of the named GPUs
/// may start on the code that other files keep, and then needs its own code in this one.
fn may_lose_all(options: &Thin, coverage: &Coverage) -> bool {
    if options.permissions.force {
        return true;
    }
    let families: Vec<Label> = options.gpus.gpus.iter().filter_map(Label::of).collect();
    let leaves = coverage.modules.iter().flat_map(|module| &module.leaves);
    let mut gpus = leaves.filter_map(|leaf| leaf.gpu.as_ref());
    coverage.inventory.root.is_linked()
        && !gpus.any(|gpu| families.iter().any(|family| family.may_serve(gpu)))
}
