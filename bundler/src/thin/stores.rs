//! The files of a store, which are removed or kept whole: a loader may check their digests.

use std::collections::BTreeSet;
use std::sync::Arc;

use fatbundle_format::container::Format;
use fatbundle_format::gpu::{Label, Target};
use fatbundle_format::{Location, Name, Result};
use fatbundle_unbundler::finding::codes;
use fatbundle_unbundler::model::TargetPatterns;
use fatbundle_unbundler::stores::{self, Gap, Membership, Part, Store};
use fatbundle_unbundler::{Finding, Inventory, gpus, runtime};

use super::Thin;
use super::facts::{Facts, Left, Removal};

/// What becomes of a store's file.
#[derive(PartialEq, Eq)]
pub(super) enum Fate {
    /// It stays as it is.
    Stays,
    /// It is deleted.
    Goes,
}

/// Returns what becomes of the file, or `None` where it is thinned as any other.
pub(super) fn fate(options: &Thin, inventory: &Inventory, facts: &mut Facts) -> Option<Fate> {
    let membership = inventory.in_store()?;
    note_served(options, inventory, membership, facts);

    let is_named = is_dropped_by_name(options, inventory, membership);
    if let Some(gap) = Gap::shown_by(inventory, &options.gpus.gpus) {
        let stays = gap.is_total && !is_named;
        if *inventory.path() == membership.file().file.path {
            facts
                .warnings
                .push(gap_warning(&membership.store, &gap, stays));
        }
        if stays {
            return Some(Fate::Stays);
        }
    }

    let goes = is_named || is_unneeded(options, inventory, membership);
    if !goes || membership.file().has_links {
        // A kpack archive may hold several GPUs, and nothing records its digest.
        if !goes && inventory.root.has(Format::KPACK) {
            return None;
        }
        if goes {
            facts.left = Some(Left::HasLinks(inventory.path().clone()));
        }
        return Some(Fate::Stays);
    }

    if stores::is_dependency(inventory) {
        let message = "another binary is linked to it and would not load without it, so it stays";
        facts
            .warnings
            .push(codes::LEFT_AS_IT_IS.says(message).in_file(inventory.path()));
        return Some(Fate::Stays);
    }

    facts.removal = Some(Removal {
        store: Arc::clone(&membership.store),
        size: inventory.root.data.len(),
        label_by_name: is_named.then(|| membership.file().label.clone()),
    });
    Some(Fate::Goes)
}

/// Without any file, a store would no longer show that it lacks a GPU. So its smallest one `stays`.
fn gap_warning(store: &Store, gap: &Gap, stays: bool) -> Finding {
    let mut message = format!("this store has nothing for {}", Name::list(&gap.gpus));
    if stays {
        message += "; its smallest file stays, so that `verify` still finds that";
    }
    codes::CHECK_THE_INPUT
        .says(message)
        .at(&Location::of(&store.path))
}

fn note_served(options: &Thin, inventory: &Inventory, membership: &Membership, facts: &mut Facts) {
    let file = membership.file();
    for gpu in options
        .gpus
        .gpus
        .iter()
        .filter(|gpu| file.label.has_maker_of(gpu))
    {
        facts.addressed.push(gpu.clone());
        let goes_by_name = matches!(file.part, Part::Data | Part::Resource);
        if (goes_by_name && file.label.may_serve(gpu)) || stores::may_use(inventory, gpu) {
            facts.served.push(gpu.clone());
        }
    }
}

/// Returns whether `patterns` match all of the file's images, or the label of a file without any.
fn match_all(patterns: &TargetPatterns, inventory: &Inventory, label: &Label) -> bool {
    if !inventory.has_device_code() {
        return match_label(patterns, label);
    }
    inventory.entries().all(|entry| patterns.match_entry(entry))
}

/// Returns whether `patterns` match any of the file's images, or the label of a file without any.
fn match_any(patterns: &TargetPatterns, inventory: &Inventory, label: &Label) -> bool {
    if !inventory.has_device_code() {
        return match_label(patterns, label);
    }
    inventory.entries().any(|entry| patterns.match_entry(entry))
}

fn match_label(patterns: &TargetPatterns, label: &Label) -> bool {
    patterns.match_target(&Target::new(label.to_string()))
}

fn is_dropped_by_name(options: &Thin, inventory: &Inventory, membership: &Membership) -> bool {
    let label = &membership.file().label;
    let keep = TargetPatterns::new(&options.keep);
    let keeps_only_those = options.gpus.is_empty() && !keep.is_empty();
    match_all(&TargetPatterns::new(&options.drop), inventory, label)
        || (keeps_only_those && !match_any(&keep, inventory, label))
}

fn is_unneeded(options: &Thin, inventory: &Inventory, membership: &Membership) -> bool {
    if stores::is_needed(inventory, &options.gpus.gpus) != Some(false) {
        return false;
    }
    let keep = TargetPatterns::new(&options.keep);
    let is_kept = match_any(&keep, inventory, &membership.file().label);
    let stays = is_kept || (options.keep_portable && has_portable_code(options, inventory));
    !stays
}

fn has_portable_code(options: &Thin, inventory: &Inventory) -> bool {
    let rules: Vec<_> = options.gpus.gpus.iter().map(runtime::rules_for).collect();
    let entries = inventory.entries();
    let mut leaves = entries.flat_map(|entry| entry.leaves().unwrap_or_default());
    leaves.any(|leaf| rules.iter().any(|rules| rules.is_portable(leaf)))
}

/// Refuses, unless forced, to remove by name what a GPU cannot do without.
///
/// `dropped` are the labels of the files of `store` that a pattern removes. The files with
/// the labels `elsewhere` stay, perhaps in other layers.
pub(super) fn guard(
    options: &Thin,
    store: &Store,
    dropped: &BTreeSet<Label>,
    elsewhere: &BTreeSet<Label>,
    warnings: &mut Vec<Finding>,
) -> Result<()> {
    let mut staying = store.labels();
    staying.extend(elsewhere);
    staying.retain(|label| !dropped.contains(label));
    let mut losers = gpus::all_known();
    losers.retain(|gpu| {
        let starts = options.gpus.gpus.contains(gpu) || staying.iter().any(|it| it.may_serve(gpu));
        starts && dropped.iter().any(|label| label.may_serve(gpu))
    });

    let loss = if staying.is_empty() {
        "this removes every file of the store".into()
    } else if !losers.is_empty() {
        format!(
            "{} may load some of this store's files, and would lose others",
            Name::list(losers)
        )
    } else {
        return Ok(());
    };
    let loss = codes::FORCED.says(loss).at(&Location::of(&store.path));
    options
        .permissions
        .allow(loss, "name the GPUs with --for", warnings)
}
